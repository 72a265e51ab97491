/* ops/stats_history.h: finds earlier sketches to build on, and the rows added since. */
#ifndef SN_OPS_STATS_HISTORY_H
#define SN_OPS_STATS_HISTORY_H

#include "ops/snapshot.h"
#include "rewrite/profile_scan.h"

/* Initialise as `{.arena.budget = budget}`. */
typedef struct sn_stats_increment {
    /* The nearest ancestor's statistics with a sketch of ours. NULL if none is of use. */
    const sn_statistics_file *base;
    /* The head's rows are the base's and all of these, though a rewrite may have moved them. */
    SN_VEC(sn_profile_input) appended;
    sn_arena arena;
} sn_stats_increment;

/*
 * Walks back from the head of a branch that is not empty, across appends and rewrites only. It
 * finds no base if the appended files are larger than the table.
 */
SN_MUST_USE sn_status sn_stats_increment_find(sn_stats_increment *increment, sn_branch *branch,
                                              sn_error *err);
void sn_stats_increment_clear(sn_stats_increment *increment);

#endif
