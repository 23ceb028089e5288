//! `libucc_mpi.so`: a PMPI layer that serves the collectives of whichever MPI the process loads.
//!
//! Its one rule: whether a call is served depends only on what all its ranks share. That is the
//! communicator, the collective and the operation, and never a datatype's layout or an address.
//!
//! | Module | Job |
//! |---|---|
//! | `exports`, `interpose` | The symbols that stand before the MPI's own, and the way on to those |
//! | `serve`, `nonblocking`, `memory` | What they do |
//! | `call`, `repeat`, `decode`, `narrow` | A call's arguments: as given, as a key, in bytes, and for an MPI without large counts |
//! | `layer`, `roll_call`, `oob`, `summary` | Start-up and shutdown |
//! | `network` | The way to other nodes |
//! | `communicator`, `datatype`, `contents` | What is kept in the attributes of the MPI's objects |
//! | `library`, `abi` | The MPI's functions and constants |

mod abi;
mod call;
mod communicator;
mod contents;
mod datatype;
mod decode;
mod exports;
mod interpose;
mod layer;
mod library;
mod memory;
mod narrow;
mod network;
mod nonblocking;
mod oob;
mod repeat;
mod roll_call;
mod serve;
mod summary;

#[global_allocator]
static ALLOCATOR: ucc::native::Allocator = ucc::native::Allocator;

/// Why a call is left to the MPI, for the summary.
type Reason = &'static str;
