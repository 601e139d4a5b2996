"""A plan on disk, in uncompressed Arrow files, of which a few rows can be read without the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from uabench_hf.arrays import Ints
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.dataset_scripts.synthetic.plan import PLAN_SCHEMA, plan_rows
from uabench_hf.files import atomic_path
from uabench_hf.taxonomy import Leaf

_OUTLINE_COLUMNS = [
    *("id", "source_id", "l1", "l3", "template", "frames", "split_rank", "shuffle_rank"),
    *("channel_gain_db", "tonal_ratio_db", "snr_db"),
]


def write_part(corpus: Corpus, leaf: Leaf, numbers: range, path: Path) -> None:
    rows = pa.array(plan_rows(corpus, leaf, numbers), pa.struct(PLAN_SCHEMA))
    with atomic_path(path) as temporary, pa.ipc.new_file(str(temporary), PLAN_SCHEMA) as writer:
        writer.write_table(pa.Table.from_struct_array(rows))


def _mapped(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


@dataclass(frozen=True)
class PlanFiles:
    paths: Sequence[Path]
    starts: Ints
    """The number of each file's first row."""

    def take(self, rows: Ints) -> pa.Table:
        """Return whole rows of the plan, in this order."""
        order = np.argsort(rows)
        by_file = np.split(rows[order], np.searchsorted(rows[order], self.starts[1:]))
        parts = [
            _mapped(path).take(own - start)
            for path, start, own in zip(self.paths, self.starts, by_file, strict=True)
            if len(own)
        ]
        return pa.concat_tables(parts).take(np.argsort(order))


def open_plan(paths: Sequence[Path]) -> tuple[pa.Table, PlanFiles]:
    """Return the columns that decide where each row goes, and the way to the others."""
    outlines = [_mapped(path).select(_OUTLINE_COLUMNS) for path in paths]
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    return pa.concat_tables(outlines).combine_chunks(), PlanFiles(paths, starts)
