# shellcheck shell=bash
# What these tests share. Each is run as `network 2 TEST`, with these in its environment:
#   PREFIX                        an installation of ucc-rs
#   OPEN_MPI, OPEN_MPI_4, MPICH   prefixes of Open MPI 5 with libucc, and of two MPIs without
#   MPICH_5                       a prefix of MPICH 5, which also has the standard ABI
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work"
# An input that never ends. Hydra passes an end on to its proxy, and dies of SIGPIPE if that has left.
mkfifo .input

unset LD_LIBRARY_PATH LD_PRELOAD
export PATH=$PREFIX/bin:$PATH HOME=$work TMPDIR=$work
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_hwloc_base_binding_policy=none
export PRTE_MCA_rmaps_default_mapping_policy=node:oversubscribe OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_plm_ssh_agent=$here/ssh OMPI_MCA_plm_rsh_agent=$here/ssh
# A daemon that spawns from threads misses about one in 60 quick exits, and then hangs.
export PRTE_MCA_odls_base_max_threads=0 PRTE_MCA_odls_base_num_threads=0
export HYDRA_LAUNCHER=ssh HYDRA_LAUNCHER_EXEC=$here/ssh HYDRA_IFACE=net0
# shellcheck disable=SC2034
both_hosts=192.0.2.1:2,192.0.2.2:2

# needs VARIABLE...: skips the test unless each names a prefix.
needs() {
    for name; do
        [[ ${!name} ]] || { echo "skipped: there is no prefix for $name" && exit 77; }
    done
}

fail() {
    cat output
    echo "FAILED: $*"
    exit 1
}

# exits STATUS COMMAND...: runs it on the first host. STATUS is a pattern.
# What it wrote is left in `output`.
exits() {
    local status=0
    echo "${*:2}"
    timeout --kill-after 5 100 "$here/../hosts/enter" 0 "${@:2}" <>"$work/.input" &>output || status=$?
    [[ $status =~ ^($1)$ ]] || fail "the status is $status, not $1"
}

# says [COUNT] PATTERN: some line of `output` matches, or that many do.
says() {
    local found
    found=$(grep -cE -- "${*: -1}" output) || true
    case $# in
    1) ((found > 0)) ;;
    2) ((found == $1)) ;;
    esac || fail "$found lines match ${*: -1}"
}
