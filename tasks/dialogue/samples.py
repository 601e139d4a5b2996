"""The dialogues that a finished run keeps for its report, chosen to show its mistakes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from uabench_hf.acoustics.draws import Draws
from uabench_hf.store.run_clips import kept_questions
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.upgrade import questions_in_rows
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.records import from_each_in_turn
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow
from uabench_hf.tasks.dialogue.scores.judged import judged_conditions

SAMPLES_PER_LEAF = 3
MOST_SAMPLES = 240


def chosen_samples(run: RunFolder) -> list[str]:
    """Return a record for each pair of true class and answer, the commonest mistakes first.

    Where that makes under three a leaf, more are taken from each pair in turn.
    """
    judged = run.once(judged_conditions)[ORIGINAL]
    kinds: dict[tuple[bool, str, str, str | None], list[str]] = defaultdict(list)
    for row, each in zip(judged.rows, judged.judgements, strict=True):
        kind = each.outcome == "correct", each.leaf, each.outcome, each.predicted_leaf
        kinds[kind].append(row["id"])
    # One order for all runs, so that runs that make the same mistake tend to share its clip.
    queues = [
        sorted(kinds[kind], key=lambda record_id: Draws("subset", record_id).uniform())
        for kind in sorted(kinds, key=lambda kind: (kind[0], -len(kinds[kind])))
    ]
    count = min(MOST_SAMPLES, max(len(kinds), SAMPLES_PER_LEAF * len(judged.taxonomy.leaves)))
    return from_each_in_turn(queues)[:count]


def sample_questions(run: RunFolder, rows: Iterable[DialogueRow]) -> dict[str, list[str]]:
    """Return each sample's questions."""
    return questions_in_rows(rows) | kept_questions(run)


def dialogue_lines(
    prompts: Prompts | None, questions: Sequence[str], replies: Sequence[str]
) -> list[tuple[str, str]]:
    """Return (speaker, text) pairs. Without the questions, the replies stand alone."""
    lines = [("System", prompts.system)] if prompts and prompts.system else []
    for at, reply in enumerate(replies):
        if at < len(questions):
            lines.append((f"Question {at + 1}", questions[at]))
        lines.append((f"Reply {at + 1}", reply))
    return lines
