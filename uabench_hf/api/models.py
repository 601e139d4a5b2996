"""What is done to a chat model itself: checking it, and training it here or elsewhere."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path
from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError, require_extra, with_keyword_errors
from uabench_hf.model import Model
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.tasks.dialogue.check import (
    CheckResult,
    check_model,
    made_up_material,
    stored_material,
)
from uabench_hf.tasks.dialogue.models import GivenModel, chat_model
from uabench_hf.tasks.dialogue.prompts import PromptSource
from uabench_hf.tasks.dialogue.questions.reading import QuestionSource
from uabench_hf.tasks.dialogue.training.conversations import (
    Curriculum,
    DialogueStream,
    Explanations,
    training_config,
)
from uabench_hf.tasks.dialogue.training.export import Export, export_conversations

if TYPE_CHECKING:
    from uabench_hf.model_adapters.hf.checkpoint import TrainingRecord


@with_keyword_errors
def check(
    model: Model | str,
    config: str | None = None,
    *,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: Location = None,
) -> CheckResult:
    """Test that audio and history reach a model, and measure its speed.

    The result has `status` (pass, warning, inconclusive or fail), `findings` (each with a `name`,
    a `status` and a `detail`), `seconds_per_dialogue`, and the number of `clips` in a whole run.
    A model that fails does not raise.

    Args:
        model: the model's name. In Python it may also be a chat model.
        config: the config to take clips from. By default as for `run`, or made-up clips if there
            is no dataset folder.
        model_options: options for a model that is given by name.
        trust_remote_code: run the Python code that comes with a checkpoint.
        data: the dataset folder.

    Example:
        assert uabench_hf.check("hf:Qwen/Qwen2-Audio-7B-Instruct").status != "fail"
    """
    given = GivenModel.of(model, model_options, trust_remote_code)
    folder, stored = open_folder(data), None
    if config or data or any(info.kind == "dialogue" for info in folder.index().configs):
        stored = open_config(folder, config, "dialogue")
    note(stored.summary() if stored else f"{folder} has no config, so the clips are made up.")
    material = stored_material(stored) if stored else made_up_material()
    return check_model(chat_model(given.loaded, stored), material)


@with_keyword_errors
def finetune(
    model: str,
    config: str | None = None,
    *,
    out: PathLike,
    prompts: PromptSource | None = None,
    questions: QuestionSource | None = None,
    explanations: Explanations = "stored",
    train_projector: bool = False,
    steps: int | None = None,
    batch_size: int | None = None,
    micro_batch_size: int | None = None,
    learning_rate: float | None = None,
    shuffled_share: float | None = None,
    lora_rank: int | None = None,
    validate: int = defaults.VALIDATION_DIALOGUES,
    seed: int = defaults.SEED,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: Location = None,
) -> "TrainingRecord":
    """Train a model on the train split's dialogues. The same call resumes it.

    Returns the content of the folder's uabench_training.json, with `settings` and `results`.
    The trained model runs as "hf:FOLDER".

    Args:
        model: "hf:HUB_ID_OR_FOLDER" to train LoRA weights, or "small" for a model that a CPU can
            train.
        config: a dialogue config with a train split. By default replica-index.
        out: the folder to write or resume.
        prompts: a YAML file with your own wording: any of system, turn1, turn2 and turn3.
        questions: train on these questions in place of the dialogue: perception, or a YAML file.
        explanations: stored gives the config's explanations, and values adds to each the clip's
            true frequencies, rates and length.
        train_projector: give LoRA weights to the audio projector too. small always trains its own.
        steps: how many optimiser steps to take. By default 2,000, or 1,600 for small.
        batch_size: the dialogues in a step, over all processes. By default 16, or 8 for small.
        micro_batch_size: the dialogues that a process holds at once. By default 2, or the whole
            batch for small.
        learning_rate: the peak learning rate. By default 0.0002, or 0.0003 for small.
        shuffled_share: the share of dialogues whose options are shuffled. By default 1, or 0.5 for
            small.
        lora_rank: the rank of the LoRA weights. By default 16. small has none.
        validate: how many dialogues of the validation split to score at the end.
        seed: decides the order of the dialogues and the starting weights.
        model_options: options for the model.
        trust_remote_code: run the Python code that comes with a checkpoint.
        data: the dataset folder.

    Example:
        uabench_hf.finetune("small", out="models/small").results["validation"]
    """
    require_extra("models", "torch", "transformers", "accelerate", "peft")
    from uabench_hf.tasks.dialogue.training.finetune import train_chat_model
    from uabench_hf.tasks.dialogue.training.finetune_options import TrainingOptions

    training = TrainingOptions.checked(
        steps=steps,
        batch_size=batch_size,
        micro_batch_size=micro_batch_size,
        learning_rate=learning_rate,
        shuffled_share=shuffled_share,
        lora_rank=lora_rank,
        train_projector=train_projector,
        validation_dialogues=validate,
        seed=seed,
    )
    curriculum = Curriculum.read(prompts, questions, explanations)
    stored = training_config(open_folder(data), config)
    note(stored.summary())
    options = GivenModel.of(model, model_options, trust_remote_code).options
    return train_chat_model(model, options, stored, as_path(out), training, curriculum)


@with_keyword_errors
def export(
    config: str,
    *,
    out: PathLike,
    split: str = "train",
    per_leaf: int | None = None,
    prompts: PromptSource | None = None,
    questions: QuestionSource | None = None,
    explanations: Explanations = "stored",
    shuffled_share: float = 1.0,
    seed: int = defaults.SEED,
    data: Location = None,
) -> Export:
    """Write training conversations in the `messages` format, with their clips.

    The result has the JSONL file's `path`, and the numbers of `conversations` and `clips`.

    Args:
        config: a dialogue config.
        out: the folder, which gets SPLIT.jsonl and the clips under audio.
        split: the split of the config to write.
        per_leaf: the most conversations of each of the finest classes or, with questions, of each
            answer. By default every record is written.
        prompts: a YAML file with your own wording: any of system, turn1, turn2 and turn3.
        questions: write these questions in place of the dialogue: perception, or a YAML file.
        explanations: stored gives the config's explanations, and values adds to each the clip's
            true frequencies, rates and length.
        shuffled_share: the share of conversations whose options are shuffled.
        seed: decides which records are taken, and the order of their options.
        data: the dataset folder.

    Example:
        uabench_hf.export("replica-index", out="conversations", per_leaf=500).path
    """
    if per_leaf is not None and (not isinstance(per_leaf, int) or per_leaf < 1):
        raise UABenchError("--per-leaf must be a whole number from 1.")
    if not 0 <= shuffled_share <= 1:
        raise UABenchError("--shuffled-share must lie between 0 and 1.")
    curriculum = Curriculum.read(prompts, questions, explanations)
    stored = open_config(open_folder(data), config, "dialogue")
    note(stored.summary())
    stream = DialogueStream(stored, split, seed, shuffled_share, curriculum)
    if split == defaults.DIALOGUE_SPLIT:
        warn("Runs are scored on the test split, so do not train on this export.")
    if not stored.info.redistributable:
        warn(f"The export holds audio of {config}, which may not be redistributed.")
    return export_conversations(stream, per_leaf, as_path(out))
