//! Picks and launches the kernels of `kernels.cu`, which are embedded as PTX.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use super::stream::Stream;
use crate::error::Result;
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::{CUfunction, CUmodule};
use std::collections::HashMap;
use std::ffi::c_uint;
use std::ptr::null_mut;
use std::rc::Rc;

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");
const THREADS_PER_BLOCK: c_uint = 256;
const BYTES_PER_THREAD: usize = 16;
/// Twice what a multiprocessor holds at once, so that none idles for long at the end.
const BLOCKS_PER_MULTIPROCESSOR: c_uint = 16;

/// The parameter of every kernel.
#[repr(C)]
struct Launch {
    into: u64,
    inputs: [u64; 8],
    count: u64,
    n_inputs: c_uint,
    ranks: c_uint,
    stop: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KernelId {
    Reduce(Op, Datatype),
    Finish(Datatype),
}

impl KernelId {
    /// The kernel that combines a pair which the host's loops accept, if a GPU has the type.
    pub fn reducing(datatype: Datatype, op: Op) -> Option<Self> {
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
    pub fn finishing(datatype: Datatype) -> Self {
        Self::Finish(part_of(datatype))
    }

    /// Every kernel, some more than once.
    pub fn all() -> impl Iterator<Item = Self> {
        let pairs = Datatype::ALL.into_iter().flat_map(|datatype| Op::ALL.map(|op| (datatype, op)));
        pairs
            .filter(|&(datatype, op)| Reducer::new(Cpu::detect(), datatype, op).is_some())
            .filter_map(|(datatype, op)| {
                Some([Self::reducing(datatype, op)?, Self::finishing(datatype)])
            })
            .flatten()
    }

    fn name(self) -> String {
        match self {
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
pub(crate) struct Kernels {
    module: Owned<CUmodule>,
    functions: HashMap<KernelId, CUfunction>,
    most_blocks: c_uint,
}

impl Kernels {
    pub fn new(context: &Rc<CudaContext>) -> Result<Self> {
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

    /// The first call for each kernel may wait for all the context's streams, and no later one does.
    pub fn load(&mut self, kernel: KernelId) -> Result<CUfunction> {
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

    /// Runs a kernel over `bytes` of at most 8 inputs. Only one that finishes looks at `ranks`.
    ///
    /// # Safety
    ///
    /// The GPU can reach that many bytes at each address until the stream has run the kernel. They
    /// are whole, aligned elements, and `into` is an input or overlaps none.
    pub unsafe fn launch(
        &mut self,
        stream: &mut Stream,
        kernel: KernelId,
        (into, inputs): (usize, &[usize]),
        bytes: usize,
        ranks: u32,
    ) -> Result<()> {
        let function = self.load(kernel)?;
        let (KernelId::Reduce(_, datatype) | KernelId::Finish(datatype)) = kernel;
        let mut launch = Launch {
            into: into as u64,
            inputs: std::array::from_fn(|at| inputs.get(at).map_or(0, |&input| input as u64)),
            count: (bytes / datatype.size()) as u64,
            n_inputs: inputs.len() as c_uint,
            ranks,
            stop: 0,
        };
        assert!(inputs.len() <= launch.inputs.len());
        let blocks = bytes.div_ceil(THREADS_PER_BLOCK as usize * BYTES_PER_THREAD);
        let (grid, block) = (blocks.min(self.most_blocks as usize) as c_uint, THREADS_PER_BLOCK);
        let (args, extra) = (&mut (&raw mut launch).cast(), null_mut());
        // SAFETY: the caller vouches for the memory, and the driver copies the parameter.
        stream.enqueue(|driver, on| unsafe {
            driver.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, on, args, extra).check()
        })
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
        let parameter = format!("_param_0[{}]", size_of::<Launch>());
        assert_eq!(PTX.matches(&parameter).count(), wanted.len());
    }
}
