"""A workload's arrays, and the plain sum that a result is held against."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from workloads import Row

from .arrays import noise, padded, relative_error

SAMPLES = 300


def draw_input(row: Row, random: np.random.Generator) -> Any:
    return noise(random, (row.batch, row.cin, *row.size), row.dtype)


def draw_weights(row: Row, random: np.random.Generator) -> Any:
    return noise(random, (row.cout, row.cin // row.groups, *row.kernel), row.dtype)


def sampled_error(row: Row, x: Any, w: Any, y: Any, random: np.random.Generator) -> float:
    """The relative L2 error against sums in double precision, at random outputs of which many lie on a border."""
    if y.shape != (row.batch, row.cout, *row.out) or not np.isfinite(y).all():
        return math.inf
    extended, wide, inputs = padded(x, row.pads, row.mode), np.result_type(x, np.float64), w.shape[1]
    got, want = [], []
    for sample in range(SAMPLES):
        item, channel = random.integers(row.batch), random.integers(row.cout)
        at = [
            random.choice([0, n - 1]) if sample % 2 and random.random() < 0.6 else random.integers(n) for n in row.out
        ]
        first = channel // (row.cout // row.groups) * inputs
        axes = zip(at, row.stride, row.spans, row.dilation, strict=True)
        window = [slice(p * stride, p * stride + span + 1, dilation) for p, stride, span, dilation in axes]
        want.append((extended[(item, slice(first, first + inputs), *window)].astype(wide) * w[channel]).sum())
        got.append(y[(item, channel, *at)])
    return relative_error(got, want)
