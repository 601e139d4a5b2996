"""Labelling a deployment into a folder, with only as much work as the folder still needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypedDict

import joblib

from uabench_hf.acoustics.recordings import cancelling_warning
from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.ais.stretches import UNKNOWN
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.errors import UABenchError
from uabench_hf.tasks.ship_noise.deployment.folder import PredictionFolder
from uabench_hf.tasks.ship_noise.deployment.inputs import Input, NameClock, Opened, nothing_readable
from uabench_hf.tasks.ship_noise.deployment.labeller import Heard, Labeller
from uabench_hf.tasks.ship_noise.deployment.outputs import SKIPPED_FILE, file_names
from uabench_hf.tasks.ship_noise.deployment.passages import Passage
from uabench_hf.tasks.ship_noise.deployment.receipts import Receipt
from uabench_hf.tasks.ship_noise.deployment.spans import SpanRules

_MUCH_OF_A_FILE = 1 / 3


class LabelledFile(TypedDict):
    file: str
    seconds: dict[str, float]
    """Of each label, the longest first."""
    csv: str
    audacity: str
    raven: str
    unfamiliar_s: float | None


@dataclass(frozen=True)
class Labelled:
    files: list[LabelledFile]
    receipts: list[Receipt]
    """Of the same recordings: those that the command named."""
    passages: list[Passage]
    """In the whole folder."""


def _warn_of_unfamiliar(files: Collection[LabelledFile]) -> None:
    shares = {
        file["file"]: (file["unfamiliar_s"] or 0) / (sum(file["seconds"].values()) or 1)
        for file in files
    }
    if odd := [f"{name} ({part:.0%})" for name, part in shares.items() if part >= _MUCH_OF_A_FILE]:
        warn(
            "Much of these recordings is unfamiliar: it is unlike the training audio, so its "
            f"labels mean little. --reject answers {UNKNOWN} there: {some(odd)}."
        )


@dataclass(frozen=True)
class Labelling:
    """One command's work on a folder."""

    labeller: Labeller
    folder: PredictionFolder
    rules: SpanRules
    clock: NameClock

    def _is_done(self, item: Input, opened: Opened) -> bool:
        """Whether the folder holds the model's answers. If so, they get this command's rules."""
        known = self.folder.receipts.by_recording.get(item.whole_path)
        wanted = self.labeller.model_sha256, opened.version, self.labeller.channel
        if not known or (known.model_sha256, known.audio_version, known.asked_channel) != wanted:
            return False
        update = {"rules": self.rules, "start": self.clock.start_of(item.path)}
        if (
            renewed := known.model_copy(update=update)
        ).model_dump_json() != known.model_dump_json():
            self.folder.receipts.save(renewed)
        return True

    def _receipt(self, item: Input, name: str, opened: Opened, heard: Heard) -> Receipt:
        labeller, receipts = self.labeller, self.folder.receipts
        known = receipts.by_recording.get(item.whole_path)
        return Receipt(
            recording=item.whole_path,
            name=name,
            shown=known.shown if known else receipts.distinct_path(item),
            fingerprint=item.fingerprint(),
            model_sha256=labeller.model_sha256,
            audio_version=opened.version,
            asked_channel=labeller.channel,
            channel=labeller.channel or opened.file.clear_channel,
            parts=heard.parts,
            high_hz=min(opened.file.rate_hz, labeller.front_end.sample_rate_hz) / 2,
            start=self.clock.start_of(item.path),
            rules=self.rules,
        )

    def _summary(self, item: Input, receipt: Receipt) -> LabelledFile:
        spans, out = self.folder.spans(receipt), self.folder.outputs.path
        paths = {kind: str(out / name) for kind, name in file_names(receipt.name).items()}
        return LabelledFile(
            file=str(item.path),
            seconds=spans.seconds(),
            csv=paths["csv"],
            audacity=paths["audacity"],
            raven=paths["raven"],
            unfamiliar_s=round(spans.answers.unfamiliar_s(), 3) if self.labeller.novelty else None,
        )

    def run(
        self,
        opened: Mapping[Input, Opened],
        unreadable: Mapping[Input, str],
        skip_bad: bool,
        workers: int | None,
    ) -> Labelled:
        folder, problems = self.folder, dict(unreadable)
        names = folder.admit(opened)
        to_do = {item: each for item, each in opened.items() if not self._is_done(item, each)}
        if len(to_do) < len(opened):
            note(f"Resuming: {len(opened) - len(to_do):,} of {len(opened):,} files are done.")
        files = {item: each.file for item, each in to_do.items()}
        if self.labeller.channel is None and (cancelling := cancelling_warning(files.values())):
            warn(cancelling)
        for item, heard in self.labeller.hear(files, workers or joblib.cpu_count()):
            if isinstance(heard, Heard):
                folder.add(self._receipt(item, names[item], opened[item], heard), heard.answers)
            elif skip_bad:
                problems[item] = heard
            else:
                raise UABenchError(f"{heard} --skip-bad leaves it out, and keeps what is done.")
        done = [item for item in opened if item not in problems]
        if not done:
            raise nothing_readable(list(problems.values()))

        passages = folder.write_all()
        folder.write_skipped(problems, done)
        receipts = [folder.receipts.by_recording[item.whole_path] for item in done]
        summaries = list(map(self._summary, done, receipts))
        if not self.rules.reject:
            _warn_of_unfamiliar(summaries)
        if problems:
            headline = (
                f"These files are left out, and listed in {folder.outputs.path / SKIPPED_FILE}:"
            )
            warn("\n  ".join([headline, *problems.values()]))
        return Labelled(summaries, receipts, passages)
