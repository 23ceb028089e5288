/* The last rank dies, or only seems to. One story per run, named by the argument. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>

#include "support.h"

static int victim;
static char obituary[160];
/* When the victim set out to die, until this rank has been told. */
static double time_of_death;

/* For the documentation. A bound would fail on a busy machine. */
static void report_delay(void)
{
    if (time_of_death)
        printf("rank %d was told after %.2f s\n", world.rank, clock_now() - time_of_death);
    time_of_death = 0;
}

static void check_told(ucc_status_t status)
{
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    CHECK_LOG(log, obituary);
    report_delay();
}

static void expect_failure(struct call *call)
{
    log_begin();
    check_told(doze_until_ended(call_post(call_init(call))));
    call_discard(call);
}

/* The victim has sent its first packets, and has many more to send and to take. The latency hint
 * keeps its progress thread from doing that. */
static void during(void)
{
    struct call *call = call_new(world, (struct test_case){ALLREDUCE, 2000001, .how = LIKE_MPI});
    if (world.rank == victim) {
        call_post(call_init(call));
        meet_dozing(NULL);
        sleep_for(0.2);
        die();
    }
    meet_dozing(NULL);
    time_of_death = clock_now() + 0.2;
    /* Or the victim's progress thread would finish the call while it sleeps. */
    if (world.rank == 0)
        sleep_for(0.6);
    expect_failure(call);
}

static void between(void)
{
    static const enum collective needing_all[] = {BARRIER, ALLGATHER, ALLTOALL, REDUCE_SCATTER};
    if (world.rank == victim)
        die();
    EACH(c, needing_all) {
        /* Each on a team of its own: one failure dooms a whole team. */
        struct team team = team_of_all(*c);
        expect_failure(call_new(team, (struct test_case){*c, *c == ALLTOALL ? 50001 : 3}));
        team_close(team);
    }
    expect_failure(call_new(world, (struct test_case){BCAST, 3, .root = victim}));
}

/* Only rank 0 waits for the victim. The others wait for a call that rank 0 never makes. */
static void indirect(void)
{
    if (world.rank == victim)
        die();
    if (world.rank == 0)
        expect_failure(tagged(call_new(world, (struct test_case){BCAST, 3, .root = victim}), 1));
    else
        expect_failure(tagged(call_new(world, (struct test_case){BCAST, 3, .root = 0}), 2));
}

/* The others wait for rank 0 on a second team, which it never uses. */
static void on_another_team(void)
{
    struct team second = team_of_all(7);
    if (world.rank == victim)
        die();
    struct test_case bcast = {BCAST, 3, .root = world.rank ? 0 : victim};
    expect_failure(call_new(world.rank ? second : world, bcast));
    team_close(second);
}

static struct call *message_from_0(struct team team)
{
    struct call *call = call_new(team, (struct test_case){BCAST, 3});
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start = 0;
    call->args.active_set.stride = 1;
    call->args.active_set.size = victim;
    return call;
}

/* A set of the living goes on working, until its root destroys the team. */
static void in_an_active_set(void)
{
    struct team team = team_of_all(7);
    if (world.rank == victim)
        die();
    expect_failure(call_new(team, (struct test_case){BARRIER}));
    if (world.rank == 0)
        sleep_for(0.6);
    call_finish(call_post(call_init(message_from_0(team))));
    if (world.rank != 0) {
        struct call *call = message_from_0(team);
        log_begin();
        CHECK_STATUS(doze_until_ended(call_post(call_init(call))), UCC_ERR_IO_ERROR);
        const char *log = log_end();
        CHECK_LOG(log, "has destroyed the team");
        call_discard(call);
    }
    team_close(team);
}

static void with_rare_polls(void)
{
    pid_t pid = getpid(), pids[MAX_RANKS];
    world_allgather(&pid, pids, sizeof pid);
    if (world.rank == victim)
        die();
    while (kill(pids[victim], 0) == 0)
        sleep_for(0.01);
    struct call *call = call_start(world, (struct test_case){BCAST, 3, .root = victim});
    log_begin();
    CHECK_OK(ucc_context_progress(world.context));
    sleep_for(LONG_ABSENCE);
    CHECK_OK(ucc_context_progress(world.context));
    check_told(ucc_collective_test(call->request));
    call_discard(call);
}

static void in_team_creation_by_oob(void)
{
    if (world.rank == victim)
        die();
    log_begin();
    struct team team = team_post(world.context, params_by_oob(world_oob));
    ucc_status_t status = creation_outcome(team.handle, world.context);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    CHECK_LOG(log, "the OOB's req_test returned");
    report_delay();
    team_close(team);
}

static void in_team_creation_from_parent(void)
{
    ucc_team_h team;
    if (world.rank == victim)
        die();
    log_begin();
    CHECK_OK(ucc_team_create_from_parent(world.rank, 1, world.handle, &team));
    check_told(creation_outcome(team, world.context));
    CHECK_OK(ucc_team_destroy(team));
}

/* Whoever destroyed its context without this might be taken for the victim. */
static void meet_the_living(void)
{
    struct team living =
        team_open(world.context, params_by_map(map_strided(0, 1, victim), world.rank, 1));
    call_finish(call_start(living, (struct test_case){BARRIER}));
    team_close(living);
}

static int exchanges, fatal_exchange;

static ucc_status_t free_or_die(void *request)
{
    time_of_death = clock_now();
    if (++exchanges == fatal_exchange && world.rank == victim)
        die();
    return world_oob.req_free(request);
}

/* The victim gets no further than the last exchange, so that for the others creation succeeds. */
static void at_the_end_of_team_creation(void)
{
    ucc_oob_coll_t oob = world_oob;
    oob.req_free = free_or_die;
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    team_close(team_open(context, params_by_oob(oob)));
    fatal_exchange = 2 * exchanges;
    struct team team = team_open(context, params_by_oob(oob));
    expect_failure(call_new(team, (struct test_case){BARRIER}));
    team_close(team);
    meet_the_living();
    CHECK_OK(ucc_context_destroy(context));
}

/* Each child lasts until the launcher ends the job's orphans. */
static char *const sleeper[] = {"sleep", "1000", NULL};

static void outlived_by_a_fork(void)
{
    if (world.rank == victim) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child > 0)
            die();
        signal(SIGTERM, SIG_DFL);
        pause();
    }
    expect_failure(call_new(world, (struct test_case){ALLREDUCE, 3}));
}

static void outlived_by_an_exec(void)
{
    if (world.rank == victim) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child > 0)
            die();
        CHECK(execvp(sleeper[0], sleeper) == 0);
    }
    expect_failure(call_new(world, (struct test_case){ALLREDUCE, 3}));
}

/* As with system and popen, no fork handler runs. */
static void spawn_and_die(void)
{
    CHECK(posix_spawnp(NULL, sleeper[0], NULL, NULL, sleeper, environ) == 0);
    die();
}

static void outlived_by_a_spawn(void)
{
    if (world.rank == victim)
        spawn_and_die();
    expect_failure(call_new(world, (struct test_case){ALLREDUCE, 3}));
}

/* The child gets the connections as if UCX's thread had accepted them a moment before. */
static void outlived_by_a_hasty_spawn(void)
{
    if (world.rank == victim) {
        for (int fd = 0; fd < 256; fd++) {
            struct sockaddr_storage peer;
            if (getpeername(fd, (void *)&peer, &(socklen_t){sizeof peer}) == 0 &&
                peer.ss_family != AF_UNIX)
                CHECK(fcntl(fd, F_SETFD, 0) == 0);
        }
        spawn_and_die();
    }
    expect_failure(call_new(world, (struct test_case){ALLREDUCE, 3}));
}

/* In a new context, the victim is dead before anybody connects to it. */
static void outlived_unheard(void)
{
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 0));
    /* By then all have probed its host. Ports that were never seen open might be a firewall's. */
    meet_dozing(NULL);
    time_of_death = clock_now();
    if (world.rank == victim)
        spawn_and_die();
    sleep_for(0.2);
    expect_failure(call_new(team, (struct test_case){BCAST, 3, .root = victim}));
    meet_the_living();
    CHECK_OK(ucc_context_destroy(context));
}

static void expect_success(struct call *call)
{
    log_begin();
    doze_until_ended(call_post(call_init(call)));
    const char *log = log_end();
    CHECK_THAT(!*log, "nothing is wrong, but the log says:\n%s", log);
    call_finish(call);
}

static void stopped(void)
{
    if (world.rank == victim)
        raise(SIGSTOP);
    expect_success(call_new(world, (struct test_case){ALLREDUCE, 100001}));
    exercise(world);
}

/* The victim does its part and exits, while its root still waits long for another rank. */
static void finished_and_left(void)
{
    if (world.rank == 1)
        sleep_for(LONG_ABSENCE);
    expect_success(call_new(world, (struct test_case){GATHER, 3}));
    if (world.rank == victim)
        exit(EXIT_SUCCESS);
}

/* For a script that then looks for what is left behind. */
static void everybody(void)
{
    meet_dozing(world.context);
    die();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*tell)(void);
    } stories[] = {
        {"during", during},
        {"between", between},
        {"indirect", indirect},
        {"other_team", on_another_team},
        {"active_set", in_an_active_set},
        {"rare_polls", with_rare_polls},
        {"oob", in_team_creation_by_oob},
        {"from_parent", in_team_creation_from_parent},
        {"last_exchange", at_the_end_of_team_creation},
        {"fork", outlived_by_a_fork},
        {"exec", outlived_by_an_exec},
        {"spawn", outlived_by_a_spawn},
        {"hasty_spawn", outlived_by_a_hasty_spawn},
        {"unheard", outlived_unheard},
        {"stopped", stopped},
        {"left", finished_and_left},
        {"everybody", everybody},
    };
    supervise();
    world_open();
    victim = world.size - 1;
    snprintf(obituary, sizeof obituary, "%s has died", whereabouts(victim));
    case_run(world, (struct test_case){ALLTOALL, 3});
    meet_dozing(world.context);

    EACH(story, stories) {
        if (!ASKED(story->name))
            continue;
        doing_test(story->name);
        time_of_death = clock_now();
        story->tell();
        if (world.rank != victim) {
            doing_test("the team of the living");
            ucc_ep_map_t map = map_strided(0, 1, victim);
            struct team living = team_open(world.context, params_by_map(map, world.rank, 0));
            expect_success(call_new(living, (struct test_case){BARRIER}));
            exercise(living);
            team_close(living);
        }
        return world_close();
    }
    FAIL("name a story");
}
