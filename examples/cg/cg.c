// Conjugate gradients for Poisson's equation -Δu = f on the unit square, with u = 0 on its edge.
// MPI starts the ranks, and UCC carries all that they exchange.
//
//     mpirun -n 4 ./cg [POINTS_PER_SIDE]
//
// f is chosen so that u = x(1-x)y(1-y). The five-point stencil is exact for that, so what error
// remains is the solver's.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <ucc/api/uccx_mpi.h>

static const double TOLERANCE = 1e-10, ALLOWED_ERROR = 1e-9;
enum { MOST_POINTS = 20000 };

// This rank's rows of an n by n grid.
struct strip {
    int n, rows, points;
    double *above, *below; // The neighbours' nearest rows, or zeros at the edge.
};

static uccx_mpi_t ucc;
static int rank, ranks;

static void fail(const char *why)
{
    fprintf(stderr, "cg: rank %d: %s\n", rank, why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void check(ucc_status_t status)
{
    if (status != UCC_OK)
        fail(ucc_status_string(status));
}

static void *zeros(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

static void run(ucc_coll_req_h request)
{
    check(ucc_collective_post(request));
    while (ucc_collective_test(request) == UCC_INPROGRESS)
        check(ucc_context_progress(ucc.context));
    check(ucc_collective_test(request));
}

static double over_all_ranks(ucc_reduction_op_t op, double mine)
{
    double all;
    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .op = op,
        .src.info = {&mine, 1, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
        .dst.info = {&all, 1, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
    };
    ucc_coll_req_h request;
    check(ucc_collective_init(&args, &request, ucc.team));
    run(request);
    check(ucc_collective_finalize(request));
    return all;
}

// Every rank gets the same bits, so all leave the solver's loop together.
static double dot(const struct strip *strip, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < strip->points; i++)
        sum += a[i] * b[i];
    return over_all_ranks(UCC_OP_SUM, sum);
}

// A persistent request that swaps the outer rows of v with the neighbours: a sparse alltoallv.
// `table` has three zeros for each rank, and outlasts the request.
static ucc_coll_req_h prepare_halo(const struct strip *strip, double *v, uint64_t *table)
{
    uint64_t *counts = table, *from = counts + ranks, *into = from + ranks;
    if (rank > 0)
        counts[rank - 1] = strip->n;
    if (rank + 1 < ranks) {
        counts[rank + 1] = strip->n;
        from[rank + 1] = strip->points - strip->n;
        into[rank + 1] = strip->below - strip->above;
    }
    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = UCC_COLL_ARGS_FLAG_PERSISTENT | UCC_COLL_ARGS_FLAG_COUNT_64BIT |
                 UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
        .coll_type = UCC_COLL_TYPE_ALLTOALLV,
        .src.info_v = {v, counts, from, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
        .dst.info_v = {strip->above, counts, into, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
    };
    ucc_coll_req_h request;
    check(ucc_collective_init(&args, &request, ucc.team));
    return request;
}

// The stencil: -h²Δv.
static void apply(const struct strip *strip, const double *v, double *result)
{
    int n = strip->n;
    for (int row = 0; row < strip->rows; row++, v += n, result += n) {
        const double *up = row > 0 ? v - n : strip->above;
        const double *down = row + 1 < strip->rows ? v + n : strip->below;
        for (int i = 0; i < n; i++)
            result[i] = 4 * v[i] - up[i] - down[i] - (i > 0 ? v[i - 1] : 0) -
                        (i + 1 < n ? v[i + 1] : 0);
    }
}

// Starts from u = 0, with the right-hand side in the residual r. Returns the iterations.
static int solve(const struct strip *strip, double *u, double *r)
{
    double *p = zeros(strip->points, sizeof *p), *q = zeros(strip->points, sizeof *q);
    uint64_t *table = zeros(3 * (size_t)ranks, sizeof *table);
    ucc_coll_req_h halo = prepare_halo(strip, p, table);
    double rr = dot(strip, r, r), goal = rr * TOLERANCE * TOLERANCE, beta = 0;
    int iterations = 0;
    for (; rr > goal && iterations < 10 * strip->n; iterations++) {
        for (int i = 0; i < strip->points; i++)
            p[i] = r[i] + beta * p[i];
        run(halo);
        apply(strip, p, q);
        double alpha = rr / dot(strip, p, q), last_rr = rr;
        for (int i = 0; i < strip->points; i++) {
            u[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
        rr = dot(strip, r, r);
        beta = rr / last_rr;
    }
    check(ucc_collective_finalize(halo));
    free(table);
    free(p);
    free(q);
    return iterations;
}

// x(1-x) at a row or column.
static double arch(int index, int n)
{
    double x = (index + 1.0) / (n + 1);
    return x * (1 - x);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long side = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
    if (side < ranks || side > MOST_POINTS)
        fail("POINTS_PER_SIDE is at least the number of ranks, and at most 20000");
    check(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc));

    int n = (int)side, first_row = n * rank / ranks, rows = n * (rank + 1) / ranks - first_row;
    double *ghosts = zeros(2 * n, sizeof *ghosts), h = 1.0 / (n + 1);
    struct strip strip = {n, rows, rows * n, ghosts, ghosts + n};
    double *u = zeros(strip.points, sizeof *u), *r = zeros(strip.points, sizeof *r);
    for (int i = 0; i < strip.points; i++)
        r[i] = h * h * 2 * (arch(i % n, n) + arch(first_row + i / n, n));

    int iterations = solve(&strip, u, r);

    double error = 0;
    for (int i = 0; i < strip.points; i++) {
        double off = fabs(u[i] - arch(i % n, n) * arch(first_row + i / n, n));
        error = fmax(error, isnan(off) ? INFINITY : off);
    }
    error = over_all_ranks(UCC_OP_MAX, error);
    if (rank == 0)
        printf("%d x %d points on %d ranks: %d iterations, largest error %.1e\n", n, n, ranks,
               iterations, error);

    free(ghosts);
    free(u);
    free(r);
    check(uccx_mpi_destroy(&ucc));
    MPI_Finalize();
    return error <= ALLOWED_ERROR ? EXIT_SUCCESS : EXIT_FAILURE;
}
