"""What is true of a record's sound, and the copy of that which a run keeps beside its rows."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from uabench_hf.errors import UABenchError
from uabench_hf.files import write_atomically
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_folder import RunFolder

TRUE_VALUES_FILE = "true-values.json"

_COLUMNS = ("id", "l3", "duration_s", "center_frequency_hz", "bandwidth_hz", "source_parameters")


class TrueValues(BaseModel, frozen=True):
    """The source's values. One that is unknown, or that the source does not have, is None."""

    leaf: str
    clip_s: float | None = None
    signal_s: float | None = None
    center_hz: float | None = None
    bandwidth_hz: float | None = None
    """None for CW, whose stored bandwidth is a convention."""
    upward: bool | None = None
    symbol_rate_baud: float | None = None
    spacing_hz: float | None = None
    """Between neighbouring FSK tones, or OFDM subcarriers."""
    tones_hz: tuple[float, ...] = ()
    """FSK's tones, or a ship's lines."""
    shaft_rate_hz: float | None = None
    blade_rate_hz: float | None = None
    modulation_rates_hz: tuple[float, ...] = ()


_BY_ID = TypeAdapter(dict[str, TrueValues])


def _of_generator(source: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {"signal_s": source["frames"] / SAMPLE_RATE_HZ}
    values["upward"] = source.get("upward")
    if "symbol_frames" in source:
        values["symbol_rate_baud"] = SAMPLE_RATE_HZ / source["symbol_frames"]
    if "modulation_index" in source:
        values["spacing_hz"] = source["modulation_index"] * values["symbol_rate_baud"]
    if "subcarriers" in source:
        values["spacing_hz"] = source["bandwidth_hz"] / source["subcarriers"]
        values["symbol_rate_baud"] = source["symbol_count"] / values["signal_s"]
    if "shaft_rate_hz" in source:
        values["shaft_rate_hz"] = source["shaft_rate_hz"]
        values["blade_rate_hz"] = source["blades"] * source["shaft_rate_hz"]
        values["tones_hz"] = [line["frequency_hz"] for line in source["lines"]]
        values["modulation_rates_hz"] = [each["frequency_hz"] for each in source["modulations"]]
    return values


def _of_official_release(source: Mapping[str, Any]) -> dict[str, Any]:
    """The authors' keys are all optional."""
    baud, index = source.get("symbol_rate_baud"), source.get("modulation_index_h")
    symbols = source.get("num_symbols")
    rates = [source.get("shaft_freq_hz"), source.get("blade_freq_hz")]
    rates += source.get("other_mod_freqs_hz") or []
    return {
        "signal_s": source.get("pulse_width_s") or (symbols / baud if symbols and baud else None),
        "upward": {"upsweep": True, "downsweep": False}.get(source.get("sweep_direction") or ""),
        "symbol_rate_baud": baud,
        "spacing_hz": index * baud if index and baud else source.get("subcarrier_spacing_hz"),
        "shaft_rate_hz": rates[0],
        "blade_rate_hz": rates[1],
        "tones_hz": [line["frequency_hz"] for line in source.get("lines") or []],
        "modulation_rates_hz": rates if all(rates) else [],
    }


def true_values_of(leaf: str, cells: Mapping[str, Any]) -> TrueValues:
    """Read a record's columns. Parameters of an unexpected form count as unknown."""
    known: dict[str, Any] = {
        "leaf": leaf,
        "clip_s": cells.get("duration_s"),
        "center_hz": cells.get("center_frequency_hz"),
        "bandwidth_hz": None if leaf == "CW" else cells.get("bandwidth_hz"),
    }
    try:
        source = json.loads(cells.get("source_parameters") or "{}")
        values = _of_generator(source) if "frames" in source else _of_official_release(source)
        if values["signal_s"] and known["clip_s"]:  # a ship can outlast its clip
            values["signal_s"] = min(values["signal_s"], known["clip_s"])
        if leaf in ("2FSK", "4FSK") and known["center_hz"] and values["spacing_hz"]:
            count = int(leaf[0])
            offsets_hz = ((at - (count - 1) / 2) * values["spacing_hz"] for at in range(count))
            values["tones_hz"] = [known["center_hz"] + offset for offset in offsets_hz]
        return TrueValues(**known, **values)
    except (ValueError, TypeError, KeyError):
        return TrueValues(**known)


def keep_true_values(
    run: RunFolder, config: StoredConfig, split: str, ids: Collection[str]
) -> None:
    """Copy these records' values into the run, so that its scores need no dataset."""
    table = config.table(split)
    table = table.select([name for name in _COLUMNS if name in table.column_names])
    wanted = [at for at, record_id in enumerate(table["id"].to_pylist()) if record_id in ids]
    values = {
        cells["id"]: true_values_of(config.info.classes[cells["l3"]], cells)
        for cells in table.take(wanted).to_pylist()
    }
    write_atomically(run.path / TRUE_VALUES_FILE, _BY_ID.dump_json(values, exclude_defaults=True))


def kept_true_values(run: RunFolder) -> dict[str, TrueValues]:
    path = run.path / TRUE_VALUES_FILE
    try:
        return _BY_ID.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError:
        raise UABenchError(
            f"{path} is damaged. Delete it, and `uabench score` writes it again."
        ) from None
