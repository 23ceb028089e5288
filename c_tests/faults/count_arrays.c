/* One rank's count array differs from what the others have, at random. Every rank must be told.
 * Without UCC_CHECK_CALLS that holds only where all ranks give the same array. */
#include "support.h"

enum { ROUNDS = 12, LONGEST = 300000 };

static uint64_t dice;

static uint32_t below(uint32_t limit)
{
    dice = mix(dice, 1);
    return dice % limit;
}

/* Often none, as an empty block is never sent. */
static uint32_t any_count(uint32_t zeros_in_four)
{
    return below(4) < zeros_in_four ? 0 : 1 + below(below(4) ? 9 : LONGEST);
}

static ucc_coll_buffer_info_v_t blocks(int32_t *buffer, uint32_t *counts)
{
    static uint32_t places[MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++)
        places[rank] = rank * LONGEST;
    return (ucc_coll_buffer_info_v_t){buffer, (void *)counts, (void *)places, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
}

static ucc_coll_buffer_info_t vector(int32_t *buffer, uint32_t count)
{
    return (ucc_coll_buffer_info_t){buffer, count, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
}

static int32_t *src, *dst;

/* `sent` and `due` are what this rank believes to go to each rank, and to come from it. */
static ucc_status_t run(enum collective collective, int root, uint32_t *sent, uint32_t *due)
{
    ucc_coll_args_t args = {.coll_type = 1 << collective, .root = root, .op = UCC_OP_SUM};
    bool is_root = world.rank == root;
    uint32_t total = 0;
    for (int rank = 0; rank < world.size; rank++)
        total += due[rank];
    if (collective == ALLTOALLV || (collective == SCATTERV && is_root))
        args.src.info_v = blocks(src, sent);
    else if (collective == GATHERV)
        args.src.info = vector(src, sent[root]);
    else
        args.src.info = vector(src, collective == ALLGATHERV ? due[world.rank] : total);
    if (collective == SCATTERV)
        args.dst.info = vector(dst, due[root]);
    else
        args.dst.info_v = blocks(dst, due);

    struct call call = {.team = world};
    CHECK_OK(ucc_collective_init(&args, &call.request, world.handle));
    CHECK_OK(ucc_collective_post(call.request));
    ucc_status_t status = doze_until_ended(&call);
    CHECK_OK(ucc_collective_finalize(call.request));
    return status;
}

static void change(uint32_t *count)
{
    *count = *count == 0 ? 1 + below(LONGEST) : below(2) ? 0 : *count - 1;
}

static void one_round(enum collective collective, bool is_pairwise)
{
    uint32_t sent[MAX_RANKS], due[MAX_RANKS], spoilt[2][MAX_RANKS], zeros = below(5);
    for (int from = 0; from < world.size; from++)
        for (int to = 0; to < (is_pairwise ? world.size : 1); to++) {
            uint32_t count = any_count(zeros);
            if (from == world.rank)
                sent[to] = count;
            if (to == world.rank || !is_pairwise)
                due[from] = count;
        }
    int odd = below(world.size), other = (odd + 1 + below(world.size - 1)) % world.size;
    bool odd_is_root = below(2), swaps = below(2) && !is_pairwise && due[odd] != due[other];
    bool odd_sends = is_pairwise && (collective == GATHERV) != odd_is_root;
    int root = odd_is_root ? odd : other;
    CHECK_OK(run(collective, root, sent, due));

    memcpy(spoilt[0], due, sizeof due);
    memcpy(spoilt[1], sent, sizeof sent);
    uint64_t common_dice = dice;
    if (world.rank == odd && swaps)
        spoilt[0][odd] = due[other], spoilt[0][other] = due[odd];
    else if (world.rank == odd)
        change(&spoilt[odd_sends][other]);
    dice = common_dice;

    log_begin();
    ucc_status_t status = run(collective, root, spoilt[1], spoilt[0]);
    const char *log = log_end();
    CHECK_THAT(status == UCC_ERR_INVALID_PARAM, "status %d, and the log:\n%s", status, log);
    meet_dozing(world.context);
    CHECK(world_any(strstr(log, "ranks disagree on the counts")));
}

int main(void)
{
    static const enum collective collectives[] = {ALLGATHERV, REDUCE_SCATTERV, ALLTOALLV, GATHERV, SCATTERV};
    world_open();
    src = allocate(world.size * LONGEST, sizeof *src);
    dst = allocate(world.size * LONGEST, sizeof *dst);
    for (int i = 0; i < (getenv("UCC_CHECK_CALLS") ? 5 : 2); i++)
        for (int round = 0; round < ROUNDS; round++) {
            doing("%s, round %d", name_of(collectives[i]), round);
            one_round(collectives[i], i >= 2);
        }
    free(src);
    free(dst);
    return world_close();
}
