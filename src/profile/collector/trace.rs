//! The trace, in the JSON form of Chrome's trace events, which Perfetto opens.
//!
//! The job is one process there, so that all ranks are in view at once, and each rank is a thread.
//! A thread's slices must nest, so calls that overlap go to further rows of their rank.

use super::analysis::{Analysis, ProcessId};
use super::summary::decimal;
use super::timeline::{Entry, Timeline};
use super::waiting::{Part, Wait};
use crate::profile::wire::Outcome;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use tinyjson::JsonValue;

/// The number of a thread.
type Track = usize;
/// The number of the process, and so of its main thread, which is no rank's.
const JOB: Track = 1;
/// What a viewer shows of an event that is selected.
type Args = [(&'static str, JsonValue)];

struct Writer<'a, W: Write> {
    out: BufWriter<W>,
    analysis: &'a Analysis,
    /// The time that is shown as 0.
    origin: u64,
    last_track: Track,
}

/// A rank's rows. Each call takes the first that is free.
#[derive(Default)]
struct Rows {
    /// With the end of the last slice of each.
    tracks: Vec<(Track, u64)>,
    free: BinaryHeap<Reverse<usize>>,
    /// Until when, by the rank's own clock.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
}

pub(super) fn write(analysis: &Analysis, file: impl Write) -> io::Result<()> {
    let Some(timeline) = &analysis.timeline else { return Ok(()) };
    let (out, origin) = (BufWriter::new(file), analysis.span().start);
    let mut writer = Writer { out, analysis, origin, last_track: JOB };
    write!(writer.out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    write!(
        writer.out,
        r#"{{"ph":"M","pid":{JOB},"name":"process_name","args":{{"name":"job"}}}}"#
    )?;

    let mut entries = vec![Vec::new(); analysis.processes.len()];
    for entry in timeline.first.iter().chain(&timeline.last) {
        let (Entry::Call(Part { process, .. }, _) | Entry::Counted { process, .. }) = entry;
        entries[*process].push(entry);
    }
    let mut ranks = Vec::from_iter(entries.into_iter().enumerate());
    ranks.sort_by_key(|&(process, _)| analysis.processes[process].rank);
    ranks.into_iter().try_for_each(|(process, entries)| writer.rank(process, entries))?;
    writer.remarks(timeline)?;
    writeln!(writer.out, "\n]}}")?;
    writer.out.flush()
}

/// A call's times by its rank's own clock, whose order no later alignment has changed.
fn own_times(Part { call, offset, .. }: &Part) -> Range<u64> {
    let [start, end] = [call.start, call.end].map(|it| it.wrapping_sub(offset.cast_unsigned()));
    start..end
}

impl<W: Write> Writer<'_, W> {
    fn rank(&mut self, process: ProcessId, entries: Vec<&Entry>) -> io::Result<()> {
        let (mut rows, mut calls) = (Rows::default(), Vec::new());
        self.add_row(process, &mut rows)?;
        for entry in entries {
            match *entry {
                Entry::Call(ref part, wait) => calls.push((part, wait)),
                Entry::Counted { at, calls, .. } => {
                    let args = [("calls", number(calls))];
                    self.instant(rows.tracks[0].0, at, "t", "calls that were only counted", &args)?;
                }
            }
        }
        calls.sort_by_key(|(part, _)| own_times(part).start);
        for (part, wait) in calls {
            let own = own_times(part);
            while let Some(&Reverse((_, row))) = rows.busy.peek().filter(|it| it.0.0 <= own.start) {
                rows.busy.pop();
                rows.free.push(Reverse(row));
            }
            if rows.free.is_empty() {
                self.add_row(process, &mut rows)?;
            }
            let Reverse(row) = rows.free.pop().expect("one was just added");
            rows.busy.push(Reverse((own.end, row)));
            let (track, taken_until) = &mut rows.tracks[row];
            let start = part.call.start.max(*taken_until);
            *taken_until = part.call.end.max(start);
            self.call(*track, start..*taken_until, part, wait)?;
        }
        Ok(())
    }

    fn add_row(&mut self, process: ProcessId, rows: &mut Rows) -> io::Result<()> {
        self.last_track += 1;
        let (process, track) = (&self.analysis.processes[process], self.last_track);
        let name = match rows.tracks.len() {
            0 => process.to_string(),
            _ => format!("rank {}, overlapping", process.rank),
        };
        self.metadata(track, "thread_name", &[("name", name.into())])?;
        self.metadata(track, "thread_sort_index", &[("sort_index", number(track as u64))])?;
        rows.free.push(Reverse(rows.tracks.len()));
        rows.tracks.push((track, 0));
        Ok(())
    }

    fn call(
        &mut self,
        track: Track,
        times: Range<u64>,
        part: &Part,
        wait: Option<Wait>,
    ) -> io::Result<()> {
        let (Part { call, .. }, processes) = (part, &self.analysis.processes);
        let name = match call.outcome {
            Outcome::DONE => call.name.to_string(),
            Outcome::FAILED => format!("{} (failed)", call.name),
            _ => format!("{} (unfinished)", call.name),
        };
        let args = [
            ("bytes", number(call.bytes)),
            ("communicator", self.analysis.team_name(call.team).into()),
        ];
        self.slice(track, times.clone(), &name, &args)?;
        let moves_from = times.end.min(times.start.saturating_add(wait.map_or(0, |it| it.time)));
        if let Some(Wait { late, cause, .. }) = wait {
            let (late, cause) = (&processes[late], &processes[cause]);
            let name = match late.rank == cause.rank {
                true => format!("waiting for rank {}", late.rank),
                false => format!("waiting for rank {}, through rank {}", cause.rank, late.rank),
            };
            self.slice(
                track,
                times.start..moves_from,
                &name,
                &[("cause", cause.to_string().into())],
            )?;
        }
        if moves_from < times.end {
            self.slice(track, moves_from..times.end, "moving", &[])?;
        }
        Ok(())
    }

    /// Says what the trace lacks, by marks across all rows.
    fn remarks(&mut self, timeline: &Timeline) -> io::Result<()> {
        let end = self.analysis.span().end;
        let mut remarks = Vec::from_iter(self.analysis.gaps().into_iter().map(|gap| (end, gap)));
        if let Some(entry) = timeline.last.front().filter(|_| timeline.left_out > 0) {
            let at = match entry {
                Entry::Call(part, _) => part.call.start,
                Entry::Counted { at, .. } => *at,
            };
            remarks.push((at, format!("{} calls before this are left out", timeline.left_out)));
        }
        remarks.iter().try_for_each(|(at, text)| self.instant(JOB, *at, "g", text, &[]))
    }

    fn slice(
        &mut self,
        track: Track,
        times: Range<u64>,
        name: &str,
        args: &Args,
    ) -> io::Result<()> {
        let (start, length) = (self.time(times.start), microseconds(times.end - times.start));
        self.event(track, format_args!(r#""ph":"X","ts":{start},"dur":{length}"#), name, args)
    }

    fn instant(
        &mut self,
        track: Track,
        at: u64,
        scope: &str,
        name: &str,
        args: &Args,
    ) -> io::Result<()> {
        let at = self.time(at);
        self.event(track, format_args!(r#""ph":"i","ts":{at},"s":"{scope}""#), name, args)
    }

    fn metadata(&mut self, track: Track, name: &str, args: &Args) -> io::Result<()> {
        self.event(track, format_args!(r#""ph":"M""#), name, args)
    }

    fn event(
        &mut self,
        track: Track,
        fields: std::fmt::Arguments<'_>,
        name: &str,
        args: &Args,
    ) -> io::Result<()> {
        write!(self.out, ",\n{{{fields},\"pid\":{JOB},\"tid\":{track},\"name\":")?;
        JsonValue::from(name.to_owned()).write_to(&mut self.out)?;
        write!(self.out, r#","args":"#)?;
        let args = args.iter().map(|(key, value)| (key.to_string(), value.clone()));
        JsonValue::Object(args.collect()).write_to(&mut self.out)?;
        write!(self.out, "}}")
    }

    fn time(&self, at: u64) -> String {
        microseconds(at.saturating_sub(self.origin))
    }
}

fn number(value: u64) -> JsonValue {
    JsonValue::Number(value as f64)
}

fn microseconds(nanoseconds: u64) -> String {
    decimal(nanoseconds.into(), 3)
}
