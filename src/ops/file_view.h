/* ops/file_view.h: picks data files and their deletes out of a snapshot. */
#ifndef SN_OPS_FILE_VIEW_H
#define SN_OPS_FILE_VIEW_H

#include "ops/head.h"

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

#endif
