//! Any text, set as a TUNE string.

#![no_main]

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use ucc::ffi::{
    ucc_lib_config_h, ucc_lib_config_modify, ucc_lib_config_read, ucc_lib_config_release,
};

fn accepts(text: &CStr) -> bool {
    let mut config: ucc_lib_config_h = null_mut();
    // SAFETY: the strings end in a zero byte, and the handle lives from its read to its release.
    unsafe {
        assert_eq!(ucc_lib_config_read(null(), null(), &raw mut config) as i32, 0);
        let status = ucc_lib_config_modify(config, c"TL_UCP_TUNE".as_ptr(), text.as_ptr());
        ucc_lib_config_release(config);
        status as i32 == 0
    }
}

libfuzzer_sys::fuzz_target!(
    init: assert!(accepts(c"bcast:@0") && !accepts(c"bcast:@"), "the parser is not reached"),
    |bytes: &[u8]| {
        if let Ok(text) = CString::new(bytes) {
            accepts(&text);
        }
    }
);
