/* Ranks get stuck in many ways, and the first asks `ucc_info --job` why. The argument names a story. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../harness/examine.h"
#include "support.h"

#define OUTSIDE "(asleep|running) outside any collective"
#define RECORD "flight-record-of-ucc"
enum { NOBODY = 65534 };

static const struct test_case SUM = {ALLREDUCE, 2};
static pid_t pids[MAX_RANKS];

static void poll_world(void)
{
    doze(world.context);
}

/* Rank 0 asks about its own job, while the others go on to the meeting. */
#define EXPECT(...) (world.rank ? NULL : EXAMINE(text("%d", getpid()), poll_world, __VA_ARGS__))

static const char *named(int rank)
{
    return text("rank %d \\([^,]*, pid %d\\)", rank, pids[rank]);
}

static struct call *start_if(bool now, struct team team, struct test_case is)
{
    return now ? call_start(team, is) : NULL;
}

/* Makes up for a call that this rank has kept back. */
static struct call *start_late(struct call *call, struct team team, struct test_case is)
{
    return call ? call : call_start(team, is);
}

static struct team pair_of(int first, int second, uint64_t id)
{
    ucc_team_params_t params =
        params_by_map(map_strided(first, second - first, 2), world.rank == second, id);
    bool is_member = world.rank == first || world.rank == second;
    return is_member ? team_open(world.context, params) : (struct team){0};
}

static void a_late_rank_is_named(void)
{
    for (int call = 1; call < 811; call++)
        case_run(world, SUM);
    case_run(world, (struct test_case){BCAST, 1});
    struct call *call = start_if(world.rank != 3, world, SUM);
    EXPECT("^examined_ours: a job of 4, with ranks 0-3 here on host0$",
           "^  ranks 0-2 \\(pids .*\\): in allreduce 812 \\[8 bytes, int32, sum\\], for [0-9.]+ s$",
           "^      before: bcast 811, allreduce 810, allreduce 809, allreduce 808$",
           text("^Conclusion:\n  ranks 0-2 wait in allreduce 812 for %s, which is " OUTSIDE
                "\nstatus 0",
                named(3)));
    if (world.rank == 0)
        EXAMINE(text("%d --all", pids[2]), poll_world, text("allreduce 812 .* waits for %s$", named(3)),
                "^      bcast 811 \\[4 bytes, root 0\\]$", "^      allreduce 750 ");
    meet_dozing(world.context);
    call_finish(start_late(call, world, SUM));
}

/* 0 waits for 1 in an active set, 1 for 3 in a team where that is rank 0, and 3 for 2. */
static void a_chain_is_followed(void)
{
    struct team odd = pair_of(3, 1, 7), last = pair_of(2, 3, 8);
    struct call *message = tagged(call_new(world, (struct test_case){BCAST, 3, .root = 1}), 5);
    message->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    message->args.active_set = (__typeof__(message->args.active_set)){0, 1, 2};
    if (world.rank == 0)
        call_post(call_init(message));
    struct call *sum = start_if(world.rank == 1, odd, SUM);
    struct call *bcast = start_if(world.rank == 3, last, (struct test_case){BCAST, 1});
    EXPECT(text("^Conclusion:\n"
                "  rank 0 waits in the message from rank 1 to 0 with tag 5 for %s, which is still in "
                "allreduce 1 of team 7 \\(ranks 3,1\\)\n"
                "  rank 1 waits in allreduce 1 of team 7 .* for %s, which is still in bcast 1 of .*\n"
                "  rank 3 waits in bcast 1 of team 8 \\(ranks 2-3\\) for %s, which is " OUTSIDE "\nstatus",
                named(1), named(3), named(2)));
    meet_dozing(world.context);
    if (last.handle)
        call_finish(start_late(bcast, last, (struct test_case){BCAST, 1})), team_close(last);
    if (odd.handle)
        call_finish(start_late(sum, odd, SUM)), team_close(odd);
    if (world.rank < 2)
        call_finish(world.rank ? call_post(call_init(message)) : message);
}

static void a_cycle_is_found(void)
{
    struct team teams[] = {team_of_all(1), team_of_all(2)};
    struct team first = teams[world.rank == 2], second = teams[world.rank != 2];
    struct call *call = call_start(first, SUM);
    EXPECT(text("ranks 0-1,3 wait in allreduce 1 of team 1 for %s, which is still in allreduce 1 of "
                "team 2$",
                named(2)),
           "rank 2 waits in allreduce 1 of team 2 for rank.* still in allreduce 1 of team 1$",
           "^  ranks .*2.* wait for each other in a cycle");
    meet_dozing(world.context);
    case_run(second, SUM);
    call_finish(call);
    EACH(team, teams)
        team_close(*team);
}

/* Each waits for the other as root, so no message shows the library what is wrong. */
static void a_disagreement_is_found(void)
{
    struct team pair = pair_of(0, 1, 9);
    struct call *call = NULL;
    if (pair.handle) {
        call = call_new(pair, (struct test_case){BCAST, 1, .root = !world.rank});
        call_post(call_init(call));
    }
    EXPECT("^Conclusion:\n  ranks disagree on call 1 of team 9 \\(ranks 0-1\\): rank 0 called "
           "bcast\\(4 bytes, root 1\\); rank 1 called bcast\\(4 bytes, root 0\\)\nstatus");
    meet_dozing(world.context);
}

/* There are more of them than the ring holds. */
static void many_calls_make_one_line(void)
{
    struct team team = team_of_all(3);
    struct call *calls[100];
    EACH(call, calls)
        *call = start_if(world.rank != 3, team, SUM);
    EXPECT(text("^Conclusion:\n  ranks 0-2 wait in allreduce 1 of team 3 and 99 more calls for %s, "
                "which is " OUTSIDE "\nstatus",
                named(3)));
    meet_dozing(world.context);
    EACH(call, calls)
        call_finish(start_late(*call, team, SUM));
    team_close(team);
}

static void a_failure_is_remembered(void)
{
    struct team team = team_of_all(4);
    if (world.rank == 0) {
        struct call *call = call_new(team, SUM);
        call_set_timeout(call, 0.01);
        CHECK_STATUS(doze_until_ended(call_post(call_init(call))), UCC_ERR_TIMED_OUT);
        call_discard(call);
        EXAMINE(text("%d --all", getpid()), NULL, "allreduce 1 of team 4 .* failed: timed out after",
                "^Conclusion:\n  no rank here is in a collective");
    }
    meet_dozing(world.context);
    team_close(team);
}

/* Ranks 1 and 2 have posted a call that takes several rounds. */
static void ranks_that_do_nothing_are_named(void)
{
    struct team team = team_of_all(5);
    struct call *call = call_new(team, (struct test_case){ALLREDUCE, 300001, .how = PERSISTENT});
    call_wait(call_post(call_init(call)));
    call_check(call);
    call_refill(call, 1);
    meet_dozing(world.context);
    if (world.rank == 1 || world.rank == 2)
        call_post(call);
    meet_dozing(NULL);
    if (world.rank == 0 || world.rank == 3)
        call_post(call);
    if (world.rank == 0)
        CHECK(kill(pids[2], SIGSTOP) == 0);
    EXPECT("ranks 0,3 wait in allreduce 1 \\(run 2\\) of team 5 for",
           text("%s,? (which )?is in (that|a) call without calling progress", named(1)),
           text("%s,? (which )?is stopped", named(2)));
    if (world.rank == 0)
        CHECK(kill(pids[2], SIGCONT) == 0);
    meet_dozing(world.rank == 1 || world.rank == 2 ? NULL : world.context);
    call_finish(call);
    team_close(team);
}

/* Nobody has polled, so there are only the teams to go by. Rank 3's child still has its record. */
static void a_rank_that_is_gone_is_named(void)
{
    start_if(world.rank == 1, world, SUM);
    meet_dozing(NULL);
    if (world.rank == 3 && fork() != 0)
        _exit(EXIT_SUCCESS);
    if (world.rank == 0) {
        CHECK(kill(pids[1], SIGSTOP) == 0);
        EXAMINE(text("%d", getpid()), NULL, "a job of 4, with ranks 0-2 here",
                "^  rank 1 .*: stopped in allreduce 1 ",
                text("rank 1 waits in allreduce 1 for ranks 0,2 .*; for %s, which is gone", named(3)));
        CHECK(kill(pids[1], SIGCONT) == 0);
    }
    while (world.rank != 0 && kill(pids[0], 0) == 0)
        sleep_for(0.01);
    _exit(EXIT_SUCCESS);
}

/* A child of rank 0 is a job of one, with an odd name. Its parent's record is none of its own. */
static void each_job_is_shown(void)
{
    if (world.rank == 0) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(prctl(PR_SET_NAME, "a\nb\033[2J\xff") == 0 && unsetenv("UCC_RUN_RANK") == 0);
            context_open(lib_open(NULL, UCC_THREAD_SINGLE), NULL, NULL);
            pause();
        }
        const char *ours = "^examined_ours: a job of 4, with ranks 0-3 here";
        const char *other = "^a.*b\\\\u\\{1b\\}\\[2J.*: a job of 1, with rank 0 here";
        EXAMINE("", NULL, ours, other);
        CHECK(!strstr(EXAMINE(text("%d", child), NULL, other), "job of 4"));
        CHECK(!strstr(EXAMINE(text("%d", pids[1]), NULL, ours), "job of 1"));
        EXAMINE("4000000", NULL, "no process of this user under pid 4000000", "^status 1");
        CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    }
    meet_dozing(NULL);
}

static void another_user_gets_nothing(void)
{
    int status = 0;
    pid_t child = world.rank == 0 ? fork() : -1;
    if (child == 0) {
        /* That user may have no way to the program but this. */
        setenv("UCC_TEST_INFO", text("/proc/self/fd/%d", open(getenv("UCC_TEST_INFO"), O_RDONLY)), 1);
        if (syscall(SYS_setgroups, 0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
            _exit(EXIT_SKIPPED);
        EXAMINE("", NULL, "^ucc_info: no process of this user on this host .*\nstatus 1");
        _exit(EXIT_SUCCESS);
    }
    CHECK(world.rank != 0 || (waitpid(child, &status, 0) == child && WIFEXITED(status)));
    SKIP_IF(world_any(WEXITSTATUS(status) == EXIT_SKIPPED), "only root can become another user");
    CHECK(status == 0);
}

static void a_slow_job_is_not_called_stuck(void)
{
    struct call *call = call_new(world, (struct test_case){BCAST, 1, .how = PERSISTENT});
    int *goes_on = call_init(call)->args.src.info.buffer;
    pid_t child = world.rank == 0 ? fork() : -1;
    if (child == 0) {
        EXAMINE(text("%d", getppid()), NULL, "ranks 0-3 .*: making calls$",
                text("^Conclusion:\n  the job is moving.*\n  ranks 1-3 spent .* waiting for %s", named(0)));
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    do {
        sleep_for(world.rank == 0 ? 0.05 : 0);
        *goes_on = world.rank != 0 || waitpid(child, &status, WNOHANG) == 0;
        CHECK_OK(doze_until_ended(call_post(call)));
    } while (*goes_on);
    CHECK(status == 0);
    call_free(call);
}

static void a_late_context_is_seen(void)
{
    EXPECT("ranks 1-3 \\(.*\\) are creating a context, which waits for all ranks");
    CHECK_OK(ucc_context_destroy(context_open(world_lib, &world_oob, NULL)));
}

static int own_record(void)
{
    for (int fd = 0; fd < 1024; fd++) {
        char target[64] = "";
        if (readlink(text("/proc/self/fd/%d", fd), target, sizeof target - 1) > 0 && strstr(target, RECORD))
            return fd;
    }
    FAIL("there is no record");
}

/* Rank 1 fills its record with noise, and rank 2 has an empty file of the same name. Both go on. */
static void damage_is_reported(void)
{
    uint64_t noise[4096];
    for (size_t at = 0; at < LENGTH(noise); at++)
        noise[at] = mix(at, 1);
    CHECK(world.rank != 1 || pwrite(own_record(), noise, sizeof noise, 0) == sizeof noise);
    CHECK(world.rank != 2 || memfd_create(RECORD, 0) >= 0);
    case_run(world, SUM);
    if (world.rank == 0)
        EXAMINE("", NULL, "a job of 4, with ranks 0,3 here", "^Unreadable.*: the record of pids");
    meet_dozing(NULL);
}

/* Rank 1 is on this host, and rank 2 on another. The test's hosts share /proc, so both hide. */
static void the_next_host_is_named(void)
{
    CHECK(world.rank == 0 || dup2(STDIN_FILENO, own_record()) >= 0);
    struct team near = pair_of(0, 1, 1), far = pair_of(0, 2, 2);
    struct call *sums[] = {start_if(world.rank == 0, near, SUM), start_if(world.rank == 0, far, SUM)};
    EXPECT("a job of 3, with rank 0 here on host0", text("for %s, which is out of sight", named(1)),
           text("for %s, which is on another host", named(2)),
           text("^  ask next on host1: ucc_info --job %d$", pids[2]));
    meet_dozing(world.context);
    if (near.handle)
        call_finish(start_late(sums[0], near, SUM)), team_close(near);
    if (far.handle)
        call_finish(start_late(sums[1], far, SUM)), team_close(far);
}

/* Contexts have no OOB, and the team has a domain of its own. */
static void a_team_ties_its_contexts(void)
{
    struct team team = team_open(context_open(world_lib, NULL, NULL), params_by_oob(world_oob));
    struct call *call = start_if(world.rank != 1, team, SUM);
    world.context = team.context;
    EXPECT(text("ranks 0,2-3 wait in allreduce 1 for %s, which is " OUTSIDE, named(1)));
    meet_dozing(team.context);
    call_finish(start_late(call, team, SUM));
}

/* Each rank is in a state of its own: it waits for the next. */
static void a_long_chain_is_told_briefly(void)
{
    int last = world.size - 1;
    struct team next = world.rank < last ? pair_of(world.rank, world.rank + 1, 1) : (struct team){0};
    struct call *call = start_if(next.handle, next, SUM);
    if (world.rank == 0) {
        const char *report = EXPECT(text("rank %d waits in .* for %s, which is " OUTSIDE "\nstatus",
                                         last - 1, named(last)),
                                    text("^  rank %d .*: " OUTSIDE, last), "further waits of ranks 0-");
        CHECK(occurrences(report, "\n") <= 30);
    }
    /* So many ranks must poll more seldom than at other meetings. */
    void *meeting;
    char all[MAX_RANKS];
    CHECK_OK(world_oob.allgather("", all, 1, world_oob.coll_info, &meeting));
    for (; world_oob.req_test(meeting) == UCC_INPROGRESS; sleep_for(0.05))
        doze(world.context);
    CHECK_OK(world_oob.req_free(meeting));
    if (world.rank > 0)
        case_run(pair_of(world.rank - 1, world.rank, 1), SUM);
    if (call)
        call_finish(call);
}

int main(int argc, char **argv)
{
    world_join();
    pid_t pid = getpid();
    allgather_dozing(&pid, pids, sizeof pid, NULL);
    if (ASKED("no_oob")) {
        world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
        RUN(a_team_ties_its_contexts);
        return EXIT_SUCCESS;
    }
    world_open_in(UCC_THREAD_SINGLE);
    if (ASKED("waits")) {
        RUN(a_late_rank_is_named);
        RUN(a_chain_is_followed);
        RUN(a_cycle_is_found);
        RUN(many_calls_make_one_line);
        RUN(ranks_that_do_nothing_are_named);
        RUN(a_disagreement_is_found);
    } else if (ASKED("jobs")) {
        RUN(a_slow_job_is_not_called_stuck);
        RUN(a_failure_is_remembered);
        RUN(each_job_is_shown);
        RUN(a_late_context_is_seen);
        RUN(damage_is_reported);
    } else if (ASKED("user")) {
        RUN(another_user_gets_nothing);
    } else if (ASKED("gone")) {
        RUN(a_rank_that_is_gone_is_named);
    } else if (ASKED("hosts")) {
        RUN(the_next_host_is_named);
    } else if (ASKED("large")) {
        RUN(a_long_chain_is_told_briefly);
    }
    return world_close();
}
