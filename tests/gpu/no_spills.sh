#!/bin/sh
# Reads nvcc's reports in the build directory: every kernel is built for both architectures, without spills.
set -eu

for source in "${srcdir:-..}"/gpu/kernels/*.cu; do
    report=gpu/kernels/$(basename "$source" .cu).report
    awk -v report="$report" '
        /Compiling entry function/ { kernel = $0; built[$NF]++ }
        /spill stores/ { checked++ }
        /spill stores/ && !/ 0 bytes spill stores, 0 bytes spill loads/ { print kernel; print; bad = 1 }
        END {
            ampere = built["\047sm_80\047"]
            if (!ampere || ampere != built["\047sm_90\047"] || checked < 2 * ampere) {
                print report ": it does not cover every kernel on sm_80 and sm_90"
                bad = 1
            }
            exit bad
        }' "$report"
done
