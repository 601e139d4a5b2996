"""Putting a model through the dialogue."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths
from uabench_hf.api.reports import write_report
from uabench_hf.api.runs import Run, finish_run
from uabench_hf.api.ship_arguments import seed_list
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, unknown_name, with_keyword_errors
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.parallel import Compute
from uabench_hf.store.dataset_folder import (
    Location,
    local_folder,
    open_config,
    open_folder,
)
from uabench_hf.store.dialogue_columns import is_field, taxonomy_of
from uabench_hf.tasks.dialogue.declaration import TRAINED, YesOrNo, check_not_taken_back, declared
from uabench_hf.tasks.dialogue.decoders.own import load_decoder
from uabench_hf.tasks.dialogue.inputs import ModelInput, check_takes
from uabench_hf.tasks.dialogue.models import (
    AnyModel,
    GivenModel,
    chat_model,
    explains_itself,
    identity_under_seeds,
    ready_for,
)
from uabench_hf.tasks.dialogue.plan import plan_of
from uabench_hf.tasks.dialogue.prompts import PromptSource, read_prompts
from uabench_hf.tasks.dialogue.questions.reading import QuestionSource, read_questions
from uabench_hf.tasks.dialogue.runner import run_dialogues
from uabench_hf.tasks.dialogue.settings import CLASSIFIER, RunSettings
from uabench_hf.taxonomy import UA_BENCH

if TYPE_CHECKING:
    from uabench_hf.tasks.dialogue.ask import FileAnswer

_WAYS_TO_CHOOSE = (defaults.CHOOSE, "likelihood")
_DEMO_SCALE = 0.05
_DEMO_MODELS = ("dsp", "duration", "constant", "random")


@with_keyword_errors
def load_model(
    model: str, *, model_options: Mapping[str, Any] | None = None, trust_remote_code: bool = False
) -> AnyModel:
    """Load a model once, to give it to several calls. A classifier comes back unfitted.

    Args:
        model: its name, as on the command line.
        model_options: its options, as with -M.
        trust_remote_code: run the Python code that comes with a checkpoint.

    Example:
        model = uabench_hf.load_model("hf:Qwen/Qwen2.5-Omni-7B")
        for config in ("replica-eval", "ocean-eval"):
            uabench_hf.run(model, config, out=f"runs/{config}")
    """
    if not isinstance(model, str):
        raise UABenchError(f"load_model takes a model's name, not {model!r:.60}.")
    return GivenModel.of(model, model_options, trust_remote_code).loaded


@with_keyword_errors
def run(
    model: AnyModel | GivenModel | str,
    config: str | None = None,
    *,
    out: str | os.PathLike[str],
    controls: Sequence[str] = (),
    data: Location = None,
    split: str = defaults.DIALOGUE_SPLIT,
    limit: int | None = None,
    questions: QuestionSource | None = None,
    input: ModelInput = "audio",
    prompts: PromptSource | None = None,
    decoder: str = defaults.DECODER,
    choose: str = defaults.CHOOSE,
    shuffle_options: bool = False,
    rotate_options: bool = False,
    no_gate: bool = False,
    seeds: int | str | Iterable[int] | None = None,
    max_new_tokens: int = defaults.MAX_NEW_TOKENS,
    fit_on: str | None = None,
    name: str | None = None,
    trained_on_benchmark: YesOrNo | None = None,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    batch_size: int | None = None,
    resume: bool = False,
    include_audio: bool = False,
) -> Run:
    """Ask a model the three questions about each clip, and score it. The same call resumes.

    The defaults are the paper's protocol. A run by any other is marked and ranked apart. If the
    model raises on some rows, the others are kept and this raises UABenchError, since an
    incomplete run has no scores.

    Args:
        model: the model's name. In Python, also a chat model, a classifier or an encoder.
        config: the dialogue config. By default replica-eval, else the folder's first.
        out: the run folder to write or resume.
        controls: also ask with other audio, to show how much the model hears: silence, noise, or
            swap for another source's clip.
        data: a dataset folder, or a Hub dataset as OWNER/NAME[@REVISION]. By default
            UABENCH_DATA, else ./uabench.
        split: the split of the config to ask about.
        limit: ask about only this many records, spread evenly over the classes. The run is then
            partial, and is not ranked.
        questions: ask single questions about each clip in place of the dialogue: perception, or a
            YAML file of your own. In Python it may also be a mapping.
        input: what the model is given of a clip: its audio, a picture of its spectrogram, or both.
        prompts: a YAML file with any of system, turn1, turn2 and turn3.
            "{options}" stands for the lettered options, and "{question}" for the stored question.
            In Python it may also be a mapping.
        decoder: how a choice is read from a reply: strict, lenient, final or file.py:function.
        choose: reply reads the answer from the text, and likelihood takes the most probable letter.
        shuffle_options: put the options in another order for each record.
        rotate_options: ask each record in every rotation of its options, and show letter bias.
        no_gate: go on after a wrong turn 1, and ask turn 2 about the true category.
        seeds: ask each record once for each seed, such as 1,2,3, and give the mean and spread. A
            chat model samples by them, and a classifier is fitted with each.
        max_new_tokens: the most tokens in a reply.
        fit_on: fit a classifier on this config's train split, or on replica or ocean. By default
            it is fitted on the train split that goes with `config`.
        name: what tables call the model. By default its own name.
        trained_on_benchmark: whether the model has seen the benchmark's training data. Unless you
            or the model say, that is unknown.
        model_options: options for a model that is given by name.
        trust_remote_code: run the Python code that comes with a checkpoint.
        batch_size: how many dialogues to send at once. By default the model's own.
        resume: resume although the model has no identity() to show that it is the same.
        include_audio: put clips in the report even if they may not be redistributed.

    Example:
        done = uabench_hf.run("dsp", "replica-eval", controls=["silence"], out="runs/dsp")
        done.metrics["intervals"]["original"]["l3_accuracy"]
    """
    if isinstance(controls, str):
        raise UABenchError(f"controls must be a list, such as [{controls!r}].")
    if choose not in _WAYS_TO_CHOOSE:
        raise unknown_name("value of --choose", str(choose), _WAYS_TO_CHOOSE)
    if name is not None and not str(name).strip():
        raise UABenchError("--name is empty.")
    if not isinstance(model, GivenModel):
        model = GivenModel.of(model, model_options, trust_remote_code)
    named_decoder = load_decoder(decoder)
    seed_numbers = [] if seeds is None else sorted(seed_list(seeds))
    trained = declared(trained_on_benchmark)
    settings = RunSettings.checked(
        {
            "split": split,
            "controls": controls or (),
            "limit": limit,
            "questions": read_questions(questions),
            "input": None if input == "audio" else input,
            "prompts": read_prompts(prompts),
            **named_decoder.settings,
            "choose": None if choose == defaults.CHOOSE else choose,
            "shuffle_options": shuffle_options,
            "rotate_options": True if rotate_options else None,
            "no_gate": True if no_gate else None,
            "seeds": seed_numbers or None,
            "draws": len(seed_numbers) if len(seed_numbers) > 1 else None,
            "max_new_tokens": max_new_tokens,
            "fit_on": fit_on,
        }
    )
    stored = open_config(open_folder(data), config, "dialogue")
    note(stored.summary())
    plan = plan_of(stored, settings)  # fails or downloads now, before a model that is slow to load

    if settings.seeds and "seed" in model.options:
        raise UABenchError("The seed is given twice: with --seeds and with -M seed=.")
    answering = ready_for(plan, model.loaded)
    # A built-in baseline ranks with chat models only in its plain runs.
    is_refitted = not hasattr(model.loaded, "reply") and (fit_on or is_field(stored.info))
    if is_refitted or not explains_itself(model.loaded):
        plan = replace(plan, settings=plan.settings.changed(replies_from=CLASSIFIER))

    identity = identity_of(answering) | model.options_identity()
    if settings.seeds:
        identity = identity_under_seeds(identity)
    if trained is not None:
        check_not_taken_back(identity["name"], identity.get(TRAINED), trained)
        identity[TRAINED] = trained
    if name is not None:
        identity |= {"name": str(name), "own_name": identity["name"]}
    run_folder = run_dialogues(
        answering,
        plan,
        as_path(out),
        decoder=named_decoder,
        batch_size=batch_size,
        may_resume=resume or hasattr(model.loaded, "identity"),
        include_audio=include_audio,
        identity=identity,
    )
    return finish_run(run_folder)


@with_keyword_errors
def ask(
    model: AnyModel | str,
    files: PathLike | Iterable[PathLike],
    *,
    start: float = 0.0,
    seconds: float = defaults.ASK_SECONDS,
    channel: int | None = None,
    config: str | None = None,
    prompts: PromptSource | None = None,
    decoder: str = defaults.DECODER,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: Location = None,
) -> list["FileAnswer"]:
    """Ask a model about your own recordings. Its first answer decides the second question.

    Each answer has the `file`, its `preparation` in words, the raw `replies`, and the `category`
    and `leaf` that were read from them, which are None where a reply is invalid.

    Args:
        model: the model's name. In Python, also a chat model, a classifier or an encoder.
        files: one audio file, or several.
        start: where to start listening, in seconds.
        seconds: how long to listen at most.
        channel: the channel, from 1. By default the mean of all.
        config: offer this config's classes, and fit a classifier for it. By default UA-Bench's
            classes, with a classifier fitted on replica.
        prompts: as for `run`.
        decoder: as for `run`.
        model_options: options for a model that is given by name.
        trust_remote_code: run the Python code that comes with a checkpoint.
        data: the dataset folder that holds `config`.

    Example:
        (answer,) = uabench_hf.ask("dsp", "hydrophone.wav", start=60)
        answer.category, answer.leaf
    """
    from uabench_hf.tasks.dialogue import ask as asking  # imports numba

    given, paths = GivenModel.of(model, model_options, trust_remote_code), as_paths(files)
    decode, wording = load_decoder(decoder).decode, read_prompts(prompts)
    for path in paths:  # a bad file is refused before a model that is slow to load
        asking.prepare_clip(path, start, seconds, channel)
    stored = open_config(open_folder(data), config, "dialogue") if config else None
    taxonomy = taxonomy_of(stored.info) if stored else UA_BENCH
    answering = chat_model(given.loaded, stored)
    check_takes(answering, system=wording.system if wording else None)
    classes = (
        "UA-Bench's 13 synthetic classes" if taxonomy == UA_BENCH else f"the classes of {config}"
    )
    note(f"Every answer is forced into {classes}, whatever the sound is.")
    clips = (asking.prepare_clip(path, start, seconds, channel) for path in paths)
    return [asking.ask(answering, clip, decode, taxonomy, wording) for clip in clips]


@with_keyword_errors
def demo(
    *, out: PathLike = defaults.DEMO_FOLDER, workers: int | None = None, data: Location = None
) -> list[Run]:
    """Build a small corpus, run the baselines against silence, and write a report.

    It downloads nothing and needs no torch.

    Args:
        out: the folder for the runs and for report.html.
        workers: how many processes build the corpus. By default, all cores.
        data: the dataset folder, which gains the configs demo-eval and demo-index.

    Example:
        {each.metrics["model"]: each.metrics["conditions"] for each in uabench_hf.demo()}
    """
    from uabench_hf.dataset_scripts.synthetic.build import build_corpus, define_corpus  # numba

    folder, home = local_folder(data), as_path(out)
    build_corpus(folder, define_corpus(scale=_DEMO_SCALE), "demo", compute=Compute(workers))
    runs = [
        run(model, "demo-eval", controls=["silence"], data=folder.root, out=home / model)
        for model in _DEMO_MODELS
    ]
    write_report(runs, out=home / "report.html")
    return runs
