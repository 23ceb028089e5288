/* Makes MPICH yield when it is idle. It has no setting for that, and ranks that share a core would
 * take a time slice for each message. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker)
{
    static __typeof__(ucp_worker_progress) *_Atomic progress;
    if (!progress)
        progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = progress(worker);
    if (events == 0)
        sched_yield();
    return events;
}
