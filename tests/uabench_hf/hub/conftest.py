import shutil

import numpy as np
import pytest
import soundfile

from tests.support.fake_hub import serving
from uabench_hf.cli import main
from uabench_hf.model_adapters.baselines import ConstantModel
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.tasks.dialogue.plan import plan_of
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.runner import run_dialogues
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import L3_NAMES


@pytest.fixture(autouse=True)
def hub(tmp_path):
    with serving(tmp_path / "hf-home") as hub:
        yield hub


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """Noise laid out as DeepShip, as VTUAD, and as a user's own class folders."""
    root, draws = tmp_path_factory.mktemp("downloads"), np.random.default_rng(0)
    folders = ["deepship/Cargo", "deepship/Tug", "harbour/ferry", "harbour/skiff"]
    for folder in (*folders, "vtuad/vtuad_wav_tug", "vtuad/vtuad_wav_cargo"):
        (root / folder).mkdir(parents=True)
        for number in range(8):
            noise = draws.normal(0, 0.1, 48_000)
            soundfile.write(root / folder / f"{number}.wav", noise, 16_000, subtype="PCM_16")
    return root


@pytest.fixture(scope="session")
def data(tiny_data, downloads, tmp_path_factory):
    """tiny-eval, tiny-index, vtuad, the restricted deepship, and a user's own harbour."""
    root = tmp_path_factory.mktemp("hub-data") / "uabench"
    shutil.copytree(tiny_data, root)
    for arguments in (
        ["deepship", downloads / "deepship"],
        ["vtuad", downloads / "vtuad"],
        ["table", downloads / "harbour", "--name", "harbour"],
    ):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["import", *map(str, arguments), "--data", str(root)])
    return root


@pytest.fixture
def run_of(tiny_data, tmp_path):
    """Run, on tiny-eval, a model that knows the clips of its first `known` leaves by heart."""
    config = open_config(LocalFolder(tiny_data), "tiny-eval")
    records = Records(config, "test")
    leaf_of = {records.audio(record).tobytes(): record.leaf for record in records.all}

    class Memoriser:
        def __init__(self, identity, known, explanation):
            self.identity = lambda: identity
            self._known, self._explanation = L3_NAMES[:known], explanation

        def _reply(self, dialogue):
            leaf = leaf_of.get(dialogue.audio.tobytes())
            if dialogue.turn == 3:
                return self._explanation
            return ConstantModel(leaf if leaf in self._known else "CW").reply([dialogue])[0]

        def reply(self, dialogues):
            return [self._reply(dialogue) for dialogue in dialogues]

    def run(name, known, identity=(), explanation="A steady tone.", **settings):
        model = Memoriser({"name": name, **dict(identity)}, known, explanation)
        out = tmp_path / "runs" / f"run-{len(list(tmp_path.glob('runs/*')))}"
        return run_dialogues(model, plan_of(config, RunSettings(**settings)), out).path

    return run
