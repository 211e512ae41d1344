"""Races seeded random problems against PyTorch, SciPy and OpenCV, and lists those that convolo does worst on.

Each side makes one whole call with default settings on the same arrays, so allocation and packing are counted. The
fastest peer counts, and convolo's result must agree with it. Exits with 1 if a problem is below the floor.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import workloads

options = workloads.parser(__doc__, table=False)
options.set_defaults(seconds=0.012)
options.add_argument("only", nargs="*", type=int, help="problem numbers, each of which is printed (default: all)")
options.add_argument("--count", type=int, default=300)
options.add_argument("--seed", type=int, default=0)
options.add_argument("--worst", type=int, default=15, help="how many problems to list")
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import scipy.fft  # noqa: E402
import scipy.ndimage  # noqa: E402
import scipy.signal  # noqa: E402
import torch  # noqa: E402
from sweep_problems import Problem, draw  # noqa: E402

import convolo  # noqa: E402

FLOOR = 0.7
SECOND_LOOK = 0.85  # a ratio below this is timed for longer, since a few timings are easily disturbed
TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float64": 1e-11, "complex128": 1e-11}
# A direct peer is left out where it cannot be the fastest and would take most of the sweep's time.
MOST_DIRECT_WORK, MOST_SCALAR_WORK = 2e9, 2e7
SCIPY_MODES = {"zeros": "constant", "reflect": "mirror", "replicate": "nearest", "circular": "wrap"}
NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
BORDERS = {"zeros": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT_101, "replicate": cv2.BORDER_REPLICATE}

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


def convolo_call(p: Problem, a: Arrays) -> Call:
    keywords: dict[str, Any] = {"stride": p.stride, "dilation": p.dilation, "groups": p.groups, "mode": p.mode}
    keywords |= {"padding": tuple((pad, pad) for pad in p.pad), "threads": arguments.threads}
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
    kept = (..., *(slice(None, None, stride) for stride in p.stride))

    def padded() -> Any:
        mode: Any = NUMPY_MODES[p.mode]
        return np.pad(a.x, [(0, 0), (0, 0), *((pad, pad) for pad in p.pad)], mode)

    def through(convolve: Callable[..., Any]) -> Call:
        return lambda: (convolve(padded(), np.flip(stacked), "valid", axes)[kept].astype(p.dtype, copy=False),)

    yield "fftconvolve", through(scipy.signal.fftconvolve)
    if rank == 1:
        yield "oaconvolve", through(scipy.signal.oaconvolve)
    if rank == 1 and p.batch == p.cin == 1 and p.work < MOST_DIRECT_WORK / 10:
        yield "numpy", lambda: (np.convolve(padded()[0, 0], kernel[::-1], "valid")[None, None][kept],)
    if p.out != p.size or any(taps != 2 * pad + 1 for taps, pad in zip(p.kernel, p.pad, strict=True)):
        return
    if p.work < MOST_SCALAR_WORK:
        yield "ndimage", lambda: (scipy.ndimage.correlate(a.x, stacked.conj(), mode=SCIPY_MODES[p.mode]),)
    if rank <= 2 and p.batch == 1 and (p.cin == 1 or p.channels_last) and p.mode in BORDERS and p.dtype[0] != "c":
        image = np.moveaxis(a.x[0], 0, -1).reshape(-1, p.size[-1], p.cin)

        def opencv() -> tuple[Any, ...]:
            result = cv2.filter2D(image, -1, np.atleast_2d(kernel), borderType=BORDERS[p.mode])
            return (result.reshape(1, *p.size, p.cin).transpose(0, rank + 1, *range(1, rank + 1)),)

        yield "opencv", opencv


def peer_calls(p: Problem, a: Arrays) -> Iterator[tuple[str, Call]]:
    if p.is_filter:
        yield from filter_calls(p, a)
    if not p.is_filter or (p.dtype == "float32" and p.work < MOST_SCALAR_WORK):
        yield "torch", torch_call(p, a)


def check(p: Problem, results: tuple[Any, ...], peer: str, wanted: tuple[Any, ...]) -> None:
    for got, want in zip(results, map(np.asarray, wanted), strict=True):
        if p.dtype in TOLERANCES:
            error, bound = np.linalg.norm(got - want) / np.linalg.norm(want), TOLERANCES[p.dtype]
        else:  # each side may be a count off
            error, bound = abs(got.astype(int) - want).max(), 2
        if not error <= bound:
            sys.exit(f"{p}: the result differs from {peer}'s by {error:.2g}")


def race(p: Problem) -> tuple[float, str]:
    arrays = make_arrays(p)
    ours, peers = convolo_call(p, arrays), dict(peer_calls(p, arrays))
    results = ours()
    for name, call in peers.items():
        check(p, results, name, call())
    time, *times = workloads.best_times([ours, *peers.values()], arguments.seconds)
    theirs, peer = min(zip(times, peers, strict=True))
    if theirs / time < SECOND_LOOK:
        again = workloads.best_times([ours, peers[peer]], max(4 * arguments.seconds, 10 * time), rounds=5)
        time, theirs = map(min, (time, theirs), again)
    return theirs / time, f"{theirs / time:5.2f}x {time * 1e3:7.3g} ms {peer:11} {theirs * 1e3:7.3g} ms  {p}"


def main() -> bool:
    workloads.keep_freed_memory()
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    problems = [draw(arguments.seed, number) for number in arguments.only or range(arguments.count)]
    with scipy.fft.set_workers(arguments.threads):
        results = sorted(map(race, problems))
    for _, line in results[: len(arguments.only) or arguments.worst]:
        print(line)
    ratios = [ratio for ratio, _ in results]
    slower, missed = (sum(ratio < bar for ratio in ratios) for bar in (1, FLOOR))
    print(f"{len(ratios)} problems: {statistics.geometric_mean(ratios):.2f}x; {slower} below 1, {missed} below {FLOOR}")
    return missed > 0


sys.exit(main())
