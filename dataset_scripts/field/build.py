"""`uabench build field`: describe the planned config, then write it."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from pydantic import JsonValue

from uabench_hf.console import warn
from uabench_hf.dataset_scripts.citations import UA_BENCH_CITATION
from uabench_hf.dataset_scripts.field.classes import FieldClasses, field_classes
from uabench_hf.dataset_scripts.field.clips import EXTRA_DTYPES, LEVEL_DBFS, field_rows
from uabench_hf.dataset_scripts.field.plan import FieldPlan, plan_field
from uabench_hf.dataset_scripts.shard_writing import PlannedShard, write_shards
from uabench_hf.dataset_scripts.synthetic.corpus import without_prose
from uabench_hf.dataset_scripts.synthetic.questions import questions
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.parallel import Compute
from uabench_hf.store.config_info import (
    ConfigDescription,
    ConfigInfo,
    check_config_name,
    content_digest,
)
from uabench_hf.store.config_writer import already_stored, announce_stored, writing_config
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig, open_config
from uabench_hf.store.dialogue_columns import dialogue_schema
from uabench_hf.store.ship_segments import check_paper_front_end
from uabench_hf.taxonomy import UA_BENCH

FIELD_VERSION = 1
"""Any change to a record or its audio needs a new one."""

_SHARD_CLIPS = 400
_BYTES_PER_FRAME = 2.4


def _provenance(ships: ConfigInfo, plan: FieldPlan, has_active: bool) -> str:
    kind = "simulated" if ships.origin == "generated" else "real"
    text = (
        f"A dialogue config made from {ships.name}. {ships.provenance} Each passive clip is "
        f"{plan.frames / SAMPLE_RATE_HZ:g} s of its {kind} audio, changed only in level and "
        "DC offset."
    )
    if has_active:
        text += (
            " Each active clip is a signal that uabench-hf generated, sent through a modelled "
            f"channel and mixed into {kind} background of the same split. No active signal was "
            "recorded at sea."
        )
    return f"{text} None of it is the UA-Bench authors' data."


def _caveats(ships: ConfigInfo, classes: FieldClasses, plan: FieldPlan) -> Iterator[str]:
    active = {
        split: [record for record in records if record.leaf.l1 == "active"]
        for split, records in plan.records.items()
    }
    if not classes.background:
        yield (
            f"{ships.name} has no background class, so there are no active clips, and always "
            "answering passive is right at turn 1. If one class is background, name it with "
            "--background."
        )
    elif lacking := ", ".join(split for split, records in active.items() if not records):
        yield f"These splits have no background, so they have no active clips: {lacking}."
    if any(active.values()):
        yield (
            f"All clips have one length and one RMS level ({LEVEL_DBFS} dBFS), so neither gives "
            "the label away. The background's own character still can: only active clips are made "
            "of it."
        )
    if test := active["test"]:
        yield (
            f"The {len(test):,} active test clips share "
            f"{len({record.real.first_row for record in test}):,} background clips from "
            f"{len({record.real.group for record in test}):,} groups of recordings. Intervals "
            "resample such groups."
        )
    used = {*classes.leaf_of, *classes.background}
    if left_out := ", ".join(label for label in ships.classes if label not in used):
        yield f"These labels of {ships.name} are left out: {left_out}."
    tested = {record.leaf for record in plan.records["test"]}
    passive = [leaf for leaf in classes.taxonomy.leaves if leaf.l1 == "passive"]
    if untested := ", ".join(leaf.name for leaf in passive if leaf not in tested):
        yield f"These options have no test clip: {untested}."


def _describe(
    name: str, ships: ConfigInfo, classes: FieldClasses, plan: FieldPlan, scale: float, seed: int
) -> ConfigDescription:
    taxonomy = classes.taxonomy
    deciding: dict[str, JsonValue] = {
        "version": FIELD_VERSION,
        "from_digest": ships.digest,
        "seed": seed,
        "frames": plan.frames,
        "level_dbfs": LEVEL_DBFS,
        "signals": without_prose(plan.corpus.settings()),
    }
    own_taxonomy = (
        {} if taxonomy == UA_BENCH else {"taxonomy": {"leaves": list(map(asdict, taxonomy.leaves))}}
    )
    rows = (
        (
            record.id,
            record.real.group,
            split,
            record.leaf.name,
            json_sha256(questions(record.leaf.l1, record.template, taxonomy)),
            record.real.ids[0],
        )
        for split, records in plan.records.items()
        for record in records
    )
    has_active = any(
        record.leaf.l1 == "active" for records in plan.records.values() for record in records
    )
    chosen = {
        "from": ships.name,
        "classes": classes.class_set,
        "background": classes.background,
        "scale": scale,
    }
    return ConfigDescription(
        name=name,
        kind="dialogue",
        origin=ships.origin,
        digest=content_digest({"field": deciding, **own_taxonomy}, rows),
        provenance=_provenance(ships, plan, has_active),
        classes=list(taxonomy.names),
        redistributable=ships.redistributable,
        licence=ships.licence,
        citations=[*ships.citations, UA_BENCH_CITATION],
        caveats=[
            *_caveats(ships, classes, plan),
            *(f"Of {ships.name}: {text}" for text in ships.caveats),
        ],
        settings={"field": {**chosen, "leaf_of": classes.leaf_of, **deciding}, **own_taxonomy},
    )


def _write(
    folder: LocalFolder,
    ships: StoredConfig,
    classes: FieldClasses,
    plan: FieldPlan,
    description: ConfigDescription,
    compute: Compute,
    overwrite: bool,
) -> StoredConfig:
    name, schema = description.name, dialogue_schema(True, EXTRA_DTYPES, classes.taxonomy)
    planned: dict[str, list[PlannedShard]] = {split: [] for split in plan.records}
    for split, records in plan.records.items():
        for start in range(0, len(records), _SHARD_CLIPS):
            own = records[start : start + _SHARD_CLIPS]
            rows = partial(field_rows, ships, plan.corpus, classes.taxonomy, own)
            expected_bytes = len(own) * plan.frames * _BYTES_PER_FRAME
            planned[split].append(PlannedShard(rows, len(own), expected_bytes))
    clips = sum(map(len, plan.records.values()))
    compute = Compute(1) if clips <= _SHARD_CLIPS else compute
    with writing_config(folder, name, description.digest, overwrite) as writer:
        paths = write_shards(writer, name, schema, planned, compute, "clip")
        written = {path: pq.read_metadata(path).num_rows for own in paths.values() for path in own}
        shards = {split: [path for path in own if written[path]] for split, own in paths.items()}
        if not shards["test"]:
            raise UABenchError(f"The test split of {ships.info.name} holds only digital silence.")
        if silent := clips - sum(written.values()):
            caveat = f"{silent:,} clips are left out, because their audio is digital silence."
            description = description.model_copy(update={"caveats": [caveat, *description.caveats]})
        return writer.commit(description, shards)


def build_field(
    folder: LocalFolder,
    ship_config: str,
    *,
    class_set: str | Path | None,
    background: str | None,
    scale: float,
    seed: int,
    name: str | None,
    compute: Compute,
    overwrite: bool,
) -> StoredConfig:
    """Write SHIP_CONFIG-field, or NAME-field. The same call resumes."""
    if not 0 < scale < math.inf:
        raise UABenchError(f"--scale must be above 0, not {scale}.")
    folder = LocalFolder(folder.root.resolve())  # workers have their own working directory
    ships = open_config(folder, ship_config, "ships")
    check_paper_front_end(ships.info, "The recipe field")
    name = f"{ship_config if name is None else name}-field"
    check_config_name(name)
    classes = field_classes(ships.info, class_set, background)
    plan = plan_field(ships, classes, scale, seed)
    description = _describe(name, ships.info, classes, plan, scale, seed)
    config = already_stored(folder, name, description.digest, overwrite)
    config = config or _write(folder, ships, classes, plan, description, compute, overwrite)
    for caveat in config.info.caveats:
        warn(caveat)
    announce_stored(folder, config)
    return config
