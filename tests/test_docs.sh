#!/usr/bin/env bash
# Compiles and runs every C block of the manual, and runs the shell blocks of the command line's page. Runs in the build
# directory. tests/python/test_docs.py runs the Python blocks.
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
