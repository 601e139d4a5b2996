"""The families of transformers models that a probe can read: what each is given, and its pooling.

Audio models get their own feature extractor and sample rate. Image models get the log-mel
spectrogram. Where a layer has a frequency axis, it is kept: it says where a line lies.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import soxr
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from uabench_hf.acoustics.logmel import log_mel, without_dc
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import segments_of
from uabench_hf.model_adapters.encoders.layers import hidden_layers
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint

_MOST_VALUES = 3072
_SHORTEST_PIECE_SAMPLES = SAMPLE_RATE_HZ // 2
_MEL_CENTRE_DB, _MEL_SPREAD_DB = -40.0, 15.0
_USUAL_IMAGE_SIZE = 224


class Reader(ABC):
    """How one family hears a clip: in pieces, each of which gives a row of values."""

    default_depth = 0.25
    """Early layers describe sound; late ones, the words or objects of the model's own task."""
    pieces_per_thread = 4
    """In one pass on a CPU. More would not stay in its cache."""

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        self.network = model

    @abstractmethod
    def pieces(self, clip: Audio) -> Audio:
        """Return (n, samples): parts of a clip, of a length that the model can take."""

    @abstractmethod
    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]: ...

    @abstractmethod
    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        """Return (n, values) for a layer's output."""

    def layers(self, inputs: Mapping[str, Tensor]) -> list[nn.Module]:
        return hidden_layers(self.network, inputs)

    def stretch_to(self, image_size: int) -> None:
        raise UABenchError(
            "-M image_size is for image models whose spectrogram is stretched to a square, such "
            f"as DINOv2. A {self.network.config.model_type} model takes none."
        )


def _by_frequency(grid: Tensor) -> Tensor:
    """Average (n, channels, frequencies, times) over time, and over as few bands as will fit."""
    bands = max(1, min(grid.shape[2], _MOST_VALUES // grid.shape[1]))
    return functional.adaptive_avg_pool2d(grid, (bands, 1)).flatten(1)


def _as_square(tokens: Tensor) -> Tensor:
    """Return (n, channels, rows, columns) for any class tokens followed by a square of patches."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))


class _Convolutional(Reader):
    """An image backbone that takes a picture of any size."""

    default_depth = 0.75

    def pieces(self, clip: Audio) -> Audio:
        return segments_of(clip)

    def _picture(self, pieces: Audio) -> Tensor:
        mel = (log_mel(without_dc(pieces)) - _MEL_CENTRE_DB) / _MEL_SPREAD_DB
        return torch.from_numpy(mel)[:, None]

    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]:
        pixels = self._picture(pieces).expand(-1, self.network.config.num_channels, -1, -1)
        return {"pixel_values": pixels.clone(memory_format=torch.channels_last)}

    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        return _by_frequency(_as_square(output) if output.ndim == 3 else output)


class _ResNet(_Convolutional):
    """It is rewritten to give the same values, but for rounding, with less work."""

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        for block in list(model.modules()):
            if hasattr(block, "normalization"):
                block.convolution = fuse_conv_bn_eval(block.convolution, block.normalization)
                block.normalization = nn.Identity()
            if isinstance(block, nn.ReLU):
                block.inplace = True
        # Summed filters respond to one channel as the original ones do to a grey picture.
        stem = model.embedder.embedder.convolution
        stem.weight = nn.Parameter(stem.weight.detach().sum(dim=1, keepdim=True))
        stem.in_channels = model.embedder.num_channels = model.config.num_channels = 1
        model.to(memory_format=torch.channels_last)


class _Square(_Convolutional):
    """An image backbone whose patches or positions are those of one size of picture."""

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        self.stretch_to(getattr(model.config, "image_size", _USUAL_IMAGE_SIZE))

    def stretch_to(self, image_size: int) -> None:
        self._size = image_size

    def _picture(self, pieces: Audio) -> Tensor:
        return functional.interpolate(super()._picture(pieces), self._size, mode="bilinear")


class _VitMae(_Square):
    """Even in eval mode it would hide most patches, and shuffle the rest by random noise."""

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        model.config.mask_ratio = 0.0

    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]:
        in_order = torch.arange(float(self.network.embeddings.patch_embeddings.num_patches))
        return {**super().inputs(pieces), "noise": in_order.expand(len(pieces), -1)}


class _Frames(Reader):
    """An audio model whose layers give a row for each frame."""

    longest_piece_s = 10.0

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(
            checkpoint.source, trust_remote_code=False, **checkpoint.revision
        )

    def pieces(self, clip: Audio) -> Audio:
        clip = np.pad(without_dc(clip), (0, max(0, _SHORTEST_PIECE_SAMPLES - len(clip))))
        count = math.ceil(len(clip) / (self.longest_piece_s * SAMPLE_RATE_HZ))
        return clip[: len(clip) // count * count].reshape(count, -1)

    def _extracted(self, pieces: Audio, **options: Any) -> Any:
        rate_hz, waves = self.extractor.sampling_rate, list(pieces)
        if rate_hz != SAMPLE_RATE_HZ:
            waves = [soxr.resample(wave, SAMPLE_RATE_HZ, rate_hz) for wave in waves]
        return self.extractor(waves, sampling_rate=rate_hz, return_tensors="pt", **options)

    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]:
        return self._extracted(pieces)

    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        return torch.cat([output.mean(dim=1), output.std(dim=1)], dim=1)


class _Waveform(_Frames):
    """wav2vec2 and its kin, whose first convolution makes a hundred values of each sample."""

    pieces_per_thread = 1

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        for block in model.feature_extractor.conv_layers:
            block.conv = _RowConvolution(block.conv)


class _Parakeet(_Frames):
    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(getattr(model, "encoder", model), checkpoint)


class _RowConvolution(nn.Module):
    """A 1-D convolution done on a picture of one row, for which torch has a faster layout."""

    def __init__(self, plain: nn.Conv1d) -> None:
        super().__init__()
        self.stride, self.padding, self.bias = plain.stride, plain.padding, plain.bias
        weight = plain.weight.detach()[:, :, None]
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last))

    def forward(self, signals: Tensor) -> Tensor:
        stride, padding = (1, *self.stride), (0, *self.padding)
        rows = functional.conv2d(signals[:, :, None], self.weight, self.bias, stride, padding)
        return rows[:, :, 0]


class _Whisper(_Frames):
    """It hears the clip at its own length. Padded to 30 s, a 3 s clip would be mostly silence."""

    pieces_per_thread = 8

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model.get_encoder(), checkpoint)
        self.longest_piece_s = self.extractor.chunk_length
        self.network.conv1 = _RowConvolution(self.network.conv1)
        self.network.conv2 = _RowConvolution(self.network.conv2)
        self._positions = self.network.embed_positions.weight

    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]:
        features = self._extracted(pieces, padding="longest")["input_features"]
        count = self.network.config.max_source_positions = features.shape[2] // 2
        self.network.embed_positions = nn.Embedding.from_pretrained(self._positions[:count])
        return {"input_features": features[:, :, : 2 * count]}


class _Encodec(_Frames):
    """It gives no hidden states. Its layers are taken to end where the frame rate falls."""

    default_depth = 1.0
    """A codec's last layer still describes the sound."""

    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        if model.config.audio_channels != 1 or model.config.chunk_length_s:
            raise UABenchError(
                f"{checkpoint.name} takes stereo audio, or takes it in chunks. A probe reads a "
                "mono Encodec, such as facebook/encodec_24khz."
            )
        super().__init__(model, checkpoint)

    def layers(self, inputs: Mapping[str, Tensor]) -> list[nn.Module]:
        stem, *rest = self.network.encoder.layers
        return [layer for layer in rest if type(layer) is type(stem)]

    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        return super().pooled(output.transpose(1, 2), piece_s)


class _Ast(_Frames):
    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(model, checkpoint)
        self.longest_piece_s = model.config.max_length / 100  # its frames are 10 ms apart

    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        bands, times = self.network.embeddings.get_shape(self.network.config)
        grid = output[:, 2:].transpose(1, 2).unflatten(2, (bands, times))
        filled = piece_s / self.longest_piece_s  # the rest is padding
        return _by_frequency(grid[..., : max(1, int(filled * times))])


class _Clap(_Frames):
    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        super().__init__(getattr(model, "audio_model", model), checkpoint)
        self.longest_piece_s = self.extractor.max_length_s  # beyond it, it would crop at random

    def inputs(self, pieces: Audio) -> Mapping[str, Tensor]:
        # By default a short clip ends in silence, and one of every batch is marked as too long.
        given = self._extracted(pieces, padding="repeat")
        is_longer = torch.zeros_like(given["is_longer"])
        return {"input_features": given["input_features"].float(), "is_longer": is_longer}

    def pooled(self, output: Tensor, piece_s: float) -> Tensor:
        # Its picture is square: the spectrogram is cut in time, and the parts are stacked.
        parts = self.network.audio_encoder.freq_ratio
        return _by_frequency(_as_square(output).unflatten(2, (parts, -1)).mean(dim=2))


_MODEL_TYPES: dict[type[Reader], tuple[str, ...]] = {
    _Whisper: ("whisper",),
    _Frames: ("wav2vec2-bert",),
    _Waveform: (
        "wav2vec2",
        "wav2vec2-conformer",
        "hubert",
        "wavlm",
        "data2vec-audio",
        "sew",
        "sew-d",
        "unispeech",
        "unispeech-sat",
    ),
    _Parakeet: ("parakeet_ctc", "parakeet_rnnt", "parakeet_tdt", "parakeet_encoder"),
    _Encodec: ("encodec",),
    _Ast: ("audio-spectrogram-transformer",),
    _Clap: ("clap", "clap_audio_model"),
    _ResNet: ("resnet",),
    _Convolutional: (
        "bit",
        "convnext",
        "convnextv2",
        "cvt",
        "dinov3_convnext",
        "efficientnet",
        "mobilenet_v1",
        "mobilenet_v2",
        "mobilevitv2",
        "regnet",
    ),
    _Square: (
        "vit",
        "vit_msn",
        "beit",
        "clip_vision_model",
        "data2vec-vision",
        "deit",
        "dinov2",
        "dinov2_with_registers",
        "dinov3_vit",
        "ijepa",
        "levit",
        "mobilevit",
        "segformer",
        "siglip_vision_model",
        "swin",
        "swinv2",
    ),
    _VitMae: ("vit_mae",),
}
READERS = {name: reader for reader, names in _MODEL_TYPES.items() for name in names}
"""By the `model_type` in a checkpoint's config.json."""

_VERSIONS = dict.fromkeys(
    ["data2vec-audio", "encodec", "vit_mae", *_MODEL_TYPES[_Parakeet], *_MODEL_TYPES[_Clap]], 2
)


def version_of(model_type: str) -> int:
    """It rises when a family's values change, so that no probe or cache is used with others."""
    return _VERSIONS.get(model_type, 1)
