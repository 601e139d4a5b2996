"""Two small configs, and a tiny ResNet trained on each."""

from types import SimpleNamespace

import pytest

from tests.support.ship_runs import TONES_HZ, import_boats, save_tiny_backbone


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_tiny_backbone(tmp_path_factory.mktemp("backbone") / "tiny")


@pytest.fixture(scope="session")
def boats(tmp_path_factory):
    root = tmp_path_factory.mktemp("boats")
    kinds = list(TONES_HZ) * 10
    north, south = (
        import_boats(root, name, kinds, seed=seed) for seed, name in enumerate(["north", "south"])
    )
    return SimpleNamespace(root=root, data=root / "data", north=north, south=south)


@pytest.fixture(scope="session")
def trained(boats, backbone):
    from uabench_hf import ships
    from uabench_hf.store.run_folder import RunFolder

    def train(name, seeds):
        recipe = {"recipe": "coarse", "epochs": 8, "batch_size": 6, "learning_rate": 0.01}
        where = {"data": boats.data, "out": boats.root / f"run-{name}"}
        return RunFolder(
            ships.train(
                name, name=f"{name} coarse", backbone=backbone, seeds=seeds, **recipe, **where
            ).path
        )

    return SimpleNamespace(north=train("north", [42, 43]), south=train("south", 42))


@pytest.fixture
def no_pages(monkeypatch):
    """Skip report.html, whose figures take longer to draw than a tiny model takes to fit."""
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")
