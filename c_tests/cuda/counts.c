/* What one rank asks of the driver, of NCCL and of the network for a call, from init to finalize, once
 * the team has made the same call before. The worst rank's counts are printed and bounded.
 *   counts nccl | short | long MIB | network MIB */
#include <dlfcn.h>

#include "ee_stream.h"

enum { OPERATIONS, DRIVER_CALLS, HOST_WAITS, NCCL_CALLS, MESSAGES, LONG_MESSAGES, COUNTERS };
struct counts {
    long of[COUNTERS];
};

enum post { PLAIN, TRIGGERED, TAGGED };

/* Zero unless the emulator's libucp.so.0 is in use. */
static long ucx_count(emu_ucx_counter_t counter)
{
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD);
    __typeof__(emu_ucx_count) *count = library ? dlsym(library, "emu_ucx_count") : NULL;
    return count ? count(counter) : 0;
}

static struct counts so_far(void)
{
    return (struct counts){{count_of(EMU_LAUNCHES) + count_of(EMU_COPIES), count_of(EMU_DRIVER_CALLS),
                            count_of(EMU_EVENT_QUERIES), emulated_nccl_calls(),
                            ucx_count(EMU_UCX_MESSAGES), ucx_count(EMU_UCX_LONG_MESSAGES)}};
}

static struct counts run(struct call *call, enum post post)
{
    meet_dozing(world.context);
    struct counts before = so_far();
    call_init(call);
    CHECK_OK(post == PLAIN ? ucc_collective_post(call->request)
                           : trigger(collectives.handle, call->request));
    CHECK_OK(status_of(call));
    CHECK_OK(ucc_collective_finalize(call->request));
    call->request = NULL;
    struct counts used = so_far();
    for (int i = 0; i < COUNTERS; i++)
        used.of[i] -= before.of[i];
    return used;
}

static struct counts measure(enum collective c, size_t bytes, enum post post)
{
    static const char *const posts[] = {"plain", "triggered", "tagged"};
    struct call *call = call_new(world, (struct test_case){c, bytes / 8, ELEMENT(INT64),
                                                           .how = bytes > MiB ? IN_PLACE : 0});
    run(post == TAGGED ? tagged(call, 1) : call, post);
    call_refill(call, 1);
    struct counts most = run(call, post), all[MAX_RANKS];
    call_check(call);
    call_free(call);

    allgather_dozing(&most, all, sizeof most, world.context);
    for (struct counts *it = all; it < all + world.size; it++)
        for (int i = 0; i < COUNTERS; i++)
            most.of[i] = it->of[i] > most.of[i] ? it->of[i] : most.of[i];
    if (world.rank == 0)
        printf("%s %s of %zu bytes on %d ranks: %ld launches and copies, %ld driver calls, "
               "%ld waits on the host, %ld NCCL calls, %ld network messages, %ld of them long\n",
               posts[post], name_of(c), bytes, world.size, most.of[OPERATIONS], most.of[DRIVER_CALLS],
               most.of[HOST_WAITS], most.of[NCCL_CALLS], most.of[MESSAGES], most.of[LONG_MESSAGES]);
    meet_dozing(world.context);
    return most;
}

/* On two hosts, where every message is UCX's. */
static void nccl_needs_one_call_and_no_message(void)
{
    engines_open();
    CHECK(measure(ALLREDUCE, 8, TAGGED).of[MESSAGES] > 0);
    for (size_t bytes = 8; bytes <= MiB; bytes *= MiB / 8) {
        struct counts used = measure(ALLREDUCE, bytes, TRIGGERED);
        /* A call that a busy machine holds up probes its peers. */
        for (int retries = 0; used.of[MESSAGES] > 0 && retries < 3; retries++)
            used = measure(ALLREDUCE, bytes, TRIGGERED);
        CHECK(used.of[NCCL_CALLS] == 1 && used.of[MESSAGES] == 0 && used.of[HOST_WAITS] == 0);
        /* That is the guard. */
        CHECK(used.of[OPERATIONS] == 1);
    }
}

static void short_calls_take_few_launches(void)
{
    CHECK(world.size == 8);
    engines_open();
    for (size_t bytes = 8; bytes <= MiB; bytes *= MiB / 8) {
        struct counts used = measure(ALLREDUCE, bytes, TRIGGERED);
        CHECK(used.of[OPERATIONS] <= 4 && used.of[DRIVER_CALLS] <= 40 && used.of[HOST_WAITS] == 0);
    }
    /* One launch sends all blocks, and one adds up the 8 inputs. */
    CHECK(measure(REDUCE_SCATTER, 64 * KiB, TRIGGERED).of[OPERATIONS] == 2);
}

static size_t long_bytes;

/* The plain post comes first: a process with an engine never enqueues one whole. */
static void long_calls_take_four_launches_a_segment(void)
{
    long most = 4 * long_bytes / (16 * MiB);
    struct counts used = measure(ALLREDUCE, long_bytes, PLAIN);
    CHECK(used.of[OPERATIONS] <= most && used.of[HOST_WAITS] <= most / 4);
    engines_open();
    used = measure(ALLREDUCE, long_bytes, TRIGGERED);
    CHECK(used.of[OPERATIONS] <= most && used.of[HOST_WAITS] == 0);
}

/* The long ones carry the data. The others are a vote, rendezvous and probes. TCP takes full packets,
 * and a shorter one at the end of each message. */
static void check_few_messages(enum post post)
{
    struct counts used = measure(ALLREDUCE, long_bytes, post);
    long ends = used.of[LONG_MESSAGES] - long_bytes / (256 * KiB);
    CHECK(ends > 0 && ends <= 16);
}

static void long_calls_take_few_messages(void)
{
    check_few_messages(PLAIN);
    engines_open();
    check_few_messages(TRIGGERED);
}

int main(int argc, char **argv)
{
    streams_join();
    if (skipped(!is_emulated(), "needs the emulator"))
        return EXIT_SKIPPED;
    long_bytes = argc > 2 ? atol(argv[2]) * MiB : 0;
    world = fresh_team();
    if (ASKED("nccl"))
        RUN(nccl_needs_one_call_and_no_message);
    else if (ASKED("short"))
        RUN(short_calls_take_few_launches);
    else if (ASKED("long") && long_bytes)
        RUN(long_calls_take_four_launches_a_segment);
    else if (ASKED("network") && long_bytes)
        RUN(long_calls_take_few_messages);
    else
        FAIL("the arguments name no case");
    streams_close();
    return streams_leave();
}
