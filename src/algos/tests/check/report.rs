//! What a call costs, counted from its schedules.

use super::messages::End;
use crate::algos::Schedule;
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub segments: u32,
    /// The most rounds, steps and scratch that a rank has in one segment.
    pub rounds: usize,
    pub steps: usize,
    pub scratch: usize,
    /// The most ranks of its own host that a rank receives from in one segment.
    pub polled: usize,
    /// The bytes of all messages.
    pub bytes: u64,
    /// The messages between hosts, and their bytes.
    pub crossings: u64,
    pub crossed: u64,
    /// The longest chain of messages between hosts in which each waits for the one before.
    pub network_steps: u32,
    /// The bytes that each host sends and receives.
    links: Vec<[u64; 2]>,
    /// The bytes that each rank sends to other hosts.
    pub sent_across: Vec<u64>,
}

impl Report {
    /// `hosts` numbers each rank's host, from 0.
    pub(super) fn new(hosts: &[u32], segments: u32) -> Self {
        let links = vec![[0; 2]; hosts.iter().max().map_or(0, |&last| last as usize + 1)];
        Self { segments, links, sent_across: vec![0; hosts.len()], ..Self::default() }
    }

    /// Counts one segment of one rank.
    pub(super) fn add(&mut self, hosts: &[u32], rank: Rank, schedule: &Schedule) {
        let (steps, here) = (schedule.steps(), hosts[rank.index()] as usize);
        self.rounds = self.rounds.max(steps.iter().filter(|step| step.begins_round).count());
        self.steps = self.steps.max(steps.len());
        self.scratch = self.scratch.max(schedule.scratch_len());
        let mut polled = 0;
        for (step, (end, len)) in steps.iter().filter_map(|step| Some((step, End::of(step)?))) {
            let (bytes, there) = (len as u64, hosts[end.peer.index()] as usize);
            if !end.sends {
                polled += usize::from(there == here && step.ordinal == 0);
                continue;
            }
            self.bytes += bytes;
            if there != here {
                self.crossings += 1;
                self.crossed += bytes;
                self.sent_across[rank.index()] += bytes;
                self.links[here][0] += bytes;
                self.links[there][1] += bytes;
            }
        }
        self.polled = self.polled.max(polled);
    }

    /// The most bytes in one direction of one host's link.
    pub fn busiest_link(&self) -> u64 {
        self.links.iter().flatten().copied().max().unwrap_or(0)
    }
}
