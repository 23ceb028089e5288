//! What we know of each datatype, and which reductions are served.
//!
//! The predefined types that can be reduced are in a table. Any other is examined at its first use,
//! and the result is kept in an attribute, which goes with the type.

use crate::abi::*;
use crate::contents;
use crate::decode::{INVALID, Refusal};
use crate::library::{Attribute, Mpi, SUCCESS, copy_nothing};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};
use ucc::native::Layout;
use ucc::{Datatype, ErrorKind, Op};

#[derive(Default)]
pub struct Type {
    /// Of one element, from its address.
    pub layout: Layout,
    pub extent: isize,
    /// Whether any number of elements is one run of bytes.
    pub is_dense: bool,
    /// The predefined type that all of it consists of, if that can be reduced.
    pub element: Option<(Handle, Datatype)>,
    /// A value and its index as they are reduced: with the padding of their C struct.
    padded: Option<Box<Type>>,
    /// Whether each of the [`OPERATIONS`] is served, once that has been asked.
    served: [OnceLock<bool>; OPERATIONS.len()],
}

impl Type {
    pub fn new(layout: Layout, extent: isize, element: Option<(Handle, Datatype)>) -> Self {
        let is_dense = layout.is_run() && layout.size().cast_signed() == extent;
        Self { layout, extent, is_dense, element, ..Self::default() }
    }

    /// A value and an index that ends at `end`, or any other basic type if it has no such gap.
    pub fn basic(
        size: usize,
        end: usize,
        extent: isize,
        index: usize,
        element: Option<(Handle, Datatype)>,
    ) -> Self {
        let index = if size < end { index } else { 0 };
        let [value, index] =
            [Layout::run(size - index), Layout::run(index).at((end - index).cast_signed())];
        let padded = element.filter(|(_, datatype)| datatype.size() > size).map(|(_, datatype)| {
            let [between, after] = [end - size, datatype.size() - end].map(Layout::padding);
            let layout = Layout::sequence([value.clone(), between, index.clone(), after]);
            Box::new(Self::new(layout, extent, element))
        });
        Self { padded, ..Self::new(Layout::sequence([value, index]), extent, element) }
    }

    /// Where `count` elements lie.
    #[inline]
    pub fn repeat(&self, count: usize) -> Layout {
        self.layout.repeat(count, self.extent)
    }

    /// The element of a type that is made of this one. Such a type is never padded.
    pub fn element_as_part(&self) -> Option<(Handle, Datatype)> {
        self.element.filter(|_| self.padded.is_none())
    }
}

impl Class {
    /// How a type of this class with `size` bytes of data is reduced.
    pub fn datatype(self, size: usize) -> Option<Datatype> {
        use {Class::*, Datatype::*};
        let is_x87 = cfg!(target_arch = "x86_64");
        Some(match (self, size) {
            (Char, 1) if c_char::MIN == 0 => Uint8,
            (Signed | Char, 1) => Int8,
            (Signed, 2) => Int16,
            (Signed, 4) => Int32,
            (Signed, 8) => Int64,
            (Signed, 16) => Int128,
            (Unsigned, 1) => Uint8,
            (Unsigned, 2) => Uint16,
            (Unsigned, 4) => Uint32,
            (Unsigned, 8) => Uint64,
            (Unsigned, 16) => Uint128,
            (Real, 2) => Float16,
            (Real, 4) => Float32,
            (Real, 8) => Float64,
            (LongDouble, 16) if is_x87 => Float128,
            (Real | LongDouble, 16) => Binary128,
            (Complex, 8) => Float32Complex,
            (Complex, 16) => Float64Complex,
            (LongDoubleComplex, 32) if is_x87 => Float128Complex,
            (Complex | LongDoubleComplex, 32) => Binary128Complex,
            (IntegerPair, 6) => Int16Int32,
            (IntegerPair, 8) => Int32Int32,
            (IntegerPair, 12) => Int64Int32,
            (IntegerPair, 16) => Int64Int64,
            (RealAndInt, 8) => Float32Int32,
            (RealAndInt, 12) => Float64Int32,
            (RealAndInt, 20) => Float128Int32,
            (RealPair, 8) => Float32Float32,
            (RealPair, 16) => Float64Float64,
            _ => return None,
        })
    }
}

/// Open addressing, with enough room for a search to end at once.
const SLOT_BITS: u32 = 9;

pub struct Types {
    mpi: &'static Mpi,
    /// The type of a block that has no elements.
    pub empty: Type,
    pub byte: Handle,
    null: Handle,
    operations: [Handle; OPERATIONS.len()],
    /// A type is examined at its first use, as an MPI may lack it. A free slot has no class.
    predefined: Box<[Predefined; 1 << SLOT_BITS]>,
    keyval: c_int,
    /// A communicator of this rank alone, on which errors are returned. Its lock is also held
    /// while an attribute is set, as replacing one would free what another thread is using.
    alone: Mutex<Handle>,
}

#[derive(Default)]
struct Predefined {
    handle: Handle,
    class: Option<Class>,
    examined: OnceLock<Box<Type>>,
}

impl Types {
    /// # Safety
    ///
    /// The MPI may be called, now and until [`Self::close`].
    pub unsafe fn new(mpi: &'static Mpi, alone: Handle) -> Self {
        unsafe extern "C" fn delete(
            _: Handle,
            _: c_int,
            known: Attribute,
            _: *mut c_void,
        ) -> c_int {
            // SAFETY: `examine` made the attribute from a box.
            drop(unsafe { Box::from_raw(known.cast::<Type>()) });
            SUCCESS
        }
        let mut types = Self {
            mpi,
            empty: Type::new(Layout::default(), 0, None),
            byte: mpi.handle(MPI_BYTE),
            null: mpi.handle(MPI_DATATYPE_NULL),
            operations: OPERATIONS.map(|(object, _)| mpi.handle(object)),
            predefined: Box::new(std::array::from_fn(|_| Predefined::default())),
            keyval: 0,
            alone: Mutex::new(alone),
        };
        for (handle, class) in DATATYPES.map(|(object, class)| (mpi.handle(object), class)) {
            if handle != Handle(0) {
                let slot = types.slot_of(handle);
                types.predefined[slot] =
                    Predefined { handle, class: Some(class), examined: OnceLock::new() };
            }
        }
        // SAFETY: as the caller says.
        unsafe { (mpi.Type_create_keyval)(copy_nothing, delete, &mut types.keyval, null_mut()) };
        types
    }

    /// # Safety
    ///
    /// Nothing else is called afterwards.
    pub unsafe fn close(&self) {
        let mut alone = self.alone.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: both are ours, and are not used again.
        unsafe {
            ((self.mpi.Type_free_keyval)(&mut { self.keyval }), (self.mpi.Comm_free)(&mut *alone))
        };
    }

    /// The slot that holds a handle, or else a free one.
    #[inline(always)]
    fn slot_of(&self, handle: Handle) -> usize {
        let mut slot = handle.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS);
        while self.predefined[slot].handle != handle && self.predefined[slot].class.is_some() {
            slot = (slot + 1) % self.predefined.len();
        }
        slot
    }

    /// The class of a predefined type that can be reduced.
    pub fn class_of(&self, handle: Handle) -> Option<Class> {
        self.predefined[self.slot_of(handle)].class
    }

    /// The size of a predefined type that has been used, and has no gaps.
    #[inline(always)]
    pub fn plain_size(&self, handle: Handle) -> Option<usize> {
        let known = self.predefined[self.slot_of(self.mpi.clean(handle))].examined.get()?;
        known.is_dense.then(|| known.layout.size())
    }

    /// # Safety
    ///
    /// The handle is null, or live while the result is used.
    #[inline(always)]
    pub unsafe fn get(&self, handle: Handle) -> Result<&Type, Refusal> {
        let handle = self.mpi.clean(handle);
        match self.predefined[self.slot_of(handle)].examined.get() {
            Some(known) => Ok(known),
            // SAFETY: as the caller says.
            None => unsafe { self.get_other(handle) },
        }
    }

    /// # Safety
    ///
    /// As for [`Self::get`].
    #[inline(never)]
    unsafe fn get_other(&self, handle: Handle) -> Result<&Type, Refusal> {
        if handle == self.null || handle == Handle(0) {
            return Err(INVALID);
        }
        // SAFETY: as the caller says.
        unsafe { self.attribute(handle).map_or_else(|| self.examine(handle), Ok) }
    }

    /// # Safety
    ///
    /// The handle is live while the result is used.
    unsafe fn attribute(&self, handle: Handle) -> Option<&Type> {
        let (mut known, mut is_set) = (null_mut(), 0);
        // SAFETY: as the caller says, and the attribute is a type that goes with the handle.
        unsafe {
            (self.mpi.Type_get_attr)(handle, self.keyval, &mut known, &mut is_set);
            known.cast::<Type>().as_ref().filter(|_| is_set != 0)
        }
    }

    /// # Safety
    ///
    /// As for [`Self::attribute`].
    #[cold]
    unsafe fn examine(&self, handle: Handle) -> Result<&Type, Refusal> {
        let (mpi, alone) = (self.mpi, self.alone.lock().unwrap_or_else(PoisonError::into_inner));
        // SAFETY: as the caller says, and packing no element touches no memory.
        unsafe {
            if let Some(known) = self.attribute(handle) {
                return Ok(known);
            }
            // It fails for a type that was not committed.
            if (mpi.Pack)(&0, 0, handle, &mut 0, 1, &mut 0, *alone) != SUCCESS {
                return Err(INVALID);
            }
            let refusal = || match ucc::native::is_short() {
                true => Refusal::Failed(ErrorKind::NoMemory, "no memory for decoding its datatype"),
                false => Refusal::Failed(ErrorKind::NotSupported, "its datatype cannot be decoded"),
            };
            let examined = Box::new(contents::decode(mpi, self, handle).ok_or_else(refusal)?);
            let slot = &self.predefined[self.slot_of(handle)];
            if slot.class.is_some() {
                return Ok(slot.examined.get_or_init(|| examined));
            }
            let known = Box::into_raw(examined);
            (mpi.Type_set_attr)(handle, self.keyval, known.cast());
            Ok(&*known)
        }
    }

    /// The type as a reduction sees it, and how its elements are combined. All ranks pass the same
    /// datatype and operation, so they all get the same answer.
    ///
    /// # Safety
    ///
    /// As for [`Self::get`].
    #[inline(always)]
    pub unsafe fn reduction(
        &self,
        handle: Handle,
        op: Handle,
    ) -> Result<(&Type, (Datatype, Op)), Refusal> {
        let op = self.mpi.clean(op);
        let index = self.operations.iter().position(|&known| known == op);
        let index = index.ok_or(Refusal::Left("the operation is the program's own"))?;
        // SAFETY: as the caller says.
        let datatype = unsafe { self.get(handle) }?;
        // SAFETY: as above.
        let is_served =
            datatype.served[index].get_or_init(|| unsafe { self.serves(handle, datatype, index) });
        match datatype.element {
            Some((_, element)) if *is_served => {
                Ok((datatype.padded.as_deref().unwrap_or(datatype), (element, OPERATIONS[index].1)))
            }
            _ => Err(Refusal::Left("the operation is not defined on the datatype")),
        }
    }

    /// Whether we can compute a reduction, and the MPI would too. MPIs differ in what they accept
    /// beyond the standard, and what this one refuses should be refused in its own words.
    ///
    /// # Safety
    ///
    /// As for [`Self::attribute`].
    #[cold]
    unsafe fn serves(&self, handle: Handle, datatype: &Type, index: usize) -> bool {
        let Some((basic, element)) = datatype.element else { return false };
        let (op, alone) =
            (self.operations[index], self.alone.lock().unwrap_or_else(PoisonError::into_inner));
        let accepts = |datatype, count| {
            let (from, mut into) = ([0u128; 2], [0u128; 2]);
            let (from, into) = (from.as_ptr().cast(), into.as_mut_ptr().cast());
            // SAFETY: both hold one element of any basic type, and the lock keeps other calls away.
            unsafe { (self.mpi.Allreduce)(from, into, count, datatype, op, *alone) == SUCCESS }
        };
        ucc::native::can_reduce(element, OPERATIONS[index].1)
            && accepts(basic, 1)
            && accepts(handle, 0)
    }
}
