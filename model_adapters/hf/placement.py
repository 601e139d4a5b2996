"""Which devices a model's weights go to."""

import torch
from accelerate import PartialState
from accelerate.utils import get_max_memory

from uabench_hf.model_adapters.devices import default_device
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.store.processes import Processes

# The rest is for activations and the cache. A run halves its batches if that is too little.
_WEIGHTS_SHARE_OF_MEMORY = 0.85


def default_device_map() -> str:
    """Give each of several processes its own device, and a lone process the choice of GPUs."""
    if Processes.current().count > 1:
        device = PartialState().device
        return "cpu" if device.type == "cpu" else str(device)
    return "cpu" if default_device().type == "cpu" else "auto"


def one_gpu_or_all(checkpoint: Checkpoint, dtype: torch.dtype) -> dict[str, int] | str:
    """Return the emptiest GPU if the weights fit it. transformers' "auto" would still spread them.

    That gains no speed, and Audio Flamingo Next fails when its parts are on several GPUs.
    """
    free_bytes = {gpu: free for gpu, free in get_max_memory().items() if isinstance(gpu, int)}
    if len(free_bytes) < 2:
        return "auto"
    emptiest = max(free_bytes, key=free_bytes.__getitem__)
    weight_bytes = checkpoint.parameter_count() * dtype.itemsize
    fits = weight_bytes <= _WEIGHTS_SHARE_OF_MEMORY * free_bytes[emptiest]
    return {"": emptiest} if fits else "auto"
