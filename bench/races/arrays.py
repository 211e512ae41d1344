"""Arrays as the peers' own allocators give them, and the distance between two."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

CACHE_LINE = 64
NUMPY_MODES: dict[str, Any] = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}
NUMPY_MODES |= {"reflect": "reflect", "symmetric": "symmetric"}


def noise(random: np.random.Generator, shape: Sequence[int], dtype: Any) -> Any:
    real = random.standard_normal(shape)
    return (real + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else real).astype(dtype)


def aligned_zeros(shape: Sequence[int], dtype: Any, channels_last: bool = False) -> Any:
    stored = (shape[0], *shape[2:], shape[1]) if channels_last else shape
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    array = np.ndarray(stored, dtype, raw, -raw.ctypes.data % CACHE_LINE)
    return np.moveaxis(array, -1, 1) if channels_last else array


def padded(x: Any, pads: Sequence[tuple[int, int]], mode: str) -> Any:
    return np.pad(x, [(0, 0), (0, 0), *pads], NUMPY_MODES[mode])


def relative_error(got: Any, want: Any) -> float:
    got, want = np.asarray(got), np.asarray(want)
    return float(np.linalg.norm(got - want) / np.linalg.norm(want)) if got.shape == want.shape else math.inf
