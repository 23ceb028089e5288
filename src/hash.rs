//! Hashing and random numbers. All but [`random`] give the same in every build.

use core::hash::{Hash, Hasher};

/// 2^64 over the golden ratio: an odd multiplier that carries every bit into the highest ones.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads every bit of `a` and `b` over the result, which for a fixed `a` is one to one.
pub const fn mix(a: u64, b: u64) -> u64 {
    scramble(a.wrapping_mul(GOLDEN).rotate_left(29) ^ b)
}

/// SplitMix64. What a seed gives is a promise, which no crate makes for its next release.
pub(crate) const fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(GOLDEN);
    scramble(*state)
}

/// A hash that may cross the wire, which that of the standard library is not promised to be.
pub(crate) fn digest(value: impl Hash) -> u64 {
    struct Digest(u64);
    impl Hasher for Digest {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |digest, &byte| mix(digest, byte.into()));
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut hasher = Digest(GOLDEN);
    value.hash(&mut hasher);
    hasher.finish()
}

/// Differs at every call and in every process, forked ones too.
#[cfg(feature = "std")]
pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one((std::process::id(), std::time::Instant::now()))
}

const fn scramble(x: u64) -> u64 {
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
