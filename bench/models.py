"""Times two pretrained models before and after convolo.torch.convert or torch.compile, in both memory formats.

The models are downloaded from Hugging Face on first use. Exits with 1 if the outputs differ or a target is missed.
"""

from __future__ import annotations

import copy
import functools
import sys
from typing import Any

import workloads

options = workloads.parser(__doc__, table=False)
options.add_argument("only", nargs="*", help="resnet18 or whisper (default: both)")
options.add_argument("--batch", type=int, default=1)
options.add_argument("--compile", action="store_true", help="compile them frozen, in place of converting them")
options.add_argument("--effort", default="measure")
options.add_argument("--tuning", help="a tuning file, which saves measuring again in later runs")
options.set_defaults(seconds=1)
arguments = options.parse_args()
workloads.limit_threads(arguments.threads)

import torch  # noqa: E402

import convolo.torch  # noqa: E402

TOLERANCE = 1e-4


def resnet18() -> tuple[Any, Any]:
    import timm

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return model, torch.randn(arguments.batch, 3, 224, 224)


def whisper() -> tuple[Any, Any]:
    import transformers

    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return model, torch.rand(arguments.batch, 80, 3000) * 2 - 1


MODELS = {"resnet18": resnet18, "whisper": whisper}
TARGETS = {"resnet18": 1.5}


def infer(model: Any, x: Any) -> Any:
    output = model(x)
    return getattr(output, "last_hidden_state", output)


def with_convolo(model: Any) -> Any:
    planning = {"effort": arguments.effort, "tuning": arguments.tuning}
    if arguments.compile:
        return torch.compile(model, backend="convolo", options={"freeze": True, **planning})
    return convolo.torch.convert(model, **planning)


def race(name: str) -> bool:
    model, x = MODELS[name]()
    formats = {"channels first": torch.contiguous_format} | (
        {"channels last": torch.channels_last} if x.ndim == 4 else {}
    )
    calls = []
    for memory_format in formats.values():
        stock = copy.deepcopy(model).eval().to(memory_format=memory_format)
        converted = with_convolo(copy.deepcopy(stock))
        calls += [
            functools.partial(infer, each, x.contiguous(memory_format=memory_format)) for each in (stock, converted)
        ]
    want, *others = (call() for call in calls)
    error = max(((got - want).norm() / want.norm()).item() for got in others)
    times = workloads.best_times(calls, arguments.seconds)
    for label, theirs, ours in zip(formats, times[::2], times[1::2], strict=True):
        print(f"{name:9} {label:15} {ours * 1e3:8.4g} ms  PyTorch {theirs * 1e3:8.4g} ms {theirs / ours:6.2f}x")
    speed_up = min(times[::2]) / min(times[1::2])
    target = f", target {TARGETS[name]}x" if name in TARGETS else ""
    print(f"{name}: {speed_up:.2f}x{target}; relative difference {error:.2g}", flush=True)
    return error <= TOLERANCE and speed_up >= TARGETS.get(name, 0)


if unknown := set(arguments.only) - set(MODELS):
    options.error(f"there is no model named {', '.join(sorted(unknown))}")
torch.set_num_threads(arguments.threads)
with torch.no_grad():
    passed = [race(name) for name in arguments.only or MODELS]
sys.exit(not all(passed))
