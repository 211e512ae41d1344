"""convolo.Stream against numpy.convolve."""

import copy
import pickle

import numpy as np
import pytest

import convolo

rng = np.random.default_rng(4)


def noise(shape, dtype):
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else 9 * x).astype(dtype)


def streamed(stream, x):
    cuts = np.sort(rng.integers(0, len(x), 30))
    chunks = np.split(x, np.concatenate([[0], cuts, cuts[-1:]]))
    return np.concatenate([*map(stream.process, chunks), stream.flush()])


def assert_close(got, right):
    assert got.shape == right.shape
    assert np.linalg.norm(got - right) <= 40 * np.finfo(got.dtype).eps * np.linalg.norm(right)


@pytest.mark.parametrize("taps", [1, 9, 2000])
@pytest.mark.parametrize(
    ("x_type", "h_type"),
    [("f4", "f4"), ("f8", "f4"), ("f4", "f8"), ("c8", "f4"), ("f4", "c8"), ("c16", "c16"), ("i2", "f4"), (">f8", "i8")],
)
def test_any_chunking_gives_numpys_result_in_numpys_type(taps, x_type, h_type):
    x, h = noise(6000, x_type)[::2], noise(taps, h_type) + 1
    got = streamed(convolo.Stream(h), x)
    assert got.dtype == np.result_type(x, h)
    assert_close(got, np.convolve(x.astype(complex), h))


def test_a_matrix_mixes_the_channels_of_each_group_and_decimates():
    x, h = noise((1500, 4), "f8"), noise((6, 2, 700), "f8")
    right = [sum(np.convolve(x[:, o // 3 * 2 + i], h[o, i]) for i in range(2))[::3] for o in range(6)]
    assert_close(
        streamed(convolo.Stream(h, groups=2, decimation=3, block=64), np.asfortranarray(x)), np.stack(right, 1)
    )


def test_flush_and_reset_start_afresh():
    stream = convolo.Stream([1, 0, 0, 0, 0, 0, 0, 0, 5])
    assert (stream.latency, stream.algorithm, stream.flush().size) == (0, "direct 9", 0)
    for _ in range(2):
        parts = [stream.process([1]), stream.process([]), stream.process([2, 3]), stream.flush()]
        assert np.concatenate(parts).tolist() == [1, 2, 3, 0, 0, 0, 0, 0, 5, 10, 15]
        stream.process([7j])
        stream.reset()


def test_the_taps_are_copied():
    h = np.ones(2, np.float32)
    stream = convolo.Stream(h)
    h[:] = 0
    assert stream.process([1.0, 2.0]).tolist() == [1, 3]


def test_a_given_type_holds_and_no_imaginary_part_is_dropped():
    stream = convolo.Stream(np.ones(2), dtype=np.float32)
    assert stream.process([1.0]).dtype == np.float32
    with pytest.raises(ValueError, match="complex dtype"):
        stream.process([1j])
    assert stream.process([2.0]).tolist() == [3]
    with pytest.raises(ValueError, match="h is complex"):
        convolo.Stream([1j], dtype=float)


@pytest.mark.parametrize(
    ("h", "keywords", "chunk", "words"),
    [
        ([], {}, [], "h has shape"),
        (np.ones((2, 3)), {}, [], "h has shape"),
        ([1], {"decimation": 0}, [], "decimation is 0"),
        ([1], {"groups": 2}, [], "groups is 2"),
        ([1], {"block": 1.5}, [], "block is 1.5"),
        ([1], {}, 3, r"must be \(frames,\)"),
        ([1], {}, ["a"], "numbers"),
        (np.ones((1, 2, 3)), {}, np.ones((5, 3)), r"must be \(frames, 2\)"),
    ],
)
def test_bad_arguments_are_named(h, keywords, chunk, words):
    with pytest.raises(ValueError, match=words):
        convolo.Stream(h, **keywords).process(chunk)


@pytest.mark.parametrize(("up", "down", "taps"), [(160, 147, 3201), (4, 1, 97), (3, 2, 9000), (5, 3, 2), (6, 4, 50)])
def test_a_stream_resamples(up, down, taps):
    x, h = noise(700, "f8"), noise(taps, "f8")
    stuffed = np.zeros((len(x) - 1) * up + 1)
    stuffed[::up] = x
    assert_close(streamed(convolo.Stream(h, upsample=up, decimation=down), x), np.convolve(stuffed, h)[::down])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))])
@pytest.mark.parametrize("before", [0, 100, 20_001])
def test_a_duplicate_is_independent_and_has_the_same_past(duplicate, before):
    x, h = noise((before + 900, 2), "f8"), noise((3, 2, 3000), "f4")
    stream = convolo.Stream(h, upsample=2, decimation=3, block=64)
    stream.process(x[:before])
    twin = duplicate(stream)
    right = streamed(stream, x[before:])
    del stream
    got = streamed(twin, x[before:])
    assert got.dtype == np.float64
    assert np.array_equal(got, right)
