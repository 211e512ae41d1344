"""Times a layer's forward pass and all its gradients beside PyTorch's, each in its faster layout.

Both run as torch.nn modules under autograd, so allocation and convolo's packing of the weights are counted.
Exits with 1 if a target is missed.
"""

from __future__ import annotations

import ctypes
import statistics
import sys
from collections.abc import Callable
from typing import Any

import workloads
from workloads import Row

options = workloads.parser(__doc__)
options.add_argument("--effort", default="measure")
options.add_argument("--tuning", help="a tuning file, which saves measuring again in later runs")
options.add_argument("--parts", action="store_true", help="also time the forward pass and each gradient alone")
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import torch  # noqa: E402

import convolo.torch  # noqa: E402

# Geometric means of PyTorch's time over convolo's, and the least for one row.
TARGETS = {"cnn": 1.3, "padded": 2, "audio": 2, "depthwise": 2, "wide": 3, "transposed": 1}
FLOOR, TRANSPOSED_FLOOR = 0.8, 1
TOLERANCE = 1e-4  # against PyTorch in the same precision, whose own long sums are the less accurate

TRANSPOSED = [
    Row("unet_up", "transposed", "float32", 1, 256, 128, 1, (100, 100), (2, 2), (2, 2), (1, 1), (0, 0), "zeros"),
    Row("dcgan_up", "transposed", "float32", 32, 256, 128, 1, (8, 8), (4, 4), (2, 2), (1, 1), (1, 1), "zeros"),
    Row("hifigan_up", "transposed", "float32", 4, 256, 128, 1, (256,), (16,), (8,), (1,), (4,), "zeros"),
]


def keep_freed_memory() -> None:
    """Otherwise glibc returns large results to the kernel, and page faults are much of either side's time."""
    trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def stock_layer(row: Row) -> Any:
    kind = getattr(torch.nn, f"Conv{'Transpose' * (row.kind == 'transposed')}{len(row.size)}d")
    geometry = {"stride": row.stride, "padding": row.pad, "dilation": row.dilation, "groups": row.groups}
    return kind(row.cin, row.cout, row.kernel, padding_mode=row.mode, dtype=getattr(torch, row.dtype), **geometry)


def laid_out(tensor: Any, channels_last: bool) -> Any:
    place = -1 if channels_last else 1
    return tensor.new_empty(tensor.movedim(1, place).shape).movedim(place, 1).copy_(tensor.detach())


class Contender:
    def __init__(self, row: Row, model: Any, x: Any, dy: Any, ours: bool, channels_last: bool) -> None:
        self.layout = "last" if channels_last else "first"
        self.layer = stock_layer(row)
        self.layer.weight.data, self.layer.bias.data = laid_out(model.weight, channels_last), model.bias.data
        if ours:
            convolo.torch.convert(self.layer, effort=arguments.effort, tuning=arguments.tuning)
        self.x, self.dy = laid_out(x, channels_last).requires_grad_(), laid_out(dy, channels_last)

    def step(self) -> tuple[Any, ...]:
        y = self.layer(self.x)
        return y, *torch.autograd.grad(y, [self.x, *self.layer.parameters()], self.dy)

    def parts(self) -> str:
        def gradient(x: Any, weights_too: bool) -> Callable[[], object]:
            y = self.layer.requires_grad_(weights_too)(x)
            leaves = list(self.layer.parameters()) if weights_too else [x]
            return lambda: torch.autograd.grad(y, leaves, self.dy, retain_graph=True)

        calls = [gradient(self.x, False), gradient(self.x.detach(), True), lambda: self.layer(self.x)]
        dx, dw, forward = workloads.best_times(calls, arguments.seconds / 3)
        return f"forward {forward * 1e3:.4g}, dx {dx * 1e3:.4g}, dw {dw * 1e3:.4g} ms"


def race(row: Row) -> float:
    model = stock_layer(row)
    x = torch.randn(row.batch, row.cin, *row.size, dtype=model.weight.dtype)
    dy = torch.randn(stock_layer(row).to("meta")(x.to("meta")).shape, dtype=x.dtype)
    sides = [[Contender(row, model, x, dy, ours, last) for last in (False, True)] for ours in (False, True)]
    wanted = sides[0][0].step()
    for contender in sides[1]:
        for name, got, want in zip(["y", "dx", "dw", "dbias"], contender.step(), wanted, strict=True):
            if not (error := ((got - want).norm() / want.norm()).item()) <= TOLERANCE:
                sys.exit(f"{row.name}: {name} differs from PyTorch's by {error:.2g} with channels {contender.layout}")
    sides[0][1].step()
    times = workloads.best_times([contender.step for side in sides for contender in side], arguments.seconds)
    theirs, ours = min(times[:2]), min(times[2:])
    peer, winner = sides[0][times[1] < times[0]], sides[1][times[3] < times[2]]
    print(
        f"{row.name:17} {ours * 1e3:9.4g} ms {winner.layout:5}  PyTorch {theirs * 1e3:9.4g} ms {peer.layout:5}"
        f" {theirs / ours:6.2f}x  channels first {theirs / times[2]:6.2f}x",
        flush=True,
    )
    if arguments.parts:
        print(f"    convolo: {winner.parts()};  PyTorch: {peer.parts()}", flush=True)
    return theirs / ours


def main() -> bool:
    keep_freed_memory()
    torch.set_num_threads(arguments.threads)
    rows = [row for row in workloads.read(arguments.table) if row.kind in TARGETS] + TRANSPOSED
    ratios = {row: race(row) for row in workloads.select(rows, arguments.only)}
    missed = [row.name for row, ratio in ratios.items() if ratio < (TRANSPOSED_FLOOR if row in TRANSPOSED else FLOOR)]
    for kind in dict.fromkeys(row.kind for row in ratios):
        mean = statistics.geometric_mean(ratio for row, ratio in ratios.items() if row.kind == kind)
        print(f"{kind}: {mean:.2f}x, target {TARGETS[kind]}x")
        missed += [kind] * (mean < TARGETS[kind])
    if missed:
        print("missed:", *missed)
    return bool(missed)


sys.exit(main())
