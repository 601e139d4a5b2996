"""The prediction rows of ship runs, and reading them back checked."""

from collections import defaultdict
from typing import Literal, NotRequired, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from uabench_hf.errors import UABenchError
from uabench_hf.grouping import by_key
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.segments import Segment

AnswerField = Literal["predicted", "restricted"]


class ShipRow(TypedDict):
    id: str
    condition: str
    label: str
    """In the tested config's own words, or the class that the run's label map gives it."""
    config: str
    group: str
    """What is independent, for intervals."""


class Answer(TypedDict):
    predicted: str
    """In the words of the library that the model was trained on."""
    restricted: NotRequired[str | None]
    """The answer when only mapped classes are allowed."""
    confidence: NotRequired[float]
    scores: NotRequired[list[float]]
    """Of each of the model's classes, in the order of the trial's `answers`."""


class AnswerRow(ShipRow, Answer):
    recording: NotRequired[str]
    site: NotRequired[str | None]
    cut: NotRequired[str]
    """Names the file's content and the place in it, which are the same in any config."""
    start_s: NotRequired[float]
    end_s: NotRequired[float]
    fold: NotRequired[int]
    file: NotRequired[str]
    """With `offset_s`: where to listen."""
    offset_s: NotRequired[float]


class SpectrumRow(ShipRow):
    spectrum_db: list[float]


AnyRow = TypeVar("AnyRow", bound=ShipRow)


def answer_row(
    segment: Segment, condition: str, answer: Answer, fold: int | None = None
) -> AnswerRow:
    row: AnswerRow = {
        "id": segment.id,
        "condition": condition,
        "label": segment.label,
        "config": segment.config,
        "site": segment.site,
        "group": segment.group,
        **answer,  # type: ignore[typeddict-item]  # mypy wants the optional keys named
        "recording": segment.recording,
        "start_s": round(segment.start_s, 3),
        "end_s": round(segment.end_s, 3),
        "file": segment.file,
        "offset_s": segment.offset_s,
        "cut": f"{segment.file_sha256[:12]}@{segment.offset_s:.3f}",
    }
    return row if fold is None else {**row, "fold": fold}


def rows_by_condition(run: RunFolder, row_type: type[AnyRow]) -> dict[str, list[AnyRow]]:
    """Return a complete run's rows, refusing one that lacks a field or has a wrong type."""
    rows, validate = [], TypeAdapter(row_type).validate_python
    for row in run.complete_rows():
        try:
            rows.append(validate(row, strict=True))
        except ValidationError as error:
            problem = error.errors()[0]
            raise UABenchError(
                f"The prediction for {row['id']} in {run.path} is damaged. {problem['loc'][0]}: "
                f"{problem['msg']}. Delete its line, and repeat the command that made the run."
            ) from None
    return defaultdict(list, by_key(rows, lambda row: row["condition"]))
