"""Where a call's arrays live (NumPy, PyTorch on a GPU, any CUDA array), and how each kind is read and allocated."""

from __future__ import annotations

import contextlib
import math
import operator
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import dlpack
from .library import BFLOAT16, TYPES, integer
from .native import Layout, Sizes, storage_of

CACHE_LINE = 64
# From this size, stores that straddle cache lines cost more than aligning a new array does.
ALIGNED_FROM_BYTES = 1 << 15


def computing_type(*dtypes: Any) -> np.dtype[Any]:
    """NumPy's promotion, then the nearest type that the library has."""
    dtypes = tuple(
        np.dtype(np.float32) if isinstance(dtype, np.dtype) and dtype == BFLOAT16 else dtype for dtype in dtypes
    )
    for dtype in dtypes:
        if isinstance(dtype, np.dtype) and dtype.kind not in "biufc":
            raise ValueError(f"an array has type {dtype}; it must hold numbers")
    common = np.result_type(*dtypes).newbyteorder("=")
    if common.kind in "biu":
        return np.dtype(np.float64)
    if common == np.float16:
        return np.dtype(np.float32)
    if common not in TYPES:
        raise ValueError(f"the arrays have type {common}; the widest supported are float64 and complex128")
    return np.dtype(common.char)


def in_native_order(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def result_type(name: str, value: Any) -> np.dtype[Any]:
    """A type that the caller names for a result: NumPy's or PyTorch's."""
    label = str(value).removeprefix("torch.")
    if label == "bfloat16":
        if "torch" not in sys.modules:
            raise ValueError(f"{name} is bfloat16, which only PyTorch's tensors hold; import torch")
        return BFLOAT16
    try:
        return np.dtype(label if type(value).__module__ == "torch" else value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}, which is no type") from None


def check_storable(name: str, dtype: np.dtype[Any], sums: np.dtype[Any]) -> None:
    if storage_of(dtype, sums) is None:
        raise ValueError(f"{name} has type {dtype}, in which sums of type {sums} cannot be stored")


def check_axis(axis: Any, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise getattr(np, "exceptions", np).AxisError(axis, ndim)
    return operator.index(axis) % ndim


def check_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(ndim))
    given = [integer("axes", axis) for axis in (axes if np.iterable(axes) else [axes])]
    if not all(-ndim <= axis < ndim for axis in given):
        raise ValueError(f"axes is {axes!r}, but the input has {ndim} axes")
    if len({axis % ndim for axis in given}) < len(given):
        raise ValueError(f"axes is {axes!r}; no axis may appear twice")
    return tuple(axis % ndim for axis in given)


def dense_strides(shape: Sizes, channels_last: bool = False) -> Sizes:
    order = [0, *range(2, len(shape)), 1] if channels_last else range(len(shape))
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def is_channels_last(layout: Layout) -> bool:
    shape, strides = layout
    others = [abs(stride) for n, stride in zip(shape[2:], strides[2:], strict=True) if n > 1]
    return shape[1] > 1 and bool(others) and 0 < abs(strides[1]) < min(others)


def dense_like(model: Layout, shape: Sizes) -> Layout:
    """A dense layout with the channels where the model has them."""
    return Layout(shape, dense_strides(shape, is_channels_last(model)))


def may_overlap_itself(layout: Layout) -> bool:
    reach = 0
    for stride, n in sorted((abs(stride), n) for n, stride in zip(*layout, strict=True) if n > 1):
        if stride <= reach:
            return True
        reach += stride * (n - 1)
    return False


def same_layout(a: Layout, b: Layout) -> bool:
    return a.shape == b.shape and (0 in a.shape or all(n == 1 or s == t for n, s, t in zip(*a, b.strides, strict=True)))


class Space(ABC):
    """One kind of array."""

    on_gpu = True
    allocates = True

    @abstractmethod
    def adopt(self, name: str, array: Any) -> Any:
        """The argument as this kind of array, without a copy."""

    def adopt_stored(self, name: str, array: Any) -> Any:
        """Likewise, for an array that the library may read in a type that NumPy lacks."""
        return self.adopt(name, array)

    def reads(self, dtype: np.dtype[Any], sums: np.dtype[Any]) -> bool:
        """Whether the library reads this type in place, beside those sums."""
        return storage_of(dtype, sums) is not None

    def export(self, result: Any) -> Any:
        """A new result, as the caller gets it."""
        return result

    @abstractmethod
    def dtype(self, array: Any) -> np.dtype[Any]: ...

    @abstractmethod
    def layout(self, array: Any) -> Layout: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def is_direct(self, array: Any, dtype: np.dtype[Any]) -> bool:
        """Whether the library can address the array as it is."""

    @abstractmethod
    def is_writable(self, array: Any) -> bool: ...

    @abstractmethod
    def empty(self, layout: Layout, dtype: np.dtype[Any]) -> Any: ...

    @abstractmethod
    def copy(self, target: Any, source: Any) -> None: ...

    def stream(self) -> int:
        return 0

    def synchronize(self) -> None:  # noqa: B027  (most kinds have nothing to wait for)
        """Waits for the arrays' contents, before a call that takes no stream."""

    def device(self) -> contextlib.AbstractContextManager[Any]:
        """Makes the arrays' device the current one."""
        return contextlib.nullcontext()

    def staged(self, array: Any, layout: Layout, dtype: np.dtype[Any]) -> Any:
        """The array itself if it has this layout and type, else a copy that has."""
        if self.is_direct(array, dtype) and same_layout(self.layout(array), layout):
            return array
        copy = self.empty(layout, dtype)
        self.copy(copy, array)
        return copy

    def direct(self, array: Any, dtype: np.dtype[Any]) -> Any:
        """The array itself if the library can address it, else a dense copy."""
        if self.is_direct(array, dtype):
            return array
        return self.staged(array, dense_like(self.layout(array), tuple(array.shape)), dtype)

    def check_output(self, out: Any, shape: Sizes, dtype: np.dtype[Any]) -> None:
        if tuple(out.shape) != shape:
            raise ValueError(f"out has shape {tuple(out.shape)}; the result has {shape}")
        if in_native_order(self.dtype(out)) != dtype:
            raise ValueError(f"out has type {self.dtype(out)}; the result has {dtype}")
        if not self.is_writable(out):
            raise ValueError("out is read-only")

    def adopt_writable(self, out: Any) -> Any:
        return self.adopt("out", out)

    def adopt_output(self, out: Any) -> Any:
        """Likewise, for an array that is about to be written."""
        adopted = self.adopt_writable(out)
        if _is_tensor(out):
            _note_write(out)
        return adopted


def _is_tensor(array: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _is_bfloat16(array: Any) -> bool:
    return _is_tensor(array) and str(array.dtype) == "torch.bfloat16" and not array.is_cuda


def _bfloat16_bits(tensor: Any) -> NDArray[Any]:
    return np.asarray(tensor.detach().resolve_neg().view(sys.modules["torch"].int16).numpy()).view(BFLOAT16)


def _note_write(tensor: Any) -> None:
    """Tells autograd that the tensor is overwritten from outside, as an operation in place would."""
    torch = sys.modules["torch"]
    if tensor.is_inference():
        return
    if tensor.grad_fn is not None and torch.is_grad_enabled():
        tensor.copy_(tensor.detach())  # its new values owe nothing to its history
    torch.autograd.graph.increment_version(tensor)


def _is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return False
    if _is_tensor(array):
        return bool(array.is_cuda)
    return hasattr(array, "__cuda_array_interface__") or dlpack.is_on_cuda(array)


class Host(Space):
    on_gpu = False

    def adopt(self, name: str, array: Any) -> NDArray[Any]:
        if type(array) is np.ndarray:
            return array
        if _is_on_gpu(array):
            raise ValueError(f"{name} is on the GPU, but the convolution's other arrays are on the host")
        if _is_tensor(array):
            return np.asarray((array.float() if _is_bfloat16(array) else array).numpy(force=True))
        if np.ma.is_masked(array):
            raise ValueError(f"{name} has masked elements; say what stands for them with its filled() method")
        if not isinstance(array, np.ndarray) and dlpack.is_dlpack(array):
            return dlpack.host_view(name, array)
        return np.asarray(array)

    def adopt_stored(self, name: str, array: Any) -> NDArray[Any]:
        return _bfloat16_bits(array) if _is_bfloat16(array) else self.adopt(name, array)

    def export(self, result: NDArray[Any]) -> Any:
        if result.dtype != BFLOAT16:
            return result
        import torch

        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)

    def adopt_writable(self, out: Any) -> NDArray[Any]:
        if _is_tensor(out) and not out.is_cuda:
            if out.is_neg():
                raise ValueError("out is negated only by a flag; give it resolve_neg()")
            return _bfloat16_bits(out) if _is_bfloat16(out) else np.asarray(out.detach().numpy())
        if not isinstance(out, np.ndarray) and dlpack.is_dlpack(out) and not _is_on_gpu(out):
            return dlpack.host_view("out", out, may_copy=False)
        if not isinstance(out, np.ndarray):
            raise ValueError(f"out is a {type(out).__name__}; it must be an array on the host")
        return np.asarray(out)

    def dtype(self, array: NDArray[Any]) -> np.dtype[Any]:
        return array.dtype

    def layout(self, array: NDArray[Any]) -> Layout:
        size = array.itemsize
        return Layout(array.shape, tuple([stride // size for stride in array.strides]))

    def address(self, array: NDArray[Any]) -> int:
        return array.ctypes.data

    def is_direct(self, array: NDArray[Any], dtype: np.dtype[Any]) -> bool:
        if array.dtype != dtype or not array.flags.aligned:
            return False
        # NumPy calls a complex array aligned when its parts are, but the library counts whole elements.
        return dtype.kind != "c" or not any(stride % dtype.itemsize for stride in array.strides)

    def is_writable(self, array: NDArray[Any]) -> bool:
        return array.flags.writeable

    def empty(self, layout: Layout, dtype: np.dtype[Any]) -> NDArray[Any]:
        shape, strides = layout
        size = dtype.itemsize
        if 0 in shape or (math.prod(shape) * size < ALIGNED_FROM_BYTES and strides == dense_strides(shape)):
            return np.empty(shape, dtype)
        reaches = [(n - 1) * stride * size for n, stride in zip(shape, strides, strict=True)]
        memory = np.empty(sum(map(abs, reaches)) + size + CACHE_LINE, np.uint8)
        first = -memory.ctypes.data % CACHE_LINE - sum(reach for reach in reaches if reach < 0)
        return np.ndarray(shape, dtype, memory, first, [stride * size for stride in strides])

    def copy(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        if source.dtype == BFLOAT16 and target.dtype != BFLOAT16:
            source = (source.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        target[...] = source


HOST = Host()


def _stream_handle(stream: Any) -> int:
    """An integer, a PyTorch stream or a CuPy stream."""
    return integer("stream", getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


class TorchGpu(Space):
    """Runs on PyTorch's current stream, unless given another."""

    def __init__(self, device: Any, stream: Any) -> None:
        self._torch, self._device = sys.modules["torch"], device
        self._stream = self._torch.cuda.current_stream(device)
        if stream is not None and (handle := _stream_handle(stream)) != self._stream.cuda_stream:
            cuda = self._torch.cuda
            self._stream = cuda.ExternalStream(handle, device) if handle else cuda.default_stream(device)

    def adopt(self, name: str, array: Any) -> Any:
        if not _is_tensor(array) or array.device != self._device:
            raise ValueError(f"{name} must be a tensor on {self._device}, as x is")
        if array.numel() and not array.data_ptr():
            raise ValueError(f"{name} is a {type(array).__name__} whose values are not in memory of its own")
        return array.detach()

    def dtype(self, array: Any) -> np.dtype[Any]:
        name = str(array.dtype).removeprefix("torch.")
        return BFLOAT16 if name == "bfloat16" else np.dtype("complex64" if name == "complex32" else name)

    def _torch_dtype(self, dtype: np.dtype[Any]) -> Any:
        return getattr(self._torch, "bfloat16" if dtype == BFLOAT16 else dtype.name)

    def layout(self, array: Any) -> Layout:
        return Layout(tuple(array.shape), array.stride())

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def is_direct(self, array: Any, dtype: np.dtype[Any]) -> bool:
        return array.dtype == self._torch_dtype(dtype) and not (array.is_conj() or array.is_neg())

    def is_writable(self, array: Any) -> bool:
        return True

    def empty(self, layout: Layout, dtype: np.dtype[Any]) -> Any:
        return self._torch.empty_strided(*layout, dtype=self._torch_dtype(dtype), device=self._device)

    def copy(self, target: Any, source: Any) -> None:
        target.copy_(source)

    def stream(self) -> int:
        return int(self._stream.cuda_stream)

    def synchronize(self) -> None:
        self._stream.synchronize()

    def device(self) -> contextlib.AbstractContextManager[Any]:
        # Copies and allocations must be ordered with the convolution, so they go on its stream too.
        stack = contextlib.ExitStack()
        stack.enter_context(self._torch.cuda.device(self._device))
        stack.enter_context(self._torch.cuda.stream(self._stream))
        return stack


class _CudaArray:
    """What `__cuda_array_interface__`, or else DLPack, says of an array."""

    def __init__(self, name: str, owner: Any, stream: int) -> None:
        interface = getattr(owner, "__cuda_array_interface__", None) or dlpack.cuda_interface(name, owner, stream)
        self.owners = owner, interface
        self.shape, self.dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        self.address, self.read_only = interface["data"]
        self.stream = interface.get("stream")
        size, strides = self.dtype.itemsize, interface.get("strides")
        if interface.get("mask") is not None or any(stride % size for stride in strides or ()):
            raise ValueError(f"{name} has a mask, or strides that are not whole elements")
        self.strides = dense_strides(self.shape) if strides is None else tuple(stride // size for stride in strides)


class CudaInterface(Space):
    """Arrays of any CUDA library. Nothing here can allocate or copy them, so they must fit as they are."""

    allocates = False

    def __init__(self, x: Any, stream: Any) -> None:
        own = getattr(x, "__cuda_array_interface__", {}).get("stream") or 0
        self._stream: int = own if stream is None else _stream_handle(stream)

    def adopt(self, name: str, array: Any) -> _CudaArray:
        if not _is_on_gpu(array):
            raise ValueError(f"{name} must be on the GPU, as x is")
        return _CudaArray(name, array, self._stream)

    def dtype(self, array: _CudaArray) -> np.dtype[Any]:
        return array.dtype

    def layout(self, array: _CudaArray) -> Layout:
        return Layout(array.shape, array.strides)

    def address(self, array: _CudaArray) -> int:
        return int(array.address)

    def is_direct(self, array: _CudaArray, dtype: np.dtype[Any]) -> bool:
        return array.dtype == dtype

    def is_writable(self, array: _CudaArray) -> bool:
        return not array.read_only

    def empty(self, layout: Layout, dtype: np.dtype[Any]) -> Any:
        raise ValueError(
            "CUDA arrays other than PyTorch's cannot be allocated or converted here: pass `out`, and give every array "
            f"its planned layout and the type {dtype} (one of shape {layout.shape}, strides {layout.strides} is needed)"
        )

    def copy(self, target: Any, source: Any) -> None:
        raise AssertionError("a copy needs an array from empty(), which never returns")

    def stream(self) -> int:
        return int(self._stream)


def space_of(x: Any, stream: Any = None) -> Space:
    if _is_on_gpu(x):
        return TorchGpu(x.device, stream) if _is_tensor(x) else CudaInterface(x, stream)
    if stream is not None:
        raise ValueError("stream is for arrays on the GPU, but x is on the host")
    return HOST
