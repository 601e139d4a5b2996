"""From annotations to the disjoint labelled spans of audio files that an import stores."""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from uabench_hf.acoustics.recordings import RECORDING_SUFFIXES
from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    some,
)
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.clock import UnknownClock
from uabench_hf.dataset_scripts.annotations.recorder_names import day_in_name
from uabench_hf.dataset_scripts.annotations.timeline import Piece, Timeline
from uabench_hf.dataset_scripts.ships.library import Listing, label_key
from uabench_hf.dataset_scripts.ships.overlaps import Span, disjoint
from uabench_hf.errors import UABenchError
from uabench_hf.sheets.cells import plain_number

MIN_SPAN_S = 0.1

_PREDICTED_NON_CLASSES = ("(no signal)", "(unknown)")


def _is_short(start_s: float, end_s: float) -> bool:
    return end_s - start_s < MIN_SPAN_S - 1e-9


def _is_brief(time: Offsets | ClockSpan) -> bool:
    if isinstance(time, ClockSpan):
        return time.start <= time.end and _is_short(0, (time.end - time.start).total_seconds())
    return (
        time.end_s is not None
        and time.start_s <= time.end_s
        and _is_short(time.start_s, time.end_s)
    )


def _pieces(
    item: Annotation, names: Mapping[FileName, str | UABenchError], timeline: Timeline
) -> list[Piece]:
    def found(file: FileName | None) -> str | None:
        name = None if file is None else names[file]
        if isinstance(name, UABenchError):
            raise UABenchError(str(name))
        return name

    if isinstance(item.time, ClockSpan):
        pieces = timeline.by_clock(item.time, found(item.file))
    else:
        pieces = timeline.by_offsets(item.time, str(found(item.file)), found(item.end_file))
    if isinstance(item.time, Offsets) and len(pieces) == 1:  # however little of the file is left
        return pieces
    return [piece for piece in pieces if not _is_short(piece.start_s, piece.end_s)]


def placed_annotations(
    annotations: Sequence[Annotation], audio: AudioFolder
) -> tuple[list[tuple[int, list[Piece]]], list[str]]:
    """Return what was recorded of each annotation that is usable, by number, and the problems."""
    names = audio.find_all(
        file for item in annotations for file in (item.file, item.end_file) if file
    )
    timeline = Timeline(audio)
    placed, problems = [], []
    for number, item in enumerate(annotations):
        try:
            placed.append((number, _pieces(item, names, timeline)))
        except UnknownClock:
            raise
        except UABenchError as error:
            problems.append(f"{item.where}: {error}")
    return placed, [*problems, *timeline.unusable]


def _stored_spans(name: str, rows: Sequence[Span], listing: Listing) -> float:
    """Add a file's recordings, each with the rows that it serves. Return the seconds contested."""
    spans, problems, contested_s = disjoint(rows, name)
    listing.problems += problems
    if contested_s or len(spans) > 1:  # cutting may have left slivers
        spans = [span for span in spans if not _is_short(span.start_s, span.end_s)]
    starts_s, ends_s = [span.start_s for span in spans], [span.end_s for span in spans]
    served: list[list[int]] = [[] for _ in spans]
    for row in rows:
        for at in range(bisect_right(ends_s, row.start_s), bisect_left(starts_s, row.end_s)):
            if label_key(spans[at].label) == label_key(row.label):
                served[at] += row.rows
    for span, numbers in zip(spans, served, strict=True):
        key = f"{name}@{span.start_s:.3f}" if span.start_s else name
        listing.recordings.append(replace(span, key=key, rows=tuple(numbers)))
    return contested_s


def _source_key(source: str) -> str:
    """Return what a recording's name is without its case, an audio suffix, or ".0" on a number."""
    stem, suffix = os.path.splitext(source)  # noqa: PTH122
    bare = stem if suffix.lower() in RECORDING_SUFFIXES else source
    return label_key(plain_number(bare)).replace("\\", "/")


def list_annotations(reading: Reading, audio: AudioFolder) -> Listing:
    listing = Listing(layout="sheet", problems=list(reading.problems))
    listing.caveats += dict.fromkeys(reading.caveats)
    labelled = [item for item in reading.annotations if item.label not in _PREDICTED_NON_CLASSES]
    brief = [item.where for item in labelled if _is_brief(item.time)]
    annotations = [item for item in labelled if not _is_brief(item.time)]
    placed, problems = placed_annotations(annotations, audio)
    listing.problems += problems
    rows_in: dict[str, list[Span]] = defaultdict(list)
    unrecorded, crossing = [], 0
    for number, pieces in placed:
        item = annotations[number]
        unrecorded += [] if pieces else [item.where]
        crossing += len({piece.name for piece in pieces}) > 1
        for piece in pieces:
            span = Span(
                key=piece.name,
                path=audio.paths[piece.name],
                label=item.label,
                parent=item.recording,
                vessel_id=item.vessel,
                day=item.day or day_in_name(piece.name, audio.time_format),
                site=item.site,
                start_s=piece.start_s,
                end_s=piece.end_s,
                where=item.where,
                rows=(number,),
            )
            rows_in[piece.name].append(span)
    listing.label_rows = reading.bad_rows + len(annotations) - len(unrecorded)

    contested_s = 0.0
    spellings: dict[str, str] = {}
    for name, rows in rows_in.items():
        # Any one of a file's rows may give the recording that it was cut from.
        sources = {_source_key(row.parent): row.parent for row in rows if row.parent}
        if len(sources) > 1:
            listing.problems.append(
                f"{name} is given as cut from several recordings: {some(sources.values())}."
            )
            continue
        parent = spellings.setdefault(*next(iter(sources.items()))) if sources else name
        rows = [replace(row, parent=parent, is_declared_cut=bool(sources)) for row in rows]
        contested_s += _stored_spans(name, rows, listing)

    if not listing.recordings and not listing.problems:
        by_clock = any(isinstance(item.time, ClockSpan) for item in annotations)
        raise UABenchError(
            f"No label falls within any file. {Timeline(audio).recorded_period()} Check the time "
            "zones."
            if by_clock
            else f"No span has a class and a length of at least {MIN_SPAN_S} s."
        )
    if brief:
        listing.caveats.append(f"Spans under {MIN_SPAN_S} s are left out: {some(brief)}.")
    if unrecorded:
        listing.caveats.append(f"Labels of unrecorded time are left out: {some(unrecorded)}.")
    if contested_s:
        listing.caveats.append(f"{contested_s:,.1f} s that have two labels are left out.")
    if crossing:
        listing.caveats.append(
            f"{crossing:,} labels run across files. Files that share one share a split, unless "
            "they are grouped by vessel, day or site."
        )
    if unlabelled := sorted(audio.paths.keys() - rows_in.keys()):
        listing.caveats.append(f"Files without a label are left out: {some(unlabelled)}.")
    if any(item.time != Offsets() for item in annotations):
        listing.caveats.append("Time without a label is left out; it is not taken for background.")
    if len(labelled) < len(reading.annotations):
        listing.caveats.append(f"Rows labelled {' or '.join(_PREDICTED_NON_CLASSES)} are left out.")
    return listing
