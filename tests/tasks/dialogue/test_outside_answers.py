"""Answers that were made elsewhere: sheets, JSONL and Inspect."""

import json

import pytest
from sklearn.metrics import f1_score

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.hub.private_sources import private_in_runs
from uabench_hf.hub.repository import Repository
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.taxonomy import L3_NAMES, leaf_named

SAMPLER = """
import random

class Sampler:
    def __init__(self, temperature=0, seed=0):
        self.draw = (temperature, seed)

    def reply(self, dialogues):
        (asked,) = dialogues
        letter = random.Random(f"{self.draw}{asked.key}").choice([*asked.options] or "?")
        return [f"{self.draw} {asked.system}\\nAnswer: {letter}"]
"""


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


@pytest.fixture
def truth(tiny_data):
    table = open_config(LocalFolder(tiny_data), "tiny-eval").table("test", ["id", "l3"])
    return {row["id"]: L3_NAMES[row["l3"]] for row in table.to_pylist()}


@pytest.fixture
def score(tiny_data, tmp_path):
    def score(name, lines, /, **options):
        (tmp_path / name).write_text("\n".join(lines))
        where = {"config": "tiny-eval", "data": tiny_data, "out": tmp_path / f"run-{name}"}
        return uabench_hf.score(predictions=tmp_path / name, **where, **options)

    return score


def test_a_sheet_scores_as_scikit_learn_does_and_ranks(truth, score, tiny_data, cli):
    answers = [leaf if at % 3 else L3_NAMES[at * 5 % 13] for at, leaf in enumerate(truth.values())]
    lines = [f"{record};{leaf.upper()}" for record, leaf in zip(truth, answers, strict=True)]
    done = score("mine.csv", ["My model", "ID;Prediction", *lines], name="net")
    scores = done.metrics["conditions"]["original"]
    assert scores["l3_accuracy"] == f1_score(list(truth.values()), answers, average="micro")
    # An answer in the wrong category never reaches turn 2, so it is no leaf's false alarm.
    heard = [
        answer if leaf_named(answer).l1 == leaf_named(leaf).l1 else "gated"
        for answer, leaf in zip(answers, truth.values(), strict=True)
    ]
    expected_f1 = f1_score(list(truth.values()), heard, labels=L3_NAMES, average="macro")
    assert scores["l3_macro_f1"] == pytest.approx(expected_f1, abs=1e-4)
    assert (scores["lexical_n"], done.metrics["standard"], done.metrics["partial"]) == (
        0,
        False,
        False,
    )
    board = cli("leaderboard", done.path, "--data", tiny_data).out
    assert "from=sheet" in board and "| net " in board
    assert score("some.csv", ["id,prediction", *(f"{each},0" for each in list(truth)[:5])]).metrics[
        "partial"
    ]


def test_a_leafs_number_may_be_written_as_a_float(truth, score):
    lines = [f"{record},{L3_NAMES.index(leaf)}.0" for record, leaf in truth.items()]
    scores = score("floats.csv", ["id,prediction", *lines]).metrics["conditions"]["original"]
    assert scores["l3_accuracy"] == 1


def test_every_bad_row_of_a_sheet_is_named(truth, score):
    first, second, third = list(truth)[:3]
    lines = [
        "id,prediction",
        "nobody,CW",
        f"{first},crago",
        f"{second},CW",
        f"{second},CW",
        f"{third},",
    ]
    with pytest.raises(
        UABenchError, match=r"(?s)row 2.*not a record.*'cargo'.*also in row 4.*empty"
    ):
        score("bad.csv", lines)


def test_jsonl_of_replies_scores_as_the_run_that_gave_them(tiny_data, tmp_path, score):
    ours = uabench_hf.run("random", data=tiny_data, out=tmp_path / "ours")
    lines = [
        json.dumps({"id": row.id, "replies": [f"Answer: {reply}" for reply in row.replies]})
        for row in ours.to_pandas().itertuples()
    ]
    theirs = score("replies.jsonl", lines, decoder="final")
    assert theirs.metrics["intervals"] == ours.metrics["intervals"]
    assert uabench_hf.open_run(theirs).metrics["protocol"]["decoder"] == "final"
    active = ours.to_pandas().query("label == 'CW'")["id"].iloc[0]
    bad = [{"id": active, "replies": ["A"]}, {"id": active, "replies": "A"}]
    with pytest.raises(UABenchError, match=r"(?s)line 1.*turn 2 is due.*line 2.*replies"):
        score("bad.jsonl", map(json.dumps, bad))


@pytest.fixture
def inspect(tiny_data, tmp_path):
    inspect_ai = pytest.importorskip("inspect_ai")
    from uabench_hf.tasks.dialogue.inspect_plugin import uabench

    def evaluate(model, task_options, **settings):
        task = uabench(data=str(tiny_data), **task_options)
        (log,) = inspect_ai.eval(
            task, f"uabench/{model}", log_dir=str(tmp_path / "logs"), display="none", **settings
        )
        assert log.status == "success", log.error
        return log

    return evaluate


def test_inspect_logs_become_the_run_that_uabench_makes(inspect, tiny_data, tmp_path):
    logs = [
        inspect("random", {"condition": each, "limit": 6}).location
        for each in ("original", "silence")
    ]
    theirs = uabench_hf.score(logs, data=tiny_data, out=tmp_path / "theirs")
    ours = uabench_hf.run(
        "random", data=tiny_data, out=tmp_path / "ours", controls=["silence"], limit=6
    )
    differing = {key for key, value in ours.metrics.items() if theirs.metrics[key] != value}
    assert differing == {"protocol", "standard"}
    with pytest.raises(UABenchError, match="one log of the original"):
        uabench_hf.score(logs[1], data=tiny_data)
    other = inspect("random", {"condition": "silence", "limit": 6}, model_args={"seed": 7})
    with pytest.raises(UABenchError, match="another model, config or setting"):
        uabench_hf.score([logs[0], other.location], data=tiny_data)


@pytest.mark.parametrize("name", [None, "mine"])
def test_a_private_model_that_inspect_ran_is_private(
    inspect, tiny_data, tmp_path, monkeypatch, name
):
    from inspect_ai.log import write_eval_log

    log = inspect("random", {"limit": 2})
    log.eval.model = "uabench/hf:ann/secret"
    write_eval_log(log, tmp_path / "secret.eval")
    done = uabench_hf.score(tmp_path / "secret.eval", data=tiny_data, out=tmp_path / "r", name=name)
    monkeypatch.setattr(Repository, "is_private", lambda repository: True)
    assert private_in_runs([RunFolder(done.path).info]) == ["ann/secret is private"]


def test_inspects_settings_are_honoured_or_refused(inspect, tiny_data, tmp_path):
    (tmp_path / "mine.py").write_text(SAMPLER)
    (tmp_path / "p.yaml").write_text("system: Listen.\nturn1: 'Pick: {options}'")
    task = {
        "limit": 4,
        "decoder": "final",
        "shuffle_options": True,
        "prompts": str(tmp_path / "p.yaml"),
    }
    log = inspect(f"{tmp_path}/mine.py:Sampler", task, temperature=1.5, seed=7, epochs=3)
    epochs = [
        tuple(
            tuple(each.store["uabench_row"]["replies"])
            for each in log.samples
            if each.epoch == epoch
        )
        for epoch in (1, 2, 3)
    ]
    assert len(set(epochs)) == 3 and epochs[0][0][0].startswith("(1.5, 7) Listen.")
    scored = uabench_hf.score(log.location, data=tiny_data, out=tmp_path / "run")
    protocol, spread = scored.metrics["protocol"], scored.metrics["over_seeds"]["original"]
    assert list(spread["draws"]) == ["epoch 1", "epoch 2", "epoch 3"]
    assert (len(scored.to_pandas()), scored.metrics["n"]) == (12, 4)
    theirs = log.results.scores[0].metrics["l1_accuracy"].value
    assert scored.metrics["conditions"]["original"]["l1_accuracy"] == pytest.approx(theirs)
    assert (protocol["decoding"], protocol["prompts"]["system"]) == (
        {"temperature": 1.5},
        "Listen.",
    )
    with pytest.raises(UABenchError, match="cannot honour these settings: top_k"):
        inspect("random", {}, top_k=5)
    with pytest.raises(UABenchError, match="temperature"):
        inspect("random", {}, temperature=1.5)
