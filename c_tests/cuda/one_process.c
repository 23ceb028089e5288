/* Two ranks that are threads of one process, where an IPC handle cannot be opened. */
#include <pthread.h>

#include "emulated.h"

static pthread_barrier_t meeting;
static const void *offered[2];

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *rank, void **request)
{
    offered[(uintptr_t)rank] = mine;
    pthread_barrier_wait(&meeting);
    for (int i = 0; i < 2; i++)
        memcpy((char *)all + i * bytes, offered[i], bytes);
    pthread_barrier_wait(&meeting);
    *request = all;
    return UCC_OK;
}

static ucc_status_t has_ended(void *request)
{
    return (void)request, UCC_OK;
}

static void *be_rank(void *rank)
{
    ucc_oob_coll_t oob = {allgather, has_ended, has_ended, rank, 2, (uintptr_t)rank};
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    struct team team = team_open(context_open(lib, &oob, NULL), params_by_oob(oob));
    exercise(team);

    struct call *call = call_new(team, (struct test_case){BCAST, 10000});
    bool counted = driver_symbol("emu_count");
    pthread_barrier_wait(&meeting);
    long copies = counted ? count_of(EMU_COPIES) : 0;
    pthread_barrier_wait(&meeting);
    call_wait(call_post(call_init(call)));
    pthread_barrier_wait(&meeting);
    CHECK(!counted || (count_of(EMU_COPIES) == copies + 2 && count_of(EMU_IPC_OPENS) == 0));
    pthread_barrier_wait(&meeting);
    call_finish(call);

    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
    CHECK_OK(ucc_finalize(lib));
    return NULL;
}

static void threads_read_each_others_pools_as_they_are(void)
{
    pthread_t other;
    CHECK(pthread_barrier_init(&meeting, NULL, 2) == 0);
    CHECK(pthread_create(&other, NULL, be_rank, (void *)1) == 0);
    be_rank(NULL);
    CHECK(pthread_join(other, NULL) == 0);
}

int main(void)
{
    world_join();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    RUN(threads_read_each_others_pools_as_they_are);
}
