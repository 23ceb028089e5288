/* Times MPI collectives on floats within one host, for compare.py.
 *
 *   collectives ORDERS private|shared spin|yield
 *
 * Each rank sleeps on the pipe ORDERS.<rank>. To a line "COLLECTIVE BYTES CALLS" rank 0 answers
 * "result CALL_NS HOP_NS POSTS": the median call, the median time for the cores to signal each
 * other meanwhile, and how many collectives reached a libucc. BYTES is the vector or one block.
 *
 * As in an application, the input is newly written before each call, the root moves on, and the
 * result is read. A call lasts from the ranks' mean start to the last one's end. */
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucc/api/uccx.h>

enum { MAX_CALLS = 1000, HOPS = 8 };

#define DIE(format, ...) \
    (fprintf(stderr, "rank %d: " format "\n", rank, ##__VA_ARGS__), MPI_Abort(ALL, 1), exit(1))
#define ALL MPI_COMM_WORLD

typedef enum {
    BARRIER, BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLGATHERV, ALLTOALL, REDUCE_SCATTER, GATHER,
    SCATTERV, KINDS
} kind_t;

static const char *const NAMES[KINDS] = {"barrier", "bcast", "reduce", "allreduce", "allgather",
    "allgatherv", "alltoall", "reduce_scatter", "gather", "scatterv"};

typedef struct {
    kind_t kind;
    int count, root;
    /* Makes each call's data its own. */
    uint32_t serial;
    float *src, *dst;
    int *counts, *offsets;
} call_t;

static int rank, ranks;
static bool shares_buffers, yields;
static long posts;
/* How often any rank has come to `meet`. It lies in shared memory. */
static atomic_long *arrivals;

static void *find(const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    if (!symbol) DIE("no library has %s", name);
    return symbol;
}

/* Open MPI silently uses its own code when a libucc fails to start or declines a call, so we
 * stand between the two and count. */
ucc_status_t ucc_collective_post(ucc_coll_req_h request)
{
    static __typeof__(ucc_collective_post) *post;
    if (!post) post = find("ucc_collective_post");
    posts++;
    return post(request);
}

static float *allocate(size_t count)
{
    void *memory = NULL;
    size_t bytes = (count ? count : 1) * sizeof(float);
    bool failed = shares_buffers
        ? ((__typeof__(uccx_mem_alloc) *)find("uccx_mem_alloc"))(bytes, &memory) != UCC_OK
        : posix_memalign(&memory, 4096, bytes) != 0;
    if (failed) DIE("cannot allocate %zu bytes", bytes);
    return memset(memory, 0xff, bytes);
}

static void release(float *memory)
{
    if (!shares_buffers) free(memory);
    else if (((__typeof__(uccx_mem_free) *)find("uccx_mem_free"))(memory) != UCC_OK)
        DIE("cannot free");
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* A barrier that is the same for all contenders. */
static void meet(void)
{
    static long expected;
    expected += ranks;
    atomic_fetch_add(arrivals, 1);
    for (unsigned spins = 1; atomic_load(arrivals) < expected; spins++) {
        if (yields) sched_yield();
        /* A peer may need our progress to finish a call that we have left. */
        int found;
        if (yields || spins % 1024 == 0)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, ALL, &found, MPI_STATUS_IGNORE);
    }
}

static void run(const call_t *call)
{
    const MPI_Datatype type = MPI_FLOAT;
    float *src = call->src, *dst = call->dst;
    int n = call->count, root = call->root, *counts = call->counts, *offsets = call->offsets;
    switch (call->kind) {
    case BCAST: MPI_Bcast(rank == root ? src : dst, n, type, root, ALL); break;
    case REDUCE: MPI_Reduce(src, dst, n, type, MPI_SUM, root, ALL); break;
    case ALLREDUCE: MPI_Allreduce(src, dst, n, type, MPI_SUM, ALL); break;
    case ALLGATHER: MPI_Allgather(src, n, type, dst, n, type, ALL); break;
    case ALLGATHERV: MPI_Allgatherv(src, n, type, dst, counts, offsets, type, ALL); break;
    case ALLTOALL: MPI_Alltoall(src, n, type, dst, n, type, ALL); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(src, dst, n, type, MPI_SUM, ALL); break;
    case GATHER: MPI_Gather(src, n, type, dst, n, type, root, ALL); break;
    case SCATTERV: MPI_Scatterv(src, counts, offsets, type, dst, n, type, root, ALL); break;
    default: MPI_Barrier(ALL);
    }
}

/* Rank r's element is this plus r: a small whole number, so that sums are exact in any order. */
static inline int32_t base(uint32_t serial, uint32_t index)
{
    return (index + serial * 7919) * 0x9e3779b1u >> 22;
}

/* Ends the job unless `block` of dst is the sum of block `from` of `senders` ranks from `first`. */
static void expect(const call_t *call, int block, int from, int first, int senders)
{
    const float *found = call->dst + (size_t)block * call->count;
    uint32_t start = (uint32_t)from * call->count;
    int32_t offset = senders * first + senders * (senders - 1) / 2, wrong = 0;
    for (int i = 0; i < call->count; i++)
        wrong |= found[i] != (float)(senders * base(call->serial, start + i) + offset);
    if (wrong) DIE("%s of %d floats: block %d is wrong", NAMES[call->kind], call->count, block);
}

static void check(const call_t *call)
{
    kind_t kind = call->kind;
    bool is_root = rank == call->root;
    if (kind == BARRIER || (is_root ? kind == BCAST : kind == REDUCE || kind == GATHER)) return;
    switch (kind) {
    case BCAST: expect(call, 0, 0, call->root, 1); break;
    case SCATTERV: expect(call, 0, rank, call->root, 1); break;
    case REDUCE:
    case ALLREDUCE: expect(call, 0, 0, 0, ranks); break;
    case REDUCE_SCATTER: expect(call, 0, rank, 0, ranks); break;
    default:
        for (int peer = 0; peer < ranks; peer++)
            expect(call, peer, kind == ALLTOALL ? rank : 0, peer, 1);
    }
}

static int ascending(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static long long median(int64_t *values, int count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* One turn, on new buffers: where pages happen to lie then differs from turn to turn. */
static void measure(kind_t kind, int count, int calls)
{
    static uint32_t serial;
    static int64_t starts[MAX_CALLS], ends[MAX_CALLS], hops[MAX_CALLS];
    static int64_t sums[MAX_CALLS], took[MAX_CALLS];
    bool deals = kind == ALLTOALL || kind == REDUCE_SCATTER || kind == SCATTERV;
    bool collects = kind == ALLTOALL || kind == ALLGATHER || kind == ALLGATHERV || kind == GATHER;
    size_t src_count = (size_t)count * (deals ? ranks : 1);
    size_t dst_count = (size_t)count * (collects ? ranks : 1);
    int counts[ranks], offsets[ranks];
    for (int peer = 0; peer < ranks; peer++)
        counts[peer] = count, offsets[peer] = deals || collects ? peer * count : 0;
    call_t call = {kind, count, 0, 0, allocate(src_count), allocate(dst_count), counts, offsets};

    long served = 0;
    for (int i = -(2 + calls / 4); i < calls; i++) {
        call.serial = serial++;
        call.root = call.serial % ranks;
        for (size_t at = 0; at < src_count; at++) call.src[at] = base(call.serial, at) + rank;
        long before = posts;
        meet();
        int64_t start = now();
        run(&call);
        int64_t end = now();
        /* A rank that began to check would take memory bandwidth from one that is being timed. */
        meet();
        check(&call);
        if (i < 0) continue;
        starts[i] = start, ends[i] = end, served += posts - before;
        meet();
        start = now();
        for (int hop = 0; hop < HOPS && !yields; hop++) meet();
        hops[i] = yields ? 0 : (now() - start) / HOPS;
    }
    release(call.src), release(call.dst);

    MPI_Reduce(starts, sums, calls, MPI_INT64_T, MPI_SUM, 0, ALL);
    MPI_Reduce(ends, took, calls, MPI_INT64_T, MPI_MAX, 0, ALL);
    meet();
    if (rank != 0) return;
    for (int i = 0; i < calls; i++) took[i] -= sums[i] / ranks;
    printf("result %lld %lld %ld\n", median(took, calls), median(hops, calls), served);
    fflush(stdout);
}

static void serve(const char *prefix)
{
    char path[4096], name[32];
    snprintf(path, sizeof path, "%s.%d", prefix, rank);
    FILE *orders = fopen(path, "r");
    if (!orders) DIE("cannot read %s", path);
    size_t bytes;
    for (int calls; fscanf(orders, "%31s %zu %d", name, &bytes, &calls) == 3;) {
        kind_t kind = 0;
        while (kind < KINDS && strcmp(name, NAMES[kind]) != 0) kind++;
        if (kind == KINDS || calls < 1 || calls > MAX_CALLS)
            DIE("bad order: %s, %d calls", name, calls);
        measure(kind, bytes / sizeof(float), calls);
    }
    fclose(orders);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(ALL, &rank), MPI_Comm_size(ALL, &ranks);
    if (argc != 4) DIE("usage: collectives ORDERS private|shared spin|yield");
    shares_buffers = strcmp(argv[2], "shared") == 0, yields = strcmp(argv[3], "yield") == 0;

    MPI_Win window;
    MPI_Aint bytes = rank == 0 ? 128 : 0;
    int unit;
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, ALL, &arrivals, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &arrivals);
    if (rank == 0) atomic_store(arrivals, 0);
    MPI_Barrier(ALL);

    serve(argv[1]);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
