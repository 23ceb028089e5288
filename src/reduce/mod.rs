//! The reduce layer.
