/* parquet/chunk.h: the inside of an sn_pq_chunk, for the chunk writer and the file writer. */
#ifndef SN_PARQUET_CHUNK_H
#define SN_PARQUET_CHUNK_H

#include "parquet/chunk_writer.h"
#include "parquet/page_index.h"

/* Pages are kept in pieces, so that none is moved as the chunk grows. */
struct sn_pq_chunk {
    const sn_pq_leaf *leaf;
    sn_pq_chunk_info info;
    int64_t row_count;
    sn_arena arena;
    sn_block_pool *pool;
    sn_block *blocks; /* The first is being filled. */
    size_t block_room_bytes;
    sn_slice dictionary[2]; /* Header and body. */
    sn_buffer pieces;       /* Of sn_slice: the data pages' bytes, in order. */
    sn_buffer entries;      /* Of sn_pq_page_entry, with offsets from the first data page. */
    sn_buffer bloom_filter;
    sn_pq_stats_sum sum;
};

sn_pq_chunk *sn_pq_chunk_new(const sn_pq_leaf *leaf, const sn_pq_write_options *options,
                             sn_budget *budget);

/* These two write a header through `scratch`, and copy the body unless `copy` lends it. */
SN_MUST_USE sn_status sn_pq_chunk_add_page(sn_pq_chunk *chunk, const sn_pq_page *page,
                                           const sn_pq_copy *copy, sn_buffer *scratch,
                                           sn_error *err);

/* After the last data page, although it goes before the first. */
SN_MUST_USE sn_status sn_pq_chunk_add_dictionary(sn_pq_chunk *chunk, const sn_pq_page *page,
                                                 sn_buffer *scratch, sn_error *err);

/*
 * Adds to `whole` all that is known of `part` but its bytes. Only the first part has a dictionary,
 * and none has a bloom filter.
 */
SN_MUST_USE sn_status sn_pq_chunk_add_part(sn_pq_chunk *whole, const sn_pq_chunk *part,
                                           sn_error *err);

sn_pq_page_index sn_pq_chunk_page_index(const sn_pq_chunk *chunk);

#endif
