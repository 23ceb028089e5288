//! Tries each way in which ranks reach each other.

use super::child::in_child;
use super::{Finding, Subject};
use crate::config::Settings;
use crate::engine::Peer;
use crate::transport::Ucx;
use crate::transport::shm::{self, SegmentFile, SegmentSize, ShmSegment};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

pub(super) fn shared_memory(settings: &Settings) -> Finding {
    const SUBJECT: Subject = Subject("shared memory");
    let failure = if settings.use_ucx { Subject::warning } else { Subject::problem };
    if !settings.use_shm {
        return failure(SUBJECT, "UCC_TLS leaves it out".to_owned(), "Unset UCC_TLS.");
    }
    let map = |file: SegmentFile| ShmSegment::map(file.as_fd(), SegmentSize::new(2, 0));
    match SegmentFile::create(0).and_then(map) {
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
    shm::allow_peers_to_read();
    // Yama lets a parent read a child, but treats this direction as it treats two ranks.
    let (parent, mut word) = (std::process::id() as libc::pid_t, 0u64);
    let run = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: size_of_val(&word) };
    // SAFETY: `word` is writable, and has the same address in both processes.
    let read = || match unsafe { libc::process_vm_readv(parent, &run, 1, &run, 1, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    };
    match in_child(read) {
        Ok(()) => SUBJECT.ok("ranks may read each other's memory"),
        Err(why) => SUBJECT.warning(
            format_args!("process_vm_readv is denied, so long messages are copied twice: {why}"),
            "Set the sysctl kernel.yama.ptrace_scope to 0 or 1, or allow the call in the \
             container. Buffers from uccx_mem_alloc need neither.",
        ),
    }
}

/// `clients` is the UCX that the program or its MPI loads, which a job would share.
pub(super) fn ucx(settings: &Settings, clients: Option<&Path>) -> Finding {
    const SUBJECT: Subject = Subject("UCX");
    if !settings.use_ucx {
        let fact = "UCC_TLS leaves it out, so a job cannot span hosts";
        return SUBJECT.warning(fact, "Add ucp to it, or unset it.");
    }
    let name = clients.unwrap_or(Path::new("libucp.so.0")).display();
    let start = || {
        _ = clients.map(crate::dylib::load);
        let opened = Ucx::open(Peer(0), 1, 1, settings);
        opened.map(drop).map_err(io::Error::other)
    };
    match in_child(start) {
        Ok(()) => SUBJECT.ok(format_args!("{name} starts")),
        Err(why) => SUBJECT.warning(
            format_args!("a job cannot span hosts: {why}"),
            "Install UCX (Debian's libucx0) or put it on LD_LIBRARY_PATH, and compare \
             UCC_NET_DEVICES and UCX_NET_DEVICES with `ucx_info -d`.",
        ),
    }
}
