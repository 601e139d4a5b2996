"""`predict`: labelling new recordings with a trained model."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths
from uabench_hf.api.ship_arguments import ModelArgument, Options, named_again
from uabench_hf.console import note
from uabench_hf.dataset_scripts.annotations.clock import time_zone
from uabench_hf.dataset_scripts.ships.label_map import is_background
from uabench_hf.dataset_scripts.ships.library import label_key
from uabench_hf.errors import UABenchError, unknown_name, with_keyword_errors
from uabench_hf.report.formats.html import render_html
from uabench_hf.report.passages import model_caveats, passages_section
from uabench_hf.store.outputs import writing_outputs
from uabench_hf.tasks.ship_noise.deployment import held_out
from uabench_hf.tasks.ship_noise.deployment.detection import DeploymentScores, score_passages
from uabench_hf.tasks.ship_noise.deployment.folder import PredictionFolder
from uabench_hf.tasks.ship_noise.deployment.inputs import NameClock, open_inputs
from uabench_hf.tasks.ship_noise.deployment.labeller import Labeller, novelty_of
from uabench_hf.tasks.ship_noise.deployment.outputs import PAGE_FILE, SCORES_FILE
from uabench_hf.tasks.ship_noise.deployment.passages import timelines_of
from uabench_hf.tasks.ship_noise.deployment.predict import LabelledFile, Labelling
from uabench_hf.tasks.ship_noise.deployment.spans import SpanRules
from uabench_hf.tasks.ship_noise.deployment.truth import read_truth
from uabench_hf.tasks.ship_noise.trained import TrainedModel


class LabelledFiles(list[LabelledFile]):
    """What `predict` returns: a list with an entry for each recording."""

    verdicts: list[str]
    """The sentences that lead the page."""
    page: Path
    scores: DeploymentScores | None
    """Against the truth, if one was given."""


def _span_rules(windows: bool, min_seconds: float | None, reject: bool) -> SpanRules:
    if min_seconds is not None and not 0 <= min_seconds < math.inf:
        raise UABenchError(f"--min-seconds takes a number of seconds from 0, not {min_seconds!r}.")
    if min_seconds and windows:
        raise UABenchError("--windows keeps windows apart, and --min-seconds joins them. Give one.")
    return SpanRules(merge=not windows, reject=reject, min_seconds=float(min_seconds or 0))


def _detecting(
    rules: SpanRules, trained: TrainedModel, detect: str, threshold: float | None
) -> tuple[SpanRules, str]:
    """Return the rules with a class and its threshold, and a sentence on where that comes from."""
    classes = trained.card.classes
    label = next((name for name in classes if label_key(name) == label_key(detect)), None)
    if label is None:
        raise unknown_name("class", detect, classes)
    if len(classes) < 2:
        raise UABenchError(f"The model knows only {label}, so it cannot tell when that is absent.")
    source = "as given"
    if threshold is None:
        chosen = held_out.held_out_threshold(trained, label)
        threshold = chosen.value
        source = (
            f"chosen on {chosen.groups:,} held-out groups of the model's run. There it passes "
            f"{chosen.hit_rate:.1%} of that class's segments and {chosen.false_alarm_rate:.1%} of "
            "the others"
        )
    elif not math.isfinite(threshold):
        raise UABenchError(f"--threshold takes a score, not {threshold!r}.")
    remark = f"The threshold for {label} is {threshold:.4g}, {source}."
    return replace(rules, detect=label, threshold=float(threshold)), remark


def _class_of_labels(trained: TrainedModel) -> dict[str, str]:
    """Return the model's class for each label that it was trained on, as `--classes` gave it."""
    label_map = trained.settings.label_map
    return {
        label: name
        for config in (label_map.configs if label_map else ())
        for label, name in config.class_of.items()
        if name in trained.card.classes
    }


def _background_classes(class_of: Mapping[str, str]) -> tuple[str, ...]:
    with_ships = {name for label, name in class_of.items() if not is_background(label)}
    return tuple(sorted({*class_of.values()} - with_ships))


def _zone(name: str | None) -> tzinfo | None:
    return time_zone(name) if name else None


@with_keyword_errors
def predict(
    run: PathLike,
    files: PathLike | Iterable[PathLike],
    *,
    out: PathLike = defaults.PREDICTIONS_FOLDER,
    model: ModelArgument | None = None,
    model_options: Options = None,
    channel: int | None = None,
    windows: bool = False,
    min_seconds: float | None = None,
    reject: bool = False,
    detect: str | None = None,
    threshold: float | None = None,
    truth: PathLike | None = None,
    skip_bad: bool = False,
    time_format: str | None = None,
    file_time_zone: str | None = None,
    label_time_zone: str | None = None,
    workers: int | None = None,
) -> LabelledFiles:
    """Label recordings by time span, and list the passages in them.

    The result is a list with, for each recording, the seconds of each label and its outputs. Its
    `scores` are those against the truth, and its `page` shows the passages. The model is not run
    again on a recording that `out` already holds, and a file that you have edited always stays.

    Args:
        run: a run of `train` or `assess`, or a model's folder in one.
        files: the recordings, or folders of them.
        out: the folder for the outputs.
        model: your own class, if the run was trained with one.
        model_options: keywords for a class that is given by name.
        channel: from 1. By default as in training.
        windows: write a row for each window, without joining equal ones.
        min_seconds: drop passages, and breaks within them, that are shorter than this.
        reject: answer "(unknown)" for sound that is unlike the training audio.
        detect: look for this class alone, wherever its score reaches the threshold.
        threshold: that score. By default it is chosen on the held-out audio of the run.
        truth: a sheet of what really passed, to score the passages against.
        skip_bad: leave out unreadable files, and list them in skipped.predictions.csv.
        time_format: how file names give their start, as in "%d%m%y_%H%M%S".
        file_time_zone: the zone of times in file names that state none, such as "UTC".
        label_time_zone: the same for the times in the truth.
        workers: how many threads read and describe the audio. By default, one for each core.

    Example:
        ships.predict("runs/my-harbour", "deployment", min_seconds=30, reject=True)
    """
    rules = _span_rules(windows, min_seconds, reject)
    if workers is not None and workers < 1:
        raise UABenchError(f"--workers takes 1 or more, not {workers}.")
    if threshold is not None and detect is None:
        raise UABenchError("--threshold is for one class. Name it with --detect.")
    if label_time_zone and truth is None:
        raise UABenchError("--label-time-zone is for the times in a sheet. Name it with --truth.")
    trained = TrainedModel.at(as_path(run))
    classes, remarks = trained.card.classes, model_caveats(trained)
    class_of = _class_of_labels(trained)
    rules = replace(rules, background=_background_classes(class_of))
    if detect is not None:
        rules, remark = _detecting(rules, trained, detect, threshold)
        remarks.append(remark)
    novelty = novelty_of(trained, is_needed=reject)
    classifier = trained.load(named_again(model, model_options))
    for remark in remarks:
        note(remark)
    if channel is None and (channel := trained.channel):
        note(f"Using channel {channel}, as in training. --channel picks another.")
    labeller = Labeller(trained, classifier, novelty, channel)

    clock = NameClock(time_format, _zone(file_time_zone))
    opened, unreadable = open_inputs(as_paths(files), channel, clock, skip_bad)
    recordings, true_rows = [item.whole_path for item in opened], None
    if truth is not None:
        class_of |= {name: name for name in classes}
        zone, wanted = _zone(label_time_zone), rules.passage_classes(classes)
        true_rows = read_truth(as_path(truth), zone, recordings, clock, class_of, wanted)

    with writing_outputs(as_path(out), wait_s=0) as outputs:
        folder = PredictionFolder(outputs, labeller.model_sha256, classes)
        done = Labelling(labeller, folder, rules, clock).run(opened, unreadable, skip_bad, workers)
        result = LabelledFiles(done.files)
        result.scores = None
        if true_rows is None:
            outputs.remove(SCORES_FILE)  # they were those of other passages
        else:
            timelines = list(timelines_of(done.receipts))
            seen = held_out.count_of_run(trained, recordings)
            result.scores = score_passages(
                timelines, folder.receipts.answers_in, true_rows, classes, rules, seen
            )
            outputs.write_beside(SCORES_FILE, json.dumps(result.scores, indent=2) + "\n")
        takes = [take for receipt in folder.own_receipts() for take in receipt.takes()]
        section = passages_section(takes, done.passages, remarks, result.scores)
        result.verdicts = [each for each in section.verdicts if isinstance(each, str)]
        result.page = outputs.write_beside(PAGE_FILE, render_html([section]))
    return result
