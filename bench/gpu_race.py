"""Races convolo against cuDNN and torch.fft on arrays that are already on the GPU: forward, and then backward.

Every contender is replayed from a CUDA graph, so the times, in microseconds, are the GPU's and not Python's. Each row
runs in both layouts. convolo has the default effort, and forward also a short measuring. Ratios are at equal precision,
with TF32 off; the last columns have it on for both sides. The peers get their best transform length, a cached spectrum,
and zero padding whatever the row's mode.
"""

from __future__ import annotations

import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import workloads
from torch import Tensor
from workloads import Row

import convolo

TARGETS = {"signal": 2.0, "image": 2.0, "depthwise": 2.0, "padded": 1.0, "wide": 1.0, "cnn": 0.8}
BACKWARD_TARGET = 3.0  # at most, over the forward time
NUMPY_MODES = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}
MULTIPLY_ADDS_PER_SECOND = 6e13  # more than any card does without its tensor cores
LARGEST_SPECTRUM = 1 << 27  # elements; beyond it, reading the kernel's spectrum alone loses the race
CALLS_IN_GRAPH = 5
MEASURING_SECONDS = 0.1
TF32_TOLERANCE = 2e-3
DEVICE = "cuda"

Call = Callable[[], object]


def extended(row: Row, x: Tensor, mode: str) -> Tensor:
    for axis, widths in enumerate(row.pads, 2):
        index = np.pad(np.arange(1, x.shape[axis] + 1), widths, NUMPY_MODES.get(mode, mode))  # type: ignore[call-overload]
        with_zero = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x], axis)
        x = with_zero.index_select(axis, torch.from_numpy(index).to(DEVICE))
    return x


def library_call(row: Row, x: Tensor, w: Tensor, padding: int | list[int]) -> Callable[[], Tensor]:
    convolve = getattr(torch.nn.functional, f"conv{len(row.size)}d")
    return lambda: convolve(x, w, None, row.stride, padding, row.dilation, row.groups)


def fft_call(row: Row, x: Tensor, w: Tensor, lengths: list[int], crop: list[slice]) -> Callable[[], Tensor]:
    """Gives `crop` of the full convolution with the reversed kernel."""
    axes = list(range(2, x.dim()))
    forward, inverse = (torch.fft.fftn, torch.fft.ifftn) if x.is_complex() else (torch.fft.rfftn, torch.fft.irfftn)
    kernel = w.new_zeros(*w.shape[:2], *(span + 1 for span in row.spans))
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
    axes = list(zip(row.size, row.pads, row.spans, row.stride, strict=True))
    # The shortest circular convolutions in which no wanted output meets wrapped samples.
    least = [max(n + max(before, after), span + 1) for n, (before, after), span, _ in axes]
    crop = [slice(max(span - before, 0), n + after, stride) for n, (before, after), span, stride in axes]
    choices = {tuple(smooth_length(n, primes) for n in least) for primes in ((2,), (2, 3), (2, 3, 5, 7))}
    if row.mode == "circular" and row.pad == "same":
        choices.add(row.size)
    for lengths in sorted(choices):
        if math.prod(lengths) * row.cout * row.cin // row.groups <= LARGEST_SPECTRUM:
            yield fft_call(row, x, w, list(lengths), crop)


def padded_for_cudnn(row: Row, x: Tensor) -> tuple[Tensor, list[int]]:
    if all(before == after for before, after in row.pads):
        return x, [before for before, _ in row.pads]
    return laid_out(extended(row, x, "zeros"), x.stride(1) == 1), [0] * len(row.size)


def laid_out(tensor: Tensor, channels_last: bool) -> Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else tensor.contiguous()


def reference(row: Row, x: Tensor, w: Tensor) -> Tensor:
    wide = torch.complex128 if x.is_complex() else torch.float64
    x, w = extended(row, x.to(wide), row.mode), w.to(wide)
    if row.cin > row.groups:
        with torch.backends.cudnn.flags(enabled=False):
            return library_call(row, x, w, 0)()
    crop = [slice(span, n, stride) for span, n, stride in zip(row.spans, x.shape[2:], row.stride, strict=True)]
    return fft_call(row, x, w, [smooth_length(n, (2,)) for n in x.shape[2:]], crop)()


def microseconds(call: Call) -> float:
    """The median of several replays, after a warm-up in which cuDNN searches its algorithms."""
    for _ in range(2):
        call()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        for _ in range(CALLS_IN_GRAPH):
            call()
    finally:  # or the stream would be lost to all later cases
        graph.capture_end()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(8)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    times = [float(start.elapsed_time(end)) for start, end in itertools.pairwise(marks)]
    return statistics.median(times) * 1000 / CALLS_IN_GRAPH


def cudnn_microseconds(call: Call, tf32: bool) -> float:
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=tf32):
        return microseconds(call)


def error_of(got: Tensor, expected: Tensor) -> float:
    return float((got - expected).norm() / expected.norm())


class Case:
    """One row in one layout."""

    def __init__(self, row: Row, channels_last: bool) -> None:
        self.row, self.name = row, f"{row.name} | {'last' if channels_last else 'first'}"
        shapes = (row.batch, row.cin, *row.size), (row.cout, row.cin // row.groups, *row.kernel)
        self.x, self.w = (
            laid_out(torch.randn(shape, dtype=getattr(torch, row.dtype), device=DEVICE), channels_last)
            for shape in shapes
        )
        self.keywords: dict[str, Any] = {"stride": row.stride, "dilation": row.dilation, "groups": row.groups}
        self.keywords |= {"padding": row.pads, "mode": row.mode}
        self.tolerance = 1e-13 if row.dtype in ("float64", "complex128") else 1e-5
        self.has_tf32 = row.dtype == "float32" and row.cout > row.groups

    def is_hopeless_for_cudnn(self, y: Tensor, rival: float) -> bool:
        """With one input channel it sums directly, which takes seconds for the longest kernels and cannot win there."""
        return (
            self.row.cin == self.row.groups and y.numel() * self.w[0].numel() / MULTIPLY_ADDS_PER_SECOND * 1e6 > rival
        )


class Result(NamedTuple):
    ours: float
    peer: float
    excess: float  # the worst error over its tolerance


def show(case: Case, algorithm: str, times: list[float], result: Result) -> Result:
    cells = " | ".join("-" if math.isinf(each) else f"{each:.1f}" for each in times)
    ratio = "-" if math.isinf(result.peer) else f"{result.peer / result.ours:.2f}"
    verdict = f"{result.excess:.2f}" if result.excess <= 1 else f"WRONG: {result.excess:.2g}"
    print(f"| {case.name} | {algorithm} | {ratio} | {verdict} | {cells} |", flush=True)
    return result


def worst(excesses: list[float]) -> float:
    return max(math.inf if math.isnan(each) else each for each in excesses)


def race_forward(case: Case) -> Result:
    row, x, w = case.row, case.x, case.w
    expected, excesses, names = reference(row, x, w), [], []

    def ours(tolerance: float, **options: Any) -> float:
        function = convolo.Function(x, w, **case.keywords, **options)
        y = torch.as_tensor(function(x))
        taken = microseconds(lambda: function(x, out=y))
        function(x, out=y.fill_(math.nan))
        excesses.append(error_of(y, expected) / tolerance)
        names.append(function.algorithm.removeprefix("gpu_"))
        return taken

    default, measured = ours(case.tolerance), ours(case.tolerance, effort="measure", time_limit=MEASURING_SECONDS)
    fft = min(map(microseconds, fft_calls(row, x, w)), default=math.inf)
    padded, padding = padded_for_cudnn(row, x)
    call = library_call(row, padded, w, padding)
    cudnn = math.inf if case.is_hopeless_for_cudnn(expected, fft) else cudnn_microseconds(call, False)
    tf32 = [ours(TF32_TOLERANCE, tf32=True), cudnn_microseconds(call, True)] if case.has_tf32 else [math.inf] * 2
    result = Result(default, min(cudnn, fft), worst(excesses))
    return show(case, ", ".join(names), [default, measured, cudnn, fft, *tf32], result)


def race_backward(case: Case, forward: Result) -> Result:
    row, x, w = case.row, case.x, case.w
    leaves = [each.detach().to(torch.promote_types(each.dtype, torch.float64)).requires_grad_() for each in (x, w)]
    y = reference(row, *leaves)
    dy = laid_out(torch.randn(y.shape, dtype=x.dtype, device=DEVICE), x.stride(1) == 1)
    with torch.backends.cudnn.flags(enabled=False):
        expected = torch.autograd.grad(y, leaves, dy.to(y.dtype))
    excesses: list[float] = []

    def ours(tolerance: float, tf32: bool) -> float:
        gradients = convolo.conv_backward(dy, x, w, tf32=tf32, **case.keywords)
        excesses.extend(error_of(got, wanted) / tolerance for got, wanted in zip(gradients, expected, strict=False))
        return microseconds(lambda: convolo.conv_backward(dy, x, w, tf32=tf32, **case.keywords))

    padded, padding = padded_for_cudnn(row, x)
    geometry = row.stride, padding, row.dilation, False, [0] * len(row.size), row.groups

    def call() -> object:
        return torch.ops.aten.convolution_backward(dy, padded, w, [row.cout], *geometry, [True] * 3)

    default = ours(case.tolerance, False)
    skipped = x.is_complex() or case.is_hopeless_for_cudnn(dy, forward.peer)
    cudnn = math.inf if skipped else cudnn_microseconds(call, False)
    tf32 = [ours(TF32_TOLERANCE, True), cudnn_microseconds(call, True)] if case.has_tf32 else [math.inf] * 2
    return show(case, f"{default / forward.ours:.1f}", [default, cudnn, *tf32], Result(default, cudnn, worst(excesses)))


Results = dict[tuple[Row, bool], Result]


def race_all(
    title: str, cases: list[tuple[Row, bool]], race: Callable[[tuple[Row, bool]], Result], deadline: float
) -> tuple[Results, bool]:
    """Gives the results, and whether all that started were right. A case that fails does not stop the rest."""
    print(f"\n| {title} |\n" + "|---" * (title.count("|") + 1) + "|")
    results, failed = {}, False
    for done, (row, channels_last) in enumerate(cases):
        if time.monotonic() > deadline:
            print(f"Out of time, with {len(cases) - done} cases left.")
            break
        try:
            results[row, channels_last] = race((row, channels_last))
        except (RuntimeError, ValueError, MemoryError) as error:
            print(f"| {row.name} | {'last' if channels_last else 'first'} | FAILED: {error} |", flush=True)
            failed = True
    return results, not failed and all(result.excess <= 1 for result in results.values())


def summarize(forward: Results, backward: Results) -> None:
    """Each side has its faster layout."""
    print(f"\n| class | rows | mean ratio | lowest | target | backward over forward, at most {BACKWARD_TARGET} |")
    print("|---" * 6 + "|")
    for kind in dict.fromkeys(row.kind for row, _ in forward):
        rows = {
            row: [each for (other, _), each in forward.items() if other == row]
            for row, _ in forward
            if row.kind == kind
        }
        ratios = [min(each.peer for each in both) / min(each.ours for each in both) for both in rows.values()]
        shares = [result.ours / forward[case].ours for case, result in backward.items() if case[0].kind == kind]
        share = f"{statistics.geometric_mean(shares):.1f}" if shares else "-"
        mean = statistics.geometric_mean(ratios)
        print(f"| {kind} | {len(rows)} | {mean:.2f} | {min(ratios):.2f} | {TARGETS.get(kind, '-')} | {share} |")


def main() -> int:
    parser = workloads.parser(__doc__)
    parser.add_argument("--within", type=float, default=math.inf, help="seconds, of which backward has the last 40%%")
    arguments, start = parser.parse_args(), time.monotonic()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU, and a PyTorch that was built for CUDA")
    torch.backends.cuda.matmul.allow_tf32 = False
    rows = [row for row in workloads.select(workloads.read(arguments.table), arguments.only) if row.kind != "tiny"]
    # The classes take turns, so that a run that ends early has seen them all.
    rows = sorted(rows, key=lambda row: [other for other in rows if other.kind == row.kind].index(row))
    cases = [(row, last) for row in rows for last in (False, True)[: 1 + (row.cin > 1)]]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    title = "row | channels | {} | ratio | error over its bound | convolo | {} | convolo TF32 | cuDNN TF32"
    with torch.cuda.stream(torch.cuda.Stream()):  # the default stream cannot be captured
        forward, forward_right = race_all(
            title.format("algorithms", "measured | cuDNN | torch.fft"),
            cases,
            lambda case: race_forward(Case(*case)),
            start + 0.6 * arguments.within,
        )
        backward, backward_right = race_all(
            title.format("backward over forward", "cuDNN"),
            list(forward),
            lambda case: race_backward(Case(*case), forward[case]),
            start + arguments.within,
        )
    summarize(forward, backward)
    return 0 if forward_right and backward_right else 1


if __name__ == "__main__":
    sys.exit(main())
