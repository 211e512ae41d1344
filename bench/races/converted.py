"""Races whole models after `convolo.torch.convert` against the same in PyTorch alone, each in its faster layout."""

from __future__ import annotations

import copy
import functools
from typing import Any

import torch

import convolo.torch

from .arrays import relative_error
from .models import model_entries
from .results import Options, Outcome, check
from .timing import Call, against, take_turns, timers

SECONDS = 0.2
TOLERANCE = 1e-4


def race(model: Any, x: Any, options: Options) -> Outcome:
    layouts = {"first": torch.contiguous_format} | ({"last": torch.channels_last} if x.ndim == 4 else {})
    want = model(x)
    calls: dict[str, Call] = {}
    for name, layout in layouts.items():
        stock, laid_out = copy.deepcopy(model).to(memory_format=layout), x.contiguous(memory_format=layout)
        calls[name] = functools.partial(convolo.torch.convert(copy.deepcopy(stock)), laid_out)
        calls[f"PyTorch channels {name}"] = functools.partial(stock, laid_out)
        check("convolo", relative_error(calls[name](), want), TOLERANCE)
    times = take_turns(timers(calls, SECONDS))
    return against(min(times.pop(name) for name in layouts), times)


entries = functools.partial(model_entries, race)
