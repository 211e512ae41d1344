"""Times whole calls of convolo.signal and convolo.ndimage beside SciPy's same calls, on the signal and image rows.

Each pair runs in a new process, so a first call includes all of its planning. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import math
import multiprocessing
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import workloads
from workloads import Row

options = workloads.parser(__doc__)
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import numpy as np  # noqa: E402
import scipy.fft  # noqa: E402
import scipy.ndimage  # noqa: E402
import scipy.signal  # noqa: E402

import convolo  # noqa: E402

TARGETS = {"repeated": 5, "first": 1}
NDIMAGE_MODES = {
    "zeros": "constant",
    "reflect": "mirror",
    "replicate": "nearest",
    "circular": "wrap",
    "symmetric": "reflect",
}
# scipy.ndimage always sums directly; past this it takes many seconds, and nobody would call it.
NDIMAGE_MULTIPLICATIONS = 2e9
TOLERANCE = 1e-5


def calls(row: Row) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The SciPy calls for a row's sizes. Strides have no place in them, and scipy.signal pads only with zeros."""
    mode, is_single = "same" if row.pad == "same" else "full", row.batch == row.cin == 1
    axes = None if is_single else list(range(2, 2 + len(row.size)))
    yield "signal", "fftconvolve", {"mode": mode, "axes": axes}
    yield "signal", "oaconvolve", {"mode": mode, "axes": axes}
    if is_single:
        yield "signal", "convolve", {"mode": mode}
    if is_single and math.prod(row.size + row.kernel) <= NDIMAGE_MULTIPLICATIONS:
        yield "ndimage", "convolve", {"mode": NDIMAGE_MODES[row.mode]}


def draw(shape: tuple[int, ...], dtype: str) -> Any:
    parts = np.random.default_rng().standard_normal((2, *shape), np.float32)
    return (parts[0] + 1j * parts[1] if dtype.startswith("complex") else parts[0]).astype(dtype)


def race(row: Row, module: str, name: str, keywords: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """convolo's and SciPy's seconds."""
    x, w = draw((row.batch, row.cin, *row.size), row.dtype), draw((1, row.cin, *row.kernel), row.dtype)
    if keywords.get("axes") is None:
        x, w = x[0, 0], w[0, 0]
    ours, theirs = (getattr(getattr(package, module), name) for package in (convolo, scipy))
    results = []
    with scipy.fft.set_workers(arguments.threads):
        first = [workloads.elapsed(lambda f=f: results.append(f(x, w, **keywords))) for f in (ours, theirs)]
        if not np.linalg.norm(results[0] - results[1]) <= TOLERANCE * np.linalg.norm(results[1]):
            raise RuntimeError(f"{row.name}: {module}.{name} differs from SciPy's")
        results.clear()
        again = workloads.best_times([lambda f=f: f(x, w, **keywords) for f in (ours, theirs)], arguments.seconds)
    return {"repeated": (again[0], again[1]), "first": (first[0], first[1])}


def main() -> bool:
    rows = [row for row in workloads.read(arguments.table) if row.kind in ("signal", "image")]
    ratios: dict[str, dict[str, list[float]]] = {when: {} for when in TARGETS}
    # A forked child would run convolo on one thread; the fork server has loaded only the hosts.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["scipy.signal", "scipy.ndimage"])
    for row in workloads.select(rows, arguments.only):
        for module, name, keywords in calls(row):
            with processes.Pool(1) as pool:
                times = pool.apply(race, (row, module, name, keywords))
            line = f"{row.name:12} {module + '.' + name:19}"
            for when, (ours, theirs) in times.items():
                ratios[when].setdefault(f"{module}.{name}", []).append(theirs / ours)
                line += f"  {when} {ours * 1e3:8.4g} ms, SciPy {theirs * 1e3:8.4g} ms {theirs / ours:7.2f}x"
            print(line, flush=True)
    missed = False
    for when, by_call in ratios.items():
        mean = statistics.geometric_mean(ratio for values in by_call.values() for ratio in values)
        each = ", ".join(f"{call} {statistics.geometric_mean(values):.2f}x" for call, values in by_call.items())
        print(f"{when}: {mean:.2f}x, target {TARGETS[when]}x ({each})")
        missed |= mean < TARGETS[when]
    return missed


if __name__ == "__main__":
    sys.exit(main())
