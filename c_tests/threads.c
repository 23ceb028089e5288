/* The three thread modes, with real threads. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness/harness.h"

enum { THREADS = 4, REQUESTS = 400 };

static ucc_lib_h lib;
static ucc_context_h context;

static void open_in_mode(ucc_thread_mode_t mode)
{
    ucc_lib_attr_t attr = {.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE};
    lib = lib_open(NULL, mode);
    CHECK_OK(ucc_lib_get_attr(lib, &attr));
    CHECK(attr.thread_mode >= mode);
    context = context_open(lib, &world_oob, NULL);
}

static void close_all(void)
{
    world_meet_progressing(context);
    CHECK_OK(ucc_context_destroy(context));
    CHECK_OK(ucc_finalize(lib));
}

static struct team team_with_id(uintptr_t id)
{
    return team_open(context, params_by_map(map_of_all(), world.rank, id));
}

static pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static void join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *work_on_own_team(void *id)
{
    for (int round = 0; round < 2; round++) {
        struct team team = team_with_id((uintptr_t)id + round * THREADS);
        exercise(team);
        team_close(team);
    }
    return NULL;
}

static void *whole_life(void *mode)
{
    open_in_mode((uintptr_t)mode);
    work_on_own_team(NULL);
    close_all();
    return NULL;
}

static void single(void)
{
    whole_life((void *)UCC_THREAD_SINGLE);
}

static void funneled_through_another_thread(void)
{
    join(spawn(whole_life, (void *)UCC_THREAD_FUNNELED));
}

/* Only their ids tell the teams apart, and each rank creates them in an order of its own. */
static void multiple_with_a_team_each(void)
{
    pthread_t threads[THREADS];
    open_in_mode(UCC_THREAD_MULTIPLE);
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = spawn(work_on_own_team, (void *)((i + world.rank) % THREADS));
    EACH(thread, threads)
        join(*thread);
    close_all();
}

static struct call *queue[REQUESTS];
static atomic_int queued;

static void *progress_and_finalize(void *unused)
{
    for (int i = 0; i < REQUESTS; i++) {
        while (atomic_load(&queued) <= i)
            turn(NULL);
        call_finish(queue[i]);
    }
    return unused;
}

/* As in Torch: one thread posts, another finalizes, and both call progress. */
static void multiple_with_a_progress_thread(void)
{
    open_in_mode(UCC_THREAD_MULTIPLE);
    struct team team = team_with_id(0);
    pthread_t thread = spawn(progress_and_finalize, NULL);
    for (int i = 0; queued < REQUESTS; i++) {
        struct test_case is = {i % COLLECTIVES, i % 7 ? 5 : 20001, .root = i % team.size,
                               .seed = i};
        if (!case_applies(team, is))
            continue;
        queue[queued] = call_start(team, is);
        atomic_fetch_add(&queued, 1);
        CHECK_OK(ucc_context_progress(context));
    }
    join(thread);
    team_close(team);
    close_all();
}

static struct team shared_team;

static void *work_under_own_tag(void *tag)
{
    for (int i = 0; i < 3 * COLLECTIVES; i++) {
        struct test_case is = {i % COLLECTIVES, i % 5 ? 5 : 20001, .seed = mix((uintptr_t)tag, i)};
        if (!case_applies(shared_team, is))
            continue;
        struct call *call = call_new(shared_team, is);
        call->args.mask |= UCC_COLL_ARGS_FIELD_TAG;
        call->args.tag = (uintptr_t)tag;
        call_finish(call_post(call_init(call)));
    }
    return NULL;
}

static void multiple_on_one_team(void)
{
    pthread_t threads[THREADS];
    open_in_mode(UCC_THREAD_MULTIPLE);
    shared_team = team_with_id(0);
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = spawn(work_under_own_tag, (void *)i);
    EACH(thread, threads)
        join(*thread);
    team_close(shared_team);
    close_all();
}

int main(void)
{
    world_open();
    RUN(single);
    RUN(funneled_through_another_thread);
    RUN(multiple_with_a_team_each);
    RUN(multiple_with_a_progress_thread);
    RUN(multiple_on_one_team);
    return world_close();
}
