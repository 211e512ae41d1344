"""Every race, with its settings and its targets."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

RATIO = "ratio"  # the figure of a race against peers: the fastest one's time over convolo's
CHANNELS_FIRST = "cost of channels first"


class Setting(NamedTuple):
    name: str
    label: str
    threads: int
    avx2: bool = False  # caps convolo and the peers


ONE, TWO = Setting("one", "one thread", 1), Setting("two", "two threads", 2)
AVX2 = Setting("avx2", "one thread, all on AVX2", 1, avx2=True)


class Limit(NamedTuple):
    """A floor or a ceiling for a figure, or for all with "*", on the rows whose `class/row` matches a pattern."""

    figure: str
    least: float = -math.inf
    most: float = math.inf
    rows: str = "*"

    @property
    def breach(self) -> str:
        figure = "time" if self.figure == "*" else self.figure
        return f"{figure} under {self.least:g}" if self.most == math.inf else f"{figure} over {self.most:g}"

    def covers(self, figure: str, row: str) -> bool:
        return self.figure in ("*", figure) and fnmatchcase(row, self.rows)


@dataclass(frozen=True)
class Race:
    name: str
    module: str  # in this package; its `entries` yields the rows
    title: str
    settings: tuple[Setting, ...]
    peers: tuple[str, ...] = ()
    targets: dict[str, float] = field(default_factory=dict)  # for the geometric mean of a class's ratios
    limits: tuple[Limit, ...] = ()
    headline: bool = False  # in the chart and the README


KERNELS = Race(
    "kernels",
    "kernels",
    "Convolution kernels",
    (ONE, TWO, AVX2),
    ("oneDNN", "PyTorch", "MKL", "OpenCV", "SciPy", "NumPy"),
    {"signal": 6, "image": 4, "cnn": 2.1, "thin": 1.15, "depthwise": 2.7, "padded": 3.5, "wide": 6, "audio": 3.2},
    (Limit(RATIO, least=0.95), Limit(CHANNELS_FIRST, most=1.3)),
    headline=True,
)
TRANSFORMS = Race(
    "transforms",
    "transforms",
    "Fourier transforms",
    (ONE, TWO),
    ("MKL", "FFTW", "ducc"),
    {"batch": 1.9, "single": 1.25, "awkward": 1.3, "grid": 1.6},
    (Limit(RATIO, least=0.95),),
    headline=True,
)
JOBS = Race(
    "jobs",
    "jobs",
    "Whole Python calls",
    (ONE, TWO),
    ("OpenCV", "SciPy", "astropy", "NumPy"),
    {"photo": 2.5, "science": 7, "dsp": 5, "small": 1.5},
    (Limit(RATIO, least=0.95),),
    headline=True,
)
NETWORKS = Race(
    "networks",
    "networks",
    "Whole networks",
    (ONE, TWO),
    ("ONNX Runtime", "OpenVINO", "PyTorch"),
    {"classifier": 1.4, "mobile": 1, "dense": 2.5},
    (Limit(RATIO, least=0.9),),
    headline=True,
)
CONVERTED = Race(
    "converted",
    "converted",
    "Converted networks",
    (ONE,),
    ("PyTorch",),
    limits=(Limit(RATIO, least=1.5, rows="*/resnet18"),),
)
TRAINING = Race(
    "training",
    "training",
    "Training",
    (ONE, TWO),
    ("PyTorch",),
    {"cnn": 1.3, "thin": 1, "depthwise": 2, "padded": 2, "wide": 3, "audio": 2}
    | {"transposed": 1, "patches": 1, "dilated": 1, "strided": 1},
    (Limit(RATIO, least=1),),
)
NCNN = Race("ncnn", "ncnn_layers", "3x3 layers against ncnn", (ONE, TWO), ("ncnn",), limits=(Limit(RATIO, least=1.3),))
SWEEP = Race(
    "sweep",
    "sweep",
    "Random problems",
    (ONE, TWO),
    ("PyTorch", "OpenCV", "SciPy", "NumPy"),
    limits=(Limit(RATIO, least=0.7),),
)
FFT_LAYOUTS = Race(
    "fft_layouts",
    "c_cases",
    "Transforms' layouts",
    (ONE,),
    ("FFTW",),
    {"c2c_f32": 2, "r2c_f32": 2, "c2c_f64": 2, "r2c_f64": 2, "interleaved": 2, "strided": 1.5},
)
STREAMS = Race("streams", "c_cases", "Streams", (ONE,), ("zita-convolver",))
HARD_DATA = Race("hard_data", "hard_data", "Hard data", (ONE,), limits=(Limit("*", most=3),))
STORAGE = Race(
    "storage",
    "c_cases",
    "Storage types, interleaved channels and boxes",
    (ONE,),
    limits=(
        Limit("*", most=1, rows="narrow/*"),
        Limit("*", most=1.15, rows="interleaved/*"),
        Limit("*", most=1.5, rows="box_width/*"),
    ),
)
COSTS = Race(
    "costs",
    "c_cases",
    "Fixed costs, scaling, borders and busy cores",
    (ONE,),
    limits=(
        Limit("ns", most=100),
        Limit("time_10x", most=12),
        Limit("*", most=1.05, rows="border/*"),
        Limit("busy_x", most=1.5),
    ),
)
TUNER = Race(
    "tuner",
    "tuner",
    "The tuner",
    (Setting("two", "the processor's own instruction set", 2), Setting("avx2", "AVX2", 2, avx2=True)),
    limits=(
        Limit("mean", most=1.06),
        Limit("worst", most=1.4),
        Limit("% predicted within 1.5 times", least=90),
        Limit("choosing, most ms", most=1),
    ),
)
SCIPY_SUITE = Race("scipy_suite", "scipy_suite", "SciPy's own tests", (TWO,), ("SciPy",))

_AGAINST_PEERS = KERNELS, TRANSFORMS, JOBS, NETWORKS, CONVERTED, TRAINING, NCNN, SWEEP, FFT_LAYOUTS
RACES = {race.name: race for race in (*_AGAINST_PEERS, STREAMS, HARD_DATA, STORAGE, COSTS, TUNER, SCIPY_SUITE)}
