//! Whether the process may hold memory of a GPU that we do not serve.

use std::ffi::{CStr, c_int, c_void};

/// The runtimes of ROCm and Level Zero, of any version.
const LIBRARIES: [&str; 4] =
    ["libamdhip64.so", "libhsa-runtime64.so", "libze_loader.so", "libze_intel_gpu.so"];

pub(super) fn are_loaded() -> bool {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record, whose name is terminated.
        let path = unsafe { CStr::from_ptr((*info).dlpi_name) }.to_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        LIBRARIES.iter().any(|library| name.starts_with(library.as_bytes())).into()
    }
    // SAFETY: the callback only reads the records.
    unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::null_mut()) != 0 }
}
