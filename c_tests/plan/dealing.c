/* uccx_deal_bins: its answers go unchanged into real collectives. */
#include "refusal.h"

enum { ITEMS = 40, LONGEST = 9 };

struct transfer {
    uccx_transfer_t is;
    uint64_t order[ITEMS], counts[MAX_RANKS], displacements[MAX_RANKS];
    int32_t buffer[ITEMS * LONGEST];
};

static struct {
    struct transfer send, receive;
} out;

static uint64_t lengths[ITEMS], owners[ITEMS], starts[ITEMS + 1], items[ITEMS];

static void reset(struct transfer *it)
{
    GARBAGE(*it);
    it->is.order = it->order;
    it->is.counts = it->counts;
    it->is.displacements = it->displacements;
}

/* Some items have length 0, and the last rank of several owns none. */
static uccx_deal_params_t packed(void)
{
    for (int item = 0; item < ITEMS; item++) {
        lengths[item] = item * 7 % (LONGEST + 1);
        owners[item] = item / 3 % (world.size > 1 ? world.size - 1 : 1);
    }
    uccx_pack_params_t params = {UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE, ITEMS, lengths, 16,
                                 UCCX_PACK_FIRST_FIT_SHUFFLE, .bin_count_multiple = world.size};
    uccx_bins_t bins = {.starts = starts, .items = items};
    CHECK_OK(uccx_pack_sequences(&params, &bins));
    reset(&out.send);
    reset(&out.receive);
    /* Neither the root nor the owners are in the mask yet. */
    return (uccx_deal_params_t){0, ITEMS, lengths, bins, world.size, world.rank, -1, (void *)8};
}

static int32_t token(uint64_t item, uint64_t at)
{
    return item * 100 + at;
}

static ucc_coll_buffer_info_v_t blocks_of(struct transfer *it)
{
    return (ucc_coll_buffer_info_v_t){it->buffer, it->is.counts, it->is.displacements, UCC_DT_INT32,
                                      UCC_MEMORY_TYPE_HOST};
}

/* Deals, and moves the items from their owners, or from `root` unless that is negative. */
static void move_and_check(uccx_deal_params_t params, int root)
{
    CHECK_OK(uccx_deal_bins(&params, &out.send.is, &out.receive.is));
    uint64_t filled = 0;
    for (uint64_t *item = out.send.order; item < out.send.order + out.send.is.n_items; item++)
        for (uint64_t at = 0; at < lengths[*item]; at++)
            out.send.buffer[filled++] = token(*item, at);
    CHECK(filled == out.send.is.n_elements);

    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
        .coll_type = root < 0 ? UCC_COLL_TYPE_ALLTOALLV : UCC_COLL_TYPE_SCATTERV,
        .src.info_v = blocks_of(&out.send),
        .dst.info_v = blocks_of(&out.receive),
        .root = root,
    };
    if (root >= 0)
        args.dst.info = (ucc_coll_buffer_info_t){out.receive.buffer, out.receive.is.n_elements,
                                                 UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init_and_post(&args, &request, world.handle));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));

    uint64_t n_items = 0, n_elements = 0;
    for (int peer = 0; peer < world.size; peer++)
        for (uint64_t bin = world.rank; bin < params.bins.n_bins; bin += world.size)
            for (uint64_t i = params.bins.starts[bin]; i < params.bins.starts[bin + 1]; i++) {
                if (peer != (root < 0 ? (int)owners[items[i]] : root))
                    continue;
                CHECK(out.receive.order[n_items++] == items[i]);
                for (uint64_t at = 0; at < lengths[items[i]]; at++)
                    CHECK(out.receive.buffer[n_elements++] == token(items[i], at));
            }
    CHECK(n_items == out.receive.is.n_items && n_elements == out.receive.is.n_elements);
    CHECK(out.send.counts[world.size] == UNTOUCHED);
}

static void a_root_scatters(void)
{
    move_and_check(packed(), 0);
    uccx_deal_params_t params = packed();
    params.mask = UCCX_DEAL_PARAM_FIELD_ROOT;
    params.root = world.size - 1;
    move_and_check(params, params.root);
}

static void owners_exchange(void)
{
    uccx_deal_params_t params = packed();
    params.mask = UCCX_DEAL_PARAM_FIELD_OWNERS;
    params.owners = owners;
    move_and_check(params, -1);
}

static void a_run_of_bins_is_dealt_alone(void)
{
    for (int count = 0; count <= world.size + 1; count++) {
        uccx_deal_params_t params = packed();
        params.bins.starts += world.size;
        params.bins.n_bins = count;
        move_and_check(params, 0);
    }
}

static void either_side_may_be_left_out(void)
{
    uccx_deal_params_t params = packed();
    params.n_ranks = 1;
    params.rank = 0;
    CHECK_OK(uccx_deal_bins(&params, &out.send.is, NULL));
    CHECK_OK(uccx_deal_bins(&params, NULL, &out.receive.is));
    CHECK(out.send.is.n_items == ITEMS && out.receive.is.n_items == ITEMS);
}

#define REFUSES_AS(wanted, words, ...) \
    do { \
        uccx_deal_params_t it = packed(); \
        __VA_ARGS__; \
        CHECK_REFUSED(uccx_deal_bins(&it, &out.send.is, &out.receive.is), wanted, out, words); \
    } while (0)
#define REFUSES(...) REFUSES_AS(UCC_ERR_INVALID_PARAM, __VA_ARGS__)

static void bad_arguments_are_refused_by_every_rank(void)
{
    REFUSES("ranks, not 0", it.n_ranks = 0);
    REFUSES("ranks, not 16777217", it.n_ranks = (1 << 24) + 1);
    REFUSES("rank 9 is outside", it.n_ranks = it.rank = 9);
    REFUSES("root 9 is outside", it.mask = UCCX_DEAL_PARAM_FIELD_ROOT, it.n_ranks = it.root = 9);
    REFUSES("item 3 is on rank 9", it.mask = UCCX_DEAL_PARAM_FIELD_OWNERS, it.owners = owners,
            it.n_ranks = owners[3] = 9);
    REFUSES("owners is NULL", it.mask = UCCX_DEAL_PARAM_FIELD_OWNERS, it.owners = NULL);
    REFUSES("both root and owners", it.mask = 3);
    REFUSES("40 items cannot fill", it.bins.n_bins = -1);
    REFUSES("bin 1 runs from", starts[2] = starts[1]);
    REFUSES("bin 1 runs from", starts[2] = ITEMS + 1);
    REFUSES("holds item 40", items[5] = ITEMS);
    REFUSES("item 7 twice", items[0] = items[ITEMS - 1] = 7);
    REFUSES("add up to 2^64", lengths[0] = lengths[1] = 1ull << 63);
    REFUSES("receive: displacements is NULL", out.receive.is.displacements = NULL);
    REFUSES_AS(UCC_ERR_NOT_SUPPORTED, "unknown bits 0x4", it.mask = 4);
    CHECK_REFUSED(uccx_deal_bins(NULL, &out.send.is, NULL), UCC_ERR_INVALID_PARAM, out, "is NULL");
}

int main(void)
{
    world_open();
    RUN(a_root_scatters);
    RUN(owners_exchange);
    RUN(a_run_of_bins_is_dealt_alone);
    RUN(either_side_may_be_left_out);
    RUN(bad_arguments_are_refused_by_every_rank);
    return world_close();
}
