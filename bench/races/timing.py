"""How every race times its sides: they take turns, and each one's best time counts."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from .catalog import RATIO
from .results import Outcome

_Side = TypeVar("_Side", bound=Hashable)
Call = Callable[[], Any]
Timer = Callable[[], float]  # takes one turn, and returns the best seconds in it


def best_time(call: Call, seconds: float, least_calls: int = 2) -> float:
    best, start, calls = math.inf, time.perf_counter(), 0
    while calls < least_calls or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        call()
        best, calls = min(best, time.perf_counter() - before), calls + 1
    return best


def timers(calls: Mapping[_Side, Call], seconds: float, least_calls: int = 2) -> dict[_Side, Timer]:
    return {side: functools.partial(best_time, call, seconds, least_calls) for side, call in calls.items()}


def take_turns(sides: Mapping[_Side, Timer], rounds: int = 3, long_call: float = math.inf) -> dict[_Side, float]:
    """Each side's best time. Turns keep a busy moment from falling on one side alone.

    A side whose call takes over `long_call` seconds outlasts such moments, and has only one turn.
    """
    best = dict.fromkeys(sides, math.inf)
    for turn in range(rounds):
        for side, timer in sides.items():
            if turn == 0 or best[side] <= long_call:
                best[side] = min(best[side], timer())
    return best


def fastest(times: Mapping[_Side, float]) -> _Side:
    return min(times, key=times.__getitem__)


def against(ours: float, peers: Mapping[str, float], **notes: str) -> Outcome:
    """convolo's seconds against the fastest of the peers'."""
    peer = fastest(peers)
    if not math.isfinite(peers[peer]):
        raise RuntimeError("no peer can run it")
    return Outcome({RATIO: peers[peer] / ours, "ms": ours * 1e3}, {"fastest peer": peer, **notes})


def race_calls(ours: Call, peers: Mapping[str, Call], seconds: float, **notes: str) -> Outcome:
    times = take_turns(timers({"convolo": ours, **peers}, seconds))
    return against(times.pop("convolo"), times, **notes)
