"""When, where and against which versions a heat ran."""

from __future__ import annotations

import ctypes
import datetime
import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

from .catalog import Race
from .results import Stamp

CONDA_PACKAGES = {"oneDNN": "onednn", "MKL": "mkl"}
DEBIAN_PACKAGES = {"FFTW": "libfftw3-dev", "zita-convolver": "libzita-convolver-dev"}
PYTHON_PACKAGES = {"PyTorch": "torch", "OpenCV": "opencv-python", "ducc": "ducc0", "ONNX Runtime": "onnxruntime"}


def version_of(peer: str) -> str:
    if peer in CONDA_PACKAGES:
        return next(Path(sys.prefix, "conda-meta").glob(f"{CONDA_PACKAGES[peer]}-[0-9]*")).name.split("-")[1]
    if peer in DEBIAN_PACKAGES:
        query = f"dpkg-query --show --showformat '${{Version}}' {DEBIAN_PACKAGES[peer]}"
        found = re.match(r"[\d.]+", subprocess.getoutput(query))
        return found[0] if found else "(the system's)"
    return importlib.metadata.version(PYTHON_PACKAGES.get(peer, peer))


def ask_library(name: str) -> str:
    function = ctypes.CDLL(os.environ["CONVOLO_LIBRARY"])[f"convolo_{name}"]
    function.restype = ctypes.c_char_p
    return function().decode()


def take(race: Race) -> Stamp:
    machine = f"{ask_library('processor_name')}, {len(os.sched_getaffinity(0))} cores"
    versions = {"convolo": ask_library("version")} | {peer: version_of(peer) for peer in race.peers}
    return Stamp(datetime.date.today().isoformat(), machine, ask_library("instruction_set"), versions)
