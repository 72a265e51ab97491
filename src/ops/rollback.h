/* ops/rollback.h: moves a branch back to a snapshot that the table still has. */
#ifndef SN_OPS_ROLLBACK_H
#define SN_OPS_ROLLBACK_H

#include "ops/snapshot.h"

typedef struct sn_rollback_options {
    const char *branch;
    sn_optional snapshot_id; /* If absent, the newest ancestor that is not after `time_ms`. */
    int64_t time_ms;
    bool force; /* Allow a snapshot that is no ancestor of the head. */
    int64_t commit_timeout_ms;
} sn_rollback_options;

SN_MUST_USE sn_status sn_rollback(const sn_op *op, const sn_rollback_options *options,
                                  sn_error *err);

typedef SN_VEC(const sn_snapshot *) sn_snapshots;

/*
 * Lists a branch's head and its ancestors, newest first, as far as the table has them. A NULL
 * `branch` is main, which may be empty; any other must be a branch (SN_INVALID).
 */
SN_MUST_USE sn_status sn_branch_history(const sn_metadata *metadata, const char *branch,
                                        sn_snapshots *out, sn_error *err);

/*
 * Points the branch at `to`, once its files are found to be stored, and notes the move in the
 * receipt. SN_CONFLICT if the head is no longer `from`. Both are of the session's first table.
 */
SN_MUST_USE sn_status sn_branch_reset(sn_session *session, const char *branch,
                                      const sn_snapshot *from, const sn_snapshot *to,
                                      sn_error *err);

#endif
