"""Races a ready `Function`, in its faster layout, against the fastest peer on each row of a workloads table."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
import scipy.fft
import workloads
from workloads import Row

from . import kernel_peers
from .catalog import CHANNELS_FIRST, KERNELS
from .contender import contenders
from .reference import draw_input, draw_weights
from .results import Entry, Options, Outcome
from .timing import against, fastest, take_turns, timers

SECONDS = 0.25


def race(row: Row, options: Options) -> Outcome:
    random = np.random.default_rng(options.seed)
    x, w = draw_input(row, random), draw_weights(row, random)
    ours = contenders(row, x, w, options)
    with scipy.fft.set_workers(options.threads):
        peers = timers(dict(kernel_peers.calls(row, x, w)), SECONDS)
        peers["oneDNN"] = functools.partial(kernel_peers.onednn_seconds, row)
        peer = fastest(take_turns(peers, rounds=1))
        times = take_turns({peer: peers[peer]} | timers({name: each.call for name, each in ours.items()}, SECONDS))
    theirs, best = {peer: times.pop(peer)}, fastest(times)
    outcome = against(times[best], theirs, algorithm=ours[best].algorithm)
    if len(ours) > 1:
        outcome.figures[CHANNELS_FIRST] = times["first"] / times[best]
    return outcome


def entries(options: Options) -> Iterator[Entry]:
    kernel_peers.set_threads(options.threads)
    for row in workloads.read(options.table):
        if options.table or options.rows or row.kind in KERNELS.targets:
            yield Entry(row.name, row.kind, functools.partial(race, row, options))
