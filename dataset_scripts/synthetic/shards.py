"""Turning rows of a plan into shards, with their questions and, if wanted, their audio."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa

from uabench_hf.arrays import Ints
from uabench_hf.dataset_scripts.shard_writing import PlannedShard
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus, without_prose
from uabench_hf.dataset_scripts.synthetic.plan_files import PlanFiles
from uabench_hf.dataset_scripts.synthetic.questions import TEMPLATE_COUNT, questions
from uabench_hf.files import json_sha256
from uabench_hf.store.config_info import content_digest
from uabench_hf.store.shards import Row, audio_cell
from uabench_hf.taxonomy import L1_NAMES, L3_NAMES, LEAVES, UA_BENCH

MAX_SHARD_BYTES = 256 << 20
_PCM_BYTES_PER_FRAME = 2
_FLAC_BYTES_PER_FRAME = 1.6
_INDEX_BYTES_PER_ROW = 300
_MIN_SHARD_BYTES = 4 << 20
_INDEX_SHARD_ROWS = 40_000
# Enough that a few workers finish at about the same time. It must not depend on how many there are.
_SHARDS_PER_SPLIT = 32


def _with_dialogues(plan: pa.Table) -> pa.Table:
    """Add the questions and reference answers, by whole columns."""
    leaves = plan["l3"].to_numpy()
    wordings = [questions(l1, template) for l1 in L1_NAMES for template in range(TEMPLATE_COUNT)]
    wording_of = plan["l1"].to_numpy() * TEMPLATE_COUNT + plan["template"].to_numpy()
    letters = [UA_BENCH.letters(leaf) for leaf in LEAVES]
    answers = [
        [*letters[leaf], explanation]
        for leaf, explanation in zip(leaves, plan["explanation"].to_pylist(), strict=True)
    ]
    plan = plan.append_column("questions", pa.array(wordings).take(wording_of))
    return plan.append_column("answers", pa.array(answers))


def _shard_rows(
    corpus: Corpus, files: PlanFiles, rows: Ints, schema: pa.Schema
) -> pa.Table | Iterator[Row]:
    table = _with_dialogues(files.take(rows))
    if "audio" not in schema.names:
        return table.select(schema.names)
    return (
        row | {"audio": audio_cell(row["id"], corpus.flac(row["id"]))}  # the batch keeps no clip
        for batch in table.to_batches(1000)
        for row in batch.to_pylist()
    )


def plan_shards(
    corpus: Corpus, plan: pa.Table, files: PlanFiles, rows: Ints, schema: pa.Schema
) -> list[PlannedShard]:
    """Group rows into shards, whose audio before compression is within one clip of the limit."""
    frames = plan["frames"].to_numpy()
    if "audio" in schema.names:
        weights, bytes_per_frame = frames[rows] * _PCM_BYTES_PER_FRAME, _FLAC_BYTES_PER_FRAME
        budget = min(max(weights.sum() / _SHARDS_PER_SPLIT, _MIN_SHARD_BYTES), MAX_SHARD_BYTES)
    else:
        weights, bytes_per_frame, budget = np.ones(len(rows)), 0, _INDEX_SHARD_ROWS
    shard_of = (np.cumsum(weights) - weights) // budget
    return [
        PlannedShard(
            partial(_shard_rows, corpus, files, own, schema),
            len(own),
            len(own) * _INDEX_BYTES_PER_ROW + frames[own].sum() * bytes_per_frame,
        )
        for own in np.split(rows, np.flatnonzero(np.diff(shard_of)) + 1)
        if len(own)
    ]


@cache
def _questions_sha256(l1: int, template: int) -> str:
    return json_sha256(questions(L1_NAMES[l1], template))


def digest_of(corpus: Corpus, plan: pa.Table, splits: dict[str, Ints]) -> str:
    columns = plan.select(["id", "source_id", "l1", "l3", "template", "frames"])
    rows = (
        (record_id, source_id, split, L3_NAMES[l3], _questions_sha256(l1, template), frames)
        for split, members in splits.items()
        for record_id, source_id, l1, l3, template, frames in zip(
            *columns.take(members).to_pydict().values(), strict=True
        )
    )
    return content_digest(without_prose(corpus.settings()), rows)
