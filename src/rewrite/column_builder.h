/* rewrite/column_builder.h: the state that column.c and column_pages.c share. Private to them. */
#ifndef SN_REWRITE_COLUMN_BUILDER_H
#define SN_REWRITE_COLUMN_BUILDER_H

#include "parquet/decoder.h"
#include "rewrite/bound_reader.h"
#include "rewrite/column.h"

/* Few enough entries to stay in the cache between decoding and encoding. */
#define SN_COLUMN_BATCH_ENTRIES 4096

struct sn_column_builder {
    const sn_destination *destination;
    sn_block_pool *pool;
    sn_compressor *compressor;
    sn_pq_chunk_writer *writer;
    sn_pq_decoder *decoder;
    sn_bound_reader *reader;
    sn_pq_scratch scratch;
    sn_pq_stats_sum page_stats;
    sn_buffer window;
    sn_buffer probe_window;
    sn_buffer levels;
    sn_buffer mask;
    sn_buffer keep;
    sn_arena arena; /* Emptied for each segment. */

    /* The chunk being built. */
    size_t leaf_index;
    const sn_pq_leaf *leaf;
    const sn_destination_column *column;
    bool guards_dictionary;
    int64_t nulls_written;
    sn_step_bytes steps;

    /* The segment being read. */
    const sn_segment *segment;
    sn_chunk_source input;
    int64_t nulls_read; /* Dropped rows included. */
};

/*
 * Writes the rows of `batch` that are in the segment and not dropped. It holds whole rows, from
 * `first_row` of the input row group on.
 */
SN_MUST_USE sn_status sn_column_write_rows(sn_column_builder *self, int64_t first_row,
                                           sn_pq_batch batch, sn_error *err);

/*
 * Copies the segment page by page from the input's leaf, whose values are ours as they stand. Does
 * nothing, and leaves `*copied` false, if it cannot tell which rows each page holds.
 */
SN_MUST_USE sn_status sn_column_copy_pages(sn_column_builder *self, size_t input_leaf, bool *copied,
                                           sn_error *err);

#endif
