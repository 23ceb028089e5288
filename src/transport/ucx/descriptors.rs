//! Finds a worker's descriptors, which UCX neither names nor closes on exec.
//!
//! They are told from the program's, and from other workers', by the epoll sets that watch them.
//! Without `/proc`, none is found.

use socket2::SockRef;
use std::collections::HashSet;
use std::fs;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};

/// A number, and the file that it meant when it was seen. Whoever opened it may close it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Descriptor {
    pub fd: RawFd,
    /// Those of sockets, pipes and epoll sets have 32 bits.
    pub inode: u32,
}

/// A descriptor's inode and type. A forked child may call this.
fn stat(fd: RawFd) -> Option<(u32, libc::mode_t)> {
    let mut facts = MaybeUninit::uninit();
    // SAFETY: any number may be asked about, and success fills `facts`.
    let facts = unsafe { (libc::fstat(fd, facts.as_mut_ptr()) == 0).then(|| facts.assume_init()) }?;
    Some((facts.st_ino as u32, facts.st_mode & libc::S_IFMT))
}

impl Descriptor {
    pub fn of(fd: RawFd) -> Option<Self> {
        stat(fd).map(|(inode, _)| Self { fd, inode })
    }

    pub fn all() -> HashSet<Self> {
        let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    /// The `S_IF` type, unless the number has come to mean another file.
    fn kind(self) -> Option<libc::mode_t> {
        stat(self.fd).filter(|&(inode, _)| inode == self.inode).map(|(_, kind)| kind)
    }

    pub fn is_socket(self) -> bool {
        self.kind() == Some(libc::S_IFSOCK)
    }

    pub fn shares_pipe_with(self, other: Self) -> bool {
        self.inode == other.inode && [self, other].map(Self::kind) == [Some(libc::S_IFIFO); 2]
    }

    /// What it watches, if it is an epoll set.
    pub fn watched(self) -> Vec<Self> {
        if matches!(self.kind(), None | Some(libc::S_IFSOCK | libc::S_IFIFO)) {
            return Vec::new();
        }
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.fd));
        info.unwrap_or_default().lines().filter_map(Self::from_fdinfo).collect()
    }

    /// Reads a line such as `tfd: 12 events: 19 data: c pos:0 ino:54e3f3 sdev:c`.
    fn from_fdinfo(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("tfd:")?.split_whitespace();
        let fd = words.next()?.parse().ok()?;
        let inode = u64::from_str_radix(words.find_map(|it| it.strip_prefix("ino:"))?, 16).ok()?;
        Some(Self { fd, inode: inode as u32 })
    }

    pub fn close_on_exec(self) {
        if self.kind().is_some() {
            // SAFETY: the call takes no pointer.
            unsafe { libc::fcntl(self.fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }

    fn ask_socket<T>(self, question: impl FnOnce(SockRef<'_>) -> Option<T>) -> Option<T> {
        // SAFETY: it was open just now. If it is closed meanwhile, a question does no harm.
        let socket = self.is_socket().then(|| unsafe { BorrowedFd::borrow_raw(self.fd) })?;
        question(SockRef::from(&socket))
    }

    pub fn listens_at(self) -> Option<SocketAddr> {
        self.ask_socket(|it| it.is_listener().ok()?.then(|| it.local_addr().ok()?.as_socket())?)
    }

    pub fn connected_to(self) -> Option<SocketAddr> {
        self.ask_socket(|it| it.peer_addr().ok()?.as_socket())
    }
}
