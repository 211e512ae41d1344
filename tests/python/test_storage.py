"""Storage types, fill values, missing values, the epilogue, high ranks and separable kernels, against plain NumPy."""

import functools
import math
import pickle

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, NUMPY_MODES, assert_close, draw, peak_bytes, random_problem, reference

import convolo

NARROW = ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2"]
ACTIVATIONS = {
    "relu": lambda v: np.maximum(v, 0),
    "leaky_relu": lambda v: np.where(v < 0, 0.01 * v, v),
    ("leaky_relu", 0.3): lambda v: np.where(v < 0, 0.3 * v, v),
    "gelu": lambda v: v * (1 + np.vectorize(math.erf)(v / 2**0.5)) / 2,
    "silu": lambda v: v / (1 + np.exp(-v)),
    "hardswish": lambda v: v * np.clip(v + 3, 0, 6) / 6,
    "sigmoid": lambda v: 1 / (1 + np.exp(-v)),
    "tanh": np.tanh,
}


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_arrays_are_used_in_place(dtype):
    rng = np.random.default_rng(1)
    x, w = rng.integers(0, 120, (1, 2, 300, 400)).astype(dtype), draw(rng, (3, 2, 3, 3))
    want, y = reference(x, w), convolo.conv(x, w)
    assert y.dtype == np.result_type(x, w)
    assert_close(y, want)
    out = np.empty(want.shape, dtype)
    assert peak_bytes(lambda: convolo.conv(x, w, out=out)) < x.size / 4
    if out.dtype.kind != "f":
        want = want.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert np.abs(out - want).max() <= 1
    np.testing.assert_array_equal(convolo.conv(x, w, out_dtype=dtype), out)
    np.testing.assert_array_equal(convolo.Function(x, w, out_dtype=dtype)(x), out)


def test_bfloat16_tensors_are_read_and_written():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(2)
    x, w = torch.from_numpy(draw(rng, (1, 2, 200, 200))).bfloat16(), draw(rng, (2, 2, 3, 3))
    want = reference(x.float().numpy(), w)
    assert_close(convolo.conv(x, w), want)
    y = convolo.conv(x, w, out_dtype=torch.bfloat16)
    assert y.dtype == torch.bfloat16
    assert_close(y.float().numpy(), want, tolerance=2**-8)
    out = torch.empty_like(y)
    assert peak_bytes(lambda: convolo.conv(x, w, out=out)) < x.numel()
    assert torch.equal(out, y)
    assert torch.equal(convolo.Function(x, w, out=out)(x), y)
    assert_close(convolo.Function(x.float(), w)(x), want)
    assert_close(convolo.separable(x, [[1, 2]], -1), convolo.separable(x.float(), [[1, 2]], -1))


def test_a_function_for_bytes_still_takes_the_type_of_its_sums():
    rng = np.random.default_rng(3)
    x, w, floats = rng.integers(0, 256, (1, 2, 40), "u1"), draw(rng, (3, 2, 4)), draw(rng, (1, 2, 40))
    f = convolo.Function(x, w, scale=np.float32([1, 2, 3]))
    assert (f.ports["x"].dtype, f.ports["x"].strides[1:], f.ports["y"].dtype) == (x.dtype, (40, 1), np.float32)
    for gain in 1, 2:
        for function, given in (f, x), (f, floats), (pickle.loads(pickle.dumps(f)), floats):
            assert_close(function(given), reference(given, gain * w) * [[1], [2], [3]])
        f.set_weights(2 * w)
    with pytest.raises(ValueError, match="float64"):
        f(floats.astype("f8"))


def test_a_choice_stored_for_floats_serves_bytes(tmp_path):
    x, w, path = np.arange(90, dtype="u1").reshape(1, 1, 90), np.ones((1, 1, 7), "f4"), tmp_path / "t.json"
    want = convolo.conv(x.astype("f4"), w, effort="measure", time_limit=0.05, tuning=path)
    assert_close(convolo.conv(x, w, effort="stored_only", tuning=path), want)
    assert_close(convolo.Function(x, w, effort="stored_only", tuning=path)(x), want)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("transposed", [False, True])
def test_the_epilogue(activation, transposed):
    rng = np.random.default_rng(4)
    x, w, bias, scale = draw(rng, (2, 3, 9, 8)), draw(rng, (3, 3, 3, 2)), draw(rng, 3), draw(rng, 3)
    run = convolo.conv_transpose if transposed else convolo.conv
    sums = run(x.astype("f8"), w) * scale[:, None, None] + bias[:, None, None]
    residual, other = np.asfortranarray(draw(rng, sums.shape)), draw(rng, sums.shape)
    keywords = {"scale": scale, "residual": residual, "activation": activation}
    f = convolo.Function(x, w, bias, transposed=transposed, **keywords)
    for got in run(x, w, bias, **keywords), f(x):
        assert_close(got, ACTIVATIONS[activation](sums + residual))
    assert_close(f(x, residual=other), ACTIVATIONS[activation](sums + other))
    assert list(f.ports) == ["x", "residual", "y"]


def test_a_fill_value_stands_outside():
    for seed in range(12):
        x, w, bias, geometry = random_problem(seed, "zeros")
        padded = np.pad(x, [(0, 0), (0, 0), *geometry["padding"]], constant_values=-2.5)
        want = reference(padded, w, bias, **{**geometry, "padding": 0})
        assert_close(convolo.conv(x, w, bias, fill=-2.5, **geometry), want, f"seed {seed}")


def test_a_hole_wider_than_the_kernel_stays_a_hole():
    rng = np.random.default_rng(5)
    x, w = rng.random((1, 1, 90, 90)), rng.random((1, 1, 15, 15))
    x[rng.random(x.shape) < 0.05] = x[..., 30:60, 30:60] = np.nan
    with np.errstate(invalid="ignore"):
        want = reference(np.nan_to_num(x), w) / reference(np.isfinite(x), w) * w.sum()
    np.testing.assert_allclose(convolo.conv(x, w, nan="interpolate"), want, 1e-9)
    assert np.isnan(want).sum() >= 16**2


def test_whole_numbers_are_summed_exactly():
    rng = np.random.default_rng(6)
    x, w = rng.integers(0, 2**26, (1, 1, 3000)), rng.integers(0, 2**26, (1, 1, 500))
    y = convolo.conv(x, w, exact=True, out_dtype="i8", algorithm="fft")
    np.testing.assert_array_equal(y[0, 0], np.correlate(x[0, 0], w[0, 0]))


def test_dense_kernels_of_rank_five():
    rng = np.random.default_rng(7)
    x, w = draw(rng, (2, 2, 4, 5, 3, 6, 7)), draw(rng, (3, 2, 2, 3, 2, 2, 3))
    assert_close(convolo.conv(x, w, padding=1, mode="circular"), reference(x, w, padding=1, mode="circular"))


@pytest.mark.parametrize("padding", ["valid", "same", "same_lower", "causal", "full", (2, 5)])
def test_upsampling_puts_zeros_between_the_samples(padding):
    rng = np.random.default_rng(10)
    x, w = draw(rng, (2, 1, 20)), draw(rng, (1, 1, 8))
    stuffed = np.kron(x, [1, 0, 0])[..., : 60 if padding in ("same", "same_lower", "causal") else 58]
    want = convolo.conv(stuffed, w, padding=padding, stride=2)
    assert_close(convolo.conv(x, w, padding=padding, stride=2, upsample=3), want)
    assert_close(convolo.separable(x, w[0], -1, padding=padding, stride=2, upsample=3), want)


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_separable_equals_the_outer_product(mode):
    rng = np.random.default_rng(8)
    for trial in range(60):
        ndim, dtype = trial % 6 + 1, rng.choice(DTYPES)
        layout = rng.choice([name for name in LAYOUTS if ndim > 1 or name != "channels_last"])
        x = LAYOUTS[layout](draw(rng, rng.choice([1, 3, 4, 6, 35 if ndim < 4 else 2], ndim), dtype))
        axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist()
        kernels = [draw(rng, rng.integers(1, 4), dtype) for _ in axes]
        kernels = [[k, np.full_like(k, k[0]), np.ones(1, dtype)][rng.choice(3, p=[0.6, 0.3, 0.1])] for k in kernels]
        pads, stride = rng.integers(1, 3, (len(axes), 2)).tolist(), rng.integers(1, 3, len(axes)).tolist()
        got = convolo.separable(x, kernels, axes, padding=pads, stride=stride, mode=mode, bias=2, flip=True)
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        w = np.flip(functools.reduce(np.multiply.outer, kernels))[None, None]
        want = reference(moved.reshape(-1, 1, *moved.shape[-len(axes) :]), w, padding=pads, stride=stride, mode=mode)
        want = want.reshape(*moved.shape[: -len(axes)], *want.shape[2:]) + 2
        assert got.dtype == dtype
        assert_close(got, np.moveaxis(want, range(-len(axes), 0), axes), f"trial {trial}")


def test_separable_blurs_bytes_in_place_with_the_whole_epilogue():
    rng = np.random.default_rng(9)
    x, taps = rng.integers(0, 256, (40, 50, 3), "u1"), np.float32([1, 4, 6, 4, 1]) / 16
    run = functools.partial(convolo.separable, kernels=[taps, taps, None], padding="same", mode="reflect")
    want = run(x.astype("f8"))
    assert_close(run(x, alpha=-1, residual=x, activation="relu"), np.maximum(x - want, 0))
    for _ in range(2):
        assert np.abs(run(x, out=np.empty_like(x)) - want).max() <= 1
    assert run(x, out=x) is x
    assert np.abs(x - want).max() <= 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"kernels": [[1, 2]]}, "each of the 2"),
        ({"kernels": [1, 2]}, "1-D"),
        ({"kernels": [[1], []]}, "not empty"),
        ({"kernels": [[1], [1] * 6]}, "does not fit axis 1"),
        ({"axes": (0, 2)}, "axes"),
        ({"groups": 1}, "groups"),
        ({"stride": 0}, "stride"),
        ({"bias": [1, 2]}, "bias"),
        ({"beta": 1}, "needs `out`"),
        ({"out": np.empty((4, 5))}, "out has shape"),
        ({"out": np.broadcast_to(0.0, (3, 4))}, "read-only"),
        ({"residual": np.ones(4)}, "residual has shape"),
    ],
)
def test_a_bad_argument_of_separable_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        convolo.separable(**{"x": np.ones((4, 5)), "kernels": [[1, 2], [3, 4]], **keywords})
