"""The whole report of dialogue runs: the paper's analyses, then sample dialogues."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from uabench_hf.report.dialogue import figures, tables
from uabench_hf.report.dialogue.overview import anchor_of, overview_section
from uabench_hf.report.dialogue.samples import gallery
from uabench_hf.report.dialogue.summary import (
    category_table,
    data_paragraph,
    labelled,
    main_tables,
    protocol_of,
    same_records,
    title_of,
    with_origin,
)
from uabench_hf.report.dialogue.verdicts import verdicts
from uabench_hf.report.section import Block, Heading, Paragraph, Report, Section, Table
from uabench_hf.scoring.bootstrap import MIN_GROUPS, REPLICATES
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.scores.analyses import analyse_run
from uabench_hf.tasks.dialogue.scores.results import AnalysedRun

_MOST_RUNS_UNFOLDED = 3
_METHOD = (
    f"Brackets hold 95% percentile intervals from {REPLICATES:,} resamples of whole sources, and "
    f"need at least {MIN_GROUPS} sources. They show the chance in the choice of records, not in a "
    "model's training or decoding, and are not corrected for making many comparisons. An interval "
    "of no width means that all sources agreed, not that the score is certain. Gated and invalid "
    "records count as wrong. The references are computed from the records that were scored: the "
    "expectation of choosing uniformly at each turn, and the best single answer for each score."
)
_QUOTED = (
    "Quoted from the UA-Bench paper (arXiv 2610.16942), not measured here: on the authors' 2,600 "
    "records, nine open models have a leaf accuracy of 2.0 to 13.1 percent, against 7.7 at random. "
    "Qwen2.5-Omni has the highest, and the largest gain over silence, 4.7 points. MiDashengLM has "
    "the highest macro F1, 0.083. Only runs on the authors' own release compare with these figures."
)


def _explanation_blocks(runs: tables.AnalysedRuns) -> list[Block]:
    explaining = {label: run for label, run in runs.items() if run["analyses"]["lexical"]["n"]}
    blocks: list[Block] = [Heading("Explanations")]
    if explaining:
        blocks += tables.lexical_tables(explaining)
    if others := ", ".join(label for label in runs if label not in explaining):
        blocks.append(Paragraph(f"No explanation of a leaf that has terms was given by: {others}."))
    return blocks


def _class_blocks(runs: tables.AnalysedRuns) -> Iterator[Block]:
    def of_model(table: Table, title: str, label: str) -> Table:
        long_name = f"{runs[label]['config']}-{table.name.split('-')[0]}-{label}"
        folded_under = f"{label}: {title}" if len(runs) > _MOST_RUNS_UNFOLDED else ""
        return replace(table, long_name=long_name, folded_under=folded_under)

    for at, (label, short) in enumerate(zip(runs, figures.short_labels(runs), strict=True), 1):
        run = runs[label]
        yield of_model(tables.class_table(f"classes-{at}", label, run), "scores by class", label)
        yield figures.confusion_figure(f"confusion-matrix-{at}", label, short, run)
        confusion = tables.confusion_table(f"confusion-{at}", label, run)
        yield of_model(confusion, "confusion matrix", label)


def _with_long_names(blocks: Sequence[Block], runs: Sequence[AnalysedRun]) -> list[Block]:
    model = f"-{runs[0]['model']}" if len(runs) == 1 else ""
    return [
        replace(block, long_name=f"{runs[0]['config']}-{block.name}{model}")
        if isinstance(block, Table) and not block.long_name
        else block
        for block in blocks
    ]


def _analysis_blocks(runs: tables.AnalysedRuns) -> list[Block]:
    blocks: list[Block] = [Heading("Accuracy"), figures.accuracy_figure(runs)]
    blocks += [*main_tables(runs, controls=False), category_table(runs)]
    if (prompts := tables.prompt_table(runs)).rows:
        blocks += [Heading("Prompts"), prompts]
    if controls := dict.fromkeys(name for run in runs.values() for name in run["differences"]):
        blocks.append(Heading("Does it use the audio?"))
        blocks += [tables.control_table(control, runs) for control in controls]
    if all(run["analyses"]["snr"] for run in runs.values()):
        blocks += [Heading("Against SNR"), figures.snr_figure(runs), tables.snr_table(runs)]
    blocks += [Heading("By family"), tables.family_table(runs)]
    blocks += [Heading("Outcomes"), figures.outcome_figure(runs), *tables.outcome_tables(runs)]
    blocks += [Heading("By class"), *_class_blocks(runs)]
    blocks += [Heading("By tercile"), figures.tercile_figure(runs), tables.tercile_table(runs)]
    blocks += _explanation_blocks(runs)
    return [*blocks, Heading("Method"), Paragraph(_METHOD), Paragraph(_QUOTED)]


def analyse_runs(runs: Sequence[RunFolder]) -> list[AnalysedRun]:
    """Analyse each run, telling runs of one model apart by the names of their folders."""
    analysed = [analyse_run(run) for run in runs]
    repeats = Counter((each["model"], each["digest"], each["n"]) for each in analysed)
    for run, each in zip(runs, analysed, strict=True):
        if repeats[each["model"], each["digest"], each["n"]] > 1:
            each["model"] += f" in {run.path.resolve().name}"
    return analysed


def dialogue_report(runs: Sequence[RunFolder]) -> Report:
    """Return a section for each set of runs on the same records. Several get an overview."""
    analysed = analyse_runs(runs)
    folder_of = {id(each): run for each, run in zip(analysed, runs, strict=True)}
    groups = [labelled(group) for group in same_records(analysed)]
    sections = [overview_section(groups)] if len(groups) > 1 else []
    for at, by_label in enumerate(groups):
        group = list(by_label.values())
        first = group[0]
        samples = gallery(
            {label: folder_of[id(each)] for label, each in by_label.items()},
            first["analyses"]["confusion"]["columns"],
        )
        is_mixed = protocol_of(first).audio == "field" and first["categories"]["active"]["n"] > 0
        analyses = with_origin(_analysis_blocks(by_label), first["origin"], is_mixed)
        blocks = [data_paragraph(by_label), *_with_long_names(analyses, group), samples]
        sections.append(Section(title_of(group), verdicts(by_label), blocks, anchor_of(at)))
    return Report(sections, list(analysed))
