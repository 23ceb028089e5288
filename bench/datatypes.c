/* Races the MPI layer against the MPI's own collectives on derived datatypes, in one job:
 *   mpicc -O2 datatypes.c -o datatypes && ucc_run --mpi mpirun -n 2 ./datatypes [plain]
 * With `plain` it races contiguous data instead, which is of interest between hosts.
 * The two take turns on each cell. A call's input is written just before it, and its time is that of
 * the slowest rank. Each line has the medians, and the last lines the MPI's time over the layer's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
enum { MOST_TURNS = 400, BANDS = 3, PLAIN = 5 };

typedef struct {
    __typeof__(MPI_Bcast) *bcast;
    __typeof__(MPI_Allgather) *allgather;
    __typeof__(MPI_Alltoall) *alltoall;
    __typeof__(MPI_Gather) *gather;
} contender_t;

static const char *const COLLECTIVES[] = {"bcast", "allgather", "alltoall", "gather"};
static const char *const SHAPES[] = {"column", "rows of 64 B", "rows of 1 KiB", "structs", "indexed", "plain"};
static const char *const BAND_NAMES[BANDS] = {"under 1 KiB", "between", "from 1 MiB"};
static const int SIZES[] = {96, 768, 6144, 49152, 393216, 1572864, 6291456};

static contender_t of_the_mpi(void)
{
    Dl_info info;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &info);
    void *mpi = dlopen(info.dli_fname, RTLD_LAZY);
    return (contender_t){dlsym(mpi, "PMPI_Bcast"), dlsym(mpi, "PMPI_Allgather"), dlsym(mpi, "PMPI_Alltoall"),
                         dlsym(mpi, "PMPI_Gather")};
}

/* A type with `bytes` of data, within an extent of twice that. */
static MPI_Datatype make_type(int shape, int bytes)
{
    MPI_Datatype part, whole, spaced;
    int row = (int[]){8, 64, 1024, 12, 24, 4}[shape];
    while (bytes % row || bytes == row) row /= 2;
    int rows = bytes / row;
    if (shape == PLAIN) {
        MPI_Type_contiguous(rows, MPI_INT, &whole);
        MPI_Type_commit(&whole);
        return whole;
    } else if (shape < 3) {
        MPI_Type_vector(rows, row / 4, row / 2, MPI_INT, &whole);
    } else if (shape == 3) {
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &part);
        MPI_Type_contiguous(rows, part, &whole);
        MPI_Type_free(&part);
    } else {
        int *lengths = malloc(2 * rows * sizeof *lengths), *places = lengths + rows;
        for (int i = 0; i < rows; i++) lengths[i] = i % 2 ? 4 : 8, places[i] = 12 * i + i % 3;
        MPI_Type_indexed(rows, lengths, places, MPI_INT, &whole);
        free(lengths);
    }
    MPI_Type_create_resized(whole, 0, 2 * bytes, &spaced);
    MPI_Type_free(&whole);
    MPI_Type_commit(&spaced);
    return spaced;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Gives each contender's median, in microseconds. */
static void race(const contender_t who[2], int collective, MPI_Datatype type, int bytes, double medians[2])
{
    static double times[2][MOST_TURNS];
    MPI_Comm all = MPI_COMM_WORLD;
    int ranks, turns = bytes < 20000 ? MOST_TURNS : bytes < 1000000 ? 60 : 16;
    MPI_Comm_size(all, &ranks);
    size_t room = 2 * (size_t)bytes * ranks;
    char *in = malloc(room), *out = calloc(room, 1);
    for (int turn = 0; turn < 2 * turns; turn++) {
        int side = turn / 4 % 2, root = turn % ranks;
        memset(in, turn, collective == 2 ? room : room / ranks);
        MPI_Barrier(all);
        double start = MPI_Wtime();
        if (collective == 0) who[side].bcast(in, 1, type, root, all);
        if (collective == 1) who[side].allgather(in, 1, type, out, 1, type, all);
        if (collective == 2) who[side].alltoall(in, 1, type, out, 1, type, all);
        if (collective == 3) who[side].gather(in, 1, type, out, 1, type, root, all);
        times[side][turn / 8 * 4 + turn % 4] = 1e6 * (MPI_Wtime() - start);
    }
    for (int side = 0; side < 2; side++) {
        MPI_Allreduce(MPI_IN_PLACE, times[side], turns, MPI_DOUBLE, MPI_MAX, all);
        qsort(times[side], turns, sizeof(double), ascending);
        medians[side] = times[side][turns / 2];
    }
    free(in), free(out);
}

int main(int argc, char **argv)
{
    int rank, cells[BANDS] = {0};
    double logs[BANDS] = {0}, medians[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const contender_t who[2] = {{MPI_Bcast, MPI_Allgather, MPI_Alltoall, MPI_Gather}, of_the_mpi()};
    int first = argc > 1 && !strcmp(argv[1], "plain") ? PLAIN : 0;
    for (int shape = first; shape < PLAIN + (first == PLAIN); shape++) {
        for (int size = 0; size < LENGTH(SIZES); size++) {
            int bytes = SIZES[size], band = (bytes >= 1024) + (bytes >= 1 << 20);
            MPI_Datatype type = make_type(shape, bytes);
            if (rank == 0) printf("%-14s%8d B", SHAPES[shape], bytes);
            for (int collective = 0; collective < LENGTH(COLLECTIVES); collective++) {
                race(who, collective, type, bytes, medians);
                logs[band] += log(medians[1] / medians[0]), cells[band]++;
                if (rank == 0) printf("  %s %.2f/%.2f", COLLECTIVES[collective], medians[1], medians[0]);
            }
            if (rank == 0) printf("\n");
            MPI_Type_free(&type);
        }
    }
    for (int band = 0; band < BANDS && rank == 0; band++)
        printf("%s: %.2f\n", BAND_NAMES[band], exp(logs[band] / cells[band]));
    return MPI_Finalize();
}
