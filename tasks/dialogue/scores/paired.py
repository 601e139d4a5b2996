"""The difference between two dialogue runs on the same records."""

from dataclasses import replace

import numpy as np

from uabench_hf.arrays import Bools
from uabench_hf.errors import UABenchError
from uabench_hf.scoring.significance import also_unaveraged, paired_difference
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.analyses import discordant
from uabench_hf.tasks.dialogue.scores.judged import Conditions, Judged, judged_conditions
from uabench_hf.tasks.dialogue.scores.levels import level_differences, level_gains
from uabench_hf.tasks.dialogue.scores.results import Comparison, Differences, PartDifference
from uabench_hf.tasks.dialogue.scores.scorer import score_dialogue_run
from uabench_hf.taxonomy import L2_NAMES


def _records(judged: Judged) -> list[tuple[str, str, str]]:
    return [(row["id"], row["label"], row["group"]) for row in judged.rows]


def _difference(first: Judged, second: Judged, chosen: Bools) -> PartDifference:
    def differences(*pair: Judged) -> Differences:
        return level_differences(*(each.part_by_group(chosen) for each in pair))

    found = differences(first, second)
    if len(first.every_asking.rows) != len(second.every_asking.rows):
        alike = differences(replace(first, with_repeats=None), replace(second, with_repeats=None))
        found = {name: also_unaveraged(own, alike[name]) for name, own in found.items()}
    return {
        "n": int(chosen.sum()),
        "difference": found,
        **discordant(first.correct[chosen], second.correct[chosen]),
    }


def _difference_in_gain(first: Conditions, second: Conditions, control: str) -> Differences:
    ours, theirs = (
        level_gains(each[ORIGINAL].by_group, each[control].by_group) for each in (first, second)
    )
    return {name: paired_difference(ours[name] - theirs[name]) for name in ours}


def check_same_data(first: RunFolder, second: RunFolder) -> None:
    if first.info.digest != second.info.digest:
        described = " and ".join(
            f"{run.path} is on {run.info.config} (digest {run.info.digest[:12]})"
            for run in (first, second)
        )
        raise UABenchError(
            f"The runs are on different data, so they cannot be paired: {described}."
        )


def compare_runs(first: RunFolder, second: RunFolder) -> Comparison:
    """Return first minus second: overall, by family, and in their gain over shared controls."""
    check_same_data(first, second)
    ours, theirs = first.once(judged_conditions), second.once(judged_conditions)
    metrics = [run.once(score_dialogue_run) for run in (first, second)]
    if _records(ours[ORIGINAL]) != _records(theirs[ORIGINAL]):
        described = " and ".join(
            f"{run.path} has {scores['n']:,} of the {scores['protocol']['split']} split"
            for run, scores in zip((first, second), metrics, strict=True)
        )
        raise UABenchError(
            f"The runs cover different records, so they cannot be paired: {described}. "
            "Run both with the same --split and --limit."
        )
    pair = ours[ORIGINAL], theirs[ORIGINAL]
    return {
        "first": metrics[0],
        "second": metrics[1],
        **_difference(*pair, np.ones(len(pair[0].rows), bool)),
        "families": {name: _difference(*pair, pair[0].in_family(name)) for name in L2_NAMES},
        "gains": {
            control: _difference_in_gain(ours, theirs, control)
            for control in ours
            if control != ORIGINAL and control in theirs
        },
    }
