/* Two ranks on two hosts, with a UCX that serves device memory. */
#include <dlfcn.h>
#include <signal.h>

#include "../cuda/emulated.h"
#include "../faults/support.h"

#define UCX(name) ((__typeof__(name) *)dlsym(dlopen("libucp.so.0", RTLD_NOW), #name))

static const struct test_case from_rank_0 = {BCAST, LONG};

static long transfers(void)
{
    return UCX(emu_ucx_count)(EMU_UCX_SENDS) + UCX(emu_ucx_count)(EMU_UCX_RECEIVES);
}

static void close_and_check(struct team team)
{
    meet_dozing(team.context);
    close_fresh_team(team);
    CHECK(UCX(emu_ucx_count)(EMU_UCX_LIVE_REGIONS) == 0);
}

static void long_messages_go_straight_from_memory_that_is_registered_once(void)
{
    struct team team = fresh_team();
    case_run(team, (struct test_case){ALLTOALL, SHORT});
    CHECK(transfers() == 0);
    for (int i = 0; i < 20; i++)
        case_run(team, (struct test_case){ALLTOALL, 10000, .seed = i});
    CHECK(UCX(emu_ucx_count)(EMU_UCX_SENDS) == 20 && UCX(emu_ucx_count)(EMU_UCX_RECEIVES) == 20);
    CHECK(UCX(emu_ucx_count)(EMU_UCX_LIVE_REGIONS) <= 4);
    exercise(team);
    case_run(team, (struct test_case){ALLREDUCE, LONG, .how = MISALIGNED});
    case_run(team, (struct test_case){ALLREDUCE, LONG, ELEMENT(FLOAT128)});
    case_run(team, (struct test_case){ALLTOALL, LONG, .how = IN_PLACE});
    close_and_check(team);
}

static void check_staged(void)
{
    struct team team = fresh_team();
    long before = transfers();
    case_run(team, (struct test_case){ALLREDUCE, 4 * LONG});
    case_run(team, (struct test_case){ALLTOALL, LONG});
    CHECK(transfers() == before);
    close_and_check(team);
}

static void a_peer_whose_ucx_serves_no_cuda_is_staged(void)
{
    if (world.rank == 1)
        setenv("EMU_UCX_NO_CUDA", "", 1);
    check_staged();
    unsetenv("EMU_UCX_NO_CUDA");
}

static void a_peer_in_host_memory_is_staged(void)
{
    if (world.rank == 1)
        memory_choose(HOST_MEMORY, HOST_MEMORY);
    check_staged();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
}

static void the_setting_forbids_or_demands_it(void)
{
    ucc_lib_h usual = world_lib;
    setenv("UCC_CUDA_DIRECT", world.rank == 0 ? "n" : "y", 1);
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    check_staged();
    setenv("EMU_UCX_NO_CUDA", "", 1);
    log_begin();
    ucc_status_t status = try_context(world_lib, &world_oob, &(ucc_context_h){0});
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_NOT_SUPPORTED);
    CHECK_LOG(log, "serves no CUDA memory");
    unsetenv("EMU_UCX_NO_CUDA");
    unsetenv("UCC_CUDA_DIRECT");
    CHECK_OK(ucc_finalize(world_lib));
    world_lib = usual;
}

/* Rank 1 makes no call from when it has asked for the data until rank 0 has ended. */
static void the_janitor_receives_for_an_absent_rank(void)
{
    struct team team = fresh_team();
    case_run(team, (struct test_case){ALLREDUCE, SHORT});
    struct call *call = call_init(call_new(team, (struct test_case){BCAST, 10000}));
    long before = transfers();
    if (world.rank == 0)
        doze_for(call_post(call)->team.context, 0.05);
    world_meet();
    if (world.rank == 1)
        for (call_post(call); UCX(emu_ucx_count)(EMU_UCX_LIVE_REGIONS) == 0;)
            turn(team.context);
    world_meet();
    if (world.rank == 0)
        call_wait(call);
    world_meet();
    CHECK(transfers() == before + 1);
    call_finish(call);
    close_and_check(team);
}

static void a_refused_send_fails_only_its_call(void)
{
    struct team team = fresh_team();
    struct call *call = call_new(team, from_rank_0);
    UCX(emu_ucx_mishap)(world.rank == 0 ? EMU_UCX_REFUSE_SEND : 0);
    log_begin();
    ucc_status_t status = doze_until_ended(call_post(call_init(call)));
    log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    call_discard(call);
    case_run(team, from_rank_0);
    close_and_check(team);
}

static void a_send_without_rendezvous_fails_at_its_receiver(void)
{
    struct team team = fresh_team();
    struct call *call = call_new(team, (struct test_case){BCAST, 10000});
    UCX(emu_ucx_mishap)(world.rank == 0 ? EMU_UCX_SEND_EAGERLY : 0);
    log_begin();
    ucc_status_t status = doze_until_ended(call_post(call_init(call)));
    log_end();
    CHECK(status == UCC_ERR_IO_ERROR || (status == UCC_OK && world.rank == 0));
    call_discard(call);
    case_run(team, from_rank_0);
    close_and_check(team);
}

/* The sleeper stops with a transfer under way. The other rank's buffer is its own again at the
 * timeout: it is overwritten, and must neither change nor be read when the transfer goes on. */
static void time_out_on(int sleeper)
{
    struct team team = fresh_team();
    case_run(team, from_rank_0);
    struct call *call = call_new(team, (struct test_case){BCAST, LONG, .seed = 1});
    if (world.rank == sleeper)
        UCX(emu_ucx_mishap)(SIGSTOP);
    else
        call_set_timeout(call, 1);
    world_meet();
    log_begin();
    ucc_status_t status = doze_until_ended(call_post(call_init(call)));
    log_end();
    if (world.rank != sleeper) {
        CHECK_STATUS(status, UCC_ERR_TIMED_OUT);
        call_refill(call, 2);
    } else if (status == UCC_OK) {
        call_check(call);
    } else {
        CHECK_STATUS(status, UCC_ERR_TIMED_OUT);
        call_accept(call);
    }
    case_run(team, (struct test_case){ALLREDUCE, LONG});
    call_check_buffers(call);
    call_free(call);
    close_and_check(team);
}

static void a_timeout_does_not_wait_for_a_stopped_sender(void) { time_out_on(0); }
static void a_timeout_does_not_wait_for_a_stopped_receiver(void) { time_out_on(1); }

/* It comes last. Rank 1 dies as it starts a transfer, with others under way in both directions. */
static void a_killed_peer_is_noticed(void)
{
    struct team team = fresh_team();
    struct call *call = call_new(team, (struct test_case){ALLREDUCE, 20 * LONG});
    UCX(emu_ucx_mishap)(world.rank == 1 ? SIGKILL : 0);
    log_begin();
    ucc_status_t status = doze_until_ended(call_post(call_init(call)));
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    CHECK_LOG(log, "has died");
    call_discard(call);
    close_fresh_team(team);
}

int main(void)
{
    supervise();
    world_open();
    CHECK(world.size == 2);
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    RUN(long_messages_go_straight_from_memory_that_is_registered_once);
    RUN(a_peer_whose_ucx_serves_no_cuda_is_staged);
    RUN(a_peer_in_host_memory_is_staged);
    RUN(the_setting_forbids_or_demands_it);
    RUN(the_janitor_receives_for_an_absent_rank);
    RUN(a_refused_send_fails_only_its_call);
    RUN(a_send_without_rendezvous_fails_at_its_receiver);
    RUN(a_timeout_does_not_wait_for_a_stopped_sender);
    RUN(a_timeout_does_not_wait_for_a_stopped_receiver);
    /* RUN would meet the dead rank afterwards. */
    doing_test("a_killed_peer_is_noticed");
    a_killed_peer_is_noticed();
    return EXIT_SUCCESS;
}
