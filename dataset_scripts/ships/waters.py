"""Four small simulated ship libraries: the same classes of vessel, heard in different waters.

Each water has its own channel, ambient noise and hydrophone. Every number here is invented to be
plausible, and none is fitted to a recording. They let anyone run the transfer experiments.
"""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.io import wavfile

from uabench_hf.acoustics.ambient import ambient_spectrum, with_noise
from uabench_hf.acoustics.channel import keep_echoes, propagate
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.eigenrays import arrivals
from uabench_hf.acoustics.environment import Environment
from uabench_hf.acoustics.ship_source import Modulation, ShipSource, TonalLine
from uabench_hf.arrays import Audio
from uabench_hf.console import progress
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.library import Library, Listing, Recording
from uabench_hf.dataset_scripts.ships.plan import DEFAULT_SEED, ImportOptions
from uabench_hf.errors import UABenchError
from uabench_hf.files import check_free_space, scratch_folder
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.parallel import map_jobs
from uabench_hf.store.config_info import ConfigInfo, check_config_name
from uabench_hf.store.config_writer import announce_stored, stored_with
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig

GENERATOR_VERSION = 1
RECORDINGS_PER_CLASS = 40
MAX_SCALE = 100

_FEWEST_RECORDINGS = 3  # one for each split
_FRAMES = 72_000  # two segments
_SETTLING_FRAMES = SAMPLE_RATE_HZ  # for the echoes to build up
_ANCHORS_HZ = (100.0, 1000.0, 4000.0, 8000.0)
_ECHOES = 40
_RMS = 0.01
# Fewer recordings than this are done before other processes could start.
_PARALLEL_RECORDINGS = 1000

Range = tuple[float, float]


@dataclass(frozen=True)
class Vessel:
    shaft_rate_hz: Range
    blades: int
    modulation_depth: Range
    corner_hz: Range
    slope_db_per_octave: Range
    engine_hz: Range
    """The fundamental of its machinery lines."""
    harmonics: int
    draught_m: float


@dataclass(frozen=True)
class SimulatedSite:
    description: str
    depth_m: tuple[float, ...]
    sound_speed_mps: tuple[float, ...]
    receiver_depth_m: float
    bottom: tuple[float, float, float]
    """Speed in m/s, density ratio, and attenuation in dB per wavelength."""
    range_m: Range
    wind_mps: Range
    shipping: float
    snr_db: Range
    passband_hz: Range
    """The hydrophone's second-order corners."""
    dc_over_rms: float = 0.0
    is_salt: bool = True


VESSELS = {
    "cargo": Vessel((1.2, 2.0), 5, (0.1, 0.3), (60, 110), (7, 9), (25, 40), 6, 7.0),
    "motorboat": Vessel((18, 30), 3, (0.1, 0.3), (900, 1600), (3, 5), (380, 520), 6, 0.6),
    "passenger": Vessel((3.5, 5.0), 4, (0.2, 0.4), (200, 350), (5, 7), (170, 240), 4, 3.5),
    "tug": Vessel((2.2, 3.2), 3, (0.5, 0.8), (350, 600), (5, 7), (70, 100), 12, 2.5),
}
SHARED_LABELS = {
    "cargo": "cargo",
    "motorboat": "small_fast_craft",
    "passenger": "passenger_ship",
    "tug": "tug",
}

WATERS = {
    "harbour": SimulatedSite(
        "a busy harbour 16 m deep, over mud, at close range",
        depth_m=(0, 16),
        sound_speed_mps=(1505, 1502),
        receiver_depth_m=12,
        bottom=(1530, 1.5, 0.3),
        range_m=(40, 250),
        wind_mps=(1, 4),
        shipping=1.0,
        snr_db=(10, 20),
        passband_hz=(15, 20_000),
    ),
    "lake": SimulatedSite(
        "a quiet lake 45 m deep, under a summer thermocline, with a recorder that cuts the bass",
        depth_m=(0, 8, 20, 45),
        sound_speed_mps=(1497, 1494, 1455, 1445),
        receiver_depth_m=15,
        bottom=(1560, 1.6, 0.5),
        range_m=(100, 600),
        wind_mps=(0, 3),
        shipping=0.0,
        snr_db=(15, 25),
        passband_hz=(300, 20_000),
        is_salt=False,
    ),
    "shelf": SimulatedSite(
        "a windy continental shelf 110 m deep, over sand",
        depth_m=(0, 30, 60, 110),
        sound_speed_mps=(1510, 1510, 1494, 1490),
        receiver_depth_m=70,
        bottom=(1680, 1.9, 0.8),
        range_m=(1000, 4000),
        wind_mps=(8, 14),
        shipping=0.3,
        snr_db=(3, 10),
        passband_hz=(40, 6000),
    ),
    "strait": SimulatedSite(
        "a strait 280 m deep, at long range, with a dull hydrophone that has a DC offset",
        depth_m=(0, 50, 280),
        sound_speed_mps=(1486, 1478, 1484),
        receiver_depth_m=275,
        bottom=(1590, 1.7, 0.6),
        range_m=(2000, 6000),
        wind_mps=(2, 8),
        shipping=0.7,
        snr_db=(5, 15),
        passband_hz=(10, 1200),
        dc_over_rms=6.0,
    ),
}


def draw_source(vessel: Vessel, draws: Draws) -> ShipSource:
    shaft_hz, engine_hz = draws.uniform(*vessel.shaft_rate_hz), draws.uniform(*vessel.engine_hz)
    depth = draws.uniform(*vessel.modulation_depth)
    return ShipSource(
        frames=_FRAMES + _SETTLING_FRAMES,
        blades=vessel.blades,
        shaft_rate_hz=shaft_hz,
        corner_hz=draws.uniform(*vessel.corner_hz),
        slope_db_per_octave=draws.uniform(*vessel.slope_db_per_octave),
        modulations=(
            Modulation(shaft_hz, depth / 3, draws.uniform(0, math.tau)),
            Modulation(shaft_hz * vessel.blades, depth, draws.uniform(0, math.tau)),
        ),
        lines=tuple(
            TonalLine(engine_hz * order, draws.uniform(20, 30), draws.uniform(0, math.tau))
            for order in range(1, vessel.harmonics + 1)
        ),
    )


def through_hydrophone(pressure: Audio, water: SimulatedSite) -> Audio:
    bins_hz = fft.rfftfreq(len(pressure), 1 / SAMPLE_RATE_HZ)
    low_hz, high_hz = water.passband_hz
    power = bins_hz**4 / (bins_hz**4 + low_hz**4) / (1 + (bins_hz / high_hz) ** 4)
    voltage = fft.irfft(fft.rfft(pressure) * np.sqrt(power), len(pressure))
    return (_RMS * (voltage / voltage.std() + water.dc_over_rms)).astype(np.float32)


def simulate(water: SimulatedSite, vessel: Vessel, draws: Draws) -> Audio:
    """Return one passage of a newly drawn vessel."""
    source = draw_source(vessel, draws)
    ends_m = (vessel.draught_m, water.receiver_depth_m, draws.uniform(*water.range_m))
    paths = arrivals(Environment(water.depth_m, water.sound_speed_mps, *ends_m, *water.bottom))
    echoes = [keep_echoes(paths, hz, _ECHOES, True, water.is_salt) for hz in _ANCHORS_HZ]
    received = propagate(source.render(draws), echoes, source.frames)[_SETTLING_FRAMES:]
    noise = ambient_spectrum(_FRAMES, draws.uniform(*water.wind_mps), water.shipping, draws)
    band_hz = (20.0, SAMPLE_RATE_HZ / 2)
    pressure = with_noise(received, noise, draws.uniform(*water.snr_db), band_hz, _FRAMES)
    return through_hydrophone(pressure, water)


def _write_recording(job: tuple[str, Recording, int]) -> None:
    water, recording, seed = job
    samples = simulate(WATERS[water], VESSELS[recording.label], Draws(seed, recording.key))
    # libsndfile stamps a float WAV with the time, and the file's hash is stored with its segments.
    wavfile.write(recording.path, SAMPLE_RATE_HZ, samples)


def _library(water: str, seed: int, per_class: int) -> Library:
    def find(root: Path) -> Listing:
        keys = {f"{water}-{label}-{at:04d}": label for label in VESSELS for at in range(per_class)}
        return Listing(
            [
                Recording(key, root / f"{key}.wav", label, vessel_id=key)
                for key, label in keys.items()
            ],
            caveats=["This audio is simulated. Scores on it say nothing about real waters."],
            shared_labels=SHARED_LABELS,
        )

    return Library(
        name=f"waters-{water}" if seed == DEFAULT_SEED else f"waters-{water}-seed{seed}",
        classes=list(VESSELS),
        find=find,
        provenance=f"Simulated by uabench-hf, not recorded: ships in {WATERS[water].description}.",
        licence="Apache-2.0",
        origin="generated",
        redistributable=True,
        generator={"version": GENERATOR_VERSION, "seed": seed, "recordings_per_class": per_class},
    )


def _is_made_by(library: Library, info: ConfigInfo) -> bool:
    made_by = (info.settings.get("library"), info.settings.get("generator"))
    return made_by == (library.name, library.generator)


def build_waters(
    folder: LocalFolder,
    *,
    scale: float,
    seed: int,
    name: str | None,
    workers: int | None,
    overwrite: bool,
) -> list[StoredConfig]:
    """Add the four libraries, as waters-harbour and so on, or as NAME-harbour."""
    if not 0 < scale <= MAX_SCALE:
        raise UABenchError(f"The scale of waters must be above 0 and at most {MAX_SCALE}.")
    per_class = max(_FEWEST_RECORDINGS, round(RECORDINGS_PER_CLASS * scale))
    if workers is None and per_class * len(VESSELS) < _PARALLEL_RECORDINGS:
        workers = 1
    configs = []
    for water in WATERS:
        library = _library(water, seed, per_class)
        suffix = "" if per_class == RECORDINGS_PER_CLASS else f"-scale{scale:g}"
        config_name = library.name + suffix if name is None else f"{name}-{water}"
        check_config_name(config_name)
        if stored := stored_with(folder, config_name, partial(_is_made_by, library), overwrite):
            announce_stored(folder, stored)
            configs.append(stored)
            continue
        with scratch_folder("uabench-waters-") as root:
            jobs = [(water, recording, seed) for recording in library.find(root).recordings]
            check_free_space(root, 4 * _FRAMES * len(jobs), "the simulated recordings")
            written = map_jobs(_write_recording, jobs, workers)
            list(progress(written, f"Simulating {config_name}", len(jobs), "recording"))
            options = ImportOptions(name=config_name, overwrite=overwrite, workers=workers)
            configs.append(import_library(library, root, folder, options))
    return configs
