"""The package as a guest: the host's thread limit, Ctrl-C, read-only files, memory, and other libraries' arrays."""

import ctypes
import os
import signal
import threading

import numpy as np
import pytest
from support import assert_close, draw, reference

import convolo
from convolo._binding import arrays, library, native

RNG = np.random.default_rng(15)
X, W = draw(RNG, (2, 16, 64, 64)), draw(RNG, (16, 16, 3, 3))
plan_threads = library.declare("plan_threads", ctypes.c_int, ctypes.c_void_p)


@pytest.fixture
def threads_used(monkeypatch):
    """The thread counts of the plans that run."""
    if library.library.convolo_default_threads() < 2:
        pytest.skip("there is only one core")
    counts = []

    def counting(run):
        return lambda plan, *rest: counts.append(plan_threads(plan)) or run(plan, *rest)

    for name in "run_plan", "try_plan":
        monkeypatch.setattr(native, name, counting(getattr(native, name)))
    convolo.clear_cache()
    return counts


def test_a_thread_limit_holds_only_meanwhile(threads_used):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    for _ in range(2):
        with threadpoolctl.threadpool_limits(1):
            convolo.conv(X, W)
        convolo.conv(X, W)
    assert [count > 1 for count in threads_used] == [False, True, False, True]


def test_each_chunk_of_a_filter_gets_one_thread(threads_used):
    da = pytest.importorskip("dask.array")
    image, kernel = draw(RNG, (1024, 1024)), draw(RNG, (9, 9))
    convolo.dask.correlate(da.from_array(image, chunks=512), kernel).compute()
    assert set(threads_used) == {1}
    convolo.ndimage.correlate(image, kernel)
    assert threads_used[-1] > 1
    threads_used.clear()
    convolo.dask.gaussian_filter(da.from_array(image, chunks=(512, -1)), 3, threads=2).compute()
    assert set(threads_used) == {2}


@pytest.mark.parametrize("algorithm", ["fftw", None])
def test_ctrl_c_ends_measuring(algorithm):
    try:
        convolo.fft.fft([1], algorithm="fftw")
    except ValueError:
        pytest.skip("this build has no FFTW")
    x = np.zeros(1 << 20, np.complex64)  # FFTW would take far longer over it than the limit
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        convolo.fft.fftn(x, effort="exhaustive", time_limit=300, algorithm=algorithm)
    signal.signal(signal.SIGUSR1, before)
    with pytest.raises(convolo.NotFoundError):
        convolo.fft.fftn(x, effort="stored_only", algorithm=algorithm)


def test_a_tuning_file_that_holds_the_answer_need_not_be_writable(tmp_path):
    keywords = {"effort": "measure", "time_limit": 0.05, "tuning": tmp_path / "tuning.json"}
    convolo.conv(X, W, **keywords)
    convolo.clear_cache()
    (tmp_path / "tuning.json.lock").mkdir()  # which stops root too
    assert_close(convolo.conv(X, W, **keywords), reference(X, W))
    with pytest.raises(OSError, match="cannot lock"):
        convolo.conv(X[:1], W, **keywords)


class Foreign:
    """An array that speaks only DLPack."""

    def __init__(self, array, device=1):
        self._array, self._device, self.streams = array, device, []

    def __dlpack__(self, *, stream=None, **keywords):
        self.streams.append(stream)
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self._device, 0


def test_dlpack_arrays_serve_everywhere():
    x, bias = X[:, :, ::2].transpose(0, 1, 3, 2), draw(RNG, 16)
    want = reference(x, W, bias)
    assert_close(convolo.conv(Foreign(x), Foreign(W), Foreign(bias)), want)
    assert_close(convolo.Function(Foreign(x), Foreign(W), Foreign(bias))(Foreign(x)), want)
    assert_close(convolo.fft.rfftn(Foreign(x)), np.fft.rfftn(x.astype(float)))
    assert_close(convolo.signal.convolve(Foreign(bias), Foreign(bias)), np.convolve(bias, bias.astype(float)))
    assert_close(convolo.ndimage.correlate(Foreign(bias), Foreign(np.ones(1))), bias)
    with pytest.raises(ValueError, match="x cannot be read through DLPack"):
        convolo.conv(Foreign(X.astype(">f4")), W)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.2.5", reason="its views of DLPack arrays are read-only")
def test_a_dlpack_array_takes_the_result():
    y = np.zeros((2, 16, 62, 62), np.float32)
    out = Foreign(y)
    assert convolo.conv(X, W, out=out) is out
    assert_close(y, reference(X, W))
    y.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        convolo.conv(X, W, out=out)


def test_a_dlpack_array_on_the_gpu_is_described_and_told_the_stream():
    x = X.astype(np.complex64)[:, 1:, ::2].transpose(0, 1, 3, 2)
    array = Foreign(x, device=2)
    for stream, told in (None, 1), (77, 77):
        space = arrays.space_of(array, stream)
        adopted = space.adopt("x", array)
        assert space.on_gpu and array.streams[-1] == told
        assert (space.address(adopted), space.dtype(adopted)) == (x.ctypes.data, x.dtype)
        assert space.layout(adopted) == arrays.HOST.layout(x)
    with pytest.raises(ValueError, match="w is on the GPU"):
        convolo.conv(X, array)


class Heap(ctypes.Structure):
    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("___", ctypes.c_size_t * 2),
    )


@pytest.mark.parametrize("call", [lambda x: convolo.signal.correlate(x, x), convolo.fft.fftn])
def test_the_bound_on_cached_plans_counts_their_tables(call, monkeypatch):
    if not hasattr(libc := ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("the C library does not say what is allocated")
    libc.mallinfo2.restype, bound = Heap, 64 << 20
    for cache in native.plans, convolo._binding.transform._plans:
        monkeypatch.setattr(cache, "_max_bytes", bound)
    for n in range(100_003, 130_000, 1000):
        call(np.ones(n))
        call(np.ones(n))
    full = libc.mallinfo2()
    convolo.clear_cache()
    empty = libc.mallinfo2()
    assert bound / 8 < full.used + full.mapped - empty.used - empty.mapped < 1.05 * bound
