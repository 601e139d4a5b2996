"""What the task passes to the model wrapper, and what `score` finds again in the logs."""

from pydantic import BaseModel, ConfigDict, Field

MODEL_IDENTITY_FIELD = "uabench_model"
SPLIT = "test"
CUT_METRIC = "cut_replies"
"""In a logged sample, whether each reply was cut. The logged replies are bare text."""


class TurnRequest(BaseModel):
    """It names the clip, since the harness keeps every request in memory and logs it."""

    model_config = ConfigDict(frozen=True)

    config: str
    digest: str
    id: str
    condition: str
    turn: int = Field(ge=1, le=2)
    system: str | None
