/*
 * ops/drift.h: how the deletes of some data files have changed since work on them began.
 *
 * It compares live files, and never asks what the snapshots in between call themselves, so it is
 * as right after a rollback or an expiry as after a plain commit.
 */
#ifndef SN_OPS_DRIFT_H
#define SN_OPS_DRIFT_H

#include "ops/task_draft.h"

/* Zero-initialise it. Arrays have one item for each data file, once it has been followed. */
typedef struct sn_drift {
    sn_file_view view; /* At the head last followed. */
    /* With the rows that the work treated as deleted, all that the head deletes by position. */
    sn_roaring *late;
    bool *changed; /* Whether the file's position deletes have ever differed, or any was lost. */
} sn_drift;

/*
 * Catches up with the head, reading only deletes that are new since the last call. `dropped[i]` are
 * the rows of `base->data[i]` that the work treated as deleted. SN_CONFLICT if a data file is gone
 * or one of those rows is back. `*moved` says whether `late` may have changed.
 */
SN_MUST_USE sn_status sn_drift_follow(sn_drift *drift, sn_head *head, const sn_file_view *base,
                                      const sn_roaring *const *dropped, bool *moved, sn_error *err);
void sn_drift_clear(sn_drift *drift);

#endif
