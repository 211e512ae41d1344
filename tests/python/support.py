"""Seeded random problems, and a plain NumPy convolution to hold the binding against."""

import itertools
import tracemalloc

import numpy as np

NUMPY_MODES = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}
TORCH_MODES = ["zeros", "reflect", "replicate", "circular"]
DTYPES = ["float32", "float64", "complex64", "complex128"]


def draw(rng, shape, dtype="float32"):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def wide(array):
    return array.astype(np.result_type(array.dtype, np.float64))


def assert_close(got, want, note="", tolerance=None):
    """Within the library's promise for the type of `got`."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, note
    tolerance = tolerance or (1e-5 if got.dtype.char in "fF" else 1e-13)
    error, scale = np.linalg.norm((wide(got) - want).ravel()), np.linalg.norm(wide(want).ravel())
    assert error <= tolerance * scale, f"{note}: error {error:.3g} against a norm of {scale:.3g}"


def peak_bytes(call):
    """Of what Python and NumPy allocate."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def reference(x, w, bias=None, *, stride=1, dilation=1, groups=1, padding=0, mode="zeros"):
    rank = x.ndim - 2
    stride, dilation = np.broadcast_to(stride, rank), np.broadcast_to(dilation, rank)
    x = np.pad(wide(x), [(0, 0), (0, 0), *np.broadcast_to(padding, (rank, 2))], NUMPY_MODES[mode])
    size = (np.array(x.shape[2:]) - dilation * (np.array(w.shape[2:]) - 1) - 1) // stride + 1
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    y = 0
    for tap in itertools.product(*map(range, w.shape[3:])):
        window = [
            slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, n, s in zip(tap, dilation, size, stride, strict=True)
        ]
        y = y + np.einsum("ngc...,goc->ngo...", x[(..., *window)], w[(..., *tap)])
    y = y.reshape(len(y), -1, *size)
    return y if bias is None else y + np.reshape(bias, (-1, *[1] * rank))


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def misaligned(array):
    copy = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    copy[...] = array
    return copy


def in_records(array):
    """A field of a structured array: for complex types, its strides are not whole elements."""
    records = np.zeros(array.shape, [("value", array.dtype), ("other", array.real.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "dense": np.array,
    "channels_last": channels_last,
    "fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "every_other": lambda array: array.repeat(2, -1)[..., ::2],
    "swapped_bytes": lambda array: array.astype(array.dtype.newbyteorder()),
    "misaligned": misaligned,
    "in_records": in_records,
}


def random_problem(seed, mode):
    """x, w, bias and the geometry, with pads that PyTorch accepts in every mode."""
    rng = np.random.default_rng(seed)
    rank, dtype = seed % 3 + 1, DTYPES[rng.choice(4, p=[0.5, 0.2, 0.2, 0.1])]
    groups, inputs, outputs = [(1, 1, 1), (rng.integers(2, 20), 1, 1), (1, 17, 20), rng.integers(1, 4, 3)][
        rng.integers(4)
    ]
    is_plain = rng.random() < 0.5  # the fastest algorithms want unit steps
    stride, dilation = np.ones((2, rank), int) if is_plain else rng.integers(1, 4, (2, rank))
    taps = np.full(rank, 3) if rng.random() < 0.3 else rng.integers(1, [0, 24, 7, 4][rank], rank)
    size = dilation * (taps - 1) + rng.integers(2, [0, 200, 24, 8][rank], rank)
    layout = LAYOUTS[rng.choice(["dense", "channels_last", "reversed"], p=[0.45, 0.45, 0.1])]
    x = layout(draw(rng, (rng.integers(1, 3), groups * inputs, *size), dtype))
    geometry = {
        "stride": stride.tolist(),
        "dilation": dilation.tolist(),
        "groups": int(groups),
        "padding": [rng.integers(0, min(n, k + 2), 2).tolist() for n, k in zip(size, taps, strict=True)],
        "mode": mode,
    }
    return x, draw(rng, (groups * outputs, inputs, *taps), dtype), draw(rng, groups * outputs, dtype), geometry
