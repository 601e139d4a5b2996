"""A folder of Ocean Networks Canada's files, which are named DEVICE_TIME.SUFFIX.

Times are seconds since 1970, in UTC.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from uabench_hf.dataset_scripts.ais.places import Deployment
from uabench_hf.errors import validating
from uabench_hf.sheets import read_text

HYDROPHONE = "ICLISTENAF2523"
AIS_RECEIVER = "DIGITALYACHTAISNET1302-0097-01"
DEPLOYMENTS_FILE = "deployments.json"
DAY_S = 86_400


_NAME = re.compile(
    r"(?P<device>[A-Za-z0-9][\w-]*)_(?P<time>\d{8}T\d{6}\.\d{3}Z)\.(?P<suffix>wav|flac|txt)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ArchiveName:
    name: str
    device: str
    start_s: float
    suffix: str


class _DeploymentRecord(BaseModel):
    device: str | None = Field(None, alias="deviceCode")
    begin: datetime
    end: datetime | None = None
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)


def seconds_of(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_name(name: str) -> ArchiveName | None:
    if not (match := _NAME.fullmatch(name)):
        return None
    try:
        start_s = seconds_of(datetime.fromisoformat(match["time"].upper()))
    except ValueError:
        return None
    return ArchiveName(name, match["device"], start_s, match["suffix"].lower())


def audio_names(names: Iterable[str]) -> list[ArchiveName]:
    """Return the recordings in order of time. Of one archived as FLAC and WAV, keep the FLAC."""
    parsed = [found for found in map(parse_name, sorted(names)) if found and found.suffix != "txt"]
    one_each = {(found.start_s, found.device): found for found in reversed(parsed)}
    return [one_each[key] for key in sorted(one_each)]


def deployments_in(records: Any, hydrophone: str, source: str) -> list[Deployment]:
    """Read the answer of the API's deployments service."""
    with validating(source):
        valid = TypeAdapter(list[_DeploymentRecord]).validate_python(records)
    return [
        Deployment(
            item.lat,
            item.lon,
            seconds_of(item.begin),
            seconds_of(item.end) if item.end else math.inf,
        )
        for item in valid
        if item.device in (None, hydrophone)
    ]


def read_deployment_records(path: Path) -> Sequence[Any]:
    with validating(str(path)):
        return TypeAdapter(list[dict[str, Any]]).validate_json(read_text(path))
