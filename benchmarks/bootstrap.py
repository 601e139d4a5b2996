"""The paired cluster bootstrap: its speed against a loop over scikit-learn, and its coverage.

Run: OMP_NUM_THREADS=1 python benchmarks/bootstrap.py
"""

import time

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

from uabench_hf.arrays import Floats, Ints
from uabench_hf.scoring.bootstrap import REPLICATES, SEED, estimate, resample
from uabench_hf.scoring.measures import ratio
from uabench_hf.tasks.dialogue.protocol import Judgement
from uabench_hf.tasks.dialogue.scores.judged import level_scores, row_counts
from uabench_hf.taxonomy import L3_NAMES

RECORDS, SOURCES = 2_600, 2_000
SIMULATIONS, SIMULATED_SOURCES, TRUE_ACCURACY = 2_000, 500, 0.3


def judgements(truth: Ints, predicted: Ints) -> list[Judgement]:
    return [
        Judgement(L3_NAMES[t], "correct" if t == p else "turn2_wrong", None, L3_NAMES[p], None)
        for t, p in zip(truth, predicted, strict=True)
    ]


def sklearn_loop(truth: Ints, systems: list[Ints], sources: Ints) -> Floats:
    """Return the intervals of the differences in accuracy and macro F1, from the same draws."""
    generator = np.random.default_rng(SEED)
    differences = []
    for _ in range(REPLICATES):
        times_drawn = np.bincount(generator.integers(SOURCES, size=SOURCES), minlength=SOURCES)
        rows = np.repeat(np.arange(RECORDS), times_drawn[sources])
        first, second = (
            [accuracy_score(truth[rows], p[rows]), f1_score(truth[rows], p[rows], average="macro")]
            for p in systems
        )
        differences.append(np.subtract(first, second))
    return np.percentile(differences, [2.5, 97.5], axis=0).T


def speed() -> None:
    draws = np.random.default_rng(0)
    sources = np.arange(RECORDS) % SOURCES
    truth = sources % len(L3_NAMES)
    systems = [
        np.where(draws.random(RECORDS) < skill, truth, draws.integers(len(L3_NAMES), size=RECORDS))
        for skill in (0.3, 0.1)
    ]
    groups = [f"{source:05d}" for source in sources]
    judged = [judgements(truth, predicted) for predicted in systems]
    start = time.process_time()  # once only, since a second call would find the draws kept
    first, second = (resample(row_counts(each), groups, level_scores) for each in judged)
    ours = (first - second).estimates()
    ours_s = time.process_time() - start
    start = time.process_time()
    theirs = sklearn_loop(truth, systems, sources)
    loop_s = time.process_time() - start
    ends = [[ours[name]["low"], ours[name]["high"]] for name in ("l3_accuracy", "l3_macro_f1")]
    print(f"{REPLICATES:,} paired replicates of {RECORDS:,} records from {SOURCES:,} sources")
    print(f"  scikit-learn loop, two scores: {loop_s:.1f} s of CPU")
    print(f"  uabench, six scores: {ours_s:.2f} s of CPU, {loop_s / ours_s:.0f} times as fast")
    print(f"  largest gap between the two's interval ends: {np.abs(ends - theirs).max():.1e}")


def coverage() -> None:
    draws = np.random.default_rng(0)
    groups = [str(source) for source in np.arange(SIMULATED_SOURCES).repeat(2)]
    covered = ignoring_sources = 0
    for _ in range(SIMULATIONS):
        # Both channels of a source share its odds, which gives them a correlation of 2/3.
        odds = draws.beta(TRUE_ACCURACY / 2, (1 - TRUE_ACCURACY) / 2, SIMULATED_SOURCES)
        correct = draws.random(len(groups)) < odds.repeat(2)
        counts = np.column_stack([correct, np.ones(len(correct))])
        interval = estimate(counts, groups, lambda t: {"": ratio(t[..., 0], t[..., 1])})[""]
        covered += interval["low"] <= TRUE_ACCURACY <= interval["high"]
        error = correct.std() / np.sqrt(len(correct))
        ignoring_sources += abs(correct.mean() - TRUE_ACCURACY) <= 1.96 * error
    print(f"Coverage over {SIMULATIONS:,} simulations of {SIMULATED_SOURCES} channel pairs")
    print(f"  resampling sources: {covered / SIMULATIONS:.1%}")
    print(f"  treating records as independent: {ignoring_sources / SIMULATIONS:.1%}")


if __name__ == "__main__":
    speed()
    coverage()
