/* Device calls that fail, and requests that fail while the device or a peer reads their buffers. */
#include "emulated.h"

/* Fails each such call of rank 1 in turn, until the collective makes no more of them. Where
 * there is another way, the collective may still succeed. */
static void fail_each(emu_failure_t failure, struct test_case is, ucc_status_t expected)
{
    bool noticed = false;
    for (long nth = 1;; nth++) {
        struct team team = fresh_team();
        struct call *call = call_new(team, is);
        long before = count_of(EMU_INJECTED_FAILURES);
        inject(failure, world.rank == 1 ? nth : 0);
        log_begin();
        call_post(call_init(call));
        ucc_status_t status = wait_for(call->request, team.context);
        log_end();
        inject(failure, 0);
        bool struck = count_of(EMU_INJECTED_FAILURES) > before;
        doing("%s with call %ld failing", name_of(is.collective), nth);
        CHECK_THAT(status == expected || status == UCC_OK, "status %d", status);
        noticed |= status == expected;
        if (status == UCC_OK)
            call_check(call);
        else
            call_accept(call);
        world_meet_progressing(team.context);
        call_check_buffers(call);
        call_free(call);

        case_run(team, is);
        close_fresh_team(team);
        if (!world_any(struck)) {
            CHECK(nth > 1 && world_any(noticed));
            return;
        }
    }
}

static void allocations(void)
{
    NEEDS_EMULATOR();
    fail_each(EMU_FAIL_ALLOCATION, (struct test_case){ALLREDUCE, SHORT}, UCC_ERR_NO_MEMORY);
    fail_each(EMU_FAIL_ALLOCATION, (struct test_case){ALLTOALL, LONG, .how = IN_PLACE},
              UCC_ERR_NO_MEMORY);
    fail_each(EMU_FAIL_ALLOCATION, (struct test_case){ALLREDUCE, LONG, ELEMENT(FLOAT128)},
              UCC_ERR_NO_MEMORY);
}

static void launches(void)
{
    NEEDS_EMULATOR();
    fail_each(EMU_FAIL_LAUNCH, (struct test_case){ALLREDUCE, LONG / 8}, UCC_ERR_NO_RESOURCE);
    fail_each(EMU_FAIL_LAUNCH, (struct test_case){ALLREDUCE, 4 * LONG, .op = UCC_OP_AVG},
              UCC_ERR_NO_RESOURCE);
}

static void a_handle_that_does_not_open_is_staged(void)
{
    NEEDS_EMULATOR();
    fail_each(EMU_FAIL_IPC_OPEN, (struct test_case){ALLREDUCE, LONG}, UCC_OK);
}

/* Rank 0's part of a call that nobody else makes, which revokes all its offers when it times out. */
static void time_out_alone(struct team team, struct call *call)
{
    call->args.mask |= UCC_COLL_ARGS_FIELD_TAG;
    call->args.tag = 7;
    call_set_timeout(call, 0.001);
    log_begin();
    CHECK_STATUS(wait_for(call_post(call_init(call))->request, team.context), UCC_ERR_TIMED_OUT);
    log_end();
}

/* Rank 1 starts reading rank 0's message, and learns that it has only after rank 0 has revoked. The
 * reduction is in place, so it cannot be done again. */
static void revoke_during_a_pull(bool of_that_call)
{
    struct team team = fresh_team();
    struct call *call = call_new(team, (struct test_case){REDUCE, 20000, .root = 1, .how = IN_PLACE});
    struct call *other = call_new(team, (struct test_case){BARRIER});
    if (world.rank == 0 && of_that_call)
        call_set_timeout(call, 1);
    call_init(call);
    /* Rank 0 offers its message when the copy of it has ended. */
    long events = count_of(EMU_EVENT_QUERIES);
    if (world.rank == 0)
        for (call_post(call); count_of(EMU_EVENT_QUERIES) == events;)
            turn(team.context);
    world_meet();
    long launches = count_of(EMU_LAUNCHES);
    if (world.rank == 1)
        for (call_post(call); count_of(EMU_LAUNCHES) == launches;)
            turn(team.context);
    bool pending = world_any(world.rank == 1 && call->request->status == UCC_INPROGRESS);
    if (skipped(!pending, "the device was quicker than the test")) {
        log_begin();
        wait_for(call->request, team.context);
        log_end();
    } else if (of_that_call) {
        log_begin();
        if (world.rank == 0)
            CHECK_STATUS(wait_for(call->request, team.context), UCC_ERR_TIMED_OUT);
        world_meet();
        CHECK_STATUS(wait_for(call->request, team.context), UCC_ERR_TIMED_OUT);
        log_end();
    } else {
        if (world.rank == 0)
            time_out_alone(team, other);
        world_meet();
        call_wait(call);
        call_check(call);
    }
    world_meet();
    call_free(call);
    call_free(other);
    close_fresh_team(team);
}

static void a_revoked_pull_does_not_count(void)
{
    NEEDS_EMULATOR();
    SKIP_IF(world.size != 2, "needs exactly 2 ranks");
    revoke_during_a_pull(true);
}

static void another_calls_failure_spoils_no_pull(void)
{
    NEEDS_EMULATOR();
    SKIP_IF(world.size != 2, "needs exactly 2 ranks");
    revoke_during_a_pull(false);
}

int main(void)
{
    world_open();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    RUN(allocations);
    RUN(launches);
    RUN(a_handle_that_does_not_open_is_staged);
    RUN(a_revoked_pull_does_not_count);
    RUN(another_calls_failure_spoils_no_pull);
    return world_close();
}
