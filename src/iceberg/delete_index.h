/*
 * iceberg/delete_index.h: which delete files apply to which data files. Reading, conflict checks
 * and the dropping of dead deletes all ask here, so that they cannot disagree.
 *
 * The rules are those of the spec's "Scan Planning":
 *   - A deletion vector applies to the file that it names, and hides its position delete files.
 *   - A position delete file applies to files of its partition that are not newer, if it may name
 *     them.
 *   - An equality delete file applies to strictly older files of its partition, or of the whole
 *     table if its spec is unpartitioned, unless their key columns cannot share a value.
 */
#ifndef SN_ICEBERG_DELETE_INDEX_H
#define SN_ICEBERG_DELETE_INDEX_H

#include "iceberg/live_files.h"

/* One thread at a time, even for queries. */
typedef struct sn_delete_index sn_delete_index;

typedef struct sn_delete_target {
    const char *path;
    int64_t row_count;
} sn_delete_target;

/* The data files that a position delete file was found to name, each once. */
typedef struct sn_delete_targets {
    const sn_delete_target *items;
    size_t count;
} sn_delete_targets;

typedef enum sn_delete_kinds {
    SN_DELETES_BY_POSITION = 1, /* Position delete files and deletion vectors. */
    SN_DELETES_BY_EQUALITY = 2,
    SN_DELETES_ALL = 3,
} sn_delete_kinds;

/* What the position deletes of one data file come to. */
typedef struct sn_position_load {
    int64_t file_count;
    int64_t row_count; /* Of files whose targets are known. A row may be counted twice. */
    const char *doubt; /* Why readers may disagree about this file's rows, or NULL. */
} sn_position_load;

/*
 * `opened` may be NULL. It maps the paths of position delete files to sn_delete_targets; any other
 * whose manifest entry names no target is taken to name every file. Borrows from `files` and from
 * the values in `opened`.
 */
sn_delete_index *sn_delete_index_new(const sn_live_files *files, const sn_map *opened,
                                     sn_budget *budget);
void sn_delete_index_free(sn_delete_index *index);

/*
 * Appends each delete that applies to any of the data files, once, stopping after `limit`. The
 * files need not be live. The time taken grows with the files and the answer, not their product.
 */
void sn_delete_index_find(sn_delete_index *index, const sn_live_file *const *data, size_t count,
                          sn_delete_kinds kinds, size_t limit, sn_live_file_list *out);

/* Appends each delete that applies to none of the data files. */
void sn_delete_index_find_unused(sn_delete_index *index, const sn_live_file *const *data,
                                 size_t count, sn_delete_kinds kinds, sn_live_file_list *out);

sn_position_load sn_delete_index_position_load(sn_delete_index *index, const sn_live_file *data);

/* Why the table's readers may disagree about the rows of this live data file, or NULL. */
const char *sn_delete_index_doubt(sn_delete_index *index, const sn_live_file *data);

#endif
