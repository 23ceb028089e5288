/* Stands between a program and the steps of starting UCC, through the linker's --wrap. It makes
 * any one of them fail, and counts what has been made and not released. */
#pragma once

enum { NO_STEP, LIB_CONFIG, LIB, CONTEXT_CONFIG, CONTEXT, TEAM, TEAM_TEST, STEPS };

/* From now on, this step gives UCC_ERR_NO_MEMORY. */
void fail_step(int step);
int live_handles(void);
/* The handle that the next communicator would get. A leaked one changes it. */
int next_communicator(void);
