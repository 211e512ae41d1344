#!/bin/sh
# The unit tests run on the best instruction set. This runs the kernels' tests again under each lower cap.
set -eu
export CONVOLO_TEST_ROUNDS=0.5
built() { grep -q "^#define CVL_HAVE_\($1\) " config.h; }
built 'AVX512\|AVX2\|NEON' || exit 77 # skipped: there is nothing lower
caps=generic
if built AVX512 && built AVX2; then caps='avx2 generic'; fi
for CONVOLO_ISA in $caps; do
    export CONVOLO_ISA
    for test in cases random filter separable spectral layers match fft stream; do
        echo "== $CONVOLO_ISA: $test"
        "tests/test_$test"
    done
done
