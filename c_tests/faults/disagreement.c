/* The last rank makes another call than the rest, or has other settings. */
#include "support.h"

struct quarrel {
    struct test_case usual, odd;
    const char *usual_words, *odd_words;
};

static bool is_odd(void)
{
    return world.rank == world.size - 1;
}

/* Every rank fails. The odd one and at least one other show both calls. */
static void argue(const struct quarrel *quarrel)
{
    static uint64_t id;
    struct team team = team_of_all(++id);
    log_begin();
    struct call *call = call_start(team, is_odd() ? quarrel->odd : quarrel->usual);
    doing("%s against %s", quarrel->usual_words, quarrel->odd_words);
    ucc_status_t status = doze_until_ended(call);
    const char *log = log_end();
    bool both = strstr(log, quarrel->usual_words) && strstr(log, quarrel->odd_words);
    CHECK_THAT(status == UCC_ERR_INVALID_PARAM, "status %d, and the log:\n%s", status, log);
    CHECK_THAT(both || (!is_odd() && strstr(log, "gave this call up")), "the log says:\n%s", log);
    meet_dozing(world.context);
    CHECK(world_any(both && !is_odd()));
    call_discard(call);
    case_run(team, (struct test_case){ALLREDUCE, 3});
    team_close(team);
}

static void where_messages_meet(void)
{
    const struct quarrel quarrels[] = {
        {{ALLREDUCE, 4}, {ALLGATHER, 4}, "allreduce(16 bytes", "allgather(16 bytes"},
        {{ALLREDUCE, 4}, {BARRIER}, "allreduce(16 bytes", "barrier("},
        {{ALLREDUCE, 4}, {ALLREDUCE, 5}, "(16 bytes", "(20 bytes"},
        {{ALLREDUCE, 4}, {ALLREDUCE, 500000}, "(16 bytes", "(2000000 bytes"},
        {{ALLTOALL, 100000}, {ALLTOALL, 100001}, "(400000 bytes", "(400004 bytes"},
        {{ALLREDUCE, 4}, {ALLREDUCE, 4, ELEMENT(FLOAT32)}, ", int32, ", ", float32, "},
        {{ALLREDUCE, 4}, {ALLREDUCE, 4, .op = UCC_OP_MAX}, ", sum)", ", max)"},
    };
    EACH(quarrel, quarrels)
        argue(quarrel);
}

/* Long, so that each sender waits for the other to take its data. */
static void two_roots_that_send_to_each_other(void)
{
    SKIP_IF(world.size != 2, "needs two ranks");
    argue(&(struct quarrel){{BCAST, 4000000}, {BCAST, 4000000, .root = 1}, "root 0)", "root 1)"});
}

/* Left alone, some rank would finish these, or all would wait with nothing sent. */
static void only_the_full_check_finds(void)
{
    int odd = world.size - 1;
    const struct quarrel quarrels[] = {
        {{BCAST, 4}, {BCAST, 4, .root = odd}, "root 0)", "bcast(16 bytes"},
        {{BCAST, 4, .root = odd}, {BCAST, 4}, "root 0)", "bcast(16 bytes"},
        {{BCAST, 4}, {BCAST, 5}, "(16 bytes", "(20 bytes"},
        {{REDUCE, 4}, {REDUCE, 4, .op = UCC_OP_MIN}, ", sum, ", ", min, "},
        {{GATHER, 4}, {BCAST, 4}, "gather(", "bcast("},
        {{ALLREDUCE, 4}, {ALLREDUCE, 0}, "(16 bytes", "(0 bytes"},
    };
    EACH(quarrel, quarrels)
        argue(quarrel);
    exercise(world);
}

static void check_refusal(ucc_lib_h lib, const ucc_oob_coll_t *oob, const char *words)
{
    ucc_context_h context;
    log_begin();
    ucc_status_t status = try_context(lib, oob, &context);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_INVALID_PARAM);
    CHECK_LOG(log, words);
}

static void settings_that_differ(void)
{
    static const char *const settings[][3] = {
        {"UCC_TL_UCP_TUNE", "allreduce:@ring", "TUNE"},
        {"UCC_TLS", "^shm", "TLS"},
        {"UCC_ALLOW_SCATTER", "n", "ALLOW_SCATTER"},
        {"UCC_CHECK_CALLS", "y", "CHECK_CALLS"},
        {"UCC_TL_UCP_RANKS_REORDERING", "n", "RANKS_REORDERING"},
    };
    EACH(setting, settings) {
        doing("%s", (*setting)[0]);
        if (is_odd())
            setenv((*setting)[0], (*setting)[1], true);
        ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
        check_refusal(lib, &world_oob, (*setting)[2]);
        CHECK_OK(ucc_finalize(lib));
        unsetenv((*setting)[0]);
    }
}

/* Stands in for another release: all begin their first exchange with their wire version. */
static ucc_status_t as_the_next_version(void *src, void *dst, size_t bytes, void *info, void **out)
{
    *(uint64_t *)src += is_odd();
    return world_oob.allgather(src, dst, bytes, info, out);
}

static void versions_that_differ(void)
{
    ucc_oob_coll_t oob = world_oob;
    oob.allgather = as_the_next_version;
    check_refusal(world_lib, &oob, "runs another version of the library");
}

int main(void)
{
    world_open();
    RUN(where_messages_meet);
    if (getenv("UCC_CHECK_CALLS")) {
        RUN(only_the_full_check_finds);
    } else {
        RUN(two_roots_that_send_to_each_other);
        RUN(settings_that_differ);
        RUN(versions_that_differ);
    }
    return world_close();
}
