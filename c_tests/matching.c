/* Which calls meet: by init order, by tag, and within active sets. */
#include "harness/harness.h"

enum { NO_TAG = -1 };

static struct call *tagged(struct call *call, int tag)
{
    if (tag != NO_TAG) {
        call->args.mask |= UCC_COLL_ARGS_FIELD_TAG;
        call->args.tag = tag;
    }
    return call;
}

static void thousands_outstanding(void)
{
    enum { MANY = 3000 };
    static struct call *calls[MANY];
    int length = 0;
    for (int i = 0; i < MANY; i++) {
        struct test_case is = {i % COLLECTIVES, i % 97 ? i % 150 : 20001, .root = i % world.size,
                               .seed = i};
        if (case_applies(world, is))
            calls[length++] = call_start(world, is);
    }
    for (int i = 0; i < length; i++)
        call_finish(calls[world.rank % 2 ? length - 1 - i : i]);
}

static void tags_match_in_any_order(void)
{
    enum { TAGS = 2 * COLLECTIVES };
    struct call *calls[TAGS], *untagged = NULL;
    for (int i = 0; i < TAGS; i++) {
        int n = (world.rank % 2 ? TAGS - 1 - i : i + world.rank) % TAGS;
        struct test_case is = {n / 2, n % 2 ? 20001 : 5, .root = n % world.size, .seed = n};
        if (!case_applies(world, is))
            is.collective = BARRIER;
        calls[i] = call_post(call_init(tagged(call_new(world, is), n == 1 ? UINT16_MAX : n)));
        if (i == world.rank)
            untagged = call_start(world, (struct test_case){ALLGATHER, 5, .seed = TAGS});
    }
    call_finish(untagged);
    EACH(call, calls)
        call_finish(*call);
}

static void equal_tags_match_in_order(void)
{
    SKIP_ON_LIBUCC("sometimes mixes up calls that have equal tags");
    struct call *calls[12];
    for (size_t i = 0; i < LENGTH(calls); i++) {
        struct test_case is = {ALLREDUCE, i % 3 ? 4 : 30001, .seed = i};
        calls[i] = call_post(call_init(tagged(call_new(world, is), 7)));
    }
    EACH(call, calls)
        call_finish(*call);
}

struct set {
    int start, stride, size;
};

static struct call *bcast_within(struct set set, int root, int tag, size_t count, uint64_t seed)
{
    struct call *call =
        call_new(world, (struct test_case){BCAST, count, .root = root, .seed = seed});
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start = set.start;
    call->args.active_set.stride = set.stride;
    call->args.active_set.size = set.size;
    return call_post(call_init(tagged(call, tag)));
}

/* Torch's send and recv. */
static struct call *message(int from, int to, int tag, size_t count, uint64_t seed)
{
    return bcast_within((struct set){from, to - from, 2}, from, tag, count, seed);
}

static void bcast_from_each_member(struct set set)
{
    int offset = world.rank - set.start;
    if (offset % set.stride || offset / set.stride < 0 || offset / set.stride >= set.size)
        return;
    for (int i = 0; i < set.size; i++)
        call_finish(bcast_within(set, set.start + i * set.stride, i % 2 ? NO_TAG : 3,
                                 i % 3 == 1 ? 30001 : 9, mix(set.start, set.stride)));
}

/* Ranks are in different numbers of sets, so a set that took a sequence number would show. */
static void every_active_set(void)
{
    NEEDS_RANKS(2);
    for (int start = 0; start < world.size; start++)
        for (int stride = -3; stride <= 3; stride++)
            for (int size = 2; stride; size++) {
                int last = start + (size - 1) * stride;
                if (last < 0 || last >= world.size)
                    break;
                bcast_from_each_member((struct set){start, stride, size});
            }
    exercise(world);
}

static void messages_arrive_in_order(void)
{
    NEEDS_RANKS(2);
    enum { MESSAGES = 30 };
    int next = (world.rank + 1) % world.size, previous = (world.rank + world.size - 1) % world.size;
    struct call *sends[MESSAGES], *receives[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        sends[i] = message(world.rank, next, 0, i % 5 ? 6 : 50001, i);
    case_run(world, (struct test_case){ALLREDUCE, 6});
    for (int i = 0; i < MESSAGES; i++)
        receives[i] = message(previous, world.rank, 0, i % 5 ? 6 : 50001, i);
    for (int i = 0; i < MESSAGES; i++) {
        call_finish(receives[i]);
        call_finish(sends[i]);
    }
}

static void messages_with_other_tags_overtake(void)
{
    NEEDS_RANKS(2);
    int last = world.size - 1;
    struct call *sends[6];
    for (int tag = 0; tag < 6 && world.rank == last; tag++)
        sends[tag] = message(last, 0, tag, tag % 2 ? 50001 : 6, tag);
    for (int tag = 5; tag >= 0; tag--)
        if (world.rank == last)
            call_finish(sends[tag]);
        else if (world.rank == 0)
            call_finish(message(last, 0, tag, tag % 2 ? 50001 : 6, tag));
}

static void only_bcast_takes_an_active_set(void)
{
    NEEDS_RANKS(2);
    struct call *call = call_new(world, (struct test_case){ALLREDUCE, 4});
    ucc_coll_req_h request;
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start = 0;
    call->args.active_set.stride = 1;
    call->args.active_set.size = world.size;
    CHECK_STATUS(ucc_collective_init(&call->args, &request, world.handle), UCC_ERR_NOT_SUPPORTED);
    call_free(call);
}

static void disagree(size_t sent, size_t expected, int id)
{
    struct team pair;
    struct call *call = NULL;
    ucc_status_t status = UCC_OK;
    log_begin();
    if (world.rank < 2) {
        pair = team_open(world.context, params_by_map(map_strided(0, 1, 2), world.rank, id));
        call = call_start(pair, (struct test_case){BCAST, world.rank == 0 ? sent : expected});
        doing("a bcast of %zu elements, where %zu are expected", sent, expected);
        status = wait_for(call->request, world.context);
    }
    world_meet_progressing(world.context);
    const char *log = log_end();
    CHECK_THAT(world.rank != 1 || (status < 0 && *log), "the receiver saw nothing wrong");
    if (call) {
        call_accept(call);
        call_check_buffers(call);
        call_free(call);
        team_close(pair);
    }
}

static void different_bcast_counts_are_an_error(void)
{
    SKIP_ON_LIBUCC("reports success");
    NEEDS_RANKS(2);
    static const size_t counts[] = {1, 2, 100, 3000, 65536, 131072, 300001};
    int id = 100;
    EACH(sent, counts)
        EACH(expected, counts)
            if (sent != expected)
                disagree(*sent, *expected, id++);
    exercise(world);
}

int main(void)
{
    world_open();
    RUN(thousands_outstanding);
    RUN(tags_match_in_any_order);
    RUN(equal_tags_match_in_order);
    RUN(every_active_set);
    RUN(messages_arrive_in_order);
    RUN(messages_with_other_tags_overtake);
    RUN(only_bcast_takes_an_active_set);
    RUN(different_bcast_counts_are_an_error);
    return world_close();
}
