"""Races convolo against cuDNN and torch.fft on arrays that are already on the GPU, with TF32 off.

Every contender is replayed from a CUDA graph, so the times are the GPU's and not Python's. The peers get their best
layout and transform length, a cached spectrum, and zero padding whatever the row's mode.
"""

from __future__ import annotations

import itertools
import math
import statistics
import sys
from collections.abc import Callable, Iterator

import numpy as np
import torch
import workloads
from torch import Tensor
from workloads import Row

import convolo

TARGETS = {"signal": 2.0, "image": 2.0, "depthwise": 2.0, "padded": 1.0, "wide": 1.0, "cnn": 0.7}
NUMPY_MODES = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}
MULTIPLY_ADDS_PER_SECOND = 6e13  # more than any card does without its tensor cores
LARGEST_SPECTRUM = 1 << 27  # elements; beyond it, reading the kernel's spectrum alone loses the race
CALLS_IN_GRAPH = 10

Call = Callable[[], object]


def spans(row: Row) -> list[int]:
    return [dilation * (taps - 1) for taps, dilation in zip(row.kernel, row.dilation, strict=True)]


def pads(row: Row) -> list[tuple[int, int]]:
    if not isinstance(row.pad, str):
        return [(pad, pad) for pad in row.pad]
    result = []
    for n, stride, span in zip(row.size, row.stride, spans(row), strict=True):
        total = max(0, (-(-n // stride) - 1) * stride + span + 1 - n)
        less, more = total // 2, total - total // 2
        named = {"same": (less, more), "same_lower": (more, less), "causal": (span, 0), "full": (span, span)}
        result.append(named.get(row.pad, (0, 0)))
    return result


def extended(row: Row, x: Tensor, mode: str) -> Tensor:
    for axis, widths in enumerate(pads(row), 2):
        index = np.pad(np.arange(1, x.shape[axis] + 1), widths, NUMPY_MODES.get(mode, mode))  # type: ignore[call-overload]
        with_zero = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x], axis)
        x = with_zero.index_select(axis, torch.from_numpy(index).cuda())
    return x


def library_call(row: Row, x: Tensor, w: Tensor, padding: int | list[int]) -> Callable[[], Tensor]:
    convolve = getattr(torch.nn.functional, f"conv{len(row.size)}d")
    return lambda: convolve(x, w, None, row.stride, padding, row.dilation, row.groups)


def fft_call(row: Row, x: Tensor, w: Tensor, lengths: list[int], crop: list[slice]) -> Callable[[], Tensor]:
    """Gives `crop` of the full convolution with the reversed kernel."""
    axes = list(range(2, x.dim()))
    forward, inverse = (torch.fft.fftn, torch.fft.ifftn) if x.is_complex() else (torch.fft.rfftn, torch.fft.irfftn)
    kernel = w.new_zeros(*w.shape[:2], *(span + 1 for span in spans(row)))
    kernel[(..., *(slice(None, None, step) for step in row.dilation))] = w.flip(axes)
    spectrum = forward(kernel, lengths, axes, norm="forward").unflatten(0, (row.groups, -1))
    if row.cin > row.groups:  # frequencies first, as the batched product wants them
        spectrum = spectrum.movedim((0, 1, 2), (0, -1, -2)).contiguous()

    def call() -> Tensor:
        z = forward(x, lengths, axes).unflatten(1, (row.groups, -1))
        if row.cin > row.groups:
            z = (z.movedim((0, 1, 2), (-2, 0, -1)) @ spectrum).movedim((-2, 0, -1), (0, 1, 2))
        else:
            z = z * spectrum.squeeze(2)
        y: Tensor = inverse(z.flatten(1, 2), lengths, axes, norm="forward")[(..., *crop)]
        return y

    return call


def smooth_length(least: int, primes: tuple[int, ...]) -> int:
    if not primes[1:]:
        return 1 << (least - 1).bit_length()
    powers = (primes[-1] ** k for k in range(math.ceil(math.log(least, primes[-1])) + 1))
    return min(power * smooth_length(-(-least // power), primes[:-1]) for power in powers)


def fft_calls(row: Row, x: Tensor, w: Tensor) -> Iterator[Call]:
    axes = list(zip(row.size, pads(row), spans(row), row.stride, strict=True))
    # The shortest circular convolutions in which no wanted output meets wrapped samples.
    least = [max(n + max(before, after), span + 1) for n, (before, after), span, _ in axes]
    crop = [slice(max(span - before, 0), n + after, stride) for n, (before, after), span, stride in axes]
    choices = {tuple(smooth_length(n, primes) for n in least) for primes in ((2,), (2, 3), (2, 3, 5, 7))}
    if row.mode == "circular" and row.pad == "same":
        choices.add(row.size)
    for lengths in sorted(choices):
        if math.prod(lengths) * row.cout * row.cin // row.groups <= LARGEST_SPECTRUM:
            yield fft_call(row, x, w, list(lengths), crop)


def cudnn_calls(row: Row, x: Tensor, w: Tensor) -> Iterator[Call]:
    symmetric = all(before == after for before, after in pads(row))
    padding = [before if symmetric else 0 for before, _ in pads(row)]
    x = x if symmetric else extended(row, x, "zeros")
    yield library_call(row, x, w, padding)
    if row.cin > 1 and len(row.size) > 1:
        last = torch.channels_last if len(row.size) == 2 else torch.channels_last_3d
        yield library_call(row, x.contiguous(memory_format=last), w.contiguous(memory_format=last), padding)


def reference(row: Row, x: Tensor, w: Tensor) -> Tensor:
    wide = torch.complex128 if x.is_complex() else torch.float64
    x, w = extended(row, x.to(wide), row.mode), w.to(wide)
    if row.cin > row.groups:
        with torch.backends.cudnn.flags(enabled=False):
            return library_call(row, x, w, 0)()
    crop = [slice(span, n, stride) for span, n, stride in zip(spans(row), x.shape[2:], row.stride, strict=True)]
    return fft_call(row, x, w, [smooth_length(n, (2,)) for n in x.shape[2:]], crop)()


def microseconds(call: Call) -> float:
    """The median of several replays, after a warm-up in which cuDNN searches its algorithms."""
    for _ in range(2):
        call()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for _ in range(CALLS_IN_GRAPH):
        call()
    graph.capture_end()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(8)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    times = [float(start.elapsed_time(end)) for start, end in itertools.pairwise(marks)]
    return statistics.median(times) * 1000 / CALLS_IN_GRAPH


def race(row: Row, effort: str) -> tuple[float, bool]:
    """Prints the row. Returns the faster peer's time over convolo's, and whether convolo's result was right."""
    dtype = getattr(torch, row.dtype)
    x = torch.randn(row.batch, row.cin, *row.size, dtype=dtype, device="cuda")
    w = torch.randn(row.cout, row.cin // row.groups, *row.kernel, dtype=dtype, device="cuda")
    geometry = {"stride": row.stride, "dilation": row.dilation, "groups": row.groups, "padding": pads(row)}
    function = convolo.Function(x, w, mode=row.mode, effort=effort, **geometry)  # type: ignore[arg-type]
    y = torch.as_tensor(function(x))
    ours = microseconds(lambda: function(x, out=y))
    expected = reference(row, x.normal_(), w)
    function(x, out=y.fill_(math.nan))
    error = float((y - expected).norm() / expected.norm())

    fft = min(map(microseconds, fft_calls(row, x, w)), default=math.inf)
    # With one input channel cuDNN sums directly, which takes seconds for the longest kernels and cannot win there.
    hopeless = row.cin == row.groups and y.numel() * w[0].numel() / MULTIPLY_ADDS_PER_SECOND * 1e6 > fft
    cudnn = math.inf if hopeless else min(map(microseconds, cudnn_calls(row, x, w)))
    ratio, right = min(cudnn, fft) / ours, error <= (1e-13 if row.dtype in ("float64", "complex128") else 1e-5)
    peers = " | ".join("-" if math.isinf(time) else f"{time:.1f}" for time in (cudnn, fft))
    verdict = f"{error:.0e}" if right else f"WRONG: {error:.0e}"
    print(f"| {row.name} | {function.algorithm} | {ours:.1f} | {peers} | {ratio:.2f} | {verdict} |", flush=True)
    return ratio, right


def main() -> int:
    parser = workloads.parser(__doc__)
    parser.add_argument("--effort", default="exhaustive", choices=("estimate", "measure", "exhaustive"))
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU, and a PyTorch that was built for CUDA")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    rows = [row for row in workloads.select(workloads.read(arguments.table), arguments.only) if row.kind != "tiny"]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}\n")
    print("| row | algorithm | convolo (us) | cuDNN (us) | torch.fft (us) | ratio | error |\n" + "|---" * 7 + "|")
    with torch.cuda.stream(torch.cuda.Stream()):  # the default stream cannot be captured
        results = {row: race(row, arguments.effort) for row in rows}
    print("\n| class | geometric mean | lowest | target |\n" + "|---" * 4 + "|")
    for kind in dict.fromkeys(row.kind for row in rows):
        ratios = [ratio for row, (ratio, _) in results.items() if row.kind == kind]
        print(f"| {kind} | {statistics.geometric_mean(ratios):.2f} | {min(ratios):.2f} | {TARGETS.get(kind, '-')} |")
    return 0 if all(right for _, right in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
