"""A finished plan, which stays on disk but for the columns that decide where each row goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from uabench_hf.arrays import Ints
from uabench_hf.store.shards import read_columns

_OUTLINE_COLUMNS = [
    *("id", "source_id", "l1", "l3", "template", "frames", "split_rank", "shuffle_rank"),
    *("channel_gain_db", "tonal_ratio_db", "snr_db"),
]


@dataclass(frozen=True)
class PlanFiles:
    """Uncompressed Arrow files, from which a few rows can be read without the others."""

    paths: tuple[Path, ...]
    starts: Ints
    """The number of each file's first row."""

    def take(self, rows: Ints) -> pa.Table:
        """Return whole rows of the plan, in this order."""
        order = np.argsort(rows)
        by_file = np.split(rows[order], np.searchsorted(rows[order], self.starts[1:]))
        parts = []
        for path, start, own in zip(self.paths, self.starts, by_file, strict=True):
            if len(own):
                with pa.memory_map(str(path)) as file:
                    parts.append(pa.ipc.open_file(file).read_all().take(own - start))
        # One column at a time, so that the rows are never held twice.
        schema, columns = parts[0].schema, pa.concat_tables(parts).columns
        del parts
        places = np.argsort(order)
        return pa.table([columns.pop(0).take(places) for _ in schema], schema=schema)


def unpack_plan(parts: Sequence[Path]) -> tuple[pa.Table, PlanFiles]:
    """Return the outline of the plan in these Parquet files, and the way to its other columns.

    The Arrow files are written beside them anew on every call, so a torn one is never read.
    """
    outlines, paths = [], tuple(part.with_suffix(".arrow") for part in parts)
    for part, path in zip(parts, paths, strict=True):
        table = read_columns(part, None)
        with pa.ipc.new_file(str(path), table.schema) as writer:
            writer.write_table(table)
        outlines.append(table.select(_OUTLINE_COLUMNS))
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    return pa.concat_tables(outlines).combine_chunks(), PlanFiles(paths, starts)
