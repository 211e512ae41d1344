"""convolo.fft against scipy.fft."""

import functools
import inspect
import itertools
import pickle

import numpy as np
import pytest

import convolo

scipy_fft = pytest.importorskip("scipy.fft")

NAMES = ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn", "dctn", "idstn"]


def noise(name, shape, dtype=np.float64):
    rng = np.random.default_rng(3)
    x = rng.standard_normal(shape).astype(dtype)
    return x if name.startswith(("rfft", "ihfft")) else x + 1j * rng.standard_normal(shape).astype(dtype)


def assert_as_scipy(name, x, *arguments, options=None, **keywords):
    before = np.array(x)
    got = getattr(convolo.fft, name)(x, *arguments, **keywords, **(options or {}))
    right = getattr(scipy_fft, name)(x, *arguments, **keywords)
    assert (got.shape, got.dtype) == (right.shape, right.dtype)
    assert np.linalg.norm(got - right) <= 20 * np.finfo(got.dtype).eps * np.linalg.norm(right)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"axes": 1},
        {"axes": (-1, 0)},
        {"axes": (2, 1), "s": (7, 20)},
        {"s": (-1, 128)},
        {"s": 1, "axes": 0},
        {"s": (4, 1)},
        {"norm": "ortho"},
        {"norm": "forward", "axes": [2]},
        {"workers": -1, "overwrite_x": False},
    ],
)
def test_arguments_mean_what_they_do_in_scipy(name, dtype, keywords):
    assert_as_scipy(name, noise(name, (6, 15, 64), dtype), **keywords)


@pytest.mark.parametrize("name", NAMES)
def test_views_of_any_strides_are_transformed(name):
    x = noise(name, (12, 9, 40))
    swapped = x.astype(x.dtype.newbyteorder())
    for view in x.T, x[::-2, :, 1::3], np.broadcast_to(x[:1, :, :1], x.shape), x.real, swapped, x[:, None, 3]:
        assert_as_scipy(name, view)
        assert_as_scipy(name, view, axes=0)


@pytest.mark.parametrize("name", NAMES)
def test_integers_halves_lists_and_empty_batches_are_taken(name):
    for x in [[1, 2, 3], [4, 5, 7]], np.arange(8, dtype=np.float16), np.ones((3, 4), bool):
        assert_as_scipy(name, x)
    assert_as_scipy(name, np.ones((0, 8)), axes=1)


@pytest.mark.parametrize("name", [name for name in convolo.fft.__all__ if not name.endswith("_len")])
def test_each_function_has_scipys_parameters_and_repeats_itself(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (convolo.fft, scipy_fft))
    assert [(p.name, p.default) for p in ours.values()][:-1] == [(p.name, p.default) for p in theirs.values()]
    assert pickle.loads(pickle.dumps(getattr(convolo.fft, name))) is getattr(convolo.fft, name)
    x = noise(name, (5, 18, 7))
    for factor in 1, 2:  # the second call finds the plan by its shortcut
        assert_as_scipy(name, factor * x)
        assert_as_scipy(name, factor * x, norm="ortho", **({"n": 23, "axis": 1} if "n" in theirs else {"s": (4, 9)}))


@pytest.mark.parametrize("name", ["dctn", "idctn", "dstn", "idstn"])
@pytest.mark.parametrize("type", [1, 2, 3, 4])
def test_cosine_and_sine_transforms_take_every_norm(name, type):
    x = noise("rfftn", (6, 37))
    for norm, orthogonalize in itertools.product([None, "ortho", "forward"], [None, True, False]):
        assert_as_scipy(name, x, type, norm=norm, orthogonalize=orthogonalize)


@pytest.mark.parametrize("name", ["fftn", "ifftn"])
def test_a_large_real_arrays_spectrum_is_mirrored(name):
    x = noise("rfftn", (21, 20, 23))
    for axes in None, 1, (2, 0), (0, 1):
        assert_as_scipy(name, x, axes=axes)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="long double is no wider than double")
@pytest.mark.parametrize("name", ["fftn", "rfftn", "dctn"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errors_are_within_twice_fftws(name, dtype):
    for n, count in itertools.product([13, 29, 69, 95, 243, 251, 1021, 4096, 5003, 5005], [1, 16]):
        x = noise("fftn" if name == "fftn" else "rfftn", (max(count, 3000 // n), n), dtype)
        right = getattr(scipy_fft, name)(x.astype(np.result_type(x, np.longdouble)), axes=1)
        transform = functools.partial(getattr(convolo.fft, name), axes=-1)
        try:
            theirs = transform(x, algorithm="fftw")
        except ValueError:
            pytest.skip("this build has no FFTW")
        ours = transform(x, algorithm="sweeps") if count > 1 else [transform(row, algorithm="sweeps") for row in x]
        assert np.linalg.norm(ours - right) <= 2 * np.linalg.norm(theirs - right), n


@pytest.mark.parametrize(("name", "n"), [("fftn", 5 << 20), ("rfftn", 3**11), ("irfftn", 1 << 18), ("ifftn", 100_003)])
def test_long_transforms_are_right_on_two_threads(name, n):
    assert_as_scipy(name, noise(name, n, np.float32), options={"threads": 2, "algorithm": "sweeps"})


def test_lengths_that_do_not_repeat_leave_few_plans():
    convolo.clear_cache()
    for n in range(700, 730):
        convolo.fft.fft(np.ones(n, complex))
    assert len(convolo._binding.transform._plans) + len(convolo._binding.transform._newest_plans) <= 4


def test_fast_lengths_are_scipys():
    for target, real in itertools.product([0, 1, 13, 1021, 5003, 2**40 + 1], [False, True]):
        assert convolo.fft.next_fast_len(target, real) == scipy_fft.next_fast_len(target, real)
    assert [convolo.fft.prev_fast_len(1021, real) for real in (False, True)] == [1008, 1000]


def test_it_is_a_back_end_that_passes_on_what_it_lacks():
    x = noise("rfftn", 12)
    with scipy_fft.set_backend(convolo.fft, only=True):
        got = [scipy_fft.dct(x, 3, None, -1, "ortho", False, None), scipy_fft.rfft(x=x), scipy_fft.ifft(list(x), 5)]
        with pytest.raises(NotImplementedError):
            scipy_fft.fft(x.astype(np.longdouble))
    right = [scipy_fft.dct(x, 3, norm="ortho"), scipy_fft.rfft(x), scipy_fft.ifft(x, 5)]
    np.testing.assert_allclose(np.concatenate(got), np.concatenate(right), atol=1e-14)
    hankel = scipy_fft.fht(x, 0.1, 0.5)
    with scipy_fft.set_backend(convolo.fft):
        np.testing.assert_allclose(scipy_fft.fht(x, 0.1, 0.5), hankel, atol=1e-13)
        assert scipy_fft.fft(x.astype(np.longdouble)).dtype == np.clongdouble


def test_no_axes_leave_the_values_alone():
    assert convolo.fft.fftn(np.float32(3)) == 3
    np.testing.assert_array_equal(convolo.fft.ifftn([1, 2], axes=()), [1, 2])


@pytest.mark.parametrize(
    "algorithm", ["sweeps", "sweeps_repacked", "lanes", "lanes_in_rows", "four_step", "bluestein", "rader"]
)
def test_each_cpu_algorithm_can_be_asked_for(algorithm):
    assert_as_scipy("rfftn", noise("rfftn", (17, 256)), options={"algorithm": algorithm})


def test_a_measured_choice_is_found_in_its_tuning_file(tmp_path):
    x, tuning = noise("fftn", (40, 32)), tmp_path / "tuning.json"
    assert_as_scipy("fftn", x, axes=0, options={"effort": "measure", "time_limit": 0.2, "tuning": tuning})
    assert "fft forward f64 dims=40:32:32" in tuning.read_text()
    assert_as_scipy("fftn", x, axes=0, options={"effort": "stored_only", "tuning": tuning})
    with pytest.raises(convolo.NotFoundError):
        convolo.fft.fftn(x, axes=1, effort="stored_only", tuning=tuning)


@pytest.mark.parametrize(
    ("name", "x", "keywords", "words"),
    [
        ("fftn", np.ones((2, 3)), {"axes": (0, -2)}, "axes is"),
        ("fftn", np.ones((2, 3)), {"axes": 2}, "axes is 2"),
        ("fftn", np.ones((2, 3)), {"s": (1, 2, 3)}, "only 2 axes"),
        ("fftn", np.ones((2, 3)), {"s": (1, 2), "axes": 0}, "one length"),
        ("fftn", np.ones(3), {"s": 2.5}, "integer"),
        ("fftn", np.ones(0), {}, "at least 1"),
        ("fftn", np.ones(3), {"norm": "unit"}, "norm is 'unit'"),
        ("fftn", np.ones(3), {"workers": 0}, "workers is 0"),
        ("fftn", np.ones(3), {"algorithm": "gemm"}, "one of fftw"),
        ("fftn", np.ones(3), {"algorithm": "lanes"}, "no batch"),
        ("fftn", ["a"], {}, "numbers"),
        ("rfftn", np.ones(3, complex), {}, "must be real"),
        ("fft", np.ones(3), {"n": -1}, "n is -1"),
        ("dct", np.ones(3), {"type": 5}, "type is 5"),
        ("dct", np.ones(1), {"type": 1}, "at least 2"),
        ("rfftn", np.ones(3), {"axes": ()}, "at least one axis"),
    ],
)
def test_bad_arguments_are_named(name, x, keywords, words):
    with pytest.raises(ValueError, match=words):
        getattr(convolo.fft, name)(x, **keywords)
