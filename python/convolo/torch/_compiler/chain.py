"""Consecutive convolutions of a compiled graph, with the simple operations between them, as one call.

Dynamo passes the parameters as arguments, runs one graph for all models of a class, and makes further graphs for other
shapes. So a chain keeps its state for each set of parameters, and graphs find each other's packings by their contents.
"""

from __future__ import annotations

import ctypes
import hashlib
import operator
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from convolo._binding.cache import on_clearing
from convolo.torch._ops.form import SUMS
from convolo.torch._ops.packed import PackedWeights, Patience, Snapshot, all_match, remember
from convolo.torch._ops.plainness import are_plain, is_unobserved

from .buffers import Convolution, Link
from .folding import fold
from .schedule import Schedule

_packings: weakref.WeakValueDictionary[Hashable, PackedWeights] = weakref.WeakValueDictionary()
_snapshots: weakref.WeakValueDictionary[int, Snapshot] = weakref.WeakValueDictionary()
_chains: weakref.WeakSet[Chain] = weakref.WeakSet()
_version_of = operator.attrgetter("_version")


class Recipe(NamedTuple):
    """How a link's weights follow from the chain's arguments."""

    sources: tuple[int, ...]
    operands: Callable[..., Any]  # gives the weight, the bias and the steps for `fold`


def _snapshot_of(tensor: Tensor) -> Snapshot:
    snapshot = _snapshots.get(id(tensor))
    if snapshot is None or not snapshot.matches(tensor):
        snapshot = _snapshots[id(tensor)] = Snapshot(tensor)
    return snapshot


def _digest(tensor: Tensor | None) -> Hashable:
    if tensor is None:
        return None
    bits = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    return tensor.shape, tensor.stride(), tensor.dtype, hashlib.sha256(bits).digest()


def _pack(link: Link, recipe: Recipe, sources: Sequence[Tensor]) -> PackedWeights | None:
    assert isinstance(link.work, Convolution)
    transposed, form = link.work[:2]
    with torch.no_grad():
        w, bias, steps = recipe.operands(*sources)
        folded = fold(w, bias, steps, transposed, form.groups, SUMS[link.dtype])
    if folded is None:
        return None
    w, bias = folded[0], None if folded[1] is None else folded[1].contiguous()
    key = _digest(w), _digest(bias), transposed, form.groups, form.options
    return _packings.setdefault(key, PackedWeights(w, bias))


class _Binding:
    """A chain's weights, as they were when it was made."""

    def __init__(self, chain: Chain, arguments: Sequence[Tensor]) -> None:
        end = len(arguments)
        frozen = range(chain.first_static if chain.is_frozen else end, end)
        self._snapshots = [(i, _snapshot_of(arguments[i])) for i in range(chain.input_count, frozen.start)]
        # Even a frozen chain checks the version counters of its first and last parameter. That costs little, and
        # notices a model that was loaded or trained again.
        ends = (frozen[0], frozen[-1]) if frozen else ()
        self._counted = [i for i in ends if not arguments[i].is_inference()]
        self._versions = self._versions_of(arguments)
        copies = {i: snapshot.copy for i, snapshot in self._snapshots}
        self.weights: dict[int, PackedWeights] = {}
        for link, recipe in chain.recipes.items():
            sources = [copies[i] if i in copies else arguments[i].detach().clone() for i in recipe.sources]
            if packed := _pack(chain.links[link], recipe, sources):
                self.weights[link] = packed
        self.schedules: dict[Hashable, Schedule] = {}

    def _versions_of(self, arguments: Sequence[Tensor]) -> list[int]:
        return list(map(_version_of, map(arguments.__getitem__, self._counted)))

    def is_current(self, arguments: Sequence[Tensor]) -> bool:
        return self._versions_of(arguments) == self._versions and all_match(self._snapshots, arguments)


class _Model:
    """What a chain keeps for one set of parameters, until one of them goes."""

    def __init__(self, statics: Sequence[Tensor], forget: Callable[[Any], Any]) -> None:
        self._watches = [weakref.ref(tensor, forget) for tensor in statics]
        self.is_plain, self.patience = are_plain(*statics), Patience()
        self.binding: _Binding | None = None


class Chain:
    """Its arguments are the inputs, then weights that the graph computes or is given, then parameters and buffers."""

    def __init__(
        self,
        links: Sequence[Link],
        recipes: dict[int, Recipe],  # by link
        results: Sequence[int],
        input_count: int,
        first_static: int,
        is_frozen: bool,
        unfused: Callable[..., Any],
    ) -> None:
        self.links, self.recipes, self._results, self._unfused = links, recipes, results, unfused
        self.input_count, self.first_static, self.is_frozen = input_count, first_static, is_frozen
        self._models: dict[tuple[int, ...], _Model] = {}
        self.__name__ = "chain"  # by which a graph's code calls it
        _chains.add(self)

    def _binding_for(self, arguments: Sequence[Tensor]) -> _Binding | None:
        statics, models = arguments[self.first_static :], self._models
        key = tuple(map(id, statics))
        model = models.get(key) or models.setdefault(key, _Model(statics, lambda _: models.pop(key, None)))
        binding = model.binding
        if binding is None or not binding.is_current(arguments):
            # The old one lives on meanwhile, so that weights that did not change are not packed again.
            binding = _Binding(self, arguments) if model.is_plain and model.patience.allows_packing() else None
            model.binding = binding
        if binding is None or len(binding.weights) < len(self.recipes):
            return None
        model.patience.uses += 1
        return binding

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        is_inference = not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in arguments))
        is_plain = is_inference and is_unobserved() and are_plain(*arguments[: self.first_static])
        if not (binding := is_plain and self._binding_for(arguments)):
            return self._unfused(*arguments)
        inputs = arguments[: self.input_count]
        key = torch.get_num_threads(), *[(x.shape, x.stride(), x.dtype) for x in inputs]
        schedule = binding.schedules.get(key) or remember(
            binding.schedules, key, Schedule(self.links, binding.weights, inputs, self._results)
        )
        return schedule.run(inputs)


def _forget_all() -> None:
    for chain in list(_chains):
        chain._models.clear()


on_clearing(_forget_all)
