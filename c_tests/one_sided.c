/* With UCC_TL_UCP_TUNE=alltoallv:@onesided, entry p of the destination's displacements is the place
 * of this rank's block on rank p. */
#include "harness/harness.h"

enum { WORDS = 4096, UNTOUCHED = -1 };

/* The first two are registered with the context. */
static struct {
    long work[WORDS];
    int32_t src[WORDS];
} inputs;
static int32_t in_context[WORDS], by_handle[WORDS];
static struct team team;

/* Rank r gets 5 * r elements from each rank, so a displacement means something else to each. */
static uint32_t count_for(int receiver)
{
    return 5 * receiver;
}

static uint32_t place_on(int receiver, int sender)
{
    return 3 + sender * (count_for(receiver) + 1);
}

static int32_t value(int sender, int receiver, int i, int round)
{
    return round * 1000000 + sender * 10000 + receiver * 100 + i;
}

struct exchange {
    uint32_t sent[MAX_RANKS], from[MAX_RANKS], received[MAX_RANKS], to[MAX_RANKS];
    ucc_coll_args_t args;
};

static void describe(struct exchange *it, int32_t *dst, bool one_sided)
{
    for (int peer = 0; peer < world.size; peer++) {
        it->sent[peer] = count_for(peer);
        it->from[peer] = 100 * peer;
        it->received[peer] = count_for(world.rank);
        it->to[peer] = one_sided ? place_on(peer, world.rank) : place_on(world.rank, peer);
    }
    it->args = (ucc_coll_args_t){
        .mask = UCC_COLL_ARGS_FIELD_FLAGS | (one_sided ? UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER : 0),
        .flags = UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS | UCC_COLL_ARGS_FLAG_PERSISTENT,
        .coll_type = UCC_COLL_TYPE_ALLTOALLV,
        .global_work_buffer = inputs.work,
        .src.info_v = {inputs.src, (void *)it->sent, (void *)it->from, UCC_DT_INT32,
                       UCC_MEMORY_TYPE_HOST},
        .dst.info_v = {dst, (void *)it->received, (void *)it->to, UCC_DT_INT32,
                       UCC_MEMORY_TYPE_HOST},
    };
}

static ucc_status_t run(ucc_coll_req_h request, int32_t *dst, int round)
{
    for (int i = 0; i < WORDS; i++) {
        inputs.src[i] = value(world.rank, i / 100, i % 100, round);
        dst[i] = UNTOUCHED;
    }
    world_meet_progressing(team.context);
    CHECK_OK(ucc_collective_post(request));
    ucc_status_t status = wait_for(request, team.context);
    world_meet_progressing(team.context);
    return status;
}

static void run_and_check(struct exchange *it)
{
    int32_t *dst = it->args.dst.info_v.buffer, wanted[WORDS];
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&it->args, &request, team.handle));
    for (int round = 1; round <= 2; round++) {
        CHECK_OK(run(request, dst, round));
        memset(wanted, 0xff, sizeof wanted);
        for (int sender = 0; sender < world.size; sender++)
            for (uint32_t i = 0; i < count_for(world.rank); i++)
                wanted[place_on(world.rank, sender) + i] = value(sender, world.rank, i, round);
        for (int i = 0; i < WORDS; i++)
            CHECK_THAT(dst[i] == wanted[i], "element %d is %d, not %d", i, dst[i], wanted[i]);
    }
    CHECK_OK(ucc_collective_finalize(request));
}

/* Only a call with a work buffer is one-sided. */
static void displacements_are_remote_with_a_work_buffer(void)
{
    struct exchange it;
    for (int turn = 0; turn < 4; turn++) {
        describe(&it, in_context, turn % 2);
        run_and_check(&it);
    }
}

static void a_segment_behind_memory_handles(void)
{
    SKIP_ON_LIBUCC("needs the work buffer in the mapped segment too");
    ucc_mem_map_t segment = {by_handle, sizeof by_handle};
    ucc_mem_map_params_t params = {&segment, 1};
    ucc_mem_map_mem_h own, all[MAX_RANKS];
    size_t size, unused;
    CHECK_OK(ucc_mem_map(team.context, UCC_MEM_MAP_MODE_EXPORT, &params, &size, &own));
    char *copies = allocate(world.size, size);
    world_allgather(own, copies, size);
    for (int rank = 0; rank < world.size; rank++) {
        all[rank] = memcpy(allocate(size, 1), copies + rank * size, size);
        CHECK_OK(ucc_mem_map(team.context, UCC_MEM_MAP_MODE_IMPORT, &params, &unused, &all[rank]));
    }

    struct exchange it;
    describe(&it, by_handle, true);
    it.args.mask |= UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH;
    it.args.flags |= UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL;
    it.args.dst_memh.global_memh = all;
    run_and_check(&it);

    for (int rank = 0; rank < world.size; rank++)
        CHECK_OK(ucc_mem_unmap(&all[rank]));
    CHECK_OK(ucc_mem_unmap(&own));
    free(copies);
}

static void nothing_is_written_outside_a_segment(void)
{
    SKIP_ON_LIBUCC("does not check where a block ends");
    struct exchange it;
    ucc_coll_req_h request;
    describe(&it, by_handle, true);
    log_begin();
    ucc_status_t status = ucc_collective_init(&it.args, &request, team.handle);
    CHECK(strstr(log_end(), "must lie in a segment") && status == UCC_ERR_INVALID_PARAM);

    describe(&it, in_context, true);
    it.to[1] = WORDS - 1;
    CHECK_OK(ucc_collective_init(&it.args, &request, team.handle));
    log_begin();
    status = run(request, in_context, 1);
    const char *log = log_end();
    CHECK_STATUS(status, world.rank == 1 ? UCC_ERR_INVALID_PARAM : UCC_OK);
    CHECK(world.rank != 1 || (strstr(log, "puts 20 bytes") && in_context[WORDS - 1] == UNTOUCHED));
    CHECK_OK(ucc_collective_finalize(request));
}

int main(void)
{
    world_open();
    ucc_mem_map_t segments[] = {{&inputs, sizeof inputs}, {in_context, sizeof in_context}};
    ucc_context_params_t params = {
        .mask = UCC_CONTEXT_PARAM_FIELD_OOB | UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS,
        .oob = world_oob,
        .mem_params = {segments, LENGTH(segments)},
    };
    ucc_context_config_h config;
    ucc_context_h context;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_create(world_lib, &params, config, &context));
    ucc_context_config_release(config);
    team = team_open(context, params_by_oob(world_oob));

    RUN(displacements_are_remote_with_a_work_buffer);
    RUN(a_segment_behind_memory_handles);
    RUN(nothing_is_written_outside_a_segment);
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
    return world_close();
}
