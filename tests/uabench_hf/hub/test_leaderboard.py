import json

import pytest
import yaml
from datasets import load_dataset
from huggingface_hub import parse_eval_result_entries, upload_file

import uabench_hf
from tests.support.browser import opened
from tests.support.fake_hub import TOKENS, Repo
from uabench_hf.hub import leaderboard as leaderboard_module
from uabench_hf.sheets import write_csv
from uabench_hf.store.dataset_folder import LocalFolder, open_config

BOARD = "ann/board"


@pytest.fixture
def submit(cli):
    return lambda *arguments, status=0: cli(
        "push", "results", *arguments, "--to", BOARD, status=status
    )


@pytest.fixture
def ranking(cli, data):
    def invoke(*places, status=0):
        printed = cli("leaderboard", *places or [BOARD], "--data", data, "--json", status=status)
        return json.loads(printed.out)

    return invoke


@pytest.fixture
def transfer_run(cli, data, tmp_path):
    """Score a sheet that gives one VTUAD class for every DeepShip test segment."""

    def run(name, answer):
        ids = open_config(LocalFolder(data), "deepship").table("test", ["id"])["id"].to_pylist()
        sheet, out = tmp_path / f"{name}.csv", tmp_path / name
        write_csv(sheet, ["id", "prediction"], [(each, answer) for each in ids])
        direction = ["--config", "deepship", "--source", "vtuad", "--mapping", "wide"]
        cli("score", "--predictions", sheet, *direction, "--data", data, "--out", out)
        return out

    return run


def submissions(hub, revision="main"):
    files = hub.dataset(BOARD).files(revision)
    return {
        path: json.loads(each) for path, each in files.items() if path.startswith("submissions/")
    }


def test_push_rank_publish_and_load(submit, cli, hub, run_of, tiny_data):
    cli("push", "dataset", "ann/ua", "--config", "tiny-eval", "--data", tiny_data)
    strong = run_of("strong", 13, {"trained_on_benchmark": True}, controls=["silence"])
    submit(run_of("weak", 3), strong, run_of("twin", 3), run_of("weakest", 1))
    publish = ["leaderboard", BOARD, "--data", "ann/ua", "--push", "--space", "ann/page"]
    before = hub.state()
    assert "leaderboard.parquet" in cli(*publish, "--dry-run").err
    assert hub.state() == before
    printed = cli(*publish).out

    table = load_dataset(BOARD, split="train").to_dict()
    assert table["model"] == ["strong", "twin", "weak", "weakest"]
    assert table["rank"] == [1, 2, 2, 4]
    assert table["accuracy"] == pytest.approx([1, 3 / 13, 3 / 13, 1 / 13])
    assert table["gain_over_silence"] == [pytest.approx(12 / 13), None, None, None]
    assert table["trained_on_benchmark"] == [True, None, None, None]
    assert table["random_accuracy"] == pytest.approx([1 / 13] * 4)
    assert table["accuracy_low"][1] < 3 / 13 < table["accuracy_high"][1]
    assert printed in hub.dataset(BOARD).files()["README.md"].decode()
    assert printed.count("| self-reported") == 4
    assert b"strong" in hub.repos["space", "ann/page"].files()["index.html"]
    before = hub.state()
    cli(*publish)
    submit(strong)
    assert hub.state() == before


def test_runs_rank_as_their_submissions_do(submit, ranking, run_of, cli):
    run = run_of("model", 5, controls=["silence"], shuffle_options=True)
    submit(run)
    (local,), (pushed,) = ranking(run)["entries"], ranking()["entries"]
    assert local | {"submission": ""} == pushed | {"submission": ""}
    own = json.loads(cli("score", run, "--json").out)["intervals"]["original"]["l3_accuracy"]
    assert [local[f"accuracy{end}"] for end in ("", "_low", "_high")] == list(own.values())


def test_protocols_are_never_ranked_together(ranking, run_of):
    runs = (
        run_of("plain", 2),
        run_of("lenient", 9, decoder="lenient"),
        run_of("short", 5, max_new_tokens=8),
    )
    entries = ranking(*runs)["entries"]
    assert [entry["rank"] for entry in entries] == [1, 1, 1]
    assert entries[0]["protocol"] == "standard protocol"
    assert len({entry["protocol"] for entry in entries}) == 3


def raise_score(entry):
    entry["scores"]["original"]["l3_accuracy"] += 0.001


def raise_gain(entry):
    entry["scores"]["silence"]["l3_accuracy"] = 0.0


def drop_wrong_rows(entry):
    for condition, replies in entry["predictions"].items():
        entry["predictions"][condition] = {i: r for i, r in replies.items() if i.startswith("cw")}
    entry["scores"]["original"]["l3_accuracy"] = 1.0


def stop_early(entry):
    for replies in entry["predictions"]["original"].values():
        del replies[1:]


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (raise_score, "disagree"),
        (raise_gain, "disagree"),
        (drop_wrong_rows, "lacks 24 of the dataset's 26 ids"),
        (stop_early, "turn 2 is due"),
        (lambda entry: entry["predictions"]["original"].update(extra=["A"]), "has 1 that"),
        (lambda entry: entry["predictions"].pop("original"), "do not pair up"),
        (lambda entry: entry["predictions"].update(loud={}), "Unknown condition"),
        (lambda entry: entry["benchmark"].update(digest="f" * 64), "cannot be checked"),
        (lambda entry: entry["protocol"].update(decoder="kind"), "Unknown decoder"),
        (lambda entry: entry["scores"]["original"].update(l3_accuracy=float("nan")), "finite"),
        (lambda entry: entry.update(format_version=2), "format_version"),
        (lambda entry: entry.update(model="m" * 201), "at most 200"),
        (lambda entry: entry.clear(), "not valid"),
    ],
)
def test_a_tampered_entry_is_set_aside(submit, ranking, hub, run_of, tamper, reason):
    submit(run_of("honest", 4, controls=["silence"]))
    ((_, entry),) = submissions(hub).items()
    tamper(entry)
    hub.dataset(BOARD).write({"submissions/tampered.json": json.dumps(entry).encode()})
    result = ranking()
    assert [entry["model"] for entry in result["entries"]] == ["honest"]
    (aside,) = result["set_aside"]
    assert aside["submission"] == "submissions/tampered.json"
    assert reason in aside["reason"]


def test_files_that_are_no_submissions_are_set_aside(submit, ranking, hub, run_of, monkeypatch):
    submit(run_of("honest", 4))
    monkeypatch.setattr(leaderboard_module, "MAX_SUBMISSION_BYTES", 50_000)
    junk = {"a": b"", "b": b"\xff\xfe", "c": b"[" * 9_000, "d": b" " * 50_001}
    hub.dataset(BOARD).write({f"submissions/{name}.json": each for name, each in junk.items()})
    result = ranking()
    assert (len(result["entries"]), len(result["set_aside"])) == (1, 4)
    assert "over the limit" in result["set_aside"][3]["reason"]


def test_a_runs_own_labels_count_for_nothing(submit, ranking, run_of):
    run = run_of("relabelled", 1)
    (part,) = run.glob("predictions/*")
    part.write_text(part.read_text().replace('"label": "LFM"', '"label": "CW"'))
    submit(run)
    result = ranking(status=1)
    assert result["entries"] == []
    assert "disagree" in result["set_aside"][0]["reason"]


def test_partial_and_incomplete_runs_are_refused(submit, ranking, hub, run_of):
    whole, partial, cut = run_of("whole", 2), run_of("partial", 2, limit=13), run_of("cut", 2)
    (part,) = cut.glob("predictions/*")
    part.write_text("".join(part.read_text().splitlines(keepends=True)[:-1]))
    assert "is partial" in submit(whole, partial, status=1).err
    assert "is incomplete" in submit(whole, cut, status=1).err
    assert hub.repos == {}
    result = ranking(whole, partial, cut)
    assert (len(result["entries"]), len(result["set_aside"])) == (1, 2)


def test_nothing_private_is_uploaded(submit, ranking, hub, run_of, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "open-sesame-1")
    private = [str(tmp_path), "gpu-07", "open-sesame-1", TOKENS["ann"], "letmein"]
    identity = {"base_url": "http://gpu-07:8000", "password": "letmein", "weights": str(tmp_path)}
    explanation = f"POST http://gpu-07/v1 with open-sesame-1, {TOKENS['ann']} for {tmp_path}/a.wav"
    submit(run_of(f"openai:{tmp_path}/tuned", 6, identity, explanation))
    assert [text for text in private if any(text.encode() in each for each in hub.received)] == []
    assert [entry["model"] for entry in ranking()["entries"]] == ["openai:tuned"]


def test_someone_without_write_access_proposes(submit, ranking, hub, run_of, monkeypatch):
    anns, bobs = run_of("same name", 2), run_of("same name", 7)
    assert "no repository" in submit(bobs, "--pr", status=1).err
    submit(anns)
    monkeypatch.setenv("HF_TOKEN", TOKENS["bob"])
    assert "--pr" in submit(bobs, status=1).err
    with hub.failing("commit", "drop"):
        assert "connection was lost" in submit(bobs, "--pr", status=1).err
    for _ in range(2):
        assert "/discussions/1" in submit(bobs, "--pr").out
    assert list(hub.dataset(BOARD).pull_requests) == [1]
    assert (len(submissions(hub)), len(ranking(f"{BOARD}@refs/pr/1")["entries"])) == (1, 2)
    hub.dataset(BOARD).merge(1)
    assert "up to date" in submit(bobs, "--pr").out
    assert [entry["rank"] for entry in ranking()["entries"]] == [1, 2]


@pytest.mark.parametrize("dataset", [BOARD, "ann/ua"])
def test_eval_results_are_proposed_to_the_model(submit, cli, hub, run_of, tiny_data, dataset):
    run, flags = run_of("model", 5), ["--model-repo", "bob/model", "--dataset-repo", dataset]
    assert "no repository bob/model" in submit(run, *flags, status=1).err
    assert hub.repos == {}
    model = hub.repos["model", "bob/model"] = Repo()
    cli("push", "dataset", "ann/ua", "--config", "tiny-eval", "--data", tiny_data)
    submit(run, *flags)
    (content,) = model.files("refs/pr/1").values()
    entries = parse_eval_result_entries(yaml.safe_load(content))
    assert "eval.yaml" not in hub.dataset(dataset).files()
    assert {entry.dataset_id for entry in entries} == {dataset}
    assert entries[2].task_id.endswith("l3_accuracy")
    assert entries[2].value == pytest.approx(5 / 13)
    assert model.files() == {}
    assert hub.url.encode() not in content
    before = hub.state()
    submit(run, *flags)
    assert hub.state() == before


@pytest.mark.parametrize(("framework", "tasks_added"), [("mteb", 4), ("inspect-ai", 0)])
def test_a_registered_benchmark_gets_the_tasks_that_it_can_hold(
    submit, hub, run_of, framework, tasks_added
):
    model = hub.repos["model", "bob/model"] = Repo()
    board = hub.repos["dataset", BOARD] = Repo()
    listing = {"name": "A", "description": "B", "evaluation_framework": framework}
    board.write({"eval.yaml": yaml.safe_dump(listing | {"tasks": [{"id": "own"}]}).encode()})
    submit(run_of("model", 5), "--model-repo", "bob/model")
    (content,) = model.files("refs/pr/1").values()
    proposed = [entry["dataset"]["task_id"] for entry in yaml.safe_load(content)]
    tasks = yaml.safe_load(board.files()["eval.yaml"])["tasks"]
    assert [task["id"] for task in tasks] == ["own", *proposed[:tasks_added]]


@pytest.mark.parametrize(
    ("kind", "path", "content"),
    [
        ("dataset", "eval.yaml", "{name: A, description: B, tasks: [{id: c}]}"),
        ("dataset", "README.md", "---\ntask_categories: [sonar]\n---\n"),
        ("space", "README.md", "---\nsdk: html\n---\n"),
        ("model", ".eval_results/a.yaml", "[{dataset: {id: a/b, task_id: c}, value: null}]"),
    ],
)
def test_the_stand_in_refuses_what_the_hub_does(hub, kind, path, content):
    repo = hub.repos[kind, "ann/a"] = Repo()
    with pytest.raises(ValueError, match="Invalid"):
        upload_file(
            path_or_fileobj=content.encode(), path_in_repo=path, repo_id="ann/a", repo_type=kind
        )
    assert repo.files() == {}


def test_python_does_what_the_commands_do(hub, run_of, tiny_data, tmp_path):
    pushed = uabench_hf.push_dataset("ann/ua", configs="tiny-eval", data=tiny_data, tag="v1")
    assert set(pushed.uploads) == set(hub.dataset("ann/ua").files("v1"))
    assert [each.repository for each in uabench_hf.push_metric("ann/m")] == [
        "ann/m",
        "ann/m-transfer",
    ]
    run = uabench_hf.open_run(run_of("model", 5))
    uabench_hf.push_results(run, to=BOARD, name="renamed")
    ranking = uabench_hf.leaderboard(BOARD, data="ann/ua@v1", push=True, out=tmp_path / "out")
    assert [(each["model"], each["accuracy"]) for each in ranking.entries] == [("renamed", 5 / 13)]
    assert ranking.markdown in hub.dataset(BOARD).files()["README.md"].decode()
    assert ranking.markdown in (tmp_path / "out/README.md").read_text()
    assert uabench_hf.leaderboard(run, data=[tiny_data]).entries[0]["model"] == "model"
    with pytest.raises(uabench_hf.UABenchError, match=r"^push=True writes"):
        uabench_hf.leaderboard(run, data=tiny_data, push=True)
    with pytest.raises(uabench_hf.UABenchError, match=r"set aside.* is partial"):
        uabench_hf.leaderboard(run_of("part", 2, limit=13), data=tiny_data)


def test_eval_results_that_would_mislead_are_refused(submit, hub, run_of):
    hub.repos["model", "bob/model"], hub.repos["dataset", "ann/empty"] = Repo(), Repo()
    run, flags, before = run_of("one", 2), ["--model-repo", "bob/model"], hub.state()
    assert "standard" in submit(run_of("one", 2, decoder="lenient"), *flags, status=1).err
    assert "one model" in submit(run, run_of("two", 2), *flags, status=1).err
    assert "does not hold" in submit(run, *flags, "--dataset-repo", "ann/empty", status=1).err
    assert hub.state() == before


def test_transfer_results(submit, ranking, hub, transfer_run):
    submit(transfer_run("tugs", "tug"), transfer_run("nothing", "background"))
    entries = ranking()["entries"]
    assert [(each["model"], each["accuracy"]) for each in entries] == [
        ("tugs", 0.5),
        ("nothing", 0),
    ]
    assert not entries[0]["trained_on_benchmark"]

    (entry,) = [e for e in submissions(hub).values() if e["directions"][0]["model"] == "tugs"]
    entry["directions"][0]["scores"]["accuracy"] = 1.0
    hub.dataset(BOARD).write({"submissions/raised.json": json.dumps(entry).encode()})
    assert "disagree" in ranking()["set_aside"][0]["reason"]

    # Leaving the hard class out of the mapping makes the score true, but leaves only one class.
    entry["directions"][0] |= {"target_shared": {"Tug": "tug"}}
    entry["directions"][0]["scores"]["macro_f1"] = 1.0
    hub.dataset(BOARD).write({"submissions/raised.json": json.dumps(entry).encode()})
    result = ranking()
    assert "one shared class alone" in result["set_aside"][0]["reason"]
    assert [entry["rank"] for entry in result["entries"]] == [1, 2]


def test_one_report_takes_runs_of_both_kinds(cli, run_of, transfer_run):
    runs = transfer_run("tugs", "tug"), run_of("model", 2)
    results = json.loads(cli("report", *runs, "--json").out)
    assert [each["kind"] for each in results] == ["dialogue", "ships-transfer"]
    assert cli("report", *runs, "--format", "latex").out.count(r"\section*") == 2


def test_a_hub_failure_sets_no_entry_aside(submit, cli, hub, run_of, data):
    submit(run_of("model", 2))
    before = hub.state()
    with hub.failing("download", 429):
        printed = cli("leaderboard", BOARD, "--data", data, "--push", status=1)
    assert (printed.out, hub.state()) == ("", before)
    assert "rate limit" in printed.err


def test_mistakes(cli, hub, run_of, data, tmp_path):
    def error(*arguments):
        return cli("leaderboard", *arguments, status=1).err

    run = run_of("model", 2)
    assert "no repository ann/board" in error(BOARD, "--data", data)
    assert "not a run folder" in error(run / "predictions", "--data", data)
    assert "--data" in error(run, "--data", tmp_path / "nowhere")
    assert "just that one" in error(run, "--data", data, "--push")
    (tmp_path / "README.md").write_text("Mine.")
    assert "not written by uabench" in error(run, "--data", data, "--out", tmp_path)
    assert (tmp_path / "README.md").read_text() == "Mine."


def test_the_page_and_folder(cli, run_of, data, tmp_path):
    name = "<img src=x onerror=document.title=1> | [a](b)"
    cli(
        "leaderboard",
        run_of(name, 9),
        run_of("other", 2),
        "--data",
        data,
        "--out",
        tmp_path / "out",
    )
    assert load_dataset(str(tmp_path / "out"), split="train")["model"] == [name, "other"]
    with opened(tmp_path / "out/space/index.html") as page:
        models = page.locator("tbody td:nth-child(2)").all_inner_texts()
        assert models == [name, "other", "Random choice", "Best constant"]
        assert page.locator("img").count() == 0

        def order_after_clicking(title):
            page.get_by_role("button", name=title).click()
            assert page.locator("th[aria-sort]").inner_text() == title
            return page.locator("tbody td:nth-child(2)").all_inner_texts()

        assert "Ranked by L3 (leaf) accuracy" in page.locator(".caption").inner_text()
        assert order_after_clicking("L3 (leaf)") == ["other", name, *models[2:]]
        assert order_after_clicking("L3 macro F1") == models
        assert order_after_clicking("Model") == models
        assert order_after_clicking("Model") == ["other", name, *models[2:]]


def test_on_a_phone_the_ranks_and_names_stay_while_the_scores_scroll(cli, run_of, data, tmp_path):
    runs = run_of("hf:Qwen/Qwen2.5-Omni-7B-Instruct", 9, controls=["silence"]), run_of("dsp", 2)
    cli("leaderboard", *runs, "--data", data, "--out", tmp_path / "out")
    with opened(tmp_path / "out/space/index.html") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.reload()
        assert page.locator(".scroll").first.evaluate(
            "box => (box.scrollLeft = 9999, box.scrollLeft)"
        )
        rank, model, *_, last = (
            cell.bounding_box()
            for cell in page.locator("tbody tr:first-child td:visible").all()[:8]
        )
        assert 0 <= rank["x"] < model["x"] and model["x"] + model["width"] <= last["x"] + 1
        assert last["x"] + last["width"] <= 390


def test_namesakes_show_their_date_and_what_differs(cli, run_of, data, tmp_path):
    first, *_ = (
        run_of("centroid", known, {"revision": revision})
        for known, revision in [(4, "a"), (4, "b"), (3, "b"), (3, "b")]  # the last two are one
    )
    run_of("alone", 2)
    date = json.loads((first / "run.json").read_text())["created"][:10]
    printed = cli("leaderboard", tmp_path / "runs", "--data", data).out
    marks = [line.split("|")[3].strip() for line in printed.splitlines() if "| self-" in line]
    assert [each.partition("; ")[2] for each in marks] == [
        f"{date}; revision: a",
        f"{date}; revision: b; run folder: run-1",
        f"{date}; revision: b; run folder: run-2",
        "",
    ]


def test_a_folder_of_runs_is_pushed(submit, hub, run_of, tmp_path):
    run_of("one", 1), run_of("two", 2)
    submit(tmp_path / "runs")
    assert sorted(each["model"] for each in submissions(hub).values()) == ["one", "two"]
