"""The library's problems, plans and functions, over raw addresses and element strides."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_void_p
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .cache import Cache
from .geometry import Geometry
from .library import STORAGES, TYPES, Iodim, checked, declare, int64s, library
from .options import Options

Sizes: TypeAlias = tuple[int, ...]

OPERATIONS = {"forward": 0, "transposed": 1, "input_gradient": 2, "weight_gradient": 3}
FORWARD, TRANSPOSED, INPUT_GRADIENT, WEIGHT_GRADIENT = OPERATIONS.values()
ARRAY_X, ARRAY_W, ARRAY_Y, ARRAY_RESIDUAL = range(4)
MAX_RANK = 8
INNER_RANK = 3  # the most that the algorithms take in one pass, and that the adjoints take at all

# Enough for every layer of a large network in training; the size bounds the workspaces and tables that idle plans hold.
CACHED_PLANS, CACHED_BYTES = 256, 1 << 30

_create_problem = checked("problem_create", c_void_p, c_int, c_int, c_void_p, c_void_p)
_copy_problem = checked("problem_copy", c_void_p, c_void_p)
_destroy_problem = declare("problem_destroy", None, c_void_p)
_set_operation = checked("problem_set_operation", c_void_p, c_int)
_set_batch = checked("problem_set_batch", c_void_p, c_int64)
_set_channels = checked("problem_set_channels", c_void_p, c_int64, c_int64, c_int64)
_set_flags = checked("problem_set_flags", c_void_p, c_uint)
_set_size = checked("problem_set_size", c_void_p, c_int, c_void_p)
_set_layout = checked("problem_set_layout", c_void_p, c_int)
_set_stride = checked("problem_set_stride", c_void_p, c_int, c_void_p)
_set_dilation = checked("problem_set_dilation", c_void_p, c_int, c_void_p)
_set_mode = checked("problem_set_mode", c_void_p, c_int, c_void_p)
_set_padding = checked("problem_set_padding", c_void_p, c_int, c_void_p)
_set_pads = checked("problem_set_pads", c_void_p, c_int, c_void_p, c_void_p)
_set_output_padding = checked("problem_set_output_padding", c_void_p, c_int, c_void_p)
_set_alpha = checked("problem_set_alpha", c_void_p, c_double, c_double)
_set_beta = checked("problem_set_beta", c_void_p, c_double, c_double)
_set_clamp = checked("problem_set_clamp", c_void_p, c_double, c_double)
_set_activation = checked("problem_set_activation", c_void_p, c_int, c_double)
_set_fill = checked("problem_set_fill", c_void_p, c_double, c_double)
_set_upsampling = checked("problem_set_upsampling", c_void_p, c_int, c_void_p)
_set_separable = checked("problem_set_separable", c_void_p, c_int, c_void_p)
_set_storage = checked("problem_set_storage", c_void_p, c_int, c_int)
_set_iodims = checked("problem_set_iodims", c_void_p, c_int, c_void_p)
_set_weight_strides = checked("problem_set_weight_strides", c_void_p, c_int, c_void_p)
_problem_rank = declare("problem_rank", c_int, c_void_p)
_problem_type = declare("problem_type", c_int, c_void_p)
_problem_storage = declare("problem_storage", c_int, c_void_p, c_int)
_problem_shape = checked("problem_shape", c_void_p, c_int, c_void_p, c_void_p)
_problem_algorithm = checked("problem_algorithm", c_void_p, c_void_p, c_int, c_void_p)

_create_plan = checked("plan_create", c_void_p, c_void_p, c_void_p)
_destroy_plan = declare("plan_destroy", None, c_void_p)
_plan_held_bytes = declare("plan_held_bytes", c_size_t, c_void_p)
plan_workspace_bytes = declare("plan_workspace_bytes", c_size_t, c_void_p)
run_plan = checked("plan_run", *[c_void_p] * 6)
# For short paths that pass only c_void_p objects: it skips the conversion of declared types, and returns the status.
try_plan = library["convolo_plan_run"]
call_plan = declare("plan_run", c_int, *[c_void_p] * 6)  # takes integers too, and returns the status
run_input_gradient = checked("plan_run_input_gradient", *[c_void_p] * 5)
run_weight_gradient = checked("plan_run_weight_gradient", *[c_void_p] * 6)

_create_function = checked("function_create", *[c_void_p] * 5)
_reshape_function = checked("function_reshape", *[c_void_p] * 5)
_release_function = declare("function_release", None, c_void_p)
run_function = checked("function_run", *[c_void_p] * 4)
try_function = library["convolo_function_run"]
call_function = declare("function_run", c_int, *[c_void_p] * 4)  # takes integers too, and returns the status
drop_weights = declare("function_drop_weights", None, c_void_p)
function_workspace_bytes = declare("function_workspace_bytes", c_size_t, c_void_p)
set_weights = checked("function_set_weights", *[c_void_p] * 4)
set_scale = checked("function_set_scale", *[c_void_p] * 3)


class Layout(NamedTuple):
    shape: Sizes
    strides: Sizes  # in elements


def layout_of(problem: c_void_p, array: int) -> Layout:
    shape, strides = (int64s([0] * (_problem_rank(problem) + 2)) for _ in range(2))
    _problem_shape(problem, array, shape, strides)
    return Layout(tuple(shape), tuple(strides))


def dtype_of(problem: c_void_p) -> np.dtype[Any]:
    return list(TYPES)[int(_problem_type(problem))]


def storage_of(dtype: np.dtype[Any], sums: np.dtype[Any]) -> int | None:
    """The code under which the library reads and writes this type beside those sums, if it does."""
    if dtype == sums:
        return 0
    if sums.kind == "c":
        return STORAGES[np.dtype(dtype.char.lower())] if dtype.kind == "c" and dtype in TYPES else None
    return STORAGES.get(dtype)


def stored_dtype(problem: c_void_p, array: int) -> np.dtype[Any]:
    part = list(STORAGES)[int(_problem_storage(problem, array)) - 1]
    return np.promote_types(part, np.complex64) if dtype_of(problem).kind == "c" else part


def rank_of(x_shape: Sizes, w_shape: Sizes) -> int:
    if not 3 <= len(x_shape) <= MAX_RANK + 2:
        raise ValueError(f"x has shape {x_shape}; it must be (batch, channels) and 1 to {MAX_RANK} spatial axes")
    if len(w_shape) != len(x_shape):
        raise ValueError(f"w has shape {w_shape}; it must have {len(x_shape)} axes, as x of shape {x_shape} has")
    return len(x_shape) - 2


def _describe(problem: c_void_p, operation: int, x_shape: Sizes, w_shape: Sizes, geometry: Geometry) -> None:
    rank, groups = len(x_shape) - 2, geometry.groups
    if groups < 1:
        raise ValueError(f"groups is {groups}; it must be at least 1")
    taken, made = (w_shape[0], w_shape[1] * groups) if operation == TRANSPOSED else (w_shape[1] * groups, w_shape[0])
    if taken != x_shape[1]:
        raise ValueError(f"x has {x_shape[1]} channels, but w of shape {w_shape} with groups={groups} takes {taken}")
    kinds, before, after = zip(*geometry.padding, strict=True)
    _set_operation(problem, operation)
    _set_batch(problem, x_shape[0])
    _set_channels(problem, taken, made, groups)
    _set_flags(problem, geometry.flags)
    _set_stride(problem, rank, int64s(geometry.stride))
    _set_dilation(problem, rank, int64s(geometry.dilation))
    _set_mode(problem, rank, (c_int * rank)(*geometry.mode))
    _set_pads(problem, rank, int64s(before), int64s(after))
    _set_padding(problem, rank, (c_int * rank)(*kinds))
    _set_output_padding(problem, rank, int64s(geometry.output_padding))
    _set_alpha(problem, geometry.alpha.real, geometry.alpha.imag)
    _set_beta(problem, geometry.beta.real, geometry.beta.imag)
    if geometry.clamp:
        _set_clamp(problem, *geometry.clamp)
    _set_activation(problem, *geometry.activation)
    _set_fill(problem, geometry.fill.real, geometry.fill.imag)
    _set_upsampling(problem, rank, int64s(geometry.upsample))
    if geometry.factors:
        _set_separable(problem, rank, (c_int * rank)(*(kind for kind, _ in geometry.factors)))


@contextlib.contextmanager
def _dense_problem(
    operation: int, dtype: np.dtype[Any], x_shape: Sizes, w_shape: Sizes, geometry: Geometry
) -> Iterator[c_void_p]:
    problem, taps = c_void_p(), [taps for _, taps in geometry.factors] or w_shape[2:]
    _create_problem(byref(problem), TYPES[dtype], rank_of(x_shape, w_shape), int64s(x_shape[2:]), int64s(taps))
    try:
        _describe(problem, operation, x_shape, w_shape, geometry)
        yield problem
    finally:
        _destroy_problem(problem)


@functools.lru_cache(maxsize=4 * CACHED_PLANS)
def output_shape(operation: int, dtype: np.dtype[Any], x_shape: Sizes, w_shape: Sizes, geometry: Geometry) -> Sizes:
    """The shape of y, once the library has checked the geometry."""
    with _dense_problem(operation, dtype, x_shape, w_shape, geometry) as problem:
        return layout_of(problem, ARRAY_Y).shape


@contextlib.contextmanager
def _copied(model: c_void_p) -> Iterator[c_void_p]:
    problem = c_void_p()
    _copy_problem(byref(problem), model)
    try:
        yield problem
    finally:
        _destroy_problem(problem)


@contextlib.contextmanager
def resized(model: c_void_p, x_shape: Sizes) -> Iterator[c_void_p]:
    """A dense copy of a problem, for another batch and other lengths."""
    with _copied(model) as problem:
        _set_layout(problem, 0)
        _set_batch(problem, x_shape[0])
        _set_size(problem, len(x_shape) - 2, int64s(x_shape[2:]))
        yield problem


@contextlib.contextmanager
def widened(model: c_void_p, array: int) -> Iterator[c_void_p]:
    """A copy of a problem in which one array is stored in the type of the sums."""
    with _copied(model) as problem:
        _set_storage(problem, array, 0)
        yield problem


def set_layouts(problem: c_void_p, x: Layout, y_strides: Sizes) -> None:
    _set_iodims(problem, len(y_strides), (Iodim * len(y_strides))(*map(Iodim, *x, y_strides)))


class Request(NamedTuple):
    """All that a plan depends on. For the gradients, x, w and y are the forward convolution's."""

    operation: int
    dtype: np.dtype[Any]
    x: Layout
    w: Layout
    y_strides: Sizes
    geometry: Geometry
    options: Options
    stored: tuple[np.dtype[Any], ...] = ()  # the types of x, y and the residual, as far as they are named

    @contextlib.contextmanager
    def problem(self) -> Iterator[c_void_p]:
        with _dense_problem(self.operation, self.dtype, self.x.shape, self.w.shape, self.geometry) as problem:
            set_layouts(problem, self.x, self.y_strides)
            _set_weight_strides(problem, len(self.w.strides), int64s(self.w.strides))
            for array, dtype in zip((ARRAY_X, ARRAY_Y, ARRAY_RESIDUAL), self.stored, strict=False):
                _set_storage(problem, array, storage_of(dtype, self.dtype))
            yield problem

    def algorithms(self) -> list[str]:
        names: list[str] = []
        name, options = c_char_p(), self.options.struct()
        with self.problem() as problem:
            while True:
                _problem_algorithm(problem, byref(options), len(names), byref(name))
                if name.value is None:
                    return names
                names.append(name.value.decode())


@functools.lru_cache(maxsize=CACHED_PLANS)
def _has_algorithms(request: Request) -> bool:
    return bool(request.algorithms())


def is_served(request: Request) -> bool:
    """False if the request names an algorithm that cannot run it."""
    return request.options.algorithm is None or _has_algorithms(request)


class Handle:
    """Owns a C object, and stands for it as an argument; ctypes then keeps it alive for the call."""

    def __init__(self, address: c_void_p, destroy: Any) -> None:
        self._as_parameter_ = self.address = address
        finalizer: Any = weakref.finalize(self, destroy, address)
        finalizer.atexit = False  # a daemon thread may still be running it then


def _make_plan(request: Request) -> Handle:
    with request.problem() as problem:
        return Handle(request.options.create(_create_plan, problem), _destroy_plan)


def _uses_gpu(request: Request) -> bool:
    return request.options.on_gpu or request.options.asks_for_gpu()


plans = Cache(_make_plan, _plan_held_bytes, CACHED_PLANS, CACHED_BYTES, _uses_gpu)


def own_function(address: c_void_p) -> Handle:
    return Handle(address, _release_function)


def make_function(request: Request, w: int, bias: int | None) -> Handle:
    with request.problem() as problem:
        return own_function(request.options.create(_create_function, problem, w, bias))


def reshape_function(function: Handle, problem: c_void_p, options: Options, w: int | None = None) -> Handle:
    return own_function(options.create(_reshape_function, function, problem, w))
