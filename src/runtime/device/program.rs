//! One rank's part of a call that is enqueued whole, and the memory that it holds meanwhile.

use super::route::Backend;
use crate::cuda::{Command, Gpu, Kernel, Move, PoolBlock, Stop};
use crate::engine::{Memory, Operands};
use crate::error::{Result, ensure};
use crate::transport::nccl::NcclWork;
use crate::transport::workspace::{Compiled, Relayed};
use cudarc::driver::sys::CUstream;
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Program {
    pub backend: Backend,
    commands: Vec<Command>,
    /// It follows the commands.
    nccl: Option<NcclWork>,
    pub relayed: Vec<Relayed>,
    pub blocks: Vec<Arc<PoolBlock>>,
    gpu: Arc<Gpu>,
}

/// Refuses buffers that a kernel would fault on.
pub(super) fn check_alignment(call: &Operands) -> Result<()> {
    let to =
        call.arithmetic.and_then(|(datatype, op)| Kernel::alignment(datatype, op)).unwrap_or(1);
    let is_aligned = call.device_addresses().all(|at| at.is_multiple_of(to));
    ensure!(is_aligned, InvalidParam, "a buffer on the GPU is not aligned to {to} bytes");
    Ok(())
}

/// The copies that put runs side by side, from `at` on.
pub(super) fn packing(runs: &[Range<usize>], mut at: usize) -> Vec<Move> {
    let mut moves = Vec::<Move>::new();
    for run in runs {
        match moves.last_mut().filter(|last| last.from + last.bytes == run.start) {
            Some(last) => last.bytes += run.len(),
            None => moves.push(Move { into: at, from: run.start, bytes: run.len() }),
        }
        at += run.len();
    }
    moves
}

impl Program {
    /// It is the backend's next call. `is_message` says that it is a send or a receive.
    pub fn new(
        backend: Backend,
        gpu: Arc<Gpu>,
        mut call: Operands,
        is_message: bool,
    ) -> Result<Self> {
        let (commands, nccl, relayed, blocks) = Default::default();
        let mut program = Self { backend, commands, nccl, relayed, blocks, gpu };
        if matches!(program.backend, Backend::Nccl(_)) {
            call.set_apart();
        }
        if !call.gathered.is_empty() {
            let copy =
                program.gpu.take(Memory::Device, call.gathered.iter().map(Range::len).sum())?;
            program
                .commands
                .extend(packing(&call.gathered, copy.at).into_iter().map(Command::Copy));
            call.relocate(0, copy.at);
            program.blocks.push(Arc::new(copy));
        }
        match &program.backend {
            Backend::Nccl(_) if is_message => {
                let (at, root) =
                    (call.bases[usize::from(call.me != call.shape.root)], call.shape.root);
                program.nccl = Some(NcclWork::message(call.me, root, at, call.shape.bytes));
            }
            Backend::Nccl(_) => program.nccl = Some(NcclWork::new(&call)),
            Backend::Workspace(workspace) => {
                let Compiled { commands, relayed, scratch } = workspace.compile(&call)?;
                program.commands.extend(commands);
                program.blocks.extend(scratch);
                program.relayed = relayed;
            }
        }
        Ok(program)
    }

    /// Adds what is to follow on the stream, and gives back what must wait until it [is there](Self::is_enqueued).
    pub fn append(&mut self, last: Command) -> Vec<Command> {
        if self.nccl.is_some() {
            return vec![Command::GUARD, last];
        }
        self.commands.push(last);
        Vec::new()
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Enqueues the next `part` of its commands, and NCCL's work after the last.
    ///
    /// # Safety
    ///
    /// The stream is live and of its GPU. The call's buffers and this program's blocks are valid until
    /// the stream has run it, and the backend's last call [is enqueued](Self::is_enqueued).
    pub unsafe fn enqueue(
        &self,
        part: Range<usize>,
        stream: CUstream,
        stop: Option<&Stop>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.gpu.enqueue(stream, &self.commands[part.clone()], stop)?;
            match (&self.backend, &self.nccl) {
                (Backend::Nccl(comm), Some(work)) if part.end == self.len() => {
                    comm.launch(work, stream)
                }
                _ => Ok(()),
            }
        }
    }

    /// NCCL may launch from a thread of its own. This also tells of an error that it has met since.
    pub fn is_enqueued(&self) -> Result<bool> {
        match &self.backend {
            Backend::Nccl(comm) => comm.is_ready("run the call"),
            Backend::Workspace(_) => Ok(true),
        }
    }
}
