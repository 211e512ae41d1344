"""Races whole calls, as users type them and with default settings, against the fastest tool for each job."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import astropy.convolution
import cv2
import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

import convolo

from .results import Entry, Options, Outcome, check
from .timing import fastest, race_calls, take_turns, timers

SECONDS = 0.15
ORIGINALS = {"cv": cv2, "ndimage": scipy.ndimage, "signal": scipy.signal, "astro": astropy.convolution}
HD, UHD, FRAME = (1080, 1920), (2160, 3840), (2048, 2048)
SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)


class Data:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def picture(self, dtype: str, *shape: int) -> Any:
        """Smooth shapes under noise, over the range of a camera's counts."""
        axes = np.indices(shape, sparse=True)
        waves = sum(np.sin(axis * self.random.uniform(0.01, 0.1)) for axis in axes) / len(shape)
        levels = 0.5 + 0.35 * waves + self.random.uniform(-0.1, 0.1, shape)
        return (levels * (255 if dtype == "u1" else 30000)).astype(dtype)

    def page(self, *shape: int) -> Any:
        return np.where(self.picture("u1", *shape) < 50, 0, 255).astype("u1")

    def masked_frame(self, *shape: int) -> Any:
        return np.where(self.random.random(shape) < 0.01, np.nan, self.picture("f8", *shape))

    def sound(self, dtype: str, *shape: int) -> Any:
        return (self.random.standard_normal(shape) * (3000 if dtype == "i8" else 1)).astype(dtype)

    def kernel(self, dtype: str, *shape: int) -> Any:
        weights = self.random.random(shape)
        return (weights / weights.sum()).astype(dtype)


def opencv_gaussian(image: Any, sigma: float) -> Any:
    side = 2 * int(4 * sigma + 0.5) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REFLECT)


def opencv_filter(image: Any, kernel: Any) -> Any:
    return cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT)


class Job(NamedTuple):
    function: str  # in convolo; the original has the same name
    arguments: Callable[[Data], tuple[Any, ...]]
    other_way: Callable[..., Any] | None = None  # another tool's, with the same arguments


PHOTO = {
    "blur_5_rgb": Job("cv.GaussianBlur", lambda d: (d.picture("u1", *HD, 3), (5, 5), 1.1)),
    "blur_25_rgb": Job("cv.GaussianBlur", lambda d: (d.picture("u1", *HD, 3), (25, 25), 4)),
    "sharpen_rgb": Job("cv.filter2D", lambda d: (d.picture("u1", *HD, 3), -1, SHARPEN)),
    "bokeh_rgba": Job("cv.filter2D", lambda d: (d.picture("u1", *HD, 4), -1, d.kernel("f4", 15, 15))),
    "sobel_grey": Job("cv.Sobel", lambda d: (d.picture("u1", *UHD), cv2.CV_16S, 1, 0)),
    "box_31_grey": Job("cv.blur", lambda d: (d.picture("u1", *UHD), (31, 31))),
    "raw_7_u16": Job("cv.filter2D", lambda d: (d.picture("u2", 2000, 3000), -1, d.kernel("f4", 7, 7))),
    "template_48": Job(
        "cv.matchTemplate", lambda d: (d.picture("u1", *HD), d.picture("u1", 48, 48), cv2.TM_CCOEFF_NORMED)
    ),
}
SCIENCE = {
    "gaussian_2": Job("ndimage.gaussian_filter", lambda d: (d.picture("f4", *FRAME), 2), opencv_gaussian),
    "gaussian_20_f64": Job("ndimage.gaussian_filter", lambda d: (d.picture("f8", *FRAME), 20), opencv_gaussian),
    "gaussian_volume": Job("ndimage.gaussian_filter", lambda d: (d.picture("u2", 96, 256, 256), (1, 3, 3))),
    "gaussian_4d": Job("ndimage.gaussian_filter", lambda d: (d.picture("f4", 64, 64, 36, 60), 1.5)),
    "blobs": Job("ndimage.gaussian_laplace", lambda d: (d.picture("f4", *FRAME), 3)),
    "ccd_u16": Job("ndimage.correlate", lambda d: (d.picture("u2", *FRAME), d.kernel("f8", 11, 11)), opencv_filter),
    "white_page": Job("ndimage.correlate", lambda d: (d.page(1000, 1400), np.full((15, 15), 1 / 225))),
    "masked_sky": Job(
        "astro.convolve",
        lambda d: (d.masked_frame(1024, 1024), d.kernel("f8", 21, 21)),
        astropy.convolution.convolve_fft,
    ),
}
DSP = {
    "cd_to_dat": Job("signal.resample_poly", lambda d: (d.sound("f4", 441000, 2), 160, 147)),
    "upsample_4": Job("signal.upfirdn", lambda d: (d.kernel("f4", 97), d.sound("f4", 500000), 4)),
    "lag": Job("signal.correlate", lambda d: (d.sound("f8", 1000000), d.sound("f8", 900000))),
    "lag_integers": Job("signal.correlate", lambda d: (d.sound("i8", 100000), d.sound("i8", 60000))),
    "room": Job(
        "signal.fftconvolve", lambda d: (d.sound("f4", 1440000), d.sound("f4", 48000)), scipy.signal.oaconvolve
    ),
}
SMALL = {
    "smooth_100": Job("signal.convolve", lambda d: (d.sound("f8", 100), d.kernel("f8", 5))),
    "smooth_5000": Job("signal.convolve", lambda d: (d.sound("f8", 5000), d.kernel("f8", 51)), np.convolve),
    "patch_64": Job("cv.filter2D", lambda d: (d.picture("f4", 64, 64), -1, d.kernel("f4", 5, 5))),
    "thumbnail": Job("cv.GaussianBlur", lambda d: (d.picture("u1", 96, 96, 3), (7, 7), 1.5)),
}
JOBS = {"photo": PHOTO, "science": SCIENCE, "dsp": DSP, "small": SMALL}


def error_and_bound(got: Any, want: Any, module: str) -> tuple[float, float]:
    if got.shape != want.shape or got.dtype != want.dtype:
        return math.inf, 0
    if want.dtype.kind in "iu":  # OpenCV rounds in fixed point; SciPy truncates after each axis
        return np.abs(got.astype(int) - want).max(), 2 if module == "cv" else want.ndim
    bound = 1e-11 if want.itemsize == 8 else 1e-3 if module == "cv" else 1e-4
    return np.abs(got - want).max() / np.abs(want).max(), bound


def race(job: Job, options: Options) -> Outcome:
    module, name = job.function.split(".")
    arguments, original = job.arguments(Data(options.seed)), getattr(ORIGINALS[module], name)
    ours = functools.partial(getattr(getattr(convolo, module), name), *arguments)
    peers = {f"{ORIGINALS[module].__name__}.{name}": functools.partial(original, *arguments)}
    with scipy.fft.set_workers(options.threads):
        check(f"convolo.{job.function}", *error_and_bound(ours(), original(*arguments), module))
        if job.other_way:
            peers[job.other_way.__name__] = functools.partial(job.other_way, *arguments)
            peer = fastest(take_turns(timers(peers, SECONDS), rounds=1))
            peers = {peer: peers[peer]}
        return race_calls(ours, peers, SECONDS)


def entries(options: Options) -> Iterator[Entry]:
    cv2.setNumThreads(options.threads)
    for kind, jobs in JOBS.items():
        for name, job in jobs.items():
            yield Entry(name, kind, functools.partial(race, job, options))
