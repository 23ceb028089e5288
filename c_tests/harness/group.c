#include "harness.h"

/* Groups exchange different lengths in one round, so all send a slot of the same size. */
struct slot {
    bool in_use;
    size_t bytes;
    char data[16 * KiB];
};

/* The one allgather in flight: clients' OOBs allow no more. */
static struct {
    const struct group *group;
    const void *src;
    char *dst;
    void *request;
    bool done;
    struct slot mine, all[MAX_RANKS];
} round_;

static ucc_status_t group_allgather(void *src, void *dst, size_t bytes, void *group, void **request)
{
    CHECK_THAT(!round_.group, "an OOB allgather began before the last one was freed");
    CHECK(bytes <= sizeof round_.mine.data);
    round_.group = group;
    round_.src = src;
    round_.dst = dst;
    round_.request = NULL;
    round_.done = false;
    round_.mine.in_use = true;
    round_.mine.bytes = bytes;
    *request = &round_;
    return UCC_OK;
}

static ucc_status_t group_test(void *request)
{
    size_t bytes = round_.mine.bytes;
    CHECK_THAT(request == &round_ && round_.group && !round_.done, "a dead OOB request was tested");
    if (!round_.request) {
        /* Open MPI, too, first reads the send buffer here. */
        memcpy(round_.mine.data, round_.src, bytes);
        CHECK_OK(world_oob.allgather(&round_.mine, round_.all, sizeof round_.mine,
                                     world_oob.coll_info, &round_.request));
    }
    ucc_status_t status = world_oob.req_test(round_.request);
    if (status != UCC_OK)
        return status;
    for (uint32_t i = 0; i < round_.group->oob.n_oob_eps; i++) {
        const struct slot *slot = &round_.all[round_.group->members[i]];
        CHECK_THAT(slot->in_use && slot->bytes == bytes, "members made different OOB calls");
        memcpy(round_.dst + i * bytes, slot->data, bytes);
    }
    round_.done = true;
    return UCC_OK;
}

static ucc_status_t group_free(void *request)
{
    CHECK_THAT(request == &round_ && round_.group && round_.done, "a bad OOB request was freed");
    round_.group = NULL;
    return world_oob.req_free(round_.request);
}

void group_split(struct group *group, int colour, int key)
{
    struct { int colour, key; } mine = {colour, key}, all[MAX_RANKS];
    world_allgather(&mine, all, sizeof mine);
    group->oob = (ucc_oob_coll_t){group_allgather, group_test, group_free, group, 0, 0};
    for (int rank = 0; rank < world.size; rank++) {
        if (all[rank].colour != colour)
            continue;
        int place = 0;
        for (int other = 0; other < world.size; other++)
            place += all[other].colour == colour && all[other].key < all[rank].key;
        group->members[place] = rank;
        group->oob.n_oob_eps++;
        if (rank == world.rank)
            group->oob.oob_ep = place;
    }
}

void groups_settle(void)
{
    CHECK_THAT(!round_.group, "an OOB request was never freed");
    round_.mine.in_use = false;
    for (bool busy = true; busy;) {
        world_allgather(&round_.mine, round_.all, sizeof round_.mine);
        busy = false;
        for (int rank = 0; rank < world.size; rank++)
            busy |= round_.all[rank].in_use;
    }
}
