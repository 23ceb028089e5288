//! The ranks' first exchange, which must also end if some of them have not loaded the layer.
//!
//! Those never take part, so it is a non-blocking call with a time limit. After that, each rank
//! greets its two neighbours, and names the one that does not greet it.

use crate::abi::*;
use crate::library::{Mpi, Status, anywhere};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};
use ucc::native::log_error;

/// Tells our exchange from a program's own call, with which it may be matched.
const MARK: u64 = u64::from_le_bytes(*b"ucc-rs 1");
/// The greatest tag that every MPI has.
const GREETING: c_int = 32767;
/// How much later than this rank a neighbour may give up.
const GRACE: Duration = Duration::from_secs(2);

/// Says of each fact whether it holds on all ranks, or ends the job.
///
/// # Safety
///
/// All ranks of the world that have the layer call this, within `MPI_Init`.
pub unsafe fn all_agree<const N: usize>(
    mpi: &Mpi,
    facts: [bool; N],
    limit: Option<Duration>,
) -> [bool; N] {
    let bits = facts.iter().rev().fold(0, |bits, &fact| bits << 1 | u64::from(fact));
    let (mine, mut all, mut request) = ([MARK, !MARK, bits], [0u64; 3], Handle(0));
    let [world, words, and] = [MPI_COMM_WORLD, MPI_UINT64_T, MPI_BAND].map(|it| mpi.handle(it));
    // SAFETY: as the caller says. The arrays outlive the request, or else the process.
    unsafe {
        (mpi.Iallreduce)(
            mine.as_ptr().cast(),
            all.as_mut_ptr().cast(),
            3,
            words,
            and,
            world,
            &mut request,
        );
        let has_ended = |flag: &mut c_int| (mpi.Test)(&mut request, flag, &mut Status::default());
        if !happens_within(limit, has_ended) || all[..2] != mine[..2] {
            give_up(mpi, world);
        }
    }
    std::array::from_fn(|index| all[2] >> index & 1 != 0)
}

/// Calls `test` until it sets its flag.
fn happens_within(limit: Option<Duration>, mut test: impl FnMut(&mut c_int) -> c_int) -> bool {
    let (start, mut flag) = (Instant::now(), 0);
    loop {
        test(&mut flag);
        if flag != 0 || limit.is_some_and(|limit| start.elapsed() > limit) {
            return flag != 0;
        }
        std::thread::yield_now();
    }
}

/// # Safety
///
/// The MPI may be called.
unsafe fn give_up(mpi: &Mpi, world: Handle) -> ! {
    let layer = ucc::dylib::holding((give_up as *const ()).addr()).unwrap_or_default().0;
    // SAFETY: as the caller says. The greetings are empty, and the job ends with them under way.
    unsafe {
        let (rank, size) = mpi.place_in(world);
        let mut neighbours = vec![(rank + size - 1) % size, (rank + 1) % size];
        neighbours.dedup();
        for &to in &neighbours {
            (mpi.Isend)(
                null(),
                0,
                mpi.handle(MPI_BYTE),
                to.cast_signed(),
                GREETING,
                world,
                &mut Handle(0),
            );
        }
        neighbours.retain(|&from| {
            let greets = |flag: &mut c_int| {
                (mpi.Iprobe)(from.cast_signed(), GREETING, world, flag, &mut Status::default())
            };
            !happens_within(Some(GRACE), greets)
        });
        for &silent in &neighbours {
            let host = host_of(silent).map(|host| format!(" on {host}")).unwrap_or_default();
            log_error(format_args!(
                "rank {silent}{host} has not loaded {}: every host needs that file, and every rank the \
                 preload. If the rank is only slow to start, raise UCC_MPI_INIT_TIMEOUT",
                layer.display()
            ));
        }
        if neighbours.is_empty() {
            // Another rank knows more, and should get to say it.
            happens_within(Some(3 * GRACE), |_| {
                (mpi.Iprobe)(0, 0, world, &mut 0, &mut Status::default())
            });
            log_error(format_args!("not all ranks have loaded {} in time", layer.display()));
        }
        (mpi.Abort)(world, 1);
    }
    std::process::abort()
}

/// MPI cannot tell another rank's host, but a launcher that speaks PMIx can.
fn host_of(rank: u32) -> Option<String> {
    #[repr(C)]
    struct Process {
        namespace: [u8; 256],
        rank: u32,
    }
    #[repr(C)]
    struct Value {
        kind: u16,
        text: *const c_char,
    }
    const STRING: u16 = 3;
    type Get = unsafe extern "C" fn(
        &Process,
        *const c_char,
        *const c_void,
        usize,
        &mut *mut Value,
    ) -> c_int;

    let (mut process, mut value) = (Process { namespace: [0; 256], rank }, null_mut());
    let namespace = std::env::var("PMIX_NAMESPACE").ok()?;
    process.namespace[..255].get_mut(..namespace.len())?.copy_from_slice(namespace.as_bytes());
    // SAFETY: these are the types of the PMIx standard, and the value is read as its kind says.
    unsafe {
        let status =
            anywhere::<Get>("PMIx_Get")?(&process, c"pmix.hname".as_ptr(), null(), 0, &mut value);
        let value =
            value.as_ref().filter(|it| status == 0 && it.kind == STRING && !it.text.is_null())?;
        Some(CStr::from_ptr(value.text).to_string_lossy().into_owned())
    }
}
