"""The coverage of intervals, and the false alarms and power of tests, on ShipsEar's recordings.

    python benchmarks/ship_intervals.py [TRIALS]

Simulated recordings have the classes and lengths of ShipsEar's 17 test recordings, or of all 88.
The truth is the score on endlessly many such recordings.

For intervals and verdicts, a model gets each recording right at a rate of its own, drawn about its
class's mean, and its errors go to one class a recording. Two such models with the same class means
are equal, and the hardest case for a paired test, since they share nothing else.

For power, two models share each recording's difficulty and each segment's luck, as two versions of
one model do. One of them is steadily better.
"""

import csv
import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

import numpy as np
from scipy.special import expit

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.dataset_scripts.ships.label_map import SHIPSEAR_CLASSES
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.verdict import verdict_against_constant

SCORES = ("accuracy", "balanced_accuracy", "macro_f1_present")
# Mean recall, and how tightly recordings keep to it. At 0.5 most are nearly all right or all wrong.
MODELS = ((0.6, 0.5), (0.6, 3.0), (0.9, 0.5), (0.97, 1.0), (0.25, 1.0))
# In log-odds, by the number of recordings. They are gains of about 9 and 4.7 points.
STEADY_SHIFTS = {17: 0.7, 88: 0.35}
NOT_AMONG_THE_CLIPS = ("85", "88")
"""Two of ShipsEar's 90 recordings, which the public 5 s clips lack."""

Shares = dict[str, float]


@dataclass(frozen=True)
class Library:
    """Each recording's class and number of segments."""

    labels: Ints
    sizes: Ints

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def scorer(self) -> GroupedLabels:
        groups = np.arange(len(self.sizes)).repeat(self.sizes).astype(str).tolist()
        names = [str(at) for at in range(self.classes)]
        return GroupedLabels(self.labels.repeat(self.sizes), groups, names)

    def answers(self, is_right: Bools, random: np.random.Generator) -> Ints:
        mistaken = (self.labels + random.integers(1, self.classes, len(self.labels))) % self.classes
        return np.where(is_right, self.scorer.truth, mistaken.repeat(self.sizes))

    def model(self, recalls: Floats, tightness: float, random: np.random.Generator) -> Ints:
        means = recalls[self.labels]
        rates = random.beta(tightness * means, tightness * (1 - means))
        return self.answers(random.random(self.sizes.sum()) < rates.repeat(self.sizes), random)

    def true_scores(self, recalls: Floats) -> Shares:
        support = np.bincount(self.labels, self.sizes)
        hits = support * recalls
        misses = support - hits
        f1 = 2 * hits / (hits + (misses.sum() - misses) / (self.classes - 1) + support)
        scores = (hits.sum() / support.sum(), recalls.mean(), f1.mean())
        return dict(zip(SCORES, scores, strict=True))


def libraries() -> dict[str, Library]:
    folder = files("uabench_hf.dataset_scripts.ships")
    rows = list(csv.DictReader((folder / "shipsear_recordings.csv").read_text().splitlines()))
    rows = [row for row in rows if row["id"] not in NOT_AMONG_THE_CLIPS]
    test = json.loads((folder / "shipsear_split.json").read_text())["splits"]["test"]
    found = {}
    for own in ([row for row in rows if row["id"] in test], rows):
        sizes = np.array([int(row["seconds"]) // 5 * 2 for row in own])
        for view, class_of in (("twelve", {}), ("five", SHIPSEAR_CLASSES["five"])):
            names = [class_of.get(row["label"], row["label"]) for row in own]
            labels = np.unique(names, return_inverse=True)[1]
            found[f"{len(own)} recordings, {view} classes"] = Library(labels, sizes)
    return found


def _holds(interval: Estimate, truth: float) -> bool:
    return interval["low"] <= truth <= interval["high"]


def _shares(outcomes: dict[str, list[bool]]) -> Shares:
    return {name: float(np.mean(each)) for name, each in outcomes.items()}


def coverage_and_false_alarms(
    library: Library, recall: float, tightness: float, trials: int
) -> tuple[Shares, Shares]:
    """Return how often each interval covers the truth, and equal models are called different."""
    random = np.random.default_rng(0)
    recalls = recall + random.uniform(-0.6, 0.6, library.classes) * min(recall, 1 - recall)
    truth, covers, differs = library.true_scores(recalls), defaultdict(list), defaultdict(list)
    for _ in range(trials):
        first, second = (library.model(recalls, tightness, random) for _ in range(2))
        scores = library.scorer.scores(first)
        differences = library.scorer.differences([first], [second])
        for name in SCORES:
            differs[name].append(not _holds(differences[name], 0))
            if scores[name]["low"] is not None:
                covers[name].append(_holds(scores[name], truth[name]))
    return _shares(covers), _shares(differs)


def power(library: Library, trials: int) -> tuple[float, Shares, Shares]:
    """Return a steady gain, how often it is found, and how often its interval covers it."""
    random, shift = np.random.default_rng(0), STEADY_SHIFTS[len(library.sizes)]

    def chances(count: int) -> list[Floats]:
        difficulty = random.normal(0.8, 2.2, count)
        return [expit(difficulty + gain + random.normal(0, 0.3, count)) for gain in (shift, 0)]

    gain = float(np.subtract(*chances(400_000)).mean())
    found, covers = defaultdict(list), defaultdict(list)
    for _ in range(trials):
        luck = random.random(library.sizes.sum())
        first, second = (
            library.answers(luck < each.repeat(library.sizes), random)
            for each in chances(len(library.sizes))
        )
        differences = library.scorer.differences([first], [second])
        for name in SCORES[:2]:
            found[name].append(differences[name]["low"] > 0)
            covers[name].append(_holds(differences[name], gain))
    return gain, _shares(found), _shares(covers)


def share_of_yes(library: Library, recall: float, trials: int) -> float:
    """Return how often a model beats the constant, with one answer for each recording."""
    votes, random = Library(library.labels, np.ones_like(library.sizes)), np.random.default_rng(0)
    models = (votes.model(np.full(votes.classes, recall), 1.0, random) for _ in range(trials))
    verdicts = [verdict_against_constant(votes.scorer, each)["answer"] for each in models]
    return verdicts.count("yes") / trials


def main(trials: str = "400") -> None:
    for title, library in libraries().items():
        print(title)
        results = [coverage_and_false_alarms(library, *model, int(trials)) for model in MODELS]
        gain, found, gain_covered = power(library, 2 * int(trials))
        for name in SCORES:
            covered = [covers[name] for covers, _ in results if name in covers]
            differed = [differs[name] for _, differs in results]
            parts = [f"covers {min(covered):.1%} to {max(covered):.1%}"] if covered else []
            parts.append(f"equal models differ {min(differed):.1%} to {max(differed):.1%}")
            if name in found:
                parts.append(f"{gain:.1%} is found {found[name]:.1%}")
                parts.append(f"and covered {gain_covered[name]:.1%}")
            print(f"  {name}: {'; '.join(parts)}")
        guessing, working = (
            share_of_yes(library, recall, int(trials)) for recall in (1 / library.classes, 0.6)
        )
        print(f"  beats the constant: guessing {guessing:.1%}; 60% right {working:.1%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
