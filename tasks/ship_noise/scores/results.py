"""What the metrics of ship runs hold. Every score is a fraction."""

from typing import NotRequired, TypedDict

from uabench_hf.scoring.curves import Calibration, DetectionCurve
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.measures import ReferenceScores
from uabench_hf.scoring.significance import Difference
from uabench_hf.scoring.verdict import Verdict
from uabench_hf.tasks.classification.pooling import RecordingVote
from uabench_hf.tasks.ship_noise.diagnostics.confounds import Confounds

ClassScores = dict[str, float | None]
"""support, precision, recall and f1."""


class LevelScores(ReferenceScores):
    """Of segments, or of the votes of windows or recordings."""

    n: int
    """In one seed or draw. The counts by class are summed over them all."""
    groups: int
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    macro_f1_present: Estimate
    unmapped_rate: Estimate
    per_class: dict[str, ClassScores]
    confusion: list[list[int]]
    """Rows and columns follow `per_class`, and the last column is "unmapped"."""


class ShipScores(TypedDict):
    verdict: Verdict
    """On balanced accuracy by recording, against the best constant answer."""
    unit: str
    """What a group is called."""
    repeats: int
    """How many seeds or draws are scored together."""
    groups_by_class: dict[str, int]
    unjudged_classes: list[str]
    """Those that are too scarce to count in the verdict. All other scores include them."""
    by_recording: LevelScores
    by_segment: LevelScores


class FlatScores(ShipScores, LevelScores):
    """The scores by segment, which papers report, also stand at the top."""


class PairedScores(TypedDict):
    difference: dict[str, Difference]
    """By segment."""
    difference_by_recording: dict[str, Difference]


class ControlScores(PairedScores):
    """The differences are the original minus the control."""

    scores: FlatScores
    verdict: Verdict
    """On whether the control lowers balanced accuracy by segment."""


class TrialScores(FlatScores):
    model: str
    source: str
    target: str
    segments: int
    evaluated: int
    coverage: float
    is_classification: bool
    """False if one class alone is evaluated. A constant answer would then be perfect."""
    restricted: FlatScores | None
    """With the model limited to the answers that mean a scored class."""
    destinations: dict[str, dict[str, int]]
    """For each of the target's labels, how often the model gave each of its own answers."""
    by_window: NotRequired[LevelScores]
    controls: NotRequired[dict[str, ControlScores]]


class FullScores(TrialScores):
    """The parts are empty where there would be only one, and the curves where rows lack scores."""

    by_config: dict[str, ShipScores]
    by_site: dict[str, ShipScores]
    by_group: dict[str, ShipScores]
    """If each group was held out in turn."""
    curves: dict[str, DetectionCurve]
    calibration: Calibration | None


class RepeatSpread(TypedDict):
    mean: float
    deviation: float
    """Of the population of seeds, or of draws."""


class SeedsScores(TypedDict):
    overall: FullScores
    """All seeds together."""
    over_seeds: dict[str, RepeatSpread]
    seeds: dict[str, TrialScores]


class TrainScores(SeedsScores):
    protocol: str
    self_reported: bool
    confounds: Confounds


class TransferScores(TypedDict):
    mapping: str
    directions: dict[str, FullScores]


class Gain(PairedScores):
    """A method minus source-only, on the same rows."""

    corrected_p_value: float | None
    """Of balanced accuracy by segment, by Holm's method over all the gains of the run."""
    verdict: Verdict


class MethodScores(SeedsScores):
    gain: NotRequired[Gain]


class ShotScores(ShipScores):
    """All draws together."""

    over_draws: dict[str, RepeatSpread]
    """Of balanced accuracy, under "by_recording" and "by_segment"."""
    gain: NotRequired[Gain]


class AdaptScores(TypedDict):
    mapping: str
    methods: dict[str, MethodScores]
    shots: dict[str, dict[str, ShotScores]]
    """By the number of recordings a class, and then by method."""


class ModelScores(FullScores):
    shared_classes: list[str]
    recordings: list[RecordingVote]


class LeakageScores(FlatScores):
    leaks: bool


class AssessScores(TypedDict):
    group_by: str
    assessed: str
    """The name, among `models`, of the one that was cross-validated."""
    segment_step: int
    """Above 1, only one in so many segments of each recording was used."""
    classes: dict[str, dict[str, int]]
    models: dict[str, ModelScores]
    leakage: dict[str, LeakageScores]
    """The assessed model, for each unit that was held out."""
    confounds: Confounds
