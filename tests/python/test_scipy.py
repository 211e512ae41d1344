"""convolo.signal and convolo.ndimage against SciPy, on its own signatures."""

import inspect
import itertools
import subprocess
import sys

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, assert_close, draw, peak_bytes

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
    except (ValueError, RuntimeError, TypeError) as error:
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
    with pytest.raises(TypeError, match="order"):
        convolo.ndimage.gaussian_laplace(np.ones(3), 1, order=1)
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


def picture(rng, shape, dtype):
    """Flat patches and noise: sums next to whole numbers, and sums anywhere."""
    if np.dtype(dtype).kind in "fc":
        return draw(rng, shape, dtype)
    top = 2 if dtype == "bool" else min(np.iinfo(dtype).max, 40_000)
    x = rng.integers(-top * (np.dtype(dtype).kind == "i"), top, shape).astype(dtype)
    x[tuple(slice(n // 3, None) for n in shape)] = top - 1
    return x


def random_filter(rng, ndim):
    """A name, its arguments after the input, and its keywords."""

    def each(values, count):
        return [values[i] for i in rng.integers(len(values), size=count)] if rng.random() < 0.5 else values[-1]

    axis, axes = int(rng.integers(-ndim, ndim)), rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist()
    modes, count = list(rng.permutation(NDIMAGE_MODES[:5])), len(axes)
    line, along = {"axis": axis, "mode": modes[0]}, {"axes": axes, "mode": each(modes, count)}
    half = rng.choice([rng.standard_normal(4), rng.integers(-3, 4, 4), np.full(4, 1 / 7), 1j * rng.random(4)]).copy()
    half = half if half.imag.any() else half.real
    taps = [half[: rng.integers(1, 5)], np.r_[half, half[-2::-1]], np.r_[half, 0, -half[::-1]]][rng.integers(3)]
    choices = [
        ("correlate1d", [taps], {**line, "origin": rng.integers(-1, 2)}),
        ("convolve1d", [taps], {**line, "origin": rng.integers(-1, 2)}),
        ("gaussian_filter1d", [rng.uniform(0.1, 9)], {**line, "order": rng.integers(4)}),
        ("gaussian_filter", [each([0, 0.7, 2, 1.3], count)], {**along, "order": each([1, 2, 0], count)}),
        ("gaussian_filter", [1.1], {"mode": each(modes, ndim), "radius": each([0, 2, None], ndim), "truncate": 3}),
        ("uniform_filter1d", [rng.integers(1, 50)], {**line, "origin": rng.integers(-1, 2)}),
        ("uniform_filter", [each([1, 2, 7, 3], count)], {**along, "origin": each([-1, 0], count)}),
        ("sobel", [axis], {"mode": each(modes, ndim)}),
        ("prewitt", [axis], {"mode": each(modes, ndim)}),
        ("laplace", [], along),
        ("gaussian_laplace", [each([0.6, 1.4], count)], {**along, "truncate": 2.5}),
        ("gaussian_gradient_magnitude", [each([0.6, 1.4], ndim)], along),
    ]
    name, arguments, keywords = choices[rng.integers(len(choices))]
    return name, arguments, {**keywords, "cval": rng.choice([0, 0, 3, 1.5])}


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:promoting")
@pytest.mark.parametrize("dtype", [*DTYPES, "uint8", "int8", "uint16", "int16", "int32", "uint32", "int64", "uint64"])
def test_ndimages_separable_filters_agree(dtype):
    rng = np.random.default_rng(list(dtype.encode()))
    for trial in range(120):
        ndim = trial % 5 + 1
        name, arguments, keywords = random_filter(rng, ndim)
        x = picture(rng, rng.integers(3, [0, 90, 40, 12, 7, 5][ndim], ndim), dtype)
        x = LAYOUTS[rng.choice(["dense", "dense", "fortran", "reversed", "swapped_bytes", "misaligned"])](x)
        if x.dtype.kind in "iu" and trial % 4 == 0 and not np.iscomplexobj(arguments[:1]):
            keywords["output"] = rng.choice(["f8", "i2", "u1", "i8"])
        assert_same(ndimage, name, x, *arguments, **keywords)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32", "float64"])
@pytest.mark.parametrize("is_noise", [False, True])
def test_large_kernels_give_scipys_values(dtype, is_noise):
    rng = np.random.default_rng(8)
    x = (rng.integers(0, 250, (90, 110)) if is_noise else picture(rng, (90, 110), "uint8")).astype(dtype)
    disc = np.hypot(*np.ogrid[-12:13, -12:13]) <= 12
    for w in np.full((21, 21), 1 / 441), disc, disc / 512, disc / disc.sum(), rng.random((21, 22)) / 231:
        assert_same(ndimage, "convolve", x, w, mode="constant", cval=3)
        assert_same(ndimage, "correlate", x / 3, w, output="i2")
        assert_same(ndimage, "correlate1d", x.ravel(), w.ravel(), mode="wrap")


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("mode", ["mirror", "wrap", "constant", ("wrap", "nearest", "reflect")])
def test_tiles_and_aliased_outputs_change_nothing(mode, monkeypatch):
    monkeypatch.setattr("convolo._dropins.tiles.TILE_ELEMENTS", 500)
    monkeypatch.setattr("convolo._dropins.tiles.SHORTEST_ROW", 1)
    rng = np.random.default_rng(9)
    calls = [("gaussian_filter", 0.5), ("gaussian_gradient_magnitude", 0.4), ("laplace",), ("uniform_filter", 4)]
    calls += [("sobel",)] + [("convolve", draw(rng, (2, 3, 4)))] * isinstance(mode, str)
    for (name, *arguments), dtype in itertools.product(calls, ["u1", ">f8"]):
        memory = picture(rng, (38, 35, 36), dtype)
        assert_same(ndimage, name, memory[1:], *arguments, mode=mode, cval=2)
        for target in slice(1, None), slice(-1):
            want = getattr(ndimage, name)(memory[1:], *arguments, mode=mode)
            getattr(convolo.ndimage, name)(memory[1:], *arguments, output=memory[target], mode=mode)
            assert_close(memory[target], want, name, 1e-13)


@pytest.mark.parametrize("dtype", ["u2", "f4", ">i2"])
def test_memory_mapped_volumes_need_no_temporary_of_their_size(dtype, tmp_path):
    x, y = (np.memmap(tmp_path / name, dtype, "w+", shape=(96, 384, 384)) for name in "xy")
    x[::3] = 1000
    w = np.random.default_rng(10).standard_normal((3, 3, 3))
    for name, *arguments in ("convolve", w), ("gaussian_filter", 0.5), ("sobel",), ("gaussian_laplace", 0.3):
        call = getattr(convolo.ndimage, name)
        assert peak_bytes(lambda call=call, given=arguments: call(x, *given, output=y)) < x.nbytes / 3, name
    assert convolo.ndimage.uniform_filter(x, output=x) is x
    assert abs(x[1:-1, 5, 5] - 1000 / 3).max() < 1


def test_more_axes_than_the_library_has():
    rng = np.random.default_rng(11)
    x, w = picture(rng, (2, 3) * 5, "int16"), rng.integers(-2, 3, (2,) * 10) / 3
    assert_same(ndimage, "convolve", x, w, mode="nearest")
    assert_same(ndimage, "gaussian_filter", x / 2, 0.5)
    assert_same(signal, "fftconvolve", x[..., 0], w[..., 0], mode="same")


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32"])
def test_signal_wraps_integers_as_their_arithmetic_does(dtype):
    rng, limits = np.random.default_rng(12), np.iinfo(dtype)
    for top in limits.max, 2**27:
        a, b = (rng.integers(max(-top, limits.min), top, shape, dtype) for shape in ((30, 40), (9, 8)))
        assert_same(signal, "correlate", a.ravel(), b.ravel(), method="direct")
        assert_same(signal, "convolve2d", a, b, fillvalue=2**20 + 1)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("mode", SIGNAL_MODES)
def test_signals_two_dimensional_calls_agree(name, mode):
    rng = np.random.default_rng(13)
    for trial in range(90):
        a, b = (picture(rng, rng.integers(1, 14, 2), rng.choice([*DTYPES, "uint8", "int16"])) for _ in range(2))
        assert_same(signal, name, a, b, mode=mode, boundary=["fill", "wrap", "symm"][trial % 3], fillvalue=trial % 4)


@pytest.mark.parametrize(
    "mode", ["constant", "wrap", "edge", "symmetric", "reflect", "smooth", "line", "antisymmetric", "antireflect"]
)
def test_resampling_agrees(mode):
    rng = np.random.default_rng(14)
    windows = [
        ("kaiser", 5.0),
        "hann",
        "hamming",
        "blackman",
        "bartlett",
        "boxcar",
        3.0,
        ("tukey", 0.3),
        [1.0, 3, 2, 1],
    ]
    for trial in range(45):
        x = picture(rng, rng.integers(2, 30, trial % 3 + 1), rng.choice([*DTYPES, "int16"]))
        h = draw(rng, rng.integers(1, 60), rng.choice(DTYPES))
        rates = {"up": rng.integers(1, 7), "down": rng.integers(1, 7), "axis": rng.integers(-x.ndim, x.ndim)}
        cval = {"cval": 2} if mode == "constant" and trial % 2 else {}
        assert_same(signal, "upfirdn", h, x, mode=mode, **rates, **cval)
        assert_same(signal, "resample_poly", x, window=windows[trial % 9], padtype=mode, **rates, **cval)


@pytest.mark.parametrize("padtype", ["mean", "median", "minimum", "maximum", "zeros"])
def test_resampling_around_a_background(padtype):
    x = draw(np.random.default_rng(15), (300, 2))
    assert_same(signal, "resample_poly", x, up=160, down=147, padtype=padtype)


def test_scipy_is_not_needed():
    code = """if True:
        import sys
        sys.modules["scipy"] = None
        import numpy as np, pytest
        from convolo import ndimage, signal
        assert signal.resample_poly(ndimage.gaussian_filter(np.ones(90), 2), 3, 2).shape == (135,)
        pytest.raises(ValueError, signal.resample_poly, np.ones(9), 3, 2, window="flattop").match("window")
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_tiny_arrays_get_scipys_bits():
    rng = np.random.default_rng(41)
    x, z = rng.standard_normal((9, 13)), rng.standard_normal((2, 150)) + 1j * rng.standard_normal((2, 150))
    for mode in "reflect", ["wrap", "mirror"]:
        for name in "gaussian_filter", "gaussian_laplace":
            assert np.array_equal(*(getattr(face, name)(x, 1.3, mode=mode) for face in (ndimage, convolo.ndimage)))
    h = z[0, :20] * 1e-20
    assert np.allclose(convolo.signal.upfirdn(h, z, 1, 3), signal.upfirdn(h, z, 1, 3), 1e-13, 0)


def test_a_small_array_is_filtered_in_place_as_into_another():
    x = np.arange(10000, dtype=np.float32).reshape(100, 100)
    apart = convolo.ndimage.gaussian_filter(x, 1)
    assert np.array_equal(convolo.ndimage.gaussian_filter(x, 1, output=x), apart)


def test_half_floats_are_refused_where_scipy_refuses_them():
    with pytest.raises(RuntimeError, match="float16"):
        convolo.ndimage.gaussian_filter(np.ones(5, np.float16), 1)
