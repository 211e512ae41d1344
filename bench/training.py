"""Times a layer's forward pass and all its gradients beside PyTorch's, each in its faster layout.

Both run as torch.nn modules under autograd, so allocation and convolo's packing of the weights are counted.
Exits with 1 if a target is missed.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from typing import Any

import workloads
from workloads import Row

options = workloads.parser(__doc__)
options.add_argument("--effort", default="estimate")
options.add_argument("--tuning", help="a tuning file, which saves measuring again in later runs")
options.add_argument("--parts", action="store_true", help="also time the forward pass and each gradient alone")
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import torch  # noqa: E402

import convolo.torch  # noqa: E402

# Geometric means of PyTorch's time over convolo's, and the least for one row.
TARGETS = {"cnn": 1.3, "padded": 2, "audio": 2, "depthwise": 2, "wide": 3, "transposed": 1}
TARGETS |= {"thin": 1, "patches": 1, "dilated": 1, "strided": 1}
FLOOR = 1
TOLERANCE = 1e-4  # against PyTorch in the same precision, whose own long sums are the less accurate


def layer(name: str, kind: str, shape: tuple[int, ...], cout: int, *window: int) -> Row:
    """`shape` is the input's, and `window` every axis's taps, stride, dilation and padding."""
    batch, cin, *size = shape
    kernel, stride, dilation, pad = ((value,) * len(size) for value in window)
    return Row(name, kind, "float32", batch, cin, cout, 1, tuple(size), kernel, stride, dilation, pad, "zeros")


# Beside the table's rows: layers whose gradients are of another kind than their forward pass.
LAYERS = [
    layer("unet_up", "transposed", (1, 256, 100, 100), 128, 2, 2, 1, 0),
    layer("dcgan_up", "transposed", (32, 256, 8, 8), 128, 4, 2, 1, 1),
    layer("hifigan_up", "transposed", (4, 256, 256), 128, 16, 8, 1, 4),
    layer("vit_patches", "patches", (4, 3, 224, 224), 768, 16, 16, 1, 0),
    layer("sound_frames", "patches", (4, 1, 160000), 768, 400, 400, 1, 0),
    layer("convnext_stem", "patches", (4, 3, 224, 224), 96, 4, 4, 1, 0),
    layer("convnext_down", "patches", (4, 192, 28, 28), 384, 2, 2, 1, 0),
    layer("segformer_stem", "patches", (2, 3, 256, 256), 64, 7, 4, 1, 3),
    layer("video_patches", "patches", (1, 3, 16, 112, 112), 384, 8, 8, 1, 0),
    layer("aspp_12", "dilated", (2, 320, 28, 28), 256, 3, 1, 12, 12),
    layer("aspp_36", "dilated", (2, 320, 28, 28), 256, 3, 1, 36, 36),
    layer("resnet_down_512", "strided", (4, 256, 14, 14), 512, 3, 2, 1, 1),
    layer("patchgan_512", "strided", (4, 256, 16, 16), 512, 4, 2, 1, 1),
    layer("wav2vec_down", "strided", (2, 512, 1000), 512, 3, 2, 1, 0),
    layer("encodec_down", "strided", (2, 256, 600), 512, 16, 8, 1, 4),
    layer("rgb_to_512", "strided", (2, 3, 96, 96), 512, 5, 2, 1, 2),
]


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
    workloads.keep_freed_memory()
    torch.set_num_threads(arguments.threads)
    rows = [row for row in workloads.read(arguments.table) if row.kind in TARGETS] + LAYERS
    ratios = {row: race(row) for row in workloads.select(rows, arguments.only)}
    missed = [row.name for row, ratio in ratios.items() if ratio < FLOOR]
    for kind in dict.fromkeys(row.kind for row in ratios):
        mean = statistics.geometric_mean(ratio for row, ratio in ratios.items() if row.kind == kind)
        print(f"{kind}: {mean:.2f}x, target {TARGETS[kind]}x")
        missed += [kind] * (mean < TARGETS[kind])
    if missed:
        print("missed:", *missed)
    return bool(missed)


sys.exit(main())
