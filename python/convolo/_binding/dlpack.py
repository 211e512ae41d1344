"""Arrays of any library that speaks DLPack, in the terms of NumPy and of `__cuda_array_interface__`."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CUDA_DEVICES = 2, 13  # its own memory, and managed memory
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_READ_ONLY = 1
_DEFAULT_STREAM = 1  # DLPack's name for CUDA's stream 0

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (("version", c_uint32 * 2), ("owner", c_void_p * 2), ("flags", c_uint64), ("tensor", _Tensor))


def is_dlpack(array: Any) -> bool:
    return hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__")


def is_on_cuda(array: Any) -> bool:
    try:
        return is_dlpack(array) and array.__dlpack_device__()[0] in _CUDA_DEVICES
    except (BufferError, TypeError):  # not of a type that DLPack has
        return False


def host_view(name: str, array: Any, may_copy: bool = True) -> NDArray[Any]:
    """An array that DLPack cannot describe, such as one with gaps in Arrow, may still convert itself."""
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        if may_copy and hasattr(array, "__array__"):
            return np.asarray(array)
        raise ValueError(f"{name} cannot be read through DLPack: {error}") from error


def cuda_interface(name: str, array: Any, stream: int) -> dict[str, Any]:
    """Describes an array on the GPU, whose library makes it ready on the stream. It lasts as long as the result."""
    try:
        capsule = array.__dlpack__(stream=stream or _DEFAULT_STREAM, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream or _DEFAULT_STREAM)
    label = _capsule_name(capsule)
    address, flags = _capsule_pointer(capsule, label), 0
    if label == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(address)
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor = _Tensor.from_address(address)
    if tensor.kind not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise ValueError(f"{name} has a type that NumPy lacks: DLPack's kind {tensor.kind}, of {tensor.bits} bits")
    size = tensor.bits // 8
    return {
        "shape": tensor.shape[: tensor.ndim],
        "strides": [stride * size for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None,
        "typestr": f"{_KINDS[tensor.kind]}{size}",
        "data": ((tensor.data or 0) + tensor.byte_offset, bool(flags & _READ_ONLY)),
        "capsule": capsule,
    }
