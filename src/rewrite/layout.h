/* rewrite/layout.h: the Parquet schema in which rows are read and written. Immutable. */
#ifndef SN_REWRITE_LAYOUT_H
#define SN_REWRITE_LAYOUT_H

#include "iceberg/data_file.h"
#include "parquet/schema.h"
#include "storage/storage.h"

typedef struct sn_layout {
    sn_pq_schema schema;
    /* For each node, its field. NULL for the root, repeated groups and the parts of a variant. */
    const sn_field *const *node_fields;
    const sn_schema *table; /* NULL for a projection. */
} sn_layout;

/*
 * The layout of a table's data files, as Java writes it, with variants unshredded. With `lineage`,
 * `_row_id` and `_last_updated_sequence_number` are the last two leaves. A field of unknown type is
 * left out, unless a list, map or struct has nothing else to record its shape.
 * `*out` lives in `arena` and borrows from `table`.
 */
SN_MUST_USE sn_status sn_layout_of_table(sn_arena *arena, const sn_schema *table, bool lineage,
                                         sn_layout *out, sn_error *err);

/*
 * Gives each variant the shredding that all `files` share, if they share one, so that its columns
 * can be spliced. Call it before binding. It opens no file unless the table has a variant.
 */
SN_MUST_USE sn_status sn_layout_keep_shredding(sn_layout *layout, sn_arena *arena,
                                               const sn_env *env, sn_storage *storage,
                                               const sn_data_file *const *files, size_t count,
                                               sn_error *err);

/*
 * A layout for reading only, in which leaf `i` is `fields[i]`. They may come from different schemas
 * or be reserved, and are primitives outside lists and maps (else SN_UNSUPPORTED). Every level is
 * optional, so a row has one entry, with a value unless the field or a struct around it is null.
 */
SN_MUST_USE sn_status sn_layout_of_fields(sn_arena *arena, const sn_field *const *fields,
                                          size_t count, sn_layout *out, sn_error *err);

static inline const sn_field *sn_layout_node_field(const sn_layout *layout, const sn_pq_node *node)
{
    return layout->node_fields[node - layout->schema.nodes];
}

/* The field that a leaf stores, or the variant that it is a part of. */
const sn_field *sn_layout_leaf_field(const sn_layout *layout, size_t leaf);

#endif
