/* ops/stats_carry.h: gives a snapshot that changes no row the sketches of its parent. */
#ifndef SN_OPS_STATS_CARRY_H
#define SN_OPS_STATS_CARRY_H

#include "iceberg/statistics_file.h"
#include "ops/commit.h"

/* Adds the update that registers a finished file. */
void sn_change_set_statistics(sn_change *change, const sn_statistics_writer *writer);

/*
 * If the parent of `snapshot` has sketches, writes a copy for it, adds that to the change, and
 * returns the copy's path, which the caller frees. Else NULL. A failure is only a warning.
 */
char *sn_stats_carry(sn_session *session, const sn_snapshot *snapshot, sn_change *change);

#endif
