"""A transformers audio-classification checkpoint, as a classifier that is fitted already."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import soxr
from pydantic import BaseModel, ConfigDict, JsonValue

from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.model import SAMPLE_RATE_HZ, Examples
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.options import parse_options
from uabench_hf.model_adapters.pickles import with_safetensors

# wav2vec2 and its kin call their head a sequence classifier.
_HEADS = ("ForAudioClassification", "ForSequenceClassification")


class _CheckpointOptions(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    revision: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    device_map: str | None = None
    trust_remote_code: bool = False


class AudioClassifier:
    fitted_classes: list[str]
    """The checkpoint's labels, in the order of its scores."""

    def __init__(self, checkpoint: Checkpoint, given: Mapping[str, object]) -> None:
        import torch
        import transformers

        from uabench_hf.model_adapters.hf.loading import loading_errors
        from uabench_hf.model_adapters.hf.placement import default_device_map

        options = parse_options(_CheckpointOptions, given, "audio-classification")
        source = {**checkpoint.revision, "trust_remote_code": options.trust_remote_code}
        with loading_errors(checkpoint.name):
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
                checkpoint.source, **source
            )
            self._model, report = transformers.AutoModelForAudioClassification.from_pretrained(
                checkpoint.source,
                dtype=getattr(torch, options.dtype),
                device_map=options.device_map or default_device_map(),
                use_safetensors=True,
                output_loading_info=True,
                **source,
            )
        if missing := sorted(report["missing_keys"]):
            raise UABenchError(
                f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}."
            )
        labels = self._model.config.id2label
        self.fitted_classes = [str(labels[number]) for number in sorted(labels)]
        self._identity: dict[str, JsonValue] = {
            "name": checkpoint.name,
            "fingerprint": checkpoint.fingerprint(),
            "dtype": options.dtype,
        }

    def identity(self) -> dict[str, JsonValue]:
        return self._identity

    def fit(self, train: Examples, validation: Examples, seed: int) -> None:
        name = self._identity["name"]
        raise UABenchError(f"{name} is trained already. To fit on its features, use probe:hf:.")

    def _logits(self, clip: Audio) -> Floats:
        import torch

        rate_hz = self._extractor.sampling_rate
        if rate_hz != SAMPLE_RATE_HZ:
            clip = soxr.resample(clip, SAMPLE_RATE_HZ, rate_hz)
        inputs = self._extractor(clip, sampling_rate=rate_hz, return_tensors="pt")
        with torch.inference_mode():
            logits = self._model(**inputs.to(self._model.device, self._model.dtype)).logits
        return logits[0].float().cpu().numpy()

    def scores(self, clips: Sequence[Audio]) -> Floats:
        # One at a time: padding would change the scores of a model without an attention mask.
        scores = np.stack([self._logits(clip) for clip in clips])
        if np.isnan(scores).any():
            raise UABenchError(f"{self._identity['name']} gives NaN for a clip.")
        return scores


def load_audio_classifier(name: str, options: Mapping[str, object]) -> AudioClassifier | None:
    """Return the checkpoint as a classifier, or None if it is another kind of model."""
    require_extra("models", "torch", "transformers", "accelerate")
    revision = options.get("revision")
    checkpoint = Checkpoint.find(name, None if revision is None else str(revision))
    if checkpoint.training() or checkpoint.is_adapter:  # these may have no config.json
        return None
    if any(str(each).endswith(_HEADS) for each in checkpoint.config().get("architectures") or ()):
        return AudioClassifier(with_safetensors(checkpoint), options)
    return None
