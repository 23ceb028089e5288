//! Times the library's own copy and reduce loops, with no communication.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ucc::ffi::*;
use ucc::host_loops::{Reduction, copy};

use crate::Result;
use crate::buffer::Buffer;
use crate::operation::Local;
use crate::options::{Loops, Options};
use crate::values::{Content, Values};

/// The time that the timed iterations took, on vectors of `count` elements.
pub fn time(options: &Options, kind: Local, count: usize, loops: Loops) -> Result<Duration> {
    let (vectors, length) = (options.vectors, count * options.datatype.size());
    let values = Values::new(options, vectors, 0);
    let allocate =
        |buffers, length| (0..buffers).map(|_| Buffer::new(length)).collect::<Result<_>>();
    let content = |i| match kind {
        Local::Copy => Content::Message { from: i, to: i },
        _ => Content::Operand { rank: i },
    };

    let per_buffer = if kind == Local::ReduceStrided { vectors } else { 1 };
    let mut inputs: Vec<_> = allocate(vectors / per_buffer, length * per_buffer)?;
    let span = |i: usize| i % per_buffer * length..(i % per_buffer + 1) * length;
    for i in 0..vectors {
        values.write(content(i), &mut inputs[i / per_buffer].bytes_mut()[span(i)]);
    }
    let sources: Vec<_> = (0..vectors).map(|i| &inputs[i / per_buffer].bytes()[span(i)]).collect();

    if kind == Local::Copy {
        let mut copies: Vec<_> = allocate(vectors, length)?;
        let time = repeat(loops, || {
            for (into, from) in copies.iter_mut().zip(&sources) {
                copy(black_box(into.bytes_mut()), from);
            }
        });
        for (i, copy) in copies.iter().enumerate() {
            values.verify(content(i), copy.bytes(), "the copy", 0)?;
        }
        return Ok(time);
    }
    let id = options.datatype.code >> UCC_DATATYPE_SHIFT as u32;
    let reduction =
        Reduction::new(id, options.op as u32).ok_or("the library lacks this reduction")?;
    let mut result = Buffer::new(length)?;
    let time = repeat(loops, || reduction.run(black_box(result.bytes_mut()), &sources));
    values.verify(Content::Reduced { start: 0 }, result.bytes(), "the result", 0)?;
    Ok(time)
}

fn repeat(loops: Loops, mut work: impl FnMut()) -> Duration {
    (0..loops.warmup).for_each(|_| work());
    let start = Instant::now();
    (0..loops.timed).for_each(|_| work());
    start.elapsed()
}
