"""Each test follows the tutorial of its name in an empty folder, on less audio than it has."""

import re
from pathlib import Path

import uabench_hf
from tests.support.manual import blocks, page_named
from tests.support.ship_trees import read_rows


def check_shown_wording(name, followed):
    """Less audio gives other figures, but the same questions and the same heads of tables."""
    shown = "".join(text for _, language, text in blocks(page_named(name)) if language == "text")
    wording = re.findall(r"^- .*?\?|^\|.*(?=\n\| -)", shown, re.MULTILINE)
    printed = " ".join(" ".join(followed.printed).split())
    assert wording and not [each for each in wording if " ".join(each.split()) not in printed]


def test_chat_model(follow_from_nothing):
    check_shown_wording("chat-model", follow_from_nothing({"--limit 200": "--limit 20"}))
    accuracy = uabench_hf.open_run("runs/pitch").metrics["overall"]["accuracy"]
    assert accuracy["original"]["value"] > accuracy["silence"]["value"] == 0.5
    assert [*Path("paper/tex").glob("*.tex")]


def test_across_waters(follow_from_nothing):
    followed = follow_from_nothing({"1,2,4 --draws 5": "1 --draws 2", "--folds 5": "--folds 2"})
    check_shown_wording("across-waters", followed)
    assert len(uabench_hf.open_run("runs/sites").metrics["overall"]["by_config"]) == 4
    assert [*Path("paper/tex").glob("*.tex")]


def test_own_water(follow_from_nothing):
    followed = follow_from_nothing({'"Passenger"] * 5': '"Passenger"] * 3'})
    check_shown_wording("own-water", followed)
    assert "passengership found: 2 of 2" in followed.printed[4]
    passages = read_rows(Path("predictions/passages.csv"))
    assert {row["label"] for row in passages} == {"passengership", "tug"}
    corrected = uabench_hf.load("week-2-corrected", "all")
    fishing = corrected.features["label"].str2int("fishing")
    assert list(corrected["label"]).count(fishing) == 39
