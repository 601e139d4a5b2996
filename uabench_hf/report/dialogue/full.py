"""The whole report of dialogue runs: the paper's analyses, then sample dialogues."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from uabench_hf.report.dialogue import figures, tables
from uabench_hf.report.dialogue.counterparts import COUNTERPARTS
from uabench_hf.report.dialogue.overview import anchor_of, overview_section
from uabench_hf.report.dialogue.samples import gallery, run_records
from uabench_hf.report.dialogue.summary import (
    category_table,
    data_paragraph,
    labelled,
    main_tables,
    name_apart,
    protocol_of,
    same_records,
    title_of,
    verdict_table,
    with_origin,
)
from uabench_hf.report.dialogue.variations import variation_blocks
from uabench_hf.report.dialogue.verdicts import verdicts
from uabench_hf.report.section import (
    Block,
    Exhibit,
    Heading,
    Paragraph,
    Report,
    Section,
    attributed,
)
from uabench_hf.scoring.resampling import RESAMPLES
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.scores.analyses import analyse_run

_MOST_RUNS_UNFOLDED = 3
_METHOD = (
    "Brackets hold 95% intervals: the scores that other records like these might have given. "
    "They vary whole sources, and show nothing of the chance in a model's training or decoding. "
    "Where a score rests on many sources and is not near 0 or 100, the interval is the paper's, "
    f"from {RESAMPLES:,} resamples. Elsewhere it is wider, to allow for sources unlike any that "
    "was scored. A gain's p-value is how often chance alone would give one as large; none is "
    "corrected here for making many comparisons. Gated and invalid records count as wrong. The "
    "references are computed from the records that were scored: the expectation of choosing "
    "uniformly at each turn, the best single answer for each score, and always knowing the "
    "category and then naming its commonest leaf."
)
_QUOTED = (
    "Quoted from the UA-Bench paper (arXiv 2610.16942), not measured here: on the authors' 2,600 "
    "records, nine open models have a leaf accuracy of 2.0 to 13.1 percent, against 7.7 at "
    "random. Qwen2.5-Omni has the highest, and the largest gain over silence, 4.7 points. "
    "MiDashengLM has the highest macro F1, 8.3 percent. Only runs on the authors' own release "
    "compare with these figures."
)


def _explanation_blocks(runs: tables.AnalysedRuns) -> list[Block]:
    explaining = {label: run for label, run in runs.items() if run["analyses"]["lexical"]["n"]}
    blocks: list[Block] = [Heading("Explanations")]
    if explaining:
        blocks += tables.lexical_tables(explaining)
    if (claims := tables.claims_table(explaining)).rows:
        blocks.append(claims)
    if unchecked := ", ".join(label for label, run in explaining.items() if not run["claims"]):
        blocks.append(
            Paragraph(
                f"The values that these models state could not be checked: {unchecked}. To check "
                "them, score the run with --data and the dataset folder that holds its config."
            )
        )
    if others := ", ".join(label for label in runs if label not in explaining):
        blocks.append(Paragraph(f"No explanation of a leaf that has terms was given by: {others}."))
    return blocks


def _class_blocks(runs: tables.AnalysedRuns) -> Iterator[Block]:
    for at, (label, short) in enumerate(zip(runs, figures.short_labels(runs), strict=True), 1):
        run, is_folded = runs[label], len(runs) > _MOST_RUNS_UNFOLDED
        classes, confusion = (
            replace(table, folded_under=f"{label}: {title}" if is_folded else "")
            for table, title in (
                (tables.class_table("classes", label, run), "scores by class"),
                (tables.confusion_table("confusion", label, run), "confusion matrix"),
            )
        )
        matrix = figures.confusion_figure("confusion-matrix", label, short, run)
        for block in attributed([classes, matrix, confusion], run["config"], label):
            assert isinstance(block, Exhibit)
            yield replace(block, name=f"{block.name}-{at}")


def _analysis_blocks(runs: tables.AnalysedRuns) -> list[Block]:
    blocks: list[Block] = [verdict_table(runs), data_paragraph(runs), Heading("Accuracy")]
    blocks += [figures.accuracy_figure(runs), *main_tables(runs), category_table(runs)]
    if variations := variation_blocks(runs):
        blocks += [Heading("Seeds, letters and the gate"), *variations]
    if (prompts := tables.prompt_table(runs)).rows:
        blocks += [Heading("Prompts"), prompts]
    if controls := dict.fromkeys(name for run in runs.values() for name in run["differences"]):
        blocks.append(Heading("Does it use the audio?"))
        blocks += [tables.control_table(control, runs) for control in controls]
    if all(run["analyses"]["snr"] for run in runs.values()):
        blocks += [Heading("Against SNR"), figures.snr_figure(runs), tables.snr_table(runs)]
    blocks += [Heading("By family"), tables.family_table(runs)]
    blocks += [Heading("Outcomes"), figures.outcome_figure(runs), *tables.outcome_tables(runs)]
    if (unanswered := tables.unanswered_table(runs)).rows:
        blocks.append(unanswered)
    blocks += [Heading("By class"), *_class_blocks(runs)]
    blocks += [Heading("By tercile"), figures.tercile_figure(runs), tables.tercile_table(runs)]
    blocks += _explanation_blocks(runs)
    return [*blocks, Heading("Method"), Paragraph(_METHOD), Paragraph(_QUOTED)]


def dialogue_report(runs: Sequence[RunFolder]) -> Report:
    """Return a section for each set of runs on the same records. Several get an overview."""
    analysed, records_of = [], {}
    for run in runs:
        # A folder keeps its rows once they are read. Of several, only one's are held at a time.
        folder = run if len(runs) == 1 else RunFolder(run.path)
        analysed.append(analyse_run(folder))
        records_of[id(analysed[-1])] = run_records(folder)
    name_apart(runs, analysed)
    groups = [labelled(group) for group in same_records(analysed)]
    sections = [overview_section(groups)] if len(groups) > 1 else []
    for at, by_label in enumerate(groups):
        group = list(by_label.values())
        first = group[0]
        samples = gallery(
            {label: records_of[id(each)] for label, each in by_label.items()},
            first["analyses"]["confusion"]["columns"],
        )
        is_mixed = protocol_of(first).audio == "field" and first["categories"]["active"]["n"] > 0
        blocks = with_origin(_analysis_blocks(by_label), first["origin"], is_mixed)
        model = first["model"] if len(group) == 1 else ""
        blocks = [*attributed(blocks, first["config"], model, COUNTERPARTS), samples]
        sections.append(Section(title_of(group), verdicts(by_label), blocks, anchor_of(at)))
    return Report(sections, list(analysed))
