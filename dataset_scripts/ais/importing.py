"""A user's timestamped recordings, labelled by an AIS log under VTUAD's rules."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.console import note, progress, warn
from uabench_hf.dataset_scripts.ais import nmea
from uabench_hf.dataset_scripts.ais.log_files import LogFile, log_files
from uabench_hf.dataset_scripts.ais.occupancy import Occupancy, Rules, occupancy_at
from uabench_hf.dataset_scripts.ais.places import Deployment, parse_position
from uabench_hf.dataset_scripts.ais.stretches import (
    GAP,
    Stretch,
    stretches_between,
    utc,
    write_truth,
)
from uabench_hf.dataset_scripts.ais.tables import TableReader
from uabench_hf.dataset_scripts.ais.traffic import TRACKING_RADIUS_M, Reports, Traffic, gathered
from uabench_hf.dataset_scripts.annotations.annotation import ClockSpan, ReadingOptions, some
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.timeline import Piece, Timeline
from uabench_hf.dataset_scripts.ships.library import Listing, Recording
from uabench_hf.dataset_scripts.ships.plan import ImportOptions
from uabench_hf.dataset_scripts.ships.table import TABLE, Labels, import_table
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig
from uabench_hf.store.outputs import write_output_beside

MAX_RADIUS_M = 50_000
MAX_OUTAGE_MINUTES = 7 * 24 * 60

AIS = replace(
    TABLE,
    name="ais",
    provenance="The user's own recordings, labelled from their AIS log.",
    spans_share_split=False,
)

# A vessel is followed this far beyond the exclusion radius, so that its gaps can be filled.
_APPROACH_M = 9_000
# Names give whole seconds, so less than this of a passage in a file may belong to its neighbour.
_SHORTEST_PIECE_S = 2.0


def _missed_place(traffic: Traffic, occupancy: Occupancy, site: Deployment, within_m: float) -> str:
    if not len(traffic.corners):
        return "The AIS log holds no position of a vessel."
    (south, west), (north, east) = traffic.corners.tolist()
    nearest = ""
    if occupancy.nearest_m < traffic.radius_m:
        nearest = f" The nearest came within {occupancy.nearest_m:,.0f} m."
    return (
        f"No vessel in the AIS log comes within {within_m:,.0f} m of the hydrophone, at latitude "
        f"{site.latitude:g} and longitude {site.longitude:g}. The log covers latitudes "
        f"{south:.4f} to {north:.4f} and longitudes {west:.4f} to {east:.4f}.{nearest} Check "
        "--position: latitude comes first, and south and west are negative."
    )


def _period(begin_s: float, end_s: float) -> str:
    return f"{utc(begin_s):%Y-%m-%d %H:%M} to {utc(end_s):%Y-%m-%d %H:%M} UTC"


def _recording(stretch: Stretch, piece: Piece, audio: AudioFolder) -> Recording:
    begin = utc(stretch.begin_s)
    return Recording(
        key=f"{piece.name}@{piece.start_s:.3f}",
        path=audio.paths[piece.name],
        label=stretch.label,
        parent=f"{begin:%Y%m%dT%H%MZ} {stretch.mmsi or stretch.label}",
        is_declared_cut=True,
        vessel_id=str(stretch.mmsi) if stretch.mmsi else None,
        day=begin.date().isoformat(),
        start_s=piece.start_s,
        end_s=piece.end_s,
    )


def _hours_lines(seconds: Counter[str], unlabelled_s: Counter[str]) -> str:
    rows = [
        *sorted(seconds.items()),
        *((f"no label: {why}", total_s) for why, total_s in sorted(unlabelled_s.items())),
    ]
    width = max(len(name) for name, _ in rows)
    lines = [f"  {name:<{width}} {total_s / 3600:8.2f}" for name, total_s in rows]
    return "\n".join(["Hours of audio:", *lines])


@dataclass
class AisLabeller:
    logs: Sequence[LogFile]
    site: Deployment
    rules: Rules
    options: ReadingOptions
    skip_bad: bool = False
    recorded: list[Stretch] = field(default_factory=list)
    """Set by `listing`: the stretches of which there is any audio."""

    def _parts(self) -> Iterator[Reports]:
        said = set()
        with progress(None, "Reading AIS", unit="row") as bar:
            for log in self.logs:
                if nmea.SENTENCE.search(log.start()):
                    require_extra("onc", "pyais")
                    parts = nmea.read_nmea(log, self.options.zone or UTC)
                else:
                    table = TableReader(log, self.options, self.skip_bad)
                    if (columns := table.description()) not in said:
                        note(columns)
                        said.add(columns)
                    parts = table.reports(self.site)
                for part in parts:
                    bar.update(part.lines)
                    yield part

    def _occupancy(self) -> Occupancy:
        exclusion_m = max(self.rules.inclusion_radii_m) + self.rules.margin_m
        tracking_m = max(TRACKING_RADIUS_M, exclusion_m + _APPROACH_M)
        with gathered(self._parts(), [self.site], tracking_m) as traffic:
            if traffic.bad_lines == traffic.lines:
                raise UABenchError(
                    "The AIS log has no row with a time and an MMSI, and no line with a time and a "
                    f"valid sentence, such as {nmea.EXAMPLE_LINE}"
                )
            if traffic.bad_lines:
                warn(f"{traffic.bad_lines:,} of {traffic.lines:,} AIS lines cannot be read.")
            occupancy = occupancy_at(self.site, traffic, self.rules)
            if occupancy.nearest_m > exclusion_m:
                raise UABenchError(_missed_place(traffic, occupancy, self.site, exclusion_m))
        return occupancy

    def listing(self, audio: AudioFolder) -> Listing:
        timeline = Timeline(audio)
        if not (bounds_s := timeline.bounds_s()):
            return Listing(problems=timeline.unusable)
        begin_s, end_s = bounds_s
        occupancy = self._occupancy()
        listing = Listing(layout="AIS", problems=list(timeline.unusable))
        seconds, unlabelled_s = Counter[str](), Counter[str]()
        for stretch in stretches_between(begin_s, end_s, occupancy):
            span = ClockSpan(utc(stretch.begin_s), utc(stretch.end_s))
            try:
                pieces = timeline.by_clock(span, None)
            except UABenchError as error:
                listing.problems.append(f"{_period(stretch.begin_s, stretch.end_s)}: {error}")
                continue
            pieces = [each for each in pieces if each.end_s - each.start_s >= _SHORTEST_PIECE_S]
            if not pieces:
                continue
            self.recorded.append(stretch)
            length_s = round(sum(piece.end_s - piece.start_s for piece in pieces))
            if stretch.why_not:
                unlabelled_s[stretch.why_not] += length_s
            else:
                seconds[stretch.label] += length_s
                listing.recordings += [_recording(stretch, piece, audio) for piece in pieces]
        if not self.recorded:
            return listing
        if not seconds and unlabelled_s.keys() == {GAP}:
            logged = _period(60 * occupancy.minutes[0], 60 * occupancy.minutes[-1] + 60)
            raise UABenchError(
                f"The AIS log misses the recordings. It runs from {logged}, and they from "
                f"{_period(begin_s, end_s)}. Check the log's days, and --file-time-zone."
            )
        note(_hours_lines(seconds, unlabelled_s))
        self._advise(seconds, unlabelled_s)
        if untimed := sorted(audio.paths.keys() - audio.start_times.keys()):
            listing.caveats.append(f"Files whose names give no time are left out: {some(untimed)}.")
        return listing

    def _advise(self, seconds: Counter[str], unlabelled_s: Counter[str]) -> None:
        if unlabelled_s.total() <= seconds.total():
            return
        if unlabelled_s.most_common(1)[0][0] == GAP:
            advice = (
                f"A gap is {self.rules.outage_minutes} minutes without a report. If the log was "
                "cut to a small area, so that it is silent whenever no ship is there, raise "
                "--outage-minutes."
            )
        else:
            advice = (
                f"A vessel up to {self.rules.margin_m:,.0f} m beyond the radius prevents a label. "
                "In a busy port, try --ignore-moored, or a smaller --margin-m."
            )
        if not seconds:
            raise UABenchError(f"No minute of the recordings gets a label. {advice}")
        note(advice)


def ais_rules(
    radius_m: float, margin_m: float | None, outage_minutes: int | None, ignore_moored: bool
) -> Rules:
    """None stands for VTUAD's value. Unlike VTUAD's clips, a label may be as short as a minute."""
    rules = Rules(
        (radius_m,),
        margin_m=defaults.AIS_MARGIN_M if margin_m is None else margin_m,
        outage_minutes=defaults.AIS_OUTAGE_MINUTES if outage_minutes is None else outage_minutes,
        ignore_moored=ignore_moored,
    )
    if not 0 < radius_m <= MAX_RADIUS_M:
        raise UABenchError(f"--radius-m takes metres, above 0 and up to {MAX_RADIUS_M:,}.")
    if not 0 <= rules.margin_m <= MAX_RADIUS_M:
        raise UABenchError(f"--margin-m takes metres, from 0 to {MAX_RADIUS_M:,}.")
    if not 1 <= rules.outage_minutes <= MAX_OUTAGE_MINUTES:
        raise UABenchError(f"--outage-minutes takes 1 to {MAX_OUTAGE_MINUTES:,}.")
    return rules


def import_ais(
    root: Path,
    logs: Sequence[Path],
    position: str | tuple[float, float],
    rules: Rules,
    given: Labels,
    folder: LocalFolder,
    options: ImportOptions,
) -> StoredConfig:
    """Add the config, and beside it the log's passages as a sheet for `predict --truth`."""
    labeller = AisLabeller(
        log_files(logs), parse_position(position), rules, given, options.skip_bad
    )
    config = import_table(root, replace(given, labeller=labeller.listing), folder, options, AIS)
    sheet = write_output_beside(
        folder.file(f"{config.info.name}-truth.csv"),
        lambda path: write_truth(path, labeller.recorded),
    )
    note(f"The log's passages, for `uabench ships predict --truth`: {sheet}")
    return config
