"""The run folder: `run.json`, appended predictions, and the metrics computed from them."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from uabench_hf.errors import UABenchError
from uabench_hf.store import upgrade
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.json_lines import json_object, numbered_lines
from uabench_hf.store.outputs import write_output_beside
from uabench_hf.store.resuming import start_or_resume, write_record
from uabench_hf.store.versioned import read_versioned

FORMAT_VERSION = 2

_PACKAGES = ("uabench-hf", "numpy", "scikit-learn", "torch", "transformers", "accelerate", "peft")

Result = TypeVar("Result")

Prediction = dict[str, Any]
"""One row, with a `label` and a `group`. Its `id`, its `condition` and any `config` name it.
Further rows of one id and condition are numbered by `repeat`, which is then part of the name.
A row with an `error` failed to run, and a later row of the same name replaces it."""


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions


class RunData(BaseModel):
    """A config that a run read."""

    config: str
    digest: str
    origin: str
    redistributable: bool
    hub_dataset: str | None = None
    """Where it was read from. What comes from a private dataset stays private."""

    @property
    def is_own(self) -> bool:
        """Whether it is the user's own recordings."""
        return self.origin == "user"

    @classmethod
    def of(cls, info: ConfigInfo) -> "RunData":
        fields = info.model_dump(include=set(cls.model_fields))
        return cls(config=info.name, hub_dataset=info.hub_dataset, **fields)


class RunInfo(RunData):
    """`run.json`. Only `execution`, `versions` and `created` may differ when a run resumes."""

    format_version: int = FORMAT_VERSION
    kind: str
    other_data: list[RunData] = []
    """Further configs, for a run that reads several."""
    model: dict[str, Any]
    """The model's identity, with at least a "name"."""
    settings: dict[str, Any] = {}
    """All else that decides the results, decoding included."""
    expected_rows: int
    """How many rows, over all conditions, make the run complete."""
    partial: bool = False
    """Whether it covers only a subset by design. A partial run cannot be ranked."""
    execution: dict[str, Any] = {}
    """How the latest attempt ran: batch size, processes."""
    versions: dict[str, str] = Field(default_factory=_versions)
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def model_name(self) -> str:
        return str(self.model.get("name", "model"))

    @property
    def all_data(self) -> list[RunData]:
        return [self, *self.other_data]


def _read_part(path: Path) -> Iterator[Prediction]:
    for number, line in numbered_lines(path):
        if not line.endswith(b"\n"):
            return  # torn by a kill or a full disk; the row is run again
        row = json_object(line)
        if row is None or not {"id", "condition"} <= row.keys():
            raise UABenchError(
                f"Line {number} of {path} is damaged. Delete that line and run the same command "
                "again."
            )
        yield row


@dataclass(frozen=True)
class RunFolder:
    path: Path
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def info(self) -> RunInfo:
        if not (self.path / "run.json").is_file():
            raise UABenchError(f"{self.path} is not a run folder: it has no run.json.")
        return read_versioned(self.path / "run.json", RunInfo, FORMAT_VERSION, upgrade.run_info)

    def _parts(self) -> list[Path]:
        return sorted(self.path.glob("predictions/part-*.jsonl"))

    def rows(self) -> list[Prediction]:
        """Return every row once, sorted by condition and id, however it was sharded or resumed."""
        by_name: dict[tuple[str, ...], Prediction] = {}
        config_of = upgrade.configs_of_conditions(self.info.kind, self.info.settings)
        for part in self._parts():
            for row in _read_part(part):
                condition, repeat = str(row["condition"]), f"{row.get('repeat', 0)!s:>9}"
                if condition in config_of:
                    row.setdefault("config", config_of[condition])
                name = (condition, str(row.get("config")), str(row["id"]), repeat)
                if name not in by_name or "error" in by_name[name]:
                    by_name[name] = row
        return [by_name[name] for name in sorted(by_name)]

    def complete_rows(self) -> list[Prediction]:
        """Return the rows, refusing a run that has missing or failed ones."""
        expected, rows = self.info.expected_rows, self.rows()
        errors = [row["error"] for row in rows if "error" in row]
        if len(rows) > expected:
            raise UABenchError(f"{self.path} has {len(rows):,} rows, but expects {expected:,}.")
        if errors or len(rows) < expected:
            cause = f" First failure: {errors[0]}" if errors else ""
            raise UABenchError(
                f"{self.path} is incomplete, so it has no scores: of {expected:,} rows, "
                f"{len(errors):,} failed and {expected - len(rows):,} have not run. "
                f"Run the same command again to finish it.{cause}"
            )
        return rows

    def once(self, derive: Callable[["RunFolder"], Result]) -> Result:
        """Return `derive(self)`, computed once for this object. For a complete run's scores."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    def remember(self, derive: Callable[["RunFolder"], Result], result: Result) -> None:
        """Give `once` a result that the caller holds already, such as rows that it just wrote."""
        self._derived[derive] = result

    def next_attempt(self) -> int:
        """Number the next attempt. Each writes new files, so none appends after a torn line."""
        return 1 + max((int(part.stem.split("-")[1]) for part in self._parts()), default=-1)

    def append(self, rows: Iterable[Mapping[str, Any]], attempt: int, rank: int = 0) -> None:
        path = self.path / "predictions" / f"part-{attempt:05d}-{rank:05d}.jsonl"
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="ascii", newline="\n") as part:
            part.writelines(json.dumps(row, allow_nan=False) + "\n" for row in rows)
            part.flush()
            os.fsync(part.fileno())

    def write_metrics(self, metrics: Mapping[str, Any]) -> None:
        text = json.dumps(metrics, indent=2, allow_nan=False) + "\n"
        write_output_beside(self.path / "metrics.json", text)


def _with_hub_datasets(info: RunInfo, other: RunInfo) -> RunInfo:
    """Give a run the Hub datasets of another. Reading a config elsewhere makes no new run."""
    sources = {data.digest: data.hub_dataset for data in other.all_data if data.hub_dataset}
    merged = info.model_copy(deep=True)
    for data in merged.all_data:
        data.hub_dataset = sources.get(data.digest, data.hub_dataset)
    return merged


@contextmanager
def writing_run(
    path: Path,
    info: RunInfo,
    may_resume: bool = True,
    extends: Callable[[RunInfo], bool] = lambda _: False,
) -> Iterator[RunFolder]:
    """Lock a run folder and start the run, or resume it if the folder holds this very run.

    `extends` says whether this run only adds rows to a stored one that differs from it.
    """
    if (path / "run.json").is_file():
        info = _with_hub_datasets(info, RunFolder(path).info)
    with start_or_resume(
        path / "run.json",
        info,
        what="run",
        read=lambda: _with_hub_datasets(RunFolder(path).info, info),
        may_differ={"format_version", "execution", "versions", "created"},
        may_replace=lambda stored: may_resume and extends(stored),
    ) as stored:
        if stored is not None and not may_resume:
            raise UABenchError(
                f"{path} holds a run, and this model has no identity() to show that it is the "
                "same. If it is, pass --resume; if not, choose another --out."
            )
        if stored is not None:
            resumed = stored.model_copy(update={"execution": info.execution})
            write_record(path / "run.json", resumed)
        yield RunFolder(path)
