"""Runs one race under one setting. It has a process of its own, because libraries read their settings as they load."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import workloads

from . import stamps
from .catalog import RACES, Setting
from .results import Entry, Options, Outcome, Result, Stamp, WrongResult, as_line

THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
# The caller's own settings of these libraries would make the figures another's.
SETTING_PREFIXES = "CONVOLO_", "OMP_", "GOMP_", "KMP_", "OPENBLAS_", "MKL_", "ONEDNN_", "DNNL_", "ATEN_", "OPENCV_"
AVX2_CAPS = {
    "CONVOLO_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "OPENCV_IPP": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def environment(setting: Setting) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(SETTING_PREFIXES)}
    kept |= {"CONVOLO_LIBRARY": os.environ["CONVOLO_LIBRARY"], "CONVOLO_TUNING": os.devnull}
    return kept | dict.fromkeys(THREAD_VARIABLES, str(setting.threads)) | (AVX2_CAPS if setting.avx2 else {})


def launch(options: Options, setting: Setting, path: Path) -> bool:
    """Whether the heat came to its end."""
    command = [sys.executable, "-m", __name__, json.dumps(asdict(options)), str(path)]
    return subprocess.run(command, env=environment(setting), check=False).returncode == 0


def keep_freed_memory() -> None:
    """Otherwise glibc returns large results to the kernel, and a side that allocates its result pays page faults."""
    trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def attempt(entry: Entry) -> Result:
    """A row that fails is reported, and the others still run."""
    try:
        outcome = entry.run()
    except WrongResult as error:
        outcome = Outcome(fault=str(error))
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome(fault=f"{type(error).__name__}: {error}")
    return Result(entry.name, entry.kind, outcome.figures, outcome.notes, outcome.fault)


def describe(result: Result) -> str:
    figures = (f"{name} {value:.4g}" for name, value in result.figures.items())
    failure = [f"FAILED: {result.fault}"] if result.fault else []
    return "  ".join([f"{result.name:18}", *figures, *result.notes.values(), *failure])


def record(entries: Iterable[Entry], rows: Sequence[str], stamp: Stamp, path: Path) -> None:
    """Results are written as they come, and replace an earlier heat's only when all are in."""
    chosen = workloads.select(list(entries), rows)
    if not chosen:
        raise SystemExit("this race has no rows to run")
    unfinished = path.with_suffix(".unfinished")
    with unfinished.open("w", encoding="utf-8", buffering=1) as file:
        file.write(as_line(stamp))
        for result in map(attempt, chosen):
            file.write(as_line(result))
            print(describe(result), flush=True)
    unfinished.replace(path)


if __name__ == "__main__":
    asked = Options(**json.loads(sys.argv[1]))
    race = RACES[asked.race]
    keep_freed_memory()
    importlib.import_module("numpy")  # it loads the peers' C++ library, before a wheel can load the system's older one
    module = importlib.import_module(f"{__package__}.{race.module}")
    record(module.entries(asked), asked.rows, stamps.take(race), Path(sys.argv[2]))
