"""Writing a config's shards side by side, which is the last step of every build and import."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from uabench_hf.console import format_bytes, note
from uabench_hf.files import check_free_space
from uabench_hf.parallel import Compute, FileJob
from uabench_hf.store.config_writer import ConfigWriter
from uabench_hf.store.shards import Row, write_shard


@dataclass(frozen=True)
class PlannedShard:
    make_rows: Callable[[], Iterable[Row] | pa.Table]
    """A worker calls it."""
    rows: int
    expected_bytes: float

    def write(self, schema: pa.Schema, path: Path) -> None:
        write_shard(path, schema, self.make_rows())


def write_shards(
    writer: ConfigWriter,
    name: str,
    schema: pa.Schema,
    planned: Mapping[str, Sequence[PlannedShard]],
    compute: Compute,
    unit: str,
) -> dict[str, list[Path]]:
    """Write the shards that no earlier attempt left, and return the paths of all, by split."""
    paths: dict[str, list[Path]] = {split: [] for split in planned}
    jobs, needed_bytes = [], 0.0
    for split, shards in planned.items():
        for number, shard in enumerate(shards):
            path = writer.shard_path(split, number)
            paths[split].append(path)
            jobs.append(FileJob(partial(shard.write, schema), path, shard.rows))
            needed_bytes += 0 if path.exists() else shard.expected_bytes
    rows = sum(job.size for job in jobs)
    note(f"{name}: {rows:,} {unit}s, about {format_bytes(needed_bytes)} to write.")
    check_free_space(writer.staging, needed_bytes, name)
    compute.finish(jobs, f"Writing {name}", unit)
    return paths
