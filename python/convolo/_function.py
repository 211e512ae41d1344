"""A planned convolution with its weights packed once."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import Space, computing_type, dense_like, may_overlap_itself, space_of
from ._conv import Operands, prepare_bias, refuse_self_overlap
from ._geometry import Keywords
from ._library import c_path, checked, declare, fail, library
from ._native import ARRAY_W, ARRAY_X, ARRAY_Y, FORWARD, INPUT_GRADIENT, TRANSPOSED, Handle, Layout, Sizes
from ._options import OptionKeywords, Options, context

if TYPE_CHECKING:
    from typing_extensions import Unpack

_problem = declare("function_problem", c_void_p, c_void_p)
_operation = declare("problem_operation", c_int, c_void_p)
_reads_output = declare("problem_reads_output", c_int, c_void_p)
_algorithm = declare("function_algorithm", c_char_p, c_void_p)
_threads = declare("function_threads", c_int, c_void_p)
_workspace_bytes = declare("function_workspace_bytes", c_size_t, c_void_p)
_packed_bytes = declare("function_packed_bytes", c_size_t, c_void_p)

# The short path below passes only c_void_p objects, so it skips ctypes' conversion of declared argument types.
_run_undeclared = library["convolo_function_run"]

# `array.ctypes.data` costs more than the rest of a call together. The data pointer is the first field after an
# array's object header; NumPy's ABI fixes that, since every extension module reads it there.
_DATA_OFFSET = object.__basicsize__
_pointer_at = c_void_p.from_address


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


class Function:
    """`conv` for inputs of one shape, planned once and with its own packed copy of the weights.

    Planning looks only at the shapes, types and strides of `x` and `out`. Arrays laid out as they are run without a
    copy; others are converted. The keywords are `conv`'s; `transposed=True` makes it `conv_transpose`. Threads may
    share a function.
    """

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
            x_layout = _plannable(space, call.x, call.dtype)
            if out is None:
                y_layout = dense_like(x_layout, call.y_shape)
            else:
                out = call.check_output(out)
                refuse_self_overlap(space, out)
                y_layout = call.output_layout(x_layout, _plannable(space, out, call.dtype))
            # Weights that overlap themselves are spread out, so that any new ones can take their place.
            call.w = space.staged(call.w, _plannable(space, call.w, call.dtype), call.dtype)
            space.synchronize()
            handle = _native.make_function(call.request(x_layout, y_layout), space.address(call.w), call.bias_address())
        self._adopt(handle, space.on_gpu)

    def _adopt(self, handle: Handle, on_gpu: bool) -> None:
        problem = _problem(handle)
        self._handle, self._on_gpu, self._reads_output = handle, on_gpu, _reads_output(problem)
        self._dtype = _native.dtype_of(problem)
        self._x, self._w, self._y = (_native.layout_of(problem, array) for array in (ARRAY_X, ARRAY_W, ARRAY_Y))
        self._port_names = "x", "y"
        if _operation(problem) == INPUT_GRADIENT:  # from a file that a C program saved
            self._x, self._y, self._port_names = self._y, self._x, ("dy", "dx")
        # The types, shapes and strides of the last NumPy arrays that needed no conversion.
        self._known: tuple[Any, ...] | None = None

    def __call__(self, x: Any, out: Any = None, stream: Any = None) -> Any:
        """Convolves x, into `out` if that is given. `stream` is the CUDA stream for arrays on the GPU."""
        if (
            type(x) is type(out) is np.ndarray
            and (x.dtype, x.shape, x.strides, out.dtype, out.shape, out.strides) == self._known
            and x.flags.aligned
            and out.flags.behaved
            and stream is None
        ):
            source, target = _pointer_at(id(x) + _DATA_OFFSET), _pointer_at(id(out) + _DATA_OFFSET)
            if status := _run_undeclared(self._handle.address, source, target, None):
                fail(status)
            return out
        space = self._space_of("x", x, stream)
        with space.device():
            return self._convert_and_run(space, x, out)

    def _space_of(self, name: str, array: Any, stream: Any) -> Space:
        space = space_of(array, stream)
        if space.on_gpu != self._on_gpu:
            places = "the host", "the GPU"
            raise ValueError(
                f"{name} is on {places[space.on_gpu]}; the function is for arrays on {places[self._on_gpu]}"
            )
        return space

    def _check_type(self, space: Space, name: str, array: Any) -> None:
        dtype = space.dtype(array)
        if dtype != self._dtype and computing_type(dtype, self._dtype) != self._dtype:
            raise ValueError(f"{name} has type {dtype}, which does not fit the function's {self._dtype}")

    def _staged(self, space: Space, name: str, array: Any, layout: Layout) -> Any:
        array = space.adopt(name, array)
        if tuple(array.shape) != layout.shape:
            raise ValueError(f"{name} has shape {tuple(array.shape)}; the function is for {layout.shape}")
        self._check_type(space, name, array)
        return space.staged(array, layout, self._dtype)

    def _convert_and_run(self, space: Space, x: Any, out: Any) -> Any:
        x = self._staged(space, "x", x, self._x)
        if out is None:
            if self._reads_output:
                raise ValueError("the function's beta scales what `out` holds, so it needs `out`")
            y = target = out = space.empty(self._y, self._dtype)
        else:
            target = space.adopt_output(out)
            space.check_output(target, self._y.shape, self._dtype)
            if (y := space.staged(target, self._y, self._dtype)) is not target:
                refuse_self_overlap(space, target)
        _native.run_function(self._handle, space.address(x), space.address(y), context(space.stream()))
        if y is not target:
            space.copy(target, y)
        elif not self._on_gpu:
            self._known = x.dtype, x.shape, x.strides, y.dtype, y.shape, y.strides
        return out

    def run(self, *, stream: Any = None, **arrays: Any) -> None:
        """Runs with each array bound to the port of its name."""
        if sorted(arrays) != sorted(self._port_names):
            raise ValueError(f"the function's ports are {self._port_names}, not {tuple(arrays)}")
        self(arrays[self._port_names[0]], arrays[self._port_names[1]], stream)

    def set_weights(self, w: Any, bias: Any = None, *, stream: Any = None) -> None:
        """Replaces the weights and the bias without planning again. No other thread may be using the function."""
        space = self._space_of("w", w, stream)
        with space.device():
            w = self._staged(space, "w", w, self._w)
            if bias is not None:
                bias = space.adopt("bias", bias)
                self._check_type(space, "bias", bias)
                bias = prepare_bias(space, bias, self._y.shape[1], self._dtype)
            bias_address = None if bias is None else space.address(bias)
            _native.set_weights(self._handle, space.address(w), bias_address, context(space.stream()))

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
        function._adopt(_native.own_function(options.create(loader, *source)), options.on_gpu)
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
        return functools.partial(type(self).from_bytes, on_gpu=self._on_gpu), (self.to_bytes(),)

    @property
    def ports(self) -> dict[str, Port]:
        """The input, then the output, by name."""
        size = self._dtype.itemsize
        return {
            name: Port(name, direction, self._dtype, shape, tuple(stride * size for stride in strides))
            for name, direction, (shape, strides) in zip(
                self._port_names, ("input", "output"), (self._x, self._y), strict=True
            )
        }

    @property
    def algorithm(self) -> str:
        return str(_algorithm(self._handle).decode())

    @property
    def threads(self) -> int:
        return int(_threads(self._handle))

    @property
    def workspace_bytes(self) -> int:
        return int(_workspace_bytes(self._handle))

    @property
    def packed_bytes(self) -> int:
        return int(_packed_bytes(self._handle))

    def __repr__(self) -> str:
        return f"<convolo.Function {self._dtype} {self._x.shape} -> {self._y.shape}, {self.algorithm}>"
