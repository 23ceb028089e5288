/* The order and the results of triggered collectives, with a thread that makes all progress.
 *   ee [long]
 * `long` runs the calls that fill the workspace's rings instead. */
#include "ee_stream.h"

/* The longest segment of a call on devices. */
#define SEGMENT (16 * MiB)

static bool with_tags;

static struct work *work_like(struct test_case is, enum collective c)
{
    is.collective = c;
    is.root = (c + is.how) % world.size;
    if (!case_applies(world, is))
        return NULL;
    struct call *call = call_new(world, is);
    return work_new(with_tags ? tagged(call, 1 + c % 3) : call);
}

/* Runs a case as each collective that has these traits. All are posted before the first can start. */
static void queue_all_with(unsigned traits, struct test_case is)
{
    struct work *works[COLLECTIVES];
    int count = 0;
    EACH_COLLECTIVE(c)
        if ((!traits || has(c, traits)) && (works[count] = work_like(is, c)))
            count++;
    long syncs = emulated_count(EMU_DEVICE_SYNCS);
    engine_hold(&collectives);
    for (int i = 0; i < count; i++)
        work_post(works[i], &collectives);
    meet_dozing(NULL);
    for (int i = 0; i < count; i++)
        CHECK(is_waiting(works[i]->call));
    collectives.held = false;
    for (int i = 0; i < count; i++)
        work_check(works[i]);
    CHECK(emulated_count(EMU_DEVICE_SYNCS) == syncs);
    for (int i = 0; i < count; i++)
        work_free(works[i]);
}

static void queue_all(struct test_case is)
{
    queue_all_with(0, is);
}

static void queue_all_in(enum memory first, enum memory second)
{
    memory_choose(first, second);
    queue_all((struct test_case){.count = 5003});
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
}

static void every_collective_is_stream_ordered(void)
{
    queue_all((struct test_case){.count = 1});
    queue_all((struct test_case){.count = LONG, .op = UCC_OP_MAX});
    CHECK(!is_emulated() || (emulated_nccl_calls() > 0) == expects_nccl());
}

static void empty_ones_are_too(void)
{
    queue_all((struct test_case){.count = 0});
}

static void in_place(void)
{
    queue_all((struct test_case){.count = 5003, .how = IN_PLACE});
    queue_all((struct test_case){.count = SHORT, .how = IN_PLACE | GAPS | REVERSED});
}

static void blocks_lie_anywhere(void)
{
    queue_all((struct test_case){.count = 5003, .how = ABSOLUTE});
    queue_all((struct test_case){.count = SHORT, .how = GAPS | REVERSED | COUNTS_64});
    queue_all((struct test_case){.count = 1001, .how = MISALIGNED | RETYPED});
}

static void unflagged_overlap(void)
{
    queue_all((struct test_case){.count = 5003, .how = ALIASED});
}

static void unknown_memory_types(void)
{
    queue_all((struct test_case){.count = SHORT, .how = LIKE_MPI});
}

static void every_kind_of_cuda_memory(void)
{
    for (enum memory kind = DEVICE_MEMORY + 1; kind < MEMORIES; kind++)
        queue_all_in(kind, kind + 1 < MEMORIES ? kind + 1 : DEVICE_MEMORY);
}

static void host_buffers(void)
{
    queue_all_in(PINNED_MEMORY, HOST_MEMORY);
}

static void what_nccl_cannot_compute(void)
{
    const struct test_case cases[] = {
        {.count = 5003, ELEMENT(FLOAT32), UCC_OP_AVG},
        {.count = SHORT, ELEMENT(BFLOAT16), UCC_OP_AVG, .how = IN_PLACE},
        {.count = SHORT, ELEMENT(FLOAT64), UCC_OP_MIN},
        {.count = 1001, ELEMENT(INT16), UCC_OP_SUM},
        {.count = SHORT, ELEMENT(UINT8), UCC_OP_BXOR},
        {.count = SHORT, ELEMENT(FLOAT32_COMPLEX), UCC_OP_PROD},
        /* No kernel has this one, so the host computes it. */
        {.count = SHORT, ELEMENT(FLOAT128), UCC_OP_SUM},
    };
    long before = emulated_nccl_calls();
    EACH(is, cases)
        queue_all_with(REDUCES, *is);
    CHECK(emulated_nccl_calls() == before);
}

static void tagged_calls(void)
{
    with_tags = true;
    queue_all((struct test_case){.count = 70001});
    queue_all((struct test_case){.count = SHORT, .how = IN_PLACE});
    queue_all((struct test_case){.count = SHORT, .how = ABSOLUTE});
    queue_all((struct test_case){.count = SHORT, .how = ALIASED});
    queue_all((struct test_case){.count = SHORT, .how = IN_PLACE | GAPS | REVERSED});
    with_tags = false;
}

/* Each rank has another memory, the sides of a call differ, and one rank posts plainly. */
static void a_tag_lifts_the_rules(void)
{
    memory_choose(world.rank % 2 ? PINNED_MEMORY : DEVICE_MEMORY, DEVICE_MEMORY);
    with_tags = true;
    queue_all((struct test_case){.count = 5003});
    with_tags = false;
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);

    static const size_t counts[] = {SHORT, 70001};
    EACH(count, counts) {
        struct call *call = tagged(call_new(world, (struct test_case){ALLREDUCE, *count}), 1);
        if (world.rank == 0)
            call_finish(call_post(call_init(call)));
        else
            work_finish(work_post(work_new(call), &collectives));
    }
}

static void a_barrier_holds_the_stream_for_the_last_rank(void)
{
    struct work *work = work_of((struct test_case){BARRIER});
    if (world.rank > 0) {
        work_post(work, &collectives);
        sleep_for(0.02);
        CHECK(CUDA_CALL(cuStreamQuery, collectives.stream) == CUDA_ERROR_NOT_READY);
    }
    meet_dozing(NULL);
    if (world.rank == 0)
        work_post(work, &collectives);
    work_finish(work);
}

static void a_persistent_request_runs_either_way(void)
{
    /* A plain post stages the first, takes steps for the second, and votes on the third. */
    static const size_t counts[] = {SHORT, 5003, 70001};
    EACH(count, counts) {
        struct work *work = work_of((struct test_case){ALLREDUCE, *count, .how = PERSISTENT});
        for (int run = 1; run <= 2; run++) {
            work_check(work_post(work, &collectives));
            call_refill(work->call, 2 * run);
            CHECK_OK(status_of(call_post(work->call)));
            call_check(work->call);
            call_refill(work->call, 2 * run + 1);
            work_spoil(work);
        }
        work_free(work);
    }
}

/* The ranks choose their streams differently, and the first call's is the slower. */
static void a_team_uses_two_streams(void)
{
    struct work *works[8];
    EACH(work, works) {
        int i = work - works;
        *work = work_of((struct test_case){i % 3 ? ALLREDUCE : ALLTOALL, 5003, .seed = i,
                                           .op = i % 2 ? UCC_OP_SUM : UCC_OP_BOR});
    }
    engine_delay(&collectives, 20);
    EACH(work, works)
        work_post(*work, (work - works) >> world.rank % 2 & 1 ? &sends : &collectives);
    EACH(work, works)
        work_check(*work);
    EACH(work, works)
        work_free(*work);
}

static void reused_addresses(void)
{
    for (int seed = 1; seed <= 3; seed++)
        work_run((struct test_case){ALLREDUCE, LONG, .seed = seed});
}

/* A type with holes, whose "buffer" is a `struct buffer`. Its callbacks copy on the default stream,
 * which does not wait for the engines'. */

static void *start_pack(void *context, const void *buffer, size_t count)
{
    (void)context, (void)count;
    return (void *)buffer;
}

static void *start_unpack(void *context, void *buffer, size_t count)
{
    return start_pack(context, buffer, count);
}

static size_t packed_size(void *buffer)
{
    return ((struct buffer *)buffer)->bytes;
}

static size_t pack(void *buffer, size_t offset, void *to, size_t most)
{
    size_t left = packed_size(buffer) - offset, bytes = left < most ? left : most;
    buffer_read(buffer, offset, to, bytes);
    return bytes;
}

static ucc_status_t unpack(void *buffer, size_t offset, const void *from, size_t bytes)
{
    buffer_store(buffer, offset, from, bytes);
    return UCC_OK;
}

static void finish(void *buffer)
{
    (void)buffer;
}

static void a_generic_type_with_holes(void)
{
    struct element element = {"packed generic", 0, 12, BYTEWISE};
    ucc_generic_dt_ops_t ops = {0, 0, 0, start_pack, start_unpack, packed_size, pack, unpack, finish};
    CHECK_OK(ucc_dt_create_generic(&ops, NULL, &element.type));
    static const enum collective kinds[] = {BCAST, ALLGATHER, GATHER};
    EACH(c, kinds) {
        struct call *call = call_new(world, (struct test_case){*c, 1001, &element});
        if (call->src.length || *c == BCAST)
            call->args.src.info.buffer = (call->src.length ? call->src : call->dst).blocks->buffer;
        if (call->dst.length && *c != BCAST)
            call->args.dst.info.buffer = call->dst.blocks->buffer;
        struct work *work = work_new(call);
        engine_delay(&collectives, 10);
        work_finish(work_post(work, &collectives));
    }
    ucc_dt_destroy(element.type);
}

/* Far more calls than a receiver's page has stamps for, while its stream is held. */
static void a_root_runs_far_ahead(void)
{
    enum { CALLS = 80 };
    struct buffer *buffer = buffer_new(CALLS * 8, 0, 0);
    struct call calls[CALLS];
    for (uint64_t i = 0; i < CALLS; i++)
        (world.rank ? buffer_expect : buffer_write)(buffer, 8 * i, &(uint64_t){mix(i, 0)}, 8);
    if (world.rank > 0)
        engine_delay(&collectives, 100);
    EACH(call, calls) {
        ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST};
        args.src.info = buffer_info(buffer, 1, UCC_DT_UINT64);
        args.src.info.buffer = buffer->at + 8 * (call - calls);
        CHECK_OK(ucc_collective_init(&args, &call->request, world.handle));
        CHECK_OK(trigger(collectives.handle, call->request));
    }
    EACH(call, calls) {
        call->team = world;
        CHECK_OK(status_of(call));
        CHECK_OK(ucc_collective_finalize(call->request));
    }
    buffer_check(buffer, "the broadcasts");
    buffer_free(buffer);
}

static void longer_than_a_segment(void)
{
    EACH_COLLECTIVE(c) {
        size_t blocks = has(c, SPLITS | COLLECTS) ? world.size : 1;
        if (!has(c, NO_DATA))
            work_run((struct test_case){c, SEGMENT / 8 / blocks + 1001, ELEMENT(INT64),
                                        .root = c % world.size, .how = c % 2 ? IN_PLACE : 0});
    }
}

/* The root runs ahead of ranks whose streams are held, by more than a ring holds. */
static void the_rings_wrap(void)
{
    struct work *works[11];
    for (size_t i = 0; i < LENGTH(works); i++)
        works[i] = work_of((struct test_case){BCAST, 900001 + 1000 * i, .seed = i});
    if (world.rank > 0)
        engine_delay(&collectives, 200);
    EACH(work, works)
        work_post(*work, &collectives);
    EACH(work, works)
        work_check(*work);
    EACH(work, works)
        work_free(*work);
    work_run((struct test_case){ALLREDUCE, SHORT});
}

int main(int argc, char **argv)
{
    streams_join();
    streams_open();
    progress_start();
    if (ASKED("long")) {
        RUN(longer_than_a_segment);
        RUN(the_rings_wrap);
    } else {
        RUN(every_collective_is_stream_ordered);
        RUN(empty_ones_are_too);
        RUN(in_place);
        RUN(blocks_lie_anywhere);
        RUN(unflagged_overlap);
        RUN(unknown_memory_types);
        RUN(every_kind_of_cuda_memory);
        RUN(host_buffers);
        RUN(what_nccl_cannot_compute);
        RUN(tagged_calls);
        RUN(a_barrier_holds_the_stream_for_the_last_rank);
        RUN(a_team_uses_two_streams);
        RUN(reused_addresses);
        RUN(a_root_runs_far_ahead);
        CHECK(progress_stop() == 0);
        /* Plain posts, and this program's callbacks, do call the driver from progress. */
        progress_start();
        RUN(a_tag_lifts_the_rules);
        RUN(a_persistent_request_runs_either_way);
        RUN(a_generic_type_with_holes);
    }
    progress_stop();
    streams_close();
    return streams_leave();
}
