"""Looks at an array's values, to choose how the library should sum them."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Below this many elements, np.vdot(x, x) is quicker than NumPy's reductions, and BLAS starts no threads for it.
FEW = 4096


def is_finite(x: NDArray[Any]) -> bool:
    return x.dtype.kind in "biu" or (x.size < FEW and cmath.isfinite(np.vdot(x, x))) or bool(np.isfinite(x).all())


def largest(x: NDArray[Any]) -> float:
    """The largest finite magnitude in a real array."""
    top = max(abs(float(x.max())), abs(float(x.min())))
    return top if math.isfinite(top) else float(np.abs(x).max(initial=0, where=np.isfinite(x)))


def ceiling(x: NDArray[Any]) -> float:
    """A quickly found bound on the magnitudes of some integers."""
    if x.itemsize <= 2:
        return 256.0**x.itemsize
    if x.size >= FEW:
        return largest(x)
    x = x.astype(np.float64)
    return math.sqrt(np.vdot(x, x))


def is_whole(x: NDArray[Any]) -> bool:
    """Whether every finite element is a real whole number."""
    if x.dtype.kind != "f":
        return x.dtype.kind != "c"
    # One sample, or else sixteen, nearly always shows a fraction without a pass over the whole array.
    if x.item(x.size // 2) % 1 > 0:
        return False
    return not any((part < np.ceil(part)).any() for part in (x.flat[:: x.size // 16 + 1], x))
