/* ops/task_draft.h: turns live files into a task for the rewrite engine. */
#ifndef SN_OPS_TASK_DRAFT_H
#define SN_OPS_TASK_DRAFT_H

#include "ops/file_view.h"
#include "rewrite/task.h"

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

/* Empty sets, to hold the deleted rows of each input of a task. Freeing accepts NULL. */
sn_roaring *sn_row_sets_new(size_t count, sn_budget *budget);
void sn_row_sets_free(sn_roaring *sets, size_t count);

#endif
