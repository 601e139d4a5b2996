"""Small ship configs and a tiny ResNet, for tests of the ship-noise experiments."""

import numpy as np
import soundfile

from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.library import Library, Listing, Recording
from uabench_hf.dataset_scripts.ships.plan import ImportOptions
from uabench_hf.store.dataset_folder import LocalFolder

TONES_HZ = {"motorboat": 2400, "passenger": 700, "tug": 150}
SHARED = {"motorboat": "small_fast_craft", "passenger": "passenger_ship", "tug": "tug"}
FAST = {"--epochs": 4, "--batch-size": 4, "--learning-rate": 0.01, "--recipe": "coarse"}


def with_defaults(defaults, *options):
    """A flag cannot be given twice, so a default is left out where the options have it."""
    kept = [part for pair in defaults.items() if pair[0] not in options for part in pair]
    return [*kept, *options]


def save_tiny_backbone(folder):
    import torch
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    config = ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16],
        depths=[1, 1],
        layer_type="basic",
        downsample_in_first_stage=True,
    )
    ResNetModel(config).save_pretrained(folder)
    return folder


def boat_sound(kind, seconds, seed, rate_hz=16_000):
    """A band of noise that is easy to tell from any other kind's."""
    frames = round(seconds * rate_hz)
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=frames))
    octaves = np.log2((np.fft.rfftfreq(frames, 1 / rate_hz) + 1) / TONES_HZ[kind])
    sound = np.fft.irfft(spectrum * (0.003 + np.exp(-4 * octaves**2)), frames)
    return 0.05 * sound / sound.std()


def import_boats(root, name, kinds, labels=None, seed=0, seconds=3, shared=SHARED, **columns):
    """Import one recording for each kind, as the user's own. `columns` are more of its fields."""
    audio = root / f"audio-{name}"
    audio.mkdir(parents=True)
    labels, recordings = labels or kinds, []
    for at, (kind, label) in enumerate(zip(kinds, labels, strict=True)):
        path = audio / f"{at:03d}.wav"
        soundfile.write(path, boat_sound(kind, seconds, [seed, at]), 16_000)
        facts = {column: values[at] for column, values in columns.items()}
        recordings.append(Recording(path.stem, path, label, is_declared_cut=True, **facts))
    library = Library(
        name="table",
        classes=sorted(set(labels)),
        find=lambda _: Listing(recordings, shared_labels=shared),
        provenance="Made by a test.",
        licence="None",
        origin="user",
    )
    return import_library(library, audio, LocalFolder(root / "data"), ImportOptions(name=name))
