"""Decoding a day's AIS log once: a resumed download would otherwise decode every day again."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uabench_hf.dataset_scripts.ais.nmea import LogReader, lines_of
from uabench_hf.dataset_scripts.ais.places import Deployment
from uabench_hf.dataset_scripts.ais.traffic import MAX_LOG_BYTES, TRACKING_RADIUS_M, Reports, near
from uabench_hf.errors import check_limit
from uabench_hf.files import atomic_path, cache_folder, file_sha256, json_sha256

_PARSER_VERSION = 1


def _decode(path: Path, sites: Sequence[Deployment], cached: Path) -> None:
    with path.open("rb") as file:
        day = LogReader().reports(lines_of(file))
    ship_types = [(*pair, count) for pair, count in day.ship_types.items()]
    with atomic_path(cached) as temporary:
        np.savez(
            temporary,
            fixes=near(day.fixes, sites, TRACKING_RADIUS_M),
            ship_types=np.array(ship_types, np.int64).reshape(-1, 3),
            heard_minutes=day.heard_minutes,
            line_counts=np.array([day.lines, day.bad_lines]),
        )


def read_log(path: Path, sites: Sequence[Deployment]) -> Reports:
    check_limit(str(path), path.stat().st_size, MAX_LOG_BYTES, "bytes")
    positions = sorted({(site.latitude, site.longitude) for site in sites})
    key = json_sha256([_PARSER_VERSION, file_sha256(path), positions])
    cached = cache_folder("ais") / f"{key}.npz"
    if not cached.exists():
        _decode(path, sites, cached)
    with np.load(cached) as day:
        sent = Counter({(mmsi, code): count for mmsi, code, count in day["ship_types"].tolist()})
        return Reports(day["fixes"], sent, day["heard_minutes"], *day["line_counts"].tolist())
