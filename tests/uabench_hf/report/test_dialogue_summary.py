import subprocess
import sys

import pytest

from tests.support.made_runs import made_rows, made_run, replies_naming
from uabench_hf.report.dialogue.summary import summary_section
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.tasks.dialogue.scores.scorer import score_dialogue_run


@pytest.fixture
def scored(tmp_path):
    def score(rows, **info):
        return score_dialogue_run(
            made_run(tmp_path / str(len(list(tmp_path.iterdir()))), rows, **info)
        )

    return score


def answering(choose):
    rows = made_rows({"original": 1, "silence": 1}, 4)
    return [row | {"replies": choose(row["label"], row["condition"])} for row in rows]


def routes_only(leaf, condition):
    return [replies_naming(leaf, leaf)[0], "?", ""] if condition == "original" else ["?"]


@pytest.mark.parametrize(
    ("rows", "phrases"),
    [
        (made_rows({"original": 0.8, "silence": 0}), ["beats both", "It uses the audio"]),
        (made_rows({"original": 0, "silence": 0}), ["not clearly beat", "no clear use"]),
        (made_rows({"original": 0, "silence": 0.8}), ["worse with the audio"]),
        (made_rows({"original": 0.8}), ["was not tested"]),
        (made_rows({"original": 0.8, "swap": 0}), ["uses the clip", "length differs"]),
        (answering(lambda leaf, _: replies_naming(leaf, "CW")), ["not clearly", "exactly nothing"]),
        (answering(routes_only), ["worse than both", "only with the source category"]),
        (
            made_rows({"original": 1, "silence": 0}, 1, leaves=["CW"]),
            ["under 10 sources", "uses the audio is not estimable"],
        ),
    ],
)
def test_verdicts(scored, rows, phrases):
    (verdict,) = summary_section([scored(rows)]).verdicts
    assert all(phrase in verdict for phrase in phrases), verdict


def test_beating_random_is_not_enough_where_one_class_dominates(scored):
    rows = made_rows({"original": 0.5}, 30, leaves=["CW"]) + made_rows(
        {"original": 0.5}, 3, leaves=["LFM"]
    )
    assert "not clearly beat" in summary_section([scored(rows)]).verdicts[0]


def test_marks(scored):
    rows = made_rows({"original": 1}, 1)
    plain = render_markdown(summary_section([scored(rows, origin="imported")]))
    model = {"name": "m", "trained_on_benchmark": True}
    metrics = scored(rows, partial=True, settings={"decoder": "lenient"}, model=model)
    marked = render_markdown(summary_section([metrics]))
    for mark in ("partial", "non-standard", "decoder=lenient", "trained on", "not the authors'"):
        assert mark in marked
        assert mark not in plain


def test_runs_on_different_records_never_share_a_table(scored):
    rows = made_rows({"original": 1}, 1)
    metrics = [scored(rows), scored(rows), scored(rows, digest="e" * 64), scored(rows[:13])]
    tables = [b for b in summary_section(metrics).blocks if "accuracy" in getattr(b, "name", "")]
    assert [[row[0] for row in table.rows[:-2]] for table in tables] == [
        ["model #1", "model #2"],
        ["model"],
        ["model"],
    ]


def test_printing_a_report_does_not_import_matplotlib():
    modules = "uabench_hf.report.formats.export, uabench_hf.report.dialogue.comparison"
    script = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
