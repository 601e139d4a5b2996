"""`hf:NAME` as an encoder: one layer of a frozen transformers model, pooled over time."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.devices import default_device
from uabench_hf.model_adapters.encoders.base import MAX_VALUES, KnownEncoder
from uabench_hf.model_adapters.encoders.families import READERS, Reader, version_of
from uabench_hf.model_adapters.encoders.layers import multiply_with_onednn, output_of
from uabench_hf.model_adapters.guards import blaming, check_repeats, checked_rows
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.hf.loading import loading_errors
from uabench_hf.model_adapters.options import EncoderOptions
from uabench_hf.model_adapters.pickles import with_safetensors
from uabench_hf.model_adapters.quiet import quiet_transformers

_UNUSED_WEIGHTS = ("masked_spec_embed", "num_batches_tracked", "pooler", "decoder", "text_")


class _Layer:
    """One layer of a network, as a function of clips."""

    def __init__(self, name: str, reader: Reader, options: EncoderOptions) -> None:
        self._reader, self._device = reader, default_device()
        reader.network.to(self._device)
        if self._device.type == "cpu" and options.dtype == "float32":
            multiply_with_onednn(reader.network)
        silence = np.zeros(SAMPLE_RATE_HZ // 2, np.float32)
        with blaming(name, "its first pass"):
            layers = reader.layers(self._inputs(reader.pieces(silence)))
        if not layers:
            raise UABenchError(f"{name} gives no hidden states for a probe to read.")
        default = max(1, round(reader.default_depth * len(layers)))
        self.number = default if options.layer is None else options.layer
        if not 1 <= self.number <= len(layers):
            raise UABenchError(f"{name} has layers 1 to {len(layers)}, not {self.number}.")
        self._block = layers[self.number - 1]

    def _inputs(self, pieces: Audio) -> dict[str, Tensor]:
        return {name: each.to(self._device) for name, each in self._reader.inputs(pieces).items()}

    def _rows(self, pieces: Sequence[Audio], is_mixed: bool) -> Floats:
        inputs = self._inputs(np.stack(pieces))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=is_mixed):
            output = output_of(self._block, self._reader.network, inputs)
        return self._reader.pooled(output.cpu().float(), len(pieces[0]) / SAMPLE_RATE_HZ).numpy()

    def embed(self, clips: Sequence[Audio], is_mixed: bool = False) -> Floats:
        # Only pieces of one length share a pass, since padding would change their values.
        by_length: dict[int, list[tuple[int, Audio]]] = defaultdict(list)
        for at, clip in enumerate(clips):
            for piece in self._reader.pieces(clip):
                by_length[len(piece)].append((at, piece))
        is_cpu = self._device.type == "cpu"
        size = self._reader.pieces_per_thread * torch.get_num_threads() if is_cpu else len(clips)
        rows: list[list[Floats]] = [[] for _ in clips]
        for members in by_length.values():
            for start in range(0, len(members), size):
                owners, pieces = zip(*members[start : start + size], strict=True)
                for at, row in zip(owners, self._rows(pieces, is_mixed), strict=True):
                    rows[at].append(row)
        return np.stack([np.mean(own, axis=0) for own in rows])


class PretrainedEncoder(KnownEncoder):
    """A checkpoint's layer, behind the checks that a user's encoder gets."""

    batch_size = 16

    def __init__(self, checkpoint: Checkpoint, reader: Reader, options: EncoderOptions) -> None:
        self.name = f"hf:{checkpoint.name}"
        self._layer = _Layer(self.name, reader, options)
        self._is_mixed = options.dtype == "bfloat16"
        self._width: int | None = None
        self._identity = {
            "name": self.name,
            "on_hub": checkpoint.commit is not None,
            "weights": checkpoint.fingerprint(),
            "layer": self._layer.number,
            "version": version_of(checkpoint.config()["model_type"]),
            **options.model_dump(exclude={"layer"}, exclude_defaults=True),
        }

    def identity(self) -> dict[str, Any]:
        return dict(self._identity)

    def embed(self, clips: Sequence[Audio]) -> Floats:
        embed = partial(self._layer.embed, is_mixed=self._is_mixed)
        values = checked_rows(self.name, embed, clips, self._width)
        if self._width is None:
            check_limit(f"What {self.name} gives for a clip", values.shape[1], MAX_VALUES, "values")
            # On some devices, bfloat16's rounding depends on the batch.
            exact = self._layer.embed(clips) if self._is_mixed else values
            check_repeats(self.name, self._layer.embed, clips, exact)
        self._width = values.shape[1]
        return values


def _load_model(checkpoint: Checkpoint, model_type: str) -> Any:
    kind, options = transformers.AutoModel, {}
    if model_type == "clap_audio_model":  # with its projection or without; AutoModel knows neither
        kind, options = transformers.ClapAudioModel, {"key_mapping": {r"^audio_model\.": ""}}
    model, report = kind.from_pretrained(
        checkpoint.source,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        **options,
        **checkpoint.revision,
    )
    missing = [key for key in report["missing_keys"] if not any(u in key for u in _UNUSED_WEIGHTS)]
    if missing:
        raise UABenchError(f"{checkpoint.name} lacks weights, such as {min(missing)}.")
    return model.eval()


def load_encoder(checkpoint: Checkpoint, options: EncoderOptions) -> KnownEncoder:
    model_type = str(checkpoint.config().get("model_type", "nameless"))
    if model_type not in READERS:
        raise UABenchError(
            f"{checkpoint.name} is a {model_type:.40} model, which a probe cannot read. Wrap it in "
            "a class with embed(clips), as docs/ship-models.md shows, or choose one of these "
            f"types: {', '.join(sorted(READERS))}."
        )
    checkpoint = with_safetensors(checkpoint)
    with loading_errors(checkpoint.name), quiet_transformers():
        reader = READERS[model_type](_load_model(checkpoint, model_type), checkpoint)
        if options.image_size:
            reader.stretch_to(options.image_size)
        return PretrainedEncoder(checkpoint, reader, options)
