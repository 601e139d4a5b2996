"""The difference between two dialogue runs on the same records, both sharing every resample."""

from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Resampled
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.scores.analyses import discordant
from uabench_hf.tasks.dialogue.scores.judged import Conditions, Judged, judged_conditions
from uabench_hf.tasks.dialogue.scores.results import Comparison, Difference
from uabench_hf.tasks.dialogue.scores.scorer import ORIGINAL, metrics_of
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import L2_NAMES


def _records(judged: Judged) -> list[tuple[str, str, str]]:
    return [(row["id"], row["label"], row["group"]) for row in judged.rows]


def _difference(first: Judged, second: Judged) -> Difference:
    return {
        "n": len(first.rows),
        "difference": (first.resampled - second.resampled).estimates(),
        **discordant(first, second),
    }


def _gain(conditions: Conditions, control: str) -> Resampled:
    return conditions[ORIGINAL].resampled - conditions[control].resampled


def compare_runs(first: RunFolder, second: RunFolder) -> Comparison:
    """Return first minus second: overall, by family, and in their gain over shared controls."""
    if first.info.digest != second.info.digest:
        described = " and ".join(
            f"{run.path} is on {run.info.config} (digest {run.info.digest[:12]})"
            for run in (first, second)
        )
        raise UABenchError(
            f"The runs are on different data, so they cannot be paired: {described}."
        )
    ours, theirs = judged_conditions(first), judged_conditions(second)
    metrics = [
        metrics_of(run.info, RunSettings.of(run), conditions)
        for run, conditions in ((first, ours), (second, theirs))
    ]
    if _records(ours[ORIGINAL]) != _records(theirs[ORIGINAL]):
        described = " and ".join(
            f"{run.path} has {scores['n']:,} of the {scores['protocol']['split']} split"
            for run, scores in zip((first, second), metrics, strict=True)
        )
        raise UABenchError(
            f"The runs cover different records, so they cannot be paired: {described}. "
            "Run both with the same --split and --limit."
        )
    return {
        "first": metrics[0],
        "second": metrics[1],
        **_difference(ours[ORIGINAL], theirs[ORIGINAL]),
        "families": {
            name: _difference(ours[ORIGINAL].family(name), theirs[ORIGINAL].family(name))
            for name in L2_NAMES
        },
        "gains": {
            control: (_gain(ours, control) - _gain(theirs, control)).estimates()
            for control in ours
            if control != ORIGINAL and control in theirs
        },
    }
