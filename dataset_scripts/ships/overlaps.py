"""Making labelled spans of one file disjoint: one label's are joined, and contested time goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from uabench_hf.dataset_scripts.ships.library import Recording, label_key
from uabench_hf.grouping import by_key
from uabench_hf.sheets.keys import vessel_key

# Spans that only touch stay apart, and written times are rounded.
_TOUCHING_S = 1e-6
_ROUNDING_S = 1e-3


@dataclass(frozen=True)
class Span(Recording):
    """A recording whose end is known."""

    end_s: float = field(kw_only=True)


def _joined(spans: Sequence[Span]) -> Iterator[Span]:
    alike = by_key(
        sorted(spans, key=lambda span: span.start_s),
        lambda span: (label_key(span.label), vessel_key(span.vessel_id), span.day),
    )
    for rising in alike.values():
        current = rising[0]
        for span in rising[1:]:
            if span.start_s >= current.end_s - _TOUCHING_S:
                yield current
                current = span
            elif span.end_s > current.end_s:
                current = replace(current, end_s=span.end_s)
        yield current


def disjoint(spans: Sequence[Span], name: str) -> tuple[list[Span], list[str], float]:
    """Return the uncontested spans, a problem for each clash of labels, and the seconds lost.

    Where two vessels of one label overlap, the time goes to the one that came later.
    """
    joined = sorted(_joined(spans), key=lambda span: (span.start_s, span.end_s))
    labels = [label_key(span.label) for span in joined]
    edges_s = sorted({time_s for span in joined for time_s in (span.start_s, span.end_s)})
    active: list[int] = []
    owned: list[tuple[int, float, float]] = []
    problems, contested_s, upcoming = [], 0.0, 0
    for start_s, end_s in pairwise(edges_s):
        active = [at for at in active if joined[at].end_s > start_s]
        while upcoming < len(joined) and joined[upcoming].start_s <= start_s:
            span = joined[upcoming]
            rivals = (joined[at] for at in active if labels[at] != labels[upcoming])
            if rival := next((each for each in rivals if each.end_s > start_s + _ROUNDING_S), None):
                problems.append(
                    f"{span.where}: {span.label!r} from {start_s:g} s overlaps "
                    f"{rival.label!r} ({rival.where}) in {name}."
                )
            active.append(upcoming)
            upcoming += 1
        if not active:
            continue
        if end_s - start_s > _ROUNDING_S and any(labels[at] != labels[active[0]] for at in active):
            contested_s += end_s - start_s
        elif owned and (owned[-1][0], owned[-1][2]) == (active[-1], start_s):
            owned[-1] = (active[-1], owned[-1][1], end_s)
        else:
            owned.append((active[-1], start_s, end_s))
    kept = [replace(joined[at], start_s=start_s, end_s=end_s) for at, start_s, end_s in owned]
    return kept, problems, contested_s
