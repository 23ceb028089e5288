/* All 16 collectives give the right bytes: every root, length and way of describing buffers. */
#include "harness/harness.h"

static void at_every_length(enum collective c, const struct element *element, unsigned how)
{
    /* On both sides of where a transport may change its ways. */
    static const size_t edges[] = {8, 24, 32, 56, 256, 472, 512, 4 * KiB, 16 * KiB, 32 * KiB, 64 * KiB};
    int root = 0;
    EACH(bytes, edges)
        for (size_t count = *bytes / element->size - 1; count <= *bytes / element->size + 1;
             count++)
            case_run(world, (struct test_case){c, count, element, .root = root++ % world.size,
                                               .how = how, .seed = count});
}

static void every_root(void)
{
    static const size_t counts[] = {0, 1, 77, 9001};
    EACH_COLLECTIVE(c)
        for (int root = 0; root < (has(c, ROOTED) ? world.size : 1); root++)
            EACH(count, counts)
                case_run(world, (struct test_case){c, *count, .root = root, .seed = root});
}

static void every_short_length(void)
{
    EACH_COLLECTIVE(c)
        for (size_t count = 0; count < 520 && !has(c, NO_DATA); count += count < 70 ? 1 : 7)
            case_run(world, (struct test_case){c, count, ELEMENT(UINT8), .root = count % world.size,
                                               .how = MISALIGNED, .seed = count});
}

static void lengths_near_edges(void)
{
    EACH_COLLECTIVE(c) {
        at_every_length(c, ELEMENT(UINT8), MISALIGNED);
        at_every_length(c, ELEMENT(FLOAT64), IN_PLACE);
    }
}

static void long_vectors(void)
{
    static const size_t totals[] = {64 * KiB, 128 * KiB + 4, 256 * KiB, 700 * KiB - 4,
                                    3 * MiB + 28};
    static const unsigned hows[] = {MISALIGNED, IN_PLACE};
    EACH_COLLECTIVE(c)
        EACH(total, totals)
            EACH(how, hows) {
                size_t count = *total / 4 / (has(c, SPLITS | COLLECTS) ? world.size : 1);
                case_run(world,
                         (struct test_case){c, count, .root = count % world.size, .how = *how});
            }
}

static void in_each_way(const unsigned *hows, size_t length)
{
    const size_t counts[] = {0, 1, 6, 301, 90001 / world.size};
    int root = 0;
    EACH_COLLECTIVE(c)
        for (size_t i = 0; i < length; i++)
            EACH(count, counts)
                case_run(world, (struct test_case){c, *count, .root = root++ % world.size,
                                                   .how = hows[i], .seed = i});
}
#define IN_EACH_WAY(...) \
    in_each_way((unsigned[]){__VA_ARGS__}, LENGTH(((unsigned[]){__VA_ARGS__})))

static void in_place(void)
{
    IN_EACH_WAY(IN_PLACE, IN_PLACE | MISALIGNED | LIKE_MPI, IN_PLACE | GAPS | REVERSED);
}

static void unknown_memory_type(void)
{
    IN_EACH_WAY(LIKE_MPI);
}

static void array_widths(void)
{
    IN_EACH_WAY(COUNTS_64, DISPLACEMENTS_64 | GAPS, COUNTS_64 | DISPLACEMENTS_64 | IN_PLACE);
}

static void displacements(void)
{
    IN_EACH_WAY(GAPS, REVERSED, GAPS | REVERSED | MISALIGNED);
}

static void null_bases(void)
{
    IN_EACH_WAY(ABSOLUTE | COUNTS_64, ABSOLUTE | REVERSED | MISALIGNED, ABSOLUTE | IN_PLACE);
}

static void differing_datatypes(void)
{
    IN_EACH_WAY(RETYPED, RETYPED | GAPS, RETYPED | IN_PLACE);
}

static void unflagged_aliasing(void)
{
    IN_EACH_WAY(ALIASED, ALIASED | ABSOLUTE | COUNTS_64);
}

static void read_only_sources(void)
{
    IN_EACH_WAY(READ_ONLY, READ_ONLY | MISALIGNED | GAPS);
}

/* While `late` stays away, nobody who must wait for it finishes, however long they try. */
static void waits_for(enum collective c, int root, int late)
{
    struct call *call = call_init(call_new(world, (struct test_case){c, .root = root}));
    if (world.rank != late)
        call_post(call);
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 10; j++)
            turn(world.context);
        world_meet_progressing(world.context);
    }
    if (world.rank != late && (c != FANIN || world.rank == root))
        CHECK_STATUS(ucc_collective_test(call->request), UCC_INPROGRESS);
    world_meet();
    if (world.rank == late)
        call_post(call);
    call_finish(call);
}

static void synchronisation_waits(void)
{
    for (int late = 0; late < world.size; late++) {
        waits_for(BARRIER, 0, late);
        waits_for(FANIN, (late + 1) % world.size, late);
        waits_for(FANIN, 0, late);
        waits_for(FANOUT, late, late);
    }
}

int main(void)
{
    world_open();
    RUN(every_root);
    RUN(every_short_length);
    RUN(lengths_near_edges);
    RUN(long_vectors);
    RUN(in_place);
    RUN(unknown_memory_type);
    RUN(array_widths);
    RUN(displacements);
    RUN(null_bases);
    RUN(differing_datatypes);
    RUN(unflagged_aliasing);
    RUN(read_only_sources);
    RUN(synchronisation_waits);
    return world_close();
}
