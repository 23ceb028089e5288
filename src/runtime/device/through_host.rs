//! A call that the host runs on pinned copies of its device buffers. Its peers see a host call.
//!
//! After a triggered post, the client's stream holds all that the device has to do:
//!
//! ```text
//!   stream   download -- set READY ...... wait for OPEN -- guard -- upload -- set DONE
//!   host                    '-- run the schedule --' set OPEN                    '-- status
//! ```

use super::program::packing;
use super::stop::{Issue, request_stop, stop};
use super::vote;
use crate::cuda::{ClientStream, Command, Flags, Gpu, Move, PoolBlock};
use crate::engine::{Device, Memory, Operands};
use crate::error::Result;
use crate::runtime::offload::{Outcome, Run};
use crate::runtime::oob::until;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

struct Copies {
    /// The call as the host runs it.
    call: Operands,
    downloads: Vec<Move>,
    uploads: Vec<Move>,
    blocks: Vec<PoolBlock>,
}

impl Copies {
    fn new(gpu: &Gpu, mut call: Operands) -> Result<Self> {
        let (mut downloads, mut uploads, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
        for (side, runs) in call.runs().into_iter().enumerate() {
            if !call.on_device[side] || runs.is_empty() {
                continue;
            }
            let block = gpu.take(Memory::Pinned, runs.iter().map(Range::len).sum())?;
            let moves = packing(&runs, block.at);
            if side == 0 || call.reads_destination() {
                downloads.extend(&moves);
            }
            if side == 1 {
                uploads.extend(moves.iter().map(|it| Move { into: it.from, from: it.into, ..*it }));
            }
            call.relocate(side, block.at);
            blocks.push(block);
        }
        Ok(Self { call, downloads, uploads, blocks })
    }
}

pub(super) async fn serve_plain(run: &Run, gpu: Arc<Gpu>, call: Operands) -> Result<Outcome> {
    let Copies { call, downloads, uploads, blocks: _blocks } = Copies::new(&gpu, call)?;
    let copy = async |moves: &[Move]| {
        // SAFETY: the buffers and the blocks are valid until the event has passed.
        let enqueued =
            moves.iter().try_for_each(|it| unsafe { gpu.copy(it.into, it.from, it.bytes) });
        let event = (!moves.is_empty()).then(|| gpu.record());
        until(|| event.map_or(Ok(true), |event| gpu.has_passed(event))).await.and(enqueued)
    };
    copy(&downloads).await?;
    // SAFETY: the blocks are held, and the host's buffers are the request's.
    unsafe { run.on_host(&call) }.await?;
    copy(&uploads).await.map(|()| Outcome::Served)
}

/// Where a client's stream waits for the host.
pub(in crate::runtime) struct Gate {
    copies: Copies,
    /// READY, OPEN and DONE.
    flags: Flags<3>,
    /// Whether the host may start before the stream has come to the call: it only fills our copy.
    only_receives: bool,
    pub(super) issue: Issue,
    /// Last, as it keeps the memory of the rest.
    stream: Arc<ClientStream>,
}

impl Gate {
    pub(super) fn new(stream: Arc<ClientStream>, call: Operands) -> Result<Self> {
        let is_on_device = call.is_all_on_device();
        let (copies, flags) = (Copies::new(&stream.gpu, call)?, Flags::new(&stream.gpu)?);
        let only_receives =
            is_on_device && copies.downloads.is_empty() && !copies.uploads.is_empty();
        Ok(Self { copies, flags, only_receives, issue: Issue::default(), stream })
    }

    pub(super) fn enqueue(&self) -> Result<()> {
        let (Copies { downloads, uploads, .. }, [ready, open, done]) =
            (&self.copies, self.flags.all);
        let copies = |moves: &[Move]| Vec::from_iter(moves.iter().copied().map(Command::Copy));
        let waits = vec![Command::Set(ready), Command::Wait(open), Command::GUARD];
        let end = Vec::from_iter(self.has_upload().then_some(Command::Set(done)));
        // SAFETY: the run ends only once the stream has read and written all, or keeps the blocks for good.
        unsafe { self.stream.enqueue(&[copies(downloads), waits, copies(uploads), end].concat()) }
    }

    fn has_upload(&self) -> bool {
        !self.copies.uploads.is_empty()
    }

    fn has_reached(&self, flag: usize) -> Result<bool> {
        self.issue.check(&self.stream)?;
        // SAFETY: the flags are held.
        Ok(unsafe { self.flags.all[flag].is_set() })
    }

    /// Whether the stream's earlier work has ended.
    pub fn is_ready(&self) -> Result<bool> {
        self.has_reached(0)
    }

    /// Lets the stream go on, if only to its end after a failure. It may be done again.
    pub fn open(&self, result: &Result<()>) {
        if let Err(why) = result {
            request_stop(&self.stream, why);
            self.copies.blocks.iter().chain([&self.flags.block]).for_each(PoolBlock::retire);
        }
        // SAFETY: the flags are held.
        unsafe { self.flags.all[1].set() };
    }

    /// `votes` says that its peers may expect a ballot. If it `has_more` to do for a result in host
    /// memory, the run's end opens the gate.
    pub(super) async fn serve(&self, run: &Run, votes: bool, has_more: bool) -> Result<Outcome> {
        let mut steps = pin!(async {
            run.until(|| Ok(self.is_ready()? || self.only_receives)).await?;
            if votes {
                vote::decline(run).await?;
            }
            // SAFETY: the blocks are held, and the host's buffers are the request's.
            unsafe { run.on_host(&self.copies.call) }.await?;
            if self.has_upload() || !has_more {
                self.open(&Ok(()));
            }
            run.until(|| {
                Ok(self.has_reached(if self.has_upload() { 2 } else { 0 })?
                    && self.issue.has_ended())
            })
            .await
        });
        // Its peers may never answer, and its wait may be what keeps the stream from stopping.
        let result = poll_fn(|waker| {
            if let Err(why) = self.issue.check(&self.stream) {
                run.fail(&why);
            }
            steps.as_mut().poll(waker)
        })
        .await;
        if result.is_err() {
            self.open(&result);
            stop(run, (&self.stream, &self.issue), self.flags.all[2], &result, || true).await;
        }
        result.map(|()| Outcome::Served)
    }
}
