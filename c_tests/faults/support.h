/* What these tests share: ranks that may die, waits that sleep, and a process's holdings. */
#pragma once

#include <stdio.h>
#include <unistd.h>

#include "../harness/harness.h"

/* Comes first in main, and goes on in a child. The launcher sees only the parent, which counts
 * SIGKILL as success, and wakes a stopped child after LONG_ABSENCE. */
void supervise(void);
_Noreturn void die(void);
/* Over twice what it takes to find a dead peer on another host. */
#define LONG_ABSENCE 3.5

/* In seconds, on a clock that all ranks share. */
double clock_now(void);
void sleep_for(double seconds);
/* Waits that leave the core to other tests. */
void doze(ucc_context_h context);
void doze_for(ucc_context_h context, double seconds);
ucc_status_t doze_until_ended(struct call *call);
void allgather_dozing(const void *mine, void *all, size_t bytes, ucc_context_h context);
void meet_dozing(ucc_context_h context);

/* Whether the program's first argument is this. */
#define ASKED(name) (argc > 1 && strcmp(argv[1], name) == 0)

struct team team_of_all(uint64_t id);
/* The rest of world_open, after world_join. */
void world_open_in(ucc_thread_mode_t mode);
ucc_status_t try_context(ucc_lib_h lib, const ucc_oob_coll_t *oob, ucc_context_h *context);
ucc_status_t creation_outcome(ucc_team_h team, ucc_context_h context);
struct call *tagged(struct call *call, uint16_t tag);
/* Frees a call that may have failed. It may have written to its destination, and nowhere else. */
void call_discard(struct call *call);

/* "rank 2 (host, pid 7)", as the log has it. All ranks call it, and the text lasts until the next. */
const char *whereabouts(int rank);
#define CHECK_LOG(log, part) \
    CHECK_THAT(strstr(log, part), "the log lacks \"%s\":\n%s", part, log)

struct holdings {
    size_t heap, descriptors, mappings, segments;
};
struct holdings holdings(void);
/* Fails if there are more descriptors or mappings now, or more heap by over `slack` bytes. */
void check_holdings(struct holdings before, size_t slack);
