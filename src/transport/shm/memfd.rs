//! Files in memory that have no path.

use crate::hash::random;
use rustix::fs::{self, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Growing a file past this, even one in memory, raises `SIGXFSZ`, which kills.
fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

pub(super) fn grow(file: impl AsFd, len: usize) -> io::Result<()> {
    if len as u64 > size_limit() {
        return Err(io::Error::other(format!("its {len} bytes are over `ulimit -f`")));
    }
    Ok(fs::ftruncate(file, len as u64)?)
}

/// A file of zeros that only this user can open.
pub(crate) fn create(name: &str, len: usize) -> io::Result<File> {
    let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
    grow(&file, len)?;
    // A file that shrank would turn accesses into SIGBUS.
    fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
    // A clone is numbered 3 or more. In place of a closed stdout, the file would be logged to.
    File::from(file).try_clone()
}

/// Where another process finds a file of ours, through `/proc`. The random name tells it from whatever
/// that process id and descriptor mean in another PID namespace.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct FileId {
    pub pid: u32,
    pub(super) fd: u32,
    pub(super) name: u64,
}

impl FileId {
    /// A file as [`create`] makes it, which can be opened for as long as it is kept.
    pub fn create(kind: &str, len: usize) -> io::Result<(File, Self)> {
        Self::create_named(kind, random(), len)
    }

    pub(super) fn create_named(kind: &str, name: u64, len: usize) -> io::Result<(File, Self)> {
        let file = create(&format!("ucc-{kind}-{name:016x}"), len)?;
        let id = Self { pid: std::process::id(), fd: file.as_raw_fd() as u32, name };
        Ok((file, id))
    }

    /// Fails unless it has at least `len` bytes.
    pub fn open(self, kind: &str, len: usize, writes: bool) -> io::Result<File> {
        // The other process may give that number to another file at any time. So the file is first
        // held without being opened, and it is our own descriptor that is checked and then opened.
        let theirs = format!("/proc/{}/fd/{}", self.pid, self.fd);
        let held = fs::open(theirs, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let path = format!("/proc/self/fd/{}", held.as_raw_fd());
        let expected = format!("/memfd:ucc-{kind}-{:016x} (deleted)", self.name);
        if std::fs::read_link(&path)?.as_os_str() != expected.as_str() {
            return Err(io::Error::other("its process id means another process here"));
        }
        let file = File::options().read(true).write(writes).open(path)?;
        if file.metadata()?.len() < len as u64 {
            return Err(io::Error::other("it is too short"));
        }
        Ok(file)
    }
}
