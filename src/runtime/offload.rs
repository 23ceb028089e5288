//! Lets a back end serve a run in place of its schedule, if all ranks agree to that when it starts.
//!
//! The attempt is a future that progress polls. Its ranks agree by adding up words, in messages that
//! bear the run's name and signature, so timeouts, dead peers and disagreements end it like any other.

use super::oob::{poll, until};
use crate::engine::{Executor, TaskId};
use crate::error::{Error, Result};
use crate::transport::Router;
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

/// The words of one exchange, which must fit in one segment.
const WORDS: usize = 512;

/// Who runs a call. All ranks come to the same answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// No buffer was touched, and the schedule runs.
    Declined,
    Served,
}

/// It touches no buffer once it has ended, even by an error.
pub(super) type Attempt = Pin<Box<dyn Future<Output = Result<Outcome>>>>;

/// How the ranks of an attempt agree. Its calls fail once the run has.
#[derive(Default)]
pub(super) struct Agreement {
    words: RefCell<Vec<u64>>,
    /// Whether the words have yet to be added up.
    is_open: Cell<bool>,
    failure: RefCell<Option<Error>>,
}

impl Agreement {
    /// Replaces each word by its wrapping sum over all ranks.
    pub async fn sum(&self, words: &mut [u64]) -> Result<()> {
        for part in words.chunks_mut(WORDS) {
            self.check()?;
            self.words.replace(part.to_vec());
            self.is_open.set(true);
            while self.is_open.get() {
                self.next_progress().await?;
            }
            part.copy_from_slice(&self.words.borrow());
        }
        Ok(())
    }

    /// Waits until it is polled again.
    pub async fn next_progress(&self) -> Result<()> {
        let mut has_waited = false;
        until(|| Ok(std::mem::replace(&mut has_waited, true))).await?;
        self.check()
    }

    fn check(&self) -> Result<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }
}

pub(super) struct Offload {
    pub domain: usize,
    task: TaskId,
    attempt: Attempt,
    agreement: Rc<Agreement>,
    /// The task that is adding up the words.
    exchange: Option<TaskId>,
    exchanges: u32,
}

impl Offload {
    /// Takes over a reserved run.
    pub fn new(
        executor: &mut Executor<Router>,
        (domain, task): (usize, TaskId),
        attempt: impl FnOnce(Rc<Agreement>) -> Attempt,
    ) -> Self {
        executor.offload(task);
        let agreement = Rc::<Agreement>::default();
        let attempt = attempt(agreement.clone());
        Self { domain, task, attempt, agreement, exchange: None, exchanges: 0 }
    }

    /// Does what can be done now, and says whether there is more.
    pub fn advance(&mut self, executor: &mut Executor<Router>) -> bool {
        loop {
            if let Some(exchange) = self.exchange {
                executor.fail_each(executor.failure_of(self.task).map(|error| (exchange, error)));
                let Some(result) = executor.result_of(exchange) else { return true };
                executor.release(exchange);
                executor.fail_each(result.err().map(|error| (self.task, error)));
                self.exchange = None;
                self.agreement.is_open.set(false);
            }
            self.agreement.failure.replace(executor.failure_of(self.task));
            if let Poll::Ready(outcome) = poll(self.attempt.as_mut()) {
                executor.end_offload(self.task, outcome.map(|outcome| outcome == Outcome::Served));
                return false;
            }
            if !self.agreement.is_open.get() || self.agreement.check().is_err() {
                return true;
            }
            self.exchanges += 1;
            let words = &raw mut **self.agreement.words.borrow_mut();
            // SAFETY: the attempt is not polled, and so leaves the words alone, until there is a result.
            match unsafe { executor.start_agreement(self.task, self.exchanges, words) } {
                Ok(exchange) => self.exchange = Some(exchange),
                Err(error) => executor.fail(self.task, error),
            }
        }
    }
}
