//! The version of the API that this library provides.

use core::ffi::{c_char, c_uint};

use super::abi::*;

/// Gives the version of the API that the loaded library provides. NULL pointers are skipped.
///
/// # Safety
/// Each pointer is NULL or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_get_version(
    major_version: *mut c_uint,
    minor_version: *mut c_uint,
    release_number: *mut c_uint,
) {
    let parts =
        [(major_version, UCC_API_MAJOR), (minor_version, UCC_API_MINOR), (release_number, 0)];
    for (out, part) in parts {
        if !out.is_null() {
            // SAFETY: the caller promises that it is writable.
            unsafe { out.write(part) };
        }
    }
}

/// The same version as `ucc_get_version`, as a string that is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_get_version_string() -> *const c_char {
    c"1.9.0".as_ptr()
}

#[cfg(test)]
mod tests {
    use core::ffi::CStr;
    use core::ptr::null_mut;

    use super::*;

    #[test]
    fn every_form_of_the_version_agrees() {
        let (mut major, mut minor, mut release) = (9, 9, 9);
        // SAFETY: the pointers are NULL or to locals, and the string is static.
        let text = unsafe {
            ucc_get_version(null_mut(), null_mut(), null_mut());
            ucc_get_version(&mut major, &mut minor, &mut release);
            CStr::from_ptr(ucc_get_version_string())
        };
        assert_eq!(format!("{major}.{minor}.{release}"), UCC_VERSION_STRING);
        assert_eq!(text.to_str(), Ok(UCC_VERSION_STRING));
    }
}
