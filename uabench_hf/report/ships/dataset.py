"""What a ship config holds: counts by class, mean spectra, and LOFAR and DEMON pictures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from scipy import fft

from uabench_hf.acoustics.front_end import PAPER_FRONT_END
from uabench_hf.acoustics.sonar import (
    band_envelope,
    demon_power,
    lofar_db,
    one_hertz_power,
    standardised,
)
from uabench_hf.arrays import Audio
from uabench_hf.grouping import by_key
from uabench_hf.model_adapters.classifiers.card import mean_spectrum_db
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.report.section import (
    Block,
    Figure,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
    attributed,
    with_caption_mark,
)
from uabench_hf.report.ships.figures import draw_spectra, legend_below
from uabench_hf.report.ships.overview import in_paper
from uabench_hf.store.config_info import SPLITS
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.ship_segments import front_end_of
from uabench_hf.tasks.classification.clips import SegmentAudio
from uabench_hf.tasks.classification.segments import Segment, read_segments

MOST_PICTURED_CLASSES = 16

_PICTURED_SEGMENTS = 40
_LOFAR_HZ = 1_000
_DEMON_HZ = 60
_DEMON_BAND_HZ = (1_000, 7_000)


class ClassFacts(TypedDict):
    segments: dict[str, int]
    recordings: int
    minutes: float
    recording_seconds: list[float]
    """The shortest, the median and the longest."""
    vessels: int
    days: int


def _covered_s(segments: Sequence[Segment]) -> float:
    total_s = reached_s = 0.0
    for segment in sorted(segments, key=lambda each: each.start_s):
        total_s += segment.end_s - max(segment.start_s, reached_s)
        reached_s = segment.end_s
    return total_s


def _by_recording(segments: Sequence[Segment]) -> list[list[Segment]]:
    return sorted(by_key(segments, lambda each: each.recording).values(), key=len)


def _facts(segments: Sequence[Segment]) -> ClassFacts:
    lengths_s = [_covered_s(own) for own in _by_recording(segments)]
    splits = Counter(segment.split for segment in segments)
    return {
        "segments": {split: splits[split] for split in SPLITS},
        "recordings": len(lengths_s),
        "minutes": sum(lengths_s) / 60,
        "recording_seconds": np.quantile(lengths_s, [0, 0.5, 1]).tolist(),
        "vessels": len({segment.vessel for segment in segments} - {None}),
        "days": len({segment.day for segment in segments} - {None}),
    }


def _facts_table(facts: Mapping[str, ClassFacts]) -> Table:
    rows = [
        [
            name,
            *(f"{count:,}" for count in each["segments"].values()),
            f"{each['recordings']:,}",
            f"{each['minutes']:,.1f}",
            " / ".join(f"{seconds:,.0f}" for seconds in each["recording_seconds"]),
            *(f"{count:,}" if count else "unknown" for count in (each["vessels"], each["days"])),
        ]
        for name, each in facts.items()
    ]
    caption = (
        "Each class: its segments by split, and its recordings with their shortest, median and "
        "longest length. Vessels and days count those that are known."
    )
    columns = ["Class", *map(str.capitalize, SPLITS), "Recordings", "Minutes", "Length (s)"]
    return Table("counts", caption, [*columns, "Vessels", "Days"], rows)


def _pictured_clips(config: StoredConfig, segments: Sequence[Segment]) -> Sequence[Audio]:
    clips = SegmentAudio({config.info.name: config}).clips(segments)
    return first_pieces(clips, front_end_of(config.info))


def _spectra_figure(config: StoredConfig, members: Mapping[str, Sequence[Segment]]) -> Figure:
    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        clips = {name: _pictured_clips(config, members[name]) for name in sorted(members)}
        draw_spectra(
            axes, {name: mean_spectrum_db(own, PAPER_FRONT_END) for name, own in clips.items()}
        )
        legend_below(axes, 5)

    caption = "Each class's mean log-mel spectrum, over a sample of segments without DC offsets."
    return Figure("spectra", caption, draw, (9.0, 5.0))


def _sonar_figure(at: int, config: StoredConfig, segments: Sequence[Segment]) -> Figure:
    recordings = _by_recording(segments)
    typical = sorted(recordings[len(recordings) // 2], key=lambda each: each.start_s)
    shown = typical[max(0, (len(typical) - _PICTURED_SEGMENTS) // 2) :][:_PICTURED_SEGMENTS]

    def draw(canvas: Any) -> None:
        clips = standardised(np.stack(list(_pictured_clips(config, shown))))
        lines_db = lofar_db(one_hertz_power(clips))[:, :_LOFAR_HZ]
        envelopes = band_envelope(fft.rfft(clips), PAPER_FRONT_END.segment_s, _DEMON_BAND_HZ)
        rates = demon_power(envelopes, PAPER_FRONT_END.segment_s, _DEMON_HZ) + 1e-12
        rates_db = 10 * np.log10(rates / np.median(rates, axis=1, keepdims=True))
        times_s = [*(each.start_s for each in shown), shown[-1].end_s]
        panels = canvas.subplots(2, 1)
        for axes, values, step_hz in zip(
            panels, (lines_db, rates_db), (1, 1 / PAPER_FRONT_END.segment_s), strict=True
        ):
            edges_hz = (np.arange(values.shape[1] + 1) - 0.5) * step_hz
            image = axes.pcolormesh(
                edges_hz, times_s, values, vmin=0, vmax=18, cmap="magma", rasterized=True
            )
            axes.set(ylabel="Time (s)", xlim=(0, edges_hz[-1]))
            axes.minorticks_on()
        panels[0].set(title="LOFAR", xlabel="Frequency (Hz)")
        panels[1].set(title="DEMON", xlabel="Modulation rate (Hz)")
        canvas.colorbar(image, ax=panels, label="dB above the continuum", fraction=0.03, pad=0.01)

    caption = (
        f"{shown[0].label}: recording {shown[0].recording}, the class's median in length. LOFAR "
        f"shows machinery lines in steps of 1 Hz. DEMON shows shaft and blade rates in the "
        f"envelope of {_DEMON_BAND_HZ[0]:,} to {_DEMON_BAND_HZ[1]:,} Hz, in steps of a third."
    )
    return Figure(f"lofar-demon-{at}", caption, draw, (10.0, 4.6))


def ship_dataset_report(config: StoredConfig, include_audio: bool) -> Report:
    info, segments = config.info, read_segments(config)
    by_label = by_key(segments, lambda each: each.label)
    members = {name: by_label[name] for name in info.classes if name in by_label}
    facts = {name: _facts(own) for name, own in members.items()}
    blocks: list[Block] = [Paragraph(text) for text in (info.provenance, *info.caveats)]
    blocks += [_facts_table(facts), _spectra_figure(config, members), Heading("LOFAR and DEMON")]
    if info.redistributable or include_audio:
        largest = sorted(members.values(), key=len, reverse=True)[:MOST_PICTURED_CLASSES]
        blocks += [_sonar_figure(at, config, own) for at, own in enumerate(largest, 1)]
        if len(members) > len(largest):
            blocks.append(Paragraph(f"Only the {len(largest)} largest classes are pictured."))
    else:
        blocks.append(
            Paragraph(
                "This audio may not be redistributed, so no recording is pictured. "
                "--include-audio adds a picture of one for each class."
            )
        )
    lead = (
        f"{info.name} has {len(segments):,} segments of {len(_by_recording(segments)):,} "
        f"recordings in {len(members)} classes. Its digest is {info.digest[:12]}."
    )
    if (front_end := front_end_of(info)) != PAPER_FRONT_END:
        lead += f" It holds {front_end}; the pictures show up to 3 s of each, below 8 kHz."
    if info.origin == "generated":
        lead += " The audio is simulated, not recorded at sea."
        blocks = with_caption_mark(blocks, "Simulated audio.")
    blocks = attributed(blocks, info.name, "", {"counts": in_paper("Tables 1, 3, 4 and 13")})
    result = {"kind": "dataset", "config": info.name, "digest": info.digest, "classes": facts}
    return Report([Section(f"The {info.name} config", [lead], blocks)], [result])
