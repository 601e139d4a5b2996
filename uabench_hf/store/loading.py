"""The rows that a split such as "train[:1%]+test" names, as `datasets` objects or a stream."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq
from datasets import Dataset, Features, ReadInstruction, Value, concatenate_datasets, load_dataset

from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import Shard
from uabench_hf.store.dataset_folder import StoredConfig


@dataclass(frozen=True)
class ShardRows:
    shard: Shard
    rows: range


@dataclass(frozen=True)
class Slice:
    """Consecutive rows of one split."""

    split: str
    parts: Sequence[ShardRows]


def _slice(config: StoredConfig, split: str, start: int, stop: int) -> Slice:
    parts = []
    for shard in config.info.shards(split):
        if rows := range(max(start, 0), min(stop, shard.rows)):
            parts.append(ShardRows(shard, rows))
        start, stop = start - shard.rows, stop - shard.rows
    return Slice(split, parts)


def slices_of(config: StoredConfig, spec: str) -> list[Slice]:
    """Resolve a split in the notation of `datasets`."""
    sizes = {split: config.info.rows(split) for split in config.info.splits}
    spec = "+".join(sizes) if spec == "all" else spec
    for term in spec.split("+"):
        config.check_split(term.partition("[")[0].strip())
    try:
        spans = ReadInstruction.from_spec(spec).to_absolute(sizes)
    except ValueError as error:
        raise UABenchError(
            f"Cannot read the split {spec!r}: {str(error).rstrip('.')}. Write it as in 'train', "
            "'train[:100]' or 'train[:1%]+test'."
        ) from None
    slices = [_slice(config, span.splitname, span.from_, span.to) for span in spans]
    if not any(each.parts for each in slices):
        raise UABenchError(f"{spec!r} selects no rows of {config.info.name}, which has {sizes}.")
    return [each for each in slices if each.parts]


def stored_features(config: StoredConfig, shard: Shard) -> Features:
    return Features.from_arrow_schema(pq.read_schema(config.verified_path(shard)))


def _slice_dataset(config: StoredConfig, rows: Slice) -> Dataset:
    # By file and not by folder: shard paths hold the checksum, so the cache cannot go stale, and
    # a Hub config is read at the commit that its index came from.
    files = [glob.escape(str(config.verified_path(part.shard).absolute())) for part in rows.parts]
    features = stored_features(config, rows.parts[0].shard)
    if "audio" in features:  # plain cells, so that one cached copy serves every way to decode them
        features["audio"] = {"bytes": Value("binary"), "path": Value("string")}
    whole = load_dataset(
        "parquet", data_files={rows.split: files}, split=rows.split, features=features
    )
    start, count = rows.parts[0].rows.start, sum(len(part.rows) for part in rows.parts)
    return whole if count == len(whole) else whole.select(range(start, start + count))


def as_dataset(config: StoredConfig, slices: Sequence[Slice]) -> Dataset:
    """Return the rows with audio still encoded. Only the shards that hold them are read."""
    datasets = [_slice_dataset(config, each) for each in slices]
    return datasets[0] if len(datasets) == 1 else concatenate_datasets(datasets)


def streamed_rows(config: StoredConfig, part: ShardRows) -> Iterator[dict[str, Any]]:
    """Yield rows with audio still encoded, holding one row group at a time."""
    with pq.ParquetFile(config.verified_path(part.shard), pre_buffer=False) as shard:
        start = 0
        for group in range(shard.num_row_groups):
            size = shard.metadata.row_group(group).num_rows
            if wanted := range(max(part.rows.start - start, 0), min(part.rows.stop - start, size)):
                table = shard.read_row_group(group, use_threads=False)
                for batch in table.slice(wanted.start, len(wanted)).to_batches(256):
                    yield from batch.to_pylist()
            start += size
