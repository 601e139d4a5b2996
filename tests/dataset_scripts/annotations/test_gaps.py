"""Files within which the recorder paused."""

import struct
from datetime import datetime

import numpy as np
import pytest
import soundfile

from tests.support.labels import listed, spans, write_files
from uabench_hf.acoustics.recordings import probe
from uabench_hf.dataset_scripts.annotations.gaps import clock_stretches
from uabench_hf.errors import UABenchError

HARP = "SITE_03_170716_180000.x.wav"
UTC_ZONES = {"label_time_zone": "UTC", "file_time_zone": "UTC"}


def write_xwav(path, starts_s, month=7):
    """Write blocks of 30 s at 200 Hz that start at these times after 18:00."""
    size = 30 * 200 * 2
    harp = struct.pack("<B35sHiih8x", 1, b"V2.02S", len(starts_s), 0, 0, 900)
    for start_s in starts_s:
        time = (17, month, 16, 18, *divmod(start_s, 60), 0)
        harp += struct.pack("<6BH4IB7x", *time, 0, size, 1, 200, 1)
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, 200, 400, 2, 16)
    for name, content in ((b"harp", harp), (b"data", b"\1\2" * (size // 2) * len(starts_s))):
        body += name + struct.pack("<I", len(content)) + content
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return path


def test_labels_follow_a_harps_duty_cycle(tmp_path):
    write_xwav(tmp_path / HARP, [0, 60, 120, 180])
    times = {"low": ("00:05", "00:25"), "high": ("01:05", "01:25"), "long": ("02:20", "03:10")}
    rows = [f"{label},2017-07-16 18:{a},2017-07-16 18:{b}\n" for label, (a, b) in times.items()]
    labels = write_files(tmp_path, {"log.csv": "label,start,end\n" + "".join(rows)})
    assert [span[1:] for span in spans(listed(tmp_path, *labels, **UTC_ZONES))] == [
        (5, 25, "low"),
        (35, 55, "high"),
        (80, 90, "long"),
        (90, 100, "long"),
    ]


def test_a_harps_consecutive_blocks_are_one_stretch_and_a_broken_clock_is_refused(tmp_path):
    began = datetime(2017, 7, 16, 18)
    found = clock_stretches(probe(write_xwav(tmp_path / HARP, [0, 30, 120])), began)
    assert [(each.start_s, each.end_s, each.began.minute) for each in found] == [
        (0, 60, 0),
        (60, 90, 2),
    ]
    with pytest.raises(UABenchError, match="times in its header cannot be read"):
        clock_stretches(probe(write_xwav(tmp_path / HARP, [0], month=13)), began)


def test_labels_follow_the_pauses_of_a_triggered_audiomoth(tmp_path):
    # At 2,560 Hz a block is 0.1 s. With the 44 bytes of the header, the first sound fills 50.
    pause = np.zeros(256, np.int16)
    pause[:32] = [1 if 300 >> bit & 1 else -1 for bit in range(32)]
    samples = np.concatenate([np.full(50 * 256 - 22, 99), pause, np.full(100 * 256, -99)])
    path = tmp_path / "20200406_040000T.WAV"
    soundfile.write(path, samples.astype(np.int16), 2_560)
    sheet = "label,start,end\ntug,2020-04-06 04:00:20,2020-04-06 04:00:40\n"
    labels = write_files(tmp_path, {"log.csv": sheet})
    [(_, start_s, end_s, _)] = spans(listed(tmp_path, *labels, **UTC_ZONES))
    assert (start_s, end_s) == pytest.approx((5.1, 10.1), abs=0.01)
