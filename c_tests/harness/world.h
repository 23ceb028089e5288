/* The job's ranks, their library, context and teams, and the running of a program's tests. */
#pragma once

#include <ucc/api/ucc.h>

#include "check.h"

#define MAX_RANKS 128

#define CHECK_STATUS(call, wanted) check_status(__FILE__, __LINE__, #call, call, wanted)
#define CHECK_OK(call) CHECK_STATUS(call, UCC_OK)
void check_status(const char *file, int line, const char *call, ucc_status_t got,
                  ucc_status_t wanted);

/* The API says that unmasked and unused fields are never read, so they start out as this. */
#define GARBAGE(variable) memset(&(variable), 0xA5, sizeof(variable))

struct team {
    ucc_team_h handle;
    ucc_context_h context;
    int rank, size;
};

extern struct team world;
extern ucc_lib_h world_lib;
extern ucc_oob_coll_t world_oob;

/* These two are all that differs between a program linked to us and one linked to libucc 1.8. */
extern const bool against_libucc;
ucc_oob_coll_t launcher_oob(void);

/* Learns the rank and size only. UCC_TEST_ONLY=name then limits RUN to one test. */
void world_join(void);
/* Joins, and makes the library, the context and the team of all ranks. */
void world_open(void);
int world_close(void);

#define RUN(test) run_test(#test, test)
void run_test(const char *name, void (*test)(void));

/* Returns the condition, having printed the reason once if it holds. */
bool skipped(bool condition, const char *reason);
#define SKIP_IF(condition, reason) \
    do { \
        if (skipped(condition, reason)) \
            return; \
    } while (0)
#define SKIP_ON_LIBUCC(reason) SKIP_IF(against_libucc, "libucc 1.8 " reason)
#define NEEDS_RANKS(n) SKIP_IF(world.size < (n), "needs " #n " ranks")

/* These go over the OOB and make no call into the library. */
void world_allgather(const void *mine, void *all, size_t bytes);
bool world_any(bool mine);
void world_meet(void);
/* A meeting at which those who wait keep the context going. */
void world_meet_progressing(ucc_context_h context);

ucc_lib_h lib_open(const char *prefix, ucc_thread_mode_t mode);
/* With no OOB the context is local; with no config it takes the default. Releases the config. */
ucc_context_h context_open(ucc_lib_h lib, const ucc_oob_coll_t *oob, ucc_context_config_h config);

#define NO_ID UINT64_MAX
/* Parameters as Torch gives them, and as MPI libraries do. */
ucc_team_params_t params_by_oob(ucc_oob_coll_t oob);
ucc_team_params_t params_by_map(ucc_ep_map_t map, int rank, uint64_t id);
ucc_ep_map_t map_of_all(void);
ucc_ep_map_t map_strided(int start, int stride, int size);

struct team team_post(ucc_context_h context, ucc_team_params_t params);
void team_wait(struct team team);
struct team team_open(ucc_context_h context, ucc_team_params_t params);
void team_close(struct team team);

/* One turn of every wait loop: progress, then let other ranks have the core. */
void turn(ucc_context_h context);
ucc_status_t wait_for(ucc_coll_req_h request, ucc_context_h context);
