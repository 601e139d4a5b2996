"""Rebuilding VTUAD from Ocean Networks Canada's archive."""

import math
import shlex
from collections.abc import Iterable
from datetime import date, datetime
from typing import TypedDict

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, with_keyword_errors


class ClassTotals(TypedDict):
    clips: int
    minutes: int


def _moment(flag: str, given: str | date) -> datetime:
    try:
        return datetime.fromisoformat(str(given))
    except ValueError:
        raise UABenchError(
            f"{flag} takes a time such as 2017-07-01 or 2017-07-01T06:00, not {given!r}."
        ) from None


@with_keyword_errors
def rebuild_vtuad(
    archive: PathLike,
    *,
    out: PathLike = defaults.REBUILD_FOLDER,
    download: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    hydrophone: str | None = None,
    ais_device: str | None = None,
    position: str | tuple[float, float] | None = None,
    radii_km: int | Iterable[int] | None = None,
    min_vessel_minutes: int = defaults.MIN_VESSEL_MINUTES,
    min_background_minutes: int = defaults.MIN_BACKGROUND_MINUTES,
    server: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> dict[str, ClassTotals]:
    """Cut VTUAD's clips from hydrophone audio and AIS logs. Return each class's clips and minutes.

    Args:
        archive: the folder of hydrophone files and AIS logs.
        out: where the clips go, in the layout that importing vtuad reads.
        download: first fetch what is needed, with the token in ONC_TOKEN.
        start: from this time, in UTC unless it names a zone.
        end: up to this time.
        hydrophone: its device code. By default the archive's, or VTUAD's when downloading.
        ais_device: the AIS receiver's code. By default VTUAD's.
        position: the hydrophone's latitude and longitude. By default, each deployment's.
        radii_km: one or more inclusion radii, in whole kilometres from 1 to 10. By default 4.
        min_vessel_minutes: the shortest vessel clip.
        min_background_minutes: the shortest background clip.
        server: another server than data.oceannetworks.ca.
        overwrite: replace the clips of an earlier rebuild.
        workers: how many processes to use. By default, all cores.

    Example:
        ships.rebuild_vtuad("onc", download=True, start="2016-05-09", end="2016-05-10")
        uabench_hf.import_dataset("vtuad", "vtuad-rebuild", name="vtuad-own")
    """
    from uabench_hf.dataset_scripts.ais.occupancy import Rules
    from uabench_hf.dataset_scripts.ais.places import parse_position
    from uabench_hf.dataset_scripts.onc.archive import AIS_RECEIVER, seconds_of
    from uabench_hf.dataset_scripts.onc.rebuild import RebuildOptions, rebuild

    if radii_km is None:
        radii_km = defaults.RADIUS_KM
    radii = list(radii_km) if isinstance(radii_km, Iterable) else [radii_km]
    if not radii or any(radius not in range(1, defaults.MAX_RADIUS_KM + 1) for radius in radii):
        raise UABenchError(
            f"A radius is a whole number of kilometres from 1 to {defaults.MAX_RADIUS_KM}."
        )
    if min(min_vessel_minutes, min_background_minutes) < 1:
        raise UABenchError("--min-vessel-minutes and --min-background-minutes must be 1 or more.")
    radii_m = tuple(1000 * int(radius) for radius in radii)
    options = RebuildOptions(
        rules=Rules(radii_m, min_vessel_minutes, min_background_minutes),
        hydrophone=hydrophone,
        ais_device=ais_device or AIS_RECEIVER,
        position=None if position is None else parse_position(position),
        begin_s=-math.inf if start is None else seconds_of(_moment("--start", start)),
        end_s=math.inf if end is None else seconds_of(_moment("--end", end)),
        download=download,
        server=server,
        overwrite=overwrite,
        workers=workers,
    )
    totals: dict[str, ClassTotals] = {}
    for clip in rebuild(as_path(archive), as_path(out), options):
        total = totals.setdefault(clip.scenario.label, {"clips": 0, "minutes": 0})
        total["clips"] += 1
        total["minutes"] += (clip.scenario.end_s - clip.scenario.begin_s) // 60
    note(f"Next: uabench import vtuad {shlex.quote(str(out))} --name vtuad-own")
    return dict(sorted(totals.items()))
