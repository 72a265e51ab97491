/* ops/restore.h: reverses a run's rewrites under later commits, by copying the old files back. */
#ifndef SN_OPS_RESTORE_H
#define SN_OPS_RESTORE_H

#include "ops/rollback.h"

/* The key under which a snapshot's summary names the run that it reverses. */
#define SN_SUMMARY_UNDONE_RUN "sinter.undone-run"

/*
 * `snapshots` are the run's, newest first: all "replace", all in the branch's history, and each
 * with its parent. SN_UNSUPPORTED says why the old files cannot come back.
 */
SN_MUST_USE sn_status sn_restore(sn_session *session, const char *branch, const char *run_id,
                                 const sn_snapshots *snapshots, sn_error *err);

#endif
