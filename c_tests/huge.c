/* Lengths and displacements past 4 GiB, between two ranks. Sources are sparse: zeros that were
 * never touched, with a mark every MiB or so. Only destinations take memory. */
#include "harness/harness.h"

#define GiB (KiB * MiB)
static const size_t BYTES = 4 * GiB + 3 * MiB + 8, MARK_STRIDE = MiB + 8 * 509;

static uint64_t number_in(const char *path, const char *format, uint64_t otherwise)
{
    char line[256];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file) && sscanf(line, format, &otherwise) != 1)
        continue;
    if (file)
        fclose(file);
    return otherwise;
}

static bool memory_is_short(void)
{
    return number_in("/proc/meminfo", "MemAvailable: %lu", 0) * KiB < 6 * GiB ||
           number_in("/sys/fs/cgroup/memory.max", "%lu", UINT64_MAX) < 6 * GiB;
}

/* Visits the marks from the last word down. */
#define EACH_MARK(at) for (size_t at = BYTES - 8; at < BYTES; at -= MARK_STRIDE)

static struct buffer *marked(void)
{
    struct buffer *buffer = buffer_new(BYTES, 0, BUFFER_SPARSE);
    EACH_MARK(at)
        buffer_store(buffer, at, &(uint64_t){mix(world.rank, at)}, 8);
    return buffer;
}

static uint64_t word_at(const struct buffer *buffer, size_t at)
{
    uint64_t word;
    buffer_read(buffer, at, &word, sizeof word);
    return word;
}

static void run(ucc_coll_args_t args)
{
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&args, &request, world.handle));
    CHECK_OK(ucc_collective_post(request));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
}

/* Both tests write here on rank 1, which pays for the pages once. */
static struct buffer *result;

static void bcast(void)
{
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BCAST,
                          .src.info = buffer_info(result, BYTES, UCC_DT_UINT8)});
    EACH_MARK(at)
        CHECK_THAT(word_at(result, at) == mix(0, at), "the word at %zu is wrong", at);
    buffer_check(result, "the buffer");
}

static void reduce(void)
{
    struct buffer *src = marked();
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_REDUCE, .op = UCC_OP_BXOR, .root = 1,
                          .src.info = buffer_info(src, BYTES, UCC_DT_UINT8),
                          .dst.info = buffer_info(result, BYTES, UCC_DT_UINT8)});
    EACH_MARK(at)
        CHECK_THAT(world.rank != 1 || word_at(result, at) == (mix(0, at) ^ mix(1, at)),
                   "the word at %zu is wrong", at);
    buffer_check(result, "dst");
    buffer_free(src);
}

/* The 32-bit displacement is small; only its product with the element's size is not. */
static void distant_blocks(void)
{
    struct buffer *src = buffer_new(8, 0, 0), *dst = buffer_new(BYTES, 0, BUFFER_SPARSE);
    uint32_t counts[] = {1, 1}, displacements[] = {BYTES / 8 - 1, 0};
    buffer_write(src, 0, &(uint64_t){100 + world.rank}, 8);
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLGATHERV,
                          .src.info = buffer_info(src, 1, UCC_DT_UINT64),
                          .dst.info_v = {dst->at, (ucc_count_t *)counts,
                                         (ucc_aint_t *)displacements, UCC_DT_UINT64, dst->type}});
    CHECK(word_at(dst, BYTES - 8) == 100 && word_at(dst, 0) == 101);
    buffer_check(dst, "dst");
    buffer_free(src);
    buffer_free(dst);
}

int main(void)
{
    world_open();
    CHECK(world.size == 2);
    if (skipped(world_any(memory_is_short()), "needs 6 GiB of free memory"))
        return world_close(), EXIT_SKIPPED;
    result = marked();
    RUN(bcast);
    RUN(reduce);
    RUN(distant_blocks);
    buffer_free(result);
    return world_close();
}
