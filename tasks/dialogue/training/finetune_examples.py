"""The dialogues that fine-tuning sees: every leaf equally often, with options shuffled."""

from collections import defaultdict

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError
from uabench_hf.model import Message
from uabench_hf.model_adapters.hf.answer_loss import Example
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig, open_config
from uabench_hf.tasks.dialogue.protocol import messages_for, script_for, standard_choices
from uabench_hf.tasks.dialogue.records import Record, Records
from uabench_hf.taxonomy import letter_of

_PREFERRED_CONFIG = "replica-index"


def training_config(folder: DatasetFolder, name: str | None) -> StoredConfig:
    """Return the named config, else replica-index, else the first that has a train split."""
    configs = [info for info in folder.index().configs if info.kind == "dialogue"]
    trainable = [info.name for info in configs if info.rows("train")]
    if name is None and trainable:
        name = _PREFERRED_CONFIG if _PREFERRED_CONFIG in trainable else trainable[0]
    config = open_config(folder, name, "dialogue")
    if config.info.name not in trainable:
        others = f"Choose from: {', '.join(trainable)}" if trainable else "Run `uabench build`"
        raise UABenchError(f"{config.info.name} has no train split. {others}.")
    return config


class DialogueStream:
    """An endless sequence in which an example follows from the seed and its number alone.

    So a training resumes, on any number of processes, with the examples that it would have had.
    """

    def __init__(self, config: StoredConfig, split: str, seed: int, shuffled_share: float) -> None:
        self._records = Records(config, split)
        self._seed = seed
        self._shuffled_share = shuffled_share
        by_leaf: dict[str, list[Record]] = defaultdict(list)
        for record in Draws("finetune order", seed).shuffled(self._records.all):
            by_leaf[record.leaf].append(record)
        self._by_leaf = [by_leaf[leaf] for leaf in self._records.taxonomy.names if leaf in by_leaf]

    def _record(self, number: int) -> Record:
        round_, leaf = divmod(number, len(self._by_leaf))
        return self._by_leaf[leaf][round_ % len(self._by_leaf[leaf])]

    def messages(self, number: int) -> tuple[Message, ...]:
        record = self._record(number)
        taxonomy = self._records.taxonomy
        l1 = taxonomy.leaf_named(record.leaf).l1
        draws = Draws("finetune options", self._seed, number)
        choices = standard_choices(l1, taxonomy)
        if draws.uniform() < self._shuffled_share:
            choices = [draws.shuffled(names) for names in choices]
        script = script_for(self._records.questions(record), l1, choices, taxonomy)
        letters = [letter_of(choices[0].index(l1)), letter_of(choices[1].index(record.leaf))]
        explanation = self._records.answers(record)[2]
        return (*messages_for(script, letters), Message("assistant", explanation))

    def audio(self, number: int) -> Audio:
        return self._records.audio(self._record(number))

    def __getitem__(self, number: int) -> Example:
        return Example(self.audio(number), self.messages(number))
