"""What convolo.ndimage's filters are built of. A step fills an output of its input's shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from convolo._binding.arrays import HOST, in_native_order
from convolo._filter import F64, Filter, apply, new_array

from .tiles import UNCUT, Halo, Halos, joint_halos, tiles


class Step(Protocol):
    @property
    def halos(self) -> Halos: ...

    def __call__(self, x: NDArray[Any], y: NDArray[Any], /) -> object: ...


class Call(NamedTuple):
    """What a step is made for."""

    ndim: int
    source: np.dtype[Any]
    target: np.dtype[Any]
    in_place: bool = False
    is_tiny: bool = False  # so small that the choice of algorithm does not matter

    def of_parts(self) -> Call:
        source, target = (np.empty(0, dtype).real.dtype for dtype in (self.source, self.target))
        return self._replace(source=source, target=target)

    def is_addressable(self) -> bool:
        return (self.source.kind == "b" or HOST.reads(self.source, F64)) and HOST.reads(self.target, F64)


class Deferred(ABC):
    """Stands for an input that is not in memory. A filter hands it the step to run, and returns what it makes of it."""

    ndim: int
    dtype: np.dtype[Any]

    @abstractmethod
    def defer(self, step: Step, dtype: np.dtype[Any]) -> Any: ...


def halos_of(f: Filter, ndim: int) -> Halos:
    modes = (f.mode,) * len(f.axes) if isinstance(f.mode, str) else f.mode
    given = {axis: Halo(max(pads), mode == "circular") for axis, pads, mode in zip(f.axes, f.pads, modes, strict=True)}
    return tuple(given.get(axis, Halo()) for axis in range(ndim))


class Sums(NamedTuple):
    """One call of the library."""

    filter: Filter
    w: NDArray[Any]
    halos: Halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        apply(self.filter, x, self.w, out)


class Divided(NamedTuple):
    step: Step
    divisor: int

    @property
    def halos(self) -> Halos:
        return self.step.halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        self.step(x, out)
        out /= self.divisor


def _store(y: NDArray[Any], out: NDArray[Any]) -> None:
    """As SciPy's casts: integers are truncated, and wrap around."""
    if y.dtype.kind == "f" and out.dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            whole = y.astype(np.int64)
            y = np.where(y < 2**63, whole.view(np.uint64), y.astype(np.uint64)) if out.dtype.kind == "u" else whole
    (out.view(np.uint8) if out.dtype.kind == "b" else out)[...] = y


class Staged(NamedTuple):
    """A step that goes tile by tile, through a temporary of some type."""

    step: Step
    dtype: np.dtype[Any]

    @property
    def halos(self) -> Halos:
        return self.step.halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        for block, inside, place in tiles(x, self.step.halos):
            y = new_array(block.shape, self.dtype)
            self.step(block, y)
            _store(y[inside], out[place])


class InPlace(NamedTuple):
    """A step whose output is its input. Each piece holds whole lines, and is copied first."""

    step: Step

    @property
    def halos(self) -> Halos:
        return self.step.halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        for block, _, place in tiles(x, tuple(UNCUT if halo.width else halo for halo in self.step.halos)):
            self.step(block.copy("K"), out[place])


class Chain(NamedTuple):
    """Steps along different axes. The first reads the input, and the others work on the output."""

    first: Step
    rest: tuple[InPlace, ...]

    @property
    def halos(self) -> Halos:
        return joint_halos(step.halos for step in (self.first, *self.rest))

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        self.first(x, out)
        for step in self.rest:
            step(out, out)


class Copy(NamedTuple):
    halos: Halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        out[...] = x


class Part(NamedTuple):
    """A step that reads the real or the imaginary parts."""

    step: Step
    name: str

    @property
    def halos(self) -> Halos:
        return self.step.halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        self.step(getattr(x, self.name), out)


class Complex(NamedTuple):
    """A step for each part of the output. Without one, that part is 0."""

    real: Step
    imag: Step | None

    @property
    def halos(self) -> Halos:
        return self.real.halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        self.real(x, out.real)
        if self.imag is None:
            out.imag = 0
        else:
            self.imag(x, out.imag)


class Accumulated(NamedTuple):
    """Calls of the library, of which all but the first add to the output."""

    terms: tuple[Sums, ...]
    halos: Halos

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        for term in self.terms:
            term(x, out)


class Combined(NamedTuple):
    """The sum of some steps' results or the root of the sum of their squares, in the output's own arithmetic."""

    terms: tuple[Step, ...]
    halos: Halos
    squared: bool

    def __call__(self, x: NDArray[Any], out: NDArray[Any]) -> None:
        for block, inside, place in tiles(x, self.halos):
            y, total = new_array(block.shape, in_native_order(out.dtype)), out[place]
            for index, term in enumerate(self.terms):
                term(block, y)
                part = y[inside]
                if self.squared:
                    part *= part
                if index:
                    total += part
                else:
                    total[...] = part
            if self.squared:
                np.sqrt(total, total, casting="unsafe")


def combine(call: Call, terms: Sequence[Step], squared: bool = False) -> Step:
    halos = joint_halos(term.halos for term in terms)
    plain = [term for term in terms if isinstance(term, Sums)]
    if squared or call.is_tiny or call.target.kind != "f" or len(plain) < len(terms):
        return Combined(tuple(terms), halos, squared)
    return Accumulated((plain[0], *(term._replace(filter=term.filter._replace(beta=1)) for term in plain[1:])), halos)
