/* Two ranks that compute between their polls, or stop polling. With `hosts`, they are on two. */
#include <fenv.h>
#include <float.h>

#include "support.h"

/* As Fortran's threadprivate arrays make. It comes out of the stack of every thread. */
_Thread_local volatile char work_array[3 * MiB];

static bool on_two_hosts;

static void data_that_has_arrived_beats_the_clock(void)
{
    struct call *calls[20];
    exercise(world);
    EACH(call, calls) {
        *call = call_new(world, (struct test_case){BCAST, 3, .root = 1, .seed = call - calls});
        call_set_timeout(*call, 0.05);
        call_init(*call);
    }
    for (int rank = 0; rank < 2; rank++) {
        EACH(call, calls)
            if (world.rank == rank)
                call_post(*call);
        EACH(call, calls)
            if (world.rank == 1 && rank == 1)
                call_wait(*call);
        meet_dozing(NULL);
    }
    sleep_for(0.1);
    EACH(call, calls)
        call_finish(*call);
}

/* There are more of them than a mailbox has room for. */
static void aborts_arrive_though_their_sender_polls_no_more(void)
{
    struct call *calls[300];
    struct team team = team_of_all(1);
    log_begin();
    if (world.rank == 1)
        meet_dozing(NULL);
    EACH(call, calls) {
        *call = call_new(team, (struct test_case){ALLREDUCE, 1});
        if (world.rank == 0)
            call_set_timeout(*call, 0.05);
        call_post(call_init(*call));
    }
    /* The first ones find rank 0's message, and succeed on rank 1. */
    ucc_status_t last = UCC_OK;
    EACH(call, calls)
        last = doze_until_ended(*call);
    CHECK(last == UCC_ERR_TIMED_OUT || (last == UCC_OK && world.rank == 1 && on_two_hosts));
    if (world.rank == 0)
        meet_dozing(NULL);
    meet_dozing(NULL);
    log_end();
    EACH(call, calls)
        call_discard(*call);
    team_close(team);
}

/* The ranks take turns, so that neither ever sees the other at work. */
static void a_long_call_needs_few_polls(void)
{
    struct call *call = call_new(world, (struct test_case){BCAST, 64 * MiB, ELEMENT(UINT8)});
    int polls = 0;
    for (call_post(call_init(call)); world_any(call->request->status == UCC_INPROGRESS); polls++)
        for (int rank = 0; rank < 2; rank++) {
            if (world.rank == rank)
                CHECK_OK(ucc_context_progress(world.context));
            meet_dozing(NULL);
            sleep_for(0.0005);
        }
    CHECK_THAT(polls <= 128, "it took %d", polls);
    call_finish(call);
}

/* It also rounds as its caller has come to, since the context was made. */
static void a_long_call_between_hosts_needs_no_poll(void)
{
    SKIP_IF(!on_two_hosts, "within a host, only progress calls move data");
    enum { COUNT = 1 << 20 };
    static float in[COUNT];
    static volatile float out[COUNT];
    EACH(value, in)
        *value = world.rank == 0 ? 1 : FLT_EPSILON / 8;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE, .op = UCC_OP_SUM};
    args.src.info = (ucc_coll_buffer_info_t){in, COUNT, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
    args.dst.info = args.src.info;
    args.dst.info.buffer = (float *)out;
    ucc_coll_req_h request;
    CHECK(fesetround(FE_UPWARD) == 0);
    CHECK_OK(ucc_collective_init_and_post(&args, &request, world.handle));
    for (size_t i = 0; i < COUNT; i++)
        while (out[i] == 0)
            sleep_for(0.001);
    CHECK_OK(wait_for(request, world.context));
    CHECK(fesetround(FE_TONEAREST) == 0);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(out[i] == 1 + FLT_EPSILON);
    CHECK_OK(ucc_collective_finalize(request));
}

int main(int argc, char **argv)
{
    on_two_hosts = ASKED("hosts");
    world_open();
    work_array[world.rank] = 1;
    CHECK(world.size == 2);
    RUN(data_that_has_arrived_beats_the_clock);
    RUN(aborts_arrive_though_their_sender_polls_no_more);
    RUN(a_long_call_needs_few_polls);
    RUN(a_long_call_between_hosts_needs_no_poll);
    return world_close();
}
