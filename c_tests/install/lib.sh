# shellcheck shell=bash
# What the checks of installations share: an empty folder `work`, and ways to act as a user.

export UCX_NET_DEVICES=lo
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034
root=$(realpath "$here/../..") cc=${CC:-cc} cxx=${CXX:-c++}
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
umask 022
chmod 755 "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

need() {
    local tool
    for tool; do
        command -v "$tool" >/dev/null || { echo "skipped: there is no $tool" && exit 77; }
    done
}

# cached BUILD_DIR NAME: the value of a CMake variable.
cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }

# snippet LANGUAGE [REPOSITORY]: what docs/install.md has in that language, for that repository.
snippet() {
    local code
    code=$(sed -n "/^\`\`\`$1$/,/^\`\`\`$/{//!p}" "$root/docs/install.md")
    echo "${code//\/path\/to\/ucc-rs/"${2-}"}"
}

# keeping_manifest BUILD_DIR COMMAND...: the manifest lists the user's own installation.
keeping_manifest() {
    local manifest=$1/install_manifest.txt status=0
    if [[ -e $manifest ]]; then mv "$manifest" "$work/manifest"; fi
    "${@:2}" || status=$?
    rm -f "$manifest"
    if [[ -e $work/manifest ]]; then mv "$work/manifest" "$manifest"; fi
    return $status
}

# as_user [NAME=VALUE...] COMMAND...: not as root, outside the checkout, with a bare environment.
as_user() {
    local nobody=()
    ((EUID != 0)) || nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    "${nobody[@]}" env -i -C "$work" PATH=/usr/bin:/bin HOME="$work" UCX_NET_DEVICES=lo "$@"
}

# run_client PREFIX CLIENT LIBRARY: runs consumer/main.c on three ranks. LIBRARY must serve it.
run_client() {
    local served
    served=$(as_user "$1/bin/ucc_run" --timeout 100 -n 3 "$2") || fail "$2 failed"
    [[ $served -ef $3 ]] || fail "$2 used $served, not $3"
}

# use_installation PREFIX: runs its programs, and a client that pkg-config links to each library.
use_installation() {
    local flags name
    as_user "$1/bin/ucc_info" -v | grep 'version=1\.9\.0' || fail "ucc_info gives no version"
    as_user "$1/bin/ucc_run" -n 2 "$1/bin/ucc_perftest" -c allreduce -n 3 -w 1
    as_user "$1/bin/ucc_run" --mpi cat /proc/self/maps | grep -F "$1/lib/libucc_mpi.so.1" ||
        fail "the wrapper preloads no layer"
    # The layer has the C API too. ../clients/linked runs it under an MPI.
    for name in ucc-mpi ucc; do
        read -ra flags <<<"$(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs "$name = 1.9.0")"
        "$cc" -std=c11 -Wall -Wextra -Werror "$here/consumer/main.c" "${flags[@]}" -ldl \
            -Wl,-rpath,"$1/lib" -o "$work/by_pkg_config"
        run_client "$1" "$work/by_pkg_config" "$1/lib/lib${name/-/_}.so.1"
    done
}

# build_parent REPOSITORY CMAKE_OPTION...: builds and runs parent/, which has ucc-rs as a subproject.
build_parent() {
    local build=$work/parent leaks
    snippet cmake "$1" >"$work/fetch.cmake"
    cmake -S "$here/parent" -B "$build" -DFETCH="$work/fetch.cmake" "${@:2}"
    cmake --build "$build"
    run_client "$build/_deps/ucc-build" "$build/program" "$build/_deps/ucc-build/lib/libucc.so.1"
    run_client "$build/_deps/ucc-build" "$build/by_layer" "$build/_deps/ucc-build/lib/libucc_mpi.so.1"
    run_client "$build/_deps/ucc-build" "$build/by_static_target" "$build/by_static_target"

    leaks=$(grep -E '^(BUILD_TESTING|CARGO|CPACK_|CMAKE_PROJECT_VERSION|UCC_.*PREFIX)' "$build/CMakeCache.txt") &&
        fail "the parent's cache has $leaks"
    [[ $(ctest --test-dir "$build" -N) == *"Total Tests: 0" ]] || fail "the parent has our tests"
    [[ ! -e $build/CPackConfig.cmake ]] || fail "the parent has our packages"
    cmake --install "$build" --prefix "$work/parents"
    [[ ! -e $work/parents ]] || fail "the parent installs our files unasked"
}
