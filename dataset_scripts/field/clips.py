"""Making a field config's clips, and their rows."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from uabench_hf.acoustics.ambient import with_noise
from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.channel import gain_db
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.ship_source import ShipSource
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.field.plan import PlannedRecord
from uabench_hf.dataset_scripts.field.stretches import joined
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.dataset_scripts.synthetic.questions import questions, reference_explanation
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.dialogue_columns import label_cells
from uabench_hf.store.shards import Row, audio_cell
from uabench_hf.store.ship_segments import segment_batches
from uabench_hf.taxonomy import Taxonomy

LEVEL_DBFS = -30
"""Every clip's RMS level. It leaves room for the peaks of a short pulse."""
EXTRA_DTYPES = {
    "first_segment_id": "string",
    "library_label": "string",
    "bandwidth_hz": "float64",
    "onset_s": "float64",
}

_LARGEST_SAMPLE = 1 - 2.0**-23
_LEVELLING_ROUNDS = 20
# Nobody has described the real clips, so their reference explanation claims no cue.
_PASSIVE_EXPLANATION = "This is radiated noise, namely the sound of a craft under way."


def levelled(clip: Audio) -> Audio:
    """Return the clip at the common RMS level. A peak past full scale is clipped."""
    for _ in range(_LEVELLING_ROUNDS):
        clip = clip * np.float32(10 ** (LEVEL_DBFS / 20) / clip.std(dtype=np.float64))
        if np.abs(clip).max() <= _LARGEST_SAMPLE:
            break
        clip = clip.clip(-_LARGEST_SAMPLE, _LARGEST_SAMPLE)
    return clip


def _mixed(
    corpus: Corpus, record: PlannedRecord, number: int, background: Audio
) -> tuple[Audio, str, dict[str, float]]:
    """Return the signal in its background, its reference explanation, and its columns."""
    heard = corpus.realize(corpus.source(record.leaf, number), 0)
    if heard is None:
        raise UABenchError(f"No sound of {record.id} gets through. Choose another --seed.")
    signal, ambience = heard.source.signal, heard.ambience
    assert ambience and not isinstance(signal, ShipSource)  # by the recipe and the leaf
    noise = fft.rfft(background)
    clip = with_noise(
        corpus.received(heard), noise, ambience.snr_db, ambience.band_hz, signal.frames
    )
    draws = Draws(corpus.seed, record.id, "explanation")
    cells = {
        "snr_db": ambience.snr_db,
        "center_frequency_hz": signal.center_frequency_hz,
        "bandwidth_hz": signal.bandwidth_hz,
        "channel_gain_db": gain_db(heard.responses[0], heard.frames),
        "onset_s": heard.onset_frames / SAMPLE_RATE_HZ,
    }
    return clip, reference_explanation(record.leaf, signal, draws), cells


def field_rows(
    ships: StoredConfig, corpus: Corpus, taxonomy: Taxonomy, records: Sequence[PlannedRecord]
) -> Iterator[Row]:
    """Yield the rows of these records, which are of one split."""
    first = records[0].real
    count = len(first.ids)
    rows = [record.real.first_row + step for record in records for step in range(count)]
    batches = segment_batches(ships, first.split, rows, batch_size=count)
    for record, real in zip(records, map(joined, batches), strict=True):
        if np.ptp(real) == 0:
            continue  # a dropout can be brought to no level
        clip, explanation = levelled(real - real.mean()), _PASSIVE_EXPLANATION
        signal_cells: dict[str, float] = {}
        if record.source_number is not None:
            mixed, explanation, signal_cells = _mixed(corpus, record, record.source_number, clip)
            clip = levelled(mixed - mixed.mean())
        yield {
            "id": record.id,
            "source_id": record.real.group,
            # 24 bits: real spectra fall so steeply that 16 could bury a weak, high signal.
            "audio": audio_cell(record.id.replace("/", "_"), encode_flac(clip, bits=24)),
            **label_cells(record.leaf, taxonomy),
            "questions": questions(record.leaf.l1, record.template, taxonomy),
            "answers": [*taxonomy.letters(record.leaf), explanation],
            "frames": len(clip),
            "duration_s": len(clip) / SAMPLE_RATE_HZ,
            "first_segment_id": record.real.ids[0],
            "library_label": record.real.label,
            **signal_cells,
        }
