//! Keeps the C API out of the extension's dynamic symbols.
//!
//! A `cdylib` exports its dependencies' `no_mangle` functions. In a process with another libucc, as
//! under Open MPI or PyTorch's ProcessGroupUCC, either library could then get the other's calls.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,--exclude-libs=ALL");
}
