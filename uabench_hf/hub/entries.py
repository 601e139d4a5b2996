"""What all kinds of submission share: their fields, and the entries that they are scored into."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from uabench_hf.errors import UABenchError
from uabench_hf.hub.veiled_ids import Answer, unveiled
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.verdict import Verdict

MAX_NAME_CHARACTERS = 200
_TOLERANCE = 1e-9

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS)]
ClaimedScores = dict[str, float | None]
"""What the submitter computed. The leaderboard only checks these."""


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Benchmark(Strict):
    config: Name
    digest: Name


class SubmissionBase(Strict):
    format_version: Literal[1] = 1
    created: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d[\dT:.+Z-]{0,30}$")]
    versions: dict[str, str]


@dataclass(frozen=True)
class Board:
    """What entries must share to be ranked together."""

    kind: str
    config: str
    digest: str
    origin: str
    protocol: str
    title: str = field(default="", compare=False)
    """The protocol for a reader, if it holds a hash. Two boards may have one title."""
    details: str = field(default="", compare=False)
    """Sentences that say what the title leaves out."""


@dataclass(frozen=True)
class Entry:
    board: Board
    model: str
    trained_on_benchmark: bool | None
    n: int
    scores: Mapping[str, Estimate]
    """The first is what ranks."""
    references: Mapping[str, Mapping[str, float | None]]
    gain_over_silence: Estimate | None = None
    verdict: Verdict | None = None
    """For ships: whether it beats the best constant answer."""


def entry_marks(trained_on_benchmark: bool | None) -> str:
    if trained_on_benchmark is None:
        return "self-reported, training data not declared"
    return "self-reported, trained on the benchmark" if trained_on_benchmark else "self-reported"


def by_id(submitted: Mapping[str, Answer], ids: Sequence[str]) -> Mapping[str, Answer]:
    """Return the predictions unveiled, refusing those that are not of exactly these ids."""
    predictions, wanted = unveiled(submitted, ids), set(ids)
    if predictions.keys() != wanted:
        raise UABenchError(
            f"It lacks {len(wanted - predictions.keys()):,} of the dataset's {len(wanted):,} ids, "
            f"and has {len(predictions.keys() - wanted):,} that the dataset lacks."
        )
    return predictions


def check_claims(claimed: ClaimedScores, found: Mapping[str, Estimate]) -> None:
    for name, estimate in found.items():
        claim, value = claimed.get(name), estimate["value"]
        if claim != value and (
            claim is None or value is None or not math.isclose(claim, value, abs_tol=_TOLERANCE)
        ):
            raise UABenchError(
                f"Its scores disagree with its predictions: it claims {name} {claim}, and the "
                f"dataset's labels give {value}."
            )
