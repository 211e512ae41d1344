"""Pretrained models give the same outputs once converted or compiled. They are downloaded on first use."""

import os

import pytest
from support import assert_close

import convolo

torch = pytest.importorskip("torch")
from torch_support import operators_run_by  # noqa: E402

import convolo.torch  # noqa: E402

pytestmark = pytest.mark.skipif(
    not os.environ.get("CONVOLO_TEST_MODELS"), reason="set CONVOLO_TEST_MODELS=1 to download the pretrained models"
)


def draw(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 2 - 1


def assert_agrees(model, change, *inputs):
    def run(model, x):
        output = model(x)
        return getattr(output, "last_hidden_state", output)

    with torch.no_grad():
        wanted = [run(model.eval(), x) for x in inputs]
        changed = change(model)
        for x, want in zip(inputs, wanted, strict=True):
            assert_close(run(changed, x), want, tolerance=1e-4)
        assert "convolution" not in operators_run_by(lambda: run(changed, x))


def compiled(model):
    return torch.compile(model, backend="convolo")


def resnet(depth):
    return pytest.importorskip("timm").create_model(f"hf_hub:timm/resnet{depth}.a1_in1k", pretrained=True)


def test_resnet18_converted():
    assert_agrees(resnet(18), convolo.torch.convert, draw(2, 3, 224, 224))


def test_whispers_encoder_converted():
    model = pytest.importorskip("transformers").WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    assert_agrees(model, convolo.torch.convert, draw(1, 80, 3000))


@pytest.mark.parametrize("depth", [18, 50])
def test_resnets_compiled(depth):
    assert_agrees(resnet(depth), compiled, draw(1, 3, 224, 224))


def test_wav2vec2_compiled():
    model = pytest.importorskip("transformers").Wav2Vec2Model.from_pretrained("facebook/wav2vec2-base-960h")
    assert_agrees(model, compiled, draw(1, 8000))
