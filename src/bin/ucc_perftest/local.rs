//! Times the library's own copy and reduce loops, or its kernels, with no communication.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ucc::device_loops::Queue;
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
    let allocate = |buffers, length| {
        (0..buffers).map(|_| Buffer::new(length, options.memory)).collect::<Result<_>>()
    };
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
    let mut outputs: Vec<_> = allocate(if kind == Local::Copy { vectors } else { 1 }, length)?;
    let how = (options.datatype.code >> UCC_DATATYPE_SHIFT as u32, options.op as u32);

    let time = if !options.memory.is_on_gpu() {
        let sources = (0..vectors).map(|i| &inputs[i / per_buffer].bytes()[span(i)]);
        on_host(kind, how, &mut outputs, &sources.collect::<Vec<_>>(), loops)?
    } else {
        inputs.iter().chain(&outputs).try_for_each(Buffer::upload)?;
        let sources = (0..vectors).map(|i| inputs[i / per_buffer].address().addr() + span(i).start);
        // SAFETY: each source is `length` bytes of elements in an input, and no output is one.
        unsafe { on_gpu(kind, how, &outputs, &sources.collect::<Vec<_>>(), loops) }?
    };
    for (i, output) in outputs.iter_mut().enumerate() {
        output.download()?;
        let due = if kind == Local::Copy { content(i) } else { Content::Reduced { start: 0 } };
        values.verify(due, output.bytes(), "the result", 0)?;
    }
    Ok(time)
}

fn on_host(
    kind: Local,
    (datatype, op): (u64, u32),
    outputs: &mut [Buffer],
    sources: &[&[u8]],
    loops: Loops,
) -> Result<Duration> {
    if kind == Local::Copy {
        return repeat(
            loops,
            || Ok(()),
            || {
                for (into, from) in outputs.iter_mut().zip(sources) {
                    copy(black_box(into.bytes_mut()), from);
                }
                Ok(())
            },
        );
    }
    let reduction = Reduction::new(datatype, op).ok_or("the library lacks this reduction")?;
    repeat(
        loops,
        || Ok(()),
        || {
            reduction.run(black_box(outputs[0].bytes_mut()), sources);
            Ok(())
        },
    )
}

/// # Safety
/// Each source is as long as an output, on the GPU, aligned, and apart from the outputs.
unsafe fn on_gpu(
    kind: Local,
    how: (u64, u32),
    outputs: &[Buffer],
    sources: &[usize],
    loops: Loops,
) -> Result<Duration> {
    let (first, length) = (outputs[0].address().addr(), outputs[0].bytes().len());
    let queue = Queue::beside(first)?;
    let enqueue = || {
        let mut pairs = outputs.iter().zip(sources);
        // SAFETY: the caller's promise; the queue has ended before this function does.
        Ok(unsafe {
            match kind {
                _ if length == 0 => Ok(()),
                Local::Copy => {
                    pairs.try_for_each(|(to, &from)| queue.copy(to.address().addr(), from, length))
                }
                _ => queue.reduce(how, first, sources, length),
            }
        }?)
    };
    // The first launch loads its kernel, which is never timed.
    repeat(Loops { warmup: loops.warmup.max(1), ..loops }, || Ok(queue.wait()?), enqueue)
}

fn repeat(
    loops: Loops,
    wait: impl Fn() -> Result<()>,
    mut work: impl FnMut() -> Result<()>,
) -> Result<Duration> {
    let mut run = |times| (0..times).try_for_each(|_| work()).and_then(|()| wait());
    run(loops.warmup)?;
    let start = Instant::now();
    run(loops.timed)?;
    Ok(start.elapsed())
}
