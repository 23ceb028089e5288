/* Nobody waits for a rank that has finished, or for one that has nothing to do with the call. */
#include <malloc.h>

#include "harness/harness.h"

static const size_t counts[] = {2, 100, 3000, 70001};

/* A rank that has finished goes to a meeting, where it never calls progress. */
static void a_finished_rank_owes_nothing(void)
{
    EACH_COLLECTIVE(c)
        EACH(count, counts)
            for (int slow = 0; slow < 2; slow++) {
                for (int i = 0; i < 20 && (world.rank == 0) == slow; i++)
                    turn(NULL);
                case_run(world, (struct test_case){c, *count});
                world_meet();
            }
}

static struct team pair_with_0(int other, int id)
{
    if (world.rank != 0 && world.rank != other)
        return (struct team){0};
    return team_open(world.context, params_by_map(map_strided(0, other, 2), world.rank != 0, id));
}

/* Rank 0 has more for rank 2 than any outbox holds. Rank 2 is away until 0 and 1 are done. */
static void an_absent_peer_blocks_no_other(void)
{
    NEEDS_RANKS(3);
    enum { BACKLOG = 400 };
    struct team with_1 = pair_with_0(1, 1), with_2 = pair_with_0(2, 2);
    struct call *backlog[BACKLOG];
    if (with_1.size)
        exercise(with_1);
    world_meet_progressing(world.context);

    for (int i = 0; i < BACKLOG && world.rank == 0; i++)
        backlog[i] = call_start(with_2, (struct test_case){BCAST, counts[i % 4], .seed = i});
    if (with_1.size) {
        exercise(with_1);
        case_run(with_1, (struct test_case){ALLREDUCE, MiB});
        team_close(with_1);
    }
    world_meet_progressing(world.rank == 2 ? NULL : world.context);

    for (int i = 0; i < BACKLOG && with_2.size; i++)
        if (world.rank == 0)
            call_finish(backlog[i]);
        else
            case_run(with_2, (struct test_case){BCAST, counts[i % 4], .seed = i});
    if (with_2.size)
        team_close(with_2);
}

/* The last of many requests completes although its peers have posted none of the others. */
static void an_unmatched_request_blocks_no_other(void)
{
    struct call *calls[200];
    size_t last = LENGTH(calls) - 1;
    for (size_t i = 0; i <= last; i++)
        calls[i] = call_init(call_new(world, (struct test_case){i == last ? ALLREDUCE : BCAST,
                                                                counts[i % 4], .seed = i}));
    for (size_t i = 0; i < last && world.rank == 0; i++)
        call_post(calls[i]);
    call_finish(call_post(calls[last]));
    for (size_t i = 0; i < last; i++)
        call_finish(world.rank == 0 ? calls[i] : call_post(calls[i]));
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void a_root_far_ahead_exhausts_no_memory(void)
{
    SKIP_ON_LIBUCC("does not implement ucc_collective_init_and_post");
    enum { AHEAD = 8192, BYTES = 8 * KiB };
    static ucc_coll_req_h requests[AHEAD];
    struct call *call = call_new(world, (struct test_case){BCAST, BYTES, ELEMENT(UINT8)});
    size_t before = heap_in_use();
    for (int i = 0; i < AHEAD && world.rank == 0; i++) {
        CHECK_OK(ucc_collective_init_and_post(&call->args, &requests[i], world.handle));
        if (i % 16 == 0)
            turn(world.context);
    }
    world_meet_progressing(world.context);
    size_t after = heap_in_use();
    CHECK_THAT(world.rank == 0 || after < before + AHEAD * BYTES / 2,
               "%zu bytes of heap hold messages that nobody has asked for", after - before);

    for (int i = 0; i < AHEAD; i++) {
        if (world.rank != 0) {
            call_refill(call, 0);
            CHECK_OK(ucc_collective_init_and_post(&call->args, &requests[i], world.handle));
        }
        CHECK_OK(wait_for(requests[i], world.context));
        CHECK_OK(ucc_collective_finalize(requests[i]));
        call_check(call);
    }
    call_free(call);
}

int main(void)
{
    world_open();
    RUN(a_finished_rank_owes_nothing);
    RUN(an_absent_peer_blocks_no_other);
    RUN(an_unmatched_request_blocks_no_other);
    RUN(a_root_far_ahead_exhausts_no_memory);
    return world_close();
}
