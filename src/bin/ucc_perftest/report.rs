//! The table on rank 0's standard output, in libucc's layout.

use std::io::{self, Write};

use crate::Result;
use crate::bootstrap::Bootstrap;
use crate::buffer::MEMORIES;
use crate::counts::Counts;
use crate::datatype::DATATYPES;
use crate::operation::{OPERATIONS, Pattern};
use crate::options::{OPS, Options, name_of};

const ABSENT: &str = "N/A";

pub struct Report<'a> {
    options: &'a Options,
    job: &'a Bootstrap,
    /// The sum over rows of the slowest rank's time, in microseconds.
    total: f64,
}

impl<'a> Report<'a> {
    pub fn begin(options: &'a Options, job: &'a Bootstrap) -> Result<Self> {
        let report = Self { options, job, total: 0.0 };
        let operation = options.operation;
        let (initial, rest) = name_of(operation, &OPERATIONS).split_at(1);
        let or_absent = |applies: bool, text: &str| if applies { text } else { ABSENT }.to_string();
        for (label, value) in [
            ("Collective:", initial.to_uppercase() + rest),
            ("Memory type:", name_of(options.memory, &MEMORIES).into()),
            ("Datatype:", name_of(options.datatype, &DATATYPES).into()),
            ("Reduction:", or_absent(operation.reduces(), name_of(options.op, &OPS))),
            (
                "Inplace:",
                or_absent(operation.has_in_place(), if options.in_place { "1" } else { "0" }),
            ),
            ("Warmup:", String::new()),
            ("  small", options.small.warmup.to_string()),
            ("  large", options.large.warmup.to_string()),
            ("Iterations:", String::new()),
            ("  small", options.small.timed.to_string()),
            ("  large", options.large.timed.to_string()),
        ] {
            report.print(format!("{label:24}{value}").trim_end())?;
        }
        let mut titles = format!("\n{:>12}{:>12}{:>24}", "Count", "Size", "Time, us");
        let mut columns = vec!["", "", "avg", "min", "max"];
        if options.bandwidth {
            titles += &format!("{:>42}", "Bus Bandwidth, GB/s");
            columns.extend(["avg", "max", "min"]);
        }
        report.print(&titles)?;
        report.print_columns(&columns)?;
        Ok(report)
    }

    /// `times` has each rank's microseconds per iteration.
    pub fn row(&mut self, counts: &Counts, times: impl Iterator<Item = f64> + Clone) -> Result<()> {
        let Options { operation, datatype, vectors, .. } = *self.options;
        let ranks = self.job.size;
        let slowest = times.clone().fold(0.0, f64::max);
        let fastest = times.clone().fold(slowest, f64::min);
        let times = [times.sum::<f64>() / ranks as f64, fastest, slowest];
        self.total += slowest;

        let has_data = operation.pattern() != Some(Pattern::Barrier);
        let of_data = |text: String| if has_data { text } else { ABSENT.into() };
        let count = operation.source(counts, ranks);
        let mut columns = [count, count * datatype.size()].map(|n| of_data(n.to_string())).to_vec();
        columns.extend(times.map(|time| format!("{time:.2}")));
        if self.options.bandwidth {
            let bytes = operation.on_the_bus(counts, ranks, vectors) * datatype.size() as f64;
            columns.extend(times.map(|time| of_data(format!("{:.2}", bytes / time / 1e3))));
        }
        self.print_columns(&columns)
    }

    pub fn end(self) -> Result<()> {
        self.print(&format!("Total time: {:.6} ms", self.total / 1e3))
    }

    /// Columns are 12 wide, and a longer value still stands apart.
    fn print_columns(&self, columns: &[impl AsRef<str>]) -> Result<()> {
        self.print(
            &columns.iter().map(|text| format!(" {:>11}", text.as_ref())).collect::<String>(),
        )
    }

    fn print(&self, line: &str) -> Result<()> {
        if self.job.rank == 0 {
            writeln!(io::stdout(), "{line}").map_err(|error| format!("cannot print: {error}"))?;
        }
        Ok(())
    }
}
