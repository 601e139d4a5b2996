"""Column types for `datasets` that decode or render audio when a row is read, without torchcodec.

A cell is `bytes` and `path`, as for `datasets.Audio`, and says by itself what it holds:

- a stored clip: FLAC, whose name gives any gain;
- a record of an index: no bytes, and the path RECORD@CORPUS;
- what a user's `map` returned: float WAV, which is served unchanged.

So columns of different configs concatenate. Importing this module registers the types, and
makes `to_parquet` and `push_to_hub` write them as plain audio.
"""

import io
import json
import re
import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import datasets
import numpy as np
import pyarrow as pa
import soxr
from datasets.features.features import register_feature

from uabench_hf.acoustics.audio import decode_with_rate, encode_flac, encode_wav
from uabench_hf.acoustics.logmel import log_mel, without_dc
from uabench_hf.api.plain_export import wrap_exports
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError
from uabench_hf.files import cache_folder, json_sha256, write_json
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.ship_segments import gain_in

if TYPE_CHECKING:
    from uabench_hf.dataset_scripts.synthetic.corpus import Corpus

AudioCell = dict[str, Any]

_MAPPED_AUDIO = "mapped.wav"
_MAPPED_FEATURES = "mapped.npy"
_CELL_KEYS = {"bytes", "path", "array", "sampling_rate"}
_KEY_DIGITS = 16


def register_corpus(info: ConfigInfo) -> str:
    """Put an index's recipe where any process finds it. Return what follows an id in its cells."""
    from uabench_hf.dataset_scripts.synthetic.corpus import Corpus  # imports numba

    Corpus.of(info)  # refuses another version of the generator
    key = json_sha256(info.settings)[:_KEY_DIGITS]
    write_json(cache_folder("corpora") / f"{key}.json", info.settings)
    return f"@{key}"


@cache
def _corpus(key: str) -> "Corpus":
    from uabench_hf.dataset_scripts.synthetic.corpus import Corpus

    try:
        settings = json.loads((cache_folder("corpora") / f"{key}.json").read_bytes())
    except (OSError, ValueError):
        settings = None
    if json_sha256(settings)[:_KEY_DIGITS] != key:
        raise UABenchError(
            "These rows come from an index whose recipe is not in this machine's cache. Call "
            "uabench_hf.load on that index once, and they render again."
        )
    return Corpus.model_validate(settings)


def _samples(cell: AudioCell, remove_dc: bool) -> tuple[Audio, int]:
    content, path = cell["bytes"], cell["path"]
    if path == _MAPPED_AUDIO:
        return decode_with_rate(content)
    if not content:
        record_id, _, key = path.rpartition("@")
        return _corpus(key).clip(record_id), SAMPLE_RATE_HZ
    samples, rate_hz = decode_with_rate(content)
    if (gain := gain_in(path)) != 1:
        samples /= np.float32(gain)
    return without_dc(samples) if remove_dc else samples, rate_hz


@dataclass
class DecodedAudio(datasets.Audio):
    """The type of the `audio` column that `load` returns. A cell has `array` and `sampling_rate`.

    Args:
        sampling_rate: resample to this rate, in Hz, if it is not the stored one.
        remove_dc: subtract each stored clip's mean.

    Example:
        clips = clips.cast_column("audio", uabench_hf.DecodedAudio(sampling_rate=48_000))
    """

    sampling_rate: int | None = SAMPLE_RATE_HZ
    remove_dc: bool = False
    _type: str = field(default="DecodedAudio", init=False, repr=False)

    def __post_init__(self) -> None:
        if self.num_channels not in (None, 1):
            raise UABenchError(f"The clips are mono, so num_channels={self.num_channels} is wrong.")

    def decode_example(self, value: AudioCell, token_per_repo_id: object = None) -> AudioCell:
        if "array" in value:
            return value
        samples, rate_hz = _samples(value, self.remove_dc)
        # `map` keeps the column's type, so the default rate must not undo a user's own resampling.
        is_users_rate = value["path"] == _MAPPED_AUDIO and self.sampling_rate == SAMPLE_RATE_HZ
        if self.sampling_rate and self.sampling_rate != rate_hz and not is_users_rate:
            samples = soxr.resample(samples, rate_hz, self.sampling_rate)
            rate_hz = self.sampling_rate
        return value | {"array": samples, "sampling_rate": rate_hz}

    def encode_example(self, value: AudioCell) -> AudioCell:
        cell = {"bytes": value.get("bytes"), "path": value.get("path")}
        if value.get("array") is None:
            return cell
        samples = np.asarray(value["array"], dtype=np.float32)
        rate_hz = int(value.get("sampling_rate") or self.sampling_rate or SAMPLE_RATE_HZ)
        # `map` writes back every clip that it read. An unchanged one stays as small as it was.
        if cell["bytes"] is not None and cell["path"] not in (None, _MAPPED_AUDIO):
            before = self.decode_example(cell)
            if before["sampling_rate"] == rate_hz and np.array_equal(before["array"], samples):
                return cell
        return {"bytes": encode_wav(samples, "FLOAT", rate_hz), "path": _MAPPED_AUDIO}

    def plain_feature(self) -> datasets.Audio:
        # As in a config's shards, it is not decoded, so that reading it needs no torchcodec.
        return datasets.Audio(decode=False)

    def plain_cell(self, cell: AudioCell) -> AudioCell:
        """Return a file that holds exactly the samples that reading the cell gives."""
        decoded = self.decode_example(cell)
        samples, rate_hz = decoded["array"], decoded["sampling_rate"]
        stem = re.sub(r"(@\w+|(_gain[+-]\d+)?\.\w+)$", "", cell["path"] or "clip")
        content = cell["bytes"] or encode_flac(samples, rate_hz=rate_hz)
        held, held_rate_hz = decode_with_rate(content)
        if (
            content.startswith(b"fLaC")
            and held_rate_hz == rate_hz
            and np.array_equal(held, samples)
        ):
            return {"bytes": content, "path": f"{stem}.flac"}
        return {"bytes": encode_wav(samples, "FLOAT", rate_hz), "path": f"{stem}.wav"}

    def cast_storage(self, storage: pa.Array) -> pa.StructArray:
        # On a TypeError, `map` keeps what it was given as an ordinary column.
        names = {each.name for each in storage.type} if pa.types.is_struct(storage.type) else set()
        if not names & {"bytes", "array"} or names - _CELL_KEYS:
            raise TypeError(f"{storage.type} is not audio")
        if "array" not in names:
            return super().cast_storage(storage)
        if pa.types.is_nested(getattr(storage.type.field("array").type, "value_type", pa.null())):
            raise TypeError("an array of several dimensions is not a clip")
        cells = [self.encode_example(_cell_of(row)) if row.is_valid else None for row in storage]
        return pa.array(cells, self.pa_type)


def _cell_of(row: pa.StructScalar) -> AudioCell:
    """Convert a cell from Arrow, without making a Python float of every sample."""
    return {
        name: np.asarray(value.values) if name == "array" and value.is_valid else value.as_py()
        for name, value in row.items()
    }


@dataclass
class LogMel(datasets.Audio):
    """The (128, 151) log-mel features of a ship segment, computed from its stored clip."""

    remove_dc: bool = False
    _type: str = field(default="LogMel", init=False, repr=False)

    def decode_example(self, value: Any, token_per_repo_id: object = None) -> Audio:
        if not isinstance(value, dict):
            return value
        if value["path"] == _MAPPED_FEATURES:
            return np.load(io.BytesIO(value["bytes"]), allow_pickle=False)
        return log_mel(_samples(value, self.remove_dc)[0][None])[0]

    def encode_example(self, value: Any) -> AudioCell:
        if isinstance(value, dict):
            return value
        buffer = io.BytesIO()
        np.save(buffer, np.asarray(value, dtype=np.float32))
        return {"bytes": buffer.getvalue(), "path": _MAPPED_FEATURES}

    def plain_feature(self) -> datasets.List:
        return datasets.List(datasets.List(datasets.Value("float32")))

    def plain_cell(self, cell: AudioCell) -> list[Audio]:
        return list(self.decode_example(cell))

    def cast_storage(self, storage: pa.Array) -> pa.StructArray:
        if pa.types.is_struct(storage.type):
            return super().cast_storage(storage)
        cells = [self.encode_example(row.as_py()) if row.is_valid else None for row in storage]
        return pa.array(cells, self.pa_type)


with warnings.catch_warnings(action="ignore", category=UserWarning):  # it is marked experimental
    register_feature(DecodedAudio, "DecodedAudio")
    register_feature(LogMel, "LogMel")
wrap_exports()
