"""Folders of audio and label files, and the spans that an import finds in them."""

from pathlib import Path

from tests.support.ship_trees import write_audio
from uabench_hf.dataset_scripts.annotations.clock import time_zone
from uabench_hf.dataset_scripts.ships.table import Labels, list_recordings

CASES = Path(__file__).parents[1] / "data" / "cases"


def write_folder(root, seconds_by_name, rate_hz=200):
    for name, seconds in seconds_by_name.items():
        write_audio(root / name, seconds, rate_hz)
    return root


def write_files(folder, text_by_name):
    for name, text in text_by_name.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in text_by_name]


def listed(root, *paths, label_time_zone=None, file_time_zone=None, **options):
    zone, file_zone = (text and time_zone(text) for text in (label_time_zone, file_time_zone))
    labels = Labels(paths=paths, zone=zone, file_zone=file_zone, **options)
    return list_recordings(root.resolve(), labels, "own")


def spans(listing):
    return sorted(
        (item.key.partition("@")[0], round(item.start_s, 4), round(item.end_s, 4), item.label)
        for item in listing.recordings
    )
