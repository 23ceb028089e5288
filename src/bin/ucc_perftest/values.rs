//! What goes into buffers, and what must come out.
//!
//! Operands are small integers, chosen so that every partial result is exact in the datatype.
//! So there is one right answer, in whatever order the library combines them.

use ucc::ffi::*;

use crate::Result;
use crate::datatype::Datatype;
use crate::options::Options;

/// Operands repeat after this many elements, so checking costs no pass per rank. It is a prime, so
/// that a misplaced block does not look right.
const PERIOD: usize = 1021;

/// What a run of elements holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// Bytes that are only moved.
    Message { from: usize, to: usize },
    /// A rank's vector in a reduction.
    Operand { rank: usize },
    /// The result of the reduction, from element `start` on.
    Reduced { start: usize },
}

/// The data of one run. Each `round` has its own, so that a stale result shows.
pub struct Values {
    datatype: Datatype,
    op: ucc_reduction_op_t,
    ranks: usize,
    seed: u64,
}

/// Well-mixed bits that depend on every word.
pub fn hash(words: &[u64]) -> u64 {
    words.iter().fold(0x9E37_79B9_7F4A_7C15, |state, &word| {
        let product = u128::from(state ^ word) * 0xD1B5_4A32_D192_ED03;
        let folded = (product >> 64) as u64 ^ product as u64;
        (folded ^ folded >> 32).wrapping_mul(0xAEF1_7502_108E_F2D9).rotate_left(32)
    })
}

impl Values {
    pub fn new(options: &Options, ranks: usize, round: u64) -> Self {
        Self {
            datatype: options.datatype,
            op: options.op,
            ranks,
            seed: hash(&[options.seed, round]),
        }
    }

    pub fn write(&self, content: Content, into: &mut [u8]) {
        let (size, count) = (self.datatype.size(), into.len() / self.datatype.size());
        let period = |element: &dyn Fn(usize) -> [i64; 2], divisor| -> Vec<u8> {
            (0..count.min(PERIOD)).flat_map(|i| self.datatype.encode(element(i), divisor)).collect()
        };
        let period = match content {
            Content::Operand { rank } => period(&|i| self.operand(rank, i), 1),
            Content::Reduced { start } => {
                let divisor = if self.op == UCC_OP_AVG { self.ranks as i64 } else { 1 };
                period(&|i| self.reduced((start + i) % PERIOD), divisor)
            }
            Content::Message { from, to } => {
                let message = hash(&[self.seed, from as u64, to as u64]);
                for (i, word) in into.chunks_mut(8).enumerate() {
                    word.copy_from_slice(&hash(&[message, i as u64]).to_le_bytes()[..word.len()]);
                }
                return;
            }
        };
        into.chunks_mut(PERIOD * size).for_each(|run| run.copy_from_slice(&period[..run.len()]));
    }

    /// Checks the part of buffer `name` that starts at element `offset`.
    pub fn verify(&self, content: Content, found: &[u8], name: &str, offset: usize) -> Result<()> {
        let mut expected = Vec::new();
        expected.try_reserve_exact(found.len())?;
        expected.resize(found.len(), 0);
        self.write(content, &mut expected);
        if found == expected {
            return Ok(());
        }
        let computed = matches!(content, Content::Reduced { .. });
        let size = self.datatype.size();
        let mut pairs = found.chunks(size).zip(expected.chunks(size)).zip(offset..);
        match pairs.find(|((a, b), _)| a != b && !(computed && self.datatype.same_value(a, b))) {
            None => Ok(()),
            Some(((found, expected), index)) => {
                let (found, expected) = (hex(found), hex(expected));
                Err(format!("wrong result at index {index} of {name}: {found}, not {expected}")
                    .into())
            }
        }
    }

    /// Real and imaginary part.
    fn operand(&self, rank: usize, index: usize) -> [i64; 2] {
        let (limit, ranks) = (self.datatype.exact_up_to(), self.ranks as i64);
        // Ranks take turns at being among the few whose operand is not neutral.
        let among = |few: i64| ((rank + index) as i64) % ranks < few;
        let random = |part: u64, least: i64, most: i64| {
            let bits = hash(&[self.seed, rank as u64, index as u64, part]);
            let magnitude = least + (bits >> 1) as i64 % (most - least + 1);
            if self.datatype.is_signed() && bits & 1 == 1 { -magnitude } else { magnitude }
        };
        let addends = ranks.min(limit / 4);
        let [re, im] = match self.op {
            UCC_OP_MIN | UCC_OP_MAX => [random(0, 1, limit), 0],
            // No product exceeds |3 + i|^4 = 100.
            UCC_OP_PROD if among(4) => [random(0, 1, 3), random(1, 0, 1)],
            UCC_OP_PROD => [random(0, 1, 1), 0],
            _ if among(addends) => [0, 1].map(|part| random(part, 1, limit / addends)),
            _ => [0, 0],
        };
        [re, if self.datatype.complex { im } else { 0 }]
    }

    fn reduced(&self, index: usize) -> [i64; 2] {
        (1..self.ranks).fold(self.operand(0, index), |[a, b], rank| {
            let [c, d] = self.operand(rank, index);
            match self.op {
                UCC_OP_MIN => [a.min(c), 0],
                UCC_OP_MAX => [a.max(c), 0],
                UCC_OP_PROD => [a * c - b * d, a * d + b * c],
                _ => [a + c, b + d],
            }
        })
    }
}

fn hex(element: &[u8]) -> String {
    element.iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}"))
}
