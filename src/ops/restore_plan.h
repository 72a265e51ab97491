/*
 * ops/restore_plan.h: what a run of rewrites replaced, and whether the old files can stand in for
 * the new ones at a later head. It opens delete files and old data files, never the new data files,
 * which may be the reason for the undo.
 */
#ifndef SN_OPS_RESTORE_PLAN_H
#define SN_OPS_RESTORE_PLAN_H

#include "codec/roaring.h"
#include "iceberg/delete_index.h"
#include "ops/rollback.h"

typedef struct sn_indexed_files {
    sn_live_files *files;
    sn_delete_index *index;
} sn_indexed_files;

/* One commit of the run. The lists hold data files, sorted by partition. */
typedef struct sn_restore_step {
    sn_indexed_files before;
    sn_indexed_files after;
    sn_live_file_list old;   /* Of `before`: those it removed that were there before the run. */
    sn_live_file_list added; /* Of `after`. */
} sn_restore_step;

typedef struct sn_restore_plan {
    sn_branch *branch;
    SN_VEC(sn_restore_step) steps; /* Oldest first. */
    bool mixes_specs;              /* Rows may have moved to other partitions. */
} sn_restore_plan;

/* `snapshots` are the run's, newest first. Clear the plan even after a failure. */
SN_MUST_USE sn_status sn_restore_plan_load(sn_restore_plan *plan, sn_branch *branch,
                                           const sn_snapshots *snapshots, sn_error *err);
void sn_restore_plan_clear(sn_restore_plan *plan);

/* Adds to `deleted[i]` the rows of `step->old[i]` that were deleted when it was replaced. */
SN_MUST_USE sn_status sn_restore_plan_deleted_rows(const sn_restore_plan *plan,
                                                   const sn_restore_step *step, sn_roaring *deleted,
                                                   sn_error *err);

/*
 * Lists the files of the branch's head that the old ones would replace, with their position
 * deletes. SN_UNSUPPORTED, with the reason, unless the head would then read exactly the same.
 */
SN_MUST_USE sn_status sn_restore_plan_check(const sn_restore_plan *plan,
                                            sn_live_file_list *replaced, sn_error *err);

#endif
