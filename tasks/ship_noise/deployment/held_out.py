"""What a run's held-out rows say: where to put a threshold, and which recordings it was made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from uabench_hf.arrays import Floats, Ints
from uabench_hf.errors import UABenchError
from uabench_hf.files import file_sha256
from uabench_hf.scoring.resampling import group_numbers
from uabench_hf.tasks.ship_noise.trained import TrainedModel


@dataclass(frozen=True)
class ChosenThreshold:
    value: float
    hit_rate: float
    false_alarm_rate: float
    """Of held-out segments, with each group counting the same."""
    groups: int


def _even_weights(groups: Ints, is_member: NDArray[np.bool_]) -> Floats:
    """Return weights that sum to 1 over the members, with an equal share for each group."""
    sizes = np.bincount(groups, is_member)
    return is_member / np.maximum(sizes[groups], 1) / np.count_nonzero(sizes)


def best_threshold(scores: Floats, is_target: NDArray[np.bool_], groups: Ints) -> ChosenThreshold:
    """Maximise the hit rate minus the false alarm rate, halfway between two scores."""
    values, place = np.unique(scores, return_inverse=True)
    hits, false_alarms = (
        np.cumsum(np.bincount(place, _even_weights(groups, members))[::-1])[::-1]
        for members in (is_target, ~is_target)
    )
    gains = (hits - false_alarms).round(9)
    best = int(np.flatnonzero(gains == gains.max())[-1])
    value = float(values[max(best - 1, 0) : best + 1].mean())
    return ChosenThreshold(value, hits[best], false_alarms[best], len(set(groups.tolist())))


def held_out_threshold(trained: TrainedModel, label: str) -> ChosenThreshold:
    column = trained.card.classes.index(label)
    rows = [
        (row["scores"][column], row["label"] == label, row["group"])
        for row in trained.run.complete_rows()
        if row["condition"] == trained.folder.name and "scores" in row
    ]
    if not rows:
        raise UABenchError(
            f"{trained.run.path} has no held-out scores to choose a threshold from. Give one with "
            "--threshold, or train or assess again into a new folder."
        )
    scores, is_target, groups = zip(*rows, strict=True)
    if len(set(is_target)) < 2:
        raise UABenchError(
            f"To choose a threshold, the held-out audio of {trained.run.path} must have both "
            f"{label} and another class. Give one with --threshold."
        )
    chosen = best_threshold(np.array(scores), np.array(is_target), group_numbers(groups))
    if chosen.hit_rate <= chosen.false_alarm_rate + 1e-9:
        raise UABenchError(
            f"No threshold finds {label} better than chance in the held-out audio of "
            f"{trained.run.path}. To try one all the same, give --threshold."
        )
    return chosen


def count_of_run(trained: TrainedModel, recordings: Iterable[Path]) -> int:
    """Count the recordings that the run's rows were cut from, by their names and contents."""
    known = {
        (PurePosixPath(row["file"]).name, row.get("cut", "").partition("@")[0])
        for row in trained.run.complete_rows()
        if "file" in row
    }
    names = {name for name, _ in known}
    return sum(
        (path.name, "") in known or (path.name, file_sha256(path)[:12]) in known
        for path in recordings
        if path.name in names
    )
