"""The summary, report and comparison of runs that were asked a set of questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uabench_hf.report.ablation import Contrast
from uabench_hf.report.dialogue.figures import percents, short_labels
from uabench_hf.report.dialogue.summary import (
    GENERATED,
    labelled,
    marks_of,
    name_apart,
    protocol_of,
    same_records,
    title_of,
    with_origin,
)
from uabench_hf.report.section import (
    Block,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Report,
    Sample,
    Samples,
    Section,
    Table,
    attributed,
    percent,
    with_interval,
)
from uabench_hf.report.wording import ANSWER_TITLES, counted, difference_answer, score_answer
from uabench_hf.scoring.verdict import Finding
from uabench_hf.store.run_clips import kept_clip, kept_questions
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.questions.reading import title_of_set
from uabench_hf.tasks.dialogue.questions.results import (
    AnswerScores,
    QuestionComparison,
    QuestionMetrics,
)
from uabench_hf.tasks.dialogue.questions.scorer import (
    NO_ANSWER,
    answered_conditions,
    questions_in,
    score_question_run,
)
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.samples import dialogue_lines
from uabench_hf.tasks.dialogue.scores.verdicts import UNIT, is_mostly_unanswered
from uabench_hf.tasks.dialogue.settings import RunSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_Runs = Mapping[str, QuestionMetrics]
"""Runs that were asked the same, by the label that tables give them."""

_MEAN = "Mean of the questions"
_FINDINGS: dict[Finding, str] = {
    "yes": "It is above chance on",
    "no": "It is not above chance on",
    "cannot_tell": "The data cannot tell for",
    "no_test": "No test was possible for",
}
_METHOD = (
    "Each question is one turn of multiple choice. Its answers are equally common, so random "
    "choice and every constant answer get chance. Unless a question is about time, every answer "
    "also has clips of about the same lengths. A reply that is no answer counts as wrong. "
    "Brackets hold 95% intervals over whole sources, and no verdict is corrected for the number "
    "of questions."
)


def _departures(run: QuestionMetrics) -> list[str]:
    """Return what sets a run apart from others that were asked the same questions."""
    return protocol_of(run).model_copy(update={"questions": None}).departures()


def _among_its_kind(run: QuestionMetrics) -> QuestionMetrics:
    return {**run, "standard": not _departures(run)}


def _parts(run: QuestionMetrics) -> dict[str, AnswerScores]:
    return {**run["questions"], **({_MEAN: run["overall"]} if len(run["questions"]) > 1 else {})}


def _rows(runs: _Runs) -> Iterator[tuple[str, str, AnswerScores]]:
    for name in _parts(next(iter(runs.values()))):
        yield from ((name, label, _parts(run)[name]) for label, run in runs.items())


def _points(run: QuestionMetrics) -> Iterator[str]:
    overall, questions = run["overall"], run["questions"]
    yield "Does it beat chance? " + score_answer(overall["verdict"], "accuracy", "chance", UNIT)
    for finding, opening in _FINDINGS.items() if len(questions) > 1 else ():
        if names := [
            name for name, own in questions.items() if own["verdict"]["answer"] == finding
        ]:
            yield f"{opening}: {', '.join(names)}."
    for control, gain in overall["gains"].items():
        answer = difference_answer(gain, "accuracy", UNIT)
        if is_mostly_unanswered(overall["replies"][control]) and gain["answer"] == "yes":
            answer += f" But most replies on {control} were no answer, so even guesses would gain."
        yield f"Against {control}, does the audio help? {answer}"
    if not overall["gains"]:
        yield "Whether it uses the audio was not tested: run it with --control silence."
    for name, own in questions.items():
        for control in own["shortcuts"][:1]:
            yield (
                f"Shortcut: on {control} of the same length, it gets {name} right in "
                f"{with_interval(own['accuracy'][control])} percent, against "
                f"{percent(own['chance'])} by chance. So that question "
                "can be answered without the signal."
            )
    replies, is_strict = overall["replies"][ORIGINAL], run["protocol"]["decoder"] == "strict"
    remedy = ", and `uabench score --decoder final` may read more" if is_strict else ""
    for count, fate in (
        (replies["cut"], "cut off, which a higher --max-new-tokens mends"),
        (replies["negligible"], "without any probable letter, which --choose reply mends"),
        (replies["unreadable"], f"unreadable{remedy}"),
    ):
        if count:
            verb = "was" if count == 1 else "were"
            yield f"Of {counted(replies['asked'], 'reply', 'replies')}, {count:,} {verb} {fate}."


def _findings(runs: _Runs) -> list[Findings]:
    return [
        Findings(
            f"{label}, asked {counted(len(run['questions']), 'question')} about clips of "
            f"{run['config']}, {run['n']:,} times in all:",
            list(_points(run)),
        )
        for label, run in runs.items()
    ]


def _accuracy_table(runs: _Runs) -> Table:
    controls = list(
        dict.fromkeys(name for run in runs.values() for name in run["overall"]["gains"])
    )
    rows = []
    for name, label, scores in _rows(runs):
        row = [name, label, ANSWER_TITLES[scores["verdict"]["answer"]], f"{scores['n']:,}"]
        row += [with_interval(scores["accuracy"][ORIGINAL]), percent(scores["chance"])]
        for control in controls:
            gain = scores["differences"].get(control)
            row.append(with_interval(scores["accuracy"][control]) if gain else "not run")
            row.append(with_interval(gain, signed=True) if gain else "")
        rows.append(row)
    columns = ["Question", "Model", "Above chance?", "n", "Accuracy", "Chance"]
    columns += [title for each in controls for title in (f"On {each}", f"Gain over {each}")]
    caption = "Accuracy on each question in percent, with 95% intervals."
    return Table("questions", caption, columns, rows, label_columns=3)


def _variation_tables(runs: _Runs) -> Iterator[Table]:
    rows = [
        [
            name,
            label,
            ", ".join(f"{seed}: {percent(each)}" for seed, each in spread["seeds"].items()),
            percent(spread["mean"]),
            percent(spread["deviation"]),
        ]
        for name, label, scores in _rows(runs)
        if (spread := scores.get("over_seeds"))
    ]
    if rows:
        columns = ["Question", "Model", "By seed", "Mean", "Standard deviation"]
        yield Table("question-seeds", "Accuracy in percent for each seed.", columns, rows, 3)
    rows = [
        [
            name,
            label,
            ", ".join(f"{letter}: {percent(each)}" for letter, each in own["letters"].items()),
            with_interval(own["right_in_every_rotation"]),
        ]
        for label, run in runs.items()
        for name, own in run["questions"].items()
        if "right_in_every_rotation" in own
    ]
    if rows:
        caption = (
            "Letter bias over all rotations of the options, in percent. Without a bias, all the "
            "letters of a question are chosen equally often."
        )
        columns = ["Question", "Model", "Letters chosen", "Right in every rotation"]
        yield Table("question-letters", caption, columns, rows, 3)


def _data_paragraph(runs: _Runs) -> Paragraph:
    first = next(iter(runs.values()))
    protocol = protocol_of(first)
    questions = questions_in(protocol)
    sentences = [
        f"Questions: {title_of_set(questions)}. Data: {first['config']}, {protocol.split} split, "
        f"digest {first['digest'][:12]}. These questions are not the paper's protocol."
    ]
    if unasked := [
        each.name for each in questions.questions if each.name not in first["questions"]
    ]:
        sentences.append(f"Too few records to ask: {', '.join(unasked)}.")
    if first["origin"] == "generated":
        sentences.append(GENERATED)
    elif protocol.audio == "field":
        sentences.append("Any active signals in these clips were generated by uabench-hf.")
    if first["partial"]:
        sentences.append("Partial: these records are a subset, so the scores cannot be ranked.")
    sentences += [
        f"{label} has: {', '.join(departures)}."
        for label, run in runs.items()
        if (departures := _departures(run))
    ]
    return Paragraph(" ".join(sentences))


def _accuracy_figure(runs: _Runs) -> Figure:
    questions = next(iter(runs.values()))["questions"]

    def draw(canvas: "Canvas") -> None:
        axes, places = canvas.subplots(), np.arange(len(questions))
        for at, (label, run) in enumerate(zip(short_labels(runs), runs.values(), strict=True)):
            accuracies = [run["questions"][name]["accuracy"] for name in questions]
            rows = places + 0.7 * ((at + 0.5) / len(runs) - 0.5)
            value, low, high = percents([each[ORIGINAL] for each in accuracies])
            axes.plot([low, high], [rows, rows], color=f"C{at}", lw=1)
            axes.plot(value, rows, "o", color=f"C{at}", ms=5, label=f"{label} ")
            if "silence" in accuracies[0]:
                silent = percents([each["silence"] for each in accuracies])[0]
                axes.plot(silent, rows, "x", color=f"C{at}", ms=6, label=f"{label}, on silence")
        chances = [100 * each["chance"] for each in questions.values()]
        axes.vlines(chances, places - 0.45, places + 0.45, "0.35", ":", label="Chance")
        axes.set_yticks(places, short_labels(questions))
        axes.set(xlim=(-4, 104), ylim=(len(places) - 0.5, -0.5), xlabel="Accuracy (%)")
        canvas.legend(loc="outside lower center", ncols=3)

    caption = "Accuracy on each question, with 95% intervals, against chance and silence."
    height_inches = 1.6 + 0.2 * len(runs) + len(questions) * (0.2 + 0.15 * len(runs))
    return Figure("question-accuracy", caption, draw, (8, height_inches))


def _answer_tables(runs: _Runs) -> Iterator[Table]:
    first = next(iter(runs.values()))
    for at, name in enumerate(first["questions"], 1):
        question = questions_in(protocol_of(first)).named(name)
        rows = [
            [label, right, *(f"{count:,}" for count in given.values())]
            for label, run in runs.items()
            for right, given in run["questions"][name]["confusion"].items()
        ]
        columns = ["Model", "Right answer", *question.answers, NO_ANSWER]
        caption = f"{name}: {question.ask} Each column counts one answer that was given."
        yield Table(f"answers-{at}", caption, columns, rows, 2)


def _samples(run: RunFolder, label: str) -> Iterator[Sample]:
    answered, prompts = run.once(answered_conditions)[ORIGINAL], RunSettings.of(run).prompts
    asked = kept_questions(run)
    for row, answer in zip(answered.rows, answered.answers, strict=True):
        if row["id"] in asked and "repeat" not in row:
            lines = dialogue_lines(prompts, asked[row["id"]], row["replies"])
            title, flac = f"{row['id']}: {label}", kept_clip(run, row["id"])
            yield Sample(title, row["label"], answer or NO_ANSWER, lines, flac, label, row["id"])


def _asked_alike(runs: Sequence[QuestionMetrics]) -> Iterator[list[QuestionMetrics]]:
    """Yield the runs that may share a table, the best first. Two sets may share a name."""
    runs = sorted(runs, key=lambda run: -(run["overall"]["accuracy"][ORIGINAL]["value"] or 0))
    for questions in dict.fromkeys(protocol_of(run).questions for run in runs):
        yield from same_records([run for run in runs if protocol_of(run).questions == questions])


def question_summary(metrics: Sequence[QuestionMetrics], page: Path | None = None) -> Section:
    """Return what a command prints of runs that were asked the same."""
    runs = labelled(list(map(_among_its_kind, metrics)))
    blocks: list[Block] = [_accuracy_table(runs), _data_paragraph(runs), *_variation_tables(runs)]
    if page:
        blocks.append(Paragraph(f"The answers, and samples to listen to, are in {page}"))
    return Section(f"{title_of(metrics)}: questions", _findings(runs), blocks)


def question_report(folders: Sequence[RunFolder]) -> Report:
    """Return a section for each set of runs that were asked the same."""
    results = [folder.once(score_question_run) for folder in folders]
    named = [_among_its_kind(each) for each in results]
    name_apart(folders, named)
    folder_of, sections = dict(zip(map(id, named), folders, strict=True)), []
    for group in _asked_alike(named):
        runs, summary, first = labelled(group), question_summary(group), group[0]
        blocks = [*summary.blocks, _accuracy_figure(runs), Heading("Answers")]
        blocks += [*_answer_tables(runs), Heading("Method"), Paragraph(_METHOD)]
        model = first["model"] if len(group) == 1 else ""
        blocks = with_origin(blocks, first["origin"], protocol_of(first).audio == "field")
        blocks = attributed(blocks, first["config"], model)
        samples = [s for label, run in runs.items() for s in _samples(folder_of[id(run)], label)]
        sections.append(replace(summary, blocks=[*blocks, Samples(samples)]))
    return Report(sections, list(results))


def question_contrasts(comparison: QuestionComparison) -> list[Contrast]:
    run, baseline = map(_among_its_kind, (comparison["first"], comparison["second"]))
    differences = {**comparison["questions"], _MEAN: comparison["difference"]["accuracy"]}
    contrasts = []
    for name, ours in _parts(run).items():
        theirs = _parts(baseline)[name]
        unanswered = " and ".join(
            each["model"]
            for each, scores in ((run, ours), (baseline, theirs))
            if is_mostly_unanswered(scores["replies"][ORIGINAL])
        )
        contrasts.append(
            Contrast(
                task=f"{'the mean' if name == _MEAN else name} (n = {ours['n']:,})",
                scores={"Accuracy": ours["accuracy"][ORIGINAL]},
                baseline_scores={"Accuracy": theirs["accuracy"][ORIGINAL]},
                difference=differences[name],
                groups=ours["groups"],
                unit=UNIT,
                marks=marks_of(run),
                baseline_marks=marks_of(baseline),
                note=GENERATED if run["origin"] == "generated" else "",
                untestable=unanswered and f"most replies of {unanswered} were no answer",
            )
        )
    return contrasts


def question_details(comparison: QuestionComparison) -> list[Block]:
    runs = map(_among_its_kind, (comparison["first"], comparison["second"]))
    return [_data_paragraph(labelled(list(runs)))]
