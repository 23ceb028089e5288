/* Linked into the programs that test this library. */
#include <ucc/api/uccx.h>

#include "harness.h"

const bool against_libucc = false;

ucc_oob_coll_t launcher_oob(void)
{
    ucc_oob_coll_t oob;
    CHECK_OK(uccx_run_oob(&oob));
    return oob;
}
