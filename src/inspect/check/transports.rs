//! Tries each way in which ranks reach each other.

use super::{Finding, Subject};
use crate::config::Settings;
use crate::engine::Peer;
use crate::transport::Ucx;
use crate::transport::shm::Shm;
use std::io;
use std::path::Path;

pub(super) fn shared_memory(settings: &Settings) -> Finding {
    const SUBJECT: Subject = Subject("shared memory");
    let failure = if settings.use_ucx { Subject::warning } else { Subject::problem };
    if !settings.use_shm {
        return failure(SUBJECT, "UCC_TLS leaves it out".to_owned(), "Add shm to it, or unset it.");
    }
    match Shm::create_segment(2) {
        Ok(_) => SUBJECT.ok("a segment can be made"),
        Err(why) => failure(
            SUBJECT,
            format!("no segment can be made: {why}"),
            "Allow memfd_create, and raise `ulimit -f` and `ulimit -v`.",
        ),
    }
}

pub(super) fn single_copy() -> Finding {
    const SUBJECT: Subject = Subject("single copy");
    match read_from_child() {
        Ok(()) => SUBJECT.ok("ranks may read each other's memory"),
        Err(why) => SUBJECT.warning(
            format_args!("process_vm_readv is denied, so long messages are copied twice: {why}"),
            "Set the sysctl kernel.yama.ptrace_scope=0, or allow the call in the container. \
             Buffers from uccx_mem_alloc need neither.",
        ),
    }
}

/// Has a child read this process's memory. Yama lets a parent read a child, but treats this
/// direction as it treats two ranks.
fn read_from_child() -> io::Result<()> {
    let (parent, mut word, mut status) = (std::process::id() as libc::pid_t, 0u64, 0);
    let run = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: size_of_val(&word) };
    // SAFETY: the child makes only system calls, and `word` has the same address in both.
    unsafe {
        // An ignored SIGCHLD is inherited, and would discard the child's status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let child = libc::fork();
        if child == 0 {
            let failed = libc::process_vm_readv(parent, &run, 1, &run, 1, 0) < 0;
            libc::_exit(if failed { *libc::__errno_location() } else { 0 });
        }
        if child < 0 || libc::waitpid(child, &mut status, 0) < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    match (libc::WIFEXITED(status), libc::WEXITSTATUS(status)) {
        (true, 0) => Ok(()),
        (true, errno) => Err(io::Error::from_raw_os_error(errno)),
        (false, _) => Err(io::Error::other("it kills the process that tries")),
    }
}

/// `clients` is the UCX that the program or its MPI loads, which a job would share.
pub(super) fn ucx(settings: &Settings, clients: Option<&Path>) -> Finding {
    const SUBJECT: Subject = Subject("UCX");
    if !settings.use_ucx {
        let fact = "UCC_TLS leaves it out, so a job cannot span hosts";
        return SUBJECT.warning(fact, "Add ucp to it, or unset it.");
    }
    // SAFETY: UCX is made to be loaded. It stays, as it has threads of its own.
    std::mem::forget(clients.map(|path| unsafe { libloading::Library::new(path) }));
    let name = clients.unwrap_or(Path::new("libucp.so.0")).display();
    match Ucx::open(Peer(0), 1, &settings.net_devices, settings.cuda_direct) {
        Ok(_) => SUBJECT.ok(format_args!("{name} starts")),
        Err(why) => SUBJECT.warning(
            format_args!("a job cannot span hosts: {why}"),
            "Install UCX (Debian's libucx0) or put it on LD_LIBRARY_PATH, and compare \
             UCC_NET_DEVICES and UCX_NET_DEVICES with `ucx_info -d`.",
        ),
    }
}
