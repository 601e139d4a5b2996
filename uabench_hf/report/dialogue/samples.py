"""Every record's outcome, and the dialogues that a run kept as samples."""

from collections.abc import Mapping, Sequence

from uabench_hf.report.dialogue.tables import OUTCOME_TITLES
from uabench_hf.report.section import Outcomes, Sample, Samples
from uabench_hf.store.run_clips import kept_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.samples import dialogue_lines, judged_originals, sample_questions
from uabench_hf.tasks.dialogue.scores.analyses import predicted_column
from uabench_hf.tasks.dialogue.settings import RunSettings


def gallery(runs: Mapping[str, RunFolder], classes: Sequence[str]) -> Samples:
    """`runs` are on the same records, by label. `classes` are the confusion matrix's columns."""
    samples, answers = [], {}
    for label, run in runs.items():
        judged, prompts = judged_originals(run), RunSettings.of(run).prompts
        questions = sample_questions(run, judged.rows)
        own = answers[label] = [
            (predicted_column(each), OUTCOME_TITLES[each.outcome]) for each in judged.judgements
        ]
        for row, leaf, (predicted, outcome) in zip(judged.rows, judged.leaves, own, strict=True):
            if row["id"] in questions:
                system = prompts.system if prompts else None
                lines = dialogue_lines(system, questions[row["id"]], row["replies"])
                samples.append(
                    Sample(
                        title=f"{row['id']}: {label}",
                        true_class=leaf,
                        predicted_class=predicted,
                        lines=[*lines, ("Outcome", outcome)],
                        flac=kept_clip(run, row["id"]),
                        model=label,
                        record_id=row["id"],
                    )
                )
    samples.sort(key=lambda sample: classes.index(sample.true_class))
    ids = [row["id"] for row in judged.rows]
    return Samples(samples, Outcomes(classes, ids, judged.leaves, answers))
