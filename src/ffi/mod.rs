//! The ffi layer.
