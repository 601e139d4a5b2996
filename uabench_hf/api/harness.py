"""Running a model under lm-evaluation-harness, for the command `uabench lm-eval`."""

from collections.abc import Mapping, Sequence
from typing import Any

from uabench_hf.errors import require_extra
from uabench_hf.tasks.dialogue.models import GivenModel


def lm_eval(
    model: str,
    *,
    harness_arguments: Sequence[str] = (),
    config: str | None = None,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: str | None = None,
) -> None:
    """Run turns 1 and 2 under lm-evaluation-harness.

    Args:
        model: the model's name.
        harness_arguments: the words to pass on to `lm-eval run`.
        config: the dialogue config. By default replica-eval, else the folder's first.
        model_options: options for the model.
        trust_remote_code: run the Python code that comes with a checkpoint.
        data: a dataset folder, or a Hub dataset as OWNER/NAME[@REVISION]. By default
            UABENCH_DATA, else ./uabench.
    """
    require_extra("lm-eval", "lm_eval")
    from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.command import run_harness

    options = GivenModel.of(model, model_options, trust_remote_code).options
    ours = {"model": model, "options": options, "config": config, "data": data}
    run_harness(ours, harness_arguments)
