"""The files that `predict` writes: three for each recording, and sheets for all of them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from uabench_hf.dataset_scripts.annotations.raven import TABLE_SUFFIX
from uabench_hf.sheets import write_csv
from uabench_hf.store.outputs import Content
from uabench_hf.tasks.ship_noise.deployment.passages import Passage
from uabench_hf.tasks.ship_noise.deployment.receipts import Receipt, Take
from uabench_hf.tasks.ship_noise.deployment.spans import Span, Spans

SHEET_FILE = "all.predictions.csv"
SKIPPED_FILE = "skipped.predictions.csv"
PASSAGES_FILE = "passages.csv"
PAGE_FILE = "passages.html"
SCORES_FILE = "passage-scores.json"

# With ".predicted", a table never has the name that an annotator's has by default in Raven.
_SUFFIXES = {
    "csv": ".predicted.csv",
    "audacity": ".predicted.txt",
    "raven": ".predicted" + TABLE_SUFFIX,
}


def file_names(name: str) -> dict[str, str]:
    """Return a recording's three outputs, by kind."""
    return {kind: name + suffix for kind, suffix in _SUFFIXES.items()}


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 4)


def _clock(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="milliseconds") if moment else None


def _score_headers(classes: Sequence[str]) -> list[str]:
    return ["score", *(f"score_{name}" for name in classes)]


def _label_cells(span: Span) -> list[object]:
    return [span.label, *map(_rounded, (span.score, *span.scores))]


def _write_spans(receipt: Receipt, spans: Spans, path: Path) -> None:
    rows = ([receipt.shown, span.start_s, span.end_s, *_label_cells(span)] for span in spans)
    write_csv(path, ["file", "start_s", "end_s", "label", *_score_headers(spans.classes)], rows)


def _write_audacity_track(spans: Spans, path: Path) -> None:
    with path.open("w", encoding="utf-8") as track:
        for span in spans:
            text = re.sub(r"\s+", " ", span.label)
            # `import table` knows a score in a label by this range.
            if span.score is not None and 0 <= span.score <= 1:
                text += f" ({span.score:.2f})"
            track.write(f"{span.start_s:.6f}\t{span.end_s:.6f}\t{text}\n")


def _write_raven_table(receipt: Receipt, spans: Spans, path: Path) -> None:
    header = [
        *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
        *("Low Freq (Hz)", "High Freq (Hz)", "Begin File", "Begin Path", "File Offset (s)"),
        *("Annotation", "Score"),
    ]
    audio = receipt.recording
    rows = (
        [
            *(number, "Spectrogram 1", receipt.channel or 1),
            *(f"{span.start_s:.6f}", f"{span.end_s:.6f}", 0.0, receipt.high_hz),
            *(audio.name, str(audio), f"{span.start_s:.6f}"),
            *(" ".join(span.label.split()), _rounded(span.score)),
        ]
        for number, span in enumerate(spans, 1)
    )
    write_csv(path, header, rows, separator="\t")


def recording_files(receipt: Receipt, spans: Spans) -> dict[str, Content]:
    names = file_names(receipt.name)
    return {
        names["csv"]: partial(_write_spans, receipt, spans),
        names["audacity"]: partial(_write_audacity_track, spans),
        names["raven"]: partial(_write_raven_table, receipt, spans),
    }


def write_sheet(path: Path, spans: Iterable[tuple[Take, Span]], classes: Sequence[str]) -> None:
    header = ["file", "start_s", "end_s", "clock_start", "clock_end", "label"]
    rows = (
        [
            *(take.receipt.shown, span.start_s, span.end_s),
            *(_clock(take.clock_at(at_s)) for at_s in (span.start_s, span.end_s)),
            *_label_cells(span),
        ]
        for take, span in spans
    )
    write_csv(path, [*header, *_score_headers(classes)], rows)


def write_passages(path: Path, passages: Iterable[Passage]) -> None:
    header = [
        *("label", "clock_start", "clock_end", "duration_s", "score"),
        *("first_file", "start_in_file_s", "last_file", "end_in_file_s"),
    ]
    rows = (
        [
            *(each.label, _clock(each.start), _clock(each.end), each.duration_s),
            *(_rounded(each.score), each.first.receipt.shown, each.start_s),
            *(each.last.receipt.shown, each.end_s),
        ]
        for each in passages
    )
    write_csv(path, header, rows)
