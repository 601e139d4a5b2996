"""How often the intervals of `ships adapt --shots` cover the truth, with and without the draws.

    python benchmarks/ship_shots.py [TRIALS]

Each of 60 recordings of two classes is one point in 20 dimensions. A model answers the class whose
shots have the nearest mean. The truth is its mean score on endlessly many recordings and draws.
"""

import sys

import numpy as np

from uabench_hf.arrays import Floats, Ints
from uabench_hf.scoring.drawn_labels import DrawnLabels
from uabench_hf.scoring.labels import GroupedLabels

RECORDINGS, DIMENSIONS, DRAWS = 60, 20, 20
SPREADS = 1 / np.arange(1, DIMENSIONS + 1) ** 0.5
"""A few directions hold most of the variance, as in real spectra."""


def recordings(truth: Ints, gap: float, random: np.random.Generator) -> Floats:
    points = random.normal(0, SPREADS, (len(truth), DIMENSIONS))
    points[:, 0] += gap * truth
    return points


def one_draw(points: Floats, shots: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the tested recordings and their answers. Even recordings are of class 0."""
    chosen = [2 * random.choice(len(points) // 2, shots, replace=False) + at for at in (0, 1)]
    tested, means = np.setdiff1d(np.arange(len(points)), chosen), points[chosen].mean(axis=1)
    return tested, np.linalg.norm(points[tested, None] - means, axis=2).argmin(axis=1)


def coverage(gap: float, shots: int, trials: int) -> tuple[float, float, float]:
    random, truth = np.random.default_rng(0), np.arange(RECORDINGS) % 2
    fresh = (one_draw(recordings(truth, gap, random), shots, random) for _ in range(5_000))
    expected = float(np.mean([truth[tested] == answers for tested, answers in fresh]))
    covers = []
    for _ in range(trials):
        points = recordings(truth, gap, random)
        tested, answers = np.hstack([one_draw(points, shots, random) for _ in range(DRAWS)])
        rows = truth[tested], tested.astype(str).tolist(), "ab"
        draws = np.arange(DRAWS).repeat(len(tested) // DRAWS)
        found = [
            own.balanced_accuracy(answers)
            for own in (DrawnLabels(*rows, draws), GroupedLabels(*rows))
        ]
        covers.append([each["low"] <= expected <= each["high"] for each in found])
    return expected, *np.mean(covers, axis=0)


def main(trials: str = "300") -> None:
    for gap in (0.0, 1.0, 2.0):
        for shots in (1, 5):
            expected, ours, plain = coverage(gap, shots, int(trials))
            print(f"{shots} shots, {expected:.1%} right: ours {ours:.1%}; groups alone {plain:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
