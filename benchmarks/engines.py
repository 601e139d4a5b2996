"""Our eigenray solver against BELLHOP on the replica recipe's own environments.

python -m benchmarks.engines [ENVIRONMENTS]    (needs the bellhop extra; about 1 s each)
"""

import sys
import time

import numpy as np

from uabench_hf.acoustics import Arrivals, arrivals
from uabench_hf.acoustics.bellhop import MAX_BEAMS, bellhop_arrivals, trace_beams
from uabench_hf.acoustics.channel import gain_db, keep_echoes
from uabench_hf.acoustics.draws import Draws
from uabench_hf.console import progress
from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.taxonomy import LEAVES

_REPEATS = 10  # one solution is too short for the process clock


def gain(paths: Arrivals, frames: int) -> float:
    return gain_db(keep_echoes(paths, 1000, 20, False, False), frames) if paths else np.nan


def main(count: int) -> None:
    corpus, draws = define_corpus(), Draws("engines")
    gains, ours_s, theirs_s = [], 0.0, 0.0
    corpus.realizations(LEAVES[0], 1)  # compiles
    for at in progress(range(count), "Environments"):
        leaf = LEAVES[at % len(LEAVES)]
        source = corpus.source(leaf, draws.integer(1, corpus.source_count(leaf)))
        water = next(corpus.waters(source, 0)).environment
        frequency_hz = getattr(source.signal, "center_frequency_hz", 400)
        started = time.process_time()
        for _ in range(_REPEATS):
            ours = arrivals(water)
        middle = time.process_time()
        papers = bellhop_arrivals(water, frequency_hz)
        ours_s += (middle - started) / _REPEATS
        theirs_s += time.process_time() - middle
        # Dense: the most beams, in a fan a little wider than the steepest path that survives.
        steepest_deg = max([5, *np.abs(ours.launch_deg), *np.abs(papers.launch_deg)])
        dense = trace_beams(water, frequency_hz, MAX_BEAMS, min(90, 1.2 * steepest_deg))
        gains.append([gain(each, source.signal.frames) for each in (ours, papers, dense)])
    ours, *others = np.array(gains).T
    for name, theirs in zip(("the paper's beams", "dense beams"), others, strict=True):
        print(
            f"{name}: survival agrees on {np.mean(np.isnan(ours) == np.isnan(theirs)):.1%}; "
            f"gain, ours less BELLHOP's: median {np.nanmedian(ours - theirs):+.2f} dB, "
            f"median size {np.nanmedian(np.abs(ours - theirs)):.2f} dB"
        )
    print(
        f"CPU time a solution: {1e3 * ours_s / count:.3f} ms against {1e3 * theirs_s / count:.0f} "
        f"ms, {theirs_s / ours_s:,.0f} times as fast, on {count} environments"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 260)
