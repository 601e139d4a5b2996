"""A section as Markdown that also reads well in a terminal."""

import re
from collections.abc import Mapping

from uabench_hf.console import printable
from uabench_hf.report.section import (
    Block,
    ClassExamples,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Section,
    Table,
)
from uabench_hf.store.card import markdown_text

# Brackets around an interval need no escape, unless what follows would make a link of them.
_ESCAPED_INTERVAL = re.compile(r"\\\[([-+\d., ]+)\\\](?![(:])")
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=-]))")


def _inline(text: str) -> str:
    return _ESCAPED_INTERVAL.sub(r"[\1]", markdown_text(printable(text)))


def _paragraph(text: str) -> str:
    return _BLOCK_MARKER.sub(r"\1\\", _inline(text))


def markdown_table(table: Table) -> str:
    rows = [[_inline(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    is_label = [at < table.label_columns for at in range(len(widths))]
    rule = [
        "-" * width if left else "-" * (width - 1) + ":"
        for width, left in zip(widths, is_label, strict=True)
    ]
    lines = [
        " | ".join(
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(row, widths, is_label, strict=True)
        )
        for row in (rows[0], rule, *rows[1:])
    ]
    return _paragraph(table.full_caption()) + "\n\n" + "\n".join(f"| {line} |" for line in lines)


def _block(block: Block, pictures: Mapping[str, str]) -> str | None:
    match block:
        case Heading():
            return f"## {_inline(block.text)}"
        case Paragraph():
            return _paragraph(block.text)
        case Table():
            return markdown_table(block)
        case Figure() if block.name in pictures:
            caption = _paragraph(block.full_caption())
            return f"![{_inline(block.name)}]({pictures[block.name]})\n\n{caption}"
        case ClassExamples():
            return "\n\n".join(_paragraph(f"{each.title}. {each.text}") for each in block.items)
    return None


def _verdict(verdict: str | Findings) -> str:
    if isinstance(verdict, str):
        return _paragraph(verdict)
    points = "\n".join(f"- {_paragraph(point)}" for point in verdict.points)
    return f"{_paragraph(verdict.lead)}\n\n{points}".strip()


def render_markdown(section: Section, pictures: Mapping[str, str] | None = None) -> str:
    """`pictures` gives the address of each figure's file; other figures are left out."""
    parts = [
        f"# {_inline(section.title)}",
        *map(_verdict, section.verdicts),
        *(_block(block, pictures or {}) for block in section.blocks),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"
