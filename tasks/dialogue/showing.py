"""One record of a run: its dialogue, and the clip that the model heard."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from uabench_hf.acoustics.audio import decode, encode_flac, encode_wav
from uabench_hf.arrays import Audio
from uabench_hf.console import warn
from uabench_hf.errors import UABenchError, nearest_hint, unknown_name
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.outputs import write_output
from uabench_hf.store.run_clips import kept_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.plan import script_of
from uabench_hf.tasks.dialogue.questions.scorer import given_answer, question_of
from uabench_hf.tasks.dialogue.questions.selection import AskedRecord
from uabench_hf.tasks.dialogue.records import Records, config_with_digest
from uabench_hf.tasks.dialogue.rows import DIALOGUE_KINDS, ORIGINAL, DialogueRow, checked_rows
from uabench_hf.tasks.dialogue.samples import dialogue_lines, sample_questions
from uabench_hf.tasks.dialogue.scores.analyses import predicted_column
from uabench_hf.tasks.dialogue.scores.judged import judge_rows
from uabench_hf.tasks.dialogue.scores.true_values import kept_true_values
from uabench_hf.tasks.dialogue.scores.truthfulness import add_true_values, judged_claims
from uabench_hf.tasks.dialogue.settings import RunSettings

_LONGEST_STEM = 150


@dataclass(frozen=True)
class ShownRecord:
    id: str
    model: str
    condition: str
    true_class: str
    predicted_class: str
    """A leaf, "invalid" for an unreadable turn 2, or "gated" if turn 2 was never asked."""
    outcome: str
    dialogue: list[tuple[str, str]]
    """(speaker, text) pairs."""
    clip: Path | None = None
    """Where the clip was written."""
    claims: Sequence[tuple[str, str, bool]] = ()
    """What the explanation states: each claim's kind, its words, and whether it is true."""

    def __str__(self) -> str:
        lines = [
            f"{self.id}: {self.model}, {self.condition} audio",
            f"True: {self.true_class}. Predicted: {self.predicted_class}. Outcome: {self.outcome}.",
        ]
        for speaker, text in self.dialogue:
            lines += ["", f"{speaker}:", *(f"  {line}" for line in text.split("\n"))]
        if self.claims:
            lines += ["", "Claims:"]
            lines += [f"  {held}: {words} ({kind})" for kind, words, held in self.claims]
        return "\n".join(lines)


def _finished_row(run: RunFolder, record_id: str, condition: str) -> DialogueRow:
    if run.info.kind not in DIALOGUE_KINDS:
        raise UABenchError(f"{run.path} is a {run.info.kind} run, which holds no dialogues.")
    conditions = [ORIGINAL, *RunSettings.of(run).controls]
    if condition not in conditions or condition not in CONDITIONS:
        raise unknown_name("condition", condition, conditions)
    first_askings = (row for row in run.rows() if "repeat" not in row)
    rows = {str(row["id"]): row for row in first_askings if row["condition"] == condition}
    if record_id not in rows:
        raise UABenchError(
            f"{run.path} has no record {record_id!r}.{nearest_hint(record_id, rows)}"
        )
    (row,) = checked_rows([rows[record_id]])
    if "error" in row:
        raise UABenchError(f"The model failed on {record_id}: {row['error']}")
    return row


def _from_dataset(
    run: RunFolder, row: DialogueRow, folder: DatasetFolder
) -> tuple[list[str], Audio] | None:
    """Return the questions and the clip, if the folder has the very config that the run read."""
    settings = RunSettings.of(run)
    config = config_with_digest(folder, run.info.digest, settings.split)
    if config is None:
        return None
    records = Records(config, settings.split)
    record = records.by_id.get(row["id"].partition("/")[2] if settings.questions else row["id"])
    if record is None:
        return None
    if settings.questions:
        question = settings.questions.named(question_of(row))
        record = AskedRecord(**asdict(record), question=question, answer=row["label"])
    script = script_of(records, record, row.get("choices"), settings.prompts)
    return list(script.questions), CONDITIONS[row["condition"]](records, record)


def _judged(row: DialogueRow, settings: RunSettings) -> tuple[str, str, str, str]:
    """Return the right answer, the given one, the outcome and any explanation."""
    if settings.questions:
        answer = given_answer(row, settings.versioned_decoder)
        outcome = "correct" if answer == row["label"] else "wrong" if answer else "invalid"
        return row["label"], answer or "invalid", outcome, ""
    (each,) = judge_rows([row], settings.versioned_decoder, settings.classes)
    return each.leaf, predicted_column(each), each.outcome, each.explanation or ""


def _write_clip(audio: Audio, row: DialogueRow, out: Path | None) -> Path:
    if out is None:
        name = row["id"] if row["condition"] == ORIGINAL else f"{row['id']}-{row['condition']}"
        out = Path(re.sub(r"[^\w-]+", "-", name, flags=re.ASCII)[:_LONGEST_STEM] + ".flac")
    write_output(out, encode_wav(audio) if out.suffix.lower() == ".wav" else encode_flac(audio))
    return out


def show_record(
    run: RunFolder, record_id: str, condition: str, out: Path | None, folder: DatasetFolder
) -> ShownRecord:
    """Only a record that is not among the run's samples needs the dataset folder."""
    if out and (out.suffix.lower() not in (".wav", ".flac") or out.is_dir()):
        raise UABenchError(f"--out takes a file that ends in .wav or .flac, not {out}.")
    row, settings = _finished_row(run, record_id, condition), RunSettings.of(run)
    truth, predicted, outcome, explanation = _judged(row, settings)
    questions = sample_questions(run, [row]).get(record_id, [])
    flac = kept_clip(run, record_id) if condition == ORIGINAL else None
    audio = decode(flac) if flac else None
    if audio is None and (found := _from_dataset(run, row, folder)):
        questions, audio = found
    if audio is None:
        lack = (
            f"The clip of {record_id} is not in the run, and {folder} has no {run.info.config} "
            f"with digest {run.info.digest[:12]}. Name the dataset folder with --data."
        )
        if out:
            raise UABenchError(lack)
        warn(lack)
    add_true_values(run, folder)
    claims = judged_claims(explanation, kept_true_values(run).get(record_id))
    return ShownRecord(
        id=record_id,
        model=run.info.model_name,
        condition=condition,
        true_class=truth,
        predicted_class=predicted,
        outcome=outcome,
        dialogue=dialogue_lines(settings.prompts, questions, row["replies"]),
        clip=None if audio is None else _write_clip(audio, row, out),
        claims=[(claim.kind, claim.words, held) for claim, held in claims],
    )
