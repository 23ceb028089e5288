/* Threads that share a context and get in each other's way. */
#include <pthread.h>
#include <stdatomic.h>

#include "support.h"

enum { THREADS = 4 };

static void in_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, body, (void *)((i + world.rank) % THREADS)) == 0);
    EACH(thread, threads)
        CHECK(pthread_join(*thread, NULL) == 0);
}

/* Tags that are one bit apart, on calls that differ only in their data: if a bit were dropped, the
 * reverse order of odd ranks would pair the wrong two. */
static void *post_tags_one_bit_apart(void *thread)
{
    static const uint16_t bases[THREADS] = {0x0000, 0xffff, 0x00ff, 0xff00};
    struct call *calls[17];
    for (int i = 0; i < 17; i++) {
        int bit = world.rank % 2 ? 16 - i : i;
        uint16_t tag = bases[(uintptr_t)thread] ^ 1u << bit;
        struct test_case is = {ALLREDUCE, (uintptr_t)thread % 2 ? 9001 : 5, .seed = tag};
        calls[i] = call_post(call_init(tagged(call_new(world, is), tag)));
    }
    EACH(call, calls)
        call_finish(*call);
    return NULL;
}

static void all_16_tag_bits_count(void)
{
    in_threads(post_tags_one_bit_apart);
}

/* Each thread splits a parent of its own, over and over, and uses the child of a dead parent. */
static void *split_and_split_again(void *thread)
{
    struct team team = team_of_all((uintptr_t)thread);
    for (int round = 0; round < 10; round++) {
        struct team parent = team;
        team.rank = team.size - 1 - parent.rank;
        CHECK_OK(ucc_team_create_from_parent(team.rank, 1, parent.handle, &team.handle));
        team_close(parent);
        team_wait(team);
        case_run(team, (struct test_case){ALLGATHER, 5, .seed = mix((uintptr_t)thread, round)});
    }
    team_close(team);
    return NULL;
}

static void teams_are_split_concurrently(void)
{
    in_threads(split_and_split_again);
}

static atomic_bool stop;

static void *only_progress(void *unused)
{
    while (!stop)
        turn(world.context);
    return unused;
}

/* Makes no progress itself, and frees each request the moment that another thread ends it. */
static void *create_post_destroy_finalize(void *thread)
{
    for (int i = 0; i < 3 * COLLECTIVES; i++) {
        struct team team = team_of_all((uintptr_t)thread);
        struct test_case is = {i % COLLECTIVES, i % 5 ? 5 : 20001, .root = i % team.size,
                               .seed = mix((uintptr_t)thread, i)};
        struct call *call = call_start(team, is);
        team_close(team);
        CHECK_OK(wait_for(call->request, NULL));
        CHECK_OK(ucc_collective_finalize(call->request));
        call->request = NULL;
        call_check(call);
        call_free(call);
    }
    return NULL;
}

static void one_thread_progresses_while_others_destroy(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, only_progress, NULL) == 0);
    in_threads(create_post_destroy_finalize);
    stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
}

static struct team under_test;

static ucc_status_t test_and_destroy(void *request)
{
    if (under_test.handle) {
        log_begin();
        ucc_status_t status = ucc_team_destroy(under_test.handle);
        const char *log = log_end();
        CHECK_STATUS(status, UCC_ERR_INVALID_PARAM);
        CHECK_LOG(log, "within its own test");
    }
    return world_oob.req_test(request);
}

static void a_team_outlives_its_own_test(void)
{
    ucc_oob_coll_t oob = world_oob;
    oob.req_test = test_and_destroy;
    under_test = team_post(world.context, params_by_oob(oob));
    team_wait(under_test);
    case_run(under_test, (struct test_case){ALLREDUCE, 5});
    team_close(under_test);
}

int main(void)
{
    world_join();
    world_open_in(UCC_THREAD_MULTIPLE);
    RUN(all_16_tag_bits_count);
    RUN(teams_are_split_concurrently);
    RUN(one_thread_progresses_while_others_destroy);
    RUN(a_team_outlives_its_own_test);
    return world_close();
}
