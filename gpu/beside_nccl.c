/* Times an allreduce through this library beside ncclAllReduce, each waited for by the host.
 *     beside_nccl LAST_MIB ITERATIONS
 * Prints a row for each size from 1 MiB up: MiB, then the microseconds of our plain post, of our triggered
 * one, and of NCCL. */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#include "../c_tests/cuda/ee_stream.h"
#include "../c_tests/emulator/nccl_api.h"

#define NCCL(name, ...) CHECK(((__typeof__(name) *)dlsym(nccl, #name))(__VA_ARGS__) == ncclSuccess)

static void *nccl;
static ncclComm_t communicator;
static CUstream stream;
static ucc_ee_h engine;
/* Looked up once, so that neither side is timed with a dlsym. */
static __typeof__(ncclAllReduce) *all_reduce;
static __typeof__(cuStreamSynchronize) *synchronize;

static void plainly(struct call *call)
{
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&call->args, &request, world.handle));
    CHECK_OK(ucc_collective_post(request));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
}

static void on_the_stream(struct call *call)
{
    ucc_coll_req_h request;
    ucc_ev_t *posted;
    CHECK_OK(ucc_collective_init(&call->args, &request, world.handle));
    CHECK_OK(ucc_collective_triggered_post(engine, &(ucc_ev_t){UCC_EVENT_COMPUTE_COMPLETE, .req = request}));
    CHECK_OK(ucc_ee_get_event(engine, &posted));
    CHECK_OK(ucc_ee_ack_event(engine, posted));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
}

static void directly(struct call *call)
{
    CHECK(all_reduce(call->args.src.info.buffer, call->args.dst.info.buffer, call->is.count,
                     ncclFloat32, ncclSum, communicator, stream) == ncclSuccess);
    CHECK(synchronize(stream) == CUDA_SUCCESS);
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

/* The slowest rank's time for one call. */
static double time_of(void (*run)(struct call *), struct call *call, int iterations)
{
    call_refill(call, call->is.seed + 1);
    for (int warm_up = 0; warm_up <= iterations / 10; warm_up++)
        run(call);
    world_meet();
    double start = microseconds(), all[MAX_RANKS];
    for (int i = 0; i < iterations; i++)
        run(call);
    double slowest = (microseconds() - start) / iterations;
    call_check(call);
    world_allgather(&slowest, all, sizeof slowest);
    for (int rank = 0; rank < world.size; rank++)
        slowest = all[rank] > slowest ? all[rank] : slowest;
    return slowest;
}

static void join_nccl(void)
{
    static ncclUniqueId mine, all[MAX_RANKS];
    if (world.rank == 0)
        NCCL(ncclGetUniqueId, &mine);
    world_allgather(&mine, all, sizeof mine);
    NCCL(ncclCommInitRank, &communicator, world.size, all[0], world.rank);
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    all_reduce = dlsym(nccl, "ncclAllReduce");
    synchronize = driver_symbol("cuStreamSynchronize");
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && atoi(argv[1]) > 0 && atoi(argv[2]) > 0);
    world_join();
    if (!(nccl = dlopen("libnccl.so.2", RTLD_NOW))) {
        printf("skipped: %s\n", dlerror());
        return EXIT_SKIPPED;
    }
    select_gpu();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    world_open();
    join_nccl();
    for (int size = 1, iterations = atoi(argv[2]); size <= atoi(argv[1]); size *= 4) {
        size_t count = size * MiB / sizeof(float);
        struct call *call = call_new(world, (struct test_case){ALLREDUCE, count, ELEMENT(FLOAT32)});
        double plain = time_of(plainly, call, iterations);
        /* Plain posts keep off NCCL while there is an engine. */
        CHECK_OK(ucc_ee_create(world.handle, &(ucc_ee_params_t){UCC_EE_CUDA_STREAM, stream, sizeof stream}, &engine));
        double triggered = time_of(on_the_stream, call, iterations);
        CHECK_OK(ucc_ee_destroy(engine));
        double theirs = time_of(directly, call, iterations);
        if (world.rank == 0)
            printf("row %d %.1f %.1f %.1f\n", size, plain, triggered, theirs);
        call_free(call);
    }
    NCCL(ncclCommDestroy, communicator);
    return world_close();
}
