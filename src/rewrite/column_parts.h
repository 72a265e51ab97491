/* rewrite/column_parts.h: divides the work on a row group into jobs for one thread each. */
#ifndef SN_REWRITE_COLUMN_PARTS_H
#define SN_REWRITE_COLUMN_PARTS_H

#include "rewrite/group_plan.h"

/* One leaf of some neighbouring segments: a column chunk, or a stretch of one. */
typedef struct sn_column_part {
    size_t leaf;
    const sn_segment *segments;
    size_t segment_count;
    double page_bytes; /* Its share of the plan's. */
    bool starts_chunk; /* Only then can it have a dictionary. */
    bool ends_chunk;
    /* Most inputs profit from a dictionary, so a plain page is not spliced if that would end it. */
    bool guards_dictionary;
} sn_column_part;

typedef SN_VEC(sn_column_part) sn_column_parts;

/* Whether a page this small is better merged with its neighbours than spliced. */
bool sn_is_tiny_page(const sn_destination *destination, size_t leaf, size_t uncompressed_bytes,
                     int64_t row_count);

/*
 * Appends the parts in the order in which they are written. They borrow from `plan`. A large column
 * that will be plain has several, so that threads share it and it is never in memory whole.
 */
void sn_column_parts_plan(const sn_destination *destination, const sn_group_plan *plan,
                          sn_column_parts *out);

#endif
