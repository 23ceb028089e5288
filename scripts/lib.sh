# shellcheck shell=bash
# What the scripts share. Sourced from the repository's root.

# Its output changes between versions, so the committed headers belong to this one.
cbindgen_version=0.29.4

# Where the tools and libraries that only tests need are kept.
cache=${UCC_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ucc-rs}
PATH=$cache/cbindgen/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
# NVIDIA's wheels. A driver rejects PTX that is newer than itself, so these are the oldest we support.
cuda_tools=$cache/cuda-12.0

say() { printf '\n== %s\n' "$*"; }

die() {
    echo "$0: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

have_cbindgen() { [[ $(cbindgen --version 2>/dev/null) == "cbindgen $cbindgen_version" ]]; }
