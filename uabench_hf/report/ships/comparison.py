"""The section of `uabench compare` for ship runs."""

from uabench_hf.report.section import Block, Section, Table, decimal
from uabench_hf.report.ships.parts import interval_note, score_text
from uabench_hf.tasks.ship_noise.scores.compare import Pairing, ShipComparison

_SCORES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro-F1"}


def _names(pairing: Pairing) -> tuple[str, str]:
    first, second = pairing["first"]["model"], pairing["second"]["model"]
    return (f"{first} #1", f"{second} #2") if first == second else (first, second)


def _verdict(pairing: Pairing) -> str:
    (first, second), accuracy = _names(pairing), pairing["difference"]["accuracy"]
    low, high = accuracy["low"], accuracy["high"]
    if pairing["tested_classes"] < 2:
        return f"{pairing['task']} tests one class alone, so neither model can be called better."
    if low is None or high is None:
        finding = "cannot, with so few groups, be told from"
    elif low > 0 or high < 0:
        finding = "is better than" if low > 0 else "is worse than"
    else:
        finding = "does not clearly differ from"
    return (
        f"{first} {finding} {second} on {pairing['task']}: the difference in accuracy by segment "
        f"is {score_text(accuracy, signed=True)}."
    )


def _table(name: str, pairing: Pairing, mark: str) -> Table:
    rows = [
        [title, *(decimal(side["scores"][score]) for score in _SCORES)]
        for title, side in zip(_names(pairing), (pairing["first"], pairing["second"]), strict=True)
    ]
    differences = {"Difference": pairing["difference"]}
    if pairing["difference_by_recording"]:
        differences["Difference by recording"] = pairing["difference_by_recording"]
    for title, each in differences.items():
        rows.append([title, *(score_text(each[score], signed=True) for score in _SCORES)])
    known = pairing["references"]
    constant = (known["chance"], 1 / pairing["tested_classes"], known["constant_macro_f1"])
    random = (known["random_accuracy"], known["random_accuracy"], known["random_macro_f1"])
    rows += [["Best constant", *map(decimal, constant)], ["Random choice", *map(decimal, random)]]
    caption = (
        f"{pairing['task']}: {pairing['n']:,} segments of {pairing['groups']:,} groups, as means "
        f"over {pairing['first']['seeds']} and {pairing['second']['seeds']} seed(s). Differences "
        f"are paired. {interval_note(pairing['difference'].values())}{mark}"
    )
    return Table(name, caption, ["", *_SCORES.values()], rows)


def ship_comparison_section(comparison: ShipComparison) -> Section:
    pairings = [comparison, *comparison["others"]]
    mark = " Simulated audio." if comparison["simulated"] else ""
    blocks: list[Block] = [
        _table(f"differences-{at}", each, mark) for at, each in enumerate(pairings, 1)
    ]
    return Section(" against ".join(_names(comparison)), list(map(_verdict, pairings)), blocks)
