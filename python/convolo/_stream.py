"""A filter that is fed in chunks."""

from __future__ import annotations

import ctypes
import threading
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._binding.arrays import HOST, computing_type
from ._binding.library import TYPES, checked, declare, integer
from ._binding.native import Handle, Sizes
from ._binding.options import OptionKeywords, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

_create = checked("stream_create", c_void_p, c_void_p, c_void_p, c_void_p)
_process = checked("stream_process", c_void_p, c_void_p, c_int64, c_void_p, c_void_p)
_flush = checked("stream_flush", c_void_p, c_void_p, c_void_p)
_copy = checked("stream_copy", c_void_p, c_void_p)
_resume = checked("stream_resume", c_void_p, c_void_p, c_int64, c_int64)
_position = declare("stream_position", c_int64, c_void_p)
_history = declare("stream_history", c_int64, c_void_p, c_void_p)
_reset = declare("stream_reset", None, c_void_p)
_destroy = declare("stream_destroy", None, c_void_p)
_output_frames = declare("stream_output_frames", c_int64, c_void_p, c_int64)
_tail_frames = declare("stream_tail_frames", c_int64, c_void_p)
_latency = declare("stream_latency", c_int64, c_void_p)
_algorithm = declare("stream_algorithm", c_char_p, c_void_p)

_COUNTS = ("taps", "in_channels", "out_channels", "groups", "decimation", "block", "upsampling")


class _Config(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("type", c_int), ("real_taps", c_int), *((n, c_int64) for n in _COUNTS))


def _positive(name: str, value: Any) -> int:
    if (whole := integer(name, value)) < 1:
        raise ValueError(f"{name} is {whole}; it must be at least 1")
    return whole


def _dense(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    flags = array.flags
    return array if array.dtype == dtype and flags.c_contiguous and flags.aligned else array.astype(dtype, order="C")


class Stream:
    """Convolves a signal that arrives in chunks, with no added latency.

    The results of `process` and `flush`, joined, are `scipy.signal.upfirdn(h, x, upsample, decimation)`: by default,
    `numpy.convolve(x, h)`. A copy, or a pickle, is an independent stream with the same past.

    With `h` of shape (taps,), chunks are 1-D. With `h` of shape (out channels, in channels / groups, taps), chunks and
    results are (frames, channels). `block` is the usual number of frames in a chunk; any other works too.

    The samples' type is `dtype`, or else the promotion of `h`'s and the first chunk's. A stream that knows its type
    from the start does no planning after it is made.
    """

    def __init__(
        self,
        h: ArrayLike,
        *,
        dtype: DTypeLike | None = None,
        groups: int = 1,
        decimation: int = 1,
        upsample: int = 1,
        block: int = 256,
        **options: Unpack[OptionKeywords],
    ) -> None:
        taps = np.array(HOST.adopt("h", h))
        if taps.ndim not in (1, 3) or taps.size == 0:
            raise ValueError(f"h has shape {taps.shape}; it must be (taps,) or (out, in / groups, taps), and not empty")
        self._h, self._options, self._type_is_given = taps, Options.parse(**options), dtype is not None
        outputs, group_inputs = taps.shape[:2] if taps.ndim == 3 else (1, 1)
        inputs = integer("h's input channels times groups", group_inputs * _positive("groups", groups))
        rates = _positive("decimation", decimation), _positive("block", block), _positive("upsample", upsample)
        self._counts = (taps.shape[-1], inputs, outputs, groups, *rates)
        self._frame_in: Sizes = (inputs,) if taps.ndim == 3 else ()
        self._frame_out: Sizes = (outputs,) if taps.ndim == 3 else ()
        self._lock, self._started = threading.Lock(), False

        taps_type = computing_type(taps.dtype)
        sample_type = taps_type if dtype is None else computing_type(np.dtype(dtype))
        if taps_type.kind == "c" and sample_type.kind != "c":
            raise ValueError(f"dtype is {sample_type}, but h is complex")
        self._plan(sample_type)

    def _plan(self, dtype: np.dtype[Any]) -> None:
        real_taps = self._h.dtype.kind != "c"
        h = _dense(self._h, dtype.char.lower() if real_taps else dtype)
        config = _Config(ctypes.sizeof(_Config), TYPES[dtype], real_taps, *self._counts)
        self._handle = Handle(self._options.create(_create, ctypes.byref(config), h.ctypes.data), _destroy)
        self._dtype = dtype

    def _admit(self, x: NDArray[Any]) -> None:
        """Makes sure that the stream's type can hold the chunk's."""
        wanted = computing_type(x.dtype, self._dtype if self._started or self._type_is_given else self._h.dtype)
        if not self._started and not self._type_is_given and wanted != self._dtype:
            self._plan(wanted)
        elif wanted.kind != self._dtype.kind:
            raise ValueError(f"chunk has type {x.dtype}, but the stream is {self._dtype}; give it a complex dtype")

    def process(self, chunk: ArrayLike) -> NDArray[Any]:
        """The outputs that this chunk completes: one for each frame, unless the stream resamples."""
        x = HOST.adopt("chunk", chunk)
        if x.shape != (0,) and (x.ndim == 0 or x.shape[1:] != self._frame_in):
            wanted = f"(frames, {self._frame_in[0]})" if self._frame_in else "(frames,)"
            raise ValueError(f"chunk has shape {x.shape}; it must be {wanted}")
        with self._lock:
            if x.size == 0:
                return np.empty((0, *self._frame_out), self._dtype)
            if not self._started or x.dtype != self._dtype:
                self._admit(x)
            x = _dense(x, self._dtype)
            y = np.empty((_output_frames(self._handle, len(x)), *self._frame_out), self._dtype)
            _process(self._handle, x.ctypes.data, len(x), y.ctypes.data, None)
            self._started = True
        return y

    def flush(self) -> NDArray[Any]:
        """The tail of the convolution. The stream is then as new."""
        with self._lock:
            y = np.empty((_tail_frames(self._handle), *self._frame_out), self._dtype)
            _flush(self._handle, y.ctypes.data, None)
            self._started = False
        return y

    def reset(self) -> None:
        """Forgets all input."""
        with self._lock:
            _reset(self._handle)
            self._started = False

    def __copy__(self) -> Stream:
        twin, made = object.__new__(type(self)), c_void_p()
        with self._lock:
            _copy(ctypes.byref(made), self._handle)
            vars(twin).update(vars(self), _handle=Handle(made, _destroy), _lock=threading.Lock())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Stream:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, which any machine and any later release can take up."""
        with self._lock:
            past = np.empty((_history(self._handle, None), *self._frame_in), self._dtype)
            _history(self._handle, past.ctypes.data)
            position = _position(self._handle)
        groups, decimation, block, upsample = self._counts[3:]
        arguments = {"h": self._h, "groups": groups, "decimation": decimation, "block": block, "upsample": upsample}
        arguments.update(direct_only=self._options.direct_only, workspace_limit=self._options.workspace_limit or None)
        return {"arguments": arguments, "past": past, "position": position, "type_is_given": self._type_is_given}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Stream.__init__(self, **state["arguments"], dtype=state["past"].dtype)
        past = _dense(state["past"], self._dtype)
        _resume(self._handle, past.ctypes.data, past.size // self._counts[1], state["position"])
        self._started, self._type_is_given = state["position"] > 0, state["type_is_given"]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the results."""
        return self._dtype

    @property
    def latency(self) -> int:
        """The frames of delay that the stream adds to the filter's own: 0."""
        return int(_latency(self._handle))

    @property
    def algorithm(self) -> str:
        """The head and the partitions, such as "direct 64 + 15x64 + 14x512"."""
        return str(_algorithm(self._handle).decode())
