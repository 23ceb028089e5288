/* Teams within the world's context: by map, by OOB and from a parent; their ids and lifetimes. */
#include "harness/harness.h"

/* libucc 1.8 declares it, but does not export it. */
#pragma weak ucc_team_create_from_parent

/* Checks that the team's ranks are these world ranks, puts it to work, and destroys it. */
static void prove(struct team team, const int *members)
{
    struct call *call = call_new(team, (struct test_case){ALLGATHER, 1});
    buffer_write(call->src.blocks->buffer, 0, &world.rank, sizeof(int));
    buffer_expect(call->dst.blocks->buffer, 0, members, team.size * sizeof(int));
    call_wait(call_post(call_init(call)));
    call_check_buffers(call);
    call_free(call);
    exercise(team);
    team_close(team);
}

static void prove_map(ucc_ep_map_t map, const int *members)
{
    static const uint64_t ids[] = {5, NO_ID};
    EACH(id, ids) {
        for (int rank = 0; rank < (int)map.ep_num; rank++)
            if (members[rank] == world.rank)
                prove(team_open(world.context, params_by_map(map, rank, *id)), members);
        world_meet_progressing(world.context);
    }
}

static void shuffle(int *members, uint64_t seed)
{
    for (int i = 0; i < world.size; i++) {
        int j = mix(seed, i) % (i + 1);
        members[i] = j == i ? i : members[j];
        members[j] = i;
    }
}

static void by_full_map(void)
{
    int members[MAX_RANKS];
    for (int i = 0; i < world.size; i++)
        members[i] = i;
    prove_map(map_of_all(), members);
}

static void by_strided_map(void)
{
    static const int strides[] = {1, -1, 2, -2};
    EACH(stride, strides) {
        int members[MAX_RANKS], size = 0, start = *stride > 0 ? 1 % world.size : world.size - 1;
        for (int rank = start; rank >= 0 && rank < world.size; rank += *stride)
            members[size++] = rank;
        prove_map(map_strided(start, *stride, size), members);
    }
}

static void by_array_map(void)
{
    int members[MAX_RANKS];
    uint64_t wide[MAX_RANKS];
    ucc_ep_map_t map = {.type = UCC_EP_MAP_ARRAY, .ep_num = world.size, .array = {members, 4}};
    shuffle(members, 1);
    prove_map(map, members);

    shuffle(members, 2);
    for (int i = 0; i < world.size; i++)
        wide[i] = members[i];
    map.ep_num -= world.size > 2;
    map.array = (struct ucc_ep_map_array){wide, 8};
    prove_map(map, members);
}

static uint64_t look_up(uint64_t rank, void *members)
{
    return ((int *)members)[rank];
}

static void by_callback_map(void)
{
    int members[MAX_RANKS];
    shuffle(members, 3);
    prove_map((ucc_ep_map_t){.type = UCC_EP_MAP_CB, .ep_num = world.size, .cb = {look_up, members}},
              members);
}

static void by_oob_of_a_group(void)
{
    for (int groups = 1; groups <= 3; groups++) {
        struct group group;
        group_split(&group, world.rank % groups, -world.rank);
        ucc_team_params_t params = params_by_oob(group.oob);
        if (groups == 2)
            params.mask = UCC_TEAM_PARAM_FIELD_OOB; /* The OOB alone gives the rank. */
        struct team team = team_open(world.context, params);
        groups_settle();
        GARBAGE(group.oob); /* It need not outlive the creation. */
        CHECK_OK(ucc_team_create_test(team.handle));
        prove(team, group.members);
        world_meet_progressing(world.context);
    }
}

static void from_a_parent(void)
{
    SKIP_ON_LIBUCC("does not export ucc_team_create_from_parent");
    for (int period = 1; period <= 3; period++) {
        /* The new ranks are in the order of their endpoints, which is backwards. */
        struct team team = {.context = world.context};
        int members[MAX_RANKS];
        for (int rank = world.size - 1; rank >= 0; rank--) {
            if (rank == world.rank)
                team.rank = team.size;
            if (rank % period == 0)
                members[team.size++] = rank;
        }
        bool included = world.rank % period == 0;
        CHECK_OK(ucc_team_create_from_parent(1000 - 3 * world.rank, included, world.handle,
                                             &team.handle));
        team_wait(team);
        if (included)
            prove(team, members);
        else
            team_close(team);
        case_run(world, (struct test_case){ALLREDUCE, 3});
    }
}

static struct team all_with_id(uint64_t id)
{
    return team_open(world.context, params_by_map(map_of_all(), world.rank, id));
}

/* The root runs through lives of the team while its peers are still in earlier ones. */
static void an_id_is_reused_at_once(void)
{
    for (int life = 0; life < 100; life++) {
        struct team team = all_with_id(7);
        case_run(team, (struct test_case){BCAST, life % 10 ? 4 : 3000, .seed = life});
        team_close(team);
    }
}

static void siblings_share_an_id(void)
{
    int colour = world.rank % 2, members[MAX_RANKS], size = 0;
    for (int rank = colour; rank < world.size; rank += 2)
        members[size++] = rank;
    prove(team_open(world.context, params_by_map(map_strided(colour, 2, size), world.rank / 2, 7)),
          members);
}

static void many_live_teams_without_ids(void)
{
    SKIP_ON_LIBUCC("gives two of them one id");
    enum { TEAMS = 200 };
    struct team teams[TEAMS];
    struct call *calls[TEAMS];
    EACH(team, teams)
        *team = all_with_id(NO_ID);
    for (int i = 62; i <= 64; i++) {
        team_close(teams[i]);
        teams[i] = all_with_id(NO_ID);
    }
    for (int i = 0; i < TEAMS; i++) {
        int n = world.rank % 2 ? TEAMS - 1 - i : i;
        calls[n] = call_start(teams[n], (struct test_case){ALLREDUCE, 4, .seed = n});
    }
    for (int i = 0; i < TEAMS; i++) {
        call_finish(calls[i]);
        team_close(teams[i]);
    }
}

static void destroyed_with_requests_outstanding(void)
{
    SKIP_ON_LIBUCC("frees what the requests still use");
    struct call *calls[2][COLLECTIVES];
    for (int life = 0; life < 2; life++) {
        struct team team = all_with_id(8);
        EACH_COLLECTIVE(c)
            calls[life][c] =
                call_start(team, (struct test_case){c, c % 2 ? 30001 : 3, .seed = life});
        team_close(team);
    }
    EACH_COLLECTIVE(c) {
        call_finish(calls[1][c]);
        call_finish(calls[0][c]);
    }
}

static void traffic_comes_before_the_team(void)
{
    static const size_t counts[] = {2, 100, 3000, 200001};
    struct team team;
    struct call *calls[LENGTH(counts)];
    for (int early = 1; early >= 0; early--) {
        if ((world.rank == 0) == early) {
            team = all_with_id(9);
            for (size_t i = 0; i < LENGTH(counts); i++)
                calls[i] = call_start(team, (struct test_case){BCAST, counts[i]});
        }
        world_meet_progressing(world.context);
        turn(world.context);
    }
    EACH(call, calls)
        call_finish(*call);
    team_close(team);
}

int main(void)
{
    world_open();
    RUN(by_full_map);
    RUN(by_strided_map);
    RUN(by_array_map);
    RUN(by_callback_map);
    RUN(by_oob_of_a_group);
    RUN(from_a_parent);
    RUN(an_id_is_reused_at_once);
    RUN(siblings_share_an_id);
    RUN(many_live_teams_without_ids);
    RUN(destroyed_with_requests_outstanding);
    RUN(traffic_comes_before_the_team);
    return world_close();
}
