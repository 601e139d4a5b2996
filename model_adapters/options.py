"""Checking the options that a model is given with `-M key=value`."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, JsonValue, model_validator

from uabench_hf import defaults
from uabench_hf.acoustics.draws import Draws
from uabench_hf.errors import unknown_name, validating
from uabench_hf.model import Dialogue

MAX_BATCH_SIZE = 4096

Options = TypeVar("Options", bound=BaseModel)


class SamplingOptions(BaseModel):
    temperature: float = Field(0, ge=0, le=100)
    """0 is greedy decoding, the paper's."""
    top_p: float = Field(1, gt=0, le=1)
    seed: int = Field(defaults.SEED, ge=0)

    @model_validator(mode="after")
    def _sampling_is_used(self) -> Self:
        for name in ("seed", "top_p"):
            if name in self.model_fields_set and not self.temperature:
                raise ValueError(f"greedy decoding uses no {name}. To sample, give a temperature")
        return self

    def decoding(self) -> dict[str, JsonValue]:
        """Return the entry for a model's identity."""
        if not self.temperature:
            return {"greedy": True}
        nucleus = {"top_p": self.top_p} if self.top_p < 1 else {}
        return {"greedy": False, "temperature": self.temperature, "seed": self.seed, **nucleus}

    def seed_for(self, dialogue: Dialogue) -> int:
        """Give each reply its own seed, so that it depends on neither its batch nor the order."""
        seed = self.seed if dialogue.seed is None else dialogue.seed
        return Draws("sampling", seed, dialogue.key, dialogue.turn).integer(0, 2**31 - 1)


class EncoderOptions(BaseModel):
    """Those of a probe's hf: encoder."""

    layer: int | None = None
    dtype: Literal["float32", "bfloat16"] = "float32"
    """Of the products. The weights stay in float32."""
    image_size: int | None = Field(None, ge=32, le=1024)

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in values.items() if name in cls.model_fields}
        return parse_options(cls, own, "probe")


def parse_options(schema: type[Options], given: Mapping[str, Any], model_kind: str) -> Options:
    for name in given:
        if name not in schema.model_fields:
            raise unknown_name(f"option of {model_kind} models", name, schema.model_fields)
    with validating("A model option"):
        return schema.model_validate(given)
