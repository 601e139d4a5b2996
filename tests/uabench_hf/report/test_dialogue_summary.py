import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uabench_hf
from tests.support.latex import compiled_text
from tests.support.made_runs import made_rows, made_run, replies_naming
from uabench_hf.report.dialogue.summary import labelled, summary_section, verdict_table
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.tasks.dialogue.scores.scorer import score_dialogue_run
from uabench_hf.taxonomy import UA_BENCH


@pytest.fixture
def scored(tmp_path):
    def score(rows, **info):
        return score_dialogue_run(
            made_run(tmp_path / str(len(list(tmp_path.iterdir()))), rows, **info)
        )

    return score


def answering(choose, sources_per_leaf=4, **fields):
    rows = made_rows({"original": 1, "silence": 1}, sources_per_leaf)
    return [row | {"replies": choose(row["label"], row["condition"]), **fields} for row in rows]


def hears_the_category(leaf, condition, second="A"):
    heard = replies_naming(leaf, leaf if condition == "original" else "CW")
    return heard if len(heard) == 1 else [heard[0], second, ""]


def hears_only_signals(leaf, condition):
    is_heard = condition == "original" and UA_BENCH.leaf_named(leaf).l1 == "active"
    return replies_naming(leaf, leaf if is_heard else "cargo")


def answers_of(metrics):
    """On the category and on the leaf, against the references and then against each control."""
    verdicts = metrics["verdicts"]
    pairs = [verdicts, *verdicts["controls"].values()]
    return " ".join(pair[level]["answer"] for pair in pairs for level in ("category", "leaf"))


@pytest.mark.parametrize(
    ("rows", "answers", "phrases"),
    [
        (
            made_rows({"original": 0.8, "silence": 0}),
            "yes yes yes yes",
            ["312 records of made-eval"],
        ),
        (made_rows({"original": 0, "silence": 0.8}), "no no no no", ["lies below zero"]),
        (made_rows({"original": 0.3}, 4), "cannot_tell yes", ["more sources would settle it"]),
        (made_rows({"original": 0.8}), "yes yes", ["was not tested", "commonest mistake"]),
        (made_rows({"original": 0.8, "swap": 0}), "yes yes yes yes", ["length differs"]),
        (answering(hears_the_category), "yes no yes no", ["right in 15.4", "against 15.4"]),
        (answering(hears_only_signals), "yes yes yes no_test", ["no active record"]),
        (answering(lambda leaf, _: replies_naming(leaf, "CW")), "no no no no", ["one answer"]),
        (
            answering(lambda *case: hears_the_category(*case, "?")),
            "yes no_test yes no_test",
            ["All 104 replies to turn 2 were unreadable", "--decoder final"],
        ),
        (
            answering(lambda *_: ["A"], outcomes=["cut"]),
            "no_test no_test no_test no_test",
            ["no verdict on the model", "cut off at the limit", "--max-new-tokens"],
        ),
        (
            answering(lambda *_: ["A"], outcomes=["negligible"]),
            "no_test no_test no_test no_test",
            ["All 104 replies", "without --choose likelihood"],
        ),
        (
            made_rows({"original": 1, "silence": 0}, 1, leaves=["CW"]),
            "no_test no_test no_test no_test",
            ["1 source is too few", "one constant answer is always right"],
        ),
    ],
)
def test_verdicts(scored, rows, answers, phrases):
    metrics = scored(rows)
    (verdict,) = summary_section([metrics]).verdicts
    assert answers_of(metrics) == answers
    assert all(phrase in str(verdict) for phrase in phrases), verdict


def test_cut_negligible_and_unreadable_replies_are_counted_apart(scored):
    rows = made_rows({"original": 1}, 1)
    rows[0] |= {"replies": ["A"], "outcomes": ["cut"]}
    rows[1] |= {"replies": ["?"]}
    rows[2] |= {"outcomes": ["complete", "negligible", "complete"]}
    rows[3] |= {"outcomes": ["complete", "complete", "cut"]}  # an explanation is no answer
    assert scored(rows)["replies"]["original"] == {
        "turn1": {"asked": 26, "cut": 1, "negligible": 0, "unreadable": 1},
        "turn2": {"asked": 24, "cut": 0, "negligible": 1, "unreadable": 0},
    }


def test_a_classifier_that_knows_no_option_is_not_sent_to_another_decoder(scored):
    rows = answering(lambda *case: hears_the_category(*case, "?"))
    (verdict,) = summary_section([scored(rows, settings={"replies_from": "classifier"})]).verdicts
    assert "learnt none of those options" in str(verdict) and "--decoder" not in str(verdict)


def test_six_runs_of_13_unreadable_replies_get_one_short_verdict_and_no_bold(scored):
    rows = [row | {"replies": ["Hm."]} for row in made_rows({"original": 1}, 1)[::2]]
    section = summary_section([scored(rows, name=name, partial=True) for name in "abcdef"])
    (verdict,) = map(str, section.verdicts)
    assert "All 13 replies to turn 1 were unreadable" in verdict
    assert "13 records are too few" in verdict and "0.0" not in verdict
    assert not section.blocks[0].best


def test_bold_compares_only_like_with_like(scored):
    trained = {"name": "fitted", "trained_on_benchmark": True}
    runs = [
        scored(made_rows({"original": 0.9}, 2), model=trained),
        scored(made_rows({"original": 0.9}, 2), settings={"decoder": "lenient"}),
        scored(made_rows({"original": 0.5}, 2), name="better"),
        scored(made_rows({"original": 0}, 2), name="worse"),
    ]
    table = verdict_table(labelled(runs))
    assert {table.rows[row][0] for row, _ in table.best} == {"better"}
    assert str(summary_section(runs).verdicts[0]).startswith("fitted")


_ANSWER = re.compile(
    r"\? (Yes|No|The data cannot tell): .*? is (\S+ \[(\S+), (\S+)\]) "
    r"(?:percent, against (\S+)|points)"
)


@settings(max_examples=12, deadline=None)
@given(st.integers(0, 999), st.integers(1, 6), st.floats(0, 1), st.floats(0, 1))
def test_one_verdict_from_every_command_that_agrees_with_its_table(
    tmp_path_factory, seed, sources, skill, silent_skill
):
    root = tmp_path_factory.mktemp("verdicts")
    rows = made_rows({"original": skill, "silence": silent_skill}, sources, seed)
    run = made_run(root / "run", rows).path
    metrics = uabench_hf.open_run(run).metrics
    section = summary_section([metrics])
    (verdict,), table = section.verdicts, section.blocks[0]
    cells = {cell for row in table.rows for cell in row}
    for answer, score, low, high, reference in _ANSWER.findall("\n".join(verdict.points)):
        assert score in cells and (not reference or reference in cells)
        low, high, reference = float(low), float(high), float(reference or 0)
        assert low >= reference if answer == "Yes" else low <= reference
        assert answer != "The data cannot tell" or high >= reference + 2

    printed = render_markdown(section).partition("\n\nAccuracy in percent")[0]
    assert uabench_hf.render_report(run).startswith(printed)
    shuffled = made_run(root / "shuffled", np.random.default_rng(seed).permutation(rows).tolist())
    silent = [row | {"condition": "original"} for row in rows if row["condition"] == "silence"]
    compared = uabench_hf.compare(shuffled.path, made_run(root / "silent", silent).path)
    assert compared["first"]["verdicts"] == metrics["verdicts"]
    assert compared["difference"] == metrics["differences"]["silence"]


def test_many_runs_are_compared_with_the_last(cli, tmp_path):
    baseline = made_rows({"original": 0.5}, 4)
    wrong = [
        at
        for at, row in enumerate(baseline)
        if row["replies"] != replies_naming(*[row["label"]] * 2)
    ]
    sources = list({baseline[at]["group"]: at for at in wrong}.values())

    def run(folder, mended):
        rows = [
            row | {"replies": replies_naming(*[row["label"]] * 2)}
            if at in sources[:mended]
            else row
            for at, row in enumerate(baseline)
        ]
        return made_run(tmp_path / folder, rows).path

    runs = [run("much", 20), run("little_50%", 6), run("same", 0), run("base", 0)]
    result = json.loads(cli("compare", *runs, "--json").out)
    assert result == uabench_hf.compare(*runs)
    much, little, same = result["ablation"]
    assert [row["verdict"]["answer"] for row in (much, little, same)] == [
        "yes",
        "cannot_tell",
        "no",
    ]
    # Six sources that all gain do so by chance once in 32 times, and this is the second of three.
    assert little["difference"]["p_value"] == pytest.approx(1 / 32, abs=0.006)
    assert little["corrected_p_value"] == 2 * little["difference"]["p_value"]
    assert (
        result["comparisons"][1]["difference"] == uabench_hf.compare(runs[1], runs[3])["difference"]
    )
    assert "better than model in much? No, it is worse" in cli("compare", runs[3], runs[0]).out
    (tmp_path / "t.tex").write_text(cli("compare", *runs, "--format", "latex").out)
    text = compiled_text(tmp_path / "t.tex")
    assert "model in little_50%" in text and "Corrected p" in text and "Holm" in text


def test_marks(scored):
    rows = made_rows({"original": 1}, 1)
    plain = render_markdown(summary_section([scored(rows, origin="imported")]))
    model = {"name": "m", "trained_on_benchmark": True}
    metrics = scored(rows, partial=True, settings={"decoder": "lenient"}, model=model)
    marked = render_markdown(summary_section([metrics]))
    for mark in ("partial", "non-standard", "decoder=lenient", "trained on", "not the authors'"):
        assert mark in marked
        assert mark not in plain


def test_printing_a_report_does_not_import_matplotlib():
    modules = "uabench_hf.report.formats.export, uabench_hf.report.dialogue.comparison"
    script = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
