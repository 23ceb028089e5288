//! Opens shared libraries at run time. A copy that the process has loaded is shared.

use libloading::os::unix::{Library, RTLD_LAZY};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Loads a library for good, as its threads and exit handlers may outlive any context.
pub(crate) fn load(name: impl AsRef<OsStr>) -> Result<libloading::Library, libloading::Error> {
    open(name.as_ref(), libc::RTLD_NODELETE)
}

/// A library that is loaded already, which stays so until the result is dropped.
#[cold]
pub fn find(name: impl AsRef<OsStr>) -> Option<libloading::Library> {
    open(name.as_ref(), libc::RTLD_NOLOAD).ok()
}

/// The file and the base address of the loaded object that holds `address`.
pub fn holding(address: usize) -> Option<(PathBuf, *mut c_void)> {
    // SAFETY: zeroes are a valid `Dl_info`, and any address may be asked about. The name is then
    // null or the loader's own string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(std::ptr::without_provenance(address), &mut info) != 0
            && !info.dli_fname.is_null();
        let name = found.then(|| CStr::from_ptr(info.dli_fname))?;
        Some((OsStr::from_bytes(name.to_bytes()).into(), info.dli_fbase))
    }
}

/// The files of all loaded libraries, in the order in which they were loaded.
pub fn all_loaded() -> Vec<PathBuf> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record with a name, and `all` is the variable below.
        let (name, all) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *all.cast::<Vec<_>>()) };
        all.push(PathBuf::from(OsStr::from_bytes(name.to_bytes())));
        0
    }
    let mut all = Vec::<PathBuf>::new();
    // SAFETY: the callback writes only that variable.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    // The program itself has no name.
    all.retain(|path| !path.as_os_str().is_empty());
    all
}

fn open(name: &OsStr, flags: c_int) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the initialisers of UCX, CUDA and NCCL may run at any time. NOLOAD runs none.
    unsafe { Library::open(Some(name), RTLD_LAZY | flags) }.map(Into::into)
}
