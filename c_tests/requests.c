/* The life of a request: persistence, callbacks and timeouts. */
#include "harness/harness.h"

static const size_t counts[] = {0, 2, 700, 50001};

static void persistent_requests_read_their_buffers_again(void)
{
    static const unsigned hows[] = {PERSISTENT, PERSISTENT | IN_PLACE};
    EACH_COLLECTIVE(c)
        EACH(count, counts)
            EACH(how, hows) {
                struct test_case is = {c, *count, .root = c % world.size, .how = *how};
                if (!case_applies(world, is))
                    continue;
                struct call *call = call_init(call_new(world, is));
                for (int round = 1; round <= 3; round++) {
                    call_refill(call, round);
                    call_wait(call_post(call));
                    call_check(call);
                }
                call_free(call);
            }
}

static void persistent_requests_start_in_any_order(void)
{
    struct call *calls[2 * COLLECTIVES];
    int length = 0;
    for (int i = 0; i < 2 * COLLECTIVES; i++) {
        struct test_case is = {i / 2, i % 2 ? 20001 : 5, .root = i % world.size, .how = PERSISTENT};
        if (case_applies(world, is))
            calls[length++] = call_init(call_new(world, is));
    }
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < length; i++) {
            int next = (i + 7 * world.rank + round) % length;
            struct call *call = calls[world.rank % 2 ? length - 1 - next : next];
            call_refill(call, round);
            call_post(call);
        }
        for (int i = 0; i < length; i++) {
            call_wait(calls[i]);
            call_check(calls[i]);
        }
    }
    for (int i = 0; i < length; i++)
        call_free(calls[i]);
}

/* The senders of a rooted collective may be rounds ahead of a receiver that dawdles. */
static void persistent_rounds_do_not_mix(void)
{
    static const enum collective rooted[] = {BCAST, SCATTERV, GATHER, REDUCE, ALLREDUCE};
    EACH(c, rooted)
        EACH(count, counts) {
            struct test_case is = {*c, *count, .how = PERSISTENT};
            if (!case_applies(world, is))
                continue;
            struct call *call = call_init(call_new(world, is));
            for (int round = 0; round < 12; round++) {
                for (int i = 0; i < 20 && (world.rank == 0) == has(*c, TO_ROOT); i++)
                    turn(world.context);
                call_refill(call, round);
                call_wait(call_post(call));
                call_check(call);
            }
            call_free(call);
        }
}

struct watch {
    struct call *call;
    int fired, more;
    ucc_status_t status;
};

static struct call *watched(struct watch *watch, void (*callback)(void *, ucc_status_t))
{
    watch->call->args.mask |= UCC_COLL_ARGS_FIELD_CB;
    watch->call->args.cb = (ucc_coll_callback_t){callback, watch};
    return call_init(watch->call);
}

static void wait_until_fired(const struct watch *watch, int times)
{
    while (watch->fired < times)
        turn(world.context);
    turn(world.context);
    CHECK(watch->fired == times);
}

static void note(void *data, ucc_status_t status)
{
    struct watch *watch = data;
    CHECK_STATUS(ucc_collective_test(watch->call->request), status);
    watch->status = status;
    watch->fired++;
}

static void callbacks_fire_once_per_post(void)
{
    EACH_COLLECTIVE(c)
        EACH(count, counts) {
            struct test_case is = {c, *count, .how = PERSISTENT};
            if (!case_applies(world, is) ||
                skipped(against_libucc && !*count, "libucc 1.8 forgets the callback at size zero"))
                continue;
            struct watch watch = {call_new(world, is)};
            watched(&watch, note);
            CHECK_THAT(watch.fired == 0, "init fired the callback");
            for (int round = 1; round <= 2; round++) {
                call_refill(watch.call, round);
                call_post(watch.call);
                wait_until_fired(&watch, round);
                CHECK_OK(watch.status);
                call_check(watch.call);
            }
            call_free(watch.call);
        }
}

/* As Open MPI does: the request dies in its callback, and further work starts there. */
static void finalize_and_start_another(void *data, ucc_status_t status)
{
    struct watch *watch = data;
    CHECK_OK(status);
    call_check(watch->call);
    call_free(watch->call);
    watch->fired++;
    while (watch->more > 0) {
        int i = watch->more--;
        struct test_case next = {i % COLLECTIVES, counts[i % 3 + i % 2], .seed = i};
        bool unusual = next.count == 0 || next.count > 1000;
        if (case_applies(world, next) &&
            !skipped(against_libucc && unusual,
                     "libucc 1.8 mishandles empty and long calls here")) {
            watch->call = call_new(world, next);
            CHECK_OK(ucc_collective_post(watched(watch, finalize_and_start_another)->request));
            return;
        }
    }
    watch->more = -1;
}

static void callbacks_finalize_and_post(void)
{
    struct watch watch = {call_new(world, (struct test_case){BARRIER}), .more = 6 * COLLECTIVES};
    CHECK_OK(ucc_collective_post(watched(&watch, finalize_and_start_another)->request));
    while (watch.more >= 0)
        turn(world.context);
    CHECK(watch.fired > 2 * COLLECTIVES);
}

static void post_again(void *data, ucc_status_t status)
{
    struct watch *watch = data;
    CHECK_OK(status);
    call_check(watch->call);
    if (++watch->fired < watch->more) {
        call_refill(watch->call, watch->fired);
        call_post(watch->call);
    }
}

static void callbacks_post_their_own_request(void)
{
    struct test_case is = {ALLREDUCE, 9, .how = PERSISTENT};
    struct watch watch = {call_new(world, is), .more = 50};
    call_post(watched(&watch, post_again));
    wait_until_fired(&watch, 50);
    call_free(watch.call);
}

static void init_and_post(void)
{
    SKIP_ON_LIBUCC("does not implement it");
    EACH_COLLECTIVE(c) {
        struct call *call = call_new(world, (struct test_case){c, 33});
        CHECK_OK(ucc_collective_init_and_post(&call->args, &call->request, world.handle));
        call_finish(call);
    }
}

static void a_request_need_not_be_posted(void)
{
    call_free(call_init(call_new(world, (struct test_case){ALLREDUCE, 5})));
    exercise(world);
}

static void a_distant_timeout_changes_nothing(void)
{
    EACH(count, counts) {
        struct call *call = call_new(world, (struct test_case){ALLREDUCE, *count});
        call_set_timeout(call, 1800);
        call_finish(call_post(call_init(call)));
    }
}

/* Rank 0 gives up on peers that come too late. They may then fail, but not touch its buffers. */
static void time_out(enum collective c, size_t count, int id)
{
    struct team team = team_open(world.context, params_by_map(map_of_all(), world.rank, id));
    struct watch watch = {call_new(team, (struct test_case){c, count, .root = c == BCAST})};
    call_set_timeout(watch.call, 0.02);
    struct call *call = watched(&watch, note);
    log_begin();
    if (world.rank == 0) {
        call_post(call);
        wait_until_fired(&watch, 1);
        CHECK_STATUS(watch.status, UCC_ERR_TIMED_OUT);
        CHECK_OK(ucc_collective_finalize(call->request));
        call->request = NULL;
        call_refill(call, 1);
    }
    world_meet();
    if (world.rank != 0) {
        call_post(call);
        wait_until_fired(&watch, 1);
        if (watch.status == UCC_OK)
            call_check(call); /* Success must not rest on what rank 0 has since written. */
    }
    world_meet_progressing(world.context);
    log_end();
    if (world.rank == 0)
        call_check_buffers(call);
    call_free(call);
    team_close(team);
}

static void timeouts_expire(void)
{
    SKIP_ON_LIBUCC("reports success for a request that timed out");
    NEEDS_RANKS(2);
    static const enum collective waiting[] = {ALLREDUCE, ALLGATHER, ALLTOALL, BCAST, GATHER};
    int id = 100;
    time_out(BARRIER, 0, id++);
    EACH(c, waiting) {
        time_out(*c, 4, id++);
        time_out(*c, 200001, id++);
    }
    exercise(world);
}

int main(void)
{
    world_open();
    RUN(persistent_requests_read_their_buffers_again);
    RUN(persistent_requests_start_in_any_order);
    RUN(persistent_rounds_do_not_mix);
    RUN(callbacks_fire_once_per_post);
    RUN(callbacks_finalize_and_post);
    RUN(callbacks_post_their_own_request);
    RUN(init_and_post);
    RUN(a_request_need_not_be_posted);
    RUN(a_distant_timeout_changes_nothing);
    RUN(timeouts_expire);
    return world_close();
}
