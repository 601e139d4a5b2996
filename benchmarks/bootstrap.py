"""How often a dialogue's interval covers the truth, against the percentile bootstrap alone.

python benchmarks/bootstrap.py [SIMULATIONS]
"""

import sys

import numpy as np

from uabench_hf.arrays import Ints
from uabench_hf.scoring.intervals import rate
from uabench_hf.scoring.resampling import resampled_totals

FIELD_SIZES = np.ceil(np.random.default_rng(0).lognormal(2.8, 0.9, 15)).astype(int)
CASES = {
    "500 sources of two records, 30% right": (np.full(500, 2), 0.3),
    "500 sources of two records, 99.5% right": (np.full(500, 2), 0.995),
    "110 sources of two records, 12% right": (np.full(110, 2), 0.12),
    "15 uneven recordings, 60% right": (FIELD_SIZES, 0.6),
    "15 uneven recordings, 97% right": (FIELD_SIZES, 0.97),
}


def coverage(sizes: Ints, accuracy: float, simulations: int) -> tuple[float, float]:
    random, ours, percentile = np.random.default_rng(0), 0, 0
    for _ in range(simulations):
        # The records of a source share its odds, which gives them a correlation of 2/3.
        odds = random.beta(accuracy / 2, (1 - accuracy) / 2, len(sizes))
        by_source = np.column_stack([random.binomial(sizes, odds), sizes]).astype(float)
        interval = rate(*by_source.T)
        ours += interval["low"] <= accuracy <= interval["high"]
        low, high = np.percentile(np.divide(*resampled_totals(by_source).T), [2.5, 97.5])
        percentile += low <= accuracy <= high
    return ours / simulations, percentile / simulations


def main(simulations: str = "1000") -> None:
    for title, case in CASES.items():
        ours, percentile = coverage(*case, int(simulations))
        print(f"{title}: ours {ours:.1%}; the percentile bootstrap {percentile:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
