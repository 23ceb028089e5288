//! All that a plain call says, but for its addresses: the key under which its request is kept.
//!
//! Calls with equal fingerprints decode to the same thing, so every field that
//! [`Decoder`](super::Decoder) reads is here, and as there, none that may hold garbage.

use super::side::{Arrays, Side};
use super::{flags_of, forms};
use crate::algos::Kind;
use crate::cuda;
use crate::ffi::abi::*;
use crate::runtime::{Fingerprint, Place};

/// The flags that decoding reads. A timeout and a callback are options, which every init sets.
const FLAGS: u64 = UCC_COLL_ARGS_FLAG_IN_PLACE.bit()
    | UCC_COLL_ARGS_FLAG_PERSISTENT.bit()
    | UCC_COLL_ARGS_FLAG_COUNT_64BIT.bit()
    | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT.bit();

/// Gives the fingerprint and the two bases, and appends what the call's arrays hold to `lists`.
/// `None` means that the call is not plain: it has a tag, an active set, a generic type or a flaw.
///
/// # Safety
///
/// As for [`Decoder::new`](super::Decoder::new).
#[inline(always)]
pub(in crate::ffi) unsafe fn fingerprint(
    args: &ucc_coll_args_t,
    kind: Kind,
    team: Place,
    lists: &mut Vec<u64>,
) -> Option<(Fingerprint, [*mut u8; 2])> {
    if args.mask & (UCC_COLL_ARGS_FIELD_TAG | UCC_COLL_ARGS_FIELD_ACTIVE_SET) != 0 {
        return None;
    }
    let flags = flags_of(args) & FLAGS;
    let root = if kind.has_root() { u32::try_from(args.root).ok()? } else { 0 };
    let op = if kind.reduces() { u8::try_from(args.op.int()).ok()? } else { 0 };
    let (src, dst, _) = forms(kind, root == team.rank.0, UCC_COLL_ARGS_FLAG_IN_PLACE.is_in(flags));
    // How 32 bits are widened is the same for all calls of a context.
    let arrays = Arrays::new(team.size, flags, false);
    let dst_raw = if kind == Kind::Bcast { &args.src } else { &args.dst };
    // SAFETY: `forms` says which member the API has the client set.
    let (src, dst) =
        unsafe { (Side::new("", &args.src, src, arrays), Side::new("", dst_raw, dst, arrays)) };
    // A spare is for host memory, and only the driver could tell that these are.
    if (src.may_be_on_device() || dst.may_be_on_device()) && cuda::is_loaded() {
        return None;
    }
    let ((src_types, src_count), (dst_types, dst_count)) = (src.note(lists)?, dst.note(lists)?);
    let what = u32::from_le_bytes([kind as u8 | (flags as u8) << 4, op, src_types, dst_types]);
    let words = [team.key, u64::from(root) << 32 | u64::from(what), src_count, dst_count];
    Some((Fingerprint(words), [src.base(), dst.base()]))
}

static_assertions::const_assert!(FLAGS < 16);
