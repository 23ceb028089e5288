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
nccl_header=$cache/nccl-2.17/nccl.h
# Compiled modules belong to one version of Python.
python_tag=$(python3 -c 'import sys; print(sys.implementation.cache_tag)' 2>/dev/null || true)
matplotlib=$cache/matplotlib-$python_tag
# shellcheck disable=SC2034
mpi4py=$cache/mpi4py-$python_tag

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

# Sets `torch` to a prefix with a CPU build of PyTorch, or to nothing. PyPI's brings gigabytes of CUDA.
install_torch() {
    torch=${UCC_TORCH_PREFIX:-$(conda_prefix "$cache/pytorch-2.14" pytorch-cpu=2.14 python=3.13 numpy pip pytest)}
    [[ ! $torch || -x $torch/bin/torchrun ]] || die "there is no $torch/bin/torchrun"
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

# Keeps only the header of the oldest NCCL that we run on, out of a wheel of 200 MB.
install_nccl_header() {
    [[ ! -e $nccl_header && $(uname -m) == x86_64 ]] || return 0
    pip_folder "$cache/nccl-wheel" --no-deps nvidia-nccl-cu12==2.17.1
    [[ ! -e $cache/nccl-wheel ]] || install -Dm644 "$cache/nccl-wheel/nvidia/nccl/include/nccl.h" "$nccl_header"
    rm -rf "$cache/nccl-wheel"
}

# Its output changes between versions too. This one is Debian 12's.
bindgen_version=0.60.1
have_bindgen() { [[ $(bindgen --version 2>/dev/null) == "bindgen $bindgen_version" ]]; }

either() (IFS='|' && echo "($*)")

# bindings FILE SOURCE MODE BINDGEN_ARG...: writes FILE, or only compares it if MODE is --check.
bindings() {
    local file=$1 source=$2 mode=$3 script=scripts/${0##*/} code
    shift 3
    code=$(bindgen --dynamic-link-require-all --with-derive-default --no-derive-debug \
        --no-prepend-enum-name --size_t-is-usize --no-doc-comments --no-layout-tests \
        --disable-header-comment --no-rustfmt-bindings "$@")
    code=$(printf '%s\n' "//! Generated from $source by $script. Do not edit." '' \
        '#![allow(dead_code, nonstandard_style, unsafe_op_in_unsafe_fn)]' \
        '#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]' '' "$code" | rustfmt --edition 2024)
    case $mode in
    "") echo "$code" >"$file" ;;
    --check) diff -u "$file" - <<<"$code" || die "the bindings are out of date: run $script" ;;
    *) die "usage: $script [--check]" ;;
    esac
}
