"""Two pretrained models give the same outputs after `convert`. They are downloaded on first use."""

import os

import pytest
from support import assert_close

import convolo

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(
    not os.environ.get("CONVOLO_TEST_MODELS"), reason="set CONVOLO_TEST_MODELS=1 to download the pretrained models"
)


def assert_conversion_agrees(model, run, layers):
    with torch.no_grad():
        want = run(model.eval())
        convolo.torch.convert(model)
        assert sum(type(module).__module__ == "convolo.torch" for module in model.modules()) == layers
        assert_close(run(model), want, tolerance=1e-4)


def test_resnet18():
    model = pytest.importorskip("timm").create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    assert_conversion_agrees(model, lambda model: model(images), layers=20)


def test_whispers_encoder():
    model = pytest.importorskip("transformers").WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    spectrogram = torch.rand(1, 80, 3000, generator=torch.Generator().manual_seed(0)) * 2 - 1
    assert_conversion_agrees(model, lambda model: model(spectrogram).last_hidden_state, layers=2)
