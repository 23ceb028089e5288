//! The MPI that the process has loaded: its ABI, and the functions of it that we call.

use crate::abi::*;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use ucc::dylib;

pub const SUCCESS: c_int = 0;

/// Room for any ABI's `MPI_Status`.
#[derive(Default)]
#[repr(C)]
pub struct Status([u64; 8]);

pub type Ints = *const c_int;
pub type Attribute = *mut c_void;
pub type CopyAttribute = unsafe extern "C" fn(
    Handle,
    c_int,
    *mut c_void,
    Attribute,
    *mut Attribute,
    *mut c_int,
) -> c_int;
pub type DeleteAttribute = unsafe extern "C" fn(Handle, c_int, Attribute, *mut c_void) -> c_int;
type QueryRequest = unsafe extern "C" fn(*mut c_void, *mut Status) -> c_int;
type FreeRequest = unsafe extern "C" fn(*mut c_void) -> c_int;
type CancelRequest = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        /// The MPI's own functions, by their names without `PMPI_`. An `int` handle that one writes
        /// fills the low half of a [`Handle`], so that must start as zero.
        #[expect(non_snake_case, reason = "MPI's names")]
        pub struct Mpi {
            pub abi: Abi,
            /// The bits of a handle that count.
            mask: usize,
            $(pub $name: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        impl Mpi {
            fn bind(abi: Abi) -> Option<Self> {
                let mask = if abi == Abi::Mpich { u32::MAX as usize } else { usize::MAX };
                // SAFETY: each has the type that the standard gives it.
                Some(Self { abi, mask, $($name: unsafe { symbol(concat!("PMPI_", stringify!($name))) }?,)* })
            }
        }
    };
}

functions! {
    Abort(Handle, c_int);
    Allreduce(*const u8, *mut u8, c_int, Handle, Handle, Handle);
    Bcast(*mut u8, c_int, Handle, c_int, Handle);
    Cancel(*mut Handle);
    Comm_call_errhandler(Handle, c_int);
    Comm_create_keyval(CopyAttribute, DeleteAttribute, *mut c_int, *mut c_void);
    Comm_dup(Handle, *mut Handle);
    Comm_free(*mut Handle);
    Comm_free_keyval(*mut c_int);
    Comm_get_attr(Handle, c_int, *mut Attribute, *mut c_int);
    Comm_get_name(Handle, *mut c_char, *mut c_int);
    Comm_group(Handle, *mut Handle);
    Comm_rank(Handle, *mut c_int);
    Comm_remote_size(Handle, *mut c_int);
    Comm_set_attr(Handle, c_int, Attribute);
    Comm_set_errhandler(Handle, Handle);
    Comm_size(Handle, *mut c_int);
    Comm_test_inter(Handle, *mut c_int);
    Grequest_complete(Handle);
    Grequest_start(QueryRequest, FreeRequest, CancelRequest, *mut c_void, *mut Handle);
    Group_free(*mut Handle);
    Group_translate_ranks(Handle, c_int, *const c_int, Handle, *mut c_int);
    Iallgather(*const u8, c_int, Handle, *mut u8, c_int, Handle, Handle, *mut Handle);
    Iallreduce(*const u8, *mut u8, c_int, Handle, Handle, Handle, *mut Handle);
    Ialltoallv(*const u8, Ints, Ints, Handle, *mut u8, Ints, Ints, Handle, Handle, *mut Handle);
    Ibarrier(Handle, *mut Handle);
    Iprobe(c_int, c_int, Handle, *mut c_int, *mut Status);
    Irecv(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    Isend(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    Pack(*const u8, c_int, Handle, *mut u8, c_int, *mut c_int, Handle);
    Query_thread(*mut c_int);
    Request_free(*mut Handle);
    Status_set_cancelled(*mut Status, c_int);
    Status_set_elements(*mut Status, Handle, c_int);
    Test(*mut Handle, *mut c_int, *mut Status);
    Testsome(c_int, *mut Handle, *mut c_int, *mut c_int, *mut Status);
    Type_create_keyval(CopyAttribute, DeleteAttribute, *mut c_int, *mut c_void);
    Type_free(*mut Handle);
    Type_free_keyval(*mut c_int);
    Type_get_attr(Handle, c_int, *mut Attribute, *mut c_int);
    Type_get_contents(Handle, c_int, c_int, c_int, *mut c_int, *mut isize, *mut Handle);
    Type_get_envelope(Handle, *mut c_int, *mut c_int, *mut c_int, *mut c_int);
    Type_get_extent(Handle, *mut isize, *mut isize);
    Type_get_true_extent(Handle, *mut isize, *mut isize);
    Type_set_attr(Handle, c_int, Attribute);
    Type_size_x(Handle, *mut i64);
    Wait(*mut Handle, *mut Status);
}

impl Mpi {
    /// `None` if its ABI is unknown, or it is older than MPI 3. Asked only from within an MPI call.
    pub fn get() -> Option<&'static Self> {
        static MPI: OnceLock<Option<Mpi>> = OnceLock::new();
        MPI.get_or_init(|| Self::bind(detect()?)).as_ref()
    }

    /// A handle that came as an argument, fit to be compared.
    #[inline(always)]
    pub fn clean(&self, handle: Handle) -> Handle {
        Handle(handle.0 & self.mask)
    }

    #[inline(always)]
    pub fn integer(&self, constant: Integer) -> c_int {
        constant.0[self.abi as usize]
    }

    /// It is zero if this MPI lacks the object. Open MPI's are looked up, which is slow.
    pub fn handle(&self, object: Object) -> Handle {
        Handle(match self.abi {
            // A program has its own copy of each that it names, and the library then uses that one.
            Abi::OpenMpi => {
                // SAFETY: every symbol has an address.
                unsafe { global(object.symbol).or_else(|| symbol(object.symbol)) }.unwrap_or(0)
            }
            Abi::Mpich => object.mpich,
            Abi::Standard => object.standard,
        })
    }

    /// # Safety
    ///
    /// `array` holds more than `index` of this ABI's handles.
    #[inline]
    pub unsafe fn read(&self, array: *const Handle, index: usize) -> Handle {
        // SAFETY: as the caller says.
        unsafe {
            match self.abi {
                Abi::Mpich => Handle(array.cast::<u32>().add(index).read() as usize),
                _ => array.add(index).read(),
            }
        }
    }

    /// # Safety
    ///
    /// `array` has room for more than `index` of this ABI's handles.
    #[inline]
    pub unsafe fn write(&self, array: *mut Handle, index: usize, handle: Handle) {
        // SAFETY: as the caller says.
        unsafe {
            match self.abi {
                Abi::Mpich => array.cast::<u32>().add(index).write(handle.0 as u32),
                _ => array.add(index).write(handle),
            }
        }
    }

    /// This rank's number in a communicator, and that one's size.
    ///
    /// # Safety
    ///
    /// The MPI may be called.
    pub unsafe fn place_in(&self, comm: Handle) -> (u32, u32) {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: as the caller says.
        unsafe { ((self.Comm_rank)(comm, &mut rank), (self.Comm_size)(comm, &mut size)) };
        (rank.cast_unsigned(), size.cast_unsigned())
    }
}

/// The callback of an attribute that a duplicate does not get.
pub unsafe extern "C" fn copy_nothing(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: Attribute,
    _: *mut Attribute,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: the MPI passes a flag to be written.
    unsafe { copied.write(0) };
    SUCCESS
}

fn detect() -> Option<Abi> {
    type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: that is the function's type, and it may be called at any time.
    unsafe { symbol::<Version>("PMPI_Abi_get_version").map(|get| get(&mut major, &mut minor)) };
    // SAFETY: every symbol has an address.
    let has = |name| unsafe { symbol::<usize>(name) }.is_some();
    match major {
        1.. => Some(Abi::Standard),
        _ if has("ompi_mpi_comm_world") => Some(Abi::OpenMpi),
        _ => has("MPIR_Dup_fn").then_some(Abi::Mpich),
    }
}

/// The library that holds the MPI. Python loads it where no global search looks.
fn library() -> Option<&'static Library> {
    const MARK: &str = "PMPI_Comm_rank";
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: every symbol has an address.
    let mark = || unsafe { global(MARK).or_else(|| anywhere(MARK)) };
    LIBRARY.get_or_init(|| dylib::find(dylib::holding(mark()?)?.0)).as_ref()
}

/// A symbol of the MPI's library or of one that it needs, and so never one of ours.
///
/// # Safety
///
/// `T` is the type of that symbol's address.
pub unsafe fn symbol<T: Copy>(name: &str) -> Option<T> {
    // SAFETY: as the caller says, and the library stays loaded.
    unsafe { library()?.get(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// A symbol of any library that is loaded.
///
/// # Safety
///
/// As for [`symbol`], and that library stays loaded.
pub unsafe fn anywhere<T: Copy>(name: &str) -> Option<T> {
    let mut libraries = dylib::all_loaded().into_iter().filter_map(dylib::find);
    // SAFETY: as the caller says.
    libraries.find_map(|library| unsafe { library.get(name.as_bytes()) }.ok().map(|it| *it))
}

/// # Safety
///
/// As for [`symbol`].
unsafe fn global<T: Copy>(name: &str) -> Option<T> {
    // SAFETY: as the caller says.
    unsafe { libloading::os::unix::Library::this().get(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// The address that a global search would find if this library did not define `name`, or zero.
pub fn after_ours(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.expose_provenance()
}
