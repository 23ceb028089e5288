//! CUDA memory: tells it from host memory, and copies and reduces it on our streams or the client's.
//!
//! CUDA is the client's. We never load the driver, initialise it or create a context: all is set up
//! on first use, in the context of the buffer at hand, and no thread needs a current one.

mod client_stream;
mod command;
mod context;
pub(crate) mod current;
pub mod device_loops;
mod driver;
mod flag;
mod gpu;
mod ipc;
mod kernel;
mod pointer;
mod pool;
mod stream;

pub(crate) use client_stream::{ClientStream, StreamWork, serves_streams};
pub(crate) use command::Command;
pub(crate) use context::{CudaContext, Owned};
pub(crate) use flag::{Flag, Flags, Stop};
pub(crate) use gpu::{Gpu, Gpus};
pub(crate) use ipc::MemoryHandle;
pub(crate) use kernel::{Kernel, Move, OPERANDS};
pub(crate) use pointer::{DeviceLocation, is_heap_or_stack, is_loaded, locate};
pub(crate) use pool::PoolBlock;
