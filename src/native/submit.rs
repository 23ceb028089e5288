//! Calls with a timeout, between two ranks or on a CUDA stream, whose failures come in words.

use super::{Collective, Group, Job, Kind};
use crate::cuda::ClientStream;
use crate::error::{Result, ensure, error};
use crate::profile::Profile;
use crate::runtime::{ActiveSet, Ee, Options, Request};
use crate::topo::Rank;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

/// How a call runs, apart from what it does.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// Counts from the post.
    pub timeout: Option<Duration>,
    /// The caller will do nothing but wait for it.
    pub urgent: bool,
    /// Makes a broadcast a message from its root, between this rank and one other.
    pub envelope: Option<Envelope>,
    /// Orders it on a stream. Without one, its buffers are host memory.
    pub stream: Option<&'a Stream>,
}

/// Messages with the same sender, receiver and tag match in order, and apart from all other calls.
#[derive(Clone, Copy)]
pub struct Envelope {
    /// The other rank.
    pub peer: u32,
    /// On a stream, only tag 0 avoids the way through the host.
    pub tag: u32,
}

/// A CUDA stream of the client's.
pub struct Stream(Ee);

impl Stream {
    /// The first for a GPU loads every kernel, which may wait for the device.
    ///
    /// # Safety
    ///
    /// `handle` is live now and at each call on it, or is a default stream of the current context.
    pub unsafe fn new(job: &Job, handle: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(Ee::Stream(Arc::new(unsafe { ClientStream::new(&job.context.gpus, handle) }?))))
    }
}

impl Group {
    /// Starts a call. One that is refused takes no place in the group's order. On a stream, all its
    /// work is enqueued on return, and the group's first such call waits for the other ranks.
    ///
    /// # Safety
    ///
    /// The call's lengths are those that its kind asks for, and its buffers are valid until the
    /// result has [finished](Submitted::try_finish). The job never [runs](Self::run) or
    /// [posts](Self::post) a call, as those take a cached request to have no timeout.
    pub unsafe fn submit(&self, call: &Collective<'_>, terms: Terms<'_>) -> Result<Submitted> {
        let Terms { timeout, urgent, envelope, stream } = terms;
        let is_direct = !call.has_layout() && !call.is_scattered_in_place();
        ensure!(is_direct, NotSupported, "a submitted call is never packed");
        let name = || if call.root == self.me.0 { "send" } else { "recv" };
        let _named =
            envelope.and(self.job.context.profile.as_ref()).map(|_| Profile::calling(name()));
        let (mut call, mut tag) = (*call, None);
        let mut options = Options { timeout, urgent, ..Options::default() };
        if let Some(envelope) = envelope {
            ensure!(call.kind == Kind::Bcast, InvalidParam, "only a bcast takes an envelope");
            let (pair, root, full_tag) = self.address(envelope, Rank(call.root))?;
            (options.active_set, call.root, tag) = (Some(pair), root.0, Some(full_tag));
        }
        let is_cacheable = envelope.is_none() && stream.is_none();
        // SAFETY: the caller's promise, and the request is live until it is finalized.
        unsafe {
            let (context, print) = (&self.job.context, call.fingerprint(self.key));
            let arrays_hold = |held: &[_]| call.arrays().eq(held.iter().copied());
            let cached = is_cacheable
                .then(|| Request::init_from_cache(context, &options, print, arrays_hold));
            let made = match cached.flatten() {
                Some(request) => request,
                None => {
                    let located = self.locate(&call)?;
                    Request::init(self.team(), &options, |into, key| {
                        let staging = self.decode(&call, located, into, key)?;
                        into.tag = tag;
                        into.may_stream = stream.is_some() && envelope.is_none_or(|it| it.tag == 0);
                        if !is_cacheable {
                            key.clear();
                        }
                        Ok(staging)
                    })?
                }
            };
            let request = made.as_ref();
            if context.settings.traces(self.me) {
                let length = format_args!(": {} bytes", call.longer_side());
                self.team().trace(call.kind, length, stream.is_some(), request);
            }
            let posted = match stream {
                Some(Stream(ee)) => request.post_on(ee).map(drop),
                None => request.post(),
            };
            posted.inspect_err(|_| _ = request.finalize())?;
            Ok(Submitted(Some(made)))
        }
    }

    /// Whether the message that a receive with this envelope would get has begun to arrive.
    pub fn probe(&self, envelope: Envelope) -> Result<bool> {
        let (.., tag) = self.address(envelope, Rank(envelope.peer))?;
        self.team().probe(Rank(envelope.peer), tag)
    }

    /// A message's pair of ranks, its sender's rank in that, and the tag of its direction.
    fn address(&self, to: Envelope, sender: Rank) -> Result<(ActiveSet, Rank, u64)> {
        let Envelope { peer, tag } = to;
        let is_other = peer < self.size && peer != self.me.0;
        ensure!(is_other, InvalidParam, "{peer} is no other rank of a group of {}", self.size);
        let pair = ActiveSet::pair(self.me, Rank(peer));
        let root = pair.rank_of(sender);
        let root = root.ok_or_else(|| error!(InvalidParam, "the sender is not of the pair"))?;
        Ok((pair, root, u64::from(tag) | u64::from(root.0) << 32))
    }
}

/// A call that has started. Dropping it before it has finished leaks it.
pub struct Submitted(Option<NonNull<Request>>);

// SAFETY: as for its job.
unsafe impl Send for Submitted {}

impl Submitted {
    fn request(&self) -> Option<&Request> {
        // SAFETY: it is live until `try_finish` forgets it.
        self.0.map(|request| unsafe { request.as_ref() })
    }

    /// Gives the result, once, when the library has let go of the buffers.
    pub fn try_finish(&mut self) -> Option<Result<()>> {
        let result = self.request()?.try_conclude()?;
        self.0 = None;
        Some(result)
    }

    /// The ranks that it waits for just now, in words.
    pub fn awaited(&self) -> Option<String> {
        self.request()?.awaited()
    }

    /// Fails it, here and on the ranks that wait for it. It still has to finish.
    pub fn give_up(&self, why: &str) {
        _ = self.request().map(|request| request.give_up(error!(NoMessage, "{why}")));
    }
}
