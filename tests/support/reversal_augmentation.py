"""A whole augmentation: reversed time. One line in `AUGMENTATIONS` makes it a name of --augment."""

from uabench_hf.tasks.classification.conditions import Condition

REVERSAL = Condition("reversal", "the clip played backwards", lambda clip, scene: clip[::-1].copy())
