//! Statuses in words. Programs match on these strings, so they are libucc's.

use core::cell::Cell;
use core::ffi::{c_char, c_int};
use std::io::Write;

use super::abi::*;

/// Describes a status. The text for an unknown one lasts until this thread's next call.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_status_string(status: Raw<ucc_status_t>) -> *const c_char {
    let text = match status.get() {
        Some(UCC_OK) => c"Success",
        Some(UCC_INPROGRESS) => c"Operation in progress",
        Some(UCC_OPERATION_INITIALIZED) => c"Operation initialized",
        Some(UCC_ERR_NOT_SUPPORTED) => c"Operation is not supported",
        Some(UCC_ERR_NOT_IMPLEMENTED) => c"Not implemented",
        Some(UCC_ERR_INVALID_PARAM) => c"Invalid parameter",
        Some(UCC_ERR_NO_MEMORY) => c"Out of memory",
        Some(UCC_ERR_NO_RESOURCE) => c"Resources are not available for the operation",
        Some(UCC_ERR_NO_MESSAGE) => c"Unhandled error",
        Some(UCC_ERR_NOT_FOUND) => c"Not found",
        Some(UCC_ERR_TIMED_OUT) => c"Timeout expired",
        Some(UCC_ERR_IO_ERROR | UCC_ERR_LAST) | None => return unknown(status.int()),
    };
    text.as_ptr()
}

fn unknown(code: c_int) -> *const c_char {
    const ROOM: usize = "Unknown error -2147483648\0".len();
    thread_local!(static TEXT: Cell<[u8; ROOM]> = const { Cell::new([0; ROOM]) });

    let mut text = [0; ROOM];
    write!(&mut text[..], "Unknown error {code}").expect("there is room for any code");
    TEXT.set(text);
    TEXT.with(|text| text.as_ptr().cast_const().cast())
}

#[cfg(test)]
mod tests {
    use core::ffi::CStr;

    use super::*;

    #[test]
    fn any_integer_has_a_text() {
        for (code, expected) in [
            (-8, c"Timeout expired"),
            (c_int::MIN, c"Unknown error -2147483648"),
            (3, c"Unknown error 3"),
        ] {
            // SAFETY: the text lasts until the next call.
            assert_eq!(unsafe { CStr::from_ptr(ucc_status_string(Raw::from_int(code))) }, expected);
        }
    }
}
