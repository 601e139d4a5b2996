"""The report section for an assessment on a user's own recordings."""

from collections.abc import Mapping
from typing import Literal

from uabench_hf.report.section import Block, Heading, Paragraph, Section, Table, percent, with_best
from uabench_hf.report.section import with_interval as percent_text
from uabench_hf.report.ships.assess_exhibits import mistake_blocks, spectrum_figure
from uabench_hf.report.ships.parts import (
    class_cells,
    confound_blocks,
    confound_warning,
    confusion_figure,
    interval_note,
)
from uabench_hf.report.ships.training_details import how_trained
from uabench_hf.scoring.bootstrap import MIN_GROUPS
from uabench_hf.scoring.weighted_groups import MIN_GROUPS_PER_CLASS
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.confounds import SIGNIFICANCE
from uabench_hf.tasks.ship_noise.scores.assessment import (
    CONSTANT,
    AssessScores,
    ModelScores,
    Verdict,
    score_assessment,
)
from uabench_hf.tasks.ship_noise.scores.metrics import scored
from uabench_hf.tasks.ship_noise.scores.transfer import PooledScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import TrainedModel

RECORDINGS_SHOWN = 200

_USEFUL_GAIN = 0.1
_OUTCOMES = {
    "beats": "beats the best constant",
    "not_shown": "is not shown to beat the best constant",
    "does_not_beat": "does not beat the best constant",
}

Scores = ModelScores


def _needs(verdict: Verdict, unit: str) -> str:
    needs = [
        f"{count} more {unit}(s) of {name}" for name, count in verdict["groups_needed"].items()
    ]
    if verdict["classes_needed"]:
        needs.append(f"{MIN_GROUPS_PER_CLASS} {unit}s of a second class")
    elif verdict["total_groups_needed"] > sum(verdict["groups_needed"].values()):
        needs.append(f"{verdict['total_groups_needed']} more {unit}(s) in all")
    return ", ".join(needs)


def _verdict_sentence(subject: str, scores: Scores, unit: str) -> str:
    verdict = scores["verdict"]
    if verdict["outcome"] == "too_little_data":
        return (
            f"There is too little data to judge the {subject}. It takes at least "
            f"{_needs(verdict, unit)}."
        )
    sentence = (
        f"The {subject} {_OUTCOMES[verdict['outcome']]}. Over {verdict['recordings']:,} recordings "
        f"of {', '.join(verdict['classes'])}, its balanced accuracy is "
        f"{percent(verdict['balanced_accuracy']['value'])}%, and any constant's is "
        f"{percent(verdict['constant'])}%."
    )
    if verdict["outcome"] == "not_shown":
        sentence += (
            f" Chance could explain that (p = {verdict['p_value']:.2g}, and a yes needs "
            f"{SIGNIFICANCE} or less); more {unit}s would tell."
        )
    highest = verdict["balanced_accuracy"]["high"]
    if (
        verdict["outcome"] == "does_not_beat"
        and (highest or 0) > verdict["constant"] + _USEFUL_GAIN
    ):
        sentence += f" With so few {unit}s, a model that does work could be missed."
    by_recording = scores["by_recording"]
    if (
        verdict["outcome"] == "beats"
        and (by_recording["accuracy"]["value"] or 0) <= by_recording["chance"]
    ):
        sentence += (
            f" Always answering {by_recording['constant_class']} is right at least as often "
            "overall, but finds no other class."
        )
    if verdict["groups_needed"]:
        sentence += f" The other classes have too little data: they need {_needs(verdict, unit)}."
    return sentence


def _verdict_blocks(models: Mapping[str, Scores]) -> list[Block]:
    verdicts = {
        name: each["verdict"] for name, each in models.items() if "classes" in each["verdict"]
    }
    rows = [
        [
            name,
            ", ".join(verdict["classes"]),
            f"{verdict['recordings']:,}",
            percent_text(verdict["balanced_accuracy"]),
            percent(verdict["constant"]),
            f"{verdict['p_value']:.2g}",
        ]
        for name, verdict in verdicts.items()
    ]
    caption = (
        f"The verdicts' figures: by recording, in percent, on the classes with "
        f"{MIN_GROUPS_PER_CLASS} groups or more. Other tables hold all classes. "
        f"{interval_note(verdict['balanced_accuracy'] for verdict in verdicts.values())}"
    )
    columns = ["Model", "Classes", "n", "Balanced accuracy", "Constant's", "p"]
    return [Table("assess-verdict", caption, columns, rows, 2, headline=True)] if rows else []


def _pooled_table(
    name: str, first: str, caption: str, variants: Mapping[str, PooledScores]
) -> Table:
    rows = [
        [
            title,
            str(len(each["per_class"])),
            f"{each['n']:,}",
            percent_text(each["balanced_accuracy"]),
            percent(each["random_accuracy"]),
            percent_text(each["accuracy"]),
            percent(each["chance"]),
            percent_text(each["macro_f1"]),
            f"{percent(each['constant_macro_f1'])} / {percent(each['random_macro_f1'])}",
        ]
        for title, each in variants.items()
    ]
    note = interval_note(
        own for each in variants.values() for own in (each["accuracy"], each["macro_f1"])
    )
    columns = [first, "Classes", "n", "Balanced accuracy", "Constant's", "Accuracy"]
    columns += ["Best constant's", "Macro-F1", "Best constant's / random"]
    return Table(name, f"{caption} {note}", columns, rows, headline=True)


def _level_table(
    models: Mapping[str, Scores], level: Literal["by_recording", "by_segment"], caption: str
) -> Table:
    variants = {}
    for name, scores in models.items():
        variants[name] = scores[level]
        if scores["restricted"]:
            variants[f"{name}, limited to your classes"] = scores["restricted"][level]
    table = _pooled_table(f"assess-{level.replace('_', '-')}", "Model", caption, variants)
    # Only models that were scored on as many classes and rows compete.
    ranked = ("Balanced accuracy", "Accuracy", "Macro-F1")
    return with_best(table, lambda row, column: column in ranked and (column, *row[1:3]))


def _leakage_blocks(metrics: AssessScores) -> list[Block]:
    variants: dict[str, PooledScores] = {
        "segments at random (leaks)"
        if each["leaks"]
        else f"{unit}s ({each['groups']:,} groups)": each
        for unit, each in metrics["leakage"].items()
    }
    caption = (
        f"What leakage is worth: the {metrics['assessed']} by segment, in percent, as more is held "
        "out. The first row leaks: it tests on recordings that were trained on, so never report it."
    )
    return [_pooled_table("assess-leakage", "Held out", caption, variants)] if variants else []


def _score_tables(models: Mapping[str, Scores], unit: str) -> list[Block]:
    class_rows = [
        [name, label, *class_cells(scores), f"{by_recording[label]['recall']:.3f}"]
        for name, each in models.items()
        for by_recording in [each["by_recording"]["per_class"]]
        for label, scores in each["by_segment"]["per_class"].items()
    ]
    return [
        _level_table(
            models,
            "by_recording",
            "By recording, in percent: the answer is the vote of its segments, and a recording "
            f"with several classes counts once for each. No model is tested on a {unit} that it "
            "was trained on.",
        ),
        _level_table(models, "by_segment", "By 3 s segment, in percent."),
        Table(
            "assess-classes",
            "Each class, by segment, and the share of its recordings that are right.",
            ["Model", "Class", "Segments", "Precision", "Recall", "F1", "Recordings right"],
            class_rows,
            label_columns=2,
        ),
    ]


def _recording_blocks(models: Mapping[str, Scores]) -> list[Block]:
    recordings = sorted(
        ((name, row) for name, each in models.items() for row in each["recordings"]),
        key=lambda item: item[1]["right"] / item[1]["segments"],
    )
    recording_rows = [
        [
            name,
            row["recording"],
            row["label"],
            row["predicted"],
            f"{row['right']} of {row['segments']}",
        ]
        for name, row in recordings[:RECORDINGS_SHOWN]
    ]
    more = " metrics.json has the rest." if len(recordings) > RECORDINGS_SHOWN else ""
    caption = f"Each recording, the worst first.{more}"
    columns = ["Model", "Recording", "Label", "Vote", "Segments right"]
    table = Table("assess-recordings", caption, columns, recording_rows, label_columns=4)
    return [Heading("Every recording"), table] if models else []


def _verdicts(metrics: AssessScores) -> list[str]:
    models, unit, assessed = metrics["models"], metrics["group_by"], metrics["assessed"]
    # With one group there is nothing to cross-validate, and the constant's needs are the same.
    first = _verdict_sentence(assessed, models.get(assessed, models[CONSTANT]), unit)
    others = {name: each for name, each in models.items() if name not in (CONSTANT, assessed)}
    return [
        first + confound_warning(metrics["confounds"]),
        *(_verdict_sentence(f"model {name}", each, unit) for name, each in others.items()),
    ]


def model_caveats(model: TrainedModel) -> list[str]:
    """Return what someone should know before trusting a model's labels."""
    info = model.run.info
    used = info.all_data if info.kind == kinds.ADAPT else [info]
    trained_on = " and ".join(data.config for data in used)
    audio = "simulated audio" if info.origin == "generated" else "recordings"
    caveats = [
        f"This model learnt from {audio} of {trained_on}. Whatever it hears, it answers one of: "
        f"{', '.join(model.card.classes)}. Its scores rank those, and are not probabilities."
    ]
    if info.kind == kinds.ASSESS and (model.run.path / "metrics.json").exists():
        caveats.append(_verdicts(scored(score_assessment, model.run))[0])
    return caveats


def _pairings(settings: ExperimentSettings) -> list[Block]:
    """Show how other models' classes were matched, since a verdict depends on it."""
    rows = [
        [
            trial.model,
            label,
            ", ".join(
                name
                for name in trial.mapped_answers
                if trial.answers[name] == trial.labels.get(label)
            )
            or "none, so it is left out",
        ]
        for trial in settings.trials
        if not trial.in_library
        for label in trial.labels
    ]
    caption = "The answers that count as right for each of your classes. --mapping changes them."
    columns = ["Model", "Your class", "Its classes"]
    return [Table("assess-mapping", caption, columns, rows, 3, headline=True)] if rows else []


def assessment_section(run: RunFolder) -> Section:
    metrics, settings = scored(score_assessment, run), ExperimentSettings.of(run.info)
    unit = metrics["group_by"]
    models = {name: scores for name, scores in metrics["models"].items() if name != CONSTANT}
    class_rows = [
        [name, *(f"{counts[key]:,}" for key in ("segments", "recordings", "groups"))]
        for name, counts in metrics["classes"].items()
    ]
    caption = (
        f"Your data. A group is a {unit}, joined with any that shares a file or audio with it. "
        f"A verdict needs {MIN_GROUPS_PER_CLASS} groups of a class, and {MIN_GROUPS} in all."
    )
    blocks: list[Block] = [
        Table(
            "assess-data",
            caption,
            ["Class", "Segments", "Recordings", "Groups"],
            class_rows,
            headline=True,
        ),
        *_pairings(settings),
        *_verdict_blocks(models),
        *(_score_tables(models, unit) if models else []),
        *_leakage_blocks(metrics),
        *confound_blocks(metrics["confounds"]),
        *map(Paragraph, filter(None, [how_trained(run.info)])),
        *(
            confusion_figure(name, each["shared_classes"], each["confusion"])
            for name, each in models.items()
        ),
        spectrum_figure(run, len(settings.others)),
        *mistake_blocks(run),
        *_recording_blocks(models),
    ]
    title = f"Does a model work on {run.info.config}?"
    return Section(title, _verdicts(metrics) + settings.caveats, blocks)
