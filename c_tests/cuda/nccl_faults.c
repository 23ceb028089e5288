/* NCCL fails, or a rank does. The last rank is the one, and at the end it dies. */
#include "../faults/support.h"
#include "emulated.h"
#include "nccl.h"

static const struct test_case sum = {ALLREDUCE, LONG};
static bool is_victim;

static struct team team_on_nccl(void)
{
    struct team team = team_open(world.context, params_by_oob(world_oob));
    long before = nccl_calls();
    case_run(team, sum);
    CHECK(nccl_calls() > before);
    return team;
}

static void goes_on_without_nccl(struct team team)
{
    long before = nccl_calls();
    exercise(team);
    CHECK(nccl_calls() == before && nccl_count(EMU_NCCL_LIVE_COMMUNICATORS) == 0);
    team_close(team);
}

/* Its buffers are freed at once, and the emulator aborts if a kernel then touches them. */
static const char *expect_failure(struct call *call, ucc_status_t wanted)
{
    ucc_status_t status = doze_until_ended(call);
    const char *log = log_end();
    CHECK_STATUS(status, wanted);
    CHECK(nccl_count(EMU_NCCL_LIVE_COMMUNICATORS) == 0);
    call_discard(call);
    return log;
}

static void a_failed_set_up_costs_no_call(void)
{
    struct team team = team_open(world.context, params_by_oob(world_oob));
    nccl_inject(EMU_NCCL_FAIL_INIT, is_victim);
    log_begin();
    case_run(team, sum);
    const char *log = log_end();
    CHECK_LOG(log, is_victim ? "NCCL cannot start: unhandled system error" : "on another rank");
    goes_on_without_nccl(team);
}

static void an_asynchronous_error_reaches_all(void)
{
    struct team team = team_on_nccl();
    nccl_inject(EMU_NCCL_FAIL_ASYNC, is_victim);
    log_begin();
    const char *log = expect_failure(call_start(team, sum), UCC_ERR_IO_ERROR);
    CHECK_LOG(log, is_victim ? "remote error" : "gave this call up");
    goes_on_without_nccl(team);
}

/* Leaves the others' kernels waiting for the victim's, which hangs. */
static struct call *start_stuck(struct team team, double timeout)
{
    struct call *call = call_new(team, sum);
    long before = nccl_calls();
    if (timeout > 0)
        call_set_timeout(call, timeout);
    nccl_inject(EMU_NCCL_FAIL_SILENT, is_victim);
    world_meet();
    log_begin();
    for (call_post(call_init(call)); nccl_calls() == before;)
        turn(team.context);
    world_meet();
    return call;
}

static void a_timeout_aborts(void)
{
    struct team team = team_on_nccl();
    struct call *call = start_stuck(team, is_victim ? 0 : 2);
    if (!is_victim)
        expect_failure(call, UCC_ERR_TIMED_OUT);
    meet_dozing(NULL);
    if (is_victim) {
        CHECK(doze_until_ended(call) < 0);
        log_end();
        call_discard(call);
    }
    goes_on_without_nccl(team);
}

static void lengths_that_disagree_never_reach_nccl(void)
{
    struct team team = team_on_nccl();
    long before = nccl_calls();
    log_begin();
    struct call *call = call_start(team, (struct test_case){ALLREDUCE, is_victim ? SHORT : LONG});
    ucc_status_t status = doze_until_ended(call);
    meet_dozing(team.context);
    log_end();
    CHECK_STATUS(status, UCC_ERR_INVALID_PARAM);
    CHECK(nccl_calls() == before);
    call_discard(call);
    team_close(team);
}

static void a_context_is_destroyed_during_a_call(void)
{
    struct team team = fresh_team();
    case_run(team, sum);
    long aborts = nccl_count(EMU_NCCL_ABORTS);
    struct call *call = start_stuck(team, 0);
    CHECK_OK(ucc_context_destroy(team.context));
    log_end();
    CHECK(nccl_count(EMU_NCCL_ABORTS) == aborts + 1);
    call->request = NULL;
    call_discard(call);
}

static void a_dead_peer_aborts(void)
{
    struct team team = team_on_nccl();
    long live = nccl_count(EMU_NCCL_LIVE_COMMUNICATORS);
    struct call *call = start_stuck(team, 0);
    if (is_victim)
        die();
    ucc_status_t status = doze_until_ended(call);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    CHECK_LOG(log, "has died");
    CHECK(nccl_count(EMU_NCCL_LIVE_COMMUNICATORS) < live);
    call_discard(call);
}

int main(void)
{
    supervise();
    world_open();
    if (skipped(!driver_symbol("emu_count"), "needs the emulator"))
        return EXIT_SKIPPED;
    is_victim = world.rank == world.size - 1;
    RUN(a_failed_set_up_costs_no_call);
    RUN(an_asynchronous_error_reaches_all);
    RUN(a_timeout_aborts);
    RUN(lengths_that_disagree_never_reach_nccl);
    RUN(a_context_is_destroyed_during_a_call);
    doing_test("a_dead_peer_aborts");
    a_dead_peer_aborts();
    CHECK_OK(ucc_context_destroy(world.context));
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
