"""Own prompts, decoders and ways to choose: each is used, recorded, checked and ranked apart."""

import json
import math
import re
from pathlib import Path

import pytest

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.prompts import read_prompts

PROMPTS = """\
system: You are a sonar operator.
Turn 1: "A. is how options start. Pick, as {json}: {options}"
turn3: No
"""
DECODER = "def last(reply, choices):\n    return reply[-1] if reply[-1].isupper() else None\n"


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


class Fisher:
    """Always believes in a fishing vessel, and finds its letter by the options' text."""

    def __init__(self, form="{}", **identity):
        self.form, self.seen = form, []
        self.identity = lambda: {"name": "fisher", **identity}

    def letter(self, dialogue):
        wanted = "Passive:" if dialogue.turn == 1 else "Fishing"
        return next(letter for letter, text in dialogue.options.items() if wanted in text)

    def reply(self, dialogues):
        self.seen += dialogues
        return [
            self.form.format(self.letter(each)) if each.options else "Hum." for each in dialogues
        ]

    def letter_log_probabilities(self, dialogues):
        return [
            dict.fromkeys(each.options, -math.inf) | {self.letter(each): -3.0} for each in dialogues
        ]


def assert_fisher_was_understood(done):
    scores = done.metrics["conditions"]["original"]
    assert (scores["l1_accuracy"], scores["l3_accuracy"]) == (5 / 13, 1 / 13)
    assert not done.metrics["standard"]


def test_prompts_reach_the_model_and_the_report(tiny_data, tmp_path):
    (tmp_path / "p.yaml").write_text(PROMPTS)
    model, where = Fisher(), {"data": tiny_data, "out": tmp_path / "run", "shuffle_options": True}
    done = uabench_hf.run(model, prompts=tmp_path / "p.yaml", **where)
    assert_fisher_was_understood(done)
    assert {each.system for each in model.seen} == {"You are a sonar operator."}
    last = next(each for each in model.seen if each.turn == 3)
    first = next(each for each in model.seen if each.key == last.key)
    lines = f"A. {first.options['A']}\nB. {first.options['B']}"
    assert last.messages[0].text == "A. is how options start. Pick, as {json}: " + lines
    assert "\nOptions:\n" in last.messages[2].text and last.messages[4].text == "No"
    assert "You are a sonar operator." in uabench_hf.render_report(done)
    with pytest.raises(UABenchError, match=r"settings\.prompts\.system"):
        uabench_hf.run(model, prompts={"system": "Another."}, **where)
    model.takes_system_message = False
    with pytest.raises(UABenchError, match="takes no system message"):
        uabench_hf.run(model, prompts={"system": "Hello."}, data=tiny_data, out=tmp_path / "no")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sytem: Hello", "Did you mean 'system'"),
        ("Sytem Prompt: Hello", "'Sytem Prompt'"),
        ("system: You are\n  operator #1.", "line 2: YAML takes '#1.'"),
        ("turn2: Which?", "turn2 lacks {options}"),
        ("turn3: Why {options}?", "only turns 1 and 2"),
        ("turn1: {options}", "line 1: this is not text"),
        ("system: a\nSystem: b", "given twice"),
        ("system:", "system is empty"),
        ("", "not a prompt file"),
        ("system: a: b", "not valid YAML"),
        ("turn1: {question} Be brief.", "goes in quotes"),
        ("system: You are operator #1 on watch.", r"p\.yaml, line 1: YAML takes '#1 on watch"),
    ],
)
def test_a_bad_prompt_file_is_refused(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(UABenchError, match=cause):
        read_prompts(tmp_path / "p.yaml")


def test_a_prompt_can_add_to_the_stored_question_and_hold_a_hash_sign(tiny_data, tmp_path):
    text = "# mine\nsystem: 'Operator #1'  # a comment\nturn1: |-\n  {question}\n  Rule #2.\n"
    (tmp_path / "p.yaml").write_text(text)
    plain, added, where = Fisher(), Fisher(), {"data": tiny_data, "limit": 1}
    uabench_hf.run(plain, out=tmp_path / "plain", **where)
    uabench_hf.run(added, out=tmp_path / "added", prompts=tmp_path / "p.yaml", **where)
    assert added.seen[0].messages[0].text == plain.seen[0].messages[0].text + "\nRule #2."
    assert added.seen[0].system == "Operator #1"


def test_a_recipes_text_is_not_cut_at_a_hash_sign(tmp_path):
    from uabench_hf.dataset_scripts.synthetic.recipe_file import load_recipe

    path = tmp_path / "r.yaml"
    path.write_text("extends: ocean  # a comment\ndescription: Station #3 in winter\n")
    with pytest.raises(UABenchError, match="line 2: YAML takes '#3 in winter'"):
        load_recipe(str(path))


def test_training_on_the_benchmark_is_unknown_until_it_is_declared(tiny_data, tmp_path, cli):
    def trained(model, **options):
        done = uabench_hf.run(model, data=tiny_data, out=tmp_path / "run", limit=2, **options)
        return done.metrics["trained_on_benchmark"]

    assert trained(Fisher()) is None
    assert trained(Fisher(trained_on_benchmark=False)) is False
    record = tmp_path / "run" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"my note": "kept"}))
    printed = cli("score", tmp_path / "run", "--trained-on-benchmark", "yes", "--json")
    assert json.loads(record.read_text())["my note"] == "kept"
    assert json.loads(printed.out)["trained_on_benchmark"] is trained(Fisher()) is True
    with pytest.raises(UABenchError, match="cannot be taken back"):
        trained(Fisher(), trained_on_benchmark="no")


def test_an_own_decoder_is_checked_on_resume_and_never_imported_again(tiny_data, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(DECODER)
    where = {"data": tiny_data, "out": tmp_path / "run", "decoder": f"{file}:last"}
    done = uabench_hf.run(Fisher("I vote {}"), shuffle_options=True, **where)
    assert_fisher_was_understood(done)
    assert str(tmp_path) not in (done.path / "run.json").read_text()
    file.write_text(DECODER + "# changed")
    with pytest.raises(UABenchError, match="decoder_sha256"):
        uabench_hf.run(Fisher("I vote {}"), shuffle_options=True, **where)
    file.write_text("raise SystemExit")
    assert uabench_hf.score(done).metrics == done.metrics
    assert (
        uabench_hf.score(done, decoder="strict").metrics["conditions"]["original"]["l1_accuracy"]
        == 0
    )


@pytest.mark.parametrize(("body", "cause"), [("1 / 0", "ZeroDivisionError"), ("0", "returned 0")])
def test_a_faulty_decoder_is_named_and_fails_no_row(tiny_data, tmp_path, body, cause):
    (tmp_path / "mine.py").write_text(f"def read(reply, choices): return {body}")
    with pytest.raises(UABenchError, match=rf"decoder mine\.py:read.*{cause}"):
        uabench_hf.run(
            "random", data=tiny_data, out=tmp_path / "r", decoder=f"{tmp_path}/mine.py:read"
        )
    assert not RunFolder(tmp_path / "r").rows()


def test_likelihood_needs_no_format_and_refuses_what_it_cannot_use(tiny_data, tmp_path):
    model, where = Fisher("Unreadable"), {"data": tiny_data, "choose": "likelihood"}
    assert_fisher_was_understood(uabench_hf.run(model, out=tmp_path / "a", **where))
    assert {each.turn for each in model.seen} == {3}
    with pytest.raises(UABenchError, match="no probabilities"):
        uabench_hf.run("random", out=tmp_path / "b", **where)
    with pytest.raises(UABenchError, match="no reply"):
        uabench_hf.run(model, out=tmp_path / "b", decoder="final", **where)
    model.letter_log_probabilities = lambda dialogues: [{"A": math.nan, "B": 0}] * len(dialogues)
    with pytest.raises(UABenchError, match="a number for each of A, B"):
        uabench_hf.run(model, out=tmp_path / "b", **where)


def test_each_protocol_has_its_own_board(tiny_data, tmp_path, cli):
    (tmp_path / "mine.py").write_text(DECODER)
    cases = {
        "standard protocol": (Fisher(), {"name": "renamed"}),
        "decoder=final": (Fisher("<think>A or B</think>{}"), {"decoder": "final"}),
        "decoder=mine.py:last": (Fisher("I vote {}"), {"decoder": f"{tmp_path}/mine.py:last"}),
        "choose=likelihood": (Fisher(), {"choose": "likelihood"}),
        "prompts=": (Fisher(), {"prompts": {"system": "One."}}),
        "prompts": (Fisher(), {"prompts": {"system": "Another."}}),
        "votes=5": (Fisher(protocol={"votes": 5}), {}),
        "temperature=0.7": (Fisher(decoding={"greedy": False, "temperature": 0.7, "seed": 1}), {}),
    }
    runs = [
        uabench_hf.run(model, data=tiny_data, out=tmp_path / str(at), **options)
        for at, (model, options) in enumerate(cases.values())
    ]
    assert runs[0].metrics["standard"] and runs[0].metrics["model"] == "renamed"
    for done in runs[1:]:
        assert_fisher_was_understood(done)
    printed = cli("leaderboard", *(done.path for done in runs), "--data", tiny_data).out
    boards = [line for line in printed.splitlines() if line.startswith("#") and "protocol" in line]
    assert len(boards) == len(cases) and "Set aside" not in printed
    assert all(any(phrase in board for board in boards) for phrase in cases)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"replies": "AB"}, "replies"),
        ({"group": None}, "group"),
        ({"choices": [["a"], ["b"]]}, "choices"),
    ],
)
def test_a_damaged_row_is_named(tiny_data, tmp_path, damage, cause):
    uabench_hf.run("random", data=tiny_data, out=tmp_path, limit=1)
    [part] = (tmp_path / "predictions").iterdir()
    part.write_text(json.dumps(json.loads(part.read_text()) | damage) + "\n")
    with pytest.raises(UABenchError, match=cause):
        uabench_hf.score(tmp_path)


def test_the_manuals_prompts_and_decoder_work(tiny_data, tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "dialogue.md").read_text("utf-8")
    for language, name in (("yaml", "p.yaml"), ("python", "mine.py")):
        (tmp_path / name).write_text(re.search(rf"(?s)```{language}\n(.*?)```", page)[1])

    class Wordy(Fisher):
        def reply(self, dialogues):
            return ["It is passive." if each.turn == 1 else "Surely fishing" for each in dialogues]

    options = {"prompts": tmp_path / "p.yaml", "decoder": f"{tmp_path}/mine.py:last_word"}
    assert_fisher_was_understood(
        uabench_hf.run(Wordy(), data=tiny_data, out=tmp_path / "r", **options)
    )
