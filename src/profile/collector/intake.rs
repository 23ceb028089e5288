//! One rank's items, put on the collector's clock and into the analysis.

use super::analysis::{Analysis, Ending, ProcessId};
use super::waiting::Part;
use crate::config::Summary;
use crate::profile::clock::{self, Offset};
use crate::profile::journal;
use crate::profile::rank_set::{RankSet, Run};
use crate::profile::wire::{self, Any, Call, Hello, Outcome, Status};
use zerocopy::FromBytes;

/// A rank that is connected.
pub(super) struct Source {
    process: ProcessId,
    clock: u64,
    journal: Option<journal::Reader>,
    /// From its last frame.
    journaled: u64,
    is_finished: bool,
    pub under_way: Vec<Call>,
    /// The calls that it has yet to send started later than this.
    pub known_until: u64,
}

impl Source {
    /// `None` if there are too many processes.
    pub fn open(
        hello: &Hello,
        host: &[u8],
        journal: Option<journal::Reader>,
        analysis: &mut Analysis,
    ) -> Option<Self> {
        let wanted =
            [Summary::None, Summary::Job, Summary::EachRank].get(hello.summary as usize)?;
        analysis.wanted = analysis.wanted.max(*wanted);
        Some(Self {
            process: analysis.admit(hello, text(host))?,
            clock: hello.clock,
            journal,
            journaled: 0,
            is_finished: false,
            under_way: Vec::new(),
            known_until: clock::now(),
        })
    }

    /// `None` if it is malformed.
    pub fn take_frame(&mut self, frame: &[u8], analysis: &mut Analysis) -> Option<()> {
        // It comes last, but says how to read the times before it.
        let (items, status) = Status::read_from_suffix(frame).ok()?;
        let measured = Offset::of_round_trip(status.round_trip);
        let offset = analysis.clocks.entry(self.clock).or_insert(measured);
        if self.clock != analysis.own_clock {
            offset.narrow(measured);
        }
        self.known_until = status.now.wrapping_add_signed(offset.estimate());
        (self.journaled, self.is_finished) = (status.journaled, status.is_last != 0);
        self.under_way.clear();
        self.take_items(items, analysis)
    }

    fn take_items(&mut self, mut items: &[u8], analysis: &mut Analysis) -> Option<()> {
        let (offset, mut counted) = (self.offset(analysis), 0u64);
        while !items.is_empty() {
            match wire::read(&mut items)? {
                (Any::Call(call), _) if call.outcome == Outcome::UNDER_WAY => {
                    self.under_way.push(call);
                }
                (Any::Call(call), _) => analysis.add(Part::new(self.process, call, offset)),
                (Any::Counted(it), _) => {
                    analysis.count(self.process, it.key, it.sum);
                    counted = counted.saturating_add(it.sum.calls);
                }
                (Any::Team(team), tail) => {
                    let len = usize::try_from(team.runs).ok()?.checked_mul(size_of::<Run>())?;
                    let (runs, name) = tail.split_at_checked(len)?;
                    let runs = runs.chunks(size_of::<Run>()).flat_map(Run::read_from_bytes);
                    analysis.describe_team(team.id, text(name), RankSet(runs.collect()));
                }
                (Any::Note(note), tail) => analysis.note(self.process, &note, text(tail)),
                (Any::Renumbered(it), _) => analysis.renumber(self.process, it.rank, it.size),
                (Any::Hello(_), _) => return None,
            }
        }
        analysis.heard(self.process, self.known_until, counted);
        Some(())
    }

    fn offset(&self, analysis: &Analysis) -> Offset {
        analysis.clocks.get(&self.clock).copied().unwrap_or_default()
    }

    /// The rank has closed the connection, or died.
    pub fn close(mut self, analysis: &mut Analysis) {
        let ending = match (self.is_finished, self.read_journal(analysis)) {
            (true, _) => Ending::Orderly,
            (false, Some(())) => Ending::Abrupt,
            (false, None) => Ending::CutOff,
        };
        self.end(ending, analysis);
    }

    /// The report is due, and the rank is still connected.
    pub fn give_up(mut self, analysis: &mut Analysis) {
        self.read_journal(analysis);
        let ending = if self.is_finished { Ending::Orderly } else { Ending::StillRunning };
        self.end(ending, analysis);
    }

    fn read_journal(&mut self, analysis: &mut Analysis) -> Option<()> {
        let items = self.journal.as_ref()?.read_after(self.journaled)?;
        let mut rest = &items[..];
        while let Some((item, _)) = wire::read(&mut rest) {
            if let Any::Call(ended) = item {
                self.under_way.retain(|call| call.id != ended.id);
            }
        }
        self.take_items(&items, analysis)
    }

    fn end(self, ending: Ending, analysis: &mut Analysis) {
        let offset = self.offset(analysis);
        self.under_way.iter().for_each(|&call| analysis.add(Part::new(self.process, call, offset)));
        analysis.processes[self.process].ending = ending;
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
