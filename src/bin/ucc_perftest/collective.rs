//! Times one collective at one size, between two checked runs.

use std::time::{Duration, Instant};

use ucc::ffi::*;

use crate::Result;
use crate::buffer::Buffer;
use crate::counts::Counts;
use crate::layout::{Layout, Place, placed};
use crate::mapping::Mapping;
use crate::operation::{Collective, Pattern};
use crate::options::{Loops, Options};
use crate::values::Values;
use crate::world::{Request, World};

/// What `dst` holds where a result is due.
const POISON: u8 = 0xA5;

/// The time that this rank spent in the timed iterations.
pub fn time(
    world: &World,
    options: &Options,
    kind: Collective,
    counts: &Counts,
    loops: Loops,
) -> Result<Duration> {
    let mut bench = Bench::new(world, options, kind, counts)?;
    let mut root = options.root;
    let mut call = bench.call(root);
    // SAFETY: `bench` outlives the request, and so does `call`, as its root never shifts.
    let persistent = options.persistent.then(|| unsafe { world.init(&mut call.args) });
    let persistent = persistent.transpose()?;

    bench.run_checked(&mut call, persistent.as_ref(), 0)?;
    if call.layout.in_place {
        // Zeros stay zeros, where other values would grow into slow infinities.
        bench.dst.bytes_mut().fill(0);
        bench.dst.upload()?;
    }
    let mut total = Duration::ZERO;
    for iteration in 0..loops.warmup + loops.timed {
        world.barrier()?;
        let start = Instant::now();
        bench.run(&mut call, persistent.as_ref())?;
        if iteration >= loops.warmup {
            total += start.elapsed();
        }
        if options.root_shift != 0 {
            root = (root + options.root_shift) % world.job.size;
            call = bench.call(root);
        }
    }
    // A rank that began to check would take the core of one that is still being timed.
    world.barrier()?;
    bench.run_checked(&mut call, persistent.as_ref(), 1)?;

    persistent.map_or(Ok(()), Request::finalize)?;
    bench.mapping.unmap()?;
    Ok(total)
}

struct Bench<'a> {
    world: &'a World<'a>,
    options: &'a Options,
    kind: Collective,
    counts: &'a Counts,
    src: Buffer,
    dst: Buffer,
    mapping: Mapping,
}

/// The arguments for one root.
struct Call {
    layout: Layout,
    args: ucc_coll_args_t,
    /// The counts and displacements that `args` points to.
    _arrays: Vec<Vec<u64>>,
}

impl<'a> Bench<'a> {
    fn new(
        world: &'a World,
        options: &'a Options,
        kind: Collective,
        counts: &'a Counts,
    ) -> Result<Self> {
        let (rank, ranks) = (world.job.rank, world.job.size);
        // If the root shifts, the buffers must suit both the root and the others.
        let roots = match options.root_shift {
            0 => [options.root; 2],
            _ => [rank, (rank + 1) % ranks],
        };
        let [a, b] = roots.map(|root| {
            Layout::new(kind.pattern, counts, Place { rank, ranks, root }, options.in_place)
        });
        let src = Buffer::new(
            a.src_count().max(b.src_count()) * options.datatype.size(),
            options.memory,
        )?;
        let dst = Buffer::new(
            a.dst_count().max(b.dst_count()) * options.datatype.size(),
            options.memory,
        )?;
        let mapping = Mapping::new(world, options.map, &src, &dst)?;
        Ok(Self { world, options, kind, counts, src, dst, mapping })
    }

    fn call(&mut self, root: usize) -> Call {
        let Self { options, kind, counts, .. } = *self;
        let (rank, ranks) = (self.world.job.rank, self.world.job.size);
        let layout =
            Layout::new(kind.pattern, counts, Place { rank, ranks, root }, options.in_place);
        let (datatype, mem_type) = (options.datatype.code, options.memory.code().into());

        let flat = |buffer: &Buffer, count: usize| {
            let (buffer, count) = (buffer.address(), count as u64);
            CollBuffer { info: ucc_coll_buffer_info_t { buffer, count, datatype, mem_type } }
        };
        let mut arrays = Vec::new();
        let mut blocks = |buffer: &Buffer, count_of: &dyn Fn(usize) -> usize| {
            let mut counts: Vec<_> = (0..ranks).map(|peer| count_of(peer) as u64).collect();
            let starts =
                counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
            let mut displacements: Vec<_> = starts.collect();
            let info_v = ucc_coll_buffer_info_v_t {
                buffer: buffer.address(),
                counts: counts.as_mut_ptr(),
                displacements: displacements.as_mut_ptr(),
                datatype,
                mem_type,
            };
            arrays.extend([counts, displacements]);
            CollBuffer { info_v }
        };
        let src = match (kind.pattern, kind.vector) {
            (Pattern::Bcast, _) => flat(&self.dst, layout.dst_count()),
            (Pattern::Alltoall | Pattern::Scatter, true) => {
                blocks(&self.src, &|to| counts.between(rank, to))
            }
            _ => flat(&self.src, layout.src_count()),
        };
        let dst = match kind.vector && kind.pattern != Pattern::Scatter {
            true => blocks(&self.dst, &|from| counts.between(from, rank)),
            false => flat(&self.dst, layout.dst_count()),
        };

        let mut args = ucc_coll_args_t {
            mask: UCC_COLL_ARGS_FIELD_FLAGS.bit(),
            coll_type: kind.code.into(),
            src,
            dst,
            op: options.op.into(),
            flags: UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
            root: root as u64,
            ..Default::default()
        };
        if layout.in_place {
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
        }
        if options.persistent {
            args.flags |= UCC_COLL_ARGS_FLAG_PERSISTENT;
        }
        self.mapping.add_to(&mut args);
        Call { layout, args, _arrays: arrays }
    }

    /// One iteration.
    #[inline]
    fn run(&mut self, call: &mut Call, persistent: Option<&Request>) -> Result<()> {
        if let Some(request) = persistent {
            return request.run();
        }
        // SAFETY: the request ends here, while the buffers and arrays are borrowed.
        let request = unsafe { self.world.init(&mut call.args) }?;
        request.run()?;
        request.finalize()
    }

    /// One iteration on fresh values, which must give the right result and leave `src` alone.
    fn run_checked(
        &mut self,
        call: &mut Call,
        request: Option<&Request>,
        round: u64,
    ) -> Result<()> {
        let values = Values::new(self.options, self.world.job.size, round);
        let size = self.options.datatype.size();
        let span = |offset: usize, count: usize| offset * size..(offset + count) * size;

        self.dst.bytes_mut().fill(POISON);
        let (holder, start) = match call.layout.input_in_dst {
            Some(start) => (&mut self.dst, start),
            None => (&mut self.src, 0),
        };
        for (offset, count, content) in placed(&call.layout.input, start) {
            values.write(content, &mut holder.bytes_mut()[span(offset, count)]);
        }

        self.src.upload()?;
        self.dst.upload()?;
        self.run(call, request)?;
        self.src.download()?;
        self.dst.download()?;

        let layout = &call.layout;
        let verify = |name, buffer: &Buffer, blocks, start| {
            placed(blocks, start).try_for_each(|(offset, count, content)| {
                values.verify(content, &buffer.bytes()[span(offset, count)], name, offset)
            })
        };
        verify("the destination", &self.dst, &layout.output, layout.output_at)?;
        if layout.input_in_dst.is_none() {
            verify("the source", &self.src, &layout.input, 0)?;
        }
        Ok(())
    }
}
