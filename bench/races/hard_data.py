"""Runs default plans on data as instruments give it: each output must be accurate beside its window, at little cost.

A figure is the time on one kind of data over the same function's time on noise.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.ndimage

import convolo

from .arrays import noise
from .results import Entry, Options, Outcome, check
from .timing import take_turns, timers

SECONDS = 0.03
RANDOM_OUTPUTS, SUSPECT_OUTPUTS = 1500, 100
# An output's error is at most this, times the sum of |w|, times the largest |x| in its window.
BOUNDS = {"float32": 1e-4, "float64": 1e-12}
# Type, channels, groups, size and taps.
SHAPES = {
    "fir": ("float32", 1, 1, [400000], [255]),
    "long_fir": ("float64", 1, 1, [400000], [2001]),
    "image": ("float32", 1, 1, [900, 1100], [15, 15]),
    "psf": ("float64", 1, 1, [900, 1100], [41, 41]),
    "volume": ("float32", 1, 1, [60, 100, 120], [7, 9, 9]),
    "depthwise": ("float32", 64, 64, [96, 96], [13, 13]),
    "layer": ("float32", 48, 1, [96, 96], [3, 3]),
    "wide_layer": ("float32", 32, 1, [96, 96], [7, 7]),
}


def spoiled(x: Any, random: np.random.Generator) -> Iterator[tuple[str, Any]]:
    """What is done to a position is done in all channels."""

    def points(share: float) -> Any:
        return random.random(x.shape[2:]) < share

    def region() -> Any:
        """A third of the positions, in a few patches."""
        axes = np.indices(x.shape[2:], sparse=True)
        waves: Any = sum(np.sin(axis * 11 / axis.size + random.uniform(0, 6)) for axis in axes)
        return waves > np.quantile(waves, 2 / 3)

    yield "hot pixels", np.where(points(1e-4), 1e9, x)
    yield "fill value", np.where(region(), 9.97e36, x)
    yield "silence", np.where(region(), 0, x)
    yield "point sources", np.where(points(3e-4), abs(x), 0)
    yield "fade", x * np.logspace(0, -12, x.shape[-1])
    yield "scattered NaN", np.where(points(3e-4), np.nan, x)
    yield "region of NaN", np.where(region(), np.nan, x)


def worst_error(x: Any, w: Any, y: Any, groups: int, random: np.random.Generator) -> float:
    """The largest error over its window's scale, at the likeliest outputs and at random ones, for one item."""
    taps, outputs = w.shape[2:], len(w) // groups
    size = np.nan_to_num(abs(x), nan=np.inf, posinf=np.inf).reshape(groups, -1, *x.shape[1:]).max(1)
    valid = (slice(k // 2, k // 2 + n) for k, n in zip(taps, y.shape[1:], strict=True))
    scale = np.repeat(scipy.ndimage.maximum_filter(size, taps, axes=range(1, x.ndim))[(..., *valid)], outputs, 0)
    if (np.isfinite(y) != np.isfinite(scale)).any() or y[scale == 0].any():
        return math.inf
    live = np.flatnonzero(np.isfinite(scale) & (scale > 0))
    # Those that are largest beside their windows are the likeliest to hold a leak from elsewhere.
    suspects = live[np.argsort(abs(y.flat[live]) / scale.flat[live])[-SUSPECT_OUTPUTS:]]
    worst = 0.0
    for index in [*suspects, *random.choice(live, RANDOM_OUTPUTS if len(live) else 0)]:
        channel, *at = np.unravel_index(index, scale.shape)
        first = channel // outputs * w.shape[1]
        window = x[(slice(first, first + w.shape[1]), *(slice(p, p + k) for p, k in zip(at, taps, strict=True)))]
        error = abs((window.astype(np.longdouble) * w[channel]).sum() - y.flat[index])
        worst = max(worst, float(error / abs(w[channel]).sum() / scale.flat[index]))
    return worst


def race(dtype: str, channels: int, groups: int, size: Sequence[int], taps: Sequence[int], seed: int) -> Outcome:
    random = np.random.default_rng(seed)
    clean, w = noise(random, (1, channels, *size), dtype), noise(random, (channels, channels // groups, *taps), dtype)
    w /= abs(w[0]).sum()
    function = convolo.Function(clean, w, groups=groups)
    y, slowdowns = function(clean), {}
    for kind, data in spoiled(clean, random):
        x = data.astype(dtype)
        check(f"{function.algorithm} on {kind}", worst_error(x[0], w, function(x)[0], groups, random), BOUNDS[dtype])
        calls = {"noise": functools.partial(function, clean, out=y), kind: functools.partial(function, x, out=y)}
        times = take_turns(timers(calls, SECONDS))
        slowdowns[kind] = times[kind] / times["noise"]
    return Outcome(slowdowns, {"algorithm": function.algorithm})


def entries(options: Options) -> Iterator[Entry]:
    for name, shape in SHAPES.items():
        yield Entry(name, "shape", functools.partial(race, *shape, options.seed))
