"""--rotate-options, --no-gate and --seeds, against models whose right scores follow by counting."""

import json
from statistics import fmean, stdev

import pytest

import uabench_hf
from tests.support.chat_server import scripted_server  # noqa: F401
from uabench_hf import UABenchError
from uabench_hf.store.run_folder import RunFolder


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


class AlwaysA:
    def identity(self):
        return {"name": "always-a"}

    def reply(self, dialogues):
        return ["A"] * len(dialogues)


def test_rotations_put_a_model_that_always_says_a_at_chance(tiny_data, tmp_path):
    done = uabench_hf.run(AlwaysA(), data=tiny_data, out=tmp_path, rotate_options=True)
    metrics, rows = done.metrics, done.to_pandas()
    assert (metrics["n"], len(rows), metrics["standard"]) == (26, 16 * 16 + 10 * 10, False)
    assert len({(row.id, str(row.choices)) for row in rows.itertuples()}) == len(rows)
    for name in ("l1_accuracy", "l2_accuracy", "l3_accuracy"):
        chance = pytest.approx(metrics["references"]["random"][name])
        assert metrics["conditions"]["original"][name] == chance
        assert metrics["intervals"]["original"][name]["value"] == chance
    bias = metrics["letter_bias"]["original"]
    for letters in bias["turns"]:
        assert [use["chosen"]["value"] for use in letters.values()][:2] == [1, 0]
        assert [use["accuracy"]["value"] for use in letters.values()][:2] == [1, 0]
        assert sum(use["unbiased"] for use in letters.values()) == pytest.approx(1)
    assert bias["right_in_every_rotation"]["l1_accuracy"]["value"] == 0
    assert "Letter bias" in uabench_hf.render_report(done)


def test_rotations_leave_a_model_that_reads_the_options_unbiased(tiny_data, tmp_path):
    options = {
        "rotate_options": True,
        "shuffle_options": True,
        "controls": ["silence"],
        "limit": 13,
    }
    metrics = uabench_hf.run("constant", data=tiny_data, out=tmp_path, **options).metrics
    for bias in metrics["letter_bias"].values():
        uses = [use for letters in bias["turns"] for use in letters.values()]
        assert all(use["chosen"]["value"] == pytest.approx(use["unbiased"]) for use in uses)
        assert bias["right_in_every_rotation"]["l3_accuracy"]["value"] == pytest.approx(1 / 13)


def test_without_the_gate_turn_2_is_asked_of_the_true_category(cli, tiny_data, tmp_path):
    done = uabench_hf.run(AlwaysA(), data=tiny_data, out=tmp_path, no_gate=True)
    assert set(done.to_pandas()["replies"].map(len)) == {3}
    ungated = done.metrics["ungated"]["original"]
    assert ungated["accuracy"]["value"] == pytest.approx(2 / 13)  # CW and cargo are option A
    assert (ungated["random"], ungated["constant"]) == pytest.approx((2 / 13, 2 / 13))
    assert done.metrics["conditions"]["original"]["l3_accuracy"] == 1 / 13
    assert "without the gate" in cli("score", tmp_path).out


def test_seeds_give_the_mean_and_spread_of_the_separate_runs(cli, tiny_data, tmp_path):
    alone = [
        uabench_hf.run(
            "random", data=tiny_data, out=tmp_path / str(seed), model_options={"seed": seed}
        ).metrics["conditions"]["original"]["l1_accuracy"]
        for seed in (1, 2, 3)
    ]
    printed = cli(
        "run", "random", "--seeds", "1,2,3", "--data", tiny_data, "--out", tmp_path / "all"
    )
    metrics = uabench_hf.open_run(tmp_path / "all").metrics
    spread = metrics["over_seeds"]["original"]
    assert [draw["l1_accuracy"] for draw in spread["draws"].values()] == alone
    assert metrics["conditions"]["original"]["l1_accuracy"] == pytest.approx(fmean(alone))
    assert spread["deviation"]["l1_accuracy"] == stdev(alone) > 0
    assert "standard deviation" in printed.out and "may not use the seed" not in printed.out


def test_seeds_reach_a_server_and_are_refused_where_they_do_nothing(server, tiny_data, tmp_path):
    def run(**options):
        options = {"base_url": server.url, **options}
        where = {"data": tiny_data, "out": tmp_path, "limit": 1}
        return uabench_hf.run("openai:m", seeds=[1, 2], model_options=options, **where)

    with pytest.raises(UABenchError, match="decodes greedily"):
        run()
    with pytest.raises(UABenchError, match="given twice"):
        run(temperature=1, seed=3)
    assert "may not use the seed" in uabench_hf.render_report(run(temperature=1))
    assert len({request["seed"] for request in server.requests}) == len(server.requests) == 6


class NamesItsSeed:
    needs_validation = False

    def fit(self, train, validation, seed):
        self.row = [float(at == seed) for at in range(len(train.classes))]

    def scores(self, clips):
        return [self.row] * len(clips)


def test_a_classifier_is_fitted_with_each_seed(tiny_data, tmp_path, monkeypatch):
    monkeypatch.setattr("uabench_hf.tasks.dialogue.training.clips.CLIPS_PER_LEAF", 7)  # gives 1
    options = {"seeds": [0, 12], "fit_on": "tiny-index", "limit": 13}
    rows = uabench_hf.run(NamesItsSeed(), data=tiny_data, out=tmp_path, **options).to_pandas()
    assert set(zip(rows["seed"], rows["predicted_l1"], strict=True)) == {
        (0, "active"),
        (12, "passive"),
    }


def test_all_three_together_resume_compare_and_rank_apart(cli, tiny_data, tmp_path):
    options = {"seeds": [1, 2], "rotate_options": True, "no_gate": True, "controls": ["silence"]}
    done = uabench_hf.run("random", data=tiny_data, out=tmp_path / "all", **options)
    rows, (part,) = RunFolder(done.path).rows(), (done.path / "predictions").iterdir()
    part.write_text("".join(part.read_text().splitlines(keepends=True)[:-50]))
    assert (
        uabench_hf.run("random", data=tiny_data, out=done.path, **options).metrics == done.metrics
    )
    assert RunFolder(done.path).rows() == rows

    plain = uabench_hf.run("random", data=tiny_data, out=tmp_path / "plain")
    scores = [each.metrics["conditions"]["original"]["l3_accuracy"] for each in (done, plain)]
    difference = uabench_hf.compare(done, plain)["difference"]["l3_accuracy"]["value"]
    assert difference == pytest.approx(scores[0] - scores[1])
    ranked = json.loads(
        cli("leaderboard", done.path, plain.path, "--data", tiny_data, "--json").out
    )
    assert sorted(entry["accuracy"] for entry in ranked["entries"]) == pytest.approx(sorted(scores))
    assert len({entry["protocol"] for entry in ranked["entries"]}) == 2


def test_rotated_guesses_do_not_beat_one_unlucky_round_of_guesses(tiny_data, tmp_path):
    class NeverRight(AlwaysA):
        def reply(self, dialogues):
            return ["?"] * len(dialogues)

    rotated = uabench_hf.run(AlwaysA(), data=tiny_data, out=tmp_path / "a", rotate_options=True)
    once = uabench_hf.run(NeverRight(), data=tiny_data, out=tmp_path / "b")
    difference = uabench_hf.compare(rotated, once)["difference"]["l3_accuracy"]
    assert difference["value"] == pytest.approx(1 / 13) and difference["p_value"] > 0.05
