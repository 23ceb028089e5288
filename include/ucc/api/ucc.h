// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

// Collective communication: the API of UCC 1.9.
//
// A program starts the library (ucc_init), creates a context on it (ucc_context_create) and a team
// on that (ucc_team_create_post). It then runs each collective in four steps: ucc_collective_init,
// ucc_collective_post, ucc_context_progress until ucc_collective_test says that it has ended, and
// ucc_collective_finalize.
//
// A call that fails returns a negative status and logs the reason.

#ifndef UCC_H_
#define UCC_H_

#include <stdio.h>

#include <ucc/api/ucc_def.h>
#include <ucc/api/ucc_status.h>
#include <ucc/api/ucc_version.h>

BEGIN_C_DECLS

/// How many predefined types there are.
#define UCC_DT_PREDEFINED_LAST 18

/// Which threads call the library.
typedef enum {
    /// The program has one thread.
    UCC_THREAD_SINGLE = 0,
    /// Only one of the program's threads calls.
    UCC_THREAD_FUNNELED = 1,
    /// Any threads call, at the same time too.
    UCC_THREAD_MULTIPLE = 2,
} ucc_thread_mode_t;

/// Whether the end of a collective on one rank says anything about the others.
typedef enum {
    /// It says nothing.
    UCC_NO_SYNC_COLLECTIVES = 0,
    /// Collectives synchronise as they do in MPI.
    UCC_SYNC_COLLECTIVES = 1,
} ucc_coll_sync_type_t;

/// Bits of `ucc_lib_params_t.mask`.
enum ucc_lib_params_field {
    /// Selects `thread_mode`.
    UCC_LIB_PARAM_FIELD_THREAD_MODE = (1 << 0),
    /// Selects `coll_types`.
    UCC_LIB_PARAM_FIELD_COLL_TYPES = (1 << 1),
    /// Selects `reduction_types`.
    UCC_LIB_PARAM_FIELD_REDUCTION_TYPES = (1 << 2),
    /// Selects `sync_type`.
    UCC_LIB_PARAM_FIELD_SYNC_TYPE = (1 << 3),
};

/// Bits of `ucc_lib_attr_t.mask`.
enum ucc_lib_attr_field {
    /// Selects `thread_mode`.
    UCC_LIB_ATTR_FIELD_THREAD_MODE = (1 << 0),
    /// Selects `coll_types`.
    UCC_LIB_ATTR_FIELD_COLL_TYPES = (1 << 1),
    /// Selects `reduction_types`.
    UCC_LIB_ATTR_FIELD_REDUCTION_TYPES = (1 << 2),
    /// Selects `sync_type`.
    UCC_LIB_ATTR_FIELD_SYNC_TYPE = (1 << 3),
};

/// How many teams use a context.
typedef enum {
    /// One.
    UCC_CONTEXT_EXCLUSIVE = 0,
    /// Any number.
    UCC_CONTEXT_SHARED = 1,
} ucc_context_type_t;

/// What `ucc_mem_map` is to do.
typedef enum {
    /// Make a handle for a segment of this process.
    UCC_MEM_MAP_MODE_EXPORT = 0,
    /// Adopt a copy of an exported handle.
    UCC_MEM_MAP_MODE_IMPORT = 1,
    /// Export, for a device that runs collectives on the host's behalf.
    UCC_MEM_MAP_MODE_EXPORT_OFFLOAD = 2,
    /// Import, on such a device.
    UCC_MEM_MAP_MODE_IMPORT_OFFLOAD = 3,
    /// How many modes there are.
    UCC_MEM_MAP_MODE_LAST = 4,
} ucc_mem_map_mode_t;

/// Bits of `ucc_context_params_t.mask`.
enum ucc_context_params_field {
    /// Selects `type`.
    UCC_CONTEXT_PARAM_FIELD_TYPE = (1 << 0),
    /// Selects `sync_type`.
    UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE = (1 << 1),
    /// Selects `oob`.
    UCC_CONTEXT_PARAM_FIELD_OOB = (1 << 2),
    /// Selects `ctx_id`.
    UCC_CONTEXT_PARAM_FIELD_ID = (1 << 3),
    /// Selects `mem_params`.
    UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS = (1 << 4),
};

/// Bits of `ucc_context_attr_t.mask`.
enum ucc_context_attr_field {
    /// Selects `type`.
    UCC_CONTEXT_ATTR_FIELD_TYPE = (1 << 0),
    /// Selects `sync_type`.
    UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE = (1 << 1),
    /// Selects `ctx_addr`.
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR = (1 << 2),
    /// Selects `ctx_addr_len`.
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN = (1 << 3),
    /// Selects `global_work_buffer_size`.
    UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE = (1 << 4),
};

/// Bits of `ucc_team_params_t.flags`.
enum ucc_team_flags {
    /// Collectives will bring a `global_work_buffer`.
    UCC_TEAM_FLAG_COLL_WORK_BUFFER = (1 << 0),
};

/// Which calls all ranks promise to make in the same order.
typedef enum {
    /// Posts come in the same order.
    UCC_COLLECTIVE_POST_ORDERED = 0,
    /// Posts may come in any order.
    UCC_COLLECTIVE_POST_UNORDERED = 1,
    /// Inits come in the same order.
    UCC_COLLECTIVE_INIT_ORDERED = 2,
    /// Inits may come in any order.
    UCC_COLLECTIVE_INIT_UNORDERED = 3,
    /// Both come in the same order.
    UCC_COLLECTIVE_INIT_AND_POST_ORDERED = 4,
    /// Both may come in any order.
    UCC_COLLECTIVE_INIT_AND_POST_UNORDERED = 5,
} ucc_post_ordering_t;

/// What the members' `ep` values are.
typedef enum {
    /// Their ranks: 0 up to the team's size.
    UCC_COLLECTIVE_EP_RANGE_CONTIG = 0,
    /// Any distinct numbers.
    UCC_COLLECTIVE_EP_RANGE_NONCONTIG = 1,
} ucc_ep_range_type_t;

/// The form of a `ucc_ep_map_t`.
typedef enum {
    /// Team rank `i` is context endpoint `i`.
    UCC_EP_MAP_FULL = 1,
    /// See `strided`.
    UCC_EP_MAP_STRIDED = 2,
    /// See `array`.
    UCC_EP_MAP_ARRAY = 3,
    /// See `cb`.
    UCC_EP_MAP_CB = 4,
} ucc_ep_map_type_t;

/// Bits of `ucc_team_params_t.mask`.
enum ucc_team_params_field {
    /// Selects `ordering`.
    UCC_TEAM_PARAM_FIELD_ORDERING = (1 << 0),
    /// Selects `outstanding_colls`.
    UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS = (1 << 1),
    /// Selects `ep`.
    UCC_TEAM_PARAM_FIELD_EP = (1 << 2),
    /// Selects `ep_list`.
    UCC_TEAM_PARAM_FIELD_EP_LIST = (1 << 3),
    /// Selects `ep_range`.
    UCC_TEAM_PARAM_FIELD_EP_RANGE = (1 << 4),
    /// Selects `team_size`.
    UCC_TEAM_PARAM_FIELD_TEAM_SIZE = (1 << 5),
    /// Selects `sync_type`.
    UCC_TEAM_PARAM_FIELD_SYNC_TYPE = (1 << 6),
    /// Selects `oob`.
    UCC_TEAM_PARAM_FIELD_OOB = (1 << 7),
    /// Selects `p2p_conn`.
    UCC_TEAM_PARAM_FIELD_P2P_CONN = (1 << 8),
    /// Selects `mem_params`.
    UCC_TEAM_PARAM_FIELD_MEM_PARAMS = (1 << 9),
    /// Selects `ep_map`.
    UCC_TEAM_PARAM_FIELD_EP_MAP = (1 << 10),
    /// Selects `id`.
    UCC_TEAM_PARAM_FIELD_ID = (1 << 11),
    /// Selects `flags`.
    UCC_TEAM_PARAM_FIELD_FLAGS = (1 << 12),
};

/// Bits of `ucc_team_attr_t.mask`.
enum ucc_team_attr_field {
    /// Selects `ordering`.
    UCC_TEAM_ATTR_FIELD_POST_ORDERING = (1 << 0),
    /// Selects `outstanding_colls`.
    UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS = (1 << 1),
    /// Selects `ep`.
    UCC_TEAM_ATTR_FIELD_EP = (1 << 2),
    /// Selects `ep_range`.
    UCC_TEAM_ATTR_FIELD_EP_RANGE = (1 << 3),
    /// Selects `sync_type`.
    UCC_TEAM_ATTR_FIELD_SYNC_TYPE = (1 << 4),
    /// Selects `mem_params`.
    UCC_TEAM_ATTR_FIELD_MEM_PARAMS = (1 << 5),
    /// Selects `size`.
    UCC_TEAM_ATTR_FIELD_SIZE = (1 << 6),
    /// Selects `eps`.
    UCC_TEAM_ATTR_FIELD_EPS = (1 << 7),
};

/// How a reduction combines elements.
typedef enum {
    /// Sum.
    UCC_OP_SUM = 0,
    /// Product.
    UCC_OP_PROD = 1,
    /// Greatest.
    UCC_OP_MAX = 2,
    /// Least.
    UCC_OP_MIN = 3,
    /// Logical and, giving 0 or 1.
    UCC_OP_LAND = 4,
    /// Logical or, giving 0 or 1.
    UCC_OP_LOR = 5,
    /// Logical exclusive or, giving 0 or 1.
    UCC_OP_LXOR = 6,
    /// Bitwise and.
    UCC_OP_BAND = 7,
    /// Bitwise or.
    UCC_OP_BOR = 8,
    /// Bitwise exclusive or.
    UCC_OP_BXOR = 9,
    /// Greatest, with its place. No predefined type has a place.
    UCC_OP_MAXLOC = 10,
    /// Least, with its place. No predefined type has a place.
    UCC_OP_MINLOC = 11,
    /// Sum divided by the team's size. Integers are truncated.
    UCC_OP_AVG = 12,
    /// How many operations there are.
    UCC_OP_LAST = 13,
} ucc_reduction_op_t;

/// Bits of `ucc_generic_dt_ops_t.mask`.
enum ucc_generic_dt_ops_field {
    /// `flags` is set.
    UCC_GENERIC_DT_OPS_FIELD_FLAGS = (1 << 0),
};

/// Bits of `ucc_generic_dt_ops_t.flags`.
typedef enum {
    /// Each element is `contig_size` adjacent bytes, and needs no packing.
    UCC_GENERIC_DT_OPS_FLAG_CONTIG = (1 << 0),
    /// `reduce` is set, and replaces a collective's `op`.
    UCC_GENERIC_DT_OPS_FLAG_REDUCE = (1 << 1),
} ucc_generic_dt_ops_flags_t;

/// The collectives. Each is one bit, so that a mask can hold a set of them.
typedef enum {
    /// Every rank gets every rank's block.
    UCC_COLL_TYPE_ALLGATHER = (1 << 0),
    /// Allgather, with a length and a place for each block.
    UCC_COLL_TYPE_ALLGATHERV = (1 << 1),
    /// Every rank gets the reduction of all ranks' vectors.
    UCC_COLL_TYPE_ALLREDUCE = (1 << 2),
    /// Every rank sends a block of its own to each rank.
    UCC_COLL_TYPE_ALLTOALL = (1 << 3),
    /// Alltoall, with a length and a place for each block.
    UCC_COLL_TYPE_ALLTOALLV = (1 << 4),
    /// No rank finishes before all have posted.
    UCC_COLL_TYPE_BARRIER = (1 << 5),
    /// Every rank gets the root's vector. All ranks describe their buffer in `src`.
    UCC_COLL_TYPE_BCAST = (1 << 6),
    /// The root does not finish before all have posted.
    UCC_COLL_TYPE_FANIN = (1 << 7),
    /// No rank finishes before the root has posted.
    UCC_COLL_TYPE_FANOUT = (1 << 8),
    /// The root gets every rank's block.
    UCC_COLL_TYPE_GATHER = (1 << 9),
    /// Gather, with a length and a place for each block.
    UCC_COLL_TYPE_GATHERV = (1 << 10),
    /// The root gets the reduction of all ranks' vectors.
    UCC_COLL_TYPE_REDUCE = (1 << 11),
    /// Each rank gets its block of the reduction of all ranks' vectors.
    UCC_COLL_TYPE_REDUCE_SCATTER = (1 << 12),
    /// Reduce-scatter, with a length for each block.
    UCC_COLL_TYPE_REDUCE_SCATTERV = (1 << 13),
    /// Each rank gets its block of the root's vector.
    UCC_COLL_TYPE_SCATTER = (1 << 14),
    /// Scatter, with a length and a place for each block.
    UCC_COLL_TYPE_SCATTERV = (1 << 15),
    /// One more than the last collective.
    UCC_COLL_TYPE_LAST = ((1 << 15) + 1),
} ucc_coll_type_t;

/// Where a buffer lives.
typedef enum ucc_memory_type {
    /// Ordinary memory.
    UCC_MEMORY_TYPE_HOST = 0,
    /// On a CUDA device.
    UCC_MEMORY_TYPE_CUDA = 1,
    /// In CUDA managed memory.
    UCC_MEMORY_TYPE_CUDA_MANAGED = 2,
    /// On a ROCm device.
    UCC_MEMORY_TYPE_ROCM = 3,
    /// In ROCm managed memory.
    UCC_MEMORY_TYPE_ROCM_MANAGED = 4,
    /// The library is to find out.
    UCC_MEMORY_TYPE_UNKNOWN = 5,
    /// How many known places there are.
    UCC_MEMORY_TYPE_LAST = UCC_MEMORY_TYPE_UNKNOWN,
} ucc_memory_type_t;

/// Bits of `ucc_coll_args_t.flags`.
typedef enum {
    /// The rank's input is in `dst` and `src` is not read. At the root of a scatter, the root's
    /// block stays in `src` and `dst` is not read.
    UCC_COLL_ARGS_FLAG_IN_PLACE = (1 << 0),
    /// The request may be posted again each time it has completed.
    UCC_COLL_ARGS_FLAG_PERSISTENT = (1 << 1),
    /// `counts` arrays have 64-bit entries. Otherwise they have 32-bit ones.
    UCC_COLL_ARGS_FLAG_COUNT_64BIT = (1 << 2),
    /// `displacements` arrays have 64-bit entries. Otherwise they have 32-bit ones.
    UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT = (1 << 3),
    /// The blocks of `src` have no gaps between them.
    UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER = (1 << 4),
    /// The blocks of `dst` have no gaps between them.
    UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER = (1 << 5),
    /// `timeout` is set.
    UCC_COLL_ARGS_FLAG_TIMEOUT = (1 << 6),
    /// The buffers lie in mapped segments.
    UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS = (1 << 7),
    /// `src_memh` holds `global_memh`.
    UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL = (1 << 8),
    /// `dst_memh` holds `global_memh`.
    UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL = (1 << 9),
} ucc_coll_args_flags_t;

/// More bits of `ucc_coll_args_t.flags`, which never change a result.
typedef enum {
    /// Prefer to leave the CPU free.
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU = (1 << 24),
    /// Prefer to leave the GPU free.
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU = (1 << 25),
    /// Prefer to finish soon.
    UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY = (1 << 26),
    /// The same as `UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER`.
    UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER = (1 << 4),
    /// The same as `UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER`.
    UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER = (1 << 5),
} ucc_coll_args_hints_t;

/// Which ranks should learn of an error.
typedef enum {
    /// The rank that met it.
    UCC_ERR_TYPE_LOCAL = 0,
    /// All ranks.
    UCC_ERR_TYPE_GLOBAL = 1,
} ucc_error_type_t;

/// Bits of `ucc_coll_args_t.mask`.
enum ucc_coll_args_field {
    /// Selects `flags`.
    UCC_COLL_ARGS_FIELD_FLAGS = (1 << 0),
    /// Selects `tag`.
    UCC_COLL_ARGS_FIELD_TAG = (1 << 1),
    /// Selects `cb`.
    UCC_COLL_ARGS_FIELD_CB = (1 << 2),
    /// Selects `global_work_buffer`.
    UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER = (1 << 3),
    /// Selects `active_set`.
    UCC_COLL_ARGS_FIELD_ACTIVE_SET = (1 << 4),
    /// Selects `src_memh`.
    UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH = (1 << 5),
    /// Selects `dst_memh`.
    UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH = (1 << 6),
};

/// What an event reports.
typedef enum ucc_event_type {
    /// A collective was put on the engine.
    UCC_EVENT_COLLECTIVE_POST = (1 << 0),
    /// A collective has ended.
    UCC_EVENT_COLLECTIVE_COMPLETE = (1 << 1),
    /// The work that a collective waits for has ended.
    UCC_EVENT_COMPUTE_COMPLETE = (1 << 2),
    /// Events were lost.
    UCC_EVENT_OVERFLOW = (1 << 3),
} ucc_event_type_t;

/// The kind of an execution engine.
typedef enum ucc_ee_type {
    /// A CUDA stream.
    UCC_EE_CUDA_STREAM = 0,
    /// A thread.
    UCC_EE_CPU_THREAD = 1,
    /// A ROCm stream.
    UCC_EE_ROCM_STREAM = 2,
    /// None of these.
    UCC_EE_UNKNOWN = 3,
    /// The first kind.
    UCC_EE_FIRST = UCC_EE_CUDA_STREAM,
    /// How many known kinds there are.
    UCC_EE_LAST = UCC_EE_UNKNOWN,
} ucc_ee_type_t;

/// An element type: a `UCC_DT_` constant, or a result of `ucc_dt_create_generic`.
typedef uint64_t ucc_datatype_t;

/// What the caller needs from the library.
typedef struct ucc_lib_params {
    /// Which fields are set: `ucc_lib_params_field` bits.
    uint64_t mask;
    /// Which threads may call.
    ucc_thread_mode_t thread_mode;
    /// Collectives, as `ucc_coll_type_t` bits.
    uint64_t coll_types;
    /// Reductions, one bit for each `ucc_reduction_op_t`.
    uint64_t reduction_types;
    /// Whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
} ucc_lib_params_t;

/// What the library provides.
typedef struct ucc_lib_attr {
    /// Which fields to fill in: `ucc_lib_attr_field` bits.
    uint64_t mask;
    /// Which threads may call.
    ucc_thread_mode_t thread_mode;
    /// Collectives, as `ucc_coll_type_t` bits.
    uint64_t coll_types;
    /// Reductions, one bit for each `ucc_reduction_op_t`.
    uint64_t reduction_types;
    /// Whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
} ucc_lib_attr_t;

/// An allgather that the caller supplies, over which endpoints first find each other: the out-of-
/// band exchange (OOB). The library runs one at a time.
typedef struct ucc_oob_coll {
    /// Starts to gather `size` bytes from each endpoint into `recv_buf`, in order of `oob_ep`. Both
    /// buffers stay in place until `req_free`.
    ucc_status_t (*allgather)(void *src_buf,
                              void *recv_buf,
                              size_t size,
                              void *allgather_info,
                              void **request);
    /// Advances the exchange. Called until it returns something other than `UCC_INPROGRESS`.
    ucc_status_t (*req_test)(void *request);
    /// Releases the exchange. Called once.
    ucc_status_t (*req_free)(void *request);
    /// Passed to `allgather` as `allgather_info`.
    void *coll_info;
    /// How many endpoints take part.
    uint32_t n_oob_eps;
    /// The caller's place among them, from 0.
    uint32_t oob_ep;
} ucc_oob_coll_t;

/// The OOB of a context. It must stay usable until the context is destroyed.
typedef ucc_oob_coll_t ucc_context_oob_coll_t;

/// The OOB of a team. It must stay usable until the team is created.
typedef ucc_oob_coll_t ucc_team_oob_coll_t;

/// A segment of memory.
typedef struct ucc_mem_map {
    /// Its first byte.
    void *address;
    /// Its length in bytes.
    size_t len;
} ucc_mem_map_t;

/// A list of segments.
typedef struct ucc_mem_map_params {
    /// The segments.
    ucc_mem_map_t *segments;
    /// How many there are.
    uint64_t n_segments;
} ucc_mem_map_params_t;

/// A mapped segment: a flat block of bytes that may be copied to other ranks.
typedef void *ucc_mem_map_mem_h;

/// How to create a context.
typedef struct ucc_context_params {
    /// Which fields are set: `ucc_context_params_field` bits. The others are not read.
    uint64_t mask;
    /// How many teams will use the context.
    ucc_context_type_t type;
    /// Whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
    /// The exchange among all endpoints. Without it, each team needs its own.
    ucc_context_oob_coll_t oob;
    /// A name for the context.
    uint64_t ctx_id;
    /// Memory that collectives will use.
    ucc_mem_map_params_t mem_params;
} ucc_context_params_t;

/// Facts about a context.
typedef struct ucc_context_attr {
    /// Which fields to fill in: `ucc_context_attr_field` bits.
    uint64_t mask;
    /// How many teams may use the context.
    ucc_context_type_t type;
    /// Whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
    /// Its address, which the context owns.
    ucc_context_addr_h ctx_addr;
    /// The length of that address.
    ucc_context_addr_len_t ctx_addr_len;
    /// How large a collective's `global_work_buffer` must be.
    uint64_t global_work_buffer_size;
} ucc_context_attr_t;

/// Connections that the caller offers to share. The library makes its own, and calls none of these.
typedef struct ucc_team_p2p_conn {
    /// Finds the connection to `ep`.
    int (*conn_info_lookup)(void *conn_ctx, uint64_t ep, ucc_p2p_conn_t **conn_info, void *request);
    /// Gives a connection back.
    int (*conn_info_release)(ucc_p2p_conn_t *conn_info);
    /// Passed to `conn_info_lookup`.
    void *conn_ctx;
    /// Advances a lookup.
    ucc_status_t (*req_test)(void *request);
    /// Releases a lookup.
    ucc_status_t (*req_free)(void *request);
} ucc_team_p2p_conn_t;

/// Team rank `i` is context endpoint `start + i * stride`.
struct ucc_ep_map_strided {
    /// The endpoint of rank 0.
    uint64_t start;
    /// The step, which may be negative.
    int64_t stride;
};

/// Team rank `i` is context endpoint `map[i]`.
struct ucc_ep_map_array {
    /// An array of integers.
    void *map;
    /// The size of each, in bytes.
    size_t elem_size;
};

/// Team rank `i` is context endpoint `cb(i, cb_ctx)`.
struct ucc_ep_map_cb {
    /// The mapping.
    uint64_t (*cb)(uint64_t ep, void *cb_ctx);
    /// Passed to `cb`.
    void *cb_ctx;
};

/// Which endpoint of the context each rank of a team is.
typedef struct ucc_ep_map_t {
    /// The form of the mapping.
    ucc_ep_map_type_t type;
    /// The size of the team.
    uint64_t ep_num;
    /// The mapping.
    union {
        /// With `UCC_EP_MAP_STRIDED`.
        struct ucc_ep_map_strided strided;
        /// With `UCC_EP_MAP_ARRAY`.
        struct ucc_ep_map_array array;
        /// With `UCC_EP_MAP_CB`.
        struct ucc_ep_map_cb cb;
    };
} ucc_ep_map_t;

/// How to create a team. The members come from `oob`, or from `ep_map` if the context has an OOB.
typedef struct ucc_team_params {
    /// Which fields are set: `ucc_team_params_field` bits. The others are not read.
    uint64_t mask;
    /// `ucc_team_flags` bits.
    uint64_t flags;
    /// A hint: the order of calls that the ranks promise.
    ucc_post_ordering_t ordering;
    /// A hint: how many collectives will run at once.
    uint64_t outstanding_colls;
    /// The caller's rank, if `ep_range` is `UCC_COLLECTIVE_EP_RANGE_CONTIG`.
    uint64_t ep;
    /// A hint: the `ep` of each member.
    uint64_t *ep_list;
    /// What `ep` means.
    ucc_ep_range_type_t ep_range;
    /// How many members there are.
    uint64_t team_size;
    /// A hint: whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
    /// The exchange among the members.
    ucc_team_oob_coll_t oob;
    /// Connections on offer.
    ucc_team_p2p_conn_t p2p_conn;
    /// Memory that collectives will use.
    ucc_mem_map_params_t mem_params;
    /// The members, as endpoints of the context.
    ucc_ep_map_t ep_map;
    /// The same on all members. It tells apart teams with equal members.
    uint64_t id;
} ucc_team_params_t;

/// Facts about a team.
typedef struct ucc_team_attr {
    /// Which fields to fill in: `ucc_team_attr_field` bits.
    uint64_t mask;
    /// The order of calls that ranks must keep.
    ucc_post_ordering_t ordering;
    /// How many collectives may run at once.
    uint64_t outstanding_colls;
    /// The caller's endpoint in the team.
    uint64_t ep;
    /// What `ep` means.
    ucc_ep_range_type_t ep_range;
    /// Whether collectives synchronise.
    ucc_coll_sync_type_t sync_type;
    /// The memory mapped for the team.
    ucc_mem_map_params_t mem_params;
    /// How many members there are.
    uint32_t size;
    /// The endpoint of each member.
    uint64_t *eps;
} ucc_team_attr_t;

/// A job for a generic type's reduction: `dst` becomes `src1` combined with each vector of `src2`.
typedef struct ucc_reduce_cb_params {
    /// Reserved.
    uint64_t mask;
    /// The first vector.
    void *src1;
    /// The first of the other vectors.
    void *src2;
    /// Where the result goes.
    void *dst;
    /// How many vectors `src2` holds.
    size_t n_vectors;
    /// Elements per vector.
    size_t count;
    /// Bytes from one vector of `src2` to the next.
    size_t stride;
    /// The type of the elements.
    ucc_dt_generic_t *dt;
    /// The `cb_ctx` that the type was created with.
    void *cb_ctx;
} ucc_reduce_cb_params_t;

/// How to pack, unpack and reduce a type of the caller's own.
typedef struct ucc_generic_dt_ops {
    /// Which optional fields are set: `ucc_generic_dt_ops_field` bits.
    uint64_t mask;
    /// `ucc_generic_dt_ops_flags_t` bits.
    uint64_t flags;
    /// Bytes per element of a contiguous type.
    size_t contig_size;
    /// Begins to pack `count` elements, and returns the state for the calls below.
    void *(*start_pack)(void *context, const void *buffer, size_t count);
    /// Begins to unpack `count` elements, and returns the state for the calls below.
    void *(*start_unpack)(void *context, void *buffer, size_t count);
    /// The length in bytes of the whole packed form.
    size_t (*packed_size)(void *state);
    /// Writes up to `max_length` bytes of the packed form from `offset` on, and returns how many.
    size_t (*pack)(void *state, size_t offset, void *dest, size_t max_length);
    /// Takes in the `length` bytes of the packed form that begin at `offset`.
    ucc_status_t (*unpack)(void *state, size_t offset, const void *src, size_t length);
    /// Releases a state.
    void (*finish)(void *state);
    /// The reduction, with `UCC_GENERIC_DT_OPS_FLAG_REDUCE`.
    struct {
        /// Does the job. An error fails the collective.
        ucc_status_t (*cb)(const ucc_reduce_cb_params_t *params);
        /// Passed to `cb` in its job.
        void *cb_ctx;
    } reduce;
} ucc_generic_dt_ops_t;

/// A buffer of adjacent elements.
typedef struct ucc_coll_buffer_info {
    /// The first element.
    void *buffer;
    /// How many elements it holds, over all ranks' blocks if it has one for each.
    ucc_count_t count;
    /// The type of the elements.
    ucc_datatype_t datatype;
    /// Where the buffer lives.
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_t;

/// A buffer with a block for each rank. Both arrays are copied at init.
typedef struct ucc_coll_buffer_info_v {
    /// What displacements count from. It may be NULL, which makes them addresses.
    void *buffer;
    /// The elements in each block. See `UCC_COLL_ARGS_FLAG_COUNT_64BIT`.
    ucc_count_t *counts;
    /// Where each block starts, in elements. See `UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT`.
    ucc_aint_t *displacements;
    /// The type of the elements.
    ucc_datatype_t datatype;
    /// Where the buffer lives.
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_v_t;

/// A collective, as one rank sees it. Fields that the collective does not use are not read.
typedef struct ucc_coll_args {
    /// Which optional fields are set: `ucc_coll_args_field` bits.
    uint64_t mask;
    /// Which collective.
    ucc_coll_type_t coll_type;
    /// The input.
    union {
        /// For one block, or equal blocks.
        ucc_coll_buffer_info_t info;
        /// For the side of a v-collective that has a block for each rank.
        ucc_coll_buffer_info_v_t info_v;
    } src;
    /// The output.
    union {
        /// For one block, or equal blocks.
        ucc_coll_buffer_info_t info;
        /// For the side of a v-collective that has a block for each rank.
        ucc_coll_buffer_info_v_t info_v;
    } dst;
    /// How a reduction combines elements.
    ucc_reduction_op_t op;
    /// `ucc_coll_args_flags_t` and `ucc_coll_args_hints_t` bits.
    uint64_t flags;
    /// The team rank of the root.
    uint64_t root;
    /// Not read.
    ucc_error_type_t error_type;
    /// Matches this collective among the ranks, in place of the order of inits.
    ucc_coll_id_t tag;
    /// Mapped scratch memory on offer.
    void *global_work_buffer;
    /// What to call when the collective ends.
    ucc_coll_callback_t cb;
    /// Seconds from the post until the request fails with `UCC_ERR_TIMED_OUT`.
    double timeout;
    /// The only ranks that take part in, and call, a broadcast.
    struct {
        /// The first member's team rank.
        uint64_t start;
        /// The step to the next member, which may be negative.
        int64_t stride;
        /// How many members there are.
        uint64_t size;
    } active_set;
    /// The mapped segments of the input.
    union {
        /// This rank's handle.
        ucc_mem_map_mem_h local_memh;
        /// Every rank's handle.
        ucc_mem_map_mem_h *global_memh;
    } src_memh;
    /// The mapped segments of the output.
    union {
        /// This rank's handle.
        ucc_mem_map_mem_h local_memh;
        /// Every rank's handle.
        ucc_mem_map_mem_h *global_memh;
    } dst_memh;
} ucc_coll_args_t;

/// An event of an execution engine.
typedef struct ucc_event {
    /// What it reports.
    ucc_event_type_t ev_type;
    /// Data that goes with it.
    void *ev_context;
    /// The length of that data, in bytes.
    size_t ev_context_size;
    /// The collective that it concerns.
    ucc_coll_req_h req;
} ucc_ev_t;

/// How to create an execution engine.
typedef struct ucc_ee_params {
    /// Its kind.
    ucc_ee_type_t ee_type;
    /// For a stream, the stream's handle itself.
    void *ee_context;
    /// The size of that handle, in bytes.
    size_t ee_context_size;
} ucc_ee_params_t;

/// Signed 8-bit integer.
#define UCC_DT_INT8 (ucc_datatype_t)(0 << 3)

/// Signed 16-bit integer.
#define UCC_DT_INT16 (ucc_datatype_t)(1 << 3)

/// Signed 32-bit integer.
#define UCC_DT_INT32 (ucc_datatype_t)(2 << 3)

/// Signed 64-bit integer.
#define UCC_DT_INT64 (ucc_datatype_t)(3 << 3)

/// Signed 128-bit integer.
#define UCC_DT_INT128 (ucc_datatype_t)(4 << 3)

/// Unsigned 8-bit integer.
#define UCC_DT_UINT8 (ucc_datatype_t)(5 << 3)

/// Unsigned 16-bit integer.
#define UCC_DT_UINT16 (ucc_datatype_t)(6 << 3)

/// Unsigned 32-bit integer.
#define UCC_DT_UINT32 (ucc_datatype_t)(7 << 3)

/// Unsigned 64-bit integer.
#define UCC_DT_UINT64 (ucc_datatype_t)(8 << 3)

/// Unsigned 128-bit integer.
#define UCC_DT_UINT128 (ucc_datatype_t)(9 << 3)

/// IEEE 754 half precision.
#define UCC_DT_FLOAT16 (ucc_datatype_t)(10 << 3)

/// C `float`.
#define UCC_DT_FLOAT32 (ucc_datatype_t)(11 << 3)

/// C `double`.
#define UCC_DT_FLOAT64 (ucc_datatype_t)(12 << 3)

/// The upper 16 bits of a `float`.
#define UCC_DT_BFLOAT16 (ucc_datatype_t)(13 << 3)

/// C `long double`: on x86-64, 80 bits stored in 16 bytes.
#define UCC_DT_FLOAT128 (ucc_datatype_t)(14 << 3)

/// Two `float`s: real, imaginary.
#define UCC_DT_FLOAT32_COMPLEX (ucc_datatype_t)(15 << 3)

/// Two `double`s: real, imaginary.
#define UCC_DT_FLOAT64_COMPLEX (ucc_datatype_t)(16 << 3)

/// Two `long double`s: real, imaginary.
#define UCC_DT_FLOAT128_COMPLEX (ucc_datatype_t)(17 << 3)

/// Gives the version of the API that the loaded library provides. NULL pointers are skipped.
///
/// The caller ensures that:
/// Each pointer is NULL or writable.
void ucc_get_version(unsigned int *major_version,
                     unsigned int *minor_version,
                     unsigned int *release_number);

/// The same version as `ucc_get_version`, as a string that is never freed.
const char *ucc_get_version_string(void);

/// Reads the library's settings from the environment. With an `env_prefix`, `PREFIX_UCC_X`
/// overrides `UCC_X`. A bad setting fails `ucc_context_create`, on all of its ranks.
///
/// The caller ensures that:
/// The strings are NULL or end in a zero byte, and `config` is writable.
ucc_status_t ucc_lib_config_read(const char *env_prefix,
                                 const char *filename,
                                 ucc_lib_config_h *config);

/// Frees the result of `ucc_lib_config_read`.
///
/// The caller ensures that:
/// `config` is live, and is not used again.
void ucc_lib_config_release(ucc_lib_config_h config);

/// Prints the library's settings.
///
/// The caller ensures that:
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
void ucc_lib_config_print(ucc_lib_config_h config,
                          FILE *stream,
                          const char *title,
                          ucc_config_print_flags_t print_flags);

/// Changes one of the library's settings. `name` has no `UCC_` in front.
///
/// The caller ensures that:
/// `config` is live and the strings end in a zero byte.
ucc_status_t ucc_lib_config_modify(ucc_lib_config_h config, const char *name, const char *value);

/// Reads a context's settings from the environment, under the library's prefix.
///
/// The caller ensures that:
/// `lib_handle` is live, `filename` is NULL or ends in a zero byte, and `config` is writable.
ucc_status_t ucc_context_config_read(ucc_lib_h lib_handle,
                                     const char *filename,
                                     ucc_context_config_h *config);

/// Frees the result of `ucc_context_config_read`.
///
/// The caller ensures that:
/// `config` is live, and is not used again.
void ucc_context_config_release(ucc_context_config_h config);

/// Prints a context's settings.
///
/// The caller ensures that:
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
void ucc_context_config_print(ucc_context_config_h config,
                              FILE *stream,
                              const char *title,
                              ucc_config_print_flags_t print_flags);

/// Changes one of a context's settings. `component` is NULL for the context's own, or else a name
/// such as `tl/ucp`.
///
/// The caller ensures that:
/// `config` is live and the strings are NULL or end in a zero byte.
ucc_status_t ucc_context_config_modify(ucc_context_config_h config,
                                       const char *component,
                                       const char *name,
                                       const char *value);

/// Starts an instance of the library for a caller built against the given API version. C programs
/// call `ucc_init`. `config` may be released afterwards.
///
/// The caller ensures that:
/// `params` is readable, `config` is live and `lib_p` is writable.
ucc_status_t ucc_init_version(unsigned int api_major_version,
                              unsigned int api_minor_version,
                              const ucc_lib_params_t *params,
                              ucc_lib_config_h config,
                              ucc_lib_h *lib_p);

/// Ends an instance of the library.
///
/// The caller ensures that:
/// `lib_p` is live, and is not used again.
ucc_status_t ucc_finalize(ucc_lib_h lib_p);

/// Fills in the fields that `lib_attr->mask` selects.
///
/// The caller ensures that:
/// `lib_p` is live and `lib_attr` is writable.
ucc_status_t ucc_lib_get_attr(ucc_lib_h lib_p, ucc_lib_attr_t *lib_attr);

/// Creates a context. With an OOB, all its endpoints call this, and it waits for them. They all
/// succeed, or all fail.
///
/// The caller ensures that:
/// The handles are live, `params` is readable and `context` is writable.
ucc_status_t ucc_context_create(ucc_lib_h lib_handle,
                                const ucc_context_params_t *params,
                                ucc_context_config_h config,
                                ucc_context_h *context);

/// Advances every collective of the context, without waiting. A collective's failure shows in its
/// own status, not here.
///
/// The caller ensures that:
/// `context` is live.
ucc_status_t ucc_context_progress(ucc_context_h context);

/// Destroys a context.
///
/// The caller ensures that:
/// `context` is live, and is not used again.
ucc_status_t ucc_context_destroy(ucc_context_h context);

/// Fills in the fields that `context_attr->mask` selects.
///
/// The caller ensures that:
/// `context` is live and `context_attr` is writable.
ucc_status_t ucc_context_get_attr(ucc_context_h context, ucc_context_attr_t *context_attr);

/// Starts to create a team on exactly one context, without waiting. All members call this, and then
/// `ucc_team_create_test`. With an OOB, one member's bad parameters fail that test on all.
///
/// The caller ensures that:
/// `contexts` holds `num_contexts` live handles, `team_params` is readable and `new_team` is
/// writable.
ucc_status_t ucc_team_create_post(ucc_context_h *contexts,
                                  uint32_t num_contexts,
                                  const ucc_team_params_t *team_params,
                                  ucc_team_h *new_team);

/// Advances the creation of a team. Returns `UCC_INPROGRESS` until it is ready or has failed.
///
/// The caller ensures that:
/// `team` is live.
ucc_status_t ucc_team_create_test(ucc_team_h team);

/// Destroys a team, without waiting for other ranks. Its outstanding collectives still complete.
///
/// The caller ensures that:
/// `team` is live, and is not used again.
ucc_status_t ucc_team_destroy(ucc_team_h team);

/// Fills in the fields that `team_attr->mask` selects.
///
/// The caller ensures that:
/// `team` is live and `team_attr` is writable.
ucc_status_t ucc_team_get_attr(ucc_team_h team, ucc_team_attr_t *team_attr);

/// Starts to create a team of those ranks of `parent_team` that pass a non-zero `included`. All
/// ranks of the parent call this, and then `ucc_team_create_test`.
///
/// The caller ensures that:
/// `parent_team` is live and `new_team` is writable.
ucc_status_t ucc_team_create_from_parent(uint64_t my_ep,
                                         uint32_t included,
                                         ucc_team_h parent_team,
                                         ucc_team_h *new_team);

/// Creates a datatype from `ops`, which is copied. `context` is passed to `start_pack` and
/// `start_unpack`.
///
/// The caller ensures that:
/// `ops` is readable, `datatype_p` is writable, and the callbacks stay valid while the type is in
/// use.
ucc_status_t ucc_dt_create_generic(const ucc_generic_dt_ops_t *ops,
                                   void *context,
                                   ucc_datatype_t *datatype_p);

/// Frees a result of `ucc_dt_create_generic`. Does nothing to a predefined type.
///
/// The caller ensures that:
/// `datatype` is predefined or live, and is not used again.
void ucc_dt_destroy(ucc_datatype_t datatype);

/// Prepares a collective, without waiting or reading its buffers. Ranks match collectives by the
/// order of their inits on a team, or by tag. `coll_args` and its arrays are copied.
///
/// The caller ensures that:
/// `team` is live, `request` is writable, and `coll_args` describes buffers that stay valid while
/// the collective runs.
ucc_status_t ucc_collective_init(ucc_coll_args_t *coll_args,
                                 ucc_coll_req_h *request,
                                 ucc_team_h team);

/// Starts a collective, without waiting. Call `ucc_context_progress` until `ucc_collective_test` no
/// longer says `UCC_INPROGRESS`.
///
/// The caller ensures that:
/// `request` is live, and its buffers are left alone until it ends.
ucc_status_t ucc_collective_post(ucc_coll_req_h request);

/// `ucc_collective_init`, then `ucc_collective_post`.
///
/// The caller ensures that:
/// As for those two.
ucc_status_t ucc_collective_init_and_post(ucc_coll_args_t *coll_args,
                                          ucc_coll_req_h *request,
                                          ucc_team_h team);

/// Frees a request. One that is in progress is refused.
///
/// The caller ensures that:
/// `request` is live, and is not used again once this succeeds.
ucc_status_t ucc_collective_finalize(ucc_coll_req_h request);

/// Creates an execution engine: a CUDA stream or a thread. The first for a GPU loads all kernels,
/// and may wait for the device.
///
/// The caller ensures that:
/// `team` is live, `params` is readable and `ee` is writable. A stream is live at each triggered
/// post.
ucc_status_t ucc_ee_create(ucc_team_h team, const ucc_ee_params_t *params, ucc_ee_h *ee);

/// Destroys an execution engine and its events, before or after its team. Collectives on a stream
/// go on; those that still wait for `ucc_ee_set_event` fail.
///
/// The caller ensures that:
/// `ee` is live, and is not used again.
ucc_status_t ucc_ee_destroy(ucc_ee_h ee);

/// Lends the oldest event of an engine, or returns `UCC_ERR_NOT_FOUND`. There is one
/// `UCC_EVENT_COLLECTIVE_POST` for each triggered post, and no other.
///
/// The caller ensures that:
/// `ee` is live and `ev` is writable.
ucc_status_t ucc_ee_get_event(ucc_ee_h ee, ucc_ev_t **ev);

/// Gives back an event from `ucc_ee_get_event`.
///
/// The caller ensures that:
/// `ee` is live, and `ev` is not used again.
ucc_status_t ucc_ee_ack_event(ucc_ee_h ee, ucc_ev_t *ev);

/// Tells a thread's engine, by a `UCC_EVENT_COMPUTE_COMPLETE`, that the input of its next collective
/// is ready. The event may come before or after the triggered post.
///
/// The caller ensures that:
/// `ee` is live and `ev` is readable.
ucc_status_t ucc_ee_set_event(ucc_ee_h ee,
                              ucc_ev_t *ev);

/// Waits for the oldest event of an engine, and moves it to `ev`. Without `UCC_THREAD_MULTIPLE` none
/// can come meanwhile, so an empty queue gives `UCC_ERR_NOT_FOUND`.
///
/// The caller ensures that:
/// `ee` is live and `ev` is writable.
ucc_status_t ucc_ee_wait(ucc_ee_h ee,
                         ucc_ev_t *ev);

/// Posts `ee_event->req` behind the work that is already on an engine, and queues its
/// `UCC_EVENT_COLLECTIVE_POST`. Its timeout counts from here. Later work on a stream sees the result;
/// if the collective fails, that work never runs, and the stream's CUDA context gets an error.
///
/// On CUDA memory, all ranks must use this call, in one order, and a team's first waits for them.
///
/// The caller ensures that:
/// `ee` and the request are live, and `ee_event` is readable.
ucc_status_t ucc_collective_triggered_post(ucc_ee_h ee,
                                           ucc_ev_t *ee_event);

/// Exports or imports the handle of a segment of memory.
///
/// An export takes one segment in `params`, and gives a handle of `*memh_size` bytes in `*memh`.
/// To import, copy those bytes into memory from `malloc` and point `*memh` at it: the copy becomes
/// a handle, and `*memh_size` becomes 0. Release either kind with `ucc_mem_unmap`.
///
/// The caller ensures that:
/// `memh` and `memh_size` are writable. For an export, `params` and its segment list are readable.
/// For an import, `*memh` is readable, and `memh_size` may be NULL.
ucc_status_t ucc_mem_map(ucc_context_h context,
                         ucc_mem_map_mode_t mode,
                         const ucc_mem_map_params_t *params,
                         size_t *memh_size,
                         ucc_mem_map_mem_h *memh);

/// Releases an exported or imported handle with `free`, and sets `*memh` to NULL.
///
/// The caller ensures that:
/// `memh` is writable, and `*memh` is a handle in memory from `malloc`.
ucc_status_t ucc_mem_unmap(ucc_mem_map_mem_h *memh);

/// Starts an instance of the library: `ucc_init_version`, for the version of this header.
static inline ucc_status_t ucc_init(const ucc_lib_params_t *params,
                                    ucc_lib_config_h config,
                                    ucc_lib_h *lib_p)
{
    return ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, params, config, lib_p);
}

/// The state of a request: `UCC_OPERATION_INITIALIZED`, `UCC_INPROGRESS`, `UCC_OK` or an error.
/// Only `ucc_context_progress` advances it.
static inline ucc_status_t ucc_collective_test(ucc_coll_req_h request)
{
#ifdef __GNUC__
    // Another thread may complete the request. Pairs with the library's release store.
    return __atomic_load_n(&request->status, __ATOMIC_ACQUIRE);
#else
    return request->status;
#endif
}

END_C_DECLS

#endif
