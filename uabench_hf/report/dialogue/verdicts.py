"""The sentences that lead a dialogue report, from the verdicts in each run's metrics."""

import json
from collections.abc import Iterator, Mapping

from uabench_hf.grouping import by_key
from uabench_hf.report.section import Findings, with_interval
from uabench_hf.report.wording import counted, difference_answer, score_answer
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.results import LevelVerdicts, Metrics, ReplyCounts
from uabench_hf.tasks.dialogue.scores.verdicts import UNIT, is_mostly_unanswered
from uabench_hf.tasks.dialogue.settings import CLASSIFIER

Labelled = Mapping[str, Metrics]
"""Runs on the same records, by the label that tables give them."""

REFERENCE_TITLES = {"random": "Random choice", "constant": "Best constant"}
_CONTROL_TITLES = {
    "silence": "silence of the same length",
    "noise": "noise of the same length and level",
    "swap": "another record's audio (whose length differs too)",
}
_FEW_RECORDS = 100
"""With fewer, an interval can be over 20 points wide."""


def league_of(run: Metrics) -> str:
    """Return what runs on the same records must share to be ranked together."""
    return json.dumps([bool(run["trained_on_benchmark"]), run["protocol"]], sort_keys=True)


def leaf_accuracy(run: Metrics) -> float:
    return run["intervals"][ORIGINAL]["l3_accuracy"]["value"] or 0.0


def is_measured(run: Metrics) -> bool:
    """Whether most replies were answers, so that the scores say something of the model."""
    replies = run["replies"][ORIGINAL]
    return not is_mostly_unanswered(replies["turn1"]) and not is_mostly_unanswered(replies["turn2"])


def _task(run: Metrics) -> str:
    task = f"asked to name the sound in {counted(run['n'], 'record')} of {run['config']}"
    if not is_measured(run):
        return f"{task}: too few replies were answers to measure how often it is right."
    score = with_interval(run["intervals"][ORIGINAL]["l3_accuracy"])
    return f"{task}: both the category and the leaf are right in {score} percent."


def _share(count: int, replies: ReplyCounts, turn: int) -> str:
    asked = replies["asked"]
    if count == asked:
        return (
            f"The reply to turn {turn} was"
            if asked == 1
            else f"All {asked:,} replies to turn {turn} were"
        )
    return f"{count:,} of the {asked:,} replies to turn {turn} {'was' if count == 1 else 'were'}"


def _remedy_for_unreadable(run: Metrics) -> str:
    if run["protocol"].get("replies_from") == CLASSIFIER:
        return "This classifier has learnt none of those options: fit it on a config that has them."
    if run["protocol"]["decoder"] == "strict":
        return "The paper's rule reads only a bare letter; --decoder final reads longer replies."
    return "The page and `uabench show` give their text."


def _unanswered(run: Metrics) -> Iterator[str]:
    """Yield a sentence or two on each kind of reply that was no answer, and its remedy."""
    replies = run["replies"][ORIGINAL]
    turns = {1: replies["turn1"], 2: replies["turn2"]}
    kinds = [
        (
            {turn: own["cut"] for turn, own in turns.items()},
            f"cut off at the limit of {run['protocol']['max_new_tokens']} tokens",
            "Raise --max-new-tokens to let the model finish.",
        ),
        (
            {turn: own["negligible"] for turn, own in turns.items()},
            "not scored, since every option's letter had a negligible probability",
            "The model may think before it answers: run it without --choose likelihood.",
        ),
        (
            {turn: own["unreadable"] for turn, own in turns.items()},
            "unreadable",
            _remedy_for_unreadable(run),
        ),
    ]
    for counts, fate, remedy in kinds:
        if found := [f"{_share(n, turns[turn], turn)} {fate}." for turn, n in counts.items() if n]:
            yield " ".join([*found, "Such a reply counts as not right.", remedy])


def _against_references(verdicts: LevelVerdicts) -> Iterator[str]:
    yield "Does it tell active from passive? " + score_answer(
        verdicts["category"], "category accuracy", "the best constant answer", UNIT
    )
    yield "Given the right category, does it name the leaf better than a guess? " + score_answer(
        verdicts["leaf"], "leaf accuracy on those records", "the best guess", UNIT
    )


def _against_controls(run: Metrics) -> Iterator[str]:
    controls = run["verdicts"]["controls"]
    for name in sorted(controls, key=lambda name: (name != "silence", name)):
        gains, title = controls[name], _CONTROL_TITLES.get(name, name)
        category = difference_answer(gains["category"], "category accuracy", UNIT)
        if (
            is_mostly_unanswered(run["replies"][name]["turn1"])
            and gains["category"]["answer"] == "yes"
        ):
            category += f" But most replies on {name} were no answer, so even guesses would gain."
        yield f"Against {title}, does the audio help with the category? {category}"
        leaf = difference_answer(gains["leaf"], "leaf accuracy given the category", UNIT)
        yield f"Where the category is right on {name} too, does it help with the leaf? {leaf}"
    if not controls:
        yield "Whether it uses the audio was not tested: run it with --control silence."


def _rank(run: Metrics, runs: Labelled) -> Iterator[str]:
    rivals = [leaf_accuracy(each) for each in runs.values() if league_of(each) == league_of(run)]
    if not run["partial"] and len(rivals) > 1:
        rank = 1 + sum(rival > leaf_accuracy(run) for rival in rivals)
        verb = "shares rank" if rivals.count(leaf_accuracy(run)) > 1 else "ranks"
        among = "" if len(rivals) == len(runs) else " with its protocol and training"
        yield f"By leaf accuracy it {verb} {rank} of {len(rivals)}{among}."


def _points(run: Metrics, runs: Labelled) -> Iterator[str]:
    if is_mostly_unanswered(run["replies"][ORIGINAL]["turn1"]):
        yield "No test was possible, so there is no verdict on the model."
    else:
        yield from _against_references(run["verdicts"])
        if mistake := run["commonest_mistake"]:
            yield (
                f"Its commonest mistake is to take {mistake['leaf']} for {mistake['taken_for']}: "
                f"{mistake['count']:,} of {counted(mistake['of'], 'record')}."
            )
        yield from _against_controls(run)
    yield from _unanswered(run)
    if run["n"] < _FEW_RECORDS:
        verb = "is" if run["n"] == 1 else "are"
        remedy = " Score the whole split, without --limit." if run["partial"] else ""
        yield f"{counted(run['n'], 'record')} {verb} too few to show any but a large gain.{remedy}"
    if is_measured(run):
        yield from _rank(run, runs)


def verdicts(runs: Labelled) -> list[Findings]:
    """Return the best first, and the paper's protocol before others. Equal verdicts are joined."""

    def order(label: str) -> tuple[bool, float, str, float]:
        run, league = runs[label], league_of(runs[label])
        best = max(leaf_accuracy(each) for each in runs.values() if league_of(each) == league)
        return not run["standard"], -best, league, -leaf_accuracy(run)

    in_order = sorted(runs, key=order)
    labels = by_key(in_order, lambda label: (_task(runs[label]), *_points(runs[label], runs)))
    return [
        Findings(f"{', '.join(own)}, {'each ' if len(own) > 1 else ''}{task}", points)
        for (task, *points), own in labels.items()
    ]
