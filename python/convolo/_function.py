"""A planned convolution with its weights packed once."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p, create_string_buffer
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._binding import native
from ._binding.arrays import Space, computing_type, dense_like, may_overlap_itself, space_of
from ._binding.geometry import ADD_RESIDUAL, Keywords
from ._binding.library import BFLOAT16, DATA_OFFSET, TYPES, c_path, checked, declare, fail, pointer_at
from ._binding.native import (
    ARRAY_RESIDUAL,
    ARRAY_W,
    ARRAY_X,
    ARRAY_Y,
    FORWARD,
    INPUT_GRADIENT,
    TRANSPOSED,
    Handle,
    Layout,
    Sizes,
    try_function,
)
from ._binding.options import OptionKeywords, Options, context
from ._conv import Operands, address_of, per_channel, refuse_self_overlap

if TYPE_CHECKING:
    from typing_extensions import Unpack

_problem = declare("function_problem", c_void_p, c_void_p)
_operation = declare("problem_operation", c_int, c_void_p)
_flags = declare("problem_flags", c_uint, c_void_p)
_reads_output = declare("problem_reads_output", c_int, c_void_p)
_algorithm = declare("function_algorithm", c_char_p, c_void_p)
_threads = declare("function_threads", c_int, c_void_p)
_packed_bytes = declare("function_packed_bytes", c_size_t, c_void_p)
_weight_bytes = declare("function_weight_bytes", c_size_t, c_void_p)


class Port(NamedTuple):
    """An array that a function reads or writes."""

    name: str
    direction: str  # "input" or "output"
    dtype: np.dtype[Any]
    shape: Sizes
    strides: Sizes  # in bytes, as NumPy's


def _plannable(space: Space, array: Any, dtype: np.dtype[Any]) -> Layout:
    """The array's layout, or a dense one if other arrays could not be copied into that."""
    layout = space.layout(array)
    if space.is_direct(array, dtype) and not may_overlap_itself(layout):
        return layout
    return dense_like(layout, layout.shape)


def _fits(dtype: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    if dtype == wanted or wanted == BFLOAT16:
        return dtype == wanted
    if wanted in TYPES:
        return computing_type(dtype, wanted) == wanted
    return dtype != BFLOAT16 and np.can_cast(dtype, wanted)


def _check_type(space: Space, name: str, array: Any, wanted: np.dtype[Any]) -> None:
    if not _fits(space.dtype(array), wanted):
        raise ValueError(f"{name} has type {space.dtype(array)}, which does not fit the function's {wanted}")


class _Array(NamedTuple):
    """One of a function's arrays, as planned."""

    name: str
    layout: Layout
    dtype: np.dtype[Any]

    def staged(self, space: Space, name: str, array: Any) -> Any:
        if tuple(array.shape) != self.layout.shape:
            raise ValueError(f"{name} has shape {tuple(array.shape)}; the function is for {self.layout.shape}")
        _check_type(space, name, array, self.dtype)
        return space.staged(array, self.layout, self.dtype)

    def port(self, direction: str) -> Port:
        shape, strides = self.layout
        return Port(self.name, direction, self.dtype, shape, tuple(stride * self.dtype.itemsize for stride in strides))


class Function:
    """`conv` for inputs of one shape, planned once and with its own packed copy of the weights.

    Planning looks only at the shapes, types and strides of `x` and `out`. Arrays laid out as they are run without a
    copy; others are converted. The keywords are `conv`'s; `transposed=True` makes it `conv_transpose`. `residual` is
    not copied: a call that brings no other adds what it holds then. Threads may share a function.
    """

    _residual: Any

    def __init__(
        self,
        x: Any,
        w: Any,
        bias: Any = None,
        *,
        out: Any = None,
        transposed: bool = False,
        output_padding: int | Sequence[int] = 0,
        **keywords: Unpack[Keywords],
    ) -> None:
        space, operation = space_of(x), TRANSPOSED if transposed else FORWARD
        with space.device():
            call = Operands(space, operation, x, w, bias, {"output_padding": output_padding, **keywords})
            if out is not None:
                out = call.check_output(space.adopt_writable(out))
                refuse_self_overlap(space, out)
            # Weights that overlap themselves are spread out, so that any new ones can take their place.
            call.w = space.staged(call.w, _plannable(space, call.w, call.dtype), call.dtype)
            space.synchronize()
            call.plan_with(lambda: self._plan(call, out))
        self._residual = keywords.get("residual")

    def _plan(self, call: Operands, out: Any) -> None:
        space = call.space
        x_layout = _plannable(space, call.x, call.x_dtype)
        if out is None:
            y_layout = dense_like(x_layout, call.y_shape)
        else:
            y_layout = call.output_layout(x_layout, _plannable(space, out, call.out_dtype))
        request = call.request(x_layout, y_layout)
        handle = native.make_function(request, space.address(call.w), address_of(space, call.bias))
        if call.scale is not None:
            native.set_scale(handle, space.address(call.scale), None)
        self._adopt(handle, call.options)

    def _adopt(self, handle: Handle, options: Options) -> None:
        problem = _problem(handle)
        self._handle, self._options, self._on_gpu = handle, options, options.on_gpu
        self._reads_output = _reads_output(problem)
        self._dtype, self._w = native.dtype_of(problem), native.layout_of(problem, ARRAY_W)
        self._x, self._y, residual = (
            _Array(name, native.layout_of(problem, array), native.stored_dtype(problem, array))
            for name, array in (("x", ARRAY_X), ("y", ARRAY_Y), ("residual", ARRAY_RESIDUAL))
        )
        if _operation(problem) == INPUT_GRADIENT:  # from a file that a C program saved
            self._x, self._y = self._y._replace(name="dy"), self._x._replace(name="dx")
        self._added = residual if _flags(problem) & ADD_RESIDUAL else None
        self._residual = None
        # A function planned for a narrow x, such as bytes, takes floats too: through this twin, made on first need.
        self._wide: Handle | None = None
        # The types, shapes and strides of the last NumPy arrays that needed no conversion.
        self._known: tuple[Any, ...] | None = None

    def reshaped(self, x: Any, *, out: Any = None, residual: Any = None) -> Function:
        """A function for the batch, the lengths and the layouts of `x` and `out`, which shares the packed weights.

        It packs again only where that is clearly faster. `set_weights` on either leaves the other as it was.
        """
        if self._x.name != "x":
            raise ValueError("the function is an input gradient, whose input does not tell its result's shape")
        space = self._space_of("x", x, None)
        x, own = space.adopt_stored("x", x), self._x.layout.shape
        if len(x.shape) != len(own) or x.shape[1] != own[1]:
            raise ValueError(f"x has shape {tuple(x.shape)}; it must have the axes and the channels of {own}")
        _check_type(space, "x", x, self._dtype if space.allocates else self._x.dtype)
        x_layout, function = _plannable(space, x, self._x.dtype), type(self).__new__(type(self))
        with space.device(), native.resized(_problem(self._handle), x_layout.shape) as problem:
            y_layout = dense_like(x_layout, native.layout_of(problem, ARRAY_Y).shape)
            if out is not None:
                space.check_output(out := space.adopt_writable(out), y_layout.shape, self._y.dtype)
                y_layout = _plannable(space, out, self._y.dtype)
            native.set_layouts(problem, x_layout, y_layout.strides)
            function._adopt(native.reshape_function(self._handle, problem, self._options), self._options)
            if residual is not None:
                function._staged_residual(space, residual)
        function._residual = residual
        return function

    def __call__(self, x: Any, out: Any = None, stream: Any = None, residual: Any = None) -> Any:
        """Convolves x, into `out` if that is given. `stream` is the CUDA stream for arrays on the GPU."""
        if (
            type(x) is type(out) is np.ndarray
            and (x.dtype, x.shape, x.strides, out.dtype, out.shape, out.strides) == self._known
            and x.flags.aligned
            and out.flags.behaved
            and stream is residual is None
        ):
            source, target = pointer_at(id(x) + DATA_OFFSET), pointer_at(id(out) + DATA_OFFSET)
            if status := try_function(self._handle.address, source, target, None):
                fail(status)
            return out
        space = self._space_of("x", x, stream)
        with space.device():
            return self._convert_and_run(space, x, out, self._residual if residual is None else residual)

    def _space_of(self, name: str, array: Any, stream: Any) -> Space:
        space = space_of(array, stream)
        if space.on_gpu != self._on_gpu:
            places = "the host", "the GPU"
            raise ValueError(
                f"{name} is on {places[space.on_gpu]}; the function is for arrays on {places[self._on_gpu]}"
            )
        return space

    def _staged_residual(self, space: Space, residual: Any) -> Any:
        if self._added is None and residual is not None:
            raise ValueError("the function adds no residual; give it one when it is made")
        if self._added is not None and residual is None:
            raise ValueError("the function adds a residual, so a call needs `residual`")
        return self._added and self._added.staged(space, "residual", space.adopt_stored("residual", residual))

    def _widened(self, array: int) -> Handle:
        with native.widened(_problem(self._handle), array) as problem:
            return native.reshape_function(self._handle, problem, self._options)

    def _convert_and_run(self, space: Space, x: Any, out: Any, residual: Any) -> Any:
        x, handle, port = space.adopt_stored("x", x), self._handle, self._x
        if space.allocates and not _fits(space.dtype(x), port.dtype):
            port = port._replace(dtype=self._dtype)
            _check_type(space, "x", x, port.dtype)
            if self._wide is None:
                space.synchronize()
                self._wide = self._widened(ARRAY_X if port.name == "x" else ARRAY_Y)
            handle = self._wide
        x, residual = port.staged(space, "x", x), self._staged_residual(space, residual)
        if out is None:
            if self._reads_output:
                raise ValueError("the function's beta scales what `out` holds, so it needs `out`")
            y = target = space.empty(self._y.layout, self._y.dtype)
        else:
            target = space.adopt_output(out)
            space.check_output(target, self._y.layout.shape, self._y.dtype)
            if (y := space.staged(target, self._y.layout, self._y.dtype)) is not target:
                refuse_self_overlap(space, target)
        extras = context(space.stream(), residual=address_of(space, residual))
        native.run_function(handle, space.address(x), space.address(y), extras)
        if y is not target:
            space.copy(target, y)
        elif not self._on_gpu and residual is None and handle is self._handle:
            self._known = x.dtype, x.shape, x.strides, y.dtype, y.shape, y.strides
        return space.export(y) if out is None else out

    def run(self, *, stream: Any = None, **arrays: Any) -> None:
        """Runs with each array bound to the port of its name."""
        if arrays.keys() != self.ports.keys():
            raise ValueError(f"the function's ports are {tuple(self.ports)}, not {tuple(arrays)}")
        self(arrays[self._x.name], arrays[self._y.name], stream, arrays.get("residual"))

    def _per_channel(self, space: Space, name: str, values: Any) -> Any:
        if values is not None:
            values = space.adopt(name, values)
            _check_type(space, name, values, self._dtype)
        return per_channel(space, name, values, self._y.layout.shape[1], self._dtype)

    def set_weights(self, w: Any, bias: Any = None, *, scale: Any = None, stream: Any = None) -> None:
        """Replaces the weights, the bias and, if given, the scale, without planning again.

        No other thread may be using the function.
        """
        space = self._space_of("w", w, stream)
        with space.device():
            w = _Array("w", self._w, self._dtype).staged(space, "w", space.adopt("w", w))
            bias, scale = self._per_channel(space, "bias", bias), self._per_channel(space, "scale", scale)
            if scale is not None:
                native.set_scale(self._handle, space.address(scale), context(space.stream()))
            native.set_weights(self._handle, space.address(w), address_of(space, bias), context(space.stream()))
            self._wide = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the problem, the weights and the tuning choice, atomically."""
        checked("function_save", c_void_p, c_char_p)(self._handle, c_path(path))

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        save, size = checked("function_save_buffer", c_void_p, c_void_p, c_size_t, c_void_p), c_size_t()
        save(self._handle, None, 0, byref(size))
        buffer = create_string_buffer(size.value)
        save(self._handle, buffer, size, byref(size))
        return buffer.raw

    @classmethod
    def _loaded(cls, options: Options, loader: Any, *source: Any) -> Function:
        function = cls.__new__(cls)
        function._adopt(native.own_function(options.create(loader, *source)), options)
        return function

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, on_gpu: bool = False, **options: Unpack[OptionKeywords]) -> Function:
        """Reads a saved function. `on_gpu` says where its arrays will be; the options are `conv`'s for planning."""
        os.stat(path)  # raises the precise kind of OSError
        loader = checked("function_load", c_void_p, c_char_p, c_void_p)
        return cls._loaded(Options.parse(on_gpu=on_gpu, **options), loader, c_path(path))

    @classmethod
    def from_bytes(cls, data: bytes, *, on_gpu: bool = False, **options: Unpack[OptionKeywords]) -> Function:
        """As `load`, from memory."""
        data = memoryview(data).tobytes()
        loader = checked("function_load_buffer", c_void_p, c_char_p, c_size_t, c_void_p)
        return cls._loaded(Options.parse(on_gpu=on_gpu, **options), loader, data, len(data))

    def __reduce__(self) -> tuple[Any, ...]:
        """Stored pickles name this class by its module, which therefore must not move."""
        state = {"_residual": self._residual}
        return functools.partial(type(self).from_bytes, on_gpu=self._on_gpu), (self.to_bytes(),), state

    @property
    def ports(self) -> dict[str, Port]:
        """The inputs, then the output, by name."""
        ports = [array.port("input") for array in (self._x, self._added) if array] + [self._y.port("output")]
        return {port.name: port for port in ports}

    @property
    def algorithm(self) -> str:
        return str(_algorithm(self._handle).decode())

    @property
    def threads(self) -> int:
        return int(_threads(self._handle))

    @property
    def workspace_bytes(self) -> int:
        return int(native.function_workspace_bytes(self._handle))

    @property
    def packed_bytes(self) -> int:
        return int(_packed_bytes(self._handle))

    @property
    def weight_bytes(self) -> int:
        """Of the plain weights and the packings for every shape, which reshaped functions have in common."""
        return int(_weight_bytes(self._handle))

    def __repr__(self) -> str:
        return f"<convolo.Function {self._dtype} {self._x.layout.shape} -> {self._y.layout.shape}, {self.algorithm}>"
