// SPDX-License-Identifier: BSD-3-Clause

// A library, a context and a team from an MPI communicator, in one call.
//
//     uccx_mpi_t ucc;
//     ucc_status_t status = uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc);
//     ... collectives on ucc.team, and ucc_context_progress(ucc.context) ...
//     uccx_mpi_destroy(&ucc);
//
// It is all inline, so it is compiled against the program's own MPI, whichever that is. MPI
// introduces the ranks to each other. While a collective waits, ucc_context_progress also moves the
// MPI's own messages, where the thread may call MPI. MPI calls make no progress for the context.
// Names that end in an underscore are private.

#ifndef UCCX_MPI_H_
#define UCCX_MPI_H_

#include <limits.h>
#include <mpi.h>
#include <string.h>

#include <ucc/api/uccx.h>

BEGIN_C_DECLS

/// What `uccx_mpi_create` makes. It may be moved. All zeros is nothing, and may be destroyed.
typedef struct uccx_mpi {
    /// An instance of the library, with the settings of the environment.
    ucc_lib_h lib;
    /// A context whose endpoints are the communicator's ranks.
    ucc_context_h context;
    /// A team of all of them, in the communicator's order.
    ucc_team_h team;
    /// Carries the context's OOB and probes, which have to outlast the user's communicator.
    MPI_Comm comm_;
} uccx_mpi_t;

// Callbacks get the communicator in a pointer's bytes, so that nothing points into a `uccx_mpi_t`.
// A handle is an int or a pointer in every ABI.
typedef char uccx_mpi_handle_fits_[sizeof(MPI_Comm) <= sizeof(void *) ? 1 : -1];

static inline void *uccx_mpi_info_(MPI_Comm comm)
{
    void *info = NULL;
    memcpy(&info, &comm, sizeof comm);
    return info;
}

static inline MPI_Comm uccx_mpi_comm_(void *info)
{
    MPI_Comm comm;
    memcpy(&comm, &info, sizeof comm);
    return comm;
}

// A peer may be blocked on a message of ours that moves only inside MPI calls. Probing
// MPI_COMM_SELF would not move it.
static inline void uccx_mpi_probe_(void *info)
{
    int initialized, finalized, level, is_main, found;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (!initialized || finalized)
        return;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    // Under MPI_THREAD_SERIALIZED, only the program knows whose turn it is.
    if (level == MPI_THREAD_MULTIPLE || (is_main && level != MPI_THREAD_SERIALIZED))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, uccx_mpi_comm_(info), &found, MPI_STATUS_IGNORE);
}

// Blocking will do: only the context has this OOB, and its creation waits for all ranks anyway.
static inline ucc_status_t uccx_mpi_allgather_(void *mine, void *all, size_t size, void *info,
                                               void **request)
{
    MPI_Comm comm = uccx_mpi_comm_(info);
    *request = all;
    if (size > INT_MAX)
        return UCC_ERR_NOT_SUPPORTED;
    int error = MPI_Allgather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, comm);
    return error == MPI_SUCCESS ? UCC_OK : UCC_ERR_IO_ERROR;
}

static inline ucc_status_t uccx_mpi_done_(void *request)
{
    (void)request;
    return UCC_OK;
}

// Gives every rank the same status: an error if any rank has one.
static inline ucc_status_t uccx_mpi_agree_(MPI_Comm comm, ucc_status_t status)
{
    int mine = status, lowest;
    if (MPI_Allreduce(&mine, &lowest, 1, MPI_INT, MPI_MIN, comm) != MPI_SUCCESS)
        return UCC_ERR_IO_ERROR;
    return (ucc_status_t)lowest;
}

static inline ucc_status_t uccx_mpi_refuse_(const char *why)
{
    fprintf(stderr, "uccx_mpi_create: %s\n", why);
    return UCC_ERR_INVALID_PARAM;
}

static inline ucc_status_t uccx_mpi_check_(MPI_Comm comm)
{
    int initialized, finalized, inter;
    if (comm == MPI_COMM_NULL)
        return uccx_mpi_refuse_("the communicator is MPI_COMM_NULL");
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    // Any other communicator may come from a session, which needs no MPI_Init.
    if ((comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) && (!initialized || finalized))
        return uccx_mpi_refuse_("call it between MPI_Init and MPI_Finalize");
    if (MPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS)
        return UCC_ERR_IO_ERROR;
    return inter ? uccx_mpi_refuse_("an intercommunicator needs MPI_Intercomm_merge first") : UCC_OK;
}

static inline ucc_status_t uccx_mpi_make_lib_(uccx_mpi_t *ucc, ucc_thread_mode_t thread_mode,
                                              ucc_context_config_h *context_config)
{
    ucc_lib_params_t params;
    memset(&params, 0, sizeof params);
    params.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE;
    params.thread_mode = thread_mode;

    ucc_lib_config_h config;
    ucc_status_t status = ucc_lib_config_read(NULL, NULL, &config);
    if (status != UCC_OK)
        return status;
    status = ucc_init(&params, config, &ucc->lib);
    ucc_lib_config_release(config);
    return status == UCC_OK ? ucc_context_config_read(ucc->lib, NULL, context_config) : status;
}

static inline ucc_status_t uccx_mpi_make_context_(uccx_mpi_t *ucc, ucc_context_config_h config,
                                                  int rank, int size)
{
    ucc_context_params_t params;
    memset(&params, 0, sizeof params);
    params.mask = UCC_CONTEXT_PARAM_FIELD_OOB;
    params.oob.allgather = uccx_mpi_allgather_;
    params.oob.req_test = uccx_mpi_done_;
    params.oob.req_free = uccx_mpi_done_;
    params.oob.coll_info = uccx_mpi_info_(ucc->comm_);
    params.oob.n_oob_eps = (uint32_t)size;
    params.oob.oob_ep = (uint32_t)rank;
    ucc_status_t status = ucc_context_create(ucc->lib, &params, config, &ucc->context);
    if (status != UCC_OK)
        return status;
    return uccx_context_set_wait_hook(ucc->context, uccx_mpi_probe_, params.oob.coll_info);
}

static inline ucc_status_t uccx_mpi_make_team_(uccx_mpi_t *ucc, int rank, int size)
{
    ucc_team_params_t params;
    memset(&params, 0, sizeof params);
    params.mask =
        UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP;
    params.ep = (uint64_t)rank;
    params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    params.ep_map.type = UCC_EP_MAP_FULL;
    params.ep_map.ep_num = (uint64_t)size;

    ucc_status_t status = ucc_team_create_post(&ucc->context, 1, &params, &ucc->team);
    if (status != UCC_OK)
        return status;
    while ((status = ucc_team_create_test(ucc->team)) == UCC_INPROGRESS)
        ucc_context_progress(ucc->context);
    return status;
}

/// Undoes `uccx_mpi_create`, and zeroes `*ucc`. All ranks call this once their collectives have
/// ended. The communicator may have been freed by then. After a failure, `*ucc` holds what is left.
static inline ucc_status_t uccx_mpi_destroy(uccx_mpi_t *ucc)
{
    ucc_status_t status = UCC_OK;
    if (!ucc || !ucc->lib)
        return UCC_OK;
    while (ucc->team && (status = ucc_team_destroy(ucc->team)) == UCC_INPROGRESS)
        ucc_context_progress(ucc->context);
    if (status != UCC_OK)
        return status;
    ucc->team = NULL;
    if (ucc->context && (status = ucc_context_destroy(ucc->context)) != UCC_OK)
        return status;
    ucc->context = NULL;
    status = ucc_finalize(ucc->lib);

    int finalized;
    MPI_Finalized(&finalized);
    if (!finalized && MPI_Comm_free(&ucc->comm_) != MPI_SUCCESS)
        status = UCC_ERR_IO_ERROR;
    memset(ucc, 0, sizeof *ucc);
    return status;
}

/// Makes a library, a context and a team of the ranks of the intracommunicator `comm`. To MPI it is
/// a blocking collective on `comm`, and its errors go to that communicator's handler.
///
/// If a step fails on any rank, all return the same error, with `*ucc` zeroed and nothing to free.
/// Only a communicator that cannot be used is refused by each rank alone.
static inline ucc_status_t uccx_mpi_create(MPI_Comm comm, ucc_thread_mode_t thread_mode,
                                           uccx_mpi_t *ucc)
{
    uccx_mpi_t made;
    memset(&made, 0, sizeof made);
    if (ucc)
        *ucc = made;
    ucc_status_t status = uccx_mpi_check_(comm);
    if (status != UCC_OK)
        return status;
    // Unlike a duplicate, a split runs none of the user's attribute callbacks.
    if (MPI_Comm_split(comm, 0, 0, &made.comm_) != MPI_SUCCESS)
        return UCC_ERR_IO_ERROR;
    int rank, size;
    MPI_Comm_rank(made.comm_, &rank);
    MPI_Comm_size(made.comm_, &size);

    // The ranks agree after each step, or those that went on would wait for one that did not.
    ucc_context_config_h config = NULL;
    status = ucc ? uccx_mpi_make_lib_(&made, thread_mode, &config)
                 : uccx_mpi_refuse_("`ucc` is NULL");
    status = uccx_mpi_agree_(made.comm_, status);
    if (status == UCC_OK)
        status = uccx_mpi_agree_(made.comm_, uccx_mpi_make_context_(&made, config, rank, size));
    if (config)
        ucc_context_config_release(config);
    if (status == UCC_OK)
        status = uccx_mpi_agree_(made.comm_, uccx_mpi_make_team_(&made, rank, size));

    if (ucc && status == UCC_OK)
        *ucc = made;
    else if (made.lib)
        uccx_mpi_destroy(&made);
    else
        MPI_Comm_free(&made.comm_);
    return status;
}

END_C_DECLS

#endif
