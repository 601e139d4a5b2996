"""How much `uabench ships predict --reject` refuses: of other sounds, and of ships.

    python benchmarks/ship_reject.py CONFIG [DATA]

The model is `quick`, trained on the config's frozen split. Other sounds go through `predict` as
files. Held-out recordings are the test split. A class that is left out is left out of the novelty
model, and all its segments are then tried.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from uabench_hf import ships
from uabench_hf.arrays import Floats
from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import values_of
from uabench_hf.store.dataset_folder import StoredConfig, open_config, open_folder
from uabench_hf.tasks.classification.clips import SegmentAudio
from uabench_hf.tasks.classification.segments import Segment, read_segments
from uabench_hf.tasks.ship_noise.deployment.spans import UNKNOWN
from uabench_hf.tasks.ship_noise.diagnostics.novelty import (
    ENCODER,
    NoveltyModel,
    even_sample,
    read_novelty,
)
from uabench_hf.taxonomy import LEAVES

CLIPS = 90
FRAMES = 3 * SAMPLE_RATE_HZ


def pulses(recipe: str) -> Iterator[Floats]:
    corpus = define_corpus(recipe)
    for leaf in (leaf for leaf in LEAVES if leaf.name in ("CW", "LFM", "HFM")):
        records = (corpus.realizations(leaf, number) for number in range(1, CLIPS // 3 + 1))
        yield from (corpus.render(own[0]) for own in records if own)


def other_sounds() -> dict[str, Iterator[Floats]]:
    random, time_s = np.random.default_rng(0), np.arange(FRAMES) / SAMPLE_RATE_HZ
    tones_hz = np.geomspace(50, 7500, CLIPS)
    return {
        "tones of 50 to 7,500 Hz": (0.3 * np.sin(2 * np.pi * hz * time_s) for hz in tones_hz),
        "white noise": (random.normal(0, 0.1, FRAMES) for _ in range(CLIPS)),
        "pulses of replica": pulses("replica"),
        "pulses of ocean": pulses("ocean"),
    }


def print_other_sounds(run: Path, scratch: Path) -> None:
    for title, clips in other_sounds().items():
        (folder := scratch / title).mkdir()
        for number, clip in enumerate(clips):
            soundfile.write(folder / f"{number}.wav", clip, SAMPLE_RATE_HZ)
        results = ships.predict(run, folder, out=scratch / "labels", reject=True)
        refused_s = sum(result["seconds"].get(UNKNOWN, 0) for result in results)
        total_s = sum(sum(result["seconds"].values()) for result in results)
        print(f"{title}: {refused_s / total_s:.1%} of the time of {len(results)} clips")


def print_ships(run: Path, config: StoredConfig) -> None:
    def described(segments: list[Segment]) -> Floats:
        return values_of(SegmentAudio({config.info.name: config}).clips(segments), ENCODER).read()

    def print_rate(title: str, model: NoveltyModel, segments: list[Segment]) -> None:
        refused = model.is_unfamiliar(described(segments))
        recordings = len({each.recording for each in segments})
        print(
            f"{title}: {refused.mean():.1%}, or {refused.sum()} of {len(segments)} segments of "
            f"{recordings} recordings"
        )

    segments, stored = read_segments(config), read_novelty(run)
    if stored is None:
        raise SystemExit("The training audio needs two groups or more.")
    print_rate("held-out recordings", stored, [each for each in segments if each.split == "test"])
    for name in config.info.classes:
        sample = even_sample([s for s in segments if s.split != "test" and s.label != name])
        model = NoveltyModel.fitted(described(sample), [each.group for each in sample])
        print_rate(f"{name}, left out", model, [each for each in segments if each.label == name])


def main(name: str, data: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = ships.train(name, model="quick", seeds=42, data=data, out=Path(scratch, "run")).path
        print_other_sounds(run, Path(scratch))
        print_ships(run, open_config(open_folder(data), name))


if __name__ == "__main__":
    main(*sys.argv[1:])
