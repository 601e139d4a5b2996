"""Make a stand-in port from ShipsEar's real clips, with generated AIS, to follow the guide on.

    python -m benchmarks.ship_port SHIPSEAR_FOLDER OUT

OUT gets week-1/ and week-2/, as files of 5 minutes, and an AIS table for each. No vessel and
no background recording is in both weeks. Each ship recording becomes one passage of one or two
minutes, over a background that is 10 dB weaker. Every tenth passage has a second ship, the log has
a gap, and one file is lost. The audio is restricted as ShipsEar is: do not pass it on.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tests.support import port
from uabench_hf.acoustics.recordings import probe, stream_resampled
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.ships.library import Recording
from uabench_hf.dataset_scripts.ships.registry import LOADERS

RATE_HZ = 16_000
FILE_S = 300
BETWEEN_S = 180
GAP_MINUTES = range(50, 56)
LOST_FILE = 14
AIS_TYPES = {
    **dict.fromkeys(("fishboat", "mussel_boat", "trawler"), 30),
    **dict.fromkeys(("passengers", "ocean_liner"), 60),
    **{"dredger": 33, "sailboat": 36, "motorboat": 37, "pilot_ship": 50, "tugboat": 52, "roro": 70},
}
# A ship that is abeam at 300 m is within 500 m over 800 m of its track.
INSIDE_NAUTICAL_MILES = 0.98 * 800 / 1852

Clips = list[Recording]


def audio_of(clips: Clips) -> Audio:
    blocks = [block for clip in clips for block in stream_resampled(probe(clip.path), RATE_HZ)]
    samples = np.concatenate(blocks)
    return (samples - samples.mean()) / samples.std()


def two_weeks(root: Path) -> tuple[list[tuple[int, Clips]], list[tuple[int, Clips]]]:
    """Deal each class's vessels to the weeks in turn. A recording comes with its vessel's MMSI."""
    by_vessel: dict[tuple[str, str], dict[str, Clips]] = defaultdict(lambda: defaultdict(list))
    for clip in LOADERS["shipsear"].find(root.resolve()).recordings:
        vessel = str(AIS_TYPES.get(clip.label)), clip.vessel_id or clip.recording_id
        by_vessel[vessel][clip.recording_id].append(clip)
    weeks: tuple[list[tuple[int, Clips]], list[tuple[int, Clips]]] = [], []
    for number, vessel in enumerate(sorted(by_vessel)):
        weeks[number % 2].extend(
            (219_000_001 + number, each) for each in by_vessel[vessel].values()
        )
    return weeks


def write_week(out: Path, number: int, recordings: list[tuple[int, Clips]]) -> None:
    ships = [each for each in recordings if each[1][0].label in AIS_TYPES]
    water = [audio_of(clips) for _, clips in recordings if clips[0].label not in AIS_TYPES]
    visits, sounds, start_s, end_s = [], [], 0, 0
    for turn, at in enumerate(np.random.default_rng(number).permutation(len(ships)).tolist(), 1):
        mmsi, sound = ships[at][0], audio_of(ships[at][1])
        length_s = 120 if len(sound) >= 120 * RATE_HZ else 60
        start_s = start_s if turn % 10 == 0 else end_s + BETWEEN_S
        end_s = max(end_s, start_s + length_s)
        knots = INSIDE_NAUTICAL_MILES * 3600 / length_s
        kind = AIS_TYPES[ships[at][1][0].label]
        visits.append(port.Visit(mmsi, kind, start_s - 60, start_s + length_s + 60, 0.3, knots))
        sounds.append((start_s * RATE_HZ, np.resize(sound, length_s * RATE_HZ)))
    minutes = (end_s + BETWEEN_S) // 60
    samples = np.resize(np.concatenate(water), 60 * minutes * RATE_HZ) * 10 ** (-10 / 20)
    for first, sound in sounds:
        samples[first : first + len(sound)] += sound
    samples /= np.abs(samples).max()
    day = port.DAY + timedelta(days=7 * (number - 1))
    port.write_recordings(out / f"week-{number}", samples, RATE_HZ, FILE_S, day, [LOST_FILE])
    reports = sorted(with_departures(visits, minutes, day))
    port.write_marine_cadastre(out / f"ais-{number}.csv", reports)
    print(f"Week {number}: {len(visits)} passages in {minutes} minutes")


def with_departures(visits: list[port.Visit], minutes: int, day: datetime) -> Iterator[tuple]:
    """Report each vessel far away between its passages, or its track would be filled in there."""
    away = [
        port.Visit(visit.mmsi, visit.ship_type, at_s, at_s + 1, east_km=12)
        for visit in visits
        for at_s in (visit.start_s - 1, visit.end_s - 9)
    ]
    return port.reports([*visits, *away], minutes, GAP_MINUTES, day)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shipsear", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    for week, own in enumerate(two_weeks(options.shipsear), 1):
        write_week(options.out, week, own)
