"""Turning the harness's logged samples into a run. Only the raw replies are taken over."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue

from uabench_hf.errors import (
    UABenchError,
    check_limit,
    problem_list,
    unknown_name,
    validating,
)
from uabench_hf.model import Reply
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.json_lines import numbered_lines
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.request import (
    CUT_METRIC,
    MODEL_IDENTITY_FIELD,
    SPLIT,
    TurnRequest,
)
from uabench_hf.tasks.dialogue.importers.outside_predictions import logged_config, write_outside_run
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.rows import row_of
from uabench_hf.tasks.dialogue.settings import RunSettings

_SAMPLES_FILE = re.compile(r"samples_uabench(_silence)?_\d[^_]*\.jsonl")


class _Generation(BaseModel):
    max_gen_toks: int


class _Arguments(BaseModel):
    generation: _Generation = Field(alias="arg_1")
    request: TurnRequest = Field(alias="arg_2")


class _Requests(BaseModel):
    first_turn: _Arguments = Field(alias="gen_args_0")


class _LoggedSample(BaseModel):
    arguments: _Requests
    resps: tuple[tuple[str], tuple[str]]
    are_cut: tuple[bool, bool] = Field((False, False), validation_alias=CUT_METRIC)

    @property
    def replies(self) -> list[Reply]:
        pairs = zip(self.resps, self.are_cut, strict=True)
        return [Reply(text, "cut" if is_cut else "complete") for (text,), is_cut in pairs]

    @property
    def request(self) -> TurnRequest:
        return self.arguments.first_turn.request

    @property
    def max_new_tokens(self) -> int:
        return self.arguments.first_turn.generation.max_gen_toks


class _HarnessSettings(BaseModel):
    identity: dict[str, JsonValue] = Field(validation_alias=MODEL_IDENTITY_FIELD)


class _Results(BaseModel):
    config: _HarnessSettings


def find_samples(paths: Sequence[Path]) -> list[Path]:
    """Return the files of our tasks' samples. The harness puts them in a folder for each model."""
    files = []
    for path in paths:
        inside = (file for where in ("", "*/") for file in path.glob(f"{where}samples_uabench_*"))
        files += sorted(inside) if path.is_dir() else [path]
    samples = [file for file in files if _SAMPLES_FILE.fullmatch(file.name)]
    if samples and len(samples) < len(files):
        raise UABenchError("Give lm-eval's samples_uabench_*.jsonl files alone, or their folder.")
    return samples


def _samples(path: Path) -> Iterator[_LoggedSample]:
    for number, line in numbered_lines(path):
        with validating(f"Line {number} of {path}"):
            yield _LoggedSample.model_validate_json(line)


def _identity(samples_path: Path) -> dict[str, JsonValue]:
    """Only the results file says whether the model sampled, or was trained on the benchmark."""
    date = samples_path.stem.rpartition("_")[2]
    path = next(samples_path.parent.glob(f"*_{date}.json"), None)
    if path is None:
        raise UABenchError(
            f"{samples_path} needs results_{date}.json beside it, to name its model."
        )
    check_limit(str(path), path.stat().st_size, MAX_DOCUMENT_BYTES, "bytes")
    with validating(str(path)):
        return _Results.model_validate_json(path.read_bytes()).config.identity


def import_samples(
    paths: Sequence[Path], config: str | None, folder: DatasetFolder, out: Path, name: str | None
) -> RunFolder:
    """Write a run from the samples of `uabench` and, as its control, of `uabench_silence`."""
    tasks = sorted(path.stem.rpartition("_")[0].removeprefix("samples_") for path in paths)
    if tasks not in (["uabench"], ["uabench", "uabench_silence"]):
        raise problem_list(
            "Name one file of samples of uabench, and at most one of uabench_silence. These are:",
            [str(path) for path in paths],
        )
    samples = [sample for path in paths for sample in _samples(path)]
    identity, *others = map(_identity, paths)
    setups = {(each.request.digest, each.request.system, each.max_new_tokens) for each in samples}
    if len(setups) != 1 or any(other != identity for other in others):
        raise UABenchError("These samples are empty, or differ in their model, config or settings.")
    first = samples[0].request
    stored = logged_config(paths[0], first.config, first.digest, folder, config)
    records = Records(stored, SPLIT)
    rows = {}
    for sample in samples:
        record, condition = records.by_id.get(sample.request.id), sample.request.condition
        if condition not in CONDITIONS:
            raise unknown_name("condition", condition, CONDITIONS)
        if record is None or (condition, record.id) in rows:
            raise UABenchError(f"The sample {sample.request.id} is repeated, or is no record.")
        replies = sample.replies
        passed_gate = judge(replies, record.leaf, taxonomy=records.taxonomy).passed_gate
        rows[condition, record.id] = row_of(
            records, record, condition, replies if passed_gate else replies[:1]
        )
    settings = RunSettings().changed(
        max_new_tokens=samples[0].max_new_tokens,
        prompts={"system": first.system} if first.system else None,
        replies_from="lm-eval",
    )
    identity |= {"name": name} if name else {}
    return write_outside_run(list(rows.values()), stored, settings, identity, out)
