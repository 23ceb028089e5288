/* Two ranks that share no node, with a UCX that serves device memory. Its shared memory joins them. */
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

static void meet_and_close(struct team team)
{
    meet_dozing(team.context);
    close_fresh_team(team);
}

static void long_messages_go_straight_from_buffer_to_buffer(void)
{
    struct team team = fresh_team();
    case_run(team, (struct test_case){ALLTOALL, SHORT});
    CHECK(transfers() == 0);
    for (int i = 0; i < 20; i++)
        case_run(team, (struct test_case){ALLTOALL, 10000, .seed = i});
    CHECK(UCX(emu_ucx_count)(EMU_UCX_SENDS) == 20 && UCX(emu_ucx_count)(EMU_UCX_RECEIVES) == 20);
    struct call *call = call_start(team, (struct test_case){BCAST, 10000});
    call_wait(call);
    CHECK(UCX(emu_ucx_count)(EMU_UCX_LAST_ADDRESS) == (long)call->args.src.info.buffer);
    call_finish(call);
    exercise(team);
    case_run(team, (struct test_case){ALLREDUCE, LONG, .how = MISALIGNED});
    case_run(team, (struct test_case){ALLREDUCE, LONG, ELEMENT(FLOAT128)});
    case_run(team, (struct test_case){ALLTOALL, LONG, .how = IN_PLACE});
    meet_and_close(team);
}

/* Rank 1 posts late, so that a message is waiting for the place where its own block still lies. */
static void a_source_is_saved_before_the_network_overwrites_it(void)
{
    static int mine[2 * LONG], due[2 * LONG];
    struct team team = fresh_team();
    struct buffer *both = buffer_new(3 * LONG * sizeof(int), 0, 0);
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLTOALL};
    args.src.info = args.dst.info = buffer_info(both, 2 * LONG, UCC_DT_INT32);
    args.dst.info.buffer = both->at + LONG * sizeof(int);
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 2 * LONG; i++) {
            mine[i] = 2 * (i + round) + world.rank;
            due[i] = 2 * (world.rank * LONG + i % LONG + round) + i / LONG;
        }
        buffer_write(both, 0, mine, sizeof mine);
        buffer_expect(both, LONG * sizeof(int), due, sizeof due);
        doze_for(team.context, 0.01 * world.rank);
        ucc_coll_req_h request;
        CHECK_OK(ucc_collective_init_and_post(&args, &request, team.handle));
        CHECK_OK(wait_for(request, team.context));
        CHECK_OK(ucc_collective_finalize(request));
        buffer_check(both, "the buffer");
    }
    buffer_free(both);
    meet_and_close(team);
}

static void check_staged(void)
{
    struct team team = fresh_team();
    long before = transfers();
    case_run(team, (struct test_case){ALLREDUCE, 4 * LONG});
    case_run(team, (struct test_case){ALLTOALL, 20 * LONG});
    CHECK(transfers() == before);
    meet_and_close(team);
}

static void a_peer_whose_ucx_serves_no_cuda_is_staged(void)
{
    if (world.rank == 1)
        setenv("EMU_UCX_NO_CUDA", "", 1);
    check_staged();
    unsetenv("EMU_UCX_NO_CUDA");
}

static void over_tcp_it_is_staged(void)
{
    setenv("UCC_UCX_TLS", "tcp", 1);
    check_staged();
    unsetenv("UCC_UCX_TLS");
}

static void a_peer_may_use_host_memory(void)
{
    if (world.rank == 1)
        memory_choose(HOST_MEMORY, HOST_MEMORY);
    struct team team = fresh_team();
    for (size_t count = LONG; count <= 20 * LONG; count *= 20) {
        case_run(team, (struct test_case){ALLREDUCE, count});
        case_run(team, (struct test_case){ALLTOALL, count});
    }
    meet_and_close(team);
    if (world.rank == 1)
        setenv("EMU_UCX_NO_CUDA", "", 1);
    check_staged();
    unsetenv("EMU_UCX_NO_CUDA");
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

/* Rank 1 makes no call from the start of its transfer until rank 0 has ended. */
static void the_progress_thread_receives_for_an_absent_rank(void)
{
    struct team team = fresh_team();
    case_run(team, (struct test_case){ALLREDUCE, SHORT});
    struct call *call = call_init(call_new(team, (struct test_case){BCAST, 10000}));
    long before = transfers();
    call_post(call);
    if (world.rank == 0)
        call_wait(call);
    while (transfers() == before)
        turn(team.context);
    world_meet();
    CHECK(transfers() == before + 1);
    call_finish(call);
    meet_and_close(team);
}

static void a_send_that_is_refused_once_is_tried_again(void)
{
    struct team team = fresh_team();
    long before = transfers();
    UCX(emu_ucx_mishap)(world.rank == 0 ? EMU_UCX_REFUSE_ONE_SEND : 0);
    case_run(team, (struct test_case){BCAST, 10000});
    CHECK(transfers() == before + (world.rank == 0 ? 2 : 1));
    meet_and_close(team);
}

static void fail_by(int mishap)
{
    struct team team = fresh_team();
    struct call *call = call_new(team, from_rank_0);
    UCX(emu_ucx_mishap)(world.rank == 0 ? mishap : 0);
    log_begin();
    ucc_status_t status = doze_until_ended(call_post(call_init(call)));
    log_end();
    UCX(emu_ucx_mishap)(0);
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    call_discard(call);
    case_run(team, from_rank_0);
    meet_and_close(team);
}

static void a_refused_send_fails_only_its_call(void) { fail_by(EMU_UCX_REFUSE_SENDS); }
static void a_send_without_rendezvous_fails_only_its_call(void) { fail_by(EMU_UCX_SEND_EAGERLY); }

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
    meet_and_close(team);
}

static void a_timeout_does_not_wait_for_a_stopped_sender(void) { time_out_on(0); }
static void a_timeout_does_not_wait_for_a_stopped_receiver(void) { time_out_on(1); }

/* It comes last. Rank 1 dies as it starts a transfer, with others under way in both directions. */
static void a_killed_peer_is_noticed(void)
{
    struct team team = fresh_team();
    /* UCX 1.13 may abort if a peer dies while they connect. */
    case_run(team, (struct test_case){ALLTOALL, LONG});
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
    RUN(long_messages_go_straight_from_buffer_to_buffer);
    RUN(a_source_is_saved_before_the_network_overwrites_it);
    RUN(a_peer_whose_ucx_serves_no_cuda_is_staged);
    RUN(over_tcp_it_is_staged);
    RUN(a_peer_may_use_host_memory);
    RUN(the_setting_forbids_or_demands_it);
    RUN(the_progress_thread_receives_for_an_absent_rank);
    RUN(a_send_that_is_refused_once_is_tried_again);
    RUN(a_refused_send_fails_only_its_call);
    RUN(a_send_without_rendezvous_fails_only_its_call);
    RUN(a_timeout_does_not_wait_for_a_stopped_sender);
    RUN(a_timeout_does_not_wait_for_a_stopped_receiver);
    /* RUN would meet the dead rank afterwards. */
    doing_test("a_killed_peer_is_noticed");
    a_killed_peer_is_noticed();
    return EXIT_SUCCESS;
}
