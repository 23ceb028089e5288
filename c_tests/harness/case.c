/* What each collective means: where a case's blocks lie, and how they are described to UCC. */
#include "harness.h"

static const struct {
    const char *name;
    unsigned traits;
} collectives[] = {
    [ALLGATHER] = {"allgather", COLLECTS},
    [ALLGATHERV] = {"allgatherv", COLLECTS | VARIES},
    [ALLREDUCE] = {"allreduce", REDUCES},
    [ALLTOALL] = {"alltoall", SPLITS | COLLECTS},
    [ALLTOALLV] = {"alltoallv", SPLITS | COLLECTS | VARIES},
    [BARRIER] = {"barrier", NO_DATA},
    [BCAST] = {"bcast", FROM_ROOT},
    [FANIN] = {"fanin", TO_ROOT | NO_DATA},
    [FANOUT] = {"fanout", FROM_ROOT | NO_DATA},
    [GATHER] = {"gather", TO_ROOT | COLLECTS},
    [GATHERV] = {"gatherv", TO_ROOT | COLLECTS | VARIES},
    [REDUCE] = {"reduce", TO_ROOT | REDUCES},
    [REDUCE_SCATTER] = {"reduce_scatter", SPLITS | REDUCES},
    [REDUCE_SCATTERV] = {"reduce_scatterv", SPLITS | REDUCES | VARIES},
    [SCATTER] = {"scatter", FROM_ROOT | SPLITS},
    [SCATTERV] = {"scatterv", FROM_ROOT | SPLITS | VARIES},
};

bool has(enum collective collective, unsigned any_of_traits)
{
    return collectives[collective].traits & any_of_traits;
}

const char *name_of(enum collective collective)
{
    return collectives[collective].name;
}

static bool libucc_is_wrong(struct team team, struct test_case is)
{
    enum collective c = is.collective;
    bool generic = is.element && is.element->number == BYTEWISE;
    return skipped(c == SCATTER, "libucc 1.8 has no scatter") ||
           skipped(has(c, SPLITS) && has(c, COLLECTS) && is.how & IN_PLACE,
                   "libucc 1.8 has no alltoall(v) in place") ||
           skipped(has(c, VARIES) && team.size == 1,
                   "libucc 1.8 misplaces the blocks of a team of one") ||
           skipped(has(c, SPLITS) && has(c, REDUCES) && is.op == UCC_OP_AVG,
                   "libucc 1.8 refuses to average in a reduce-scatter") ||
           skipped(generic && c != BCAST,
                   "libucc 1.8 handles generic datatypes at all lengths only in bcast");
}

bool case_applies(struct team team, struct test_case is)
{
    enum collective c = is.collective;
    unsigned possible = PERSISTENT | LIKE_MPI;
    if (!has(c, NO_DATA))
        possible |= READ_ONLY | MISALIGNED | (c == BCAST ? 0 : IN_PLACE);
    if (!has(c, NO_DATA | REDUCES))
        possible |= RETYPED;
    if (has(c, VARIES))
        possible |=
            COUNTS_64 | (has(c, REDUCES) ? 0 : DISPLACEMENTS_64 | GAPS | REVERSED | ABSOLUTE);
    if (has(c, SPLITS) != has(c, COLLECTS))
        possible |= ALIASED;
    return !(is.how & ~possible) && !(against_libucc && libucc_is_wrong(team, is));
}

/* How many elements go from one rank to another. A quarter of varying blocks are empty. */
static size_t count_between(const struct test_case *is, int from, int to)
{
    if (!has(is->collective, VARIES) || is->count == 0)
        return is->count;
    int a = has(is->collective, COLLECTS) ? from : 0, b = has(is->collective, SPLITS) ? to : 0;
    /* In place, what a pair sends and receives must be equally long. */
    uint64_t pair = is->how & IN_PLACE ? mix(a + b, a * b) : mix(a, b);
    size_t choices[] = {0, is->count, is->count / 3 + 1, is->count + 5};
    return choices[mix(pair, is->count) % 4];
}

static bool has_displacements(const struct call *call, const struct side *side)
{
    enum collective c = call->is.collective;
    return has(c, VARIES) && !has(c, REDUCES) && has(c, side == &call->src ? SPLITS : COLLECTS);
}

static void lay_out(struct call *call, struct side *side)
{
    const struct test_case *is = &call->is;
    bool is_src = side == &call->src;
    int me = call->team.rank;
    unsigned how = is->how & (has_displacements(call, side) ? ~0 : ~(GAPS | REVERSED | ABSOLUTE));
    unsigned options = how & READ_ONLY ? BUFFER_PROTECTABLE : 0;
    size_t size = is->element->size, end = 0;
    size_t skew = how & MISALIGNED ? mix(is->count, 2 * me + is_src) % 64 : 0;
    if (against_libucc && has(is->collective, REDUCES))
        skew -= skew % size; /* Its loops may count on the alignment of a C type. */

    side->owner = true;
    side->length = has(is->collective, is_src ? SPLITS : COLLECTS) ? call->team.size : 1;
    side->blocks = allocate(side->length, sizeof *side->blocks);
    for (int i = 0; i < side->length; i++) {
        int peer = how & REVERSED ? side->length - 1 - i : i;
        struct block *block = &side->blocks[peer];
        block->count = is_src ? count_between(is, me, peer) : count_between(is, peer, me);
        if (how & ABSOLUTE) {
            block->buffer = buffer_new(block->count * size, skew, options);
        } else {
            block->offset = end + (how & GAPS ? (1 + (peer + me) % 3) * size : 0);
            end = block->offset + block->count * size;
        }
    }
    if (!(how & ABSOLUTE)) {
        struct buffer *whole = buffer_new(end, skew, options);
        for (int i = 0; i < side->length; i++)
            side->blocks[i].buffer = whole;
    }
}

/* Makes `inner` the same memory as `outer`, or as this rank's block of it. */
static void lay_within(struct call *call, struct side *inner, struct side *outer)
{
    bool own_block = has(call->is.collective, SPLITS) != has(call->is.collective, COLLECTS);
    lay_out(call, outer);
    inner->length = own_block ? 1 : outer->length;
    inner->blocks = outer->blocks + (own_block ? call->team.rank : 0);
}

static void put(void *array, bool wide, int index, uint64_t value)
{
    if (wide)
        ((uint64_t *)array)[index] = value;
    else
        ((uint32_t *)array)[index] = value;
}

/* The element in which a side is described, which need not be that of the case. */
static const struct element *unit_of(const struct call *call, const struct side *side)
{
    bool odd = (call->team.rank + (side == &call->src)) % 2;
    return call->is.how & ABSOLUTE || (call->is.how & RETYPED && odd) ? ELEMENT(UINT8)
                                                                      : call->is.element;
}

static ucc_coll_buffer_info_t describe(const struct call *call, const struct side *side)
{
    const struct element *unit = unit_of(call, side);
    const struct block *first = side->blocks;
    size_t count = 0;
    for (int i = 0; i < side->length; i++)
        count += side->blocks[i].count * (call->is.element->size / unit->size);
    ucc_coll_buffer_info_t info = buffer_info(first->buffer, count, unit->type);
    info.buffer = count ? first->buffer->at + first->offset : NULL;
    if (call->is.how & LIKE_MPI)
        info.mem_type = UCC_MEMORY_TYPE_UNKNOWN;
    return info;
}

static ucc_coll_buffer_info_v_t describe_blocks(const struct call *call, struct side *side)
{
    unsigned how = call->is.how;
    const struct element *unit = unit_of(call, side);
    side->counts = allocate(side->length, how & COUNTS_64 ? 8 : 4);
    side->displacements = allocate(side->length, how & DISPLACEMENTS_64 ? 8 : 4);
    for (int i = 0; i < side->length; i++) {
        const struct block *block = &side->blocks[i];
        uint64_t address = block->count ? (uintptr_t)block->buffer->at : 0;
        put(side->counts, how & COUNTS_64, i, block->count * (call->is.element->size / unit->size));
        put(side->displacements, how & DISPLACEMENTS_64, i,
            how & ABSOLUTE ? address : block->offset / unit->size);
    }
    return (ucc_coll_buffer_info_v_t){how & ABSOLUTE ? NULL : side->blocks->buffer->at,
                                      side->counts, side->displacements, unit->type,
                                      describe(call, side).mem_type};
}

static void describe_buffers(struct call *call)
{
    enum collective c = call->is.collective;
    struct side *src = &call->src, *dst = &call->dst;
    ucc_coll_args_t *args = &call->args;
    bool in_place = call->is.how & IN_PLACE;

    if (c == BCAST) {
        args->src.info = describe(call, src->length ? src : dst);
    } else if (has(c, SPLITS) && has(c, REDUCES)) {
        /* In place, dst is the whole input. */
        if (!in_place)
            args->src.info = describe(call, src);
        if (has(c, VARIES)) {
            args->dst.info_v = describe_blocks(call, src);
            args->dst.info_v.displacements = NULL;
            if (!in_place) {
                args->dst.info_v.buffer = describe(call, dst).buffer;
                args->dst.info_v.mem_type = describe(call, dst).mem_type;
            }
        } else {
            args->dst.info = describe(call, in_place ? src : dst);
        }
    } else {
        if (src->owner && has_displacements(call, src))
            args->src.info_v = describe_blocks(call, src);
        else if (src->owner || (src->length && !in_place))
            args->src.info = describe(call, src);
        if (dst->owner && has_displacements(call, dst))
            args->dst.info_v = describe_blocks(call, dst);
        else if (dst->owner || (dst->length && !in_place))
            args->dst.info = describe(call, dst);
    }
}

struct call *call_new(struct team team, struct test_case is)
{
    enum collective c = is.collective;
    struct call *call = allocate(1, sizeof *call);
    if (!is.element)
        is.element = ELEMENT(INT32);
    if (is.how & ABSOLUTE)
        is.how |= DISPLACEMENTS_64;
    call->is = is;
    call->team = team;

    bool is_root = team.rank == is.root;
    bool sends = !has(c, NO_DATA) && (is_root || !has(c, FROM_ROOT));
    bool receives = !has(c, NO_DATA) && (is_root ? c != BCAST : !has(c, TO_ROOT));
    if (sends && receives && is.how & (IN_PLACE | ALIASED)) {
        if (has(c, SPLITS) && !has(c, COLLECTS))
            lay_within(call, &call->dst, &call->src);
        else
            lay_within(call, &call->src, &call->dst);
    } else {
        if (sends)
            lay_out(call, &call->src);
        if (receives)
            lay_out(call, &call->dst);
    }

    GARBAGE(call->args);
    call->args.mask = 0;
    call->args.coll_type = (ucc_coll_type_t)UCC_BIT(c);
    if (has(c, ROOTED))
        call->args.root = is.root;
    if (has(c, REDUCES))
        call->args.op = is.op;
    describe_buffers(call);
    call_add_flags(call,
                   (is.how & IN_PLACE ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0) |
                       (is.how & PERSISTENT ? UCC_COLL_ARGS_FLAG_PERSISTENT : 0) |
                       (is.how & COUNTS_64 ? UCC_COLL_ARGS_FLAG_COUNT_64BIT : 0) |
                       (is.how & DISPLACEMENTS_64 ? UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT : 0) |
                       (is.how & LIKE_MPI ? UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY : 0));
    call_refill(call, is.seed);
    return call;
}

void call_add_flags(struct call *call, uint64_t flags)
{
    if (!flags)
        return;
    if (!(call->args.mask & UCC_COLL_ARGS_FIELD_FLAGS))
        call->args.flags = 0;
    call->args.mask |= UCC_COLL_ARGS_FIELD_FLAGS;
    call->args.flags |= flags;
}

void call_set_timeout(struct call *call, double seconds)
{
    call_add_flags(call, UCC_COLL_ARGS_FLAG_TIMEOUT);
    call->args.timeout = seconds;
}
