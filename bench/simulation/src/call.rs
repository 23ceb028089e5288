//! One timed call: its buffers, its right result, and the MPI's way to make it. Rank 0 is the root.

use crate::algos::{Kind, Shape};
use crate::hash::mix;
use crate::smpi::*;

const ELEMENT: usize = size_of::<u32>();
/// A call has real data, and is checked, if no more than this is in all ranks' sources or results.
const MOST_CHECKED: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Call {
    pub kind: Kind,
    /// Of the vector, or of one block.
    pub bytes: usize,
    pub ranks: u32,
}

/// A rank's source and destination. A broadcast has only the latter.
pub type Buffers = [*mut u8; 2];

/// Element `index` of a rank's source is the product of two of these, so sums are quick to predict.
fn factor(of: usize) -> u32 {
    (mix(1, of as u64) >> 16) as u32 | 1
}

fn value(weight: u32, index: usize) -> u32 {
    weight.wrapping_mul(factor(!index))
}

impl Call {
    /// Reads `COLLECTIVE:BYTES`.
    pub fn parse(text: &str, ranks: u32) -> Self {
        let (name, bytes) = text.split_once(':').expect("COLLECTIVE:BYTES");
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name).expect("a collective");
        Self { kind, bytes: bytes.parse().expect("a length"), ranks }
    }

    pub fn shape(self) -> Shape {
        let element = if self.kind.reduces() { ELEMENT } else { 1 };
        Shape { kind: self.kind, bytes: self.bytes, element, ..Shape::default() }
    }

    /// The elements of a rank's source and destination.
    pub fn counts(self, rank: u32) -> [usize; 2] {
        let (one, all) = (self.bytes / ELEMENT, self.bytes / ELEMENT * self.ranks as usize);
        match self.kind {
            Kind::Allgather => [one, all],
            Kind::Alltoall => [all, all],
            Kind::ReduceScatter => [all, one],
            Kind::Gather if rank == 0 => [one, all],
            Kind::Scatter if rank == 0 => [all, one],
            _ => [one, one],
        }
    }

    pub fn is_checked(self) -> bool {
        let [src, dst] = self.counts(1);
        src.max(dst) * ELEMENT * self.ranks as usize <= MOST_CHECKED
    }

    pub fn fill(self, rank: u32) -> [Vec<u32>; 2] {
        let [src, dst] = self.counts(rank);
        let src: Vec<_> = (0..src).map(|index| value(factor(rank as usize), index)).collect();
        let dst = if self.kind == Kind::Bcast && rank == 0 { src.clone() } else { vec![0; dst] };
        [src, dst]
    }

    pub fn is_right(self, rank: u32, dst: &[u32]) -> bool {
        let one = self.bytes / ELEMENT;
        let (own, sum) =
            (rank as usize * one, (0..self.ranks as usize).map(factor).fold(0, u32::wrapping_add));
        dst.iter().enumerate().all(|(index, &found)| match self.kind {
            Kind::Reduce | Kind::Gather if rank != 0 => true,
            Kind::Bcast => found == value(factor(0), index),
            Kind::Scatter => found == value(factor(0), own + index),
            Kind::Reduce | Kind::Allreduce => found == value(sum, index),
            Kind::ReduceScatter => found == value(sum, own + index),
            Kind::Alltoall => found == value(factor(index / one), own + index % one),
            _ => found == value(factor(index / one), index % one),
        })
    }

    /// # Safety
    ///
    /// The buffers are as long as [`Self::counts`] says.
    pub unsafe fn by_mpi(self, [src, dst]: Buffers) {
        let (count, comm) = ((self.bytes / ELEMENT) as i32, MPI_COMM_WORLD);
        let (of, sum) = (&raw const smpi_MPI_UNSIGNED, &raw const smpi_MPI_SUM);
        // SAFETY: the caller's promise.
        unsafe {
            match self.kind {
                Kind::Barrier => MPI_Barrier(comm),
                Kind::Bcast => MPI_Bcast(dst, count, of, 0, comm),
                Kind::Reduce => MPI_Reduce(src, dst, count, of, sum, 0, comm),
                Kind::Allreduce => MPI_Allreduce(src, dst, count, of, sum, comm),
                Kind::ReduceScatter => {
                    let counts = vec![count; self.ranks as usize];
                    MPI_Reduce_scatter(src, dst, counts.as_ptr(), of, sum, comm);
                }
                Kind::Allgather => MPI_Allgather(src, count, of, dst, count, of, comm),
                Kind::Alltoall => MPI_Alltoall(src, count, of, dst, count, of, comm),
                Kind::Gather => MPI_Gather(src, count, of, dst, count, of, 0, comm),
                Kind::Scatter => MPI_Scatter(src, count, of, dst, count, of, 0, comm),
                kind => panic!("{} is not raced", kind.name()),
            }
        }
    }
}
