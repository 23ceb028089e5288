// A client of an installation, compiled as C and as C++. It sums the ranks that ucc_run started,
// and prints the file that served it.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <ucc/api/uccx.h>

#define REQUIRE(condition) ((condition) ? 0 : (fputs("failed: " #condition "\n", stderr), exit(1), 1))

// Being static, they start as zeros in both languages.
static ucc_lib_params_t lib_params;
static ucc_context_params_t context_params;
static ucc_team_params_t team_params;
static ucc_coll_args_t args;

static uint32_t sum(ucc_context_h context, ucc_team_h team, uint32_t value)
{
    ucc_coll_req_h request;
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.coll_type = UCC_COLL_TYPE_ALLREDUCE;
    args.op = UCC_OP_SUM;
    args.dst.info.buffer = &value;
    args.dst.info.count = 1;
    args.dst.info.datatype = UCC_DT_UINT32;
    args.dst.info.mem_type = UCC_MEMORY_TYPE_HOST;
    REQUIRE(ucc_collective_init_and_post(&args, &request, team) == UCC_OK);
    while (ucc_collective_test(request) == UCC_INPROGRESS)
        ucc_context_progress(context);
    REQUIRE(ucc_collective_test(request) == UCC_OK);
    REQUIRE(ucc_collective_finalize(request) == UCC_OK);
    return value;
}

int main(void)
{
    ucc_lib_config_h lib_config;
    ucc_lib_h lib;
    REQUIRE(ucc_lib_config_read(NULL, NULL, &lib_config) == UCC_OK);
    REQUIRE(ucc_init(&lib_params, lib_config, &lib) == UCC_OK);
    ucc_lib_config_release(lib_config);

    ucc_oob_coll_t oob;
    ucc_context_config_h context_config;
    ucc_context_h context;
    REQUIRE(uccx_run_oob(&oob) == UCC_OK);
    context_params.mask = UCC_CONTEXT_PARAM_FIELD_OOB;
    context_params.oob = oob;
    REQUIRE(ucc_context_config_read(lib, NULL, &context_config) == UCC_OK);
    REQUIRE(ucc_context_create(lib, &context_params, context_config, &context) == UCC_OK);
    ucc_context_config_release(context_config);

    ucc_team_h team;
    team_params.mask = UCC_TEAM_PARAM_FIELD_OOB;
    team_params.oob = oob;
    REQUIRE(ucc_team_create_post(&context, 1, &team_params, &team) == UCC_OK);
    while (ucc_team_create_test(team) == UCC_INPROGRESS)
        ucc_context_progress(context);

    REQUIRE(sum(context, team, oob.oob_ep + 1) == oob.n_oob_eps * (oob.n_oob_eps + 1) / 2);

    REQUIRE(ucc_team_destroy(team) == UCC_OK);
    REQUIRE(ucc_context_destroy(context) == UCC_OK);
    REQUIRE(ucc_finalize(lib) == UCC_OK);

    const char *version = ucc_get_version_string();
    Dl_info owner;
    REQUIRE(strcmp(version, UCC_VERSION_STRING) == 0 && dladdr(version, &owner));
    if (oob.oob_ep == 0)
        puts(owner.dli_fname);
    return 0;
}
