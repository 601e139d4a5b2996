import os

import librosa
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support.ship_trees import write_audio
from uabench_hf.acoustics.recordings import (
    cut_segments,
    probe,
    segment_count,
    stream_mono,
    stream_resampled,
)
from uabench_hf.errors import UABenchError


def read(path, channel=None, span=None):
    return np.concatenate(list(stream_resampled(probe(path), 16_000, channel, span)))


@pytest.mark.parametrize(
    ("rate_hz", "seconds", "channels"),
    [
        (52_734, 3, 1),
        (44_100, 7.013, 2),
        (8_000, 17, 1),
        (96_000, 2, 4),
        (16_000, 1, 3),
        (32_000, 0.001, 1),
    ],
)
def test_the_stream_is_what_librosa_loads(tmp_path, rate_hz, seconds, channels):
    write_audio(tmp_path / "a.wav", seconds, rate_hz, "PCM_24", channels=channels)
    expected = librosa.load(tmp_path / "a.wav", sr=16_000)[0]
    np.testing.assert_allclose(read(tmp_path / "a.wav"), expected, atol=1e-6)


def test_a_span_of_one_channel(tmp_path):
    write_audio(tmp_path / "a.flac", 3, 48_000, channels=2)
    expected = librosa.load(tmp_path / "a.flac", sr=16_000, mono=False, offset=1, duration=1.5)[0]
    np.testing.assert_allclose(
        read(tmp_path / "a.flac", 2, range(48_000, 120_000)), expected[1], atol=1e-6
    )


@given(st.integers(1, 200_000), st.integers(1, 9))
def test_segments_are_3_s_every_1_5_s_however_the_blocks_fall(samples, blocks):
    signal = np.arange(samples, dtype=np.float32)
    segments = list(cut_segments(np.array_split(signal, blocks), start_s=10))
    starts = list(range(0, samples - 47_999, 24_000)) or [0]
    assert [segment.offset_s for segment in segments] == [10 + at / 16_000 for at in starts]
    assert segment_count(samples) == len(starts)
    for segment, at in zip(segments, starts, strict=True):
        assert (len(segment.samples), segment.padded) == (48_000, samples < 48_000)
        np.testing.assert_array_equal(segment.samples[:samples], signal[at : at + 48_000])


def test_a_short_recording_is_reflected():
    (segment,) = cut_segments([np.float32([1, 2, 3])])
    assert segment.samples[:7].tolist() == [1, 2, 3, 2, 1, 2, 3]


def damaged(path, container, at=0, patch=b"", keep=None):
    """Write 2 s of noise, overwrite bytes of it or cut it off, and return the samples."""
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 32_000), 16_000, format=container)
    whole = read(path)
    content = bytearray(path.read_bytes())
    content[at : at + len(patch)] = patch
    path.write_bytes(content[:keep])
    return whole


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "FLAC", "AIFF"])
def test_a_file_that_was_cut_off_is_read_with_a_warning_unless_it_is_a_download(
    tmp_path, container, capsys
):
    whole = damaged(tmp_path / "a", container, keep=30_000)
    assert not capsys.readouterr().err
    kept = read(tmp_path / "a")
    assert 15_000 - 4_200 < len(kept) <= 15_000
    np.testing.assert_array_equal(kept, whole[: len(kept)])
    assert "less audio than its header says" in capsys.readouterr().err
    with pytest.raises(UABenchError, match="truncated"):
        probe(tmp_path / "a", wrong_header="refuse")


@pytest.mark.parametrize(
    ("container", "at", "patch"),
    [
        ("FLAC", 22, bytes(4)),
        ("FLAC", 22, (64_000).to_bytes(4, "big")),
        ("WAV", 40, (64_044).to_bytes(4, "little")),
    ],
    ids=["unknown", "doubled", "too large"],
)
def test_a_wrong_length_in_a_header_loses_no_sample(tmp_path, container, at, patch):
    whole = damaged(tmp_path / "a", container, at, patch)
    assert "2.00 s are read" in probe(tmp_path / "a").header_fault
    np.testing.assert_array_equal(read(tmp_path / "a"), whole)
    np.testing.assert_array_equal(read(tmp_path / "a", span=range(9_000, 32_000)), whole[9_000:])


def test_audio_beyond_a_headers_length_is_not_lost_in_silence(tmp_path):
    damaged(tmp_path / "a", "WAV", 40, bytes(4))
    with pytest.raises(UABenchError, match="64,044 bytes, but its header gives a length of zero"):
        probe(tmp_path / "a")
    damaged(tmp_path / "a", "WAV", 40, (32_000).to_bytes(4, "little"))
    assert "32,000 bytes beyond" in probe(tmp_path / "a").header_fault


@pytest.mark.parametrize("container", ["OGG", "MP3", "CAF", "AU"])
def test_other_formats_of_libsndfile_are_read(tmp_path, container):
    damaged(tmp_path / "a", container)
    assert probe(tmp_path / "a").header_fault is None
    np.testing.assert_allclose(read(tmp_path / "a"), soundfile.read(tmp_path / "a")[0], atol=1e-4)


def test_a_wav_that_outgrew_its_header_is_not_read_in_part(tmp_path):
    write_audio(tmp_path / "a.wav", 1)
    os.truncate(tmp_path / "a.wav", 2**32 + 32_044)
    with pytest.raises(UABenchError, match="over 4 GiB"):
        probe(tmp_path / "a.wav")


def test_a_wav_written_to_a_pipe_is_not_taken_for_truncated(tmp_path):
    write_audio(tmp_path / "a.wav", 1)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(content)
    assert len(read(tmp_path / "a.wav")) == 16_000


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is not a file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("file,label\n" * 9), "cannot be read as audio"),
        (lambda path: write_audio(path, 0), "no samples"),
        (lambda path: write_audio(path, 9, rate_hz=2), "sample rate of 2 Hz"),
        (
            lambda path: soundfile.write(path, [0] * 800 + [np.inf], 8_000, "FLOAT"),
            "finite.* 0.10 s",
        ),
    ],
)
def test_unusable_files_name_their_fault(tmp_path, make, complaint):
    make(tmp_path / "a.wav")
    with pytest.raises(UABenchError, match=complaint):
        read(tmp_path / "a.wav")


def test_a_span_is_read_from_a_codec_that_cannot_seek(tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.1 * np.sin(np.arange(300_000) / 9), 8_000, "GSM610")
    file = probe(tmp_path / "a.wav")
    whole, part = (
        np.concatenate(list(stream_mono(file, span=s))) for s in (None, range(270_000, 280_000))
    )
    np.testing.assert_array_equal(part, whole[270_000:280_000])
