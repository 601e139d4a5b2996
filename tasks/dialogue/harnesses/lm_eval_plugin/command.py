"""The harness's own `run` command. It has no entry points, so ours are registered here first."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any
from unittest.mock import patch

from lm_eval.__main__ import cli_evaluate
from lm_eval.api.registry import register_model

from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin import TASK_FOLDER
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.model import ChatLM

_MODEL_NAME = "uabench"

register_model(_MODEL_NAME)(ChatLM)


def run_harness(model_arguments: Mapping[str, Any], harness_arguments: Sequence[str]) -> None:
    ours = ["--model", _MODEL_NAME, "--model_args", json.dumps(model_arguments)]
    ours += ["--include_path", TASK_FOLDER, "--batch_size", "auto"]
    # Its --tasks adds to an earlier one, and does not replace it.
    if not any(each.partition("=")[0] in ("--tasks", "-t") for each in harness_arguments):
        ours += ["--tasks", "uabench"]
    with patch.object(sys, "argv", ["lm-eval", "run", *ours, *harness_arguments]):
        cli_evaluate()
