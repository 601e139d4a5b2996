"""Planning: every record's labels and parameters, as a table, with no audio."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from uabench_hf.acoustics.channel import gain_db
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.ship_source import ShipSource
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus, Realization, SoundSource
from uabench_hf.dataset_scripts.synthetic.questions import TEMPLATE_COUNT, reference_explanation
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.dialogue_columns import STRATA, label_cells
from uabench_hf.taxonomy import Leaf

PARAMETER_DTYPES = {
    "subband": "int64",
    "bandwidth_hz": "float64",
    "source_parameters": "string",
    "engine": "string",
    "profile": "string",
    "seabed": "string",
    "source_depth_m": "float64",
    "receiver_depth_m": "float64",
    "water_depth_m": "float64",
    "range_m": "float64",
    "arrivals": "int64",
    "onset_s": "float64",
    "radial_speed_mps": "float64",
    "wind_mps": "float64",
    "shipping": "float64",
}
# Questions wait as a template number: spelled out, they would be most of the plan's memory.
_PLAN_DTYPES = {
    **dict.fromkeys(("id", "source_id", "explanation"), "string"),
    **dict.fromkeys(("l1", "l2", "l3", "frames", "template"), "int64"),
    **dict.fromkeys((*STRATA, "split_rank", "shuffle_rank"), "float64"),
    **PARAMETER_DTYPES,
}
PLAN_SCHEMA = pa.schema([(name, pa.type_for_alias(dtype)) for name, dtype in _PLAN_DTYPES.items()])

_SOURCES_AT_ONCE = 64
_COMPACT_JSON = json.JSONEncoder(default=vars, separators=(",", ":"), check_circular=False)


def _source_cells(corpus: Corpus, source: SoundSource) -> dict[str, Any]:
    signal = source.signal
    cells = {
        "source_id": source.id,
        **label_cells(source.leaf),
        "subband": source.subband,
        "source_parameters": _COMPACT_JSON.encode(signal),
        "engine": corpus.engine,
        "split_rank": corpus.split_rank(source.id),
    }
    if isinstance(signal, ShipSource):
        return cells | {"tonal_ratio_db": signal.tonal_ratio_db}
    return cells | {
        "center_frequency_hz": signal.center_frequency_hz,
        "bandwidth_hz": signal.bandwidth_hz,
    }


def _channel_cells(corpus: Corpus, record: Realization) -> dict[str, Any]:
    source, environment = record.source, record.water.environment
    draws = Draws(corpus.seed, record.id, "dialogue")
    cells = {
        "id": record.id,
        "template": draws.integer(0, TEMPLATE_COUNT - 1),
        "explanation": reference_explanation(source.leaf, source.signal, draws),
        "shuffle_rank": draws.uniform(),
        "frames": record.frames,
        "duration_s": record.frames / SAMPLE_RATE_HZ,
        "profile": record.water.profile,
        "seabed": record.water.seabed,
        "source_depth_m": environment.source_depth_m,
        "receiver_depth_m": environment.receiver_depth_m,
        "water_depth_m": environment.depth_m[-1],
        "range_m": environment.range_m,
        "arrivals": len(record.responses[0].delay_s),
        "radial_speed_mps": record.radial_speed_mps,
    }
    if source.leaf.l1 == "active":
        cells["channel_gain_db"] = gain_db(record.responses[0], record.frames)
        cells["onset_s"] = record.onset_frames / SAMPLE_RATE_HZ
    if record.ambience:
        cells |= {
            name: getattr(record.ambience, name) for name in ("snr_db", "wind_mps", "shipping")
        }
    return cells


def record_cells(corpus: Corpus, record: Realization) -> dict[str, Any]:
    return _source_cells(corpus, record.source) | _channel_cells(corpus, record)


def plan_rows(corpus: Corpus, leaf: Leaf, numbers: range) -> Iterator[dict[str, Any]]:
    """Yield a row for each usable channel of these sources."""
    for start in range(0, len(numbers), _SOURCES_AT_ONCE):
        records = corpus.realizations(leaf, *numbers[start : start + _SOURCES_AT_ONCE])
        sources = {record.source.id: record.source for record in records}
        shared = {name: _source_cells(corpus, source) for name, source in sources.items()}
        yield from (shared[record.source.id] | _channel_cells(corpus, record) for record in records)
