"""The second pass of an import: cutting recordings into segments and writing them as shards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from uabench_hf.acoustics.front_end import PAPER_FRONT_END
from uabench_hf.acoustics.recordings import CutSegment, cut_segments, stream_resampled
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.shard_writing import PlannedShard
from uabench_hf.dataset_scripts.ships.library import relative_name
from uabench_hf.dataset_scripts.ships.plan import Placed
from uabench_hf.store.shards import Row, audio_cell
from uabench_hf.store.ship_segments import clip_name, encode_segment

SHARD_SEGMENTS = 1200
"""Of the paper's front end: half an hour of audio, about 130 MB. Others get as many samples."""

# Read this far beyond both ends of a piece, so that the resampler settles outside it.
_MARGIN_S = 3
# FLAC keeps about 18 of the 24 bits of a typical recording.
_BYTES_PER_SAMPLE = 18 / 8


def _without_first(samples: int, blocks: Iterable[Audio]) -> Iterator[Audio]:
    for block in blocks:
        yield block[samples:]
        samples = max(samples - len(block), 0)


@dataclass(frozen=True)
class ShardPiece:
    """Consecutive segments of a recording. A long one is several pieces, cut in parallel."""

    placed: Placed
    numbers: range


@dataclass(frozen=True)
class Segmenter:
    root: Path
    classes: Sequence[str]
    shared_labels: Mapping[str, str | None]
    channel: int | None

    def _segments(self, piece: ShardPiece) -> Iterator[CutSegment]:
        scanned = piece.placed
        file, front_end = scanned.file, scanned.front_end
        start = piece.numbers.start * front_end.hop_samples
        stop = piece.numbers[-1] * front_end.hop_samples + front_end.segment_samples
        # From a whole second, on which both rates have a sample.
        rate_hz = front_end.sample_rate_hz
        from_s, to_s = max(start // rate_hz - _MARGIN_S, 0), stop // rate_hz + 1 + _MARGIN_S
        part = scanned.span[from_s * file.rate_hz : to_s * file.rate_hz]
        blocks = stream_resampled(file, rate_hz, self.channel, part)
        segments = cut_segments(
            _without_first(start - from_s * rate_hz, blocks),
            scanned.span.start / file.rate_hz + start / rate_hz,
            front_end,
        )
        return islice(segments, len(piece.numbers))

    def _rows(self, piece: ShardPiece) -> Iterator[Row]:
        recording = piece.placed.recording
        rate_hz = piece.placed.front_end.sample_rate_hz
        common = {
            "label": self.classes.index(recording.label),
            "shared_label": self.shared_labels.get(recording.label),
            "recording_id": recording.recording_id,
            "group": piece.placed.group,
            "vessel_id": recording.vessel_id,
            "day": recording.day,
            "site": recording.site,
            "source_file": relative_name(recording.path, self.root),
            "source_sha256": piece.placed.file_sha256,
        }
        for number, segment in zip(piece.numbers, self._segments(piece), strict=True):
            flac, gain = encode_segment(segment.samples, rate_hz)
            segment_id = f"{recording.key}-{number:05d}"
            yield common | {
                "id": segment_id,
                "audio": audio_cell(clip_name(segment_id, gain), flac),
                "offset_s": segment.offset_s,
                "padded": segment.padded,
                "gain": gain,
            }

    def _shard_rows(self, pieces: Sequence[ShardPiece]) -> Iterator[Row]:
        return (row for piece in pieces for row in self._rows(piece))

    def plan_shards(self, placed: Sequence[Placed]) -> Iterator[PlannedShard]:
        for pieces in _packed(placed):
            segments = sum(len(piece.numbers) for piece in pieces)
            samples = segments * pieces[0].placed.front_end.segment_samples
            rows = partial(self._shard_rows, pieces)
            yield PlannedShard(rows, segments, samples * _BYTES_PER_SAMPLE)


def _packed(placed: Sequence[Placed]) -> list[list[ShardPiece]]:
    """Pack one split's recordings into shards, in a way that the number of workers cannot alter."""
    shards: list[list[ShardPiece]] = []
    shard_samples = SHARD_SEGMENTS * PAPER_FRONT_END.segment_samples
    room = 0
    for item in placed:
        numbers = range(item.segments)
        most = shard_samples // item.front_end.segment_samples
        for start in numbers[::most]:
            piece = ShardPiece(item, numbers[start : start + most])
            if len(piece.numbers) > room:
                shards.append([])
                room = most
            shards[-1].append(piece)
            room -= len(piece.numbers)
    return shards
