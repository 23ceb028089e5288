/* uccx_pack_sequences: known answers and refusals. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "refusal.h"

#define LENGTHS(...) LIST(n_items, lengths, uint64_t, __VA_ARGS__)
#define EIGHT LENGTHS(4, 1, 3, 2, 1, 3, 4, 5), .capacity = 8
#define SIXTY LENGTHS(35, 33, 20, 13, 12, 11, 5), .capacity = 60
#define CONCATENATIVE .algorithm = UCCX_PACK_CONCATENATIVE
#define FFD .algorithm = UCCX_PACK_FIRST_FIT_DECREASING
#define SHUFFLE .algorithm = UCCX_PACK_FIRST_FIT_SHUFFLE
#define MFFD .algorithm = UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING
#define FLAGS UCCX_PACK_PARAM_FIELD_FLAGS
#define MIN UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT
#define MULTIPLE UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE
#define SEED UCCX_PACK_PARAM_FIELD_SEED
#define COSTS UCCX_PACK_PARAM_FIELD_COSTS

static struct {
    uccx_bins_t bins;
    uint64_t starts[10], items[10];
} out;

static uccx_bins_t *fresh_bins(void)
{
    GARBAGE(out);
    out.bins.starts = out.starts;
    out.bins.items = out.items;
    return &out.bins;
}

#define PACKS(wanted, ...) packs(wanted, (uccx_pack_params_t){__VA_ARGS__})
static void packs(const char *wanted, uccx_pack_params_t params)
{
    doing("packing into %s", wanted);
    CHECK_OK(uccx_pack_sequences(&params, fresh_bins()));
    char text[64] = "", *end = text;
    for (uint64_t bin = 0; bin < out.bins.n_bins; bin++) {
        end = stpcpy(end, "[");
        for (uint64_t at = out.starts[bin]; at < out.starts[bin + 1]; at++)
            end += sprintf(end, "%" PRIu64, out.items[at]);
        end = stpcpy(end, "]");
    }
    CHECK_THAT(strcmp(text, wanted) == 0, "the bins are %s", text);
    CHECK(out.starts[0] == 0 && out.starts[out.bins.n_bins + 1] == UNTOUCHED);
    CHECK(out.items[params.n_items] == UNTOUCHED);
}

#define REFUSES_AS(status, words, ...) \
    do { \
        uccx_pack_params_t params = {__VA_ARGS__}; \
        fresh_bins(); \
        CHECK_REFUSED(uccx_pack_sequences(&params, &out.bins), status, out, words); \
    } while (0)
#define REFUSES(...) REFUSES_AS(UCC_ERR_INVALID_PARAM, __VA_ARGS__)

/* The answers of NeMo RL's packers. */
static void the_bins_are_nemos(void)
{
    PACKS("[012][345][6][7]", EIGHT, CONCATENATIVE);
    PACKS("[01][3][6][7][5][4][2]", MIN, EIGHT, CONCATENATIVE, .min_bin_count = 7);
    PACKS("[75][60][2341]", EIGHT, FFD);
    PACKS("[75][60][2341]", MULTIPLE, EIGHT, FFD, .bin_count_multiple = 3);
    PACKS("[75][60][234][1]", MULTIPLE, EIGHT, FFD, .bin_count_multiple = 2);
    PACKS("[75][60][2][1][4][3]", MIN | MULTIPLE, EIGHT, FFD, .min_bin_count = 5,
          .bin_count_multiple = 3);
    PACKS("[72][06][5314]", EIGHT, MFFD);
    PACKS("[026][134][5]", SIXTY, FFD);
    PACKS("[026][153][4]", SIXTY, MFFD);
    PACKS("", MULTIPLE, .capacity = 8, FFD, .bin_count_multiple = 2);
}

/* The orders come from another implementation of SplitMix64 and of the shuffle. */
static void a_seed_always_gives_the_same_order(void)
{
    PACKS("[12654037]", LENGTHS(1, 1, 1, 1, 1, 1, 1, 1), .capacity = 8, SHUFFLE);
    PACKS("[43207615]", SEED, LENGTHS(1, 1, 1, 1, 1, 1, 1, 1), .capacity = 8, SHUFFLE, .seed = 42);
}

static void the_load_is_evened_out(void)
{
    PACKS("[0123][5][4]", MIN, LENGTHS(1, 1, 1, 1, 1, 1), .capacity = 6, .min_bin_count = 3);
    PACKS("[45][02][13]", MIN | FLAGS, LENGTHS(1, 1, 1, 1, 1, 1), .capacity = 6, .min_bin_count = 3,
          .flags = UCCX_PACK_FLAG_EVEN_LOAD);
}

static void costs_are_evened_out_and_order_the_bins(void)
{
    const double squares[] = {4, 4, 1, 1, 1, 1};
    PACKS("[135][024]", COSTS, LENGTHS(2, 2, 1, 1, 1, 1), .capacity = 4, .costs = squares);
    PACKS("[1][2][0]", COSTS, LENGTHS(1, 1, 1), .capacity = 1, .costs = (double[]){0.5, 2, 1});
    REFUSES("item 1 has the cost -1", COSTS, LENGTHS(1, 1), .capacity = 1,
            .costs = (double[]){0, -1});
    REFUSES("costs is NULL", COSTS, EIGHT);
}

static void fields_outside_the_mask_are_not_read(void)
{
    PACKS("[75][60][2341]", EIGHT, FFD, .flags = -1, .min_bin_count = -1, .bin_count_multiple = -1);
    PACKS("[12654037]", LENGTHS(1, 1, 1, 1, 1, 1, 1, 1), .capacity = 8, SHUFFLE, .seed = 42);
    PACKS("[0][1]", LENGTHS(1, 1), .capacity = 1, .costs = (double[]){1, 2});
}

static void lengths_may_be_extreme(void)
{
    PACKS("[01]", LENGTHS(0, 0), .capacity = 0, CONCATENATIVE);
    PACKS("[0][12]", LENGTHS(UINT64_MAX, UINT64_MAX - 1, 1), .capacity = UINT64_MAX, MFFD);
}

static void bad_arguments_are_refused(void)
{
    REFUSES("item 2 has length 9, which is over the capacity", LENGTHS(1, 8, 9), .capacity = 8);
    REFUSES("min_bin_count -1 is negative", MIN, EIGHT, .min_bin_count = -1);
    REFUSES("bin_count_multiple 0 is below 1", MULTIPLE, EIGHT);
    REFUSES("4 is no packing algorithm", EIGHT, .algorithm = 4);
    REFUSES("-1 is no packing algorithm", EIGHT, .algorithm = -1);
    REFUSES("8 items cannot fill 9 bins", MIN | MULTIPLE, EIGHT, FFD, .min_bin_count = 7,
            .bin_count_multiple = 3);
    REFUSES("8 items cannot fill 18446744073709551612 bins", MIN | MULTIPLE, EIGHT,
            .min_bin_count = INT64_MAX, .bin_count_multiple = INT64_MAX - 1);
    REFUSES("0 items cannot fill 1 bins", MIN, .capacity = 8, .min_bin_count = 1);
    REFUSES("capacity is 0", MFFD);
    REFUSES("item 1 has length 0", LENGTHS(1, 0), .capacity = 8, MFFD);
    REFUSES("lengths is NULL", .n_items = 1);
    REFUSES("the limit is 2^32 - 1", .n_items = -1, .lengths = out.items);
    REFUSES_AS(UCC_ERR_NOT_SUPPORTED, "mask has the unknown bits 0x20", 1 << 5, EIGHT);
    REFUSES_AS(UCC_ERR_NOT_SUPPORTED, "flags has the unknown bits 0x2", FLAGS, EIGHT, .flags = 3);

    uccx_pack_params_t good = {EIGHT};
    CHECK_REFUSED(uccx_pack_sequences(NULL, &out.bins), UCC_ERR_INVALID_PARAM, out,
                  "params is NULL");
    CHECK_REFUSED(uccx_pack_sequences(&good, NULL), UCC_ERR_INVALID_PARAM, out, "bins is NULL");
    out.bins.items = NULL;
    CHECK_REFUSED(uccx_pack_sequences(&good, &out.bins), UCC_ERR_INVALID_PARAM, out,
                  "items is NULL");
}

/* The lengths are read-only zeros, which do not count against the limit on data. */
static void a_lack_of_memory_is_a_status(void)
{
    const size_t count = 2 * MiB, bytes = count * sizeof(uint64_t);
    uint64_t *zeros = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct rlimit limit;
    CHECK(zeros != MAP_FAILED && getrlimit(RLIMIT_DATA, &limit) == 0);
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, limit.rlim_max}) == 0);
    REFUSES_AS(UCC_ERR_NO_MEMORY, "no memory for a plan", .n_items = count, .lengths = zeros);
    CHECK(setrlimit(RLIMIT_DATA, &limit) == 0 && munmap(zeros, bytes) == 0);
}

int main(void)
{
    world_join();
    RUN(the_bins_are_nemos);
    RUN(a_seed_always_gives_the_same_order);
    RUN(the_load_is_evened_out);
    RUN(costs_are_evened_out_and_order_the_bins);
    RUN(fields_outside_the_mask_are_not_read);
    RUN(lengths_may_be_extreme);
    RUN(bad_arguments_are_refused);
    RUN(a_lack_of_memory_is_a_status);
    return EXIT_SUCCESS;
}
