/* Once warm, small collectives and idle progress neither allocate nor make a system call.
 * Run with UCC_YIELD=n.
 *
 * This program replaces malloc to count the first. For the second, a thread confines itself with
 * a seccomp filter that turns every system call but the test's own into a signal. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/harness.h"

enum { OUR_OWN = 0x7E57CA11, ROUNDS = 100 };

static _Thread_local volatile int allocations;
static volatile sig_atomic_t system_calls, last_system_call;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

void *malloc(size_t size)
{
    return allocations++, __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocations++, __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return allocations++, __libc_realloc(memory, size);
}

int posix_memalign(void **memory, size_t align, size_t size)
{
    return allocations++, (*memory = __libc_memalign(align, size)) ? 0 : ENOMEM;
}

static void count_system_call(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    last_system_call = info->si_syscall;
    system_calls++;
}

static bool confine_this_thread(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_OWN, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sigaction action = {.sa_sigaction = count_system_call, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(code), code}) ==
               0;
}

static struct call *calls[3 * COLLECTIVES];
static struct {
    bool confined, failed;
    int allocations, system_calls, last_system_call, planted_allocations, planted_system_calls;
} seen;

static void run_rounds(void)
{
    for (int round = 0; round < ROUNDS; round++)
        EACH(each, calls) {
            struct call *call = *each;
            ucc_coll_req_h request = call->request;
            if (!request)
                seen.failed |= ucc_collective_init(&call->args, &request, call->team.handle);
            seen.failed |= ucc_collective_post(request);
            while (ucc_context_progress(call->team.context), request->status == UCC_INPROGRESS)
                syscall(SYS_sched_yield, 0, OUR_OWN);
            seen.failed |= request->status;
            if (!call->request)
                seen.failed |= ucc_collective_finalize(request);
        }
}

static void *measure(void *unused)
{
    run_rounds();
    seen.confined = confine_this_thread();
    allocations = system_calls = 0;
    run_rounds();
    for (int i = 0; i < 10000; i++)
        ucc_context_progress(calls[0]->team.context);
    seen.allocations = allocations;
    seen.system_calls = system_calls;
    seen.last_system_call = last_system_call;

    /* The counters must notice what a shared library does. */
    char *volatile text = "planted";
    free(strdup(text));
    syscall(SYS_sched_yield, 0, 0);
    seen.planted_allocations = allocations - seen.allocations;
    seen.planted_system_calls = system_calls - seen.system_calls;
    syscall(SYS_exit, 0, OUR_OWN); /* Returning would make system calls. */
    return unused;
}

static void in_mode(ucc_thread_mode_t mode)
{
    ucc_lib_h lib = lib_open(NULL, mode);
    struct team team = team_open(context_open(lib, &world_oob, NULL), params_by_oob(world_oob));
    EACH_COLLECTIVE(c) {
        calls[c] = call_new(team, (struct test_case){c, 2, .how = LIKE_MPI});
        calls[COLLECTIVES + c] = call_new(team, (struct test_case){c, 256, .root = 1});
        calls[2 * COLLECTIVES + c] =
            call_init(call_new(team, (struct test_case){c, 9, .how = PERSISTENT}));
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, measure, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(!seen.failed);
    EACH(call, calls) {
        call_check(*call);
        call_free(*call);
    }
    doing("%zu small collectives", ROUNDS * LENGTH(calls));
    CHECK(seen.planted_allocations == 1);
    CHECK_THAT(seen.allocations == 0, "%d allocations", seen.allocations);
    if (!skipped(!seen.confined, "system calls cannot be counted without seccomp")) {
        CHECK(seen.planted_system_calls == 1);
        CHECK_THAT(seen.system_calls == 0, "%d system calls, the last number %d", seen.system_calls,
                   seen.last_system_call);
    }
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
    CHECK_OK(ucc_finalize(lib));
}

static void funneled(void)
{
    in_mode(UCC_THREAD_FUNNELED);
}

static void multiple(void)
{
    in_mode(UCC_THREAD_MULTIPLE);
}

int main(void)
{
    world_join();
    RUN(funneled);
    RUN(multiple);
}
