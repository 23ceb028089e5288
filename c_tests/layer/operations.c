/* Every predefined operation on every predefined type that the standard allows it on. */
#include "elements.h"

enum { GUARD = 32 };

struct vectors {
    const struct element *element;
    enum operation operation;
    MPI_Aint extent;
    int count;
    /* Each has `bytes`. */
    char *in, *out, *expected, *is_padding;
    size_t bytes;
};

static struct value input(const struct vectors *v, int rank, int index)
{
    return operand(v->element, v->operation, mix(mix(v->operation, rank), index));
}

static struct value reduced(const struct vectors *v, int ranks, int index)
{
    struct value result = input(v, 0, index);
    for (int rank = 1; rank < ranks; rank++)
        result = combine(v->operation, result, input(v, rank, index));
    return result;
}

/* `out` must hold `count` results over the first `ranks` ranks from `first` on, and nothing else. */
static void check(struct vectors *v, const char *call, int ranks, int first, int count)
{
    memset(v->expected, 0x5a, v->bytes);
    for (int i = 0; i < count; i++)
        store(v->element, reduced(v, ranks, first + i), v->expected + i * v->extent);
    for (size_t i = 0; i < v->bytes; i++)
        CHECK_THAT(v->is_padding[i] || v->out[i] == v->expected[i],
                   "%s: byte %zu of element %zu is %02hhx and not %02hhx", call, i % v->extent,
                   i / v->extent, v->out[i], v->expected[i]);
    memset(v->out, 0x5a, v->bytes);
    must_serve(1);
}

static void reduce_every_way(const struct element *element, enum operation operation, int share)
{
    struct vectors v = {element, operation, .count = share * world_size};
    MPI_Datatype type = element->handle;
    MPI_Op op = operations[operation].handle;
    doing("%s of %d x %s of %d bytes", operations[operation].name, v.count, element->name,
          element->first.size + element->second.size);
    MPI_Type_get_extent(type, &(MPI_Aint){0}, &v.extent);
    v.bytes = v.count * v.extent + GUARD;
    v.in = memset(allocate(4, v.bytes), 0xa5, v.bytes);
    v.out = memset(v.in + v.bytes, 0x5a, v.bytes);
    v.expected = v.out + v.bytes;
    v.is_padding = v.expected + v.bytes;
    for (int i = 0; i < v.count; i++) {
        store(element, input(&v, world_rank, i), v.in + i * v.extent);
        mark_padding(element, v.is_padding + i * v.extent);
    }

    MPI_Allreduce(v.in, v.out, v.count, type, op, MPI_COMM_WORLD);
    check(&v, "allreduce", world_size, 0, v.count);
    MPI_Reduce(v.in, v.out, v.count, type, op, 1, MPI_COMM_WORLD);
    check(&v, "reduce", world_size, 0, world_rank == 1 ? v.count : 0);
    MPI_Reduce_scatter_block(v.in, v.out, share, type, op, MPI_COMM_WORLD);
    check(&v, "reduce_scatter_block", world_size, share * world_rank, share);
    MPI_Scan(v.in, v.out, v.count, type, op, MPI_COMM_WORLD);
    check(&v, "scan", world_rank + 1, 0, v.count);
    free(v.in);
}

/* Fortran's types of 128 bits are optional. What the MPI refuses, the layer refuses too. */
static bool is_missing(const struct element *element, enum operation operation)
{
    _Float128 in[2] = {0}, out[2];
    return element->first.size == 16 && element->first.format != LONG_DOUBLE &&
           MPI_Allreduce(in, out, 1, element->handle, operations[operation].handle, MPI_COMM_SELF);
}

int main(void)
{
    int pairs = 0;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (const struct element *element = elements(); element->name; element++) {
        for (enum operation operation = 0; operation < OPERATIONS; operation++) {
            if (!allows(element, operation) || is_missing(element, operation))
                continue;
            /* Long enough for a vector loop and its tail, and now and then for several packets. */
            reduce_every_way(element, operation, pairs++ % 7 ? 47 : 3001);
        }
    }
    CHECK_THAT(pairs > 350, "only %d pairs were tried", pairs);
    job_finish();
}
