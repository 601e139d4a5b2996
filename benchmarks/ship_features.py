"""Log-mel features of a long recording, against a librosa loop, on one core.

    python -m benchmarks.ship_features [DEEPSHIP_FOLDER]

Given DeepShip, it also compares the stored dataset's features with librosa's from the files.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np

from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.arrays import Floats
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.store.ship_segments import segment_batches

MINUTES = 10
REPEATS = 5


def librosa_loop(segments: Floats) -> Floats:
    powers = (
        librosa.feature.melspectrogram(y=segment, sr=16_000, n_fft=1024, hop_length=320)
        for segment in segments
    )
    return np.stack([librosa.power_to_db(power, ref=np.max) for power in powers])


def best_ms(features: Callable[[Floats], Floats], segments: Floats) -> float:
    times_s = []
    for _ in range(REPEATS):
        began_s = time.process_time()
        features(segments)
        times_s.append(time.process_time() - began_s)
    return 1000 * min(times_s) / len(segments)


def compare_speed() -> None:
    noise = np.random.default_rng(0).standard_normal(MINUTES * 60 * 16_000, np.float32)
    segments = librosa.util.frame(
        0.03 + 0.005 * noise, frame_length=48_000, hop_length=24_000, axis=0
    )
    print(f"Largest difference: {np.abs(log_mel(segments) - librosa_loop(segments)).max():.5f} dB")
    reference_ms = best_ms(librosa_loop, segments)
    print(f"librosa loop: {reference_ms:.2f} ms of CPU a segment")
    for name, order in (("a recording", segments), ("unrelated segments", segments[::-1])):
        ours_ms = best_ms(log_mel, order)
        print(f"log_mel, {name}: {ours_ms:.2f} ms, {reference_ms / ours_ms:.1f} times as fast")


def compare_stored(root: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        config = import_library(LOADERS["deepship"], root, LocalFolder(Path(scratch)))
        worst_db, loaded, signal = 0.0, None, np.zeros(0)
        for split in config.info.splits:
            features = (
                one for batch in map(log_mel, segment_batches(config, split)) for one in batch
            )
            for row, ours in zip(config.table(split).to_pylist(), features, strict=True):
                if row["source_file"] != loaded:
                    loaded = row["source_file"]
                    signal = librosa.load(root / loaded, sr=16_000)[0]
                segment = signal[round(row["offset_s"] * 16_000) :][:48_000]
                if not row["padded"]:
                    worst_db = max(worst_db, np.abs(ours - librosa_loop(segment[None])).max())
        print(
            f"Stored DeepShip, {config.info.rows()} segments: within {worst_db:.4f} dB of librosa"
        )


if __name__ == "__main__":
    compare_speed()
    if len(sys.argv) > 1:
        compare_stored(Path(sys.argv[1]))
