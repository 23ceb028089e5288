/* The caller's floating-point state: each rank has another rounding mode, odd ranks flush
 * subnormals, and all trap on every exception. No data here calls for one.
 *
 * Given "ucx", inexact results are allowed once the context exists: UCX has them as it connects. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <ucc/api/uccx.h>

#include "harness/harness.h"

static int rounding, forbidden = FE_ALL_EXCEPT;
static bool traps;

static void become_strict(void)
{
    CHECK(fesetround(rounding) == 0);
#ifdef __x86_64__
    if (world.rank % 2)
        __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
    feclearexcept(FE_ALL_EXCEPT);
    /* Some processors cannot trap. Their flags still tell. */
    traps = feenableexcept(forbidden) >= 0;
}

static void become_lax(void)
{
    int raised = fetestexcept(forbidden), mode = fegetround(), trapping = fegetexcept();
    fesetenv(FE_DFL_ENV);
    CHECK_THAT(!raised, "the exceptions %#x were raised", raised);
    CHECK(mode == rounding && (!traps || trapping == forbidden));
}

#define STRICTLY(statement) \
    do { \
        become_strict(); \
        statement; \
        become_lax(); \
    } while (0)

static void allreduce(const struct element *element, ucc_reduction_op_t op, void *in, void *out,
                      size_t count)
{
    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = UCC_COLL_ARGS_FLAG_TIMEOUT,
        .timeout = 150.1,
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .src.info = {in, count, element->type, UCC_MEMORY_TYPE_HOST},
        .dst.info = {out, count, element->type, UCC_MEMORY_TYPE_HOST},
        .op = op,
    };
    ucc_coll_req_h request;
    doing("%s of %zu %s", op_names[op], count, element->name);
    become_strict();
    CHECK_OK(ucc_collective_init(&args, &request, world.handle));
    CHECK_OK(ucc_collective_post(request));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    become_lax();
}

/* With 3 ranks, the costs of two algorithms tie at these lengths, with cores to spare or without. */
static void ranks_choose_alike(void)
{
    static int32_t in[22740], out[22740];
    static const size_t counts[] = {1230, 22740};
    EACH(number, in)
        *number = 1 << world.rank;
    EACH(count, counts) {
        allreduce(ELEMENT(INT32), UCC_OP_SUM, in, out, *count);
        for (size_t i = 0; i < *count; i++)
            CHECK_THAT(out[i] == (1 << world.size) - 1, "element %zu is %d", i, out[i]);
    }
}

/* Every length of a vector's tail. The averages of integers are not whole. */
static void exact_reductions_raise_nothing(void)
{
    enum { MOST = 33, LARGEST = 32 };
    EACH(element, elements)
        for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++) {
            if (!op_is_meaningful(element, op))
                continue;
            struct reduction reduction = {element, op, world.size};
            /* The average of equal floats is exact. */
            bool equal = op == UCC_OP_AVG && (element->number == REAL || element->number == COMPLEX);
            _Alignas(LARGEST) char in[MOST * LARGEST], out[MOST * LARGEST], wanted[LARGEST];
            for (size_t i = 0; i < MOST; i++)
                reduction_input(reduction, i, equal ? 0 : world.rank, in + i * element->size);
            for (size_t count = 1; count <= (MOST - 1) / element->size + 1; count++) {
                allreduce(element, op, in, out, count);
                for (size_t i = 0; i < count; i++) {
                    if (equal)
                        reduction_input(reduction, i, 0, wanted);
                    else
                        reduction_result(reduction, i, wanted);
                    CHECK(reduction_agrees(reduction, out + i * element->size, wanted));
                }
            }
        }
}

static void a_timeout_raises_nothing(void)
{
    ucc_coll_args_t args = {.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                            .flags = UCC_COLL_ARGS_FLAG_TIMEOUT,
                            .coll_type = UCC_COLL_TYPE_BARRIER};
    ucc_coll_req_h request;
    struct team team = team_open(world.context, params_by_map(map_of_all(), world.rank, 7));
    log_begin();
    become_strict();
    args.timeout = NAN;
    CHECK_STATUS(ucc_collective_init(&args, &request, team.handle), UCC_ERR_INVALID_PARAM);
    /* Longer than UCC_STALL_TIME, so both lines are written. */
    args.timeout = 0.31;
    if (world.rank == 0) {
        CHECK_OK(ucc_collective_init(&args, &request, team.handle));
        CHECK_OK(ucc_collective_post(request));
        CHECK_STATUS(wait_for(request, world.context), UCC_ERR_TIMED_OUT);
        CHECK_OK(ucc_collective_finalize(request));
    }
    world_meet_progressing(world.context);
    become_lax();
    log_end();
    team_close(team);
}

static void split(const char *wanted, const double costs[4])
{
    const char *names[] = {"a", "b", "c", "d"};
    uccx_split_params_t params = {.mask = UCCX_SPLIT_PARAM_FIELD_COSTS, .n_layers = 4,
                                  .names = names, .n_stages = 2, .costs = costs};
    uint64_t stages[4];
    STRICTLY(CHECK_OK(uccx_split_pipeline(&params, stages, NULL)));
    for (int i = 0; i < 4; i++)
        CHECK_THAT((int)stages[i] == wanted[i] - '0', "layer %d is not as in %s", i, wanted);
}

static void plans_are_those_of_the_default_state(void)
{
    /* Rounded up, each small cost would make the first stage heavier than the last layer. */
    split("0001", (double[]){1, 0x1p-60, 0x1p-60, 1});
    split("0111", (double[]){3 * DBL_TRUE_MIN, DBL_TRUE_MIN, DBL_TRUE_MIN, DBL_TRUE_MIN});
}

static void flags_that_were_raised_stay(void)
{
    feraiseexcept(FE_OVERFLOW);
    CHECK_OK(ucc_context_destroy(context_open(world_lib, &world_oob, NULL)));
    CHECK(fetestexcept(FE_OVERFLOW));
}

int main(int argc, char **argv)
{
    static const int modes[] = {FE_DOWNWARD, FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO};
    setenv("UCC_STALL_TIME", "0.3", true);
    setenv("UCC_SUMMARY", "all", true);
    world_join();
    rounding = modes[world.rank % LENGTH(modes)];
    become_strict();
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    ucc_context_h context = context_open(world_lib, &world_oob, NULL);
    become_lax();
    if (argc > 1 && strcmp(argv[1], "ucx") == 0)
        forbidden &= ~FE_INEXACT;
    STRICTLY(world = team_open(context, params_by_oob(world_oob)));

    RUN(ranks_choose_alike);
    RUN(exact_reductions_raise_nothing);
    RUN(a_timeout_raises_nothing);
    RUN(plans_are_those_of_the_default_state);
    RUN(flags_that_were_raised_stay);

    log_begin();
    STRICTLY(world_close());
    CHECK(!strstr(log_end(), "summary of rank") == (world.rank != 0));
    return EXIT_SUCCESS;
}
