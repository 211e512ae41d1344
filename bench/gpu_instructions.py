"""Counts the instructions that the GPU's kernels issue for each output, from their sm_90 machine code.

It needs no GPU: run it from the build directory through tests/gpu/emulated.sh, with cuobjdump on the path. The emulator
poses as an H100 and reports each launch in place of running it. Some warps of each are followed through the code. A
warp issues an instruction as often as its busiest lane does, and each issue counts for 32. cuBLAS and cuFFT are not
counted.
"""

from __future__ import annotations

import argparse
import collections
import ctypes
import math
import random
from collections.abc import Callable
from pathlib import Path

import gpu_sass
import numpy as np
import workloads
from workloads import Row

from convolo._binding import native
from convolo._binding.geometry import parse
from convolo._binding.library import declare

WARPS, LANES = 24, (0, 13, 31)  # that are followed
WATCHER = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p)


def count_launch(kernel: gpu_sass.Kernel, blocks: int, threads: int, arguments: int) -> int:
    warps, choose = math.ceil(threads / 32), random.Random(1).randrange
    total = 0
    for i in range(WARPS):
        block, first = choose(blocks), 32 * (i % warps if WARPS % warps == 0 else choose(warps))
        busiest: collections.Counter[int] = collections.Counter()
        for thread in (first + lane for lane in LANES if first + lane < threads):
            busiest |= gpu_sass.Thread(kernel, arguments, threads, block, thread).follow()
        total += busiest.total()
    return total * 32 * warps * blocks // WARPS


class DeviceArray:
    """Dense, in the emulator's memory."""

    def __init__(self, driver: ctypes.CDLL, shape: tuple[int, ...], channels_last: bool) -> None:
        self.driver, self.address = driver, ctypes.c_void_p()
        driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(4 * math.prod(shape)))
        order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
        strides = [math.prod(shape[later] for later in order[order.index(axis) + 1 :]) for axis in range(len(shape))]
        self.layout = native.Layout(shape, tuple(strides))

    def __del__(self) -> None:
        self.driver.cuMemFree_v2(self.address)


def prepare(driver: ctypes.CDLL, row: Row, arguments: argparse.Namespace) -> tuple[str, int, Callable[[], object]]:
    """The algorithm, the number of the convolution's outputs, and a call."""
    dtype, last = np.dtype("f4"), arguments.channels_last
    keywords = {"stride": row.stride, "dilation": row.dilation, "groups": row.groups, "padding": row.pad}
    geometry, options = parse(len(row.size), mode=row.mode, algorithm=arguments.algorithm, on_gpu=True, **keywords)
    shapes = (row.batch, row.cin, *row.size), (row.cout, row.cin // row.groups, *row.kernel)
    x, w, y = (
        DeviceArray(driver, shape, last)
        for shape in (*shapes, native.output_shape(native.FORWARD, dtype, *shapes, geometry))
    )
    operation = native.WEIGHT_GRADIENT if arguments.weight_gradient else native.FORWARD
    request = native.Request(operation, dtype, x.layout, w.layout, y.layout.strides, geometry, options)
    outputs = math.prod(y.layout.shape)
    if arguments.weight_gradient:
        plan = native.plans[request]
        name = declare("plan_algorithm", ctypes.c_char_p, ctypes.c_void_p)(plan).decode()
        return name, outputs, lambda: native.run_weight_gradient(plan, x.address, y.address, w.address, None, None)
    ready = native.make_function(request, w.address.value or 0, None)
    name = declare("function_algorithm", ctypes.c_char_p, ctypes.c_void_p)(ready).decode()
    return name, outputs, lambda: native.run_function(ready, x.address, y.address, None)


def main() -> None:
    parser = workloads.parser(__doc__)
    parser.add_argument("--algorithm", help="default: the cost model's choice")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--weight-gradient", action="store_true")
    parser.add_argument("--images", type=Path, default=Path("gpu/kernels"), help="the folder of the fat binaries")
    arguments = parser.parse_args()
    kernels = gpu_sass.read_kernels(arguments.images.glob("*.fatbin"))
    launches: list[tuple[str, int, int, ctypes.Array[ctypes.c_char]]] = []

    def watch(name: bytes, blocks: int, threads: int, address: int) -> None:
        size = kernels[name.decode()].argument_bytes
        launches.append((name.decode(), blocks, threads, ctypes.create_string_buffer(ctypes.string_at(address, size))))

    driver, watcher = ctypes.CDLL("libcuda.so.1"), WATCHER(watch)
    driver.emulator_only_watch(watcher)
    driver.cuInit(0)
    context = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    print("| row | algorithm | for each output | by kernel |\n" + "|---" * 4 + "|")
    for row in workloads.select(workloads.read(arguments.table), arguments.only):
        if row.dtype != "float32":
            continue
        name, outputs, call = prepare(driver, row, arguments)
        launches.clear()
        call()
        counts: collections.Counter[str] = collections.Counter()
        for kernel, blocks, threads, values in launches:
            counts[kernel] += count_launch(kernels[kernel], blocks, threads, ctypes.addressof(values))
        parts = ", ".join(f"{kernel[4:-4]} {count / outputs:.0f}" for kernel, count in counts.items())
        print(f"| {row.name} | {name} | {counts.total() / outputs:.0f} | {parts} |", flush=True)


if __name__ == "__main__":
    main()
