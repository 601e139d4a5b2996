"""The protocol: which splitter a user chose, as runs and leaderboard entries store it."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from uabench_hf.errors import UABenchError, unknown_name, validating
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.sources import Sources, Unit, is_known
from uabench_hf.tasks.classification.splitters import SPLITTERS, Folds, Splitter, frozen_split

MAX_FOLDS = 100
EVERY_SEGMENT = "all"
"""As a split: all of a config, for a model that was trained elsewhere."""

FoldCount = Annotated[int, Field(ge=2, le=MAX_FOLDS)] | Literal["all"]


class Protocol(BaseModel):
    """With every field at its default it is the paper's: the frozen split."""

    model_config = ConfigDict(frozen=True)

    split: str | None = None
    folds: FoldCount | None = None
    group_by: Unit | None = None
    """What the folds hold out whole."""
    leaves_out_unknown: bool = False
    """Whether some recordings are in no fold, because their vessel, day or site is unknown."""
    has_unstated_folds: bool = False
    """For outside predictions of every segment that do not say how they were held out."""

    @classmethod
    def of(
        cls,
        sources: Sources,
        split: str | None = None,
        folds: int | str | None = None,
        group_by: str | None = None,
        has_unstated_folds: bool = False,
    ) -> Self:
        """Check a user's choice. `sources` hold the segments that have a class."""
        if split is not None and folds is not None:
            raise UABenchError("--split and --folds each decide what is tested. Give one.")
        if split is not None and split not in SPLITTERS:
            raise unknown_name("split", split, SPLITTERS)
        if folds is None and not has_unstated_folds:
            if group_by is not None:
                raise UABenchError(
                    "--group-by goes with --folds: a fixed split keeps the groups of its import."
                )
            return cls(split=split)
        unit = sources.unit_for(group_by)
        fields = {
            "folds": folds,
            "group_by": unit,
            "leaves_out_unknown": not all(is_known(each, unit) for each in sources.segments),
            "has_unstated_folds": has_unstated_folds,
        }
        with validating("The protocol"):
            return cls.model_validate(fields)

    @property
    def uses_frozen_split(self) -> bool:
        return self.split is None and self.group_by is None

    @property
    def title(self) -> str:
        if self.has_unstated_folds:
            return f"every segment, in unstated folds by {self.group_by}"
        known = " where it is known" if self.leaves_out_unknown else ""
        if self.folds == "all":
            return f"each {self.group_by} held out in turn{known}"
        if self.folds:
            return f"{self.folds} folds by {self.group_by}{known}"
        if self.split == EVERY_SEGMENT:
            return "all that the model has not heard"
        return f"split {self.split}" if self.split else "frozen split"

    @property
    def splitter(self) -> Splitter:
        if self.folds and self.group_by:
            return Folds(self.folds, self.group_by if self.leaves_out_unknown else "recording")
        if self.split is not None and self.split not in SPLITTERS:
            raise unknown_name("split", self.split, SPLITTERS)
        return SPLITTERS[self.split] if self.split else frozen_split

    def grouped(self, sources: Sources) -> Sources:
        if self.group_by is None and len(sources.configs) == 1:
            return sources
        return sources.grouped_by(self.group_by or "recording")

    def tested(self, sources: Sources) -> list[Segment]:
        """Return the segments that get an answer, whatever the seed."""
        if self.group_by and self.leaves_out_unknown:
            return [each for each in sources.segments if is_known(each, self.group_by)]
        if self.group_by or self.split == EVERY_SEGMENT:
            return list(sources.segments)
        return [each for partition in self.splitter(sources, 0) for each in partition.test]

    def check_enough_groups(self, sources: Sources) -> None:
        groups = len({each.group for each in self.tested(sources)})
        needed = self.folds if isinstance(self.folds, int) else 2
        if self.folds and groups < needed:
            known = f" whose {self.group_by} is known" if self.leaves_out_unknown else ""
            raise UABenchError(
                f"{needed} folds need as many groups, and {sources.title} has {groups} by "
                f"{self.group_by}{known}."
            )
