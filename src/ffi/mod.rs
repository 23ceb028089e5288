//! The C API of UCC 1.9: its types, constants and functions under their C names.
//!
//! Each function turns raw arguments into checked Rust values, inside a guard that lets no panic
//! out. A NULL where a function needs a pointer is an error, not a breach of its safety contract.
//! An enum that comes from C is a [`Raw`], as it may hold any integer.

mod abi;
mod collective;
mod config;
mod context;
mod datatype;
mod decode;
mod ee;
mod fallback;
mod generic;
mod guard;
mod handle;
mod library;
mod mem_map;
mod members;
mod memory;
mod mpi_library;
mod one_sided;
mod oob;
mod packed;
mod plan;
mod run;
mod status;
mod team;
mod version;
mod wait_hook;

use guard::{enumerator, free, guard, guard_status, non_null};
use handle::object;

pub use abi::*;
pub use collective::*;
pub use config::*;
pub use context::*;
pub use datatype::*;
pub use ee::*;
pub use library::*;
pub use mem_map::*;
pub use memory::*;
pub use plan::*;
pub use run::*;
pub use status::*;
pub use team::*;
pub use version::*;
pub use wait_hook::*;
