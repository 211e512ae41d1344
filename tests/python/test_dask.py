"""convolo.dask equals the single-array result, in this process and on a cluster."""

import os

import numpy as np
import pytest
from support import NUMPY_MODES, assert_close, draw, random_problem

import convolo

da = pytest.importorskip("dask.array")


def assert_lazy_result(lazy, want, note=""):
    got = lazy.compute(scheduler="synchronous")
    assert (lazy.shape, lazy.dtype, got.dtype) == (want.shape, want.dtype, want.dtype), note
    assert_close(got, want, note)


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_any_chunking_gives_the_whole_result(mode):
    for seed in range(12):
        x, w, bias, geometry = random_problem(seed, mode)
        if seed % 2:
            geometry["padding"] = ["same", "same_lower", "causal", "full", "valid", "same"][seed // 2]
        chunks = [1, -(-x.shape[1] // 2), *(n // (2 + seed % 2) + 1 for n in x.shape[2:])]
        lazy = convolo.dask.conv(da.from_array(x, chunks), w, bias, flip=True, **geometry)
        assert_lazy_result(lazy, convolo.conv(x, w, bias, flip=True, **geometry), f"seed {seed}")


@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize(("n", "taps"), [(40, 9), (5, 23), (1, 4)])
def test_kernels_may_be_wider_than_a_chunk_or_the_array(mode, n, taps):
    rng = np.random.default_rng(0)
    x, w = draw(rng, (1, 1, n)), draw(rng, (1, 1, taps))
    lazy = convolo.dask.conv(da.from_array(x, 2), w, padding="full", mode=mode)
    assert_lazy_result(lazy, convolo.conv(x, w, padding="full", mode=mode))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["reflect", "constant", "nearest", "mirror", "wrap"])
def test_plain_arrays_take_ndimages_arguments(name, mode):
    rng = np.random.default_rng(1)
    w, keywords = draw(rng, (4, 3)), {"mode": mode, "cval": 1.5, "origin": (1, -1), "axes": (0, 1)}
    for x in draw(rng, (20, 17, 2)), rng.integers(0, 999, (20, 17, 2), np.int16):
        lazy = getattr(convolo.dask, name)(da.from_array(x, (8, 9, 1)), w, **keywords)
        assert_lazy_result(lazy, getattr(convolo.ndimage, name)(x, w, **keywords))


@pytest.mark.parametrize("dtype", ["f8", "u1"])
@pytest.mark.parametrize("mode", ["constant", "mirror", "wrap", ("wrap", "nearest")])
def test_the_separable_filters_equal_those_of_one_array(dtype, mode):
    x = np.random.default_rng(3).integers(0, 256, (41, 30)).astype(dtype)
    calls = [("gaussian_filter", (1, 9), 1), ("uniform_filter", 6), ("sobel", 0, "i2"), ("prewitt",), ("laplace",)]
    calls += [("gaussian_laplace", 1.2), ("gaussian_gradient_magnitude", 0.8)]
    if isinstance(mode, str):
        calls += [("gaussian_filter1d", 2), ("uniform_filter1d", 4, 0), ("convolve1d", [1, 2, 4, 8], 0)]
        calls += [("correlate1d", [0.3, 0.7])]
    for name, *arguments in calls:
        lazy = getattr(convolo.dask, name)(da.from_array(x, (10, 7)), *arguments, mode=mode, cval=9)
        assert_lazy_result(lazy, getattr(convolo.ndimage, name)(x, *arguments, mode=mode, cval=9), name)


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_narrow_types_and_fill_values_pass_through(mode):
    rng = np.random.default_rng(4)
    x, w = rng.integers(0, 256, (1, 2, 31, 26), "u1"), rng.integers(-3, 4, (3, 2, 4, 3))
    keywords = {"padding": "same", "mode": mode, "fill": -7, "stride": (2, 1), "out_dtype": "i2", "activation": "relu"}
    for name, arguments, more in ("conv", [w], {"scale": [1, 2, 3]}), ("separable", [w[0, :, :, 0], (3, 2)], {}):
        lazy = getattr(convolo.dask, name)(da.from_array(x, 9), *arguments, **keywords, **more)
        assert_lazy_result(lazy, getattr(convolo, name)(x, *arguments, **keywords, **more), name)


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_a_corner_of_a_huge_array_needs_only_its_neighbours(mode):
    x = da.ones((1, 1, 200_000, 200_000), chunks=(1, 1, (50, 199_900, 50), (50, 199_900, 50)), dtype="f4")
    x = x.rechunk({2: (50, 50, 199_800, 50, 50), 3: (50, 50, 199_800, 50, 50)})
    y = convolo.dask.conv(x, np.ones((1, 1, 3, 3), "f4"), padding="same", mode=mode)
    assert_lazy_result(y[..., :9, -9:], np.full((1, 1, 9, 9), 9, "f4"))


def test_bad_arguments_fail_before_anything_is_computed():
    x = da.ones((1, 2, 9), chunks=3)
    with pytest.raises(ValueError, match="channels"):
        convolo.dask.conv(x, np.ones((1, 1, 3)))
    for name, value in {"upsample": 2, "residual": np.ones((1, 1, 7)), "beta": 1}.items():
        with pytest.raises(ValueError, match=name):
            convolo.dask.conv(x, np.ones((1, 2, 3)), **{name: value})
    with pytest.raises(ValueError, match="output"):
        convolo.dask.sobel(x, output=np.empty(x.shape))
    with pytest.raises(ValueError, match="unknown size"):
        convolo.dask.convolve(x[x > 0], np.ones(3))


def test_two_worker_processes_share_the_work():
    distributed = pytest.importorskip("distributed")
    rng = np.random.default_rng(2)
    x, w = draw(rng, (1, 2, 90, 80)), draw(rng, (3, 2, 7, 6))
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        for mode in NUMPY_MODES:
            y = convolo.dask.conv(da.from_array(x, (1, 2, 30, 27)), w, padding="same", mode=mode)
            assert_close(y.compute(), convolo.conv(x, w, padding="same", mode=mode), mode)
        plans_by_process = dict(client.run(lambda: (os.getpid(), len(convolo._binding.native.plans))).values())
    assert len(plans_by_process.keys() - {os.getpid()}) == 2
    assert all(plans_by_process.values())
