/* Datatypes that the client defines: contiguous ones with a reduction, and packed ones. */
#include "harness/harness.h"

static const size_t odd_sizes[] = {1, 3, 7, 24, 1001, 70001};

static ucc_status_t add_bytes(const ucc_reduce_cb_params_t *params)
{
    const struct element *element = params->cb_ctx;
    CHECK(element && element->number == BYTEWISE);
    const uint8_t *first = params->src1, *others = params->src2;
    for (size_t i = 0; i < params->count * element->size; i++) {
        uint8_t sum = first[i];
        for (size_t vector = 0; vector < params->n_vectors; vector++)
            sum += others[vector * params->stride + i];
        ((uint8_t *)params->dst)[i] = sum;
    }
    return UCC_OK;
}

static void define_contiguous(struct element *element, size_t size, bool reducible)
{
    ucc_generic_dt_ops_t ops;
    GARBAGE(ops);
    ops.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS;
    ops.flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG;
    ops.contig_size = size;
    if (reducible) {
        ops.flags |= UCC_GENERIC_DT_OPS_FLAG_REDUCE;
        ops.reduce.cb = add_bytes;
        ops.reduce.cb_ctx = element;
    }
    *element = (struct element){"contiguous generic", 0, size, BYTEWISE};
    CHECK_OK(ucc_dt_create_generic(&ops, NULL, &element->type));
}

static void with_contiguous_types(bool reducing)
{
    static const unsigned hows[] = {MISALIGNED, IN_PLACE, GAPS | RETYPED};
    EACH(size, odd_sizes) {
        struct element element;
        define_contiguous(&element, *size, reducing);
        const size_t counts[] = {0, 2, *size > KiB ? 1 : 100 * KiB / *size};
        EACH_COLLECTIVE(c)
            EACH(count, counts)
                EACH(how, hows)
                    /* The callback replaces the operation, whichever that is. */
                    if (has(c, REDUCES) == reducing)
                        case_run(world, (struct test_case){c, *count, &element, UCC_OP_PROD,
                                                           .root = world.size - 1, .how = *how});
        ucc_dt_destroy(element.type);
    }
}

static void contiguous_types_are_moved(void)
{
    with_contiguous_types(false);
}

static void contiguous_types_are_reduced(void)
{
    with_contiguous_types(true);
}

/* A packed type's "buffer" is a `struct buffer`: only the callbacks can find the data in it. */

enum { PACKED_SIZE = 12, MOST_PER_PACK = 5000 };
static int open_streams;
static bool packing_fails;

struct stream {
    struct buffer *buffer;
    size_t bytes;
};

static void *start_pack(void *context, const void *buffer, size_t count)
{
    struct stream *stream = allocate(1, sizeof *stream);
    CHECK(context == &open_streams);
    *stream = (struct stream){(struct buffer *)buffer, count * PACKED_SIZE};
    open_streams++;
    return stream;
}

static void *start_unpack(void *context, void *buffer, size_t count)
{
    return start_pack(context, buffer, count);
}

static size_t packed_size(void *state)
{
    return ((struct stream *)state)->bytes;
}

/* Packs less than it is asked to, as it may. */
static size_t pack(void *state, size_t offset, void *dest, size_t most)
{
    struct stream *stream = state;
    CHECK(offset <= stream->bytes);
    if (packing_fails)
        return 0;
    size_t bytes = stream->bytes - offset;
    bytes = bytes < most ? bytes : most;
    bytes = bytes < MOST_PER_PACK ? bytes : MOST_PER_PACK;
    buffer_read(stream->buffer, offset, dest, bytes);
    return bytes;
}

static ucc_status_t unpack(void *state, size_t offset, const void *src, size_t bytes)
{
    struct stream *stream = state;
    CHECK(offset + bytes <= stream->bytes);
    buffer_store(stream->buffer, offset, src, bytes);
    return UCC_OK;
}

static void finish(void *state)
{
    open_streams--;
    free(state);
}

static struct element define_packed(uint64_t flags)
{
    struct element element = {"packed generic", 0, PACKED_SIZE, BYTEWISE};
    ucc_generic_dt_ops_t ops = {UCC_GENERIC_DT_OPS_FIELD_FLAGS, flags, 0, start_pack, start_unpack,
                                packed_size, pack, unpack, finish, {add_bytes, NULL}};
    CHECK_OK(ucc_dt_create_generic(&ops, &open_streams, &element.type));
    return element;
}

/* Wherever the arguments give a side's address with the packed type, give its `struct buffer`. */
static void hide_address(struct call *call, const struct side *side)
{
    struct buffer *buffer = side->owner ? side->blocks->buffer : NULL;
    ucc_datatype_t packed = call->is.element->type;
    __typeof__(call->args.src) *arg = (void *)&call->args.src;
    if (side == &call->dst && call->is.collective != BCAST)
        arg = (void *)&call->args.dst;
    if (buffer && (side->counts ? arg->info_v.datatype : arg->info.datatype) == packed)
        arg->info.buffer = buffer;
}

static void packed_types_are_moved(void)
{
    SKIP_ON_LIBUCC("never packs");
    static const size_t counts[] = {0, 1, 50, 20001};
    static const unsigned hows[] = {0, RETYPED, IN_PLACE, GAPS | REVERSED};
    struct element element = define_packed(0);
    EACH_COLLECTIVE(c)
        EACH(count, counts)
            EACH(how, hows) {
                struct test_case is = {c, *count, &element, .root = world.size / 2,
                                       .how = *how | PERSISTENT};
                if (has(c, REDUCES | NO_DATA) || !case_applies(world, is))
                    continue;
                struct call *call = call_new(world, is);
                hide_address(call, &call->src);
                hide_address(call, &call->dst);
                call_init(call);
                for (int round = 1; round <= 2; round++) {
                    call_refill(call, round);
                    call_wait(call_post(call));
                    call_check(call);
                }
                call_free(call);
                CHECK_THAT(open_streams == 0, "%d streams were never finished", open_streams);
            }
    ucc_dt_destroy(element.type);
}

static void a_failed_pack_fails_the_call_on_every_rank(void)
{
    SKIP_ON_LIBUCC("never packs");
    struct element element = define_packed(0);
    struct call *call = call_new(world, (struct test_case){BCAST, 50, &element});
    hide_address(call, &call->src);
    hide_address(call, &call->dst);
    packing_fails = true;
    log_begin();
    CHECK(wait_for(call_post(call_init(call))->request, world.context) < 0);
    CHECK(strstr(log_end(), world.rank == 0 ? "pack gave 0" : "gave this call up"));
    packing_fails = false;
    call_free(call);
    ucc_dt_destroy(element.type);
}

static void reductions_without_a_way_are_refused(void)
{
    SKIP_ON_LIBUCC("does not check");
    struct element types[3] = {define_packed(0), define_packed(UCC_GENERIC_DT_OPS_FLAG_REDUCE)};
    define_contiguous(&types[2], 5, false);
    EACH(element, types) {
        EACH_COLLECTIVE(c) {
            if (!has(c, REDUCES))
                continue;
            struct call *call = call_new(world, (struct test_case){c, 4, element});
            ucc_coll_req_h request;
            doing("%s of type %td", name_of(c), element - types);
            CHECK_STATUS(ucc_collective_init(&call->args, &request, world.handle),
                         UCC_ERR_NOT_SUPPORTED);
            call_free(call);
        }
        ucc_dt_destroy(element->type);
    }
}

int main(void)
{
    world_open();
    RUN(contiguous_types_are_moved);
    RUN(contiguous_types_are_reduced);
    RUN(packed_types_are_moved);
    RUN(a_failed_pack_fails_the_call_on_every_rank);
    RUN(reductions_without_a_way_are_refused);
    return world_close();
}
