/* Linked into the programs that run on libucc 1.8, to show that the tests themselves are right.
 * Our library, at the path OUR_LIBRARY, is opened on the side and supplies only the OOB. */
#include <dlfcn.h>

#include "harness.h"

const bool against_libucc = true;

ucc_oob_coll_t launcher_oob(void)
{
    void *ours = dlopen(OUR_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    CHECK_THAT(ours, "%s", dlerror());
    CHECK_THAT(!dlsym(RTLD_DEFAULT, "uccx_run_oob"), "the loader chose our libucc.so.1");

    ucc_status_t (*run_oob)(ucc_oob_coll_t *) = dlsym(ours, "uccx_run_oob");
    ucc_oob_coll_t oob;
    CHECK(run_oob);
    CHECK_OK(run_oob(&oob));
    return oob;
}
