/* The life of a case: its data, its request, and the check of its result. */
#include "harness.h"

/* Reduction inputs repeat, to keep long answers cheap. No length in the library divides a prime. */
enum { PERIOD = 509 };

static void announce(const struct call *call)
{
    static const char *const words[] = {
        " in-place", " persistent", " counts-64", " displacements-64", " gaps",       " reversed",
        " absolute", " retyped",    " aliased",   " read-only",        " misaligned", " like-mpi"};
    const struct test_case *is = &call->is;
    char how[160] = "";
    for (size_t bit = 0; bit < LENGTH(words); bit++)
        if (is->how >> bit & 1)
            strcat(how, words[bit]);
    doing("%s of %zu %s, op %s, root %d, seed %lu, as rank %d of %d%s", name_of(is->collective),
          is->count, is->element->name, op_names[is->op], is->root, is->seed, call->team.rank,
          call->team.size, how);
}

static struct reduction reduction_of(const struct call *call)
{
    return (struct reduction){call->is.element, call->is.op, call->team.size};
}

static size_t bytes_of(const struct call *call, const struct block *block)
{
    return block->count * call->is.element->size;
}

enum { ALL_RANKS = -1 };

/* What one rank sends to another, or with ALL_RANKS the reduction of what all send. */
static char *payload(const struct call *call, int from, int to, const struct block *block)
{
    const struct test_case *is = &call->is;
    uint64_t seed = mix(mix(is->seed, is->collective), has(is->collective, SPLITS) ? to : 0);
    size_t size = is->element->size, bytes = bytes_of(call, block);
    char *data = allocate(1, bytes + sizeof seed);
    if (!has(is->collective, REDUCES)) {
        seed = mix(seed, from);
        for (size_t at = 0; at < bytes; at += sizeof seed)
            memcpy(data + at, &(uint64_t){mix(seed, at)}, sizeof seed);
        return data;
    }
    for (size_t i = 0; i < block->count && i < PERIOD; i++)
        if (from == ALL_RANKS)
            reduction_result(reduction_of(call), mix(seed, i), data + i * size);
        else
            reduction_input(reduction_of(call), mix(seed, i), from, data + i * size);
    for (size_t period = PERIOD * size, at = period; at < bytes; at += period)
        memcpy(data + at, data, bytes - at < period ? bytes - at : period);
    return data;
}

static void each_buffer(const struct side *side, void (*visit)(struct buffer *))
{
    for (int i = 0; side->owner && i < side->length; i++)
        if (i == 0 || side->blocks[i].buffer != side->blocks[0].buffer)
            visit(side->blocks[i].buffer);
}

void call_refill(struct call *call, uint64_t seed)
{
    call->is.seed = seed;
    each_buffer(&call->src, buffer_clear);
    each_buffer(&call->dst, buffer_clear);
    for (int to = 0; to < call->src.length; to++) {
        const struct block *block = &call->src.blocks[to];
        char *data = payload(call, call->team.rank, to, block);
        buffer_write(block->buffer, block->offset, data, bytes_of(call, block));
        free(data);
    }
    if (call->is.how & READ_ONLY)
        each_buffer(&call->src, buffer_protect);
}

static void check_reduction(struct call *call)
{
    const struct block *block = call->dst.blocks;
    size_t size = call->is.element->size, bytes = bytes_of(call, block);
    char *wanted = payload(call, ALL_RANKS, call->team.rank, block), *got = allocate(1, bytes);
    buffer_read(block->buffer, block->offset, got, bytes);
    if (memcmp(got, wanted, bytes) != 0)
        for (size_t i = 0; i < block->count; i++)
            CHECK_THAT(
                reduction_agrees(reduction_of(call), got + i * size, wanted + i * size),
                "element %zu of %zu is wrong: its first byte is %02hhx, and should be %02hhx", i,
                block->count, got[i * size], wanted[i * size]);
    /* In place, the other blocks of a reduce-scatter are scratch. */
    if (call->is.how & IN_PLACE)
        buffer_accept(block->buffer, 0, block->buffer->bytes);
    else
        call_accept(call);
    free(wanted);
    free(got);
}

void call_check(struct call *call)
{
    enum collective c = call->is.collective;
    announce(call);
    if (has(c, REDUCES) && call->dst.length) {
        check_reduction(call);
    } else {
        for (int i = 0; i < call->dst.length; i++) {
            const struct block *block = &call->dst.blocks[i];
            char *data =
                payload(call, has(c, FROM_ROOT) ? call->is.root : i, call->team.rank, block);
            buffer_expect(block->buffer, block->offset, data, bytes_of(call, block));
            free(data);
        }
    }
    call_check_buffers(call);
}

void call_accept(struct call *call)
{
    for (struct block *block = call->dst.blocks; block < call->dst.blocks + call->dst.length;
         block++)
        buffer_accept(block->buffer, block->offset, bytes_of(call, block));
}

static void check_dst(struct buffer *buffer)
{
    buffer_check(buffer, "dst");
}

static void check_src(struct buffer *buffer)
{
    buffer_check(buffer, "src");
}

void call_check_buffers(struct call *call)
{
    each_buffer(&call->dst, check_dst);
    each_buffer(&call->src, check_src);
}

/* Language bindings free the arrays as soon as init returns. libucc 1.8 then crashes. */
static void spoil_arrays(const struct side *side)
{
    if (side->counts && !against_libucc) {
        memset(side->counts, 0xA5, side->length * sizeof(uint32_t));
        memset(side->displacements, 0xA5, side->length * sizeof(uint32_t));
    }
}

struct call *call_init(struct call *call)
{
    static _Thread_local ucc_coll_args_t short_lived;
    announce(call);
    short_lived = call->args;
    CHECK_OK(ucc_collective_init(&short_lived, &call->request, call->team.handle));
    CHECK_STATUS(ucc_collective_test(call->request), UCC_OPERATION_INITIALIZED);
    GARBAGE(short_lived);
    spoil_arrays(&call->src);
    spoil_arrays(&call->dst);
    return call;
}

struct call *call_post(struct call *call)
{
    CHECK_OK(ucc_collective_post(call->request));
    return call;
}

struct call *call_start(struct team team, struct test_case test_case)
{
    return call_post(call_init(call_new(team, test_case)));
}

void call_wait(struct call *call)
{
    announce(call);
    CHECK_OK(wait_for(call->request, call->team.context));
}

static void side_free(struct side *side)
{
    each_buffer(side, buffer_free);
    if (side->owner)
        free(side->blocks);
    free(side->counts);
    free(side->displacements);
}

void call_free(struct call *call)
{
    if (call->request)
        CHECK_OK(ucc_collective_finalize(call->request));
    side_free(&call->src);
    side_free(&call->dst);
    free(call);
}

void call_finish(struct call *call)
{
    call_wait(call);
    call_check(call);
    call_free(call);
}

void case_run(struct team team, struct test_case test_case)
{
    if (case_applies(team, test_case))
        call_finish(call_start(team, test_case));
}

void exercise(struct team team)
{
    EACH_COLLECTIVE(c) {
        case_run(team, (struct test_case){c, .count = 3, .root = c % team.size});
        case_run(team, (struct test_case){c, .count = 40001 / team.size, .root = team.size - 1});
    }
}
