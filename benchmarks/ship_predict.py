"""CPU time and peak memory of `uabench ships predict`, on generated noise at 48 kHz.

    python -m benchmarks.ship_predict [--minutes 60] [--model MODEL]... [--no-memory]

The files are 16-bit mono WAV of 5 minutes each, and the system has them in its cache. A model's
start-up, which is left out, is the cost of labelling one file of 3 s. The floor is decoding the
files and resampling them to 16 kHz. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from uabench_hf.acoustics.recordings import probe, stream_resampled

RATE_HZ = 48_000
FILE_MINUTES = 5


class Cost(NamedTuple):
    clock_s: float
    cpu_s: float
    peak_mb: float


def uabench(scratch: Path, *arguments: object) -> Cost:
    began_s = time.perf_counter()
    command = [sys.executable, "-m", "uabench_hf", *map(str, arguments)]
    with (scratch / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=scratch, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((scratch / "log").read_text())
    cpu_s = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - began_s, cpu_s, usage.ru_maxrss * 1024 / 1e6)


def write_files(folder: Path, count: int, seconds: int, seed: int = 0) -> None:
    """Write one file, and link the other names to it."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(seed)
    with soundfile.SoundFile(folder / "0.wav", "w", RATE_HZ, 1) as file:
        for _ in range(seconds):
            file.write(random.normal(0, 0.05, RATE_HZ))
    for number in range(1, count):
        (folder / f"{number}.wav").hardlink_to(folder / "0.wav")


def predict(scratch: Path, run: str, folder: str) -> Cost:
    return uabench(scratch, "ships", "predict", run, folder, "--reject", "--out", f"{run}-{folder}")


def floor_s(folder: Path) -> float:
    began_s = time.process_time()
    for path in folder.iterdir():
        for _ in stream_resampled(probe(path), 16_000):
            pass
    return time.process_time() - began_s


def main(scratch: Path, minutes: int, models: list[str], has_memory: bool) -> None:
    for seed in range(6):
        write_files(scratch / f"train/{'ab'[seed % 2]}/{seed}", 1, 6, seed)
    uabench(scratch, "import", "table", "train", "--name", "own", "--data", "data", "--workers", 1)
    files = max(1, minutes // FILE_MINUTES)
    audio_s = 60 * FILE_MINUTES * files
    write_files(scratch / "long", files, 60 * FILE_MINUTES)
    write_files(scratch / "one", 1, 3)
    print(f"{audio_s / 60:.0f} minutes of audio")
    for number, model in enumerate(models):
        run = f"run-{number}"
        uabench(scratch, "ships", "assess", "own", "--model", model, "--data", "data", "--out", run)
        start, whole = (predict(scratch, run, folder) for folder in ("one", "long"))
        cpu_s = whole.cpu_s - start.cpu_s
        print(
            f"{model}: {audio_s / cpu_s:.0f} s of audio a CPU second, which is "
            f"{cpu_s / floor_s(scratch / 'long'):.1f} times the floor. On the clock, with "
            f"{len(os.sched_getaffinity(0))} cores: "
            f"{audio_s / (whole.clock_s - start.clock_s):.0f} times real time",
            flush=True,
        )
    if has_memory:
        for count in (100, 1000):
            write_files(scratch / f"many-{count}", count, 6)
            cost = predict(scratch, "run-0", f"many-{count}")
            print(f"{count} files of 6 s: peak memory {cost.peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--model", action="append", help="default: quick and probe:acoustic")
    parser.add_argument("--no-memory", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        models = options.model or ["quick", "probe:acoustic"]
        main(Path(temporary), options.minutes, models, not options.no_memory)
