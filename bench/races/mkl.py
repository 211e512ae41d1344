"""MKL's convolutions and transforms, through ctypes."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int, c_long, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Row

from .arrays import padded
from .timing import Call

LIBRARY = ctypes.CDLL(str(max(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
MOST_DIRECT_FLOPS = 1e9  # beyond them its direct sum cannot be the fastest
# From mkl_vsl_defines.h and mkl_dfti.h.
CONVOLUTION_MODES = {"direct": 1, "FFT": 2}
NUMBER_OF_TRANSFORMS, CONJUGATE_EVEN_STORAGE, PLACEMENT = 7, 10, 11
INPUT_STRIDES, OUTPUT_STRIDES, INPUT_DISTANCE, OUTPUT_DISTANCE = 12, 13, 14, 15
COMPLEX, REAL, COMPLEX_COMPLEX, NOT_INPLACE = 32, 33, 39, 44


def address(array: Any) -> c_void_p:
    return c_void_p(array.ctypes.data)


def convolutions(row: Row, x: Any, w: Any) -> Iterator[tuple[str, Call]]:
    """The kernel is bound to the task beforehand."""
    if row.cin != 1 or row.cout != 1 or max(row.stride + row.dilation) > 1:
        return

    def ints(values: Sequence[int]) -> Any:
        return (c_int * len(values))(*values[::-1])

    def extended() -> Any:
        return x if row.mode == "zeros" else padded(x, row.pads, row.mode)

    prefix = "vsl" + {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}[row.dtype]
    create, execute = LIBRARY[f"{prefix}ConvNewTaskX"], LIBRARY[f"{prefix}ConvExecX"]
    taps, y = np.flip(w[0, 0]).copy(), np.empty((row.batch, 1, *row.out), x.dtype)
    shapes = ints(row.kernel), ints(extended().shape[2:]), ints(row.out)
    start = [
        span - (before if row.mode == "zeros" else 0) for span, (before, _) in zip(row.spans, row.pads, strict=True)
    ]
    for name, mode in CONVOLUTION_MODES.items():
        if name == "direct" and row.flops > MOST_DIRECT_FLOPS:
            continue
        task = c_void_p()
        create(byref(task), mode, len(row.size), *shapes, address(taps), None)
        LIBRARY.vslConvSetStart(task, ints(start))

        def call(task: c_void_p = task, bound: Any = taps) -> bool:  # the task holds only the address of its taps
            return not any(
                execute(task, address(a), None, address(b), None) for a, b in zip(extended(), y, strict=True)
            )

        if call():
            yield f"MKL {name}", call


def transform(x: Any, y: Any, axes: Sequence[int], batch: Sequence[int]) -> Call:
    handle, lengths = c_void_p(), [x.shape[axis] for axis in axes]
    create = LIBRARY[f"DftiCreateDescriptor_{'d' if y.itemsize == 16 else 's'}_{'md' if len(axes) > 1 else '1d'}"]
    shape = [c_long(len(axes)), (c_long * len(axes))(*lengths)] if len(axes) > 1 else [c_long(lengths[0])]
    create(byref(handle), REAL if x.dtype.kind == "f" else COMPLEX, *shape)
    settings: list[tuple[int, object]] = [(PLACEMENT, NOT_INPLACE), (CONJUGATE_EVEN_STORAGE, COMPLEX_COMPLEX)]
    for array, strides, distance in (x, INPUT_STRIDES, INPUT_DISTANCE), (y, OUTPUT_STRIDES, OUTPUT_DISTANCE):
        steps = [stride // array.itemsize for stride in array.strides]
        settings.append((strides, (c_long * (len(axes) + 1))(0, *(steps[axis] for axis in axes))))
        settings += [(distance, c_long(steps[axis])) for axis in batch]
    for key, value in settings + [(NUMBER_OF_TRANSFORMS, c_long(x.shape[axis])) for axis in batch]:
        LIBRARY.DftiSetValue(handle, key, value)
    if LIBRARY.DftiCommitDescriptor(handle):
        raise RuntimeError("MKL refuses this transform")
    run, source, result = LIBRARY.DftiComputeForward, address(x), address(y)
    return lambda: run(handle, source, result)
