"""What the ship commands make of given predictions: one verdict, its tables, and its page."""

import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure as Canvas
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score

import uabench_hf
from tests.support.browser import opened
from tests.support.latex import compiled_text
from tests.support.own_models import Bands
from tests.support.ship_runs import SHARED, import_boats
from uabench_hf import ships
from uabench_hf.api import runs as runs_api
from uabench_hf.report.formats import html
from uabench_hf.report.wording import ANSWER_TITLES
from uabench_hf.run_kinds import kind_of, report_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.experiments import assess

KINDS = ["motorboat", "passenger"] * 7 + ["tug"] * 4
_ANSWER = re.compile(
    r"\? ([\w ]+): its balanced accuracy by recording is (.+?\]) percent, against (\S+)"
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A run of each command that answers every segment of `sea`, four to a recording."""
    root = tmp_path_factory.mktemp("one-verdict")
    sites = [f"site {at % 3}" for at in range(len(KINDS))]
    import_boats(root, "sea", KINDS, seconds=7.5, site=sites)
    import_boats(root, "lake", KINDS, seed=1)
    (root / "map.csv").write_text("\n".join(["label,class", *map(",".join, SHARED.items())]))
    model, mapped = {"model": Bands(), "data": root / "data"}, {"mapping": root / "map.csv"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs_api, "write_run_report", lambda run: "skipped")
        ships.train("sea", folds=5, controls=["dc"], out=root / "train", **model)
        ships.assess("sea", out=root / "assess", **model)
        ships.adapt("lake", "sea", shots=[1, 2], draws=3, out=root / "adapt", **model, **mapped)
        lake = ships.train("lake", out=root / "lake", **model)
        ships.transfer(lake, targets=["sea"], split="all", out=root / "transfer", **model, **mapped)
        yield root


def with_answers(run, out, change):
    """Copy a run, with other predictions on `sea`."""
    shutil.copytree(run, out, ignore=shutil.ignore_patterns("*.safetensors", "metrics.json"))
    for part in out.glob("predictions/*"):
        rows = [json.loads(line) for line in part.read_text().splitlines()]
        part.write_text(
            "".join(
                json.dumps(r | (change(r) if r["config"] == "sea" else {})) + "\n" for r in rows
            )
        )
    return uabench_hf.open_run(out)


def at_random(root, seed, skill):
    random, rows = np.random.default_rng(seed), uabench_hf.open_run(root / "train").to_pandas()
    return {
        key: label if random.random() < skill else str(random.choice(list(SHARED)))
        for key, label in zip(rows["id"], rows["label"], strict=True)
    }


def assert_words_agree_with_table(run, verdict):
    folder = RunFolder(run.path)
    section = kind_of(folder).summary(folder, run.metrics)
    [table] = section.blocks
    rows = [list(row[table.label_columns :]) for row in table.rows]
    words = " ".join(map(str, section.verdicts))
    answers = _ANSWER.findall(words)
    assert answers[0][:2] == (ANSWER_TITLES[verdict["answer"]], rows[0][0])
    for answer, score, reference in answers:
        assert [score, reference, answer] in [row[:3] for row in rows]
        low, high = map(float, re.findall(r"[\d.]+", score)[1:])
        assert low >= float(reference) + 2 if answer == "Yes" else low <= float(reference) + 2
        assert answer != "The data cannot tell" or high >= float(reference) + 2
    for right in re.findall(r"is right on (\d+ of \d+) recordings, and on (\S+) percent", words):
        assert right in [(row[3], row[4].split()[0]) for row in rows]


@settings(max_examples=2, deadline=None)
@given(st.integers(0, 999), st.floats(0, 1))
@example(0, 0.9)
@example(1, 0.0)
@example(2, 0.25)
def test_every_command_gives_one_verdict(root, tmp_path_factory, seed, skill):
    out, answers = tmp_path_factory.mktemp("answers"), at_random(root, seed, skill)
    runs = {
        name: with_answers(root / name, out / name, lambda row: {"predicted": answers[row["id"]]})
        for name in ("train", "assess", "transfer")
    }
    runs["adapt"] = with_answers(
        root / "adapt", out / "adapt", lambda row: {"predicted": SHARED[answers[row["id"]]]}
    )
    lines = np.random.default_rng(seed).permutation([f"{k},{v}" for k, v in answers.items()])
    (out / "mine.csv").write_text("\n".join(["id,prediction", *lines]))
    data = {"data": root / "data"}
    runs["sheet"] = uabench_hf.score(
        predictions=out / "mine.csv", config="sea", folds=5, out=out / "sheet", **data
    )
    verdict = runs["train"].metrics["overall"]["verdict"]
    compared = uabench_hf.compare(runs["assess"], runs["sheet"])
    others = [
        uabench_hf.compare(runs["train"], runs["transfer"])["second"],
        runs["assess"].metrics["models"]["probe:Bands model"],
        runs["transfer"].metrics["directions"]["lake probe:Bands -> sea"],
        runs["adapt"].metrics["shots"]["0"]["source-only"],
        runs["sheet"].metrics["overall"],
        compared["first"],
        compared["second"],
    ]
    assert [each["verdict"] for each in others] == [verdict] * len(others)
    assert compared["difference"]["accuracy"] == {"value": 0, "low": 0, "high": 0, "p_value": 1}
    board = uabench_hf.leaderboard([runs["train"], runs["transfer"], runs["sheet"]], **data)
    on_sea = [each["beats_constant"] for each in board.entries if each["config"] == "sea"]
    assert on_sea == [verdict["answer"]] * 3
    for run in runs.values():
        assert_words_agree_with_table(run, verdict)


def test_sites_and_curves_agree_with_scikit_learn(root, tmp_path):
    answers, random = at_random(root, 0, 0.5), np.random.default_rng(0)
    run = with_answers(
        root / "train",
        tmp_path / "run",
        lambda row: {"predicted": answers[row["id"]], "scores": random.dirichlet([1] * 3).tolist()},
    )
    rows, scores = run.to_pandas().query("condition == 'seed-42'"), run.metrics["overall"]
    assert not scores["by_config"] and not scores["by_group"]
    for site, own in rows.groupby("site"):
        part = scores["by_site"][site]
        expected = balanced_accuracy_score(own["label"], own["predicted"])
        assert part["by_segment"]["balanced_accuracy"]["value"] == pytest.approx(expected)
        assert (part["by_segment"]["n"], part["by_recording"]["n"]) == (24, 6)
    for at, name in enumerate(SHARED):
        own, curve = (rows["label"] == name, rows["scores"].str[at]), scores["curves"][name]
        assert curve["auc"]["value"] == pytest.approx(roc_auc_score(*own))
        assert curve["average_precision"]["value"] == pytest.approx(average_precision_score(*own))
    assert sum(each["n"] for each in scores["calibration"]["bins"]) == len(rows)


def test_a_held_out_site_gets_a_row_with_an_interval_over_its_recordings(root, tmp_path, cli):
    where = {"data": root / "data", "out": tmp_path}
    run = ships.train("sea", model=Bands(), folds="all", group_by="site", **where)
    overall = run.metrics["overall"]
    assert (overall["unit"], overall["groups"], len(overall["by_group"])) == ("site", 3, 3)
    for part in overall["by_group"].values():
        assert (part["unit"], part["by_segment"]["groups"]) == ("recording", 6)
        assert part["by_recording"]["accuracy"]["low"] == pytest.approx(0.025 ** (1 / 6), abs=0.02)
    assert len(re.findall(r"^\| site \d .* 6 of 6 ", cli("score", tmp_path).out, re.M)) == 3


def test_each_draw_of_shots_scores_source_only_on_its_own_test_recordings(root, tmp_path):
    answers = at_random(root, 0, 0.4)
    run = with_answers(
        root / "adapt",
        tmp_path / "run",
        lambda row: (
            {"predicted": SHARED[answers[row["id"]]]} if "source" in row["condition"] else {}
        ),
    )
    rows, shots = run.to_pandas(), run.metrics["shots"]
    for count in (1, 2):
        draws = [rows[rows["condition"] == f"both-{count}-shots-draw-{at}"] for at in range(3)]
        expected = [
            balanced_accuracy_score(own["label"], own["id"].map(answers).map(SHARED))
            for own in draws
        ]
        source, both = shots[str(count)]["source-only"], shots[str(count)]["both"]
        assert source["over_draws"]["by_segment"] == pytest.approx(
            {"mean": np.mean(expected), "deviation": np.std(expected)}
        )
        assert source["by_segment"]["balanced_accuracy"]["value"] == pytest.approx(
            np.mean(expected)
        )
        assert both["by_recording"]["n"] == len(KINDS) - 3 * count
        assert both["verdict"]["groups"] <= len(KINDS)  # more draws are no more evidence
        gain = both["gain"]["difference"]["balanced_accuracy"]
        assert gain["value"] == pytest.approx(1 - np.mean(expected))
        assert gain["p_value"] < both["gain"]["corrected_p_value"] <= 4 * gain["p_value"]
    files = uabench_hf.write_report(run, out=tmp_path / "report.md")
    assert [path.name for path in files[1:]] == ["lake-to-sea-shots-probe-Bands.png"]


def test_an_ablation_has_clean_audio_and_each_control(root, tmp_path):
    def run(name, under_dc):
        def change(row):
            return {"predicted": under_dc[row["id"]] if "/dc" in row["condition"] else row["label"]}

        return with_answers(root / "train", tmp_path / name, change)

    weak = at_random(root, 0, 0.0)
    runs = [run("robust", at_random(root, 0, 1.0)), run("same", weak), run("base", weak)]
    rows = uabench_hf.compare(root / "transfer", *runs)["ablation"]
    assert [(row["run"].split()[-1], row["condition"]) for row in rows][1:] == [
        ("robust", "clean"),
        ("robust", "dc"),
        ("same", "clean"),
        ("same", "dc"),
    ]
    assert [row["verdict"]["answer"] for row in rows] == ["no", "no", "yes", "no", "no"]
    assert rows[2]["corrected_p_value"] == 5 * rows[2]["difference"]["p_value"]
    (tmp_path / "t.tex").write_text(uabench_hf.compare(*runs, format="latex"))
    text = compiled_text(tmp_path / "t.tex")
    assert all(word in text for word in ("Audio", "Corrected p", "Best constant"))


def test_a_run_that_may_leak_gets_no_test(root, tmp_path, cli):
    run = with_answers(root / "train", tmp_path / "run", lambda row: {}).path
    info = json.loads((run / "run.json").read_text())
    info["settings"] |= {"may_leak": True, "protocol": {"folds": 5, "group_by": "day"}}
    (run / "run.json").write_text(json.dumps(info))
    for command in (["score", run], ["compare", run, root / "train"]):
        words = cli(*command).out.partition("| ---")[0]
        assert "No test was possible: recordings of unknown day" in words and "Yes" not in words


def test_a_verdict_says_what_was_done_to_the_audio(root, tmp_path, cli, monkeypatch):
    data = ["--model", "quick", "--data", root / "data", "--out"]
    options = ["--augment", "noise", "--adapt", "--name", "mine"]
    printed = cli("ships", "train", "lake", *options, *data, tmp_path / "train").out
    assert "mine (adapted, augment noise) is right on" in printed and "kHz" not in printed
    monkeypatch.setattr(assess, "MOST_SEGMENTS", 40)
    printed = cli("ships", "assess", "sea", *data, tmp_path / "assess").out
    assert "one in 2 of each recording" in printed and "percent of 36 segments" in printed


def test_the_page_of_several_runs_in_a_browser(root, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "render_figure", lambda _: b"")  # drawing takes most of the time
    weak = at_random(root, 0, 0.0)
    runs = [
        with_answers(root / "train", tmp_path / "weak", lambda row: {"predicted": weak[row["id"]]}),
        with_answers(root / "transfer", tmp_path / "deaf", lambda row: {"predicted": "tug"}),
        *(root / name for name in ("train", "assess")),
    ]
    with opened(uabench_hf.write_report(runs, out=tmp_path / "all.html")[0]) as page:
        top = page.locator("article").first
        leads = top.locator(".verdict > p").all_inner_texts()
        assert [lead.partition(":")[0] for lead in leads] == [
            "On lake to sea, all that the model has not heard",
            *["On sea, 5 folds by recording"] * 3,
        ]
        bold = top.locator("[data-name=verdicts] tr:has(.best)").all_inner_texts()
        assert len(bold) == 2 and all("18 of 18" in row and "Yes" in row for row in bold)
        assert "share of a class's recordings that are right" in top.inner_text()
        for article in page.locator("article").all()[1:]:
            assert article.locator("h2").first.inner_text() == "What it confuses"
        deaf = page.locator("article").nth(2).locator(".verdict").first.inner_text()
        assert "It hears 100.0 percent of the segments as tug" in deaf and "never finds" in deaf

        page.set_viewport_size({"width": 390, "height": 800})
        box = top.locator(".wide").first
        box.evaluate("box => { box.scrollLeft = box.scrollWidth }")
        assert box.evaluate("box => box.scrollLeft") > 20
        assert box.locator("tbody td").first.bounding_box()["x"] >= 0
        matrix = page.locator(".confusion").nth(1)
        assert matrix.locator(".pinned").all_inner_texts() == ["True class", *SHARED.values()]
        assert matrix.locator("td:last-child").all_inner_texts() == ["28", "28", "16"]
        assert not page.locator(".confusion a").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_cell_of_the_transfer_matrix_prints_what_its_colour_shows(root):
    blocks = report_of([RunFolder(root / "transfer")]).sections[0].blocks
    [figure], canvas = [b for b in blocks if getattr(b, "name", "") == "transfer-matrix"], Canvas()
    figure.draw(canvas)
    for axes in canvas.axes[:2]:
        shades = axes.images[0].get_array().compressed()
        assert [float(text.get_text()) for text in axes.texts] == pytest.approx(shades, abs=0.05)
        assert len(shades) == 2


def test_a_ship_board_is_headed_by_names(root):
    board = uabench_hf.leaderboard([root / "train", root / "transfer"], data=root / "data")
    headings = re.findall("^## (.*)", board.markdown, re.M)
    assert "sea: trained on sea, 3 classes, 5 folds by recording" in headings
    assert not re.search("[0-9a-f]{12}", " ".join(headings))
