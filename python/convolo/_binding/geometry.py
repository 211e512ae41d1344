"""Reads the keywords that say what a convolution computes. The library checks their values."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Sequence
from numbers import Complex, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .library import choice, integer
from .options import OptionKeywords, Options

MODES = {"zeros": 0, "reflect": 1, "replicate": 2, "circular": 3, "symmetric": 4}
PADDINGS = {"valid": 0, "same": 1, "same_lower": 2, "causal": 3, "full": 4}
EXPLICIT = 5
FLIP, CONJUGATE, SCALED, ADD_RESIDUAL, SKIP_NAN, EXACT, TRUNCATE, IN_ORDER, TF32 = (1 << bit for bit in range(9))
NAN_FLAGS = {"propagate": 0, "interpolate": SKIP_NAN}
ACTIVATIONS = {"relu": 1, "leaky_relu": 2, "gelu": 3, "silu": 4, "hardswish": 5, "sigmoid": 6, "tanh": 7}
LEAKY_SLOPE = 0.01  # PyTorch's
NO_FACTOR, TAPS, BOX = range(3)

Padding: TypeAlias = str | int | Sequence[str | int | Sequence[int]]


class GradientKeywords(OptionKeywords, total=False):
    stride: int | Sequence[int]
    dilation: int | Sequence[int]
    groups: int
    padding: Padding
    mode: str | Sequence[str]
    flip: bool
    conjugate: bool
    tf32: bool


class Keywords(GradientKeywords, total=False):
    alpha: complex
    beta: complex
    clamp: tuple[float | None, float | None] | None
    activation: str | tuple[str, float] | None
    fill: complex
    nan: str
    exact: bool
    out_dtype: Any
    scale: Any
    residual: Any
    upsample: int | Sequence[int]


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def per_axis(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    if not _is_sequence(value):
        return (value,) * rank
    if len(value) not in (1, rank):
        raise ValueError(f"{name} is {value!r}; it must be one value, or one for each of the {rank} axes")
    return tuple(value) * (rank // len(value))


def integers(name: str, value: Any, rank: int) -> tuple[int, ...]:
    if not _is_sequence(value):
        return (integer(name, value),) * rank
    return tuple(integer(name, each) for each in per_axis(name, value, rank))


def _axis_padding(value: Any) -> tuple[int, int, int]:
    if isinstance(value, str):
        return choice("padding", value, PADDINGS), 0, 0
    pair = value if _is_sequence(value) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"padding holds {value!r}; an axis takes a name, an integer or a (before, after) pair")
    return EXPLICIT, integer("padding", pair[0]), integer("padding", pair[1])


def _paddings(value: Any, rank: int) -> tuple[tuple[int, int, int], ...]:
    is_lone_pair = rank == 1 and _is_sequence(value) and len(value) == 2
    return tuple(map(_axis_padding, per_axis("padding", [value] if is_lone_pair else value, rank)))


def _factor(name: str, value: Any) -> complex:
    if not isinstance(value, (int, float, Complex, np.bool_)):
        raise ValueError(f"{name} is {value!r}; it must be a number")
    return complex(value)


@functools.cache
def _lasting_nan(imaginary_is_nan: bool) -> complex:
    return complex(math.nan, math.nan if imaginary_is_nan else 0)


def fill_value(name: str, value: Any) -> complex:
    """NaN equals nothing but its own object, so caches find a key with one only if that is always the same."""
    fill = _factor(name, value)
    return _lasting_nan(bool(fill.imag)) if cmath.isnan(fill) else fill


def _clamp(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    if not (_is_sequence(value) and len(value) == 2 and all(v is None or isinstance(v, Real) for v in value)):
        raise ValueError(f"clamp is {value!r}; it must be (low, high), each a real number or None")
    low, high = value
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def _activation(value: Any) -> tuple[int, float]:
    if value is None:
        return 0, 0
    if not _is_sequence(value):
        return choice("activation", value, ACTIVATIONS), LEAKY_SLOPE * (value == "leaky_relu")
    if len(value) != 2 or value[0] != "leaky_relu" or not isinstance(value[1], Real):
        raise ValueError(f"activation is {value!r}; it must be a name, or ('leaky_relu', slope)")
    return ACTIVATIONS["leaky_relu"], float(value[1])


class Geometry(NamedTuple):
    """One value per axis, in the library's codes. It can be a cache's key."""

    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    padding: tuple[tuple[int, int, int], ...]  # kind, before, after
    mode: tuple[int, ...]
    output_padding: tuple[int, ...]
    flags: int
    alpha: complex
    beta: complex
    clamp: tuple[float, float] | None
    activation: tuple[int, float]  # with its slope
    fill: complex
    upsample: tuple[int, ...]
    factors: tuple[tuple[int, int], ...] = ()  # of a separable kernel: kind, taps

    def pads(self, axis: int, n: int, taps: int) -> tuple[int, int]:
        """The positions before the first sample and after the last one, as the library reckons them."""
        extent, stride, up = self.dilation[axis] * (taps - 1), self.stride[axis], self.upsample[axis]
        kind, before, after = self.padding[axis]
        total = max(0, (n * up - 1) // stride * stride + extent + 1 - n * up)
        return {
            PADDINGS["valid"]: (0, 0),
            PADDINGS["same"]: (total // 2, total - total // 2 + up - 1),
            PADDINGS["same_lower"]: (total - total // 2, total // 2 + up - 1),
            PADDINGS["causal"]: (extent, up - 1),
            PADDINGS["full"]: (extent, extent),
            EXPLICIT: (before, after),
        }[kind]


def parse(
    rank: int,
    *,
    stride: Any = 1,
    dilation: Any = 1,
    groups: Any = 1,
    padding: Any = "valid",
    mode: Any = "zeros",
    output_padding: Any = 0,
    flip: Any = False,
    conjugate: Any = False,
    alpha: Any = 1,
    beta: Any = 0,
    clamp: Any = None,
    activation: Any = None,
    fill: Any = 0,
    nan: Any = "propagate",
    exact: Any = False,
    upsample: Any = 1,
    tf32: Any = False,
    **options: Any,
) -> tuple[Geometry, Options]:
    flags = FLIP * bool(flip) | CONJUGATE * bool(conjugate) | EXACT * bool(exact) | TF32 * bool(tf32)
    geometry = Geometry(
        integers("stride", stride, rank),
        integers("dilation", dilation, rank),
        integer("groups", groups),
        _paddings(padding, rank),
        tuple(choice("mode", each, MODES) for each in per_axis("mode", mode, rank)),
        integers("output_padding", output_padding, rank),
        flags | choice("nan", nan, NAN_FLAGS),
        _factor("alpha", alpha),
        _factor("beta", beta),
        _clamp(clamp),
        _activation(activation),
        fill_value("fill", fill),
        integers("upsample", upsample, rank),
    )
    return geometry, Options.parse(**options)
