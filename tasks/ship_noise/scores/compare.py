"""The paired difference between two ship runs on the same segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uabench_hf.errors import UABenchError
from uabench_hf.grouping import tied_groups
from uabench_hf.scoring import measures
from uabench_hf.scoring.measures import ReferenceScores
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.folds import FOLDS
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.scores.metrics import RunTrials, estimates_of
from uabench_hf.tasks.ship_noise.scores.results import PairedScores, ShipScores
from uabench_hf.tasks.ship_noise.scores.tested import Tested
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings


def task_title(trial: Trial, settings: ExperimentSettings) -> str:
    """Say what a model was tested on, and how."""
    if not trial.in_library:
        return f"{trial.source} to {trial.target}, {settings.protocol.title}"
    own = settings.model_copy(update={"protocol": settings.protocol_of(trial)})
    return f"{trial.target}, {own.title}"


def marks_of(trial: Trial, settings: ExperimentSettings) -> list[str]:
    """Return what sets a model's scores apart from those of an ordinary run."""
    augmentations = settings.augmentations_of(trial)
    marks = {
        "self-reported": settings.self_reported,
        "adapted": trial.adapts,
        f"augment {'+'.join(augmentations)}": bool(augmentations),
        f"1 in {settings.segment_step} segments": settings.segment_step > 1,
    }
    return [mark for mark, holds in marks.items() if holds and mark not in trial.model]


@dataclass(frozen=True)
class Contestant:
    """One model's answers on one set of segments, under one protocol."""

    tested: Tested
    controls: Mapping[str, Tested]
    digests: Mapping[str, str]
    """By config."""
    settings: ExperimentSettings

    @property
    def title(self) -> str:
        return task_title(self.tested.trial, self.settings)


def contestants_in(folder: RunFolder) -> list[Contestant]:
    """Return each direction of a transfer run, and of any other its own model."""
    run, digests = RunTrials(folder), {data.config: data.digest for data in folder.info.all_data}
    if folder.info.kind == kinds.TRANSFER:
        return [Contestant(run.tested([each]), {}, digests, run.settings) for each in run.trials]
    own, protocol = run.where(control=None), run.settings.protocol
    if folder.info.kind == kinds.ASSESS:
        own = [each for each in run.settings.trials if each.model and each.held_out]
        if not own:
            raise UABenchError(
                f"{folder.path} has no scores to compare or rank: {folder.info.config} has too "
                "little data to train and test a model."
            )
        # With fewer groups than folds, each group was a fold.
        folds = min(FOLDS, len({row["group"] for row in run.rows[own[0].condition]}))
        protocol = protocol.model_copy(update={"folds": folds})
    trial = own[0].but(model=folder.info.model_name)
    tested = replace(run.tested(own), trial=trial, protocol=protocol)
    settings = run.settings.model_copy(update={"protocol": protocol})
    return [Contestant(tested, run.controls_of(own), digests, settings)]


class Side(ShipScores):
    model: str
    task: str
    marks: list[str]
    seeds: int
    scores: dict[str, float]
    """By segment, as means over the seeds."""


class Pairing(PairedScores):
    """The differences are the first minus the second."""

    task: str
    """The second's."""
    control: str | None
    n: int
    groups: int
    untestable: str
    """Why no test is possible whatever the figures, or nothing."""
    first: Side
    second: Side
    references: ReferenceScores


class ShipComparison(Pairing):
    simulated: bool
    others: list[Pairing]
    """The controls, and any further directions or configs, that both runs have."""


@dataclass(frozen=True)
class _Portion:
    """A contestant's rows of one config, or of all, known by what is the same in any run."""

    whose: Contestant
    config: str | None
    by_cut: bool
    """Rows are known by their audio's content or, where a run lacks that, by digest and id."""

    def _key(self, row: AnswerRow) -> tuple[str, int, str]:
        if self.by_cut:
            return row["cut"], round(row["end_s"] - row["start_s"]), row["label"]
        return f"{self.whose.digests.get(row['config'])} {row['id']}", 0, row["label"]

    def rows(self, control: str | None = None) -> list[list[AnswerRow]]:
        tested = self.whose.controls[control] if control else self.whose.tested
        return [
            sorted((row for row in rows if self.config in (None, row["config"])), key=self._key)
            for rows in tested.evaluated
        ]

    def identity(self) -> object:
        """Return its segments, and how its classes divide them, whatever those are called."""
        rows = self.rows()[0]
        numbers = {name: at for at, name in enumerate(self.classes(rows))}
        return len(numbers), [(*self._key(row)[:2], numbers[row["label"]]) for row in rows]

    def classes(self, rows: Sequence[AnswerRow]) -> list[str]:
        """Return the classes in the order of their first rows, and then those that have none."""
        tested = (row["label"] for row in rows)
        return list(dict.fromkeys([*tested, *sorted(self.whose.tested.trial.classes)]))


def _on_same_segments(first: Contestant, second: Contestant) -> list[tuple[_Portion, _Portion]]:
    """Pair all their rows or, failing that, those of each config that one of them shares."""
    by_cut = all("cut" in row for each in (first, second) for row in each.tested.evaluated[0])

    def parts(whose: Contestant) -> list[tuple[_Portion, object]]:
        configs = sorted({row["config"] for row in whose.tested.evaluated[0]})
        own = (_Portion(whose, c, by_cut) for c in [None, *(configs if len(configs) > 1 else [])])
        return [(part, part.identity()) for part in own]

    ours, theirs = parts(first), parts(second)
    pairs = [(a, b) for a, our_rows in ours for b, their_rows in theirs if our_rows == their_rows]
    return pairs[:1] if ours[0][1] == theirs[0][1] else pairs


def _in_joint_groups(parts: Sequence[_Portion], control: str | None) -> list[Tested]:
    """Give both the groups that either run keeps together, since only those are independent."""
    rows = [each.rows(control) for each in parts]
    leading, other = rows[0][0], rows[1][0]
    joint = tied_groups({(a["group"], b["group"]) for a, b in zip(leading, other, strict=True)})

    def as_leading(row: AnswerRow, ours: AnswerRow) -> AnswerRow:
        return {
            **row,
            "label": ours["label"],
            "config": ours["config"],
            "recording": ours.get("recording", ours["group"]),
            "group": joint[ours["group"]],
        }

    first, second = (each.whose.tested for each in parts)
    is_alike, joined = first.protocol.group_by == second.protocol.group_by, []
    for part, own in zip(parts, rows, strict=True):
        tested = part.whose.tested
        renamed = dict(zip(part.classes(own[0]), parts[0].classes(leading), strict=True))
        trial = tested.trial.but(
            labels={name: name for name in first.trial.classes},
            answers={answer: renamed.get(to or "") for answer, to in tested.trial.answers.items()},
        )
        repeats = [list(map(as_leading, each, leading)) for each in own]
        protocol = tested.protocol if is_alike else Protocol()
        joined.append(replace(tested, trial=trial, repeats=repeats, protocol=protocol))
    return [each.as_part() for each in joined] if any(p.config for p in parts) else joined


def _side(part: _Portion, tested: Tested) -> Side:
    seeds = [estimates_of(replace(tested, repeats=[rows]).trial_scores) for rows in tested.repeats]
    return {
        "model": tested.trial.model,
        "task": f"{part.config} in {part.whose.title}" if part.config else part.whose.title,
        "marks": marks_of(tested.trial, part.whose.settings),
        "seeds": len(seeds),
        "scores": {
            name: float(np.mean([each[name]["value"] or 0 for each in seeds])) for name in seeds[0]
        },
        **tested.scores,
    }


def _pairing(ours: _Portion, theirs: _Portion, control: str | None) -> Pairing:
    first, second = _in_joint_groups((ours, theirs), control)
    rows, baseline = first.answers(first.evaluated[:1]), _side(theirs, second)
    one_class = "one class alone is tested" if len(np.unique(rows.truth)) < 2 else ""
    return {
        "task": baseline["task"],
        "control": control,
        "n": len(rows.truth),
        "groups": rows.labels.group_count,
        "untestable": first.untestable or second.untestable or one_class,
        "first": _side(ours, first),
        "second": baseline,
        "references": measures.reference_scores(rows.truth, rows.classes),
        **first.minus(second),
    }


def _shared_controls(first: Contestant, second: Contestant) -> list[str]:
    """Two functions of a user's may have one name."""
    ours, theirs = first.settings.own_controls, second.settings.own_controls
    return [n for n in second.controls if n in first.controls and ours.get(n) == theirs.get(n)]


def compare_ship_runs(first: RunFolder, second: RunFolder) -> ShipComparison:
    ours, theirs = contestants_in(first), second.once(contestants_in)
    pairs = [pair for one in ours for other in theirs for pair in _on_same_segments(one, other)]
    # In two transfer matrices, a direction is paired with the same direction.
    alike = [(a, b) for a, b in pairs if a.whose.tested.trial.source == b.whose.tested.trial.source]
    pairings = [
        _pairing(a, b, control)
        for a, b in alike or pairs
        for control in (None, *_shared_controls(a.whose, b.whose))
    ]
    if not pairings:
        described = " and ".join(
            f"{run.path} has {'; '.join(each.title for each in contestants) or 'no model'} (digest "
            f"{run.info.digest[:12]})"
            for run, contestants in ((first, ours), (second, theirs))
        )
        raise UABenchError(f"Runs are paired only on the same segments and classes: {described}.")
    simulated = any(data.origin == "generated" for data in first.info.all_data)
    return {**pairings[0], "simulated": simulated, "others": pairings[1:]}
