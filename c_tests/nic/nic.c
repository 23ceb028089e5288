/* Which devices UCX opens on the hosts of `equip`, with one rank on each. Rank r takes GPU r.
 *   nic all_visible|one_visible */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <stdio.h>

#include "../emulator/cuda_api.h"
#include "../harness/harness.h"

#define DRIVER(name, ...) CHECK(((__typeof__(name) *)driver_symbol(#name))(__VA_ARGS__) == 0)

enum { RAIL_0 = 1, RAIL_1 = 2, RAIL_2 = 4, NET_0 = 8, ALL = 15 };

extern int cards_are_refused;

static int listeners_on(int interface)
{
    in_addr_t wanted = interface == 3
        ? htonl(ntohl(inet_addr("192.0.2.1")) + world.rank)
        : htonl(ntohl(inet_addr("198.51.100.10")) + 10 * world.rank + interface);
    FILE *sockets = fopen("/proc/net/tcp", "r");
    CHECK(sockets);
    unsigned address, state, count = 0;
    for (char line[256]; fgets(line, sizeof line, sockets);)
        if (sscanf(line, "%*d: %x:%*x %*x:%*x %x", &address, &state) == 2)
            count += address == wanted && state == 0xA;
    fclose(sockets);
    return count;
}

/* Makes a context and uses it. The failure detector listens on every interface, and UCX on those
 * that are given for this rank. Some rank's log has the reason. */
static void expect(unsigned on_rank_0, unsigned on_rank_1, const char *reason)
{
    unsigned wanted = world.rank == 0 ? on_rank_0 : on_rank_1;
    log_begin();
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    const char *log = log_end();
    for (int interface = 0; interface < 4; interface++) {
        int found = listeners_on(interface);
        CHECK_THAT(found == 1 + (int)(wanted >> interface & 1),
                   "interface %d has %d listeners, and the log was:\n%s", interface, found, log);
    }
    CHECK_THAT(world_any(strstr(log, reason)), "no log has \"%s\":\n%s", reason, log);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 1));
    case_run(team, (struct test_case){ALLREDUCE, 100});
    case_run(team, (struct test_case){ALLTOALL, MiB});
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
}

static void set_on_host_0(int card, const char *file, const char *text)
{
    if (world.rank != 0)
        return;
    char path[128];
    snprintf(path, sizeof path, "/sys/class/infiniband/mlx5_%d/ports/1/%s", card, file);
    FILE *stream = fopen(path, "w");
    CHECK(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

static void cuda_is_neither_loaded_nor_initialised(void)
{
    expect(ALL, ALL, "GPU is not known");
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    __typeof__(cuDeviceGetCount) *count = driver_symbol("cuDeviceGetCount");
    expect(ALL, ALL, "GPU is not known");
    CHECK(count(&(int){0}) == CUDA_ERROR_NOT_INITIALIZED);
}

static void the_only_visible_gpu_needs_no_context(void)
{
    setenv("CUDA_VISIBLE_DEVICES", world.rank == 0 ? "1" : "0", 1);
    DRIVER(cuInit, 0);
    expect(RAIL_2, RAIL_0 | RAIL_1, "UCX uses mlx5_2:1");
    int active;
    DRIVER(cuDevicePrimaryCtxGetState, 0, &(unsigned){0}, &active);
    CHECK(!active);
}

static void the_current_context_decides_once_all_ranks_have_one(void)
{
    DRIVER(cuInit, 0);
    for (int rank = 0; rank < 2; rank++) {
        expect(ALL, ALL, rank == 0 ? "GPU is not known" : "rank 1 prefers no card");
        CUcontext context;
        if (rank == world.rank) {
            DRIVER(cuDevicePrimaryCtxRetain, &context, rank);
            DRIVER(cuCtxSetCurrent, context);
        }
    }
    expect(RAIL_0 | RAIL_1, RAIL_2, "GPU 0000:a0:00.0 is nearest to mlx5_0:1,mlx5_1:1");
}

static void a_choice_of_the_user_stands(void)
{
    const char *names[] = {"UCX_NET_DEVICES", "UCC_UCX_NET_DEVICES"};
    EACH(name, names) {
        setenv(*name, "all", 1);
        expect(ALL, ALL, "NET_DEVICES is set");
        unsetenv(*name);
    }
}

static void cards_that_are_down_are_passed_over(void)
{
    set_on_host_0(0, "state", "1: DOWN");
    expect(RAIL_1, RAIL_2, "UCX uses mlx5_1:1");
    set_on_host_0(1, "state", "1: DOWN");
    expect(ALL, RAIL_2, "equally near");
    for (int card = 0; card < 2; card++)
        set_on_host_0(card, "state", "4: ACTIVE");
}

static void ranks_in_different_subnets_keep_all_cards(void)
{
    for (int card = 0; card < 2; card++)
        set_on_host_0(card, "gid_attrs/ndevs/0", "net0");
    expect(ALL, ALL, "on another fabric");
    set_on_host_0(0, "gid_attrs/ndevs/0", "rail0");
    set_on_host_0(1, "gid_attrs/ndevs/0", "rail1");
}

static void if_one_rank_cannot_start_on_its_cards_all_keep_all(void)
{
    cards_are_refused = world.rank == 1;
    expect(ALL, ALL, "rank 1 cannot do with its nearest");
    cards_are_refused = false;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    setenv("UCC_LOG_LEVEL", "debug", 1);
    world_join();
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    RUN(cuda_is_neither_loaded_nor_initialised);
    if (strcmp(argv[1], "one_visible") == 0) {
        RUN(the_only_visible_gpu_needs_no_context);
    } else {
        RUN(the_current_context_decides_once_all_ranks_have_one);
        RUN(a_choice_of_the_user_stands);
        RUN(cards_that_are_down_are_passed_over);
        RUN(ranks_in_different_subnets_keep_all_cards);
        RUN(if_one_rank_cannot_start_on_its_cards_all_keep_all);
    }
    CHECK_OK(ucc_finalize(world_lib));
    return 0;
}
