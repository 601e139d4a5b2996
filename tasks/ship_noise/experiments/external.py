"""Scoring a sheet of predictions from anyone's own model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError, nearest_hint, problem_list
from uabench_hf.files import json_sha256
from uabench_hf.sheets import Column, read_sheet
from uabench_hf.sheets import Row as SheetRow
from uabench_hf.store.config_info import SPLITS
from uabench_hf.store.dataset_folder import Location, StoredConfig, open_folder
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo, writing_run
from uabench_hf.tasks.classification.rows import Answer, AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment, open_ships, read_segments
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.confounds import record_confounds
from uabench_hf.tasks.ship_noise.directions import Direction, check_evaluable
from uabench_hf.tasks.ship_noise.experiments.train import checked_window, class_counts
from uabench_hf.tasks.ship_noise.folds import Partition, grouping_for
from uabench_hf.tasks.ship_noise.label_sets import (
    AUTO_MAPPING,
    ClassNames,
    LabelSet,
    direction_between,
    mapping_title,
)
from uabench_hf.tasks.ship_noise.protocol import Protocol, view_named
from uabench_hf.tasks.ship_noise.settings import TrainSettings, TransferSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition

_PROBLEMS_SHOWN = 30
_UNCHECKED = (
    "The sheet covers training segments too, and has no fold column. These scores hold only if "
    "each prediction comes from a model that was not trained on that segment's group."
)
_COLUMNS = {
    "id": Column("id", "segment_id", "segment"),
    # Not "label": a sheet made from the dataset has the true class under that name.
    "predicted": Column(
        "prediction", "predicted", "predicted_label", "predicted_class", "pred", "predictions"
    ),
    "restricted": Column("restricted", "restricted_prediction", required=False),
    "fold": Column("fold", required=False),
}


@dataclass(frozen=True)
class Task:
    """How outside predictions were made. None leaves a choice to the paper's protocol."""

    source: str | None = None
    mapping: str | None = None
    classes: str | PathLike[str] | None = None
    split: str | None = None
    folds: int | None = None
    group_by: str | None = None
    window_s: float | None = None
    has_unstated_folds: bool = False


def _read_answers(
    sheet: Path, rows: Sequence[SheetRow], direction: Direction, segments: Sequence[Segment]
) -> dict[str, Answer]:
    ids = [segment.id for segment in segments]
    names, known = ClassNames(direction.source, direction.source_classes), set(ids)
    mapped = direction.mapped_source_classes
    answers: dict[str, Answer] = {}
    lines: dict[str, int] = {}
    problems: list[str] = []
    for row in rows:
        if len(problems) == _PROBLEMS_SHOWN:
            problems.append("The rows after these were not checked.")
            break
        segment = row.text("id")
        try:
            if segment not in known:
                hint = nearest_hint(segment, ids) if not problems else ""
                raise UABenchError(
                    f"{segment!r} is not a test segment of {direction.target}.{hint}"
                )
            if lines.setdefault(segment, row.line) != row.line:
                raise UABenchError(f"{segment} is also in row {lines[segment]}.")
            predicted = names.resolve(row.text("predicted"))
            restricted = predicted if predicted in mapped and not direction.in_library else None
            if row.text("restricted") and not direction.in_library:
                restricted = names.resolve(row.text("restricted"))
                if restricted not in mapped:
                    raise UABenchError(f"restricted must be one of: {', '.join(mapped)}.")
            answers[segment] = {"predicted": predicted, "restricted": restricted}
        except UABenchError as error:
            problems.append(f"{row.where}: {error}")
    else:
        if missing := [segment for segment in ids if segment not in lines]:
            problems.append(
                f"{len(missing):,} of the {len(ids):,} test segments have no row, such as "
                f"{missing[0]}. Every one needs a prediction, mapped or not."
            )
    if problems:
        headline = f"{sheet} cannot be scored."
        if direction.in_library:
            headline += (
                " If the model was trained on another library, name it with --source; if on "
                "other classes or another split, give --classes or --split."
            )
        raise problem_list(headline, problems)
    return answers


def _fold_numbers(rows: Sequence[SheetRow]) -> dict[str, int]:
    """Number the folds that a sheet names, by segment. It names all of them or none."""
    names = {row.text("id"): row.text("fold") for row in rows}
    if not any(names.values()):
        return {}
    if blank := next((row for row in rows if not row.text("fold")), None):
        raise UABenchError(f"{blank.where}: the fold is empty, and other rows have one.")
    if named := next((row for row in rows if row.text("fold").casefold() in SPLITS), None):
        raise UABenchError(
            f"{named.where}: {named.text('fold')!r} is a split and not a fold. For a model of the "
            "frozen split, give the test segments alone."
        )
    numbers = {
        name: at
        for at, name in enumerate(sorted(set(names.values()), key=lambda name: name.zfill(9)))
    }
    return {segment: numbers[name] for segment, name in names.items()}


def _check_whole_groups(
    sheet: Path, segments: Sequence[Segment], fold_of: Mapping[str, int], protocol: Protocol
) -> None:
    folds_of = defaultdict(set)
    for segment in segments:
        folds_of[segment.group].add(fold_of[segment.id])
    if divided := sorted(group for group, folds in folds_of.items() if len(folds) > 1):
        raise UABenchError(
            f"The folds of {sheet} leak: {len(divided):,} group(s) by {protocol.group_by}, such as "
            f"{divided[0]}, lie in several. Hold each one out whole."
        )
    if (count := len(set(fold_of.values()))) != protocol.folds:
        raise UABenchError(f"{sheet} has {count} folds, and --folds says {protocol.folds}.")


def _store(out: Path, info: RunInfo, rows: Sequence[AnswerRow]) -> RunFolder:
    with writing_run(out, info) as run:
        if len(run.rows()) < info.expected_rows:
            run.append(rows, run.next_attempt())
    return run


def _in_library_run(
    sheet: Path, rows: Sequence[SheetRow], config: StoredConfig, task: Task, name: str, out: Path
) -> RunFolder:
    info = config.info
    if task.has_unstated_folds:
        view, grouping = view_named(info, task.classes), grouping_for(info, task.group_by)
        protocol = Protocol(view=view, group_by=grouping, has_unstated_folds=True)
    else:
        protocol = Protocol.of(info, task.classes, task.split, task.folds, task.group_by)
    segments, classes = protocol.segments(config), protocol.classes(info)
    tested = protocol.tested(info, segments)
    answers = _read_answers(sheet, rows, Direction.within(name, info.name, classes), tested)
    fold_of = _fold_numbers(rows) if protocol.folds else {}
    if fold_of:
        _check_whole_groups(sheet, tested, fold_of, protocol)
    settings = TrainSettings(
        front_end=FRONT_END,
        seeds=[defaults.SEED],
        taxonomy=LabelSet.of(info, protocol.view),
        classes=classes,
        counts=class_counts(Partition([], [], tested), classes),
        protocol=protocol,
        window_s=checked_window(task.window_s),
        caveats=[_UNCHECKED]
        if not fold_of and (protocol.folds or protocol.has_unstated_folds)
        else [],
        self_reported=True,
    )
    run_info = RunInfo(
        **RunData.of(info).model_dump(),
        kind=kinds.TRAIN,
        model={"name": name, "predictions_sha256": json_sha256([answers, fold_of])},
        settings=settings.stored(),
        expected_rows=len(tested),
    )
    stored = [answer_row(each, seed_condition(defaults.SEED), answers[each.id]) for each in tested]
    for row in stored if fold_of else ():
        row["fold"] = fold_of[row["id"]]
    run = _store(out, run_info, stored)
    record_confounds(run, config, segments)
    return run


def _direction(name: str, source: LabelSet, target: LabelSet, mapping: str | None) -> Direction:
    if not source.is_same_corpus(target):
        return direction_between(name, source, target, mapping or defaults.MAPPING)
    if source.name != target.name:
        warn(
            f"{source.name} and {target.name} are one corpus, so this is an in-library "
            "score, which holds only for a model trained on the train split of the latter."
        )
    within = Direction.within(name, target.name, target.classes)
    if mapping is None:
        return within
    shared = target.shared(mapping)
    if mapping == AUTO_MAPPING:  # which also joins each class with its namesake: itself
        shared = {name: name for name in target.comparable_classes()} | shared
    return within.model_copy(update={"source_shared": shared, "target_shared": shared})


def score_predictions(
    sheet: Path, config: str, task: Task, name: str | None, data: Location, out: Path
) -> RunFolder:
    """Write the run. Predictions are in the classes of the source, by default the config's own."""
    folder, name = open_folder(data), name or sheet.stem
    stored = open_ships(folder, config)
    note(stored.summary())
    rows = read_sheet(sheet, _COLUMNS).rows
    given = {row.text("id") for row in rows}
    trainable = [each.id for each in read_segments(stored) if each.split != "test"]
    is_out_of_fold = task.split is None and 2 * len(given.intersection(trainable)) > len(trainable)
    if is_out_of_fold and task.folds is None:
        folds = len(set(_fold_numbers(rows).values()))
        task = replace(task, folds=folds or None, has_unstated_folds=not folds)
    if task != Task(task.source, task.mapping):
        if task.source or task.mapping:
            raise UABenchError(
                "--source and --mapping are for the frozen test split in the config's own classes. "
                "They do not go with out-of-fold predictions, --classes, --split or --window."
            )
        return _in_library_run(sheet, rows, stored, task, name, out)

    target, segments = LabelSet.of(stored.info), read_segments(stored, ["test"])
    source = target if task.source is None else LabelSet.named(task.source, folder)
    direction = _direction(name, source, target, task.mapping)
    check_evaluable(direction, [segment.label for segment in segments])
    answers = _read_answers(sheet, rows, direction, segments)
    mapping = mapping_title(task.mapping or defaults.MAPPING)
    info = RunInfo(
        **RunData.of(stored.info).model_dump(),
        kind=kinds.TRANSFER,
        model={"name": name, "predictions_sha256": json_sha256(answers)},
        settings=TransferSettings(mapping=mapping, directions=[direction]).stored(),
        expected_rows=len(segments),
    )
    return _store(out, info, [answer_row(s, direction.name, answers[s.id]) for s in segments])
