/* Runs the rules, or those named on the command line. This process never starts CUDA. */
#include "rule.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MOST_PROCESSES = 4 };

int rank, ranks;
static struct {
    pthread_barrier_t barrier;
    char bytes[256];
} *shared;

void is_at(const char *file, int line, const char *text, long actual, long expected) {
    if (actual == expected) return;
    fprintf(stderr, "%s:%d: rank %d: %s is %ld, not %ld\n", file, line, rank, text, actual,
            expected);
    _exit(1);
}

void barrier(void) { pthread_barrier_wait(&shared->barrier); }

void share(void *bytes, size_t count) {
    if (rank == 0) memcpy(shared->bytes, bytes, count);
    barrier();
    memcpy(bytes, shared->bytes, count);
    barrier();
}

CUcontext start_cuda(int device) {
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

CUstream new_stream(void) {
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUdeviceptr on_device(const void *bytes, size_t count) {
    CUdeviceptr memory;
    OK(cuMemAlloc(&memory, count));
    if (bytes) {
        OK(cuMemcpyHtoD(memory, bytes, count));
        OK(cuStreamSynchronize(NULL));
    }
    return memory;
}

volatile uint32_t *new_word(void) {
    uint32_t *word;
    OK(cuMemHostAlloc((void **)&word, sizeof *word, CU_MEMHOSTALLOC_DEVICEMAP));
    *word = 0;
    return word;
}

volatile uint32_t *hold(CUstream stream) {
    volatile uint32_t *word = new_word();
    CUdeviceptr seen_by_device;
    OK(cuMemHostGetDevicePointer(&seen_by_device, (void *)word, 0));
    OK(cuStreamWaitValue32(stream, seen_by_device, 1, CU_STREAM_WAIT_VALUE_GEQ));
    return word;
}

bool is_stuck(CUstream stream) {
    usleep(20000);
    return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

CUgraphExec end_capture(CUstream stream) {
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

static pid_t start(const rule_t *rule, FILE *errors) {
    pid_t child = fork();
    if (child != 0) return child;
    dup2(fileno(errors), STDERR_FILENO);
    alarm(60);
    if (rule->complaint && strstr(rule->complaint, "deadlock")) setenv("EMU_DEADLOCK_MS", "200", 1);
    rule->program();
    barrier();
    exit(0);
}

/* The wait status of the first process to fail, after which the others are killed. */
static int run(const rule_t *rule, FILE *errors) {
    ranks = rule->processes ? rule->processes : 1;
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    OK(pthread_barrier_init(&shared->barrier, &attributes, ranks));

    pid_t children[MOST_PROCESSES], ended;
    for (rank = 0; rank < ranks; rank++) children[rank] = start(rule, errors);
    int outcome = 0, status;
    while ((ended = wait(&status)) > 0) {
        if (!outcome) outcome = status;
        for (int i = 0; i < ranks; i++) {
            if (children[i] == ended) children[i] = 0;
            if (outcome && children[i] > 0) kill(children[i], SIGKILL);
        }
    }
    munmap(shared, sizeof *shared);
    return outcome;
}

static bool holds(const rule_t *rule) {
    FILE *errors = tmpfile();
    int status = run(rule, errors);
    char said[4096] = "";
    rewind(errors);
    said[fread(said, 1, sizeof said - 1, errors)] = 0;
    fclose(errors);

    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool held = !rule->complaint ? status == 0
                : strcmp(rule->complaint, FAULTS) == 0
                    ? signal == SIGSEGV
                    : signal == SIGABRT && strstr(said, rule->complaint);
    printf("%s %s\n", held ? "ok    " : "FAILED", rule->name);
    if (!held)
        printf("expected %s; got wait status %#x and:\n%s",
               rule->complaint ? rule->complaint : "success", status, said);
    fflush(stdout);
    return held;
}

int main(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("EMU_CUDA_DEVICES", "4", 1);
    int ran = 0, failed = 0;
    for (const rule_t *rule = rules; rule->name; rule++) {
        bool wanted = argc == 1;
        for (int i = 1; i < argc; i++) wanted |= strcmp(argv[i], rule->name) == 0;
        ran += wanted;
        failed += wanted && !holds(rule);
    }
    return failed || !ran;
}
