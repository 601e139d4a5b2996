"""What a user can set in a fine-tuning, its limits, and the schedules that it changes."""

from dataclasses import fields, replace
from typing import Any

from pydantic import BaseModel, Field

from uabench_hf.errors import UABenchError, check_limit, validating
from uabench_hf.model_adapters.options import MAX_BATCH_SIZE
from uabench_hf.tasks.dialogue.training.finetune_loop import Schedule

MAX_STEPS = 1_000_000
MAX_LORA_RANK = 1024
MAX_VALIDATION_DIALOGUES = 1_000_000

# With every dialogue shuffled nothing is learnt until hearing and looking a letter up both are,
# which a pretrained chat model can do already and two layers on a CPU's budget cannot.
SMALL_SCHEDULE = Schedule(1600, 8, learning_rate=3e-4, shuffled_share=0.5, explain_every=4)
LORA_SCHEDULE = Schedule(2000, 16, learning_rate=2e-4, shuffled_share=1.0, explain_every=1)
LORA_RANK = 16


class TrainingOptions(BaseModel):
    """None leaves a value to the kind of model."""

    steps: int | None = Field(ge=1)
    batch_size: int | None = Field(ge=1)
    micro_batch_size: int | None = Field(ge=1)
    learning_rate: float | None
    shuffled_share: float | None = Field(ge=0, le=1)
    lora_rank: int | None = Field(ge=1)
    train_projector: bool
    validation_dialogues: int = Field(ge=0)
    seed: int = Field(ge=0, le=2**32)

    @classmethod
    def checked(cls, **given: Any) -> "TrainingOptions":
        with validating("A training option"):
            options = cls(**given)
        check_limit("--steps", options.steps or 0, MAX_STEPS, "steps")
        check_limit("--batch-size", options.batch_size or 0, MAX_BATCH_SIZE, "dialogues")
        check_limit("--lora-rank", options.lora_rank or 0, MAX_LORA_RANK, "dimensions")
        check_limit(
            "--validate", options.validation_dialogues, MAX_VALIDATION_DIALOGUES, "dialogues"
        )
        if options.learning_rate is not None and not 0 < options.learning_rate < 1:
            raise UABenchError("--learning-rate must lie between 0 and 1.")
        return options

    def schedule(self, default: Schedule, processes: int) -> Schedule:
        names = {field.name for field in fields(Schedule)}
        schedule = replace(default, **self.model_dump(include=names, exclude_none=True))
        if schedule.batch_size < processes:
            raise UABenchError(
                f"--batch-size must give each of the {processes} processes a dialogue."
            )
        return schedule
