"""`uabench build`: plan a recipe, then write its evaluation set, its index and, if asked, all."""

import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pydantic import JsonValue

from uabench_hf.arrays import Ints
from uabench_hf.console import note
from uabench_hf.dataset_scripts.citations import UA_BENCH_CITATION
from uabench_hf.dataset_scripts.shard_writing import write_shards
from uabench_hf.dataset_scripts.synthetic import OWN_PROFILES
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus, without_prose
from uabench_hf.dataset_scripts.synthetic.plan import PARAMETER_DTYPES
from uabench_hf.dataset_scripts.synthetic.plan_files import PlanFiles, open_plan, write_part
from uabench_hf.dataset_scripts.synthetic.profiles import read_profiles
from uabench_hf.dataset_scripts.synthetic.recipe_file import BUILT_IN, load_recipe
from uabench_hf.dataset_scripts.synthetic.selection import evaluation_rows, split_rows
from uabench_hf.dataset_scripts.synthetic.shards import digest_of, plan_shards
from uabench_hf.errors import UABenchError, check_limit, require_extra, unknown_name
from uabench_hf.files import check_free_space, json_sha256
from uabench_hf.parallel import Compute, FileJob
from uabench_hf.store.config_info import ConfigDescription, ConfigInfo, check_config_name
from uabench_hf.store.config_writer import (
    already_stored,
    announce_stored,
    stored_with,
    writing_config,
)
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig
from uabench_hf.store.dialogue_columns import dialogue_schema
from uabench_hf.taxonomy import L3_NAMES, LEAVES

DEFAULT_SEED = 42
MAX_RECORDS = 10_000_000

# A job takes about a second with the eigenray solver, and about ten with BELLHOP.
_SOURCES_PER_JOB = {"eigenray": 2000, "bellhop": 16}
_PLAN_BYTES_PER_ROW = 1300


def define_corpus(
    recipe: str = "replica",
    scale: float = 1.0,
    seed: int = DEFAULT_SEED,
    engine: str = "eigenray",
    profiles: Path | None = None,
    headers: dict[str, str] | None = None,
) -> Corpus:
    if engine not in _SOURCES_PER_JOB:
        raise unknown_name("engine", engine, _SOURCES_PER_JOB)
    if engine == "bellhop":
        require_extra("bellhop", "pelagic")
    if not scale > 0:
        raise UABenchError(f"--scale must be above 0, not {scale}.")
    rules = load_recipe(recipe)
    records = sum(rules.sources.values()) * scale * rules.channel.per_source
    check_limit("A corpus of this scale", records, MAX_RECORDS, "records")
    if profiles:
        channel = rules.channel.model_copy(update={"profiles": read_profiles(profiles, headers)})
        caveats = [*rules.caveats, OWN_PROFILES]
        rules = rules.model_copy(update={"channel": channel, "caveats": caveats})
    return Corpus.model_validate({"recipe": rules, "seed": seed, "scale": scale, "engine": engine})


def base_name(corpus: Corpus, recipe: str, name: str | None = None) -> str:
    """Return what goes before -eval, -index and -full. A standard name means standard content."""
    if name is not None:
        reserved = name.casefold()
        if reserved == "official" or (reserved in BUILT_IN and corpus != define_corpus(reserved)):
            raise UABenchError(f"The name {name} is kept for the standard corpus. Choose another.")
        check_config_name(f"{name}-index")
        return name
    parts = [re.sub(r"[^a-z0-9]+", "-", Path(recipe).stem.casefold()).strip("-")[:40] or "recipe"]
    if recipe not in BUILT_IN and parts[0] in (*BUILT_IN, "official"):
        parts.append("custom")
    if corpus.recipe != load_recipe(recipe):
        parts.append(f"profiles{json_sha256(corpus.settings()['recipe']['channel'])[:6]}")
    if corpus.scale != 1:
        parts.append(f"scale{corpus.scale:g}")
    if corpus.seed != DEFAULT_SEED:
        parts.append(f"seed{corpus.seed}")
    if corpus.engine != "eigenray":
        parts.append(corpus.engine)
    return "-".join(parts)


def plan_corpus(corpus: Corpus, staging: Path, compute: Compute) -> tuple[pa.Table, PlanFiles]:
    step = _SOURCES_PER_JOB[corpus.engine]
    jobs = []
    for leaf in LEAVES:
        numbers = range(1, corpus.source_count(leaf) + 1)
        for start in range(0, len(numbers), step):
            own = numbers[start : start + step]
            path = staging.absolute() / f"{leaf.id_prefix}-{start:08d}.ipc"
            jobs.append(FileJob(partial(write_part, corpus, leaf, own), path, len(own)))
    unplanned = sum(job.size for job in jobs if not job.path.exists())
    channels = unplanned * corpus.recipe.channel.per_source
    check_free_space(staging, channels * _PLAN_BYTES_PER_ROW, "the corpus's plan")
    compute.finish(jobs, "Planning", "source")
    compute.release_workers()
    return open_plan([job.path for job in jobs])


def _statistics(corpus: Corpus, plan: pa.Table, train: Ints) -> dict[str, JsonValue]:
    attempts = sum(map(corpus.source_count, LEAVES)) * corpus.recipe.channel.per_source
    sources = plan.select(["l3", "source_id"]).take(train).to_pandas().groupby("l3")["source_id"]
    return {
        "channels_attempted": attempts,
        "channels_dropped": attempts - len(plan),
        "train_sources": {L3_NAMES[l3]: int(count) for l3, count in sources.nunique().items()},
    }


def _describe(
    corpus: Corpus, base: str, part: str, digest: str, statistics: dict[str, JsonValue]
) -> ConfigDescription:
    return ConfigDescription(
        name=f"{base}-{part}",
        kind="dialogue",
        origin="generated",
        digest=digest,
        provenance=f"{corpus.recipe.description} This is generated audio, not the UA-Bench "
        f"authors' data: seed {corpus.seed}, scale {corpus.scale:g}, {corpus.engine} engine.",
        classes=list(L3_NAMES),
        redistributable=True,
        licence="Apache-2.0",
        has_audio=part != "index",
        citations=[UA_BENCH_CITATION],
        caveats=corpus.recipe.caveats,
        settings=corpus.settings(),
        statistics=statistics,
    )


def _build_parts(
    folder: LocalFolder,
    corpus: Corpus,
    base: str,
    parts: list[str],
    compute: Compute,
    overwrite: bool,
) -> dict[str, StoredConfig]:
    sources = sum(map(corpus.source_count, LEAVES))
    names = ", ".join(f"{base}-{part}" for part in parts)
    note(f"Building {names} from {sources:,} generated sources, with the {corpus.engine} engine.")
    # Staged like a config, so that an interrupted plan resumes, but never committed.
    with writing_config(folder, f"{base}.plan", json_sha256(corpus.settings()), True) as scratch:
        plan, files = plan_corpus(corpus, scratch.staging, compute)
        splits = split_rows(plan)
        evaluation = {"test": evaluation_rows(corpus, plan, splits["test"])}
        statistics = _statistics(corpus, plan, splits["train"])
        note(
            f"Kept {len(plan):,} of {statistics['channels_attempted']:,} channels; "
            f"{statistics['channels_dropped']:,} had no usable arrival."
        )
        # Threads save memory. Long builds take processes, which use many cores better.
        is_short = "full" not in parts and corpus.engine == "eigenray"
        writers = {
            "eval": replace(compute, in_threads=is_short),
            "index": replace(compute, workers=1),  # a shard takes much memory, and little time
            "full": compute,
        }
        configs = {}
        for part in parts:
            rows = evaluation if part == "eval" else splits
            description = _describe(corpus, base, part, digest_of(corpus, plan, rows), statistics)
            name, digest = description.name, description.digest
            if stored := already_stored(folder, name, digest, overwrite):
                configs[part] = stored
                continue
            schema = dialogue_schema(description.has_audio, PARAMETER_DTYPES)
            shards = {
                split: plan_shards(corpus, plan, files, own, schema) for split, own in rows.items()
            }
            with writing_config(folder, name, digest, overwrite) as writer:
                paths = write_shards(writer, name, schema, shards, writers[part], "row")
                configs[part] = writer.commit(description, paths)
        shutil.rmtree(scratch.staging.parent)
    return configs


def build_corpus(
    folder: LocalFolder,
    corpus: Corpus,
    base: str,
    *,
    full: bool = False,
    compute: Compute,
    overwrite: bool = False,
) -> list[StoredConfig]:
    """Write BASE-eval, BASE-index and, if `full`, BASE-full. The same call resumes."""

    def is_of_corpus(info: ConfigInfo) -> bool:
        return without_prose(info.settings) == without_prose(corpus.settings())

    parts = ["eval", "index", "full"] if full else ["eval", "index"]
    configs = {
        part: stored_with(folder, f"{base}-{part}", is_of_corpus, overwrite) for part in parts
    }
    if missing := [part for part in parts if configs[part] is None]:
        configs.update(_build_parts(folder, corpus, base, missing, compute, overwrite))
    stored = [config for config in configs.values() if config]
    for config in stored:
        announce_stored(folder, config)
    return stored
