"""Turning logs of our Inspect task into a run. Only the raw replies are taken over."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from inspect_ai.log import EvalLog, read_eval_log
from pydantic import BaseModel, JsonValue, ValidationError

from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.harnesses.inspect_settings import deciding_settings
from uabench_hf.tasks.dialogue.harnesses.inspect_task import ROW_FIELD, TRAINED_FIELD
from uabench_hf.tasks.dialogue.importers.outside_predictions import write_outside_run
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, checked_rows, row_of
from uabench_hf.tasks.dialogue.settings import RunSettings

# They may hold a key, and they are published with a submission.
_PRIVATE_SETTINGS = ("extra_headers", "extra_body")


class _TaskMetadata(BaseModel):
    digest: str
    condition: str
    settings: dict[str, JsonValue] | None = None
    """The first release logged only the task's arguments."""


@dataclass(frozen=True)
class _Log:
    path: Path
    log: EvalLog
    task: _TaskMetadata

    @classmethod
    def read(cls, path: Path) -> "_Log":
        if not path.is_file():
            raise UABenchError(f"{path} does not exist.")
        try:
            # The clips are in these fields, and would take gigabytes.
            log = read_eval_log(path, exclude_fields={"messages", "events", "attachments"})
        except (ValueError, LookupError, BadZipFile) as error:
            raise UABenchError(f"{path} cannot be read as an Inspect log: {error!s:.200}") from None
        try:
            return cls(path, log, _TaskMetadata.model_validate(log.eval.metadata))
        except ValidationError:
            raise UABenchError(
                f"{path} is a log of {log.eval.task}, and not of uabench_hf/uabench."
            ) from None

    def settings(self) -> RunSettings:
        generation = deciding_settings(
            self.log.eval.model_generate_config.merge(self.log.plan.config)
        )
        logged = RunSettings.checked(
            self.task.settings or self.log.eval.task_args, f"A setting in {self.path}"
        )
        prompts = logged.prompts.texts() if logged.prompts else {}
        if system := generation.pop("system_message", None):
            prompts["system"] = "\n\n".join(filter(None, [str(system), prompts.get("system")]))
        max_new_tokens = generation.pop("max_tokens", logged.max_new_tokens)
        generation.pop("seed", None)  # runs that differ only by chance rank together
        if generation.get("temperature") == 0:
            del generation["temperature"]
        if self.log.eval.task_args.get("audio_first") is False:
            generation["audio_first"] = False
        generation |= {name: "set" for name in _PRIVATE_SETTINGS if name in generation}
        return logged.changed(
            controls=[],
            limit=None,
            prompts=prompts or None,
            max_new_tokens=max_new_tokens,
            decoding=generation or None,
            replies_from="inspect",
        )

    def rows(self, records: Records, shuffle_options: bool) -> list[DialogueRow]:
        """Return the first epoch's finished dialogues, with the config's own labels and groups."""
        if (self.log.eval.config.epochs or 1) > 1:
            warn(f"{self.path} has {self.log.eval.config.epochs} epochs. A run is of the first.")
        by_id = {record.id: record for record in records.all}
        rows = []
        for sample in self.log.samples or ():
            stored = sample.store.get(ROW_FIELD)
            if sample.epoch != 1 or not isinstance(stored, dict):
                continue
            if sample.id not in by_id:
                raise UABenchError(
                    f"{self.path} has the sample {sample.id}, which its config lacks."
                )
            kept = ["replies", "decoded", "choices"] if shuffle_options else ["replies", "decoded"]
            row = row_of(records, by_id[str(sample.id)], self.task.condition, [])
            rows.append({**row, **{key: stored[key] for key in kept if key in stored}})
        if not rows:
            raise UABenchError(f"{self.path} holds no finished dialogue.")
        return checked_rows(rows)


def _config_of(log: _Log, folder: DatasetFolder, name: str | None) -> StoredConfig:
    for info in folder.index().configs:
        if info.digest == log.task.digest and name in (None, info.name):
            return StoredConfig(folder, info)
    raise UABenchError(
        f"{log.path} is on {log.log.eval.dataset.name} with digest {log.task.digest[:12]}, and "
        f"{folder} has no such {name or 'config'}. Name its dataset folder with --data."
    )


def import_logs(
    paths: Sequence[Path], config: str | None, folder: DatasetFolder, out: Path, name: str | None
) -> RunFolder:
    """Write a run from the log of the original condition and from those of any controls."""
    logs = [_Log.read(path) for path in paths]
    first, settings = logs[0], logs[0].settings()
    conditions = [log.task.condition for log in logs]
    if ORIGINAL not in conditions or len(set(conditions)) < len(conditions):
        raise UABenchError(
            "A run takes one log of the original condition, and at most one for each control. "
            f"These have: {', '.join(conditions)}."
        )
    for log in logs[1:]:
        shared = (log.log.eval.model, log.task.digest, log.settings())
        if shared != (first.log.eval.model, first.task.digest, settings):
            raise UABenchError(
                f"{log.path} has another model, config or setting than {first.path}."
            )
    stored = _config_of(first, folder, config)
    note(stored.summary())
    records = Records(stored, settings.split)
    rows = [row for log in logs for row in log.rows(records, settings.shuffle_options)]
    outputs = [sample.output.metadata or {} for sample in first.log.samples or ()]
    identity: dict[str, JsonValue] = {
        "name": name or first.log.eval.model.removeprefix("uabench/"),
        "trained_on_benchmark": any(output.get(TRAINED_FIELD) for output in outputs),
    }
    return write_outside_run(rows, stored, settings, identity, out)
