"""ResNet-18 on one-channel log-mel features.

A saved model is a folder that `AutoModelForImageClassification` loads too: `config.json`, and
`model.safetensors`, whose metadata holds the classes, normalisation and front-end settings.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoConfig, ResNetConfig, ResNetModel

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError
from uabench_hf.files import write_atomically
from uabench_hf.model_adapters.checkpoints import portable
from uabench_hf.model_adapters.classifiers.card import damaged_model
from uabench_hf.model_adapters.quiet import quiet_transformers

_RESNET_18 = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
_INFERENCE_BATCH = {"cpu": 16, "cuda": 256}


class ShipResNet(nn.Module):
    """Standardised (n, bands, frames) features in, logits and embeddings out."""

    def __init__(self, backbone: ResNetModel, classes: int) -> None:
        super().__init__()
        self.resnet = backbone
        width = backbone.config.hidden_sizes[-1]
        self.classifier = nn.Sequential(nn.Flatten(), nn.Linear(width, classes))
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.resnet(features[:, None], return_dict=True).pooler_output
        return self.classifier(pooled), pooled.flatten(1)


def _pretrained_backbone(location: str) -> ResNetModel:
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(location, trust_remote_code=False)
            if not isinstance(config, ResNetConfig):
                raise ValueError(f"it is a {config.model_type} model, not a transformers ResNet.")
            backbone, report = ResNetModel.from_pretrained(
                location, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
    except (OSError, ValueError, SafetensorError) as error:
        tried = "the folder" if Path(location).is_dir() else "the Hub (no folder has that name)"
        raise UABenchError(
            f"Cannot load {location} from {tried}: {str(error).splitlines()[0]}\n"
            "Without a network, give a folder with --backbone, or pass --no-pretrained."
        ) from None
    if missing := [key for key in report["missing_keys"] if "num_batches_tracked" not in key]:
        raise UABenchError(f"The backbone {location} lacks weights, such as {min(missing)}.")
    return backbone


def build_resnet(classes: int, backbone: str | None) -> ShipResNet:
    """Put a new head on a backbone from the Hub or a folder, or on a random ResNet-18 if None."""
    if backbone is None:
        return ShipResNet(ResNetModel(ResNetConfig(num_channels=1, **_RESNET_18)), classes)
    resnet = _pretrained_backbone(backbone)
    # Summed filters respond to one channel as the original does to a grey image.
    stem = resnet.embedder.embedder.convolution
    stem.weight = nn.Parameter(stem.weight.detach().sum(dim=1, keepdim=True))
    stem.in_channels = resnet.embedder.num_channels = resnet.config.num_channels = 1
    return ShipResNet(resnet, classes)


def as_batch(standardised: Floats, device: torch.device) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(standardised, dtype=np.float32)).to(device)


def probabilities(network: ShipResNet, standardised: Floats) -> Floats:
    """Return (n, classes) softmax scores for (n, bands, frames) features."""
    device = next(network.parameters()).device
    size = _INFERENCE_BATCH.get(device.type, 64)
    network.eval()
    scores = []
    with torch.inference_mode():
        for start in range(0, len(standardised), size):
            logits, _ = network(as_batch(standardised[start : start + size], device))
            scores.append(logits.float().softmax(dim=1).cpu().numpy())
    return np.concatenate(scores)


def with_batch_statistics(network: ShipResNet, batches: Iterable[Floats]) -> ShipResNet:
    """Return a copy whose batch normalisation has the statistics of these batches (AdaBN)."""
    adapted = copy.deepcopy(network).eval()
    device = next(adapted.parameters()).device
    for module in adapted.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None  # a plain mean over the batches
            module.train()
    with torch.no_grad():
        for batch in batches:
            adapted(as_batch(batch, device))
    return adapted


def network_tensors(network: ShipResNet, classes: Sequence[str], folder: Path) -> dict[str, Floats]:
    """Write the network's config.json, and return its weights."""
    settings = network.resnet.config.to_dict() | {
        "architectures": ["ResNetForImageClassification"],
        "id2label": dict(enumerate(classes)),
        "label2id": {name: at for at, name in enumerate(classes)},
    }
    settings.pop("_name_or_path", None)  # the backbone's local path
    write_atomically(folder / "config.json", ResNetConfig.from_dict(settings).to_json_string())
    return {name: tensor.numpy() for name, tensor in portable(network.state_dict()).items()}


def load_network(weights: Mapping[str, Floats], classes: int, folder: Path) -> ShipResNet:
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    try:
        network = ShipResNet(
            ResNetModel(ResNetConfig.from_json_file(folder / "config.json")), classes
        )
        network.load_state_dict(tensors)
    except (OSError, ValueError, RuntimeError) as error:
        raise damaged_model(folder, error) from None
    return network
