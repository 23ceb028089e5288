/* Plain posts that the workspace runs, between two ranks. Rank 1 stalls, and at the end it dies. */
#include "../faults/support.h"
#include "emulated.h"

static const struct test_case sum = {ALLREDUCE, 4 * LONG};

/* Steps would take copies. */
static bool runs_whole(struct team team)
{
    struct call *call = call_new(team, sum);
    long copies = count_of(EMU_COPIES);
    call_wait(call_post(call_init(call)));
    bool whole = count_of(EMU_COPIES) == copies;
    call_finish(call);
    return whole;
}

/* Rank 1 casts its vote, and never learns the result. So rank 0's stream waits for a flag. */
static struct call *start_stuck(struct team team, double timeout)
{
    struct call *call = call_new(team, sum);
    long launches = count_of(EMU_LAUNCHES);
    if (world.rank == 0 && timeout > 0)
        call_set_timeout(call, timeout);
    log_begin();
    if (world.rank == 1)
        call_post(call_init(call));
    world_meet();
    if (world.rank == 0)
        for (call_post(call_init(call)); count_of(EMU_LAUNCHES) == launches;)
            turn(team.context);
    world_meet();
    return call;
}

static void a_timeout_leaves_the_gpu_and_the_team_working(void)
{
    struct team team = fresh_team();
    CHECK(runs_whole(team));
    struct call *call = start_stuck(team, 1);
    if (world.rank == 0)
        CHECK_STATUS(doze_until_ended(call), UCC_ERR_TIMED_OUT);
    meet_dozing(NULL);
    CHECK_STATUS(doze_until_ended(call), UCC_ERR_TIMED_OUT);
    log_end();
    call_discard(call);
    CHECK(!runs_whole(team));
    close_fresh_team(team);
}

static void a_dead_peer_releases_the_stream(void)
{
    CHECK(runs_whole(world));
    struct call *call = start_stuck(world, 0);
    if (world.rank == 1)
        die();
    ucc_status_t status = doze_until_ended(call);
    CHECK_LOG(log_end(), "has died");
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    call_discard(call);
}

int main(void)
{
    supervise();
    world_join();
    if (skipped(!driver_symbol("emu_count"), "needs the emulator"))
        return EXIT_SKIPPED;
    world_open();
    RUN(a_timeout_leaves_the_gpu_and_the_team_working);
    doing_test("a_dead_peer_releases_the_stream");
    a_dead_peer_releases_the_stream();
    CHECK_OK(ucc_context_destroy(world.context));
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
