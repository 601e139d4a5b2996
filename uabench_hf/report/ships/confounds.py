"""What a report says of the facts that predict the class without the sound of a ship."""

from uabench_hf.report.section import Block, Table, percent, with_interval
from uabench_hf.report.ships.verdicts import listed
from uabench_hf.tasks.ship_noise.diagnostics.confounds import Confounds


def confound_warnings(confounds: Confounds) -> list[str]:
    found = {fact: each for fact, each in confounds.items() if each and each["predicts_class"]}
    if not found:
        return []
    facts = [f"{fact} alone ({percent(own['balanced_accuracy'])})" for fact, own in found.items()]
    constant = percent(next(iter(found.values()))["constant"])
    return [
        f"Caution: the class can be predicted from {listed(facts)}, in percent balanced accuracy "
        f"against {constant} for a constant. A model may be using that and not the ships."
    ]


def confound_blocks(confounds: Confounds) -> list[Block]:
    rows = [
        [
            fact,
            f"{each['recordings']:,}",
            with_interval(
                {"value": each["balanced_accuracy"], "low": each["low"], "high": each["high"]}
            ),
            percent(each["constant"]),
            "Yes" if each["predicts_class"] else "Not shown",
        ]
        for fact, each in confounds.items()
        if each
    ]
    caption = (
        "Each recording's class, predicted from one fact alone with whole groups held out, in "
        "percent."
    )
    if unknown := [fact for fact, found in confounds.items() if found is None]:
        caption += f" The config does not record: {', '.join(unknown)}."
    columns = ["Fact", "Recordings", "Balanced accuracy", "Constant", "Predicts the class?"]
    return [Table("confounds", caption, columns, rows)] if rows else []
