/* The emulator's counters and injected failures, for programs that also run on a GPU. */
#pragma once

#include "../emulator/emu.h"
#include "../harness/harness.h"

#define NEEDS_EMULATOR() SKIP_IF(!driver_symbol("emu_count"), "needs the emulator")

/* Elements of INT32 in a block that is staged, and in one that is read in place. */
enum { SHORT = 100, LONG = 50001 };

static inline long count_of(emu_counter_t counter)
{
    return ((__typeof__(emu_count) *)driver_symbol("emu_count"))(counter);
}

static inline void inject(emu_failure_t failure, long nth)
{
    ((__typeof__(emu_fail) *)driver_symbol("emu_fail"))(failure, nth);
}

/* A team in a context of its own, which holds nothing of CUDA's yet. */
static inline struct team fresh_team(void)
{
    return team_open(context_open(world_lib, &world_oob, NULL), params_by_oob(world_oob));
}

/* Destroys a fresh team's context when no buffer is left: nothing else may be, either. */
static inline void close_fresh_team(struct team team)
{
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
    if (!driver_symbol("emu_count"))
        return;
    for (emu_counter_t live = EMU_LIVE_ALLOCATIONS; live <= EMU_LIVE_MODULES; live++)
        CHECK_THAT(count_of(live) == 0, "emulator counter %d says %ld", live, count_of(live));
    CHECK(count_of(EMU_LIVE_CONTEXT_REFERENCES) == 1);
}
