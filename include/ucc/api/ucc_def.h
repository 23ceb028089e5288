// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

#ifndef UCC_DEF_H_
#define UCC_DEF_H_

#include <stddef.h>
#include <stdint.h>

#include <ucc/api/ucc_status.h>

/// The mask that holds only bit `n`.
#define UCC_BIT(n) (1ul << (n))

/// The mask that holds the bits below `n`.
#define UCC_MASK(n) (UCC_BIT(n) - 1)

/// The predefined datatype with this index.
#define UCC_PREDEFINED_DT(index) \
    ((ucc_datatype_t)(UCC_DATATYPE_PREDEFINED | ((uint64_t)(index) << UCC_DATATYPE_SHIFT)))

/// What to print of a configuration. Combine the bits with OR.
typedef enum {
    /// The settings, as `NAME=value` lines.
    UCC_CONFIG_PRINT_CONFIG = (1 << 0),
    /// The title.
    UCC_CONFIG_PRINT_HEADER = (1 << 1),
    /// A description of each setting.
    UCC_CONFIG_PRINT_DOC = (1 << 2),
    /// Settings that are normally left out.
    UCC_CONFIG_PRINT_HIDDEN = (1 << 3),
} ucc_config_print_flags_t;

/// How a `ucc_datatype_t` is encoded: its low bits give the class.
typedef enum {
    /// The class of the `UCC_DT_` constants.
    UCC_DATATYPE_PREDEFINED = 0,
    /// The class of types from `ucc_dt_create_generic`.
    UCC_DATATYPE_GENERIC = 1,
    /// How many bits the class takes.
    UCC_DATATYPE_SHIFT = 3,
    /// The bits of the class.
    UCC_DATATYPE_CLASS_MASK = 7,
} ucc_dt_type_t;

/// What a generic `ucc_datatype_t` refers to.
typedef struct ucc_dt_generic ucc_dt_generic_t;

/// An instance of the library, from `ucc_init` to `ucc_finalize`.
typedef struct ucc_lib_info *ucc_lib_h;

/// One endpoint of a job and its transports. Progress is made per context.
typedef struct ucc_context *ucc_context_h;

/// An ordered group of endpoints that run collectives together.
typedef struct ucc_team *ucc_team_h;

/// A memory handle. No call takes one.
typedef struct ucc_mem_handle *ucc_mem_h;

/// Settings for `ucc_init`.
typedef struct ucc_lib_config *ucc_lib_config_h;

/// Settings for `ucc_context_create`.
typedef struct ucc_context_config *ucc_context_config_h;

/// An execution engine: a stream on which collectives are ordered with other work.
typedef struct ucc_ee *ucc_ee_h;

/// The public part of a request.
typedef struct ucc_coll_req {
    /// The state of the request, written by the library. Read it with `ucc_collective_test`.
    ucc_status_t status;
} ucc_coll_req_t;

/// A collective, from `ucc_collective_init` to `ucc_collective_finalize`.
typedef ucc_coll_req_t *ucc_coll_req_h;

/// What to call when a collective ends.
typedef struct ucc_coll_callback {
    /// Called once per post, from inside that post or a progress call. It may finalize the request.
    void (*cb)(void *data, ucc_status_t status);
    /// Passed to `cb`.
    void *data;
} ucc_coll_callback_t;

/// A number of elements.
typedef uint64_t ucc_count_t;

/// A displacement, in elements.
typedef uint64_t ucc_aint_t;

/// The tag of a collective.
typedef uint16_t ucc_coll_id_t;

/// A connection that the caller owns.
typedef void *ucc_p2p_conn_t;

/// The address of a context, as opaque bytes.
typedef void *ucc_context_addr_h;

/// The length of a context's address, in bytes.
typedef size_t ucc_context_addr_len_t;

#endif
