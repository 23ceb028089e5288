/* Sends and receives on streams of their own, as PyTorch posts them. Each test has a new context, so
 * its messages are the first between their ranks. */
#include <pthread.h>

#include "ee_stream.h"

static int next, previous;

static struct work *message(int from, int to, uint64_t seed)
{
    return work_new(message_new(from, to, LONG, seed));
}

static void finish_both(struct work *one, struct work *other)
{
    work_check(one);
    work_check(other);
    work_free(one);
    work_free(other);
}

static void exchange(int to, int from, bool sends_first)
{
    struct work *out = message(world.rank, to, 1), *in = message(from, world.rank, 1);
    work_post(sends_first ? out : in, sends_first ? &sends : &receives);
    work_post(sends_first ? in : out, sends_first ? &receives : &sends);
    finish_both(in, out);
}

static void both_send_first(void)
{
    if (world.rank < 2) {
        exchange(1 - world.rank, 1 - world.rank, true);
        CHECK(!is_emulated() || (emulated_nccl_calls() > 0) == expects_nccl());
    }
}

static void both_receive_first(void)
{
    if (world.rank < 2)
        exchange(1 - world.rank, 1 - world.rank, false);
}

static void a_ring_sends_first(void)
{
    exchange(next, previous, true);
}

static void a_ring_receives_first(void)
{
    exchange(next, previous, false);
}

static void a_ring_runs_backwards(void)
{
    exchange(previous, next, false);
}

static void *send_from_a_thread(void *work)
{
    CUcontext context;
    CUDA(cuStreamGetCtx, sends.stream, &context);
    CUDA(cuCtxSetCurrent, context);
    return work_post(work, &sends);
}

static void two_threads_post(void)
{
    struct work *out = message(world.rank, next, 1), *in = message(previous, world.rank, 1);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, send_from_a_thread, out) == 0);
    work_post(in, &receives);
    CHECK(pthread_join(thread, NULL) == 0);
    finish_both(in, out);
}

/* Rank 0 waits for the team's set-up, which rank 1 joins only once its send is posted. */
static void a_first_message_meets_a_first_collective(void)
{
    struct work *sum = work_of((struct test_case){ALLREDUCE, SHORT});
    struct work *note = world.rank < 2 ? message(1, 0, 1) : NULL;
    if (world.rank == 1)
        work_post(note, &sends);
    work_post(sum, &collectives);
    if (world.rank == 0)
        work_post(note, &receives);
    if (note)
        finish_both(sum, note);
    else
        work_finish(sum);
}

static void three_streams_advance_on_their_own(void)
{
    struct work *sum = work_of((struct test_case){ALLREDUCE, LONG});
    struct work *in = message(previous, world.rank, 1), *out = message(world.rank, next, 1);
    engine_hold(&collectives);
    work_post(sum, &collectives);
    work_post(in, &receives);
    work_post(out, &sends);
    work_check(in);
    work_check(out);
    CHECK(is_waiting(sum->call));
    collectives.held = false;
    work_finish(sum);
    work_free(in);
    work_free(out);
}

/* Rank 1 answers only once it has the question, and rank 0 expects the answer first. */
static void the_directions_are_independent(void)
{
    for (int round = 0; round < 2 && world.rank < 2; round++) {
        struct work *question = message(0, 1, round), *answer = message(1, 0, round);
        if (world.rank == 0) {
            work_post(answer, &receives);
            work_post(question, &sends);
        } else {
            work_check(work_post(question, &receives));
            work_post(answer, &sends);
        }
        finish_both(question, answer);
    }
}

/* One is longer than a pair's ring, and one is empty. */
static void messages_arrive_in_order(void)
{
    static const size_t counts[] = {1, 9 * MiB / 4 + 1, 0, SHORT, SHORT, 700001, 3};
    struct work *works[LENGTH(counts)];
    if (world.rank > 1)
        return;
    EACH(work, works)
        *work = work_new(message_new(1, 0, counts[work - works], work - works));
    if (world.rank == 0)
        engine_delay(&receives, 50);
    EACH(work, works)
        work_post(*work, world.rank ? &sends : &receives);
    EACH(work, works)
        work_check(*work);
    EACH(work, works)
        work_free(*work);
}

static void a_tag_matches_in_the_order_of_posts(void)
{
    if (world.rank > 1)
        return;
    struct work *first = work_new(tagged(message_new(0, 1, LONG, 1), 7));
    struct work *second = work_new(tagged(message_new(0, 1, LONG, 2), 7));
    if (world.rank == 0)
        engine_hold(&sends);
    work_post(first, &sends);
    work_check(work_post(second, &receives));
    CHECK(world.rank == 1 || is_waiting(first->call));
    sends.held = false;
    work_finish(first);
    work_free(second);
}

/* Rank 0 has destroyed the team long before rank 1 lets go of it. Freeing its memory just then would
 * wait for the receive, and keep the send from being posted. */
static void an_old_team_holds_up_no_post(void)
{
    struct team old = team_open(world.context, params_by_oob(world_oob));
    work_finish(work_post(work_new(call_new(old, (struct test_case){ALLREDUCE, SHORT})), &collectives));
    the_directions_are_independent();
    struct work *question = NULL, *answer = NULL;
    if (world.rank < 2)
        question = message(0, 1, 1), answer = message(1, 0, 1);
    if (world.rank == 0) {
        team_close(old);
        sleep_for(0.05);
        work_post(answer, &receives);
    }
    meet_dozing(NULL);
    if (world.rank > 0)
        team_close(old);
    sleep_for(0.1);
    if (world.rank == 0) {
        work_post(question, &sends);
    } else if (world.rank == 1) {
        work_check(work_post(question, &receives));
        work_post(answer, &sends);
    }
    if (question)
        finish_both(question, answer);
}

static void (*current_test)(void);

static void in_a_new_context(void)
{
    streams_open();
    progress_start();
    current_test();
    meet_dozing(NULL);
    CHECK(progress_stop() == 0);
    streams_close();
}

#define RUN_AFRESH(test) (current_test = test, run_test(#test, in_a_new_context))

int main(void)
{
    streams_join();
    next = (world.rank + 1) % world.size;
    previous = (world.rank + world.size - 1) % world.size;
    RUN_AFRESH(both_send_first);
    RUN_AFRESH(both_receive_first);
    RUN_AFRESH(a_ring_sends_first);
    RUN_AFRESH(a_ring_receives_first);
    RUN_AFRESH(a_ring_runs_backwards);
    RUN_AFRESH(two_threads_post);
    RUN_AFRESH(a_first_message_meets_a_first_collective);
    RUN_AFRESH(three_streams_advance_on_their_own);
    RUN_AFRESH(the_directions_are_independent);
    RUN_AFRESH(messages_arrive_in_order);
    RUN_AFRESH(a_tag_matches_in_the_order_of_posts);
    RUN_AFRESH(an_old_team_holds_up_no_post);
    return streams_leave();
}
