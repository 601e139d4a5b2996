"""The dataset card. Its YAML is what makes plain `load_dataset` work on the folder."""

import glob
import re
from collections.abc import Sequence
from typing import Any

from uabench_hf.console import format_bytes, printable
from uabench_hf.store.card_edits import Card
from uabench_hf.store.config_info import ConfigInfo, default_config
from uabench_hf.store.dialogue_columns import is_field
from uabench_hf.store.ship_segments import front_end_of

_ORIGINS = {
    "generated": "generated, not recorded",
    "imported": "imported",
    "user": "own recordings",
}
_INDEX_ADVICE = (
    "An index stores no audio: `uabench_hf.load` renders each clip as it is read. For a small "
    "train split with stored audio, run `uabench build --full --scale 0.01` and load "
    "`replica-scale0.01-full`."
)
_GAIN_ADVICE = (
    "A ship config stores quiet segments amplified. If you decode the bytes yourself, divide the "
    "samples by the row's `gain` to get the recorded level. `uabench_hf.load` does that for you."
)


def markdown_text(text: str) -> str:
    """Keep text literal, and on one line, in Markdown."""
    line = printable(" ".join(text.split()))
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def load_call(location: str, info: ConfigInfo) -> str:
    """Return the `load_dataset` call that opens a config in a folder or repository."""
    pattern = glob.escape(location)
    if pattern == location:
        return f"load_dataset({location!r}, {info.name!r})"
    # datasets reads a folder's name as a pattern, and only data_files can take it escaped.
    files = {
        split: f"{pattern}/{shards[0].path.rpartition('/')[0]}/{split}-*.parquet"
        for split, shards in info.splits.items()
    }
    return f"load_dataset('parquet', data_files={files!r})"


def _audio_of(info: ConfigInfo) -> str:
    if is_field(info) and info.origin != "generated":
        return "real ships; any active signals are generated"
    return _ORIGINS[info.origin]


def _config_entry(info: ConfigInfo, is_default: bool) -> dict[str, Any]:
    return {
        "config_name": info.name,
        **({"default": True} if is_default else {}),
        # The datasets cache ignores the files' content, but it does notice this field.
        "description": f"sha256:{info.checksum}",
        "data_files": [
            {"split": split, "path": [shard.path for shard in shards]}
            for split, shards in info.splits.items()
        ],
    }


def _config_section(info: ConfigInfo) -> list[str]:
    counts = ", ".join(f"{split} {info.rows(split):,}" for split in info.splits)
    facts = [
        f"Rows: {counts}.",
        f"Audio: {front_end_of(info) if info.kind == 'ships' else 'clips at 16 kHz'}.",
        f"Classes: {', '.join(info.classes)}.",
        f"Licence: {info.licence}",
        *info.caveats,
        *(f"Cite: {citation}" for citation in info.citations),
    ]
    bullets = [f"- {markdown_text(fact)}" for fact in facts]
    heading = f"## {markdown_text(info.name)}"
    return [
        "",
        heading,
        "",
        markdown_text(info.provenance),
        "",
        f"- Digest: `{info.digest}`",
        *bullets,
    ]


def _usage(info: ConfigInfo, load_name: str) -> list[str]:
    split = "test" if "test" in info.splits else next(iter(info.splits))
    code = ["from datasets import load_dataset", f"clips = {load_call(load_name, info)}"]
    if info.has_audio:
        code = ["import io, soundfile", *code, f"row = clips[{split!r}][0]"]
        code.append('samples, rate = soundfile.read(io.BytesIO(row["audio"]["bytes"]))')
        if info.kind == "ships":
            code.append('samples /= row["gain"]')
    return [
        "",
        "```python",
        *code,
        "```",
        "",
        "`audio` holds FLAC bytes. With uabench-hf installed, `uabench_hf.load` gives "
        '`audio["array"]` instead. Scores compare only at equal digests.',
    ]


def render_card(configs: Sequence[ConfigInfo], load_name: str, appendix: str = "") -> Card:
    """Return the card of these configs. `load_name` is what `load_dataset` is given."""
    metadata: dict[str, Any] = {
        "pretty_name": "Underwater acoustic recognition benchmarks",
        "task_categories": ["audio-classification"],
        "tags": ["audio", "underwater-acoustics", "uabench"],
    }
    lines = ["# Underwater acoustic recognition benchmarks", ""]
    if configs:
        default = default_config([info.name for info in configs])
        metadata["configs"] = [_config_entry(info, info.name == default) for info in configs]
        if any(info.origin == "generated" for info in configs):
            lines += [
                "**Configs marked as generated hold audio that uabench-hf computed. "
                "It is not the UA-Bench authors' audio, and it was not recorded at sea.**",
                "",
            ]
        lines += ["| Config | Audio | Rows | Size |", "|---|---|---:|---:|"]
        lines += [
            f"| `{info.name}` | {_audio_of(info)} | {info.rows():,} "
            f"| {format_bytes(info.size_bytes)} |"
            for info in configs
        ]
        lines += _usage(next(info for info in configs if info.name == default), load_name)
        if any(info.kind == "ships" for info in configs):
            lines += ["", _GAIN_ADVICE]
        if any(not info.has_audio for info in configs):
            lines += ["", _INDEX_ADVICE]
        lines += [line for info in configs for line in _config_section(info)]
    return Card("dataset", metadata, "\n".join(lines) + "\n" + appendix)
