/* Settings from libucc's job scripts that give shared memory there, for ranks of one host. */
#include <dlfcn.h>

#include "harness/harness.h"

static void run_with(const char *name, const char *value)
{
    setenv(name, value, true);
    log_begin();
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    struct team team = team_open(context_open(lib, &world_oob, NULL), params_by_oob(world_oob));
    exercise(team);
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
    CHECK_OK(ucc_finalize(lib));
    const char *log = log_end();
    CHECK_THAT(!strstr(log, "WARN"), "%s=%s drew:\n%s", name, value, log);
    CHECK_THAT(against_libucc || !dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD),
               "%s=%s went through UCX", name, value);
    unsetenv(name);
}

int main(void)
{
    world_join();
    setenv("UCX_TLS", "sm,self", true);
    setenv("UCC_UCX_TLS", "sm,self", true);
    unsetenv("UCX_NET_DEVICES");
    run_with("UCC_TLS", "ucp");
    run_with("UCC_TLS", "ucp,self");
    run_with("UCC_CL_BASIC_TLS", "ucp");
    return EXIT_SUCCESS;
}
