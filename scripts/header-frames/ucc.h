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

@cbindgen abi/library abi/context abi/team abi/datatype abi/collective abi/ee

@cbindgen version config library context team datatype collective ee mem_map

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
