/* What set-up costs: exchanges of the OOB, descriptors, threads and copies of the addresses.
 *   exchanges [THOSE_OF_A_CONTEXT] */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "harness/harness.h"

static int exchanges, of_a_context = 2;
static ucc_oob_coll_t counted;

static ucc_status_t count(void *mine, void *all, size_t bytes, void *info, void **request)
{
    exchanges++;
    return counted.allgather(mine, all, bytes, info, request);
}

static ucc_oob_coll_t counting(ucc_oob_coll_t oob)
{
    counted = oob;
    oob.allgather = count;
    exchanges = 0;
    return oob;
}

#define CHECK_EXCHANGES(wanted) \
    CHECK_THAT(exchanges == (wanted), "%d exchanges, and not %d", exchanges, wanted)

static int entries(const char *path)
{
    int found = 0;
    DIR *folder = opendir(path);
    CHECK(folder);
    while (readdir(folder))
        found++;
    closedir(folder);
    return found;
}

static void end(ucc_context_h context)
{
    world_meet_progressing(context);
    CHECK_OK(ucc_context_destroy(context));
}

static void a_context_takes_two_and_its_teams_one(void)
{
    ucc_oob_coll_t oob = counting(world_oob);
    ucc_context_h context = context_open(world_lib, &oob, NULL);
    CHECK_EXCHANGES(of_a_context);
    struct team team = team_open(context, params_by_oob(counting(world_oob)));
    CHECK_EXCHANGES(1);
    case_run(team, (struct test_case){ALLTOALL, 5000});
    end(context);
}

static bool hides_interfaces;

/* The library foresees the length of addresses from this folder. UCX may still read it. */
DIR *opendir(const char *path)
{
    Dl_info caller;
    if (hides_interfaces && strcmp(path, "/sys/class/net") == 0 &&
        dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "/libucc.so"))
        return errno = ENOENT, NULL;
    return ((__typeof__(opendir) *)dlsym(RTLD_NEXT, "opendir"))(path);
}

static void an_address_that_is_longer_than_foreseen_takes_one_more(void)
{
    SKIP_IF(!getenv("TEST_HOSTS"), "one host has no addresses");
    /* Only one rank's grows, by devices that lead to no other host. */
    if (world.rank == 3) {
        setenv("UCC_UCX_SHM_DEVICES", "all", true);
        setenv("UCC_UCX_SELF_DEVICES", "all", true);
        setenv("UCC_UCX_NET_DEVICES", "all", true);
        setenv("UCC_UCX_ADDRESS_DEBUG_INFO", "y", true);
    }
    ucc_oob_coll_t oob = counting(world_oob);
    hides_interfaces = true;
    ucc_context_h context = context_open(world_lib, &oob, NULL);
    hides_interfaces = false;
    CHECK_EXCHANGES(3);
    case_run(team_open(context, params_by_oob(world_oob)), (struct test_case){ALLTOALL, 5});
    end(context);
}

static void teams_without_a_context_oob_share_the_first_ones_connections(void)
{
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    struct team first = team_open(context, params_by_oob(counting(world_oob)));
    CHECK_EXCHANGES(1 + of_a_context);
    case_run(first, (struct test_case){ALLTOALL, 3});
    world_meet_progressing(context);
    int descriptors = entries("/proc/self/fd"), threads = entries("/proc/self/task");

    /* All ranks backwards, and then the halves in turn. They outlive the team that connected them. */
    for (int round = 0; round < 20; round++) {
        struct group group;
        group_split(&group, round ? world.rank >> round % 2 & 1 : 0, -world.rank);
        struct team team = team_open(context, params_by_oob(counting(group.oob)));
        CHECK_EXCHANGES(team.size > 1 ? 2 : 1);
        groups_settle();
        if (round == 0)
            team_close(first);
        case_run(team, (struct test_case){ALLTOALL, 3, .seed = round});
        world_meet_progressing(context);
    }
    /* The failure detector's probes come and go. */
    CHECK(entries("/proc/self/fd") < descriptors + 8 && entries("/proc/self/task") == threads);
    end(context);
}

static void connections_that_a_rank_has_dropped_are_made_again(void)
{
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    struct team old = team_open(context, params_by_oob(world_oob));
    if (world.rank == 1)
        team_close(old);
    case_run(team_open(context, params_by_oob(world_oob)), (struct test_case){ALLTOALL, 3});
    case_run(team_open(context, params_by_oob(counting(world_oob))), (struct test_case){ALLTOALL, 3});
    CHECK_EXCHANGES(2);
    end(context);
}

/* The other host's IP address is part of what UCX and the failure detector give out. */
static void a_host_keeps_one_table_of_addresses(void)
{
    SKIP_IF(!getenv("TEST_HOSTS"), "one host has no addresses");
    FILE *maps = fopen("/proc/self/maps", "r");
    bool has_both = false;
    for (char line[512], *start, *stop; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "/memfd:ucc-segment") || !strstr(line, " rw-s "))
            continue;
        CHECK(sscanf(line, "%p-%p", (void **)&start, (void **)&stop) == 2);
        has_both = memmem(start, stop - start, (char[]){192, 0, 2, 1}, 4) &&
                   memmem(start, stop - start, (char[]){192, 0, 2, 2}, 4);
    }
    fclose(maps);
    CHECK(has_both);
}

static void a_full_table_of_descriptors_is_widened(void)
{
    enum { USUAL = 1024 };
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_NOFILE, &before) == 0);
    SKIP_IF(before.rlim_max < 2 * USUAL, "the hard limit on descriptors is too low");
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){USUAL, before.rlim_max}) == 0);
    FILE *files[USUAL];
    int open = 0;
    while ((files[open] = fopen("/dev/null", "r")))
        open++;
    ucc_context_h context = context_open(world_lib, &world_oob, config);
    case_run(team_open(context, params_by_oob(world_oob)), (struct test_case){ALLTOALL, 3});
    end(context);

    /* A gap near its start is no sign of room. */
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){USUAL, before.rlim_max}) == 0);
    fclose(files[0]);
    context = context_open(world_lib, &world_oob, config);
    case_run(team_open(context, params_by_oob(world_oob)), (struct test_case){ALLTOALL, 3});
    end(context);
    while (--open)
        fclose(files[open]);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        of_a_context = atoi(argv[1]);
    world_open();
    RUN(a_host_keeps_one_table_of_addresses);
    RUN(a_context_takes_two_and_its_teams_one);
    RUN(teams_without_a_context_oob_share_the_first_ones_connections);
    RUN(connections_that_a_rank_has_dropped_are_made_again);
    RUN(a_full_table_of_descriptors_is_widened);
    RUN(an_address_that_is_longer_than_foreseen_takes_one_more);
    return world_close();
}
