"""`probe:ENCODER`: a linear classifier on the values of one frozen encoder, or of several."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.files import cache_folder, json_sha256, write_atomically
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.base import Description, Fingerprint, KnownClassifier
from uabench_hf.model_adapters.classifiers.card import Part, read_card
from uabench_hf.model_adapters.classifiers.linear import LinearClassifier
from uabench_hf.model_adapters.classifiers.own import changed_model, models_with_identity
from uabench_hf.model_adapters.classifiers.ridge import ReadRows, fit_ridge
from uabench_hf.model_adapters.encoders.acoustic import AcousticEncoder
from uabench_hf.model_adapters.encoders.base import KnownEncoder
from uabench_hf.model_adapters.encoders.own import OwnEncoder, has_response
from uabench_hf.model_adapters.options import EncoderOptions

VERSION = 1


class Probe(LinearClassifier):
    family = "probe"

    def __init__(
        self, encoders: Sequence[KnownEncoder], changed_options: Sequence[str] = ()
    ) -> None:
        super().__init__(encoders)
        self._changed_options = list(changed_options)

    @classmethod
    def for_saved(cls, folder: Path, named: Sequence[KnownClassifier]) -> "Probe":
        given = [each for model in named if isinstance(model, Probe) for each in model.encoders]
        return cls([_stored_encoder(part, folder, given) for part in read_card(folder).parts])

    def describe(self, classes: int) -> Description:
        title = "probe:" + "+".join(encoder.name for encoder in self.encoders)
        encoders = [encoder.identity() for encoder in self.encoders]
        identity = {"family": self.family, "version": VERSION, "encoders": encoders}
        return Description(title, identity, changed_options=self._changed_options)

    def fingerprint(self) -> Fingerprint:
        responses = {f"encoder {at}": each.response() for at, each in enumerate(self.encoders, 1)}
        return {name: response for name, response in responses.items() if response}

    def changes_since(self, fingerprint: Fingerprint) -> list[str]:
        stored = (fingerprint.get(f"encoder {at + 1}") for at in range(len(self.encoders)))
        return [
            f"what {encoder.name} makes of a test signal"
            for encoder, response in zip(self.encoders, stored, strict=True)
            if isinstance(response, list) and not has_response(encoder, response)
        ]

    def solve(self, read: ReadRows, train: Examples, seed: int) -> tuple[Floats, Floats]:
        self.card.parts = list(map(_part_of, self.encoders))
        linear = fit_ridge(read, train.labels, len(train.classes), train.groups, seed)
        return linear.weights, linear.offsets

    def restore(self, tensors: Mapping[str, Floats], folder: Path) -> None:
        stored = [_unnamed(part.identity) for part in self.card.parts]
        if stored != [_unnamed(encoder.identity()) for encoder in self.encoders]:
            names = "+".join(str(part.identity.get("name")) for part in self.card.parts)
            raise UABenchError(
                f"{folder} holds a probe on other encoders than this one's: {names}."
            )
        for encoder, part in zip(self.encoders, self.card.parts, strict=True):
            if not has_response(encoder, part.response):
                raise changed_model(encoder.name, folder)
        super().restore(tensors, folder)


def _unnamed(identity: Mapping[str, object]) -> dict[str, object]:
    """A local checkpoint is named after its folder, which may have been renamed."""
    return {key: value for key, value in identity.items() if key != "name"}


def _part_of(encoder: KnownEncoder) -> Part:
    kind: Literal["acoustic", "hf", "own"] = "hf"
    if isinstance(encoder, AcousticEncoder | OwnEncoder):
        kind = "own" if isinstance(encoder, OwnEncoder) else "acoustic"
    return Part(kind=kind, identity=encoder.identity(), response=encoder.response())


def _location_note(fingerprint: str) -> Path:
    """A run holds no local path, so this machine's cache remembers where a checkpoint lies."""
    return cache_folder("encoder-folders") / json_sha256(fingerprint)


def pretrained_encoder(
    name: str, options: EncoderOptions, revision: str | None = None
) -> KnownEncoder:
    require_extra("models", "torch", "transformers")
    from uabench_hf.model_adapters.encoders.pretrained import load_encoder
    from uabench_hf.model_adapters.hf.checkpoint import Checkpoint

    checkpoint = Checkpoint.find(name, revision)
    encoder = load_encoder(checkpoint, options)
    if checkpoint.commit is None:
        write_atomically(_location_note(encoder.identity()["weights"]), checkpoint.source)
    return encoder


def _stored_encoder(part: Part, folder: Path, named: Sequence[KnownEncoder]) -> KnownEncoder:
    identity = part.identity
    if part.kind == "own":
        own = {each: each.identity() for each in named if isinstance(each, OwnEncoder)}
        namesakes = models_with_identity(identity, own, folder)
        return next((each for each in namesakes if has_response(each, part.response)), namesakes[0])
    for each in named:
        if each.identity() == identity:
            return each
    encoder: KnownEncoder = AcousticEncoder()
    if part.kind == "hf":
        name, weights = identity.get("name"), identity.get("weights")
        options = EncoderOptions.among(identity)
        note = _location_note(str(weights))
        if identity.get("on_hub"):
            encoder = pretrained_encoder(str(name).removeprefix("hf:"), options, weights)
        elif note.exists() and Path(note.read_text("utf-8")).is_dir():
            encoder = pretrained_encoder(note.read_text("utf-8"), options)
            identity = identity | {"name": encoder.name}
        else:
            raise UABenchError(
                f"{folder} needs the local checkpoint {name}. Say where that is with "
                "--model probe:hf:FOLDER."
            )
    if encoder.identity() != identity:
        raise UABenchError(
            f"{folder} was fitted on another version of {encoder.name}. Train it again."
        )
    return encoder
