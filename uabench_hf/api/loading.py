"""`load`: a config as a `datasets` object whose audio decodes or renders itself."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from datasets import (
    Dataset,
    DatasetDict,
    Features,
    IterableDataset,
    IterableDatasetDict,
    NamedSplit,
    concatenate_datasets,
)

from uabench_hf.api.audio_features import DecodedAudio, LogMel, register_corpus
from uabench_hf.api.plain_export import origin_note
from uabench_hf.errors import UABenchError, unknown_name, with_keyword_errors
from uabench_hf.files import json_sha256
from uabench_hf.store.dataset_folder import Location, StoredConfig, open_config, open_folder
from uabench_hf.store.loading import (
    ShardRows,
    as_dataset,
    slices_of,
    stored_features,
    streamed_rows,
)
from uabench_hf.store.ship_segments import FEATURE_KINDS, check_paper_front_end, front_end_of


def _decoded_columns(config: StoredConfig, features: str | None, remove_dc: bool) -> Features:
    if config.info.kind != "ships" and (features or remove_dc):
        raise UABenchError(
            f"features and remove_dc are for ship configs, and {config.info.name} is not one."
        )
    rate_hz = front_end_of(config.info).sample_rate_hz
    columns = Features(audio=DecodedAudio(sampling_rate=rate_hz, remove_dc=remove_dc))
    if features is not None:
        if features not in FEATURE_KINDS:
            raise unknown_name("kind of features", features, FEATURE_KINDS)
        check_paper_front_end(config.info, "The log-mel feature")
        columns["logmel"] = LogMel(remove_dc=remove_dc)
    return columns


def _with_record_cells(rows: Dataset, config: StoredConfig, spec: str) -> Dataset:
    suffix = register_corpus(config.info)
    paths = pc.binary_join_element_wise(rows.data["id"].combine_chunks(), suffix, "")
    cells = pa.StructArray.from_arrays([pa.repeat(b"", len(rows)), paths], ["bytes", "path"])
    fingerprint = json_sha256([config.info.checksum, suffix, spec])[:16]
    return rows.add_column("audio", cells, new_fingerprint=fingerprint)


def _dataset(config: StoredConfig, spec: str, decoded: Features) -> Dataset:
    rows = as_dataset(config, slices_of(config, spec))
    if not config.info.has_audio:
        rows = _with_record_cells(rows, config, spec)
    if "logmel" in decoded:  # the same mapped bytes under a second name, not a copy
        clips = rows.select_columns("audio").rename_column("audio", "logmel")
        rows = concatenate_datasets([rows, clips], axis=1, split=rows.split)
    for name, feature in decoded.items():
        rows = rows.cast_column(name, feature)
    return rows


def _generate(
    config: StoredConfig, parts: Sequence[ShardRows], suffix: str | None, with_logmel: bool
) -> Iterator[dict[str, Any]]:
    for part in parts:
        for row in streamed_rows(config, part):
            if suffix:
                row["audio"] = {"bytes": b"", "path": row["id"] + suffix}
            if with_logmel:
                row["logmel"] = row["audio"]
            yield row


def _stream(config: StoredConfig, spec: str, decoded: Features) -> IterableDataset:
    slices = slices_of(config, spec)
    # Being a list, `parts` is what datasets shuffles, and shares out among workers.
    parts = [part for each in slices for part in each.parts]
    return IterableDataset.from_generator(
        _generate,
        features=Features({**stored_features(config, parts[0].shard), **decoded}),
        gen_kwargs={
            "config": config,
            "parts": parts,
            "suffix": None if config.info.has_audio else register_corpus(config.info),
            "with_logmel": "logmel" in decoded,
        },
        split=NamedSplit(slices[0].split),
    )


@with_keyword_errors
def load(
    config: str | None = None,
    split: str | None = None,
    *,
    data: Location = None,
    features: str | None = None,
    remove_dc: bool = False,
    streaming: bool = False,
) -> Dataset | DatasetDict | IterableDataset | IterableDatasetDict:
    """Load a config. Reading a row decodes its clip, or computes it if the config stores none.

    Args:
        config: the config's name. By default replica-eval, else the folder's first.
        split: a split, or a slice or sum as in "train[:1%]+test". By default, a dict of all splits.
        data: a dataset folder, or a Hub dataset as OWNER/NAME[@REVISION].
        features: "logmel" adds a `logmel` column to a ship config.
        remove_dc: subtract the mean from each segment of a ship config.
        streaming: read shards as they are reached, and make no copy in the `datasets` cache.

    Example:
        uabench_hf.load("replica-index", split="train[:1%]")[0]["audio"]["array"]
    """
    stored = open_config(open_folder(data), config)
    decoded = _decoded_columns(stored, features, remove_dc)

    def read(spec: str) -> Dataset | IterableDataset:
        rows = (_stream if streaming else _dataset)(stored, spec, decoded)
        rows.info.description = origin_note(stored.info)
        return rows

    if split is not None:
        return read(str(split))
    splits = {name: read(name) for name in stored.info.splits}
    return IterableDatasetDict(splits) if streaming else DatasetDict(splits)
