// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

// Only macros, which may be defined twice: no guard is needed.

/// Two version numbers as one, to compare with `UCC_API_VERSION`.
#define UCC_VERSION(major, minor) \
    (((major) << UCC_VERSION_MAJOR_SHIFT) | ((minor) << UCC_VERSION_MINOR_SHIFT))

#define UCC_VERSION_STRING "1.9.0"

#define UCC_GIT_REVISION "ucc-rs"

/// Where the major version lies in `UCC_API_VERSION`.
#define UCC_VERSION_MAJOR_SHIFT 24

/// Where the minor version lies in `UCC_API_VERSION`.
#define UCC_VERSION_MINOR_SHIFT 16

/// The major version of the API.
#define UCC_API_MAJOR 1

/// The minor version of the API.
#define UCC_API_MINOR 9

/// Both versions in one number, to compare with `UCC_VERSION(major, minor)`.
#define UCC_API_VERSION ((UCC_API_MAJOR << UCC_VERSION_MAJOR_SHIFT) | (UCC_API_MINOR << UCC_VERSION_MINOR_SHIFT))
