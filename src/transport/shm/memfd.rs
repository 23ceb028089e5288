//! Files in memory that have no path.

use crate::hash::random;
use rustix::fs::{self, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::process::{Resource, getrlimit};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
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

/// Whether a descriptor in `/proc` is of a file that was created with this name.
pub(crate) fn is_named(descriptor: &Path, name: &str) -> io::Result<bool> {
    Ok(descriptor.read_link()?.as_os_str() == format!("/memfd:{name} (deleted)").as_str())
}

/// Opens another process's file by its descriptor in `/proc`, unless it has a `flaw`.
///
/// That process may give the number to another file at any time. So the file is first held without
/// being opened, and it is our own descriptor that is checked and then opened.
pub(crate) fn open(
    descriptor: &Path,
    name: &str,
    writes: bool,
    flaw: impl FnOnce(Metadata) -> Option<&'static str>,
) -> io::Result<File> {
    let held = fs::open(descriptor, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let path = PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd()));
    if !is_named(&path, name)? {
        return Err(io::Error::other("its process id means another process here"));
    }
    match flaw(path.metadata()?) {
        Some(why) => Err(io::Error::other(why)),
        None => File::options().read(true).write(writes).open(path),
    }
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
        let theirs = format!("/proc/{}/fd/{}", self.pid, self.fd);
        let flaw = |it: Metadata| (it.len() < len as u64).then_some("it is too short");
        open(theirs.as_ref(), &format!("ucc-{kind}-{:016x}", self.name), writes, flaw)
    }
}
