"""Reading a sheet of what really passed, in any layout that `import table` reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.ais.stretches import UNKNOWN
from uabench_hf.dataset_scripts.annotations.annotation import ReadingOptions, UnreadColumn, some
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.label_files import read_labels
from uabench_hf.dataset_scripts.annotations.timeline import Timeline
from uabench_hf.dataset_scripts.ships.label_map import is_background
from uabench_hf.dataset_scripts.ships.library import label_key, relative_name
from uabench_hf.dataset_scripts.ships.table_spans import placed_annotations
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.sheets import MissingColumn, name_key
from uabench_hf.sheets.keys import vessel_key
from uabench_hf.tasks.ship_noise.deployment.inputs import NameClock
from uabench_hf.tasks.ship_noise.deployment.spans import SILENCE


@dataclass(frozen=True)
class TrueRow:
    label: str | None
    """The model's class where it has one for it, else as it is written. None if it is unknown."""
    vessel: str | None
    pieces: Sequence[tuple[Path, float, float]]
    """Each recording that holds a part of it, with the start and the end there in seconds."""


def _check_labels(rows: Sequence[TrueRow], classes: Sequence[str], wanted: Sequence[str]) -> None:
    labels = {row.label for row in rows if row.label and not is_background(row.label)}
    strange = sorted(labels - {*classes})
    if strange and not labels & {*wanted}:
        raise UABenchError(
            f"The truth has no passage of {' or '.join(wanted)}, and has labels that the model "
            f"lacks: {some(strange)}. Write them as the model's classes: {', '.join(classes)}."
        )
    if strange:
        note(
            f"The model lacks these classes, so a passage there is a false alarm: {some(strange)}."
        )


def read_truth(
    sheet: Path,
    zone: tzinfo | None,
    recordings: Sequence[Path],
    clock: NameClock,
    class_of: Mapping[str, str],
    wanted: Sequence[str],
) -> list[TrueRow]:
    """Return the rows of which there is audio.

    Args:
        sheet: where the truth is.
        zone: of its clock times that state none.
        recordings: their whole paths.
        clock: how their names give their start.
        class_of: the model's class for each label that it knows, and for each class itself.
        wanted: the classes whose passages are scored.
    """
    root = Path(os.path.commonpath([path.parent for path in recordings]))
    paths = {relative_name(path, root): path for path in recordings}
    audio = AudioFolder(root, paths, clock.time_format, clock.zone)
    try:
        reading = read_labels([sheet], [], ReadingOptions(zone=zone), audio)
    except (MissingColumn, UnreadColumn) as error:
        raise UABenchError(
            f"{error}\nOnly `import table` has options for columns. For --truth, rename or delete "
            "them in a copy of the sheet."
        ) from None
    for text in dict.fromkeys([*reading.warnings, *reading.caveats]):
        warn(text)
    placed, problems = placed_annotations(reading.annotations, audio)
    if problems := [*reading.problems, *problems]:
        raise problem_list("Nothing was labelled. Fix these rows of the truth:", problems)
    meanings: dict[str, str | None] = {UNKNOWN: None, SILENCE: None, **class_of}
    loosely = {name_key(label): name for label, name in meanings.items()}
    known = {label_key(label): name for label, name in meanings.items()}
    rows = [
        TrueRow(
            known.get(label_key(item.label), loosely.get(name_key(item.label), item.label)),
            vessel_key(item.vessel or ""),
            [(paths[piece.name], piece.start_s, piece.end_s) for piece in pieces],
        )
        for number, pieces in placed
        if pieces and (item := reading.annotations[number])
    ]
    if not rows:
        period = Timeline(audio).recorded_period() if audio.has_start_times else ""
        raise UABenchError(f"No row of the truth falls within a recording. {period}")
    _check_labels(rows, list(dict.fromkeys(class_of.values())), wanted)
    return rows
