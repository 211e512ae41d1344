#!/bin/sh
# Runs the GPU tests, or the given command, with the emulator in place of NVIDIA's libraries. Run it from the build
# directory, after `make check`.
set -eu

emulator=$PWD/tests/gpu/emulator/.libs/libemulator.so
test -f "$emulator" || { echo "$emulator is not built" >&2; exit 1; }
links=$(mktemp -d)
trap 'rm -r "$links"' EXIT
for name in libcuda.so.1 libcublas.so.12 libcublas.so.13 libcufft.so.11 libcufft.so.12 libcufftw.so.11 libcufftw.so.12; do
    ln -s "$emulator" "$links/$name"
done
export LD_LIBRARY_PATH="$links${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" CONVOLO_TEST_NEEDS_GPU=1

if [ $# -gt 0 ]; then
    "$@"
    exit
fi
for name in algorithms meaning providers resident failures host_process; do
    "tests/gpu/test_$name"
done
[ ! -x tests/gpu/check_candidates ] || tests/gpu/check_candidates "$(dirname "$0")/../../bench/workloads.tsv" 0 1 tiny_fir
CUDA_VISIBLE_DEVICES=1 tests/gpu/test_algorithms 'large*' # the card with 99 KB of shared memory
