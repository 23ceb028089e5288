/* OOBs for parts of the world, carried by the world's OOB.
 *
 * Every allgather of a group is one round of the whole world, so all ranks split together, and
 * after each library call that may use a group's OOB all ranks call groups_settle. */
#pragma once

#include "world.h"

struct group {
    ucc_oob_coll_t oob;
    int members[MAX_RANKS];
};

/* Ranks of one colour form a group, ordered by key. The group must stay where it is. */
void group_split(struct group *group, int colour, int key);
/* Takes part in other groups' rounds until every rank has called this. */
void groups_settle(void);
