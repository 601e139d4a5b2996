"""Smoothing the labels of windows, so that a passage is neither lost nor stretched.

A run is consecutive windows with one label. Short runs are dropped, the shortest first, and the
runs on both sides join if they have one label. A run is never lengthened to reach the minimum.
"""

import heapq
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from uabench_hf.arrays import Floats, Ints

# So many windows can hear both sides of a change of sound, and may then give any label.
_CHANGE_WINDOWS = 3


def run_bounds(labels: Ints) -> Ints:
    """Return where each run starts, and then where the last one ends."""
    return np.hstack([0, np.flatnonzero(np.diff(labels)) + 1, len(labels)])


def _lasting_runs(labels: Ints, edges_s: Floats, least_s: float) -> Iterator[tuple[int, int]]:
    """Yield the first window and the end of each run that stays. The last one always does."""
    bounds = run_bounds(labels).tolist()
    first, stop, count = bounds[:-1], bounds[1:], len(bounds) - 1
    before, after = list(range(-1, count - 1)), list(range(1, count + 1))
    stays = [True] * count

    def length_s(run: int) -> float:
        return float(edges_s[stop[run]] - edges_s[first[run]])

    def drop(run: int) -> None:
        stays[run] = False
        if before[run] >= 0:
            after[before[run]] = after[run]
        if after[run] < count:
            before[after[run]] = before[run]

    shortest = sorted((length_s(run), run) for run in range(count))
    while shortest and shortest[0][0] < least_s:
        queued_s, run = heapq.heappop(shortest)
        left, right = before[run], after[run]
        if not stays[run] or queued_s != length_s(run) or (left < 0 and right == count):
            continue
        drop(run)
        if left >= 0 and right < count and labels[first[left]] == labels[first[right]]:
            gap_s = edges_s[first[right]] - edges_s[stop[left]]
            if gap_s < min(least_s, length_s(left) + length_s(right)):
                drop(right)
                stop[left] = stop[right]
                heapq.heappush(shortest, (length_s(left), left))
    return ((first[run], stop[run]) for run in range(count) if stays[run])


def smoothed(labels: Ints, edges_s: Floats, least_s: float, background: Collection[int]) -> Ints:
    """Return the labels without the short runs that can go without stretching a passage.

    Args:
        labels: one for each window.
        edges_s: the time at which each window's share starts, and at which the last one's ends.
        least_s: a shorter run is dropped.
        background: labels that are no passage, and so may take over a dropped neighbour's time.
    """
    if not least_s:
        return labels
    result, runs = labels.copy(), list(_lasting_runs(labels, edges_s, least_s))
    for first, stop in runs:
        result[first:stop] = labels[first]
    for (_, first), (stop, _) in pairwise([(0, 0), *runs, (len(labels), 0)]):
        if first == stop:
            continue
        beside = [result[at] for at in (first - 1, stop) if 0 <= at < len(labels)]
        quiet = [label for label in beside if label in background]
        if quiet and edges_s[stop] - edges_s[first] < least_s:
            result[first:stop] = quiet[0]
        elif stop - first <= _CHANGE_WINDOWS:
            middle = (first + stop) // 2
            result[first:middle], result[middle:stop] = beside[0], beside[-1]
        else:
            own_edges_s = edges_s[first : stop + 1]
            result[first:stop] = smoothed(labels[first:stop], own_edges_s, least_s / 2, background)
    return result
