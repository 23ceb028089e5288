//! CUDA memory: tells it from host memory, and copies and reduces it on a private stream.
//!
//! CUDA is the client's. We never load the driver, initialise it or create a context: all is set up
//! on first use, in the context of the buffer at hand, and no thread needs a current one.

mod context;
pub mod device_loops;
mod driver;
mod gate;
mod gpu;
mod ipc;
mod kernel;
mod pointer;
mod pool;
mod stream;

pub(crate) use context::Context;
pub(crate) use gate::{ClientStream, Gate, holds_a_stream};
pub(crate) use gpu::Gpus;
pub(crate) use pointer::{Location, is_heap_or_stack, is_loaded, locate};
pub(crate) use stream::{Event, Stream};
