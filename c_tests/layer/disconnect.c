/* Keeps MPICH 4.0 from closing its endpoints in MPI_Finalize, in the runs without the layer. Over TCP
 * that waits for a peer which may be in the launcher's barrier already, and most jobs on two hosts hang. */
#include <dlfcn.h>
#include <stddef.h>

void *ucp_disconnect_nb(void *endpoint)
{
    __typeof__(ucp_disconnect_nb) *disconnect = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
    return dlopen("libucc_mpi.so.1", RTLD_LAZY | RTLD_NOLOAD) ? disconnect(endpoint) : NULL;
}
