#!/bin/sh
# The unit tests run on the best instruction set. This runs the kernels' tests again under each lower cap.
set -eu
export CONVOLO_TEST_ROUNDS=0.5
for CONVOLO_ISA in avx2 generic; do
    export CONVOLO_ISA
    for test in cases random filter separable spectral layers match fft stream; do
        echo "== $CONVOLO_ISA: $test"
        "tests/test_$test"
    done
done
