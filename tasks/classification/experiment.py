"""The experiment: sources, a label map, a splitter, a model and conditions. It plans its fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from uabench_hf import defaults
from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.errors import UABenchError
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.tasks.classification.clips import Changed
from uabench_hf.tasks.classification.conditions import Condition
from uabench_hf.tasks.classification.folds import validation_groups
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.sources import Sources
from uabench_hf.tasks.classification.splitters import Partition, Splitter
from uabench_hf.tasks.classification.trial import Trial

AUGMENTED_COPIES = 2

_REAL_BACKGROUND_SHARE = 0.5
_BACKGROUND_TRIES = 20


@dataclass(frozen=True, eq=False)
class Experiment:
    sources: Sources
    label_map: LabelMap
    splitter: Splitter
    model: KnownClassifier
    """It is fitted anew on each partition that has training segments, and otherwise used as is."""
    trials: Sequence[Trial]
    """Each partition's test segments are answered once for each."""
    augmentations: Sequence[Condition] = ()
    controls: Sequence[Condition] = ()
    """Those that its trials name."""
    seed: int = defaults.SEED
    folder: str = "model"
    """Of its model, inside the run. A fold's number is added."""
    keeps_models: bool = True

    @cached_property
    def labelled(self) -> Sources:
        return self.sources.labelled(self.label_map)

    @cached_property
    def fits(self) -> list["Fit"]:
        fits = []
        for partition in map(_without_tested_audio, self.splitter(self.labelled, self.seed)):
            if partition.validation is None and self.model.needs_validation:
                partition = _with_validation(partition, self.seed)
            fits.append(Fit(self, partition))
        return fits

    def check_learnable(self) -> None:
        """Refuse a partition that leaves fewer than two classes to train on."""
        for fit in self.fits:
            if len(fit.classes) < 2:
                left = f"only {fit.classes[0]}" if fit.classes else "nothing"
                groups = sorted({each.group for each in fit.partition.test})
                subject = f"The training split of {self.sources.title} holds {left}"
                if fit.partition.fold is not None:
                    subject = f"Holding out {', '.join(groups):.200} leaves {left} to train on"
                raise UABenchError(
                    f"{subject}, and a classifier needs at least two classes. Each class needs "
                    "recordings in two groups or more: add some, or hold out less."
                )


def _without_tested_audio(partition: Partition) -> Partition:
    """Audio that is in two configs never lies on both sides of a split."""

    def apart(segments: Sequence[Segment], others: Sequence[Segment]) -> list[Segment]:
        # A recording that a splitter has itself divided is no copy.
        held = {
            (each.shared_audio, each.config, each.recording) for each in others if each.shared_audio
        }
        names = {name for name, *_ in held}
        return [
            s
            for s in segments
            if s.shared_audio not in names or (s.shared_audio, s.config, s.recording) in held
        ]

    validation = partition.validation and apart(partition.validation, partition.test)
    train = apart(partition.train, [*partition.test, *(validation or ())])
    return replace(partition, train=train, validation=validation)


def _with_validation(partition: Partition, seed: int) -> Partition:
    train = partition.train
    chosen = validation_groups([each.label for each in train], [each.group for each in train], seed)
    return replace(
        partition,
        train=[each for each in train if each.group not in chosen],
        validation=[each for each in train if each.group in chosen],
    )


@dataclass(frozen=True, eq=False)
class Fit:
    """One model of an experiment, with the audio that it learns from and is tested on."""

    experiment: Experiment
    partition: Partition

    @property
    def folder(self) -> str:
        fold = self.partition.fold
        return self.experiment.folder if fold is None else f"{self.experiment.folder}-fold-{fold}"

    @cached_property
    def classes(self) -> list[str]:
        """Those that the model learns, since they have a training segment."""
        present = {each.label for each in self.partition.train}
        return [name for name in self.experiment.label_map.classes if name in present]

    @property
    def training_size(self) -> int:
        copies = AUGMENTED_COPIES if self.experiment.augmentations else 0
        return (1 + copies) * len(self.partition.train)

    def _augmented(self) -> list[Changed]:
        conditions, seed = self.experiment.augmentations, self.experiment.seed
        allowed = {(s.config, s.id): s for s in self.partition.train if s.is_background}
        # Drawing among all background, and again if the draw is not this partition's, gives a copy
        # the same background in most folds. So its values are computed once.
        every = [(s.config, s.id) for s in self.experiment.labelled.segments if s.is_background]
        uses_background = bool(allowed) and any(each.uses_background for each in conditions)

        def background_for(draws: Draws) -> Segment | None:
            if not uses_background or draws.uniform() >= _REAL_BACKGROUND_SHARE:
                return None
            drawn = (draws.choice(every) for _ in range(_BACKGROUND_TRIES))
            return next((allowed[key] for key in drawn if key in allowed), None)

        return [
            Changed(each, conditions, draw, background_for(Draws(*draw, "background", each.id)))
            for draw in (("augmentation", seed, copy) for copy in range(AUGMENTED_COPIES))
            for each in self.partition.train
        ]

    def _examples(self, items: Sequence[Segment | Changed]) -> Examples:
        sources, numbers = self.experiment.sources, {n: at for at, n in enumerate(self.classes)}
        segments = [each.segment if isinstance(each, Changed) else each for each in items]
        return Examples(
            clips=sources.audio.clips(items),
            labels=np.array([numbers[each.label] for each in segments], dtype=np.int64),
            groups=[each.group for each in segments],
            classes=self.classes,
            sites=[each.site or each.config for each in segments],
            sample_rate=sources.front_end.sample_rate_hz,
            segment_seconds=sources.front_end.segment_s,
        )

    def training_examples(self) -> Examples:
        copies = self._augmented() if self.experiment.augmentations else []
        return self._examples([*self.partition.train, *copies])

    def validation_examples(self) -> Examples:
        return self._examples(
            [s for s in self.partition.validation or () if s.label in self.classes]
        )

    def clips_under(self, trial: Trial, segments: Sequence[Segment]) -> Sequence[Audio]:
        """Return segments as a trial hears them: changed by its control, if it has one."""
        audio = self.experiment.sources.audio
        if trial.control is None:
            return audio.clips(segments)
        control = [each for each in self.experiment.controls if each.name == trial.control]
        return audio.clips([Changed(each, control, ("control",)) for each in segments])
