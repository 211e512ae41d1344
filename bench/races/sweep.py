"""Races seeded random problems against PyTorch, SciPy and OpenCV.

Each side makes one whole call with default settings on the same arrays, so allocation and packing are counted. The
fastest peer counts, and convolo's result must agree with it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal
import torch

import convolo

from .arrays import padded, relative_error
from .kernel_peers import BORDERS, set_threads
from .results import Entry, Options, Outcome, check
from .sweep_problems import Problem, draw
from .timing import against, fastest, take_turns, timers

PROBLEMS = 300
SECONDS = 0.004
SECOND_LOOK = 0.85  # a ratio below this is timed for longer, since a few timings are easily disturbed
TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float64": 1e-11, "complex128": 1e-11}
# A direct peer is left out where it cannot be the fastest and would take most of the sweep's time.
MOST_DIRECT_WORK, MOST_SCALAR_WORK = 2e9, 2e7
SCIPY_MODES = {"zeros": "constant", "reflect": "mirror", "replicate": "nearest", "circular": "wrap"}

Call = Callable[[], tuple[Any, ...]]  # each result is in convolo's order of axes


class Arrays(NamedTuple):
    x: Any
    w: Any
    bias: Any
    dy: Any


def make_arrays(p: Problem) -> Arrays:
    generator = np.random.default_rng(p.number)

    def noise(shape: tuple[int, ...], dtype: str) -> Any:
        stored = (shape[0], *shape[2:], shape[1]) if p.channels_last else shape
        if np.dtype(dtype).kind == "u":
            values = generator.integers(0, np.iinfo(dtype).max, stored, dtype)
        else:
            parts = 1 + (np.dtype(dtype).kind == "c")
            values = generator.random((*stored[:-1], stored[-1] * parts), np.finfo(dtype).dtype) - 0.5
        return np.moveaxis(values.view(dtype), -1, 1) if p.channels_last else values.view(dtype)

    channels = (p.cin, p.cout // p.groups) if p.operation == "transposed" else (p.cout, p.cin // p.groups)
    w = noise((*channels, *p.kernel), p.dtype if p.dtype in TOLERANCES else "float32")
    if p.is_filter:  # one kernel for all channels; an average, so that integers do not saturate
        w = np.broadcast_to(w[0].copy() if p.dtype in TOLERANCES else abs(w[0]) / abs(w[0]).sum(), w.shape)
    bias = None if p.is_filter else noise((1, p.cout), p.dtype)[0]
    dy = noise((p.batch, p.cout, *p.out), p.dtype) if p.operation == "backward" else None
    return Arrays(noise((p.batch, p.cin, *p.size), p.dtype), w, bias, dy)


def convolo_call(p: Problem, a: Arrays, threads: int) -> Call:
    keywords: dict[str, Any] = {"stride": p.stride, "dilation": p.dilation, "groups": p.groups, "mode": p.mode}
    keywords |= {"padding": tuple((pad, pad) for pad in p.pad), "threads": threads}
    if p.operation == "backward":
        return lambda: convolo.conv_backward(a.dy, a.x, a.w, **keywords)
    run = convolo.conv_transpose if p.operation == "transposed" else convolo.conv
    return lambda: (run(a.x, a.w, a.bias, out_dtype=p.dtype, **keywords),)


def torch_call(p: Problem, a: Arrays) -> Call:
    x, w = torch.from_numpy(a.x), torch.from_numpy(a.w.copy() if p.is_filter else a.w)
    bias = torch.zeros(p.cout, dtype=w.dtype) if a.bias is None else torch.from_numpy(a.bias)
    if p.operation == "transposed":
        transposed = getattr(torch.nn.functional, f"conv_transpose{len(p.size)}d")
        return lambda: (transposed(x, w, bias, p.stride, p.pad, 0, p.groups, p.dilation),)
    conv = getattr(torch.nn.functional, f"conv{len(p.size)}d")
    pads = [pad for pad in p.pad[::-1] for _ in range(2)]

    def forward() -> tuple[Any, ...]:
        if p.mode == "zeros":
            return (conv(x, w, bias, p.stride, p.pad, p.dilation, p.groups),)
        return (conv(torch.nn.functional.pad(x, pads, p.mode), w, bias, p.stride, 0, p.dilation, p.groups),)

    if p.operation == "forward":
        return forward
    leaves = [leaf.requires_grad_() for leaf in (x, w, bias)]
    y, dy = forward(), torch.from_numpy(a.dy)
    return lambda: torch.autograd.grad(y, leaves, [dy], retain_graph=True)


def filter_calls(p: Problem, a: Arrays) -> Iterator[tuple[str, Call]]:
    rank, kernel = len(p.size), a.w[0, 0]
    axes, stacked = range(2, 2 + rank), kernel[None, None]
    kept: Any = (..., *(slice(None, None, stride) for stride in p.stride))

    def extended() -> Any:
        return padded(a.x, [(pad, pad) for pad in p.pad], p.mode)

    def through(convolve: Callable[..., Any]) -> Call:
        return lambda: (convolve(extended(), np.flip(stacked), "valid", axes)[kept].astype(p.dtype, copy=False),)

    yield "SciPy fftconvolve", through(scipy.signal.fftconvolve)
    if rank == 1:
        yield "SciPy oaconvolve", through(scipy.signal.oaconvolve)
    if rank == 1 and p.batch == p.cin == 1 and p.work < MOST_DIRECT_WORK / 10:
        yield "NumPy", lambda: (np.convolve(extended()[0, 0], kernel[::-1], "valid")[None, None][kept],)
    if p.out != p.size or any(taps != 2 * pad + 1 for taps, pad in zip(p.kernel, p.pad, strict=True)):
        return
    if p.work < MOST_SCALAR_WORK:
        yield "SciPy ndimage", lambda: (scipy.ndimage.correlate(a.x, stacked.conj(), mode=SCIPY_MODES[p.mode]),)
    if rank <= 2 and p.batch == 1 and (p.cin == 1 or p.channels_last) and p.mode in BORDERS and p.dtype[0] != "c":
        image = np.moveaxis(a.x[0], 0, -1).reshape(-1, p.size[-1], p.cin)

        def opencv() -> tuple[Any, ...]:
            result = cv2.filter2D(image, -1, np.atleast_2d(kernel), borderType=BORDERS[p.mode])
            return (result.reshape(1, *p.size, p.cin).transpose(0, rank + 1, *range(1, rank + 1)),)

        yield "OpenCV", opencv


def peer_calls(p: Problem, a: Arrays) -> Iterator[tuple[str, Call]]:
    if p.is_filter:
        yield from filter_calls(p, a)
    if not p.is_filter or (p.dtype == "float32" and p.work < MOST_SCALAR_WORK):
        yield "PyTorch", torch_call(p, a)


def compare(p: Problem, results: tuple[Any, ...], peer: str, wanted: tuple[Any, ...]) -> None:
    for got, want in zip(results, map(np.asarray, wanted), strict=True):
        if p.dtype in TOLERANCES:
            check(f"{peer} or convolo", relative_error(got, want), TOLERANCES[p.dtype])
        else:  # each side may be a count off
            check(f"{peer} or convolo", abs(got.astype(int) - want).max(), 2)


def race(p: Problem, threads: int) -> Outcome:
    arrays = make_arrays(p)
    ours, peers = convolo_call(p, arrays, threads), dict(peer_calls(p, arrays))
    with scipy.fft.set_workers(threads):
        results = ours()
        for name, call in peers.items():
            compare(p, results, name, call())
        times = take_turns(timers({"convolo": ours, **peers}, SECONDS, least_calls=1))
        mine, peer = times.pop("convolo"), fastest(times)
        if times[peer] / mine < SECOND_LOOK:
            again = take_turns(timers({"convolo": ours, peer: peers[peer]}, 3 * SECONDS), rounds=5)
            mine, times[peer] = min(mine, again["convolo"]), min(times[peer], again[peer])
    return against(mine, times, problem=str(p))


def entries(options: Options) -> Iterator[Entry]:
    set_threads(options.threads)
    for number in range(PROBLEMS):
        problem = draw(options.seed, number)
        yield Entry(str(number), problem.kind, functools.partial(race, problem, options.threads))
