//! Picks and launches the kernels of `kernels.cu`, which are embedded as PTX.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use crate::error::Result;
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::{CUfunction, CUmodule, CUstream};
use std::collections::HashMap;
use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");
const THREADS_PER_BLOCK: c_uint = 256;
const BYTES_PER_THREAD: usize = 16;
/// Twice what a multiprocessor holds at once, so that none idles for long at the end.
const BLOCKS_PER_MULTIPROCESSOR: c_uint = 16;

/// The most inputs of a reduction, and the most runs of a copy.
pub(crate) const OPERANDS: usize = 8;

/// The parameter of a kernel that reduces or finishes.
#[repr(C)]
struct Launch {
    into: u64,
    inputs: [u64; OPERANDS],
    count: u64,
    n_inputs: c_uint,
    ranks: c_uint,
    stop: u64,
}

/// The parameter of the kernel that copies.
#[repr(C)]
struct Copies {
    into: [u64; OPERANDS],
    from: [u64; OPERANDS],
    bytes: [u64; OPERANDS],
    stop: u64,
}

/// A copy of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Move {
    pub into: usize,
    pub from: usize,
    pub bytes: usize,
}

/// The work of one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    /// No run overlaps what another writes. With none, it only [obeys](super::Stop).
    Copy(Vec<Move>),
    /// From the left. All hold whole, aligned elements, and `into` is an input or overlaps none.
    Reduce { how: (Datatype, Op), into: usize, inputs: Vec<usize>, bytes: usize },
    /// Turns sums into averages.
    Finish { datatype: Datatype, data: usize, bytes: usize, ranks: u32 },
}

impl Kernel {
    /// What elements must be aligned to, if a kernel reduces them.
    pub fn alignment(datatype: Datatype, op: Op) -> Option<usize> {
        KernelId::reducing(datatype, op).map(|_| part_of(datatype).size())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum KernelId {
    Copy,
    Reduce(Op, Datatype),
    Finish(Datatype),
}

impl KernelId {
    /// The kernel that combines a pair which the host's loops accept, if a GPU has the type.
    fn reducing(datatype: Datatype, op: Op) -> Option<Self> {
        use Datatype::*;
        let op = if op == Op::Avg { Op::Sum } else { op };
        let alike = match (op, datatype) {
            (_, Float128 | Float128Complex) => return None,
            _ if !datatype.has_id() => return None,
            (Op::Band | Op::Bor | Op::Bxor, _) => Uint8,
            (Op::Max | Op::Min, _) => datatype,
            (_, Int8) => Uint8,
            (_, Int16) => Uint16,
            (_, Int32) => Uint32,
            (_, Int64) => Uint64,
            (_, Int128) => Uint128,
            (Op::Sum, _) => part_of(datatype),
            _ => datatype,
        };
        Some(Self::Reduce(op, alike))
    }

    /// The kernel that turns sums into averages, for a type that has one to make the sums.
    fn finishing(datatype: Datatype) -> Self {
        Self::Finish(part_of(datatype))
    }

    /// Every kernel, some more than once.
    fn all() -> impl Iterator<Item = Self> {
        let pairs = Datatype::ALL.into_iter().flat_map(|datatype| Op::ALL.map(|op| (datatype, op)));
        pairs
            .filter(|&(datatype, op)| Reducer::new(Cpu::detect(), datatype, op).is_some())
            .filter_map(|(datatype, op)| {
                Some([Self::reducing(datatype, op)?, Self::finishing(datatype)])
            })
            .flatten()
            .chain([Self::Copy])
    }

    fn name(self) -> String {
        match self {
            Self::Copy => "copy".into(),
            Self::Reduce(op, datatype) => format!("reduce_{}_{}", op.name(), datatype.name()),
            Self::Finish(datatype) => format!("finish_{}", datatype.name()),
        }
    }
}

fn part_of(datatype: Datatype) -> Datatype {
    match datatype {
        Datatype::Float32Complex => Datatype::Float32,
        Datatype::Float64Complex => Datatype::Float64,
        real => real,
    }
}

/// It is dropped after the stream that ran its kernels.
pub(super) struct Kernels {
    module: Owned<CUmodule>,
    functions: HashMap<KernelId, CUfunction>,
    most_blocks: c_uint,
}

// SAFETY: a module's functions belong to no thread.
unsafe impl Send for Kernels {}

impl Kernels {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let (mut device, mut count, which) = (0, 0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        // SAFETY: the text ends in a NUL, and the calls write only the variables given.
        let module = unsafe {
            context.enter(|driver| {
                driver.cuCtxGetDevice(&mut device).check()?;
                driver.cuDeviceGetAttribute(&mut count, which, device).check()
            })?;
            let text = PTX.as_ptr().cast();
            context.create(|driver, it| driver.cuModuleLoadData(it, text), Driver::cuModuleUnload)
        };
        let module =
            module.map_err(|why| why.within("the kernels need CUDA 12, its JIT and sm_70"))?;
        let most_blocks = count as c_uint * BLOCKS_PER_MULTIPROCESSOR;
        Ok(Self { module, functions: HashMap::new(), most_blocks })
    }

    pub fn load_all(&mut self) -> Result<()> {
        KernelId::all().try_for_each(|kernel| self.load(kernel).map(drop))
    }

    /// The first call for each kernel may wait for all the context's streams, and no later one does.
    fn load(&mut self, kernel: KernelId) -> Result<CUfunction> {
        if let Some(&function) = self.functions.get(&kernel) {
            return Ok(function);
        }
        let (mut function, name) = (null_mut(), kernel.name() + "\0");
        // SAFETY: the name ends in a NUL, and the call writes only the function.
        self.module.context.enter(|driver| unsafe {
            driver
                .cuModuleGetFunction(&mut function, self.module.handle, name.as_ptr().cast())
                .check()
        })?;
        self.functions.insert(kernel, function);
        Ok(function)
    }

    /// Gives a launch that needs no access to `self`. `stop` is the address of a [`Stop`](super::Stop), or zero.
    pub fn prepare(&mut self, kernel: &Kernel, stop: usize) -> Result<Prepared> {
        let stop = stop as u64;
        let over = |id, into: usize, inputs: &[usize], bytes: usize, ranks| {
            let (KernelId::Reduce(_, datatype) | KernelId::Finish(datatype)) = id else {
                unreachable!("a copy has no elements")
            };
            let (count, n_inputs) = ((bytes / datatype.size()) as u64, inputs.len() as c_uint);
            let (into, inputs) = (into as u64, padded(inputs.iter().copied()));
            (id, Parameter::Launch(Launch { into, inputs, count, n_inputs, ranks, stop }), bytes, 1)
        };
        let (id, parameter, longest, rows) = match *kernel {
            Kernel::Copy(ref runs) => {
                let column = |of: fn(&Move) -> usize| padded(runs.iter().map(of));
                let (into, from) = (column(|it| it.into), column(|it| it.from));
                let copies = Copies { into, from, bytes: column(|it| it.bytes), stop };
                let longest = runs.iter().map(|it| it.bytes).max().unwrap_or(0);
                (KernelId::Copy, Parameter::Copies(copies), longest, runs.len().max(1) as c_uint)
            }
            Kernel::Reduce { how: (datatype, op), into, ref inputs, bytes } => {
                let id = KernelId::reducing(datatype, op).expect("its alignment was asked for");
                over(id, into, inputs, bytes, 1)
            }
            Kernel::Finish { datatype, data, bytes, ranks } => {
                over(KernelId::finishing(datatype), data, &[], bytes, ranks)
            }
        };
        let blocks = longest.div_ceil(THREADS_PER_BLOCK as usize * BYTES_PER_THREAD);
        let blocks = blocks.min((self.most_blocks / rows) as usize).max(1) as c_uint;
        Ok(Prepared { function: self.load(id)?, grid: (blocks, rows), parameter })
    }
}

fn padded(values: impl ExactSizeIterator<Item = usize>) -> [u64; OPERANDS] {
    assert!(values.len() <= OPERANDS);
    let mut values = values.map(|value| value as u64);
    std::array::from_fn(|_| values.next().unwrap_or(0))
}

enum Parameter {
    Launch(Launch),
    Copies(Copies),
}

pub(super) struct Prepared {
    function: CUfunction,
    grid: (c_uint, c_uint),
    parameter: Parameter,
}

impl Prepared {
    /// # Safety
    ///
    /// The stream is live and its context current. The GPU can reach all that the kernel names, until
    /// the stream has run it.
    pub unsafe fn launch(mut self, driver: &Driver, stream: CUstream) -> Result<()> {
        let mut parameter: *mut c_void = match &mut self.parameter {
            Parameter::Launch(it) => (&raw mut *it).cast(),
            Parameter::Copies(it) => (&raw mut *it).cast(),
        };
        let (Self { function, grid: (x, y), .. }, block) = (&self, THREADS_PER_BLOCK);
        // SAFETY: the caller's promise, and the driver copies the parameter.
        unsafe {
            driver.cuLaunchKernel(
                *function,
                *x,
                *y,
                1,
                block,
                1,
                1,
                0,
                stream,
                &mut parameter,
                null_mut(),
            )
        }
        .check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_ptx_holds_exactly_the_kernels_that_can_be_asked_for() {
        let wanted: BTreeSet<_> = KernelId::all().map(KernelId::name).collect();
        let entry = |line: &str| Some(line.strip_prefix(".visible .entry ")?.replace('(', ""));
        assert_eq!(PTX.lines().filter_map(entry).collect::<BTreeSet<_>>(), wanted);
        let with = |bytes: usize| PTX.matches(&format!("_param_0[{bytes}]")).count();
        assert_eq!((with(size_of::<Launch>()), with(size_of::<Copies>())), (wanted.len() - 1, 1));
    }
}
