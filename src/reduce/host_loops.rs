//! The copy and reduce loops over slices, so that `ucc_perftest` can time them.

use super::{Cpu, Datatype, Op, Reducer};

/// Copies a slice to another of the same length.
pub fn copy(into: &mut [u8], from: &[u8]) {
    assert_eq!(into.len(), from.len());
    // SAFETY: the slices are equally long, and one is exclusive.
    unsafe { Cpu::detect().copy(into.as_mut_ptr(), from.as_ptr(), from.len()) }
}

/// One operation on one datatype.
pub struct Reduction {
    reducer: Reducer,
    element: usize,
}

impl Reduction {
    /// Takes the ids of the C API. `None` if the library refuses the pair.
    pub fn new(datatype: u64, op: u32) -> Option<Self> {
        let datatype = Datatype::from_id(datatype)?;
        let reducer = Reducer::new(Cpu::detect(), datatype, Op::from_id(op)?)?;
        Some(Self { reducer, element: datatype.size() })
    }

    /// Reduces two or more vectors, each as long as `into`.
    pub fn run(&self, into: &mut [u8], sources: &[&[u8]]) {
        let (bytes, into) = (into.len(), into.as_mut_ptr());
        assert!(sources.len() >= 2 && bytes.is_multiple_of(self.element));
        assert!(sources.iter().all(|source| source.len() == bytes));
        let mut left = sources[0].as_ptr();
        // SAFETY: every vector is `bytes` of whole elements, and `into` overlaps no source.
        unsafe {
            for right in &sources[1..] {
                self.reducer.combine(into, left, right.as_ptr(), bytes);
                left = into;
            }
            self.reducer.finish(into, bytes, sources.len() as u32);
        }
    }
}
