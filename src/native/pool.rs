//! Bounce buffers on the host. They are shared memory where that can be had, so that a peer unpacks
//! a message straight from where its sender has packed it.

use super::{allocate_shared, free_shared};
use crate::engine::{AlignedBuffer, Lease};
use crate::error::Result;
use std::cell::RefCell;
use std::ptr::NonNull;
use std::rc::Rc;

/// The bytes of the buffers that are kept for later calls. Untouched pages cost nothing.
const KEPT: usize = 32 << 20;
/// No buffer is shorter, so that few lengths are in use.
const SHORTEST: usize = 64 << 10;

/// One is free while only the pool refers to it.
#[derive(Default)]
pub(super) struct Pool(RefCell<Vec<Rc<Bounce>>>);

struct Bounce {
    start: NonNull<u8>,
    len: usize,
    /// What holds it if it is not shared.
    private: Option<AlignedBuffer>,
}

impl Pool {
    pub fn lease(&self, bytes: usize) -> Result<Lease> {
        let (mut kept, len) = (self.0.borrow_mut(), bytes.max(SHORTEST).next_power_of_two());
        let free = kept.iter().find(|it| it.len == len && Rc::strong_count(it) == 1);
        let bounce = free.cloned().map_or_else(|| Bounce::new(len).map(Rc::new), Ok)?;
        if free.is_none() && kept.iter().map(|it| it.len).sum::<usize>() + len <= KEPT {
            kept.push(bounce.clone());
        }
        Ok(Lease::new(bounce.start.expose_provenance().get(), bounce))
    }
}

impl Bounce {
    fn new(len: usize) -> Result<Self> {
        allocate_shared(len).map(|start| Self { start, len, private: None }).or_else(|_| {
            let mut buffer = AlignedBuffer::default();
            buffer.fit(len)?;
            let start = NonNull::new(buffer.as_ptr()).expect("it was allocated");
            Ok(Self { start, len, private: Some(buffer) })
        })
    }
}

impl Drop for Bounce {
    fn drop(&mut self) {
        if self.private.is_none() {
            _ = free_shared(self.start);
        }
    }
}
