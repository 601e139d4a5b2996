"""One answer for a recording, or for a window of it, from the answers of its segments."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from uabench_hf.grouping import by_key
from uabench_hf.tasks.classification.rows import AnswerField, AnswerRow
from uabench_hf.tasks.classification.trial import Trial

_ROUNDING_S = 0.01


class RecordingVote(TypedDict):
    recording: str
    label: str
    group: str
    segments: int
    right: int
    predicted: str
    restricted: str | None


def _vote(trial: Trial, rows: Sequence[AnswerRow], field: AnswerField) -> str:
    """Return the answer given most often, and among equals the first.

    Confidence has no say, since a sheet of predictions and a leaderboard entry have none.
    """

    def meaning_of(row: AnswerRow) -> tuple[bool, str]:
        """Source classes that mean the same shared class vote together."""
        answer = row.get(field) or ""
        shared = trial.answers.get(answer)
        return shared is None, shared or answer

    winners = max(by_key(rows, meaning_of).values(), key=len)
    return Counter(row.get(field) or "" for row in winners).most_common(1)[0][0]


def pooled_row(trial: Trial, rows: Sequence[AnswerRow]) -> AnswerRow:
    """Join rows of one label and group into one."""
    row = rows[0].copy()
    row["predicted"] = _vote(trial, rows, "predicted")
    row["restricted"] = _vote(trial, rows, "restricted") or None
    return row


def recordings_of(rows: Sequence[AnswerRow]) -> list[list[AnswerRow]]:
    """Return each recording's segments of one class."""
    members = by_key(
        rows, lambda r: (r["config"], r.get("recording", r["group"]), r["label"], r["group"])
    )
    return [members[key] for key in sorted(members)]


def recording_vote(trial: Trial, rows: Sequence[AnswerRow]) -> RecordingVote:
    pooled, right = pooled_row(trial, rows), trial.labels[rows[0]["label"]]
    return {
        "recording": pooled.get("recording", pooled["group"]),
        "label": pooled["label"],
        "group": pooled["group"],
        "segments": len(rows),
        "right": sum(trial.answers.get(row["predicted"]) == right for row in rows),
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
