//! Every function of MPI that we stand before.

use crate::abi::Handle;
use crate::call::{Address, Call, Side};
use crate::interpose::{Next, interpose};
use crate::library::{Ints, SUCCESS};
use crate::narrow::{Narrow, Narrowing};
use crate::{communicator, layer, memory, serve, summary};
use std::ffi::{c_char, c_int};
use ucc::native::Kind::*;

type Type = Handle;
type Op = Handle;
type Comm = Handle;

interpose!("Init", (argc: *mut c_int, argv: *mut *mut *mut c_char), |mpi| layer::start_after(mpi()));
interpose!(
    "Init_thread",
    (argc: *mut c_int, argv: *mut *mut *mut c_char, required: c_int, provided: *mut c_int),
    |mpi| layer::start_after(mpi())
);

interpose!("Abort", (comm: Comm, code: c_int), |mpi| {
    summary::close_early();
    mpi()
});

interpose!("Alloc_mem", (size: isize, info: Handle, base: *mut *mut u8), |mpi| {
    memory::allocate(size, info, base).map_or_else(mpi, |()| SUCCESS)
});
interpose!("Free_mem", (base: *mut u8), |mpi| memory::free(base).map_or_else(mpi, |()| SUCCESS));

/// The blocking and the non-blocking form of a collective, whose communicator is implied.
macro_rules! forms {
    ($label:literal, $blocking:expr, $nonblocking:expr, $narrow:tt, $($argument:ident: $type:ty),* => $call:expr) => {
        interpose!(
            $blocking,
            ($($argument: $type,)* comm: Comm),
            |mpi| serve::again(&$call, comm).unwrap_or_else(|| serve::anew($label, &$call, comm, None, &mpi)),
            else forms!(@narrow $narrow 0, $call, comm, $($argument: $type,)* comm: Comm)
        );
        interpose!(
            $nonblocking,
            ($($argument: $type,)* comm: Comm, request: *mut Handle),
            |mpi| serve::anew(concat!("i", $label), &$call, comm, Some(request), &mpi),
            else forms!(@narrow $narrow 1, $call, comm, $($argument: $type,)* comm: Comm, request: *mut Handle)
        );
    };
    (@narrow [] $($rest:tt)*) => { None };
    (@narrow [$($name:literal),+] $form:literal, $call:expr, $comm:ident, $($argument:ident: $type:ty),*) => {
        (|| {
            type Function = unsafe extern "C" fn($(<$type as Narrow>::Narrow),*) -> c_int;
            static NARROW: Next = Next::new([$($name),+][$form]);
            let (function, mut narrowing) = (NARROW.mpi::<Function>()?, Narrowing::new(&$call, $comm)?);
            let ($($argument,)*) = ($($argument.narrow(&mut narrowing),)*);
            Some(narrowing.refusal().unwrap_or_else(|| function($($argument),*)))
        })()
    };
}

/// Each collective in its four forms. `Count` and `Displacement` are wider in those that end in `_c`.
macro_rules! collectives {
    ($($label:literal $blocking:literal $nonblocking:literal ($($argument:ident: $type:ty),*) => $call:expr;)*) => {
        const _: () = {
            type Count = c_int;
            type Displacement = c_int;
            $(forms!($label, $blocking, $nonblocking, [], $($argument: $type),* => $call);)*
        };
        const _: () = {
            type Count = i64;
            type Displacement = i64;
            $(forms!(
                $label,
                concat!($blocking, "_c"),
                concat!($nonblocking, "_c"),
                [$blocking, $nonblocking],
                $($argument: $type),* => $call
            );)*
        };
    };
}

forms!("barrier", "Barrier", "Ibarrier", [], => Call::new(Barrier, Side::ABSENT, Side::ABSENT));

collectives! {
    "bcast" "Bcast" "Ibcast" (buffer: Address, count: Count, datatype: Type, root: c_int)
    => Call::new(Bcast, Side::one(buffer, count, datatype), Side::one(buffer, count, datatype)).rooted(root);

    "gather" "Gather" "Igather"
    (send: Address, sent: Count, send_type: Type, recv: Address, each: Count, recv_type: Type, root: c_int)
    => Call::new(Gather, Side::one(send, sent, send_type), Side::equal(recv, each, recv_type)).rooted(root);

    "gatherv" "Gatherv" "Igatherv"
    (send: Address, sent: Count, send_type: Type,
     recv: Address, counts: *const Count, places: *const Displacement, recv_type: Type, root: c_int)
    => Call::new(Gatherv, Side::one(send, sent, send_type), Side::placed(recv, counts, places, recv_type))
        .rooted(root);

    "scatter" "Scatter" "Iscatter"
    (send: Address, each: Count, send_type: Type, recv: Address, got: Count, recv_type: Type, root: c_int)
    => Call::new(Scatter, Side::equal(send, each, send_type), Side::one(recv, got, recv_type)).rooted(root);

    "scatterv" "Scatterv" "Iscatterv"
    (send: Address, counts: *const Count, places: *const Displacement, send_type: Type,
     recv: Address, got: Count, recv_type: Type, root: c_int)
    => Call::new(Scatterv, Side::placed(send, counts, places, send_type), Side::one(recv, got, recv_type))
        .rooted(root);

    "allgather" "Allgather" "Iallgather"
    (send: Address, sent: Count, send_type: Type, recv: Address, each: Count, recv_type: Type)
    => Call::new(Allgather, Side::one(send, sent, send_type), Side::equal(recv, each, recv_type));

    "allgatherv" "Allgatherv" "Iallgatherv"
    (send: Address, sent: Count, send_type: Type,
     recv: Address, counts: *const Count, places: *const Displacement, recv_type: Type)
    => Call::new(Allgatherv, Side::one(send, sent, send_type), Side::placed(recv, counts, places, recv_type));

    "alltoall" "Alltoall" "Ialltoall"
    (send: Address, sent: Count, send_type: Type, recv: Address, got: Count, recv_type: Type)
    => Call::new(Alltoall, Side::equal(send, sent, send_type), Side::equal(recv, got, recv_type));

    "alltoallv" "Alltoallv" "Ialltoallv"
    (send: Address, sent: *const Count, from: *const Displacement, send_type: Type,
     recv: Address, got: *const Count, into: *const Displacement, recv_type: Type)
    => Call::new(Alltoallv, Side::placed(send, sent, from, send_type), Side::placed(recv, got, into, recv_type));

    "alltoallw" "Alltoallw" "Ialltoallw"
    (send: Address, sent: *const Count, from: *const Displacement, send_types: *const Type,
     recv: Address, got: *const Count, into: *const Displacement, recv_types: *const Type)
    => Call::new(Alltoallv, Side::typed(send, sent, from, send_types), Side::typed(recv, got, into, recv_types));

    "reduce" "Reduce" "Ireduce" (send: Address, recv: Address, count: Count, datatype: Type, op: Op, root: c_int)
    => Call::of_vectors(Reduce, send, recv, count, datatype, op).rooted(root);

    "allreduce" "Allreduce" "Iallreduce" (send: Address, recv: Address, count: Count, datatype: Type, op: Op)
    => Call::of_vectors(Allreduce, send, recv, count, datatype, op);

    "scan" "Scan" "Iscan" (send: Address, recv: Address, count: Count, datatype: Type, op: Op)
    => Call::of_vectors(Scan, send, recv, count, datatype, op);

    "exscan" "Exscan" "Iexscan" (send: Address, recv: Address, count: Count, datatype: Type, op: Op)
    => Call::of_vectors(Exscan, send, recv, count, datatype, op);

    "reduce_scatter_block" "Reduce_scatter_block" "Ireduce_scatter_block"
    (send: Address, recv: Address, each: Count, datatype: Type, op: Op)
    => Call::new(ReduceScatter, Side::equal(send, each, datatype), Side::one(recv, each, datatype))
        .reducing(datatype, op);

    "reduce_scatter" "Reduce_scatter" "Ireduce_scatter"
    (send: Address, recv: Address, counts: *const Count, datatype: Type, op: Op)
    => Call::new(ReduceScatterv, Side::consecutive(send, counts), Side::own(recv, counts, datatype))
        .reducing(datatype, op);
}

/// The functions that make an intracommunicator, which is their last argument. A duplicate needs
/// none of this: it gets its attribute from the MPI.
macro_rules! constructors {
    ($($name:literal ($($argument:ident: $type:ty),*) => $adopt:path;)*) => {$(
        interpose!($name, (parent: Comm, $($argument: $type,)* made: *mut Comm), |mpi| {
            // The result may be written over the parent's handle, which is why that came by value.
            match communicator::construct(mpi) {
                SUCCESS => $adopt(parent, made),
                error => error,
            }
        });
    )*};
}

constructors! {
    "Comm_split" (colour: c_int, key: c_int) => communicator::adopt_child;
    "Comm_split_type" (kind: c_int, key: c_int, info: Handle) => communicator::adopt_child;
    "Comm_create" (group: Handle) => communicator::adopt_child;
    "Comm_create_group" (group: Handle, tag: c_int) => communicator::adopt_child;
    "Cart_create" (rank: c_int, lengths: Ints, periods: Ints, reorder: c_int) => communicator::adopt_child;
    "Cart_sub" (kept: Ints) => communicator::adopt_child;
    "Graph_create" (nodes: c_int, index: Ints, edges: Ints, reorder: c_int) => communicator::adopt_child;
    "Dist_graph_create"
    (count: c_int, sources: Ints, degrees: Ints, targets: Ints, weights: Ints, info: Handle, reorder: c_int)
    => communicator::adopt_child;
    "Dist_graph_create_adjacent"
    (ins: c_int, sources: Ints, in_weights: Ints, outs: c_int, targets: Ints, out_weights: Ints,
     info: Handle, reorder: c_int)
    => communicator::adopt_child;
    "Intercomm_merge" (high: c_int) => communicator::adopt_merged;
}

interpose!("Comm_free", (comm: *mut Comm), |mpi| communicator::free(comm, mpi));
interpose!("Comm_disconnect", (comm: *mut Comm), |mpi| communicator::free(comm, mpi));

/// The collectives that the MPI always serves, and that are here only for the summary.
macro_rules! counted {
    ($($label:literal $blocking:literal $nonblocking:literal ($($argument:ident: $type:ty),*);)*) => {$(
        interpose!($blocking, ($($argument: $type,)* comm: Comm), |mpi| {
            summary::leave($label, NEIGHBOURHOOD, mpi)
        });
        interpose!($nonblocking, ($($argument: $type,)* comm: Comm, request: *mut Handle), |mpi| {
            summary::leave(concat!("i", $label), NEIGHBOURHOOD, mpi)
        });
    )*};
}

const NEIGHBOURHOOD: &str = "it is a neighbourhood collective";

counted! {
    "neighbor_allgather" "Neighbor_allgather" "Ineighbor_allgather"
    (send: Address, sent: c_int, send_type: Type, recv: Address, got: c_int, recv_type: Type);
    "neighbor_allgatherv" "Neighbor_allgatherv" "Ineighbor_allgatherv"
    (send: Address, sent: c_int, send_type: Type, recv: Address, got: Ints, into: Ints, recv_type: Type);
    "neighbor_alltoall" "Neighbor_alltoall" "Ineighbor_alltoall"
    (send: Address, sent: c_int, send_type: Type, recv: Address, got: c_int, recv_type: Type);
    "neighbor_alltoallv" "Neighbor_alltoallv" "Ineighbor_alltoallv"
    (send: Address, sent: Ints, from: Ints, send_type: Type, recv: Address, got: Ints, into: Ints, recv_type: Type);
    "neighbor_alltoallw" "Neighbor_alltoallw" "Ineighbor_alltoallw"
    (send: Address, sent: Ints, from: *const isize, send_types: *const Type,
     recv: Address, got: Ints, into: *const isize, recv_types: *const Type);
}
