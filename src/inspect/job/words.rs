//! Ranks, lists and calls in few words.

use super::rank::{Call, Name};
use crate::algos::Kind;
use crate::profile::rank_set::{RankSet, SHOWN, in_words};
use crate::runtime::flight::record::Millis;

/// "rank 3", or "ranks 0-2,7". The end of a long list is left out.
pub fn numbers(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let set = RankSet::from_iter(numbers);
    in_words(noun, set.0.iter().copied().take(SHOWN), set.len(), ",")
}

pub fn plural<'a>(count: usize, one: &'a str, more: &'a str) -> &'a str {
    if count == 1 { one } else { more }
}

/// "ranks 0-2".
pub fn ranks<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    numbers("rank", names.into_iter().map(|name| name.rank))
}

/// "rank 3 (node7, pid 4411)", and the like for several.
pub fn processes(names: &[&Name]) -> String {
    let pids = numbers("pid", names.iter().map(|name| name.pid));
    format!("{} ({}, {pids})", ranks(names.iter().copied()), hosts(names.iter().copied()))
}

pub fn hosts<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    let mut hosts = Vec::from_iter(names.into_iter().map(|name| name.host.clone()));
    hosts.sort_unstable();
    hosts.dedup();
    some(hosts, 3, ", ")
}

/// The first `shown` items, and how many more there are.
pub fn some(mut items: Vec<String>, shown: usize, joint: &str) -> String {
    if items.len() > shown {
        let left = items.split_off(shown).len();
        items.push(format!("and {left} more"));
    }
    items.join(joint)
}

pub fn duration(time: Millis) -> String {
    match time / 1000 {
        0..10 => format!("{}.{} s", time / 1000, time % 1000 / 100),
        seconds @ 10..600 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    }
}

/// Names the calls of one job.
#[derive(Clone, Copy)]
pub struct Namer {
    pub job_size: u32,
    /// Whether its calls are on one team of all ranks, which then needs no name.
    pub has_one_team: bool,
}

impl Namer {
    /// "allreduce 812", or "bcast with tag 3 of team 7 (ranks 1,3)".
    pub fn call(self, call: &Call) -> String {
        self.calls(&[call])
    }

    /// Calls of one team: "allreduce 812, bcast 811 of team 7".
    pub fn calls(self, calls: &[&Call]) -> String {
        let name = |call: &&Call| {
            let kind = call.signature.kind().map_or("call", Kind::name);
            message(call).unwrap_or_else(|| format!("{kind} {}", place(call)))
        };
        let team = calls.iter().find(|call| message(call).is_none()).map(|call| self.of_team(call));
        Vec::from_iter(calls.iter().map(name)).join(", ") + &team.unwrap_or_default()
    }

    /// The same, with its arguments.
    pub fn in_full(self, call: &Call) -> String {
        let signature = call.signature.to_string();
        let arguments = signature.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
        let arguments = arguments.map_or("", |(arguments, _)| arguments);
        // A length of zero stands for none, or for one that each pair of ranks has of its own.
        let is_told = |it: &&str| *it != "0 bytes" && !it.is_empty();
        let told = arguments.split(", ").take(if message(call).is_some() { 1 } else { usize::MAX });
        match Vec::from_iter(told.filter(is_told)).join(", ") {
            none if none.is_empty() => self.call(call),
            told => format!("{} [{told}]", self.call(call)),
        }
    }

    /// To follow a call's name.
    pub fn of_team(self, call: &Call) -> String {
        match call.team {
            _ if self.has_one_team => String::new(),
            None => " of another team".into(),
            Some(team) if team.size == self.job_size => format!(" of team {}", team.label),
            Some(team) => {
                let runs = team.members.into_iter().take(SHOWN);
                let members = in_words("rank", runs, team.size.into(), ",");
                format!(" of team {} ({members})", team.label)
            }
        }
    }
}

/// What tells a call from the others of its team.
pub fn place(call: &Call) -> String {
    match (call.order.tag(), call.earlier_runs()) {
        (Some(tag), _) => format!("with tag {}", tag as u32),
        (None, 0) => format!("{}", call.order.number),
        (None, runs) => format!("{} (run {})", call.order.number, runs.saturating_add(1)),
    }
}

/// A tagged bcast between two ranks is how clients send and receive.
fn message(call: &Call) -> Option<String> {
    let is_bcast = call.signature.kind() == Some(Kind::Bcast);
    let (team, tag) = (call.team.filter(|it| it.size == 2 && is_bcast)?, call.order.tag()?);
    let [first, second, ..] = team.members;
    let mut pair = [first.first, if first.len == 2 { first.at(1) } else { second.first }];
    pair.rotate_left(call.signature.root().index() % 2);
    Some(format!("the message from rank {} to {} with tag {}", pair[0], pair[1], tag as u32))
}
