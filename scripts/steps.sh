# shellcheck shell=bash
# Sourced by the scripts that are lists of steps, each a function step_NAME.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

export JOBS BUILD=${BUILD:-build}
# Tests run side by side, where spinning threads would starve each other.
export OMP_WAIT_POLICY=passive
# The builds share objects wherever their flags agree, whatever their folders. A miss costs no extra preprocessing.
export PATH=/usr/lib/ccache:$PATH CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1

without_compiler_lines() { grep -v '^  \(CC\|CXX\|CCLD\|CXXLD\) ' || true; }

# One card's machine code: the gpu step of scripts/check-release builds the others'.
one_gpu=--with-gpu-architectures=90

install_benchmark_packages() { install_packages libbenchmark-dev libdnnl-dev libzita-convolver-dev; }

# The release build: every instruction set, and CUDA if nvcc is installed. Its tests include the emulated GPU's.
configure_release_build() {
    install_benchmark_packages
    if [[ -f $BUILD/Makefile ]]; then configure_in "$BUILD"; else configure_in "$BUILD" "$one_gpu"; fi
}
need_release_build() { configure_release_build && scripts/build; }

# sanitized_build DIR SANITIZERS [FLAG...]
sanitized_build() {
    local flags="-O1 -g1 -DCVL_QUICK_BUILD -fsanitize=$2 -fno-sanitize-recover=all"
    install_build_packages libcmocka-dev
    configure_in "$1" --disable-static --without-benchmark CFLAGS="$flags" CXXFLAGS="$flags" "${@:3}" >/dev/null
}

# sanitized_check DIR [VARIABLE=VALUE...]
sanitized_check() {
    CONVOLO_TEST_ROUNDS=0.5 VERBOSE=1 UBSAN_OPTIONS=print_stacktrace=1 make_in "$1" check "${@:2}" | without_compiler_lines
}

# A Python with every host that the drop-ins serve.
python_hosts=$cache/python-hosts/bin/python
make_python_hosts() {
    if command -v micromamba >/dev/null; then # its PyTorch comes without gigabytes of CUDA
        make_once "$cache/python-hosts" micromamba create -y -q -p "$cache/python-hosts" -c conda-forge python=3.12 \
            pytorch-cpu scipy numpy timm transformers dask-core distributed pytest threadpoolctl astropy-base \
            'py-opencv=*=headless*'
    else
        make_once "$cache/python-hosts" make_venv "$cache/python-hosts" pytest scipy torch timm transformers threadpoolctl \
            'dask[array,distributed]' opencv-python-headless astropy
    fi
    # Or their tests would be skipped.
    "$python_hosts" -c 'import astropy, cv2, dask, distributed, scipy, threadpoolctl, timm, torch, transformers'
}

# Runs those of the steps that were asked for, and prints each one's output when it ends.
run_in_turn() {
    local step start verdict
    for step in $1; do
        [[ " ${steps[*]} " == *" $step "* ]] || continue
        start=$SECONDS verdict=passed
        "step_$step" >"$logs/$step.log" 2>&1 & # a step that is part of a condition would ignore its own errors
        wait $! || verdict=FAILED
        printf '%-12s %s %5d s\n' "$step" "$verdict" $((SECONDS - start)) >"$logs/$step"
        flock "$logs" cat <(echo "======== $step") "$logs/$step.log" "$logs/$step"
    done
}

# run_steps LIST LIST [STEP...]: the two lists run side by side, which fills each other's serial stretches.
run_steps() {
    local step
    steps=("${@:3}")
    ((${#steps[@]})) || read -r -a steps <<<"$1 $2"
    for step in "${steps[@]}"; do
        [[ " $1 $2 " == *" $step "* ]] || { echo "The steps are: $1 $2" >&2 && exit 2; }
    done
    logs=$(mktemp -d)
    trap 'rm -rf "$logs"' EXIT

    install_build_packages ccache libcmocka-dev
    make_configure
    run_in_turn "$1" &
    (renice -n 2 -p "$BASHPID" >/dev/null || true; run_in_turn "$2") # the first list has the longer serial stretches
    wait

    echo
    cd "$logs" || exit
    cat "${steps[@]}"
    printf '%-19s %5d s\n' total "$SECONDS"
    ! grep -q FAILED "${steps[@]}"
}
