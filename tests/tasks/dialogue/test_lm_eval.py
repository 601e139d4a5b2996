"""With the real harness, a model gets the accuracies that `uabench run` gives it."""

import json

import pytest
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

import uabench_hf
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin import TASK_FOLDER
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.model import ChatLM

pytestmark = pytest.mark.usefixtures("quick_harness")

ACCURACIES = ("l1_accuracy", "l2_accuracy", "l3_accuracy")
TASKS = {"uabench": "original", "uabench_silence": "silence"}


class Scripted:
    """Its letters follow from the clip, and some are invalid. At turn 2 it needs its history."""

    def __init__(self):
        self.asked = []

    def reply(self, dialogues):
        self.asked += dialogues
        return [self.say(each) for each in dialogues]

    def say(self, dialogue):
        number = len(dialogue.audio) // 160 + int(abs(dialogue.audio).sum())
        if dialogue.turn == 1:
            return "Hard to say" if number % 5 == 0 else "AB"[len(dialogue.audio) > 160_000]
        return {"A": "BD", "B": "AC"}[dialogue.messages[1].text][number // 5 % 2]


def evaluate(model, data, **options):
    manager = TaskManager(include_path=TASK_FOLDER, metadata={"data": data})
    harness_model = ChatLM(model, data=data, batch_size=5)
    return simple_evaluate(harness_model, tasks=list(TASKS), task_manager=manager, **options)


def accuracies_there(results):
    return {
        condition: [results["results"][task][f"{name},none"] for name in ACCURACIES]
        for task, condition in TASKS.items()
    }


def accuracies_here(run):
    conditions = run.metrics["conditions"]
    return {
        condition: [scores[name] for name in ACCURACIES] for condition, scores in conditions.items()
    }


@pytest.mark.parametrize("limit", [None, 13])
def test_a_scripted_model_scores_the_same(tiny_data, tmp_path, limit):
    run = uabench_hf.run(
        Scripted(), data=tiny_data, out=tmp_path, controls=["silence"], limit=limit
    )
    expected = accuracies_here(run)
    assert accuracies_there(evaluate(Scripted(), tiny_data, limit=limit)) == expected
    assert expected["original"] != expected["silence"]
    assert limit or 1 > expected["original"][0] > expected["original"][2] > 0


def test_the_harnesss_settings_are_honoured_or_refused(tiny_data, tmp_path):
    model, cache = Scripted(), str(tmp_path / "cache")
    options = {"limit": 2, "use_cache": cache, "gen_kwargs": {"max_gen_toks": 7}}
    evaluate(model, tiny_data, system_instruction="Listen.", apply_chat_template=True, **options)
    assert [(each.system, each.max_new_tokens) for each in model.asked] == [("Listen.", 7)] * 8
    with pytest.raises(uabench_hf.UABenchError, match="cannot set temperature"):
        evaluate(model, tiny_data, gen_kwargs={"temperature": 1.5})


class Always:
    def __init__(self, letter, name, outcome="complete"):
        self.said, self.name, self.asked = uabench_hf.Reply(letter, outcome), name, 0

    def identity(self):
        return {"name": self.name}

    def reply(self, dialogues):
        self.asked += len(dialogues)
        return [self.said] * len(dialogues)


def test_the_cache_gives_a_model_only_replies_that_it_still_gives(tiny_data, tmp_path):
    def accuracy(model):
        results = evaluate(model, tiny_data, use_cache=str(tmp_path / "cache"))
        return results["results"]["uabench"]["l1_accuracy,none"]

    assert accuracy(Always("A", "first")) == 8 / 13
    assert accuracy(Always("B", "second")) == 5 / 13
    again = Always("A", "first")
    assert accuracy(again) == 8 / 13 and 0 < again.asked <= 32  # of 104 requests
    assert accuracy(Always("B", "first")) == 5 / 13
    for _ in range(2):
        assert accuracy(Always("A", "cut", "cut")) == 0


def test_cut_replies_reach_the_run_and_usual_flags_are_taken(cli, tiny_data, tmp_path):
    (tmp_path / "cut.py").write_text(
        "from uabench_hf import Reply\n"
        "class Cut:\n"
        "    def reply(self, dialogues): return [Reply('A', 'cut')] * len(dialogues)\n"
    )
    flags = ["--device", "cuda", "--batch_size", "auto:4", "--max_batch_size", 2, "--log_samples"]
    logs = tmp_path / "logs"
    printed = cli(
        "lm-eval", f"{tmp_path}/cut.py:Cut", "--data", tiny_data, *flags, "--output_path", logs
    )
    assert "max_gen_toks" in printed.err
    scored = uabench_hf.score(logs, data=tiny_data, out=tmp_path / "run")
    assert scored.to_pandas()["outcomes"].tolist() == [["cut"]] * 26


def test_a_checkpoint_scores_the_same_and_its_samples_become_a_run(
    cli, letter_checkpoint, tiny_data, tmp_path
):
    model, logs = f"hf:{letter_checkpoint}", tmp_path / "logs"
    run = uabench_hf.run(
        model, data=tiny_data, out=tmp_path / "run", controls=["silence"], max_new_tokens=3
    )
    harness = ["--tasks", ",".join(TASKS), "--gen_kwargs", "max_gen_toks=3", "--log_samples"]
    harness += ["--device", "cpu"]
    printed = cli("lm-eval", model, "--data", tiny_data, *harness, "--output_path", logs)
    assert "l3_accuracy" in printed.out
    (results,) = logs.glob("*/results_*.json")
    assert accuracies_there(json.loads(results.read_text())) == accuracies_here(run)

    scored = uabench_hf.score(logs, data=tiny_data, out=tmp_path / "scored")
    assert scored.metrics["intervals"] == run.metrics["intervals"]
    assert (scored.metrics["model"], scored.metrics["partial"]) == ("letters", False)
    assert scored.metrics["protocol"]["replies_from"] == "lm-eval"
    assert scored.metrics["conditions"]["original"]["lexical_n"] == 0

    score = ["--data", tiny_data, "--out", tmp_path / "refused"]
    silence = next(logs.glob("*/samples_uabench_silence_*"))
    assert "one file of samples of uabench" in cli("score", silence, *score, status=1).err
    results.unlink()
    assert "beside it" in cli("score", logs, *score, status=1).err
