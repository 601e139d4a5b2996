"""Reading an AIS table, as MarineCadastre and the Danish Maritime Authority export them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, tzinfo

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from uabench_hf.arrays import Floats
from uabench_hf.dataset_scripts.ais.log_files import LogFile
from uabench_hf.dataset_scripts.ais.places import Deployment
from uabench_hf.dataset_scripts.ais.ship_types import ShipType, ship_type_in
from uabench_hf.dataset_scripts.ais.table_cells import (
    LogClock,
    by_value,
    days_in,
    decimals,
    mmsi_in,
    trimmed,
)
from uabench_hf.dataset_scripts.ais.table_rows import Cells, LogTable
from uabench_hf.dataset_scripts.ais.traffic import Reports, near
from uabench_hf.dataset_scripts.annotations.annotation import ReadingOptions
from uabench_hf.dataset_scripts.annotations.clock import says_utc
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Column, name_key, with_named
from uabench_hf.sheets.cells import NO_VALUE

_TIME_NAMES = (
    *("base date time", "timestamp", "date time", "time", "msgtime", "position time"),
    *("unix time", "epoch", "utc", "date"),
)
_DEGREES = ("deg", "degree", "degrees", "decimal degrees", "dd", "wgs84", "°N", "°E")
_COLUMNS = {
    "MMSI": Column("mmsi", "mmsi number", "user id", flag="--vessel-column"),
    "time": Column(
        *(name + zone for name in _TIME_NAMES for zone in ("", " utc", " gmt", " local")),
        flag="--start-column",
    ),
    "latitude": Column("latitude", "lat", "y", units=_DEGREES),
    "longitude": Column("longitude", "lon", "long", "lng", "x", units=_DEGREES),
    "ship type": Column(
        *("ship type", "vessel type", "type of ship", "ship and cargo type", "ship type code"),
        *("vessel type code", "ais ship type", "type"),
        flag="--label-column",
    ),
    "day": Column("date", "day", required=False),
}
_ROLE_OF_OPTION = {"vessel": "MMSI", "start": "time", "label": "ship type", "day": "day"}
_NO_POSITION = (*NO_VALUE, "none", "-")
_DANISH_HEADER = "typeofmobile"
_A_DANISH_DATE = "31/12/2015"  # as in that table's documentation: the day comes first

# Base stations, rescue aircraft and aids to navigation, by the forms of ITU-R M.585.
_NOT_VESSELS = ((0, 1), (2e6, 8e6), (111_200_000, 111_800_000), (992_000_000, 998_000_000))
# A table may cover a whole country, and reports from further away came through other receivers.
_RECEIVER_RANGE_M = 200_000


def _zone_of(table: LogTable, stated: tzinfo | None) -> tzinfo:
    header = table.headers["time"]
    if says_utc(header):
        return UTC
    if stated is None and re.search(r"(?i)local|utc|gmt|\([A-Z]{1,3}[SDE]T\)", header):
        raise UABenchError(
            f"{table.log.path}: the column {header!r} is not in UTC. State its zone with "
            "--label-time-zone, as an offset such as +02:00 or a place such as Europe/Madrid."
        )
    return stated or UTC  # which AIS itself keeps


def _all_days(table: LogTable) -> Iterator[str]:
    if _DANISH_HEADER in map(name_key, table.header.names.values()):
        yield _A_DANISH_DATE
        return
    days: set[str] = set()
    for cells in table.blocks():
        days.update(days_in(trimmed(cells["time"])))
        if "day" in cells:
            days.update(pc.unique(trimmed(cells["day"])).to_pylist())
    yield from days


def _is_vessel(mmsis: Floats) -> NDArray[np.bool_]:
    return ~np.any([(low <= mmsis) & (mmsis < high) for low, high in _NOT_VESSELS], axis=0)


def _sent_types(
    mmsis: Floats, cells: Cells, rows: NDArray[np.bool_]
) -> Counter[tuple[int, ShipType]]:
    encoded = cells["ship type"].filter(rows).dictionary_encode()
    types = [ship_type_in(text) for text in encoded.dictionary.to_pylist()]
    pairs = mmsis[rows].astype(np.int64) * len(types) + encoded.indices.to_numpy()
    sent: Counter[tuple[int, ShipType]] = Counter()
    for pair, count in np.transpose(np.unique(pairs, return_counts=True)).tolist():
        mmsi, at = divmod(pair, len(types))
        if types[at]:
            sent[mmsi, types[at]] += count
    return sent


class TableReader:
    def __init__(self, log: LogFile, options: ReadingOptions, skip_bad: bool) -> None:
        named = {_ROLE_OF_OPTION[option]: header for option, header in options.headers.items()}
        self.table = table = LogTable.of(log, with_named(_COLUMNS, named), options.worksheet)
        self.zone = _zone_of(table, options.zone)
        self._clock = LogClock(str(log.path), self.zone, lambda: _all_days(table))
        self._skip_bad = skip_bad

    def description(self) -> str:
        taken = ", ".join(f"{role} from {name!r}" for role, name in self.table.headers.items())
        return f"AIS columns: {taken}. Times without a zone are in {self.zone}."

    def _unreadable(self, cells: Cells, values: Mapping[str, Floats]) -> NDArray[np.bool_]:
        """Return the damaged rows. One with neither a time nor an MMSI is a comment or a total."""
        is_report = ~(np.isnan(values["time"]) & np.isnan(values["MMSI"]))
        damaged = np.zeros(len(is_report), bool)
        for role, numbers in values.items():
            rows = is_report & np.isnan(numbers)
            if role in ("latitude", "longitude") and rows.any():
                rows &= ~np.isin(pc.utf8_lower(cells[role]).to_numpy(False), _NO_POSITION)
            if rows.any() and not self._skip_bad:
                at = int(rows.argmax())
                row = ", ".join(column[at].as_py() for column in cells.values())
                raise UABenchError(
                    f"{self.table.log.path}: {self.table.headers[role]} is "
                    f"{cells[role][at].as_py()[:80]!r} in the row {row[:200]!r}, which cannot be "
                    f"read as its {role}. Correct it, or leave such rows out with --skip-bad."
                )
            damaged |= rows
        return damaged

    def _reports(self, cells: Cells, site: Deployment) -> Reports:
        values = {
            "time": self._clock.seconds(cells["time"], cells.get("day")),
            "MMSI": by_value(cells["MMSI"], mmsi_in),
            "latitude": decimals(cells["latitude"]),
            "longitude": decimals(cells["longitude"]),
        }
        bad_rows = int(self._unreadable(cells, values).sum())
        rows = np.column_stack(list(values.values()))
        is_read = ~np.isnan(rows[:, :2]).any(axis=1)
        # A vessel that does not know its position sends 91 and 181 degrees.
        has_fix = is_read & (np.abs(rows[:, 2]) <= 90) & (np.abs(rows[:, 3]) <= 360)
        heard = near(rows[has_fix], [site], _RECEIVER_RANGE_M)
        is_vessel = is_read & _is_vessel(values["MMSI"])
        return Reports(
            fixes=rows[has_fix & is_vessel],
            ship_types=_sent_types(values["MMSI"], cells, is_vessel),
            heard_minutes=np.unique(heard[:, 0] // 60).astype(np.int64),
            lines=int(is_read.sum()) + bad_rows,
            bad_lines=bad_rows,
        )

    def reports(self, site: Deployment) -> Iterator[Reports]:
        for block in self.table.blocks():
            yield self._reports({role: trimmed(cells) for role, cells in block.items()}, site)
