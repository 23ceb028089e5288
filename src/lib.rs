//! Collective communication behind the C API of UCC 1.9.
//!
//! Modules are listed from the C edge down to the core, and import only from those below them.

#![cfg_attr(not(feature = "std"), no_std)]
// The core also holds what only the C library uses. The full build finds what nothing does.
#![cfg_attr(not(feature = "std"), allow(dead_code, unused_imports))]

extern crate alloc;

#[cfg(feature = "std")]
pub mod ffi;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod inspect;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod native;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod planners;

#[cfg(feature = "std")]
mod runtime;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod profile;

#[cfg(feature = "std")]
mod transport;

#[cfg(feature = "std")]
mod cuda;

#[cfg(feature = "std")]
mod config;

mod communicator;

mod engine;

mod algos;

mod topo;

mod reduce;

mod plan;

mod error;

#[cfg(feature = "std")]
mod fenv;

mod hash;

mod memory;

#[cfg(feature = "std")]
mod threads;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod dylib;

// A Rust program that uses the crate chooses its own.
#[cfg(c_library)]
#[global_allocator]
static ALLOCATOR: memory::Allocator = memory::Allocator;

pub use communicator::{Collective, Communicator, Running, Transport};
pub use error::{Error, ErrorKind};
pub use reduce::{Cpu, Datatype, Op};

// For the programs in src/bin; no part of the public interface.
#[cfg(feature = "std")]
#[doc(hidden)]
pub use {cuda::device_loops, reduce::host_loops, runtime::launch_wire};
