/* With a GPU runtime loaded that we do not serve, a program's UNKNOWN memory is served if it is the
 * host's, and refused if not. A page without access stands in for the device's.
 *
 *     unreadable RUNTIME */
#include <dlfcn.h>
#include <sys/mman.h>

#include "../harness/harness.h"

static void only_host_memory_is_served(void)
{
    void *device = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(device != MAP_FAILED);
    struct test_case is = {ALLREDUCE, 4, .how = LIKE_MPI};
    case_run(world, is);

    struct call *call = call_new(world, is);
    ucc_coll_req_h request;
    call->args.dst.info.buffer = device;
    log_begin();
    ucc_status_t status = ucc_collective_init(&call->args, &request, world.handle);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_NOT_SUPPORTED);
    CHECK_THAT(strstr(log, "dst is not host or CUDA memory"), "the log says:\n%s", log);
    call_free(call);
    case_run(world, (struct test_case){ALLTOALLV, 100000, .how = LIKE_MPI});
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && dlopen(argv[1], RTLD_NOW));
    world_open();
    RUN(only_host_memory_is_served);
    return world_close();
}
