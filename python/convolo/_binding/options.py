"""How to plan: convolo_options and convolo_context."""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections.abc import Generator, Iterator
from contextvars import ContextVar
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from numbers import Real
from typing import Any, NamedTuple, TypedDict

from .cache import clear_cache
from .library import NotFoundError, c_path, checked, choice, declare, integer

EFFORTS = {"estimate": 0, "measure": 1, "exhaustive": 2, "stored_only": 3}
DEVICES = {"any": 0, "cpu": 1, "gpu": 2}
GPU_ALGORITHMS = b"gpu_"  # how their names start

_Callback = ctypes.CFUNCTYPE(c_int, c_void_p)
unnamed_threads = ContextVar("unnamed_threads", default=0)

_create_tuning = checked("tuning_create", c_void_p)
_destroy_tuning = declare("tuning_destroy", None, c_void_p)
_load_tuning = checked("tuning_load", c_void_p, c_char_p)
_save_tuning = checked("tuning_save", c_void_p, c_char_p)


def load_tuning(path: str | os.PathLike[str]) -> None:
    """Adds a tuning file's choices to this process's. Plans made from now on use them."""
    os.stat(path)  # raises the precise kind of OSError
    _load_tuning(None, c_path(path))
    clear_cache()


def save_tuning(path: str | os.PathLike[str] | None = None) -> None:
    """Merges what this process has measured into a tuning file: by default, the one that every process reads."""
    _save_tuning(None, None if path is None else c_path(path))


@contextlib.contextmanager
def _tuning_file(path: str | None, measures: bool) -> Iterator[c_void_p | None]:
    """The choices in a file, which need not exist yet. New measurements go back into it."""
    if path is None:
        yield None
        return
    tuning = c_void_p()
    _create_tuning(ctypes.byref(tuning))
    try:
        with contextlib.suppress(NotFoundError):
            _load_tuning(tuning, c_path(path))
        yield tuning
        if measures:
            _save_tuning(tuning, c_path(path))
    finally:
        _destroy_tuning(tuning)


@contextlib.contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """For calls that have no `threads` keyword, or are not given it. 0 follows the host's limit."""
    token = unnamed_threads.set(threads)
    try:
        yield
    finally:
        unnamed_threads.reset(token)


def _poll_signals(raised: list[BaseException]) -> Generator[int, Any, None]:
    """Python runs its signal handlers as it enters a function, before any `try`; a generator resumes inside one."""
    try:
        while True:
            yield 0
            ctypes.pythonapi.PyErr_CheckSignals()
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    while True:
        yield 1


@contextlib.contextmanager
def _interruptible(measures: bool) -> Iterator[Any]:
    """A `cancelled` callback that ends measuring when a signal handler raises, as Ctrl-C's does."""
    if not measures or threading.current_thread() is not threading.main_thread():
        yield _Callback()
        return
    raised: list[BaseException] = []
    polls = _poll_signals(raised)
    next(polls)
    try:
        yield _Callback(polls.send)
    finally:
        if raised:
            raise raised[0] from None


class OptionsStruct(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("effort", c_int),
        ("threads", c_int),
        ("device", c_int),
        ("memory", c_int),
        ("direct_only", c_int),
        ("reserved", c_int),
        ("workspace_limit", c_size_t),
        ("time_limit", c_double),
        ("algorithm", c_char_p),
        ("tuning", c_void_p),
        ("executor", c_void_p),
        ("executor_data", c_void_p),
        ("cancelled", _Callback),
    )


class ContextStruct(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("gpu_stream", c_void_p),
        ("scale", c_void_p),
        ("residual", c_void_p),
    )


def context(gpu_stream: int, scale: int | None = None, residual: int | None = None) -> Any:
    """The `const convolo_context *` for a call on this CUDA stream; 0 is the default stream, or none."""
    if not (gpu_stream or scale or residual):
        return None
    return ctypes.byref(ContextStruct(ctypes.sizeof(ContextStruct), None, 0, gpu_stream, scale, residual))


class OptionKeywords(TypedDict, total=False):
    algorithm: str | None
    effort: str
    threads: int | None
    device: str
    direct_only: bool
    workspace_limit: int | None
    time_limit: float | None
    tuning: str | os.PathLike[str] | None


def _positive(name: str, value: int | None, bits: int) -> int:
    if value is None:
        return 0
    if (whole := integer(name, value, bits)) < 1:
        raise ValueError(f"{name} is {whole}; it must be positive, or None")
    return whole


class Options(NamedTuple):
    """Checked options. They can be a cache's key."""

    effort: int = 0
    threads: int = 0
    device: int = 0
    on_gpu: bool = False
    direct_only: bool = False
    workspace_limit: int = 0
    time_limit: float = 0
    algorithm: bytes | None = None
    tuning: str | None = None

    @staticmethod
    def parse(
        *,
        algorithm: str | None = None,
        effort: str = "estimate",
        threads: int | None = None,
        device: str = "any",
        direct_only: bool = False,
        workspace_limit: int | None = None,
        time_limit: float | None = None,
        tuning: str | os.PathLike[str] | None = None,
        on_gpu: bool = False,
    ) -> Options:
        if algorithm is not None and not (isinstance(algorithm, str) and algorithm and algorithm.isprintable()):
            raise ValueError(f"algorithm is {algorithm!r}; it must be a name from convolo.algorithms, or a family")
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
            raise ValueError(f"time_limit is {time_limit!r}; it must be a positive number of seconds, or None")
        if tuning is not None and not isinstance(tuning, (str, os.PathLike)):
            raise ValueError(f"tuning is {tuning!r}; it must be the path of a tuning file, or None")
        return Options(
            choice("effort", effort, EFFORTS),
            _positive("threads", threads, 32) or unnamed_threads.get(),
            choice("device", device, DEVICES),
            on_gpu,
            bool(direct_only),
            _positive("workspace_limit", workspace_limit, 64),
            float(time_limit or 0),
            None if algorithm is None else algorithm.encode(),
            None if tuning is None else os.path.abspath(tuning),
        )

    def asks_for_gpu(self) -> bool:
        return self.device == DEVICES["gpu"] or (self.algorithm or b"").startswith(GPU_ALGORITHMS)

    def create(self, constructor: Any, *arguments: Any) -> c_void_p:
        """Calls `constructor(&handle, *arguments, &options)` and returns the handle."""
        handle, options = c_void_p(), self.struct()
        measures = self.effort in (EFFORTS["measure"], EFFORTS["exhaustive"])
        if self.tuning is None and not measures:  # entering the `with` below takes as long as a small plan
            constructor(ctypes.byref(handle), *arguments, ctypes.byref(options))
            return handle
        with _tuning_file(self.tuning, measures) as options.tuning, _interruptible(measures) as options.cancelled:
            constructor(ctypes.byref(handle), *arguments, ctypes.byref(options))
        return handle

    def struct(self) -> OptionsStruct:
        return OptionsStruct(
            ctypes.sizeof(OptionsStruct),
            self.effort,
            self.threads,
            self.device,
            self.on_gpu,
            self.direct_only,
            0,
            self.workspace_limit,
            self.time_limit,
            self.algorithm,
        )
