//! Whether the process may hold memory of a GPU that we do not serve.

/// The runtimes of ROCm and Level Zero, of any version.
const LIBRARIES: [&str; 4] =
    ["libamdhip64.so", "libhsa-runtime64.so", "libze_loader.so", "libze_intel_gpu.so"];

pub(super) fn are_loaded() -> bool {
    LIBRARIES.into_iter().find_map(crate::dylib::starting_with).is_some()
}
