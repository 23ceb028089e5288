//! The types and constants of the C API, under their C names.
//!
//! `scripts/headers` turns these files into `include/ucc/api/`, doc comments included. A type with
//! a CamelCase name has no name in C and is written out where it is used. Every struct's `Default`
//! is all zeros. Rust has no two enumerators of equal value: the second is `#[cfg(false)]`, which
//! leaves it to the header, and a constant stands in for it.

#![allow(non_camel_case_types)]

mod collective;
mod context;
mod datatype;
mod def;
mod ee;
mod layout;
mod library;
mod plan;
mod raw;
mod status;
mod team;
mod version;

use core::ffi::{c_char, c_int, c_void};
use raw::{bits, checked, zeroed};
use zerocopy::TryFromBytes;

pub use collective::*;
pub use context::*;
pub use datatype::*;
pub use def::*;
pub use ee::*;
pub use library::*;
pub use plan::*;
pub use raw::{CEnum, Raw, RawStatus};
pub use status::*;
pub use team::*;
pub use version::*;
