"""Report sections for in-library runs and for domain adaptation."""

from collections.abc import Sequence

from uabench_hf.report.section import Block, Number, Paragraph, Section, Table, decimal, with_best
from uabench_hf.report.ships.parts import (
    against_constant,
    confound_blocks,
    confound_warning,
    confusion_figure,
    interval_note,
    score_text,
)
from uabench_hf.report.ships.training_details import class_blocks, how_trained, kept_epoch
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.controls import CONTROL_TITLES
from uabench_hf.tasks.ship_noise.scores.metrics import scored
from uabench_hf.tasks.ship_noise.scores.training import (
    SeedScores,
    SeedsScores,
    Spread,
    TrainScores,
    score_adaptation,
    score_training,
)
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition

_SCORE_COLUMNS = ["Accuracy", "Macro-F1", "Macro-F1, present classes"]
_REFERENCE_COLUMNS = ["Constant: accuracy / F1", "Random: accuracy / F1"]

Named = Sequence[tuple[str, RunFolder, TrainScores]]


def _spread(over_seeds: Spread, seeds: int) -> str:
    mean = decimal(over_seeds["mean"])
    text = mean if seeds == 1 else f"{mean} ± {decimal(over_seeds['deviation'])}"
    return Number(text, over_seeds["mean"])


def _first_seed(metrics: SeedsScores) -> SeedScores:
    return next(iter(metrics["seeds"].values()))


def _summary_table(name: str, caption: str, by_name: Sequence[tuple[str, SeedsScores]]) -> Table:
    rows = []
    for label, metrics in by_name:
        first, seeds = _first_seed(metrics), len(metrics["seeds"])
        rows.append(
            [
                label,
                str(seeds),
                f"{first['evaluated']:,}",
                *(_spread(spread, seeds) for spread in metrics["over_seeds"].values()),
                f"{decimal(first['chance'])} / {decimal(first['constant_macro_f1'])}",
                f"{decimal(first['random_accuracy'])} / {decimal(first['random_macro_f1'])}",
            ]
        )
    caption += (
        " Mean ± population deviation over seeds. Macro-F1 counts a class without test segments "
        "as zero. The constant always names the commonest test class."
    )
    columns = ["Model", "Seeds", "n", *_SCORE_COLUMNS, *_REFERENCE_COLUMNS]
    table = Table(name, caption, columns, rows, headline=True)
    return with_best(table, lambda _, column: column in _SCORE_COLUMNS and column)


def _seed_table(
    name: str, models: Sequence[tuple[str, RunFolder, SeedsScores, str | None]]
) -> Table:
    rows, estimates = [], []
    for label, run, metrics, method in models:
        for seed, scores in metrics["seeds"].items():
            own = [scores["accuracy"], scores["macro_f1"], scores["macro_f1_present"]]
            epoch = kept_epoch(run, seed_condition(int(seed), method))
            rows.append([label, seed, epoch, f"{scores['groups']:,}", *map(score_text, own)])
            estimates += own
    columns = ["Model", "Seed", "Epoch kept", "Groups", *_SCORE_COLUMNS]
    return Table(name, f"Each seed. {interval_note(estimates)}", columns, rows, headline=True)


def _verdict(name: str, metrics: TrainScores) -> str:
    first, seeds = _first_seed(metrics), len(metrics["seeds"])
    outcomes = {against_constant(scores) for scores in metrics["seeds"].values()}
    accuracy = _spread(metrics["over_seeds"]["accuracy"], seeds)
    if not first["is_classification"]:
        finding = "is tested on one class alone, so this is no classification result"
    elif outcomes == {"beats"}:
        finding = "beats the best constant"
    elif metrics["over_seeds"]["accuracy"]["mean"] > first["chance"] + 1e-9:
        finding = "is not shown to beat the best constant"
    else:
        finding = "does not beat the best constant"
    return (
        f"{name} {finding}. On {first['evaluated']:,} test segments from {first['groups']:,} "
        f"groups ({metrics['protocol']}), its accuracy is "
        f"{score_text(first['accuracy']) if seeds == 1 else accuracy} against the constant's "
        f"{decimal(first['chance'])}, and its macro-F1 "
        f"{_spread(metrics['over_seeds']['macro_f1'], seeds)} against "
        f"{decimal(first['constant_macro_f1'])}.{confound_warning(metrics['confounds'])}"
    )


def _pooled_blocks(named: Named) -> list[Block]:
    rows, estimates = [], []
    for name, run, metrics in named:
        window_s = ExperimentSettings.of(run.info).window_s or 0
        for seed, scores in metrics["seeds"].items():
            units = {f"{window_s:g} s window": scores.get("by_window")}
            for unit, pooled in (units | {"recording": scores["by_recording"]}).items():
                if pooled:
                    own = [pooled["accuracy"], pooled["balanced_accuracy"], pooled["macro_f1"]]
                    cells = [f"{pooled['n']:,}", *map(score_text, own), decimal(pooled["chance"])]
                    rows.append([name, unit, seed, *cells, decimal(pooled["random_accuracy"])])
                    estimates += own
    caption = (
        "The vote of the segments in a window or a recording. Windows overlap by half. Means are "
        f"over the classes that are tested. {interval_note(estimates)}"
    )
    columns = ["Model", "Unit", "Seed", "n", "Accuracy", "Balanced accuracy", "Macro-F1"]
    columns += ["Constant's accuracy", "Random accuracy"]
    return [Table("ship-pooled", caption, columns, rows, 2, headline=True)] if rows else []


def _control_blocks(named: Named) -> list[Block]:
    rows, estimates, used = [], [], {}
    for name, _, metrics in named:
        for seed, scores in metrics["seeds"].items():
            for control, each in scores.get("controls", {}).items():
                changed, loss = each["scores"], each["difference"]
                cells = [score_text(changed["accuracy"]), score_text(loss["accuracy"], True)]
                cells += [decimal(changed["macro_f1"]["value"]), score_text(loss["macro_f1"], True)]
                rows.append([name, control, seed, *cells])
                estimates += [loss["accuracy"], loss["macro_f1"]]
                used[control] = CONTROL_TITLES.get(control, "your own function")
    caption = (
        "The same models and test segments with one thing changed. A loss is the original minus "
        f"the control, paired. {' '.join(f'{key}: {title}.' for key, title in used.items())} "
        f"{interval_note(estimates)}"
    )
    columns = ["Model", "Control", "Seed", "Accuracy", "Loss", "Macro-F1", "Loss in macro-F1"]
    return [Table("ship-controls", caption, columns, rows, 2, headline=True)] if rows else []


def _training_section(runs: Sequence[RunFolder]) -> Section:
    named = []
    for run in runs:
        metrics = scored(score_training, run)
        mark = " (self-reported)" if metrics["self_reported"] else ""
        named.append((run.info.model_name + mark, run, metrics))
    protocol = named[0][2]["protocol"]
    blocks: list[Block] = [
        _summary_table(
            "ship-baselines",
            f"In-library test scores by segment: {protocol}.",
            [(name, metrics) for name, _, metrics in named],
        ),
        _seed_table("ship-baseline-seeds", [(*each, None) for each in named]),
        *_pooled_blocks(named),
        *_control_blocks(named),
    ]
    checked = set()
    for name, run, metrics in named:
        seed, first = next(iter(metrics["seeds"])), _first_seed(metrics)
        blocks += class_blocks(run, seed, first)
        blocks.append(
            confusion_figure(f"{name}, seed {seed}", list(first["per_class"]), first["confusion"])
        )
        if run.info.digest not in checked and metrics["confounds"]:
            blocks += confound_blocks(metrics["confounds"])
            checked.add(run.info.digest)
    verdicts = [_verdict(name, metrics) for name, _, metrics in named]
    verdicts += dict.fromkeys(
        each for run in runs for each in ExperimentSettings.of(run.info).caveats
    )
    return Section(f"In-library scores: {protocol}", verdicts, blocks)


def training_sections(runs: Sequence[RunFolder]) -> list[tuple[Section, list[RunFolder]]]:
    """Return a section for each protocol, since scores compare only within one."""
    by_protocol: dict[str, list[RunFolder]] = {}
    for run in runs:
        by_protocol.setdefault(ExperimentSettings.of(run.info).title, []).append(run)
    return [(_training_section(own), own) for own in by_protocol.values()]


def adaptation_section(run: RunFolder) -> Section:
    settings, methods = ExperimentSettings.of(run.info), scored(score_adaptation, run)["methods"]
    direction, seeds = f"{settings.trials[0].source} to {run.info.config}", len(settings.seeds)
    first = _first_seed(next(iter(methods.values())))
    results = ", ".join(
        f"{name} {_spread(metrics['over_seeds']['macro_f1'], seeds)}"
        for name, metrics in methods.items()
    )
    verdict = (
        f"From {direction}, macro-F1 over {seeds} seed(s) is: {results}. The best constant scores "
        f"{decimal(first['constant_macro_f1'])}. The hyperparameters are ours, not the paper's."
    )
    penalties = ", ".join(f"{name} {weight:g}" for name, weight in settings.penalty_weights.items())
    blocks: list[Block] = [
        _summary_table(
            "ship-adaptation",
            f"Adaptation from {direction}: target test scores on the shared classes "
            f"({', '.join(settings.trials[0].classes)}).",
            list(methods.items()),
        ),
        Paragraph(
            "The oracle is trained on the target's labels, and is no competitor. Penalty weights: "
            f"{penalties or 'none'}. {how_trained(run.info)} That is source validation, except for "
            "the oracle. These models know only the shared classes, so their scores do not "
            "compare with those of a transfer run."
        ),
        _seed_table(
            "ship-adaptation-seeds", [(name, run, own, name) for name, own in methods.items()]
        ),
    ]
    return Section(f"Domain adaptation, {direction}", [verdict], blocks)
