//! A job's summary and its trace. Ranks note when each call starts and ends, and one *collector*
//! compares those times, which tells who waited for whom.
//!
//! ```text
//!  post, end --> Backlog ---> its sender thread == Unix socket or TCP ==> Collector --> Analysis
//!                    |                                                        ^           |    |
//!                    +--> Journal, in shared memory ---- if the rank dies ----+     summary    trace
//! ```
//!
//! The collector is a thread of the launcher's wrapper, which outlives the ranks, or else of the
//! first rank. No call waits for it, and none of this uses the job's own transports.
//!
//! Not part of the crate's promised surface.

mod address;
mod clock;
mod collector;
mod journal;
mod rank;
pub(crate) mod rank_set;
mod wire;

pub use address::Reach;
pub use collector::{Collector, Outputs};
pub use rank::Profile;
pub(crate) use rank::{Place, Post};
