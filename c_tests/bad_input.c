/* Bad input gets an error status and a log line, and leaves the library in working order. */
#include "harness/harness.h"

#define REJECTED(call) (log_begin(), doing("%s", #call), rejected(__LINE__, call))

static void rejected(int line, ucc_status_t status)
{
    const char *log = log_end();
    if (status >= 0 || !*log)
        fail_at(__FILE__, line, "the status is %d, and the log says \"%s\"", status, log);
}

/* Spoils the arguments of a good call, which init must reject although it has seen that call. */
#define REJECTED_INIT(collective, ...) \
    do { \
        struct call *call = call_new(world, (struct test_case){collective, 4, .root = world.rank, \
                                                               .how = wide_arrays(collective)}); \
        ucc_coll_args_t *args = &call->args; \
        ucc_coll_req_h request; \
        CHECK_OK(ucc_collective_init(args, &request, world.handle)); \
        CHECK_OK(ucc_collective_finalize(request)); \
        __VA_ARGS__; \
        log_begin(); \
        doing("%s with %s", name_of(collective), #__VA_ARGS__); \
        rejected(__LINE__, ucc_collective_init(args, &request, world.handle)); \
        call_check_buffers(call); \
        call_free(call); \
    } while (0)

static unsigned wide_arrays(enum collective c)
{
    return has(c, VARIES) ? COUNTS_64 | DISPLACEMENTS_64 : 0;
}

static void null_in_set_up(void)
{
    ucc_lib_params_t lib_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE};
    ucc_lib_config_h lib_config;
    ucc_lib_h lib;
    CHECK_OK(ucc_lib_config_read(NULL, NULL, &lib_config));
    REJECTED(ucc_lib_config_read(NULL, NULL, NULL));
    REJECTED(ucc_lib_config_modify(NULL, "CLS", "basic"));
    REJECTED(ucc_lib_config_modify(lib_config, NULL, "basic"));
    REJECTED(ucc_lib_config_modify(lib_config, "CLS", NULL));
    REJECTED(ucc_init(NULL, lib_config, &lib));
    REJECTED(ucc_init(&lib_params, lib_config, NULL));
    REJECTED(ucc_lib_get_attr(NULL, &(ucc_lib_attr_t){0}));
    REJECTED(ucc_lib_get_attr(world_lib, NULL));
    REJECTED(ucc_finalize(NULL));
    lib_params.thread_mode = 99;
    REJECTED(ucc_init(&lib_params, lib_config, &lib));
    ucc_lib_config_release(lib_config);

    ucc_context_params_t params = {0};
    ucc_context_config_h config;
    ucc_context_h context;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    REJECTED(ucc_context_config_read(NULL, NULL, &(ucc_context_config_h){0}));
    REJECTED(ucc_context_config_read(world_lib, NULL, NULL));
    REJECTED(ucc_context_config_modify(NULL, NULL, "ESTIMATED_NUM_EPS", "1"));
    REJECTED(ucc_context_create(NULL, &params, config, &context));
    REJECTED(ucc_context_create(world_lib, NULL, config, &context));
    REJECTED(ucc_context_create(world_lib, &params, config, NULL));
    REJECTED(ucc_context_progress(NULL));
    REJECTED(ucc_context_get_attr(NULL, &(ucc_context_attr_t){0}));
    REJECTED(ucc_context_get_attr(world.context, NULL));
    REJECTED(ucc_context_destroy(NULL));
    params = (ucc_context_params_t){.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world_oob};
    params.oob.allgather = NULL;
    REJECTED(ucc_context_create(world_lib, &params, config, &context));
    params.oob = world_oob;
    params.oob.oob_ep = world.size;
    REJECTED(ucc_context_create(world_lib, &params, config, &context));
    ucc_context_config_release(config);

    /* These have no status to give. */
    ucc_lib_config_release(NULL);
    ucc_context_config_release(NULL);
    ucc_lib_config_print(NULL, stdout, "", UCC_CONFIG_PRINT_CONFIG);
    ucc_context_config_print(NULL, stdout, "", UCC_CONFIG_PRINT_CONFIG);
    ucc_dt_destroy(UCC_DT_INT32);
}

static ucc_status_t create(ucc_team_params_t params)
{
    ucc_team_h team;
    return ucc_team_create_post(&world.context, 1, &params, &team);
}

static ucc_status_t create_by_map(ucc_ep_map_t map)
{
    return create(params_by_map(map, 0, 1));
}

static void bad_teams(void)
{
    ucc_team_params_t good = params_by_map(map_of_all(), world.rank, 1);
    ucc_context_h two[] = {world.context, world.context};
    ucc_team_h team;
    REJECTED(ucc_team_create_post(NULL, 1, &good, &team));
    REJECTED(ucc_team_create_post(&(ucc_context_h){NULL}, 1, &good, &team));
    REJECTED(ucc_team_create_post(two, 0, &good, &team));
    REJECTED(ucc_team_create_post(two, 2, &good, &team));
    REJECTED(ucc_team_create_post(two, 1, NULL, &team));
    REJECTED(ucc_team_create_post(two, 1, &good, NULL));
    REJECTED(ucc_team_create_test(NULL));
    REJECTED(ucc_team_destroy(NULL));
    REJECTED(ucc_team_get_attr(NULL, &(ucc_team_attr_t){0}));
    REJECTED(ucc_team_get_attr(world.handle, NULL));
    REJECTED(ucc_team_create_from_parent(0, 1, NULL, &team));
    REJECTED(ucc_team_create_from_parent(0, 1, world.handle, NULL));

    int twice[] = {world.rank, world.rank};
    REJECTED(create((ucc_team_params_t){0}));
    REJECTED(create(params_by_map(map_of_all(), world.size, 1)));
    REJECTED(create_by_map(map_strided(world.rank, 1, 0)));
    REJECTED(create_by_map(map_strided(world.rank, world.size, 2)));
    REJECTED(create_by_map(map_strided(world.rank, -world.size, 2)));
    REJECTED(create_by_map((ucc_ep_map_t){.type = 99, .ep_num = 1}));
    REJECTED(create_by_map((ucc_ep_map_t){.type = UCC_EP_MAP_FULL, .ep_num = UINT64_MAX}));
    REJECTED(create_by_map((ucc_ep_map_t){.type = UCC_EP_MAP_CB, .ep_num = 1}));
    REJECTED(create_by_map((ucc_ep_map_t){UCC_EP_MAP_ARRAY, 1, .array = {NULL, 4}}));
    REJECTED(create_by_map((ucc_ep_map_t){UCC_EP_MAP_ARRAY, 1, .array = {twice, 3}}));
    REJECTED(create_by_map((ucc_ep_map_t){UCC_EP_MAP_ARRAY, 2, .array = {twice, 4}}));
    good.mask |= UCC_TEAM_PARAM_FIELD_TEAM_SIZE;
    good.team_size = world.size + 1;
    REJECTED(create(good));
}

static void bad_datatypes_and_mappings(void)
{
    ucc_generic_dt_ops_t no_callbacks = {.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS};
    ucc_datatype_t type;
    REJECTED(ucc_dt_create_generic(NULL, NULL, &type));
    REJECTED(ucc_dt_create_generic(&no_callbacks, NULL, NULL));

    ucc_mem_map_t segments[] = {{&type, sizeof type}, {&type, sizeof type}};
    ucc_mem_map_params_t one = {segments, 1}, two = {segments, 2};
    ucc_mem_map_mem_h handle = NULL;
    size_t bytes;
    REJECTED(ucc_mem_map(NULL, UCC_MEM_MAP_MODE_EXPORT, &one, &bytes, &handle));
    REJECTED(ucc_mem_map(world.context, 99, &one, &bytes, &handle));
    REJECTED(ucc_mem_map(world.context, UCC_MEM_MAP_MODE_EXPORT, NULL, &bytes, &handle));
    REJECTED(ucc_mem_map(world.context, UCC_MEM_MAP_MODE_EXPORT, &two, &bytes, &handle));
    REJECTED(ucc_mem_map(world.context, UCC_MEM_MAP_MODE_EXPORT, &one, &bytes, NULL));
    REJECTED(ucc_mem_map(world.context, UCC_MEM_MAP_MODE_IMPORT, &one, &bytes, &handle));
    REJECTED(ucc_mem_unmap(NULL));
}

static void null_in_collectives(void)
{
    ucc_coll_args_t barrier = {.coll_type = UCC_COLL_TYPE_BARRIER};
    ucc_coll_req_h unused;
    REJECTED(ucc_collective_init(NULL, &unused, world.handle));
    REJECTED(ucc_collective_init(&barrier, NULL, world.handle));
    REJECTED(ucc_collective_init(&barrier, &unused, NULL));
    REJECTED(ucc_collective_init_and_post(NULL, &unused, world.handle));
    REJECTED(ucc_collective_post(NULL));
    REJECTED(ucc_collective_finalize(NULL));
    EACH_COLLECTIVE(c) {
        if (has(c, NO_DATA | VARIES))
            continue;
        REJECTED_INIT(c, args->src.info.buffer = NULL);
        if (c != BCAST)
            REJECTED_INIT(c, args->dst.info.buffer = NULL);
    }
    REJECTED_INIT(ALLGATHERV, args->dst.info_v.counts = NULL);
    REJECTED_INIT(GATHERV, args->dst.info_v.displacements = NULL);
    REJECTED_INIT(SCATTERV, args->src.info_v.counts = NULL);
    REJECTED_INIT(ALLTOALLV, args->src.info_v.displacements = NULL);
    REJECTED_INIT(REDUCE_SCATTERV, args->dst.info_v.counts = NULL);
    REJECTED_INIT(ALLTOALLV, args->dst.info_v.buffer = NULL, args->dst.info_v.counts[0] = 1);
}

static void values_outside_an_enum(void)
{
    REJECTED_INIT(BARRIER, args->coll_type = 0);
    REJECTED_INIT(BARRIER, args->coll_type = UCC_COLL_TYPE_BARRIER | UCC_COLL_TYPE_BCAST);
    REJECTED_INIT(BARRIER, args->coll_type = 1 << 16);
    REJECTED_INIT(ALLREDUCE, args->coll_type = 1 << 16); /* These would be good scans. */
    REJECTED_INIT(ALLREDUCE, args->coll_type = 1 << 17);
    REJECTED_INIT(ALLREDUCE, args->op = UCC_OP_LAST);
    REJECTED_INIT(ALLREDUCE, args->op = -1);
    REJECTED_INIT(ALLREDUCE, args->src.info.datatype = args->dst.info.datatype = -1);
    REJECTED_INIT(BCAST, args->src.info.datatype = UCC_PREDEFINED_DT(UCC_DT_PREDEFINED_LAST));
    REJECTED_INIT(BCAST, args->src.info.datatype = UCC_DATATYPE_GENERIC);
    REJECTED_INIT(BCAST, args->src.info.mem_type = 99);
}

static void within(ucc_coll_args_t *args, uint64_t start, int64_t stride, uint64_t size)
{
    args->mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    args->active_set.start = start;
    args->active_set.stride = stride;
    args->active_set.size = size;
}

static void ranks_outside_the_team(void)
{
    EACH_COLLECTIVE(c)
        if (has(c, ROOTED)) {
            REJECTED_INIT(c, args->root = world.size);
            REJECTED_INIT(c, args->root = UINT64_C(1) << 32);
        }
    int me = world.rank, other = (me + 1) % world.size;
    REJECTED_INIT(BCAST, within(args, me, 1, 0));
    REJECTED_INIT(BCAST, within(args, me, 0, 2));
    REJECTED_INIT(BCAST, within(args, me, world.size, 2));
    REJECTED_INIT(BCAST, within(args, me, INT64_MIN, 3));
    REJECTED_INIT(BCAST, within(args, me, 1, 1), args->root = other);
    REJECTED_INIT(BCAST, within(args, other, 1, 1), args->root = other);
}

static void impossible_sizes(void)
{
    REJECTED_INIT(BCAST, args->src.info.count = UINT64_MAX);
    REJECTED_INIT(BCAST, args->src.info.count = UINT64_C(1) << 62);
    REJECTED_INIT(BCAST, args->src.info.buffer = (void *)(UINTPTR_MAX - 7));
    REJECTED_INIT(BCAST, args->src.info.buffer = (void *)(UINTPTR_MAX - 4095));
    REJECTED_INIT(ALLREDUCE, args->src.info.count = args->dst.info.count = (UINT64_C(1) << 62) + 1);
    REJECTED_INIT(ALLTOALLV, args->src.info_v.counts[0] = UINT64_MAX / 2);
    REJECTED_INIT(REDUCE_SCATTERV, args->dst.info_v.counts[0] = UINT64_C(1) << 63,
                  args->dst.info_v.counts[1] = UINT64_C(1) << 63);
    REJECTED_INIT(ALLGATHER, args->dst.info.count--);
    REJECTED_INIT(GATHER, args->dst.info.count -= world.size);
    REJECTED_INIT(GATHER, args->src.info.count = 0);
    REJECTED_INIT(SCATTER, args->dst.info.count--);
    REJECTED_INIT(ALLTOALL, args->dst.info.count -= world.size);
    REJECTED_INIT(ALLTOALL, args->src.info.count--, args->dst.info.count--);
    REJECTED_INIT(ALLREDUCE, args->src.info = (ucc_coll_buffer_info_t){.datatype = UCC_DT_INT32});
}

static void wrong_request_states(void)
{
    static const unsigned hows[] = {0, PERSISTENT};
    EACH(how, hows) {
        struct call *call =
            call_init(call_new(world, (struct test_case){ALLREDUCE, 4, .how = *how}));
        if (world.rank == 0) {
            call_post(call);
            REJECTED(ucc_collective_post(call->request));
            REJECTED(ucc_collective_finalize(call->request));
        }
        world_meet();
        if (world.rank != 0)
            call_post(call);
        call_wait(call);
        if (*how != PERSISTENT)
            REJECTED(ucc_collective_post(call->request));
        call_finish(call);
    }
}

static void the_team_still_works(void)
{
    exercise(world);
}

int main(void)
{
    world_open();
    CHECK(world.size > 1);
    RUN(null_in_set_up);
    RUN(bad_teams);
    RUN(bad_datatypes_and_mappings);
    RUN(null_in_collectives);
    RUN(values_outside_an_enum);
    RUN(ranks_outside_the_team);
    RUN(impossible_sizes);
    RUN(wrong_request_states);
    RUN(the_team_still_works);
    return world_close();
}
