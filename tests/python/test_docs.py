"""Runs each Python block of the manual on its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import convolo

ROOT = Path(__file__).resolve().parents[2]
HOSTS = "dask|distributed|scipy|timm|torch|transformers"


def blocks():
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(block[1], id=f"{page.name}:{line}")


@pytest.mark.parametrize("code", list(blocks()))
def test_the_block_runs(code, tmp_path, monkeypatch):
    for host in re.findall(rf"^(?:import|from) (?:convolo\.)?({HOSTS})\b", code, re.M):
        pytest.importorskip(host)
    monkeypatch.setenv("PYTHONPATH", str(Path(convolo.__file__).resolve().parents[1]))
    library = os.environ.get("CONVOLO_LIBRARY")
    if library:
        monkeypatch.setenv("CONVOLO_LIBRARY", os.path.abspath(library))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "block.py").write_text(code, encoding="utf-8")
    subprocess.run([sys.executable, "block.py"], cwd=tmp_path, check=True, timeout=300)
