//! Opens the libraries that only some jobs need. A copy that the process has loaded is shared.

use libloading::os::unix::{Library, RTLD_LAZY};
use std::ffi::{OsStr, c_int};

/// Loads a library for good, as its threads and exit handlers may outlive any context.
pub(crate) fn load(name: impl AsRef<OsStr>) -> Result<libloading::Library, libloading::Error> {
    open(name.as_ref(), 0)
}

/// A library that is loaded already, which then stays so.
#[cold]
pub(crate) fn find(name: &str) -> Option<libloading::Library> {
    open(name.as_ref(), libc::RTLD_NOLOAD).ok()
}

fn open(name: &OsStr, flags: c_int) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the initialisers of UCX, CUDA and NCCL may run at any time, and nothing is unloaded.
    unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NODELETE | flags) }.map(Into::into)
}
