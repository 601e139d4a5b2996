"""Turning logs of our Inspect task into a run. Only the raw replies are taken over."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from inspect_ai.log import EvalLog, read_eval_log
from pydantic import BaseModel, JsonValue, ValidationError

from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.openai_server import publishable
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.upgrade import inspect_log_settings
from uabench_hf.tasks.dialogue.declaration import TRAINED
from uabench_hf.tasks.dialogue.harnesses.inspect_task import (
    PROTOCOL_FIELD,
    ROW_FIELD,
    TRAINED_FIELD,
    deciding_settings,
)
from uabench_hf.tasks.dialogue.importers.outside_predictions import (
    hub_models_in,
    logged_config,
    write_outside_run,
)
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, checked_rows, replies_of, row_of
from uabench_hf.tasks.dialogue.settings import RunSettings

_HOW_IT_RUNS = {"batch_size", "device", "device_map", "api_key"}


class _TaskMetadata(BaseModel):
    digest: str
    condition: str
    settings: dict[str, JsonValue] | None = None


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

    @property
    def epochs(self) -> int:
        return self.log.eval.config.epochs or 1

    @property
    def model(self) -> tuple[str, dict[str, object]]:
        """Its name, and the -M arguments that can change its replies."""
        given = self.log.eval.model_args
        return self.log.eval.model, {key: given[key] for key in given.keys() - _HOW_IT_RUNS}

    def _check_no_failure(self) -> None:
        """Scores of the samples that happened to work would not be the model's."""
        samples = self.log.samples or ()
        errors = [sample.error.message for sample in samples if sample.error]
        failures = [message for message in errors if "CancelledError" not in message]
        if self.log.error:
            failures.append(self.log.error.message)
        if failures:
            raise UABenchError(
                f"{self.path} has failed dialogues, so it has no scores. Finish it with `inspect "
                f"eval-retry`, or run it again. First failure: {failures[0]:.300}"
            )

    def settings(self) -> RunSettings:
        generation = deciding_settings(
            self.log.eval.model_generate_config.merge(self.log.plan.config)
        )
        logged = RunSettings.checked(
            inspect_log_settings(self.task.settings, self.log.eval.task_args),
            f"A setting in {self.path}",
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
        if "extra_headers" in generation:
            generation["extra_headers"] = "set"  # they hold keys, and a submission is published
        if "extra_body" in generation:
            generation["extra_body"] = publishable(generation["extra_body"])
        return logged.changed(
            controls=[],
            limit=None,
            prompts=prompts or None,
            max_new_tokens=max_new_tokens,
            decoding=generation or None,
            draws=self.epochs if self.epochs > 1 else None,
            replies_from="inspect",
        )

    def rows(self, records: Records, shuffle_options: bool) -> list[DialogueRow]:
        """Return the records that finished every epoch, with the config's own labels and groups."""
        self._check_no_failure()
        finished = [
            sample
            for sample in self.log.samples or ()
            if isinstance(sample.store.get(ROW_FIELD), dict)
        ]
        epochs_of = Counter(sample.id for sample in finished)
        rows = []
        for sample in (sample for sample in finished if epochs_of[sample.id] == self.epochs):
            if sample.id not in records.by_id:
                raise UABenchError(
                    f"{self.path} has the sample {sample.id}, which its config lacks."
                )
            logged = checked_rows([sample.store[ROW_FIELD]])[0]
            row = row_of(
                records, records.by_id[str(sample.id)], self.task.condition, replies_of(logged)
            )
            if "decoded" in logged:
                row["decoded"] = logged["decoded"]
            if shuffle_options:
                row["choices"] = logged["choices"]
            if self.epochs > 1:
                row["epoch"] = sample.epoch
            if sample.epoch > 1:
                row["repeat"] = sample.epoch - 1
            rows.append(row)
        if not rows:
            raise UABenchError(f"{self.path} holds no finished dialogue.")
        return rows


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
    setup = first.model, first.task.digest, settings
    for log in logs[1:]:
        if (log.model, log.task.digest, log.settings()) != setup:
            raise UABenchError(
                f"{log.path} has another model, config or setting than {first.path}."
            )
    logged_name = first.log.eval.dataset.name
    stored = logged_config(first.path, logged_name, first.task.digest, folder, config)
    records = Records(stored, settings.split)
    rows = [row for log in logs for row in log.rows(records, settings.shuffle_options)]
    own_name = first.log.eval.model.removeprefix("uabench/")
    identity: dict[str, JsonValue] = {"name": name or own_name}
    if name and hub_models_in(own_name):
        identity["own_name"] = own_name  # a push asks whether they are private
    for sample in first.log.samples or ():
        for field, key in ((TRAINED_FIELD, TRAINED), (PROTOCOL_FIELD, "protocol")):
            if (value := (sample.output.metadata or {}).get(field)) is not None:
                identity[key] = value
    return write_outside_run(rows, stored, settings, identity, out)
