"""Choosing a field config's records: which real clips, and which signal goes into which of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from uabench_hf.acoustics.draws import Draws
from uabench_hf.dataset_scripts.field.classes import ACTIVE_LEAVES, FieldClasses
from uabench_hf.dataset_scripts.field.stretches import (
    FieldStretch,
    clip_frames,
    clips_in,
    segments_per_clip,
    stretches_of,
)
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus, source_id
from uabench_hf.dataset_scripts.synthetic.questions import TEMPLATE_COUNT
from uabench_hf.dataset_scripts.synthetic.recipe import CorpusRecipe
from uabench_hf.dataset_scripts.synthetic.recipe_file import load_recipe
from uabench_hf.errors import UABenchError
from uabench_hf.grouping import by_key
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.taxonomy import L3_NAMES, Leaf

MOST_CLIPS_PER_LEAF = {"train": 1000, "validation": 100, "test": 200}

_LONGEST_TAIL_SHARE = 0.25


@dataclass(frozen=True)
class PlannedRecord:
    id: str
    leaf: Leaf
    real: FieldStretch
    """The ship's audio, or the background of a generated signal."""
    template: int
    source_number: int | None = None
    """Of the generated signal."""


@dataclass(frozen=True)
class FieldPlan:
    segments: int
    """In each clip."""
    corpus: Corpus
    records: dict[str, list[PlannedRecord]]
    """By split."""

    @property
    def frames(self) -> int:
        return clip_frames(self.segments)


def _signal_corpus(duration_s: float, sources_per_leaf: int, seed: int) -> Corpus:
    """Return ocean's signals and channels, shortened to fit the clip."""
    fields = load_recipe("ocean").model_dump()
    tail_s = min(fields["clip"]["tail_s"], _LONGEST_TAIL_SHARE * duration_s)
    fields["clip"] |= {"duration_s": duration_s, "tail_s": tail_s}
    longest_s = duration_s - tail_s
    for subband in fields["subbands"]:
        # Down to a tenth, since a pulse's length is rounded to tenths.
        subband["pulse_s"] = (subband["pulse_s"][0], int(10 * longest_s) / 10)
    fields["communication"]["max_duration_s"] = longest_s
    fields["sources"] = dict.fromkeys(L3_NAMES, max(1, sources_per_leaf))
    # With ocean's own seed, a test signal could be one that ocean trains on.
    own_seed = Draws("field", seed).integer(2**32, 2**40)
    return Corpus(
        recipe=CorpusRecipe.model_validate(fields), seed=own_seed, scale=1, engine="eigenray"
    )


def _template(seed: int, record_id: str) -> int:
    return Draws(seed, record_id, "dialogue").integer(0, TEMPLATE_COUNT - 1)


def _passive_records(
    clips: Sequence[FieldStretch], classes: FieldClasses, most: int, seed: int
) -> list[PlannedRecord]:
    ships = [clip for clip in clips if clip.label in classes.leaf_of]
    ships.sort(key=lambda clip: Draws(seed, clip.ids[0], "field").uniform())
    by_leaf = by_key(ships, lambda clip: classes.leaf_of[clip.label])
    return [
        PlannedRecord(
            clip.ids[0], classes.taxonomy.leaf_named(leaf), clip, _template(seed, clip.ids[0])
        )
        for leaf, own in by_leaf.items()
        for clip in own[:most]
    ]


def plan_field(ships: StoredConfig, classes: FieldClasses, scale: float, seed: int) -> FieldPlan:
    """Plan as many active clips as passive ones in each split that has background."""
    stretches = stretches_of(ships, {*classes.leaf_of, *classes.background})
    if not any(each.split == "test" and each.label in classes.leaf_of for each in stretches):
        raise UABenchError(
            f"The test split of {ships.info.name} has no 3 s of consecutive audio in these classes."
        )
    segments = segments_per_clip(stretches)
    records, backgrounds, signals_per_leaf = {}, {}, {}
    for split in ships.info.splits:
        clips = [
            clip for each in stretches if each.split == split for clip in clips_in(each, segments)
        ]
        most = max(1, round(scale * MOST_CLIPS_PER_LEAF[split]))
        records[split] = _passive_records(clips, classes, most, seed)
        backgrounds[split] = [clip for clip in clips if clip.label in classes.background]
        wanted = max(1, round(len(records[split]) / len(ACTIVE_LEAVES)))
        signals_per_leaf[split] = wanted if backgrounds[split] else 0

    corpus = _signal_corpus(
        clip_frames(segments) / SAMPLE_RATE_HZ, sum(signals_per_leaf.values()), seed
    )
    for leaf in ACTIVE_LEAVES:
        # Shuffled, since the numbers run through the subbands in order.
        numbers = Draws(seed, leaf.name, "field sources").shuffled(
            range(1, corpus.source_count(leaf) + 1)
        )
        for split, count in signals_per_leaf.items():
            for _ in range(count):
                number = numbers.pop()
                record_id = f"signal_{source_id(leaf, number)}"
                background = Draws(seed, record_id, "background").choice(backgrounds[split])
                records[split].append(
                    PlannedRecord(record_id, leaf, background, _template(seed, record_id), number)
                )
    for own in records.values():
        own.sort(key=lambda record: (record.real.first_row, record.id))  # the quickest to read
    return FieldPlan(segments, corpus, {split: own for split, own in records.items() if own})
