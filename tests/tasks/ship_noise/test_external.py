"""`uabench score --predictions`."""

import json

import pytest

from uabench_hf.tasks.classification.segments import read_segments

IN_OCEANSHIP = {"motorboat": "Pleasure Craft", "passenger": "Tug", "tug": "Cargo"}


@pytest.fixture
def test_split(boats):
    return [(each.id, each.label) for each in read_segments(boats.north, ["test"])]


@pytest.fixture
def score(cli, boats, tmp_path):
    def invoke(lines, *options, status=0):
        (tmp_path / "mine.csv").write_text("\r\n".join(lines))
        where = ("--config", "north", "--data", boats.data, "--out", tmp_path / "run")
        sheet = ("--predictions", tmp_path / "mine.csv")
        printed = cli("score", *sheet, *where, "--json", *options, status=status)
        return printed.err if status else json.loads(printed.out)["directions"]["mine -> north"]

    return invoke


def test_in_library_predictions_as_a_spreadsheet_saves_them(score, test_split, tmp_path):
    rows = [
        f"{segment};{label};{' TUG ' if label == 'tug' else 0}" for segment, label in test_split
    ]
    scores = score(["My model", "", "ID;Label;Prediction", *reversed(rows), ";;"])
    assert scores["accuracy"]["value"] == pytest.approx(2 / 3)  # class 0 is motorboat
    assert (tmp_path / "run/report.html").exists()


def test_predictions_in_a_published_librarys_classes(score, test_split):
    only = {"motorboat": "Pleasure Craft", "passenger": "Passenger", "tug": "Passenger"}
    rows = [f"{segment},{IN_OCEANSHIP[label]},{only[label]}" for segment, label in test_split]
    scores = score(["id,prediction,restricted", *rows], "--source", "oceanship")
    assert (scores["accuracy"]["value"], scores["unmapped_rate"]["value"]) == (0.5, 0.5)
    assert scores["restricted"]["accuracy"]["value"] == 1


def test_no_restricted_score_is_made_up(score, test_split):
    rows = [f"{segment},{IN_OCEANSHIP[label]}" for segment, label in test_split]
    assert score(["id,prediction", *rows], "--source", "oceanship")["restricted"] is None


def test_every_problem_is_listed_and_nothing_is_written(score, test_split, tmp_path):
    (first, _), (second, _), *_ = test_split
    lines = ["id,prediction", f"{first},tugg", f"{second},tug", f"{second},tug", "nobody,tug"]
    message = score(lines, status=1)
    for expected in (
        "row 2: Unknown class of north 'tugg'. Did you mean 'tug'?",
        "is also in row 3",
        "row 5: 'nobody' is not a test segment",
        f"{len(test_split) - 2} of the {len(test_split)} test segments have no row",
    ):
        assert expected in message
    assert not (tmp_path / "run").exists()


def test_the_true_labels_are_not_taken_for_predictions(score, test_split):
    assert "lacks a column" in score(["id,label", *map(",".join, test_split)], status=1)
