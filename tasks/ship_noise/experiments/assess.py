"""Cross-validating a model on all of a user's recordings, and trying others on them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.ships.views import ClassView
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.classification.clips import CachedClips
from uabench_hf.tasks.classification.rows import Answer, AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment, in_view, read_segments
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.caveats import grouping_caveats, import_caveats
from uabench_hf.tasks.ship_noise.diagnostics.confounds import record_confounds
from uabench_hf.tasks.ship_noise.diagnostics.exhibits import keep_mistakes, write_spectra
from uabench_hf.tasks.ship_noise.diagnostics.leakage import (
    count_trained_on,
    fingerprints,
    record_training_audio,
)
from uabench_hf.tasks.ship_noise.diagnostics.novelty import record_novelty
from uabench_hf.tasks.ship_noise.directions import Direction, check_evaluable
from uabench_hf.tasks.ship_noise.folds import (
    FOLDS,
    GROUPINGS,
    Partition,
    fact_of,
    fold_partitions,
    grouping_for,
    regrouped,
    with_validation,
)
from uabench_hf.tasks.ship_noise.jobs import Job, run_jobs
from uabench_hf.tasks.ship_noise.label_sets import LabelSet, direction_between, mapping_title
from uabench_hf.tasks.ship_noise.scores.assessment import (
    AT_RANDOM,
    CONSTANT,
    assessed_name,
    leakage_condition,
)
from uabench_hf.tasks.ship_noise.settings import AssessSettings, is_same_but_for
from uabench_hf.tasks.ship_noise.trained import TrainedModel, mapped_answers, open_sources

MAX_SEGMENTS = 300_000
MAX_CLASSES = 100


def _check_not_trained_on(
    config: StoredConfig, segments: Sequence[Segment], models: Mapping[str, TrainedModel]
) -> None:
    own = LabelSet.of(config.info)
    audio = fingerprints(config, segments if models else [])
    for model in models.values():
        is_known, source = count_trained_on(model.run, audio), model.label_set
        if not is_known and own.origin == "user" and own.name == source.name:
            raise UABenchError(
                f"{model.run.path} was trained on another config that is also called {own.name}. "
                "Import yours under another name, so that the report can tell them apart."
            )
        if is_known or own.is_same_corpus(source):
            raise UABenchError(
                f"{model.run.path} was trained on {source.name}, which has recordings of "
                f"{own.name}. --with takes models that were trained on none of them."
            )


def _in_own_words(direction: Direction) -> Direction:
    """Call each shared class after the user's own classes."""
    own = {
        shared: " or ".join(name for name, to in direction.target_shared.items() if to == shared)
        for shared in direction.shared_classes
    }
    renamed = {
        side: {name: own[to] for name, to in getattr(direction, side).items() if to in own}
        for side in ("source_shared", "target_shared")
    }
    return direction.model_copy(update=renamed)


def _held_out_units(
    config: StoredConfig, stored: Sequence[Segment], view: ClassView | None
) -> dict[str, list[Segment]]:
    """Return the segments grouped by each unit that the config knows, the loosest first."""
    name, imported_by = config.info.name, config.info.settings["group_by"]
    units = {AT_RANDOM: [replace(each, group=each.id) for each in stored]}
    for unit in GROUPINGS:
        if any(fact_of(each, unit) for each in stored):
            keeps_groups = imported_by in ("recording", unit)
            own = stored if keeps_groups else [replace(s, group=s.recording) for s in stored]
            units[unit] = regrouped(own, unit, name)
    viewed = {unit: in_view(own, view) for unit, own in units.items()}
    return {unit: own for unit, own in viewed.items() if len({each.group for each in own}) > 1}


def _jobs(
    config: StoredConfig,
    model: KnownClassifier,
    classes: Sequence[str],
    folded: Mapping[str, Sequence[Segment]],
) -> Iterator[Job]:
    """Cross-validate under each condition. The first also gives the model of everything."""

    def job(folder: str, partition: Partition, condition: str | None) -> Job:
        if model.needs_validation:
            partition = with_validation(partition, defaults.SEED)
        conditions = {} if condition is None else {condition: None}
        return Job(
            model,
            folder,
            defaults.SEED,
            config,
            partition,
            classes,
            conditions,
            keeps_model=not conditions,
        )

    for at, (condition, segments) in enumerate(folded.items()):
        for partition in fold_partitions(segments, FOLDS, defaults.SEED):
            yield job(f"round-{at + 1}-fold-{partition.fold}", partition, condition)
        if at == 0:
            yield job(model.family, Partition(segments, [], []), None)


def _row(segment: Segment, condition: str, answer: Answer) -> AnswerRow:
    row = answer_row(segment, condition, answer)
    row["file"], row["offset_s"] = segment.file, segment.offset_s
    if segment.group == segment.id:  # dealt at random, yet not independent
        row["group"] = segment.recording
    return row


def _answer_without_fitting(
    run: RunFolder,
    attempt: int,
    clips: CachedClips,
    segments: Sequence[Segment],
    directions: Sequence[Direction],
    classifiers: Mapping[str, KnownClassifier],
) -> None:
    done = Counter(row["condition"] for row in run.rows())
    commonest = Counter(segment.label for segment in segments).most_common(1)[0][0]
    for direction in directions:
        if done[direction.model] == len(segments):
            continue
        if direction.model == CONSTANT:
            answers = [Answer(predicted=commonest, confidence=1.0)] * len(segments)
        elif other := classifiers.get(direction.model):
            answers = mapped_answers(other.scores(clips), other.card.classes, direction)
        else:
            continue
        pairs = zip(segments, answers, strict=True)
        run.append((_row(each, direction.model, answer) for each, answer in pairs), attempt)


def assess(
    config: StoredConfig,
    model: KnownClassifier,
    out: Path,
    *,
    others: Sequence[Path] = (),
    named: Sequence[KnownClassifier] = (),
    mapping: str = defaults.ASSESS_MAPPING,
    group_by: str | None = None,
    view: ClassView | None = None,
    include_audio: bool = False,
) -> RunFolder:
    info, own, processes = config.info, LabelSet.of(config.info, view), Processes.current()
    check_limit(info.name, info.rows(), MAX_SEGMENTS, "segments for assess")
    check_limit(info.name, len(own.classes), MAX_CLASSES, "classes for assess")
    grouping, stored = grouping_for(info, group_by), read_segments(config)
    segments = in_view(regrouped(stored, grouping, info.name), view)
    if not segments:
        raise UABenchError(f"{info.name} has no segment of the classes that --classes keeps.")
    labels, models = [segment.label for segment in segments], open_sources(others)
    description = model.describe(len(set(labels)))
    subject = assessed_name(description.title)
    folded, units = {}, {}
    if len(set(labels)) > 1 and len({segment.group for segment in segments}) > 1:
        units = _held_out_units(config, stored, view)
        folded = {subject: segments}
        folded |= {leakage_condition(unit): by for unit, by in units.items() if unit != grouping}
    fitted_here = [CONSTANT, subject] if folded else [CONSTANT]
    directions = [Direction.within(name, info.name, own.classes) for name in fitted_here]
    _check_not_trained_on(config, segments, models)
    for name, other in models.items():
        direction = direction_between(name, other.label_set, own, mapping)
        direction.check_shares_classes(at_least=2)  # with one, no model can beat a constant
        check_evaluable(direction, labels)
        directions.append(_in_own_words(direction))
    classifiers = {name: other.load([model, *named]) for name, other in models.items()}

    settings = AssessSettings.model_validate(
        {
            "front_end": FRONT_END,
            "group_by": grouping,
            "folds": FOLDS,
            "mapping": mapping_title(mapping),
            "taxonomy": own,
            "with": {name: other.identity() for name, other in models.items()},
            "directions": directions,
            "caveats": import_caveats(info) + grouping_caveats(segments, grouping, subject),
            "leakage": list(units),
        }
    )
    sources = {
        each.run.info.config: RunData(**each.run.info.model_dump()) for each in models.values()
    }
    run_info = RunInfo(
        **RunData.of(info).model_dump(),
        other_data=list(sources.values()),
        kind=kinds.ASSESS,
        model={"name": f"{info.name} {description.title}", **description.identity},
        settings=description.settings | settings.stored(),
        expected_rows=len({each.model for each in directions} | folded.keys()) * len(segments),
        execution={"include_audio": include_audio, **model.execution()},
    )
    if processes.is_main:
        note(config.summary())
        for caveat in settings.caveats:
            warn(caveat)

    def only_adds(earlier: RunInfo) -> bool:
        free = ["leakage", "caveats"]  # release 0.1 had no leakage rows
        answered = {row["condition"] for row in RunFolder(out).rows()}
        if answered <= {CONSTANT, *models} and not any(out.glob("*/*.safetensors")):
            # The first fit failed, so a corrected model may take its place.
            earlier = earlier.model_copy(update={"model": run_info.model})
        return is_same_but_for(earlier, run_info, free)

    with processes.writing_run(out, run_info, extends=only_adds) as (run, attempt):
        if processes.is_main:
            clips = CachedClips(config, segments)
            record_training_audio(run, config, segments)
            record_novelty(run, config, segments)
            record_confounds(run, config, segments)
            write_spectra(run, config, segments, models)
            _answer_without_fitting(run, attempt, clips, segments, directions, classifiers)
        run_jobs(list(_jobs(config, model, own.classes, folded)), run, attempt, _row)
        if processes.is_main and (include_audio or info.redistributable):
            keep_mistakes(run, config, segments)
    return run
