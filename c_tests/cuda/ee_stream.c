#include "ee_stream.h"

#include <dlfcn.h>
#include <pthread.h>

struct engine collectives, sends, receives;
static struct engine *const engines[] = {&collectives, &sends, &receives};

bool is_emulated(void)
{
    return driver_symbol("emu_count");
}

static bool is_route(const char *name)
{
    const char *route = getenv("UCC_TEST_ROUTE");
    return route && strcmp(route, name) == 0;
}

bool expects_nccl(void)
{
    return is_route("nccl");
}

long emulated_count(emu_counter_t counter)
{
    return is_emulated() ? count_of(counter) : 0;
}

static long emulated_nccl_count(emu_nccl_counter_t counter)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD);
    __typeof__(emu_nccl_count) *count = library ? dlsym(library, "emu_nccl_count") : NULL;
    return count ? count(counter) : 0;
}

long emulated_nccl_calls(void)
{
    return emulated_nccl_count(EMU_NCCL_COLLECTIVES) +
           emulated_nccl_count(EMU_NCCL_SENDS_AND_RECEIVES);
}

/* A real machine has the GPUs that it has. */
static void ensure_route(void)
{
    int gpus;
    CUDA(cuDeviceGetCount, &gpus);
    if (is_route("workspace") && gpus > 1)
        setenv("UCC_TLS", "^nccl", 1);
    bool has_gpus = gpus >= world.size || getenv("UCC_TL_NCCL_SHARED_GPUS");
    if (expects_nccl() && (!has_gpus || !dlopen("libnccl.so.2", RTLD_NOW))) {
        printf("skipped: needs NCCL, and a GPU for each rank\n");
        exit(EXIT_SKIPPED);
    }
}

void streams_join(void)
{
    world_join();
    select_gpu();
    ensure_route();
    world_lib = lib_open("TORCH", UCC_THREAD_MULTIPLE);
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    EACH(engine, engines)
        CUDA(cuStreamCreate, &(*engine)->stream, CU_STREAM_NON_BLOCKING);
}

int streams_leave(void)
{
    EACH(engine, engines)
        CUDA(cuStreamDestroy, (*engine)->stream);
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}

void engines_open(void)
{
    EACH(engine, engines) {
        ucc_ee_params_t params = {UCC_EE_CUDA_STREAM, (*engine)->stream, sizeof(CUstream)};
        CHECK_OK(ucc_ee_create(world.handle, &params, &(*engine)->handle));
    }
}

void engines_close(void)
{
    EACH(engine, engines)
        CHECK_OK(ucc_ee_destroy((*engine)->handle));
}

void streams_open(void)
{
    world = fresh_team();
    engines_open();
}

void streams_close(void)
{
    doing("teardown");
    team_close(world);
    engines_close();
    CHECK_OK(ucc_context_destroy(world.context));
    check_nothing_is_left();
}

void check_nothing_is_left(void)
{
    if (!is_emulated())
        return;
    for (emu_counter_t live = EMU_LIVE_ALLOCATIONS; live <= EMU_LIVE_MODULES; live++)
        CHECK_THAT(count_of(live) == (live == EMU_LIVE_STREAMS ? (long)LENGTH(engines) : 0),
                   "emulator counter %d says %ld", live, count_of(live));
    /* The harness has one, and NCCL keeps its own. */
    CHECK(count_of(EMU_LIVE_CONTEXT_REFERENCES) == 1 + (emulated_nccl_count(EMU_NCCL_INITS) > 0));
    CHECK(emulated_nccl_count(EMU_NCCL_LIVE_COMMUNICATORS) == 0);
}

static pthread_t progress_thread;
static atomic_bool has_progress_thread;

static void *make_progress(void *context)
{
    while (has_progress_thread) {
        turn(context);
        /* The emulator's streams are threads, which need the core too. */
        if (is_emulated())
            usleep(100);
    }
    return (void *)emulated_count(EMU_THREAD_DRIVER_CALLS);
}

void progress_start(void)
{
    has_progress_thread = true;
    CHECK(pthread_create(&progress_thread, NULL, make_progress, world.context) == 0);
}

long progress_stop(void)
{
    void *driver_calls;
    has_progress_thread = false;
    CHECK(pthread_join(progress_thread, &driver_calls) == 0);
    return (long)driver_calls;
}

static void stay_while_held(void *engine)
{
    while (((struct engine *)engine)->held)
        usleep(200);
}

void engine_hold(struct engine *engine)
{
    engine->held = true;
    CUDA(cuLaunchHostFunc, engine->stream, stay_while_held, engine);
}

static void stay_for(void *milliseconds)
{
    sleep_for((long)milliseconds / 1e3);
}

void engine_delay(struct engine *engine, long milliseconds)
{
    CUDA(cuLaunchHostFunc, engine->stream, stay_for, (void *)milliseconds);
}

ucc_status_t trigger(ucc_ee_h ee, ucc_coll_req_h request)
{
    ucc_ev_t event = {UCC_EVENT_COMPUTE_COMPLETE, NULL, 0, request}, *posted;
    ucc_status_t status = ucc_collective_triggered_post(ee, &event);
    GARBAGE(event);
    if (status == UCC_OK) {
        CHECK_OK(ucc_ee_get_event(ee, &posted));
        CHECK(posted->ev_type == UCC_EVENT_COLLECTIVE_POST && posted->req == request);
        CHECK_OK(ucc_ee_ack_event(ee, posted));
    }
    CHECK_STATUS(ucc_ee_get_event(ee, &posted), UCC_ERR_NOT_FOUND);
    return status;
}

bool is_waiting(const struct call *call)
{
    return __atomic_load_n(&call->request->status, __ATOMIC_ACQUIRE) == UCC_INPROGRESS;
}

ucc_status_t status_of(const struct call *call)
{
    while (is_waiting(call)) {
        turn(has_progress_thread ? NULL : call->team.context);
        usleep(50);
    }
    return call->request->status;
}

struct call *message_new(int from, int to, size_t count, uint64_t seed)
{
    struct test_case is = {BCAST, count, .root = from, .seed = mix(seed, to)};
    struct call *call = tagged(call_new(world, is), 0);
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start = from;
    call->args.active_set.stride = to - from;
    call->args.active_set.size = 2;
    return call;
}

/* A copy between pageable memory and the device would wait for the stream. */
static enum memory kind_of(const struct twin *twin)
{
    return twin->buffer->kind == HOST_MEMORY ? HOST_MEMORY : DEVICE_MEMORY;
}

static void save(void *data)
{
    struct twin *twin = data;
    memory_copy(kind_of(twin), twin->copy, twin->buffer->at, twin->buffer->bytes);
}

static void restore(void *data)
{
    struct twin *twin = data;
    memory_copy(kind_of(twin), twin->buffer->at, twin->copy, twin->buffer->bytes);
}

#define EACH_TWIN(twin, work) \
    for (struct twin *twin = (work)->twins; twin < (work)->twins + (work)->count; twin++)

void work_spoil(struct work *work)
{
    EACH_TWIN(twin, work) {
        save(twin);
        memory_fill(twin->buffer->kind, twin->buffer->at, 0x5A, twin->buffer->bytes);
    }
}

struct work *work_new(struct call *call)
{
    size_t most = call->src.length + call->dst.length;
    struct work *work = allocate(1, sizeof *work + most * sizeof *work->twins);
    struct side *sides[] = {&call->src, &call->dst};
    work->call = call;
    EACH(side, sides)
        for (int i = 0; (*side)->owner && i < (*side)->length; i++) {
            struct buffer *buffer = (*side)->blocks[i].buffer;
            if (buffer->bytes && (i == 0 || buffer != (*side)->blocks->buffer))
                work->twins[work->count++].buffer = buffer;
        }
    EACH_TWIN(twin, work)
        twin->copy = memory_allocate(kind_of(twin), twin->buffer->bytes);
    work_spoil(work);
    return work;
}

struct work *work_of(struct test_case is)
{
    return work_new(call_new(world, is));
}

/* After a failure the stream may have stopped already, and work_check would tell. */
static void enqueue_copies(struct work *work, CUhostFn copy)
{
    EACH_TWIN(twin, work) {
        CUstream stream = work->engine->stream;
        CUdeviceptr ends[] = {(CUdeviceptr)twin->copy, (CUdeviceptr)twin->buffer->at};
        CUresult result = kind_of(twin) == HOST_MEMORY
                              ? CUDA_CALL(cuLaunchHostFunc, stream, copy, twin)
                              : CUDA_CALL(cuMemcpyAsync, ends[copy == restore], ends[copy == save],
                                          twin->buffer->bytes, stream);
        CHECK_THAT(result == CUDA_SUCCESS || result == CUDA_ERROR_LAUNCH_FAILED,
                   "enqueuing a copy gave %d", result);
    }
}

ucc_status_t work_try(struct work *work, struct engine *engine)
{
    work->engine = engine;
    enqueue_copies(work, restore);
    if (!work->call->request)
        call_init(work->call);
    ucc_status_t status = trigger(engine->handle, work->call->request);
    if (status == UCC_OK)
        enqueue_copies(work, save);
    return status;
}

struct work *work_post(struct work *work, struct engine *engine)
{
    CHECK_OK(work_try(work, engine));
    return work;
}

void work_check(struct work *work)
{
    CUDA(cuStreamSynchronize, work->engine->stream);
    if (work->call->request)
        CHECK_OK(status_of(work->call));
    EACH_TWIN(twin, work)
        restore(twin);
    call_check(work->call);
}

void work_free(struct work *work)
{
    EACH_TWIN(twin, work)
        memory_free(kind_of(twin), twin->copy);
    call_free(work->call);
    free(work);
}

void work_finish(struct work *work)
{
    work_check(work);
    work_free(work);
}

void work_run(struct test_case is)
{
    work_finish(work_post(work_of(is), &collectives));
}
