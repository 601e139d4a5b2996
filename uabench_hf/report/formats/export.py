"""A report as text, as one file, or as a folder with every format."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.report.formats.latex import latex_body, latex_file, latex_table_file
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.report.formats.numbers import number_header, number_rows
from uabench_hf.report.section import Figure, Report, Section, Table
from uabench_hf.sheets import csv_text
from uabench_hf.store.outputs import writing_outputs

SUFFIXES = {"html": ".html", "markdown": ".md", "latex": ".tex", "json": ".json"}
_PICTURE_TYPES = {"markdown": "png", "latex": "pdf"}
_LONGEST_STEM = 160


def format_named(name: str) -> str:
    if name.lower() not in SUFFIXES:
        raise unknown_name("format", name, SUFFIXES)
    return name.lower()


def _slug(text: str) -> str:
    """LaTeX and Markdown both stumble over other characters in a path."""
    return re.sub(r"[^A-Za-z0-9-]+", "-", text)


def _exhibits(sections: Sequence[Section]) -> Iterator[tuple[int, Table | Figure, str]]:
    """Yield each table and figure with its section's position, and the stem of all its files."""
    taken = set()
    for at, section in enumerate(sections):
        for block in section.blocks:
            if isinstance(block, Table | Figure):
                wanted = _slug(block.long_name or block.name)[:_LONGEST_STEM].strip("-")
                stem, number = wanted, 1
                while (type(block), stem.lower()) in taken:
                    number += 1
                    stem = f"{wanted}-{number}"
                taken.add((type(block), stem.lower()))
                yield at, block, stem


def render(report: Report, format_name: str, pictures: Sequence[dict[str, str]] = ()) -> str:
    """`pictures` has, for each section, where its figures' files are."""
    illustrated = list(zip(report.sections, pictures or [{}] * len(report.sections), strict=True))
    if format_name == "json":
        return json.dumps(report.results, indent=2, allow_nan=False) + "\n"
    if format_name == "markdown":
        return "\n".join(render_markdown(*each) for each in illustrated)
    if format_name == "latex":
        return latex_file([latex_body(*each) for each in illustrated])
    from uabench_hf.report.formats.html import render_html  # imports matplotlib

    return render_html(report.sections)


def _document(report: Report, format_name: str, name: str, figure_folder: str) -> dict[str, bytes]:
    """Return the content of one document and of its figures, by path."""
    figures = {}
    pictures: list[dict[str, str]] = [{} for _ in report.sections]
    if file_type := _PICTURE_TYPES.get(format_name):
        from uabench_hf.report.pictures import render_figure

        for at, block, stem in _exhibits(report.sections):
            if isinstance(block, Figure):
                address = pictures[at][block.name] = f"{figure_folder}/{stem}.{file_type}"
                figures[address] = render_figure(block, file_type, dpi=200)
    return {name: render(report, format_name, pictures).encode(), **figures}


def _table_files(sections: Sequence[Section], format_name: str | None) -> dict[str, bytes]:
    texts = {}
    for _, table, stem in _exhibits(sections):
        if not isinstance(table, Table):
            continue
        if format_name in (None, "latex"):
            texts[f"tex/{stem}.tex"] = latex_table_file(table, f"tab:{stem}")
        if format_name is None:
            texts[f"tables/{stem}.csv"] = csv_text(table.columns, table.rows)
            if rows := list(number_rows(table)):
                texts[f"numbers/{stem}.csv"] = csv_text(number_header(table), rows)
    return {name: text.encode() for name, text in texts.items()}


def _contents(sections: Sequence[Section]) -> bytes:
    """Return the list of a folder's tables and figures."""
    rows = [
        [stem, type(block).__name__, block.counterpart, block.subject, block.caption]
        for _, block, stem in _exhibits(sections)
    ]
    caption = (
        "A table is in tex, tables and numbers, and a figure in figures, under the name here. "
        "A counterpart is what shows the same analysis in a paper. Every number in these files is "
        "from your runs and data, and none is the paper's."
    )
    columns = ["Name", "Kind", "Counterpart", "About", "Caption"]
    table = Table("contents", caption, columns, rows, len(columns))
    return render_markdown(Section("Contents", [], [table])).encode()


def format_of_file(out: Path, format_name: str | None) -> str | None:
    """Return the format of the file that `out` names, or None if it names a folder."""
    by_suffix = {suffix: name for name, suffix in SUFFIXES.items()}.get(out.suffix.lower())
    if out.is_dir() or not (by_suffix or out.exists()):
        return None
    if by_suffix is None:
        raise UABenchError(
            f"{out} is a file. --out takes a folder, or a file ending in "
            f"{', '.join(SUFFIXES.values())}."
        )
    if format_name not in (None, by_suffix):
        raise UABenchError(f"{out} is named as {by_suffix}, but the format is {format_name}.")
    if out.name in ("run.json", "metrics.json", "configs.json"):
        raise UABenchError(f"uabench keeps its own data in {out.name}. Choose another --out.")
    return by_suffix


def export(report: Report, out: Path, format_name: str | None) -> list[Path]:
    """Write one file and its figures, or fill a folder. Return the files written."""
    own_format = format_of_file(out, format_name)
    if own_format is None:
        folder, group = out, "."
        files: dict[str, bytes] = {}
        for name in [format_name] if format_name else SUFFIXES:
            files |= _document(report, name, f"report{SUFFIXES[name]}", "figures")
        files |= _table_files(report.sections, format_name)
        if format_name in (None, *_PICTURE_TYPES):
            files["contents.md"] = _contents(report.sections)
    else:
        folder, group = out.parent, out.name
        files = _document(report, own_format, out.name, f"{_slug(out.stem)}-figures")
    with writing_outputs(folder) as outputs:
        if own_format is None:  # the user chose the folder, and we chose the names in it
            files = {outputs.name_beside(name, content): content for name, content in files.items()}
        outputs.write(files, group=group)
    return [folder / name for name in files]
