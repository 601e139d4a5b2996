"""What every saved ship classifier records about itself, readable without torch."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.acoustics.logmel import log_mel, without_dc
from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError
from uabench_hf.files import write_atomically
from uabench_hf.model_adapters.encoders.base import segments_of
from uabench_hf.model_adapters.encoders.clips import LazyClips
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.store import upgrade

FORMAT_VERSION = 2
WEIGHTS_FILE = "model.safetensors"

_METADATA_KEY = "uabench"
_DIGEST_KEY = "uabench_sha256"
_SPECTRUM_CLIPS = 128


class Part(BaseModel):
    kind: Literal["acoustic", "hf", "own"]
    identity: dict[str, Any]
    response: list[float] = []
    """What a user's class makes of test signals, which shows later whether it has changed."""


class ClassifierCard(BaseModel):
    format_version: int = FORMAT_VERSION
    family: str
    classes: list[str]
    """In the order of the scores. A class without training segments is not among them."""
    front_end: dict[str, Any]
    remove_dc: bool = True
    keeps_dc_elsewhere: bool = True
    """If not, a DC offset is kept only in audio of the cross-dataset paper's libraries."""
    mean_db: float = 0.0
    deviation_db: float = 1.0
    mean_spectrum_db: list[float] = []
    """Of the training data, by mel band."""
    own_band_spectrum_db: list[float] = []
    """If its sample rate is not 16 kHz: the same, with the mel bands spread over its own band."""
    parts: list[Part] = []
    """What else is needed to load it: a probe's encoders, or a user's class."""

    def standardise(self, features: Floats) -> Floats:
        return (features - self.mean_db) / self.deviation_db


def mean_spectrum_db(
    clips: Sequence[Audio], front_end: FrontEnd, remove_dc: bool = True
) -> list[float]:
    """Return the mean log-mel spectrum of a sample of the clips."""
    sample = Draws("mean spectrum").sample(len(clips), _SPECTRUM_CLIPS).tolist()
    pieces = first_pieces(clips, front_end)
    segments = np.stack([segments_of(pieces[at])[0] for at in sample])  # a dialogue's are uneven
    features = log_mel(without_dc(segments) if remove_dc else segments)
    return features.mean(axis=(0, 2), dtype=np.float64).round(3).tolist()


def own_band_spectrum_db(clips: Sequence[Audio]) -> list[float]:
    """Return that spectrum of clips of any sample rate, as if they were played at 16 kHz."""
    return mean_spectrum_db(LazyClips(lambda clip: segments_of(clip)[0], clips), PAPER_FRONT_END)


def write_weights(folder: Path, card: ClassifierCard, tensors: Mapping[str, Floats]) -> None:
    """Write the file that marks a model as finished, so it comes last."""
    plain = {name: np.require(tensor, requirements="C") for name, tensor in tensors.items()}
    metadata = {"format": "pt", _METADATA_KEY: card.model_dump_json()}
    metadata[_DIGEST_KEY] = _tensors_sha256(plain)
    # Through bytes, since safetensors' own writer hides a full disk's errno.
    write_atomically(folder / WEIGHTS_FILE, save(plain, metadata))


def _tensors_sha256(tensors: Mapping[str, Floats]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def damaged_model(folder: Path, cause: object) -> UABenchError:
    return UABenchError(
        f"The model in {folder} is damaged: {cause!s:.200}. Delete {folder / WEIGHTS_FILE}, and "
        "repeat the command that trained it."
    )


def read_weights(folder: Path) -> dict[str, Floats]:
    with safe_open(upgrade.weights_path(folder / WEIGHTS_FILE), "numpy") as stored:
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        digest = (stored.metadata() or {}).get(_DIGEST_KEY)
    if digest not in (None, _tensors_sha256(tensors)):
        raise damaged_model(folder, "its weights do not match their checksum")
    return tensors


def read_card(folder: Path) -> ClassifierCard:
    path = folder / WEIGHTS_FILE
    try:
        with safe_open(path, "numpy") as weights:
            text = (weights.metadata() or {}).get(_METADATA_KEY, "")
        card = ClassifierCard.model_validate(upgrade.model_card(json.loads(text), path))
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise damaged_model(folder, f"it is not a model that uabench saved ({error})") from None
    if card.format_version > FORMAT_VERSION:
        raise UABenchError(f"{path} comes from a newer release. Upgrade uabench-hf.")
    return card
