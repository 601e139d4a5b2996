"""One line of the authors' manifests: checked, and restated as our columns."""

import hashlib
import json
import math
import re
import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from uabench_hf.errors import UABenchError
from uabench_hf.store.dialogue_columns import label_cells
from uabench_hf.store.json_lines import json_object, numbered_lines
from uabench_hf.taxonomy import (
    L1_NAMES,
    OPTION_LINE,
    Leaf,
    branch,
    class_of_option,
    leaf_named,
    letter_of,
)

EXTRA_DTYPES = {
    "bandwidth_hz": "float64",
    "source_parameters": "string",
    "source_depth_m": "float64",
    "receiver_depth_m": "float64",
    "water_depth_m": "float64",
    "range_m": "float64",
    "channel_model_version": "string",
    "qa_prompt_version": "string",
}

RECORD_SCHEMA = "ua_bench_record_v1"
RELEASED_SHA256_START = "248f827f"
SILENCE_STATISTIC = "silence_manifest_sha256"

_LIST_PARAMETERS = ("lines", "other_mod_freqs_hz", "other_mod_coeffs")


def _section(record: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def _number(*candidates: Any) -> float | None:
    """Return the first that is a number. The authors' Octave wrote a null as [], and x as [x]."""
    for value in candidates:
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if type(value) in (int, float) and math.isfinite(value):
            return float(value)
    return None


def _text(*candidates: Any) -> str | None:
    return next((str(value) for value in candidates if value not in (None, [], "")), None)


def leaf_of(truth: Any) -> Leaf:
    if not isinstance(truth, dict) or not isinstance(truth.get("L3"), str):
        raise UABenchError("it has no label with an L3.")
    leaf = leaf_named(truth["L3"])
    if (truth.get("L1"), truth.get("L2")) != (leaf.l1, leaf.l2):
        raise UABenchError(
            f"its label contradicts itself: {leaf.name} is {leaf.l1} and {leaf.l2}, not "
            f"{truth.get('L1')!r:.40} and {truth.get('L2')!r:.40}."
        )
    return leaf


def source_of(record_id: str, meta: Mapping[str, Any]) -> str:
    return _text(meta.get("source_id")) or re.sub(r"_ch\d+$", "", record_id)


def strata_of(leaf: Leaf, meta: Mapping[str, Any]) -> dict[str, float | None]:
    output, parameters = _section(meta, "bellhop_output"), _section(meta, "signal_params")
    if leaf.l1 == "passive":
        # Their snr_db is the tonal ratio, and a ship's tl_db is not the channel gain.
        return {"tonal_ratio_db": _number(meta.get("snr_db"), output.get("snr_db"))}
    return {
        "channel_gain_db": _number(meta.get("tl_db"), output.get("tl_db")),
        # Not bellhop_env.freq_hz, which can differ from the carrier.
        "center_frequency_hz": _number(
            parameters.get("center_freq_hz"), parameters.get("carrier_freq_hz")
        ),
    }


def check_options(question: str, names: tuple[str, ...], turn: int) -> None:
    """Refuse a question whose letters do not mean what the scorer takes them to mean."""
    options = OPTION_LINE.findall(question)
    if [letter for letter, _ in options] != [letter_of(at) for at in range(len(names))]:
        last = letter_of(len(names) - 1)
        raise UABenchError(f"question {turn} does not list exactly the options A to {last}.")
    for (letter, text), name in zip(options, names, strict=True):
        if (meant := class_of_option(text, names)) not in (None, name):
            raise UABenchError(f"option {letter} of question {turn} is {meant}, not {name}.")


def _dialogue(record: Mapping[str, Any], leaf: Leaf) -> tuple[list[str], list[str]]:
    turns = record.get("conversations")
    if not isinstance(turns, list) or not all(
        isinstance(turn, dict) and isinstance(turn.get("value"), str) for turn in turns
    ):
        raise UABenchError("its conversations are not a list of turns with text.")
    # Interned, since a few hundred wordings serve all records.
    questions = [sys.intern(turn["value"]) for turn in turns if turn.get("from") == "human"]
    answers = [turn["value"] for turn in turns if turn.get("from") == "gpt"]
    if len(questions) != 3 or not all(map(str.strip, questions)):
        raise UABenchError("it needs exactly three human turns, none of them empty.")
    if len(answers) not in (0, 2, 3):
        raise UABenchError(f"it has {len(answers)} reference answers for three questions.")
    letters = []
    for turn, (names, name) in enumerate([(L1_NAMES, leaf.l1), (branch(leaf.l1), leaf.name)]):
        check_options(questions[turn], names, turn + 1)
        letters.append(letter_of(names.index(name)))
        if answers and answers[turn].strip().upper() != letters[turn]:
            raise UABenchError(
                f"answer {turn + 1} is {answers[turn]!r:.40}, which contradicts the label: "
                f"{name} is {letters[turn]}."
            )
    return questions, [*letters, answers[2] if answers[2:] else ""]


def audio_path(record: Mapping[str, Any], root: Path) -> Path:
    """Return the record's audio file, which must lie inside the resolved `root`."""
    text = record.get("audio")
    if not isinstance(text, str) or not text or "\0" in text:
        raise UABenchError("it names no audio file.")
    path = (root / text.replace("\\", "/")).resolve()
    if PureWindowsPath(text).anchor or not path.is_relative_to(root):
        is_plain = not PureWindowsPath(text).anchor and ".." not in PureWindowsPath(text).parts
        link = " through a link. Import a real copy, as `hf download --local-dir` makes"
        how = link if is_plain else ""
        raise UABenchError(f"its audio path {text!r:.200} leaves the folder{how}.")
    if not path.is_file():
        raise UABenchError(f"its audio file {text!r:.200} is missing.")
    return path


def row_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return all columns but those that come from the audio. Any `_meta` key may be absent."""
    if (schema := record.get("record_schema_version")) not in (None, RECORD_SCHEMA):
        raise UABenchError(
            f"its record schema is {schema!r:.60}, and this release reads only {RECORD_SCHEMA}."
        )
    record_id = record.get("id")
    if not isinstance(record_id, str) or not record_id.strip():
        raise UABenchError("it has no id.")
    leaf = leaf_of(record.get("_gt"))
    questions, answers = _dialogue(record, leaf)
    meta = _section(record, "_meta")
    # The geometry at the top of _meta is from before the jitter.
    water, output = _section(meta, "bellhop_env"), _section(meta, "bellhop_output")
    parameters = {
        name: (value if isinstance(value, list) else [value])
        if name in _LIST_PARAMETERS
        else (None if value == [] else value)
        for name, value in _section(meta, "signal_params").items()
    }
    range_km = _number(water.get("range_km"))
    return {
        "id": record_id,
        "source_id": source_of(record_id, meta),
        **label_cells(leaf),
        "questions": questions,
        "answers": answers,
        **strata_of(leaf, meta),
        "bandwidth_hz": _number(parameters.get("bandwidth_hz")),
        "source_parameters": json.dumps(parameters, separators=(",", ":")),
        **{
            name: _number(water.get(name))
            for name in ("source_depth_m", "receiver_depth_m", "water_depth_m")
        },
        "range_m": _number(water.get("range_m"), range_km and 1000 * range_km),
        "channel_model_version": _text(
            *(part.get("channel_model_version") for part in (meta, output, water, record))
        ),
        "qa_prompt_version": _text(record.get("qa_prompt_version")),
    }


def silence_manifest_sha256(manifest: Path) -> str:
    """Return the hash of the manifest that the authors' tool writes for this one's silence control.

    That hash is all that marks their prediction files as a silence run. The manifest is valid.
    """
    digest = hashlib.sha256()
    for number, (_, line) in enumerate(numbered_lines(manifest)):
        record = json_object(line) or {}
        record["audio"] = f"audio/{number:06d}.wav"
        record["_gt"] = {level: record["_gt"][level] for level in ("L1", "L2", "L3")}
        digest.update(json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n")
    return digest.hexdigest()
