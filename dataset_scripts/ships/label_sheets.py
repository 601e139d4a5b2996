"""The sheet that `--classes` and `--mapping` take: label, class, and optionally library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uabench_hf.dataset_scripts.ships.library import label_key
from uabench_hf.errors import nearest_hint, problem_list
from uabench_hf.sheets import Column, name_key, read_sheet
from uabench_hf.sheets.cells import NO_VALUE, plain_number

_LEFT_OUT = (*NO_VALUE, "-", "none", "excluded", "exclude")
_LABEL_NAMES = ("label", "your label", "source label", "original", "from")
_CLASS_NAMES = ("shared_label", "shared", "shared class", "new class", "new label", "maps to", "to")


@dataclass(frozen=True)
class LabelRow:
    library: str
    """Empty for any config that has the label."""
    label: str
    shared_label: str | None
    """The label's class. None leaves the label out."""
    reason: str = ""


def _class_key(text: str) -> str:
    """Other punctuation may tell classes apart, as in "<50 m" and ">50 m"."""
    return label_key(plain_number(text).replace("_", "").rstrip("."))


def read_label_sheet(path: Path, column: str, known_classes: Iterable[str] = ()) -> list[LabelRow]:
    """Read a sheet, from `column` if it has both class and shared_label.

    A class that is one of `known_classes` gets that one's spelling.
    """
    # In this order, "class" is the label beside "shared_label", and the class beside "label".
    columns = {
        "label": Column(*_LABEL_NAMES, "class"),
        "class": Column(*dict.fromkeys([column, "class", *_CLASS_NAMES, "mapped to"])),
        "library": Column("library", "config", "dataset", required=False),
    }
    known = {name_key(name): name for name in known_classes}
    spelling: dict[str, str] = {}
    rows: dict[tuple[str, str], tuple[LabelRow, int]] = {}
    problems = []
    for row in read_sheet(path, columns).rows:
        text = row.text("class")
        name = known.get(name_key(text)) or spelling.setdefault(_class_key(text), text)
        is_left_out = label_key(text) in _LEFT_OUT
        entry = LabelRow(
            row.text("library").casefold(), row.text("label"), None if is_left_out else name
        )
        earlier, line = rows.setdefault((entry.library, label_key(entry.label)), (entry, row.line))
        if not entry.label:
            problems.append(f"{row.where}: the label is empty.")
        elif earlier.shared_label != entry.shared_label:
            problems.append(f"{row.where}: row {line} gives {entry.label!r} another class.")
    if problems:
        raise problem_list(f"{path} cannot be used:", problems)
    return [entry for entry, _ in rows.values()]


def rows_for(rows: Sequence[LabelRow], names: Iterable[str]) -> dict[str, LabelRow]:
    """Return the rows that apply to a library or config, by `label_key`. Later names override."""
    return {
        label_key(row.label): row
        for name in ("", *names)
        for row in rows
        if row.library == name.casefold()
    }


def classes_in_sheet(
    path: Path, config: str, labels: Iterable[str], rows: Mapping[str, LabelRow]
) -> dict[str, str | None]:
    """Return each label's class. Each needs a row, or a slip in spelling would leave one out."""
    by_key = {label_key(label): label for label in labels}
    spare = [row.label for key, row in rows.items() if key not in by_key]
    if absent := [label for key, label in by_key.items() if key not in rows]:
        raise problem_list(
            f"{path} needs a row for every label of {config}; an empty class leaves one out. "
            "It lacks:",
            [f"{label!r}.{nearest_hint(label, spare)}" for label in absent],
        )
    return {label: rows[key].shared_label for key, label in by_key.items()}
