"""What AIS logs say about the water around a hydrophone, gathered in nearly flat memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from uabench_hf.arrays import Floats, Ints
from uabench_hf.dataset_scripts.ais.places import Deployment, distances_m
from uabench_hf.dataset_scripts.ais.ship_types import ShipType

TRACKING_RADIUS_M = 15_000
MAX_LOG_BYTES = 16 << 30
"""Of one file, once unpacked."""

_BUCKETS = 127  # a prime, since many MMSIs end in zeros
_BUCKET_MEMORY_BYTES = 1 << 16


@dataclass(frozen=True)
class Reports:
    """A part of a log."""

    fixes: Floats
    """Rows of time in seconds, MMSI, latitude and longitude."""
    ship_types: Counter[tuple[int, ShipType]]
    """How often each MMSI sent each type."""
    heard_minutes: Ints
    """The minutes since 1970 in which the log shows that the receiver was working."""
    lines: int
    bad_lines: int = 0


def near(fixes: Floats, sites: Sequence[Deployment], radius_m: float) -> Floats:
    within = [distances_m(site, fixes[:, 2], fixes[:, 3]) <= radius_m for site in sites]
    return fixes[np.any(within, axis=0)]


@dataclass
class Traffic:
    """The parts of logs, in any order. Fixes wait on disk, dealt into buckets by vessel."""

    sites: Sequence[Deployment]
    radius_m: float
    """Fixes that are further from every site are dropped."""
    buckets: Sequence[IO[bytes]]
    lines: int = 0
    bad_lines: int = 0
    near_fixes: int = 0
    corners: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    """The least and the greatest latitude and longitude of all fixes, if there are any."""
    _sent_types: Counter[tuple[int, ShipType]] = field(default_factory=Counter)
    _heard_minutes: set[int] = field(default_factory=set)

    def add(self, reports: Reports) -> None:
        self.lines += reports.lines
        self.bad_lines += reports.bad_lines
        self._sent_types.update(reports.ship_types)
        self._heard_minutes.update(reports.heard_minutes.tolist())
        if len(reports.fixes):
            positions = np.vstack([self.corners, reports.fixes[:, 2:]])
            self.corners = np.array([positions.min(axis=0), positions.max(axis=0)])
        fixes = near(reports.fixes, self.sites, self.radius_m)
        self.near_fixes += len(fixes)
        bucket_of = (fixes[:, 1].astype(np.int64) % _BUCKETS).astype(np.uint8)
        ends = np.cumsum(np.bincount(bucket_of, minlength=_BUCKETS))
        dealt = np.split(fixes[np.argsort(bucket_of, kind="stable")], ends[:-1])
        for bucket, own in zip(self.buckets, dealt, strict=True):
            bucket.write(own.tobytes())

    def heard_minutes(self) -> Ints:
        return np.array(sorted(self._heard_minutes), np.int64)

    def ship_types(self) -> dict[int, ShipType]:
        """Return the type that each vessel sent most often. Of equals, the lowest code."""
        sent: dict[int, Counter[ShipType]] = defaultdict(Counter)
        for (mmsi, ship_type), count in self._sent_types.items():
            sent[mmsi][ship_type] = count
        return {
            mmsi: min(counts, key=lambda kind: (-counts[kind], isinstance(kind, str), kind))
            for mmsi, counts in sent.items()
        }

    def vessels(self, site: Deployment) -> Iterator[Floats]:
        """Yield each vessel's fixes near one of the sites, in order of time."""
        for bucket in self.buckets:
            bucket.seek(0)
            fixes = near(np.frombuffer(bucket.read()).reshape(-1, 4), [site], self.radius_m)
            if len(fixes):
                fixes = fixes[np.lexsort((fixes[:, 0], fixes[:, 1]))]
                yield from np.split(fixes, np.flatnonzero(np.diff(fixes[:, 1])) + 1)


@contextmanager
def gathered(
    parts: Iterable[Reports], sites: Sequence[Deployment], radius_m: float = TRACKING_RADIUS_M
) -> Iterator[Traffic]:
    with ExitStack() as stack:
        buckets = [
            stack.enter_context(SpooledTemporaryFile(_BUCKET_MEMORY_BYTES)) for _ in range(_BUCKETS)
        ]
        traffic = Traffic(sites, radius_m, buckets)
        for part in parts:
            traffic.add(part)
        yield traffic
