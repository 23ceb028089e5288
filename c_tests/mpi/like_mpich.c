/* MPICH is told from the programs that run under it, and gets the rules of a client that falls back.
 * No MPICH that is built with UCC is packaged, so stand_in.c plays its part. */
#include "../harness/harness.h"

ucc_oob_coll_t stand_in_oob(ucc_oob_coll_t oob);

static ucc_status_t own_allgather(void *src, void *dst, size_t size, void *info, void **request)
{
    return world_oob.allgather(src, dst, size, info, request);
}

static struct team open_team(ucc_oob_coll_t oob)
{
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    ucc_context_h context = context_open(lib, &oob, NULL);
    CHECK_OK(ucc_finalize(lib));
    return team_open(context, params_by_map(map_of_all(), world.rank, 0));
}

static void close_team(struct team team)
{
    case_run(team, (struct test_case){ALLREDUCE, 5});
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
}

static void check_declined(struct call *call)
{
    ucc_coll_req_h request;
    log_begin();
    ucc_status_t status = ucc_collective_init(&call->args, &request, call->team.handle);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_NOT_SUPPORTED);
    CHECK_THAT(!*log, "a fallback is no error, but the log says:\n%s", log);
    call_free(call);
}

/* libucc declines the first three, and gives the others no place in the team's order. */
static const struct test_case kept_by_some[] = {
    {SCATTER, 5}, {ALLTOALL, 5, .how = IN_PLACE}, {ALLTOALLV, 5, .how = IN_PLACE},
    {BCAST, 0},   {GATHER, 0},                    {ALLGATHER, 0},
    {ALLTOALL, 0},
};

static void the_mpi_keeps_what_it_keeps_on_libucc(void)
{
    struct team team = open_team(stand_in_oob(world_oob));
    /* Rank 0 has a derived type, and never calls. */
    EACH(is, kept_by_some)
        if (world.rank != 0)
            check_declined(call_new(team, *is));
    case_run(team, (struct test_case){SCATTERV, 5});
    close_team(team);
}

static void a_program_under_that_mpi_is_served(void)
{
    ucc_oob_coll_t own = world_oob;
    own.allgather = own_allgather;
    const ucc_oob_coll_t oobs[] = {own, world_oob};
    EACH(oob, oobs) {
        struct team team = open_team(*oob);
        EACH(is, kept_by_some)
            case_run(team, *is);
        close_team(team);
    }
}

static void only_listed_collectives_are_served(void)
{
    setenv("UCC_MPICH_COLLECTIVES", "barrier,allreduce", true);
    struct team team = open_team(stand_in_oob(world_oob)), program = open_team(world_oob);
    unsetenv("UCC_MPICH_COLLECTIVES");
    check_declined(call_new(team, (struct test_case){BCAST, 5}));
    case_run(program, (struct test_case){BCAST, 5});
    close_team(team);
    close_team(program);
}

static void what_the_client_cannot_name_is_declined(void)
{
    struct team team = open_team(stand_in_oob(world_oob));
    struct call *call = call_new(team, (struct test_case){GATHER, 5});
    call->args.src.info.datatype = -1;
    check_declined(call);
    const ucc_reduction_op_t operations[] = {-1, UCC_OP_MAXLOC};
    EACH(op, operations) {
        call = call_new(team, (struct test_case){ALLREDUCE, 5});
        call->args.op = *op;
        check_declined(call);
    }
    close_team(team);
}

/* MPICH numbers the ranks of another job from 2^32. */
static void a_team_with_a_rank_of_another_job(void)
{
    struct team team = open_team(stand_in_oob(world_oob));
    uint64_t ranks[] = {world.rank, UINT64_C(1) << 32};
    ucc_ep_map_t map = {UCC_EP_MAP_ARRAY, 2, .array = {ranks, sizeof *ranks}};
    struct team merged = team_open(team.context, params_by_map(map, 0, 1));
    check_declined(call_new(merged, (struct test_case){.collective = BARRIER}));
    team_close(merged);
    close_team(team);
}

int main(void)
{
    world_open();
    RUN(the_mpi_keeps_what_it_keeps_on_libucc);
    RUN(a_program_under_that_mpi_is_served);
    RUN(only_listed_collectives_are_served);
    RUN(what_the_client_cannot_name_is_declined);
    RUN(a_team_with_a_rank_of_another_job);
    return world_close();
}
