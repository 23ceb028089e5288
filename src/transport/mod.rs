//! The transport layer.
