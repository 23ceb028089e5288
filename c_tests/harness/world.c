#include <sched.h>

#include "harness.h"

struct team world;
ucc_lib_h world_lib;
ucc_oob_coll_t world_oob;

static const char *current_test = "set-up";
static _Thread_local const char *reasons_given[32];
static _Thread_local size_t reason_count;

void check_status(const char *file, int line, const char *call, ucc_status_t got,
                  ucc_status_t wanted)
{
    if (got != wanted)
        fail_at(file, line, "%s gave %d (%s), not %d", call, got, ucc_status_string(got), wanted);
}

void world_join(void)
{
    world_oob = launcher_oob();
    world.rank = world_oob.oob_ep;
    world.size = world_oob.n_oob_eps;
    check_start(world.rank);
    CHECK(world.size <= MAX_RANKS);
}

void world_open(void)
{
    world_join();
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    world = team_open(context_open(world_lib, &world_oob, NULL), params_by_oob(world_oob));
}

int world_close(void)
{
    doing_test("teardown");
    team_close(world);
    CHECK_OK(ucc_context_destroy(world.context));
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}

void run_test(const char *name, void (*test)(void))
{
    const char *only = getenv("UCC_TEST_ONLY");
    if (only && strcmp(only, name) != 0)
        return;
    current_test = name;
    reason_count = 0;
    doing_test(name);
    test();
    doing("finished");
    world_meet();
    if (world.rank == 0)
        printf("%s %s\n", reason_count ? "done" : "ok  ", name);
}

bool skipped(bool condition, const char *reason)
{
    if (!condition || world.rank != 0)
        return condition;
    for (size_t i = 0; i < reason_count; i++)
        if (reasons_given[i] == reason)
            return true;
    CHECK(reason_count < LENGTH(reasons_given));
    reasons_given[reason_count++] = reason;
    printf("skip %s: %s\n", current_test, reason);
    return true;
}

static void exchange(const void *mine, void *all, size_t bytes, ucc_context_h context)
{
    void *request;
    ucc_status_t status;
    CHECK_OK(world_oob.allgather((void *)mine, all, bytes, world_oob.coll_info, &request));
    while ((status = world_oob.req_test(request)) == UCC_INPROGRESS)
        turn(context);
    CHECK_OK(status);
    CHECK_OK(world_oob.req_free(request));
}

void world_allgather(const void *mine, void *all, size_t bytes)
{
    exchange(mine, all, bytes, NULL);
}

bool world_any(bool mine)
{
    bool all[MAX_RANKS];
    world_allgather(&mine, all, sizeof mine);
    return memchr(all, true, world.size);
}

void world_meet(void)
{
    world_meet_progressing(NULL);
}

void world_meet_progressing(ucc_context_h context)
{
    char all[MAX_RANKS];
    exchange("", all, 1, context);
}

ucc_lib_h lib_open(const char *prefix, ucc_thread_mode_t mode)
{
    ucc_lib_params_t params;
    GARBAGE(params);
    params.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE;
    params.thread_mode = mode;

    ucc_lib_config_h config;
    ucc_lib_h lib;
    CHECK_OK(ucc_lib_config_read(prefix, NULL, &config));
    /* libucc 1.8 would warn of our headers. */
    CHECK_OK(against_libucc ? ucc_init_version(1, 8, &params, config, &lib)
                            : ucc_init(&params, config, &lib));
    ucc_lib_config_release(config);
    return lib;
}

ucc_context_h context_open(ucc_lib_h lib, const ucc_oob_coll_t *oob, ucc_context_config_h config)
{
    ucc_context_params_t params;
    GARBAGE(params);
    params.mask = oob ? UCC_CONTEXT_PARAM_FIELD_OOB : 0;
    if (oob)
        params.oob = *oob;

    ucc_context_h context;
    if (!config)
        CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    CHECK_OK(ucc_context_create(lib, &params, config, &context));
    ucc_context_config_release(config);
    return context;
}

static ucc_team_params_t params_of_rank(int rank)
{
    ucc_team_params_t params;
    GARBAGE(params);
    params.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE;
    params.ep = rank;
    params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    return params;
}

ucc_team_params_t params_by_oob(ucc_oob_coll_t oob)
{
    ucc_team_params_t params = params_of_rank(oob.oob_ep);
    params.mask |= UCC_TEAM_PARAM_FIELD_OOB;
    params.oob = oob;
    return params;
}

ucc_team_params_t params_by_map(ucc_ep_map_t map, int rank, uint64_t id)
{
    ucc_team_params_t params = params_of_rank(rank);
    params.mask |= UCC_TEAM_PARAM_FIELD_EP_MAP;
    params.ep_map = map;
    if (id != NO_ID) {
        params.mask |= UCC_TEAM_PARAM_FIELD_ID;
        params.id = id;
    }
    return params;
}

ucc_ep_map_t map_of_all(void)
{
    ucc_ep_map_t map;
    GARBAGE(map);
    map.type = UCC_EP_MAP_FULL;
    map.ep_num = world.size;
    return map;
}

ucc_ep_map_t map_strided(int start, int stride, int size)
{
    return (ucc_ep_map_t){.type = UCC_EP_MAP_STRIDED, .ep_num = size, .strided = {start, stride}};
}

struct team team_post(ucc_context_h context, ucc_team_params_t params)
{
    bool by_oob = params.mask & UCC_TEAM_PARAM_FIELD_OOB;
    struct team team = {
        .context = context,
        .rank = params.mask & UCC_TEAM_PARAM_FIELD_EP ? params.ep : params.oob.oob_ep,
        .size = by_oob ? params.oob.n_oob_eps : params.ep_map.ep_num,
    };
    CHECK_OK(ucc_team_create_post(&context, 1, &params, &team.handle));
    return team;
}

void team_wait(struct team team)
{
    ucc_status_t created;
    while ((created = ucc_team_create_test(team.handle)) == UCC_INPROGRESS)
        turn(team.context);
    CHECK_OK(created);
}

struct team team_open(ucc_context_h context, ucc_team_params_t params)
{
    struct team team = team_post(context, params);
    team_wait(team);
    return team;
}

/* No loop and no progress: clients count on destruction being local. */
void team_close(struct team team)
{
    CHECK_OK(ucc_team_destroy(team.handle));
}

void turn(ucc_context_h context)
{
    if (context)
        CHECK_OK(ucc_context_progress(context));
    sched_yield();
}

ucc_status_t wait_for(ucc_coll_req_h request, ucc_context_h context)
{
    ucc_status_t status;
    while ((status = __atomic_load_n(&request->status, __ATOMIC_ACQUIRE)) == UCC_INPROGRESS)
        turn(context);
    return status;
}
