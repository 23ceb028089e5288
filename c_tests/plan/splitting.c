/* uccx_split_pipeline: known answers and refusals. */
#include <float.h>
#include <math.h>

#include "refusal.h"

#define NAMES(...) LIST(n_layers, names, const char *, __VA_ARGS__)
#define MODEL NAMES("emb", "L", "L.0", "L.0.mlp", "L.1", "L.2", "L.3", "L.4", "head")
#define POINTS(...) \
    .mask = UCCX_SPLIT_PARAM_FIELD_POINTS, LIST(n_points, points, uccx_split_point_t, __VA_ARGS__)
#define PREFIXES(...) \
    .mask = UCCX_SPLIT_PARAM_FIELD_PREFIXES, LIST(n_prefixes, prefixes, const char *, __VA_ARGS__)
#define COSTS(...) .mask = UCCX_SPLIT_PARAM_FIELD_COSTS, .costs = (double[]){__VA_ARGS__}
#define BEGINNING UCCX_SPLIT_BEGINNING
#define END UCCX_SPLIT_END

static struct {
    uint64_t stages[10];
    uint8_t is_global[10];
} out;

#define SPLITS(wanted, stages, ...) \
    splits(wanted, (uccx_split_params_t){.n_stages = stages, __VA_ARGS__})
static void splits(const char *wanted, uccx_split_params_t params)
{
    doing("splitting into %s", wanted);
    GARBAGE(out);
    CHECK_OK(uccx_split_pipeline(&params, out.stages, NULL));
    char text[10] = "";
    for (uint64_t layer = 0; layer < params.n_layers; layer++)
        text[layer] = '0' + out.stages[layer];
    CHECK_THAT(strcmp(text, wanted) == 0, "the stages are %s", text);
    CHECK(out.stages[params.n_layers] == UNTOUCHED);
}

#define REFUSES(words, stages, ...) \
    refuses(UCC_ERR_INVALID_PARAM, words, (uccx_split_params_t){.n_stages = stages, __VA_ARGS__})
static void refuses(ucc_status_t wanted, const char *words, uccx_split_params_t params)
{
    doing("expecting \"%s\"", words);
    GARBAGE(out);
    CHECK_REFUSED(uccx_split_pipeline(&params, out.stages, out.is_global), wanted, out, words);
}

static void at_points(void)
{
    SPLITS("000011111", 2, MODEL, POINTS({"L.0", END}));
    SPLITS("011111122", 3, MODEL, POINTS({"emb", END}, {"L.3", END}));
    SPLITS("011111122", 3, MODEL, POINTS({"L.3", END}, {"emb", END}));
    SPLITS("000000001", 2, MODEL, POINTS({"L", END}));
    SPLITS("000011111", 2, MODEL, POINTS({"L.1", BEGINNING}));
    SPLITS("011111122", 3, MODEL, POINTS({"emb", END}, {"L.4", BEGINNING}));
    SPLITS("001122222", 3, MODEL, POINTS({"L.0", BEGINNING}, {"L.0", END}));
    SPLITS("0011", 2, NAMES("fc1", "fc1.w", "fc10", "out"), POINTS({"fc1", END}));
    SPLITS("000000000", 1, MODEL);

    REFUSES("no layer comes after 'head'", 2, MODEL, POINTS({"head", END}));
    REFUSES("no layer comes after ''", 2, NAMES("", "a", "b"), POINTS({"", END}));
    REFUSES("no layer comes before 'emb'", 2, MODEL, POINTS({"emb", BEGINNING}));
    REFUSES("3 stages need 2 split points, not 1", 3, MODEL, POINTS({"L.1", END}));
    REFUSES("split point 'L\\n' names no layer", 2, MODEL, POINTS({"L\n", END}));
    REFUSES("layer 'L.1': 2 is no kind of split point", 2, MODEL, POINTS({"L.1", 2}));
    REFUSES("'L' and 'L.4' give the same cut", 3, MODEL, POINTS({"L", END}, {"L.4", END}));
    REFUSES("points[0] is NULL", 2, MODEL, POINTS({NULL, END}));
}

static void by_prefixes(void)
{
    SPLITS("000000111", 2, MODEL, PREFIXES("L"));
    SPLITS("000001122", 3, MODEL, PREFIXES("L"));
    SPLITS("000001111", 2, MODEL, PREFIXES("L", "emb"));
    SPLITS("00111", 2, NAMES("a.0", "a.1", "b.0", "b.1", "b.x"), PREFIXES("b", "none", "a"));
    SPLITS("0011", 2, NAMES("", "0", "1", "tail"), PREFIXES(""));

    REFUSES("'L' selects 5 layers, which cannot fill 6 stages", 6, MODEL, PREFIXES("L"));
    REFUSES("'X' selects 0 layers", 2, MODEL, PREFIXES("X"));
    REFUSES("'a.b' selects 0 layers", 2, NAMES("axb.0", "axb.1"), PREFIXES("a.b"));
    REFUSES("n_prefixes is 0", 2, MODEL, .mask = UCCX_SPLIT_PARAM_FIELD_PREFIXES);
}

static void by_costs(void)
{
    SPLITS("000011122", 3, MODEL, COSTS(4, 0, 2, 0, 2, 2, 2, 2, 4));
    SPLITS("0011", 2, NAMES("a", "b", "c", "d"), COSTS(1e-9, 2e-9, 2e-9, 1e-9));

    REFUSES("layer 'b' has the cost -1", 2, NAMES("a", "b"), COSTS(1, -1));
    REFUSES("layer 'b' has the cost NaN", 2, NAMES("a", "b"), COSTS(1, NAN));
    REFUSES("layer 'a' has the cost inf", 2, NAMES("a", "b"), COSTS(INFINITY, 1));
    REFUSES("with layer 'b', the costs overflow", 2, NAMES("a", "b"), COSTS(DBL_MAX, DBL_MAX));
    REFUSES("costs is NULL", 2, MODEL, .mask = UCCX_SPLIT_PARAM_FIELD_COSTS);
}

static void globals_are_marked(void)
{
    const char *globals[] = {"L.0", "emb"};
    uccx_split_params_t params = {MODEL, PREFIXES("L"), .n_stages = 2, .n_globals = 2, globals};
    CHECK_OK(uccx_split_pipeline(&params, out.stages, out.is_global));
    CHECK(memcmp(out.is_global, (uint8_t[9]){0}, 9) == 0);

    params.mask |= UCCX_SPLIT_PARAM_FIELD_GLOBALS;
    splits("000000111", params);
    CHECK_OK(uccx_split_pipeline(&params, out.stages, out.is_global));
    CHECK(memcmp(out.is_global, (uint8_t[10]){1, 0, 1, [9] = 0xA5}, 10) == 0);

    globals[1] = "mask";
    refuses(UCC_ERR_INVALID_PARAM, "the global 'mask' names no layer", params);
    params.globals = NULL;
    refuses(UCC_ERR_INVALID_PARAM, "globals is NULL", params);
}

static void bad_models_are_refused(void)
{
    REFUSES("n_stages is 0", 0, MODEL);
    REFUSES("9 layers cannot fill 10 stages", 10, MODEL);
    REFUSES("two layers are called 'a'", 1, NAMES("a", "b", "a"));
    REFUSES("names[1] is NULL", 1, NAMES("a", NULL));
    REFUSES("but selects 0", 2, MODEL);
    REFUSES("but selects 2", 2, MODEL, .mask = 3);
    refuses(UCC_ERR_NOT_SUPPORTED, "unknown bits 0x10", (uccx_split_params_t){1 << 4, MODEL, 1});

    uccx_split_params_t good = {MODEL, .n_stages = 1};
    CHECK_REFUSED(uccx_split_pipeline(&good, NULL, out.is_global), UCC_ERR_INVALID_PARAM, out,
                  "stages is NULL");
    CHECK_REFUSED(uccx_split_pipeline(NULL, out.stages, NULL), UCC_ERR_INVALID_PARAM, out,
                  "params is NULL");
}

int main(void)
{
    world_join();
    RUN(at_points);
    RUN(by_prefixes);
    RUN(by_costs);
    RUN(globals_are_marked);
    RUN(bad_models_are_refused);
    return EXIT_SUCCESS;
}
