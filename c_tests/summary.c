/* What UCC_SUMMARY prints, and when, in a job whose launcher collects nothing. */
#include <sys/wait.h>
#include <unistd.h>

#include "harness/harness.h"

enum { COUNT = 100, TIMES = 3, ROOT = 1 };

static struct team open_with(const char *setting)
{
    setenv("UCC_SUMMARY", setting, 1);
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    ucc_context_h context = context_open(lib, &world_oob, NULL);
    CHECK_OK(ucc_finalize(lib));
    unsetenv("UCC_SUMMARY");
    return team_open(context, params_by_map(map_of_all(), world.rank, NO_ID));
}

static const char *log_of_closing(struct team team)
{
    team_close(team);
    log_begin();
    CHECK_OK(ucc_context_destroy(team.context));
    return log_end();
}

struct row {
    size_t calls, failed, bytes;
    double total_ms;
};

static struct row row_of(const char *log, const char *name)
{
    char start[32];
    struct row row;
    snprintf(start, sizeof start, "\n  %s ", name);
    const char *line = strstr(log, start);
    CHECK_THAT(line && sscanf(line, "%*s %zu %zu %zu %lf", &row.calls, &row.failed, &row.bytes,
                              &row.total_ms) == 4,
               "no row for %s in:\n%s", name, log);
    return row;
}

static size_t bytes_of(const struct side *side)
{
    size_t count = 0;
    for (int i = 0; i < side->length; i++)
        count += side->blocks[i].count;
    return count * sizeof(int32_t);
}

static void every_call_and_its_longer_buffer_count(void)
{
    struct team team = open_with("all");
    size_t bytes[COLLECTIVES] = {0};
    EACH_COLLECTIVE(c)
        for (int i = 0; i < TIMES; i++) {
            struct call *call = call_start(team, (struct test_case){c, COUNT, .root = ROOT});
            size_t src = bytes_of(&call->src), dst = bytes_of(&call->dst);
            bytes[c] += src > dst ? src : dst;
            call_finish(call);
        }
    static size_t of_all[MAX_RANKS][COLLECTIVES];
    world_allgather(bytes, of_all, sizeof bytes);
    const char *log = log_of_closing(team);
    if (world.rank != 0)
        return;
    EACH_COLLECTIVE(c) {
        size_t sum = 0;
        for (int rank = 0; rank < world.size; rank++) {
            char title[32];
            snprintf(title, sizeof title, "summary of rank %d (", rank);
            CHECK_THAT(strstr(log, title), "no %s in:\n%s", title, log);
            struct row row = row_of(strstr(log, title), name_of(c));
            CHECK_THAT(row.calls == TIMES && row.failed == 0 && row.bytes == of_all[rank][c],
                       "%s moved %zu bytes on rank %d, but:\n%s", name_of(c), of_all[rank][c],
                       rank, log);
            sum += of_all[rank][c];
        }
        struct row row = row_of(log, name_of(c));
        CHECK_THAT(row.calls == (size_t)world.size * TIMES && row.bytes == sum,
                   "%s moved %zu bytes in all, but:\n%s", name_of(c), sum, log);
    }
}

static void failures_and_refusals_count_although_only_rank_0_asks(void)
{
    struct team team = open_with(world.rank == 0 ? "y" : "n");
    log_begin();
    for (int i = 0; i < TIMES; i++) {
        struct call *call = call_new(team, (struct test_case){ALLREDUCE, COUNT});
        call->args.op = UCC_OP_MAXLOC;
        CHECK_STATUS(ucc_collective_init(&call->args, &call->request, team.handle),
                     UCC_ERR_NOT_SUPPORTED);
        call->request = NULL;
        call_free(call);
    }
    if (world.rank == 0) {
        struct call *call = call_new(team, (struct test_case){.collective = BARRIER});
        call_set_timeout(call, 0.01);
        CHECK_STATUS(wait_for(call_post(call_init(call))->request, team.context), UCC_ERR_TIMED_OUT);
        call_free(call);
    }
    log_end();
    world_meet();
    const char *log = log_of_closing(team);
    if (world.rank != 0) {
        CHECK_THAT(!*log, "only rank 0 should print, but this one did:\n%s", log);
        return;
    }
    struct row barrier = row_of(log, "barrier");
    CHECK(barrier.calls == 1 && barrier.failed == 1 && barrier.total_ms >= 10);
    CHECK_THAT(strstr(log, "refused 9 x allreduce: maxloc"), "no refusal in:\n%s", log);
}

static void calls_that_come_too_fast_to_be_sent_still_count(void)
{
    enum { CALLS = 200000 };
    struct team team = open_with("y");
    struct team self = team_open(team.context, params_by_map(map_strided(world.rank, 1, 1), 0, NO_ID));
    struct call *call = call_init(call_new(self, (struct test_case){BARRIER, .how = PERSISTENT}));
    for (int i = 0; i < CALLS; i++)
        call_wait(call_post(call));
    call_free(call);
    team_close(self);
    world_meet();
    const char *log = log_of_closing(team);
    CHECK_THAT(world.rank != 0 || row_of(log, "barrier").calls == (size_t)world.size * CALLS,
               "calls are missing from:\n%s", log);
}

/* The child makes a context and never destroys it. Its own child inherits that, and is silent. */
static void exit_prints_once_what_nothing_else_did(void)
{
    log_begin();
    if (fork() == 0) {
        setenv("UCC_SUMMARY", "y", 1);
        context_open(lib_open(NULL, UCC_THREAD_SINGLE), NULL, NULL);
        if (fork() != 0)
            wait(NULL);
        exit(EXIT_SUCCESS);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    const char *log = log_end();
    CHECK_THAT(occurrences(log, "no collective was run") == 1, "not one summary in:\n%s", log);
}

int main(void)
{
    unsetenv("UCC_SUMMARY");
    world_open();
    RUN(every_call_and_its_longer_buffer_count);
    RUN(failures_and_refusals_count_although_only_rank_0_asks);
    RUN(calls_that_come_too_fast_to_be_sent_still_count);
    RUN(exit_prints_once_what_nothing_else_did);
    return world_close();
}
