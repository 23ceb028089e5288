/* What clients ask and set before their first collective: versions, settings and attributes. */
#include "harness/harness.h"

static void versions_and_status_strings(void)
{
    unsigned major, minor, release;
    ucc_get_version(&major, &minor, &release);
    CHECK(major == 1 && minor == (against_libucc ? 8 : 9) && release == 0);
    CHECK(strcmp(ucc_get_version_string(), against_libucc ? "1.8.0" : "1.9.0") == 0);

    static const char *const texts[] = {
        "Operation initialized", "Operation in progress", "Success", "Operation is not supported",
        "Not implemented", "Invalid parameter", "Out of memory",
        "Resources are not available for the operation", "Unhandled error", "Not found",
        "Timeout expired"};
    EACH(text, texts)
        CHECK(strcmp(ucc_status_string(UCC_OPERATION_INITIALIZED - (text - texts)), *text) == 0);
    CHECK(strcmp(ucc_status_string(-42), "Unknown error -42") == 0);
}

/* Sets up as a client does, and returns what init says to a plain scatter. */
static ucc_status_t as_client(const char *prefix, const char *cls, int settings)
{
    static const char *const names[] = {"ESTIMATED_NUM_EPS", "ESTIMATED_NUM_PPN", "NODE_LOCAL_ID"};
    doing("prefix %s", prefix ? prefix : "NULL");
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE};
    ucc_lib_config_h lib_config;
    ucc_lib_h lib;
    CHECK_OK(ucc_lib_config_read(prefix, NULL, &lib_config));
    if (cls)
        CHECK_OK(ucc_lib_config_modify(lib_config, "CLS", cls));
    CHECK_OK(ucc_init(&params, lib_config, &lib));
    ucc_lib_config_release(lib_config);

    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    for (int i = 0; i < settings; i++) {
        char value[16];
        snprintf(value, sizeof value, "%d", i == 2 ? world.rank : world.size);
        CHECK_OK(ucc_context_config_modify(config, NULL, names[i], value));
    }
    ucc_context_h context = context_open(lib, &world_oob, config);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 0));

    struct call *scatter = call_new(team, (struct test_case){SCATTER, 5});
    ucc_coll_req_h request;
    ucc_status_t status = ucc_collective_init(&scatter->args, &request, team.handle);
    if (status == UCC_OK) {
        scatter->request = request;
        call_finish(call_post(scatter));
    } else {
        call_free(scatter);
    }
    case_run(team, (struct test_case){SCATTERV, 5, .how = LIKE_MPI});
    case_run(team, (struct test_case){ALLREDUCE, 5, .how = LIKE_MPI});
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
    CHECK_OK(ucc_finalize(lib));
    return status;
}

/* Open MPI falls back rank by rank on derived datatypes, so its scatter must be refused by all. */
static void as_open_mpi(void)
{
    CHECK_STATUS(as_client("OMPI", NULL, 3), UCC_ERR_NOT_SUPPORTED);
    CHECK_STATUS(as_client("OMPI", "basic", 3), UCC_ERR_NOT_SUPPORTED);
}

static void as_other_clients(void)
{
    bool no_scatter = skipped(against_libucc, "libucc 1.8 has no scatter");
    ucc_status_t scatter = no_scatter ? UCC_ERR_NOT_SUPPORTED : UCC_OK;
    CHECK_STATUS(as_client("OSHMEM", "basic,hier", 2), scatter);
    CHECK_STATUS(as_client(NULL, NULL, 2), scatter);
    CHECK_STATUS(as_client("TORCH", NULL, 1), scatter);
    CHECK_STATUS(as_client("PERFTEST", NULL, 3), scatter);
}

static void settings_are_checked(void)
{
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, "tl/ucp", "TUNE", "allreduce:0-4k:@0"));
    CHECK_OK(ucc_context_config_modify(config, "tl/ucp", "NPOLLS", "10"));
    log_begin();
    CHECK_STATUS(ucc_context_config_modify(config, NULL, "NO_SUCH_NAME", "1"), UCC_ERR_NO_MESSAGE);
    CHECK_STATUS(ucc_context_config_modify(config, NULL, "ESTIMATED_NUM_EPS", "many"),
                 UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_context_config_modify(config, "no_class", "TUNE", "0"), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_context_config_modify(config, "tl/rccl", "TUNE", "0"), UCC_ERR_NOT_FOUND);
    const char *log = log_end();
    CHECK_THAT(occurrences(log, "failed to modify") == 2 && strstr(log, "invalid component name"),
               "the log says:\n%s", log);
    ucc_context_config_release(config);
}

static void check_printed(const char *prefix, const char *wanted)
{
    ucc_lib_h lib = lib_open(prefix, UCC_THREAD_SINGLE);
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    log_begin();
    ucc_context_config_print(config, stdout, "title", UCC_CONFIG_PRINT_CONFIG);
    const char *text = log_end();
    CHECK_THAT(strstr(text, wanted), "no %s in:\n%s", wanted, text);
    CHECK_THAT(strstr(text, "#\n# CL_BASIC\n#\n"), "no heading in:\n%s", text);
    ucc_context_config_release(config);
    CHECK_OK(ucc_finalize(lib));
}

static void a_prefixed_variable_wins(void)
{
    setenv("UCC_ESTIMATED_NUM_PPN", "11", 1);
    setenv("MINE_UCC_ESTIMATED_NUM_PPN", "22", 1);
    check_printed("MINE", "ESTIMATED_NUM_PPN=22\n");
    check_printed("OTHER", "ESTIMATED_NUM_PPN=11\n");
    unsetenv("UCC_ESTIMATED_NUM_PPN");
}

static void library_attributes(void)
{
    ucc_lib_h lib = lib_open("TORCH", UCC_THREAD_MULTIPLE);
    ucc_lib_attr_t attr;
    GARBAGE(attr);
    attr.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE | UCC_LIB_ATTR_FIELD_COLL_TYPES;
    CHECK_OK(ucc_lib_get_attr(lib, &attr));
    CHECK(attr.thread_mode == UCC_THREAD_MULTIPLE && attr.coll_types == 0xFFFF);
    CHECK_OK(ucc_finalize(lib));

    SKIP_ON_LIBUCC("answers no other query");
    attr.mask = UCC_LIB_ATTR_FIELD_REDUCTION_TYPES | UCC_LIB_ATTR_FIELD_SYNC_TYPE;
    CHECK_OK(ucc_lib_get_attr(world_lib, &attr));
    CHECK(attr.reduction_types & UCC_BIT(UCC_OP_SUM) &&
          attr.reduction_types < UCC_BIT(UCC_OP_LAST));
    CHECK(attr.sync_type <= UCC_SYNC_COLLECTIVES);
}

static void context_attributes(void)
{
    ucc_context_attr_t attr;
    GARBAGE(attr);
    attr.mask = UCC_CONTEXT_ATTR_FIELD_CTX_ADDR | UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN |
                UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE;
    CHECK_OK(ucc_context_get_attr(world.context, &attr));
    CHECK(attr.global_work_buffer_size < KiB && attr.ctx_addr_len > 0 && attr.ctx_addr_len < MiB);

    uint64_t digest = 0, all[MAX_RANKS];
    for (size_t i = 0; i < attr.ctx_addr_len; i++)
        digest = mix(digest, ((char *)attr.ctx_addr)[i]);
    world_allgather(&digest, all, sizeof digest);
    CHECK_THAT(world.rank == 0 || digest != all[0], "two contexts have one address");

    SKIP_ON_LIBUCC("answers no other query");
    attr.mask = UCC_CONTEXT_ATTR_FIELD_TYPE | UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE;
    CHECK_OK(ucc_context_get_attr(world.context, &attr));
    CHECK(attr.type <= UCC_CONTEXT_SHARED && attr.sync_type <= UCC_SYNC_COLLECTIVES);
}

static void team_attributes(void)
{
    int rank = world.size - 1 - world.rank;
    ucc_ep_map_t backwards = map_strided(world.size - 1, -1, world.size);
    struct team team = team_open(world.context, params_by_map(backwards, rank, 1));
    ucc_team_attr_t attr;
    GARBAGE(attr);
    attr.mask = UCC_TEAM_ATTR_FIELD_SIZE | UCC_TEAM_ATTR_FIELD_EP;
    CHECK_OK(ucc_team_get_attr(team.handle, &attr));
    CHECK(attr.size == (uint32_t)world.size && attr.ep == (uint64_t)rank);
    team_close(team);

    SKIP_ON_LIBUCC("answers no other query");
    attr.mask = UCC_TEAM_ATTR_FIELD_POST_ORDERING | UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS |
                UCC_TEAM_ATTR_FIELD_EP_RANGE | UCC_TEAM_ATTR_FIELD_SYNC_TYPE;
    CHECK_OK(ucc_team_get_attr(world.handle, &attr));
    CHECK(attr.ordering <= UCC_COLLECTIVE_INIT_AND_POST_UNORDERED && attr.outstanding_colls > 0);
    CHECK(attr.ep_range == UCC_COLLECTIVE_EP_RANGE_CONTIG &&
          attr.sync_type <= UCC_SYNC_COLLECTIVES);
}

/* A handle is a flat blob: every rank imports a copy of each, its own too. */
static void mapped_memory(void)
{
    struct call *call = call_new(world, (struct test_case){ALLTOALL, 1000});
    ucc_mem_map_t segment = {call->dst.blocks->buffer->at, call->dst.blocks->buffer->bytes};
    ucc_mem_map_params_t params = {&segment, 1};
    ucc_mem_map_mem_h mine, imported[MAX_RANKS];
    size_t bytes = 0, all_bytes[MAX_RANKS], longest = 0;
    CHECK_OK(ucc_mem_map(world.context, UCC_MEM_MAP_MODE_EXPORT, &params, &bytes, &mine));
    CHECK(bytes > 0);
    world_allgather(&bytes, all_bytes, sizeof bytes);
    for (int i = 0; i < world.size; i++)
        longest = all_bytes[i] > longest ? all_bytes[i] : longest;

    char *padded = memcpy(allocate(1, longest), mine, bytes), *all = allocate(world.size, longest);
    world_allgather(padded, all, longest);
    for (int i = 0; i < world.size; i++) {
        imported[i] = memcpy(allocate(1, longest), all + i * longest, longest);
        CHECK_OK(
            ucc_mem_map(world.context, UCC_MEM_MAP_MODE_IMPORT, &params, &bytes, &imported[i]));
    }
    call->args.mask |= UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH;
    call->args.dst_memh.global_memh = imported;
    call_add_flags(call, UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL);
    call_wait(call_post(call_init(call)));
    call_check(call);
    world_meet_progressing(world.context);

    for (int i = 0; i < world.size; i++) {
        CHECK_OK(ucc_mem_unmap(&imported[i]));
        CHECK(imported[i] == NULL);
    }
    CHECK_OK(ucc_mem_unmap(&mine));
    CHECK(mine == NULL);
    call_free(call);
    free(padded);
    free(all);
}

int main(void)
{
    world_open();
    RUN(versions_and_status_strings);
    RUN(as_open_mpi);
    RUN(as_other_clients);
    RUN(settings_are_checked);
    RUN(a_prefixed_variable_wins);
    RUN(library_attributes);
    RUN(context_attributes);
    RUN(team_attributes);
    RUN(mapped_memory);
    return world_close();
}
