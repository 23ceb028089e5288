/* Two ranks on Soft-RoCE, in the guest of scripts/verbs-guest. One story per run, named by the
 * argument. The devices' counters are the whole guest's, so a story that reads them runs alone. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>

#include "../faults/support.h"

enum { VICTIM = 1, BROADCASTS = 10 };
#define LONG (4 * MiB / sizeof(int32_t))

/* The program exports these two, so UCX calls them in place of libibverbs's. */
static atomic_long registrations;

void *ibv_reg_mr_iova2(void *domain, void *start, size_t bytes, uint64_t iova, unsigned access)
{
    __typeof__(&ibv_reg_mr_iova2) real = dlsym(dlopen("libibverbs.so.1", RTLD_LAZY), __func__);
    registrations++;
    return real(domain, start, bytes, iova, access);
}

void *ibv_reg_mr(void *domain, void *start, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, start, bytes, (uintptr_t)start, access);
}

static long counter(int rail, const char *name)
{
    char path[128];
    long value;
    snprintf(path, sizeof path, "/sys/class/infiniband/rxe%d/ports/1/hw_counters/%s", rail, name);
    FILE *file = fopen(path, "r");
    CHECK_THAT(file && fscanf(file, "%ld", &value) == 1, "cannot read %s", path);
    fclose(file);
    return value;
}

struct usage {
    long packets[2], sends, registrations;
};

static struct usage usage_so_far(void)
{
    world_meet_progressing(world.context);
    /* The kernel serves counters from a cache for 10 ms. */
    doze_for(world.context, 0.1);
    struct usage usage = {{counter(0, "sent_pkts"), counter(1, "sent_pkts")},
                          counter(0, "rdma_sends") + counter(1, "rdma_sends"), registrations};
    world_meet_progressing(world.context);
    return usage;
}

/* What ten broadcasts of 4 MiB from one buffer cost. */
static struct usage usage_of_broadcasts(void)
{
    struct usage before = usage_so_far();
    struct test_case broadcast = {BCAST, LONG, .how = PERSISTENT};
    struct call *call = call_init(call_new(world, broadcast));
    for (int i = 0; i < BROADCASTS; i++) {
        call_refill(call, i);
        call_wait(call_post(call));
        call_check(call);
    }
    call_free(call);
    struct usage after = usage_so_far();
    return (struct usage){
        {after.packets[0] - before.packets[0], after.packets[1] - before.packets[1]},
        after.sends - before.sends,
        after.registrations - before.registrations,
    };
}

static void results(void)
{
    long before = usage_so_far().packets[0];
    exercise(world);
    for (size_t count = 1; count <= LONG; count *= 16)
        case_run(world, (struct test_case){ALLREDUCE, count});
    long packets = usage_so_far().packets[0] - before;
    /* No packet is longer than 4 KiB. */
    CHECK_THAT(packets > 1024, "only %ld packets went over rxe0", packets);
}

static void few_sends(void)
{
    long sends = usage_of_broadcasts().sends;
    printf("%ld send requests\n", sends);
    CHECK(sends > 0 && sends <= 20 * BROADCASTS);
}

static void both_rails(void)
{
    struct usage usage = usage_of_broadcasts();
    printf("%ld and %ld packets\n", usage.packets[0], usage.packets[1]);
    CHECK(3 * usage.packets[0] > usage.packets[1] && 3 * usage.packets[1] > usage.packets[0]);
}

static void few_registrations(void)
{
    long made = usage_of_broadcasts().registrations;
    printf("%ld registrations on rank %d\n", made, world.rank);
    CHECK_THAT(registrations > 0, "not even those of UCX's own buffers were seen");
    /* Without a cache, each call would take one on each rail. */
    CHECK(made < 2 * BROADCASTS);
}

static void quick_teardown(void)
{
    if (world.rank == VICTIM)
        sleep_for(1);
    double start = clock_now();
    world_close();
    printf("%.2f s on rank %d\n", clock_now() - start, world.rank);
    CHECK(clock_now() - start < 3);
    exit(EXIT_SUCCESS);
}

static void expect_death(struct test_case needing_the_victim)
{
    struct call *call = call_init(call_new(world, needing_the_victim));
    meet_dozing(world.context);
    if (world.rank == VICTIM)
        die();
    double start = clock_now();
    call_post(call);
    while (ucc_collective_test(call->request) == UCC_INPROGRESS && clock_now() - start < 6)
        doze(world.context);
    printf("%.2f s\n", clock_now() - start);
    CHECK_STATUS(ucc_collective_test(call->request), UCC_ERR_IO_ERROR);
    call_discard(call);
}

static void killed_sender(void)
{
    expect_death((struct test_case){BCAST, 1, .root = VICTIM});
}

/* The message is too long to leave before its receiver asks for it. */
static void killed_receiver(void)
{
    expect_death((struct test_case){BCAST, 4 * LONG});
}

/* For longer than UCX's keepalive interval and its timeout on UD together. */
static void stopped(void)
{
    pid_t mine = getpid(), pids[2];
    world_allgather(&mine, pids, sizeof mine);
    if (world.rank == VICTIM)
        raise(SIGSTOP);
    struct call *call = call_start(world, (struct test_case){BCAST, 1, .root = VICTIM});
    if (world.rank != VICTIM) {
        doze_for(world.context, 75);
        CHECK(kill(pids[VICTIM], SIGCONT) == 0);
    }
    CHECK_OK(doze_until_ended(call));
    call_finish(call);
    case_run(world, (struct test_case){ALLREDUCE, LONG});
}

#define STORY(name) {#name, name}
static const struct {
    const char *name;
    void (*tell)(void);
} stories[] = {
    STORY(results),        STORY(few_sends),     STORY(both_rails),      STORY(few_registrations),
    STORY(quick_teardown), STORY(killed_sender), STORY(killed_receiver), STORY(stopped),
};

int main(int argc, char **argv)
{
    if (ASKED("killed_sender") || ASKED("killed_receiver"))
        supervise();
    world_open();
    CHECK(world.size == 2);
    case_run(world, (struct test_case){BARRIER});
    EACH(story, stories) {
        if (ASKED(story->name)) {
            doing_test(story->name);
            story->tell();
            return world_close();
        }
    }
    FAIL("there is no such story");
}
