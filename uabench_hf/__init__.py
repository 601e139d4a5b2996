"""Benchmarks for underwater acoustic recognition.

What this module and `uabench_hf.ships` export is public, as are `Environment`, `Arrivals`,
`arrivals` and `log_mel` of `uabench_hf.acoustics`. Everything else is private.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uabench_hf.api.audio_features import DecodedAudio as DecodedAudio
    from uabench_hf.api.data import build as build
    from uabench_hf.api.data import import_dataset as import_dataset
    from uabench_hf.api.data import list_configs as list_configs
    from uabench_hf.api.dialogue import ask as ask
    from uabench_hf.api.dialogue import demo as demo
    from uabench_hf.api.dialogue import load_model as load_model
    from uabench_hf.api.dialogue import run as run
    from uabench_hf.api.hub import leaderboard as leaderboard
    from uabench_hf.api.hub import push_dataset as push_dataset
    from uabench_hf.api.hub import push_metric as push_metric
    from uabench_hf.api.hub import push_results as push_results
    from uabench_hf.api.loading import load as load
    from uabench_hf.api.models import check as check
    from uabench_hf.api.models import export as export
    from uabench_hf.api.models import finetune as finetune
    from uabench_hf.api.reports import compare as compare
    from uabench_hf.api.reports import render_report as render_report
    from uabench_hf.api.reports import write_report as write_report
    from uabench_hf.api.runs import Run as Run
    from uabench_hf.api.runs import open_run as open_run
    from uabench_hf.api.scoring import score as score
    from uabench_hf.api.sweep import sweep as sweep
    from uabench_hf.errors import UABenchError as UABenchError
    from uabench_hf.model import Classifier as Classifier
    from uabench_hf.model import Dialogue as Dialogue
    from uabench_hf.model import Encoder as Encoder
    from uabench_hf.model import Examples as Examples
    from uabench_hf.model import Message as Message
    from uabench_hf.model import Model as Model
    from uabench_hf.model import Reply as Reply

__version__ = "0.3.0"

_TASKS = Path(__file__).resolve().parent / "tasks"
if _TASKS.is_file():
    # Git wrote the symbolic links as text files, as it does on Windows. Their targets lie above.
    _TASKS = _TASKS.parents[1] / "tasks"
    __path__.append(str(_TASKS.parent))

# Strings, because evaluate.load refuses a Path.
METRIC_PATH = str(_TASKS / "dialogue" / "uabench_dialogue.py")
TRANSFER_METRIC_PATH = str(_TASKS / "ship_noise" / "uabench_transfer.py")

_NAMES_IN = {
    "api.audio_features": ("DecodedAudio",),
    "api.data": ("build", "import_dataset", "list_configs"),
    "api.dialogue": ("ask", "demo", "load_model", "run"),
    "api.hub": ("leaderboard", "push_dataset", "push_metric", "push_results"),
    "api.loading": ("load",),
    "api.models": ("check", "export", "finetune"),
    "api.reports": ("compare", "render_report", "write_report"),
    "api.runs": ("Run", "open_run"),
    "api.scoring": ("score",),
    "api.sweep": ("sweep",),
    "errors": ("UABenchError",),
    "model": ("Classifier", "Dialogue", "Encoder", "Examples", "Message", "Model", "Reply"),
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

__all__ = ["METRIC_PATH", "TRANSFER_METRIC_PATH", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `uabench --help` stays quick.
    if name == "ships":
        return import_module(f"{__name__}.ships")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
