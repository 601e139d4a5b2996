"""From what each ship run has to show, to a command's summary and to a report on any runs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uabench_hf.report.section import (
    Block,
    Findings,
    Paragraph,
    Section,
    Table,
    attributed,
    with_caption_mark,
)
from uabench_hf.report.ships.tables import explained, level_table, verdict_table
from uabench_hf.report.ships.verdicts import Appraisal
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise import kinds

_PAPERS_NUMBERS = {
    kinds.TRAIN: {"seeds": "Table 10", "training-classes": "Table 7", "class-weights": "Figure 1"},
    kinds.TRANSFER: {
        "transfer": "Tables 11, 14 and 16",
        "transfer-matrix": "Figure 3",
        "mapping": "Tables 8 and 9",
    },
    kinds.ADAPT: {"seeds": "Table 15"},
    kinds.GEOMETRY: {"bands": "Table 12", "centroids": "Figure 4"},
}


def in_paper(number: str) -> str:
    return f"{number} of the cross-dataset paper"


@dataclass(frozen=True)
class RunStory:
    """What there is to show of one run."""

    task: str
    model: str
    """Empty if the run has several, or none."""
    verdicts: Sequence[str | Findings]
    table: Table
    """The one that a command prints."""
    details: Callable[[], Sequence[Block]]
    """The rest of the page."""
    appraisals: Sequence[Appraisal] = ()
    """Those that stand in the overview of several runs."""

    @property
    def title(self) -> str:
        return f"{self.model} on {self.task}" if self.model else self.task


def _marked(section: Section, runs: Sequence[RunFolder]) -> Section:
    """Mark the title, the verdicts and every caption if any of the audio is simulated."""
    used = [data for run in runs for data in run.info.all_data]
    simulated = ", ".join({data.config: None for data in used if data.origin == "generated"})
    if not simulated:
        return section
    is_all = all(data.origin == "generated" for data in used)
    mark = "Simulated audio." if is_all else f"Simulated audio: {simulated}."
    blocks = with_caption_mark(section.blocks, mark)
    warning = (
        f"Simulated, not recorded at sea: {simulated}. Scores on simulated audio say nothing about "
        "real waters."
    )
    return Section(f"{section.title} (simulated audio)", [warning, *section.verdicts], blocks)


def _data_table(run: RunFolder) -> Table:
    origins = {"generated": "simulated", "imported": "published corpus", "user": "own recordings"}
    rows = [
        [data.config, origins.get(data.origin, data.origin), data.digest[:12]]
        for data in run.info.all_data
    ]
    caption = "The data. A digest identifies a config's content."
    return Table("data", caption, ["Config", "Audio", "Digest"], rows, label_columns=3)


def ship_summary(run: RunFolder, story: RunStory, page: Path | None) -> Section:
    """Return what a command prints: the verdicts, one table, and where the page is."""
    rest = [Paragraph(f"Every other table, and the figures, are in {page}")] if page else []
    return _marked(Section(story.title, story.verdicts, [explained(story.table), *rest]), [run])


def _run_section(run: RunFolder, story: RunStory) -> Section:
    numbers = _PAPERS_NUMBERS.get(run.info.kind, {})
    blocks = attributed(
        [explained(story.table), *story.details(), _data_table(run)],
        story.task,
        story.model,
        {name: in_paper(number) for name, number in numbers.items()},
    )
    return _marked(Section(story.title, story.verdicts, blocks), [run])


def _told_apart(runs: Sequence[RunFolder], stories: Sequence[RunStory]) -> list[RunStory]:
    """Name runs of one model on one task by their folders too."""
    repeats, renamed = Counter(story.title for story in stories), []
    for run, story in zip(runs, stories, strict=True):
        if repeats[story.title] > 1:
            where = f"in {run.path.resolve().name}"
            story = replace(
                story,
                model=f"{story.model or 'the run'} {where}",
                appraisals=[replace(a, model=f"{a.model} {where}") for a in story.appraisals],
            )
        renamed.append(story)
    return renamed


def _overview(runs: Sequence[RunFolder], stories: Sequence[RunStory]) -> Section:
    digests = [tuple(data.digest for data in run.info.all_data) for run in runs]
    appraisals = sorted(
        (
            (each, own)
            for story, own in zip(stories, digests, strict=True)
            for each in story.appraisals
        ),
        key=lambda pair: pair[0].task,
    )
    lines = [
        replace(line, league=(line.league, own))
        for each, own in appraisals
        for line in [each.line(each.task, each.model)]
    ]
    titles, caption = ["Task", "Model"], "Models compete only within a task."
    by_segment = level_table("by-segment", f"By segment. {caption}", titles, lines, "by_segment")
    blocks = [explained(verdict_table("verdicts", caption, titles, lines)), by_segment]
    subject = f"{len(runs)} ship runs"
    verdicts = [each.brief() for each, _ in appraisals]
    return _marked(Section(subject, verdicts, attributed(blocks, subject)), runs)


def ship_sections(runs: Sequence[RunFolder], stories: Sequence[RunStory]) -> list[Section]:
    """Return a section for each run and, if there are several, one on them all before those."""
    stories = _told_apart(runs, stories)
    sections = list(map(_run_section, runs, stories))
    if sum(bool(story.appraisals) for story in stories) > 1:
        return [_overview(runs, stories), *sections]
    return sections
