/* Two ranks, each on a core of its own, under a cgroup's CPU quota. The files are a stand-in, in a
 * mount namespace that `quota` makes. Ranks give their cores away when they outnumber the quota that they share. */
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/harness.h"

static int yields;

int sched_yield(void)
{
    yields++;
    return syscall(SYS_sched_yield);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static bool is_in_cgroup(const char *controller)
{
    char text[4096] = "";
    FILE *file = fopen("/proc/self/cgroup", "r");
    if (file && fread(text, 1, sizeof text - 1, file) > 0)
        fclose(file);
    return strstr(text, controller);
}

/* Whether rank 0 yields while it briefly waits for rank 1, in a new context. */
static bool waiting_yields(void)
{
    world_meet();
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    struct team team = team_open(context, params_by_oob(world_oob));
    struct call *call = call_init(call_new(team, (struct test_case){BARRIER}));
    yields = 0;
    if (world.rank == 0) {
        call_post(call);
        for (int i = 0; i < 100; i++)
            CHECK_OK(ucc_context_progress(context));
    }
    bool yielded = world_any(yields > 0);
    call_finish(world.rank == 0 ? call : call_post(call));
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
    return yielded;
}

static void check_quotas(const char *path, const char *one, const char *two)
{
    if (world.rank == 0)
        write_file(path, one);
    CHECK(waiting_yields());
    if (world.rank == 0)
        write_file(path, two);
    CHECK(!waiting_yields());
}

static void version_1(void)
{
    SKIP_IF(!is_in_cgroup(":cpu:") && !is_in_cgroup(":cpu,"), "no cgroup of version 1");
    mkdir("/sys/fs/cgroup/cpu", 0700);
    write_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    check_quotas("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n", "200000\n");
}

static void version_2(void)
{
    SKIP_IF(!is_in_cgroup("0::"), "no cgroup of version 2");
    check_quotas("/sys/fs/cgroup/cpu.max", "100000 100000\n", "200000 100000\n");
}

int main(void)
{
    world_join();
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    if (skipped(waiting_yields(), "needs two cores"))
        return EXIT_SKIPPED;
    RUN(version_1);
    RUN(version_2);
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
