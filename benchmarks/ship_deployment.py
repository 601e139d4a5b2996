"""CPU time and peak memory of a deployment at two sizes, one ten times the other.

    python -m benchmarks.ship_deployment [--rows 1000000] [--minutes 20]

The log is MarineCadastre's table, with 1,000,000 rows a day. All its 500 vessels are within 15 km,
so no row can be dropped early. The audio is generated, at 16 kHz, in files of 5 minutes.
"""

import argparse
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import Cost, measure_uabench
from tests.support import port
from tests.support.ship_runs import boat_sound

RATE_HZ = 16_000
FILE_S = 300
ROWS_A_DAY = 1_000_000
VESSELS = 500
BLOCK_ROWS = 100_000


def write_log(path: Path, rows: int, minutes: int) -> None:
    """A tug passes in the second minute of each file. The others circle 5 km away."""
    starts_s = range(60, 60 * minutes, FILE_S)
    tugs = [port.Visit(219_100_000 + at_s, 52, at_s, at_s + 60) for at_s in starts_s]
    port.write_marine_cadastre(path, port.reports(tugs, minutes=0))
    options = csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("ab") as file:
        for first in range(0, rows, BLOCK_ROWS):
            numbers = np.arange(first, min(rows, first + BLOCK_ROWS))
            times_s = int(port.DAY.timestamp()) + numbers * 86_400 // ROWS_A_DAY
            bearings = numbers % VESSELS + times_s / 5000
            columns = [
                219_000_000 + numbers % VESSELS,
                np.datetime_as_string(times_s.astype("datetime64[s]")),
                (port.LATITUDE + 5 / 111.3 * np.cos(bearings)).round(5),
                (port.LONGITUDE + 5 * port.KM_IN_DEGREES * np.sin(bearings)).round(5),
            ]
            rest = "10.2 87.5 88 NORTHERN-STAR IMO9000001 OXAB2 70 0 180 28 9.5 70 A".split()  # noqa: SIM905
            columns += [pa.repeat(cell, len(numbers)) for cell in rest]
            csv.write_csv(pa.table(columns, list(map(str, range(len(columns))))), file, options)


def write_audio(folder: Path, minutes: int) -> None:
    tug = boat_sound("tug", 60, 0)
    for number in range(60 * minutes // FILE_S):
        samples = np.random.default_rng(number).normal(0, 0.01, FILE_S * RATE_HZ)
        samples[60 * RATE_HZ : 120 * RATE_HZ] += tug
        day = port.DAY + timedelta(seconds=number * FILE_S)
        port.write_recordings(folder, samples, RATE_HZ, FILE_S, day)


def main(scratch: Path, rows: int, minutes: int) -> None:
    def uabench(*arguments: object) -> Cost:
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return measure_uabench(*arguments, cwd=scratch, **quiet)

    costs: dict[str, list[Cost]] = {"import ais": [], "predict --detect --truth": []}
    for size in (1, 10):
        name = f"size-{size}"
        write_log(scratch / "ais.csv", size * rows, size * minutes)
        write_audio(scratch / name, size * minutes)
        place = ["--position", port.POSITION, "--radius-m", 500, "--workers", 1]
        costs["import ais"].append(
            uabench("import", "ais", name, "--log", "ais.csv", *place, "--name", name)
        )
        if size == 1:
            uabench("ships", "assess", name, "--out", "run")
        detect = ["--detect", "tug", "--min-seconds", 30, "--truth", f"uabench/{name}-truth.csv"]
        costs["predict --detect --truth"].append(
            uabench("ships", "predict", "run", name, *detect, "--out", f"out-{size}")
        )
    print(f"{rows:,} rows and {minutes} minutes, then ten times both:")
    for command, (small, large) in costs.items():
        print(
            f"{command}: {small.cpu_s:.1f} and {large.cpu_s:.1f} CPU s "
            f"({large.cpu_s / small.cpu_s:.1f} times); "
            f"{1000 * small.peak_gb:.0f} and {1000 * large.peak_gb:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--minutes", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), options.rows, options.minutes)
