"""Commands about a model itself: check, finetune and lm-eval."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import uabench_hf
from uabench_hf import defaults
from uabench_hf.cli.common import (
    Data,
    Json,
    ModelName,
    ModelOptions,
    TrustRemoteCode,
    app,
    print_json,
    print_text,
)
from uabench_hf.cli.results import print_section
from uabench_hf.errors import require_extra


@app.command()
def check(
    model: ModelName,
    config: Annotated[
        str | None, typer.Option(help="The config to take clips from (default: as for run).")
    ] = None,
    model_options: ModelOptions = None,
    trust_remote_code: TrustRemoteCode = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Test that audio and history reach a model, and estimate a run's time. Exits with 1 if not.

    Example: uabench check hf:Qwen/Qwen2-Audio-7B-Instruct
    """
    from uabench_hf.model_adapters.registry import parse_options
    from uabench_hf.report.dialogue.check import check_section

    verdict = uabench_hf.check(
        model,
        config,
        model_options=parse_options(model_options),
        trust_remote_code=trust_remote_code,
        data=data,
    )
    if as_json:
        print_json(asdict(verdict) | {"status": verdict.status})
    else:
        print_section(check_section(verdict))
    if verdict.status == "fail":
        raise typer.Exit(1)


@app.command()
def finetune(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="hf:HUB_ID_OR_FOLDER to train LoRA weights, or small for a model that a CPU can "
            "train.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write or resume.")],
    config: Annotated[
        str | None, typer.Option(help="A config with a train split (default: replica-index).")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Optimiser steps.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Dialogues in a step, over all processes.")
    ] = None,
    micro_batch_size: Annotated[
        int | None, typer.Option(min=1, help="Dialogues that a process holds at once.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Its peak.")] = None,
    shuffled_share: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The share of dialogues whose options are shuffled."),
    ] = None,
    lora_rank: Annotated[int | None, typer.Option(min=1, help="Default: 16.")] = None,
    validate: Annotated[
        int, typer.Option(min=0, help="Dialogues of the validation split to score at the end.")
    ] = defaults.VALIDATION_DIALOGUES,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32, help="Decides order and start.")
    ] = defaults.SEED,
    model_options: ModelOptions = None,
    trust_remote_code: TrustRemoteCode = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Train a model on the train split's dialogues. The same command resumes it.

    Example: uabench finetune small --out models/small
    """
    from uabench_hf.model_adapters.registry import parse_options
    from uabench_hf.store.processes import Processes

    record = uabench_hf.finetune(
        model,
        config,
        out=out,
        steps=steps,
        batch_size=batch_size,
        micro_batch_size=micro_batch_size,
        learning_rate=learning_rate,
        shuffled_share=shuffled_share,
        lora_rank=lora_rank,
        validate=validate,
        seed=seed,
        model_options=parse_options(model_options),
        trust_remote_code=trust_remote_code,
        data=data,
    )
    if not Processes.current().is_main:
        return
    if as_json:
        print_json(record.model_dump(mode="json"))
    else:
        from uabench_hf.tasks.dialogue.training.finetune import summary

        print_text(summary(record, out))


@app.command("lm-eval", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lm_eval(
    context: typer.Context,
    model: ModelName,
    config: Annotated[str | None, typer.Option(help="The config (default: as for run).")] = None,
    model_options: ModelOptions = None,
    trust_remote_code: TrustRemoteCode = False,
    data: Data = None,
) -> None:
    """Run turns 1 and 2 under lm-evaluation-harness. Options not listed here go to `lm-eval run`.

    Example: uabench lm-eval dsp --tasks uabench,uabench_silence --log_samples --output_path logs
    """
    require_extra("lm-eval", "lm_eval")
    from uabench_hf.model_adapters.registry import parse_options
    from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.command import run_harness

    options = parse_options(model_options, trust_remote_code)
    run_harness({"model": model, "options": options, "config": config, "data": data}, context.args)
