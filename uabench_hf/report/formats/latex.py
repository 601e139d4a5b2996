"""Sections as one LaTeX file that pdflatex compiles, with booktabs tables to lift from it."""

import re
from collections.abc import Mapping, Sequence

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

_FIT_WIDTH = r"""% Shrinks a table that is wider than the text.
\providecommand{\fitwidth}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}"""
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,float,graphicx}
\floatplacement{table}{H}
\floatplacement{figure}{H}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\sloppy"""

_ROWS_PER_PAGE = 44
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After a line break, a bracket or star would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    # A paper's font encoding may be the default one, which lacks these.
    **{character: rf"{{\fontencoding{{T1}}\selectfont {character}}}" for character in "ÐðÞþ"},
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "…": r"\dots{}",
    "→": r"$\rightarrow$",
    "±": r"$\pm$",
    "\N{EN DASH}": "--",
    "\N{MINUS SIGN}": "$-$",
}
_LIGATURE = re.compile(r"([-,<>'])(?=\1)")
_MINUS = re.compile(r"(?:^|(?<=[ (])|(?<=\[\}))-(?=\d)")


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii() or "À" <= character <= "ÿ":
        return character
    # pdflatex stops at a character that it has no glyph for.
    return rf"\textless{{}}U+{ord(character):04X}\textgreater{{}}"


def latex_text(text: str) -> str:
    """Keep text literal, and on one line."""
    pieces = _LIGATURE.sub("\\1\n", " ".join(printable(text).split())).split("\n")
    return _MINUS.sub("$-$", "{}".join("".join(map(_character, piece)) for piece in pieces))


def _cell(text: str, is_best: bool) -> str:
    if not is_best:
        return latex_text(text)
    value, space, rest = text.partition(" ")
    return rf"\textbf{{{latex_text(value)}}}{space}{latex_text(rest)}"


def _tabular(table: Table, positions: range) -> list[str]:
    def line(cells: Sequence[str], row_at: int | None = None) -> str:
        texts = (_cell(cell, (row_at, at) in table.best) for at, cell in enumerate(cells))
        return " & ".join(texts) + r" \\"

    alignment = ("l" * table.label_columns).ljust(len(table.columns), "r")[: len(table.columns)]
    return [
        rf"\fitwidth{{\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *(line(table.rows[at], at) for at in positions),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _table(table: Table, label: str = "") -> str:
    """Return floats of at most a page each, since rows past a page would be lost."""
    bold = " The best score is in bold." if table.best else ""
    heading = rf"\caption{{{latex_text(table.full_caption() + bold)}}}"
    if label:
        heading += rf"\label{{{label}}}"
    lines = []
    for start in range(0, max(1, len(table.rows)), _ROWS_PER_PAGE):
        positions = range(len(table.rows))[start : start + _ROWS_PER_PAGE]
        lines += [r"\begin{table}", r"\centering\small"]
        lines += [r"\caption{Continued.}" if start else heading, r"\smallskip"]
        lines += [*_tabular(table, positions), r"\end{table}"]
    return "\n".join(lines)


def latex_table_file(table: Table, label: str) -> str:
    """Return a table that a paper can input as it is."""
    return f"% Needs \\usepackage{{booktabs,graphicx}}.\n{_FIT_WIDTH}\n{_table(table, label)}\n"


def _block(block: Block, pictures: Mapping[str, str]) -> str | None:
    match block:
        case Heading():
            return rf"\subsection*{{{latex_text(block.text)}}}"
        case Paragraph():
            return latex_text(block.text)
        case Table():
            return _table(block)
        case Figure() if block.name in pictures:
            size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
            return "\n".join(
                [
                    r"\begin{figure}\centering",
                    rf"\includegraphics[{size}]{{{pictures[block.name]}}}",
                    rf"\caption{{{latex_text(block.full_caption())}}}",
                    r"\end{figure}",
                ]
            )
        case ClassExamples():
            return "\n\n".join(latex_text(f"{each.title}. {each.text}") for each in block.items)
    return None


def _verdict(verdict: str | Findings) -> str:
    if isinstance(verdict, str):
        return latex_text(verdict)
    items = [rf"\item {latex_text(point)}" for point in verdict.points]
    points = [r"\begin{itemize}", *items, r"\end{itemize}"] if items else []
    return "\n".join([latex_text(verdict.lead), *points])


def latex_body(section: Section, pictures: Mapping[str, str] | None = None) -> str:
    """`pictures` gives the path of each figure's file; other figures are left out."""
    parts = [
        rf"\clearpage\section*{{{latex_text(section.title)}}}",
        *map(_verdict, section.verdicts),
        *(_block(block, pictures or {}) for block in section.blocks),
    ]
    return "\n\n".join(part for part in parts if part)


def latex_file(bodies: Sequence[str]) -> str:
    return (
        "\n\n".join([_PREAMBLE, _FIT_WIDTH, r"\begin{document}", *bodies, r"\end{document}"]) + "\n"
    )
