//! Opens shared libraries at run time. A copy that the process has loaded is shared.

use libloading::os::unix::{Library, RTLD_LAZY};
use std::ffi::{OsStr, c_int};

/// Loads a library for good, as its threads and exit handlers may outlive any context.
pub(crate) fn load(name: impl AsRef<OsStr>) -> Result<libloading::Library, libloading::Error> {
    open(name.as_ref(), libc::RTLD_NODELETE)
}

/// A library that is loaded already, which stays so until the result is dropped.
#[cold]
pub(crate) fn find(name: impl AsRef<OsStr>) -> Option<libloading::Library> {
    open(name.as_ref(), libc::RTLD_NOLOAD).ok()
}

fn open(name: &OsStr, flags: c_int) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the initialisers of UCX, CUDA and NCCL may run at any time. NOLOAD runs none.
    unsafe { Library::open(Some(name), RTLD_LAZY | flags) }.map(Into::into)
}
