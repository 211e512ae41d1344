"""Builds libconvolo with its own Autotools files, and bundles it in the Python package."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import ExecError

ROOT = Path(__file__).resolve().parent
PACKAGES = "build-essential autoconf automake libtool pkg-config libfftw3-dev libopenblas-dev libjansson-dev"
JOBS = os.environ.get("JOBS") or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count())
LIBRARY = "libconvolo.dylib" if sys.platform == "darwin" else "libconvolo.so"
GENERATED = shutil.ignore_patterns(".*", "autom4te.cache", "config.status", "config.h", "*.o", "*.lo", "*.la")


def left_out(folder: str, names: list[str]) -> set[str]:
    """What earlier builds left in the tree must not reach this one; their folders and environments are large."""
    marks = "config.status", "pyvenv.cfg"
    return GENERATED(folder, names) | {name for name in names for mark in marks if Path(folder, name, mark).exists()}


def run(command: list[str], folder: Path) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ExecError(f"{error}\nOn Debian or Ubuntu, building convolo needs the packages {PACKAGES}") from error


class BuildLibrary(build_ext):
    def run(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            tree = shutil.copytree(ROOT, Path(scratch, "convolo"), symlinks=True, ignore=left_out)
            is_release = (tree / "configure").exists() and not (ROOT / ".git").exists()
            if not is_release:
                run(["autoreconf", "--install", "--force"], tree)
            flags = ["--disable-tools", "--disable-static", "--disable-dependency-tracking"]
            flags += [
                "CFLAGS=" + os.environ.get("CFLAGS", "-O2"),
                *shlex.split(os.environ.get("CONVOLO_CONFIGURE", "")),
            ]
            run(["./configure", *flags], tree)
            run(["make", f"-j{JOBS}", "libconvolo.la"], tree)
            package = (ROOT / "python" if self.editable_mode or self.inplace else Path(self.build_lib)) / "convolo"
            package.mkdir(parents=True, exist_ok=True)
            shutil.copy(tree / ".libs" / LIBRARY, package / "libconvolo.so")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class AnyPythonWheel(bdist_wheel):
    """The library does not link Python, so one wheel serves every version on its platform."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r"AC_INIT\(\[convolo\], \[(.*?)\]", (ROOT / "configure.ac").read_text())[0],
    distclass=NativeDistribution,
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": AnyPythonWheel},
    options={"build": {"build_base": "build-python"}},
)
