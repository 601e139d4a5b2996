"""Finding and reading what the authors' evaluator writes, in each of its folder layouts.

A run's shards lie in one folder, or in shard_N/ folders. Their concatenation, predictions.jsonl,
lies beside them or in merged/. A silence run is a folder of its own.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from uabench_hf.errors import UABenchError, check_limit, validating
from uabench_hf.store.json_lines import numbered_lines
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES

_PART_FOLDER = re.compile(r"merged|shard_\d+")
_SHARDS = "predictions_shard_*.jsonl"
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


class EvaluatorLine(BaseModel):
    """One dialogue. A skipped turn holds empty strings."""

    sample_id: str
    gt: JsonValue = None
    metadata: JsonValue = None
    turn1_prompt: str | None = None
    turn2_prompt: str | None = None
    turn3_prompt: str | None = None
    turn1_output: str
    turn2_output: str | None = None
    turn3_output: str | None = None
    turn1_pred: str | None = None
    turn2_pred: dict[str, JsonValue] = {}
    cascade_skipped: bool = False
    run_signature: str | None = None
    manifest_sha256: str = ""
    shard_index: int | None = None
    num_shards: int = 1

    @property
    def turns(self) -> int:
        return 1 if self.cascade_skipped else 3

    @property
    def prompts(self) -> list[str | None]:
        return [self.turn1_prompt, self.turn2_prompt, self.turn3_prompt][: self.turns]

    @property
    def outputs(self) -> list[str | None]:
        return [self.turn1_output, self.turn2_output, self.turn3_output][: self.turns]


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    backend: str | None = None
    model_id: str | None = None
    max_new_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @property
    def name(self) -> str | None:
        # The mock backend leaves the configured id of a real model in place.
        if self.backend == "mock" or not self.model_id:
            return self.backend
        is_hub_id = _HUB_ID.fullmatch(self.model_id)
        return self.model_id if is_hub_id else PureWindowsPath(self.model_id).name


class _RunIdentity(BaseModel):
    model: ModelSettings


class _ProtocolFile(BaseModel):
    run_signature: str | None = None
    run_identity: _RunIdentity | None = None


@dataclass
class EvaluatorRun:
    folder: Path
    lines: dict[str, tuple[str, EvaluatorLine]] = field(default_factory=dict)
    """By sample id: where the line is, and the line."""

    @property
    def first_line(self) -> EvaluatorLine:
        return next(iter(self.lines.values()))[1]

    def model_settings(self) -> ModelSettings | None:
        """Return what the protocol files say, or None if there is none that says it."""
        found = set()
        for path in _in_run(self.folder, "protocol_shard_*.json"):
            check_limit(str(path), path.stat().st_size, MAX_DOCUMENT_BYTES, "bytes")
            with validating(str(path)):
                protocol = _ProtocolFile.model_validate_json(path.read_bytes())
            if len({protocol.run_signature, self.first_line.run_signature} - {None}) > 1:
                raise UABenchError(f"{path} is of another run than the predictions beside it.")
            if protocol.run_identity:
                found.add(protocol.run_identity.model)
        if len(found) > 1:
            raise UABenchError(f"The protocol files in {self.folder} disagree about the model.")
        return found.pop() if found else None


def _run_folder(file: Path) -> Path:
    folder = file.resolve().parent
    return folder.parent if _PART_FOLDER.fullmatch(folder.name) else folder


def _in_run(folder: Path, pattern: str) -> list[Path]:
    parts = [each for each in folder.iterdir() if _PART_FOLDER.fullmatch(each.name)]
    return sorted(file for each in (folder, *parts) for file in each.glob(pattern))


def find_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise UABenchError(f"{path} does not exist.")
        found = _in_run(path, "predictions*.jsonl") if path.is_dir() else [path]
        if not found:
            raise UABenchError(
                f"{path} is not a run folder: it has no run.json, and none of the UA-Bench "
                "evaluator's predictions_shard_NNN.jsonl either."
            )
        files += found
    # A merged file repeats the shards.
    sharded = {_run_folder(file) for file in files if file.match(_SHARDS)}
    return [file for file in files if file.match(_SHARDS) or _run_folder(file) not in sharded]


def read_runs(files: Iterable[Path]) -> list[EvaluatorRun]:
    """Return each run that the files hold, refusing one that lacks a shard."""
    runs: dict[tuple[object, ...], EvaluatorRun] = {}
    for file in files:
        folder = _run_folder(file)
        for number, content in numbered_lines(file):
            where = f"{file}, line {number}"
            with validating(f"{where}: the prediction"):
                line = EvaluatorLine.model_validate_json(content)
            key = (line.run_signature or folder, line.manifest_sha256, line.num_shards)
            run = runs.setdefault(key, EvaluatorRun(folder))
            if line.sample_id in run.lines:
                raise UABenchError(f"{where}: {line.sample_id} is a duplicate.")
            run.lines[line.sample_id] = (where, line)
    if not runs:
        raise UABenchError("These files are empty.")
    for run in runs.values():
        shards = {line.shard_index for _, line in run.lines.values()}
        if len(shards) < run.first_line.num_shards:
            raise UABenchError(
                f"The run in {run.folder} is incomplete: these files hold {len(shards)} of its "
                f"{run.first_line.num_shards} shards."
            )
    return list(runs.values())
