// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

// Extensions that only ucc-rs has.

#ifndef UCCX_H_
#define UCCX_H_

#include <ucc/api/ucc.h>

BEGIN_C_DECLS

/// How `uccx_pack_sequences` fills bins.
typedef enum {
    /// In input order. An item that does not fit the last bin opens a new one.
    UCCX_PACK_CONCATENATIVE = 0,
    /// Longest first, and of equals the higher index; each into the first bin with room.
    UCCX_PACK_FIRST_FIT_DECREASING = 1,
    /// In an order that only `seed` and `n_items` decide; each into the first bin with room.
    UCCX_PACK_FIRST_FIT_SHUFFLE = 2,
    /// Johnson and Garey's refinement of first fit decreasing. No length may be 0.
    UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING = 3,
} uccx_pack_algorithm_t;

/// On which side of a layer a stage ends.
typedef enum {
    /// Before the layer.
    UCCX_SPLIT_BEGINNING = 0,
    /// After the layer and its children.
    UCCX_SPLIT_END = 1,
} uccx_split_kind_t;

/// Bits of `uccx_pack_params_t.flags`.
enum uccx_pack_flags {
    /// Evens out the load of all bins. Otherwise each added bin gets one item.
    UCCX_PACK_FLAG_EVEN_LOAD = (1 << 0),
};

/// Bits of `uccx_pack_params_t.mask`.
enum uccx_pack_params_field {
    /// Selects `flags`.
    UCCX_PACK_PARAM_FIELD_FLAGS = (1 << 0),
    /// Selects `min_bin_count`.
    UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT = (1 << 1),
    /// Selects `bin_count_multiple`.
    UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE = (1 << 2),
    /// Selects `seed`.
    UCCX_PACK_PARAM_FIELD_SEED = (1 << 3),
    /// Selects `costs`.
    UCCX_PACK_PARAM_FIELD_COSTS = (1 << 4),
};

/// Bits of `uccx_deal_params_t.mask`. They exclude each other.
enum uccx_deal_params_field {
    /// Selects `root`.
    UCCX_DEAL_PARAM_FIELD_ROOT = (1 << 0),
    /// Selects `owners`.
    UCCX_DEAL_PARAM_FIELD_OWNERS = (1 << 1),
};

/// Bits of `uccx_split_params_t.mask`. Two or more stages need exactly one of the first three.
enum uccx_split_params_field {
    /// Selects `n_points` and `points`.
    UCCX_SPLIT_PARAM_FIELD_POINTS = (1 << 0),
    /// Selects `n_prefixes` and `prefixes`.
    UCCX_SPLIT_PARAM_FIELD_PREFIXES = (1 << 1),
    /// Selects `costs`.
    UCCX_SPLIT_PARAM_FIELD_COSTS = (1 << 2),
    /// Selects `n_globals` and `globals`.
    UCCX_SPLIT_PARAM_FIELD_GLOBALS = (1 << 3),
};

/// What to pack. An item is a sequence, named by its index in `lengths`.
typedef struct uccx_pack_params {
    /// Which optional fields are set: `uccx_pack_params_field` bits. The others are not read.
    uint64_t mask;
    /// How many items there are.
    uint64_t n_items;
    /// The length of each item.
    const uint64_t *lengths;
    /// The most that the lengths in a bin may add up to.
    uint64_t capacity;
    /// How bins are filled.
    uccx_pack_algorithm_t algorithm;
    /// Optional: `uccx_pack_flags` bits.
    uint64_t flags;
    /// Optional: bins are added until there are this many. The default is 0.
    int64_t min_bin_count;
    /// Optional: then bins are added until their number is a multiple of this. The default is 1.
    int64_t bin_count_multiple;
    /// Optional: decides the order of `UCCX_PACK_FIRST_FIT_SHUFFLE`. The default is 0.
    uint64_t seed;
    /// Optional: the work that each item makes, finite and not negative. Bins then come dearest
    /// first, and their costs are evened out within each step of `bin_count_multiple` bins.
    const double *costs;
} uccx_pack_params_t;

/// Bins of items. Bin `b` holds `items[i]` for `starts[b] <= i < starts[b + 1]`.
typedef struct uccx_bins {
    /// How many bins there are: at most `n_items`.
    uint64_t n_bins;
    /// The caller's array of `n_items + 1`, of which `n_bins + 1` are used.
    uint64_t *starts;
    /// The caller's array of `n_items`.
    uint64_t *items;
} uccx_bins_t;

/// What to deal, and where the items are now.
typedef struct uccx_deal_params {
    /// Which optional fields are set: `uccx_deal_params_field` bits. The others are not read.
    uint64_t mask;
    /// How many items there are.
    uint64_t n_items;
    /// The length of each item, in elements of the collective's datatype.
    const uint64_t *lengths;
    /// A result of `uccx_pack_sequences`, or a run of its bins. Its arrays are only read.
    uccx_bins_t bins;
    /// The size of the team.
    uint64_t n_ranks;
    /// The rank whose transfers are asked for.
    uint64_t rank;
    /// Optional, for scatterv: the rank that holds all items. The default is 0.
    uint64_t root;
    /// Optional, for alltoallv: the rank that holds each item.
    const uint64_t *owners;
} uccx_deal_params_t;

/// What one rank sends or receives. `counts` and `displacements` serve as those of a
/// `ucc_coll_buffer_info_v_t`, with `UCC_COLL_ARGS_FLAG_COUNT_64BIT` and
/// `UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT`.
typedef struct uccx_transfer {
    /// How many items the buffer holds.
    uint64_t n_items;
    /// How many elements it holds.
    uint64_t n_elements;
    /// The caller's array, as long as `lengths`. Its first `n_items` are the items in the buffer,
    /// which lie end to end: by peer, and for each peer in the order of the bins.
    uint64_t *order;
    /// The caller's array of `n_ranks`: the elements for, or from, each peer.
    ucc_count_t *counts;
    /// The caller's array of `n_ranks`: where they start in the buffer.
    ucc_aint_t *displacements;
} uccx_transfer_t;

/// A boundary between two stages.
typedef struct uccx_split_point {
    /// The name of a layer.
    const char *name;
    /// The side of it.
    uccx_split_kind_t kind;
} uccx_split_point_t;

/// A model, and how to split it.
typedef struct uccx_split_params {
    /// Which optional fields are set: `uccx_split_params_field` bits. The others are not read.
    uint64_t mask;
    /// How many layers there are.
    uint64_t n_layers;
    /// Their distinct names, as dotted paths in pre-order: "L", "L.0", "L.0.mlp", "L.1".
    const char *const *names;
    /// How many stages to make.
    uint64_t n_stages;
    /// Optional: how many `points` there are, which must be `n_stages - 1`.
    uint64_t n_points;
    /// Optional: the boundaries, in any order.
    const uccx_split_point_t *points;
    /// Optional: how many `prefixes` there are.
    uint64_t n_prefixes;
    /// Optional: the layers called PREFIX.DIGITS are shared out evenly, and earlier stages get
    /// the remainder. A prefix that has no such layers stands for the layer of its own name.
    const char *const *prefixes;
    /// Optional: each layer's cost without its children's, finite and not negative. The heaviest
    /// stage becomes as light as possible.
    const double *costs;
    /// Optional: how many `globals` there are.
    uint64_t n_globals;
    /// Optional: the names of the layers whose output all stages need.
    const char *const *globals;
} uccx_split_params_t;

/// What to place.
typedef struct uccx_place_params {
    /// Which optional fields are set. There are none, so it is 0.
    uint64_t mask;
    /// The ranks to place the stages on.
    ucc_team_h team;
    /// The length of each pipeline, which divides the size of the team.
    uint64_t n_stages;
} uccx_place_params_t;

/// The calling rank's place among the pipelines. Each map is ready for `ucc_team_create_post` on
/// the team's context, and points into the array of its name.
typedef struct uccx_placement {
    /// The caller's array of `n_stages`: the context endpoint of each stage of this pipeline.
    uint64_t *pipeline_eps;
    /// The caller's array of the team's size / `n_stages`: that of this stage in each pipeline.
    uint64_t *data_parallel_eps;
    /// This rank's stage, which is its `ep` in the pipeline team.
    uint64_t stage;
    /// The number of its pipeline, which is its `ep` in the data-parallel team.
    uint64_t replica;
    /// How many stage boundaries cross hosts, in all pipelines together.
    uint64_t n_crossings;
    /// The members of the pipeline team.
    ucc_ep_map_t pipeline_map;
    /// The members of the data-parallel team.
    ucc_ep_map_t data_parallel_map;
} uccx_placement_t;

/// Allocates `size` bytes of zeros, on a page boundary, that the node's other ranks can map.
/// Collectives notice such buffers by themselves, on any subset of ranks, and move long messages
/// in one copy. It needs no library or context. A forked child does not inherit the memory.
///
/// The caller ensures that:
/// `memory` is writable.
ucc_status_t uccx_mem_alloc(size_t size, void **memory);

/// Frees a result of `uccx_mem_alloc`. Does nothing to NULL.
///
/// The caller ensures that:
/// No collective is running on the memory, and it is not used again.
ucc_status_t uccx_mem_free(void *memory);

/// Fills `oob` with an allgather over all ranks of the job that `ucc_run` started. A process that
/// was started in another way is a job of one rank.
///
/// The OOB serves any number of contexts and teams, and lasts as long as the process. It runs one
/// allgather at a time, of any length, and never blocks. If a rank has exited without taking part,
/// or ranks give different lengths, `req_test` returns `UCC_ERR_IO_ERROR`.
///
/// Returns `UCC_ERR_NO_RESOURCE` if the descriptor inherited from `ucc_run` has been closed.
///
/// The caller ensures that:
/// `oob` is writable.
ucc_status_t uccx_run_oob(ucc_oob_coll_t *oob);

/// Has `ucc_context_progress` call `hook(argument)` now and then while a collective waits and
/// nothing moves. It runs on the caller's thread, with no lock held. A context takes one hook.
///
/// The caller ensures that:
/// `context` is live, and `hook` may be called until it is destroyed, but does not destroy it.
ucc_status_t uccx_context_set_wait_hook(ucc_context_h context,
                                        void (*hook)(void *argument),
                                        void *argument);

/// Packs sequences into bins of a capacity, in O(n log n). Each item is in one bin, and no bin is
/// empty. Equal arguments give equal bins on every rank. It needs no library or context.
///
/// On an error, `bins` and its arrays are untouched.
///
/// The caller ensures that:
/// `params` and its arrays are readable. `bins` and its arrays are writable.
ucc_status_t uccx_pack_sequences(const uccx_pack_params_t *params, uccx_bins_t *bins);

/// Deals bin `b` to rank `b % n_ranks`, and tells what `params->rank` then sends and receives.
/// Either `send` or `receive` may be NULL, if it is not wanted. It needs no library or context.
///
/// In an alltoallv, `send` describes `src.info_v` and `receive` describes `dst.info_v`. In a
/// scatterv, the root's `send` describes `src.info_v`, and `receive->n_elements` is
/// `dst.info.count`.
///
/// On an error, both and their arrays are untouched.
///
/// The caller ensures that:
/// `params` and its arrays are readable. `send`, `receive` and their arrays are writable.
ucc_status_t uccx_deal_bins(const uccx_deal_params_t *params,
                            uccx_transfer_t *send,
                            uccx_transfer_t *receive);

/// Gives each layer its stage. Stages are runs of layers, numbered from 0, and none is empty.
/// `is_global` gets 1 for each layer that `globals` names and 0 for the others, unless it is NULL.
/// It needs no library or context.
///
/// On an error, both outputs are untouched.
///
/// The caller ensures that:
/// `params`, its arrays and their strings are readable. The outputs have room for `n_layers`.
ucc_status_t uccx_split_pipeline(const uccx_split_params_t *params,
                                 uint64_t *stages,
                                 uint8_t *is_global);

/// Arranges the ranks of a team into pipelines of `n_stages`, so that the fewest stage boundaries
/// cross hosts. It sends no message, and all ranks find the same arrangement.
///
/// The number is the least possible if all hosts have equally many ranks, if there are at most 20
/// hosts, and in most other cases. It is never above 1.5 times the least.
///
/// Returns `UCC_ERR_NOT_SUPPORTED` unless the members' contexts were created over one OOB, as only
/// then can a map name them. On an error, `placement` and its arrays are untouched.
///
/// The caller ensures that:
/// `params` is readable and its team is live. `placement` and its arrays are writable.
ucc_status_t uccx_place_stages(const uccx_place_params_t *params, uccx_placement_t *placement);

END_C_DECLS

#endif
