"""Runs each Python block of the manual on its own, and follows each link."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import convolo

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
HOSTS = "dask|distributed|scipy|timm|torch|transformers"


def blocks():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(block[1], id=f"{page.name}:{line}")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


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
