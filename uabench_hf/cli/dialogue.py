"""Commands that put a model through the dialogue."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import uabench_hf
from uabench_hf import defaults
from uabench_hf.cli.common import (
    MODEL_FORMS,
    Data,
    IncludeAudio,
    Json,
    ModelName,
    ModelOptions,
    TrustRemoteCode,
    Workers,
    app,
    print_json,
    print_text,
)
from uabench_hf.cli.results import print_run, print_section, print_sweep
from uabench_hf.console import note

DecoderName = Annotated[
    str,
    typer.Option(
        help='strict is the paper\'s. lenient also takes "B.", final reads the last announced '
        "answer, and file.py:function is your own."
    ),
]
PromptFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="YAML with any of system, turn1, turn2 and turn3."),
]


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the runs go.")] = Path(
        defaults.DEMO_FOLDER
    ),
    workers: Workers = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Build a small corpus, run the baselines against silence, and write a report.

    It downloads nothing and needs no torch. Example: uabench demo
    """
    from uabench_hf.report.dialogue.summary import summary_section
    from uabench_hf.tasks.dialogue.scores.results import Metrics

    runs = uabench_hf.demo(out=out, workers=workers, data=data)
    if as_json:
        print_json({each.metrics["model"]: each.metrics for each in runs})
    else:
        print_section(summary_section([cast(Metrics, each.metrics) for each in runs]))
    note(f"Open {out / 'report.html'} to see and hear the rest.")


@app.command()
def run(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help=f"One or more of: {MODEL_FORMS}")
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="RUN", help="The run folder to write or resume; for several, their folder."
        ),
    ],
    config: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="The config (default: the folder's default). It can be repeated."
        ),
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also run a paired control: silence, noise or swap."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A class-balanced subset; marks the run partial.")
    ] = None,
    split: Annotated[
        str, typer.Option(help="The split, for an index or a full config.")
    ] = defaults.DIALOGUE_SPLIT,
    prompts: PromptFile = None,
    decoder: DecoderName = defaults.DECODER,
    choose: Annotated[
        str, typer.Option(help="reply, or likelihood to take the most probable letter.")
    ] = defaults.CHOOSE,
    shuffle_options: Annotated[
        bool, typer.Option("--shuffle-options", help="Re-letter the options for each record.")
    ] = False,
    max_new_tokens: Annotated[
        int, typer.Option(min=1, help="The most tokens in a reply.")
    ] = defaults.MAX_NEW_TOKENS,
    fit_on: Annotated[
        str | None,
        typer.Option(
            metavar="CONFIG", help="Fit a classifier on another config, or on replica or ocean."
        ),
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(help="What tables call the model; one for each model.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Dialogues at once (default: the model's own).")
    ] = None,
    model_option: ModelOptions = None,
    trust_remote_code: TrustRemoteCode = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Resume although the model has no identity().")
    ] = False,
    include_audio: IncludeAudio = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Run a model through the gated dialogue and score it. The same command resumes.

    With several models or configs, each pair goes into the folder RUN/CONFIG/MODEL.

    Example: uabench run dsp --control silence --out runs/dsp
    """
    from uabench_hf.model_adapters.registry import parse_options

    options: dict[str, Any] = {
        "out": out,
        "controls": control or (),
        "data": data,
        "split": split,
        "limit": limit,
        "prompts": prompts,
        "decoder": decoder,
        "choose": choose,
        "fit_on": fit_on,
        "shuffle_options": shuffle_options,
        "max_new_tokens": max_new_tokens,
        "model_options": parse_options(model_option),
        "trust_remote_code": trust_remote_code,
        "batch_size": batch_size,
        "resume": resume,
        "include_audio": include_audio,
    }
    configs, names = list(dict.fromkeys(config or ())), name or []
    if max(len(models), len(configs), len(names)) > 1:
        print_sweep(uabench_hf.sweep(models, configs, names=names, **options), as_json)
        note(f"`uabench report` turns {out} into one page, and into tables for a paper.")
    else:
        only_config, only_name = next(iter(configs), None), next(iter(names), None)
        print_run(uabench_hf.run(models[0], only_config, name=only_name, **options), as_json)


@app.command()
def ask(
    model: ModelName,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="WAV or FLAC files.")],
    start: Annotated[float, typer.Option(help="Where to start listening, in seconds.")] = 0.0,
    seconds: Annotated[
        float, typer.Option(help="How long to listen at most.")
    ] = defaults.ASK_SECONDS,
    channel: Annotated[
        int | None, typer.Option(help="The channel, from 1 (default: the mean of all).")
    ] = None,
    config: Annotated[
        str | None, typer.Option(help="Use this config's classes, and fit a classifier for it.")
    ] = None,
    prompts: PromptFile = None,
    decoder: DecoderName = defaults.DECODER,
    model_option: ModelOptions = None,
    trust_remote_code: TrustRemoteCode = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Ask a model about your own recordings. Its first answer decides the second question.

    Example: uabench ask dsp hydrophone.wav --start 60
    """
    from uabench_hf.model_adapters.registry import parse_options

    answers = uabench_hf.ask(
        model,
        files,
        start=start,
        seconds=seconds,
        channel=channel,
        config=config,
        prompts=prompts,
        decoder=decoder,
        model_options=parse_options(model_option),
        trust_remote_code=trust_remote_code,
        data=data,
    )
    if as_json:
        print_json([asdict(answer) for answer in answers])
        return
    for answer in answers:
        print_text(f"{answer.file}: {'; '.join(answer.preparation) or 'used as it is'}")
        meanings = [answer.category or "invalid format", answer.leaf or "invalid format", ""]
        for turn, (reply, meaning) in enumerate(zip(answer.replies, meanings, strict=False), 1):
            print_text(f"  Turn {turn}: {reply!r}" + (f" ({meaning})" if meaning else ""))
