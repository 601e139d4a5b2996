"""`compare` and `leaderboard` on two full runs, against importing the libraries that they need.

python -m benchmarks.scoring_commands [FOLDER]    (after `uabench build`)
"""

import os
import statistics
import sys
import tempfile
from subprocess import DEVNULL

import uabench_hf
from benchmarks.measure import measure_python

LIBRARIES = "numpy, scipy.sparse, pandas, pyarrow, pydantic, click"
REPEATS = 3


def cpu_s(*arguments: object) -> float:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return statistics.median(
        measure_python(*arguments, env=one_thread, stdout=DEVNULL).cpu_s for _ in range(REPEATS)
    )


def main(data: str, scratch: str) -> None:
    runs = [
        uabench_hf.run(model, controls=["silence"], data=data, out=f"{scratch}/{model}").path
        for model in ("random", "constant")
    ]
    import_s = cpu_s("-c", f"import {LIBRARIES}")
    print(f"importing {LIBRARIES}: {import_s:.2f} s of CPU")
    for command, *options in (["compare"], ["leaderboard", "--data", data]):
        seconds = cpu_s("-m", "uabench_hf", command, *runs, *options)
        print(f"{command}: {seconds:.2f} s, {seconds / import_s:.2f} times the import")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if sys.argv[1:] else "uabench", folder)
