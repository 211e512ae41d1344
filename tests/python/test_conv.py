"""conv, its transpose and its gradients, with NumPy alone."""

import concurrent.futures
import subprocess
import sys

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, NUMPY_MODES, assert_close, channels_last, draw, random_problem, reference

import convolo
from convolo._binding import native

X5 = np.arange(1.0, 6).reshape(1, 1, 5)
TWO_TAPS = np.array([[[1.0, 10]]])


@pytest.mark.parametrize(
    ("keywords", "want"),
    [
        ({}, [21, 32, 43, 54]),
        ({"flip": True}, [12, 23, 34, 45]),
        ({"padding": "same"}, [21, 32, 43, 54, 5]),
        ({"padding": "same", "mode": "reflect"}, [21, 32, 43, 54, 45]),
        ({"padding": "same", "mode": ["circular"]}, [21, 32, 43, 54, 15]),
        ({"padding": "same_lower"}, [10, 21, 32, 43, 54]),
        ({"padding": "causal", "dilation": 2}, [10, 20, 31, 42, 53]),
        ({"padding": "full", "stride": 2}, [10, 32, 54]),
        ({"padding": 1}, [10, 21, 32, 43, 54, 5]),
        ({"padding": (2, 0)}, [0, 10, 21, 32, 43, 54]),
        ({"padding": np.array([[0, 1]])}, [21, 32, 43, 54, 5]),
        ({"alpha": 2, "bias": 0.5, "clamp": (None, 90)}, [42.5, 64.5, 86.5, 90]),
    ],
)
def test_keywords_mean_what_the_manual_says(keywords, want):
    assert_close(convolo.conv(X5, TWO_TAPS, **keywords), [[want]])


def test_each_axis_has_its_own_padding_and_mode():
    rng = np.random.default_rng(0)
    x, w = draw(rng, (1, 2, 7, 9)), draw(rng, (3, 2, 3, 4))
    padded = np.pad(np.pad(x, [(0, 0), (0, 0), (2, 0), (0, 0)], "wrap"), [(0, 0)] * 3 + [(1, 3)], "edge")
    assert_close(convolo.conv(x, w, padding=["causal", (1, 3)], mode=["circular", "replicate"]), reference(padded, w))
    assert_close(convolo.conv(x, w, padding=(1, 2)), reference(x, w, padding=[(1, 1), (2, 2)]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_layout_serves_for_every_array(layout, dtype):
    rng, lay = np.random.default_rng(1), LAYOUTS[layout]
    x, w, bias, old = (draw(rng, shape, dtype) for shape in [(2, 3, 6, 7), (4, 3, 3, 2), 4, (2, 4, 4, 6)])
    out, strided_bias = lay(old), bias.repeat(2)[::2]
    assert convolo.conv(lay(x), lay(w), strided_bias, out=out, beta=2) is out
    assert_close(out, reference(x, w, bias) + 2 * old)
    laid_out = convolo.conv_backward(lay(old), lay(x), lay(w))
    for got, want in zip(laid_out, convolo.conv_backward(old, x, w), strict=True):
        assert_close(got, want)


def test_the_result_has_its_channels_where_the_input_has():
    x, w = np.ones((2, 3, 8, 8)), np.ones((4, 3, 3, 3))
    assert convolo.conv(x, w).flags.c_contiguous
    assert np.moveaxis(convolo.conv(channels_last(x), w), 1, -1).flags.c_contiguous


@pytest.mark.parametrize(
    ("x_type", "w_type", "bias", "want"),
    [
        ("f4", "f8", None, "f8"),
        ("i2", "f4", None, "f4"),
        ("i4", "f4", None, "f8"),
        ("u1", "i1", None, "f8"),
        ("f2", "f2", None, "f4"),
        ("c8", "f8", None, "c16"),
        (">f4", ">f4", None, "f4"),
        ("f4", "f4", 0.0, "f4"),
        ("f4", "f4", np.zeros(1, "c8"), "c8"),
    ],
)
def test_types_are_promoted_as_numpy_does(x_type, w_type, bias, want):
    y = convolo.conv(X5.astype(x_type), TWO_TAPS.astype(w_type), bias)
    assert y.dtype == want
    assert_close(y, [[[21, 32, 43, 54]]])


def test_conjugate_conjugates_the_kernel():
    assert_close(convolo.conv([[[1j, 2]]], [[[1j]]], conjugate=True), [[[1, -2j]]])


def test_an_empty_batch_gives_an_empty_result_and_zero_gradients():
    x, w = np.empty((0, 2, 5)), np.ones((4, 1, 3))
    y = convolo.conv(x, w, groups=2)
    dx, dw, dbias = convolo.conv_backward(y, x, w, groups=2)
    assert (y.shape, dx.shape) == ((0, 4, 3), x.shape)
    np.testing.assert_array_equal(dw, np.zeros_like(w))
    np.testing.assert_array_equal(dbias, np.zeros(4))


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_gradients_are_adjoints(mode):
    for seed in range(12):
        x, w, _, geometry = random_problem(seed, mode)
        x, w = x.astype(complex), w.astype(complex)
        y = convolo.conv(x, w, flip=seed % 2, **geometry)
        dy = y + draw(np.random.default_rng(seed), y.shape, complex)
        dx, dw, _ = convolo.conv_backward(dy, x, w, flip=seed % 2, **geometry)
        assert_close([np.vdot(dx, x), np.vdot(dw, w)], [np.vdot(dy, y)] * 2, f"seed {seed}", 1e-12)


def test_transposed_output_padding_is_computed():
    y = convolo.conv_transpose([[[1, 2, 3]]], [[[1, 10, 100]]], [0.5], stride=2, padding=1, output_padding=1)
    assert_close(y, [[[10.5, 102.5, 20.5, 203.5, 30.5, 300.5]]])


def test_a_listed_algorithm_serves_whatever_the_layout_of_out():
    rng = np.random.default_rng(2)
    x, w = channels_last(draw(rng, (1, 16, 20, 20))), draw(rng, (16, 1, 9, 9))
    want = reference(x, w, groups=16)
    for name in convolo.algorithms(x, w, groups=16):
        first, second = np.zeros((2, *want.shape), "f4")
        assert_close(convolo.conv(x, w, out=first, groups=16, algorithm=name), want, name)
        assert_close(convolo.Function(x, w, out=second, groups=16, algorithm=name)(x, second), want, name)


def test_options_narrow_the_algorithms():
    x, w = np.ones((1, 1, 4000), "f4"), np.ones((1, 1, 200), "f4")
    names = convolo.algorithms(x, w)
    assert all(any(family in name for name in names) for family in ("direct", "gemm", "fft"))
    assert not any("fft" in name for name in convolo.algorithms(x, w, direct_only=True))
    assert "fft" in convolo.Function(x, w, algorithm="fft").algorithm
    small = convolo.Function(x, w, workspace_limit=8192, threads=1)
    assert small.workspace_bytes + small.packed_bytes <= 8192
    assert small.threads == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x": np.ones(5)}, r"x has shape \(5,\)"),
        ({"x": np.ones((1,) * 11)}, "spatial axes"),
        ({"x": np.ones((1, 2, 5))}, "2 channels"),
        ({"x": np.ones((1, 1, 0))}, "0"),
        ({"x": X5.astype(str)}, "numbers"),
        ({"x": X5.astype(object)}, "numbers"),
        ({"x": np.ma.masked_equal(X5, 2)}, "masked"),
        ({"w": np.ones((1, 1, 2, 2))}, "w has shape"),
        ({"w": np.ones((1, 1, 6))}, "6"),
        ({"bias": np.ones(2)}, "bias has shape"),
        ({"stride": 0}, "stride"),
        ({"stride": 1.5}, "stride is 1.5"),
        ({"stride": (1, 1)}, "stride is"),
        ({"stride": 2**64 + 1}, "out of range"),
        ({"dilation": -1}, "dilation"),
        ({"groups": 0}, "groups is 0"),
        ({"padding": -1}, "-1"),
        ({"padding": "SAME"}, "same_lower"),
        ({"padding": [(1, 2, 3)]}, "pair"),
        ({"padding": None}, "padding is None"),
        ({"mode": "mirror"}, "reflect"),
        ({"alpha": "2"}, "alpha"),
        ({"alpha": 1j}, "alpha"),
        ({"beta": 1}, "needs `out`"),
        ({"clamp": 0}, "clamp"),
        ({"clamp": (1, 0)}, "clamp"),
        ({"algorithm": "quickest"}, "quickest"),
        ({"algorithm": "direct\0"}, "algorithm"),
        ({"effort": "patient"}, "effort"),
        ({"threads": 0}, "threads"),
        ({"threads": 2**32 + 1}, "out of range"),
        ({"workspace_limit": -1}, "workspace_limit"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"stream": 1}, "on the host"),
        ({"out": np.empty((1, 1, 5))}, "out has shape"),
        ({"out": np.empty((1, 1, 4), "c16")}, "out has type"),
        ({"out": np.empty((1, 1, 4), "f4"), "out_dtype": "u1"}, "out has type"),
        ({"out_dtype": bool}, "out_dtype"),
        ({"out_dtype": "bytes of light"}, "out_dtype"),
        ({"nan": "omit"}, "interpolate"),
        ({"fill": "0"}, "fill"),
        ({"activation": "swish"}, "silu"),
        ({"activation": ("gelu", 1)}, "activation"),
        ({"scale": np.ones(2)}, "scale has shape"),
        ({"residual": X5}, "residual has shape"),
        ({"upsample": 0}, "upsampling"),
        ({"out": [[[0.0] * 4]]}, "out is a list"),
        ({"out": np.broadcast_to(0.0, (1, 1, 4))}, "read-only"),
        ({"out": np.ndarray((1, 1, 4), "f8", np.zeros(1), 0, (0, 0, 0))}, "overlap"),
        ({"out": np.ndarray((1, 1, 4), ">f8", np.zeros(1), 0, (0, 0, 0))}, "overlap"),
        ({"out": X5[..., 1:]}, "overlap"),
    ],
)
def test_a_bad_argument_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        convolo.conv(**{"x": X5, "w": TWO_TAPS, **keywords})


def test_bad_arguments_of_the_adjoints_are_named():
    with pytest.raises(ValueError, match="dy has shape"):
        convolo.conv_backward(X5, X5, TWO_TAPS)
    with pytest.raises(ValueError, match="clamp"):
        convolo.conv_backward(X5[..., 1:], X5, TWO_TAPS, clamp=(0, 1))
    with pytest.raises(ValueError, match=r"output.padding"):
        convolo.conv_transpose(X5, TWO_TAPS, stride=2, output_padding=2)


def test_plans_are_reused_and_bounded():
    convolo.clear_cache()
    for scale in 1, 2:
        assert_close(convolo.conv(X5, scale * TWO_TAPS), scale * reference(X5, TWO_TAPS))
    assert len(native.plans) == 1
    for n in range(2, native.CACHED_PLANS + 20):
        convolo.conv(np.ones((1, 1, n)), TWO_TAPS)
    assert len(native.plans) == native.CACHED_PLANS


@pytest.mark.parametrize("types", [("f4", "f4", "f4"), ("u1", "f4", "f4"), ("f8", "f4", "f8"), ("f4", "f4", "f8")])
def test_a_repeated_call_sees_new_values_and_new_keywords(types):
    x, w, bias = (np.ones(shape, each) for shape, each in zip([(1, 1, 4), (1, 1, 2), (1,)], types, strict=True))
    for value in 1, 2, 3:
        x[:], w[:], bias[:] = value, value + 1, -value
        wanted = 2 * value * (value + 1) - value
        assert convolo.conv(x, w, bias, stride=1).tolist() == [[[wanted] * 3]]
        assert convolo.conv(x, w, bias, stride=2).tolist() == [[[wanted] * 2]]
        assert convolo.conv(x, w, scale=2.0).tolist() == [[[2 * (wanted + value)] * 3]]
    with pytest.raises((TypeError, ValueError), match="stride"):
        convolo.conv(x, w, bias, stride=2.0)


def test_threads_share_the_cache():
    def check(seed):
        rng = np.random.default_rng(seed)
        x, w = draw(rng, (1, 2, 17 + seed % 32)), draw(rng, (2, 2, 5))
        assert_close(convolo.conv(x, w), reference(x, w))
        if seed % 50 == 0:
            convolo.clear_cache()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(200)))


def test_no_host_is_imported_until_it_is_used():
    code = "import convolo, sys; convolo.signal, convolo.ndimage; print({'scipy', 'torch', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_missing_library_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("CONVOLO_LIBRARY", str(tmp_path / "absent.so"))
    done = subprocess.run([sys.executable, "-c", "import convolo"], capture_output=True, text=True, check=False)
    assert "absent.so" in done.stderr
    assert "set CONVOLO_LIBRARY" in done.stderr
