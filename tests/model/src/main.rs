//! Runs the shared-memory protocol under loom, and then once more for each of its orderings with
//! that one weakened, which must fail.
//!
//! The library's files are compiled as they are. To them this crate is `std`, whose atomics and
//! cells report to loom.

#![no_std]

extern crate self as std;
#[macro_use]
extern crate std as real;

#[path = "../../../src/transport/shm/handshake.rs"]
mod handshake;
#[path = "../../../src/transport/shm/mailbox.rs"]
#[expect(dead_code, reason = "the doorbell is only a hint")]
mod mailbox;
#[path = "../../../src/transport/shm/outbox.rs"]
#[expect(dead_code, reason = "a model never runs out of slots")]
mod outbox;
#[path = "../../../src/transport/shm/prefetch.rs"]
#[expect(dead_code, reason = "a model sends no short messages")]
mod prefetch;
#[path = "../../../src/transport/shm/revocations.rs"]
mod revocations;

mod memory;
mod models;

use core::{array, hint, mem, ptr};
use memory::{Access, Side};
use real::boxed::Box;
use real::panic;
use real::process::ExitCode;
use real::string::String;

mod cell {
    pub use crate::memory::UnsafeCell;
}

mod sync {
    pub mod atomic {
        pub use crate::memory::{AtomicU32, AtomicU64, fence};
        pub use core::sync::atomic::Ordering;
    }
}

mod engine {
    pub type Header = [u32; 9];
    pub type Generation = core::num::NonZeroU64;
}

/// What goes wrong in some execution of a model.
fn fault(model: fn(), weakened: Option<(Side, Access)>) -> Option<String> {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound = checker.preemption_bound.or(Some(2));
    let run = move || {
        memory::reset(weakened);
        model();
    };
    let panic = panic::catch_unwind(panic::AssertUnwindSafe(|| checker.check(run))).err()?;
    let text = panic.downcast_ref::<String>().map(String::as_str);
    Some(text.or(panic.downcast_ref().copied()).unwrap_or_default().into())
}

fn main() -> ExitCode {
    use {Access::*, Side::*};
    let both_ways = &[(Sender, Store), (Receiver, Load), (Receiver, Store), (Sender, Load)][..];
    let models = [
        ("cells are reused", models::cells_are_reused as fn(), both_ways),
        ("a shared slot is reused", models::a_shared_slot_is_reused, both_ways),
        ("a slot is traded", models::a_slot_is_traded, both_ways),
        ("a pull is revoked", models::a_pull_is_revoked, &[(Sender, Fence), (Receiver, Fence)]),
        ("a sender cooperates", models::a_sender_cooperates, both_ways),
    ];
    let mut passed = true;
    let mut report = |ok: bool, what: core::fmt::Arguments<'_>| {
        println!("{}: {what}", if ok { "ok" } else { "FAILED" });
        passed &= ok;
    };
    // A backtrace would overflow the small stacks of loom's threads.
    panic::set_hook(Box::new(|panic| println!("{panic}")));
    for (name, model, _) in models {
        report(fault(model, None).is_none(), format_args!("{name}"));
    }
    panic::set_hook(Box::new(|_| {}));
    for (name, model, orderings) in models {
        for &weak in orderings {
            let is_race = |why: String| why.contains("Causality") || why.contains("reused buffer");
            let races = fault(model, Some(weak)).is_some_and(is_race);
            report(races, format_args!("{name}: needs {weak:?} ordered"));
        }
    }
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
