/* The kernels give the bits of the host's loops, for any operands at any element's alignment. */
#include "emulated.h"

/* A shorter call would be reduced on the host. */
enum { BYTES = 16 * KiB + 5 * 32, WORD = sizeof(uint64_t) };

/* The bytes of one real number in an element, or 0 for an integer. */
static size_t real_size(const struct element *element)
{
    enum number number = element->number;
    return number == REAL ? element->size : number == COMPLEX ? element->size / 2 : 0;
}

static uint64_t infinity_of(const struct element *element)
{
    size_t size = real_size(element);
    return element == ELEMENT(FLOAT16) ? 0x7c00
           : size == 2                 ? 0x7f80
           : size == 4                 ? 0x7f800000
                                       : 0x7ff0000000000000;
}

/* Random bits, among which zeros, subnormals, infinities, NaNs and near neighbours are common. */
static void invent(const struct element *element, char *data)
{
    size_t size = real_size(element);
    if (size == 0)
        size = element->size < WORD ? element->size : WORD;
    uint64_t sign = 1ull << (8 * size - 1), infinity = infinity_of(element);
    for (size_t at = 0; at < BYTES; at += size) {
        uint64_t own = mix(at, world.rank), shared = mix(at, MAX_RANKS), choice = mix(own, 0);
        const uint64_t picks[] = {0, own & 0x7f, infinity, infinity - 1, ~0ull, own,
                                  shared ^ (own & 0xff), shared ^ (own & 0xf)};
        memcpy(data + at, &(uint64_t){picks[choice % LENGTH(picks)] ^ (choice & sign)}, size);
    }
}

/* The payload of a NaN is not promised. */
static void level_nans(const struct element *element, char *data)
{
    size_t size = real_size(element);
    for (size_t at = 0; size && at < BYTES; at += size) {
        uint64_t bits = 0;
        memcpy(&bits, data + at, size);
        if ((bits & ~(1ull << (8 * size - 1))) > infinity_of(element))
            memset(data + at, 0xff, size);
    }
}

static void reduce_in(enum memory kind, const struct element *element, ucc_reduction_op_t op,
                      const size_t skews[2], char *data)
{
    memory_choose(kind, kind);
    struct buffer *src = buffer_new(BYTES, skews[0], 0), *dst = buffer_new(BYTES, skews[1], 0);
    invent(element, data);
    buffer_write(src, 0, data, BYTES);
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE, .op = op,
                            .src.info = buffer_info(src, BYTES / element->size, element->type),
                            .dst.info = buffer_info(dst, BYTES / element->size, element->type)};
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init_and_post(&args, &request, world.handle));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    buffer_accept(dst, 0, BYTES);
    buffer_check(dst, "dst");
    buffer_read(dst, 0, data, BYTES);
    level_nans(element, data);
    buffer_free(src);
    buffer_free(dst);
}

static void every_kernel(void)
{
    EACH(element, elements)
        for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++) {
            if (!op_is_meaningful(element, op) || real_size(element) > WORD)
                continue;
            /* Vectors between a head and a tail, then no vectors at all. */
            const size_t size = element->size, skews[][2] = {{size, size}, {0, size}};
            static char wanted[BYTES], got[BYTES];
            reduce_in(HOST_MEMORY, element, op, skews[0], wanted);
            EACH(skew, skews) {
                doing("%s of %s, skewed by %zu", op_names[op], element->name, **skew);
                bool counted = driver_symbol("emu_count");
                long launches = counted ? count_of(EMU_LAUNCHES) : 0;
                reduce_in(DEVICE_MEMORY, element, op, *skew, got);
                CHECK(memcmp(got, wanted, BYTES) == 0);
                CHECK(world_any(!counted || count_of(EMU_LAUNCHES) > launches));
            }
        }
}

int main(void)
{
    world_open();
    RUN(every_kernel);
    return world_close();
}
