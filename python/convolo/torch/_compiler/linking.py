"""Replaces each run of consecutive stages in a graph with a chain."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch.fx import Graph, GraphModule, Node

from convolo.torch._ops.form import channel_order

from .asides import ChannelMeans
from .buffers import Convolution, Link
from .chain import Chain, Recipe
from .fusion import Stage
from .layouts import eager_order
from .neighbours import Neighbour, as_neighbour
from .nodes import example_of, fixed, is_constant, is_number, is_static, only_reads

Member: TypeAlias = Stage | Neighbour


class _Extract:
    """A graph of its own for some nodes. It computes whatever else they need from its arguments."""

    def __init__(self, arguments: Sequence[Node]) -> None:
        self.graph = Graph()
        self._copies = {node: self.graph.placeholder(f"argument_{i}") for i, node in enumerate(arguments)}

    def copy(self, node: Node) -> Any:
        if is_number(node):
            return fixed(node)
        if node not in self._copies:
            self._copies[node] = self.graph.node_copy(node, self.copy)
        return self._copies[node]

    def finish(self, results: Any) -> Callable[..., Any]:
        self.graph.output(results)
        return GraphModule(torch.nn.Module(), self.graph).forward


def _weight_operands(stage: Stage) -> list[Node]:
    found: list[Node] = []
    torch.fx.map_arg((stage.nodes[0].args[1:3], [arguments for _, arguments in stage.steps]), found.append)
    return found


def _sources_of(stage: Stage, eras: dict[Node, int]) -> list[Node]:
    """What its weights follow from: parameters and buffers where that is all, else the weights themselves."""

    def leaves(node: Node) -> list[Node]:
        if is_static(node) or not is_constant(node, eras[stage.nodes[0]], eras):
            return [node]
        return [] if is_number(node) else [leaf for each in node.all_input_nodes for leaf in leaves(each)]

    return list(dict.fromkeys(leaf for node in _weight_operands(stage) for leaf in leaves(node)))


def _operands_of(stage: Stage, sources: Sequence[Node]) -> Callable[..., Any]:
    extract = _Extract(sources)
    w, bias = torch.fx.map_arg(stage.nodes[0].args[1:3], extract.copy)
    steps = [extract.graph.call_function(step, torch.fx.map_arg(given, extract.copy)) for step, given in stage.steps]
    return extract.finish((w, bias, steps))


def _find_absorbed(graph: Graph, stages: Sequence[Stage], sources: dict[Stage, list[Node]]) -> set[Node]:
    """The nodes that nothing needs once the stages stand in for them."""
    absorbed = {node for stage in stages for node in stage.nodes}
    kept = {node for stage in stages for node in (*stage.operands, *sources[stage])}
    for node in reversed(graph.nodes):
        if node not in kept and node.users and absorbed.issuperset(node.users) and only_reads(node):
            absorbed.add(node)
    return absorbed


def _continuation(run: Sequence[Member], node: Node, exposed: set[Node]) -> Neighbour | None:
    neighbour = as_neighbour(node) if run else None
    if not neighbour or not any(member.result in neighbour.operands for member in run):
        return None
    # An exposed result must be written in PyTorch's layout, which is slow for all but the means.
    return neighbour if node not in exposed or isinstance(neighbour.work, ChannelMeans) else None


def _find_runs(
    graph: Graph, sources: dict[Stage, list[Node]], absorbed: set[Node], exposed: set[Node]
) -> list[list[Member]]:
    ends, runs = {stage.result: stage for stage in sources}, [list[Member]()]
    for node in graph.nodes:
        stage = ends.get(node)
        if stage and all(map(is_static, sources[stage])):
            runs[-1].append(stage)
        elif stage:  # Weights that may change with every call must not keep their neighbours from being packed.
            runs += [[stage], []]
        elif node in absorbed or node.op in ("placeholder", "get_attr"):
            continue
        elif neighbour := _continuation(runs[-1], node, exposed):
            runs[-1].append(neighbour)
        else:
            runs.append([])
    return [run for run in runs if run]


def _link(member: Member, values: Sequence[Node], is_free: bool) -> Link:
    result = example_of(member.result)
    order = channel_order(result.dim(), True) if is_free else eager_order(member.result)
    work = (
        Convolution(member.nodes[0].args[3], member.nodes[0].args[4], member.activation, member.clamp)
        if isinstance(member, Stage)
        else member.work
    )
    return Link(work, tuple(map(values.index, member.operands)), order, result.dtype)


def _make_chain(
    run: Sequence[Member], sources: dict[Stage, list[Node]], exposed: set[Node], is_frozen: bool
) -> tuple[Chain, list[Node], list[Node]]:
    """With its arguments, and the nodes that it gives."""
    stages = {i: member for i, member in enumerate(run) if isinstance(member, Stage)}
    made = [member.result for member in run]
    inside = {*made, *(node for stage in stages.values() for node in stage.nodes)}
    inputs = [node for node in dict.fromkeys(node for each in run for node in each.operands) if node not in inside]
    weights = sorted(dict.fromkeys(node for stage in stages.values() for node in sources[stage]), key=is_static)
    results = [node for node in made if not inside.issuperset(node.users)]
    values, arguments = inputs + made, inputs + weights
    # A residual must lie as its sum does, so both keep their channels last.
    tied = {node for stage in stages.values() if stage.residual is not None for node in (stage.residual, stage.result)}
    places = {node: i for i, node in enumerate(weights, len(inputs))}
    unfused = _Extract(arguments)
    for node in made:
        unfused.copy(node)
    chain = Chain(
        [_link(member, values, member.result in tied or member.result not in exposed) for member in run],
        {
            i: Recipe(tuple(places[node] for node in sources[stage]), _operands_of(stage, sources[stage]))
            for i, stage in stages.items()
        },
        [values.index(node) for node in results],
        len(inputs),
        len(arguments) - sum(map(is_static, weights)),
        is_frozen,
        unfused.finish([unfused.copy(node) for node in results]),
    )
    return chain, arguments, results


def link_stages(
    graph: Graph, stages: Sequence[Stage], eras: dict[Node, int], exposed: set[Node], is_frozen: bool
) -> set[Node]:
    """Returns the nodes that now give the chains' results. They join `exposed` if those that they replace are in it."""
    sources = {stage: _sources_of(stage, eras) for stage in stages}
    absorbed = _find_absorbed(graph, stages, sources)
    runs = _find_runs(graph, sources, absorbed, exposed)
    absorbed.update(member.result for run in runs for member in run)
    chains = [_make_chain(run, sources, exposed, is_frozen) for run in runs]
    successors: dict[Node, Node] = {}
    for run, (chain, arguments, results) in zip(runs, chains, strict=True):
        with graph.inserting_before(run[-1].result):
            call = graph.call_function(chain, tuple(successors.get(node, node) for node in arguments))
            for i, node in enumerate(results):
                successors[node] = graph.call_function(operator.getitem, (call, i))
                successors[node].meta = dict(node.meta)
                node.replace_all_uses_with(successors[node])
    for node in reversed(graph.nodes):
        if node in absorbed:
            graph.erase_node(node)
    exposed.update([successors[node] for node in successors if node in exposed])
    return set(successors.values())
