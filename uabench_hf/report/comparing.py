"""Comparing any number of runs with the last of them, whichever half they belong to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from uabench_hf.report.ablation import Contrast, ablation_rows, ablation_section
from uabench_hf.report.section import Block, Report
from uabench_hf.store.run_folder import RunFolder


@dataclass(frozen=True)
class Comparer:
    """How runs of one kind are paired."""

    compare: Callable[[RunFolder, RunFolder], Mapping[str, Any]]
    """Returns the first minus the second, as `uabench_hf.compare` does of two runs."""
    contrasts: Callable[[Any], Sequence[Contrast]]
    """From that result to its rows in the table of all runs."""
    details: Callable[[Any], Sequence[Block]]
    """From that result to what else is shown when there are only two."""


def _names(runs: Sequence[RunFolder]) -> list[str]:
    """Name each run by its model and, as in an ablation of one model, by its folder if need be."""
    models = [run.info.model_name for run in runs]
    paths = [run.path.resolve() for run in runs]
    for names in (
        [path.name for path in paths],
        [f"{path.parent.name}/{path.name}" for path in paths],
        [f"run {at}" for at in range(1, len(runs) + 1)],
    ):
        if len(set(zip(models, names, strict=True))) == len(runs):
            break
    repeats = Counter(models)
    return [
        f"{model} in {name}" if repeats[model] > 1 else model
        for model, name in zip(models, names, strict=True)
    ]


def comparison_report(runs: Sequence[RunFolder], comparer: Comparer) -> Report:
    """Return one section, and one result: each run minus the last."""
    *names, baseline = _names(runs)
    # A folder keeps its rows once they are read, so only the baseline's folder is used again.
    results = [comparer.compare(RunFolder(run.path), runs[-1]) for run in runs[:-1]]
    contrasts = [
        (name, contrast)
        for name, result in zip(names, results, strict=True)
        for contrast in comparer.contrasts(result)
    ]
    section = ablation_section(contrasts, baseline)
    overall = {"baseline": baseline, "ablation": ablation_rows(contrasts)}
    if len(results) > 1:
        return Report([section], [{**overall, "comparisons": results}])
    section = replace(section, blocks=[*section.blocks, *comparer.details(results[0])])
    return Report([section], [{**results[0], **overall}])
