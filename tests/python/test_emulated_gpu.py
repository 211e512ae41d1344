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

PRELUDE = """
import ctypes, numpy as np, convolo

driver = ctypes.CDLL("libcuda.so.1")

class OnCard:
    def __init__(self, values):
        address = ctypes.c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(values.nbytes)) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(address.value)
        self.values = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.values[...] = values
        self.__cuda_array_interface__ = dict(shape=values.shape, typestr=values.dtype.str, data=(address.value, False))

def use_card(card):
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), card) == 0 == driver.cuCtxSetCurrent(context)
"""

TWO_CARDS = """
x, w = np.arange(9, dtype="f").reshape(1, 1, 9), np.ones((1, 1, 2), "f")
want = x[..., 1:] + x[..., :-1]
for card in 0, 1, 0:
    use_card(card)
    out = convolo.conv(OnCard(x), OnCard(w), out=OnCard(0 * want), direct_only=True)
    assert (out.values == want).all()
    assert (convolo.conv(x, w, device="gpu", direct_only=True) == want).all()
"""

KEYWORDS = """
use_card(0)
random = np.random.default_rng(1)
pixels, w = random.integers(0, 255, (1, 2, 9, 12), np.uint8), random.random((3, 2, 3, 3), "f") / 9
holes = np.where(pixels < 60, np.nan, pixels).astype("f2")
scale, residual = random.random(3, "f"), random.random((1, 3, 9, 12), "f").astype("f2")
for x, out_dtype, keywords in [
    (pixels, "u1", dict(fill=7)),
    (holes, "f4", dict(nan="interpolate")),
    (pixels.astype("f2"), "f2", dict(scale=scale, residual=residual, activation="gelu")),
]:
    want = convolo.conv(x, w, padding="same", out_dtype=out_dtype, **keywords)
    staged = convolo.conv(x, w, padding="same", out_dtype=out_dtype, device="gpu", **keywords)
    keywords = {name: OnCard(value) if type(value) is np.ndarray else value for name, value in keywords.items()}
    called = convolo.conv(OnCard(x), OnCard(w), out=OnCard(0 * want), padding="same", **keywords)
    function = convolo.Function(OnCard(x), OnCard(w), out=(out := OnCard(0 * want)), padding="same", **keywords)
    for got in staged, called.values, function(OnCard(x), out=out).values:
        assert got.dtype == out_dtype
        np.testing.assert_allclose(got.astype("f"), want, rtol=2e-3, atol=out_dtype == "u1")

x, before = pixels.astype("f"), driver.emulator_tensor_products()
for tf32 in False, True:
    convolo.conv(x, w, algorithm="gpu_gemm_cublas", tf32=tf32)
    assert driver.emulator_tensor_products() == before + tf32
"""


def run_emulated(script):
    paths = {"CONVOLO_LIBRARY": str(BUILD / ".libs/libconvolo.so"), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([EMULATED, sys.executable, "-c", PRELUDE + script], cwd=BUILD, env=os.environ | paths, check=True)


def test_the_same_shape_runs_on_a_second_card():
    run_emulated(TWO_CARDS)


def test_storage_types_and_keywords_mean_what_they_do_on_the_cpu():
    run_emulated(KEYWORDS)
