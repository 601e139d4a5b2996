"""The sentences that lead a dialogue report: the references, the controls and the rank."""

import json
from collections.abc import Mapping

from uabench_hf.report.section import percent, with_interval
from uabench_hf.scoring.bootstrap import MIN_GROUPS, Estimate
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.results import Metrics

Labelled = Mapping[str, Metrics]
"""Runs on the same records, by the label that tables give them."""

REFERENCE_TITLES = {"random": "Random choice", "constant": "Best constant"}
_CONTROL_TITLES = {
    "silence": "silence of the same length",
    "noise": "noise of the same length and level",
    "swap": "another record's audio (whose length differs too)",
}


def side_of(score: Estimate, reference: float = 0.0) -> int | None:
    """Return 1 or -1 if the interval lies above or below the reference, 0 if it holds it."""
    if score["low"] is None or score["high"] is None:
        return None
    rounding = 1e-12
    return (score["low"] > reference + rounding) - (score["high"] < reference - rounding)


def _against_references(label: str, metrics: Metrics) -> str:
    score = metrics["intervals"][ORIGINAL]["l3_accuracy"]
    random, constant = (
        metrics["references"][name]["l3_accuracy"] or 0.0 for name in REFERENCE_TITLES
    )
    if side_of(score) is None:
        finding = f"cannot be set against the references with under {MIN_GROUPS} sources"
    elif side_of(score, max(random, constant)) == 1:
        finding = "beats both references"
    elif side_of(score, min(random, constant)) == -1:
        finding = "does worse than both references"
    else:
        finding = "does not clearly beat both references"
    return (
        f"{label} {finding}: its leaf accuracy is {with_interval(score)} percent, against "
        f"{percent(random)} for random choice and {percent(constant)} for the best constant answer."
    )


def _against_control(control: str, differences: Mapping[str, Estimate]) -> str:
    leaf, source = differences["l3_accuracy"], differences["l1_accuracy"]
    over = f"over {_CONTROL_TITLES.get(control, control)}"
    points = f"{with_interval(leaf, signed=True)} points"
    if side_of(leaf) is None:
        return f"Whether it uses the audio is not estimable: the change {over} is {points}."
    if side_of(leaf) == 1:
        finding = "It uses the clip" if control == "swap" else "It uses the audio"
        return f"{finding}: leaf accuracy gains {points} {over}."
    if side_of(source) == 1:
        return (
            "The audio helps it only with the source category, which gains "
            f"{with_interval(source, signed=True)} points {over}; "
            f"leaf accuracy changes by {points}."
        )
    if side_of(leaf) == -1:
        return f"It does worse with the audio: leaf accuracy changes by {points} {over}."
    if leaf["low"] == leaf["high"] == 0:
        return f"It shows no use of the audio: leaf accuracy gains exactly nothing {over}."
    return f"It shows no clear use of the audio: leaf accuracy changes by {points} {over}."


def _verdict(label: str, metrics: Metrics) -> str:
    differences = metrics["differences"]
    controls = sorted(differences, key=lambda name: (name != "silence", name))
    uses = [_against_control(name, differences[name]) for name in controls]
    untested = "Whether it uses the audio was not tested: run it with --control silence."
    return " ".join([_against_references(label, metrics), *(uses or [untested])])


def league_of(run: Metrics) -> str:
    """Return what runs on the same records must share to be ranked together."""
    return json.dumps(run["protocol"], sort_keys=True)


def leaf_accuracy(run: Metrics) -> float:
    return run["intervals"][ORIGINAL]["l3_accuracy"]["value"] or 0.0


def _rank(run: Metrics, runs: Labelled) -> str:
    rivals = [leaf_accuracy(each) for each in runs.values() if league_of(each) == league_of(run)]
    if run["partial"] or len(rivals) == 1:
        return ""
    rank = 1 + sum(rival > leaf_accuracy(run) for rival in rivals)
    verb = "shares rank" if rivals.count(leaf_accuracy(run)) > 1 else "ranks"
    among = "" if len(rivals) == len(runs) else " with its protocol"
    return f" It {verb} {rank} of {len(rivals)}{among}."


def verdicts(runs: Labelled) -> list[str]:
    """Return the best first. Each other protocol follows the paper's, and is ranked apart."""

    def order(label: str) -> tuple[bool, str, float]:
        return not runs[label]["standard"], league_of(runs[label]), -leaf_accuracy(runs[label])

    return [
        _verdict(label, runs[label]) + _rank(runs[label], runs) for label in sorted(runs, key=order)
    ]
