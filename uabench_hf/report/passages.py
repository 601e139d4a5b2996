"""A deployment's passages: when they were, how many, and how they score against the truth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from uabench_hf.report.section import (
    Block,
    Figure,
    Paragraph,
    Section,
    Table,
    percent,
    with_interval,
)
from uabench_hf.report.ships.verdicts import against_constant
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.deployment.detection import DeploymentScores, PassageScores
from uabench_hf.tasks.ship_noise.deployment.passages import Passage, recorder_of
from uabench_hf.tasks.ship_noise.deployment.receipts import Take
from uabench_hf.tasks.ship_noise.scores.compare import contestants_in
from uabench_hf.tasks.ship_noise.trained import TrainedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MOST_LANES = 62
_HOUR = timedelta(hours=1)

Bars = dict[str, list[tuple[float, float]]]
"""By lane, the start and the length of each bar."""


def _cut(start: datetime, end: datetime, step: timedelta) -> Iterator[tuple[datetime, timedelta]]:
    """Yield the start and the length of each part that lies within one hour, or one day."""
    while start < end:
        midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
        stop = min(end, midnight + ((start - midnight) // step + 1) * step)
        yield start, stop - start
        start = stop


class _Lanes:
    """A lane is one recorder's day, in hours. Without clock times it is a file, in minutes."""

    def __init__(self, takes: Sequence[Take]) -> None:
        self.has_clock = any(take.began for take in takes)
        self._recorders = {recorder_of(take.receipt): "" for take in takes if take.began}
        if len(self._recorders) > 1:
            for take in reversed(takes):
                self._recorders[recorder_of(take.receipt)] = f"{take.receipt.shown[-32:]} etc., "

    def bars(
        self, take: Take, start_s: float, length_s: float
    ) -> Iterator[tuple[str, float, float]]:
        if not self.has_clock:
            yield take.receipt.shown[-48:], start_s / 60, length_s / 60
        elif start := take.clock_at(start_s):
            for at, length in _cut(start, start + timedelta(seconds=length_s), 24 * _HOUR):
                hours = at.hour + at.minute / 60 + at.second / 3600
                lane = f"{self._recorders[recorder_of(take.receipt)]}{at.date()}"
                yield lane, hours, length / _HOUR


def _timeline(takes: Sequence[Take], passages: Sequence[Passage], labels: Sequence[str]) -> Figure:
    lanes = _Lanes(takes)
    bars: dict[str | None, Bars] = defaultdict(lambda: defaultdict(list))
    for take in takes:
        for lane, start, length in lanes.bars(take, take.part.start_s, take.duration_s):
            bars[None][lane].append((start, length))
    for each in passages:
        for lane, start, length in lanes.bars(each.first, each.start_s, each.duration_s):
            bars[each.label][lane].append((start, length))
    names = sorted(bars[None])[-_MOST_LANES:]

    def draw(canvas: "Canvas") -> None:
        from matplotlib import colormaps
        from matplotlib.patches import Patch

        axes, palette = canvas.add_subplot(), colormaps["tab10" if len(labels) < 8 else "tab20b"]
        colours: dict[str | None, tuple[float, float, float, float]] = {None: (0.88, 0.88, 0.88, 1)}
        colours |= {name: palette(at % 20) for at, name in enumerate(labels)}
        for label, colour in colours.items():
            for row, lane in enumerate(names):
                if own := bars[label][lane]:  # the outline keeps a short passage visible
                    axes.broken_barh(own, (row - 0.4, 0.8), color=colour, linewidth=0.4)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_xlabel("Time of day" if lanes.has_clock else "Minutes into the file")
        if lanes.has_clock:
            _tick_clock(axes)
        patches = [Patch(color=colour) for colour in colours.values()]
        canvas.legend(patches, ["no passage", *labels], loc="outside upper center", ncols=6)

    caption = "Each passage, over the recorded time in grey. White was not recorded."
    if len(names) < len(bars[None]):
        caption += f" These are the last {len(names)} of {len(bars[None]):,} rows."
    if lanes.has_clock and not all(take.began for take in takes):
        caption += " Files whose names give no time are left out."
    return Figure("timeline", caption, draw, (9.0, 1.3 + 0.24 * len(names)))


def _tick_clock(axes: "Axes") -> None:
    from matplotlib.ticker import MultipleLocator

    first, last = axes.get_xlim()
    steps = (minutes / 60 for minutes in (1, 5, 10, 15, 30, 60, 120, 180))
    axes.xaxis.set_major_locator(MultipleLocator(next(s for s in steps if last - first < 12 * s)))
    axes.xaxis.set_major_formatter(
        lambda at, _: "{:02d}:{:02d}".format(*divmod(round(60 * at), 60))
    )
    axes.set_xlim(max(first, 0), min(last, 24))


def _counts(
    unit: str,
    key_of: Callable[[datetime], str],
    takes: Sequence[Take],
    passages: Sequence[Passage],
    labels: Sequence[str],
) -> Table:
    hours: dict[str, float] = defaultdict(float)
    for take in takes:
        if take.began:
            end = take.began + timedelta(seconds=take.duration_s)
            for at, length in _cut(take.began, end, _HOUR):
                hours[key_of(at)] += length / _HOUR
    counts = Counter((key_of(each.start), each.label) for each in passages if each.start)
    rows = [
        [key, f"{hours[key]:,.2f}", *(f"{counts[key, label]:,}" for label in labels)]
        for key in sorted(hours)
    ]
    caption = f"Passages by the {unit} in which they start, on the clock of the files' names."
    return Table(f"by-{unit}", caption, [unit.capitalize(), "Hours recorded", *labels], rows)


def _hourly(value: float | None, signed: bool = False) -> str:
    return "not estimable" if value is None else f"{value:,.2f}"


def _verdict(scores: PassageScores) -> str:
    found = f"There is no true passage of {scores['label']}."
    if scores["true_passages"]:
        found = (
            f"True passages of {scores['label']} found: {scores['found']:,} of "
            f"{scores['true_passages']:,}, or {with_interval(scores['share_found'])} percent."
        )
    return (
        f"{found} False alarms: {scores['false_alarms']:,} in {scores['scored_hours']:,.2f} hours, "
        f"or {with_interval(scores['false_alarms_an_hour'], _hourly)} an hour."
    )


def _draw_curve(scores: DeploymentScores, canvas: "Canvas") -> None:
    points, used = scores["curve"], scores["threshold"] or 0.0
    axes = canvas.subplots(1, 2, sharey=True)
    found = [100 * (point["share_found"] or 0) for point in points]
    alarms = [point["false_alarms_an_hour"] or 0 for point in points]
    flagged = [100 * (point["free_time_flagged"] or 0) for point in points]
    at = [point["threshold"] for point in points].index(used)
    titles = "False alarms an hour", "Free time in a passage (%)"
    for each, costs, title in zip(axes, (alarms, flagged), titles, strict=True):
        each.plot(costs, found, ".-", color="0.4", linewidth=0.8)
        each.plot(costs[at], found[at], "o", color="C3", label=f"threshold {used:.4g}")
        each.set_xlabel(title)
    axes[0].set(ylabel="True passages found (%)", ylim=(-3, 103))
    axes[1].legend(loc="lower right")


def _score_blocks(scores: DeploymentScores) -> Iterator[Block]:
    unlisted = (
        "Time that the truth does not list counts as free."
        if scores["unlisted_time_is_free"]
        else "The truth lists background, so time that it does not list is not scored."
    )
    yield Table(
        "passage-scores",
        "A true passage is found if a passage of its class overlaps it. Free time has no true "
        f"passage of the class. {unlisted} Brackets hold 95% intervals.",
        ["Class", "True passages", "Found (%)", "False alarms an hour", "Free time flagged (%)"],
        [
            [
                *(each["label"], f"{each['true_passages']:,}", with_interval(each["share_found"])),
                with_interval(each["false_alarms_an_hour"], _hourly),
                percent(each["free_time_flagged"]),
            ]
            for each in scores["classes"]
        ],
    )
    if not scores["curve"]:
        return
    caption = (
        "What other thresholds would give. At low ones false alarms join, and so grow fewer. A "
        "threshold that is read off this curve will do worse on new recordings than it does here."
    )
    if scores["classes"][0]["true_passages"]:
        yield Figure("trade-off", caption, partial(_draw_curve, scores), (9.0, 3.4))
    yield Table(
        "trade-off",
        "The scores at each threshold.",
        ["Threshold", "Found (%)", "False alarms an hour", "Free time flagged (%)"],
        [
            [
                *(f"{point['threshold']:.4g}", percent(point["share_found"])),
                *(_hourly(point["false_alarms_an_hour"]), percent(point["free_time_flagged"])),
            ]
            for point in scores["curve"]
        ],
        label_columns=0,
        folded_under="The scores at each threshold",
    )


def _score_verdicts(scores: DeploymentScores) -> list[str]:
    verdicts = [_verdict(each) for each in scores["classes"]]
    if heard := scores["training_recordings"]:
        verdicts.insert(
            0,
            f"These scores are no test of the model, since {heard:,} of the recordings are among "
            "those that it was trained on. Score recordings of another week.",
        )
    return verdicts


def model_caveats(model: TrainedModel) -> list[str]:
    """Return what someone should know before trusting a model's labels."""
    trained_on = " and ".join(
        f"{'simulated audio' if data.origin == 'generated' else 'recordings'} of {data.config}"
        for data in model.training_data
    )
    caveats = [
        f"This model learnt from {trained_on}. Whatever it hears, it answers one of: "
        f"{', '.join(model.card.classes)}. Its scores rank those, and are not probabilities."
    ]
    if model.run.info.kind == kinds.ASSESS and (model.run.path / "metrics.json").exists():
        [own] = contestants_in(model.run)
        answer = against_constant(own.tested.scores)
        caveats.append(f"On {own.title}, did it beat the best constant answer? {answer}")
    return caveats


def passages_section(
    takes: Sequence[Take],
    passages: Sequence[Passage],
    remarks: Sequence[str],
    scores: DeploymentScores | None,
) -> Section:
    """Describe a folder of predictions.

    Args:
        takes: all its audio.
        passages: all its passages.
        remarks: sentences about the model and its threshold.
        scores: of the recordings that were scored against the truth, if any were.
    """
    counts = Counter(each.label for each in passages)
    labels = sorted(counts)
    hours = sum(take.duration_s for take in takes) / 3600
    listed = ", ".join(f"{label} {counts[label]:,}" for label in labels) or "none"
    verdicts = [f"Passages in {hours:,.2f} hours of audio: {listed}."]
    blocks: list[Block] = [_timeline(takes, passages, labels)]
    if scores:
        verdicts += _score_verdicts(scores)
        blocks += _score_blocks(scores)
    if any(take.began for take in takes):
        blocks.append(_counts("day", lambda at: f"{at:%Y-%m-%d}", takes, passages, labels))
        blocks.append(_counts("hour", lambda at: f"{at:%H}:00", takes, passages, labels))
    return Section("Passages", verdicts, [*blocks, *map(Paragraph, remarks)])
