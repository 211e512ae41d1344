"""Random problems on every algorithm, against PyTorch and its autograd in double precision."""

import numpy as np
import pytest
from support import TORCH_MODES, assert_close, draw, random_problem, wide

import convolo

torch = pytest.importorskip("torch")
SEEDS = 36


def tensor(array):
    return torch.from_numpy(wide(array).copy()).requires_grad_()


def torch_conv(x, w, bias, stride, dilation, groups, padding, mode):
    functional = torch.nn.functional
    padded = functional.pad(x, [pad for pair in padding[::-1] for pad in pair], mode.replace("zeros", "constant"))
    return getattr(functional, f"conv{x.ndim - 2}d")(padded, w, bias, stride, 0, dilation, groups)


def problems(mode):
    first = TORCH_MODES.index(mode) * SEEDS
    for seed in range(first, first + SEEDS):
        yield seed, *random_problem(seed, mode)


@pytest.mark.parametrize("mode", TORCH_MODES)
def test_every_algorithm_agrees(mode):
    for seed, x, w, bias, geometry in problems(mode):
        want = torch_conv(tensor(x), tensor(w), tensor(bias), **geometry).detach()
        for name in [None, *convolo.algorithms(x, w, **geometry)]:
            out = np.full_like(x, np.nan, shape=want.shape)
            assert_close(convolo.conv(x, w, bias, out=out, algorithm=name, **geometry), want, f"seed {seed}, {name}")
        assert_close(convolo.Function(x, w, bias, **geometry)(x), want, f"seed {seed}")


@pytest.mark.parametrize("mode", TORCH_MODES)
def test_gradients_agree_with_autograd(mode):
    for seed, x, w, bias, geometry in problems(mode):
        leaves = tensor(x), tensor(w), tensor(bias)
        y = torch_conv(*leaves, **geometry)
        dy = draw(np.random.default_rng(seed), y.shape, x.dtype) + 1  # keeps a lone sum away from zero
        wanted = torch.autograd.grad(y, leaves, tensor(dy))
        lists = [convolo.algorithms(x, w, operation=f"{of}_gradient", **geometry) for of in ("input", "weight")]
        for name in dict.fromkeys([None, *lists[0], *lists[1]]):
            for got, want in zip(convolo.conv_backward(dy, x, w, algorithm=name, **geometry), wanted, strict=True):
                assert_close(got, want.resolve_conj(), f"seed {seed}, {name}")


@pytest.mark.parametrize("mode", TORCH_MODES)
def test_the_transposed_convolution_is_autograds_input_gradient(mode):
    for seed, x, w, _, geometry in problems(mode):
        leaf = tensor(x)
        y = torch_conv(leaf, tensor(w.conj()), None, **geometry)
        rng = np.random.default_rng(seed)
        dy, bias = draw(rng, y.shape, x.dtype), draw(rng, x.shape[1], x.dtype)
        want = torch.autograd.grad(y, leaf, tensor(dy))[0].numpy(force=True) + bias.reshape(-1, *[1] * (x.ndim - 2))
        extent = np.multiply(geometry["dilation"], np.subtract(w.shape[2:], 1))
        spare = (x.shape[2:] + np.sum(geometry["padding"], 1) - extent - 1) % geometry["stride"]
        for name in [None, *convolo.algorithms(dy, w, operation="transposed", output_padding=spare, **geometry)]:
            got = convolo.conv_transpose(dy, w, bias, output_padding=spare, algorithm=name, **geometry)
            assert_close(got, want, f"seed {seed}, {name}")


def test_cpu_tensors_are_arrays():
    x, w, out = torch.randn(1, 2, 9), torch.randn(3, 2, 4, requires_grad=True), torch.empty(1, 3, 6)
    assert convolo.conv(x, w, out=out) is out
    assert_close(out, torch.nn.functional.conv1d(x, w).detach())
    assert_close(convolo.conv(x.bfloat16(), w), convolo.conv(x.bfloat16().float(), w))
