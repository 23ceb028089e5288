//! The client's out-of-band allgather, as a future.
//!
//! Set-up takes several exchanges and must not wait, so it is written as `async` functions that
//! the client's test calls poll. Nothing here holds a lock: an exchange may re-enter the library.

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::transport::PointToPoint;
use std::ffi::c_void;
use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use zerocopy::IntoBytes;

/// How the ranks of a context or a team find each other.
pub trait Oob {
    /// This rank's number, from 0.
    fn rank(&self) -> u32;

    /// How many ranks there are.
    fn size(&self) -> u32;

    /// Starts an allgather, and gives its request.
    ///
    /// # Safety
    ///
    /// `mine` holds `len` bytes and `all` that many for each rank, until the request has ended.
    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void>;

    /// Whether the allgather has ended.
    ///
    /// # Safety
    ///
    /// `request` is from `post`, and has neither ended nor been freed.
    unsafe fn test(&self, request: *mut c_void) -> Result<bool>;

    /// Releases a request.
    ///
    /// # Safety
    ///
    /// `request` is from `post`, and is not used again.
    unsafe fn free(&self, request: *mut c_void) -> Result<()>;

    /// A network of the client's own, which then serves in place of UCX. All ranks give one, or
    /// none does. It is dropped with the context, or at once if all ranks share memory.
    fn network(&self) -> Option<Box<dyn PointToPoint>> {
        None
    }
}

struct Exchange<'a> {
    oob: &'a dyn Oob,
    request: Option<*mut c_void>,
    /// The words of all ranks, and then this one's.
    words: Vec<u64>,
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request {
            // Abandoned under way: the client cannot cancel it, and may yet write to the words.
            std::mem::take(&mut self.words).leak();
            // SAFETY: the request was posted, and has not been freed.
            drop(unsafe { self.oob.free(request) });
        }
    }
}

/// Gives the words of all ranks, in rank order. All pass equally many.
pub(super) async fn allgather(oob: &dyn Oob, mine: &[u64]) -> Result<Vec<u64>> {
    let (mut words, len) = (Vec::new(), mine.len() * oob.size() as usize);
    // It may come from the reserve: the other ranks are waiting.
    let has_room = words.try_reserve_exact(len + mine.len()).is_ok();
    ensure!(has_room, NoMemory, "no memory for an exchange of {} bytes", len * size_of::<u64>());
    words.resize(len, 0);
    words.extend(mine);
    let mut exchange = Exchange { oob, request: None, words };
    let start = exchange.words.as_mut_ptr();
    // SAFETY: the words stay where they are until the request has ended, or else for ever.
    let request = unsafe { oob.post(start.add(len).cast(), start.cast(), size_of_val(mine)) }?;
    exchange.request = Some(request);
    // SAFETY: the wait ends at the first answer other than "not yet".
    let tested = until(|| unsafe { oob.test(request) }).await;
    exchange.request = None;
    // SAFETY: the request has ended, and is forgotten.
    let freed = unsafe { oob.free(request) };
    tested.and(freed)?;
    exchange.words.truncate(len);
    Ok(std::mem::take(&mut exchange.words))
}

/// The last exchange of a set-up in which all ranks have learnt that `culprit` has failed. Gives a
/// rank's `own` failure, after its name, or else the culprit's.
pub(super) async fn share_failure(
    oob: &dyn Oob,
    culprit: usize,
    own: Option<(String, Error)>,
) -> Error {
    /// The kind, and then the start of the text.
    const WORDS: usize = 64;
    let named = |(name, why): (_, Error)| match oob.size() {
        1 => why,
        _ => why.within(format_args!("on {name}")),
    };
    let (own, mut words) = (own.map(named), [0; WORDS]);
    if let Some(why) = &own {
        words[0] = why.kind() as u64;
        words[1..]
            .as_mut_bytes()
            .iter_mut()
            .zip(why.to_string().bytes())
            .for_each(|(to, it)| *to = it);
    }
    match (allgather(oob, &words).await, own) {
        (_, Some(why)) | (Err(why), _) => why,
        (Ok(all), None) => {
            let theirs = &all[culprit * WORDS..][..WORDS];
            let text = String::from_utf8_lossy(theirs[1..].as_bytes());
            let text = text.trim_end_matches('\0');
            Error::new(ErrorKind::from_code(theirs[0] as i32), format_args!("{text}"))
        }
    }
}

/// Waits for `done` to say so, or to fail.
pub(super) async fn until(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    poll_fn(|_| match done() {
        Ok(false) => Poll::Pending,
        ended => Poll::Ready(ended.map(drop)),
    })
    .await
}

pub(super) fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub(super) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        match poll(future.as_mut()) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::yield_now(),
        }
    }
}

/// The OOB of a job of one.
pub(super) struct Alone;

impl Oob for Alone {
    fn rank(&self) -> u32 {
        0
    }

    fn size(&self) -> u32 {
        1
    }

    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void> {
        // SAFETY: both hold `len` bytes.
        unsafe { all.copy_from(mine, len) };
        Ok(std::ptr::null_mut())
    }

    unsafe fn test(&self, _request: *mut c_void) -> Result<bool> {
        Ok(true)
    }

    unsafe fn free(&self, _request: *mut c_void) -> Result<()> {
        Ok(())
    }
}
