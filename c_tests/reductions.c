/* Every predefined datatype with every operation: the right answer, or a refusal at init. */
#include <math.h>

#include "harness/harness.h"

static const enum collective reducing[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER, REDUCE_SCATTERV};

static bool libucc_is_wrong(const struct element *element, ucc_reduction_op_t op)
{
    bool integer = element->number == SIGNED || element->number == UNSIGNED;
    return skipped(element == ELEMENT(FLOAT16) || (integer && element->size == 16),
                   "libucc 1.8 does not reduce float16 or 128-bit integers") ||
           skipped(integer && element->size == 8 && op == UCC_OP_AVG,
                   "libucc 1.8 loses the low bits of a 64-bit average");
}

static void meaningful_pairs(void)
{
    EACH(element, elements)
        for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++) {
            if (!op_is_meaningful(element, op) || (against_libucc && libucc_is_wrong(element, op)))
                continue;
            EACH(c, reducing)
                case_run(world,
                         (struct test_case){*c, 67, element, op, op % world.size, MISALIGNED});
            /* Long vectors take other algorithms, and the operations take turns among them. */
            enum collective c = reducing[(op + (element - elements)) % LENGTH(reducing)];
            size_t count = 300 * KiB / element->size / (has(c, SPLITS) ? world.size : 1) + 1;
            case_run(world,
                     (struct test_case){c, count, element, op, .how = op % 2 ? IN_PLACE : 0});
        }
}

static void refuse(enum collective c, const struct element *element, ucc_reduction_op_t op)
{
    struct call *call = call_new(world, (struct test_case){c, 3, element});
    ucc_coll_req_h request;
    doing("%s of %s with op %s", name_of(c), element->name, op_names[op]);
    call->args.op = op;
    log_begin();
    CHECK_STATUS(ucc_collective_init(&call->args, &request, world.handle), UCC_ERR_NOT_SUPPORTED);
    log_end();
    call_check_buffers(call);
    call_free(call);
}

static void meaningless_pairs(void)
{
    SKIP_ON_LIBUCC("accepts them, and reports success without a result");
    EACH(c, reducing)
        EACH(element, elements)
            for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++)
                if (!op_is_meaningful(element, op))
                    refuse(*c, element, op);
}

static void a_refusal_takes_no_sequence_number(void)
{
    SKIP_ON_LIBUCC("refuses no operation");
    for (int i = 0; i < world.rank; i++)
        refuse(ALLREDUCE, ELEMENT(FLOAT32), UCC_OP_BAND);
    exercise(world);
}

static void every_datatype_is_moved(void)
{
    EACH_COLLECTIVE(c)
        EACH(element, elements)
            if (!has(c, REDUCES | NO_DATA))
                case_run(world,
                         (struct test_case){c, 11, element, .how = has(c, VARIES) ? GAPS : 0});
}

static long double inexact(int rank, size_t i)
{
    return ldexpl(1 + mix(rank, i) % 997 / 997.0L, mix(i, rank) % 8);
}

/* Returns a digest of the sum's bits, having checked that it is near the true sum. */
static uint64_t inexact_sum(const struct element *element, size_t count, int late)
{
    struct call *call = call_new(world, (struct test_case){ALLREDUCE, count, element});
    size_t size = element->size;
    char *data = allocate(count, size);
    for (size_t i = 0; i < count; i++)
        real_store(element, inexact(world.rank, i), data + i * size);
    buffer_write(call->src.blocks->buffer, 0, data, count * size);

    call_init(call);
    if (world.rank != late)
        call_post(call);
    world_meet_progressing(world.context);
    if (world.rank == late)
        call_post(call);
    call_wait(call);

    uint64_t digest = 0;
    buffer_read(call->dst.blocks->buffer, 0, data, count * size);
    for (size_t i = 0; i < count * size; i++)
        digest = mix(digest, data[i]);
    for (size_t i = 0; i < count; i += 1 + i / 8) {
        long double sum = 0;
        for (int rank = 0; rank < world.size; rank++)
            sum += inexact(rank, i);
        CHECK(fabsl(real_load(element, data + i * size) / sum - 1) < (size == 2 ? 0.07 : 1e-5));
    }
    free(data);
    call_free(call);
    return digest;
}

static void inexact_sums_have_the_same_bits(void)
{
    const struct element *reals[] = {ELEMENT(FLOAT16), ELEMENT(BFLOAT16), ELEMENT(FLOAT32),
                                     ELEMENT(FLOAT64)};
    static const size_t counts[] = {3, 50, 2001, 70001};
    EACH(real, reals)
        EACH(count, counts) {
            if (against_libucc && libucc_is_wrong(*real, UCC_OP_SUM))
                continue;
            uint64_t digest = inexact_sum(*real, *count, 0), all[MAX_RANKS];
            CHECK_THAT(inexact_sum(*real, *count, world.size - 1) == digest,
                       "the bits depend on which rank comes last");
            world_allgather(&digest, all, sizeof digest);
            CHECK_THAT(all[0] == digest, "the bits differ from rank 0's");
        }
}

int main(void)
{
    world_open();
    RUN(meaningful_pairs);
    RUN(meaningless_pairs);
    RUN(a_refusal_takes_no_sequence_number);
    RUN(every_datatype_is_moved);
    RUN(inexact_sums_have_the_same_bits);
    return world_close();
}
