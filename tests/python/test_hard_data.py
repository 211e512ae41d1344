"""Fill values, masks, empty regions and NaN through the Python faces, against sums taken tap by tap."""

import numpy as np
import pytest

import convolo
from convolo import ndimage, signal


def disc(radius):
    inside = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    return inside / inside.sum()


def direct(x, w):
    """As scipy.ndimage.convolve computes it: in double precision, without the zero weights."""
    padded, total = np.pad(x.astype(np.float64), len(w) // 2, "symmetric"), np.zeros(x.shape)
    for i, j in zip(*np.flip(w).nonzero(), strict=True):
        total += padded[i : i + x.shape[0], j : j + x.shape[1]] * np.flip(w)[i, j]
    return total


@pytest.mark.parametrize(("dtype", "fill"), [("f4", 1e20), ("f4", -3.4e38), ("f8", 9.97e36)])
@pytest.mark.parametrize("side", [1, 60])
@pytest.mark.parametrize("radius", [4, 12])
def test_a_fill_value_reaches_only_the_pixels_that_the_disc_carries_it_to(dtype, fill, side, radius):
    x = np.full((256, 256), 100, dtype)
    x[90 : 90 + side, 120 : 120 + side] = fill
    np.testing.assert_allclose(ndimage.convolve(x, disc(radius)), direct(x, disc(radius)), rtol=2e-7)


@pytest.mark.parametrize("convolve", [ndimage.convolve, signal.convolve, signal.fftconvolve])
def test_one_point_on_zeros_gives_the_disc_and_exact_zeros(convolve):
    x = np.zeros((256, 256))
    x[100, 130] = 1
    y = convolve(x, disc(15))
    assert (np.count_nonzero(y > 0), np.count_nonzero(y < 0)) == (709, 0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("w", [np.ones((9, 9)), np.sign(disc(12)), np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])])
def test_masks_are_counted_in_whole_numbers(dtype, w):
    x = np.random.default_rng(1).integers(0, 2, (256, 256)).astype(dtype)
    want, edge = direct(x, w), len(w) // 2
    np.testing.assert_array_equal(ndimage.convolve(x, w), want)
    np.testing.assert_array_equal(signal.convolve(x, w.astype(dtype), "valid"), want[edge:-edge, edge:-edge])


def test_small_changes_on_a_large_offset_keep_their_digits():
    x = (101325 + 0.05 * np.random.default_rng(2).standard_normal((256, 256))).astype("f4")
    w = -disc(7)
    w[7, 7] += 1
    want = direct(x, w)
    assert np.linalg.norm(ndimage.convolve(x, w) - want) < 4e-8 * np.linalg.norm(want)


@pytest.mark.parametrize("convolve", [ndimage.convolve, signal.convolve, signal.fftconvolve, signal.oaconvolve])
@pytest.mark.parametrize("stars", [30, 3000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_blurred_stars_are_never_negative(convolve, stars, dtype):
    rng = np.random.default_rng(3)
    x = np.zeros((256, 256), dtype)
    x.flat[rng.integers(x.size // 2, size=stars)] = rng.lognormal(5, 2, stars)
    psf = np.exp(-(np.hypot(*np.ogrid[-15:16, -15:16]) ** 2.5) / 20).astype(dtype)
    assert convolve(x, psf).min() == 0


def test_non_finite_values_in_both_inputs_stay_local():
    a = np.array([1, 2, 3, np.nan, 5, 6, 7])
    np.testing.assert_array_equal(signal.correlate(a, a), [7, 20, 38, *[np.nan] * 7, 38, 20, 7])
    b, c = np.array([1, np.inf, 2, 3, 4, 5, 6.5]), np.array([-1, -np.inf, 2])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(signal.convolve(b, c), np.convolve(b, c))


def test_one_nan_under_a_long_filter_spoils_just_its_windows():
    rng = np.random.default_rng(4)
    x, h = rng.standard_normal(400_000).astype("f4"), rng.standard_normal(96_000).astype("f4")
    x[123_456] = np.nan
    np.testing.assert_array_equal(np.isnan(signal.fftconvolve(x, h)).nonzero()[0], 123_456 + np.arange(96_000))


def test_a_positive_kernel_keeps_the_sign_of_an_infinite_region():
    x = np.random.default_rng(5).random((1, 1, 200, 200))
    x[..., 50:120, 50:120] = -np.inf
    y = convolo.conv(x, 1 + disc(12)[None, None], algorithm="fft")[0, 0]
    assert (y[26:120, 26:120] == -np.inf).all()
    assert np.isfinite(y).sum() == y.size - 94**2
