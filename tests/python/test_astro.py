"""convolo.astro against astropy."""

import inspect
import subprocess
import sys
import warnings

import numpy as np
import pytest

from convolo import astro

convolution = pytest.importorskip("astropy.convolution")
nddata, units = pytest.importorskip("astropy.nddata"), pytest.importorskip("astropy.units")

NAMES = ["convolve", "convolve_fft"]


def pick(rng, values):
    return values[rng.integers(len(values))]


def outcome(module, name, arguments, keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = getattr(module, name)(*arguments, **keywords)
    return result, [warning.category for warning in caught if "Astropy" in warning.category.__name__]


def assert_same(name, *arguments, **keywords):
    """The same values, kind and warnings, or an error from both."""
    note = f"{name} {[np.shape(a) for a in arguments]} {keywords}"
    try:
        want, their_warnings = outcome(convolution, name, arguments, keywords)
    except Exception as error:
        with pytest.raises(type(error)):
            outcome(astro, name, arguments, keywords)
        return
    got, our_warnings = outcome(astro, name, arguments, keywords)
    assert (type(got), getattr(got, "unit", None)) == (type(want), getattr(want, "unit", None)), note
    assert our_warnings == their_warnings, note
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), note
    tolerance = 1000 * float(np.finfo(want.dtype).eps) if np.finfo(want.dtype).bits < 64 else 1e-10
    largest = abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest, err_msg=note)


def random_call(rng, taps):
    rank = rng.integers(1, 4)
    shape = rng.integers(1, [200, 40, 12][rank - 1], rank)
    array = (100 * rng.random(shape)).astype(pick(rng, ["f8", "f8", "f4", ">f4", "i2"]))
    if array.dtype.kind == "f":
        array[rng.random(shape) < pick(rng, [0, 0.05])] = np.nan
    kernel = rng.random([pick(rng, taps) for _ in shape]) + 0.1
    keywords = {
        "boundary": pick(rng, ["fill", "fill", "wrap", "extend", None]),
        "fill_value": pick(rng, [0, 0, 7.5, np.nan]),
        "nan_treatment": pick(rng, ["interpolate", "interpolate", "fill"]),
        "normalize_kernel": pick(rng, [True, False]),
        "mask": pick(rng, [None, None, rng.random(shape) < 0.1]),
        "preserve_nan": pick(rng, [True, False]),
    }
    return array, kernel, keywords


@pytest.mark.parametrize("name", NAMES)
def test_signatures_are_astropys(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (astro, convolution))
    assert [(key, p.default) for key, p in ours.items()] == [(key, p.default) for key, p in theirs.items()]


def test_random_convolve():
    rng = np.random.default_rng(171)
    for _ in range(400):
        array, kernel, keywords = random_call(rng, [1, 3, 3, 5, 9, 15])
        assert_same("convolve", array, kernel, **keywords)


def test_random_convolve_fft():
    rng = np.random.default_rng(172)
    for _ in range(400):
        array, kernel, keywords = random_call(rng, [1, 2, 3, 4, 5, 9, 14])
        # Without a limit, astropy's round-off decides what a window with nothing valid gives.
        keywords["min_wt"] = pick(rng, [1e-6, 0.6137] + [0] * (kernel.size > 20 and min(array.shape) > 3))
        more = {"crop": False, "return_fft": True, "fft_pad": False, "psf_pad": False, "dealias": True}
        keywords |= {key: value for key, value in (more | {"normalize_kernel": np.max}).items() if rng.random() < 0.2}
        assert_same("convolve_fft", array, kernel, **keywords)


@pytest.mark.parametrize("name", NAMES)
def test_astropys_own_kinds_of_array(name):
    rng = np.random.default_rng(173)
    data, hidden = rng.random((20, 24)), rng.random((20, 24)) < 0.1
    gaussian, box = convolution.Gaussian2DKernel(1.5), convolution.Box2DKernel(3)
    arrays = [
        data.tolist(),
        data * units.Jy,
        data.astype("f4") * units.K,
        np.ma.array(data, mask=hidden),
        np.ma.array((data * 9).astype(int), mask=hidden),
        data > 0.5,
        data.astype(np.longdouble),
        nddata.NDData(data, mask=hidden),
        nddata.CCDData(data, unit="adu"),
        box,
    ]
    for array in arrays:
        for kernel in (
            gaussian,
            gaussian.array.tolist(),
            np.ma.array(box.array),
            np.ma.masked_greater(data[:3, :3], 0),
        ):
            assert_same(name, array, kernel)
    assert_same(name, convolution.Gaussian1DKernel(2), convolution.Box1DKernel(3))


def test_a_hole_wider_than_the_kernel():
    sky = 1e5 + np.random.default_rng(174).random((200, 200))
    sky[50:120, 60:150] = np.nan
    kernel, empty = convolution.Gaussian2DKernel(2.5), np.zeros(sky.shape, bool)
    empty[60:110, 70:140] = True
    assert_same("convolve", sky, kernel, boundary="extend")
    with pytest.warns(UserWarning, match="NaN values detected"):
        assert np.array_equal(np.isnan(astro.convolve(sky, kernel)), empty)
    for min_wt, inside in ((0, 0), (1e-12, np.nan)):
        result = astro.convolve_fft(sky, kernel, "wrap", min_wt=min_wt)
        np.testing.assert_array_equal(result[empty], inside)
        assert abs(result[~empty] - 1e5 - 0.5).max() <= 0.5


def test_awkward_kernels_and_samples():
    data = np.array([1, np.nan, 5, np.nan, 2, 3, 4, 8, 1, 2])
    for name in NAMES:
        for kernel in ([1, -2, 1], [1, 1], [[1]], [0.001], [-1, 4, -1], [3, 1, -1.5]):
            for treatment in ("interpolate", "fill"):
                assert_same(name, data, kernel, nan_treatment=treatment, normalize_kernel=False)
                assert_same(name, data[4:], kernel, nan_treatment=treatment)
        assert_same(name, np.r_[data, np.inf, data], [1, 2, 3, 2, 1])
    assert_same("convolve", data, [1, 0, 1])
    assert_same("convolve_fft", data, [1, np.nan, 1, 1, 1])
    assert_same("convolve_fft", data, [1, 2, 1], complex_dtype=np.complex64)


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("boundary", {"boundary": "mirror"}),
        ("nan_treatment", {"nan_treatment": "drop"}),
        ("fill_value", {"fill_value": "0"}),
        ("mask", {"mask": [1, 0]}),
        ("fftn", {"fftn": np.fft.fft}),
        ("complex_dtype", {"complex_dtype": float}),
        ("normalize_kernel", {"normalize_kernel": "peak"}),
        ("array has type", {"array": np.ones(5, complex)}),
    ],
)
def test_errors_name_the_argument(words, keywords):
    with pytest.raises((ValueError, TypeError), match=words):
        astro.convolve_fft(**{"array": np.ones(5), "kernel": np.ones(3)} | keywords)


def test_neither_face_imports_its_original():
    code = """
import sys, convolo
convolo.astro.convolve([1, float("nan"), 3], [1, 1, 1]), convolo.cv.blur([[1.0, 2]], (3, 3))
assert not {"astropy", "cv2", "scipy"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
