/* parquet/reader.h: reads a column chunk as batches of whole rows. Reusable from chunk to chunk. */
#ifndef SN_PARQUET_READER_H
#define SN_PARQUET_READER_H

#include "parquet/page.h"

typedef struct sn_pq_reader sn_pq_reader;

typedef enum sn_pq_read_mode {
    SN_PQ_READ_VALUES,  /* Batches never have indices. */
    SN_PQ_READ_INDICES, /* Batches from dictionary-encoded pages may have indices. */
} sn_pq_read_mode;

/* `compressor` must outlive the reader, and may serve others on the same thread. */
sn_pq_reader *sn_pq_reader_new(sn_compressor *compressor, sn_budget *budget);
void sn_pq_reader_free(sn_pq_reader *reader);

/* Starts on a chunk of `row_count` rows. `pages` are fresh; what they borrow must stay valid. */
void sn_pq_reader_begin(sn_pq_reader *reader, sn_pq_pages pages, int64_t row_count,
                        sn_pq_read_mode mode);

/* The same for one chunk of an open file, read through a window that the reader owns. */
void sn_pq_reader_begin_input(sn_pq_reader *reader, sn_input *input, const sn_pq_footer *footer,
                              size_t row_group, size_t leaf, sn_pq_read_mode mode);

/*
 * The next 1 to `max_rows` rows, or an empty batch at the end. A batch is often shorter than asked
 * for, as it stops where a page does. It is valid until the next call. CRCs are checked, and so is
 * the chunk's row count, by the time its last row is returned.
 */
SN_MUST_USE sn_status sn_pq_reader_next(sn_pq_reader *reader, size_t max_rows, sn_pq_batch *out,
                                        sn_error *err);

/* Passes over the next rows, or all that remain. Whole pages of a flat leaf are left unopened. */
SN_MUST_USE sn_status sn_pq_reader_skip(sn_pq_reader *reader, int64_t row_count, sn_error *err);

#endif
