"""The conversations that `finetune` trains on and `export` writes."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError, validating
from uabench_hf.grouping import by_key
from uabench_hf.model import Message
from uabench_hf.model_adapters.hf import Chat
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig, open_config
from uabench_hf.tasks.dialogue.plan import script_of, stored_choices
from uabench_hf.tasks.dialogue.prompts import Prompts, PromptSource, read_prompts
from uabench_hf.tasks.dialogue.protocol import messages_for
from uabench_hf.tasks.dialogue.questions.definition import QuestionSet
from uabench_hf.tasks.dialogue.questions.reading import QuestionSource, read_questions
from uabench_hf.tasks.dialogue.questions.selection import AskedRecord, rounds_of
from uabench_hf.tasks.dialogue.records import Record, Records
from uabench_hf.tasks.dialogue.scores.true_values import true_values_of
from uabench_hf.tasks.dialogue.training.stated_values import stated_values
from uabench_hf.taxonomy import letter_of

Explanations = Literal["stored", "values"]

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


class Curriculum(BaseModel):
    """What the conversations say. The defaults are the stored dialogues."""

    model_config = ConfigDict(frozen=True)

    prompts: Prompts | None = None
    questions: QuestionSet | None = None
    explanations: Explanations = "stored"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.questions and self.prompts:
            self.prompts.check_single_turn()
        if self.questions and self.explanations != "stored":
            raise ValueError("--questions ask for no explanation, so leave out --explanations.")
        return self

    @classmethod
    def read(
        cls,
        prompts: PromptSource | None,
        questions: QuestionSource | None,
        explanations: Explanations,
    ) -> Self:
        wording, asked = read_prompts(prompts), read_questions(questions)
        with validating("A setting"):
            return cls(prompts=wording, questions=asked, explanations=explanations)


STORED = Curriculum()


class DialogueStream:
    """An endless sequence that draws every leaf, or every answer of each question, equally often.

    A conversation follows from the seed and its number alone. So a training resumes, on any number
    of processes, with the conversations that it would have had.
    """

    def __init__(
        self,
        config: StoredConfig,
        split: str,
        seed: int,
        shuffled_share: float,
        curriculum: Curriculum = STORED,
    ) -> None:
        self.config, self.split = config, split
        self.system = curriculum.prompts.system if curriculum.prompts else None
        self.shuffled_share = shuffled_share
        """Of the conversations. The others keep the stored order of their options."""
        self._records, self._seed, self._prompts = Records(config, split), seed, curriculum.prompts
        self._queues = list(self._queued(curriculum.questions))
        self._columns = None
        if curriculum.explanations == "values":
            self._columns = config.table(split).drop_columns(["questions", "answers"])

    def _queued(self, questions: QuestionSet | None) -> Iterable[Sequence[Record]]:
        draws = Draws("finetune order", self._seed)
        if questions:
            rounds = draws.shuffled(rounds_of(questions, self.config, self.split, self._records))
            return by_key(chain(*rounds), lambda each: (each.question.name, each.answer)).values()
        queues = by_key(draws.shuffled(self._records.all), lambda record: record.leaf)
        return [queues[leaf] for leaf in self._records.taxonomy.names if leaf in queues]

    def numbers(self, most_of_each: int | None) -> list[int]:
        """Return the conversations that repeat no record, up to so many of each leaf or answer."""
        return sorted(
            round_ * len(self._queues) + at
            for at, queue in enumerate(self._queues)
            for round_ in range(len(queue))[:most_of_each]
        )

    def record(self, number: int) -> Record:
        round_, at = divmod(number, len(self._queues))
        return self._queues[at][round_ % len(self._queues[at])]

    def _explanation(self, record: Record) -> str:
        sentences = [self._records.answers(record)[2]]
        if self._columns is not None:
            [cells] = self._columns.slice(record.position, 1).to_pylist()
            sentences += stated_values(true_values_of(record.leaf, cells))
        return " ".join(sentences)

    def messages(self, number: int) -> tuple[Message, ...]:
        record, draws = self.record(number), Draws("finetune options", self._seed, number)
        lettered = draws.shuffled if draws.uniform() < self.shuffled_share else list
        choices = [lettered(names) for names in stored_choices(record, self._records.taxonomy)]
        script = script_of(self._records, record, choices, self._prompts)
        letter = letter_of(choices[-1].index(record.label))
        if isinstance(record, AskedRecord):
            return (*messages_for(script, []), Message("assistant", letter))
        asked = messages_for(script, [letter_of(choices[0].index(script.l1)), letter])
        return (*asked, Message("assistant", self._explanation(record)))

    def audio(self, number: int) -> Audio:
        return self._records.audio(self.record(number))

    def __getitem__(self, number: int) -> Chat:
        return Chat(self.messages(number), self.audio(number), self.system)
