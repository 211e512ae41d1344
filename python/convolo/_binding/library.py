"""Loads libconvolo and turns its statuses into exceptions. ctypes releases the GIL around every call."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import operator
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

SONAME = "libconvolo.0.dylib" if sys.platform == "darwin" else "libconvolo.so.0"

TYPES: dict[np.dtype[Any], int] = {np.dtype(name): code for code, name in enumerate(["f4", "f8", "c8", "c16"])}
# NumPy lacks this type, so a tensor's bits are seen as records.
BFLOAT16 = np.dtype([("bfloat16", "u2")])
_FORMATS: list[Any] = ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", BFLOAT16, "f4", "f8"]
STORAGES: dict[np.dtype[Any], int] = {np.dtype(name): code for code, name in enumerate(_FORMATS, 1)}


class NotFoundError(ValueError, LookupError):
    """There is no stored choice for a problem, or no port of a name."""


_EXCEPTIONS: dict[int, type[Exception]] = {
    1: ValueError,  # invalid argument
    2: ValueError,  # unsupported
    3: MemoryError,
    4: OSError,
    5: ValueError,  # bad file
    6: NotFoundError,
}


def _share_openmp() -> None:
    """Puts the environment's OpenMP runtime ahead of a wheel's own copy, as importing PyTorch first would.

    Two runtimes have two pools of threads, whose idle workers spin on each other's cores.
    """
    torch = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    runtimes = sorted(Path(torch.origin).parent.glob("lib/libgomp*.so*")) if torch and torch.origin else []
    if Path(sys.prefix, "conda-meta").exists():
        runtimes.append(Path(sys.prefix, "lib", "libgomp.so.1"))
    if runtimes and not hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(runtimes[0]), ctypes.RTLD_GLOBAL)


def _load() -> ctypes.CDLL:
    bundled = Path(__file__).parent.with_name("libconvolo.so")
    name = os.environ.get("CONVOLO_LIBRARY") or (str(bundled) if bundled.exists() else SONAME)
    if name == str(bundled):
        _share_openmp()
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise ImportError(
            f"cannot load convolo's library: {error}. "
            "Install the package with pip, or set CONVOLO_LIBRARY to the path of libconvolo.so"
        ) from error


library = _load()


def declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """The C function `convolo_<name>`."""
    function = library[f"convolo_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


_last_error = declare("last_error", ctypes.c_char_p)
# Asked on every call, and too short to be worth releasing the GIL for.
default_threads: Callable[[], int] = ctypes.PYFUNCTYPE(ctypes.c_int)(("convolo_default_threads", library))


def fail(status: int) -> NoReturn:
    """Raises what stands for the status of this thread's last call."""
    raise _EXCEPTIONS.get(status, RuntimeError)(os.fsdecode(_last_error()))


def checked(name: str, *arguments: Any) -> Callable[..., None]:
    """The C function `convolo_<name>`, raising an exception instead of returning a status."""
    function = declare(name, ctypes.c_int, *arguments)

    def call(*values: Any) -> None:
        if status := function(*values):
            fail(status)

    return call


# `array.ctypes.data` costs more than the rest of a call together. The data pointer is the first field after an
# array's object header; NumPy's ABI fixes that, since every extension module reads it there.
DATA_OFFSET = object.__basicsize__
pointer_at = ctypes.c_void_p.from_address


class Iodim(ctypes.Structure):
    _fields_ = (("n", ctypes.c_int64), ("input_stride", ctypes.c_int64), ("output_stride", ctypes.c_int64))


def int64s(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(values))(*values)


def integer(name: str, value: Any, bits: int = 64) -> int:
    """`value` as a signed C integer, which ctypes would silently truncate."""
    try:
        whole = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; it must be an integer") from None
    if whole.bit_length() >= bits:
        raise ValueError(f"{name} is {whole}, which is out of range")
    return whole


def choice(name: str, value: Any, codes: Mapping[str, int]) -> int:
    """The code of a named enumerator."""
    if not isinstance(value, str) or value not in codes:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(codes)}")
    return codes[value]


def c_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} holds a null character")
    return encoded
