"""Cuts an array into tiles, so that a filter that needs temporaries needs only small ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Index: TypeAlias = tuple[slice | EllipsisType, ...]

TILE_ELEMENTS = 1 << 19  # a few times the second-level cache, and much work beside a call's cost
TINY_ELEMENTS = 512  # up to this size Python's overhead dominates, so adding in SciPy's order costs nothing
TILE_HALOS = 8  # the least length of a tile, in halos: what is computed twice stays a small share
SHORTEST_ROW = 512  # shorter runs defeat the prefetchers


class Halo(NamedTuple):
    """How far an output looks along one axis, to either side, and whether it then wraps around the ends."""

    width: int = 0
    wraps: bool = False


UNCUT = Halo(1 << 62)
Halos: TypeAlias = tuple[Halo, ...]


def joint_halos(each: Iterable[Halos]) -> Halos:
    """Of filters that read one array side by side, or that follow each other along different axes."""
    joint = []
    for halos in zip(*each, strict=True):
        joint.append(max(halos) if len({halo.wraps for halo in halos if halo.width}) < 2 else UNCUT)
    return tuple(joint)


def fits_a_tile(x: NDArray[Any]) -> bool:
    return x.size <= TILE_ELEMENTS


def _tile_shape(x: NDArray[Any], halos: Halos) -> list[int]:
    lengths = list(x.shape)
    *outer, inner = sorted(range(x.ndim), key=lambda axis: (x.shape[axis] > 1, -abs(x.strides[axis])))
    for axis in (*outer, inner):
        run = math.prod(n for n, stride in zip(lengths, x.strides, strict=True) if abs(stride) < abs(x.strides[axis]))
        least = max(TILE_HALOS * halos[axis].width, -(-SHORTEST_ROW // run))
        while math.prod(lengths) > TILE_ELEMENTS and lengths[axis] // 2 >= least:
            lengths[axis] = -(-lengths[axis] // 2)
    return lengths


def tiles(x: NDArray[Any], halos: Halos) -> Iterator[tuple[NDArray[Any], Index, Index]]:
    """Each tile with its halos, where the tile lies in that block, and where in x.

    A block ends where x does, unless the axis wraps; so filtering it as an array of its own gives the tile's outputs.
    """
    if fits_a_tile(x):
        yield x, (...,), (...,)
        return
    lengths = _tile_shape(x, halos)
    for corner in itertools.product(*map(range, [0] * x.ndim, x.shape, lengths)):
        block, inside, place, wrapped = [], [], [], {}
        for axis, (start, length, n, (width, wraps)) in enumerate(zip(corner, lengths, x.shape, halos, strict=True)):
            stop = min(start + length, n)
            low, high = max(start - width, 0), min(stop + width, n)
            if wraps and length < n and high - low < stop - start + 2 * width:
                low, high = start - width, stop + width
                wrapped[axis] = np.arange(low, high) % n
            block.append(slice(None) if axis in wrapped else slice(low, high))
            inside.append(slice(start - low, stop - low))
            place.append(slice(start, stop))
        part = x[tuple(block)]
        if wrapped:
            part = part[np.ix_(*(wrapped.get(axis, np.arange(n)) for axis, n in enumerate(part.shape)))]
        yield part, tuple(inside), tuple(place)
