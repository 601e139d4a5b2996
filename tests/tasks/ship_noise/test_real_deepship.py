"""The twelve public DeepShip recordings, by the paths that docs/ walks through."""

import json

import pytest


@pytest.fixture
def recordings(samples):
    return samples / "ships/deepship/github"


def test_from_a_sheet_to_a_verdict_and_labels(cli, recordings, tmp_path):
    files = sorted(recordings.glob("*/*.wav"))
    rows = [f"{path.parent.name}/{path.name},{path.parent.name}" for path in files]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    data = ("--data", tmp_path / "data")
    cli("import", "table", recordings, "--labels", tmp_path / "labels.csv", "--name", "own", *data)
    printed = cli("ships", "assess", "own", *data, "--out", tmp_path / "run", "--json")
    assert json.loads(printed.out)["models"]["probe:acoustic model"]["by_recording"]["n"] == 12
    printed = cli("ships", "predict", tmp_path / "run", files[0], "--out", tmp_path, "--json")
    assert sum(json.loads(printed.out)[0]["seconds"].values()) == pytest.approx(11)


def test_the_dc_offset_fills_the_lowest_band(cli, recordings, tmp_path):
    data = ("--data", tmp_path / "data")
    cli("import", "deepship", recordings, *data)
    printed = cli("ships", "geometry", "deepship", *data, "--out", tmp_path / "run", "--json")
    kept, removed = (
        [each["band_fractions"][0] for each in scores["datasets"]["deepship"]["classes"].values()]
        for scores in json.loads(printed.out)["conditions"].values()
    )
    assert min(kept) > 0.95
    assert all(after < before for before, after in zip(kept, removed, strict=True))
