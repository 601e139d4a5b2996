"""The names of `measures` that the ship scores import."""

from uabench_hf.scoring.measures import class_totals as class_totals
from uabench_hf.scoring.measures import confusion as confusion
from uabench_hf.scoring.measures import per_class_scores as per_class_scores
from uabench_hf.scoring.measures import ratio as ratio
