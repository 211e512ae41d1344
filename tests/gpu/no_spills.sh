#!/bin/sh
# Reads nvcc's reports in the build directory: every kernel is built for each architecture, without spills.
set -eu

for source in "${srcdir:-..}"/gpu/kernels/*.cu; do
    report=gpu/kernels/$(basename "$source" .cu).report
    awk -v report="$report" '
        /Compiling entry function/ { kernel = $0; built[$NF]++; entries++; last = $NF }
        /spill stores/ { checked++ }
        /spill stores/ && !/ 0 bytes spill stores, 0 bytes spill loads/ { print kernel; print; bad = 1 }
        END {
            for (architecture in built)
                uneven += built[architecture] != built[last]
            if (!entries || uneven || checked < entries) {
                print report ": it does not cover every kernel on every architecture"
                bad = 1
            }
            exit bad
        }' "$report"
done
