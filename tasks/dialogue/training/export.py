"""Training conversations as files: transformers' `messages` in JSONL, beside their clips."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.console import progress
from uabench_hf.files import check_free_space
from uabench_hf.store.outputs import Content, writing_outputs
from uabench_hf.tasks.dialogue.records import Record
from uabench_hf.tasks.dialogue.training.conversations import DialogueStream

_BYTES_PER_FRAME = 2
"""Of 16-bit audio. FLAC needs less."""


@dataclass(frozen=True)
class Export:
    path: Path
    """The JSONL file."""
    conversations: int
    clips: int


def _clip_name(split: str, record: Record) -> str:
    # Ids come from users' file names, so they do not go into a path.
    return f"audio/{split}/{record.position:07d}.flac"


def _messages(stream: DialogueStream, number: int, clip_name: str) -> list[JsonValue]:
    said = [("system", stream.system)] if stream.system else []
    said += [(each.role, each.text) for each in stream.messages(number)]
    audio: list[JsonValue] = [{"type": "audio", "audio": clip_name}]
    first = 1 if stream.system else 0
    return [
        {"role": role, "content": [*(audio if at == first else []), {"type": "text", "text": text}]}
        for at, (role, text) in enumerate(said)
    ]


def _write_lines(stream: DialogueStream, numbers: Sequence[int], path: Path) -> None:
    info = stream.config.info
    with path.open("w", encoding="ascii", newline="\n") as lines:
        for number in numbers:
            record = stream.record(number)
            row = {
                "id": record.row_id,
                "source_id": record.source_id,
                "leaf": record.leaf,
                "config": info.name,
                "origin": info.origin,
                "messages": _messages(stream, number, _clip_name(stream.split, record)),
            }
            lines.write(json.dumps(row) + "\n")


def export_conversations(stream: DialogueStream, most_of_each: int | None, out: Path) -> Export:
    """Write all the files or none. They replace an earlier export of the same split."""
    numbers, lines_name = stream.numbers(most_of_each), f"{stream.split}.jsonl"
    clips = {_clip_name(stream.split, stream.record(number)): number for number in numbers}
    frames = sum(stream.record(number).frames for number in clips.values())
    what = f"{len(clips):,} clips (--per-leaf exports fewer)"
    check_free_space(out, _BYTES_PER_FRAME * frames, what)
    with writing_outputs(out) as outputs, progress(None, "Exporting", len(clips), "clip") as bar:

        def write_clip(number: int, path: Path) -> None:
            path.write_bytes(encode_flac(stream.audio(number)))
            bar.update()

        files: dict[str, Content] = {name: partial(write_clip, at) for name, at in clips.items()}
        files[lines_name] = partial(_write_lines, stream, numbers)
        outputs.check(files)
        outputs.write(files, group=f"conversations-{stream.split}")
    return Export(out / lines_name, len(numbers), len(clips))
