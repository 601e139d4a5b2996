"""What an assessment keeps for its report: mean spectra, and the clips of the worst mistakes."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.logmel import without_dc
from uabench_hf.files import write_json
from uabench_hf.grouping import by_key
from uabench_hf.model_adapters.classifiers.card import mean_spectrum_db
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.store.run_clips import keep_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.classification.sources import Sources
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


def write_spectra(run: RunFolder, sources: Sources, models: Mapping[str, TrainedModel]) -> None:
    if (run.path / SPECTRA_FILE).exists():
        return
    clips = sources.audio.clips(sources.segments)
    dc_choices = {model.card.remove_dc for model in models.values()}
    yours = {dc: mean_spectrum_db(clips, sources.front_end, dc) for dc in dc_choices}
    pairs = {
        name: SpectrumPair(yours=yours[model.card.remove_dc], training=model.card.mean_spectrum_db)
        for name, model in models.items()
    }
    classes = {
        label: mean_spectrum_db(sources.audio.clips(own), sources.front_end)
        for label, own in sorted(by_key(sources.segments, lambda each: each.label).items())
    }
    write_json(run.path / SPECTRA_FILE, Spectra(classes=classes, models=pairs).model_dump())


def keep_mistakes(run: RunFolder, sources: Sources) -> None:
    rows = {(row["config"], row["id"]): row for row in worst_mistakes(run)}
    chosen = [each for each in sources.segments if (each.config, each.id) in rows]
    clips = first_pieces(sources.audio.clips(chosen), sources.front_end)
    for segment, clip in zip(chosen, clips, strict=True):
        # Without its offset, and louder: a hydrophone's signal is too quiet to play.
        samples = without_dc(clip)
        audible = samples * (0.5 / max(float(np.abs(samples).max()), 1e-12))
        keep_clip(run, clip_name(run, rows[segment.config, segment.id]), encode_flac(audible))


def clip_name(run: RunFolder, row: AnswerRow) -> str:
    """Two configs may use one id."""
    return row["id"] if row["config"] == run.info.config else f"{row['config']}/{row['id']}"
