"""What an assessment keeps for its report: mean spectra, and the clips of the worst mistakes."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.logmel import without_dc
from uabench_hf.files import write_json
from uabench_hf.model_adapters.classifiers.card import mean_spectrum_db
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_clips import keep_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.clips import SegmentClips
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.ship_noise.scores.assessment import worst_mistakes
from uabench_hf.tasks.ship_noise.trained import TrainedModel

SPECTRA_FILE = "spectra.json"


class SpectrumPair(BaseModel):
    yours: list[float]
    training: list[float]


class Spectra(BaseModel):
    """Mean log-mel spectra in dB, each of a sample of segments."""

    classes: dict[str, list[float]]
    models: dict[str, SpectrumPair]


def class_spectra(config: StoredConfig, segments: Sequence[Segment]) -> dict[str, list[float]]:
    return {
        label: mean_spectrum_db(SegmentClips(config, [s for s in segments if s.label == label]))
        for label in sorted({segment.label for segment in segments})
    }


def write_spectra(
    run: RunFolder,
    config: StoredConfig,
    segments: Sequence[Segment],
    models: Mapping[str, TrainedModel],
) -> None:
    if (run.path / SPECTRA_FILE).exists():
        return
    clips = SegmentClips(config, segments)
    yours = {dc: mean_spectrum_db(clips, dc) for dc in {m.card.remove_dc for m in models.values()}}
    pairs = {
        name: SpectrumPair(yours=yours[model.card.remove_dc], training=model.card.mean_spectrum_db)
        for name, model in models.items()
    }
    spectra = Spectra(classes=class_spectra(config, segments), models=pairs)
    write_json(run.path / SPECTRA_FILE, spectra.model_dump())


def keep_mistakes(run: RunFolder, config: StoredConfig, segments: Sequence[Segment]) -> None:
    wanted = {row["id"] for row in worst_mistakes(run)}
    chosen = [segment for segment in segments if segment.id in wanted]
    for segment, clip in zip(chosen, SegmentClips(config, chosen), strict=True):
        # Without its offset, and louder: a hydrophone's signal is too quiet to play.
        samples = without_dc(clip)
        audible = samples * (0.5 / max(float(np.abs(samples).max()), 1e-12))
        keep_clip(run, segment.id, encode_flac(audible))
