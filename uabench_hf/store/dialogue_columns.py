"""The columns that every dialogue config has, and the taxonomy that its labels number."""

from collections.abc import Mapping

import pyarrow as pa
from pydantic import TypeAdapter

from uabench_hf.errors import UABenchError, validating
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.taxonomy import L1_NAMES, L2_NAMES, UA_BENCH, Leaf, Taxonomy

STRATA = ("duration_s", "center_frequency_hz", "channel_gain_db", "tonal_ratio_db", "snr_db")
"""Null where they do not apply. Runs copy them, so that reports need no dataset."""


def dialogue_schema(
    with_audio: bool, extra_dtypes: Mapping[str, str], taxonomy: Taxonomy = UA_BENCH
) -> pa.Schema:
    from datasets import Audio, ClassLabel, Features, List, Value

    audio = {"audio": Audio(sampling_rate=SAMPLE_RATE_HZ, decode=False)} if with_audio else {}
    return Features(
        {
            "id": Value("string"),
            "source_id": Value("string"),
            **audio,
            "l1": ClassLabel(names=list(L1_NAMES)),
            "l2": ClassLabel(names=list(L2_NAMES)),
            "l3": ClassLabel(names=list(taxonomy.names)),
            "questions": List(Value("string")),
            "answers": List(Value("string")),
            "frames": Value("int64"),
            **{name: Value("float64") for name in STRATA},
            **{name: Value(dtype) for name, dtype in extra_dtypes.items()},
        }
    ).arrow_schema


def label_cells(leaf: Leaf, taxonomy: Taxonomy = UA_BENCH) -> dict[str, int]:
    return {
        "l1": L1_NAMES.index(leaf.l1),
        "l2": L2_NAMES.index(leaf.l2),
        "l3": taxonomy.names.index(leaf.name),
    }


def taxonomy_of(info: ConfigInfo) -> Taxonomy:
    """Return the taxonomy in a config's settings. An absent one means UA-Bench's."""
    taxonomy = UA_BENCH
    if "taxonomy" in info.settings:
        with validating(f"The taxonomy of {info.name}"):
            taxonomy = TypeAdapter(Taxonomy).validate_python(info.settings["taxonomy"])
    if tuple(info.classes) != taxonomy.names:
        raise UABenchError(
            f"The classes of {info.name} are not the leaves of its taxonomy, so its labels cannot "
            "be read. Build or import it again."
        )
    return taxonomy


def is_field(info: ConfigInfo) -> bool:
    """Whether `build field` made this config from a ship config."""
    return "field" in info.settings
