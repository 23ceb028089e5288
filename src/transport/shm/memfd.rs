//! Files in memory that have no path.

use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;

/// Growing a file past this, even one in memory, raises `SIGXFSZ`, which kills.
pub(super) fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// A file of zeros that only this user can open.
pub(super) fn create(name: &str, len: usize) -> io::Result<File> {
    if len as u64 > size_limit() {
        return Err(io::Error::other(format!("its {len} bytes are over `ulimit -f`")));
    }
    let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
    fs::ftruncate(&file, len as u64)?;
    // A file that shrank would turn accesses into SIGBUS.
    fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
    // A clone is numbered 3 or more. In place of a closed stdout, the file would be logged to.
    File::from(file).try_clone()
}
