/* Random teams, collectives, sizes, orders and delays, against the harness's own answers.
 *   chaos [SECONDS [SEED]]
 * The seed decides all but the scheduling, so the same one makes the same calls again. */
#include <time.h>

#include "support.h"

enum { TEAMS = 4, BATCH = 24 };

/* All ranks draw alike from `shared`, whether or not the result concerns them. */
static uint64_t shared, own;

static uint64_t below(uint64_t *dice, uint64_t bound)
{
    return (*dice = mix(*dice, 1)) % bound;
}

static void shuffle(uint64_t *dice, int *items, int count)
{
    for (int i = 0; i < count; i++) {
        int j = below(dice, i + 1);
        items[i] = items[j];
        items[j] = i;
    }
}

/* A rank that is left out gets no handle. */
static struct team random_team(void)
{
    int members[MAX_RANKS] = {0}, size = 1 + below(&shared, world.size);
    uint64_t id = below(&shared, 3);
    shuffle(&shared, members, world.size);
    ucc_ep_map_t map = {.type = UCC_EP_MAP_ARRAY, .ep_num = size, .array = {members, sizeof(int)}};
    for (int rank = 0; rank < size; rank++)
        if (members[rank] == world.rank)
            return team_open(world.context, params_by_map(map, rank, id ? id : NO_ID));
    return (struct team){.size = size};
}

static struct test_case random_case(struct team team)
{
    struct test_case is = {below(&shared, COLLECTIVES)};
    is.root = below(&shared, team.size);
    is.seed = below(&shared, UINT32_MAX);
    do {
        is.element = &elements[below(&shared, LENGTH(elements))];
        is.op = below(&shared, UCC_OP_LAST);
    } while (!op_is_meaningful(is.element, is.op));
    size_t bytes = (size_t)2 << below(&shared, below(&shared, 8) ? 14 : 21);
    is.count = below(&shared, bytes) / is.element->size;
    for (int i = 0; i < 3; i++) {
        unsigned before = is.how;
        is.how |= 1u << below(&shared, 12);
        if (!case_applies(team, is) || (is.how & READ_ONLY && is.how & (IN_PLACE | ALIASED)))
            is.how = before;
    }
    return is;
}

static void dawdle(void)
{
    uint64_t choice = below(&own, 64);
    if (choice == 0)
        sleep_for(below(&own, 3000) / 1e6);
    for (uint64_t i = 48; i < choice; i++)
        turn(world.context);
}

/* Untagged calls are initialised in one order, and all else happens in each rank's own. */
static void run_batch(struct team *teams)
{
    struct call *calls[BATCH] = {0};
    int order[BATCH] = {0}, count = 1 + below(&shared, BATCH);
    uint16_t first_tag = below(&shared, 1 << 16);
    for (int i = 0; i < count; i++) {
        struct team team = teams[below(&shared, TEAMS)];
        struct test_case is = random_case(team);
        bool has_tag = below(&shared, 3) == 0;
        if (team.handle) {
            calls[i] = call_new(team, is);
            call_init(has_tag ? tagged(calls[i], first_tag + i) : calls[i]);
        }
    }
    struct team *doomed = &teams[below(&shared, TEAMS)];
    for (int run = 0; run < 2; run++) {
        shuffle(&own, order, count);
        for (int i = 0; i < count; i++) {
            dawdle();
            if (calls[order[i]])
                call_post(calls[order[i]]);
        }
        if (run == 0 && doomed->handle)
            team_close(*doomed);
        shuffle(&own, order, count);
        for (int i = 0; i < count; i++) {
            struct call **call = &calls[order[i]];
            dawdle();
            if (*call && run == 0 && (*call)->is.how & PERSISTENT) {
                call_wait(*call);
                call_check(*call);
                call_refill(*call, (*call)->is.seed + 1);
            } else if (*call) {
                call_finish(*call);
                *call = NULL;
            }
        }
    }
    *doomed = random_team();
}

int main(int argc, char **argv)
{
    world_open();
    time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 2);
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 0) : mix(end, getpid()) >> 32;
    uint64_t seeds[MAX_RANKS];
    world_allgather(&seed, seeds, sizeof seed);
    shared = seed = seeds[0];
    own = mix(seed, world.rank + 2);
    if (world.rank == 0)
        printf("seed %lu\n", seed);

    struct team teams[TEAMS];
    EACH(team, teams)
        *team = random_team();
    long batches = 0;
    do {
        /* Between meetings, a rank may run many batches ahead of another. */
        for (int i = 0; i < 8; i++) {
            char name[64];
            snprintf(name, sizeof name, "batch %ld of seed %lu", batches++, seed);
            doing_test(name);
            run_batch(teams);
        }
    } while (world_any(time(NULL) < end));
    if (world.rank == 0)
        printf("%ld batches\n", batches);
    EACH(team, teams)
        if (team->handle)
            team_close(*team);
    return world_close();
}
