//! Transports move packets between peers, and know no collective's algorithm.

pub(crate) mod shm;
