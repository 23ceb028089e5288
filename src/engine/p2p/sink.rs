//! What a receive does with the fragments of its message.

use crate::reduce::{Cpu, Reducer};

#[derive(Clone, Copy)]
pub(in crate::engine) struct Sink {
    /// Where the next fragment goes.
    pub into: *mut u8,
    pub op: SinkOp,
    /// Whether the result should bypass the cache.
    pub non_temporal: bool,
}

#[derive(Clone, Copy)]
pub(in crate::engine) enum SinkOp {
    Copy,
    /// Combines it with the local operand, which is `into` itself or disjoint from it.
    Reduce {
        reducer: Reducer,
        own: *const u8,
        own_is_left: bool,
    },
    /// Copies it to a bounce buffer, on its way to a device that may do better with its handle.
    Stage,
    /// It was read in place, and its fragments only prove that this was in time.
    Discard,
}

impl Sink {
    pub const DISCARD: Self =
        Self { into: core::ptr::null_mut(), op: SinkOp::Discard, non_temporal: false };

    /// Copies or reduces a fragment.
    ///
    /// # Safety
    ///
    /// The fragment is readable and lies apart from the sink's memory, which has room for it.
    #[inline(always)]
    pub unsafe fn consume(&self, cpu: Cpu, fragment: *const [u8]) {
        let (into, data, len) = (self.into, fragment.cast::<u8>(), fragment.len());
        // SAFETY: as the caller says, and fragments hold whole elements.
        unsafe {
            match self.op {
                SinkOp::Reduce { reducer, own, own_is_left } => {
                    let (left, right) = if own_is_left { (own, data) } else { (data, own) };
                    // An operand's lines are in the cache already, so bypassing it gains nothing.
                    if self.non_temporal && own != into {
                        reducer.combine_non_temporal(into, left, right, len);
                    } else {
                        reducer.combine(into, left, right, len);
                    }
                }
                SinkOp::Discard => {}
                _ if self.non_temporal => cpu.copy_non_temporal(into, data, len),
                _ => cpu.copy(into, data, len),
            }
        }
    }

    /// Moves past a fragment that it has consumed.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.into = self.into.wrapping_add(len);
        if let SinkOp::Reduce { own, .. } = &mut self.op {
            *own = own.wrapping_add(len);
        }
    }

    /// Whether the message may as well be written to `into` by others.
    pub fn copies(&self) -> bool {
        matches!(self.op, SinkOp::Copy | SinkOp::Stage)
    }
}
