//! Opens shared libraries at run time. A copy that the process has loaded is shared.

use libc::dl_phdr_info;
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

/// The first thing that `visit` finds in the program or one of its libraries.
pub(crate) fn find_map<T>(mut visit: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    unsafe extern "C" fn call(object: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record, and `visit` is the one below.
        unsafe { (*visit.cast::<Visit<'_>>())(&*object) }.into()
    }
    let mut found = None;
    let mut stops: Visit<'_> = &mut |object| visit(object).map(|it| found = Some(it)).is_some();
    // SAFETY: the callback is given what it expects.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut stops).cast()) };
    found
}

/// The files of all loaded libraries, in the order in which they were loaded.
pub fn all_loaded() -> Vec<PathBuf> {
    let mut all = Vec::new();
    find_map(|object| {
        // SAFETY: the loader names every object. The name of the program itself is empty.
        let name = unsafe { CStr::from_ptr(object.dlpi_name) }.to_bytes();
        all.extend((!name.is_empty()).then(|| OsStr::from_bytes(name).into()));
        None::<()>
    });
    all
}

/// The first of those whose file name starts with `prefix`.
pub(crate) fn starting_with(prefix: &str) -> Option<PathBuf> {
    let is_it = |name: &OsStr| name.as_bytes().starts_with(prefix.as_bytes());
    all_loaded().into_iter().find(|path| path.file_name().is_some_and(is_it))
}

fn open(name: &OsStr, flags: c_int) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the initialisers of UCX, CUDA and NCCL may run at any time. NOLOAD runs none.
    unsafe { Library::open(Some(name), RTLD_LAZY | flags) }.map(Into::into)
}
