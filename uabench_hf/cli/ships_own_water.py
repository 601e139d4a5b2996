"""`uabench ships assess | predict`."""

from pathlib import Path
from typing import Annotated

import typer

from uabench_hf import defaults
from uabench_hf.cli import ships_common as option
from uabench_hf.cli.common import (
    Data,
    IncludeAudio,
    Json,
    ModelOptions,
    Out,
    print_json,
    print_text,
    ships_app,
)
from uabench_hf.cli.results import print_run
from uabench_hf.console import note


@ships_app.command()
def assess(
    config: option.Config,
    out: Out,
    model: option.Classifier = defaults.ASSESSED_MODEL,
    model_option: ModelOptions = None,
    classes: option.Classes = None,
    others: Annotated[
        list[Path] | None,
        typer.Option("--with", metavar="RUN", help="Also judge this model, trained elsewhere."),
    ] = None,
    other_models: Annotated[
        list[str] | None,
        typer.Option(
            "--with-model",
            metavar="FILE.PY:CLASS",
            help="Your own class, if a --with run needs it.",
        ),
    ] = None,
    group_by: option.GroupBy = None,
    mapping: option.Mapping = defaults.ASSESS_MAPPING,
    include_audio: IncludeAudio = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Say whether any model beats the best constant on your recordings, and train one.

    Example: uabench ships assess my-harbour --with runs/shipsear --out runs/my-harbour
    """
    from uabench_hf import ships
    from uabench_hf.model_adapters.registry import parse_options

    run = ships.assess(
        config,
        out=out,
        model=model,
        model_options=parse_options(model_option),
        classes=classes,
        others=others or (),
        other_models=other_models or (),
        group_by=group_by,
        mapping=mapping,
        include_audio=include_audio,
        data=data,
    )
    print_run(run, as_json)


@ships_app.command()
def predict(
    run: Annotated[
        Path,
        typer.Argument(metavar="RUN", help="A run of train or assess, or a model's folder in one."),
    ],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE_OR_FOLDER...", help="Recordings, or folders of them."),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the sheets, Raven tables and label tracks.")
    ] = Path(defaults.PREDICTIONS_FOLDER),
    model: option.OwnModels = None,
    model_option: ModelOptions = None,
    channel: Annotated[
        int | None, typer.Option(min=1, help="From 1 (default: as in training).")
    ] = None,
    windows: Annotated[
        bool, typer.Option("--windows", help="Write a row every 1.5 s, without joining equal ones.")
    ] = False,
    min_seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Smooth into spans of at least S seconds.")
    ] = None,
    reject: Annotated[
        bool, typer.Option("--reject", help="Answer (unknown) for sound unlike the training audio.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="List unreadable files, and label the others.")
    ] = False,
    time_format: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="How file names give their start, as in %d%m%y_%H%M%S."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Threads that read audio (default: all cores).")
    ] = None,
    as_json: Json = False,
) -> None:
    """Label new recordings by time span. The same command resumes.

    Example: uabench ships predict runs/my-harbour deployment --min-seconds 30 --reject
    """
    from uabench_hf import ships
    from uabench_hf.model_adapters.registry import parse_options
    from uabench_hf.tasks.ship_noise.deployment.outputs import SHEET_FILE

    results = ships.predict(
        run,
        files,
        out=out,
        model=model,
        model_options=parse_options(model_option),
        channel=channel,
        windows=windows,
        min_seconds=min_seconds,
        reject=reject,
        skip_bad=skip_bad,
        time_format=time_format,
        workers=workers,
    )

    if as_json:
        print_json(results)
        return
    for result in results:
        heard = ", ".join(
            f"{label} {seconds:.1f} s" for label, seconds in result["seconds"].items()
        )
        print_text(f"{result['file']}: {heard}")
    note(f"The spans are in {out}. {SHEET_FILE} has those of every file.")
