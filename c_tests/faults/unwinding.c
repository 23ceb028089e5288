/* Set-up that fails gives an error on every rank, and leaves nothing behind. */
#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>

#include "support.h"

/* For tables that have grown, and 4 KiB that come once with UCX. A context takes many times more. */
static const size_t slack = 8 * KiB;

static int oob_calls, failing_call, oob_requests;

static bool fails_now(void)
{
    return ++oob_calls == failing_call;
}

static ucc_status_t frail_allgather(void *src, void *dst, size_t bytes, void *info, void **request)
{
    if (fails_now())
        return UCC_ERR_NO_RESOURCE;
    oob_requests++;
    return world_oob.allgather(src, dst, bytes, info, request);
}

/* Only its last answer counts as a call, so that all ranks count alike. */
static ucc_status_t frail_test(void *request)
{
    ucc_status_t status = world_oob.req_test(request);
    return status == UCC_OK && fails_now() ? UCC_ERR_NO_RESOURCE : status;
}

static ucc_status_t frail_free(void *request)
{
    oob_requests--;
    CHECK_OK(world_oob.req_free(request));
    return fails_now() ? UCC_ERR_NO_RESOURCE : UCC_OK;
}

static ucc_status_t make_context(ucc_oob_coll_t oob)
{
    ucc_context_h context;
    ucc_status_t status = try_context(world_lib, &oob, &context);
    if (status == UCC_OK)
        CHECK_OK(ucc_context_destroy(context));
    return status;
}

static ucc_status_t make_team_in(ucc_context_h context, ucc_oob_coll_t oob)
{
    struct team team = team_post(context, params_by_oob(oob));
    ucc_status_t status = creation_outcome(team.handle, context);
    CHECK_STATUS(ucc_team_create_test(team.handle), status);
    team_close(team);
    return status;
}

static ucc_status_t make_team(ucc_oob_coll_t oob)
{
    return make_team_in(world.context, oob);
}

static ucc_context_h lone_context;

static ucc_status_t make_team_of_strangers(ucc_oob_coll_t oob)
{
    return make_team_in(lone_context, oob);
}

static void fail_each_call(ucc_status_t (*make)(ucc_oob_coll_t))
{
    ucc_oob_coll_t oob = {frail_allgather,     frail_test,          frail_free,
                          world_oob.coll_info, world_oob.n_oob_eps, world_oob.oob_ep};
    oob_calls = failing_call = 0;
    CHECK_OK(make(oob));
    struct holdings before = holdings();
    for (int calls = oob_calls; ++failing_call <= calls;) {
        doing("with call %d of the OOB's %d failing", failing_call, calls);
        oob_calls = 0;
        log_begin();
        ucc_status_t status = make(oob);
        const char *log = log_end();
        CHECK_STATUS(status, UCC_ERR_NO_RESOURCE);
        CHECK_LOG(log, "the OOB's ");
        CHECK(oob_requests == 0);
        check_holdings(before, slack);
    }
    CHECK(failing_call > 3);
}

static void an_oob_that_fails(void)
{
    lone_context = context_open(world_lib, NULL, NULL);
    fail_each_call(make_context);
    fail_each_call(make_team);
    fail_each_call(make_team_of_strangers);
    CHECK_OK(ucc_context_destroy(lone_context));
}

static ucc_status_t create_under_limit(ucc_lib_h lib, int rank, int resource, rlim_t limit,
                                       ucc_context_h *context)
{
    struct rlimit before;
    CHECK(getrlimit(resource, &before) == 0);
    if (world.rank == rank)
        CHECK(setrlimit(resource, &(struct rlimit){limit, before.rlim_max}) == 0);
    ucc_status_t status = try_context(lib, &world_oob, context);
    CHECK(setrlimit(resource, &before) == 0);
    return status;
}

/* The rank that makes the segment, or one that maps it, runs into a limit. */
static void without_a_segment(ucc_lib_h lib, int rank, int resource, ucc_status_t wanted)
{
    ucc_context_h context;
    rlim_t limit = resource == RLIMIT_AS      ? address_space() + 512 * KiB
                   : resource == RLIMIT_FSIZE ? 64 * KiB
                                              : 0;
    doing("with limit %d on rank %d", resource, rank);
    log_begin();
    ucc_status_t status = create_under_limit(lib, rank, resource, limit, &context);
    const char *log = log_end();
    CHECK_STATUS(status, wanted);
    if (world.rank == rank)
        CHECK_LOG(log, "no shared memory");
    if (status != UCC_OK) {
        CHECK_LOG(log, "no shared memory");
        CHECK_LOG(log, whereabouts(rank));
        return;
    }
    case_run(team_open(context, params_by_oob(world_oob)), (struct test_case){ALLTOALL, 5});
    meet_dozing(context);
    CHECK_OK(ucc_context_destroy(context));
}

static void a_segment_that_fails_with_ucx_ruled_out(void)
{
    setenv("UCC_TLS", "shm", true);
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    struct holdings before = holdings();
    const struct {
        int rank, resource;
    } limits[] = {{0, RLIMIT_FSIZE}, {0, RLIMIT_NOFILE}, {1, RLIMIT_NOFILE},
                  {0, RLIMIT_AS},    {1, RLIMIT_AS}};
    EACH(it, limits) {
        without_a_segment(lib, it->rank, it->resource, UCC_ERR_NO_RESOURCE);
        check_holdings(before, slack);
    }
    unsetenv("UCC_TLS");
    CHECK_OK(ucc_finalize(lib));
}

/* UCX takes over, unless it runs into the same limit. It keeps some memory from the first time. */
static void a_segment_that_fails_between_hosts(void)
{
    struct holdings before;
    for (int round = 0; round < 2; round++) {
        before = holdings();
        without_a_segment(world_lib, 0, RLIMIT_FSIZE, UCC_OK);
        without_a_segment(world_lib, 0, RLIMIT_NOFILE, UCC_ERR_NO_RESOURCE);
        without_a_segment(world_lib, 1, RLIMIT_NOFILE, UCC_ERR_NO_RESOURCE);
    }
    check_holdings(before, slack);
}

static bool memory_is_short;

/* The library's large buffers are aligned, and so come from here. */
int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = memory_is_short && bytes >= 8 * KiB ? NULL : memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

static ucc_status_t init_short_of_memory(struct call *call)
{
    /* A source that overlaps its destination is copied aside. */
    call->args.src.info.buffer = call->dst.blocks->buffer->at + sizeof(int32_t);
    memory_is_short = true;
    ucc_status_t status = ucc_collective_init(&call->args, &call->request, call->team.handle);
    memory_is_short = false;
    return status;
}

/* A refused init takes no place in the order of calls, so the others wait for the next attempt. */
static void no_memory_at_init(void)
{
    struct test_case is = {ALLREDUCE, 1000001};
    struct holdings before = holdings();
    if (world.rank == 1) {
        struct call *call = call_new(world, is);
        if (!getenv("UCC_ABORT_ON_ERROR")) /* Its last words would go down with the process. */
            log_begin();
        ucc_status_t status = init_short_of_memory(call);
        const char *log = log_end();
        CHECK_STATUS(status, UCC_ERR_NO_MEMORY);
        CHECK_LOG(log, "cannot allocate");
        call_discard(call);
        check_holdings(before, slack);
    }
    case_run(world, is);
}

/* Rank 1 cannot keep what comes before its post. Every rank needs its part, so every rank fails. */
static void no_memory_for_an_unexpected_message(void)
{
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 0));
    struct call *call = call_init(call_new(team, (struct test_case){ALLTOALL, 10000}));
    log_begin();
    if (world.rank != 1)
        call_post(call);
    memory_is_short = world.rank == 1;
    call_finish(call_start(team, (struct test_case){ALLTOALL, 1}));
    memory_is_short = false;
    ucc_status_t status = doze_until_ended(world.rank == 1 ? call_post(call) : call);
    log_end();
    CHECK_STATUS(status, UCC_ERR_NO_MEMORY);
    call_discard(call);
    exercise(team);
    meet_dozing(context);
    CHECK_OK(ucc_context_destroy(context));
}

/* A new context has no spare buffers. The last rank first takes a long packet, then sends one. */
static void no_memory_for_a_packet(void)
{
    const int last = world.size - 1, roots[] = {0, last};
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 0));
    EACH(root, roots) {
        struct test_case is = {BCAST, 5000, .root = *root};
        struct call *call = call_init(call_new(team, is));
        memory_is_short = world.rank == last;
        if (world.rank != *root)
            call_post(call);
        meet_dozing(context);
        CHECK_OK(doze_until_ended(world.rank == *root ? call_post(call) : call));
        memory_is_short = false;
        call_finish(call);
    }
    exercise(team);
    meet_dozing(context);
    CHECK_OK(ucc_context_destroy(context));
}

/* Teams of every origin, one still in creation, and requests in every state. */
static void abandon_a_busy_context(void)
{
    ucc_team_h unfinished;
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    ucc_context_h lone = context_open(world_lib, NULL, NULL);
    struct team by_map = team_open(context, params_by_map(map_of_all(), world.rank, 0));
    struct team by_oob = team_open(context, params_by_oob(world_oob));
    struct team strangers = team_open(lone, params_by_oob(world_oob));
    struct call *calls[] = {
        call_start(by_map, (struct test_case){ALLREDUCE, 100001}),
        call_start(strangers, (struct test_case){ALLREDUCE, 100001}),
        call_init(call_new(by_oob, (struct test_case){ALLREDUCE, 100001})),
    };
    call_wait(calls[0]);
    call_wait(calls[1]);
    log_begin();
    if (world.rank == 0) {
        call_post(calls[2]);
        CHECK_OK(ucc_team_create_from_parent(0, 1, by_map.handle, &unfinished));
    }
    meet_dozing(context);
    CHECK_OK(ucc_context_destroy(context));
    CHECK_OK(ucc_context_destroy(lone));
    const char *log = log_end();
    CHECK(world.rank != 0 || strstr(log, "its context was destroyed"));
    EACH(call, calls) {
        (*call)->request = NULL;
        call_discard(*call);
    }
}

static void a_context_reclaims_its_teams(void)
{
    abandon_a_busy_context();
    struct holdings before = holdings();
    for (int i = 0; i < 3; i++)
        abandon_a_busy_context();
    check_holdings(before, slack);
}

int main(void)
{
    world_open();
    RUN(an_oob_that_fails);
    if (getenv("TEST_HOSTS"))
        RUN(a_segment_that_fails_between_hosts);
    else
        RUN(a_segment_that_fails_with_ucx_ruled_out);
    RUN(no_memory_at_init);
    RUN(no_memory_for_an_unexpected_message);
    RUN(no_memory_for_a_packet);
    RUN(a_context_reclaims_its_teams);
    return world_close();
}
