"""Time the default build against its floor, and set its statistics beside the authors'.

python -m benchmarks.default_build [FOLDER]    (a new folder, to keep the result)
"""

import sys
import tempfile
import time

from benchmarks.measure import measure_uabench, yardstick_s
from uabench_hf.acoustics.audio import decode
from uabench_hf.acoustics.eigenrays import arrivals
from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.store.dataset_folder import StoredConfig, local_folder, open_config
from uabench_hf.taxonomy import L2_NAMES, LEAVES

AUTHORS_RECORDS = 375_051
AUTHORS_MEDIANS = {  # test, eval
    ("pulse", "channel_gain_db"): (-117.71, -78.04),
    ("communication", "channel_gain_db"): (-104.24, -70.72),
    ("pulse", "center_frequency_hz"): (3327.7, 4919.0),
    ("communication", "center_frequency_hz"): (2623.3, 4660.4),
    ("ship_noise", "tonal_ratio_db"): (-13.34, -10.59),
}
SOURCE_STEP, CLIP_STEP = 10, 4
"""The floor is timed on every so many sources and clips, and scaled up."""


def solver_floor_s() -> float:
    corpus = define_corpus()
    environments = [
        next(corpus.waters(corpus.source(leaf, number), channel)).environment
        for leaf in LEAVES
        for number in range(1, corpus.source_count(leaf) + 1, SOURCE_STEP)
        for channel in range(corpus.recipe.channel.per_source)
    ]
    started = time.process_time()
    for environment in environments:
        arrivals(environment)
    return SOURCE_STEP * (time.process_time() - started)


def clips_floor_s(evaluation: StoredConfig) -> float:
    clips = evaluation.audio("test")
    return CLIP_STEP * sum(yardstick_s(decode(clips[at])) for at in range(0, len(clips), CLIP_STEP))


def main(location: str) -> None:
    define_corpus().clip("cw_024000_ch0")  # compiles, as only the first build after installing does
    cost = measure_uabench("build", "--data", location)
    print(f"build: {cost.wall_s:.0f} s, {cost.peak_gb:.2f} GB over all processes")
    configs = [open_config(local_folder(location), f"replica-{part}") for part in ("index", "eval")]
    solver_s, clips_s = solver_floor_s(), clips_floor_s(configs[1])
    print(
        f"CPU time: {cost.cpu_s:.0f} s, {cost.cpu_s / (solver_s + clips_s):.2f} times the floor of "
        f"{solver_s:.1f} s for the solver plus {clips_s:.1f} s for the clips' yardstick"
    )
    records = configs[0].info.rows()
    print(f"records: {records:,} ({records / AUTHORS_RECORDS - 1:+.1%} on the authors')")
    tables = [config.table("test").to_pandas() for config in configs]
    for (family, column), published in AUTHORS_MEDIANS.items():
        for part, table, theirs in zip(("test", "eval"), tables, published, strict=True):
            ours = table[table["l2"] == L2_NAMES.index(family)][column].median()
            gap = (
                f"{ours / theirs - 1:+.1%}" if column.endswith("hz") else f"{ours - theirs:+.2f} dB"
            )
            print(f"{family} {column}, {part}: {ours:.2f} against {theirs} ({gap})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
