"""Sets of time, each as rows of start and end in seconds, in order and without overlap."""

from collections.abc import Iterable, Sequence

import numpy as np

from uabench_hf.arrays import Floats


def union(periods: Iterable[Sequence[float]], joining_s: float = 0.0) -> Floats:
    """Join periods in any order. Those that are at most `joining_s` apart become one."""
    rows = np.array(sorted(map(tuple, periods)), float).reshape(-1, 2)
    if not len(rows):
        return rows
    ends_s = np.maximum.accumulate(rows[:, 1])
    is_first = np.hstack([True, rows[1:, 0] > ends_s[:-1] + joining_s])
    return np.column_stack([rows[is_first, 0], ends_s[np.roll(is_first, -1)]])


def total_s(periods: Floats) -> float:
    return float(np.diff(periods).sum())


def overlap_s(periods: Floats, others: Floats) -> Floats:
    """Return how much of each of the periods lies within the others."""
    if not len(others):
        return np.zeros(len(periods))
    ends_s = np.cumsum(np.diff(others))
    covered_s = np.column_stack([np.hstack([0, ends_s[:-1]]), ends_s])
    return np.diff(np.interp(periods, others.ravel(), covered_s.ravel()))[:, 0]


def _pieces(first: Floats, second: Floats, in_second: bool) -> Floats:
    cuts_s = np.unique(np.concatenate([first.ravel(), second.ravel()]).round(6))
    pieces = np.column_stack([cuts_s[:-1], cuts_s[1:]])
    is_in = [
        np.searchsorted(each.ravel(), pieces.mean(axis=1)) % 2 == 1 for each in (first, second)
    ]
    return pieces[is_in[0] & (is_in[1] == in_second)]


def within(periods: Floats, others: Floats) -> Floats:
    return _pieces(periods, others, in_second=True)


def without(periods: Floats, others: Floats) -> Floats:
    return _pieces(periods, others, in_second=False)
