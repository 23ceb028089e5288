/* How device memory is found and moved, and what that may cost the client's CUDA. */
#include <dlfcn.h>
#include <pthread.h>

#include "emulated.h"

/* These three come first, in this order: each takes CUDA one step further. */

static void host_memory_loads_no_driver(void)
{
    case_run(world, (struct test_case){ALLREDUCE, MiB, .how = LIKE_MPI});
    struct call *call = call_new(world, (struct test_case){BCAST, SHORT});
    call->args.src.info.mem_type = UCC_MEMORY_TYPE_CUDA;
    log_begin();
    CHECK_STATUS(ucc_collective_init(&call->args, &(ucc_coll_req_h){0}, world.handle),
                 UCC_ERR_NOT_SUPPORTED);
    CHECK(strstr(log_end(), "CUDA is not loaded"));
    call_free(call);
    CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
}

static void a_loaded_driver_is_not_initialised(void)
{
    NEEDS_EMULATOR();
    case_run(world, (struct test_case){ALLREDUCE, MiB, .how = LIKE_MPI});
    CHECK(count_of(EMU_INIT_CALLS) == 0 && count_of(EMU_CONTEXTS_CREATED) == 0);
}

static void cuda_may_start_late(void)
{
    struct team team = fresh_team();
    case_run(team, (struct test_case){ALLREDUCE, MiB, .how = LIKE_MPI});
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    case_run(team, (struct test_case){ALLREDUCE, LONG, .how = LIKE_MPI});
    case_run(team, (struct test_case){ALLTOALLV, LONG, .how = LIKE_MPI | ABSOLUTE});
    close_fresh_team(team);
    NEEDS_EMULATOR();
    CHECK(count_of(EMU_INIT_CALLS) == 1 && count_of(EMU_CONTEXTS_CREATED) == 1);
}

static void no_mix_of_kinds_waits_for_the_device(void)
{
    NEEDS_EMULATOR();
    static const enum collective collectives[] = {ALLREDUCE, ALLGATHER, REDUCE_SCATTER};
    struct team team = fresh_team();
    /* Only loading a kernel does, the first time. */
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    case_run(team, (struct test_case){REDUCE_SCATTER, LONG});
    for (unsigned mixed = 0; mixed < MEMORIES * MEMORIES; mixed++)
        EACH(c, collectives) {
            /* Odd ranks have the kinds the other way round. */
            enum memory kinds[] = {mixed / MEMORIES, mixed % MEMORIES};
            memory_choose(kinds[world.rank % 2], kinds[1 - world.rank % 2]);
            struct call *call = call_new(team, (struct test_case){*c, LONG, .how = LIKE_MPI});
            long syncs = count_of(EMU_DEVICE_SYNCS);
            call_wait(call_post(call_init(call)));
            CHECK(count_of(EMU_DEVICE_SYNCS) == syncs);
            call_finish(call);
        }
    CHECK(count_of(EMU_PAGEABLE_ASYNC_COPIES) == 0);
    close_fresh_team(team);
}

static void long_messages_stay_on_the_device(void)
{
    NEEDS_EMULATOR();
    struct team team = fresh_team();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    long opens = count_of(EMU_IPC_OPENS);
    case_run(team, (struct test_case){ALLTOALL, SHORT});
    CHECK(count_of(EMU_IPC_OPENS) == opens);

    struct call *call = call_init(call_new(team, (struct test_case){GATHER, LONG, .how = PERSISTENT}));
    for (int round = 0; round < 3; round++) {
        call_refill(call, round);
        long allocations = count_of(EMU_ALLOCATIONS);
        call_wait(call_post(call));
        CHECK(round == 0 || count_of(EMU_ALLOCATIONS) == allocations);
        call_check(call);
    }
    opens = count_of(EMU_IPC_OPENS) - opens;
    CHECK(world.rank == 0 ? opens >= world.size - 1 : opens == 0);
    call_free(call);
    close_fresh_team(team);
}

static void a_short_call_takes_two_copies(void)
{
    NEEDS_EMULATOR();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    struct team team = fresh_team();
    struct call *call = call_new(team, (struct test_case){ALLREDUCE, SHORT});
    long before = count_of(EMU_COPIES) + count_of(EMU_LAUNCHES);
    call_wait(call_post(call_init(call)));
    CHECK(count_of(EMU_COPIES) + count_of(EMU_LAUNCHES) == before + 2);
    call_finish(call);
    close_fresh_team(team);
}

/* Each round has new buffers, so a mapping of any would be opened anew. */
static void no_peer_maps_the_programs_memory(void)
{
    struct team team = fresh_team();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    char *last = NULL;
    int reuses = 0;
    long opens = 0;
    for (int round = 0; round < 20; round++) {
        struct call *call = call_start(team, (struct test_case){ALLTOALL, LONG, .seed = round});
        reuses += call->src.blocks->buffer->at == last;
        last = call->src.blocks->buffer->at;
        call_finish(call);
        if (round == 0 && driver_symbol("emu_count"))
            opens = count_of(EMU_IPC_OPENS);
    }
    if (driver_symbol("emu_count"))
        CHECK(reuses > 0 && count_of(EMU_IPC_OPENS) == opens);
    close_fresh_team(team);
}

static void sources_may_overlap_their_destinations(void)
{
    struct team team = fresh_team();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    struct buffer *both = buffer_new((LONG + 3) * sizeof(int), 0, 0);
    ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_ALLREDUCE, .op = UCC_OP_SUM,
                            .flags = UCC_COLL_ARGS_FLAG_PERSISTENT};
    args.src.info = args.dst.info = buffer_info(both, LONG, UCC_DT_INT32);
    args.dst.info.buffer = both->at + 3 * sizeof(int);
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&args, &request, team.handle));
    for (int round = 0; round < 2; round++) {
        static int mine[LONG], sums[LONG];
        for (int i = 0; i < LONG; i++) {
            mine[i] = i + round + world.rank;
            sums[i] = world.size * (i + round) + world.size * (world.size - 1) / 2;
        }
        buffer_write(both, 0, mine, sizeof mine);
        buffer_expect(both, 3 * sizeof(int), sums, sizeof sums);
        CHECK_OK(ucc_collective_post(request));
        CHECK_OK(wait_for(request, team.context));
        buffer_check(both, "the buffer");
    }
    CHECK_OK(ucc_collective_finalize(request));
    buffer_free(both);
    close_fresh_team(team);
}

static void *finish_with_no_context(void *call)
{
    void *context = call;
    call_wait(call);
    CHECK(((int (*)(void **))driver_symbol("cuCtxGetCurrent"))(&context) == 0 && !context);
    return NULL;
}

static void progress_needs_no_context_and_leaves_none(void)
{
    struct team team = fresh_team();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    struct call *call = call_start(team, (struct test_case){ALLREDUCE, MiB, .op = UCC_OP_AVG});
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, finish_with_no_context, call) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    call_finish(call);
    close_fresh_team(team);
}

static void the_cuda_context_may_go_before_ours(void)
{
    struct team team = fresh_team();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    for (int life = 0; life < 2; life++) {
        case_run(team, (struct test_case){ALLREDUCE, LONG, .seed = life});
        world_meet();
        memory_reset();
    }
    memory_free(DEVICE_MEMORY, memory_allocate(DEVICE_MEMORY, 1));
    close_fresh_team(team);
}

static void the_trace_names_the_memory_and_the_route(void)
{
    setenv("UCC_COLL_TRACE", "info", 1);
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    struct team team = team_open(context_open(lib, &world_oob, NULL), params_by_oob(world_oob));
    memory_choose(DEVICE_MEMORY, MANAGED_MEMORY);
    log_begin();
    case_run(team, (struct test_case){ALLREDUCE, SHORT, .how = LIKE_MPI});
    const char *log = log_end();
    CHECK_THAT(world.rank != 0 || (strstr(log, "int32, Cuda}, dst=") &&
                                   strstr(log, "CudaManaged}; CL_BASIC {TL_CUDA, TL_SHM}")),
               "it says:\n%s", log);
    close_fresh_team(team);
    CHECK_OK(ucc_finalize(lib));
}

int main(void)
{
    world_open();
    RUN(host_memory_loads_no_driver);
    RUN(a_loaded_driver_is_not_initialised);
    RUN(cuda_may_start_late);
    RUN(no_mix_of_kinds_waits_for_the_device);
    RUN(long_messages_stay_on_the_device);
    RUN(a_short_call_takes_two_copies);
    RUN(no_peer_maps_the_programs_memory);
    RUN(sources_may_overlap_their_destinations);
    RUN(progress_needs_no_context_and_leaves_none);
    RUN(the_cuda_context_may_go_before_ours);
    RUN(the_trace_names_the_memory_and_the_route);
    return world_close();
}
