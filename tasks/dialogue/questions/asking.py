"""How a question is put to a model, and the plan of a run that asks a set of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from uabench_hf.acoustics.draws import Draws
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.conversation import Conversation
from uabench_hf.tasks.dialogue.plan import DialogueJob, DialoguePlan
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.protocol import Choices, Script, reworded, rotations
from uabench_hf.tasks.dialogue.questions.definition import KIND, Question
from uabench_hf.tasks.dialogue.questions.selection import AskedRecord
from uabench_hf.tasks.dialogue.records import Record
from uabench_hf.tasks.dialogue.rows import DialogueRow, choices_cell
from uabench_hf.tasks.dialogue.settings import DialogueProtocol
from uabench_hf.taxonomy import letter_of

_CLOSING = "Reply with the capital letter of the right option, and nothing else."


def question_script(question: Question, order: Sequence[str], prompts: Prompts | None) -> Script:
    """Return one turn, with the answers lettered in this order."""
    options = {letter_of(at): text for at, text in enumerate(order)}
    lines = (f"{letter}. {text}" for letter, text in options.items())
    text = "\n".join([question.ask, "Options:", *lines, _CLOSING])
    return reworded(Script([text], [order], "", [options], has_gate=False), prompts)


def orders_of(protocol: DialogueProtocol, record: AskedRecord) -> list[Choices]:
    """Return each order in which the answers are shown."""
    first = record.question.answers
    if protocol.shuffle_options:
        first = Draws("options", record.row_id).shuffled(first)
    return rotations([first]) if protocol.rotate_options else [[first]]


def _asked(record: Record) -> AskedRecord:
    assert isinstance(record, AskedRecord)
    return record


@dataclass(frozen=True)
class QuestionPlan(DialoguePlan):
    kind = KIND

    @property
    def questions(self) -> list[Question]:
        """Those of the set that are asked of any record."""
        return list(dict.fromkeys(_asked(record).question for record in self.chosen))

    def rotation_count(self, record: Record) -> int:
        return len(orders_of(self.settings, _asked(record)))

    def script(self, record: Record, rotation: int = 0) -> Script:
        [order] = orders_of(self.settings, _asked(record))[rotation]
        return question_script(_asked(record).question, order, self.settings.prompts)

    def row(self, job: DialogueJob, conversation: Conversation) -> DialogueRow:
        row = super().row(job, conversation)
        row["label"], row["choices"] = _asked(job.record).answer, choices_cell(conversation.script)
        return row

    def samples(self, run: RunFolder) -> list[Record]:
        """Return one record for each answer, the same for every model."""
        asked = map(_asked, reversed(self.chosen))
        return list({(each.question.name, each.answer): each for each in asked}.values())
