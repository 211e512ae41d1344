"""Races convolo against ncnn, in true f32, on the dense stride-1 3x3 layers.

ncnn gets its own packed layout on both sides, pooled memory, zero padding whatever the row's mode, and the fastest of
its own choice and each of its Winograd tiles. convolo gets the faster of channels first and channels last.
"""

from __future__ import annotations

import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import workloads
from workloads import Row

from .contender import contenders
from .reference import draw_input, draw_weights, sampled_error
from .results import Entry, Options, Outcome, check
from .timing import against, fastest, take_turns, timers

SECONDS = 0.1
# For ncnn's result. Its largest tile errs by about 1e-5, and any 16-bit format by over 1e-4.
TOLERANCE = 5e-5
WINOGRAD_TILES = ("23", "43", "63")
REDUCED_PRECISION = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "int8_inference")


def applies(row: Row) -> bool:
    plain = row.kernel == (3, 3) and row.stride == row.dilation == (1, 1) and row.pad in ("same", (1, 1))
    return plain and row.dtype == "float32" and row.groups == 1 and row.cin > 1 and row.kind != "tiny"


class NcnnLayer:
    """One convolution as a network of its own. `tile` forces a Winograd tile."""

    def __init__(self, x: Any, w: Any, tile: str | None, threads: int) -> None:
        self.name = f"ncnn F({tile[0]},3)" if tile else "ncnn"
        self.pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.net = ncnn.Net()
        settings = self.net.opt
        settings.num_threads, settings.use_vulkan_compute = threads, False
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
                raise RuntimeError("ncnn refuses this layer")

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


def race(row: Row, options: Options) -> Outcome:
    random = np.random.default_rng(options.seed)
    x, w = draw_input(row, random), draw_weights(row, random)
    layers = [NcnnLayer(x, w, tile, options.threads) for tile in (None, *WINOGRAD_TILES)]
    peer = fastest(take_turns(timers({layer: layer for layer in layers}, SECONDS), rounds=1))
    y = np.stack([peer.run(item, packed=False) for item in peer.items])
    check(peer.name, sampled_error(dataclasses.replace(row, mode="zeros"), x, w, y, random), TOLERANCE)
    ours = contenders(row, x, w, options)
    times = take_turns(timers({peer.name: peer} | {layout: each.call for layout, each in ours.items()}, SECONDS))
    theirs, best = {peer.name: times.pop(peer.name)}, fastest(times)
    return against(times[best], theirs, algorithm=ours[best].algorithm)


def entries(options: Options) -> Iterator[Entry]:
    for row in filter(applies, workloads.read(options.table)):
        yield Entry(row.name, row.kind, functools.partial(race, row, options))
