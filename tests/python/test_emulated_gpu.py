"""The package on the emulator's two cards. Each script has a process of its own, where the emulator is the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("CONVOLO_LIBRARY", "absent/.libs/library")).resolve().parents[1]
EMULATED = Path(__file__).resolve().parents[1] / "gpu" / "emulated.sh"

pytestmark = pytest.mark.skipif(
    not (BUILD / "tests/gpu/emulator/.libs/libemulator.so").exists(), reason="the GPU's emulator is not built"
)

TWO_CARDS = """
import ctypes, numpy as np, convolo

driver = ctypes.CDLL("libcuda.so.1")

class OnCard:
    def __init__(self, values):
        address = ctypes.c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(values.nbytes)) == 0
        self.values = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), values.shape)
        self.values[...] = values
        self.__cuda_array_interface__ = {"shape": values.shape, "typestr": "<f4", "data": (address.value, False)}

x, w = np.arange(9, dtype="f").reshape(1, 1, 9), np.ones((1, 1, 2), "f")
want, context = x[..., 1:] + x[..., :-1], ctypes.c_void_p()
assert driver.cuInit(0) == 0
for card in 0, 1, 0:
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), card) == 0 == driver.cuCtxSetCurrent(context)
    out = convolo.conv(OnCard(x), OnCard(w), out=OnCard(0 * want), direct_only=True)
    assert (out.values == want).all()
    assert (convolo.conv(x, w, device="gpu", direct_only=True) == want).all()
"""


def test_the_same_shape_runs_on_a_second_card():
    paths = {"CONVOLO_LIBRARY": str(BUILD / ".libs/libconvolo.so"), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([EMULATED, sys.executable, "-c", TWO_CARDS], cwd=BUILD, env=os.environ | paths, check=True)
