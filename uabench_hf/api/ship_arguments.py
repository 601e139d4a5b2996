"""Reading the arguments that the ship functions share."""

from collections.abc import Iterable, Mapping
from typing import Any

from uabench_hf.errors import UABenchError
from uabench_hf.model import Classifier, Encoder
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.registry import is_built_in_encoder, load_classifier

MAX_NUMBERS = 100

ModelArgument = str | Classifier | Encoder | list[Any]
"""A name as on the command line, an object, or a list of encoders to join in one probe."""
Options = Mapping[str, Any] | None


def number_list(
    numbers: int | str | Iterable[int], flag: str, example: str, least: int = 0
) -> list[int]:
    if isinstance(numbers, str):
        words = numbers.replace(",", " ").split()
    else:
        words = [str(each) for each in (numbers if isinstance(numbers, Iterable) else [numbers])]
    are_whole = all(word.isascii() and word.isdigit() and len(word) < 10 for word in words)
    if not 0 < len(words) <= MAX_NUMBERS or not are_whole or min(map(int, words)) < least:
        raise UABenchError(
            f"{flag} takes 1 to {MAX_NUMBERS} whole numbers from {least}, of up to nine digits, "
            f"such as {example}, not {numbers!r:.80}."
        )
    return list(dict.fromkeys(map(int, words)))


def seed_list(seeds: int | str | Iterable[int]) -> list[int]:
    return number_list(seeds, "--seeds", "42,43,44")


def named_again(models: ModelArgument | None, options: Options) -> list[KnownClassifier]:
    """Load the user's own classes that stored runs need. Of a list, any may serve any run."""
    every = [] if models is None else models if isinstance(models, list | tuple) else [models]
    if options and not every:
        raise UABenchError("Model options go with --model.")
    as_probes = (f"probe:{each}" if is_built_in_encoder(each) else each for each in every)
    return [load_classifier(model, options) for model in as_probes]
