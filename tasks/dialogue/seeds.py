"""One run with several seeds. A chat model samples by each; a classifier is fitted with each."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from uabench_hf.errors import UABenchError
from uabench_hf.model import Dialogue, Model
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.tasks.dialogue.conversation import end_batch


class FitsBySeed:
    """Fitted classifiers, each of which answers the dialogues of its own seed."""

    def __init__(self, fits: Mapping[int, Model]) -> None:
        self._fits = fits

    def identity(self) -> dict[str, JsonValue]:
        return identity_of(next(iter(self._fits.values())))

    def end_batch(self) -> None:
        for fit in self._fits.values():
            end_batch(fit)

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        seed = dialogues[0].seed  # a batch has one
        assert seed is not None
        return self._fits[seed].reply(dialogues)


def identity_under_seeds(identity: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return a model's identity without the seed of its own, which the run's seeds replace."""
    kept = {key: value for key, value in identity.items() if key != "seed"}
    if isinstance(decoding := kept.get("decoding"), dict):
        if decoding.get("greedy") is True:
            raise UABenchError(
                f"{identity['name']} decodes greedily, so all --seeds would give the same replies. "
                "To sample, add -M temperature=0.7 or the like."
            )
        kept["decoding"] = {key: value for key, value in decoding.items() if key != "seed"}
    return kept
