//! Another Rust library, with its own copy of the standard one.

/// Allocates, unwinds, and returns 42.
#[no_mangle]
pub extern "C" fn other_answer() -> i32 {
    let thrown = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(42)));
    *thrown.unwrap_err().downcast().unwrap()
}
