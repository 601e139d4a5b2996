"""--questions, against answers that follow from the stored columns and from counting."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import uabench_hf
from uabench_hf import Reply, UABenchError
from uabench_hf.hub.submission import submission_file, submission_of
from uabench_hf.model_adapters.encoders.measurements import MEASUREMENTS
from uabench_hf.report.dialogue.questions import question_summary
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.plan import plan_of
from uabench_hf.tasks.dialogue.questions.reading import read_questions
from uabench_hf.tasks.dialogue.settings import RunSettings

CATEGORY = {"category": {"ask": "Which?", "value": "l1", "choices": ["active", "passive"]}}
LENGTH = {
    "length": {
        "ask": "How long?",
        "value": "duration_s",
        "about_time": True,
        "bins": {"Short": [0, 5], "Long": [10, None]},
    }
}
FILE = """\
sweep:
  ask: Does it rise?
  value: upward
  where: {l3: [LFM, HFM]}
  about_time: true
  choices:
    Yes: true
    No: false
"""


@pytest.fixture
def run(tiny_data, tmp_path, monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")

    def make(model, questions=LENGTH, config="tiny-eval", out="run", **options):
        return uabench_hf.run(
            model, config, questions=questions, data=tiny_data, out=tmp_path / out, **options
        )

    return make


class Scripted:
    def __init__(self, answer, name="scripted"):
        self.answer, self.name, self.asked = answer, name, []

    def identity(self):
        return {"name": self.name}

    def reply(self, dialogues):
        self.asked += dialogues
        return list(map(self.answer, dialogues))


def by_length(dialogue):
    wanted = "Short" if len(dialogue.audio) < 8 * 16_000 else "Long"
    return next(letter for letter, text in dialogue.options.items() if text == wanted)


def test_perception_has_true_balanced_answers_on_clips_of_equal_lengths(tiny_data):
    config = open_config(LocalFolder(tiny_data), "tiny-index")
    settings = RunSettings(split="train", questions=read_questions("perception"))
    columns = config.table("train", ["source_parameters"])["source_parameters"].to_pylist()
    right = {
        "frequency_band": lambda s: np.searchsorted([1500, 4000], s["center_frequency_hz"]),
        "pulse_length": lambda s: s["frames"] > 32_000,
        "repetition": lambda s: "symbol_frames" in s,
        "sweep_direction": lambda s: not s["upward"],
        "symbol_rate": lambda s: s["symbol_frames"] < 40,
        "number_of_tones": lambda s: s["order"] == 4,
        "modulation_rate": lambda s: s["shaft_rate_hz"] > 6,
    }
    chosen = plan_of(config, settings).chosen
    for question in settings.questions.questions:
        own = [each for each in chosen if each.question == question]
        for each in own:
            source = json.loads(columns[each.position])
            assert each.answer == question.answers[int(right[question.name](source))]
        lengths = np.array(
            [sorted(x.frames for x in own if x.answer == a) for a in question.answers]
        )
        assert lengths.shape[1] >= 5
        assert (lengths.max(axis=0) / lengths.min(axis=0) < 1.26).all() != question.about_time


def test_dsp_measures_what_a_constant_and_silence_cannot_know(run):
    options = {"questions": "perception", "config": "tiny-index", "limit": 46}
    dsp = run("dsp", controls=["silence"], **options).metrics
    assert dsp["partial"] and not dsp["standard"] and dsp["trained_on_benchmark"] is False
    assert dsp["overall"]["accuracy"]["original"]["value"] > 0.85
    constant = run("constant", out="constant", shuffle_options=True, **options).metrics
    for name, scores in dsp["questions"].items():
        chance = pytest.approx(1 / len(scores["confusion"]))
        assert scores["chance"] == scores["accuracy"]["silence"]["value"] == chance
        assert constant["questions"][name]["accuracy"]["original"]["value"] == chance
    with pytest.raises(UABenchError, match="Nothing is fitted"):
        run("dsp", out="seeds", seeds="1,2", **options)


def test_measurements_read_signals_that_another_generator_made():
    time_s, random = np.arange(32_000) / 16_000, np.random.default_rng(0)

    def heard(sent):
        return (np.pad(sent, 24_000) + 0.2 * random.standard_normal(80_000)).astype(np.float32)

    def hopping(*tones_hz):
        steps = np.repeat(random.choice(tones_hz, 80), 400)
        return heard(np.sin(2 * np.pi * np.cumsum(steps) / 16_000))

    falling = heard(signal.chirp(time_s, 3000, 2, 2000))
    keyed = heard(np.repeat(random.choice([-1, 1], 800), 40) * np.sin(2 * np.pi * 3000 * time_s))
    throb = 1 + 0.2 * np.sin(2 * np.pi * 6 * time_s) + 0.2 * np.sin(2 * np.pi * 24 * time_s)
    ship = (np.tile(throb, 4) * random.standard_normal(128_000)).astype(np.float32)
    assert MEASUREMENTS["center_hz"](falling) == pytest.approx(2500, rel=0.03)
    assert MEASUREMENTS["signal_s"](falling) == pytest.approx(2, rel=0.1)
    assert [MEASUREMENTS["upward"](each) for each in (falling, falling[::-1])] == [False, True]
    assert MEASUREMENTS["symbol_rate_baud"](keyed) == pytest.approx(400, rel=0.25)
    assert MEASUREMENTS["tone_count"](hopping(1000, 1300)) == 2
    assert MEASUREMENTS["tone_count"](hopping(1000, 1200, 1400, 1600)) == 4
    assert MEASUREMENTS["symbol_count"](hopping(1000, 1300)) == pytest.approx(80, rel=0.3)
    assert MEASUREMENTS["symbol_count"](falling) == 1
    assert MEASUREMENTS["shaft_rate_hz"](ship) == pytest.approx(6, rel=0.03)
    assert {measure(np.zeros(100, np.float32)) for measure in MEASUREMENTS.values()} == {None}


def test_length_is_reported_as_a_shortcut_where_it_is_one(run):
    done = run("duration", config="tiny-index", limit=40, controls=["silence"])
    scores = done.metrics["questions"]["length"]
    assert scores["accuracy"]["original"]["value"] == 1 and scores["shortcuts"] == ["silence"]
    assert "Shortcut: on silence" in uabench_hf.render_report(done)
    assert done.metrics["trained_on_benchmark"]
    assert run("random", out="r", controls=["silence"]).metrics["overall"]["shortcuts"] == []


class ByLength:
    """A classifier that learns each class's mean length, and swaps the classes under seed 2."""

    def fit(self, train, validation, seed):
        lengths = np.array([len(clip) for clip in train.clips])
        means = np.array([lengths[train.labels == at].mean() for at in range(len(train.classes))])
        self.means = np.log(means[::-1] if seed == 2 else means)

    def scores(self, clips):
        return -np.abs(np.log([[len(clip)] for clip in clips]) - self.means)


def test_a_classifier_is_fitted_for_each_question_and_seed(run, monkeypatch):
    monkeypatch.setattr("uabench_hf.tasks.dialogue.training.clips.CLIPS_PER_LEAF", 14)
    backwards = LENGTH["length"] | {"bins": {"Long": [10, None], "Brief": [0, 2]}}
    questions = {"length": LENGTH["length"] | {"bins": {"Short": [0, 2], "Long": [10, None]}}}
    metrics = run(ByLength(), questions | {"backwards": backwards}, seeds="1,2").metrics
    assert metrics["protocol"]["replies_from"] == "classifier"
    for scores in metrics["questions"].values():
        assert scores["over_seeds"]["seeds"] == {"1": 1, "2": 0}


def test_a_file_is_asked_in_its_own_words_and_in_the_users_prompt(run, tmp_path):
    (tmp_path / "q.yaml").write_text(FILE)
    model = Scripted(lambda _: "A")
    prompts = {"system": "Be brief.", "turn1": "Listen. {question}"}
    rows = run(model, tmp_path / "q.yaml", prompts=prompts).to_pandas()
    first = model.asked[0]
    assert (first.system, first.options, first.turn) == ("Be brief.", {"A": "Yes", "B": "No"}, 1)
    assert first.messages[0].text.startswith("Listen. Does it rise?\nOptions:\nA. Yes\nB. No\n")
    assert len(model.asked) == len(rows) and set(rows.question) == {"sweep"}
    assert list(rows.correct) == list(rows.label == "Yes") and rows.correct.mean() == 0.5


def test_a_file_reads_the_same_in_other_spellings(tmp_path):
    typed = FILE.replace("value: upward", "Value: Upward").replace("about_time", "About time")
    (tmp_path / "typed.yml").write_bytes(
        typed.replace("l3", "L3").replace("\n", "\r\n").encode("utf-16")
    )
    (tmp_path / "clean.yaml").write_text(FILE)
    assert read_questions(tmp_path / "typed.yml") == read_questions(tmp_path / "clean.yaml")


def test_rotations_and_seeds_show_a_letter_bias_and_a_spread(run):
    model = Scripted(lambda each: "A" if each.seed == 1 else by_length(each))
    scores = run(model, rotate_options=True, seeds="1,2").metrics["questions"]["length"]
    assert len(model.asked) == 4 * scores["n"]
    assert scores["over_seeds"]["seeds"] == {"1": 0.5, "2": 1.0}
    assert scores["accuracy"]["original"]["value"] == scores["over_seeds"]["mean"] == 0.75
    assert scores["letters"] == {"A": 0.75, "B": 0.25}
    assert scores["right_in_every_rotation"]["value"] == 0


def test_replies_that_are_no_answer_get_no_verdict_and_can_be_read_again(run):
    done = run(Scripted(lambda each: f"Answer: {by_length(each)}"))
    overall = done.metrics["overall"]
    assert overall["replies"]["original"]["unreadable"] == overall["n"]
    assert overall["verdict"]["answer"] == "no_test"
    again = uabench_hf.score(done, decoder="final").metrics["overall"]
    assert again["accuracy"]["original"]["value"] == 1
    cut = run(Scripted(lambda each: Reply(by_length(each), "cut")), out="cut").metrics["overall"]
    assert (cut["accuracy"]["original"]["value"], cut["replies"]["original"]["cut"]) == (
        0,
        cut["n"],
    )


def test_every_question_weighs_the_same_in_the_mean(run):
    model = Scripted(lambda each: by_length(each) if "Long" in each.options.values() else "A")
    metrics = run(model, LENGTH | CATEGORY, config="tiny-index", limit=30).metrics
    assert Counter(each["n"] for each in metrics["questions"].values()) == {16: 1, 14: 1}
    assert metrics["overall"]["accuracy"]["original"]["value"] == pytest.approx(0.75)


def test_a_run_resumes_and_refuses_other_questions(run, tmp_path):
    whole = run(Scripted(by_length), controls=["noise"], batch_size=4).metrics
    [part] = (tmp_path / "run" / "predictions").iterdir()
    part.write_text("".join(part.read_text().splitlines(keepends=True)[:5]))
    assert run(Scripted(by_length), controls=["noise"]).metrics == whole
    reworded = {"length": LENGTH["length"] | {"ask": "Is it long?"}}
    with pytest.raises(UABenchError, match="holds another run"):
        run(Scripted(by_length), reworded, controls=["noise"])


def test_runs_are_compared_reported_and_ranked_apart(run, tiny_data, tmp_path, cli):
    good = run(Scripted(by_length, "good"), out="runs/good", controls=["silence"])
    turned = run(Scripted(lambda _: "A", "turned"), out="runs/turned", rotate_options=True)
    plain = run(Scripted(lambda _: "A", "plain"), out="runs/plain")
    dialogue = run("constant", None, out="runs/dialogue")
    for other in (turned, plain):
        difference = uabench_hf.compare(good, other)["questions"]["length"]
        assert difference["value"] == pytest.approx(0.5) and difference["p_value"] <= 1 / 16
    with pytest.raises(UABenchError, match="cannot be paired"):
        uabench_hf.compare(good, dialogue)
    with pytest.raises(UABenchError, match="not asked the same"):
        uabench_hf.compare(good, run("constant", out="few", limit=4))
    text = uabench_hf.render_report(tmp_path / "runs")
    assert "3 runs on tiny-eval: questions" in text and "A: 100.0, B: 0.0" in text

    reworded = run("constant", {"length": LENGTH["length"] | {"ask": "Is it long?"}}, out="other")
    assert "2 runs" not in uabench_hf.render_report([good, reworded])

    name, content = submission_file(submission_of(RunFolder(turned.path)))
    shutil.rmtree(turned.path)
    (tmp_path / Path(name).name).write_bytes(content)
    places = [str(tmp_path / "runs"), str(tmp_path / Path(name).name)]
    ranking = uabench_hf.leaderboard(places, data=[tiny_data])
    found = {each["model"]: (each["rank"], each["accuracy"]) for each in ranking.entries}
    assert not ranking.set_aside and len({each["protocol"] for each in ranking.entries}) == 3
    assert [found[name] for name in ("good", "plain", "turned")] == [(1, 1), (2, 0.5), (1, 0.5)]

    shutil.copytree(plain, tmp_path / "forged")
    [part] = (tmp_path / "forged" / "predictions").iterdir()
    part.write_text(part.read_text().replace('"label": "Long"', '"label": "Short"'))
    refused = cli("leaderboard", tmp_path / "forged", "--data", tiny_data, status=1)
    assert "disagree with its predictions" in refused.out


def test_a_record_is_shown_with_its_question(run, tiny_data, tmp_path):
    done = run(Scripted(by_length))
    for row in RunFolder(done.path).rows()[:4]:
        shown = done.show(row["id"], out=tmp_path / "clip.wav", data=tiny_data)
        assert (shown.true_class, shown.predicted_class) == (row["label"], row["label"])
        assert shown.dialogue[0][1].startswith("How long?") and shown.clip.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value: upward", "value: upwards", "Unknown column .* Did you mean 'upward'"),
        ("{l3:", "{leaf:", "Unknown column .*'leaf'"),
        ("LFM, HFM", "LFM, HMF", "Unknown l3 .*'HMF'"),
        ("    No: false\n", "", "needs 2 to 26 answers, and this has 1"),
        ("No: false", "No: [false, yes]", "'Yes' and 'No' overlap"),
        ("No: false", "Yes: false", "line 8: Yes is given twice"),
        ("No: false", "No: never", "no record's upward gives the answer 'No'"),
        ("choices:\n    Yes: true\n    No: false", "bins: {a: [0, 2], b: [1, 3]}", "overlap"),
        ("choices:\n    Yes: true\n    No: false", "bins: {a: [2, 0], b: [3, 4]}", "lower end"),
        ("choices:\n    Yes: true\n    No: false", "bins: {a: [0, 1], b: [1, 2]}", "not a number"),
        ("choices:\n    Yes: true\n    No: false", "bins: {a: [0,5, 1], b: [1, 2]}", "two numbers"),
        ("choices:", "choice:", "Did you mean 'choices'"),
        ("rise?", "rise, as in #2?", "for a comment"),
        ("  ask: Does it rise?\n", "", "ask: Field required"),
        (FILE, "", "needs lines of the form"),
    ],
)
def test_a_bad_file_is_refused_before_the_model_is_loaded(run, tmp_path, old, new, message):
    (tmp_path / "q.yaml").write_text(FILE.replace(old, new))
    with pytest.raises(UABenchError, match=message):
        run("no-such-model", tmp_path / "q.yaml")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_gate": True}, "no gate"),
        ({"prompts": {"turn1": "Pick: {options}"}}, "turn1 needs {question}"),
        ({"prompts": {"turn3": "Why?"}}, "only system and turn1"),
        ({"questions": "percepton"}, "Did you mean 'perception'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(run, options, message):
    with pytest.raises(UABenchError, match=message):
        run("no-such-model", **options)


def test_a_summary_says_that_a_field_configs_signals_are_generated(run):
    metrics = run("constant").metrics
    metrics |= {"origin": "user", "protocol": metrics["protocol"] | {"audio": "field"}}
    assert "were generated by uabench-hf" in render_markdown(question_summary([metrics]))
