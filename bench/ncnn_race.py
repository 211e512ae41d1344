"""Races convolo against ncnn (pip install ncnn), in true f32, on the dense stride-1 3x3 layers.

ncnn gets its own packed layout on both sides, pooled memory, zero padding whatever the row's mode, and the fastest of
its own choice and each of its Winograd tiles. convolo gets the faster of channels first and channels last.
Exits with 1 if a row is behind the target.
"""

from __future__ import annotations

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import workloads
from workloads import Row

options = workloads.parser(__doc__)
options.add_argument("--effort", default="measure")
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import numpy as np  # noqa: E402

import convolo  # noqa: E402

try:
    import ncnn  # type: ignore[import-not-found, import-untyped, unused-ignore]
except ImportError:
    sys.exit("this benchmark needs ncnn: pip install ncnn")

TARGET = 1.3
# Between the two results. ncnn's largest tile errs by about 1e-5, and any 16-bit format by over 1e-4.
TOLERANCE = 5e-5
WINOGRAD_TILES = ("23", "43", "63")
REDUCED_PRECISION = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "int8_inference")


def applies(row: Row) -> bool:
    plain = row.kernel == (3, 3) and row.stride == row.dilation == (1, 1) and row.pad in ("same", (1, 1))
    return plain and row.dtype == "float32" and row.groups == 1 and row.cin > 1 and row.kind != "tiny"


class NcnnLayer:
    """One convolution as a network of its own. `tile` forces a Winograd tile."""

    def __init__(self, x: Any, w: Any, tile: str | None) -> None:
        self.name = f"F({tile[0]},3)" if tile else "own choice"
        self.pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.net = ncnn.Net()
        settings = self.net.opt
        settings.num_threads, settings.use_vulkan_compute = arguments.threads, False
        settings.blob_allocator, settings.workspace_allocator = self.pools
        for name in REDUCED_PRECISION:
            setattr(settings, f"use_{name}", False)
        for other in WINOGRAD_TILES:
            setattr(settings, f"use_winograd{other}_convolution", tile in (None, other))
        self.load(x.shape[1:], w)
        self.items = [self.pack(item) for item in x]

    def load(self, shape: tuple[int, ...], w: Any) -> None:
        # The shape hint lets ncnn choose its tile for this size.
        hint = "-23330=4,3,{},{},{}"
        channels, height, width = shape
        self.net.load_param_mem(
            f"7767517\n2 2\nInput x 0 1 x {hint.format(width, height, channels)}\n"
            f"Convolution y 1 1 x y {hint.format(width, height, len(w))} 0={len(w)} 1=3 4=1 5=0 6={w.size}\n"
        )
        with tempfile.TemporaryDirectory() as folder:
            model, f32_tag = Path(folder, "weights.bin"), bytes(4)
            model.write_bytes(f32_tag + w.tobytes())
            if self.net.load_model(str(model)):
                sys.exit("ncnn refused the layer")

    def pack(self, item: Any) -> Any:
        """A layer's output is in the packed layout that ncnn prefers here, so an idle one converts the input."""
        idle = ncnn.Net()
        for name in REDUCED_PRECISION:
            setattr(idle.opt, f"use_{name}", False)
        idle.load_param_mem("7767517\n2 2\nInput x 0 1 x\nReLU y 1 1 x y 0=1.0\n")
        idle.load_model(ncnn.DataReaderFromEmpty())
        with idle.create_extractor() as extractor:
            extractor.input("x", ncnn.Mat(item).clone())
            return extractor.extract("y", type=1)[1].clone()

    def run(self, item: Any, packed: bool = True) -> Any:
        with self.net.create_extractor() as extractor:
            extractor.input("x", item)
            result = ncnn.Mat()
            extractor.extract("y", result, type=int(packed))
            return None if packed else np.array(result)

    def __call__(self) -> None:
        for item in self.items:
            self.run(item)


def aligned(array: Any, channels_last: bool) -> Any:
    """A copy on a cache line's boundary, as ncnn's own arrays are."""
    ordered = np.moveaxis(array, 1, -1) if channels_last else array
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(ordered.shape, array.dtype, raw, -raw.ctypes.data % 64)
    copy[...] = ordered
    return np.moveaxis(copy, -1, 1) if channels_last else copy


def contender(row: Row, x: Any, w: Any, channels_last: bool) -> tuple[str, Callable[[], Any]]:
    x = aligned(x, channels_last)
    y = aligned(np.zeros((row.batch, row.cout, *row.size), x.dtype), channels_last)
    layer = convolo.Function(x, w, out=y, padding=1, mode=row.mode, threads=arguments.threads, effort=arguments.effort)
    return layer.algorithm, functools.partial(layer, x, out=y)


def race(row: Row) -> float:
    random = np.random.default_rng(0)
    x = random.standard_normal((row.batch, row.cin, *row.size), np.float32)
    w = random.standard_normal((row.cout, row.cin, 3, 3), np.float32)
    variants = [NcnnLayer(x, w, tile) for tile in (None, *WINOGRAD_TILES)]
    peer = min(variants, key=lambda variant: workloads.best_times([variant], arguments.seconds / 3)[0])
    ours = [contender(row, x, w, channels_last) for channels_last in (False, True)]

    inside = np.s_[:, 1:-1, 1:-1]  # the borders differ where the row's mode is not zeros
    expected = peer.run(peer.items[0], packed=False)[inside]
    for algorithm, call in ours:
        if not (error := np.linalg.norm(call()[0][inside] - expected) / np.linalg.norm(expected)) <= TOLERANCE:
            sys.exit(f"{row.name}: {algorithm} and ncnn differ by {error:.2g}")

    theirs, *times = workloads.best_times([peer, *(call for _, call in ours)], arguments.seconds)
    best = min(times)
    print(
        f"{row.name:16} {best * 1e3:8.4g} ms  ncnn {theirs * 1e3:8.4g} ms  {peer.name:10} {theirs / best:5.2f}x"
        f"  channels first {theirs / times[0]:5.2f}x  {ours[times.index(best)][0]}",
        flush=True,
    )
    return theirs / best


rows = workloads.select([row for row in workloads.read(arguments.table) if applies(row)], arguments.only)
if not rows:
    sys.exit(f"{arguments.table} has no dense stride-1 3x3 layer")
behind = [row.name for row in rows if race(row) < TARGET]
sys.exit(f"behind {TARGET}x: {', '.join(behind)}" if behind else 0)
