"""convolo's side of a race on a workload: a checked `Function` in each layout."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from workloads import Row

import convolo

from .arrays import aligned_zeros
from .reference import draw_input, sampled_error
from .results import Options, check
from .timing import Call

TOLERANCES = {"float32": 1e-5, "complex64": 1e-5, "float64": 1e-13, "complex128": 1e-13}


class Contender(NamedTuple):
    algorithm: str
    call: Call


def contender(row: Row, first_input: Any, w: Any, channels_last: bool, options: Options) -> Contender:
    """It is planned on one input, and checked on another."""
    random = np.random.default_rng([options.seed, 1])
    x = aligned_zeros(first_input.shape, row.dtype, channels_last)
    y = aligned_zeros((row.batch, row.cout, *row.out), row.dtype, channels_last)
    x[...] = first_input
    settings: dict[str, Any] = {"stride": row.stride, "dilation": row.dilation, "groups": row.groups}
    settings |= {"padding": row.pads, "mode": row.mode, "threads": options.threads, "effort": options.effort}
    function = convolo.Function(x, w, out=y, **settings)
    x[...], y[...] = draw_input(row, random), np.nan
    function(x, out=y)
    check(function.algorithm, sampled_error(row, x, w, y, random), TOLERANCES[row.dtype])
    return Contender(function.algorithm, functools.partial(function, x, out=y))


def contenders(row: Row, x: Any, w: Any, options: Options) -> dict[str, Contender]:
    layouts = ["first", "last"] if max(row.cin, row.cout) > 1 else ["first"]
    return {layout: contender(row, x, w, layout == "last", options) for layout in layouts}
