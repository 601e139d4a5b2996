import json
import shutil
from collections import Counter
from dataclasses import fields
from itertools import pairwise

import numpy as np
import pytest

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.files import exclusive
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.records import Record
from uabench_hf.taxonomy import LEAVES, option_text


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


class Oracle:
    """Knows each clip by its samples, and reads the options to find its letter."""

    batch_size = 4

    def __init__(self, data, fail_when=lambda dialogues: None):
        rows = uabench_hf.load("tiny-eval", "test", data=data)
        self.leaves = {row["audio"]["array"].tobytes(): LEAVES[row["l3"]] for row in rows}
        self.fail_when = fail_when
        self.seen = []

    def identity(self):
        return {"name": "oracle"}

    def answer(self, dialogue):
        leaf = self.leaves.get(dialogue.audio.tobytes())
        if leaf is None:
            return "A"
        wanted = {option_text(leaf.l1), option_text(leaf.name)}
        return next((key for key, text in dialogue.options.items() if text in wanted), "Unsure.")

    def reply(self, dialogues):
        if error := self.fail_when(dialogues):
            raise error
        self.seen.append(dialogues)
        return [self.answer(dialogue) for dialogue in dialogues]


def run(model, data, out, **options):
    return uabench_hf.run(model, "tiny-eval", data=data, out=out, **options)


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_oracle_scores_1_and_gains_over_silence(tiny_data, tmp_path, shuffle):
    done = run(
        Oracle(tiny_data), tiny_data, tmp_path, controls=["silence"], shuffle_options=shuffle
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics == done.metrics == uabench_hf.open_run(tmp_path).metrics
    assert metrics["conditions"]["original"]["l3_accuracy"] == 1
    gain = metrics["differences"]["silence"]["l3_accuracy"]
    assert gain["value"] == pytest.approx(1 - metrics["conditions"]["silence"]["l3_accuracy"])
    assert 0.5 < gain["low"] <= gain["value"] <= gain["high"]
    assert metrics["standard"] is not shuffle
    table = done.to_pandas().query("condition == 'original'")
    assert len(table) == 26
    assert (table["predicted_leaf"] == table["label"]).all()


def test_a_model_sees_no_label_and_gated_rows_leave_the_batch(tiny_data, tmp_path):
    model = Oracle(tiny_data)
    model.leaves = {}
    run(model, tiny_data, tmp_path)
    dialogues = [dialogue for batch in model.seen for dialogue in batch]
    assert Counter(dialogue.turn for dialogue in dialogues) == {1: 26, 2: 16, 3: 16}
    assert Counter(Counter(dialogue.key for dialogue in dialogues).values()) == {3: 16, 1: 10}
    names = {field.name for field in fields(dialogues[0])}
    assert names == {
        "audio",
        "messages",
        "turn",
        "options",
        "max_new_tokens",
        "key",
        "system",
        "seed",
        "spectrogram",
    }
    assert all(set(dialogue.key) <= set("0123456789abcdef") for dialogue in dialogues)
    lengths = [len(dialogue.audio) for dialogue in dialogues if dialogue.turn == 1]
    assert lengths == sorted(lengths, reverse=True)


def test_clips_of_one_length_do_not_come_sorted_by_class(tiny_data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "uabench_hf.tasks.dialogue.records.Record", lambda *cells: Record(*cells[:-1], 16)
    )
    model = Oracle(tiny_data)
    run(model, tiny_data, tmp_path)
    first = [dialogue for batch in model.seen for dialogue in batch if dialogue.turn == 1]
    leaves = [model.leaves[dialogue.audio.tobytes()] for dialogue in first]
    assert sum(before == after for before, after in pairwise(leaves)) < 6


def test_changing_a_clip_in_place_does_not_reach_the_next_turn(tiny_data, tmp_path):
    class Halving(Oracle):
        def answer(self, dialogue):
            reply = super().answer(dialogue)
            dialogue.audio[:] /= 2
            return reply

    done = run(Halving(tiny_data), tiny_data, tmp_path)
    assert done.metrics["conditions"]["original"]["l3_accuracy"] == 1


def test_controls_keep_the_questions_and_change_only_the_audio(tiny_data, tmp_path):
    model = Oracle(tiny_data)
    run(model, tiny_data, tmp_path, controls=["swap", "noise", "silence"])
    first = [dialogue for batch in model.seen for dialogue in batch if dialogue.turn == 1]
    for original, noise, silence, swap in zip(*np.reshape(first, (4, 26)), strict=True):
        assert original.messages == noise.messages == silence.messages == swap.messages
        assert len(original.audio) == len(noise.audio) == len(silence.audio)
        assert not silence.audio.any()
        assert np.linalg.norm(noise.audio) == pytest.approx(np.linalg.norm(original.audio), 1e-3)
        assert abs(np.corrcoef(noise.audio, original.audio)[0, 1]) < 0.1
        assert swap.audio.tobytes() in model.leaves
        assert not np.array_equal(swap.audio, original.audio)


def test_a_limit_is_balanced_and_marked(tiny_data, tmp_path):
    done = run("random", tiny_data, tmp_path, limit=15)
    assert sorted(Counter(done.to_pandas()["label"]).values()) == [1] * 11 + [2] * 2
    assert done.metrics["partial"]
    assert not run("random", tiny_data, tmp_path / "all", limit=999).metrics["partial"]


def test_the_lenient_decoder_opens_the_gate_and_is_marked(tiny_data, tmp_path, cli):
    class Chatty(Oracle):
        def answer(self, dialogue):
            return f"The answer is {super().answer(dialogue)}."

    strict = run(Chatty(tiny_data), tiny_data, tmp_path / "a").metrics
    lenient = run(Chatty(tiny_data), tiny_data, tmp_path / "b", decoder="lenient").metrics
    assert strict["conditions"]["original"]["outcomes"]["turn1_invalid"] == 26
    assert (lenient["conditions"]["original"]["l3_accuracy"], lenient["standard"]) == (1, False)
    rescored = json.loads(cli("score", tmp_path / "b", "--decoder", "strict", "--json").out)
    assert rescored["conditions"] == strict["conditions"]
    assert "turn 2 is due" in cli("score", tmp_path / "a", "--decoder", "lenient", status=1).err


def test_an_interrupted_run_resumes_past_a_torn_line(tiny_data, tmp_path):
    model = Oracle(tiny_data, lambda _: len(model.seen) == 7 and KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        run(model, tiny_data, tmp_path)
    [part] = (tmp_path / "predictions").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(UABenchError, match="19 have not run"):
        _ = uabench_hf.open_run(tmp_path).metrics
    again = Oracle(tiny_data)
    assert run(again, tiny_data, tmp_path).metrics["conditions"]["original"]["l3_accuracy"] == 1
    assert sum(len(batch) for batch in again.seen if batch[0].turn == 1) == 19 + 7  # asked again


def test_an_exception_fails_rows_and_a_retry_isolates_the_clip(tiny_data, tmp_path):
    longest = max(uabench_hf.load("tiny-eval", "test", data=tiny_data)["frames"])

    def on_longest(dialogues):
        return any(len(each.audio) == longest for each in dialogues) and RuntimeError("too long")

    with pytest.raises(UABenchError, match=r"4 failed.*RuntimeError: too long"):
        run(Oracle(tiny_data, on_longest), tiny_data, tmp_path)
    with pytest.raises(UABenchError, match=r" [12] failed"):
        run(Oracle(tiny_data, on_longest), tiny_data, tmp_path)
    assert not (tmp_path / "metrics.json").exists()
    assert run(Oracle(tiny_data), tiny_data, tmp_path).metrics["n"] == 26


def test_running_out_of_memory_halves_the_batch(tiny_data, tmp_path):
    model = Oracle(tiny_data, lambda batch: len(batch) > 4 and batch[0].turn == 2 and MemoryError())
    done = run(model, tiny_data, tmp_path, batch_size=16)
    assert done.metrics["conditions"]["original"]["l3_accuracy"] == 1
    assert [len(batch) for batch in model.seen][:4] == [16, 8, 4, 4]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("A", "list of strings"), (["A"], "1 replies to 16"), (["A" * 100_001] * 16, "limit")],
)
def test_malformed_replies_fail_and_are_never_scored(tiny_data, tmp_path, reply, cause):
    model = type("Bad", (), {"reply": lambda self, dialogues: reply})()
    with pytest.raises(UABenchError, match=cause):
        run(model, tiny_data, tmp_path, limit=16)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_options": {"seed": 1}}, "model.seed"),
        ({"controls": ["silence"]}, "settings.controls"),
        ({"limit": 14}, "settings.limit"),
        ({"max_new_tokens": 8}, "max_new_tokens"),
    ],
)
def test_a_folder_of_another_run_is_refused_untouched(tiny_data, tmp_path, change, named):
    run("random", tiny_data, tmp_path, limit=13)
    before = RunFolder(tmp_path).rows()
    with pytest.raises(UABenchError, match=named):
        run("random", tiny_data, tmp_path, **{"limit": 13} | change)
    with pytest.raises(UABenchError, match="digest"):
        uabench_hf.run("random", "tiny-index", data=tiny_data, out=tmp_path, limit=13)
    run("random", tiny_data, tmp_path, limit=13, batch_size=2)
    assert RunFolder(tmp_path).rows() == before


def test_a_model_file_without_identity_resumes_only_when_told(tiny_data, tmp_path, cli):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n"
        "    def __init__(self, letter):\n"
        "        self.letter = letter\n"
        "    def reply(self, dialogues):\n"
        "        return [self.letter] * len(dialogues)\n"
    )
    command = ["run", f"{tmp_path}/mine.py:Mine", "--data", tiny_data, "--out", tmp_path / "run"]
    assert "letter" in cli(*command, status=1).err
    metrics = json.loads(cli(*command, "-M", "letter=B", "--json").out)
    assert metrics["conditions"]["original"]["l1_accuracy"] == 5 / 13
    assert "--resume" in cli(*command, "-M", "letter=B", status=1).err
    assert "options_sha256" in cli(*command, "-M", "letter=A", "--resume", status=1).err
    assert "38.5" in cli(*command, "-M", "letter=B", "--resume").out


def test_an_installed_entry_point_is_a_model(tiny_data, tmp_path, monkeypatch):
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info" / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info" / "entry_points.txt").write_text(
        "[uabench_hf.models]\nalways-b = plugin:B\n"
    )
    (tmp_path / "plugin.py").write_text("class B:\n  def reply(self, d): return ['B'] * len(d)")
    monkeypatch.syspath_prepend(tmp_path)
    metrics = run("always-b", tiny_data, tmp_path / "run").metrics
    assert metrics["conditions"]["original"]["l1_accuracy"] == 5 / 13


def test_two_commands_cannot_share_a_run_folder(tiny_data, tmp_path):
    with exclusive(tmp_path / ".lock", "it"), pytest.raises(UABenchError, match="Another command"):
        run("random", tiny_data, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dps"], "Unknown model 'dps'"),
        (["random", "--config", "tiny-evl"], "Did you mean 'tiny-eval'"),
        (["random", "--control", "silent"], "Did you mean 'silence'"),
        (["random", "--split", "train"], "Unknown split"),
        (["random", "-M", "sed=1"], "sed"),
        (["nowhere.py:Model"], "no model file"),
    ],
)
def test_mistakes_name_their_cause_and_write_nothing(tiny_data, tmp_path, cli, arguments, cause):
    assert (
        cause in cli("run", *arguments, "--data", tiny_data, "--out", tmp_path / "r", status=1).err
    )
    assert not (tmp_path / "r").exists()


def test_a_folder_of_other_files_is_not_taken_over(tiny_data, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(UABenchError, match="other things"):
        run("random", tiny_data, tmp_path)


def test_a_run_scores_without_its_dataset(tiny_data, tmp_path, cli):
    data = shutil.copytree(tiny_data, tmp_path / "data")
    metrics = run("constant", data, tmp_path / "run", model_options={"leaf": "warship"}).metrics
    shutil.rmtree(data)
    assert json.loads(cli("score", tmp_path / "run", "--json").out) == metrics
    assert metrics["conditions"]["original"]["l3_accuracy"] == 1 / 13


def test_rows_that_always_fail_do_not_hold_up_later_retries(tiny_data, tmp_path):
    class Picky:
        """It cannot take the six longest clips, which are retried first."""

        batch_size = 26

        def __init__(self):
            self.refused = set()

        def reply(self, dialogues):
            self.refused = self.refused or {each.key for each in dialogues[:6]}
            if self.refused & {each.key for each in dialogues}:
                raise RuntimeError("too long")
            return ["A"] * len(dialogues)

    model = Picky()
    for failed in (26, 6):
        with pytest.raises(uabench_hf.UABenchError, match=f", {failed} failed and 0 have not run"):
            uabench_hf.run(model, data=tiny_data, out=tmp_path, resume=True)
