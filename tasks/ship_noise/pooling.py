"""One answer for a recording, or for a window of it, from the answers of its segments."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.scores.transfer import (
    AnswerField,
    Answers,
    ClassScores,
    References,
    references,
)

_ROUNDING_S = 0.01


class PooledScores(References):
    """Means are over the classes that have rows."""

    n: int
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    per_class: dict[str, ClassScores]


class RecordingVote(TypedDict):
    recording: str
    label: str
    group: str
    segments: int
    right: int
    predicted: str
    restricted: str | None


def score_pooled(answers: Answers) -> PooledScores:
    present, truth = np.unique(answers.truth, return_inverse=True)
    scores, names = answers.scores(), [answers.classes[at] for at in present]
    per_class = answers.per_class()
    return {
        "n": len(truth),
        "accuracy": scores["accuracy"],
        "balanced_accuracy": scores["balanced_accuracy"],
        "macro_f1": scores["macro_f1_present"],
        **references(truth, names),
        "per_class": {name: per_class[name] for name in names},
    }


def _vote(direction: Direction, rows: Sequence[AnswerRow], field: AnswerField) -> str:
    """Return the answer given most often. Among equals, the more confident one wins."""
    # Source classes that mean the same shared class vote together.
    by_meaning: dict[tuple[bool, str], list[AnswerRow]] = defaultdict(list)
    for row in rows:
        answer = row.get(field) or ""
        shared = direction.source_shared.get(answer)
        by_meaning[shared is None, shared or answer].append(row)
    winners = max(
        by_meaning.values(), key=lambda own: (len(own), sum(r.get("confidence", 0) for r in own))
    )
    return Counter(row.get(field) or "" for row in winners).most_common(1)[0][0]


def pooled_row(direction: Direction, rows: Sequence[AnswerRow]) -> AnswerRow:
    """Join rows of one label and group into one."""
    row = rows[0].copy()
    row["predicted"] = _vote(direction, rows, "predicted")
    row["restricted"] = _vote(direction, rows, "restricted") or None
    return row


def recordings_of(rows: Sequence[AnswerRow]) -> list[list[AnswerRow]]:
    """Return each recording's segments of one class."""
    members: dict[tuple[str, str, str], list[AnswerRow]] = defaultdict(list)
    for row in rows:
        members[row.get("recording", row["group"]), row["label"], row["group"]].append(row)
    return [members[key] for key in sorted(members)]


def recording_vote(direction: Direction, rows: Sequence[AnswerRow]) -> RecordingVote:
    pooled, right = pooled_row(direction, rows), direction.target_shared[rows[0]["label"]]
    return {
        "recording": pooled.get("recording", pooled["group"]),
        "label": pooled["label"],
        "group": pooled["group"],
        "segments": len(rows),
        "right": sum(direction.source_shared.get(row["predicted"]) == right for row in rows),
        "predicted": pooled["predicted"],
        "restricted": pooled["restricted"],
    }


def _passages(rows: Sequence[AnswerRow]) -> Iterator[list[AnswerRow]]:
    """Yield runs of segments with no gap between them."""
    for recording in recordings_of(rows):
        passage: list[AnswerRow] = []
        for row in sorted(recording, key=lambda row: row["start_s"]):
            if passage and row["start_s"] > passage[-1]["end_s"] + _ROUNDING_S:
                yield passage
                passage = []
            passage.append(row)
        yield passage


def windows_of(rows: Sequence[AnswerRow], window_s: float) -> Iterator[list[AnswerRow]]:
    """Yield whole windows that overlap by half. A segment belongs where its middle lies.

    A passage shorter than a window is one window, so that no recording goes unscored.
    """
    for passage in _passages(rows):
        middles_s = np.array([(row["start_s"] + row["end_s"]) / 2 for row in passage])
        first_s, length_s = passage[0]["start_s"], passage[-1]["end_s"] - passage[0]["start_s"]
        count = 1 + max(0, math.floor((length_s + _ROUNDING_S - window_s) / (window_s / 2)))
        for start_s in first_s + np.arange(count) * window_s / 2:
            low, high = np.searchsorted(middles_s, [start_s, start_s + window_s])
            if high > low:
                yield passage[low:high]


def pooled_answers(
    direction: Direction, parts: Sequence[Sequence[AnswerRow]], field: AnswerField = "predicted"
) -> Answers:
    return Answers.of(direction, [pooled_row(direction, rows) for rows in parts], field)
