"""Times a layer's forward pass and all its gradients beside PyTorch's, each in its faster layout.

Both run as torch.nn modules under autograd, so allocation and convolo's packing of the weights are counted.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
import workloads
from workloads import Row

import convolo.torch

from .arrays import relative_error
from .catalog import TRAINING
from .results import Entry, Options, Outcome, check
from .timing import Call, against, fastest, take_turns, timers

SECONDS = 0.1
LONG_CALL = 1  # seconds; PyTorch takes many on the widest depthwise layer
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


def training_step(row: Row, model: Any, x: Any, dy: Any, channels_last: bool, effort: Any = None) -> Call:
    """With an effort it runs on convolo."""
    module = stock_layer(row)
    module.weight.data, module.bias.data = laid_out(model.weight, channels_last), model.bias.data
    if effort:
        convolo.torch.convert(module, effort=effort)
    x, dy = laid_out(x, channels_last).requires_grad_(), laid_out(dy, channels_last)

    def step() -> tuple[Any, ...]:
        y = module(x)
        return y.detach(), *torch.autograd.grad(y, [x, *module.parameters()], dy)

    return step


def race(row: Row, options: Options) -> Outcome:
    torch.manual_seed(options.seed)
    model = stock_layer(row)
    x = torch.randn(row.batch, row.cin, *row.size, dtype=model.weight.dtype)
    dy = torch.randn(stock_layer(row).to("meta")(x.to("meta")).shape, dtype=x.dtype)
    layouts = {"channels first": False, "channels last": True}
    ours = {name: training_step(row, model, x, dy, last, options.effort) for name, last in layouts.items()}
    peers = {f"PyTorch {name}": training_step(row, model, x, dy, last) for name, last in layouts.items()}
    wanted, _ = (step() for step in peers.values())
    for layout, step in ours.items():
        for name, got, want in zip(["y", "dx", "dw", "dbias"], step(), wanted, strict=True):
            check(f"{name} with {layout}", relative_error(got, want), TOLERANCE)
    times = take_turns(timers(peers | ours, SECONDS, least_calls=1), long_call=LONG_CALL)
    theirs = {name: times.pop(name) for name in peers}
    return against(min(times.values()), theirs, layout=fastest(times))


def entries(options: Options) -> Iterator[Entry]:
    torch.set_num_threads(options.threads)
    rows = workloads.read(options.table)
    for row in rows if options.table else [row for row in rows if row.kind in TRAINING.targets] + LAYERS:
        yield Entry(row.name, row.kind, functools.partial(race, row, options))
