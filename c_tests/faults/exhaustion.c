/* The address space really runs out, on rank 1, under more requests or teams than the library's
 * first reserve could hold the tables of. */
#include <sys/resource.h>

#include "support.h"

enum { MOST = 400000, POSTED = 60000 };

static struct rlimit unlimited;
static ucc_coll_req_h requests[MOST];
static ucc_team_h teams[MOST];

static void leave_only(size_t bytes)
{
    struct rlimit limit = {address_space() + bytes, unlimited.rlim_max};
    log_begin();
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void lift_the_limit(ucc_status_t last)
{
    CHECK(setrlimit(RLIMIT_AS, &unlimited) == 0);
    const char *log = log_end();
    CHECK_STATUS(last, UCC_ERR_NO_MEMORY);
    CHECK_LOG(log, "no memory");
}

/* As a program may, it takes all that is left. Gives a longer list of pieces. */
static void **devour(void **list)
{
    void **piece;
    for (size_t bytes = 16 * KiB; bytes >= sizeof list; bytes /= 1024)
        while ((piece = malloc(bytes)))
            *piece = list, list = piece;
    return list;
}

static ucc_status_t barrier(ucc_coll_req_h *request, struct team team)
{
    return ucc_collective_init(&(ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BARRIER}, request, team.handle);
}

static void inits_are_refused(void)
{
    if (world.rank != 1)
        return;
    struct team alone = team_open(world.context, params_by_map(map_strided(1, 1, 1), 0, 1));
    for (size_t room = 3 * MiB; room < 100 * MiB; room *= 3) {
        ucc_status_t status;
        int made = 0;
        leave_only(room);
        while ((status = barrier(&requests[made], alone)) == UCC_OK)
            CHECK(++made < MOST);
        lift_the_limit(status);
        CHECK_OK(barrier(&requests[made++], alone));
        while (made--)
            CHECK_OK(ucc_collective_finalize(requests[made]));
    }
    team_close(alone);
}

static void teams_are_refused(void)
{
    if (world.rank != 1)
        return;
    ucc_team_params_t params = params_by_map(map_strided(1, 1, 1), 0, 2);
    ucc_status_t status;
    int made = 0;
    leave_only(16 * MiB);
    while ((status = ucc_team_create_post(&world.context, 1, &params, &teams[made])) == UCC_OK)
        CHECK(++made < MOST);
    lift_the_limit(status);
    while (made--)
        CHECK_OK(ucc_team_destroy(teams[made]));
}

/* Rank 0 is away, so all that rank 1 posts stays in its tables. */
static void posts_are_refused_and_can_be_made_again(void)
{
    int posted = 0;
    for (int i = 0; i < POSTED; i++)
        CHECK_OK(barrier(&requests[i], world));
    if (world.rank == 1) {
        while (posted < POSTED / 3)
            CHECK_OK(ucc_collective_post(requests[posted++]));
        ucc_status_t status = UCC_OK;
        leave_only(0);
        void **pieces = devour(NULL);
        while (posted < POSTED && (status = ucc_collective_post(requests[posted])) == UCC_OK)
            posted++, pieces = devour(pieces);
        CHECK_OK(ucc_context_progress(world.context));
        lift_the_limit(status);
        for (void **next; pieces; pieces = next)
            next = *pieces, free(pieces);
    }
    meet_dozing(NULL);
    while (posted < POSTED)
        CHECK_OK(ucc_collective_post(requests[posted++]));
    for (int i = 0; i < POSTED; i++) {
        CHECK_OK(wait_for(requests[i], world.context));
        CHECK_OK(ucc_collective_finalize(requests[i]));
    }
}

int main(void)
{
    world_open();
    CHECK(getrlimit(RLIMIT_AS, &unlimited) == 0);
    RUN(teams_are_refused);
    RUN(inits_are_refused);
    RUN(posts_are_refused_and_can_be_made_again);
    exercise(world);
    return world_close();
}
