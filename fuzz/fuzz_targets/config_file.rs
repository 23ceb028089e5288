//! Any bytes, read as a configuration file.

#![no_main]

use std::ffi::CString;
use std::ptr::{null, null_mut};
use ucc::ffi::{ucc_lib_config_read, ucc_lib_config_release};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("ucc-fuzz-{}.conf", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let (name, mut config) = (CString::new(path.to_str().unwrap()).unwrap(), null_mut());
    // SAFETY: the name ends in a zero byte, and only a handle that was made is released.
    unsafe {
        if ucc_lib_config_read(null(), name.as_ptr(), &raw mut config) as i32 == 0 {
            ucc_lib_config_release(config);
        }
    }
    std::fs::remove_file(path).unwrap();
});
