/* The program has UCX workers of its own, as an MPI does, and we leave their descriptors alone. */
#include <fcntl.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "../harness/harness.h"

enum { DESCRIPTORS = 256 };

/* Those of the program's workers, and -1 for other numbers. */
static int flags[DESCRIPTORS];

static ucp_worker_h open_worker(ucp_context_h ucx)
{
    bool was_open[DESCRIPTORS];
    ucp_worker_h worker;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    CHECK(ucp_worker_create(ucx, &(ucp_worker_params_t){0}, &worker) == UCS_OK);
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        if (!was_open[fd])
            flags[fd] = fcntl(fd, F_GETFD);
    return worker;
}

static void check_descriptors(void)
{
    int inheritable = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        CHECK_THAT(flags[fd] < 0 || fcntl(fd, F_GETFD) == flags[fd], "descriptor %d changed", fd);
        inheritable += flags[fd] == 0;
    }
    CHECK(inheritable > 0);
}

int main(void)
{
    ucp_params_t params = {UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucp_context_h ucx;
    int status;
    memset(flags, -1, sizeof flags);
    CHECK(ucp_init(&params, NULL, &ucx) == UCS_OK);
    ucp_worker_h earlier = open_worker(ucx);
    world_open();
    /* Nobody connects meanwhile, so all new descriptors are this worker's. */
    ucp_worker_h later = open_worker(ucx);
    world_meet();
    exercise(world);

    check_descriptors();
    pid_t child = fork();
    if (child == 0) {
        check_descriptors();
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    ucp_worker_destroy(earlier);
    ucp_worker_destroy(later);
    ucp_cleanup(ucx);
    return world_close();
}
