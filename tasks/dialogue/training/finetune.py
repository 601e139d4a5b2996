"""Fine-tuning an audio chat model on a config's train split, into a folder that `hf:` runs."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import peft
import torch
from accelerate.utils import DistributedDataParallelKwargs
from safetensors.torch import save_file

from uabench_hf.console import note
from uabench_hf.errors import UABenchError
from uabench_hf.files import write_json
from uabench_hf.model_adapters import hf
from uabench_hf.model_adapters.devices import own_accelerator
from uabench_hf.model_adapters.hf import small
from uabench_hf.model_adapters.hf.answer_loss import AnswerLoss
from uabench_hf.model_adapters.hf.chat_model import ChatModel
from uabench_hf.model_adapters.hf.checkpoint import (
    TRAINING_FILE,
    BaseCheckpoint,
    Checkpoint,
    TrainingRecord,
)
from uabench_hf.model_adapters.options import parse_options
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.resuming import start_or_resume
from uabench_hf.tasks.dialogue.inputs import (
    check_takes,
)
from uabench_hf.tasks.dialogue.questions.definition import QuestionSet
from uabench_hf.tasks.dialogue.questions.reading import PERCEPTION, title_of_set
from uabench_hf.tasks.dialogue.training.conversations import Curriculum, DialogueStream
from uabench_hf.tasks.dialogue.training.finetune_loop import train, validate
from uabench_hf.tasks.dialogue.training.finetune_options import (
    LORA_RANK,
    LORA_SCHEDULE,
    SMALL_SCHEDULE,
    TrainingOptions,
)

_WORK_FOLDER = ".training"
_STATE_FILE = f"{_WORK_FOLDER}/state.safetensors"
# The linear layers of the language model's blocks. Every native family names them so.
_LORA_TARGETS = r".*language_model\..*\.(q|k|v|o|gate|up|down)_proj"
# Those between the audio encoder and the language model, as the native families name them.
_PROJECTOR = (
    r".*\.(multi_modal_projector\.linear(_\d)?|audio_tower\.proj|embed_audio\.embedding_projection)"
)


def _load_base(name: str, options: Mapping[str, Any]) -> tuple[ChatModel, BaseCheckpoint]:
    model = hf.load(name, **options)
    identity = model.identity()
    if model.prompter.family.needs_remote_code:
        raise UABenchError(f"{name} runs its own code, which `finetune` cannot train.")
    if hasattr(model.model, "peft_config"):
        raise UABenchError(f"{name} holds LoRA weights already. Fine-tune its base instead.")
    if any(weight.is_meta for weight in model.model.parameters()):
        raise UABenchError(
            f"{name} is partly offloaded to the CPU or the disk, and such a model cannot be "
            "trained. Use more or larger GPUs, a smaller model, or -M device_map=cpu."
        )
    on_hub = "hub_id" in identity
    return model, BaseCheckpoint(
        name=identity["name"], on_hub=on_hub, fingerprint=identity["weights"]
    )


def _assemble_once(folder: Path, parts: small.SmallOptions, examples: DialogueStream) -> None:
    if not folder.exists():
        # Counted back from zero, these are not the dialogues that the steps begin with.
        numbers = range(-parts.start_clips, 0)
        chats = [examples.messages(number) for number in numbers]
        unfinished = folder.with_suffix(".part")
        small.assemble(unfinished, parts, chats, map(examples.audio, numbers))
        unfinished.rename(folder)


def _add_lora(model: Any, rank: int, with_projector: bool = False) -> Any:
    if with_projector and not any(
        re.fullmatch(_PROJECTOR, name) for name, _ in model.named_modules()
    ):
        raise UABenchError("The model has no audio projector that --train-projector can find.")
    targets = f"{_LORA_TARGETS}|{_PROJECTOR}" if with_projector else _LORA_TARGETS
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
    try:
        tuned = peft.get_peft_model(model, config)
    except ValueError:
        raise UABenchError("The model has no language_model layers that LoRA can train.") from None
    if model.supports_gradient_checkpointing:
        model.activation_checkpointing_enable({"use_reentrant": False})
        # Checkpointing acts only in training mode. The audio encoder keeps its dropout off.
        model.get_decoder().train()
    return tuned


def _save_lora(tuned: Any, base: BaseCheckpoint, folder: Path) -> None:
    """Write peft's two files, without the local path that it would record."""
    config = replace(tuned.active_peft_config, base_model_name_or_path=base.name)
    config.inference_mode = True
    config.save_pretrained(folder)
    weights = peft.get_peft_model_state_dict(tuned, save_embedding_layers=False)
    save_file(weights, folder / peft.utils.SAFETENSORS_WEIGHTS_NAME, {"format": "pt"})


@contextmanager
def _training_folder(out: Path, record: TrainingRecord) -> Iterator[TrainingRecord]:
    """Yield the folder's record, which is written first: no weights lie there unmarked."""
    with start_or_resume(
        out / TRAINING_FILE,
        record,
        what="training",
        read=lambda: Checkpoint(str(out), None).training() or record,
        may_differ={"results"},
        # One that was refused before it saved a step holds nothing to lose.
        may_replace=lambda stored: stored.results is None and not (out / _STATE_FILE).exists(),
    ) as stored:
        if stored is None:
            shutil.rmtree(out / _WORK_FOLDER, ignore_errors=True)
        yield stored or record


def train_chat_model(
    model_name: str,
    options: Mapping[str, Any],
    config: StoredConfig,
    out: Path,
    training: TrainingOptions,
    curriculum: Curriculum,
) -> TrainingRecord:
    """Train `small` or `hf:NAME`, or go on with the training that the folder holds."""
    is_small = model_name == "small"
    if not is_small and not (isinstance(model_name, str) and model_name.startswith("hf:")):
        raise UABenchError(
            f"`finetune` takes small or hf:HUB_ID_OR_FOLDER, not {model_name!r:.80}."
        )
    if is_small and training.lora_rank:
        raise UABenchError("small trains its layers in full, so it has no --lora-rank.")
    processes, seed = Processes.current(), training.seed
    schedule = training.schedule(SMALL_SCHEDULE if is_small else LORA_SCHEDULE, processes.count)
    examples = DialogueStream(config, "train", seed, schedule.shuffled_share, curriculum)
    held_out = None
    if training.validation_dialogues and config.info.rows("validation"):
        held_out = DialogueStream(config, "validation", seed, 0.0, curriculum)
    work = out / _WORK_FOLDER

    settings: dict[str, Any] = asdict(schedule) | {"seed": seed}
    settings |= curriculum.model_dump(mode="json", exclude_defaults=True)
    if is_small:
        parts = parse_options(small.SmallOptions, options, "small")
        base = None
        settings |= parts.model_dump()
        for part in ("encoder", "decoder"):
            found = Checkpoint.find(settings[part])
            settings[part] = {"name": found.name, "fingerprint": found.fingerprint()}
    else:
        model, base = _load_base(model_name.removeprefix("hf:"), options)
        settings |= {
            "lora_rank": training.lora_rank or LORA_RANK,
            "dtype": model.identity()["dtype"],
        }
        if training.train_projector:
            settings["train_projector"] = True
        check_takes(model, system=examples.system)
    info = config.info
    record = TrainingRecord(base=base, config=info.name, digest=info.digest, settings=settings)

    with ExitStack() as stack:
        if processes.is_main:
            record = stack.enter_context(_training_folder(out, record))
        record = processes.from_main(record)
        if record.results is not None:
            note(f"{out} is trained already.")
            return record

        torch.manual_seed(seed)
        if is_small:
            if processes.is_main:
                _assemble_once(work / "start", parts, examples)
            processes.wait()
            model = hf.load(str(work / "start"), dtype="float32")
            for name, weight in model.model.named_parameters():
                weight.requires_grad = any(part in name for part in small.TRAINED_PARTS)
        else:
            tuned = _add_lora(model.model, settings["lora_rank"], training.train_projector)

        micro_batch_size = training.micro_batch_size or (schedule.batch_size if is_small else 2)
        handlers = [DistributedDataParallelKwargs(broadcast_buffers=False)]
        accelerator = stack.enter_context(own_accelerator("no", handlers))
        loss_of = AnswerLoss(model)
        done = train(loss_of, examples, schedule, micro_batch_size, accelerator, out / _STATE_FILE)
        if processes.is_main:
            record.results = {"cpu_seconds": round(done.cpu_seconds), "losses": done.loss_curve()}
            if held_out:
                record.results["validation"] = {}
                for order, share in (("stored", 0.0), ("shuffled", 1.0)):
                    held_out.shuffled_share = share
                    record.results["validation"][order] = validate(
                        loss_of, held_out, training.validation_dialogues, micro_batch_size
                    )
            if base is None:
                model.model.save_pretrained(out)
                model.prompter.processor.save_pretrained(out)
            else:
                _save_lora(tuned, base, out)
            write_json(out / TRAINING_FILE, record.model_dump(mode="json"))
            shutil.rmtree(work)
        processes.wait()
    return record


def summary(record: TrainingRecord, out: Path) -> str:
    settings, results = record.settings, record.results or {}
    lines = [
        f"Trained on {record.config}: {settings['steps']:,} steps of {settings['batch_size']} "
        f"dialogues, {results['cpu_seconds'] / 60:.1f} minutes of CPU."
    ]
    for order, held_out in results.get("validation", {}).items():
        right = f"turn 1 right in {held_out['right_at_turn_1']:.1%}"
        if "right_at_turns_1_and_2" in held_out:
            right += f", turns 1 and 2 in {held_out['right_at_turns_1_and_2']:.1%}"
        count = held_out["dialogues"]
        lines.append(f"On {count:,} validation dialogues, options in {order} order: {right}.")
    command = ["uabench", "run", f"hf:{out}", "--control", "silence", "--out", f"runs/{out.name}"]
    if "questions" in settings:
        title = title_of_set(QuestionSet.model_validate(settings["questions"]))
        command += ["--questions", title if title == PERCEPTION else "FILE"]
    if "prompts" in settings:
        command += ["--prompts", "FILE"]
    if record.base and not record.base.on_hub:
        command += ["-M", "base=FOLDER"]
    return "\n".join([*lines, f"Run it with: {shlex.join(command)}"])
