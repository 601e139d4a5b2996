"""A report as text, as one file, or as a folder with every format."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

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

_Named = TypeVar("_Named", Figure, Table)


def format_named(name: str) -> str:
    if name.lower() not in SUFFIXES:
        raise unknown_name("format", name, SUFFIXES)
    return name.lower()


def _slug(text: str) -> str:
    """LaTeX and Markdown both stumble over other characters in a path."""
    return re.sub(r"[^A-Za-z0-9-]+", "-", text)


def _file_stems(
    sections: Sequence[Section], kind: type[_Named]
) -> Iterator[tuple[int, _Named, str]]:
    """Yield each table or figure with its section's position and a stem for its file."""
    number = 0
    for at, section in enumerate(sections):
        number += not section.is_overview
        prefix = f"{number}-" if len(sections) > 1 and not section.is_overview else ""
        for block in section.blocks:
            if isinstance(block, kind):
                yield at, block, prefix + _slug(block.name)


def _by_long_name(sections: Sequence[Section]) -> Iterator[tuple[str, Table]]:
    """Yield each table with a stem that says its config and model, and that no other has."""
    taken = set()
    for _, table, short_stem in _file_stems(sections, Table):
        wanted = _slug(table.long_name)[:_LONGEST_STEM].strip("-") or short_stem
        stem, number = wanted, 1
        while stem.lower() in taken:
            number += 1
            stem = f"{wanted}-{number}"
        taken.add(stem.lower())
        yield stem, table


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

        for at, figure, stem in _file_stems(report.sections, Figure):
            address = pictures[at][figure.name] = f"{figure_folder}/{stem}.{file_type}"
            figures[address] = render_figure(figure, file_type, dpi=200)
    return {name: render(report, format_name, pictures).encode(), **figures}


def _table_files(sections: Sequence[Section], format_name: str | None) -> dict[str, bytes]:
    texts = {}
    for stem, table in _by_long_name(sections):
        if format_name in (None, "latex"):
            texts[f"tex/{stem}.tex"] = latex_table_file(table, f"tab:{stem}")
        if format_name is None and (rows := list(number_rows(table))):
            texts[f"numbers/{stem}.csv"] = csv_text(number_header(table), rows)
    for _, table, stem in () if format_name else _file_stems(sections, Table):
        texts[f"tables/{stem}.csv"] = csv_text(table.columns, table.rows)
    return {name: text.encode() for name, text in texts.items()}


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
    else:
        folder, group = out.parent, out.name
        files = _document(report, own_format, out.name, f"{_slug(out.stem)}-figures")
    with writing_outputs(folder) as outputs:
        outputs.write(files, group=group)
    return [folder / name for name in files]
