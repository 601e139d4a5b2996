"""The training loop of `uabench finetune`, and the state that lets a killed one go on."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from pydantic import BaseModel, JsonValue

from uabench_hf.console import note, progress
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.checkpoints import CheckpointFile
from uabench_hf.model_adapters.hf import Chat
from uabench_hf.model_adapters.hf.answer_loss import AnswerLoss
from uabench_hf.parallel import read_ahead
from uabench_hf.tasks.dialogue.training.conversations import DialogueStream

_STEPS_PER_LOSS = 50
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.3


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    """Dialogues in a step, over all processes."""
    learning_rate: float
    shuffled_share: float
    """Of the dialogues. The others keep the stored order of their options."""
    explain_every: int
    """Only one step in so many has turn 3, which costs as much as the other two together."""

    def rate_at(self, step: int) -> float:
        """Rise briefly, hold, and fall in a line to zero."""
        rising = (step + 1) / min(_WARM_UP_STEPS, self.steps / 10)
        falling = (self.steps - step) / (_DECAY_SHARE * self.steps)
        return self.learning_rate * min(1.0, rising, falling)


class FinetuneProgress(BaseModel):
    step: int = 0
    cpu_seconds: float = 0.0
    """Of the main process."""
    losses: list[list[float]] = []
    """For each step, each turn's loss on the main process's dialogues."""

    def loss_curve(self) -> list[list[float]]:
        starts = range(0, len(self.losses), _STEPS_PER_LOSS)
        return [_mean_by_turn(self.losses[start : start + _STEPS_PER_LOSS]) for start in starts]


def _mean_by_turn(steps: Sequence[Sequence[float]]) -> list[float]:
    turns = zip_longest(*steps)
    return [round(fmean(loss for loss in turn if loss is not None), 3) for turn in turns]


def _read_ahead(examples: DialogueStream, groups: Sequence[range]) -> Iterator[list[Chat]]:
    return read_ahead(lambda numbers: [examples[number] for number in numbers], groups)


def _restore(checkpoint: CheckpointFile, weights: Mapping[str, Any]) -> FinetuneProgress:
    def load_weights(stored: Mapping[str, Any]) -> None:
        if stored.keys() != weights.keys():
            raise RuntimeError("it holds other weights than this model trains")
        for name, weight in weights.items():
            weight.detach().copy_(stored[name])

    done = checkpoint.restore(FinetuneProgress, load_weights)
    note(f"Resuming after step {done.step:,}.")
    return done


def train(
    loss_of: AnswerLoss,
    examples: DialogueStream,
    schedule: Schedule,
    micro_batch_size: int,
    accelerator: Any,
    state_path: Path,
) -> FinetuneProgress:
    """Train the weights that require gradients. The result is the last step's."""
    weights = [weight for weight in loss_of.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    checkpoint = CheckpointFile(state_path, optimizer)
    named_weights = {f"{at}/weight": weight for at, weight in enumerate(weights)}
    done = _restore(checkpoint, named_weights) if state_path.exists() else FinetuneProgress()
    rank, count = accelerator.process_index, accelerator.num_processes
    # A lone process needs no wrapper, and its model may be spread over several GPUs.
    shared = accelerator.prepare(loss_of) if count > 1 else loss_of
    size = schedule.batch_size
    steps = range(done.step, schedule.steps)
    groups = [range(step * size + rank, (step + 1) * size, count) for step in steps]

    cpu_start_s = time.process_time() - done.cpu_seconds
    with progress(None, "Training", len(steps), "step") as bar:
        for batch in _read_ahead(examples, groups):
            if done.step % schedule.explain_every:
                batch = [replace(example, messages=example.messages[:4]) for example in batch]
            by_turn = torch.zeros(())
            for start in range(0, len(batch), micro_batch_size):
                is_last = start + micro_batch_size >= len(batch)
                with nullcontext() if is_last else accelerator.no_sync(shared):
                    losses, _ = shared(batch[start : start + micro_batch_size])
                    # Gradients are averaged over processes, whose shares may differ in size.
                    accelerator.backward(losses.mean(1).sum() * count / size)
                by_turn = by_turn + losses.detach().sum(0).cpu() / len(batch)
            if not math.isfinite(torch.nn.utils.clip_grad_norm_(weights, 1.0)):
                raise UABenchError(
                    f"Training diverged at step {done.step + 1}. Lower --learning-rate, and "
                    "choose another --out."
                )
            optimizer.param_groups[0]["lr"] = schedule.rate_at(done.step)
            optimizer.step()
            optimizer.zero_grad()

            done.step += 1
            done.losses.append(by_turn.tolist())
            done.cpu_seconds = time.process_time() - cpu_start_s
            recent = _mean_by_turn(done.losses[-_STEPS_PER_LOSS:])
            bar.set_postfix_str(f"loss by turn {recent}", refresh=False)
            bar.update()
            is_due = checkpoint.is_due() or done.step == schedule.steps
            if is_due and accelerator.is_main_process:
                checkpoint.save(named_weights, done)
    return done


@torch.no_grad()
def validate(
    loss_of: AnswerLoss, examples: DialogueStream, count: int, micro_batch_size: int
) -> dict[str, JsonValue]:
    """Return each turn's loss and the share of right letters, given the right history."""
    groups = [
        range(start, min(start + micro_batch_size, count))
        for start in range(0, count, micro_batch_size)
    ]
    batches = progress(_read_ahead(examples, groups), "Validating", len(groups), "batch")
    losses, right = map(torch.cat, zip(*map(loss_of.eval(), batches), strict=True))
    scores: dict[str, JsonValue] = {
        "dialogues": count,
        "loss_by_turn": losses.mean(0).tolist(),
        "right_at_turn_1": right[:, 0].float().mean().item(),
    }
    if right.shape[1] > 1:
        scores["right_at_turns_1_and_2"] = right[:, :2].all(1).float().mean().item()
    return scores
