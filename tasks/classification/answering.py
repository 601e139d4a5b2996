"""Fitting one model of an experiment, and turning its scores into rows."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.grouping import by_key
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.tasks.classification.experiment import Fit
from uabench_hf.tasks.classification.rows import Answer, AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.trial import Trial


def fitted_model(fit: Fit, workspace: Path | None = None) -> KnownClassifier:
    model = fit.experiment.model.for_audio(fit.experiment.sources.follows_paper).unfitted(workspace)
    model.fit(fit.training_examples(), fit.validation_examples(), fit.experiment.seed)
    return model


def _scores(fit: Fit, trial: Trial, model: KnownClassifier, tested: Sequence[Segment]) -> Floats:
    if not trial.adapts:
        return model.scores(fit.clips_under(trial, tested))
    scores = np.empty((len(tested), len(model.card.classes)))
    for site, places in by_key(range(len(tested)), lambda at: tested[at].site).items():
        own = [tested[at] for at in places]
        unlabelled = [each for each in fit.partition.unlabelled if each.site == site] or own
        adapted = copy.copy(model)
        adapted.adapt(fit.clips_under(trial, unlabelled))
        scores[places] = adapted.scores(fit.clips_under(trial, own))
    return scores


def _answers(scores: Floats, learnt: Sequence[str], trial: Trial) -> list[Answer]:
    classes = list(trial.answers)
    # A class that the model could not learn ranks last, at 0 where the scores allow it.
    lowest = np.where((scores.min(axis=1) >= 0) & scores.any(axis=1), 0, scores.min(axis=1) - 1)
    every = np.repeat(lowest[:, None], len(classes), axis=1)
    every[:, [classes.index(name) for name in learnt]] = scores
    mapped = [at for at, name in enumerate(learnt) if name in trial.mapped_answers]
    answers = []
    for own, row in zip(scores, every.tolist(), strict=True):
        answer = Answer(predicted=learnt[own.argmax()], confidence=round(float(own.max()), 4))
        answer["scores"] = [float(f"{score:.7g}") for score in row]
        if mapped and not trial.in_library:
            answer["restricted"] = learnt[mapped[own[mapped].argmax()]]
        answers.append(answer)
    return answers


def answered_rows(
    fit: Fit, trial: Trial, model: KnownClassifier | None, tested: Sequence[Segment]
) -> list[AnswerRow]:
    """Without a model, the one class that there is to train on is the answer."""
    if model is None:
        answers = _answers(np.ones((len(tested), 1)), fit.classes, trial)
    else:
        model = model.for_audio(fit.experiment.sources.follows_paper)
        answers = _answers(_scores(fit, trial, model, tested), model.card.classes, trial)
    pairs = zip(tested, answers, strict=True)
    return [answer_row(each, trial.condition, answer, fit.partition.fold) for each, answer in pairs]
