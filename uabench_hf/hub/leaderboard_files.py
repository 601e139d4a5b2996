"""A leaderboard as a document, a dataset card with its Parquet table, and a static Space."""

import hashlib
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from uabench_hf.hub.entries import Board, Entry, entry_marks
from uabench_hf.hub.leaderboard import Leaderboard, Ranked
from uabench_hf.report.dialogue.summary import GENERATED, LEAF, SCORE_TITLES
from uabench_hf.report.dialogue.verdicts import REFERENCE_TITLES
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.report.section import (
    Block,
    Heading,
    Paragraph,
    Section,
    Sorting,
    Table,
    percent,
    with_interval,
)
from uabench_hf.report.wording import ANSWER_TITLES
from uabench_hf.store.card_edits import CARD_FILE, Card, ExistingCard
from uabench_hf.store.outputs import writing_outputs

TABLE_FILE = "leaderboard.parquet"
_TITLE = "Underwater acoustic recognition leaderboard"
_TAGS = ["uabench", "leaderboard"]
_SCORE_TITLES = SCORE_TITLES | {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
_CAUTION = (
    "Every entry is self-reported. Its scores were computed again from its predictions and the "
    "dataset's own labels, but nobody has checked that the named model made those predictions, or "
    "what it was trained on. Entries rank only within one config, digest and protocol, and where "
    "their 95% intervals overlap the order may be chance."
)
_JUDGED = "Balanced accuracy by recording"
_MOST_DIFFERENCES = 3
_FACT_CHARACTERS = 24
_TEXT_COLUMNS = ("kind", "config", "digest", "origin", "protocol", "model", "submission", "date")
_ESTIMATES = ("accuracy", "macro_f1", "l1_accuracy", "l2_accuracy", "gain_over_silence")
_ENDS = {"value": "", "low": "_low", "high": "_high"}
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in _TEXT_COLUMNS),
        ("beats_constant", pa.string()),
        *((name, pa.int64()) for name in ("rank", "n")),
        *((name, pa.bool_()) for name in ("self_reported", "trained_on_benchmark")),
        *((name + end, pa.float64()) for name in _ESTIMATES for end in _ENDS.values()),
        *((f"{name}_accuracy", pa.float64()) for name in REFERENCE_TITLES),
    ]
)


EMPTY_CARD = Card(
    "leaderboard",
    {"pretty_name": _TITLE, "tags": _TAGS, "viewer": False},
    f"# {_TITLE}\n\nNot ranked yet: `uabench leaderboard REPO --push` does that.\n",
)


def _clipped(text: str) -> str:
    return text if len(text) <= _FACT_CHARACTERS else f"{text[: _FACT_CHARACTERS - 1]}…"


def _distinctions(ranked: Sequence[Ranked]) -> list[str]:
    """Return, for each entry that shares its name, its date and what differs. Others get ""."""
    namesakes = defaultdict(list)
    for at, each in enumerate(ranked):
        namesakes[each.entry.model].append(at)
    texts = [""] * len(ranked)
    for positions in (each for each in namesakes.values() if len(each) > 1):
        facts = [ranked[at].facts for at in positions]
        values = defaultdict(list)
        for key, value in (fact for own in facts for fact in own.items()):
            values[key].append(value)
        differing = [key for key, own in values.items() if own != own[:1] * len(facts)]
        # A hash shows that something differs, but not what.
        shown = sorted(differing, key=lambda key: "sha256" in key)[:_MOST_DIFFERENCES]
        for at, own in zip(positions, facts, strict=True):
            told = (f"{_clipped(key)}: {_clipped(own.get(key, 'not given'))}" for key in shown)
            texts[at] = "; ".join([ranked[at].date, *told])
        repeats = Counter(texts[at] for at in positions)
        for at in positions:
            if not shown or repeats[texts[at]] > 1:
                place = "file" if ranked[at].submission.endswith(".json") else "run folder"
                texts[at] += f"; {place}: {ranked[at].submission}"
    return texts


def _headings(boards: Iterable[Board]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for board in boards:
        heading = f"{board.config}: {board.title or board.protocol}"
        seen[heading] += 1
        yield heading if seen[heading] == 1 else f"{heading} (variant {seen[heading]})"


def _further_cells(entry: Entry) -> dict[str, str]:
    if entry.verdict is None:
        gain = entry.gain_over_silence
        title = "L3 gain over silence" if entry.board.kind == "dialogue" else "Gain over silence"
        return {title: with_interval(gain, signed=True) if gain else "not run"}
    return {
        _JUDGED: with_interval(entry.verdict["score"]),
        "Beats a constant?": ANSWER_TITLES[entry.verdict["answer"]],
    }


def _board_blocks(at: int, board: Board, ranked: Sequence[Ranked]) -> Iterator[Block]:
    first, rows = ranked[0].entry, []
    for each, distinction in zip(ranked, _distinctions(ranked), strict=True):
        entry, marks = each.entry, entry_marks(each.entry.trained_on_benchmark)
        if distinction:
            marks += f"; {distinction}"
        cells = [*map(with_interval, entry.scores.values()), *_further_cells(entry).values()]
        rows.append([str(each.rank), entry.model, marks, *cells])
    guessed = [percent(first.verdict["reference"]), ""] if first.verdict else [""]
    for reference, title in REFERENCE_TITLES.items():
        cells = [percent(first.references[reference][name]) for name in first.scores]
        rows.append(["", title, "reference", *cells, *guessed])
    if board.details:
        yield Paragraph(board.details)
    titles = [_SCORE_TITLES.get(name, name.removesuffix("?")) for name in first.scores]
    titles += _further_cells(first)
    rankings = {"dialogue": f"{titles[0]} accuracy", "questions": "the mean over the questions"}
    ranking = rankings.get(board.kind, "accuracy by segment")
    caption = f"Ranked by {ranking}. Digest {board.digest[:12]}, n = {first.n:,}."
    caption += " Scores are in percent."
    if board.origin == "generated":
        caption += f" {GENERATED}"
    labels = ["Rank", "Model", "Marks"]
    sorting = Sorting(len(REFERENCE_TITLES), ranked_by=len(labels))
    yield Table(f"board-{at}", caption, [*labels, *titles], rows, len(labels), sorting=sorting)


def leaderboard_section(leaderboard: Leaderboard) -> Section:
    blocks: list[Block] = []
    headings = _headings(leaderboard.boards)
    for at, (board, ranked) in enumerate(leaderboard.boards.items(), 1):
        blocks += [Heading(next(headings)), *_board_blocks(at, board, ranked)]
    if any(board.kind == "dialogue" for board in leaderboard.boards):
        blocks.insert(0, Paragraph(LEAF))
    if not blocks:
        blocks.append(Paragraph("No entry could be ranked."))
    if leaderboard.set_aside:
        caption = "These entries are not ranked."
        table = Table("set-aside", caption, ["Submission", "Reason"], leaderboard.set_aside, 2)
        blocks += [Heading("Set aside"), table]
    return Section(_TITLE, [_CAUTION], blocks)


def table_rows(leaderboard: Leaderboard) -> list[dict[str, Any]]:
    """Return a flat row for each entry. For a dialogue, accuracy and macro F1 are the leaf's."""
    rows = []
    for board, ranked in leaderboard.boards.items():
        for each in ranked:
            entry = each.entry
            scores = {name.removeprefix("l3_"): score for name, score in entry.scores.items()}
            estimates: dict[str, Any] = scores | {"gain_over_silence": entry.gain_over_silence}
            row = {name: value for name, value in vars(board).items() if name in _TEXT_COLUMNS}
            row |= {"model": entry.model, "submission": each.submission}
            row |= {"date": each.date, "rank": each.rank, "n": entry.n, "self_reported": True}
            row["trained_on_benchmark"] = entry.trained_on_benchmark
            row["beats_constant"] = entry.verdict["answer"] if entry.verdict else None
            for name in _ESTIMATES:
                estimate = estimates.get(name) or {}
                row |= {name + end: estimate.get(part) for part, end in _ENDS.items()}
            for name, values in entry.references.items():
                row[f"{name}_accuracy"] = values[next(iter(entry.scores))]
            rows.append(row)
    return rows


def dataset_content(leaderboard: Leaderboard) -> tuple[Card, dict[str, bytes]]:
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(table_rows(leaderboard), _SCHEMA), table)
    config = {
        "config_name": "default",
        # The datasets cache ignores the file's content, but it does notice this field.
        "description": f"sha256:{hashlib.sha256(table.getvalue()).hexdigest()}",
        "data_files": [{"split": "train", "path": TABLE_FILE}],
    }
    metadata = {"pretty_name": _TITLE, "tags": _TAGS, "configs": [config]}
    card = Card("leaderboard", metadata, render_markdown(leaderboard_section(leaderboard)))
    return card, {TABLE_FILE: table.getvalue()}


def space_content(leaderboard: Leaderboard) -> tuple[Card, dict[str, bytes]]:
    from uabench_hf.report.formats.html import render_html  # imports matplotlib

    metadata = {"title": _TITLE, "sdk": "static", "tags": _TAGS}
    page = render_html([leaderboard_section(leaderboard)])
    return Card("leaderboard", metadata, f"{_CAUTION}\n"), {"index.html": page.encode()}


def write_leaderboard(leaderboard: Leaderboard, out: Path, overwrite: bool) -> None:
    with writing_outputs(out) as outputs:
        wanted, mergeable = {}, set()
        for folder, content_of in (("", dataset_content), ("space/", space_content)):
            card, files = content_of(leaderboard)
            existing = ExistingCard.read(out / folder / CARD_FILE)
            if existing.purpose != card.purpose:
                existing = ExistingCard()
            elif not (existing.edited_text or existing.unverified_text):
                mergeable.add(folder + CARD_FILE)  # what the user has added to it stays
            wanted[folder + CARD_FILE] = replace(existing, edited_text="").renewed(card, files)
            wanted |= {folder + name: content for name, content in files.items()}
        if not overwrite:
            outputs.check(name for name in wanted if name not in mergeable)
        outputs.write(wanted, overwrite=True)
