"""The networks that are raced. Their weights are random, which does not change their speed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision
from torch import nn

from .results import Entry, Options, Outcome

PHOTO = 1, 3, 224, 224


class Residual(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Skip(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return torch.cat([x, super().forward(x)], 1)


def block(cin: int, cout: int, taps: int = 3, stride: int = 1, mode: str = "zeros") -> list[Any]:
    return [nn.Conv2d(cin, cout, taps, stride, taps // 2, padding_mode=mode), nn.BatchNorm2d(cout), nn.ReLU()]


def unet() -> Any:
    def level(c: int, depth: int) -> Any:
        inner = [level(2 * c, depth - 1), *block(4 * c, 2 * c)] if depth > 1 else []
        up = nn.ConvTranspose2d(2 * c, c, 2, 2)
        return Skip(nn.MaxPool2d(2), *block(c, 2 * c), *block(2 * c, 2 * c), *inner, up)

    return nn.Sequential(*block(3, 32), *block(32, 32), level(32, 3), *block(64, 32), nn.Conv2d(32, 2, 1))


def style() -> Any:
    def reflected() -> list[Any]:
        return [nn.ReflectionPad2d(1), nn.Conv2d(128, 128, 3), nn.BatchNorm2d(128)]

    def up(c: int) -> list[Any]:
        return [nn.ConvTranspose2d(c, c // 2, 3, 2, 1, 1), nn.BatchNorm2d(c // 2), nn.ReLU()]

    stem = [*block(3, 32, 7, 1, "reflect"), *block(32, 64, 3, 2), *block(64, 128, 3, 2)]
    body = [Residual(*reflected(), nn.ReLU(), *reflected()) for _ in range(5)]
    return nn.Sequential(*stem, *body, *up(128), *up(64), nn.ReflectionPad2d(3), nn.Conv2d(32, 3, 7), nn.Tanh())


def vocoder() -> Any:
    def leaky(cin: int, cout: int, taps: int, dilation: int = 1) -> list[Any]:
        return [nn.LeakyReLU(0.1), nn.Conv1d(cin, cout, taps, padding=dilation * (taps // 2), dilation=dilation)]

    layers = [nn.Conv1d(80, 256, 7, padding=3)]
    for c, rate in (128, 8), (64, 8), (32, 4):
        layers += [nn.LeakyReLU(0.1), nn.ConvTranspose1d(2 * c, c, 2 * rate, rate, rate // 2)]
        layers += [Residual(*leaky(c, c, taps, d), *leaky(c, c, taps)) for taps, d in ((3, 1), (7, 3), (11, 5))]
    return nn.Sequential(*layers, *leaky(32, 1, 7), nn.Tanh())


def torus() -> Any:
    def conv(cin: int, cout: int) -> Any:
        return nn.Conv2d(cin, cout, 5, padding=2, padding_mode="circular")

    return nn.Sequential(conv(2, 48), *(Residual(conv(48, 48), nn.GELU(), conv(48, 48)) for _ in range(3)), conv(48, 2))


MODELS = {
    "resnet18": ("classifier", torchvision.models.resnet18, PHOTO),
    "resnet50": ("classifier", torchvision.models.resnet50, PHOTO),
    "mobilenet_v2": ("mobile", torchvision.models.mobilenet_v2, PHOTO),
    "efficientnet_b0": ("mobile", torchvision.models.efficientnet_b0, PHOTO),
    "unet": ("dense", unet, (1, 3, 192, 256)),
    "style": ("dense", style, (1, 3, 256, 256)),
    "vocoder": ("dense", vocoder, (1, 80, 100)),
    "torus": ("dense", torus, (1, 2, 128, 128)),
}


def model_entries(race: Callable[[Any, Any, Options], Outcome], options: Options) -> Iterator[Entry]:
    """`race` gets each model, ready for inference, and an input."""

    def run(make: Callable[[], Any], shape: tuple[int, ...]) -> Outcome:
        torch.manual_seed(options.seed)
        model = make()
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = None
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model(torch.randn(2, *shape[1:]))  # gives the batch norms statistics, so that values keep their size
            return race(model.eval(), torch.randn(shape), options)

    torch.set_num_threads(options.threads)
    for name, (kind, make, shape) in MODELS.items():
        yield Entry(name, kind, functools.partial(run, make, shape))
