/* rewrite/binding.h: where in an input file each leaf of a layout comes from. */
#ifndef SN_REWRITE_BINDING_H
#define SN_REWRITE_BINDING_H

#include "iceberg/name_mapping.h"
#include "parquet/footer.h"
#include "rewrite/conversion.h"
#include "rewrite/layout.h"
#include "rewrite/task.h"

/* What the manifest says of a file. */
typedef struct sn_file_origin {
    const sn_data_file *file;      /* With `first_row_id` resolved. */
    const sn_partition_spec *spec; /* The file's own. NULL: never fill from the partition. */
    int64_t sequence_number;       /* Its data sequence number. */
} sn_file_origin;

sn_file_origin sn_input_origin(const sn_task *task, size_t input);

typedef enum sn_leaf_match {
    SN_LEAF_IDENTICAL,  /* The same levels and values, in the same order of comparison. */
    SN_LEAF_CONVERTED,  /* Levels or values differ. */
    SN_LEAF_UNSHREDDED, /* A variant's value, assembled from the leaves beside `source`. */
    SN_LEAF_ABSENT,     /* A partition value, a default or null. */
} sn_leaf_match;

#define SN_NO_LEAF SIZE_MAX
#define SN_FORBIDDEN_LEVEL UINT8_MAX

typedef struct sn_leaf_binding {
    sn_leaf_match match;
    /*
     * The input's leaf. For an absent leaf, a relative whose levels tell which structs are null and
     * how long the lists are, or SN_NO_LEAF if every row has the same shape.
     */
    size_t source;

    /* From the source's definition level to ours: SN_FORBIDDEN_LEVEL for a required field's null.
     */
    const uint8_t *def_map;
    bool same_levels;
    uint8_t max_rep; /* Entries of the source that repeat more deeply are not ours. */
    sn_conversion conversion;

    /* An absent leaf's value: from the partition tuple if the index is not negative. */
    int32_t partition_index;
    sn_value fill;
} sn_leaf_binding;

/* Owns nothing, and is immutable. */
typedef struct sn_bound_file {
    const sn_layout *layout;
    const sn_pq_footer *footer;
    sn_file_origin origin;
    const sn_leaf_binding *leaves; /* One for each leaf of the layout. They belong to the binder. */
} sn_bound_file;

/* Binds files to one layout, working out each distinct file schema once. Thread-safe. */
typedef struct sn_binder sn_binder;

/*
 * `layout` and `mapping` (which may be NULL) must outlive the binder. A file with a field id above
 * `last_column_id` was written under a newer schema, and is refused; INT32_MAX allows any.
 */
sn_binder *sn_binder_new(const sn_layout *layout, const sn_name_mapping *mapping,
                         int32_t last_column_id, sn_budget *budget);
void sn_binder_free(sn_binder *binder);

/*
 * Matches by field id, else by the name mapping. SN_UNSUPPORTED, naming the column but not the
 * file, wherever a rewrite could lose a value. `*out` borrows `footer` and what `origin` points to.
 */
SN_MUST_USE sn_status sn_binder_bind(sn_binder *binder, const sn_pq_footer *footer,
                                     sn_file_origin origin, sn_bound_file *out, sn_error *err);

/* Whether `leaf` is a lineage column whose nulls take a value from the manifest entry. */
bool sn_bound_inherits(const sn_bound_file *file, size_t leaf);

/*
 * The input's leaf whose pages and statistics in this row group are, as they stand, those of the
 * layout's `leaf`; else SN_NO_LEAF. Ask this before splicing, rather than looking at `match`: a
 * lineage column qualifies only where it has no null to inherit a value.
 */
size_t sn_bound_identical_leaf(const sn_bound_file *file, size_t row_group, size_t leaf);

#endif
