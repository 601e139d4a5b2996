"""From an archive of audio and AIS logs to the layout that `uabench import vtuad` reads."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.console import note, progress, warn
from uabench_hf.dataset_scripts.ais.nmea import EXAMPLE_LINE
from uabench_hf.dataset_scripts.ais.occupancy import Rules, occupancy_at
from uabench_hf.dataset_scripts.ais.places import Deployment
from uabench_hf.dataset_scripts.ais.stretches import Stretch, find_scenarios, utc
from uabench_hf.dataset_scripts.ais.traffic import gathered
from uabench_hf.dataset_scripts.onc.archive import (
    AIS_RECEIVER,
    DAY_S,
    DEPLOYMENTS_FILE,
    HYDROPHONE,
    audio_names,
    deployments_in,
    parse_name,
    read_deployment_records,
)
from uabench_hf.dataset_scripts.onc.clips import Clip, plan_clips, write_clip
from uabench_hf.dataset_scripts.onc.download import Downloader
from uabench_hf.dataset_scripts.onc.logs import read_log
from uabench_hf.dataset_scripts.ships.library import files_under
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.files import check_free_space, exclusive, scratch_folder, write_atomically
from uabench_hf.parallel import map_jobs
from uabench_hf.sheets import csv_text

_METADATA_FILE = "metadata.csv"
_METADATA_COLUMNS = (
    *("label", "duration_sec", "path", "utc_begin", "utc_end"),
    *("sample_rate", "class_code", "date", "MMSI", "hydrophone"),
)
_EXPECTED = f"""Expected, at any depth:
  {HYDROPHONE}_20170701T000105.178Z.wav   (or .flac)
  {AIS_RECEIVER}_20170701T000000.000Z.txt
--download --start DAY --end DAY fetches them."""
# Fewer bytes of log than this are decoded before other processes could start.
_PARALLEL_LOG_BYTES = 10 << 20


@dataclass(frozen=True)
class RebuildOptions:
    rules: Rules
    hydrophone: str | None = None
    ais_device: str = AIS_RECEIVER
    position: Deployment | None = None
    begin_s: float = -math.inf
    end_s: float = math.inf
    download: bool = False
    server: str | None = None
    overwrite: bool = False
    workers: int | None = None


def _inventory(archive: Path) -> dict[str, Path]:
    if not archive.is_dir():
        raise UABenchError(f"{archive} is not a folder. {_EXPECTED}")
    return {path.name: path for path in files_under(archive)}


def _only_hydrophone(archive: Path) -> str:
    devices = sorted({name.device for name in audio_names(_inventory(archive))})
    if not devices:
        raise UABenchError(f"{archive} holds no hydrophone audio. {_EXPECTED}")
    if len(devices) > 1:
        raise UABenchError(f"{archive} holds {' and '.join(devices)}. Choose with --hydrophone.")
    return devices[0]


def _known_deployments(archive: Path, hydrophone: str) -> list[Deployment]:
    path = archive / DEPLOYMENTS_FILE
    if path.exists() and (
        found := deployments_in(read_deployment_records(path), hydrophone, str(path))
    ):
        return found
    raise UABenchError(
        f"No {DEPLOYMENTS_FILE} says where {hydrophone} stood, and hydrophones get moved. Give "
        "--position LAT,LON. VTUAD's site is 49.080927,-123.338713."
    )


def _within(deployments: Sequence[Deployment], options: RebuildOptions) -> list[Deployment]:
    cut = [
        replace(
            site, begin_s=max(site.begin_s, options.begin_s), end_s=min(site.end_s, options.end_s)
        )
        for site in deployments
    ]
    if not any(site.begin_s < site.end_s for site in cut):
        periods = [
            " to ".join(
                f"{utc(s):%Y-%m-%d}" if s < math.inf else "now" for s in (site.begin_s, site.end_s)
            )
            for site in deployments
        ]
        raise UABenchError(
            "The hydrophone was not deployed between --start and --end. Its deployments: "
            f"{'; '.join(periods) or 'none'}."
        )
    return [site for site in cut if site.begin_s < site.end_s]


def _logs(archive: Path, options: RebuildOptions) -> list[Path]:
    """Return one receiver's logs. Another's sentences would hide its outages."""
    wanted = options.ais_device.upper()
    by_receiver: dict[str, list[Path]] = defaultdict(list)
    for name, path in sorted(_inventory(archive).items()):
        device, parsed = name.upper().partition("_")[0], parse_name(name)
        in_time = parsed is None or options.begin_s - DAY_S < parsed.start_s < options.end_s
        if name.lower().endswith(".txt") and ("AIS" in device or device == wanted) and in_time:
            by_receiver[device].append(path)
    if wanted in by_receiver:
        return by_receiver[wanted]
    if not by_receiver:
        raise UABenchError(f"{archive} holds no AIS log of that time. {_EXPECTED}")
    if len(by_receiver) > 1:
        raise UABenchError(
            f"{archive} holds logs of {' and '.join(by_receiver)}. Choose with --ais-device."
        )
    device, logs = by_receiver.popitem()
    note(f"There is no log of {options.ais_device}, so those of {device} are read.")
    return logs


def _scenarios(
    archive: Path, sites: Sequence[Deployment], options: RebuildOptions
) -> list[Stretch]:
    logs = _logs(archive, options)
    small = sum(path.stat().st_size for path in logs) < _PARALLEL_LOG_BYTES
    days = map_jobs(partial(read_log, sites=sites), logs, options.workers or (1 if small else None))
    rules = options.rules
    with gathered(progress(days, "Decoding AIS", len(logs), "log"), sites) as traffic:
        if traffic.bad_lines == traffic.lines:
            raise UABenchError(
                f"No line of the AIS logs is a time and a valid sentence, such as {EXAMPLE_LINE}"
            )
        note(
            f"Read {traffic.lines:,} AIS lines; {traffic.bad_lines:,} were damaged or of another "
            "kind."
        )
        if not traffic.near_fixes:
            warn("No vessel ever came within 15 km. Check the hydrophone's position.")
        scenarios = [
            found
            for site in sites
            for found in find_scenarios(occupancy_at(site, traffic, rules), rules)
        ]
    if not scenarios:
        raise UABenchError("The AIS logs hold no long enough run with one vessel near, or none.")
    return sorted(scenarios, key=lambda scenario: scenario.begin_s)


def _named(clips: Sequence[Clip]) -> dict[str, Clip]:
    counts: Counter[str] = Counter()
    named = {}
    for clip in clips:
        folder = "vessel" if clip.scenario.mmsi else "background"
        named[f"{folder}/{counts[folder]}.wav"] = clip
        counts[folder] += 1
    return named


def _metadata(clips: Mapping[str, Clip], hydrophone: str) -> str:
    rows = []
    for name, clip in clips.items():
        scenario, begin = clip.scenario, utc(clip.scenario.begin_s)
        rows.append(
            (
                *(scenario.label, clip.frames / clip.rate_hz, f"./{name}"),
                *(begin, utc(scenario.end_s), clip.rate_hz, scenario.ship_type),
                *(f"{begin:%Y%m%d}", scenario.mmsi, hydrophone),
            )
        )
    return csv_text(_METADATA_COLUMNS, rows)


def _is_current(folder: Path, clips: Mapping[str, Clip], metadata: str, overwrite: bool) -> bool:
    """Whether the folder already holds these clips. Refuse to replace others unasked."""
    if overwrite or not folder.exists():
        return False
    table = folder / _METADATA_FILE
    same = table.exists() and table.read_bytes() == metadata.encode()
    if not (same and all((folder / name).exists() for name in clips)):
        raise UABenchError(f"{folder} holds something else. Use --overwrite, or another --out.")
    return True


def _write(folder: Path, clips: Mapping[str, Clip], metadata: str) -> None:
    check_free_space(folder, sum(clip.max_bytes for clip in clips.values()), "the clips")
    with scratch_folder(".rebuild-", folder.parent) as scratch:
        fresh = Path(scratch, "new")
        for name, clip in progress(clips.items(), folder.name, unit="clip"):
            write_clip(clip, fresh / name)
        write_atomically(fresh / _METADATA_FILE, metadata)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        fresh.rename(folder)


def _store(out: Path, clips: Sequence[Clip], hydrophone: str, overwrite: bool) -> None:
    plans = []
    for radius_m in sorted({clip.scenario.inclusion_m for clip in clips}):
        folder = out / f"inclusion_{radius_m}_exclusion_{radius_m + defaults.AIS_MARGIN_M}"
        named = _named([clip for clip in clips if clip.scenario.inclusion_m == radius_m])
        plans.append((folder, named, _metadata(named, hydrophone)))
    with exclusive(out / ".lock", str(out)):
        for plan in [plan for plan in plans if not _is_current(*plan, overwrite)]:
            _write(*plan)


def rebuild(archive: Path, out: Path, options: RebuildOptions) -> list[Clip]:
    """Write the clips under `out`, a folder for each radius, and return them."""
    require_extra("onc", "pyais", *(["onc"] if options.download else []))
    if options.begin_s >= options.end_s:
        raise UABenchError(
            "--end must be after --start. A day alone means its first moment, in UTC."
        )
    if options.download and math.isinf(options.end_s - options.begin_s):
        raise UABenchError("--download needs --start and --end.")
    downloader = Downloader(archive, options.server) if options.download else None
    hydrophone = options.hydrophone or (HYDROPHONE if downloader else _only_hydrophone(archive))

    if options.position:
        deployments = [options.position]
    elif downloader:
        deployments = downloader.deployments(hydrophone)
    else:
        deployments = _known_deployments(archive, hydrophone)
    sites = _within(deployments, options)
    if downloader:
        archive.mkdir(parents=True, exist_ok=True)
        begin_s, end_s = min(site.begin_s for site in sites), max(site.end_s for site in sites)
        downloader.fetch_logs(options.ais_device, begin_s, end_s, _inventory(archive).keys())
    scenarios = _scenarios(archive, sites, options)
    if downloader:
        downloader.fetch_audio(hydrophone, scenarios, _inventory(archive).keys())

    paths = _inventory(archive)
    names = [name for name in audio_names(paths) if name.device == hydrophone]
    clips = plan_clips(scenarios, names, paths, options.rules)
    wanted = sum(scenario.end_s - scenario.begin_s for scenario in scenarios) // 60
    kept = sum(clip.scenario.end_s - clip.scenario.begin_s for clip in clips) // 60
    if not clips:
        raise UABenchError(
            f"{archive} has no audio of {hydrophone} for any of the {len(scenarios):,} scenarios."
        )
    if kept < wanted:
        warn(f"{wanted - kept:,} of the scenarios' {wanted:,} minutes are lost to missing audio.")
    _store(out, clips, hydrophone, options.overwrite)
    return clips
