"""What comes from a user's own recordings or a private repository is not made public unasked."""

import pytest

import uabench_hf
from tests.support.fake_hub import Repo
from uabench_hf.store.run_folder import RunFolder


@pytest.fixture(scope="module")
def own_run(data, tmp_path_factory):
    from uabench_hf import ships

    out = tmp_path_factory.mktemp("own") / "run"
    return ships.train("harbour", model="quick", data=data, out=out).path


def test_own_results_go_to_a_private_repository_and_without_file_names(cli, hub, own_run, data):
    push = ["push", "results", own_run, "--to", "ann/results"]
    for flags in (["--dry-run"], []):
        assert "Who can see ann/results (a dataset): only ann" in cli(*push, *flags).err
    assert hub.dataset("ann/results").private
    sent = b"".join(hub.dataset("ann/results").files().values()).decode()
    rows = RunFolder(own_run).rows()
    assert rows and not any(row["id"] in sent or row["file"] in sent for row in rows)
    pushed = uabench_hf.leaderboard("ann/results", data=data).entries
    local = uabench_hf.leaderboard(own_run, data=data).entries
    assert [each["accuracy"] for each in pushed] == [each["accuracy"] for each in local] != []


@pytest.mark.parametrize("command", ["results", "pull request", "dataset", "space"])
def test_a_public_repository_takes_own_work_only_with_public(cli, hub, own_run, data, command):
    hub.repos["dataset", "ann/open"], hub.repos["space", "ann/open"] = Repo(), Repo()
    arguments = {
        "results": ["push", "results", own_run, "--to", "ann/open"],
        "pull request": ["push", "results", own_run, "--to", "ann/open", "--pr"],
        "dataset": ["push", "dataset", "ann/open", "--config", "harbour", "--data", data],
        "space": ["leaderboard", own_run, "--space", "ann/open", "--data", data],
    }[command]
    before = hub.state()
    for flags in (["--dry-run"], []):
        refusal = cli(*arguments, *flags, status=1).err
        assert "harbour is from your own recordings" in refusal and "--public" in refusal
    assert hub.state() == before
    assert "everyone. It is public" in cli(*arguments, "--public").err
    assert hub.state() != before


def test_a_private_leaderboard_gets_a_private_space(cli, hub, run_of, data):
    cli("push", "results", run_of("model", 2), "--to", "ann/closed", "--private")
    rank = ["leaderboard", "ann/closed", "--data", data, "--space"]
    cli(*rank, "ann/page")
    assert hub.repos["space", "ann/page"].private
    hub.repos["space", "ann/served"] = Repo(private=True, protected=True)
    assert "ann/closed is private" in cli(*rank, "ann/served", status=1).err
    cli(*rank, "ann/shown", "--public")
    assert not hub.repos["space", "ann/shown"].private


def test_a_private_leaderboards_scores_are_not_proposed_to_a_public_model(cli, hub, run_of):
    hub.repos["model", "bob/model"] = Repo()
    push = ["push", "results", run_of("model", 2), "--to", "ann/closed", "--private"]
    assert "ann/closed is private" in cli(*push, "--model-repo", "bob/model", status=1).err
    assert list(hub.repos) == [("model", "bob/model")]


def test_a_run_on_a_private_dataset_is_private_until_that_is_public(cli, hub, tiny_data, tmp_path):
    cli("push", "dataset", "ann/held", "--config", "tiny-eval", "--data", tiny_data, "--private")
    run = ["run", "constant", "--config", "tiny-eval", "--out", tmp_path / "run", "--data"]
    cli(*run, "ann/held")
    cli(*run, tiny_data)  # the same run, wherever its config is read
    assert uabench_hf.push_results(tmp_path / "run", to="ann/first")[0].private
    hub.dataset("ann/held").private = False
    assert not uabench_hf.push_results(tmp_path / "run", to="ann/second")[0].private
    assert [hub.dataset(f"ann/{name}").private for name in ("first", "second")] == [True, False]


_PROBE = {"family": "probe", "encoders": [{"name": "hf:ann/secret", "on_hub": True}]}
_LOGGED = {"replies_sha256": "0" * 64}


@pytest.mark.parametrize(
    ("identity", "is_private"),
    [
        ({"hub_id": "ann/secret"}, True),
        (_PROBE, True),
        ({"models": {"transferred": _PROBE}}, True),
        ({"backbone": "ann/secret", "backbone_sha256": "0" * 64}, True),
        ({"name": "ann/secret", "fingerprint": "0" * 40}, True),
        ({"name": "ann/secret", "fingerprint": "0" * 64, "served": True}, False),
        ({"backbone": "microsoft/resnet-18", "backbone_sha256": "0" * 64}, False),
        ({"encoders": [{"name": "hf:ann/open", "on_hub": True}]}, False),
        ({"name": "hf:ann/secret", **_LOGGED}, True),
        ({"name": "probe:acoustic+hf:ann/secret", **_LOGGED}, True),
        ({"name": "mine", "own_name": "vllm/ann/secret", **_LOGGED}, True),
        ({"name": "hf/ann/open", **_LOGGED}, False),
        ({"name": "openai/gpt-audio", **_LOGGED}, False),
    ],
)
def test_a_private_models_results_are_private(hub, run_of, identity, is_private):
    hub.repos["model", "ann/secret"], hub.repos["model", "ann/open"] = Repo(private=True), Repo()
    uabench_hf.push_results(run_of("model", 2, identity), to="ann/results")
    assert hub.dataset("ann/results").private is is_private


def test_nothing_is_sent_to_a_public_repository_that_appears_meanwhile(cli, hub, data):
    push = ["push", "dataset", "ann/raced", "--config", "harbour", "--data", data]
    with hub.failing("create", lambda: hub.repos.update({("dataset", "ann/raced"): Repo()})):
        assert "is public" in cli(*push, "--i-have-the-right-to-share-audio", status=1).err
    assert (hub.dataset("ann/raced").files(), hub.lfs) == ({}, {})


def test_every_push_says_who_can_see_it(cli, run_of, data):
    for arguments in (
        ["push", "metric", "ann/metric"],
        ["push", "dataset", "ann/data", "--config", "vtuad", "--data", data],
        ["push", "results", run_of("model", 2), "--to", "ann/results"],
        ["leaderboard", "ann/results", "--push", "--data", data],
    ):
        for flags in (["--dry-run"], [], []):
            assert "): everyone. It is public" in cli(*arguments, *flags).err


def test_a_refusal_gives_the_hubs_reason(cli, hub):
    with hub.failing("commit", (403, "Private repository storage limit reached")):
        assert "storage limit reached" in cli("push", "metric", "ann/metric", status=1).err


def test_edits_on_the_hub_are_kept_or_refused(cli, hub, run_of, data):
    cli("push", "results", run_of("first", 2), "--to", "ann/board")
    rank = ["leaderboard", "ann/board", "--data", data, "--push", "--space", "ann/page"]
    cli(*rank)
    board, space = hub.dataset("ann/board"), hub.repos["space", "ann/page"]
    assert b"viewer" not in board.files()["README.md"]
    card = board.files()["README.md"].replace(b"tags:", b"license: mit\ntags:") + b"Cite us.\n"
    board.write({"README.md": card})
    cli("push", "results", run_of("second", 3), "--to", "ann/board")
    cli(*rank)
    assert all(each in board.files()["README.md"] for each in (b"second", b"Cite us.", b": mit"))

    for repo, path in ((board, "README.md"), (space, "index.html")):
        repo.write({path: repo.files()[path].replace(b"second", b"my model")})
        assert "--overwrite" in cli(*rank, status=1).err
        assert b"my model" in repo.files()[path]
        cli(*rank, "--overwrite")
        assert b"my model" not in repo.files()[path]
    assert b"Cite us." in board.files()["README.md"]


def test_a_hub_card_of_release_0_2_is_renewed_with_nothing_lost(cli, hub, data):
    mark = b"<!-- uabench writes this dataset card, and replaces it at the next push. -->\n"
    old = b"---\nlicense: mit\n---\n# Benchmarks\n\nA note inside.\n\n" + mark + b"Cite us.\n"
    repo = hub.repos["dataset", "ann/ua"] = Repo()
    repo.write({"README.md": old})
    cli("push", "dataset", "ann/ua", "--config", "vtuad", "--data", data)
    assert repo.files()["README.earlier.md"] == old
    assert all(each in repo.files()["README.md"] for each in (b"vtuad", b"Cite us.", b": mit"))


def test_a_corpus_built_on_own_casts_is_private(hub, tmp_path):
    (casts := tmp_path / "casts.csv").write_text("depth,sound speed\n0,1500\n50,1495\n6000,1550\n")
    uabench_hf.build("ocean", scale=0.0005, profiles=casts, workers=1, data=tmp_path / "data")
    uabench_hf.push_dataset("ann/mine", data=tmp_path / "data")
    assert hub.dataset("ann/mine").private
