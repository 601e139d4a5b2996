"""What `load` adds to decoding a config's FLAC, and what verifying shards adds to a second run.

python -m benchmarks.reading [FOLDER [CONFIG]]    (after `uabench build`)

Both are ratios of CPU time within one process, so start-up flatters neither.
"""

import io
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import soundfile

import uabench_hf
from uabench_hf.store import dataset_folder
from uabench_hf.store.config_info import StoredFile
from uabench_hf.store.dataset_folder import StoredConfig, open_config, open_folder
from uabench_hf.store.shards import fault_of


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def compare_reading(data: str | None, config: StoredConfig) -> None:
    clips = list(config.audio("test"))

    def decode() -> Iterator[object]:
        for clip in clips:
            yield soundfile.read(io.BytesIO(clip), dtype="float32")

    def read(streaming: bool) -> Iterator[object]:
        for row in uabench_hf.load(config.info.name, "test", data=data, streaming=streaming):
            yield row["audio"]["array"]

    first_s = cpu_s(lambda: uabench_hf.load(config.info.name, "test", data=data))
    print(f"{len(clips):,} clips. The first load, with imports and any copying: {first_s:.1f} s")
    total_s: dict[str, float] = defaultdict(float)
    ways = {"decoding": decode(), "load": read(False), "streaming": read(True)}
    for _ in clips:  # in turns, so that other work on the machine slows all alike
        for name in random.sample(list(ways), len(ways)):
            total_s[name] += cpu_s(partial(next, ways[name]))
    for name, seconds in total_s.items():
        print(f"{name}: {seconds:.2f} s, {seconds / total_s['decoding']:.2f} times decoding")


def time_verification(data: str | None, config: StoredConfig) -> None:
    spent_s = []

    def timed_fault_of(path: Path, listed: StoredFile) -> str | None:
        started = time.thread_time()
        fault = fault_of(path, listed)
        spent_s.append(time.thread_time() - started)
        return fault

    def run() -> None:
        with tempfile.TemporaryDirectory() as out:
            uabench_hf.run("constant", config.info.name, data=data, out=out)

    run()
    with patch.object(dataset_folder, "fault_of", timed_fault_of):
        whole_s = cpu_s(run)
    share = sum(spent_s) / (whole_s - sum(spent_s))
    print(
        f"A second `run constant`: {whole_s:.2f} s. Its {len(spent_s)} checks of shards take "
        f"{sum(spent_s):.3f} s, which adds {share:.2%}."
    )


if __name__ == "__main__":
    data, name = [*sys.argv[1:], None, None][:2]
    config = open_config(open_folder(data), name or "replica-eval")
    compare_reading(data, config)
    time_verification(data, config)
