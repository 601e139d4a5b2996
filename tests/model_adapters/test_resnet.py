import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoModelForImageClassification, ResNetModel

from tests.support.ship_runs import save_tiny_backbone
from uabench_hf.acoustics.logmel import FRONT_END, log_mel, without_dc
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.classifiers.card import ClassifierCard, write_weights
from uabench_hf.model_adapters.classifiers.resnet.network import build_resnet, network_tensors
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.hub_errors import hub_errors


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return save_tiny_backbone(tmp_path_factory.mktemp("backbone"))


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_parameter_counts_are_the_papers():
    network = build_resnet(15, None)
    assert count_parameters(network) == 11_177_935
    assert count_parameters(network.resnet) == 11_170_240


def test_the_imagenet_checkpoint_gives_the_papers_model():
    try:
        with hub_errors("microsoft/resnet-18"):
            cached = hf_hub_download("microsoft/resnet-18", "model.safetensors")
    except UABenchError as error:
        pytest.skip(str(error))
    network = build_resnet(15, "microsoft/resnet-18")
    assert count_parameters(network) == 11_177_935
    rgb = load_file(cached)["resnet.embedder.embedder.convolution.weight"]
    torch.testing.assert_close(
        network.resnet.embedder.embedder.convolution.weight[:, 0], rgb.sum(1)
    )


def test_the_summed_stem_responds_as_the_original_does_to_a_grey_image(backbone):
    features = torch.randn(2, 128, 151)
    original = ResNetModel.from_pretrained(backbone)(features[:, None].expand(-1, 3, -1, -1))
    _, embeddings = build_resnet(3, str(backbone)).eval()(features)
    torch.testing.assert_close(embeddings, original.pooler_output.flatten(1), atol=1e-4, rtol=1e-4)


def test_a_saved_model_loads_here_and_in_transformers(backbone, tmp_path):
    card = ClassifierCard(
        family="resnet",
        classes=["tug", "ferry", "trawler"],
        front_end=FRONT_END,
        remove_dc=True,
        mean_db=-40,
        deviation_db=10,
        mean_spectrum_db=[0.0] * 128,
    )
    clips = np.random.default_rng(0).normal(0.1, 0.1, (19, 48_000)).astype(np.float32)
    features = log_mel(without_dc(clips))
    write_weights(
        tmp_path, card, network_tensors(build_resnet(3, str(backbone)), card.classes, tmp_path)
    )

    model = load_saved(tmp_path)
    assert model.card == card
    theirs = AutoModelForImageClassification.from_pretrained(tmp_path)
    logits = theirs(torch.tensor((features[:, None] + 40) / 10)).logits
    np.testing.assert_allclose(logits.softmax(1).detach(), model.scores(clips), atol=1e-5)
    assert theirs.config.id2label[1] == "ferry"
    assert str(backbone) not in (tmp_path / "config.json").read_text()

    content = bytearray((tmp_path / "model.safetensors").read_bytes())
    content[-9] ^= 1
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(UABenchError, match=r"do not match their checksum\. Delete"):
        load_saved(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(UABenchError, match="not a model that uabench saved"):
        load_saved(tmp_path)


def test_a_backbone_of_pickles_or_of_another_kind_is_refused(backbone, tmp_path):
    (tmp_path / "config.json").write_bytes((backbone / "config.json").read_bytes())
    torch.save(ResNetModel.from_pretrained(backbone).state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UABenchError, match="--no-pretrained"):
        build_resnet(2, str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UABenchError, match="not a transformers ResNet"):
        build_resnet(2, str(tmp_path))
