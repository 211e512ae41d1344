"""The back end "convolo" of torch.compile. It needs no compiler: what is not a convolution runs as it does eagerly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from torch._dynamo.backends import registry
from torch.fx import GraphModule

from convolo._binding.options import OptionKeywords, Options
from convolo.torch._ops.form import options_text

from .fusion import find_stages
from .layouts import find_exposed, restore_exposed
from .linking import link_stages
from .nodes import RESHAPERS, example_of, full_name, is_convolution
from .serving import serve_convolutions

NAME = "convolo"


def _read_options(options: Mapping[str, Any]) -> tuple[bool, str]:
    planning = {name: value for name, value in options.items() if name != "freeze"}
    if unknown := sorted(planning.keys() - OptionKeywords.__annotations__.keys()):
        known = ", ".join(["freeze", *OptionKeywords.__annotations__])
        raise ValueError(f"the convolo back end has no option {unknown[0]!r}; it has {known}")
    Options.parse(**planning)
    return bool(options.get("freeze")), options_text(planning)


def _fuse(module: GraphModule, is_frozen: bool) -> None:
    graph = module.graph
    stages, eras = find_stages(graph)
    exposed = find_exposed(graph)
    relaid = link_stages(graph, stages, eras, exposed, is_frozen)
    relaid.update(node for node in graph.nodes if is_convolution(node) and example_of(node) is not None)
    restore_exposed(graph, relaid, exposed)


def compile_graph(
    module: GraphModule, example_inputs: Any, *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """The options are `freeze`, and `convolo.conv`'s planning keywords. The mode "max-autotune" measures."""
    measures = {"effort": "measure"} if (mode or "").startswith("max-autotune") else {}
    is_frozen, planning = _read_options({**measures, **(options or {})})
    # Control flow and checkpoints have graphs of their own.
    parts = [part for part in module.modules() if isinstance(part, GraphModule)]
    for part in parts:
        serve_convolutions(part.graph, planning)
    if not any(full_name(node) in RESHAPERS for node in module.graph.nodes):
        _fuse(module, is_frozen)
    for part in parts:
        part.recompile()
    return module.forward


def register() -> None:
    """Unless Dynamo has found the entry point: it may be importing this package just now, to register it."""
    if NAME not in registry._BACKENDS:
        registry.register_backend(compile_graph, NAME)
