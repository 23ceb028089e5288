#include "steps.h"

#include <mpi.h>
#include <ucc/api/ucc.h>

static int failing, live;

void fail_step(int step)
{
    failing = step;
}

int live_handles(void)
{
    return live;
}

int next_communicator(void)
{
    MPI_Comm probe;
    MPI_Comm_dup(MPI_COMM_SELF, &probe);
#ifdef MPI_ABI_VERSION
    int handle = MPI_Comm_toint(probe);
#else
    int handle = MPI_Comm_c2f(probe);
#endif
    MPI_Comm_free(&probe);
    return handle;
}

static ucc_status_t count(int change, ucc_status_t status)
{
    live += status == UCC_OK ? change : 0;
    return status;
}

#define REAL(name) __typeof__(name) __real_##name
#define MAKE(step, call) (failing == step ? UCC_ERR_NO_MEMORY : count(+1, __real_##call))

REAL(ucc_lib_config_read);
ucc_status_t __wrap_ucc_lib_config_read(const char *prefix, const char *file, ucc_lib_config_h *out)
{
    return MAKE(LIB_CONFIG, ucc_lib_config_read(prefix, file, out));
}

REAL(ucc_init_version);
ucc_status_t __wrap_ucc_init_version(unsigned major, unsigned minor, const ucc_lib_params_t *params,
                                     ucc_lib_config_h config, ucc_lib_h *out)
{
    return MAKE(LIB, ucc_init_version(major, minor, params, config, out));
}

REAL(ucc_context_config_read);
ucc_status_t __wrap_ucc_context_config_read(ucc_lib_h lib, const char *file,
                                            ucc_context_config_h *out)
{
    return MAKE(CONTEXT_CONFIG, ucc_context_config_read(lib, file, out));
}

REAL(ucc_context_create);
REAL(ucc_context_destroy);
ucc_status_t __wrap_ucc_context_create(ucc_lib_h lib, const ucc_context_params_t *params,
                                       ucc_context_config_h config, ucc_context_h *out)
{
    if (failing != CONTEXT)
        return count(+1, __real_ucc_context_create(lib, params, config, out));
    /* The library never leaves the others in the middle of its exchanges. */
    ucc_context_h context;
    if (__real_ucc_context_create(lib, params, config, &context) == UCC_OK)
        __real_ucc_context_destroy(context);
    return UCC_ERR_NO_MEMORY;
}

REAL(ucc_team_create_post);
ucc_status_t __wrap_ucc_team_create_post(ucc_context_h *contexts, uint32_t n,
                                         const ucc_team_params_t *params, ucc_team_h *out)
{
    return MAKE(TEAM, ucc_team_create_post(contexts, n, params, out));
}

REAL(ucc_team_create_test);
ucc_status_t __wrap_ucc_team_create_test(ucc_team_h team)
{
    return failing == TEAM_TEST ? UCC_ERR_NO_MEMORY : __real_ucc_team_create_test(team);
}

REAL(ucc_lib_config_release);
void __wrap_ucc_lib_config_release(ucc_lib_config_h config)
{
    live--;
    __real_ucc_lib_config_release(config);
}

REAL(ucc_context_config_release);
void __wrap_ucc_context_config_release(ucc_context_config_h config)
{
    live--;
    __real_ucc_context_config_release(config);
}

REAL(ucc_team_destroy);
ucc_status_t __wrap_ucc_team_destroy(ucc_team_h team)
{
    return count(-1, __real_ucc_team_destroy(team));
}

REAL(ucc_context_destroy);
ucc_status_t __wrap_ucc_context_destroy(ucc_context_h context)
{
    return count(-1, __real_ucc_context_destroy(context));
}

REAL(ucc_finalize);
ucc_status_t __wrap_ucc_finalize(ucc_lib_h lib)
{
    return count(-1, __real_ucc_finalize(lib));
}
