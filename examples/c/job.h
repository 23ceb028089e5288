// Joins the ranks that ucc_run started into one team.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <ucc/api/uccx.h>

struct job {
    int rank, size;
    ucc_lib_h lib;         // Holds the settings.
    ucc_context_h context; // Holds the connections.
    ucc_team_h team;       // The ranks that take part in a collective.
};

#define CHECK(call) check(call, #call)

static inline void check(ucc_status_t status, const char *call)
{
    if (status < 0) {
        fprintf(stderr, "%s: %s\n", call, ucc_status_string(status));
        exit(EXIT_FAILURE);
    }
}

// Testing makes no progress: work advances only in ucc_context_progress.
#define WAIT(job, test) \
    do { \
        ucc_status_t status_; \
        while ((status_ = (test)) > 0) \
            CHECK(ucc_context_progress((job).context)); \
        check(status_, #test); \
    } while (0)

static inline struct job join(void)
{
    // UCC needs another allgather, "out of band", to introduce the ranks. ucc_run has one.
    ucc_oob_coll_t oob;
    CHECK(uccx_run_oob(&oob));
    struct job job = {.rank = (int)oob.oob_ep, .size = (int)oob.n_oob_eps};

    ucc_lib_config_h lib_config;
    ucc_lib_params_t lib_params = {
        .mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCC_THREAD_SINGLE,
    };
    CHECK(ucc_lib_config_read(NULL, NULL, &lib_config));
    CHECK(ucc_init(&lib_params, lib_config, &job.lib));
    ucc_lib_config_release(lib_config);

    ucc_context_config_h context_config;
    ucc_context_params_t context_params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob};
    CHECK(ucc_context_config_read(job.lib, NULL, &context_config));
    CHECK(ucc_context_create(job.lib, &context_params, context_config, &job.context));
    ucc_context_config_release(context_config);

    ucc_team_params_t team_params = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = oob};
    CHECK(ucc_team_create_post(&job.context, 1, &team_params, &job.team));
    WAIT(job, ucc_team_create_test(job.team));
    return job;
}

static inline void leave(struct job job)
{
    WAIT(job, ucc_team_destroy(job.team));
    CHECK(ucc_context_destroy(job.context));
    CHECK(ucc_finalize(job.lib));
}
