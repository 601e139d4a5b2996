"""Reading a receiver's log: a line is a time and an NMEA sentence, which pyais decodes."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from uabench_hf.dataset_scripts.ais.log_files import LogFile
from uabench_hf.dataset_scripts.ais.ship_types import ShipType
from uabench_hf.dataset_scripts.ais.traffic import Reports
from uabench_hf.dataset_scripts.annotations.clock import in_utc

SENTENCE = re.compile(rb"![A-Z]{2}VD[MO],[^*]*\*[0-9A-Fa-f]{2}")
EXAMPLE_LINE = "20170701T000000.199Z !AIVDM,1,1,,B,..."

_ISO_TIME = re.compile(
    rb"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d:?\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?"
)
# As in a tag block's c:1714550400, or in a field before or after the sentence.
_UNIX_TIME = re.compile(rb"(?:c:|^|[,;\s])([12]\d{9})(\d{3}|\.\d+)?(?=[,;*\s]|$)")
_MAX_LINE_BYTES = 1024
_PART_LINES = 50_000
_POSITION_MESSAGES = (1, 2, 3, 18, 19)
_SHIP_TYPE_MESSAGES = (5, 19, 24)
_MMSI_RANGE = range(100_000_000, 1_000_000_000)
# Sequence numbers are reused within seconds, so older fragments belong to another message.
_FRAGMENT_LIFE_S = 10


def _time_in(text: bytes, zone: tzinfo) -> float | None:
    if iso := _ISO_TIME.search(text):
        moment = datetime.fromisoformat(iso[0].decode())
        return in_utc(moment, zone, "A line's time", "--label-time-zone").timestamp()
    if unix := _UNIX_TIME.search(text):
        return float(unix[1] + b"." + (unix[2] or b"").lstrip(b"."))
    return None


class LogReader:
    """Decodes lines into messages, joining those that span several."""

    def __init__(self, zone: tzinfo = UTC) -> None:
        """`zone` is that of times that state none."""
        self.lines = self.bad_lines = 0
        self.heard_minutes: set[int] = set()
        self._zone = zone
        self._latest_s: float | None = None
        self._started: dict[tuple[Any, str], tuple[float, list[Any]]] = {}

    def _joined(self, time_s: float, sentence: Any) -> list[Any] | None:
        """Return all the sentences of a message, once this is the last."""
        if sentence.frag_cnt == 1:
            return [sentence]
        key = sentence.seq_id, sentence.channel
        began_s, parts = self._started.pop(key, (time_s, []))
        if sentence.frag_num == 1:
            began_s, parts = time_s, []
        if sentence.frag_num != len(parts) + 1 or time_s - began_s > _FRAGMENT_LIFE_S:
            return None
        parts.append(sentence)
        if len(parts) < sentence.frag_cnt:
            self._started[key] = began_s, parts
            return None
        return parts

    def _time_of(self, line: bytes, sentence: Any) -> float | None:
        time_s = _time_in(SENTENCE.sub(b" ", line), self._zone)
        if time_s is None:  # tag blocks give the time of a message's first sentence alone
            return self._latest_s if sentence.frag_num > 1 else None
        self._latest_s = time_s
        return time_s

    def messages(self, lines: Iterable[bytes]) -> Iterator[tuple[float, Any]]:
        """Yield the messages that carry a position or a ship type, each with its time."""
        from pyais import NMEAMessage
        from pyais.exceptions import AISBaseException

        for line in filter(bytes.strip, lines):
            self.lines += 1
            match = SENTENCE.search(line)
            try:
                sentence: Any = NMEAMessage(match[0]) if match else None
                time_s = self._time_of(line, sentence) if match and sentence.is_valid else None
                if time_s is None:
                    self.bad_lines += 1
                    continue
                self.heard_minutes.add(int(time_s // 60))
                parts = self._joined(time_s, sentence)
                if parts and parts[0].ais_id in (*_POSITION_MESSAGES, *_SHIP_TYPE_MESSAGES):
                    yield time_s, NMEAMessage.assemble_from_iterable(parts).decode()
            except (AISBaseException, ValueError):
                self.bad_lines += 1

    def reports(self, lines: Iterable[bytes]) -> Reports:
        """Decode the next lines of the log."""
        self.lines, self.bad_lines, self.heard_minutes = 0, 0, set()
        positions = array("d")
        ship_types: Counter[tuple[int, ShipType]] = Counter()
        for time_s, message in self.messages(lines):
            if (message.mmsi or 0) not in _MMSI_RANGE:
                continue
            if ship_type := getattr(message, "ship_type", None):
                ship_types[message.mmsi, int(ship_type)] += 1
            if message.msg_type in _POSITION_MESSAGES and None not in (message.lat, message.lon):
                positions.extend((time_s, message.mmsi, message.lat, message.lon))
        fixes = np.array(positions).reshape(-1, 4)
        # A vessel that does not know its position sends 91 and 181 degrees.
        fixes = fixes[(np.abs(fixes[:, 2:]) <= (90, 180)).all(axis=1)]
        minutes = np.array(sorted(self.heard_minutes), np.int64)
        return Reports(fixes, ship_types, minutes, self.lines, self.bad_lines)


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.readline, _MAX_LINE_BYTES), b"")


def read_nmea(log: LogFile, zone: tzinfo) -> Iterator[Reports]:
    with log.open() as file:
        reader, lines = LogReader(zone), lines_of(file)
        for first in lines:
            yield reader.reports(chain([first], islice(lines, _PART_LINES)))
