/* parquet/chunk_writer.h: builds one column chunk in memory, from batches and finished pages. */
#ifndef SN_PARQUET_CHUNK_WRITER_H
#define SN_PARQUET_CHUNK_WRITER_H

#include "base/block_pool.h"
#include "parquet/page.h"

typedef struct sn_pq_write_options {
    sn_codec codec; /* One that Parquet has. */
    int level;
    size_t page_bytes; /* A page ends at about this size before compression, */
    size_t page_rows;  /* or at this many rows. */

    /* The dictionary's limit, beyond which pages are plain; 0 for no dictionary. */
    size_t dictionary_bytes;
    /* For tests. Otherwise a dictionary is given up if, over the first page, it saves nothing. */
    bool keep_dictionary;

    size_t bloom_max_bytes; /* 0 for no bloom filter. */
    double bloom_fpp;       /* The filter shrinks as far as this false-positive rate allows. */
    bool omit_bounds;       /* Keeps bounds out of the file. They are still computed. */

    sn_block_pool
        *pool; /* If not NULL, a large chunk keeps its pages here. It outlives the chunk. */
} sn_pq_write_options;

/* zstd, Iceberg's default sizes, and no bloom filter. */
sn_pq_write_options sn_pq_write_defaults(void);

/* A finished chunk. It knows no file offset, so any thread may build it for any place in a file. */
typedef struct sn_pq_chunk sn_pq_chunk;

void sn_pq_chunk_free(sn_pq_chunk *chunk);
int64_t sn_pq_chunk_row_count(const sn_pq_chunk *chunk);

/*
 * Sizes, counts and statistics, valid as long as the chunk. The statistics are not truncated, and
 * have bounds even beside NaN. Offsets are 0.
 */
const sn_pq_chunk_info *sn_pq_chunk_describe(const sn_pq_chunk *chunk);

/*
 * Keep one per worker: it reuses its buffers from chunk to chunk. Pages are written as version 1,
 * plain or dictionary-encoded, with CRCs, and start with a row. Dictionary-encoded pages come
 * first: after a plain or copied page, all are plain. After a failure, begin again.
 */
typedef struct sn_pq_chunk_writer sn_pq_chunk_writer;

/* `compressor` must outlive the writer, and may serve others on the same thread. */
sn_pq_chunk_writer *sn_pq_chunk_writer_new(sn_compressor *compressor, sn_budget *budget);
void sn_pq_chunk_writer_free(sn_pq_chunk_writer *writer);

/* Starts a chunk, dropping any unfinished one. `leaf` must outlive the chunk. */
void sn_pq_chunk_begin(sn_pq_chunk_writer *writer, const sn_pq_leaf *leaf,
                       const sn_pq_write_options *options);

/*
 * Appends entries, copying what it needs. The batch may start or end inside a row. Its indices, if
 * any, are translated without looking at a dictionary value more than once, and only values in use
 * enter the chunk's dictionary; for that, announce each dictionary with sn_pq_chunk_new_source.
 */
SN_MUST_USE sn_status sn_pq_chunk_write(sn_pq_chunk_writer *writer, const sn_pq_batch *batch,
                                        sn_error *err);

/* Says that the indices of the batches to come refer to another dictionary than those before. */
void sn_pq_chunk_new_source(sn_pq_chunk_writer *writer);

/* Whether batches written next would be dictionary-encoded. */
bool sn_pq_chunk_uses_dictionary(const sn_pq_chunk_writer *writer);

/* What the caller vouches for about a page that is copied rather than decoded. */
typedef struct sn_pq_copy {
    int64_t row_count;
    sn_pq_stats stats; /* Copied. What is unknown here is unknown for the chunk. */
    bool borrow;       /* Do not copy the body: it stays valid until the chunk is freed. */
} sn_pq_copy;

/*
 * Appends a checked, PLAIN data page of either version with RLE levels, as it is but for a new
 * header. It has this chunk's codec and levels, and holds whole rows. A missing CRC is computed.
 */
SN_MUST_USE sn_status sn_pq_chunk_copy_page(sn_pq_chunk_writer *writer, const sn_pq_page *page,
                                            const sn_pq_copy *copy, sn_error *err);

/* Whether sn_pq_chunk_copy_values can take this page, which has this chunk's codec. */
bool sn_pq_chunk_can_copy_values(const sn_pq_chunk_writer *writer, const sn_pq_page *page);

/*
 * Likewise appends a checked page that holds plain values and no levels: a data page of a leaf that
 * has none, or a dictionary page whose indices are just 0, 1, 2 and so on. `levels` gives the
 * counts and levels that go with them. The values are not compressed again.
 */
SN_MUST_USE sn_status sn_pq_chunk_copy_values(sn_pq_chunk_writer *writer, const sn_pq_page *values,
                                              const sn_pq_batch *levels, const sn_pq_copy *copy,
                                              sn_error *err);

/* With a bloom filter, every entry of a copied page must be passed here, or finishing aborts. */
SN_MUST_USE sn_status sn_pq_chunk_note_copied(sn_pq_chunk_writer *writer, const sn_pq_batch *batch,
                                              sn_error *err);

SN_MUST_USE sn_status sn_pq_chunk_finish(sn_pq_chunk_writer *writer, sn_pq_chunk **out,
                                         sn_error *err);

#endif
