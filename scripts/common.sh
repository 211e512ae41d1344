# shellcheck shell=bash
# Sourced by the scripts that build. It leaves the shell in the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
JOBS=${JOBS:-$(nproc)}
installed_something=false
cache=${XDG_CACHE_HOME:-$HOME/.cache}/convolo-ci

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu; assuming that these are installed: $*" >&2
        return
    fi
    local name missing=() as_root=()
    for name in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    # CI's steps run side by side, and apt does not wait for all of its own locks.
    local apt=(flock scripts/common.sh "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
    if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null; then
        echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
    installed_something=true
}

install_build_packages() {
    local autotools=(autoconf automake libtool)
    [[ -e .git || ! -x configure ]] || autotools=() # a release tarball needs none
    install_packages build-essential pkg-config libfftw3-dev libopenblas-dev libjansson-dev libcsv-dev \
        libsndfile1-dev libpng-dev libcfitsio-dev libtiff-dev libsoxr-dev "${autotools[@]}" "$@"
}

make_configure() {
    [[ -x configure ]] || autoreconf --install 2>&1 | { grep -v 'installing\|copying\|putting' || true; }
}

# configure_in DIR [FLAG...]: without flags, an existing configuration is kept.
configure_in() {
    local root=$PWD
    make_configure
    mkdir -p "$1"
    if (($# > 1)) || [[ ! -f $1/Makefile ]]; then
        # A relative path lets ccache share objects between trees. Autoconf's clean-up trips over core/, harmlessly.
        (cd "$1" && "$(realpath --relative-to=. "$root")/configure" "${@:2}") >"$1/configure.log" 2>&1 ||
            { tail -n 20 "$1/configure.log" >&2 && return 1; }
        sed -n "/^rm: .*'core'/d; /^convolo [0-9]/,\$p" "$1/configure.log"
    elif $installed_something; then
        (cd "$1" && ./config.status --quiet --recheck && ./config.status --quiet) >>"$1/configure.log" 2>&1
    fi
}

# make_in DIR [TARGET...]
make_in() { make -s -j "$JOBS" -C "$@"; }

# make_with_progress DIR: as make_in, but with one counter in place of a line for each file. Other output passes.
make_with_progress() {
    local step='^  [A-Z]+ +[^ ]+$' count=0 total line erase=
    # A dry run would take config.h for changed, and count every file, whenever its stamp is newer.
    make_in "$1" stamp-h1 >/dev/null
    total=$(make -n -o stamp-h1 -C "$1" all-am 2>/dev/null | grep -cE 'echo "  [A-Z]+ +" ' || true)
    ((total == 0)) || echo "Building $total files in $1"
    [[ ! -t 1 ]] || erase=$'\r\e[K'
    make_in "$1" 2>&1 | {
        while IFS= read -r line; do
            if [[ $line =~ $step ]]; then
                [[ -z $erase ]] || printf '%s%d of %d' "$erase" $((++count)) "$total"
            elif [[ $line != 'copying selected object files'* ]]; then # libtool's chatter
                printf '%s%s\n' "$erase" "$line"
            fi
        done
        printf %s "$erase"
    }
}

# quietly COMMAND...: shows its output only if it fails, and then exits.
quietly() {
    local output
    output=$("$@" 2>&1) || { tail -n 60 <<<"$output" >&2 && echo "Failed: $*" >&2 && exit 1; }
}

# make_once FOLDER COMMAND...: makes the folder with the command, unless that same command made it before.
make_once() {
    local stamp=$1/made-by recipe
    recipe="$* $(declare -f "$2" || true)"
    [[ -f $stamp && $(<"$stamp") == "$recipe" ]] && return
    rm -rf "$1"
    mkdir -p "$cache"
    ("${@:2}") >"$1.log" 2>&1 & # as part of a condition it would ignore its own errors
    wait $! || { tail -n 40 "$1.log" >&2 && return 1; }
    echo "$recipe" >"$stamp"
}

# make_venv FOLDER PACKAGE...
make_venv() {
    install_packages python3-venv
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# debian_archive [RELEASE]: what follows "deb" in a line of apt's sources, for this release or another.
debian_archive() {
    # shellcheck disable=SC2016 # apt expands them
    apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Origin: Debian' 'Label: Debian' 'Component: main' |
        awk -v release="${1:-}" '$2 !~ /-/ && !done++ { print $1, release ? release : $2, "main" }'
}

# private_apt FOLDER SOURCES [OPTION...]: sets $apt to an apt-get that leaves the system's lists and packages alone.
# SOURCES is the text of a sources.list, or empty for the system's.
private_apt() {
    mkdir -p "$1/lists/partial"
    touch "$1/status"
    apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::State="$1" -o Dir::State::status="$1/status"
        -o Dir::Cache="$1" "${@:3}")
    if [[ -n $2 ]]; then
        echo "$2" >"$1/sources.list"
        apt+=(-o Dir::Etc::SourceList="$1/sources.list" -o Dir::Etc::SourceParts="$1/lists/partial")
    fi
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
}

# test_python INTERPRETER ARGUMENT...: runs pytest over this tree's package and the library in $BUILD.
test_python() {
    PYTHONPATH=$PWD/python CONVOLO_LIBRARY=$(realpath "$BUILD/.libs/libconvolo.so") "$1" -m pytest -q -rs "${@:2}"
}
