//! The version of the API: the constants of `ucc_version.h`.

use core::ffi::c_uint;

/// Where the major version lies in `UCC_API_VERSION`.
pub const UCC_VERSION_MAJOR_SHIFT: c_uint = 24;
/// Where the minor version lies in `UCC_API_VERSION`.
pub const UCC_VERSION_MINOR_SHIFT: c_uint = 16;
/// The major version of the API.
pub const UCC_API_MAJOR: c_uint = 1;
/// The minor version of the API.
pub const UCC_API_MINOR: c_uint = 9;
/// Both versions in one number, to compare with `UCC_VERSION(major, minor)`.
pub const UCC_API_VERSION: c_uint =
    (UCC_API_MAJOR << UCC_VERSION_MAJOR_SHIFT) | (UCC_API_MINOR << UCC_VERSION_MINOR_SHIFT);
/// The release of UCC whose API this is.
pub const UCC_VERSION_STRING: &str = "1.9.0";
/// Which implementation this is.
pub const UCC_GIT_REVISION: &str = "ucc-rs";
