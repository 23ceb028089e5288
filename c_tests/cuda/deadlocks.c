/* What a program may do right after a triggered post, although it waits for the stream while it holds
 * the driver's lock. A library that still had a call to make to the driver would never end the wait.
 *   deadlocks CASE...
 *   lazy    loads a module, as the first launch of a kernel does
 *   free    frees device memory
 *   cpu     copies to pageable memory
 *   queue   posts more than a hardware queue holds
 * On a GPU, a deadlock shows as a timeout. */
#include <pthread.h>

#include "ee_stream.h"

/* The emulator loads no other module. */
__asm__(".section .rodata\n"
        "our_ptx: .incbin \"" OUR_PTX "\"\n"
        ".byte 0\n"
        ".previous");
extern const char our_ptx[] __attribute__((visibility("hidden")));

#define TIMEOUT 60.0
enum { BLOCK = 256 * KiB };

static void *block;

static void load_a_module(void)
{
    char name[128];
    CUmodule module;
    CUfunction function;
    CHECK(sscanf(strstr(our_ptx, ".entry"), ".entry %127[^( \n]", name) == 1);
    CUDA(cuModuleLoadData, &module, our_ptx);
    CUDA(cuModuleGetFunction, &function, module, name);
    CUDA(cuModuleUnload, module);
}

static void free_memory(void)
{
    CUdeviceptr memory;
    CUDA(cuMemAlloc, &memory, 256);
    CUDA(cuMemFree, memory);
}

static void copy_to_the_cpu(void)
{
    static char pageable[BLOCK];
    CUDA(cuMemcpyDtoHAsync, pageable, (CUdeviceptr)block, BLOCK, collectives.stream);
}

static void (*block_the_driver)(void);
static bool with_tag;

/* NCCL cannot average, so that job uses its workspace too. */
static struct work *sum(size_t count, int seed)
{
    struct test_case is = {ALLREDUCE, count, ELEMENT(FLOAT32), seed % 3 == 2 ? UCC_OP_AVG : UCC_OP_SUM,
                           .seed = seed};
    struct call *call = call_new(world, is);
    call_set_timeout(call, TIMEOUT);
    return work_new(with_tag ? tagged(call, 1) : call);
}

static void finish_all(struct work **works, int count)
{
    for (int i = 0; i < count; i++)
        work_check(works[i]);
    for (int i = 0; i < count; i++)
        work_free(works[i]);
}

/* The delay keeps the call from ending before the driver is blocked. */
static void right_after_the_post(void)
{
    for (int seed = 0; seed < 3; seed++) {
        struct work *work = sum(seed ? LONG : SHORT, seed);
        engine_delay(&collectives, 10);
        work_post(work, &collectives);
        block_the_driver();
        work_finish(work);
    }
}

static atomic_bool is_posting;

static void *keep_blocking(void *context)
{
    CUDA(cuCtxSetCurrent, context);
    do {
        block_the_driver();
        usleep(50);
    } while (is_posting);
    return NULL;
}

static void while_another_thread_posts(void)
{
    struct work *works[6];
    CUcontext context;
    pthread_t thread;
    EACH(work, works)
        *work = sum((work - works) % 2 ? LONG : SHORT, work - works);
    CUDA(cuCtxGetCurrent, &context);
    is_posting = true;
    CHECK(pthread_create(&thread, NULL, keep_blocking, context) == 0);
    EACH(work, works)
        work_post(*work, &collectives);
    is_posting = false;
    CHECK(pthread_join(thread, NULL) == 0);
    finish_all(works, LENGTH(works));
}

/* Each post is at least four operations, with its copies. */
static void more_than_a_queue_holds(void)
{
    const char *depth = getenv("EMU_CUDA_QUEUE_DEPTH");
    int count = (depth && is_emulated() ? atoi(depth) : 1024) / 2;
    struct work **works = allocate(count, sizeof *works);
    for (int i = 0; i < count; i++)
        works[i] = sum(SHORT, i);
    engine_delay(&collectives, 30);
    for (int i = 0; i < count; i++)
        work_post(works[i], &collectives);
    finish_all(works, count);
    free(works);
}

static void (*scenario)(void);

/* Without a thread, this program makes no progress call until the stream has ended. */
static void in_every_way(void)
{
    for (int has_thread = 0; has_thread < 2; has_thread++) {
        streams_open();
        block = memory_allocate(DEVICE_MEMORY, BLOCK);
        if (has_thread)
            progress_start();
        for (int tag = 0; tag < 2; tag++) {
            with_tag = tag;
            scenario();
        }
        if (has_thread) {
            long driver_calls = progress_stop();
            CHECK_THAT(driver_calls == 0, "progress made %ld driver calls", driver_calls);
        }
        memory_free(DEVICE_MEMORY, block);
        streams_close();
    }
}

static void run(const char *name, const char *when, void (*test)(void))
{
    char title[64];
    snprintf(title, sizeof title, "%s_%s", name, when);
    scenario = test;
    run_test(title, in_every_way);
}

static void run_case(const char *name)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } cases[] = {{"lazy", load_a_module}, {"free", free_memory}, {"cpu", copy_to_the_cpu}};
    if (strcmp(name, "queue") == 0)
        return run(name, "overflows", more_than_a_queue_holds);
    EACH(it, cases)
        if (strcmp(name, it->name) == 0) {
            block_the_driver = it->act;
            run(name, "right_after_the_post", right_after_the_post);
            return run(name, "while_another_thread_posts", while_another_thread_posts);
        }
    FAIL("\"%s\" is none of lazy, free, cpu and queue", name);
}

int main(int argc, char **argv)
{
    streams_join();
    for (int i = 1; i < argc || i == 1; i++)
        run_case(i < argc ? argv[i] : "");
    CHECK(!is_emulated() || !expects_nccl() || emulated_nccl_calls() > 0);
    return streams_leave();
}
