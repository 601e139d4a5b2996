"""The scorer and the analyses, against scikit-learn, pandas and cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import uabench_hf
from tests.support.made_runs import made_rows, made_run, replies_naming
from uabench_hf.errors import UABenchError
from uabench_hf.tasks.dialogue.scores import analyses
from uabench_hf.tasks.dialogue.scores.judged import Judged
from uabench_hf.tasks.dialogue.scores.paired import compare_runs
from uabench_hf.tasks.dialogue.scores.scorer import reference_scores, score_judgements

PULSES, SIGNALS = ["CW", "LFM", "HFM"], ["2FSK", "4FSK", "BPSK", "QPSK", "OFDM"]
SHIPS = ["cargo", "cruise", "fishing", "warship", "underwater_target"]
ACTIVE = PULSES + SIGNALS
FAMILY = {leaf: at for at, leaves in enumerate([PULSES, SIGNALS, SHIPS]) for leaf in leaves}

dialogues = st.lists(
    st.tuples(
        st.sampled_from(ACTIVE + SHIPS), st.sampled_from("ABAB?"), st.sampled_from("ABCDEFGH?")
    ),
    min_size=1,
    max_size=60,
)


def answer_of(leaf, first, second):
    """The paper's rule, written out apart from the product's."""
    options = dict(zip("ABCDEFGH", ACTIVE if leaf in ACTIVE else SHIPS, strict=False))
    return options.get(second, "invalid") if first == "AB"[leaf in SHIPS] else "gated"


def judged_from(cases):
    rows = [
        {"id": str(at), "group": "one", "label": leaf, "replies": [first, second, ""]}
        for at, (leaf, first, second) in enumerate(cases)
    ]
    truth = np.array([leaf for leaf, _, _ in cases])
    return Judged.of(rows, "strict"), truth, np.array([answer_of(*case) for case in cases])


def as_float(value):
    return np.nan if value is None else value


@given(dialogues)
def test_level_scores_match_sklearn(cases):
    judged, truth, predicted = judged_from(cases)
    scores = score_judgements(judged.judgements)
    true_family, family = ([FAMILY.get(leaf, -1) for leaf in each] for each in (truth, predicted))
    routed, right_family = predicted != "gated", np.equal(true_family, family)
    expected = {
        "l1_accuracy": routed.mean(),
        "l2_accuracy": metrics.accuracy_score(true_family, family),
        "l3_accuracy": metrics.accuracy_score(truth, predicted),
        "l2_given_l1": right_family[routed].mean() if routed.any() else None,
        "l3_given_l2": (truth == predicted)[right_family].mean() if right_family.any() else None,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    per_class = metrics.f1_score(truth, predicted, labels=np.unique(truth), average=None)
    assert scores["l3_macro_f1"] == pytest.approx(per_class.round(4).mean())


@settings(max_examples=15)
@given(dialogues)
def test_classes_and_confusion_match_sklearn(cases):
    judged, truth, predicted = judged_from(cases)
    classes = analyses.by_class(judged)
    *expected, support = metrics.precision_recall_fscore_support(
        truth, predicted, labels=ACTIVE + SHIPS, zero_division=np.nan
    )
    expected[2] = np.where(support > 0, expected[2], np.nan)
    for name, values in zip(("precision", "recall", "f1"), expected, strict=True):
        np.testing.assert_allclose([as_float(c[name]["value"]) for c in classes.values()], values)
    columns = [*ACTIVE, *SHIPS, "invalid", "gated"]
    matrix = analyses.confusion_matrix(judged)
    assert matrix["columns"] == columns
    assert (
        matrix["counts"] == metrics.confusion_matrix(truth, predicted, labels=columns)[:13].tolist()
    )


@pytest.fixture(scope="module")
def judged():
    return Judged.of(made_rows({"original": 0.5}, snr=True), "strict")


@pytest.fixture(scope="module")
def frame(judged):
    table = pd.json_normalize(list(judged.rows))
    answers = [answer_of(row["label"], *[*row["replies"], ""][:2]) for row in judged.rows]
    return table.assign(correct=table["label"] == answers)


@pytest.mark.parametrize(("l1", "stratum"), analyses.TERCILE_STRATA.items())
def test_terciles_match_pandas(judged, frame, l1, stratum):
    own = frame.dropna(subset=f"strata.{stratum}")
    thirds = own.groupby("label")[f"strata.{stratum}"].transform(
        lambda x: pd.qcut(x, 3, labels=False)
    )
    expected = own.groupby([thirds, "label"])["correct"].mean().groupby(level=0).mean()
    recall = analyses.by_tercile(judged, l1)["recall"]
    assert [recall[name]["value"] for name in analyses.TERCILES] == pytest.approx(list(expected))
    assert recall["high_minus_low"]["value"] == pytest.approx(expected[2] - expected[0])


def test_equal_values_stay_together_and_an_empty_tercile_is_not_estimable():
    rows = made_rows({"original": 1}, sources_per_leaf=3, leaves=SHIPS)
    for row, value in zip(rows, [1, 1, 1, 1, 2, 3], strict=False):  # cargo's cuts are 1 and 4/3
        row["strata"]["tonal_ratio_db"] = value
    result = analyses.by_tercile(Judged.of(rows, "strict"), "passive")
    assert result["n"] == {"low": 12, "middle": 8, "high": 10}
    assert [result["recall"][name]["value"] for name in analyses.TERCILES] == [1, None, 1]


def test_families_and_snr_bins_match_pandas(judged, frame):
    families = [
        part["scores"]["l3_accuracy"]["value"] for part in analyses.by_family(judged).values()
    ]
    assert families == pytest.approx(
        list(frame.groupby(frame["label"].map(FAMILY))["correct"].mean())
    )
    bins = analyses.by_snr(judged)
    cut = pd.cut(frame["strata.snr_db"], range(-15, 30, 5), right=False)
    expected = frame.groupby(cut, observed=False)["correct"].agg(["mean", "size"])
    assert [part["low_db"] for part in bins] == list(range(-15, 25, 5))
    assert [part["n"] for part in bins] == list(expected["size"])
    assert [p["scores"]["l3_accuracy"]["value"] for p in bins] == pytest.approx(
        list(expected["mean"])
    )


def test_an_empty_snr_bin_is_not_estimable_and_a_wide_range_gets_wide_bins():
    rows = made_rows({"original": 1}, sources_per_leaf=1, leaves=["CW"])
    rows[0]["strata"]["snr_db"], rows[1]["strata"]["snr_db"] = -0.5, 5.0
    bins = analyses.by_snr(Judged.of(rows, "strict"))
    assert [part["scores"]["l3_accuracy"]["value"] for part in bins] == [1, None, 1]
    rows[1]["strata"]["snr_db"] = 1e9
    assert len(analyses.by_snr(Judged.of(rows, "strict"))) <= 26


def test_references_are_the_papers(judged):
    outcomes = analyses.outcome_rates(judged)["references"]
    assert list(outcomes["random"].values()) == pytest.approx([0, 1 / 2, 0, 11 / 26, 1 / 13])
    assert list(outcomes["constant"].values()) == pytest.approx([0, 5 / 13, 0, 7 / 13, 1 / 13])
    cargo = analyses.by_class(judged)["cargo"]
    assert (cargo["random_f1"], cargo["constant_f1"]) == pytest.approx((2 / 15, 1 / 3))


def test_lexical_estimates_agree_with_the_scorer(judged):
    scored, estimated = score_judgements(judged.judgements), analyses.lexical_estimates(judged)
    assert estimated["n"] == scored["lexical_n"] < len(judged.rows)
    for variant, key in (("with_names", "lexical"), ("without_names", "lexical_without_names")):
        assert {name: each["value"] for name, each in estimated[variant].items()} == scored[key]


def test_a_class_that_is_always_right_is_not_certain():
    rows = made_rows({"original": 1}, 6, leaves=["LFM"])
    classes = analyses.by_class(Judged.of(rows, "strict"))
    exact = {"value": 1, "low": 0.025 ** (1 / 6), "high": 1}
    assert classes["LFM"]["recall"] == pytest.approx(exact, abs=0.02)
    assert classes["cargo"]["recall"]["value"] is None


def test_the_guess_knows_each_category_and_names_its_commonest_leaf():
    guess = reference_scores(["CW"] * 3 + ["LFM"] + ["cargo"] * 2 + ["cruise"] * 4)
    assert guess["category_then_guess"]["l1_accuracy"] == 1
    assert guess["category_then_guess"]["l3_accuracy"] == pytest.approx(0.7)


def test_a_comparison_is_paired(tmp_path):
    rows = made_rows({"original": 0.5, "silence": 0})
    first = made_run(tmp_path / "first", rows)
    right = [
        row
        for row in rows
        if row["condition"] == "original"
        and row["replies"] == replies_naming(row["label"], row["label"])
    ]
    for row in right[::20]:
        row["replies"] = ["?"]
    lost = len(right[::20])
    result = compare_runs(first, made_run(tmp_path / "second", rows))
    difference, alone = (
        result["difference"]["l3_accuracy"],
        result["second"]["intervals"]["original"],
    )
    assert (result["only_first"], result["only_second"]) == (lost, 0)
    assert difference["value"] == pytest.approx(lost / 312)
    # The two runs' own intervals overlap widely, and only pairing tells them apart.
    assert 0 < difference["low"] < difference["value"] < difference["high"]
    assert (
        alone["l3_accuracy"]["high"]
        > result["first"]["intervals"]["original"]["l3_accuracy"]["value"]
    )
    for name, each in result["difference"].items():
        first, second = (result[run]["conditions"]["original"][name] for run in ("first", "second"))
        assert each["value"] == pytest.approx(first - second)
    assert result["gains"]["silence"]["l3_accuracy"] == pytest.approx(difference)


@pytest.mark.parametrize(
    ("sources", "info", "message"),
    [
        (2, {"digest": "e" * 64}, "different data"),
        (1, {"partial": True}, "different records"),
        (2, {"expected_rows": 53}, "incomplete"),
        (2, {"kind": "ships-train"}, "cannot be paired"),
    ],
)
def test_comparisons_that_are_refused(tmp_path, sources, info, message):
    first = made_run(tmp_path / "first", made_rows({"original": 1}, 2))
    second = made_run(tmp_path / "second", made_rows({"original": 1}, sources), **info)
    with pytest.raises(UABenchError, match=message):
        uabench_hf.compare(first.path, second.path)
