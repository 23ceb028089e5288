/* One rank's src and dst counts give different lengths. libucc goes by one of them, and so must we:
 * a refusal there alone would put that rank's calls out of step. */
#include "harness/harness.h"

enum { COUNT = 6, ROOT = 1 };

/* The data is laid out for COUNT, and checked as if the count had stayed so. */
static void run_with(enum collective collective, bool in_src, int change)
{
    /* The second time, a cached request serves it. */
    for (int seed = 0; seed < 2; seed++) {
        struct call *call =
            call_new(world, (struct test_case){collective, COUNT, .root = ROOT, .seed = seed});
        ucc_count_t *count = in_src ? &call->args.src.info.count : &call->args.dst.info.count;
        if (world.rank == ROOT)
            *count = change < 0 ? 0 : *count + change;
        call_finish(call_post(call_init(call)));
    }
}

static void a_source_count_that_is_ignored(void)
{
    static const enum collective by_dst[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER, ALLGATHERV, GATHERV};
    EACH(collective, by_dst) {
        run_with(*collective, true, 1);
        if (!skipped(against_libucc && *collective == ALLGATHERV,
                     "libucc 1.8 heeds a short src in one of its allgatherv algorithms"))
            run_with(*collective, true, -1);
    }
    if (!skipped(against_libucc, "libucc 1.8 fails some reduce_scatterv with a long src"))
        run_with(REDUCE_SCATTERV, true, 1);
    run_with(ALLGATHER, true, 1);
}

static void a_destination_with_room_to_spare(void)
{
    static const enum collective by_src[] = {GATHER, ALLTOALL, SCATTERV};
    EACH(collective, by_src) {
        run_with(*collective, false, 1);
        run_with(*collective, false, 3 * world.size);
    }
}

static void room_in_the_own_block_of_an_alltoallv(void)
{
    struct call *call = call_new(world, (struct test_case){ALLTOALLV, COUNT, .how = GAPS});
    uint32_t *own = (uint32_t *)call->args.dst.info_v.counts + world.rank;
    /* libucc would wait for an empty block, which it never sends. */
    *own += *own > 0 || !against_libucc;
    call_finish(call_post(call_init(call)));
}

static void an_allgather_that_leaves_gaps(void)
{
    int32_t mine = 100 + world.rank, all[2 * MAX_RANKS];
    memset(all, 0xff, sizeof all);
    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLGATHER,
        .src.info = {&mine, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
        .dst.info = {all, 2 * world.size, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
    };
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&args, &request, world.handle));
    CHECK_OK(ucc_collective_post(request));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    for (int i = 0; i < 2 * MAX_RANKS; i++)
        CHECK_THAT(all[i] == (i % 2 || i / 2 >= world.size ? -1 : 100 + i / 2), "element %d is %d",
                   i, all[i]);
}

int main(void)
{
    world_open();
    RUN(a_source_count_that_is_ignored);
    RUN(a_destination_with_room_to_spare);
    RUN(room_in_the_own_block_of_an_alltoallv);
    RUN(an_allgather_that_leaves_gaps);
    return world_close();
}
