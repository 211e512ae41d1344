"""convolo.cv against OpenCV, which gives the exact value when it is handed float64."""

import inspect
import re

import numpy as np
import pytest

from convolo import cv

cv2 = pytest.importorskip("cv2")

BORDERS = [cv.BORDER_CONSTANT, cv.BORDER_REPLICATE, cv.BORDER_REFLECT, cv.BORDER_DEFAULT]
DEPTHS = {"u1": [-1, cv.CV_16S, cv.CV_32F], "u2": [-1, cv.CV_32F], "i2": [-1, cv.CV_64F], "f4": [-1], "f8": [-1]}
FUNCTIONS = [name for name in cv.__all__ if inspect.isfunction(getattr(cv, name))]


def pick(rng, values):
    return values[rng.integers(len(values))]


def picture(rng, dtype, shape=None):
    shape = shape or (*rng.integers(1, 70, 2), *pick(rng, [(), (), (1,), (2,), (3,), (4,), (5,)]))
    limits = np.iinfo(dtype) if np.dtype(dtype).kind != "f" else np.iinfo("i1")
    return rng.uniform(limits.min, limits.max + 1, shape).astype(dtype)


def random_call(name, rng, dtype):
    """The keywords, and a bound on the sum of the weights' sizes."""
    size = tuple(int(n) for n in rng.integers(1, pick(rng, [6, 20]), 2))
    anchor = pick(rng, [(-1, -1), tuple(int(rng.integers(n)) for n in size)])
    depth, delta = pick(rng, DEPTHS[dtype]), pick(rng, [0, 0, 12.5])

    def weights(*shape):
        return pick(rng, [rng.random(shape) / np.prod(shape), rng.integers(-3, 4, shape)]).astype("f4")

    if name == "filter2D":
        kernel = weights(*size[::-1])
        return {"ddepth": depth, "kernel": kernel, "anchor": anchor, "delta": delta}, abs(kernel).sum()
    if name == "sepFilter2D":
        x, y = weights(size[0]), weights(1, size[1])
        keywords = {"ddepth": depth, "kernelX": x, "kernelY": y, "anchor": anchor, "delta": delta}
        return keywords, abs(x).sum() * abs(y).sum()
    if name == "GaussianBlur":
        sigmas = pick(rng, [(0, 0), (1.3, 0), (0.7, 2.5), (0, 2)])
        return {"ksize": (size[0] | 1, size[1] | 1), "sigmaX": sigmas[0], "sigmaY": sigmas[1]}, 1
    if name == "blur":
        return {"ksize": size, "anchor": anchor}, 1
    if name == "boxFilter":
        normalize = pick(rng, [True, False])
        return {"ddepth": depth, "ksize": size, "anchor": anchor, "normalize": normalize}, 1 if normalize else 400
    if name == "Sobel":
        ksize, scale = pick(rng, [cv.FILTER_SCHARR, 1, 3, 3, 5, 7, 13]), pick(rng, [1, 1, 0.125])
        dx, dy = pick(rng, [(1, 0), (0, 1)] + [(1, 1), (2, 0), (1, 2)] * (ksize > 0))
        keywords = {"ddepth": depth, "dx": dx, "dy": dy, "ksize": ksize, "scale": scale, "delta": delta}
        return keywords, 4 ** max(ksize, 3)
    return {}, 1


def assert_exact(name, src, keywords, gain):
    note = f"{name} {src.dtype} {src.shape} {keywords}"
    got, theirs = getattr(cv, name)(src, **keywords), getattr(cv2, name)(src, **keywords)
    assert (got.dtype, got.shape) == (theirs.dtype, theirs.shape), note
    wide = {key: value.astype("f8") if isinstance(value, np.ndarray) else value for key, value in keywords.items()}
    exact = getattr(cv2, name)(src.astype("f8"), **wide | ({"ddepth": -1} if "ddepth" in wide else {}))
    if got.dtype.kind == "f":
        # OpenCV transforms large kernels, so its own float64 has round-off beside the largest sample.
        bound = (2e-6 if got.dtype == "f4" else 1e-12) * (gain * abs(src.astype("f8")).max() + 12.5)
    else:
        bound, exact = 1, exact.clip(np.iinfo(got.dtype).min, np.iinfo(got.dtype).max)
    assert abs(got - exact).max() <= bound, note


def test_names_signatures_and_constants_are_opencvs():
    for name in FUNCTIONS:
        theirs = re.findall(r"\w+", getattr(cv2, name).__doc__.split(")")[0])[1:]
        assert list(inspect.signature(getattr(cv, name)).parameters)[: len(theirs)] == theirs
    for name in filter(str.isupper, cv.__all__):
        assert getattr(cv2, name, getattr(cv, name)) == getattr(cv, name), name


@pytest.mark.parametrize("dtype", DEPTHS)
@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"matchTemplate"}))
def test_random_filters(name, dtype):
    rng = np.random.default_rng([17, *f"{name}{dtype}".encode()])
    for _ in range(25):
        keywords, gain = random_call(name, rng, dtype)
        border = pick(rng, [*BORDERS[1:4], cv.BORDER_WRAP] if name == "pyrDown" else BORDERS)
        assert_exact(name, picture(rng, dtype), keywords | {"borderType": border}, gain)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_gaussians_size_follows_from_its_sigma_and_the_type(dtype):
    src = picture(np.random.default_rng(1), dtype, (40, 50, 3))
    for sigma in (0.3, 0.75, 1, 2.25, 5):
        side = round(sigma * (6 if dtype == "u1" else 8) + 1) | 1
        got = cv.GaussianBlur(src, (0, 0), sigma)
        assert np.array_equal(got, cv.GaussianBlur(src, (side, side), sigma))
        assert abs(got.astype("f8") - cv2.GaussianBlur(src, (0, 0), sigma)).max() <= (1e-3 if dtype == "f4" else 3)


def test_pyrdown_takes_any_size_that_opencv_does():
    rng = np.random.default_rng(2)
    for rows, columns in [(8, 10), (9, 11)]:
        for size in np.ndindex(2, 2):
            dstsize = columns // 2 + size[0], (rows + 1) // 2 - size[1]
            src = picture(rng, "f4", (rows, columns, 3))
            got = cv.pyrDown(src, dstsize=dstsize)
            assert got.shape == cv2.pyrDown(src, dstsize=dstsize).shape
            # Where the result reaches past the source, OpenCV's own border is not the one that was asked for.
            want = cv2.pyrDown(np.pad(src, ((0, 6), (0, 6), (0, 0)), "reflect"))[: dstsize[1], : dstsize[0]]
            assert abs(got - want).max() < 1e-4


def test_wrapping_is_served_everywhere():
    src, kernel = np.arange(12.0).reshape(3, 4), np.array([[1.0, 0, 0]])
    assert np.array_equal(
        cv.filter2D(src, -1, kernel, borderType=cv.BORDER_WRAP | cv.BORDER_ISOLATED), np.roll(src, 1, 1)
    )


def test_wide_integers_keep_every_count():
    src = np.random.default_rng(3).integers(-(2**30), 2**30, (20, 30)).astype("i4")
    assert_exact("blur", src // 16, {"ksize": (3, 3)}, 1)
    assert np.array_equal(cv.filter2D(src, -1, [[1, -1]], anchor=(0, 0))[:, :-1], src[:, :-1] - src[:, 1:])
    white = np.full((400, 400), 255, "u1")
    assert (cv.boxFilter(white, cv.CV_32S, (333, 333), normalize=False) == 255 * 333**2).all()


@pytest.mark.parametrize("shape", [(30, 40), (30, 40, 1), (30, 40, 3)])
def test_dst_is_written_in_place_and_may_be_the_source(shape):
    src = picture(np.random.default_rng(4), "u1", shape)
    want = cv.GaussianBlur(src, (5, 5), 1).reshape(shape)
    canvas = np.zeros((50, 100, *shape[2:]), "u1")
    for _ in range(2):
        region, same = canvas[5:35, 10:90:2], src.copy()
        assert cv.GaussianBlur(src, (5, 5), 1, region) is region
        assert cv.GaussianBlur(same, (5, 5), 1, dst=same) is same
        assert np.array_equal(same, want) and np.array_equal(region, want) and canvas.sum() == want.sum()
    assert np.array_equal(cv.GaussianBlur(src, (5, 5), 1, 0).reshape(shape), want)
    half = np.empty((15, 20, *shape[2:]), "u1")
    assert cv.pyrDown(src, half) is half and np.array_equal(half.squeeze(), cv.pyrDown(src))


def test_views_vectors_and_changed_kernels():
    rng = np.random.default_rng(5)
    src, kernel = picture(rng, "f4", (30, 40, 3)), rng.random((3, 3))
    for view in (src[::-1, ::2], src[..., ::-1], src.transpose(1, 0, 2), src[..., 1], src[0, :, 0], src.astype(">f4")):
        kernel[1, 1] += 1
        assert np.allclose(cv.filter2D(view, -1, kernel), cv2.filter2D(view.astype("f4"), -1, kernel), atol=1e-3)


@pytest.mark.parametrize("method", range(6))
def test_random_matches(method):
    rng = np.random.default_rng([6, method])
    for _ in range(25):
        dtype, channels = pick(rng, ["u1", "f4"]), pick(rng, [(), (1,), (3,), (4,)])
        size = tuple(rng.integers(3, 25, 2))
        image = picture(rng, dtype, (*(size + rng.integers(0, 80, 2)), *channels))
        templ = picture(rng, dtype, size + channels)
        weights = rng.random(size + pick(rng, [(), channels])).astype("f4")
        mask = pick(rng, [None, None, weights, (weights * 5).astype("u1")])
        got, want = (
            cv.matchTemplate(image, templ, method, mask=mask),
            cv2.matchTemplate(image, templ, method, mask=mask),
        )
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        scale = 1 if method % 2 else templ.size * 128**2
        assert abs(got - want).max() <= 1e-4 * scale, f"{dtype} {image.shape} {size} {mask is None}"


@pytest.mark.parametrize("method", range(6))
def test_flat_regions_and_templates_score_as_in_opencv(method):
    image = np.zeros((40, 60), "u1")
    image[:, 30:] = 200
    for templ in (image[:8, :8], image[:8, 40:48], image[:8, 26:34]):
        got = cv.matchTemplate(image, templ, method)
        assert np.allclose(got, cv2.matchTemplate(image, templ, method), atol=1e-4 if method % 2 else 5)
        assert np.allclose(got, cv.matchTemplate(image, templ, method, mask=np.ones((8, 8), bool)), atol=5)
        assert np.isfinite(cv.matchTemplate(image, templ, method, mask=np.eye(8, dtype="u1"))).all()


def test_a_faint_pattern_is_found_on_a_bright_image():
    faint = np.random.default_rng(7).integers(0, 3, (300, 320))
    want = cv2.matchTemplate(faint.astype("u1"), faint[100:132, 50:82].astype("u1"), cv.TM_CCOEFF_NORMED)
    for image in ((faint + 253).astype("u1"), (faint + 65000).astype("u2"), (faint / 8 + 2e6).astype("f4")):
        image[-1, -1] = 0
        got = cv.matchTemplate(image, image[100:132, 50:82], cv.TM_CCOEFF_NORMED)
        assert abs(got - want).ravel()[:-1].max() < 1e-4
        differences = cv.matchTemplate(image, image[100:132, 50:82], cv.TM_SQDIFF)
        assert np.argwhere(differences <= 0).tolist() == [[100, 50]] and differences.min() == 0


def test_matches_take_views_a_result_and_swapped_arguments():
    image = picture(np.random.default_rng(8), "f4", (40, 50))
    for view in (image[::-1], image[5:, 7:], image.T, image.astype(">f4")):
        templ = view[3:9, 4:11]
        want = cv.matchTemplate(view.astype("f4", "C"), templ.astype("f4", "C"), cv.TM_CCORR_NORMED)
        assert np.array_equal(cv.matchTemplate(templ, view, cv.TM_CCORR_NORMED), want)
        for result in (np.empty_like(want), np.empty_like(want, order="F")):
            assert cv.matchTemplate(view, templ, cv.TM_CCORR_NORMED, result) is result
            assert np.array_equal(result, want)
    want = cv.matchTemplate(image, image[:3, :3], cv.TM_SQDIFF)
    assert np.array_equal(cv.matchTemplate(image, image[:3, :3], cv.TM_SQDIFF, image[:-2, :-2]), want)


GREY, ONES = np.zeros((8, 9), "u1"), np.ones((3, 3), "f4")


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("src has shape", lambda: cv.blur(np.zeros((0, 3)), (3, 3))),
        ("src has shape", lambda: cv.blur(np.zeros((2, 2, 2, 2)), (3, 3))),
        ("src has type", lambda: cv.blur(GREY.astype(complex), (3, 3))),
        ("ksize", lambda: cv.blur(GREY, (0, 3))),
        ("ksize", lambda: cv.blur(GREY, 3)),
        ("ksize", lambda: cv.GaussianBlur(GREY, (4, 3), 1)),
        ("ksize", lambda: cv.GaussianBlur(GREY, (0, 0), 0)),
        ("ksize", lambda: cv.Sobel(GREY, -1, 3, 0)),
        ("dx", lambda: cv.Sobel(GREY, -1, 0, 0)),
        ("sigmaX", lambda: cv.GaussianBlur(GREY, (3, 3), np.nan)),
        ("hint", lambda: cv.GaussianBlur(GREY, (3, 3), 1, hint=7)),
        ("borderType", lambda: cv.blur(GREY, (3, 3), borderType=5)),
        ("anchor", lambda: cv.filter2D(GREY, -1, ONES, anchor=(3, 0))),
        ("ddepth", lambda: cv.filter2D(GREY, None, ONES)),
        ("kernel is", lambda: cv.filter2D(GREY, -1, np.ones((3, 3, 3)))),
        ("kernelX", lambda: cv.sepFilter2D(GREY, -1, ONES, ONES[0])),
        ("dst is float64", lambda: cv.blur(GREY, (3, 3), np.zeros((8, 9)))),
        ("dst is a tuple", lambda: cv.pyrDown(GREY, (4, 4))),
        ("dst is read-only", lambda: cv.blur(GREY, (3, 3), np.broadcast_to(GREY, GREY.shape))),
        ("dstsize", lambda: cv.pyrDown(GREY, dstsize=(9, 4))),
        ("method", lambda: cv.matchTemplate(GREY, GREY, 6)),
        ("templ is", lambda: cv.matchTemplate(GREY, ONES, 0)),
        ("fit in the image", lambda: cv.matchTemplate(GREY, GREY.T, 0)),
        ("mask has shape", lambda: cv.matchTemplate(GREY, GREY, 0, mask=ONES)),
        ("result is", lambda: cv.matchTemplate(GREY, GREY, 0, ONES)),
    ],
)
def test_errors_name_the_argument(words, call):
    with pytest.raises(cv.error, match=words):
        call()
