"""Runs against one baseline: a verdict on each, and one table with corrected p-values.

Either half turns its comparison of two runs into `Contrast`s. All the rest is shared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from uabench_hf.report.section import Findings, Section, Table, p_value_text, percent, with_interval
from uabench_hf.report.wording import ANSWER_TITLES, counted, difference_answer
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.significance import Difference, holm
from uabench_hf.scoring.verdict import Verdict, verdict_on_difference, without_test


@dataclass(frozen=True)
class Contrast:
    """One run against the baseline, on one task."""

    task: str
    """Such as "2,600 records of replica-eval". Several runs' rows of one task stand together."""
    scores: Mapping[str, Estimate]
    """The run's, by their titles. The first is the one that is tested."""
    baseline_scores: Mapping[str, Estimate]
    difference: Difference
    """Of the first score."""
    groups: int
    unit: str
    """What a group is called, in the singular."""
    condition: str = ""
    """What was done to the audio, if a task has several such."""
    references: Sequence[float] = ()
    """The best constant answer's scores, in the order of `scores`."""
    marks: Sequence[str] = ()
    """What sets the run apart, such as "non-standard"."""
    baseline_marks: Sequence[str] = ()
    note: str = ""
    """A sentence for the caption, as that the audio is generated."""
    untestable: str = ""
    """Why no test is possible whatever the figures, as a clause that can follow "because"."""

    @property
    def tested(self) -> str:
        return next(iter(self.scores))


class AblationRow(TypedDict):
    """As `compare` returns it."""

    run: str
    task: str
    condition: str
    score: str
    difference: Difference
    corrected_p_value: float | None
    """By Holm's method, over all the rows that were tested."""
    verdict: Verdict
    """On whether the run is better than the baseline."""


NamedContrasts = Sequence[tuple[str, Contrast]]
"""Each with the name of its run."""


def ablation_rows(contrasts: NamedContrasts) -> list[AblationRow]:
    corrected = holm(
        [None if each.untestable else each.difference["p_value"] for _, each in contrasts]
    )
    rows = []
    for (name, each), p_value in zip(contrasts, corrected, strict=True):
        verdict = verdict_on_difference(each.difference, each.groups, each.unit, p_value)
        rows.append(
            AblationRow(
                run=name,
                task=each.task,
                condition=each.condition,
                score=each.tested,
                difference=each.difference,
                corrected_p_value=p_value,
                verdict=without_test(verdict, each.untestable) if each.untestable else verdict,
            )
        )
    return rows


def _is_worse(verdict: Verdict) -> bool:
    return verdict["answer"] == "no" and (verdict["score"]["high"] or 0) < 0


def _marked(name: str, marks: Sequence[str]) -> str:
    return f"{name} ({', '.join(marks)})" if marks else name


def _table(contrasts: NamedContrasts, rows: Sequence[AblationRow], baseline: str) -> Table:
    first = contrasts[0][1]
    tasks = {(each.task, each.condition): each for _, each in contrasts}
    lines = []
    for task, own in tasks.items():
        for (name, each), row in zip(contrasts, rows, strict=True):
            if (each.task, each.condition) == task:
                verdict = row["verdict"]
                lines.append(
                    [
                        *task,
                        _marked(name, each.marks),
                        *map(with_interval, reversed([*each.scores.values()])),
                        with_interval(each.difference, signed=True),
                        p_value_text(each.difference["p_value"]),
                        p_value_text(row["corrected_p_value"]),
                        "No, worse" if _is_worse(verdict) else ANSWER_TITLES[verdict["answer"]],
                    ]
                )
        scores = map(with_interval, reversed([*own.baseline_scores.values()]))
        lines.append(
            [*task, _marked(baseline, own.baseline_marks), *scores, "baseline", "", "", ""]
        )
    for title, references in {each.task: each.references for _, each in contrasts}.items():
        if references:
            lines.append(
                [title, "any", "Best constant", *map(percent, references[::-1]), "", "", "", ""]
            )
    # The tested score comes last, beside its difference.
    columns = ["Task", "Audio", "Run", *reversed([*first.scores])]
    columns += ["Difference", "p", "Corrected p", "Better?"]
    tests = counted(sum(row["corrected_p_value"] is not None for row in rows), "comparison")
    caption = (
        f"Scores in percent, and each run's {first.tested.lower()} minus that of {baseline}, with "
        f"95% intervals. The p-values are two-sided, from flipping the sign of each {first.unit}'s "
        f"gain. Corrected ones allow for {tests} by Holm's method; the intervals do not."
    )
    caption = " ".join([caption, *dict.fromkeys(each.note for _, each in contrasts if each.note)])
    alike = [at for at in (0, 1) if len({task[at] for task in tasks}) == 1]
    columns, *lines = (
        [cell for at, cell in enumerate(line) if at not in alike] for line in (columns, *lines)
    )
    subject = f"On {first.task}" if 0 in alike else ""
    return Table("ablation", caption, columns, lines, 3 - len(alike), subject=subject)


def ablation_section(contrasts: NamedContrasts, baseline: str) -> Section:
    rows = ablation_rows(contrasts)
    points: dict[str, list[str]] = {}
    has_conditions = len({each.condition for _, each in contrasts}) > 1
    for (name, each), row in zip(contrasts, rows, strict=True):
        answer = difference_answer(row["verdict"], each.tested.lower(), each.unit)
        if _is_worse(row["verdict"]):
            answer = answer.replace("No:", "No, it is worse:", 1)
        task = f"{each.task}, {each.condition}" if has_conditions else each.task
        points.setdefault(task, []).append(f"Is {name} better than {baseline}? {answer}")
    names = list(dict.fromkeys(name for name, _ in contrasts))
    title = f"{names[0] if len(names) == 1 else counted(len(names), 'run')} against {baseline}"
    verdicts = [Findings(f"On {task}:", own) for task, own in points.items()]
    return Section(title, verdicts, [_table(contrasts, rows, baseline)])
