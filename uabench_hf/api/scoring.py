"""`score`: a run's scores again, or a run made from predictions that were made elsewhere."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths
from uabench_hf.api.runs import Run, finish_run, scored_run
from uabench_hf.errors import UABenchError, require_extra, with_keyword_errors
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.declaration import YesOrNo, declare_training, declared
from uabench_hf.tasks.dialogue.decoders.own import load_decoder
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.samples import find_samples, import_samples
from uabench_hf.tasks.dialogue.importers.official_files import find_files
from uabench_hf.tasks.dialogue.importers.official_predictions import import_predictions
from uabench_hf.tasks.dialogue.importers.outside_predictions import first_line_has, import_answers
from uabench_hf.tasks.dialogue.rows import DIALOGUE_KINDS
from uabench_hf.tasks.dialogue.scores.truthfulness import add_true_values
from uabench_hf.tasks.ship_noise.experiments.external import Task, score_predictions

_INSPECT_SUFFIXES = (".eval", ".json")
_SHIP_FLAGS = "--source, --mapping, --classes, --folds, --group-by and --window"


def _files_and_answers(
    runs: PathLike | Iterable[PathLike], predictions: PathLike | None
) -> tuple[list[Path], Path | None]:
    """Tell a user's own answers from a run or a harness's files, however they were given."""
    paths = as_paths(runs)
    if predictions is None:
        are_answers = len(paths) == 1 and first_line_has(paths[0], "replies")
        return ([], paths[0]) if are_answers else (paths, None)
    path = as_path(predictions)
    if path.is_dir() or path.suffix == ".eval" or first_line_has(path, "sample_id"):
        return [*paths, path], None
    return paths, path


def _import_harness_files(
    paths: list[Path], config: str | None, data: Location, name: str | None, out: Path
) -> RunFolder:
    """Make a run of another harness's files, which say for themselves how it ran."""
    if all(path.suffix in _INSPECT_SUFFIXES for path in paths):
        require_extra("inspect", "inspect_ai")
        from uabench_hf.tasks.dialogue.importers.inspect_logs import import_logs

        return import_logs(paths, config, open_folder(data), out, name)
    if samples := find_samples(paths):
        return import_samples(samples, config, open_folder(data), out, name)
    return import_predictions(find_files(paths), config, data, out, name)


def _score_files(
    paths: list[Path],
    *,
    config: str | None,
    name: str | None,
    out: PathLike | None,
    decoder: str | None,
    trained: bool | None,
    data: Location,
) -> Run:
    """Score a run folder, or another harness's files."""
    if not paths:
        raise UABenchError(
            "Give a run folder, a log, the authors' prediction files, or --predictions."
        )
    is_run = any((path / "run.json").exists() for path in paths)
    if is_run and (len(paths) > 1 or out or config or name):
        raise UABenchError("A run folder is scored alone and in place. `report` joins runs.")
    with ExitStack() as stack:
        if is_run:
            folder = RunFolder(paths[0])
        else:
            home = as_path(out or stack.enter_context(TemporaryDirectory()))
            folder = _import_harness_files(paths, config, data, name, home)
        add_true_values(folder, open_folder(data))
        folder = declare_training(folder, trained)
        if decoder is None:
            return finish_run(folder) if is_run or out else scored_run(folder)
        if folder.info.kind not in DIALOGUE_KINDS:
            raise UABenchError("--decoder is for dialogue runs.")
        return scored_run(load_decoder(decoder).reread(folder))


@with_keyword_errors
def score(
    runs: PathLike | Iterable[PathLike] = (),
    *,
    predictions: PathLike | None = None,
    config: str | None = None,
    split: str | None = None,
    name: str | None = None,
    source: str | None = None,
    mapping: str | None = None,
    classes: PathLike | None = None,
    folds: int | None = None,
    group_by: str | None = None,
    window: float | None = None,
    out: PathLike | None = None,
    decoder: str | None = None,
    trained_on_benchmark: YesOrNo | None = None,
    data: Location = None,
) -> Run:
    """Score a run again from its predictions, or score predictions made elsewhere.

    Args:
        runs: one run, logs of our Inspect task (one for each condition), lm-eval's logged samples,
            or the UA-Bench authors' prediction files. The last two may be given as a folder.
        predictions: a sheet of your own model's answers, with the columns id and prediction. For
            a dialogue config it may also be JSONL with id and replies.
        config: the config that was predicted.
        split: the split that was predicted. By default test. For ships, xie9 or zhu.
        name: what tables call the model. By default the file's name, or the model in a log.
        source: the ship library that the model was trained on, if another.
        mapping: which classes of `source` are which of `config`: paper, wide, auto or a sheet.
        classes: the classes that were predicted, if not the ship config's own: five, nine or a
            sheet.
        folds: for ship predictions of every segment, made out of fold: how many folds there were.
            By default as many as the sheet's fold column has.
        group_by: what those folds held out whole: recording, vessel or day.
        window: also score windows of this many seconds of ship segments.
        out: where outside predictions become a run. Without it, logs and the authors' files give
            a run that has its `metrics` and no folder.
        decoder: score a dialogue by another decoder. Those scores are returned and not stored.
            JSONL of replies becomes a run with this decoder.
        trained_on_benchmark: store in a dialogue run whether its model has seen the benchmark's
            training data.
        data: the dataset folder.

    Example:
        uabench_hf.score(predictions="mine.csv", config="shipsear", out="runs/mine").metrics
    """
    paths, answers = _files_and_answers(runs, predictions)
    trained = declared(trained_on_benchmark)
    ship_task = Task(source, mapping, classes, None, folds, group_by, window)
    has_ship_options = ship_task != Task()
    if answers is None:
        if has_ship_options or split:
            raise UABenchError(f"--split, {_SHIP_FLAGS} go with --predictions and a sheet.")
        return _score_files(
            paths, config=config, name=name, out=out, decoder=decoder, trained=trained, data=data
        )

    if paths or not config or not out:
        raise UABenchError("--predictions needs --config and --out, and takes no run.")
    stored = open_config(open_folder(data), config)
    if stored.info.kind != "dialogue":
        if decoder or trained is not None:
            raise UABenchError("--decoder and --trained-on-benchmark are for dialogue runs.")
        ship_task = replace(ship_task, split=None if split == "test" else split)
        return finish_run(score_predictions(answers, config, ship_task, name, data, as_path(out)))

    if has_ship_options:
        raise UABenchError(f"{_SHIP_FLAGS} are for ship configs, unlike {config}.")
    folder = import_answers(
        answers,
        stored,
        as_path(out),
        split=split or defaults.DIALOGUE_SPLIT,
        decoder=load_decoder(decoder or defaults.DECODER),
        name=name,
    )
    add_true_values(folder, stored.folder)
    return finish_run(declare_training(folder, trained))
