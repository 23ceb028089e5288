/* What only matters between hosts. Run with four ranks, placed 0011.
 *   links UCX_VERSION */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../harness/harness.h"

static const char *ucx_version;
static bool cannot_attach;

/* The library finds its shared memory through this call, or else receives it through the next. */
ssize_t readlink(const char *path, char *target, size_t room)
{
    if (cannot_attach && strstr(path, "/fd/"))
        return errno = EACCES, -1;
    return syscall(SYS_readlinkat, AT_FDCWD, path, target, room);
}

ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    if (cannot_attach && (flags & MSG_CMSG_CLOEXEC))
        return errno = EMFILE, -1;
    return syscall(SYS_recvmsg, socket, message, flags);
}

static void *loaded_ucx(void)
{
    return dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
}

static struct team fresh_world(void)
{
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    return team_open(context, params_by_map(map_of_all(), world.rank, 1));
}

static void close_world(struct team team)
{
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
}

static struct team pair(ucc_context_h context, int first, int second)
{
    if (world.rank != first && world.rank != second)
        return (struct team){0};
    ucc_ep_map_t map = map_strided(first, second - first, 2);
    return team_open(context, params_by_map(map, world.rank == second, 2));
}

static void ucx_is_loaded_late_and_takes_no_signal(void)
{
    struct sigaction before[SIGSYS], after;
    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);

    CHECK_OK(ucc_context_destroy(context_open(world_lib, NULL, NULL)));
    CHECK(!loaded_ucx());
    struct team team = fresh_world();
    exercise(team);
    CHECK(loaded_ucx());
    const char *(*version)(void) = dlsym(loaded_ucx(), "ucp_get_version_string");
    CHECK_THAT(strstr(version(), ucx_version) == version(), "this is UCX %s", version());

    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE);
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, NULL, &after);
        CHECK_THAT(after.sa_handler == before[number].sa_handler, "signal %d was taken", number);
    }

    /* A thread of the library that took this signal would end the process. */
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    sigprocmask(SIG_BLOCK, &user, NULL);
    kill(getpid(), SIGUSR1);
    CHECK(sigwaitinfo(&user, NULL) == SIGUSR1);
    close_world(team);
}

static void count_event(int type, void *event, void *count)
{
    (void)type, (void)event;
    ++*(int *)count;
}

/* As an MPI needs them for its cache of registrations. */
static void a_later_user_of_ucx_gets_memory_events(void)
{
    enum { UCM_EVENT_VM_UNMAPPED = 1 << 17 };
    static int events;
    close_world(fresh_world());
    signed char (*set)(int, int, void *, void *) = dlsym(loaded_ucx(), "ucm_set_event_handler");
    void (*unset)(int, void *, void *) = dlsym(loaded_ucx(), "ucm_unset_event_handler");
    CHECK(set(UCM_EVENT_VM_UNMAPPED, 0, count_event, &events) == 0);
    events = 0;
    CHECK(munmap(mmap(NULL, MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MiB) == 0);
    unset(UCM_EVENT_VM_UNMAPPED, count_event, &events);
    CHECK(events > 0);
}

static size_t bytes_sent_by_host(void)
{
    size_t bytes = 0;
    FILE *file = fopen("/sys/class/net/net0/statistics/tx_bytes", "r");
    CHECK(file && fscanf(file, "%zu", &bytes) == 1);
    fclose(file);
    return bytes;
}

/* What both hosts send while one rank broadcasts `bytes` to another. */
static size_t traffic(ucc_context_h context, int from, int to, size_t bytes)
{
    struct team team = pair(context, from, to);
    size_t mine = -bytes_sent_by_host(), all[4];
    world_meet();
    if (team.size) {
        case_run(team, (struct test_case){BCAST, bytes, ELEMENT(UINT8)});
        team_close(team);
    }
    world_meet();
    mine += bytes_sent_by_host();
    world_allgather(&mine, all, sizeof mine);
    return all[0] + all[2];
}

static void only_remote_peers_use_the_network_and_waste_little(void)
{
    struct team team = fresh_world();
    size_t bytes = 32 * MiB;
    size_t near = traffic(team.context, 0, 1, bytes), far = traffic(team.context, 1, 2, bytes);
    CHECK_THAT(near < 4 * KiB, "%zu bytes left the hosts", near);
    CHECK_THAT(far >= bytes && far < bytes + bytes / 50, "%zu bytes carried %zu", far, bytes);
    close_world(team);
}

static void a_rank_that_cannot_attach_goes_through_ucx(void)
{
    cannot_attach = world.rank == 1;
    log_begin();
    struct team team = fresh_world();
    CHECK(occurrences(log_end(), "no shared memory") == cannot_attach);
    cannot_attach = false;
    exercise(team);
    close_world(team);
}

static const char *log_of_failed_context(const char *devices, ucc_status_t wanted)
{
    ucc_context_config_h config;
    ucc_context_h context;
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world_oob};
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, NULL, "NET_DEVICES", devices));
    log_begin();
    CHECK_STATUS(ucc_context_create(world_lib, &params, config, &context), wanted);
    ucc_context_config_release(config);
    return log_end();
}

static void a_failure_on_one_rank_is_explained_on_all(void)
{
    const char *devices = world.rank == 3 ? "absent0" : "net0";
    const char *log = log_of_failed_context(devices, UCC_ERR_NO_RESOURCE);
    CHECK_THAT(strstr(log, "UCX is needed") && (world.rank == 3 || strstr(log, "on rank 3 (")),
               "the log was:\n%s", log);
}

static void variables_for_ucc_override_those_for_ucx(void)
{
    setenv("UCC_UCX_TLS", "cuda_copy", 1);
    log_of_failed_context("all", UCC_ERR_NO_RESOURCE);
    setenv("UCX_TLS", "cuda_copy", 1);
    setenv("UCC_UCX_TLS", "tcp", 1);
    struct team team = fresh_world();
    case_run(team, (struct test_case){ALLREDUCE, 100});
    close_world(team);
    unsetenv("UCX_TLS");
    unsetenv("UCC_UCX_TLS");
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Rank 2 makes no call at all while rank 0 tries to send it far more than the limit. */
static void an_absent_receiver_holds_little(void)
{
    struct team all = fresh_world(), team = pair(all.context, 0, 2);
    struct call *call = NULL;
    if (team.size)
        call = call_init(call_new(team, (struct test_case){BCAST, 64 * MiB, ELEMENT(UINT8)}));
    size_t before = heap_in_use();
    world_meet();
    if (world.rank == 0) {
        call_post(call);
        for (int i = 0; i < 3000; i++, usleep(50))
            turn(all.context);
    }
    world_meet();
    CHECK(heap_in_use() < before + 16 * MiB);
    if (team.size) {
        call_finish(world.rank == 0 ? call : call_post(call));
        team_close(team);
    }
    close_world(all);
}

/* Rank 0 is the first to speak, and is gone before rank 2 makes any call. */
static void a_root_may_finish_and_close_unheard(void)
{
    struct team all = fresh_world(), team = pair(all.context, 0, 2);
    log_begin();
    for (int rank = 0; rank <= 2; rank += 2) {
        if (world.rank == rank) {
            case_run(team, (struct test_case){BCAST, 16 * KiB, ELEMENT(UINT8)});
            team_close(team);
        }
        if ((world.rank == 2) == (rank == 2))
            close_world(all);
        world_meet();
    }
    const char *log = log_end();
    CHECK_THAT(!*log, "the log was:\n%s", log);
}

/* Rank 0 gives up before it has a connection, and makes no further call. */
static void a_last_word_arrives_unattended(void)
{
    struct team all = fresh_world(), team = pair(all.context, 0, 2);
    log_begin();
    for (int rank = 0; rank <= 2; rank += 2) {
        if (world.rank == rank) {
            /* Too long for the root to finish alone. */
            struct call *call = call_new(team, (struct test_case){BCAST, 4 * MiB, .root = 1});
            if (rank == 0)
                call_set_timeout(call, 0.01);
            call_post(call_init(call));
            CHECK_STATUS(wait_for(call->request, all.context), UCC_ERR_TIMED_OUT);
            call_free(call);
            team_close(team);
        }
        world_meet();
    }
    log_end();
    close_world(all);
}

/* Rank 3 closes its context; its peers had a connection to it, or none. */
static void waiting_for_a_rank_that_has_left_fails(void)
{
    struct team all = fresh_world();
    struct team known = pair(all.context, 0, 3), unknown = pair(all.context, 1, 3);
    if (known.size)
        case_run(known, (struct test_case){BARRIER});
    if (world.rank == 3)
        CHECK_OK(ucc_context_destroy(all.context));
    world_meet();
    if (world.rank < 2) {
        log_begin();
        struct team team = world.rank == 0 ? known : unknown;
        struct call *call = call_start(team, (struct test_case){BCAST, 8, .root = 1});
        ucc_status_t status = wait_for(call->request, all.context);
        CHECK(strstr(log_end(), "has died, or left") && status < 0);
        call_free(call);
    }
    /* Rank 2 is told too, and UCX would log an error if it left before it had heard. */
    if (world.rank < 2)
        CHECK_OK(ucc_context_destroy(all.context));
    world_meet_progressing(world.rank == 2 ? all.context : NULL);
    if (world.rank == 2)
        CHECK_OK(ucc_context_destroy(all.context));
}

/* Rank 0 waits for long enough to suspect rank 3, which no thread can answer for. */
static void a_stopped_rank_has_not_left(void)
{
    struct team all = fresh_world(), team = pair(all.context, 0, 3);
    pid_t pid = getpid(), pids[4];
    world_allgather(&pid, pids, sizeof pid);
    struct call *call = NULL;
    if (world.rank == 3)
        raise(SIGSTOP);
    if (team.size)
        call = call_start(team, (struct test_case){BCAST, 8, .root = 1});
    if (world.rank == 0) {
        for (time_t start = time(NULL); time(NULL) < start + 4; usleep(10))
            turn(all.context);
        CHECK_STATUS(ucc_collective_test(call->request), UCC_INPROGRESS);
        kill(pids[3], SIGCONT);
    }
    if (team.size) {
        call_finish(call);
        team_close(team);
    }
    close_world(all);
}

static void without_ucx_every_rank_says_so(void)
{
    const char *log = log_of_failed_context("all", UCC_ERR_NOT_FOUND);
    CHECK_THAT(strstr(log, "cannot load UCX") && strstr(log, "libucp.so.0"),
               "the log was:\n%s", log);
}

int main(int argc, char **argv)
{
    world_join();
    CHECK(argc == 2 && world.size == 4);
    ucx_version = argv[1];
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    if (strcmp(ucx_version, "none") == 0) {
        RUN(without_ucx_every_rank_says_so);
    } else {
        RUN(ucx_is_loaded_late_and_takes_no_signal);
        RUN(a_later_user_of_ucx_gets_memory_events);
        RUN(only_remote_peers_use_the_network_and_waste_little);
        RUN(a_rank_that_cannot_attach_goes_through_ucx);
        RUN(a_failure_on_one_rank_is_explained_on_all);
        RUN(variables_for_ucc_override_those_for_ucx);
        RUN(an_absent_receiver_holds_little);
        RUN(a_root_may_finish_and_close_unheard);
        RUN(a_last_word_arrives_unattended);
        RUN(a_stopped_rank_has_not_left);
        RUN(waiting_for_a_rank_that_has_left_fails);
    }
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
