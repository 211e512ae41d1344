"""Races whole models, compiled with convolo's back end, against the fastest of PyTorch, ONNX Runtime and OpenVINO."""

from __future__ import annotations

import copy
import functools
import io
from typing import Any

import onnxruntime
import openvino
import torch
from torch.fx.experimental.optimization import fuse

import convolo.torch  # noqa: F401  (it registers the back end)

from .arrays import relative_error
from .models import model_entries
from .results import Options, Outcome, check
from .timing import Call, race_calls

SECONDS = 0.25
TOLERANCE = 1e-3


def peer_calls(model: Any, x: Any, threads: int) -> dict[str, Call]:
    layout = torch.channels_last if x.ndim == 4 else torch.contiguous_format
    folded, laid_out = fuse(model).to(memory_format=layout), x.contiguous(memory_format=layout)
    exported = io.BytesIO()
    torch.onnx.export(model, x, exported, dynamo=False, input_names=["x"], opset_version=20)

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # or it would spin through others' turns
    session = onnxruntime.InferenceSession(exported.getvalue(), settings, providers=["CPUExecutionProvider"])

    core = openvino.Core()
    hints = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    compiled = core.compile_model(core.read_model(exported.getvalue()), "CPU", hints)
    return {
        "PyTorch": lambda: folded(laid_out),
        "ONNX Runtime": lambda: session.run(None, {"x": x.numpy()})[0],
        "OpenVINO": lambda: compiled(x.numpy())[0],
    }


def race(model: Any, x: Any, options: Options) -> Outcome:
    want = model(x)
    torch.compiler.reset()
    ours = functools.partial(torch.compile(copy.deepcopy(model), backend="convolo", options={"freeze": True}), x)
    peers = peer_calls(model, x, options.threads)
    sides: dict[str, Call] = {"convolo": ours, **peers}
    for who, call in sides.items():
        check(who, relative_error(call(), want), TOLERANCE)
    return race_calls(ours, peers, SECONDS)


entries = functools.partial(model_entries, race)
