"""Every record's outcome, and the dialogues that a run kept as samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from uabench_hf.report.dialogue.tables import OUTCOME_TITLES
from uabench_hf.report.section import Outcomes, Sample, Samples
from uabench_hf.store.run_clips import kept_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.samples import dialogue_lines, sample_questions
from uabench_hf.tasks.dialogue.scores.analyses import predicted_column
from uabench_hf.tasks.dialogue.scores.judged import judged_conditions
from uabench_hf.tasks.dialogue.settings import RunSettings


@dataclass(frozen=True)
class RunRecords:
    """What a page shows of one run's records."""

    ids: Sequence[str]
    leaves: Sequence[str]
    answers: Sequence[tuple[str, str]]
    samples: Sequence[Sample]


def run_records(run: RunFolder) -> RunRecords:
    judged, prompts = run.once(judged_conditions)[ORIGINAL], RunSettings.of(run).prompts
    questions = sample_questions(run, judged.rows)
    answers = [(predicted_column(each), OUTCOME_TITLES[each.outcome]) for each in judged.judgements]
    samples = [
        Sample(
            title=row["id"],
            true_class=leaf,
            predicted_class=predicted,
            lines=[
                *dialogue_lines(prompts, questions[row["id"]], row["replies"]),
                ("Outcome", outcome),
            ],
            flac=kept_clip(run, row["id"]),
            record_id=row["id"],
        )
        for row, leaf, (predicted, outcome) in zip(judged.rows, judged.leaves, answers, strict=True)
        if row["id"] in questions
    ]
    return RunRecords([row["id"] for row in judged.rows], judged.leaves, answers, samples)


def gallery(runs: Mapping[str, RunRecords], classes: Sequence[str]) -> Samples:
    """`runs` are on the same records, by label. `classes` are the confusion matrix's columns."""
    samples = [
        replace(sample, title=f"{sample.title}: {label}", model=label)
        for label, run in runs.items()
        for sample in run.samples
    ]
    samples.sort(key=lambda sample: classes.index(sample.true_class))
    first, answers = next(iter(runs.values())), {label: run.answers for label, run in runs.items()}
    return Samples(samples, Outcomes(classes, first.ids, first.leaves, answers))
