/* Rank 1 of two is late: the stall line, and timeouts. Run with UCC_STALL_TIME=0.3. */
#include "support.h"

static void a_stall_is_reported_once(void)
{
    const char *culprit = whereabouts(1);
    struct team team = team_of_all(42);
    struct call *call = call_init(call_new(team, (struct test_case){BCAST, 5, .root = 1}));
    log_begin();
    if (world.rank == 0) {
        call_post(call);
        while (lseek(STDOUT_FILENO, 0, SEEK_END) == 0)
            doze(world.context);
        doze_for(world.context, 1.2);
    }
    meet_dozing(world.context);
    const char *log = log_end();
    call_finish(world.rank == 0 ? call : call_post(call));
    CHECK_THAT(occurrences(log, "\n") == (world.rank == 0), "the log says:\n%s", log);
    if (world.rank == 0) {
        CHECK_LOG(log, "bcast(20 bytes, root 1) of team 42 on rank 0 (");
        CHECK_LOG(log, ") has waited");
        CHECK_LOG(log, "ucc_info --job");
        CHECK_LOG(log, culprit);
    }
    team_close(team);
}

static void a_timeout_names_whom_it_waited_for(void)
{
    const char *culprit = whereabouts(1);
    struct team team = team_of_all(43);
    struct call *call = call_new(team, (struct test_case){ALLREDUCE, 5});
    call_set_timeout(call, world.rank == 0 ? 0.05 : 1800);
    call_init(call);
    log_begin();
    if (world.rank == 0)
        CHECK_STATUS(doze_until_ended(call_post(call)), UCC_ERR_TIMED_OUT);
    meet_dozing(world.context);
    const char *log = log_end();
    if (world.rank == 0) {
        CHECK_LOG(log, "timed out after 50ms");
        CHECK_LOG(log, culprit);
    } else {
        doze_until_ended(call_post(call));
    }
    call_discard(call);
    team_close(team);
}

/* The late rank has no timeout, and yet its calls end. Their messages are neither kept nor taken
 * for those of the team's next calls. */
static void late_messages_harm_nothing(void)
{
    enum { CALLS = 48 };
    struct call *calls[CALLS];
    struct team team = team_of_all(44);
    exercise(team);
    case_run(team, (struct test_case){BCAST, 200001, .root = 1});
    size_t before = holdings().heap;
    log_begin();
    for (int i = 0; i < CALLS; i++) {
        struct test_case is = {i % 3 ? BCAST : ALLREDUCE, i % 2 ? 200001 : 7, .root = 1, .seed = i};
        calls[i] = call_new(team, is);
        if (world.rank == 0)
            call_set_timeout(calls[i], 0.01);
        call_init(calls[i]);
    }
    if (world.rank == 0) {
        EACH(call, calls)
            call_post(*call);
        EACH(call, calls) {
            CHECK_STATUS(doze_until_ended(*call), UCC_ERR_TIMED_OUT);
            call_refill(*call, 99);
        }
    }
    meet_dozing(world.context);
    if (world.rank == 1)
        EACH(call, calls) {
            ucc_status_t status = doze_until_ended(call_post(*call));
            CHECK(status == UCC_OK || status == UCC_ERR_TIMED_OUT);
            call_accept(*call);
        }
    exercise(team);
    log_end();
    EACH(call, calls) {
        call_check_buffers(*call);
        call_free(*call);
    }
    /* Kept, they would fill the 4 MiB that is held for a peer. */
    CHECK(holdings().heap < before + 3 * MiB);
    team_close(team);
}

int main(void)
{
    world_open();
    CHECK(world.size == 2);
    RUN(a_stall_is_reported_once);
    RUN(a_timeout_names_whom_it_waited_for);
    RUN(late_messages_harm_nothing);
    return world_close();
}
