#include "job.h"

#include <dlfcn.h>
#include <stdatomic.h>

int world_rank, world_size;
static atomic_int required, optional;
static const char *test_name = "the job";

void job_start(int thread_level)
{
    int provided;
    if (thread_level == MPI_THREAD_SINGLE) {
        MPI_Init(NULL, NULL);
    } else {
        MPI_Init_thread(NULL, NULL, thread_level, &provided);
        CHECK(provided >= thread_level);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    check_start(world_rank);
    /* MPICH has taken the buffer away, and the ranks' lines would be mixed up. */
    static char line[BUFSIZ];
    setvbuf(stdout, line, _IOLBF, sizeof line);
    doing_test(test_name);
    CHECK(world_size <= MAX_RANKS);
}

void job_finish(void)
{
    doing("MPI_Finalize");
    MPI_Finalize();
    if (world_rank == 0)
        printf("to be served: %d to %d calls\n", required, required + optional);
}

void must_serve(int calls)
{
    required += calls;
}

void may_serve(int calls)
{
    optional += calls;
}

bool has_progress_hook(void)
{
    return dlsym(RTLD_DEFAULT, "opal_progress_register") || dlsym(RTLD_DEFAULT, "MPIX_Async_start");
}

int run_named(int argc, char **argv, const struct test *tests, size_t count)
{
    for (const struct test *test = tests; argc > 1 && test < tests + count; test++) {
        if (strcmp(argv[1], test->name) == 0) {
            test_name = test->name;
            test->run();
            return EXIT_SUCCESS;
        }
    }
    FAIL("the first argument names no test");
}
