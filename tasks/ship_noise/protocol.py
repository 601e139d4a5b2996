"""An in-library protocol: which classes, and which segments train and which are tested."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.dataset_scripts.ships.views import ClassView, class_view, published_split
from uabench_hf.errors import UABenchError, invalid_fields
from uabench_hf.store.config_info import SPLITS, ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.classification.segments import (
    Segment,
    check_has_split,
    in_view,
    read_segments,
)
from uabench_hf.tasks.ship_noise.folds import Partition, fold_partitions, grouping_for, regrouped

MAX_FOLDS = 100


def view_named(info: ConfigInfo, classes: str | PathLike[str] | None) -> ClassView | None:
    if classes is None:
        return None
    return class_view(info, classes if isinstance(classes, str) else Path(classes))


class Protocol(BaseModel):
    """With every field at its default it is the paper's: the config's classes and frozen split."""

    model_config = ConfigDict(frozen=True)

    view: ClassView | None = None
    split: str | None = None
    """A published split."""
    folds: int | None = Field(default=None, ge=2, le=MAX_FOLDS)
    group_by: GroupBy | None = None
    """What the folds hold out whole."""
    has_unstated_folds: bool = False
    """For outside predictions of every segment that do not say how they were held out."""

    @classmethod
    def of(
        cls,
        info: ConfigInfo,
        classes: str | PathLike[str] | None = None,
        split: str | None = None,
        folds: int | None = None,
        group_by: str | None = None,
    ) -> "Protocol":
        if split is not None and folds is not None:
            raise UABenchError("--split and --folds each decide what is tested. Give one.")
        if group_by is not None and folds is None:
            raise UABenchError(
                "--group-by goes with --folds: a fixed split keeps the groups of its import."
            )
        if split is not None:
            published = published_split(info, split)
            classes = classes or published.classes
        grouping = None if folds is None else grouping_for(info, group_by)
        try:
            return cls(view=view_named(info, classes), split=split, folds=folds, group_by=grouping)
        except ValidationError as error:
            raise invalid_fields("The protocol", error) from None

    @property
    def uses_frozen_split(self) -> bool:
        return self.split is None and self.folds is None and not self.has_unstated_folds

    @property
    def title(self) -> str:
        parts = [f"classes {self.view.name}"] if self.view else []
        if self.has_unstated_folds:
            return ", ".join([*parts, f"every segment, in unstated folds by {self.group_by}"])
        if self.folds:
            return ", ".join([*parts, f"{self.folds} folds by {self.group_by}"])
        return ", ".join([*parts, f"split {self.split}" if self.split else "frozen split"])

    def classes(self, info: ConfigInfo) -> list[str]:
        return self.view.classes if self.view else info.classes

    def segments(self, config: StoredConfig) -> list[Segment]:
        """Return all that it uses, under its classes and groups."""
        segments = read_segments(config)
        if self.group_by:
            segments = regrouped(segments, self.group_by, config.info.name)
        return in_view(segments, self.view)

    def partitions(
        self, info: ConfigInfo, segments: Sequence[Segment], seed: int
    ) -> list[Partition]:
        if self.folds:
            if (groups := len({segment.group for segment in segments})) < self.folds:
                raise UABenchError(
                    f"{self.folds} folds need as many groups, and {info.name} has {groups} by "
                    f"{self.group_by}."
                )
            return fold_partitions(segments, self.folds, seed)
        if self.split:
            published = published_split(info, self.split)
            test = [each for each in segments if published.is_test(each.recording)]
            train = [each for each in segments if not published.is_test(each.recording)]
            partition = Partition(train, [], test)
        else:
            for split in ("train", "test"):
                check_has_split(info, split)
            by_split = {
                split: [each for each in segments if each.split == split] for split in SPLITS
            }
            partition = Partition(by_split["train"], by_split["validation"], by_split["test"])
        if not partition.train or not partition.test:
            empty = "test" if partition.train else "train"
            raise UABenchError(f"{info.name} has no {empty} segment under: {self.title}.")
        return [partition]

    def tested(self, info: ConfigInfo, segments: Sequence[Segment]) -> list[Segment]:
        if self.has_unstated_folds:
            return list(segments)
        partitions = self.partitions(info, segments, seed=0)
        return list(segments) if self.folds else list(partitions[0].test)
