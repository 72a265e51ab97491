/* rewrite/chunk_source.h: where the column chunks of an input file are read from. */
#ifndef SN_REWRITE_CHUNK_SOURCE_H
#define SN_REWRITE_CHUNK_SOURCE_H

#include "iceberg/data_file.h"
#include "parquet/reader.h"

/* A chunk that lies within `bytes` is read from there, and any other from `input`. */
typedef struct sn_chunk_source {
    sn_input *input; /* May be NULL if `bytes` holds every chunk that will be read. */
    sn_slice bytes;  /* May be empty. */
    int64_t offset;  /* Of `bytes` in the file. */
} sn_chunk_source;

/*
 * Reads the footer into `arena` and, unless `whole` is NULL, all of the file into `whole`. `source`
 * starts zeroed; the caller closes its `input`, after a failure too.
 */
SN_MUST_USE sn_status sn_chunk_source_open(sn_chunk_source *source, sn_storage *storage,
                                           const sn_data_file *file, sn_buffer *whole,
                                           sn_arena *arena, sn_pq_footer *footer, sn_error *err);

/* Starts `reader` on one chunk. */
void sn_chunk_source_begin(const sn_chunk_source *source, const sn_pq_footer *footer,
                           size_t row_group, size_t leaf, sn_pq_read_mode mode,
                           sn_pq_reader *reader);

#endif
