/* parquet/page_index.h: offset indexes and column indexes, which describe a chunk's data pages. */
#ifndef SN_PARQUET_PAGE_INDEX_H
#define SN_PARQUET_PAGE_INDEX_H

#include "parquet/footer.h"

/* A page that an index lists starts with a row. */
typedef struct sn_pq_page_entry {
    int64_t offset;     /* Of its header. */
    int64_t size_bytes; /* Header and body. */
    int64_t first_row;  /* Within the row group. */
    int64_t row_count;
    bool is_all_null; /* False if not known. */
    sn_pq_stats stats;
} sn_pq_page_entry;

typedef struct sn_pq_page_index {
    const sn_pq_page_entry *pages;
    size_t page_count;
} sn_pq_page_index;

/*
 * Parses the bytes of `chunk->offset_index` and `chunk->column_index`, of a row group with
 * `row_count` rows. If the second is empty, all statistics are unknown. Bounds borrow from it; the
 * rest goes in `arena`. Empty pages, which Arrow can write, are left out as sn_pq_pages_next does.
 */
SN_MUST_USE sn_status sn_pq_page_index_parse(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                             int64_t row_count, sn_slice offset_index,
                                             sn_slice column_index, sn_arena *arena,
                                             sn_pq_page_index *out, sn_error *err);

/* Appends an offset index, adding `base_offset` to each page's. */
SN_MUST_USE sn_status sn_pq_offset_index_write(sn_pq_page_index index, int64_t base_offset,
                                               sn_buffer *out, sn_error *err);

/*
 * Appends a column index, or nothing if a page lacks bounds or may hold NaN. Readers that take NaN
 * for the greatest number would skip such a page wrongly.
 */
SN_MUST_USE sn_status sn_pq_column_index_write(const sn_pq_leaf *leaf, sn_pq_page_index index,
                                               sn_buffer *out, sn_error *err);

#endif
