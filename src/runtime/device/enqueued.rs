//! Progress for a call that is whole on a client's stream: it follows flags, and moves host memory.

use super::program::Program;
use super::route::Backend;
use super::stop::{Issue, stop};
use crate::cuda::{ClientStream, Flags};
use crate::error::Result;
use crate::runtime::offload::{Outcome, Run};
use crate::transport::workspace::Relayed;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long the peers get to stop their GPUs before NCCL is aborted. Its kernels then skip their
/// work, but still tell their neighbours that it is done.
const NOTICE: Duration = Duration::from_secs(1);

pub(super) struct Enqueued {
    pub program: Program,
    pub done: Flags<1>,
    pub issue: Issue,
    /// Last, as it keeps the memory of the rest.
    pub stream: Arc<ClientStream>,
}

impl Enqueued {
    pub async fn follow(&self, run: &Run) -> Result<Outcome> {
        let (mut relays, [done]) = (Relays::new(&self.program.relayed), self.done.all);
        let has_ended = || {
            self.issue.check(&self.stream)?;
            // SAFETY: the flag is held.
            let is_done = relays.advance(run) && self.issue.has_ended() && unsafe { done.is_set() };
            self.program.is_enqueued().map(|_| is_done)
        };
        let result = run.until(has_ended).await.and_then(|()| run.check_with_peers());
        if result.is_err() {
            self.program
                .blocks
                .iter()
                .map(Arc::as_ref)
                .chain([&self.done.block])
                .for_each(|it| it.retire());
            let (backend, since) = (&self.program.backend, Instant::now());
            let may_abort = || !matches!(backend, Backend::Nccl(_)) || since.elapsed() > NOTICE;
            let release = || may_abort() && backend.abort();
            stop(run, (&self.stream, &self.issue), done, &result, release).await;
        }
        result.map(|()| Outcome::Served)
    }
}

/// The messages that progress moves for a stream.
struct Relays<'a> {
    all: &'a [Relayed],
    /// Of receives, sends, and those that follow no flag: their numbers, and how many have started
    /// and have been passed on.
    queues: [(Vec<u32>, usize, usize); 3],
    has_ended: Vec<bool>,
}

impl<'a> Relays<'a> {
    fn new(all: &'a [Relayed]) -> Self {
        let queue_of = |it: &Relayed| it.flags.map_or(2, |_| usize::from(it.message.sends));
        let numbers =
            |queue| (0..).zip(all).filter(|it| queue_of(it.1) == queue).map(|it| it.0).collect();
        Self {
            all,
            queues: [0, 1, 2].map(|queue| (numbers(queue), 0, 0)),
            has_ended: vec![false; all.len()],
        }
    }

    /// Says whether all have ended.
    fn advance(&mut self, run: &Run) -> bool {
        // SAFETY: the workspace has the flags and the rings, and is held until the run has drained.
        run.with(|executor| unsafe {
            for (numbers, started, _) in &mut self.queues {
                while let Some(&number) = numbers.get(*started)
                    && let Relayed { message, flags } = self.all[number as usize]
                    && flags.is_none_or(|(after, _)| after.is_set())
                    && executor.failure_of(run.task).is_none()
                {
                    executor.relay(run.task, number, message);
                    *started += 1;
                }
            }
            for number in executor.take_relayed(run.task) {
                self.has_ended[number as usize] = true;
            }
            for (numbers, _, passed) in &mut self.queues {
                // A flag counts the messages of earlier calls too.
                while let Some(&number) =
                    numbers.get(*passed).filter(|&&it| self.has_ended[it as usize])
                    && let then = self.all[number as usize].flags.map(|(_, then)| then)
                    && then.is_none_or(|then| then.ahead(-1).is_set())
                {
                    then.into_iter().for_each(|then| then.set());
                    *passed += 1;
                }
            }
        });
        self.queues.iter().all(|(numbers, _, passed)| *passed == numbers.len())
    }
}
