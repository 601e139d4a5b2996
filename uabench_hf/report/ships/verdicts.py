"""A ship model's verdict in words: its task, how often it is right, and what it confuses."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from uabench_hf.report.section import Findings, percent
from uabench_hf.report.ships.tables import Line, recordings_right
from uabench_hf.report.wording import counted, score_answer
from uabench_hf.scoring.labels import MIN_GROUPS_PER_CLASS
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.compare import marks_of, task_title
from uabench_hf.tasks.ship_noise.scores.results import FullScores, ShipScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

_RARELY_FOUND = 0.1
_OVERUSED_ANSWER = 0.25
"""How far an answer's share of the segments may exceed its class's before a verdict says so."""
_MOST_LISTED = 5
_CODE_CHARACTERS = 2
"""A class's name that is no longer, such as ShipsEar's A, says nothing without its labels."""


def listed(names: Sequence[str], last_word: str = "and") -> str:
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more"]
    return f"{', '.join(names[:-1])} {last_word} {names[-1]}" if len(names) > 1 else names[0]


def against_constant(scores: ShipScores) -> str:
    """Return the answer to whether a model beats the best constant."""
    score = "balanced accuracy by recording"
    answer = score_answer(scores["verdict"], score, "a constant", scores["unit"])
    if unjudged := scores["unjudged_classes"]:
        answer += (
            f" That leaves out {listed(unjudged)}, since a class needs {MIN_GROUPS_PER_CLASS} "
            f"{scores['unit']}s to be judged."
        )
    return answer


@dataclass(frozen=True)
class Appraisal:
    """One model on one task, as a report names it everywhere."""

    task: str
    model: str
    trial: Trial
    scores: FullScores
    titles: Mapping[str, str] = field(default_factory=dict)
    """Of the classes whose names are codes."""

    @classmethod
    def of(
        cls, model: str, trial: Trial, scores: FullScores, settings: ExperimentSettings
    ) -> "Appraisal":
        marks = marks_of(trial.but(model=model), settings)
        titles = {
            name: f"{name} ({', '.join(labels)})"
            for name, labels in settings.joined_classes.items()
            if len(name) <= _CODE_CHARACTERS
        }
        model = f"{model} ({', '.join(marks)})" if marks else model
        return cls(task_title(trial, settings), model, trial, scores, titles)

    def line(self, *labels: str) -> Line:
        """Those that adapted to the tested audio compete apart."""
        return Line(labels, self.scores, league=(self.task, self.trial.adapts))

    def _title(self, name: str) -> str:
        return self.titles.get(name, name)

    def _mistakes(self) -> Iterator[str]:
        """An unmapped answer goes by the model's own word for it."""
        trial, classes = self.trial, self.trial.classes
        pairs: Counter[tuple[str, str]] = Counter()
        for label in trial.mapped_labels:
            for answer, count in self.scores["destinations"].get(label, {}).items():
                meaning = trial.answers[answer]
                pairs[trial.labels[label] or "", meaning if meaning in classes else answer] += count
        sizes: Counter[str] = Counter()
        answers: Counter[str] = Counter()
        for (name, answer), count in pairs.items():
            sizes[name] += count
            answers[answer] += count
        [(favourite, count)] = answers.most_common(1)
        if count - sizes[favourite] > _OVERUSED_ANSWER * sizes.total():
            truth = f"though only {percent(sizes[favourite] / sizes.total())} percent are"
            yield (
                f"It hears {percent(count / sizes.total())} percent of the segments as "
                f"{self._title(favourite)}, {truth if sizes[favourite] else 'though none is'}."
            )
        wrong = Counter({pair: count for pair, count in pairs.items() if pair[0] != pair[1]})
        for (name, answer), count in wrong.most_common(1):
            seeds = f", over {self.scores['repeats']} seeds" if self.scores["repeats"] > 1 else ""
            yield (
                f"Its commonest mistake is to take {self._title(name)} for {self._title(answer)}: "
                f"{count:,} of {counted(sizes[name], 'segment')}{seeds}."
            )
        if lost := [name for name, n in sizes.items() if pairs[name, name] < _RARELY_FOUND * n]:
            how = "almost never" if any(pairs[name, name] for name in lost) else "never"
            yield f"It {how} finds {listed(list(map(self._title, lost)), 'or')}."

    def _scarcity(self) -> Iterator[str]:
        groups, unit = self.scores["groups_by_class"], self.scores["unit"]
        scarce = [name for name, count in groups.items() if count < MIN_GROUPS_PER_CLASS]
        is_open = self.scores["verdict"]["more_groups"] is not None
        if scarce and is_open and not self.scores["unjudged_classes"]:
            yield (
                f"Under {MIN_GROUPS_PER_CLASS} of the tested {unit}s hold "
                f"{'each of ' if len(scarce) > 1 else ''}{listed(scarce)}, so more of those "
                "would help most."
            )

    def brief(self) -> Findings:
        scores, segments = self.scores, self.scores["by_segment"]
        seeds = f", as a mean over {scores['repeats']} seeds" if scores["repeats"] > 1 else ""
        lead = (
            f"On {self.task}: {self.model} is right on {recordings_right(scores)} "
            f"{'recording' if scores['by_recording']['n'] == 1 else 'recordings'}, and on "
            f"{percent(segments['accuracy']['value'])} percent of "
            f"{counted(segments['n'], 'segment')}{seeds}."
        )
        return Findings(
            lead, [f"Does it beat the best constant answer? {against_constant(scores)}"]
        )

    def findings(self, *further: str) -> Findings:
        brief, votes = self.brief(), self.scores["by_recording"]
        points = [*brief.points]
        is_yes = self.scores["verdict"]["answer"] == "yes"
        if is_yes and (votes["accuracy"]["value"] or 0) <= votes["chance"]:
            points.append(
                f"Always answering {self._title(votes['constant_class'])} is right on at least as "
                "many recordings, but finds no other class."
            )
        return Findings(brief.lead, [*points, *self._mistakes(), *self._scarcity(), *further])
