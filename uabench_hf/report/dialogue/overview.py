"""One table of models by configs, for a report on several sets of records."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from uabench_hf.report.dialogue.summary import LEAF, SCORE_REFERENCES, contest_of_run, marks_of
from uabench_hf.report.dialogue.verdicts import (
    Labelled,
    is_measured,
    leaf_accuracy,
)
from uabench_hf.report.section import Paragraph, Section, Table, percent, with_best, with_interval
from uabench_hf.report.wording import counted
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.results import Metrics


def anchor_of(position: int) -> str:
    return f"config-{position + 1}"


def _column_titles(firsts: Sequence[Metrics]) -> list[str]:
    """Name each set of records by its config, and by more where that is not enough."""
    repeats = Counter(run["config"] for run in firsts)
    return [
        run["config"]
        if repeats[run["config"]] == 1
        else f"{run['config']} #{at} ({run['protocol']['split']}, digest {run['digest'][:8]})"
        for at, run in enumerate(firsts, 1)
    ]


def _row_title(model: str, runs: Mapping[str, Metrics]) -> str:
    marked: dict[str, list[str]] = defaultdict(list)
    for column, run in runs.items():
        for mark in marks_of(run):
            marked[mark].append(column)
    marks = [
        mark if len(columns) == len(runs) else f"{mark} on {', '.join(columns)}"
        for mark, columns in marked.items()
    ]
    return f"{model} ({'; '.join(marks)})" if marks else model


def overview_section(groups: Sequence[Labelled]) -> Section:
    """Each column links to `anchor_of` its group's position."""
    firsts = [next(iter(group.values())) for group in groups]
    columns = _column_titles(firsts)
    by_model: dict[str, dict[str, Metrics]] = defaultdict(dict)
    for column, group in zip(columns, groups, strict=True):
        repeats = Counter(run["model"] for run in group.values())
        for label, run in group.items():
            by_model[run["model"] if repeats[run["model"]] == 1 else label][column] = run
    # A mean over fewer configs does not compare, so those models come later.
    in_order = sorted(
        by_model.items(),
        key=lambda item: (-len(item[1]), -fmean(map(leaf_accuracy, item[1].values()))),
    )
    titled = {_row_title(model, runs): runs for model, runs in in_order}

    def cell(run: Metrics | None) -> str:
        if run and not is_measured(run):
            return "mostly unanswered"
        return with_interval(run["intervals"][ORIGINAL]["l3_accuracy"]) if run else "not run"

    def contest_of(row: Sequence[str], column: str) -> tuple[str, str] | None:
        league = contest_of_run(titled.get(row[0], {}).get(column))
        return (column, league) if league else None

    rows = [[title, *map(cell, map(runs.get, columns))] for title, runs in titled.items()]
    rows += [
        [title, *(percent(run["references"][name]["l3_accuracy"]) for run in firsts)]
        for name, title in SCORE_REFERENCES.items()
    ]
    rows.append(["Records", *(f"{run['n']:,}" for run in firsts)])
    caption = "Leaf accuracy in percent, with 95% intervals. Compare only within a column."
    if not all(is_measured(run) for group in groups for run in group.values()):
        caption += (
            " Mostly unanswered means that most replies were cut off (see --max-new-tokens) or "
            "could not be read; the run's own report says which."
        )
    configs = list(dict.fromkeys(run["config"] for run in firsts))
    generated = dict.fromkeys(run["config"] for run in firsts if run["origin"] == "generated")
    if generated:
        caption += f" Generated audio, not the authors': {', '.join(generated)}."
    if any(run["protocol"].get("audio") and run["categories"]["active"]["n"] for run in firsts):
        caption += " A field config's active signals are generated."
    links = {at + 1: anchor_of(at) for at in range(len(groups))}
    table = Table(
        "overview", caption, ["Model", *columns], rows, long_name="models-by-configs", links=links
    )
    models = counted(len(titled), "model")
    title = f"{models} on {configs[0] if len(configs) == 1 else f'{len(configs)} configs'}"
    return Section(title, [], [with_best(table, contest_of), Paragraph(LEAF)])
