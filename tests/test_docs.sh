#!/usr/bin/env bash
# Compiles and runs every C block of the manual, and runs the shell blocks of the command line's page, and checks the man page
# and the completions. Runs in the build directory. tests/python/test_docs.py runs the Python blocks, and checks the links.
set -euo pipefail
root=$(realpath "${srcdir:-..}") build=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=$scratch/cache # for whatever the blocks or a compiler cache store

# extract LANGUAGE PAGE...: writes each block to $scratch/PAGE-LINE.LANGUAGE.
extract() {
    awk -v language="$1" -v folder="$scratch" '
        /^```/ && file { close(file); file = ""; next }
        file { print > file }
        $0 == "```" language { page = FILENAME; sub(/.*\//, "", page); file = folder "/" page "-" FNR "." language }
    ' "${@:2}"
}

setting() { sed -n "s/^$1 = //p" "$build/Makefile"; }
read -ra compiler <<<"$(setting CC) $(setting CFLAGS) $(setting LDFLAGS) $(setting CUDA_CPPFLAGS)"

extract c "$root/README.md" "$root"/docs/*.md
for block in "$scratch"/*.c; do
    echo "${block##*/}"
    ./libtool --quiet --mode=link --tag=CC "${compiler[@]}" -Wall -Werror=implicit-function-declaration \
        -I"$root/include" "$block" -o "${block%.c}" libconvolo.la -lm -no-install
    (cd "$scratch" && "${block%.c}")
done

for command in run info tune 'tune --fft' 'tune --calibrate' explain tuning\ {list,merge,prune,check}; do
    # shellcheck disable=SC2086 # some commands are two words
    for flag in $(./convolo $command --help | sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\) .*/\2/p'); do
        grep -qF -- "${flag//-/\\-}" "$root/packaging/convolo.1" || { echo "The man page lacks $command $flag" && exit 1; }
    done
done

# completes WORDS WANTED: what Tab offers after `convolo WORDS`.
completes() {
    read -ra COMP_WORDS <<<"./convolo $1"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _convolo
    [[ ${COMPREPLY[*]} == "$2" ]] || { echo "'$1' completes to '${COMPREPLY[*]}', not '$2'" && exit 1; }
}
# shellcheck source=packaging/completions.bash
source "$root/packaging/completions.bash"
completes 'run --mode re' 'reflect replicate'
completes 'run --activation l' leaky_relu
completes 'tuning m' merge
completes 'tune --fft --kind dct' 'dct1 dct2 dct3 dct4'
completes 'tune --calibrate --t' '--tuning --threads --time-limit'

if [[ $(./convolo info) != *'PNG, audio'* ]]; then
    echo "Skipping the shell blocks: this build lacks PNG or audio."
    exit
fi
extract sh "$root/docs/command-line.md"
cd "$scratch"
PATH=$build:$PATH

# The files that the page speaks of.
"$root/scripts/sample-arrays" .
convolo run card.npy identity.npy -o photo.png
convolo run card.npy identity.npy --stride 384,384,1 -o x.npy
cp identity.npy w.npy
convolo run blur.npy blur.npy --padding full --stride 1,29 --scale 1e-6 -o room.wav --rate 48000
convolo run blur.npy blur.npy --padding 99,0 --scale 1e-6 -o speech.wav --rate 48000
convolo run speech.wav room.wav -o speech.raw
for block in *.sh; do
    echo "$block"
    bash -euo pipefail "$block"
done
