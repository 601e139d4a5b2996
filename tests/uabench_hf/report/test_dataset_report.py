import json
import shutil

import pytest

from uabench_hf.store.dataset_folder import LocalFolder, open_config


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
