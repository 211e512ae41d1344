"""Usage: stored.py write|read FOLDER

`write` runs under the last release. It saves a function and a measured choice for each algorithm, a converted model,
and their results. `read` runs under this one, and fails unless every file opens whole and gives those results.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch

import convolo
import convolo.torch

# The shapes of x and w, the type, and the keywords.
CASES = {
    "signal": ((1, 1, 20000), (1, 1, 255), "float32", {"padding": "same", "mode": "reflect"}),
    "short": ((3, 1, 700), (1, 1, 9), "float64", {"padding": "full", "flip": True}),
    "radio": ((1, 1, 9000), (1, 1, 63), "complex64", {"stride": 4}),
    "image": ((1, 1, 200, 180), (1, 1, 11, 9), "float32", {"padding": "same", "mode": "circular"}),
    "volume": ((1, 1, 20, 24, 28), (1, 1, 3, 5, 5), "float64", {"padding": 2, "mode": "replicate"}),
    "depthwise": ((2, 32, 28, 28), (32, 1, 5, 5), "float32", {"padding": 2, "groups": 32}),
    "layer": ((2, 48, 20, 20), (64, 48, 3, 3), "float32", {"padding": 1}),
    "stem": ((1, 3, 64, 64), (32, 3, 7, 7), "float32", {"padding": 3, "stride": 2}),
    "dilated": ((1, 32, 500), (32, 32, 7), "float32", {"padding": "causal", "dilation": 3}),
}


def cases():
    random = np.random.default_rng(1)

    def noise(shape, dtype):
        real, imaginary = random.standard_normal((2, *shape))
        return (real + 1j * imaginary if dtype.startswith("complex") else real).astype(dtype)

    for name, (x_shape, w_shape, dtype, keywords) in CASES.items():
        x, w = noise(x_shape, dtype), noise(w_shape, dtype)
        yield name, x, w, keywords
        if x_shape[1] > 1:
            yield f"{name}_last", np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1), w, keywords


def write(folder):
    for name, x, w, keywords in cases():
        np.save(folder / f"{name}.npy", convolo.conv(x, w, **keywords))
        for algorithm in convolo.algorithms(x, w, **keywords):
            options = {"algorithm": algorithm, "effort": "measure", "time_limit": 0.05}
            function = convolo.Function(x, w, tuning=folder / "tuning.json", **keywords, **options)
            function.save(folder / f"{name}.{algorithm}.cvl")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(function))
    layers = torch.nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), torch.nn.ConvTranspose2d(8, 4, 2, stride=2)
    model, x = convolo.torch.convert(torch.nn.Sequential(*layers)), torch.randn(1, 3, 16, 16)
    with torch.no_grad():
        torch.save((model, x, model(x)), folder / "model.pt")


def check(what, got, expected):
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if not error < (1e-12 if got.dtype == np.float64 else 2e-5):
        sys.exit(f"{what} gives another result: the relative error is {error:.2g}")


def read(folder):
    tuning, functions, served = folder / "tuning.json", 0, 0
    for name, x, w, keywords in cases():
        expected = np.load(folder / f"{name}.npy")
        check(f"{name}.pickle", pickle.loads((folder / f"{name}.pickle").read_bytes())(x), expected)
        for path in sorted(folder.glob(f"{name}.*.cvl")):
            check(path.name, convolo.Function.load(path)(x), expected)
            functions += 1
            try:
                y = convolo.conv(x, w, tuning=tuning, effort="stored_only", algorithm=path.suffixes[0][1:], **keywords)
            except convolo.NotFoundError as miss:
                print(f"{path.stem}: {miss}")
                continue
            check(f"The stored choice for {path.stem}", y, expected)
            served += 1
    model, x, expected = torch.load(folder / "model.pt", weights_only=False)
    check("model.pt", model(x).detach().numpy(), expected.numpy())
    convolo.load_tuning(tuning)
    convolo.save_tuning(folder / "again.json")
    before, after = (json.loads(path.read_bytes())["entries"] for path in (tuning, folder / "again.json"))
    if not served or any(entry not in after for entry in before):
        sys.exit("The tuning file did not open whole.")
    print(f"{functions} functions give their results. All {len(before)} stored choices are kept, and {served} serve.")


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
