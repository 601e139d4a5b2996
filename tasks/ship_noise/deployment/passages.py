"""Joining consecutive recordings into timelines, and finding the passages in them.

A passage is an unbroken time with one class other than background. It may cross files.
"""

import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, takewhile
from operator import eq

from uabench_hf.tasks.ship_noise.deployment.receipts import Receipt, Take
from uabench_hf.tasks.ship_noise.deployment.spans import Span, SpanRules

# Names give whole seconds, and a recorder may pause while it closes a file.
_MOST_OVERLAP_S, _LONGEST_PAUSE_S = 2.0, 5.0
_NUMBERS = re.compile(r"[0-9A-F]{8}(?=\.WAV$)|\d+")


@dataclass(frozen=True)
class Passage:
    label: str
    score: float | None
    """The mean over its time."""
    duration_s: float
    first: Take
    start_s: float
    """Within the first recording."""
    last: Take
    end_s: float
    """Within the last recording."""

    @property
    def start(self) -> datetime | None:
        return self.first.clock_at(self.start_s)

    @property
    def end(self) -> datetime | None:
        return self.last.clock_at(self.end_s)


def seconds_of(moment: datetime) -> float:
    """Put times in order. Those without a zone are taken to share one."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def recorder_of(receipt: Receipt) -> str:
    """One recorder's files have the same path, apart from its numbers and its suffix."""
    return os.path.splitext(_NUMBERS.sub("", str(receipt.recording)))[0]  # noqa: PTH122


def _successions(series: Sequence[tuple[float, Take]]) -> Iterator[tuple[int, int]]:
    """Pair each take with one that starts as it ends, the most alike in path first."""
    starts_s, pairs = [start_s for start_s, _ in series], []
    for earlier, (start_s, take) in enumerate(series):
        end_s = start_s + take.duration_s
        first = max(bisect_left(starts_s, end_s - _MOST_OVERLAP_S), bisect_right(starts_s, start_s))
        for later in range(first, bisect_right(starts_s, end_s + _LONGEST_PAUSE_S)):
            paths = [str(each.receipt.recording) for each in (take, series[later][1])]
            likeness = len(list(takewhile(bool, map(eq, *paths))))
            pairs.append((-likeness, earlier, later))
    ended, begun = set(), set()
    for _, earlier, later in sorted(pairs):
        if earlier not in ended and later not in begun:
            ended.add(earlier)
            begun.add(later)
            yield earlier, later


def timelines_of(receipts: Iterable[Receipt]) -> Iterator[list[Take]]:
    """Yield each run of takes of one recorder that follow each other without a gap."""
    by_series: dict[object, list[tuple[float, Take]]] = defaultdict(list)
    for receipt in sorted(receipts, key=lambda receipt: receipt.shown):
        kind = recorder_of(receipt), receipt.rules, receipt.asked_channel
        for take in receipt.takes():
            if take.began:
                by_series[kind].append((seconds_of(take.began), take))
            else:
                yield [take]
    for series in by_series.values():
        series.sort(key=lambda pair: pair[0])
        following = dict(_successions(series))
        for at in sorted(set(range(len(series))) - set(following.values())):
            timeline = [series[at][1]]
            while (at := following.get(at, -1)) >= 0:
                timeline.append(series[at][1])
            yield timeline


def passages_in(
    spans: Iterable[tuple[Take, Span]], classes: Sequence[str], rules: SpanRules
) -> Iterator[Passage]:
    """Take all the spans of one timeline, in order."""
    wanted = rules.passage_classes(classes)
    for label, group in groupby(spans, key=lambda pair: pair[1].label):
        parts = list(group)
        duration_s = round(sum(span.end_s - span.start_s for _, span in parts), 6)
        if label not in wanted or duration_s < rules.min_seconds:
            continue
        scored = [
            (span.score, span.end_s - span.start_s) for _, span in parts if span.score is not None
        ]
        scored_s = sum(length_s for _, length_s in scored)
        score = sum(score * length_s for score, length_s in scored) / scored_s if scored else None
        (first, opening), (last, closing) = parts[0], parts[-1]
        yield Passage(label, score, duration_s, first, opening.start_s, last, closing.end_s)
