#include "support.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

void supervise(void)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(prctl(PR_SET_PDEATHSIG, SIGTERM) == 0);
        return;
    }
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
        sleep_for(LONG_ABSENCE);
        kill(child, SIGCONT);
    }
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    _exit(WTERMSIG(status) == SIGKILL ? EXIT_SUCCESS : 128 + WTERMSIG(status));
}

void die(void)
{
    kill(getpid(), SIGKILL);
    FAIL("survived SIGKILL");
}

double clock_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void sleep_for(double seconds)
{
    struct timespec left = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0)
        ;
}

void doze(ucc_context_h context)
{
    for (int i = 0; context && i < 4; i++)
        CHECK_OK(ucc_context_progress(context));
    sleep_for(0.001);
}

void doze_for(ucc_context_h context, double seconds)
{
    for (double end = clock_now() + seconds; clock_now() < end;)
        doze(context);
}

ucc_status_t doze_until_ended(struct call *call)
{
    while (ucc_collective_test(call->request) == UCC_INPROGRESS)
        doze(call->team.context);
    return ucc_collective_test(call->request);
}

void allgather_dozing(const void *mine, void *all, size_t bytes, ucc_context_h context)
{
    void *request;
    ucc_status_t status;
    CHECK_OK(world_oob.allgather((void *)mine, all, bytes, world_oob.coll_info, &request));
    while ((status = world_oob.req_test(request)) == UCC_INPROGRESS)
        doze(context);
    CHECK_OK(status);
    CHECK_OK(world_oob.req_free(request));
}

void meet_dozing(ucc_context_h context)
{
    char all[MAX_RANKS];
    allgather_dozing("", all, 1, context);
}

struct team team_of_all(uint64_t id)
{
    return team_open(world.context, params_by_map(map_of_all(), world.rank, id));
}

void world_open_in(ucc_thread_mode_t mode)
{
    world_lib = lib_open(NULL, mode);
    world = team_open(context_open(world_lib, &world_oob, NULL), params_by_oob(world_oob));
}

ucc_status_t try_context(ucc_lib_h lib, const ucc_oob_coll_t *oob, ucc_context_h *context)
{
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = *oob};
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    ucc_status_t status = ucc_context_create(lib, &params, config, context);
    ucc_context_config_release(config);
    return status;
}

ucc_status_t creation_outcome(ucc_team_h team, ucc_context_h context)
{
    ucc_status_t status;
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        doze(context);
    return status;
}

struct call *tagged(struct call *call, uint16_t tag)
{
    call->args.mask |= UCC_COLL_ARGS_FIELD_TAG;
    call->args.tag = tag;
    return call;
}

void call_discard(struct call *call)
{
    call_accept(call);
    call_check_buffers(call);
    call_free(call);
}

const char *whereabouts(int rank)
{
    static char text[128];
    struct { char host[41]; int pid; } mine = {.pid = getpid()}, all[MAX_RANKS];
    gethostname(mine.host, sizeof mine.host - 1);
    world_allgather(&mine, all, sizeof mine);
    snprintf(text, sizeof text, "rank %d (%s, pid %d)", rank, all[rank].host, all[rank].pid);
    return text;
}

struct holdings holdings(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct holdings now = {heap.uordblks + heap.hblkhd};
    DIR *descriptors = opendir("/proc/self/fd");
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(descriptors && maps);
    while (readdir(descriptors))
        now.descriptors++;
    char line[1024], path[2];
    while (fgets(line, sizeof line, maps)) {
        /* Those of no file are malloc's and the threads', and the kernel merges them at will. */
        now.mappings += sscanf(line, "%*s %*s %*s %*s %*s %1[/]", path) == 1;
        now.segments += strstr(line, "/memfd:ucc") || strstr(line, "/SYSV");
    }
    closedir(descriptors);
    fclose(maps);
    return now;
}

void check_holdings(struct holdings before, size_t slack)
{
    struct holdings now = holdings();
    CHECK_THAT(now.descriptors <= before.descriptors && now.mappings <= before.mappings &&
                   now.heap <= before.heap + slack,
               "descriptors went from %zu to %zu, mappings from %zu to %zu, heap from %zu to %zu",
               before.descriptors, now.descriptors, before.mappings, now.mappings, before.heap,
               now.heap);
}
