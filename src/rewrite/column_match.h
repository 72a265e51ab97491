/* rewrite/column_match.h: matches one file schema against a layout. Internal to the binder. */
#ifndef SN_REWRITE_COLUMN_MATCH_H
#define SN_REWRITE_COLUMN_MATCH_H

#include "rewrite/binding.h"

typedef struct sn_match_rules {
    const sn_layout *layout;
    const sn_name_mapping *mapping;
    int32_t last_column_id;
} sn_match_rules;

/*
 * `*out` has an entry for each leaf of the layout, lives in `arena`, and borrows nothing from the
 * file. Of `origin` it depends only on which columns sn_identity_partition_index finds, and where.
 */
SN_MUST_USE sn_status sn_match_columns(const sn_match_rules *rules, const sn_pq_schema *file,
                                       const sn_file_origin *origin, sn_arena *arena,
                                       const sn_leaf_binding **out, sn_error *err);

/* Where the file's partition tuple has the column's own value, or -1. */
int32_t sn_identity_partition_index(const sn_file_origin *origin, int32_t field_id);

#endif
