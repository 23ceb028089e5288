/* Two ranks with many requests outstanding, for `linear` to count the instructions of.
 *   outstanding REQUESTS working|failing
 * Tags are posted in opposite orders. No rank polls while the other has yet to post. Failing calls
 * have another type on each rank, and so fail one by one. */
#include <time.h>

#include "support.h"

/* The library looks over all waiting requests four times a second. The clock stands still here, so
 * that the count does not depend on how slow the machine is. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = (struct timespec){.tv_sec = 1 + clock};
    return 0;
}

static ucc_coll_req_h *requests;
static int64_t *values;
static bool is_failing;

static void post_all(int count)
{
    for (int n = 0; n < count; n++) {
        int i = world.rank == 0 ? n : count - 1 - n;
        ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_FLAGS | UCC_COLL_ARGS_FIELD_TAG,
                                UCC_COLL_TYPE_ALLREDUCE, .op = UCC_OP_SUM, .tag = i,
                                .flags = UCC_COLL_ARGS_FLAG_IN_PLACE};
        args.dst.info = (ucc_coll_buffer_info_t){values + i, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST};
        if (is_failing && world.rank == 1)
            args.dst.info.datatype = UCC_DT_INT32;
        values[i] = i + world.rank;
        CHECK_OK(ucc_collective_init_and_post(&args, &requests[i], world.handle));
    }
}

static bool all_have_ended(int ended, int count)
{
    int all[2];
    allgather_dozing(&ended, all, sizeof ended, NULL);
    return all[0] == count && all[1] == count;
}

/* The ranks keep in step, so that neither polls for long while the other is off its core. */
static void finish_all(int count)
{
    for (int ended = 0; !all_have_ended(ended, count);) {
        for (int i = 0; i < 4; i++)
            CHECK_OK(ucc_context_progress(world.context));
        while (ended < count && ucc_collective_test(requests[ended]) != UCC_INPROGRESS)
            ended++;
    }
    for (int i = 0; i < count; i++) {
        CHECK_STATUS(ucc_collective_test(requests[i]), is_failing ? UCC_ERR_INVALID_PARAM : UCC_OK);
        CHECK_OK(ucc_collective_finalize(requests[i]));
        CHECK(is_failing || values[i] == 2 * i + 1);
    }
}

int main(int argc, char **argv)
{
    setenv("UCC_YIELD", "n", false);
    is_failing = argc == 3 && strcmp(argv[2], "failing") == 0;
    if (is_failing)
        setenv("UCC_LOG_LEVEL", "fatal", true);
    world_open();
    CHECK(argc == 3 && world.size == 2);
    int count = atoi(argv[1]);
    requests = allocate(count, sizeof *requests);
    values = allocate(count, sizeof *values);
    for (int rank = 0; rank < world.size; rank++) {
        if (rank == world.rank)
            post_all(count);
        meet_dozing(NULL);
    }
    finish_all(count);
    return world_close();
}
