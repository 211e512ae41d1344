"""Reads the keywords that say what a convolution computes. The library checks their values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Complex, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._library import choice, integer
from ._options import OptionKeywords, Options

MODES = {"zeros": 0, "reflect": 1, "replicate": 2, "circular": 3, "symmetric": 4}
PADDINGS = {"valid": 0, "same": 1, "same_lower": 2, "causal": 3, "full": 4}
EXPLICIT = 5
FLIP, CONJUGATE = 1, 2

Padding: TypeAlias = str | int | Sequence[str | int | Sequence[int]]


class GradientKeywords(OptionKeywords, total=False):
    stride: int | Sequence[int]
    dilation: int | Sequence[int]
    groups: int
    padding: Padding
    mode: str | Sequence[str]
    flip: bool
    conjugate: bool


class Keywords(GradientKeywords, total=False):
    alpha: complex
    beta: complex
    clamp: tuple[float | None, float | None] | None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def per_axis(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    if not _is_sequence(value):
        return (value,) * rank
    if len(value) not in (1, rank):
        raise ValueError(f"{name} is {value!r}; it must be one value, or one for each of the {rank} axes")
    return tuple(value) * (rank // len(value))


def _integers(name: str, value: Any, rank: int) -> tuple[int, ...]:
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
    if not isinstance(value, (int, float, Complex)):
        raise ValueError(f"{name} is {value!r}; it must be a number")
    return complex(value)


def _clamp(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    if not (_is_sequence(value) and len(value) == 2 and all(v is None or isinstance(v, Real) for v in value)):
        raise ValueError(f"clamp is {value!r}; it must be (low, high), each a real number or None")
    low, high = value
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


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
    **options: Any,
) -> tuple[Geometry, Options]:
    geometry = Geometry(
        _integers("stride", stride, rank),
        _integers("dilation", dilation, rank),
        integer("groups", groups),
        _paddings(padding, rank),
        tuple(choice("mode", each, MODES) for each in per_axis("mode", mode, rank)),
        _integers("output_padding", output_padding, rank),
        FLIP * bool(flip) | CONJUGATE * bool(conjugate),
        _factor("alpha", alpha),
        _factor("beta", beta),
        _clamp(clamp),
    )
    return geometry, Options.parse(**options)
