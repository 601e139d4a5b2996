"""What a run's held-out rows say: where to put a threshold, and which recordings it was made of."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.errors import UABenchError
from uabench_hf.files import remembered_sha256
from uabench_hf.scoring.resampling import group_numbers
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.fingerprints import FINGERPRINTS_FILE, was_trained_on
from uabench_hf.tasks.ship_noise.trained import TrainedModel


@dataclass(frozen=True)
class ChosenThreshold:
    value: float
    hit_rate: float
    false_alarm_rate: float
    """Of held-out segments, with each group counting the same."""
    groups: int


def _even_weights(groups: Ints, is_member: Bools) -> Floats:
    """Return weights that sum to 1 over the members, with an equal share for each group."""
    sizes = np.bincount(groups, is_member)
    return is_member / np.maximum(sizes[groups], 1) / np.count_nonzero(sizes)


def best_threshold(scores: Floats, is_target: Bools, groups: Ints) -> ChosenThreshold:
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


def _held_out_scores(trained: TrainedModel, label: str) -> Iterator[tuple[float, bool, str]]:
    """Yield each segment's score for a class, whether it is of that class, and its group."""
    for trial in trained.settings.trials:
        # An assessment's model has heard everything, so its folds stand in for it.
        is_assessed = bool(trial.held_out and trial.model)
        if (is_assessed or trial.condition == trained.folder.name) and not trial.adapts:
            column = list(trial.answers).index(label)
            for row in trained.run.once(RunFolder.complete_rows):
                if row["condition"] == trial.condition and "scores" in row:
                    yield row["scores"][column], row["label"] == label, row["group"]


def held_out_threshold(trained: TrainedModel, label: str) -> ChosenThreshold:
    rows = list(_held_out_scores(trained, label))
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
    """Count the recordings that the run was trained or tested on, by their contents."""
    run, digests = trained.run, list(map(remembered_sha256, recordings))
    tested = {row.get("cut", "").partition("@")[0] for row in run.once(RunFolder.complete_rows)}
    is_known = np.array([digest[:12] in tested for digest in digests])
    if (run.path / FINGERPRINTS_FILE).exists():  # a run of `adapt` has none
        keys = np.frombuffer(b"".join(bytes.fromhex(digest)[:8] for digest in digests), "<u8")
        is_known |= was_trained_on(run, keys[:, None])
    return int(is_known.sum())
