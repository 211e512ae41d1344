"""Runs the programs of the build folder, which choose their own threads."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .heat import THREAD_VARIABLES


def built(name: str) -> str:
    path = Path(os.environ["BUILD"], name)
    if not path.exists():
        raise SystemExit(f"there is no {path}: make it, or run scripts/race without CONVOLO_LIBRARY")
    return str(path)


def output_of(*command: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
