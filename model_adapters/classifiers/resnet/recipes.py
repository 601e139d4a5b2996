"""The cross-dataset paper's training recipes, and its class weights."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError, unknown_name, validating

MAX_EPOCHS = 10_000
MAX_BATCH_SIZE = 4096


class Recipe(BaseModel):
    """AdamW with cosine decay. The epoch with the best validation accuracy is kept."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    learning_rate: float = Field(gt=0)
    spec_augment: bool
    weighting: Literal["power", "effective"] = "power"
    alpha: float = Field(ge=0, le=4)
    """Power weighting: a class weighs its count to the power of minus alpha."""
    beta: float | None = Field(default=None, ge=0, lt=1)
    """Effective-number weighting. None picks the beta that matches square-root weights."""
    epochs: int = Field(default=30, ge=1, le=MAX_EPOCHS)
    patience: int = Field(default=10, ge=1)
    batch_size: int = Field(default=64, ge=2, le=MAX_BATCH_SIZE)
    """Over all processes together."""
    weight_decay: float = 1e-4
    epoch_batches: int | None = Field(default=None, ge=1)
    """Ends an epoch early, for a large library or a small budget."""

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude=None if self.epoch_batches else {"epoch_batches"})

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from those of the named recipe."""
        named = RECIPES[self.name].model_dump()
        return {key: value for key, value in self.model_dump().items() if value != named[key]}

    def class_weights(self, counts: Sequence[int]) -> Floats:
        if self.weighting == "power":
            return power_weights(counts, self.alpha)
        beta = matching_beta(counts) if self.beta is None else self.beta
        return effective_number_weights(counts, beta)


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(name="coarse", learning_rate=1e-3, spec_augment=False, alpha=0),
        Recipe(name="tuned", learning_rate=3e-4, spec_augment=True, alpha=1),
        Recipe(name="tuned-sqrt", learning_rate=3e-4, spec_augment=True, alpha=0.5),
    )
}


def resolve_recipe(name: str, **changes: Any) -> Recipe:
    """Return a named recipe with the changes that are not None."""
    if name not in RECIPES:
        raise unknown_name("recipe", name, RECIPES)
    given = {key: value for key, value in changes.items() if value is not None}
    if "beta" in given:
        given.setdefault("weighting", "effective")
    is_effective = given.get("weighting") == "effective"
    if ("alpha" if is_effective else "beta") in given:
        raise UABenchError("--alpha goes with power weighting, and --beta with effective.")
    with validating("The recipe"):
        return Recipe.model_validate(RECIPES[name].model_dump() | given)


def power_weights(counts: Sequence[int], alpha: float) -> Floats:
    """Return weights that average to one over the classes. Every count is positive."""
    weights = np.asarray(counts, dtype=np.float64) ** -alpha
    return weights / weights.mean()


def effective_number_weights(counts: Sequence[int], beta: float) -> Floats:
    weights = (1 - beta) / (1 - beta ** np.asarray(counts, dtype=np.float64))
    return weights / weights.mean()


def matching_beta(counts: Sequence[int]) -> float:
    """Return the beta at which the rarest class outweighs the commonest as under square roots."""
    from scipy.optimize import brentq  # slow to import, and every report imports this module

    fewest, most = min(counts), max(counts)
    if fewest == most:
        return 0.0

    def excess(beta: float) -> float:
        return (1 - beta**most) / (1 - beta**fewest) - (most / fewest) ** 0.5

    return float(brentq(excess, 0, 1 - 1e-3 / most))
