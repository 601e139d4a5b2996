"""`resnet`: the cross-dataset paper's baseline. Its recipes and history need no torch."""

import os
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from uabench_hf import defaults
from uabench_hf.errors import UABenchError, require_extra, unknown_name, validating
from uabench_hf.model_adapters.classifiers.resnet.recipes import resolve_recipe

if TYPE_CHECKING:
    from uabench_hf.model_adapters.classifiers.resnet.classifier import ResNetClassifier


class ResNetOptions(TypedDict, total=False):
    """The ResNet's options. One that is absent is left to the recipe.

    Args:
        backbone: the ResNet's starting weights: a transformers ResNet, as a Hub id or a folder.
        no_pretrained: start the ResNet from random weights, which needs no network.
        remove_dc: subtract each segment's mean even on the paper's four libraries, where the
            ResNet keeps it as the paper does.
        epochs: the ResNet's most epochs (the recipes have 30).
        epoch_batches: end each of the ResNet's epochs after this many batches.
        patience: stop the ResNet after this many epochs without a gain (the recipes have 10).
        batch_size: the ResNet's batch, over all processes (the recipes have 64).
        learning_rate: the ResNet's learning rate, in place of the recipe's.
        weighting: how the ResNet weighs classes: "power" or "effective".
        alpha: the power of the class weights: 0 is no weighting, and 1 is inverse frequency.
        beta: the parameter of effective-number class weights.
    """

    backbone: str | os.PathLike[str] | None
    no_pretrained: bool
    remove_dc: bool
    epochs: int | None
    epoch_batches: int | None
    patience: int | None
    batch_size: int | None
    learning_rate: float | None
    weighting: str | None
    alpha: float | None
    beta: float | None


def create(recipe: str = defaults.RECIPE, **given: Any) -> "ResNetClassifier":
    if unknown := given.keys() - ResNetOptions.__annotations__:
        known = ["recipe", *ResNetOptions.__annotations__]
        raise unknown_name("option of resnet models", min(unknown), known)
    with validating("A model option"):
        options: dict[str, Any] = {**TypeAdapter(ResNetOptions).validate_python(given)}
    backbone, is_random = options.pop("backbone", None), options.pop("no_pretrained", False)
    remove_dc = options.pop("remove_dc", None)
    resolved = resolve_recipe(recipe, **options)
    if is_random and backbone:
        raise UABenchError("Give --backbone or --no-pretrained, not both.")
    require_extra("models", "torch", "transformers", "accelerate")
    from uabench_hf.model_adapters.classifiers.resnet.classifier import ResNetClassifier

    start = None if is_random else str(backbone or defaults.BACKBONE)
    return ResNetClassifier(resolved, start, remove_dc)
