/* Stands in for libraries that the tests cannot install. By its file name it is a GPU's runtime. By
 * its symbols it is an MPI that calls UCC as MPICH does: with no prefix, and an OOB of its own. */
#include <ucc/api/ucc.h>

static ucc_oob_coll_t carrier;

int PMPI_Init(void)
{
    return 0;
}

static ucc_status_t allgather(void *src, void *dst, size_t size, void *info, void **request)
{
    return carrier.allgather(src, dst, size, info, request);
}

ucc_oob_coll_t stand_in_oob(ucc_oob_coll_t oob)
{
    carrier = oob;
    oob.allgather = allgather;
    return oob;
}
