"""Function: layouts other than the planned one, new weights, ports and files."""

import concurrent.futures
import copy
import pickle
import pickletools

import numpy as np
import pytest
from support import LAYOUTS, assert_close, channels_last, draw, reference

import convolo

RNG = np.random.default_rng(0)
X, W, BIAS = draw(RNG, (2, 3, 9, 8)), draw(RNG, (4, 3, 3, 3)), draw(RNG, 4)
GEOMETRY = {"padding": 1, "mode": "reflect"}
Y = reference(X, W, BIAS, **GEOMETRY)


@pytest.fixture
def function():
    return convolo.Function(X, W, BIAS, **GEOMETRY)


@pytest.mark.parametrize("planned", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_any_layout_runs_whichever_was_planned(planned, dtype):
    x, blank = X.astype(dtype), np.ones(Y.shape, dtype)
    f = convolo.Function(LAYOUTS[planned](x), W, BIAS, out=LAYOUTS[planned](blank), beta=3, **GEOMETRY)
    for name, lay in 2 * list(LAYOUTS.items()):  # a layout's second call may take the short path
        out = lay(blank)
        assert f(lay(x), out=out) is out
        assert_close(out, Y + 3, name)


def test_a_broadcast_array_can_stand_for_the_shape():
    f = convolo.Function(np.broadcast_to(np.float32(0), X.shape), W, BIAS, **GEOMETRY)
    assert_close(f(X), Y)


def test_planning_leaves_the_arrays_alone_and_copies_the_weights():
    x, w, bias, out = X.copy(), W.copy(), BIAS.copy(), np.full(Y.shape, 7, "f4")
    f = convolo.Function(x, w, bias, out=out, effort="measure", time_limit=0.05, **GEOMETRY)
    assert (out == 7).all()
    w[...] = bias[...] = 0
    assert_close(f(x), Y)


def test_each_call_returns_a_new_array(function):
    first = function(X)
    function(2 * X)
    assert_close(first, Y)


def test_narrower_types_are_converted_and_wider_ones_refused(function):
    pixels = RNG.integers(0, 256, X.shape, np.uint8)
    assert_close(function(pixels), reference(pixels, W, BIAS, **GEOMETRY))
    with pytest.raises(ValueError, match="float64"):
        function(X.astype("f8"))


def test_a_pickle_names_only_what_later_releases_keep():
    """A pickle is a stored file, so it must hold no private class that could move or gain a field."""
    for pickled in convolo.Function(X.astype("u1"), W), convolo.Stream(W[0, 0, 0]):
        names = {name for op, name, _ in pickletools.genops(pickle.dumps(pickled, 2)) if op.name == "GLOBAL"}
        own = {name for name in names if name.startswith("convolo")}
        assert own in ({"convolo._function Function"}, {"convolo._stream Stream"})


def test_bad_arrays_are_refused(function):
    read_only = np.zeros(Y.shape, "f4")
    read_only.flags.writeable = False
    memory = np.zeros(Y.size, "f4")
    function(X)
    for x, out, message in [
        (X[:1], None, "x has shape"),
        (X, np.empty((2, 4, 9, 9), "f4"), "out has shape"),
        (X, np.empty(Y.shape, "i4"), "out has type"),
        (X, read_only, "read-only"),
        (memory[: X.size].reshape(X.shape), memory.reshape(Y.shape), "overlap"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(x, out=out)
    assert not read_only.any()


def test_new_weights_need_no_new_plan(function):
    function.set_weights(np.asfortranarray(2 * W), BIAS)
    assert_close(function(X), reference(X, 2 * W, BIAS, **GEOMETRY))
    with pytest.raises(ValueError, match="w has shape"):
        function.set_weights(W[:2], BIAS)


def test_a_transposed_function_equals_conv_transpose():
    w, keywords = W.swapaxes(0, 1), {"stride": 2, "output_padding": (1, 0), **GEOMETRY}
    f = convolo.Function(X, w, BIAS, transposed=True, **keywords)
    assert_close(f(X), convolo.conv_transpose(X, w, BIAS, **keywords))


def test_threads_share_a_function(function):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(function, [X] * 64))
    assert all(np.array_equal(result, results[0]) for result in results)
    assert_close(results[0], Y)


def test_ports_describe_the_arrays_and_bind_them_by_name(function):
    x, y = function.ports.values()
    assert (x.name, x.direction, x.dtype, x.shape, x.strides) == ("x", "input", X.dtype, X.shape, X.strides)
    assert (y.name, y.direction, y.shape) == ("y", "output", Y.shape)
    out = np.empty(y.shape, y.dtype)
    function.run(y=out, x=X)
    assert_close(out, Y)
    with pytest.raises(ValueError, match="image"):
        function.run(image=X, y=out)


def test_a_saved_function_loads_and_gives_the_same_bits(tmp_path):
    f = convolo.Function(channels_last(X), W, BIAS, **GEOMETRY)
    f.save(tmp_path / "é.cvl")
    copies = convolo.Function.load(tmp_path / "é.cvl"), pickle.loads(pickle.dumps(f)), copy.deepcopy(f)
    for loaded in *copies, convolo.Function.from_bytes(f.to_bytes()):
        assert (loaded.algorithm, loaded.ports) == (f.algorithm, f.ports)
        np.testing.assert_array_equal(loaded(X), f(X))


def test_a_loaded_function_with_beta_still_needs_out():
    loaded = copy.copy(convolo.Function(X, W, BIAS, beta=1, **GEOMETRY))
    assert_close(loaded(X, out=np.ones(Y.shape, "f4")), Y + 1)
    with pytest.raises(ValueError, match="needs `out`"):
        loaded(X)


def test_errors_about_a_file_name_it(function, tmp_path):
    (tmp_path / "cut.cvl").write_bytes(function.to_bytes()[:-5])
    with pytest.raises(ValueError, match=r"cut\.cvl"):
        convolo.Function.load(tmp_path / "cut.cvl")
    with pytest.raises(FileNotFoundError, match=r"absent\.cvl"):
        convolo.Function.load(tmp_path / "absent.cvl")
    with pytest.raises(OSError, match="nowhere"):
        function.save(tmp_path / "nowhere" / "f.cvl")


def test_a_tuning_file_keeps_a_measured_choice(tmp_path):
    keywords = {"tuning": tmp_path / "tuning", "threads": 1, **GEOMETRY}
    with pytest.raises(convolo.NotFoundError):
        convolo.Function(X, W, effort="stored_only", **keywords)
    measured = convolo.Function(X, W, effort="measure", time_limit=0.05, **keywords)
    keywords["tuning"] = keywords["tuning"].rename(tmp_path / "moved")
    assert convolo.Function(X, W, effort="stored_only", **keywords).algorithm == measured.algorithm


def test_the_processs_own_tuning_is_saved_and_loaded(tmp_path):
    x, w = np.ones((1, 1, 777), "f4"), np.ones((1, 1, 13), "f4")
    here = convolo.Function(x, w, effort="measure", time_limit=0.05)
    convolo.save_tuning(tmp_path / "here")
    assert convolo.Function(x, w, effort="stored_only", tuning=tmp_path / "here").algorithm == here.algorithm
    there = convolo.Function(x, w, stride=2, effort="measure", time_limit=0.05, tuning=tmp_path / "there")
    convolo.load_tuning(tmp_path / "there")
    assert convolo.Function(x, w, stride=2, effort="stored_only").algorithm == there.algorithm


@pytest.mark.parametrize("transposed", [False, True])
def test_reshaped_functions_share_their_weights(transposed):
    rng, keywords = np.random.default_rng(19), {"padding": "same", "mode": "reflect", "activation": "silu"}
    w, bias, scale = (rng.standard_normal(shape, np.float32) for shape in ((32, 32, 3, 3), 32, 32))
    reference = convolo.conv_transpose if transposed else convolo.conv
    first = rng.standard_normal((1, 32, 24, 24), np.float32)
    f = convolo.Function(first, w, bias, scale=scale, transposed=transposed, **keywords)
    for source in f, pickle.loads(pickle.dumps(f)):
        held = source.weight_bytes
        for shape in (2, 32, 24, 24), (1, 32, 31, 20):
            x = rng.standard_normal(shape, np.float32)
            g = source.reshaped(x)
            assert_close(g(x), reference(x, w, bias, scale=scale, **keywords))
            assert transposed or g.weight_bytes == held
    g.set_weights(-w, bias)
    assert_close(g(x), reference(x, -w, bias, scale=scale, **keywords))
    assert_close(source(first), f(first))
    with pytest.raises(ValueError, match="channels"):
        f.reshaped(x[:, :5])


def test_a_reshaped_function_takes_other_layouts_types_and_residuals():
    rng = np.random.default_rng(20)
    w, x = rng.standard_normal((3, 3, 5), np.float32), rng.integers(0, 256, (2, 50, 3), np.uint8).transpose(0, 2, 1)
    f = convolo.Function(x[:1, :, :9].copy(), w, residual=np.zeros((1, 3, 5), np.float32))
    out, residual = np.zeros((2, 3, 92), np.float32)[..., ::2], rng.standard_normal((2, 3, 46), np.float32)
    g = f.reshaped(x, out=out, residual=residual)
    assert (g.ports["x"].strides, g.ports["y"].strides) == (x.strides, out.strides)
    assert_close(g(x, out=out), convolo.conv(x, w, residual=residual))
    halves = x / np.float32(2)
    assert_close(g(halves), convolo.conv(halves, w, residual=residual))
