//! Finds a datatype's layout from the calls that made it, which the MPI remembers.

use crate::abi::*;
use crate::datatype::{Type, Types};
use crate::library::{Mpi, SUCCESS, symbol};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::LazyLock;
use std::vec::IntoIter;
use ucc::native::{Layout, is_available};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Combiner {
    Named,
    Fortran(Class),
    ValueIndex,
    /// A duplicate, or a type with other bounds.
    Same,
    Contiguous,
    Vector(Unit),
    Indexed(Unit),
    IndexedBlock(Unit),
    Struct,
    Subarray,
    Darray,
}

/// What strides and displacements count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Extents,
    Bytes,
}

const COMBINERS: [(Integer, Combiner); 17] = {
    use {Combiner::*, Unit::*};
    [
        (MPI_COMBINER_NAMED, Named),
        (MPI_COMBINER_F90_REAL, Fortran(Class::Real)),
        (MPI_COMBINER_F90_COMPLEX, Fortran(Class::Complex)),
        (MPI_COMBINER_F90_INTEGER, Fortran(Class::Signed)),
        (MPI_COMBINER_VALUE_INDEX, ValueIndex),
        (MPI_COMBINER_DUP, Same),
        (MPI_COMBINER_RESIZED, Same),
        (MPI_COMBINER_CONTIGUOUS, Contiguous),
        (MPI_COMBINER_VECTOR, Vector(Extents)),
        (MPI_COMBINER_HVECTOR, Vector(Bytes)),
        (MPI_COMBINER_INDEXED, Indexed(Extents)),
        (MPI_COMBINER_HINDEXED, Indexed(Bytes)),
        (MPI_COMBINER_INDEXED_BLOCK, IndexedBlock(Extents)),
        (MPI_COMBINER_HINDEXED_BLOCK, IndexedBlock(Bytes)),
        (MPI_COMBINER_STRUCT, Struct),
        (MPI_COMBINER_SUBARRAY, Subarray),
        (MPI_COMBINER_DARRAY, Darray),
    ]
};

/// `None` if the type was made in a way that we do not know.
///
/// # Safety
///
/// The handle is live.
pub unsafe fn decode(mpi: &Mpi, types: &Types, handle: Handle) -> Option<Type> {
    let (mut size, [mut lower, mut extent, mut span]) = (0, [0; 3]);
    // SAFETY: as the caller says.
    let (combiner, mut arguments, parts) = unsafe {
        (mpi.Type_size_x)(handle, &mut size);
        (mpi.Type_get_extent)(handle, &mut lower, &mut extent);
        (mpi.Type_get_true_extent)(handle, &mut lower, &mut span);
        if size == 0 {
            return Some(Type::new(Layout::default(), extent, None));
        }
        let (combiner, arguments, handles) = contents(mpi, handle)?;
        // A struct may have one long type many times.
        let mut known = BTreeMap::new();
        let mut part = |handle: Handle| {
            known.entry(handle.0).or_insert_with(|| decode(mpi, types, handle).map(Rc::new)).clone()
        };
        let parts: Option<Vec<_>> = handles.iter().copied().map(&mut part).collect();
        handles.into_iter().for_each(|part| release(mpi, part));
        (combiner, arguments, parts?)
    };
    let size = usize::try_from(size).ok()?;
    let basic = |class: Option<Class>, index: usize| {
        let element = class.and_then(|class| class.datatype(size)).map(|it| (handle, it));
        Some(Type::basic(size, span.cast_unsigned().max(size), extent, index, element))
    };
    let layout = match combiner {
        Combiner::Named => return basic(types.class_of(handle), size_of::<c_int>()),
        Combiner::ValueIndex => return basic(None, parts.last()?.layout.size()),
        Combiner::Fortran(class) => return basic(Some(arguments.fortran_class(class)?), 0),
        _ => arguments.layout(mpi, combiner, &parts)?,
    };
    let mut elements =
        parts.iter().filter(|part| part.layout.size() > 0).map(|part| part.element_as_part());
    let element = elements.next()?.filter(|&first| elements.all(|other| other == Some(first)));
    (layout.size() == size).then(|| Type::new(layout, extent, element))
}

/// The numbers that a constructor was called with, each kind in the order of its arguments.
struct Arguments {
    integers: IntoIter<c_int>,
    addresses: IntoIter<isize>,
    /// All counts and addresses of a large-count constructor.
    large: Option<IntoIter<i64>>,
}

impl Arguments {
    fn integer(&mut self) -> Option<c_int> {
        self.integers.next()
    }

    fn signed(&mut self) -> Option<isize> {
        match &mut self.large {
            Some(large) => large.next().map(|it| it as isize),
            None => self.integer().map(|it| it as isize),
        }
    }

    fn count(&mut self) -> Option<usize> {
        self.signed()?.try_into().ok()
    }

    fn several<T>(
        &mut self,
        count: usize,
        mut next: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..count).map(|_| next(self)).collect()
    }

    /// A stride or a displacement, in bytes.
    fn distance(&mut self, unit: Unit, of: &Type) -> Option<isize> {
        match unit {
            Unit::Extents => Some(self.signed()?.wrapping_mul(of.extent)),
            Unit::Bytes if self.large.is_some() => self.signed(),
            Unit::Bytes => self.addresses.next(),
        }
    }

    /// Fortran has two reals of 16 bytes on x86-64, which only their precision and range tell apart.
    fn fortran_class(&mut self, class: Class) -> Option<Class> {
        if class == Class::Signed {
            return Some(class);
        }
        let (digits, range) = (self.integer()?, self.integer()?);
        Some(match class {
            _ if digits > 18 || (digits <= 15 && range <= 307) => class,
            Class::Real => Class::LongDouble,
            _ => Class::LongDoubleComplex,
        })
    }

    fn layout(&mut self, mpi: &Mpi, combiner: Combiner, parts: &[Rc<Type>]) -> Option<Layout> {
        let part = parts.first()?;
        let (lengths, unit) = match combiner {
            Combiner::Same => return Some(part.layout.clone()),
            Combiner::Contiguous => return Some(part.repeat(self.count()?)),
            Combiner::Vector(unit) => {
                let (count, length) = (self.count()?, self.count()?);
                return Some(part.repeat(length).repeat(count, self.distance(unit, part)?));
            }
            Combiner::Subarray => return self.subarray(mpi, part),
            Combiner::Darray => return self.darray(mpi, part),
            Combiner::IndexedBlock(unit) => {
                let (count, length) = (self.count()?, self.count()?);
                (vec![length; count], unit)
            }
            Combiner::Indexed(unit) => {
                (self.count().and_then(|it| self.several(it, Self::count))?, unit)
            }
            _ => (self.count().and_then(|it| self.several(it, Self::count))?, Unit::Bytes),
        };
        // Only a struct has more than one part.
        let blocks = lengths.into_iter().zip(parts.iter().cycle());
        let blocks =
            blocks.map(|(length, part)| Some(part.repeat(length).at(self.distance(unit, part)?)));
        blocks.collect::<Option<Vec<_>>>().map(Layout::sequence)
    }

    fn subarray(&mut self, mpi: &Mpi, part: &Type) -> Option<Layout> {
        let rank = self.integer()?.try_into().ok()?;
        let [sizes, lengths, starts] = [(); 3].map(|()| self.several(rank, Self::count));
        let (sizes, lengths, starts) = (sizes?, lengths?, starts?);
        let is_c = self.integer()? == mpi.integer(MPI_ORDER_C);
        Some(array(part, &sizes, is_c, |axis, slice, stride| {
            slice.repeat(lengths[axis], stride).at(stride.wrapping_mul(starts[axis].cast_signed()))
        }))
    }

    /// Each axis is dealt out in turns, one block to each process along it.
    fn darray(&mut self, mpi: &Mpi, part: &Type) -> Option<Layout> {
        let (_, process, rank) =
            (self.integer()?, self.integer()? as usize, self.integer()? as usize);
        let sizes = self.several(rank, Self::count)?;
        let [kinds, blocks, grid] = [(); 3].map(|()| self.several(rank, Self::integer));
        let (kinds, blocks, grid) =
            (kinds?, blocks?, Vec::from_iter(grid?.iter().map(|&it| it as usize)));
        let is_c = self.integer()? == mpi.integer(MPI_ORDER_C);
        Some(array(part, &sizes, is_c, |axis, slice, stride| {
            // An axis that is not dealt out should have one process. If it has more, Open MPI and
            // MPICH give each a block in C's order, and all of it in Fortran's.
            let is_whole = kinds[axis] == mpi.integer(MPI_DISTRIBUTE_NONE);
            let (size, processes) = (sizes[axis], if is_whole && !is_c { 1 } else { grid[axis] });
            let is_default = blocks[axis] == mpi.integer(MPI_DISTRIBUTE_DFLT_DARG);
            let block = match kinds[axis] {
                _ if is_whole => size.div_ceil(processes),
                _ if !is_default => blocks[axis] as usize,
                kind if kind == mpi.integer(MPI_DISTRIBUTE_CYCLIC) => 1,
                _ => size.div_ceil(processes),
            };
            // The grid of processes is in C's order, whatever the array's is.
            let place = process / grid[axis + 1..].iter().product::<usize>() % processes;
            let (first, turn) = (place * block, processes * block);
            let whole = (size + turn - block).saturating_sub(first) / turn;
            let last = first + whole * turn;
            let bytes = |slices: usize| stride.wrapping_mul(slices.cast_signed());
            Layout::sequence([
                slice.repeat(block.min(size), stride).repeat(whole, bytes(turn)).at(bytes(first)),
                slice.repeat(size.saturating_sub(last), stride).at(bytes(last)),
            ])
        }))
    }
}

/// Builds part of an array from its fastest axis outwards, which is the last if it `is_c`. `select`
/// gives the part of an axis, from that of one slice of it and the bytes between slices.
fn array(
    part: &Type,
    sizes: &[usize],
    is_c: bool,
    select: impl Fn(usize, &Layout, isize) -> Layout,
) -> Layout {
    let (mut layout, mut stride) = (part.layout.clone(), part.extent);
    for axis in (0..sizes.len()).map(|step| if is_c { sizes.len() - 1 - step } else { step }) {
        layout = select(axis, &layout, stride);
        stride = stride.wrapping_mul(sizes[axis].cast_signed());
    }
    layout
}

/// MPI 4's calls, which alone can describe a type of a large-count constructor.
struct LargeCalls {
    envelope:
        unsafe extern "C" fn(Handle, *mut i64, *mut i64, *mut i64, *mut i64, *mut c_int) -> c_int,
    contents: unsafe extern "C" fn(
        Handle,
        i64,
        i64,
        i64,
        i64,
        *mut c_int,
        *mut isize,
        *mut i64,
        *mut Handle,
    ) -> c_int,
}

// SAFETY: those are the types that the standard gives them.
static LARGE_CALLS: LazyLock<Option<LargeCalls>> = LazyLock::new(|| unsafe {
    Some(LargeCalls {
        envelope: symbol("PMPI_Type_get_envelope_c")?,
        contents: symbol("PMPI_Type_get_contents_c")?,
    })
});

/// A type's constructor, and its numbers of integers, addresses, large counts and types.
///
/// # Safety
///
/// The handle is live.
unsafe fn envelope(mpi: &Mpi, handle: Handle) -> Option<(Combiner, [usize; 4])> {
    let (mut combiner, mut narrow, mut wide) = (-1, [0; 4], [0; 4]);
    let ([integers, addresses, _, types], [a, b, c, d]) = (&mut narrow, &mut wide);
    // SAFETY: as the caller says.
    unsafe {
        match &*LARGE_CALLS {
            Some(large) => (large.envelope)(handle, a, b, c, d, &mut combiner),
            None => (mpi.Type_get_envelope)(handle, integers, addresses, types, &mut combiner),
        }
    };
    let known = COMBINERS
        .into_iter()
        .find_map(|(value, it)| (mpi.integer(value) == combiner).then_some(it));
    Some((known?, [0, 1, 2, 3].map(|at| (i64::from(narrow[at]) + wide[at]) as usize)))
}

/// A type's constructor and its arguments. The types among them are to be [released](release).
///
/// # Safety
///
/// The handle is live.
unsafe fn contents(mpi: &Mpi, handle: Handle) -> Option<(Combiner, Arguments, Vec<Handle>)> {
    // SAFETY: as the caller says.
    let (combiner, lengths) = unsafe { envelope(mpi, handle) }?;
    // The arguments, and the runs that each becomes on the way to a layout.
    is_available(128 * lengths.iter().sum::<usize>()).then_some(())?;
    let (mut integers, mut addresses) = (vec![0; lengths[0]], vec![0; lengths[1]]);
    let (mut large, mut types) = (vec![0; lengths[2]], vec![Handle(0); lengths[3]]);
    // SAFETY: as the caller says, and each array is as long as the envelope asks.
    let (status, types) = unsafe {
        let (i, a, t) = (integers.as_mut_ptr(), addresses.as_mut_ptr(), types.as_mut_ptr());
        let (wide, narrow) = (lengths.map(|it| it as i64), lengths.map(|it| it as c_int));
        let status = match &*LARGE_CALLS {
            _ if combiner == Combiner::Named => SUCCESS,
            Some(calls) => (calls.contents)(
                handle,
                wide[0],
                wide[1],
                wide[2],
                wide[3],
                i,
                a,
                large.as_mut_ptr(),
                t,
            ),
            None => (mpi.Type_get_contents)(handle, narrow[0], narrow[1], narrow[3], i, a, t),
        };
        (status, (0..types.len()).map(|index| mpi.read(t, index)).collect())
    };
    let large = (!large.is_empty()).then(|| large.into_iter());
    let arguments =
        Arguments { integers: integers.into_iter(), addresses: addresses.into_iter(), large };
    (status == SUCCESS).then_some((combiner, arguments, types))
}

/// Frees a type from [`contents`], unless it is predefined.
///
/// # Safety
///
/// It is not used again.
unsafe fn release(mpi: &Mpi, mut handle: Handle) {
    use Combiner::*;
    // SAFETY: as the caller says.
    unsafe {
        if !matches!(envelope(mpi, handle), None | Some((Named | Fortran(_) | ValueIndex, _))) {
            (mpi.Type_free)(&mut handle);
        }
    }
}
