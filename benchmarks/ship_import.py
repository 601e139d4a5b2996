"""Time and peak memory of `uabench import table` on long recordings of generated noise.

    python -m benchmarks.ship_import

Each import is one process, so that its CPU time and peak memory are the whole story. It needs
about 10 GB in the temporary folder, and Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

# hours, sample rate, channels, depth
CASES = [(1, 32_000, 1, "PCM_16"), (10, 32_000, 1, "PCM_16"), (2, 96_000, 4, "PCM_24")]


def write_recording(path: Path, hours: int, rate_hz: int, channels: int, subtype: str) -> None:
    ten_seconds = np.random.default_rng(0).integers(-(2**24), 2**24, (10 * rate_hz, channels), "i4")
    path.parent.mkdir(parents=True)
    # Plain WAV ends at 4 GB.
    with soundfile.SoundFile(path, "w", rate_hz, channels, subtype, format="RF64") as file:
        for _ in range(360 * hours):
            file.write(ten_seconds)


def measure(hours: int, rate_hz: int, channels: int, subtype: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_recording(Path(scratch, "audio/ship/long.wav"), hours, rate_hz, channels, subtype)
        command = [sys.executable, "-m", "uabench_hf", "import", "table", "audio"]
        began_s = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--name", "long", "--data", "data", "--workers", "1"],
            cwd=scratch,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        elapsed_s = time.perf_counter() - began_s
        if status:
            raise SystemExit("The import failed.")
    cpu_s = usage.ru_utime + usage.ru_stime
    print(
        f"{hours} h, {rate_hz} Hz, {channels} channels: {cpu_s:.1f} s of CPU "
        f"({cpu_s / hours:.1f} an hour), {elapsed_s:.1f} s elapsed, "
        f"peak memory {usage.ru_maxrss * 1024 / 1e6:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    for case in CASES:
        measure(*case)
