import json

from uabench_hf.api import ship_experiments
from uabench_hf.report.section import Figure, Table
from uabench_hf.run_kinds import report_of
from uabench_hf.store.run_folder import RunFolder


def test_the_demo_goes_from_nothing_to_twelve_directions(cli, backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(ship_experiments, "DEMO_SCALE", 0.1)
    monkeypatch.setattr(ship_experiments, "DEMO_EPOCHS", 1)
    out = tmp_path / "runs"
    printed = cli(
        "ships", "demo", "--backbone", backbone, "--data", tmp_path / "data", "--out", out
    )
    assert "Simulated, not recorded at sea" in printed.out
    directions = json.loads((out / "transfer/metrics.json").read_text())["directions"].values()
    assert sum(each["source"] != each["target"] for each in directions) == 12
    assert "simulated audio" in (out / "report.html").read_text()

    runs = [RunFolder(path.parent) for path in sorted(out.glob("*/run.json"))]
    blocks = [block for section in report_of(runs).sections for block in section.blocks]
    exhibits = [block for block in blocks if isinstance(block, Table | Figure)]
    assert len({each.long_name for each in exhibits}) == len(exhibits)
    assert len({(type(each), each.full_caption()) for each in exhibits}) == len(exhibits)
    numbers = {each.counterpart.removesuffix(" of the cross-dataset paper") for each in exhibits}
    assert {"Figure 1", "Figure 3", "Figure 4", "Table 10", "Tables 11, 14 and 16"} <= numbers
    latex = cli("report", out / "transfer", out / "demo-lake", "--format", "latex").out
    assert latex.count("Simulated audio.") > 5
