"""The tables of the paper's analyses, from the results of `analyse_run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from uabench_hf.report.dialogue.summary import (
    ACCURACIES,
    SCORE_TITLES,
    contest_of_run,
    protocol_of,
    with_best_model,
)
from uabench_hf.report.dialogue.verdicts import REFERENCE_TITLES
from uabench_hf.report.section import Table, p_value_text, percent, with_best, with_interval
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.analyses import TERCILES
from uabench_hf.tasks.dialogue.scores.claim_checks import (
    FALSE_BEYOND,
    LINE_TRUE_WITHIN,
    TRUE_WITHIN,
)
from uabench_hf.tasks.dialogue.scores.results import AnalysedRun, PartScores
from uabench_hf.tasks.dialogue.scores.truthfulness import ALL_KINDS, FINDINGS
from uabench_hf.taxonomy import L2_TITLES

AnalysedRuns = Mapping[str, AnalysedRun]
"""Runs on the same records, by the label that tables give them."""

OUTCOME_TITLES = {
    "turn1_invalid": "Turn 1 invalid",
    "turn1_wrong": "Turn 1 wrong",
    "turn2_invalid": "Turn 2 invalid",
    "turn2_wrong": "Turn 2 wrong",
    "correct": "Leaf correct",
}
TERCILE_TITLES = {"active": "Active, by channel gain", "passive": "Ships, by tonal ratio"}
_LEXICAL_TITLES = {
    "aligned": "Aligned",
    "term_stacking": "Term stacking",
    "concept_confusion": "Concept confusion",
    "vague": "Vague",
    "contradiction": "Contradiction",
}


def _part_rows(title: str, parts: Mapping[str, PartScores]) -> list[list[str]]:
    """Return the accuracies of each run, then of the references, on one part of the records."""
    first = next(iter(parts.values()))
    lines = [
        [label, *(with_interval(part["scores"][name]) for name in ACCURACIES)]
        for label, part in parts.items()
    ] + [
        [label, *(percent(first["references"][reference][name]) for name in ACCURACIES)]
        for reference, label in REFERENCE_TITLES.items()
    ]
    return [[title, label, f"{first['n']:,}", *cells] for label, *cells in lines]


def family_table(runs: AnalysedRuns) -> Table:
    families = {label: run["analyses"]["families"] for label, run in runs.items()}
    rows = [
        row
        for family, title in L2_TITLES.items()
        for row in _part_rows(title, {label: each[family] for label, each in families.items()})
    ]
    caption = (
        "Accuracy in percent by true family. The best constant is another answer for each family."
    )
    columns = ["Family", "Model", "n", *(SCORE_TITLES[name] for name in ACCURACIES)]
    table = Table("families", caption, columns, rows, label_columns=2)
    return with_best_model(table, runs, columns[3:], within=0)


def snr_table(runs: AnalysedRuns) -> Table:
    rows = []
    for parts in zip(*(run["analyses"]["snr"] for run in runs.values()), strict=True):
        first, references = parts[0], parts[0]["references"]
        rows.append(
            [
                f"{first['low_db']} to {first['high_db']}",
                f"{first['n']:,}",
                *(with_interval(part["scores"]["l3_accuracy"]) for part in parts),
                *(percent(references[name]["l3_accuracy"]) for name in REFERENCE_TITLES),
            ]
        )
    caption = "Leaf accuracy in percent by signal-to-noise ratio. A bin includes its lower edge."
    table = Table("snr", caption, ["SNR (dB)", "n", *runs, *REFERENCE_TITLES.values()], rows)
    leagues = {label: league for label, run in runs.items() if (league := contest_of_run(run))}
    return with_best(table, lambda row, label: label in leagues and (row[0], leagues[label]))


def outcome_tables(runs: AnalysedRuns) -> list[Table]:
    outcomes = {label: run["analyses"]["outcomes"] for label, run in runs.items()}
    references = next(iter(outcomes.values()))["references"]
    n = next(iter(runs.values()))["n"]
    counts = [
        [label, *(f"{run['conditions'][ORIGINAL]['outcomes'][name]:,}" for name in OUTCOME_TITLES)]
        for label, run in runs.items()
    ]
    rates = [
        [label, *(with_interval(each["rates"][name]) for name in OUTCOME_TITLES)]
        for label, each in outcomes.items()
    ]
    for reference, label in REFERENCE_TITLES.items():
        shares = [references[reference][name] for name in OUTCOME_TITLES]
        counts.append([label, *(f"{share * n:,.0f}" for share in shares)])
        rates.append([label, *map(percent, shares)])
    columns = ["Model", *OUTCOME_TITLES.values()]
    caption = (
        f"Where each of the {n:,} dialogues ended. Random choice shows expected counts, and the "
        "best constant always names the commonest leaf."
    )
    rate_caption = f"Where the dialogues ended, in percent of {n:,}."
    return [
        Table("outcomes", caption, columns, counts),
        with_best_model(Table("outcome-rates", rate_caption, columns, rates), runs, columns[-1:]),
    ]


def unanswered_table(runs: AnalysedRuns) -> Table:
    """Return why replies were invalid. It has no rows if none was."""
    rows = [
        [label, condition, str(turn), *(f"{number:,}" for number in numbers)]
        for label, run in runs.items()
        for condition, turns in run["replies"].items()
        for turn, own in enumerate((turns["turn1"], turns["turn2"]), 1)
        if any((numbers := (own["asked"], own["cut"], own["negligible"], own["unreadable"]))[1:])
    ]
    caption = (
        "The invalid replies. A cut one reached --max-new-tokens. In a negligible one, no option's "
        "letter had a usable probability. An unreadable one was complete, and named no option in a "
        "form that the decoder reads."
    )
    columns = ["Model", "Audio", "Turn", "Replies", "Cut", "Negligible", "Unreadable"]
    return Table("unanswered", caption, columns, rows, label_columns=3)


def class_table(name: str, label: str, run: AnalysedRun) -> Table:
    rows = [
        [
            leaf,
            f"{scores['n']:,}",
            with_interval(scores["precision"]),
            with_interval(scores["recall"]),
            with_interval(scores["f1"]),
            percent(scores["random_f1"]),
            percent(scores["constant_f1"]),
        ]
        for leaf, scores in run["analyses"]["classes"].items()
    ]
    caption = (
        f"Scores by class for {label}, in percent. The references are the F1 "
        "of random choice and of always naming that class."
    )
    columns = ["Class", "n", "Precision", "Recall", "F1", "Random F1", "Constant F1"]
    return Table(name, caption, columns, rows)


def confusion_table(name: str, label: str, run: AnalysedRun) -> Table:
    matrix = run["analyses"]["confusion"]
    rows = [
        [leaf, *map(str, counts)]
        for leaf, counts in zip(matrix["rows"], matrix["counts"], strict=True)
    ]
    caption = (
        f"Confusion counts for {label}: true classes down, predictions across. Invalid is an "
        "unanswered turn 2; gated is a wrong or unanswered turn 1."
    )
    return Table(name, caption, ["True class", *matrix["columns"]], rows, confusion_of=label)


def tercile_table(runs: AnalysedRuns) -> Table:
    rows = []
    for l1, title in TERCILE_TITLES.items():
        parts = {label: run["analyses"]["terciles"][l1] for label, run in runs.items()}
        first = next(iter(parts.values()))
        n = " / ".join(f"{count:,}" for count in first["n"].values())
        for label, part in parts.items():
            cells = [with_interval(part["recall"][name]) for name in TERCILES]
            change = with_interval(part["recall"]["high_minus_low"], signed=True)
            rows.append([title, label, n, *cells, change])
        for reference, label in REFERENCE_TITLES.items():
            cells = [percent(first["references"][reference])] * len(TERCILES)
            rows.append([title, label, n, *cells, percent(0, signed=True)])
    caption = (
        "Recall in percent in each leaf's own thirds of channel gain or tonal ratio, averaged "
        "equally over leaves. A third in which any leaf has no record is not estimable."
    )
    columns = ["Leaves", "Model", "n", "Low", "Middle", "High", "High minus low"]
    table = Table("terciles", caption, columns, rows, label_columns=2)
    return with_best_model(table, runs, columns[3:-1], within=0)


def claims_table(runs: AnalysedRuns) -> Table:
    rows = []
    for label, run in runs.items():
        for condition, scores in (run["claims"] or {}).items():
            for kind, shares in scores["rates"].items():
                if kind == ALL_KINDS or shares["no_claim"]["value"] != 1:
                    cells = [with_interval(shares[finding]) for finding in FINDINGS]
                    rows.append([label, condition, kind, f"{scores['n']:,}", *cells])
    caption = (
        "Is the explanation true? Stated frequencies, durations, rates and sweep directions, "
        "checked against the record's true values, in percent of the n explanations. One false "
        f"claim makes an explanation false. A value is true within {TRUE_WITHIN:.0%} of the "
        f"truth ({LINE_TRUE_WITHIN:.0%} for a ship's line), and false beyond {FALSE_BEYOND:.0%}. "
        "What lies between, or is not plainly worded, counts as no claim. A control's row shows "
        "how often a claim is true without the record's audio."
    )
    columns = ["Model", "Audio", "Claims", "n", "True", "False", "No claim"]
    return Table("claims", caption, columns, rows, 3)


def lexical_tables(runs: AnalysedRuns) -> list[Table]:
    with_names: list[list[str]] = []
    without_names: list[list[str]] = []
    for label, run in runs.items():
        lexical = run["analyses"]["lexical"]
        for rows, rates in (
            (with_names, lexical["with_names"]),
            (without_names, lexical["without_names"]),
        ):
            cells = [with_interval(rates[name]) for name in _LEXICAL_TITLES]
            rows.append([label, f"{lexical['n']:,}", *cells])
    columns = ["Model", "n", *_LEXICAL_TITLES.values()]
    with_caption = (
        "Explanations by lexical category, in percent of the n replies to turn 3 about leaves that "
        "have terms. Contradiction is term stacking plus concept confusion. The references explain "
        "nothing, so they have no rates."
    )
    without_caption = (
        "Explanations by lexical category, in percent, with class names removed first, since "
        "echoing a name counts as aligned. This variant is not in the paper."
    )
    tables = [
        Table("lexical-with-names", with_caption, columns, with_names),
        Table("lexical-without-names", without_caption, columns, without_names),
    ]
    return [with_best_model(table, runs, [_LEXICAL_TITLES["aligned"]]) for table in tables]


def prompt_table(runs: AnalysedRuns) -> Table:
    rows = []
    for label, run in runs.items():
        if prompts := protocol_of(run).prompts:
            rows += [[label, key, text] for key, text in prompts.texts().items()]
    caption = (
        "The prompts that were sent in place of the stored questions. {options} stood for the "
        "lettered options and {question} for the stored question, which any other turn kept."
    )
    return Table("prompts", caption, ["Model", "Message", "Text"], rows, label_columns=3)


def control_table(control: str, runs: AnalysedRuns) -> Table:
    """Return the paired table of the runs that have this control."""
    scores: Sequence[str] = (*ACCURACIES, "l3_macro_f1")
    having = {label: run for label, run in runs.items() if control in run["differences"]}
    first = next(iter(having.values()))
    rows = []
    for label, run in having.items():
        only = run["analyses"]["discordant"][control]
        for title, values, signed, alone in (
            (ORIGINAL, run["intervals"][ORIGINAL], False, f"{only['only_first']:,}"),
            (control, run["intervals"][control], False, f"{only['only_second']:,}"),
            ("gain", run["differences"][control], True, ""),
        ):
            cells = [with_interval(values[name], signed=signed) for name in scores]
            rows.append([label, title, *cells, alone])
        p_values = [p_value_text(run["differences"][control][name]["p_value"]) for name in scores]
        rows.append([label, "p-value", *p_values, ""])
    for reference, label in REFERENCE_TITLES.items():
        cells = [percent(first["references"][reference][name]) for name in scores]
        rows.append([label, "either", *cells, ""])
    caption = (
        f"The {control} control on the same {first['n']:,} records, in percent. The gain "
        "is original minus control, paired by source. The last column counts "
        "the records whose leaf is right in that condition alone."
    )
    columns = ["Model", "Audio", *(SCORE_TITLES[name] for name in scores), "Right only here"]
    table = with_best_model(
        Table(f"control-{control}", caption, columns, rows, 2), having, columns[2:-1], within=1
    )
    # A high score without the audio is no merit, and nor is a high p-value.
    kept = (at for at in table.best if rows[at[0]][1] in (ORIGINAL, "gain"))
    return replace(table, best=frozenset(kept))
