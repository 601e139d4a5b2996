"""What rendering costs, and how a full build scales with workers and with size.

python -m benchmarks.rendering [--clips-only]    (needs 10 GB of temporary space)
"""

import sys
import tempfile
import time

from benchmarks.measure import Cost, measure_uabench, yardstick_s
from uabench_hf.acoustics.audio import decode
from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.taxonomy import LEAVES


def clip_cost(recipe: str) -> None:
    """Time an even sample of the corpus against one float32 FFT pair and FLAC of the same clips."""
    corpus = define_corpus(recipe)
    names = [
        records[0].id
        for leaf in LEAVES
        for number in range(1, corpus.source_count(leaf), 400)
        if (records := corpus.realizations(leaf, number))
    ]
    for name in (names[0], names[-1]):  # compiles
        corpus.clip(name)
    ours_s = theirs_s = 0.0
    for name in names:
        started = time.process_time()
        flac = corpus.flac(name)
        ours_s += time.process_time() - started
        theirs_s += yardstick_s(decode(flac))
    print(
        f"{recipe}: {1e3 * ours_s / len(names):.1f} ms a clip to plan, render and encode, "
        f"{ours_s / theirs_s:.2f} times the yardstick's {1e3 * theirs_s / len(names):.1f} ms, "
        f"over {len(names)} clips"
    )


def full_build(scale: float, workers: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--scale", scale, "--workers", workers, "--data", folder]
        cost = measure_uabench("build", "--full", *options)
    print(f"scale {scale}, {workers} workers: {cost.wall_s:.0f} s, {cost.peak_gb:.2f} GB")
    return cost


if __name__ == "__main__":
    clip_cost("replica")
    clip_cost("ocean")
    if "--clips-only" not in sys.argv:
        small, large, alone = full_build(0.005, 2), full_build(0.05, 2), full_build(0.05, 1)
        print(f"two workers: {alone.wall_s / large.wall_s:.2f} times as fast as one")
        print(
            f"ten times the scale: {large.wall_s / small.wall_s:.1f} times the time, "
            f"{large.peak_gb / small.peak_gb:.2f} times the memory"
        )
