/* Keeps MPICH 4.0 from closing its endpoints in MPI_Finalize. Over TCP that waits for a peer which
 * may be in the launcher's barrier already, and most jobs on two hosts hang, with or without the layer. */
#include <stddef.h>

void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL;
}
