/* A random rank fails at a random point of set-up, or finds no memory there or in a call.
 * Nobody hangs or aborts: all ranks give one status, and name the rank and its reason.
 *   false_start [ROUNDS [SEED]] */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <ucc/api/uccx.h>

#include "support.h"

/* The library's allocations succeed `allowed` more times, and then fail `refused` times. */
static atomic_long allowed, refused;
static uintptr_t code_start, code_end;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static bool refuses(void *caller, size_t bytes)
{
    if ((uintptr_t)caller < code_start || (uintptr_t)caller >= code_end || refused <= 0)
        return false;
    if (allowed-- <= 0)
        return refused-- > 0;
    /* The library frees such a piece at once, to see that the next few can be had. */
    if (bytes == 64 * KiB)
        allowed += 16;
    return false;
}

#define UNLESS_REFUSED(call) \
    (refuses(__builtin_return_address(0), bytes) ? (errno = ENOMEM, NULL) : call)

void *malloc(size_t bytes)
{
    return UNLESS_REFUSED(__libc_malloc(bytes));
}

void *calloc(size_t count, size_t bytes)
{
    return UNLESS_REFUSED(__libc_calloc(count, bytes));
}

void *realloc(void *old, size_t bytes)
{
    return UNLESS_REFUSED(__libc_realloc(old, bytes));
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    return (*memory = UNLESS_REFUSED(__libc_memalign(alignment, bytes))) ? 0 : ENOMEM;
}

static int find_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "/libucc.so") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            code_start = object->dlpi_addr + part->p_vaddr, code_end = code_start + part->p_memsz;
    }
    return code_start != 0;
}

/* All ranks draw alike. */
static uint64_t dice;

static uint64_t below(uint64_t bound)
{
    return (dice = mix(dice, 1)) % bound;
}

enum fault { NO_MEMORY, BAD_ARGUMENT, NO_DESCRIPTOR, BAD_VALUE, BAD_FILE, BAD_REPLAY, FAULTS };

static const struct {
    ucc_status_t status;
    const char *reason;
} outcomes[FAULTS] = {
    [NO_MEMORY] = {UCC_ERR_NO_MEMORY, "no memory"},
    [BAD_ARGUMENT] = {UCC_ERR_INVALID_PARAM, "is outside"},
    [NO_DESCRIPTOR] = {UCC_ERR_NO_RESOURCE, "Too many open files"},
    [BAD_VALUE] = {UCC_ERR_INVALID_PARAM, "UCC_STALL_TIME: 'soon'"},
    [BAD_FILE] = {UCC_ERR_INVALID_PARAM, "/proc/version:1"},
    [BAD_REPLAY] = {UCC_ERR_INVALID_PARAM, "UCC_TOPO_REPLAY_FILE"},
};

static enum fault fault;
static int victim;
static struct rlimit descriptors;
static int out_of_memory;

static bool suffers(enum fault this_one)
{
    return world.rank == victim && fault == this_one;
}

/* It starts within about the first `points` allocations. */
static void strike(long points)
{
    long after = below(1 + below(points)), times = below(3) ? LONG_MAX : 1 + (long)below(4);
    if (suffers(NO_MEMORY)) {
        allowed = after;
        refused = times;
    }
    if (suffers(NO_DESCRIPTOR))
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, descriptors.rlim_max}) == 0);
}

static void relent(void)
{
    refused = 0;
    CHECK(setrlimit(RLIMIT_NOFILE, &descriptors) == 0);
    unsetenv("UCC_STALL_TIME");
    unsetenv("UCC_TOPO_REPLAY_FILE");
}

/* Says whether all have succeeded. A shortage of memory may pass unnoticed. */
static bool all_agree(ucc_status_t status)
{
    relent();
    const char *log = log_end(), *name = whereabouts(victim);
    ucc_status_t all[MAX_RANKS];
    allgather_dozing(&status, all, sizeof status, NULL);
    CHECK_THAT(status == all[0], "%d here, and %d on rank 0:\n%s", status, all[0], log);
    if (status == UCC_OK && fault == NO_MEMORY)
        return true;
    CHECK_THAT(status == outcomes[fault].status, "the status is %d:\n%s", status, log);
    CHECK_LOG(log, name);
    CHECK_LOG(log, outcomes[fault].reason);
    out_of_memory += fault == NO_MEMORY;
    return false;
}

static void use(struct team team)
{
    call_finish(call_start(team, (struct test_case){ALLTOALL, 3}));
    meet_dozing(team.context);
    team_close(team);
}

static void a_context(void)
{
    fault = below(2) ? NO_MEMORY : below(FAULTS);
    if (suffers(BAD_VALUE))
        setenv("UCC_STALL_TIME", "soon", true);
    if (suffers(BAD_REPLAY))
        setenv("UCC_TOPO_REPLAY_FILE", "/proc/version", true);
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world_oob};
    if (suffers(BAD_ARGUMENT))
        params.mask |= UCC_CONTEXT_PARAM_FIELD_TYPE, params.type = 99;
    ucc_context_config_h config;
    ucc_context_h context;

    log_begin();
    strike(600);
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    CHECK_OK(ucc_context_config_read(lib, suffers(BAD_FILE) ? "/proc/version" : NULL, &config));
    if (all_agree(ucc_context_create(lib, &params, config, &context))) {
        use(team_open(context, params_by_oob(world_oob)));
        CHECK_OK(ucc_context_destroy(context));
    }
    ucc_context_config_release(config);
    CHECK_OK(ucc_finalize(lib));
}

static void team_over_an_oob(ucc_context_h context, long points)
{
    ucc_team_params_t params = params_by_oob(world_oob);
    if (suffers(BAD_ARGUMENT))
        params.ep = world.size;
    log_begin();
    strike(points);
    struct team team = team_post(context, params);
    all_agree(creation_outcome(team.handle, context)) ? use(team) : team_close(team);
}

static void a_team(void)
{
    fault = below(BAD_ARGUMENT + 1);
    team_over_an_oob(world.context, 8);
}

static void a_team_of_strangers(void)
{
    fault = below(NO_DESCRIPTOR + 1);
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    team_over_an_oob(context, 100);
    CHECK_OK(ucc_context_destroy(context));
}

static void a_split(void)
{
    fault = NO_MEMORY;
    struct team parent = team_of_all(1), team = parent;
    log_begin();
    strike(8);
    /* For the shortage to be known when the split begins. */
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    ucc_context_config_release(config);
    CHECK_OK(ucc_team_create_from_parent(world.rank, 1, parent.handle, &team.handle));
    ucc_status_t status = creation_outcome(team.handle, world.context);
    all_agree(status) ? use(team) : team_close(team);
    team_close(parent);
}

/* A refusal changes nothing, so the same call succeeds once there is memory. */
#define INSIST(call) \
    do { \
        ucc_status_t first = (call); \
        if (first == UCC_ERR_NO_MEMORY) \
            relent(), first = (call); \
        CHECK_OK(first); \
    } while (0)

static void some_calls(void)
{
    fault = NO_MEMORY;
    struct team team = world;
    ucc_team_params_t params = params_by_map(map_of_all(), world.rank, 2);
    struct call *calls[6];
    log_begin();
    strike(60);
    INSIST(ucc_team_create_post(&world.context, 1, &params, &team.handle));
    EACH(it, calls) {
        struct test_case is = {below(COLLECTIVES), 1 + below(1 << below(16)), .root = below(team.size)};
        struct call *call = *it = call_new(team, is);
        INSIST(ucc_collective_init(&call->args, &call->request, team.handle));
        INSIST(ucc_collective_post(call->request));
    }
    EACH(call, calls) {
        ucc_status_t status = doze_until_ended(*call);
        CHECK_THAT(status == UCC_OK || status == UCC_ERR_NO_MEMORY, "the status is %d", status);
        status == UCC_OK ? call_finish(*call) : call_discard(*call);
    }
    relent();
    log_end();
    use(team);
}

static void a_plan(void)
{
    fault = NO_MEMORY;
    enum { ITEMS = 200 };
    uint64_t lengths[ITEMS], starts[2][ITEMS + 1] = {0}, items[2][ITEMS];
    EACH(length, lengths)
        *length = 1 + below(100);
    uccx_pack_params_t params = {.n_items = ITEMS, .lengths = lengths, .capacity = 100};
    params.algorithm = below(UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING + 1);
    uccx_bins_t bins[] = {{.starts = starts[0], .items = items[0]}, {.starts = starts[1], .items = items[1]}};
    CHECK_OK(uccx_pack_sequences(&params, &bins[0]));
    log_begin();
    strike(12);
    INSIST(uccx_pack_sequences(&params, &bins[1]));
    relent();
    log_end();
    CHECK(!memcmp(starts[0], starts[1], sizeof *starts) && !memcmp(items[0], items[1], sizeof *items));
}

int main(int argc, char **argv)
{
    static void (*const stories[])(void) = {a_context, a_context, a_team,     a_team_of_strangers,
                                            a_split,   a_plan,    some_calls, some_calls};
    int rounds = argc > 1 ? atoi(argv[1]) : 300;
    uint64_t seed = dice = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
    world_open();
    CHECK(dl_iterate_phdr(find_library, NULL) && getrlimit(RLIMIT_NOFILE, &descriptors) == 0);
    exercise(world);
    size_t segments = holdings().segments;
    for (int round = 0; round < rounds; round++) {
        char name[64];
        snprintf(name, sizeof name, "round %d of seed %lu", round, seed);
        doing_test(name);
        victim = below(world.size);
        stories[below(LENGTH(stories))]();
    }
    CHECK_THAT(out_of_memory > rounds / 40, "memory was missed %d times", out_of_memory);
    CHECK(holdings().segments == segments);
    exercise(world);
    return world_close();
}
