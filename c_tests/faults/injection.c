/* Faults at random points of random calls, on several teams and active sets. Run on hosts.
 *   ../hosts/network 3 ucc_run -n 4 ../hosts/enter 0012 env UCC_HOST_TIMEOUT=2 injection [SEED [ROUNDS]]
 * Each round has one fault. Every call must end, those that the fault does not touch must succeed,
 * every result that says OK must be right, every failure must be logged as what it is, and a new team
 * must work afterwards. The last round kills a rank. The seed decides all but the scheduling. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "support.h"

#define ICMP_RATION "/proc/sys/net/ipv4/icmp_ratelimit"

enum { TEAMS = 3, CALLS = 10, PATIENCE_SECONDS = 90 };
enum fault { STOP, RESET, FIREWALL, CUT, NO_DESCRIPTORS, KILL };

static const struct {
    const char *name;
    /* What a failure may be put down to. */
    const char *reasons[2];
} faults[] = {
    [STOP] = {"a stop"},
    [RESET] = {"a reset", {"was reset", "are rejected"}},
    [FIREWALL] = {"a firewall", {"are rejected"}},
    [CUT] = {"a cut", {"is cut off", "was reset"}},
    [NO_DESCRIPTORS] = {"no descriptors", {"has no file descriptors left"}},
    [KILL] = {"a kill", {"has died"}},
};

/* Ranks meet in shared memory, which no fault touches. */
static struct board {
    atomic_int meetings[MAX_RANKS], failures;
    char hosts[MAX_RANKS][64];
} *board;

/* All ranks draw alike, whether or not the result concerns them. */
static uint64_t dice;
static enum fault fault;
static int victim, dead = -1;
static ucc_context_h context;
static struct rlimit usual_limit;

static uint64_t below(uint64_t bound)
{
    return (dice = mix(dice, 1)) % bound;
}

static void open_board(void)
{
    char paths[MAX_RANKS][32], mine[32];
    int file = memfd_create("board", MFD_CLOEXEC);
    CHECK(ftruncate(file, sizeof *board) == 0);
    snprintf(mine, sizeof mine, "/proc/%d/fd/%d", getpid(), file);
    world_allgather(mine, paths, sizeof mine);
    file = open(paths[0], O_RDWR | O_CLOEXEC);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(board != MAP_FAILED);
    gethostname(board->hosts[world.rank], sizeof *board->hosts - 1);
    world_meet();
}

static void meet(void)
{
    int count = ++board->meetings[world.rank];
    for (int rank = 0; rank < world.size; rank++)
        while (rank != dead && board->meetings[rank] < count)
            doze(context);
}

static bool is_with_victim(int rank)
{
    return strcmp(board->hosts[rank], board->hosts[victim]) == 0;
}

static void shell(const char *line)
{
    CHECK_THAT(system(line) == 0, "this failed: %s", line);
}

/* `way` is "in" or "out". */
static void filter(const char *way, const char *rule)
{
    char line[300];
    snprintf(line, sizeof line,
             "nft 'table inet t { chain %s { type filter hook %sput priority 0; %cifname net0 %s; }; }'",
             way, way, way[0], rule);
    shell(line);
}

#define NEW_CONNECTION "tcp flags & (syn | ack) == syn "

static void strike(bool is_variant, bool must_bite)
{
    switch (fault) {
    case STOP:
        raise(SIGSTOP);
        break;
    case RESET:
        filter("in", "meta l4proto tcp reject with tcp reset");
        shell("(sleep 0.3; nft flush ruleset) &");
        break;
    case FIREWALL:
        /* On its usual ration of ICMP errors, a host may seem silent for a short timeout. */
        shell("echo 0 >" ICMP_RATION);
        filter("in", is_variant ? NEW_CONNECTION "reject" : NEW_CONNECTION "reject with tcp reset");
        /* A connection that is made from behind the firewall may serve both ways. */
        if (must_bite)
            filter("out", NEW_CONNECTION "reject with tcp reset");
        break;
    case CUT:
        is_variant ? shell("ip link set net0 down") : filter("in", "drop");
        break;
    case NO_DESCRIPTORS:
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual_limit.rlim_max}) == 0);
        break;
    case KILL:
        die();
    }
}

static void cure(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
    if (fault == RESET)
        shell("while nft list tables | grep -q inet; do sleep 0.05; done");
    if (fault == FIREWALL || fault == CUT)
        shell("nft flush ruleset && ip link set net0 up && echo 1000 >" ICMP_RATION);
}

/* Ranks of the world, in a team's order. A rank that is left out has no handle. */
struct party {
    struct team team;
    int members[MAX_RANKS];
};

static struct party party_of(int size)
{
    struct party party = {.team.size = size};
    for (int rank = 0, count = 0; rank < world.size; rank++) {
        if (rank == dead)
            continue;
        int place = below(++count);
        party.members[count - 1] = party.members[place];
        party.members[place] = rank;
    }
    ucc_ep_map_t map = {UCC_EP_MAP_ARRAY, size, .array = {party.members, sizeof(int)}};
    for (int rank = 0; rank < size; rank++)
        if (party.members[rank] == world.rank)
            party.team = team_open(context, params_by_map(map, rank, NO_ID));
    return party;
}

struct trial {
    /* NULL if this rank takes no part. */
    struct call *call;
    bool may_fail;
};

static bool touches(const int *members, int size)
{
    int hit = 0;
    for (int i = 0; i < size; i++)
        hit += fault >= NO_DESCRIPTORS ? members[i] == victim : is_with_victim(members[i]);
    return fault != STOP && hit > 0 && (fault == KILL || hit < size);
}

static struct trial trial_of(struct party *party, struct test_case is)
{
    struct trial trial = {.may_fail = touches(party->members, party->team.size)};
    is.seed = below(UINT32_MAX);
    trial.call = party->team.handle ? call_new(party->team, is) : NULL;
    return trial;
}

static struct trial random_trial(struct party *party, int number)
{
    static const size_t counts[] = {1, 40, 3000, 70000, 600000};
    int size = party->team.size, first = below(size - 1), set = 2 + below(size - first - 1);
    struct test_case is = {below(COLLECTIVES), counts[below(LENGTH(counts))], .root = below(size)};
    if (below(3))
        return trial_of(party, is);
    is = (struct test_case){BCAST, is.count, .root = first + below(set), .seed = below(UINT32_MAX)};
    struct trial trial = {.may_fail = touches(party->members + first, set)};
    if (party->team.handle && party->team.rank >= first && party->team.rank < first + set) {
        trial.call = tagged(call_new(party->team, is), number);
        trial.call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
        trial.call->args.active_set.start = first;
        trial.call->args.active_set.stride = 1;
        trial.call->args.active_set.size = set;
    }
    return trial;
}

static bool has_succeeded(struct trial *trial)
{
    ucc_status_t status = doze_until_ended(trial->call);
    if (status == UCC_OK) {
        call_finish(trial->call);
        return true;
    }
    CHECK_THAT(trial->may_fail, "a call that the fault does not touch gave %d", status);
    CHECK_STATUS(status, fault == NO_DESCRIPTORS ? UCC_ERR_NO_RESOURCE : UCC_ERR_IO_ERROR);
    call_discard(trial->call);
    return false;
}

static void check_log(const char *log, int failures, const char *victims_name)
{
    int lines = 0;
    CHECK_THAT(fault == KILL || !strstr(log, "has died"), "nobody has died:\n%s", log);
    for (const char *at = log; (at = strstr(at, " of team ")); at++, lines++) {
        at = strstr(at, "failed: ");
        CHECK_THAT(at, "the log says:\n%s", log);
        char *line = strndup(at, strcspn(at, "\n"));
        bool is_explained = false;
        EACH(reason, faults[fault].reasons)
            is_explained |= *reason && strstr(line, *reason);
        const char *name = fault >= NO_DESCRIPTORS ? victims_name : board->hosts[victim];
        CHECK_THAT(is_explained && strstr(line, name), "that was not %s:\n%s", name, log);
        free(line);
    }
    CHECK_THAT(lines == failures, "%d calls have failed, but the log says:\n%s", failures, log);
}

/* In a new context the fault meets the first contact. */
static void renew_context(void)
{
    if (context)
        CHECK_OK(ucc_context_destroy(context));
    context = context_open(world_lib, &world_oob, NULL);
}

/* Amid a connection's set-up, UCX may crash if it runs out of descriptors, and 1.13 also if the peer
 * dies or resets it. */
static bool may_meet_first_contact(void)
{
    void *ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    const char *(*version)(void) = dlsym(ucx, "ucp_get_version_string");
    return fault < NO_DESCRIPTORS && (fault != RESET || strncmp(version(), "1.13.", 5) != 0);
}

static void play_round(bool is_plain)
{
    bool must_bite = is_plain && (fault == FIREWALL || fault == CUT || fault == NO_DESCRIPTORS);
    if ((below(2) && may_meet_first_contact()) || (must_bite && fault != CUT))
        renew_context();
    victim = below(world.size);
    char victims_name[128];
    snprintf(victims_name, sizeof victims_name, fault == KILL ? "%s has" : "%s", whereabouts(victim));
    struct party parties[TEAMS];
    struct trial trials[CALLS + 1];
    EACH(party, parties)
        *party = party_of(party == parties ? world.size : 2 + (int)below(world.size - 1));
    for (int i = 0; i < CALLS; i++)
        trials[i] = random_trial(&parties[below(TEAMS)], i);
    /* It comes after the fault, and needs every pair. */
    trials[CALLS] = trial_of(parties, (struct test_case){ALLTOALL, 5});
    int moment = below(CALLS + 1) * !must_bite, polls = below(4);
    bool is_variant = below(2), has_last_succeeded = false;
    board->failures = 0;
    log_begin();
    meet();

    dead = fault == KILL ? victim : -1;
    for (int i = 0; i <= CALLS; i++) {
        if (i == moment && world.rank == victim)
            strike(is_variant, must_bite);
        if (moment == 0 && i == 0)
            meet();
        if (trials[i].call)
            call_post(call_init(trials[i].call));
        for (int poll = 0; poll < polls; poll++)
            doze(context);
    }
    int failures = 0;
    EACH(trial, trials)
        if (trial->call)
            failures += !(has_last_succeeded = has_succeeded(trial));
    CHECK(!has_last_succeeded || fault != KILL);
    board->failures += failures;
    meet();
    CHECK(board->failures > 0 || !must_bite);
    if (world.rank == victim)
        cure();
    EACH(party, parties)
        if (party->team.handle)
            team_close(party->team);
    meet();

    struct party living = party_of(world.size - (dead >= 0));
    for (size_t count = 5; count < MiB; count *= 120000) {
        struct trial after = trial_of(&living, (struct test_case){ALLTOALL, count});
        after.may_fail = false;
        call_post(call_init(after.call));
        has_succeeded(&after);
    }
    team_close(living.team);
    check_log(log_end(), failures, victims_name);
    if (living.team.rank == 0)
        printf("%s at rank %d failed %d calls\n", faults[fault].name, victim, board->failures);
    meet();
}

/* The log is being collected, and would go with the process. */
static void report_crash(int signal)
{
    FAIL("ended by signal %d", signal);
}

int main(int argc, char **argv)
{
    supervise();
    world_join();
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    if (world_any(system("nft flush ruleset") != 0)) {
        puts("skipped: nft is not installed, or this kernel lacks it");
        return EXIT_SKIPPED;
    }
    uint64_t seed = dice = argc > 1 ? strtoull(argv[1], NULL, 0) : 1;
    int rounds = argc > 2 ? atoi(argv[2]) : KILL + 1;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
    signal(SIGABRT, report_crash);
    signal(SIGSEGV, report_crash);
    open_board();
    renew_context();
    /* A call that hangs ends the test with what it was doing. */
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGTERM}, &timer) == 0);
    for (int round = 0; round < rounds; round++) {
        char name[80];
        /* The first rounds have each fault once. With an odd seed, each comes where it must bite. */
        fault = round == rounds - 1 ? KILL : round < KILL ? (enum fault)round : below(KILL);
        snprintf(name, sizeof name, "%s, in round %d of seed %lu", faults[fault].name, round, seed);
        doing_test(name);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
        play_round(round < KILL && seed % 2);
    }
    CHECK_OK(ucc_context_destroy(context));
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
