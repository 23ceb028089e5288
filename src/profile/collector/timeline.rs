//! The calls that a trace shows: a job's first and its last, which tell most of how it went.

use super::analysis::ProcessId;
use super::waiting::{Part, Wait};
use std::collections::VecDeque;

/// The entries that are kept of each end of the job.
const KEPT: usize = 200_000;

pub(super) enum Entry {
    Call(Part, Option<Wait>),
    /// So many calls were only counted, shortly before that time.
    Counted {
        process: ProcessId,
        at: u64,
        calls: u64,
    },
}

#[derive(Default)]
pub(super) struct Timeline {
    pub first: Vec<Entry>,
    /// The entries between the two that are not kept.
    pub left_out: u64,
    pub last: VecDeque<Entry>,
}

impl Timeline {
    pub fn add(&mut self, part: &Part, wait: Option<Wait>) {
        self.push(Entry::Call(*part, wait));
    }

    pub fn add_counted(&mut self, process: ProcessId, at: u64, calls: u64) {
        self.push(Entry::Counted { process, at, calls });
    }

    fn push(&mut self, entry: Entry) {
        if self.first.len() < KEPT {
            return self.first.push(entry);
        }
        if self.last.len() == KEPT {
            self.last.pop_front();
            self.left_out += 1;
        }
        self.last.push_back(entry);
    }
}
