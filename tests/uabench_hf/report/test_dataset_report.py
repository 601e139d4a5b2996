import json
import shutil

import numpy as np
import pytest

from uabench_hf.report.pictures import spectrogram_db
from uabench_hf.store.dataset_folder import LocalFolder, open_config


@pytest.mark.parametrize("frames", [100, 1_600, 480_000])
def test_a_spectrogram_shows_a_tone_at_its_frequency(frames):
    tone = np.sin(2 * np.pi * 2_000 * np.arange(frames) / 16_000).astype(np.float32)
    picture = spectrogram_db(tone)
    assert set(picture.argmax(axis=0)) == {2_000 / (16_000 / 256)}
    assert picture.shape[1] <= 400
    assert np.isfinite(spectrogram_db(0 * tone)).all()


def test_figures_and_medians_of_eval_against_test(cli, tiny_data, tmp_path):
    describe = ["report", "--config", "tiny-eval", "--data", tiny_data]
    cli(*describe, "--out", tmp_path / "my data.md")
    figures = sorted(path.stem for path in tmp_path.glob("my-data-figures/*.png"))
    assert figures == [
        f"tiny-eval-{name}" for name in ("distributions", "examples", "ship-spectra")
    ]
    assert "HFM (hyperbolic frequency modulation)" in (tmp_path / "my data.md").read_text("utf-8")
    assert "not the authors'" in (tmp_path / "my data.md").read_text("utf-8")

    (result,) = json.loads(cli(*describe, "--json").out)
    (ships,) = [each for each in result["medians"] if each["quantity"] == "tonal_ratio_db"]
    expected = [
        open_config(LocalFolder(tiny_data), name)
        .table("test")
        .to_pandas()["tonal_ratio_db"]
        .median()
        for name in ("tiny-eval", "tiny-index")
    ]
    assert list(ships["median"].values()) == pytest.approx(expected)


def test_without_the_index_the_comparison_is_not_estimable(cli, tiny_data, tmp_path):
    index = shutil.copytree(tiny_data, tmp_path / "data") / "configs.json"
    content = json.loads(index.read_bytes())
    content["configs"] = [each for each in content["configs"] if each["name"] == "tiny-eval"]
    index.write_text(json.dumps(content))
    printed = cli("report", "--config", "tiny-eval", "--data", index.parent).out
    assert "whole test split is not estimable" in printed
