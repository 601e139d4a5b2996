"""A reply that is no answer is never scored as a wrong one, or as a guess."""

import itertools
import json
import math

import pytest

import uabench_hf
from tests.support.chat_server import completion, scripted_server  # noqa: F401
from uabench_hf import Reply, UABenchError
from uabench_hf.store.run_folder import RunFolder

MID_THOUGHT = completion("At first sight the answer is A. In the low band there is a hum", "length")


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


@pytest.fixture
def served(cli, server, tiny_data, tmp_path):
    options = ["-M", f"base_url={server.url}", "-M", "concurrency=1", "--data", tiny_data]
    return lambda *more, **status: cli(
        "run", "openai:m", *options, "--out", tmp_path, *more, **status
    )


def l1_accuracy(run):
    return uabench_hf.open_run(run).metrics["conditions"]["original"]["l1_accuracy"]


def every_other(failure):
    answers = itertools.cycle([failure, completion("A")])
    return lambda request: next(answers)


@pytest.mark.parametrize(
    "answer", [MID_THOUGHT, completion(None, "length", reasoning_content="Hum")]
)
def test_a_cut_thought_is_no_answer_and_the_limit_is_named(served, server, tmp_path, answer):
    server.answer = lambda request: answer
    printed = served("--decoder", "final")
    assert [row["outcomes"] for row in RunFolder(tmp_path).rows()] == [["cut"]] * 26
    assert l1_accuracy(tmp_path) == 0
    assert "--max-new-tokens" in printed.out and "no verdict" in printed.out


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "network_error", None])
def test_a_failure_inside_http_200_leaves_failed_rows_and_no_scores(
    served, server, tmp_path, reason
):
    status, body = completion("", reason)
    if reason is None:
        body["choices"][0]["error"] = {"code": 502, "message": "upstream lost"}
    server.answer = every_other((status, body))
    assert (reason or "upstream lost") in served(status=1).err
    assert all("error" in row for row in RunFolder(tmp_path).rows())
    assert not (tmp_path / "metrics.json").exists()


def test_negligible_letters_are_stored_and_not_scored(served, server, tmp_path):
    status, body = completion("<think>", "length")
    listed = {"<think>": -1e-7, "A": -23.0, "B": -24.5}
    top = [{"token": token, "logprob": value} for token, value in listed.items()]
    body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    server.answer = lambda request: (status, body)
    printed = served("--choose", "likelihood")
    for row in RunFolder(tmp_path).rows():
        assert row["outcomes"] == ["negligible"]
        assert row["probabilities"] == [{"A": math.exp(-23), "B": math.exp(-24.5)}]
    assert l1_accuracy(tmp_path) == 0
    assert "negligible" in printed.out and "no verdict" in printed.out


def test_inspects_own_provider_has_the_same_outcomes(server, tiny_data, tmp_path):
    inspect_ai = pytest.importorskip("inspect_ai")
    from uabench_hf.tasks.dialogue.inspect_plugin import uabench

    def scored(name):
        model = inspect_ai.model.get_model("openai-api/mock/m", base_url=server.url, api_key="none")
        task = uabench(data=str(tiny_data), limit=3, decoder="final")
        settings = {"max_connections": 1, "display": "none", "fail_on_error": False}
        (log,) = inspect_ai.eval(task, model, log_dir=str(tmp_path / "logs"), **settings)
        return uabench_hf.score(log.location, data=tiny_data, out=tmp_path / name)

    server.answer = lambda request: MID_THOUGHT
    assert scored("cut").to_pandas()["outcomes"].tolist() == [["cut"]] * 3
    answers = itertools.chain([completion("", "error")], itertools.repeat(completion("A")))
    server.answer = lambda request: next(answers)
    with pytest.raises(UABenchError, match="failed dialogues, so it has no scores"):
        scored("failed")


class CutOnLongClips:
    def reply(self, dialogues):
        return [Reply("B", "cut") if len(each.audio) > 160_000 else "A" for each in dialogues]


def test_an_own_models_cut_replies_survive_into_the_leaderboard(cli, tiny_data, tmp_path):
    from uabench_hf.hub.submission import submission_file, submission_of

    done = uabench_hf.run(CutOnLongClips(), data=tiny_data, out=tmp_path / "run")
    rows = done.to_pandas()
    is_cut = rows["outcomes"].map(lambda outcomes: outcomes == ["cut"])
    assert is_cut.sum() >= 10 and rows["predicted_l1"][is_cut].isna().all()
    (tmp_path / "entry.json").write_bytes(submission_file(submission_of(RunFolder(done.path)))[1])
    ranked = json.loads(
        cli("leaderboard", tmp_path / "entry.json", "--data", tiny_data, "--json").out
    )
    (entry,) = ranked["entries"]
    assert entry["l1_accuracy"] == l1_accuracy(done) and entry["trained_on_benchmark"] is None


def test_check_prints_a_reply_as_it_is(cli, tiny_data, tmp_path):
    (tmp_path / "m.py").write_text("class M:\n  def reply(self, d): return ['<think>_&'] * len(d)")
    assert "'<think>_&'" in cli("check", f"{tmp_path}/m.py:M", "--data", tiny_data).out


def test_the_metric_takes_a_leafs_name_and_no_cut_reply():
    import evaluate

    predictions = ["cargo", "LFM", [Reply("A", "cut")], 0]
    metric = evaluate.load(uabench_hf.METRIC_PATH)
    scores = metric.compute(predictions=predictions, references=["cargo", "CW", "CW", "CW"])
    assert (scores["l1_accuracy"], scores["l3_accuracy"]) == (3 / 4, 2 / 4)
