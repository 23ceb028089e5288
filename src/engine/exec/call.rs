//! A collective call with its addresses, and how its elements combine.

use super::staging::DeviceBuffers;
use crate::algos::Shape;
use crate::engine::p2p::SinkOp;
use crate::error::{Result, error};
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use alloc::boxed::Box;
use alloc::rc::Rc;

/// A reduction that the client defines.
pub(crate) trait Combine {
    /// Stores `left` combined with `right` in `into`, which may be either of them.
    ///
    /// # Safety
    ///
    /// All three hold `bytes`, in whole and aligned elements.
    unsafe fn combine(
        &self,
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        bytes: usize,
    ) -> Result<()>;
}

#[derive(Clone, Default)]
pub(crate) enum Reduction {
    #[default]
    None,
    Builtin(Reducer, Datatype, Op),
    Custom(Rc<dyn Combine>),
}

impl Reduction {
    /// What a receive does that reduces its message with the operand at `own`.
    #[inline(always)]
    pub(super) fn on_arrival(&self, own: *const u8, own_is_left: bool) -> SinkOp {
        let &Self::Builtin(reducer, ..) = self else {
            unreachable!("a custom reduction is a step of its own")
        };
        SinkOp::Reduce { reducer, own, own_is_left }
    }

    /// The datatype and the operation, if it is of a predefined type.
    pub fn arithmetic(&self) -> Option<(Datatype, Op)> {
        let &Self::Builtin(_, datatype, op) = self else { return None };
        Some((datatype, op))
    }
}

#[derive(Default)]
pub(crate) struct Call {
    pub shape: Shape,
    pub src: *const u8,
    pub dst: *mut u8,
    pub reduction: Reduction,
    /// Matches the call with those of the other ranks, instead of the init order.
    pub tag: Option<u64>,
    /// Set if a buffer is on a device.
    pub device: Option<Box<DeviceBuffers>>,
    /// Whether the ranks may [agree](super::Executor::start_agreement) to have it served otherwise.
    pub may_offload: bool,
    /// Whether it is on CUDA memory, by its buffers or its client's word, and is matched in order.
    pub may_stream: bool,
}

impl Call {
    /// Makes this a reduction of a predefined type, if the operation means something for it.
    #[inline(always)]
    pub fn reduce_with(&mut self, cpu: Cpu, datatype: Datatype, op: Op) -> Result<()> {
        let reducer = Reducer::new(cpu, datatype, op).ok_or_else(|| {
            error!(NotSupported, "{} is not defined on {}", op.name(), datatype.name())
        })?;
        self.shape.finish = reducer.needs_finish();
        self.reduction = Reduction::Builtin(reducer, datatype, op);
        Ok(())
    }
}
