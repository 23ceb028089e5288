//! The summary's text. It is computed in integers, as floats would raise a rank's exception flags.

use super::analysis::{Analysis, Process, Row};
use crate::profile::wire::{Key, Topic};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

/// The lines of each list.
const RANKS: usize = 5;
const TEAMS: usize = 10;
const KEYS: usize = 20;
const REASONS: usize = 64;

pub(super) struct Text<'a> {
    pub analysis: &'a Analysis,
    /// Whether each rank's own table follows the job's.
    pub has_ranks: bool,
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Analysis { processes, rows, .. } = self.analysis;
        if processes.is_empty() {
            return f.write_str("ucc-rs summary of the job: no rank has reported any call");
        }
        self.heading(f)?;
        self.culprits(f)?;
        self.tables(f)?;
        notes(f, processes, !rows.is_empty())?;
        let mut ranks = Vec::from_iter(processes.iter().filter(|_| self.has_ranks));
        ranks.sort_by_key(|process| process.rank);
        for process in ranks {
            write!(f, "\n\nucc-rs summary of {}", Plain(process))?;
            by_collective(f, process.rows.iter().map(|(&name, &row)| (name, row)))?;
            notes(f, std::slice::from_ref(process), !process.rows.is_empty())?;
        }
        Ok(())
    }
}

impl Text<'_> {
    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Analysis { processes, stalls, .. } = self.analysis;
        let ranks = BTreeSet::from_iter(processes.iter().map(|it| it.rank)).len();
        let hosts = BTreeSet::from_iter(processes.iter().map(|it| &it.host)).len();
        let (ranks, hosts, span) = (some(ranks, "rank"), some(hosts, "host"), self.analysis.span());
        let seconds = seconds(span.end - span.start);
        write!(
            f,
            "ucc-rs summary of the job: {ranks} on {hosts} for {seconds} s, summed over the ranks"
        )?;
        self.analysis.gaps().iter().try_for_each(|gap| write!(f, "\n  {gap}"))?;
        for stall in stalls {
            let (waiters, time, name) =
                (&stall.waiters, self::seconds(stall.time), stall.call.name);
            let team = Plain(self.analysis.team_name(stall.call.team));
            let cause = Plain(&processes[stall.cause]);
            write!(
                f,
                "\n  {waiters} waited {time} s in {name} on {team} for {cause}, which never did its part"
            )?;
        }
        Ok(())
    }

    fn culprits(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut ranks = Vec::from_iter(self.analysis.processes.iter().filter(|it| it.caused > 0));
        ranks.sort_by_key(|process| Reverse(process.caused));
        let whole: u128 = ranks.iter().map(|process| process.caused).sum();
        if whole > 0 {
            write!(f, "\n\n  {:>12}{:>8}  waited for most", "waiting ms", "share")?;
        }
        // Less than a hundredth is noise.
        for process in ranks.into_iter().take(RANKS).filter(|it| it.caused * 100 >= whole) {
            let (time, share) = (milliseconds(process.caused), percent(process.caused, whole));
            write!(f, "\n  {time:>12}{share:>7}%  {}", Plain(process))?;
            if let Some((name, team)) = process.caused_in.first() {
                write!(f, ", mostly late for {name} on {}", Plain(self.analysis.team_name(team)))?;
            }
        }
        Ok(())
    }

    fn tables(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Analysis { rows, counted, .. } = self.analysis;
        if rows.is_empty() {
            return Ok(());
        }
        let rows = || rows.iter().map(|(&key, &row)| (key, row));
        let team = |id| Plain(self.analysis.team_name(id));
        f.write_str("\n")?;
        by_collective(f, rows().map(|(key, row)| (key.name, row)))?;
        let teams = sums(rows().map(|(key, row)| (key.team, row)));
        longest(f, "communicator", teams, TEAMS, |id| team(id).to_string())?;
        longest(f, "collective, size and communicator", sums(rows()), KEYS, |key| {
            let Key { name, size, team: id } = key;
            format!("{name}{} on {}", up_to(size), team(id))
        })?;
        f.write_str("\n")?;
        if counted.calls > 0 {
            let (calls, time) = (counted.calls, milliseconds(counted.time));
            write!(
                f,
                "\n  {calls} calls came too fast to be compared; their {time} ms count as moving"
            )?;
        }
        Ok(())
    }
}

fn by_collective<K: Ord + Display>(
    f: &mut Formatter<'_>,
    rows: impl Iterator<Item = (K, Row)>,
) -> fmt::Result {
    const TITLES: [&str; 8] = [
        "collective",
        "calls",
        "failed",
        "bytes",
        "total ms",
        "mean us",
        "waiting ms",
        "moving ms",
    ];
    const WIDTHS: [usize; 7] = [10, 6, 15, 12, 11, 12, 12];
    let rows = sums(rows);
    let titles = (!rows.is_empty()).then(|| TITLES.map(String::from));
    let cells = |(name, row): (K, Row)| {
        let [calls, failed, bytes] = [row.calls, row.failed, row.bytes].map(|it| it.to_string());
        let ([total, waiting, moving], mean) = (times(row), row.time / 10 / row.calls.max(1));
        [name.to_string(), calls, failed, bytes, total, decimal(mean, 2), waiting, moving]
    };
    for [name, numbers @ ..] in titles.into_iter().chain(rows.into_iter().map(cells)) {
        write!(f, "\n  {name:<22}")?;
        numbers
            .iter()
            .zip(WIDTHS)
            .try_for_each(|(number, width)| write!(f, " {number:>width$}"))?;
    }
    Ok(())
}

/// A table of the `count` rows that took most time, and of the sum of the rest.
fn longest<K>(
    f: &mut Formatter<'_>,
    title: &str,
    rows: BTreeMap<K, Row>,
    count: usize,
    name: impl Fn(K) -> String,
) -> fmt::Result {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, row)| Reverse(row.time));
    let rest = rows.split_off(count.min(rows.len()));
    let rest = (!rest.is_empty())
        .then(|| (format!("{} more", rest.len()), total(rest.iter().map(|it| it.1))));
    write!(
        f,
        "\n\n  {:>12} {:>12} {:>12} {:>12}  {title}",
        "calls", "total ms", "waiting ms", "moving ms"
    )?;
    for (name, row) in rows.into_iter().map(|(key, row)| (name(key), row)).chain(rest) {
        let [total, waiting, moving] = times(row);
        write!(f, "\n  {:>12} {total:>12} {waiting:>12} {moving:>12}  {name}", row.calls)?;
    }
    Ok(())
}

/// How much of an MPI program's collectives was served, what was not, and what was refused.
fn notes(f: &mut Formatter<'_>, processes: &[Process], has_calls: bool) -> fmt::Result {
    let notes = sums(processes.iter().flat_map(|it| &it.notes).map(|(key, &row)| (key, row)));
    let of = |topic| {
        notes.iter().filter(move |(key, _)| key.0 == topic).map(|(key, &row)| (&key.1, row))
    };
    let served = total(of(Topic::SERVED).map(|(_, row)| row));
    let all = total(of(Topic::LEFT).map(|(_, row)| row).chain([served]));
    match (served.calls, all.calls) {
        (_, 0) if has_calls => {}
        (_, 0) => f.write_str("\n  no collective was run")?,
        (0, calls) => write!(f, "\n  nothing was served, of {calls} calls")?,
        (part, calls) => {
            let (of_calls, of_time) = (percent(part, calls), percent(served.time, all.time));
            write!(
                f,
                "\n  served {part} of {calls} calls ({of_calls}%) and {of_time}% of their time"
            )?;
        }
    }
    for (what, Row { calls, time, .. }) in of(Topic::LEFT) {
        write!(f, "\n  left to the MPI: {calls} x {what} ({} ms)", milliseconds(time))?;
    }
    for (what, Row { calls, .. }) in of(Topic::REFUSED).take(REASONS) {
        write!(f, "\n  refused {calls} x {}", Plain(what))?;
    }
    match total(of(Topic::REFUSED).skip(REASONS).map(|(_, row)| row)).calls {
        0 => Ok(()),
        calls => write!(f, "\n  refused {calls} more"),
    }
}

fn sums<K: Ord>(rows: impl Iterator<Item = (K, Row)>) -> BTreeMap<K, Row> {
    let mut sums = BTreeMap::<K, Row>::new();
    rows.for_each(|(key, row)| *sums.entry(key).or_default() += row);
    sums
}

fn total(rows: impl Iterator<Item = Row>) -> Row {
    let mut sum = Row::default();
    rows.for_each(|row| sum += row);
    sum
}

/// In all, waiting, and moving.
fn times(row: Row) -> [String; 3] {
    [row.time, row.waiting, row.time - row.waiting].map(milliseconds)
}

fn up_to(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let words = |unit: u32| format!(" up to {} {}", bytes >> (10 * unit), UNITS[unit as usize]);
    bytes.checked_ilog(1024).map(words).unwrap_or_default()
}

fn some(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn seconds(nanoseconds: u64) -> String {
    decimal((nanoseconds / 1_000_000).into(), 3)
}

fn milliseconds(nanoseconds: u128) -> String {
    decimal(nanoseconds / 1000, 3)
}

fn percent(part: u128, whole: u128) -> String {
    decimal(1000 * part / whole.max(1), 1)
}

/// Puts a point before the last `places` digits.
pub(super) fn decimal(digits: u128, places: usize) -> String {
    let one = 10u128.pow(places as u32);
    format!("{}.{:0places$}", digits / one, digits % one)
}

/// Users' text, which must neither break a line nor command the terminal.
struct Plain<T>(T);

impl<T: Display> Display for Plain<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|it| match it.is_control() {
            true => it.escape_default().fmt(f),
            false => it.fmt(f),
        })
    }
}
