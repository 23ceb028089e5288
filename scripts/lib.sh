# shellcheck shell=bash
# What the scripts share. Sourced from the repository's root.

# Its output changes between versions, so the committed headers belong to this one.
cbindgen_version=0.29.4

# Where the tools and libraries that only tests need are kept.
cache=${UCC_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ucc-rs}
PATH=$cache/cbindgen/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
# NVIDIA's wheels. A driver rejects PTX that is newer than itself, so these are the oldest we support.
# shellcheck disable=SC2034
cuda_tools=$cache/cuda-12.0
# Compiled modules belong to one version of Python.
matplotlib=$cache/matplotlib-$(python3 -c 'import sys; print(sys.implementation.cache_tag)' 2>/dev/null || true)

say() { printf '\n== %s\n' "$*"; }

die() {
    echo "$0: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

have_cbindgen() { [[ $(cbindgen --version 2>/dev/null) == "cbindgen $cbindgen_version" ]]; }

# conda_prefix PREFIX PACKAGE...: installs them once. Prints the prefix, or nothing without a conda.
conda_prefix() {
    local prefix=$1 conda
    shift
    for conda in micromamba mamba conda; do
        [[ -e $prefix/.complete ]] && break
        have $conda || continue
        say "Installing $* with $conda" >&2
        rm -rf "$prefix"
        $conda create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
            die "$conda could not install $*"
        touch "$prefix/.complete"
    done
    [[ ! -e $prefix/.complete ]] || echo "$prefix"
}

# Sets `peers` to a prefix with libucc and an Open MPI that uses it, or to nothing.
install_peers() {
    peers=${UCC_PEERS_PREFIX:-$(conda_prefix "$cache/openmpi-5.0-ucc-1.8" openmpi=5.0 ucc=1.8)}
    [[ ! $peers || -e $peers/lib/libucc.so.1 ]] || die "there is no $peers/lib/libucc.so.1"
}

# pip_folder FOLDER PACKAGE...: installs them there once. Does nothing without pip.
pip_folder() {
    local folder=$1
    shift
    [[ ! -e $folder ]] && python3 -m pip --version &>/dev/null || return 0
    say "Installing $* with pip"
    rm -rf "$folder.part"
    python3 -m pip install --quiet --no-warn-conflicts --target "$folder.part" "$@"
    mv "$folder.part" "$folder"
}

install_matplotlib() { pip_folder "$matplotlib" 'matplotlib>=3.8,<4'; }
