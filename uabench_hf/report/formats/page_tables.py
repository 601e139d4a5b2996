"""What a page needs to know of its tables: how they fit on paper, and the list of records."""

import json
from collections.abc import Sequence

from uabench_hf.console import printable
from uabench_hf.report.section import Outcomes, Table

LONGEST_WORD = 18
"""A longer word may be broken anywhere, and a longer value or interval at its spaces."""
_CHARACTERS_ACROSS_PAPER = 108  # of A4 or letter, in the print style's font
_PADDING_CHARACTERS = 2


def longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _width(table: Table, column: int) -> int:
    """Return the characters that a column needs, with an interval under its value."""
    cells = [row[column] for row in table.rows]
    is_label = column < table.label_columns
    is_title_upright = not table.confusion_of or is_label
    words = [table.columns[column]] if is_title_upright else []
    if is_label:
        words += cells
    width = min(LONGEST_WORD, max(map(longest_word, words), default=0))
    for line in () if is_label else (line for cell in cells for line in cell.split(" [")):
        width = max(width, len(line) if len(line) <= LONGEST_WORD else longest_word(line))
    return width + _PADDING_CHARACTERS


def paper_parts(table: Table) -> list[list[int]]:
    """Return the columns of each part that fits across a sheet. All repeat the labels."""
    widths = [_width(table, column) for column in range(len(table.columns))]
    labels = list(range(min(table.label_columns, len(widths))))
    parts = [labels.copy()]
    for column in range(len(labels), len(widths)):
        used = sum(widths[at] for at in parts[-1])
        if parts[-1] != labels and used + widths[column] > _CHARACTERS_ACROSS_PAPER:
            parts.append(labels.copy())
        parts[-1].append(column)
    return parts


def pinned_columns(table: Table) -> range:
    """Return the labels that stay in view while a table's numbers scroll. A phone fits two."""
    return range(min(table.label_columns, 2 if table.label_columns < len(table.columns) else 1))


def row_shares(row: Sequence[str]) -> list[float]:
    """Return each cell's share of a row of confusion counts."""
    counts = [0, *map(int, row[1:])]
    return [round(count / (sum(counts) or 1), 2) for count in counts]


def outcomes_json(outcomes: Outcomes) -> str:
    """Return the records for the page's script, with numbers in place of what repeats."""
    classes = {name: at for at, name in enumerate(dict.fromkeys(outcomes.true_classes))}
    kinds: dict[tuple[str, str], int] = {}
    models = [
        [printable(model), [kinds.setdefault(answer, len(kinds)) for answer in answers]]
        for model, answers in outcomes.answers.items()
    ]
    listing = {
        "ids": list(map(printable, outcomes.ids)),
        "classes": list(map(printable, classes)),
        "truths": [classes[name] for name in outcomes.true_classes],
        "answers": [list(map(printable, answer)) for answer in kinds],
        "models": models,
    }
    return json.dumps(listing, separators=(",", ":"))
