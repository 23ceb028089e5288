//! The hashing and the random numbers that ranks must compute alike, in every release.

/// 2^64 over the golden ratio: an odd multiplier that carries every bit into the highest ones.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads every bit of `a` and `b` over the result, which for a fixed `a` is one to one.
pub(crate) const fn mix(a: u64, b: u64) -> u64 {
    scramble(a.wrapping_mul(GOLDEN).rotate_left(29) ^ b)
}

/// SplitMix64. What a seed gives is a promise, which no crate makes for its next release.
pub(crate) const fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(GOLDEN);
    scramble(*state)
}

const fn scramble(x: u64) -> u64 {
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
