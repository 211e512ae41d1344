"""convolo.signal and convolo.ndimage against SciPy, on its own signatures."""

import inspect
import itertools

import numpy as np
import pytest
from support import DTYPES, assert_close, draw

import convolo

pytest.importorskip("scipy", minversion="1.15")  # the first whose ndimage.convolve takes `axes`
signal = pytest.importorskip("scipy.signal")
ndimage = pytest.importorskip("scipy.ndimage")

SIGNAL_MODES = ["full", "same", "valid"]
NDIMAGE_MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap"]


def assert_same(host, name, *arguments, **keywords):
    """The same values and type, or an error from both."""
    ours = getattr(getattr(convolo, host.__name__.removeprefix("scipy.")), name)
    note = f"{name} {[(np.shape(a), np.asarray(a).dtype) for a in arguments]} {keywords}"
    try:
        want = getattr(host, name)(*arguments, **keywords)
    except (ValueError, RuntimeError) as error:
        with pytest.raises(type(error)):
            ours(*arguments, **keywords)
        return
    got = ours(*arguments, **keywords)
    assert got.dtype == want.dtype, note
    assert got.flags.c_contiguous or not want.flags.c_contiguous, note
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want, note)
        return
    finite = np.isfinite(want)
    np.testing.assert_array_equal(np.isfinite(got), finite, note)
    # SciPy transforms each input in its own precision.
    is_single = any(np.asarray(a).dtype.char in "efF" for a in (want, *(arguments if host is signal else ())))
    assert_close(got[finite], want[finite], note, 2e-5 if is_single else 1e-12)


@pytest.mark.parametrize(("host", "module"), [(signal, "signal"), (ndimage, "ndimage")])
def test_signatures_are_scipys(host, module):
    def summary(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    ours = getattr(convolo, module)
    for name in ours.__all__:
        assert summary(getattr(ours, name)) == summary(getattr(host, name))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", SIGNAL_MODES)
def test_signal_agrees_whichever_input_is_larger(name, mode):
    rng = np.random.default_rng(1)
    for trial in range(100):
        ndim = trial % 5
        a, b = (draw(rng, rng.integers(1, [2, 60, 12, 6, 5][ndim], ndim), rng.choice(DTYPES)) for _ in range(2))
        assert_same(signal, name, a, b, mode=mode, method=["auto", "direct", "fft"][trial % 3])


@pytest.mark.parametrize("name", ["fftconvolve", "oaconvolve"])
@pytest.mark.parametrize("mode", SIGNAL_MODES)
def test_signal_broadcasts_along_the_other_axes(name, mode):
    rng = np.random.default_rng(2)
    for trial in range(200):
        ndim = trial % 4 + 1
        axes = (
            None
            if trial % 5 == 0
            else (rng.permutation(ndim)[: rng.integers(1, ndim + 1)] - ndim * (trial % 2)).tolist()
        )
        shapes = rng.choice([1, 3, 4, 7], (2, ndim), p=[0.25, 0.45, 0.15, 0.15])
        a, b = (draw(rng, shape, rng.choice([*DTYPES, "int16"])) + 2 for shape in shapes)
        assert_same(signal, name, a, b, mode=mode, axes=axes)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "bool"])
def test_signal_sums_integers_exactly(dtype):
    rng = np.random.default_rng(3)
    a, b = (rng.integers(0, 2 if dtype == "bool" else 10**6, n).astype(dtype) for n in (3000, 400))
    for name, mode in itertools.product(["convolve", "correlate"], SIGNAL_MODES):
        assert_same(signal, name, a, b, mode=mode, method="direct")
    assert_same(signal, "convolve", [1, 2, 3], [0, 1, 4])


def test_signal_keeps_a_nan_in_either_input_local():
    clean, spoiled = np.ones(20), np.array([1, np.nan, 1, 1])
    assert_same(signal, "convolve", clean, spoiled, method="direct")
    assert_same(signal, "convolve", spoiled, clean[:2], method="direct")


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("convolve", ([1.0], [[1.0]]), {}),
        ("convolve", ([1.0], [1.0]), {"mode": "wrap"}),
        ("convolve", ([1.0], [1.0]), {"method": "best"}),
        ("fftconvolve", ([], [1.0]), {}),
        ("fftconvolve", (2.0, 3.0), {}),
        ("fftconvolve", ([1.0, 2], [1.0, 2]), {"axes": 1}),
        ("fftconvolve", ([1.0, 2], [1.0, 2]), {"axes": [0, -1]}),
        ("fftconvolve", ([1.0, 2], [1.0, 2]), {"axes": []}),
    ],
)
def test_signal_edge_cases(name, arguments, keywords):
    assert_same(signal, name, *arguments, **keywords)


def test_what_is_not_supported_is_refused():
    with pytest.raises(ValueError, match="exact range"):
        convolo.signal.convolve([2**60, 1], [1, 1])
    with pytest.raises(ValueError, match="numbers"):
        convolo.signal.convolve(np.array([1, 2], object), [1, 1])
    with pytest.raises(ValueError, match="widest"):
        convolo.signal.fftconvolve(np.ones(3, np.longdouble), [1, 1])


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", NDIMAGE_MODES)
def test_ndimage_agrees_on_origins_axes_and_types(name, mode):
    rng = np.random.default_rng(4)
    for trial in range(60):
        ndim = trial % 4 + 1
        axes = None if trial % 3 == 0 else rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist()
        taps = rng.integers(1, [0, 12, 7, 5, 4][ndim], len(axes or range(ndim)))
        x = draw(rng, rng.integers(2, 9, ndim), rng.choice(DTYPES))
        origin = [0, rng.integers(-1, 2), rng.integers(-(taps // 2), (taps + 1) // 2).tolist()][rng.integers(3)]
        w, cval = draw(rng, taps, rng.choice(DTYPES)), rng.choice([0, 2.5])
        assert_same(ndimage, name, x, w, mode=mode, cval=cval, origin=origin, axes=axes)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int64", "bool"])
@pytest.mark.parametrize("mode", ["reflect", "constant"])
def test_ndimage_truncates_integers_as_scipy_does(dtype, mode):
    rng = np.random.default_rng(5)
    flat_patches = rng.integers(0, 2 if dtype == "bool" else 200, (4, 4)).repeat(16, 0).repeat(16, 1).astype(dtype)
    binomial = np.outer([1, 2, 1], [1, 2, 1])
    for w in np.ones((3, 3)) / 9, np.ones((15, 15)) / 225, binomial / 16, binomial - 2, draw(rng, (4, 5)):
        assert_same(ndimage, "convolve", flat_patches, w, mode=mode, cval=7)
    assert_same(ndimage, "correlate", flat_patches * 1.0, np.ones((3, 3)) / 9, output=np.int32)


def test_ndimage_leaves_out_zero_weights():
    x = np.ones((6, 7))
    x[2, 3] = np.nan
    cross = np.array([[0, 1, 1e-20], [1, 0, 1], [0, 1, 0]])
    assert_same(ndimage, "correlate", x, cross)
    assert_same(ndimage, "correlate", x, cross, mode="constant", cval=np.nan)


def test_ndimage_writes_to_output_even_if_it_is_the_input():
    x, w = draw(np.random.default_rng(6), (9, 8)), np.ones((3, 2))
    assert_same(ndimage, "convolve", x, w, output=np.float64)
    assert_same(ndimage, "convolve", x.astype(">f4"), w, output="float64")
    want = ndimage.convolve(x, w)
    assert convolo.ndimage.convolve(x, w, x) is x
    assert_close(x, want)


@pytest.mark.parametrize(
    ("x", "w", "keywords"),
    [
        (np.ones((0, 3)), np.ones((2, 2)), {}),
        (np.ones((3, 3)), np.ones(2), {}),
        (np.ones(3), np.ones(0), {}),
        (np.ones(3), np.ones(2), {"mode": "circular"}),
        (np.ones(3), np.ones(2), {"mode": ["wrap"]}),
        (np.ones(3), np.ones(2), {"origin": (0, 0)}),
        (np.ones(3), np.ones(2), {"output": np.ones(4)}),
        (np.ones(3), np.ones(2, complex), {"output": np.ones(3)}),
        (np.ones(3, complex), np.ones(2), {"mode": "constant", "cval": 1j}),
        (np.ones(3), np.ones(2, complex), {"mode": "constant", "cval": 1j}),
        (np.arange(3, dtype="u1"), np.ones(2, complex), {}),
    ],
)
def test_ndimage_edge_cases(x, w, keywords):
    assert_same(ndimage, "correlate", x, w, **keywords)


@pytest.mark.parametrize("axes", [0, 1, (0, 1), (0, 2)])
def test_long_untouched_axes_inside_convolved_ones(axes):
    rng = np.random.default_rng(7)
    x = draw(rng, (9, 33, 40))
    assert_same(ndimage, "convolve", x, draw(rng, (4, 3)[: np.size(axes)]), axes=axes, mode="mirror")
    assert_same(signal, "oaconvolve", x, draw(rng, (4, 1, 1)), axes=axes)
