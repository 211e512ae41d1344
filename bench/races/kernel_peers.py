"""Every way in which a peer can run a workload. A way is left out only where it cannot be the fastest."""

from __future__ import annotations

import functools
import math
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scipy.fft
import scipy.signal
import torch
from workloads import Row

from . import mkl
from .arrays import padded
from .timing import Call

Calls = Iterator[tuple[str, Call]]
BORDERS = {"zeros": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT_101, "replicate": cv2.BORDER_REPLICATE}
MOST_TORCH_FLOPS, MOST_IM2COL_BYTES, MOST_NUMPY_FLOPS, MOST_ONEDNN_FLOPS = 3e10, 2e9, 1e10, 6e10
ONEDNN_LANES = 16  # one output channel fills only one of them
ONEDNN_PATIENCE = 8  # seconds


def set_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    mkl.LIBRARY.MKL_Set_Num_Threads(threads)


def is_filter(row: Row) -> bool:
    return row.cin == row.cout == row.groups and max(row.dilation) == 1


def torch_padded(row: Row) -> Any:
    widths = [width for pair in row.pads[::-1] for width in pair]
    return functools.partial(torch.nn.functional.pad, pad=widths, mode=row.mode.replace("zeros", "constant"))


def torch_layers(row: Row, x: Any, w: Any) -> Calls:
    im2col_bytes = row.flops / 2 / (row.cout // row.groups) * x.element_size()
    if row.flops >= MOST_TORCH_FLOPS or (im2col_bytes >= MOST_IM2COL_BYTES and row.groups == 1):
        return
    conv, pad = getattr(torch.nn.functional, f"conv{len(row.size)}d"), torch_padded(row)
    pads_itself = row.mode == "zeros" and all(before == after for before, after in row.pads)

    def layer(x: Any, w: Any, pads_itself: bool) -> Call:
        padding = [before if pads_itself else 0 for before, _ in row.pads]
        stride, dilation, groups = row.stride, row.dilation, row.groups
        return lambda: conv(x if pads_itself else pad(x), w, None, stride, padding, dilation, groups)

    yield "PyTorch", layer(x, w, pads_itself)
    if pads_itself and row.groups > 1:  # wide built-in padding sends depthwise layers down a slow path
        yield "PyTorch padded", layer(x, w, False)
    if len(row.size) > 1 and row.cin > 1:
        last = torch.channels_last if len(row.size) == 2 else torch.channels_last_3d
        x, w = x.contiguous(memory_format=last), w.contiguous(memory_format=last)
        yield "PyTorch channels last", layer(x, w, pads_itself)


def torch_transforms(row: Row, x: Any, w: Any) -> Calls:
    """The usual hand-written convolution, with the kernel's spectrum computed once."""
    if not is_filter(row) or max(row.stride) > 1:
        return
    axes, real, zeros, pad = list(range(2, x.ndim)), not x.is_complex(), row.mode == "zeros", torch_padded(row)
    forward, inverse = (torch.fft.rfftn, torch.fft.irfftn) if real else (torch.fft.fftn, torch.fft.ifftn)
    lengths = [n + (max(pads) if zeros else sum(pads)) for n, pads in zip(row.size, row.pads, strict=True)]
    shape = [scipy.fft.next_fast_len(length, real) for length in lengths]
    spectrum = forward(w[:, 0][None].flip(axes), shape, axes)
    starts = [span - (before if zeros else 0) for span, (before, _) in zip(row.spans, row.pads, strict=True)]
    crop = (..., *(slice(start, start + n) for start, n in zip(starts, row.out, strict=True)))
    yield "torch.fft", lambda: inverse(forward(x if zeros else pad(x), shape, axes) * spectrum, shape, axes)[crop]


def filters(row: Row, x: Any, w: Any) -> Calls:
    if not is_filter(row):
        return
    axes, rank, single = list(range(2, x.ndim)), len(row.size), row.cin == row.batch == 1
    flipped, pads = np.flip(w[:, 0][None], tuple(axes)).copy(), row.pads
    if max(row.stride) > 1:
        if rank == 1 and row.cin == 1:
            yield "SciPy upfirdn", lambda: scipy.signal.upfirdn(flipped[0, 0], x, 1, row.stride[0])
        return
    pads_itself = row.mode == "zeros" and row.pad in ("same", "full")
    extent: Any = row.pad if pads_itself else "valid"

    def source() -> Any:
        return x if pads_itself else padded(x, pads, row.mode)

    yield "SciPy fftconvolve", lambda: scipy.signal.fftconvolve(source(), flipped, extent, axes)
    yield "SciPy oaconvolve", lambda: scipy.signal.oaconvolve(source(), flipped, extent, axes)
    if single and rank == 1 and row.flops < MOST_NUMPY_FLOPS:
        yield "NumPy", lambda: np.convolve(source()[0, 0], flipped[0, 0], extent)
    if single and rank <= 2 and x.dtype.kind == "f" and row.pad == "same":
        image, taps = np.atleast_2d(x[0, 0]), np.atleast_2d(w[0, 0])
        out = np.empty_like(image)
        if row.mode in BORDERS:
            yield "OpenCV", lambda: cv2.filter2D(image, -1, taps, out, borderType=BORDERS[row.mode])
        else:
            yield "OpenCV", lambda: cv2.filter2D(np.atleast_2d(source()[0, 0]), -1, taps)


def calls(row: Row, x: Any, w: Any) -> Calls:
    if row.mode != "symmetric":  # which PyTorch lacks
        for ways in torch_layers, torch_transforms:
            yield from ways(row, torch.from_numpy(x), torch.from_numpy(w))
    yield from filters(row, x, w)
    yield from mkl.convolutions(row, x, w)


def onednn_seconds(row: Row) -> float:
    """One turn, or infinity if it gives up. It pads only with zeros, so it gets that easier problem in every mode."""
    if row.dtype != "float32" or row.flops * (ONEDNN_LANES if row.cout == 1 else 1) > MOST_ONEDNN_FLOPS:
        return math.inf
    axes = zip(row.size, row.kernel, row.stride, row.dilation, *zip(*row.pads, strict=True), row.out, strict=True)
    numbers = [row.batch, row.cin, row.cout, row.groups, *(value for axis in axes for value in axis)]
    command = [str(Path(os.environ["BUILD"], "races", "onednn_peer")), *map(str, numbers)]
    try:
        return float(subprocess.run(command, timeout=ONEDNN_PATIENCE, stdout=subprocess.PIPE, check=True).stdout)
    except subprocess.TimeoutExpired:
        return math.inf
