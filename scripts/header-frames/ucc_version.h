// Only macros, which may be defined twice: no guard is needed.

/// Two version numbers as one, to compare with `UCC_API_VERSION`.
#define UCC_VERSION(major, minor) \
    (((major) << UCC_VERSION_MAJOR_SHIFT) | ((minor) << UCC_VERSION_MINOR_SHIFT))

@cbindgen abi/version
