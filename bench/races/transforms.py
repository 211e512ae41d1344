"""Races out-of-place transforms, through the C interface, against the fastest of MKL, FFTW and ducc."""

from __future__ import annotations

import ctypes
import functools
import os
import sysconfig
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import ducc0
import numpy as np

from . import mkl
from .arrays import aligned_zeros, noise, relative_error
from .mkl import address
from .results import Entry, Options, Outcome, check
from .timing import Call, race_calls

SECONDS = 0.1
FFTW_PLANNING_SECONDS = 3
TOLERANCES = {"complex64": 2e-6, "complex128": 1e-14}
# A row's class, its input's type (a real one gives half a spectrum) and shape, and the axes to transform.
ROWS = {
    "rows_16": ("batch", "c8", (4096, 16), (1,)),
    "rows_128_f64": ("batch", "c16", (256, 128), (1,)),
    "stft_400": ("batch", "f4", (3000, 400), (1,)),
    "stft_2048": ("batch", "f4", (512, 2048), (1,)),
    "columns_512": ("batch", "c8", (512, 512), (0,)),
    "one_1k": ("single", "c8", (1024,), (0,)),
    "one_4k_real": ("single", "f4", (4096,), (0,)),
    "one_64k_f64": ("single", "c16", (65536,), (0,)),
    "one_1m": ("single", "c8", (1 << 20,), (0,)),
    "one_8m_real_f64": ("single", "f8", (1 << 23,), (0,)),
    "one_44100": ("awkward", "f4", (44100,), (0,)),
    "one_million_f64": ("awkward", "f8", (1000000,), (0,)),
    "prime_10007": ("awkward", "c16", (10007,), (0,)),
    "prime_1000003": ("awkward", "c8", (1000003,), (0,)),
    "image_1021": ("awkward", "f8", (1021, 1531), (0, 1)),
    "square_256": ("grid", "c8", (256, 256), (0, 1)),
    "square_2048_real": ("grid", "f4", (2048, 2048), (0, 1)),
    "hd_real_f64": ("grid", "f8", (1080, 1920), (0, 1)),
    "cube_128_f64": ("grid", "c16", (128, 128, 128), (0, 1, 2)),
    "cube_200_real": ("grid", "f4", (200, 200, 200), (0, 1, 2)),
}

# From convolo.h and fftw3.h.
CONVOLO_FFT_FORWARD, CONVOLO_FFT_R2C, CONVOLO_F32, CONVOLO_F64 = 0, 2, 0, 1
FFTW_FORWARD, FFTW_MEASURE = -1, 0

CONVOLO = ctypes.CDLL(os.environ["CONVOLO_LIBRARY"])
CONVOLO.convolo_last_error.restype = CONVOLO.convolo_fft_algorithm.restype = c_char_p
# The system's FFTW, with its own symbols first, or MKL would capture its calls.
FFTW = {
    prefix: ctypes.CDLL(f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/{name}_threads.so.3", os.RTLD_DEEPBIND)
    for prefix, name in (("fftw", "libfftw3"), ("fftwf", "libfftw3f"))
}


class ConvoloOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("effort", c_int), ("threads", c_int), ("defaults", c_char * 72))


def iodims(x: Any, y: Any, *axis_lists: Sequence[int]) -> Iterator[object]:
    """Each list's rank and array, as both libraries take them."""
    for axes in axis_lists:
        values = [v for a in axes for v in (x.shape[a], x.strides[a] // x.itemsize, y.strides[a] // y.itemsize)]
        yield from (len(axes), (c_int64 * len(values))(*values))


def convolo_call(x: Any, y: Any, axes: Sequence[int], batch: Sequence[int], options: Options) -> tuple[str, Call]:
    plan = c_void_p()
    settings = ConvoloOptions(ctypes.sizeof(ConvoloOptions), options.effort == "measure", options.threads)
    kind = CONVOLO_FFT_R2C if x.dtype.kind == "f" else CONVOLO_FFT_FORWARD
    precision = CONVOLO_F64 if y.itemsize == 16 else CONVOLO_F32
    if CONVOLO.convolo_fft_create(byref(plan), kind, precision, *iodims(x, y, axes, batch), 0, byref(settings)):
        raise RuntimeError(CONVOLO.convolo_last_error().decode())
    run, source, result = CONVOLO.convolo_fft_run, address(x), address(y)
    return CONVOLO.convolo_fft_algorithm(plan).decode(), lambda: run(plan, source, result, None)


def fftw_call(x: Any, y: Any, axes: Sequence[int], batch: Sequence[int], threads: int) -> Call:
    prefix, real = "fftw" if y.itemsize == 16 else "fftwf", x.dtype.kind == "f"

    def function(name: str) -> Any:
        return FFTW[prefix][f"{prefix}_{name}"]

    function("init_threads")()
    function("plan_with_nthreads")(threads)
    function("set_timelimit")(c_double(FFTW_PLANNING_SECONDS))
    planner, execute = function("plan_guru64_dft_r2c" if real else "plan_guru64_dft"), function("execute")
    planner.restype = c_void_p
    sign = [] if real else [FFTW_FORWARD]
    plan = c_void_p(planner(*iodims(x, y, axes, batch), address(x), address(y), *sign, FFTW_MEASURE))
    return lambda: execute(plan)


def race(dtype: str, shape: Sequence[int], axes: Sequence[int], options: Options) -> Outcome:
    x = aligned_zeros(shape, dtype)
    real, batch = x.dtype.kind == "f", [axis for axis in range(len(shape)) if axis not in axes]
    spectrum = [n // 2 + 1 if real and axis == axes[-1] else n for axis, n in enumerate(shape)]
    y = aligned_zeros(spectrum, np.result_type(x, np.complex64))
    algorithm, ours = convolo_call(x, y, axes, batch, options)
    peers: dict[str, Call] = {
        "FFTW": fftw_call(x, y, axes, batch, options.threads),
        "MKL": mkl.transform(x, y, axes, batch),
        "ducc": functools.partial(ducc0.fft.r2c if real else ducc0.fft.c2c, x, axes, out=y, nthreads=options.threads),
    }
    x[...] = noise(np.random.default_rng(options.seed), shape, dtype)  # FFTW's planning overwrites it
    wide = x.astype(np.result_type(x, np.float64))
    want = np.fft.rfftn(wide, axes=axes) if real else np.fft.fftn(wide, axes=axes)
    for who, call in [(algorithm, ours), *peers.items()]:
        y[...] = np.nan
        call()
        check(who, relative_error(y, want), TOLERANCES[y.dtype.name])
    return race_calls(ours, peers, SECONDS, algorithm=algorithm)


def entries(options: Options) -> Iterator[Entry]:
    mkl.LIBRARY.MKL_Set_Num_Threads(options.threads)
    for name, (kind, dtype, shape, axes) in ROWS.items():
        yield Entry(name, kind, functools.partial(race, dtype, shape, axes, options))
