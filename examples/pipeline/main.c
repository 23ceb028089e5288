/* Runs a model over packed sequences, in pipelines that work side by side.
 *
 *     ucc_run -n 6 pipeline 3      two pipelines of three stages; the default is two stages
 *
 * Every rank makes the same plan by itself. The last stages compare each sequence's result with
 * that of the whole model on the sequence alone. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ucc/api/uccx.h>

#include "model.h"

#define MUST(call) must(call, #call)

static ucc_context_h context;

/* The plan. */
static uccx_placement_t place;
static uint64_t stages[LAYERS];
static uint8_t is_global[LAYERS];
static uint64_t lengths[SEQUENCES], starts[SEQUENCES + 1], items[SEQUENCES];
static uccx_bins_t bins = {.starts = starts, .items = items};

static void must(ucc_status_t status, const char *what)
{
    if (status != UCC_OK) {
        fprintf(stderr, "%s: %s\n", what, ucc_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static uint64_t *words(uint64_t count)
{
    uint64_t *array = calloc(count, sizeof *array);
    must(array ? UCC_OK : UCC_ERR_NO_MEMORY, "calloc");
    return array;
}

static ucc_team_h create_team(ucc_ep_map_t map, uint64_t ep)
{
    ucc_team_params_t params = {
        .mask = UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_EP |
                UCC_TEAM_PARAM_FIELD_EP_RANGE,
        .ep_map = map,
        .ep = ep,
        .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
    };
    ucc_team_h team;
    ucc_status_t status;
    MUST(ucc_team_create_post(&context, 1, &params, &team));
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        MUST(ucc_context_progress(context));
    must(status, "creating a team");
    return team;
}

static void run(ucc_team_h team, ucc_coll_args_t args)
{
    ucc_coll_req_h request;
    ucc_status_t status;
    MUST(ucc_collective_init_and_post(&args, &request, team));
    while ((status = ucc_collective_test(request)) > UCC_OK)
        MUST(ucc_context_progress(context));
    must(status, "a collective");
    MUST(ucc_collective_finalize(request));
}

static ucc_coll_buffer_info_t buffer(uint32_t *values, uint64_t count)
{
    return (ucc_coll_buffer_info_t){values, count, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST};
}

static void split_model(uint64_t n_stages)
{
    uccx_split_params_t params = {
        .mask = UCCX_SPLIT_PARAM_FIELD_PREFIXES | UCCX_SPLIT_PARAM_FIELD_GLOBALS,
        .n_layers = LAYERS,
        .names = layer_names,
        .n_stages = n_stages,
        .n_prefixes = 1,
        .prefixes = (const char *[]){"blocks"},
        .n_globals = 1,
        .globals = (const char *[]){"positions"},
    };
    MUST(uccx_split_pipeline(&params, stages, is_global));
}

/* With a multiple of the pipelines as the number of bins, all take equally many steps. */
static void pack_sequences(uint64_t replicas)
{
    for (uint64_t sequence = 0; sequence < SEQUENCES; sequence++)
        lengths[sequence] = sequence_length(sequence);
    uccx_pack_params_t params = {
        .mask = UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE | UCCX_PACK_PARAM_FIELD_FLAGS,
        .n_items = SEQUENCES,
        .lengths = lengths,
        .capacity = CAPACITY,
        .algorithm = UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING,
        .bin_count_multiple = replicas,
        .flags = UCCX_PACK_FLAG_EVEN_LOAD,
    };
    MUST(uccx_pack_sequences(&params, &bins));
}

/* The first of the first stages reads all sequences, and gives each of them its bins. */
static void scatter_tokens(ucc_team_h first_stages, uint64_t replicas, uint32_t *tokens)
{
    static uint32_t all[SEQUENCES * CAPACITY];
    uint64_t *arrays = words(4 * replicas), order[2][SEQUENCES];
    uccx_transfer_t send = {0, 0, order[0], arrays, arrays + replicas};
    uccx_transfer_t receive = {0, 0, order[1], arrays + 2 * replicas, arrays + 3 * replicas};
    uccx_deal_params_t params = {
        .n_items = SEQUENCES,
        .lengths = lengths,
        .bins = bins,
        .n_ranks = replicas,
        .rank = place.replica,
    };
    MUST(uccx_deal_bins(&params, &send, &receive));

    for (uint64_t i = 0, at = 0; i < send.n_items; at += lengths[send.order[i++]])
        read_sequence(send.order[i], all + at);
    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
        .coll_type = UCC_COLL_TYPE_SCATTERV,
        .src.info_v = {all, send.counts, send.displacements, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
        .dst.info = buffer(tokens, receive.n_elements),
    };
    run(first_stages, args);
    free(arrays);
}

static ucc_coll_args_t broadcast(uint32_t *values, uint64_t count, uint64_t root)
{
    return (ucc_coll_args_t){
        .coll_type = UCC_COLL_TYPE_BCAST, .src.info = buffer(values, count), .root = root};
}

/* A send is a broadcast to an active set of two. */
static void pass_on(ucc_team_h pipeline, uint64_t from, struct batch *batch)
{
    ucc_coll_args_t args = broadcast(batch->values, batch->length, from);
    args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    args.active_set.start = from;
    args.active_set.stride = 1;
    args.active_set.size = 2;
    if (place.stage == from || place.stage == from + 1)
        run(pipeline, args);
}

static void forward(ucc_team_h pipeline, struct batch *batch)
{
    for (int layer = 0; layer < LAYERS; layer++) {
        if (layer > 0 && stages[layer] != stages[layer - 1])
            pass_on(pipeline, stages[layer - 1], batch);
        if (stages[layer] == place.stage)
            run_layer(layer, batch);
        if (is_global[layer])
            run(pipeline, broadcast(batch->positions, batch->length, stages[layer]));
    }
}

static bool is_right(uint64_t sequence, const uint32_t *result)
{
    struct batch alone = {.length = lengths[sequence]};
    read_sequence(sequence, alone.values);
    for (int layer = 0; layer < LAYERS; layer++)
        run_layer(layer, &alone);
    return memcmp(alone.values, result, alone.length * sizeof *result) == 0;
}

/* Takes a step for each of this pipeline's bins. A last stage returns its right results. */
static uint32_t take_steps(ucc_team_h pipeline, uint64_t replicas, const uint32_t *tokens)
{
    uint32_t right = 0;
    for (uint64_t bin = place.replica; bin < bins.n_bins; bin += replicas) {
        struct batch batch = {.length = 0};
        for (uint64_t i = starts[bin]; i < starts[bin + 1]; i++)
            batch.length += lengths[items[i]];
        if (place.stage == 0) {
            memcpy(batch.values, tokens, batch.length * sizeof *tokens);
            tokens += batch.length;
        }
        forward(pipeline, &batch);
        if (place.stage == stages[LAYERS - 1])
            for (uint64_t i = starts[bin], at = 0; i < starts[bin + 1]; at += lengths[items[i++]])
                right += is_right(items[i], batch.values + at);
    }
    return right;
}

/* Returns how many sequences came out right, in all pipelines together. */
static uint32_t work(ucc_team_h world, uint64_t size, uint64_t n_stages)
{
    uint64_t *eps = words(2 * size);
    place = (uccx_placement_t){.pipeline_eps = eps, .data_parallel_eps = eps + size};
    MUST(uccx_place_stages(&(uccx_place_params_t){.team = world, .n_stages = n_stages}, &place));
    ucc_team_h pipeline = create_team(place.pipeline_map, place.stage);
    ucc_team_h data_parallel = create_team(place.data_parallel_map, place.replica);
    free(eps);

    static uint32_t tokens[SEQUENCES * CAPACITY];
    uint64_t replicas = size / n_stages;
    split_model(n_stages);
    pack_sequences(replicas);
    if (place.stage == 0)
        scatter_tokens(data_parallel, replicas, tokens);
    uint32_t right = take_steps(pipeline, replicas, tokens), all_right;
    run(world, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLREDUCE, .op = UCC_OP_SUM,
                                 .src.info = buffer(&right, 1), .dst.info = buffer(&all_right, 1)});

    MUST(ucc_team_destroy(data_parallel));
    MUST(ucc_team_destroy(pipeline));
    return all_right;
}

int main(int argc, char **argv)
{
    char *rest = "";
    uint64_t n_stages = argc > 1 ? strtoull(argv[1], &rest, 10) : 2;
    if (argc > 2 || *rest) {
        fprintf(stderr, "usage: ucc_run -n RANKS %s [STAGES]\n", argv[0]);
        return 2;
    }

    ucc_lib_config_h lib_config;
    ucc_lib_h lib;
    MUST(ucc_lib_config_read(NULL, NULL, &lib_config));
    MUST(ucc_init(&(ucc_lib_params_t){.mask = 0}, lib_config, &lib));
    ucc_lib_config_release(lib_config);

    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB};
    ucc_context_config_h config;
    MUST(uccx_run_oob(&params.oob));
    MUST(ucc_context_config_read(lib, NULL, &config));
    MUST(ucc_context_create(lib, &params, config, &context));
    ucc_context_config_release(config);

    uint64_t rank = params.oob.oob_ep, size = params.oob.n_oob_eps;
    ucc_team_h world = create_team((ucc_ep_map_t){.type = UCC_EP_MAP_FULL, .ep_num = size}, rank);
    uint32_t right = work(world, size, n_stages);
    if (rank == 0)
        printf("pipelines: %d, stages: %d, boundaries between hosts: %d, bins: %d\n"
               "%u of %d sequences are right\n",
               (int)(size / n_stages), (int)n_stages, (int)place.n_crossings, (int)bins.n_bins,
               right, SEQUENCES);

    MUST(ucc_team_destroy(world));
    MUST(ucc_context_destroy(context));
    MUST(ucc_finalize(lib));
    return right == SEQUENCES ? EXIT_SUCCESS : EXIT_FAILURE;
}
