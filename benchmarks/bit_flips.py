"""Flip one random bit in a random shard, and see whether reading it is refused by name.

python -m benchmarks.bit_flips [TRIALS]

Each shard has been verified and remembered before, and keeps its size and modification time.
"""

import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uabench_hf
from benchmarks.small_inputs import write_recipe, write_recordings
from uabench_hf.store.dataset_folder import LocalFolder, open_config

SETTLED_S = 2.1  # a younger file is hashed every time, which would make this too easy


def use(data: Path, config: str, split: str) -> object:
    """Score a stored dialogue config, or read every row of any other."""
    if config == "small-eval":
        with tempfile.TemporaryDirectory() as out:
            return uabench_hf.run("random", config, data=data, out=out).metrics
    return uabench_hf.load(config, split, data=data).data.to_pydict()


def trial(data: Path, draws: random.Random, expected: dict[tuple[str, str], object]) -> str:
    name, split = draws.choice(list(expected))
    time.sleep(SETTLED_S)
    path = draws.choice(open_config(LocalFolder(data), name).shard_paths(split))
    whole, status = path.read_bytes(), path.stat()
    damaged = bytearray(whole)
    damaged[draws.randrange(len(whole))] ^= 1 << draws.randrange(8)
    path.write_bytes(damaged)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    try:
        return "harmless" if use(data, name, split) == expected[name, split] else "WRONG"
    except uabench_hf.UABenchError as error:
        return "refused by name" if str(path) in str(error) else "REFUSED WITHOUT THE NAME"
    finally:
        path.write_bytes(whole)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root, draws = Path(scratch), random.Random(0)
        data = root / "data"
        recipe = write_recipe(root / "short.yaml")
        uabench_hf.build(recipe, scale=0.001, name="small", workers=1, data=data)
        uabench_hf.import_dataset("table", write_recordings(root / "audio"), name="own", data=data)
        expected = {
            (info.name, split): use(data, info.name, split)
            for info in LocalFolder(data).index().configs
            for split in info.splits
        }
        trials = int(sys.argv[1]) if sys.argv[1:] else 100
        outcomes = Counter(trial(data, draws, expected) for _ in range(trials))
    print(dict(outcomes))
    sys.exit(not outcomes.keys() <= {"harmless", "refused by name"})
