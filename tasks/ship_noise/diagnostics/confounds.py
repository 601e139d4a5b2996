"""Whether something that is no property of a ship predicts the class all by itself.

Each recording's class is predicted from one fact, by the other folds. A model can use such a fact
too, so its score may then say nothing about ships.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Bools, Ints
from uabench_hf.errors import validating
from uabench_hf.files import write_atomically
from uabench_hf.grouping import by_key
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.verdict import verdict_against_constant
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.folds import assign_folds
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.sources import Sources

CONFOUNDS_FILE = "confounds.json"

_MOST_RECORDINGS = 1_000
_SEGMENTS_PER_RECORDING = 3
# Below this share of the RMS, a segment's mean is its slowest sound and not an offset.
_NEGLIGIBLE_DC = 0.02


@with_config(extra="allow")
class Confound(TypedDict):
    recordings: int
    balanced_accuracy: float
    low: Annotated[float | None, Field(default=None)]
    high: Annotated[float | None, Field(default=None)]
    constant: float
    predicts_class: bool


Confounds = dict[str, Confound | None]
"""By fact. None where the config does not record it."""

_FILE = TypeAdapter(Confounds)


def _by_lookup(values: Sequence[object], truth: Ints, is_train: Bools) -> Ints:
    """Answer the class that is most typical of each value, and -1 for a value never seen."""
    support = np.bincount(truth[is_train])
    votes: dict[object, Counter[int]] = defaultdict(Counter)
    for at in np.flatnonzero(is_train):
        votes[values[at]][truth[at]] += 1 / support[truth[at]]
    known = {value: own.most_common(1)[0][0] for value, own in votes.items() if value is not None}
    return np.array([known.get(value, -1) for value in values])


def _by_thresholds(values: Sequence[object], truth: Ints, is_train: Bools) -> Ints:
    from sklearn.tree import DecisionTreeClassifier

    column, leaves = np.array(values)[:, None], max(2, len(set(truth.tolist())))
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
    return tree.fit(column[is_train], truth[is_train]).predict(column)


def _level_and_offset(sources: Sources, segments: Sequence[Segment]) -> tuple[float, float]:
    step = -(-len(segments) // _SEGMENTS_PER_RECORDING)
    clips = np.stack(list(sources.audio.clips(segments[::step])), dtype=np.float64)
    rms = float(clips.std(axis=1).mean()) + 1e-30
    offset = float(clips.mean()) / rms
    return round(20 * np.log10(rms)), offset if abs(offset) > _NEGLIGIBLE_DC else 0.0


def find_confounds(sources: Sources) -> Confounds:
    every = list(by_key(sources.segments, lambda s: (s.config, s.recording, s.label)).values())
    recordings = [every[at] for at in Draws("confounds").sample(len(every), _MOST_RECORDINGS)]
    labels, groups = [own[0].label for own in recordings], [own[0].group for own in recordings]
    if len(set(labels)) < 2 or len(set(groups)) < 2:
        return {}
    classes, truth = np.unique(labels, return_inverse=True)
    folds = assign_folds(labels, groups)
    rate_of = {
        (info.name, recording): rate
        for info in sources.infos
        for rate, own in info.statistics.get("sample_rates_hz", {}).items()
        for recording in own
    }
    levels, offsets = zip(*(_level_and_offset(sources, own) for own in recordings), strict=True)
    facts = {
        "sample rate": (
            [rate_of.get((own[0].config, own[0].recording)) for own in recordings],
            _by_lookup,
        ),
        "DC offset": (offsets, _by_thresholds),
        "level": (levels, _by_thresholds),
        "day": ([own[0].day for own in recordings], _by_lookup),
    }
    if len(set(sites := [own[0].site for own in recordings])) > 1:
        facts["site"] = (sites, _by_lookup)
    found: Confounds = {}
    for fact, (values, predict) in facts.items():
        if all(value is None for value in values):
            found[fact] = None
            continue
        predicted = np.empty(len(truth), np.int64)
        for fold in np.unique(folds):
            predicted[folds == fold] = predict(values, truth, folds != fold)[folds == fold]
        scored = GroupedLabels(truth, groups, classes.tolist())
        verdict = verdict_against_constant(scored, predicted)
        found[fact] = Confound(
            recordings=len(truth),
            balanced_accuracy=verdict["score"]["value"] or 0.0,
            low=verdict["score"]["low"],
            high=verdict["score"]["high"],
            constant=verdict["reference"],
            predicts_class=verdict["answer"] == "yes",
        )
    return found


def record_confounds(run: RunFolder, sources: Sources) -> None:
    if not (run.path / CONFOUNDS_FILE).exists():
        write_atomically(run.path / CONFOUNDS_FILE, _FILE.dump_json(find_confounds(sources)))


def stored_confounds(run: RunFolder) -> Confounds:
    path = run.path / CONFOUNDS_FILE
    with validating(str(path)):
        return _FILE.validate_json(path.read_bytes()) if path.exists() else {}
