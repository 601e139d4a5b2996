"""Scoring a sheet of predictions from anyone's own model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.dataset_scripts.ships.label_map import (
    ClassNames,
    LabelMap,
    mapping_title,
    shared_labels,
)
from uabench_hf.dataset_scripts.ships.published_splits import classes_of_split
from uabench_hf.errors import UABenchError, nearest_hint, problem_list
from uabench_hf.files import json_sha256
from uabench_hf.sheets import Column, Row, read_sheet
from uabench_hf.store.config_info import SPLITS
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo, writing_run
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.rows import Answer, AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment, check_has_split
from uabench_hf.tasks.classification.sources import Sources, open_configs
from uabench_hf.tasks.classification.splitters import Partition, in_split
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.confounds import record_confounds
from uabench_hf.tasks.ship_noise.experiments.train import checked_window, own_trial, segment_counts
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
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
    sheet: Path, rows: Sequence[Row], trial: Trial, segments: Sequence[Segment]
) -> dict[str, Answer]:
    ids = [segment.id for segment in segments]
    names, known = ClassNames(trial.source, list(trial.answers)), set(ids)
    mapped = trial.mapped_answers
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
                raise UABenchError(f"{segment!r} is not a test segment of {trial.target}.{hint}")
            if lines.setdefault(segment, row.line) != row.line:
                raise UABenchError(f"{segment} is also in row {lines[segment]}.")
            predicted = names.resolve(row.text("predicted"))
            restricted = predicted if predicted in mapped and not trial.in_library else None
            if row.text("restricted") and not trial.in_library:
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
        if trial.in_library:
            headline += (
                " If the model was trained on another library, name it with --source; if on "
                "other classes or another split, give --classes or --split."
            )
        raise problem_list(headline, problems)
    return answers


def _fold_numbers(rows: Sequence[Row]) -> dict[str, int]:
    """Number the folds that a sheet names, by segment. It names all of them or none."""
    names = {row.text("id"): row.identifier("fold") for row in rows}
    if not any(names.values()):
        return {}
    if blank := next((row for row in rows if not row.identifier("fold")), None):
        raise UABenchError(f"{blank.where}: the fold is empty, and other rows have one.")
    if named := next((row for row in rows if row.identifier("fold").casefold() in SPLITS), None):
        raise UABenchError(
            f"{named.where}: {named.text('fold')!r} is a split and not a fold. For a model of the "
            "frozen split, give the test segments alone."
        )
    in_order = sorted(set(names.values()), key=lambda name: name.zfill(9))
    numbers = {name: at for at, name in enumerate(in_order)}
    return {segment: numbers[name] for segment, name in names.items()}


def _check_whole_groups(
    sheet: Path, segments: Sequence[Segment], fold_of: Mapping[str, int], protocol: Protocol
) -> None:
    places = {(segment.group, fold_of[segment.id]) for segment in segments}
    folds_of = Counter(group for group, _ in places)
    if divided := sorted(group for group, folds in folds_of.items() if folds > 1):
        raise UABenchError(
            f"The folds of {sheet} leak: of the groups by {protocol.group_by}, several folds share "
            f"{len(divided):,}, such as {divided[0]}. Hold each group out whole."
        )
    if (count := len(set(fold_of.values()))) != protocol.folds:
        raise UABenchError(f"{sheet} has {count} folds, and --folds says {protocol.folds}.")


def _store(
    out: Path,
    kind: str,
    sources: Sources,
    model: dict[str, str],
    settings: ExperimentSettings,
    rows: Sequence[AnswerRow],
) -> RunFolder:
    info = RunInfo(
        **RunData.of(sources.infos[0]).model_dump(),
        kind=kind,
        model=model,
        settings=settings.stored(),
        expected_rows=len(rows),
    )
    with writing_run(out, info) as run:
        if len(run.rows()) < info.expected_rows:
            run.append(rows, run.next_attempt())
    return run


def _in_library_run(
    sheet: Path, rows: Sequence[Row], stored: Sources, task: Task, name: str, out: Path
) -> RunFolder:
    label_map = LabelMap.of(
        stored.infos, task.classes or classes_of_split(stored.infos, task.split)
    )
    protocol = Protocol.of(
        stored.labelled(label_map), task.split, task.folds, task.group_by, task.has_unstated_folds
    )
    sources = protocol.grouped(stored).labelled(label_map)
    protocol.check_enough_groups(sources)
    tested, condition = protocol.tested(sources), seed_condition(defaults.SEED)
    if protocol.leaves_out_unknown:
        unknown = {each.id for each in sources.segments} - {each.id for each in tested}
        if answered := [row for row in rows if row.text("id") in unknown]:
            raise UABenchError(
                f"{answered[0].where}: the {protocol.group_by} of this segment is unknown, as it "
                f"is for {len(unknown):,} in all. They could be of a tested {protocol.group_by}, "
                "so leave them out of every fold and of the sheet."
            )
    trial = own_trial(condition, label_map, protocol, sources).but(seed=defaults.SEED)
    answers = _read_answers(sheet, rows, trial, tested)
    fold_of = _fold_numbers(rows) if protocol.folds else {}
    if fold_of:
        _check_whole_groups(sheet, tested, fold_of, protocol)
    unchecked = [_UNCHECKED] if protocol.group_by and not fold_of else []
    settings = ExperimentSettings(
        front_end=sources.front_end.stored(),
        trials=[trial],
        protocol=protocol,
        label_map=label_map,
        counts=segment_counts(Partition([], tested), label_map.classes),
        window_s=checked_window(task.window_s, sources),
        caveats=unchecked + cut_caveats(stored.infos[0], protocol.group_by),
        self_reported=True,
    )
    made = [answer_row(each, condition, answers[each.id], fold_of.get(each.id)) for each in tested]
    model = {"name": name, "predictions_sha256": json_sha256([answers, fold_of])}
    run = _store(out, kinds.TRAIN, sources, model, settings, made)
    record_confounds(run, sources)
    return run


def _trial(name: str, source: LabelMap, target: LabelMap, mapping: str | None) -> Trial:
    if not source.shares_corpus(target):
        return Trial.between(name, source, target, mapping or defaults.MAPPING)
    if source.title != target.title:
        warn(
            f"{source.title} and {target.title} are one corpus, so this is an in-library "
            "score, which holds only for a model trained on the train split of the latter."
        )
    within = Trial.between(name, target, target, defaults.MAPPING)
    if mapping is None:
        return within
    shared, _ = shared_labels(target, target, mapping)
    meanings = {label: shared.get(label) for label in target.classes}
    return within.but(answers=meanings, labels=meanings)


def score_predictions(
    sheet: Path, config: str, task: Task, name: str | None, data: Location, out: Path
) -> RunFolder:
    """Write the run. Predictions are in the classes of the source, by default the config's own."""
    folder, name = open_folder(data), name or sheet.stem
    sources = Sources.of(open_configs(folder, config))
    note(sources.configs[config].summary())
    rows = read_sheet(sheet, _COLUMNS).rows
    given = {row.text("id") for row in rows}
    trainable = [each.id for each in sources.segments if each.split != "test"]
    is_out_of_fold = task.split is None and 2 * len(given.intersection(trainable)) > len(trainable)
    if (is_out_of_fold or task.group_by) and task.folds is None:
        folds = len(set(_fold_numbers(rows).values()))
        task = replace(task, folds=folds or None, has_unstated_folds=is_out_of_fold and not folds)
    if task != Task(task.source, task.mapping):
        if task.source or task.mapping:
            raise UABenchError(
                "--source and --mapping are for the frozen test split in the config's own classes. "
                "They do not go with out-of-fold predictions, --classes, --split or --window."
            )
        return _in_library_run(sheet, rows, sources, task, name, out)

    check_has_split(sources.infos[0], "test")
    target, segments = LabelMap.of(sources.infos), in_split(sources, "test")
    source = target if task.source is None else LabelMap.of_library(task.source, folder)
    trial = _trial(name, source, target, task.mapping)
    trial.check_evaluable(segment.label for segment in segments)
    answers = _read_answers(sheet, rows, trial, segments)
    settings = ExperimentSettings(
        front_end=sources.front_end.stored(),
        trials=[trial],
        mapping=mapping_title(task.mapping or defaults.MAPPING),
        caveats=cut_caveats(sources.infos[0], None),
        self_reported=True,
    )
    model = {"name": name, "predictions_sha256": json_sha256(answers)}
    made = [answer_row(each, trial.condition, answers[each.id]) for each in segments]
    return _store(out, kinds.TRANSFER, sources, model, settings, made)
