"""Times FFTW against cuFFTW on host arrays, and cuFFT on the GPU's, through `convolo tune --fft`, which checks each."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys

CONTENDERS = {"fftw": "host", "cufftw": "host", "cufft": "gpu"}
CASES = {
    "256": "256:1:1",
    "1024 by 1024": "1024:1:1 --batch 1024:1024:1024",
    "2^16": "65536:1:1",
    "2^20 real": "1048576:1:1 --kind r2c",
    "1000x1000 f64": "1000:1000:1000 1000:1:1 --type f64",
    "128^3": "128:16384:16384 128:128:128 128:1:1",
}


def microseconds(program: str, case: str, algorithm: str) -> str:
    """Or why there is no time."""
    options = f"--algorithm {algorithm} --memory {CONTENDERS[algorithm]} --threads 1 --time-limit 0.5 --no-save --json"
    run = subprocess.run(
        [program, "tune", "--fft", *case.split(), *options.split()], capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        return f"FAILED: {run.stderr.strip()}"
    return f"{json.loads(run.stdout)['candidates'][0]['seconds'] * 1e6:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="./convolo")
    program, failed = parser.parse_args().program, False
    print("| transform | FFTW (us) | cuFFTW, with its copies | cuFFT |\n" + "|---" * 4 + "|")
    for name, case in CASES.items():
        cells = " | ".join(microseconds(program, case, algorithm) for algorithm in CONTENDERS)
        failed |= "FAILED" in cells
        print(f"| {name} | {cells} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
