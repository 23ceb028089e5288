//! CUDA memory: tells it from host memory, and copies and reduces it on a private stream.
//!
//! CUDA is the client's. We never load the driver, initialise it or create a context: all is set up
//! on first use, in the context of the buffer at hand, and no thread needs a current one.

mod context;
pub mod device_loops;
mod driver;
mod gpu;
mod ipc;
mod kernel;
mod pointer;
mod pool;
mod stream;
mod stream_wait;

pub(crate) use context::CudaContext;
pub(crate) use gpu::Gpus;
pub(crate) use pointer::{DeviceLocation, is_heap_or_stack, is_loaded, locate};
pub(crate) use stream::{CudaEvent, Stream};
pub(crate) use stream_wait::{ClientStream, StreamWait, any_stream_waits};
