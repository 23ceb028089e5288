//! All that a plain call says, but for its addresses: the key under which its request is kept.
//!
//! Calls with equal fingerprints and arrays decode to the same thing, so every field that
//! [`Decoder`](super::Decoder) reads is here, and as there, none that may hold garbage. Nothing is
//! checked: only a call that was decoded leaves a request to be found.

use super::side::{Arrays, Form, Side};
use super::{flags_of, forms};
use crate::algos::Kind;
use crate::cuda;
use crate::ffi::abi::*;
use crate::runtime::{Fingerprint, Membership};

/// The flags that decoding reads. A timeout and a callback are options, which every init sets.
const FLAGS: u64 = UCC_COLL_ARGS_FLAG_IN_PLACE.bit()
    | UCC_COLL_ARGS_FLAG_PERSISTENT.bit()
    | UCC_COLL_ARGS_FLAG_COUNT_64BIT.bit()
    | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT.bit();

static_assertions::const_assert!(FLAGS <= u8::MAX as u64);

/// A call as the client wrote it.
#[derive(Clone, Copy)]
pub(in crate::ffi) struct RawCall<'a> {
    pub args: &'a ucc_coll_args_t,
    pub kind: Kind,
    forms: [Form; 2],
    team: &'a Membership,
}

impl<'a> RawCall<'a> {
    /// # Safety
    ///
    /// As for [`Decoder::new`](super::Decoder::new).
    #[inline(always)]
    pub unsafe fn new(args: &'a ucc_coll_args_t, kind: Kind, team: &'a Membership) -> Self {
        let is_root = kind.has_root() && args.root == team.rank.0.into();
        let (src, dst, _) = forms(kind, is_root, UCC_COLL_ARGS_FLAG_IN_PLACE.is_in(flags_of(args)));
        Self { args, kind, forms: [src, dst], team }
    }

    #[inline(always)]
    fn sides(self) -> [Side<'a>; 2] {
        let (args, [src, dst]) = (self.args, self.forms);
        // How 32 bits are widened is the same for all calls of a context.
        let arrays = Arrays::new(self.team.size, flags_of(args), false);
        let dst_raw = if self.kind == Kind::Bcast { &args.src } else { &args.dst };
        // SAFETY: `forms` says which member the API has the client set.
        unsafe { [Side::new("", &args.src, src, arrays), Side::new("", dst_raw, dst, arrays)] }
    }

    /// The datatype of each side that this rank has.
    pub fn datatypes(self) -> impl Iterator<Item = ucc_datatype_t> {
        self.sides().into_iter().filter(Side::is_present).map(|side| side.types().0)
    }

    /// Whether the flag is set, be it heeded on this rank or not.
    pub fn is_in_place(self) -> bool {
        UCC_COLL_ARGS_FLAG_IN_PLACE.is_in(flags_of(self.args))
    }

    /// Gives the fingerprint and the two bases. `None` means that the call is not plain: it has a
    /// tag, an active set or a generic type, or may be on a device.
    #[inline(always)]
    pub fn fingerprint(self) -> Option<(Fingerprint, [*mut u8; 2])> {
        let (Self { args, kind, .. }, [src, dst]) = (self, self.sides());
        if args.mask & (UCC_COLL_ARGS_FIELD_TAG | UCC_COLL_ARGS_FIELD_ACTIVE_SET) != 0 {
            return None;
        }
        let root = if kind.has_root() { args.root } else { 0 };
        let op = if kind.reduces() { u64::from(args.op.int() as u32) } else { 0 };
        let ([src_count, src_type, src_memory], [dst_count, dst_type, dst_memory]) =
            (src.words(), dst.words());
        // The handle of a generic type is an address, and may come back as another type.
        if op | src_type | src_memory | dst_type | dst_memory > u8::MAX.into() || root >> 24 != 0 {
            return None;
        }
        // A cached request is for host memory, and only the driver could tell that these are.
        if (src.may_be_on_device() || dst.may_be_on_device()) && cuda::is_loaded() {
            return None;
        }
        let types = src_type | dst_type << 8 | (src_memory | dst_memory << 8) << 16;
        let how = kind as u64 | (flags_of(args) & FLAGS) << 8 | op << 16 | root << 24;
        let words = [self.team.key, how, types, src_count, dst_count];
        Some((Fingerprint(words), [src.base(), dst.base()]))
    }

    /// Appends what the arrays of a call that was decoded hold.
    pub fn note_arrays(self, entries: &mut Vec<(u64, i64)>) {
        self.sides().into_iter().for_each(|side| entries.extend(side.entries()));
    }

    /// Whether the arrays hold what those of a call with the same fingerprint held.
    #[inline(always)]
    pub fn arrays_hold(self, mut entries: &[(u64, i64)]) -> bool {
        let [src, dst] = self.sides();
        src.starts_entries(&mut entries) && dst.starts_entries(&mut entries)
    }
}
