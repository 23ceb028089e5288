//! Settings and the log.

pub(crate) mod log;
