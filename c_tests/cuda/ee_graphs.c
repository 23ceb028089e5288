/* Triggered posts on a stream that is being captured, in the strictest mode, which is PyTorch's. */
#include "ee_stream.h"

static void capture_begin(void)
{
    CUDA(cuStreamBeginCapture, collectives.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUgraphExec capture_end(void)
{
    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamEndCapture, collectives.stream, &graph);
    CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CUDA(cuGraphDestroy, graph);
    return executable;
}

/* The request ends at once, and the graph does without it. */
static void capture(struct work *work)
{
    work_post(work, &collectives);
    CHECK_OK(work->call->request->status);
    CHECK_OK(ucc_collective_finalize(work->call->request));
    work->call->request = NULL;
}

/* Calls that are not captured run between the replays. */
static void capture_and_replay(struct work **works, int count)
{
    capture_begin();
    for (int i = 0; i < count; i++)
        capture(works[i]);
    CUgraphExec graph = capture_end();
    for (int replay = 1; replay <= 3; replay++) {
        for (int i = 0; i < count; i++) {
            call_refill(works[i]->call, replay);
            work_spoil(works[i]);
        }
        CUDA(cuGraphLaunch, graph, collectives.stream);
        for (int i = 0; i < count; i++)
            work_check(works[i]);
        work_run((struct test_case){ALLREDUCE, SHORT, .seed = replay});
    }
    CUDA(cuGraphExecDestroy, graph);
    for (int i = 0; i < count; i++)
        work_free(works[i]);
}

static void a_teams_first_call_is_captured(void)
{
    SKIP_IF(!expects_nccl(), "needs NCCL");
    capture_and_replay(&(struct work *){work_of((struct test_case){ALLREDUCE, SHORT})}, 1);
}

static void every_collective_replays(void)
{
    SKIP_IF(!expects_nccl(), "needs NCCL");
    struct work *works[COLLECTIVES + 1];
    int count = 0;
    EACH_COLLECTIVE(c)
        if (!has(c, NO_DATA))
            works[count++] = work_of((struct test_case){c, 1001, .root = c % world.size});
    works[count++] = work_of((struct test_case){ALLREDUCE, LONG, .how = IN_PLACE});
    capture_and_replay(works, count);
}

static void a_message_replays(void)
{
    SKIP_IF(!expects_nccl(), "needs NCCL");
    struct work *work = world.rank < 2 ? work_new(message_new(0, 1, SHORT, 1)) : NULL;
    capture_and_replay(&work, work != NULL);
}

/* The capture stays valid and empty, and the team can still make the same call. */
static void check_refused(struct test_case is, bool with_tag)
{
    struct call *call = call_new(world, is);
    call_init(with_tag ? tagged(call, 1) : call);
    capture_begin();
    log_begin();
    CHECK_STATUS(trigger(collectives.handle, call->request), UCC_ERR_NOT_SUPPORTED);
    /* The others may hear of one rank's refusal before they come to their own. */
    CHECK(world_any(strstr(log_end(), "a graph can capture only")));
    CUgraphExec graph = capture_end();
    CUDA(cuGraphLaunch, graph, collectives.stream);
    CUDA(cuStreamSynchronize, collectives.stream);
    CUDA(cuGraphExecDestroy, graph);
    call_check_buffers(call);
    call_free(call);
    work_run(is);
}

static void other_calls_are_refused(void)
{
    if (!expects_nccl())
        check_refused((struct test_case){ALLREDUCE, SHORT}, false);
    check_refused((struct test_case){ALLTOALL, SHORT, .how = IN_PLACE}, false);
    check_refused((struct test_case){ALLREDUCE, SHORT, ELEMENT(FLOAT32), UCC_OP_AVG}, false);
    check_refused((struct test_case){ALLREDUCE, SHORT}, true);
    check_refused((struct test_case){BARRIER}, false);
}

static void a_first_message_is_refused_without_nccl(void)
{
    SKIP_IF(expects_nccl(), "NCCL serves it");
    if (world.rank > 1)
        return;
    struct call *call = call_init(message_new(0, 1, SHORT, 1));
    capture_begin();
    log_begin();
    CHECK_STATUS(trigger(collectives.handle, call->request), UCC_ERR_NOT_SUPPORTED);
    log_end();
    CUDA(cuGraphExecDestroy, capture_end());
    call_free(call);
    work_finish(work_post(work_new(message_new(0, 1, SHORT, 1)), &collectives));
}

int main(void)
{
    streams_join();
    streams_open();
    progress_start();
    RUN(a_teams_first_call_is_captured);
    RUN(every_collective_replays);
    RUN(a_message_replays);
    RUN(other_calls_are_refused);
    RUN(a_first_message_is_refused_without_nccl);
    progress_stop();
    streams_close();
    return streams_leave();
}
