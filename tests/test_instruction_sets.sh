#!/bin/sh
# The unit tests run on the best instruction set. This runs the kernels' tests again under each lower cap,
# or under those that CONVOLO_TEST_CAPS lists.
set -eu
export CONVOLO_TEST_ROUNDS=0.5
built() { grep -q "^#define CVL_HAVE_\($1\) " config.h; }
caps=
if built 'AVX512\|AVX2\|NEON'; then caps=generic; fi
if built AVX512 && built AVX2; then caps='avx2 generic'; fi
caps=${CONVOLO_TEST_CAPS-$caps}
[ -n "$caps" ] || exit 77 # skipped
for CONVOLO_ISA in $caps; do
    export CONVOLO_ISA
    for test in cases random filter separable spectral layers match fft stream; do
        echo "== $CONVOLO_ISA: $test"
        "tests/test_$test"
    done
done
