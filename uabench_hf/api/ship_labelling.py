"""`predict`: labelling new recordings with a trained model."""

import math
from collections.abc import Iterable
from typing import Any

from uabench_hf import defaults
from uabench_hf.api.runs import PathLike, as_path, as_paths
from uabench_hf.api.ship_arguments import ModelArgument, Options, named_again
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, with_keyword_errors
from uabench_hf.report.ships.assess import model_caveats
from uabench_hf.tasks.ship_noise.deployment import predict as labelling
from uabench_hf.tasks.ship_noise.deployment.spans import SpanRules
from uabench_hf.tasks.ship_noise.trained import TrainedModel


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
    skip_bad: bool = False,
    time_format: str | None = None,
    workers: int | None = None,
) -> list[dict[str, Any]]:
    """Label recordings by time span. Return, for each, the seconds of each label and its outputs.

    A recording that `out` already holds, from the same model and settings, is not labelled again.

    Args:
        run: a run of `train` or `assess`, or a model's folder in one.
        files: the recordings, or folders of them.
        out: the folder for the outputs.
        model: your own class, if the run was trained with one.
        model_options: keywords for a class that is given by name.
        channel: from 1. By default as in training.
        windows: write a row every 1.5 s, without joining equal ones.
        min_seconds: smooth the windows into spans that are at least this long.
        reject: answer "(unknown)" for sound that is unlike the training audio.
        skip_bad: leave out unreadable files, and list them in skipped.predictions.csv.
        time_format: how file names give their start, as in "%d%m%y_%H%M%S".
        workers: how many threads read and describe the audio. By default, one for each core.

    Example:
        ships.predict("runs/my-harbour", "deployment", min_seconds=30, reject=True)
    """
    if min_seconds is not None and not 0 <= min_seconds < math.inf:
        raise UABenchError(f"--min-seconds takes a number of seconds from 0, not {min_seconds!r}.")
    if min_seconds and windows:
        raise UABenchError("--windows keeps windows apart, and --min-seconds joins them. Give one.")
    if workers is not None and workers < 1:
        raise UABenchError(f"--workers takes 1 or more, not {workers}.")
    trained = TrainedModel.at(as_path(run))
    novelty = labelling.novelty_of(trained, is_needed=reject)
    classifier = trained.load(named_again(model, model_options))
    for caveat in model_caveats(trained):
        note(caveat)
    if channel is None and (channel := trained.channel):
        note(f"Using channel {channel}, as in training. --channel picks another.")
    rules = SpanRules(merge=not windows, reject=reject, min_seconds=float(min_seconds or 0))
    return labelling.predict(
        labelling.Labeller(trained, classifier, novelty, channel, rules),
        as_paths(files),
        as_path(out),
        skip_bad=skip_bad,
        time_format=time_format,
        workers=workers,
    )
