/* ops/file_view.h: picks data files and their deletes out of a snapshot, and makes tasks of them.
 */
#ifndef SN_OPS_FILE_VIEW_H
#define SN_OPS_FILE_VIEW_H

#include "ops/head.h"
#include "rewrite/task.h"

/* Some data files and the deletes that apply to them, all as one snapshot has them. */
typedef struct sn_file_view {
    sn_live_files *snapshot;
    sn_live_file_list data;
    sn_live_file_list equality; /* Those that apply to any of the files. */
    sn_live_file_list position; /* Those of file `i` run from `starts[i]` to `starts[i + 1]`. */
    size_t *starts;
} sn_file_view;

/*
 * Finds `data`, which may be of another snapshot, at the head. SN_CONFLICT if a file is not there;
 * SN_UNSUPPORTED if its rows are in doubt. `view` is zeroed; clear it even after a failure.
 */
SN_MUST_USE sn_status sn_file_view_take(sn_file_view *view, sn_head *head,
                                        const sn_live_file_list *data, sn_error *err);
void sn_file_view_clear(sn_file_view *view);

/* A task being put together from live files. It borrows from them and from the metadata. */
typedef struct sn_task_draft {
    sn_task task;
    sn_arena arena;
    SN_VEC(sn_task_input) inputs;
    SN_VEC(sn_task_delete) deletes;
    sn_map places; /* Of live delete files in `deletes`. */
} sn_task_draft;

/* Fills in all that comes from the table. */
void sn_task_draft_init(sn_task_draft *draft, const sn_metadata *metadata, sn_budget *budget);
void sn_task_draft_clear(sn_task_draft *draft);

/* Adds an input with these position deletes. `entry` has its metrics, or is NULL. */
void sn_task_draft_add_input(sn_task_draft *draft, const sn_live_file *data,
                             const sn_data_file *entry, const sn_live_file *const *deletes,
                             size_t delete_count);

/* Adds file `index` of the view with all its position deletes. */
void sn_task_draft_add_viewed(sn_task_draft *draft, const sn_file_view *view, size_t index,
                              const sn_data_file *entry);

void sn_task_draft_add_equality(sn_task_draft *draft, const sn_live_file_list *deletes);

/* An array of empty sets. Freeing accepts NULL. */
sn_roaring *sn_row_sets_new(size_t count, sn_budget *budget);
void sn_row_sets_free(sn_roaring *sets, size_t count);

#endif
