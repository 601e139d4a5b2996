"""The clips that a classifier is fitted on for the dialogue: training sources only."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

import numpy as np
from pydantic import JsonValue

from uabench_hf.acoustics.draws import Draws
from uabench_hf.console import note
from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus, Realization, source_id
from uabench_hf.dataset_scripts.synthetic.plan import record_cells
from uabench_hf.dataset_scripts.synthetic.recipe_file import BUILT_IN
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.model import Examples
from uabench_hf.model_adapters.encoders.cache import Address, CachedClips
from uabench_hf.model_adapters.encoders.clips import LazyClips
from uabench_hf.parallel import map_jobs
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig, open_config
from uabench_hf.store.dialogue_columns import is_field, taxonomy_of
from uabench_hf.tasks.classification.folds import spare_groups
from uabench_hf.tasks.dialogue.records import Record, Records, balanced_subset
from uabench_hf.taxonomy import L3_NAMES, LEAVES, UA_BENCH, Leaf, Taxonomy

CLIPS_PER_LEAF = 300
_SMALLEST_SHARE = 0.15


@dataclass(frozen=True)
class TrainingClips:
    name: str
    taxonomy: Taxonomy
    key: JsonValue
    """Decides which clips these are, without reading any."""
    train: Callable[[], Examples]
    """Its classes are all of the taxonomy's leaves, even those without a clip."""
    cells: Callable[[], Sequence[Mapping[str, object]]]
    """The columns of each training clip's record."""
    validation: Callable[[], Examples] | None = None


def _first_training_records(corpus: Corpus, job: tuple[Leaf, int]) -> list[Realization]:
    leaf, count = job
    # The train split is the start of this shuffle, counting only sources that have a record.
    shuffled = sorted(
        range(1, corpus.source_count(leaf) + 1),
        key=lambda number: corpus.split_rank(source_id(leaf, number)),
    )
    usable = filter(None, (corpus.realizations(leaf, number) for number in shuffled))
    return [records[0] for records in islice(usable, count)]


def _generated(name: str, corpus: Corpus, train_sources: dict[str, int]) -> TrainingClips:
    """The clips are rendered afresh, so that no index needs to be at hand."""

    @cache
    def planned() -> list[Realization]:
        # A small corpus is for a quick look, so a classifier is fitted quickly too.
        count = round(min(max(corpus.scale, _SMALLEST_SHARE), 1) * CLIPS_PER_LEAF)
        jobs = [(leaf, min(count, train_sources[leaf.name])) for leaf in LEAVES]
        workers = 1 if corpus.engine == "eigenray" else None  # quicker than starting processes
        by_leaf = map_jobs(partial(_first_training_records, corpus), jobs, workers)
        return [record for own in by_leaf for record in own]

    def cells() -> list[dict[str, object]]:
        return [record_cells(corpus, record) for record in planned()]

    def train() -> Examples:
        records = planned()
        return Examples(
            clips=LazyClips(corpus.render, records),
            labels=np.array([LEAVES.index(record.source.leaf) for record in records]),
            groups=[record.source.id for record in records],
            classes=L3_NAMES,
        )

    return TrainingClips(name, UA_BENCH, corpus.settings(), train, cells)


def _of_recipe(name: str) -> TrainingClips:
    # Each leaf of a built-in recipe has thousands of training sources.
    return _generated(name, define_corpus(name), dict.fromkeys(L3_NAMES, CLIPS_PER_LEAF))


def _some_of_each_leaf(records: Records) -> list[Record]:
    return [
        record
        for name in records.taxonomy.names
        for record in balanced_subset(
            [each for each in records.all if each.leaf == name], CLIPS_PER_LEAF
        )
    ]


def _stored_cells(config: StoredConfig) -> list[dict[str, object]]:
    chosen = _some_of_each_leaf(Records(config, "train"))
    return config.table("train").take([record.position for record in chosen]).to_pylist()


def _stored_examples(config: StoredConfig, split: str) -> Examples:
    records = Records(config, split)
    names, chosen = records.taxonomy.names, _some_of_each_leaf(records)
    return Examples(
        clips=LazyClips(records.audio, chosen),
        labels=np.array([names.index(record.leaf) for record in chosen]),
        groups=[record.source_id for record in chosen],
        classes=names,
    )


def _own_clips(config: StoredConfig) -> TrainingClips | None:
    """Return the training clips that go with a config: its own, or its -full sibling's."""
    info = config.info
    base = info.name.rpartition("-")[0] or info.name
    if info.origin == "generated" and not is_field(info):
        return _generated(base, Corpus.of(info), info.statistics["train_sources"])
    candidates = [info.name] if is_field(info) else [info.name, f"{base}-full"]
    for other in config.folder.index().configs:
        if other.name in candidates and "train" in other.splits:
            stored = StoredConfig(config.folder, other)
            examples, cells = partial(_stored_examples, stored), partial(_stored_cells, stored)
            validation = partial(examples, "validation") if "validation" in other.splits else None
            train = partial(examples, "train")
            return TrainingClips(
                other.name, taxonomy_of(other), other.digest, train, cells, validation
            )
    return None


def _clips_named(name: str, folder: DatasetFolder) -> TrainingClips:
    """Return the training clips of a config or, without building it, of replica or ocean."""
    stored = [info.name for info in folder.index().configs]
    if name in BUILT_IN and name not in stored:
        return _of_recipe(name)
    if name not in stored and f"{name}-eval" in stored:
        name = f"{name}-eval"
    clips = _own_clips(open_config(folder, name, "dialogue"))
    if clips is None:
        raise UABenchError(f"{name} has no train split, so it cannot be given to --fit-on.")
    return clips


def clips_for(config: StoredConfig | None, fit_on: str | None = None) -> TrainingClips:
    """Return the clips that `fit_on` names, else the config's own, else replica's."""
    if config and fit_on:
        return _clips_named(fit_on, config.folder)
    clips = _own_clips(config) if config else None
    if config and not clips:
        note(f"{config.info.name} has no train split, so the model is fitted on replica's.")
    return clips or _of_recipe("replica")


def _part(
    examples: Examples, positions: Sequence[int], classes: Sequence[str], key: JsonValue
) -> Examples:
    names = [examples.classes[examples.labels[at]] for at in positions]
    shelf = json_sha256([key, CLIPS_PER_LEAF])
    return Examples(
        clips=CachedClips(examples.clips.__getitem__, positions, partial(_address, shelf)),
        labels=np.array([classes.index(name) for name in names], dtype=np.int64),
        groups=[examples.groups[at] for at in positions],
        classes=classes,
    )


def _address(shelf: str, position: int) -> Address:
    return Address(shelf, str(position))


def _validation_groups(train: Examples) -> set[str]:
    """Choose one group in eight of each class."""
    groups_of: dict[int, set[str]] = {}
    for label, group in zip(train.labels.tolist(), train.groups, strict=True):
        groups_of.setdefault(label, set()).add(group)
    shuffled = (Draws("validation groups").shuffled(sorted(own)) for own in groups_of.values())
    candidates = [group for own in shuffled for group in own[::8]]
    return set(spare_groups(train.labels.tolist(), train.groups, candidates))


def train_and_validation(clips: TrainingClips, needs_validation: bool) -> tuple[Examples, Examples]:
    """Return examples of the classes that have training clips.

    Without a validation split, training groups are set aside if the classifier needs some.
    """
    train = clips.train()
    classes = [train.classes[label] for label in np.unique(train.labels)]
    if clips.validation:
        validation = clips.validation()
        usable = [
            at for at, label in enumerate(validation.labels) if train.classes[label] in classes
        ]
        return _part(train, range(len(train)), classes, clips.key), _part(
            validation, usable, classes, [clips.key, "validation"]
        )
    set_aside = _validation_groups(train) if needs_validation else set()
    is_set_aside = np.array([group in set_aside for group in train.groups])
    return (
        _part(train, np.flatnonzero(~is_set_aside).tolist(), classes, clips.key),
        _part(train, np.flatnonzero(is_set_aside).tolist(), classes, clips.key),
    )
