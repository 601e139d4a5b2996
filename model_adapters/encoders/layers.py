"""Finding the layers of a transformers model, and running it as far as one of them."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn


def _first(output: Any) -> Any:
    return output[0] if isinstance(output, tuple) else output


def hidden_layers(network: nn.Module, inputs: Mapping[str, Tensor]) -> list[nn.Module]:
    """Return the blocks whose outputs the model gives as `hidden_states`, or none.

    A model has other lists of blocks under the same names, such as its positional convolutions.
    So it is run once, and the outermost list whose outputs are among its hidden states is taken.
    """
    lists = [module for module in network.modules() if isinstance(module, nn.ModuleList)]
    outputs: dict[nn.Module, Tensor] = {}

    def keep(block: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(values := _first(output), Tensor):
            outputs[block] = values

    with ExitStack() as hooks, torch.inference_mode():
        for block in {block for blocks in lists for block in blocks}:
            hooks.enter_context(block.register_forward_hook(keep))
        states = network(**inputs, output_hidden_states=True, return_dict=True).hidden_states
    addresses = {state.data_ptr() for state in states or ()}  # a state may be another view
    reported = {block for block, values in outputs.items() if values.data_ptr() in addresses}
    return next((list(blocks) for blocks in lists if reported.intersection(blocks)), [])


def multiply_with_onednn(network: nn.Module) -> None:
    """Give the linear layers to oneDNN. On AMD's processors torch's default takes twice as long."""
    for layer in network.modules():
        if type(layer) is nn.Linear and torch.backends.mkldnn.is_available():
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].to_mkldnn())
            layer.register_forward_hook(lambda _, _inputs, output: output.to_dense())


class _Reached(Exception):
    """Ends a forward pass at the wanted layer, since the later ones are not needed."""

    def __init__(self, output: Tensor) -> None:
        self.output = output


def _stop(_block: nn.Module, _inputs: Any, output: Any) -> None:
    raise _Reached(_first(output))


def output_of(layer: nn.Module, network: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
    """Run the network up to one of its layers, and no further."""
    try:
        with layer.register_forward_hook(_stop), torch.inference_mode():
            network(**inputs)
    except _Reached as reached:
        return reached.output
    raise RuntimeError("The network did not run the layer.")
