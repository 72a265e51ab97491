/* rewrite/bound_reader.h: reads one leaf of a layout from any bound file, in the layout's form. */
#ifndef SN_REWRITE_BOUND_READER_H
#define SN_REWRITE_BOUND_READER_H

#include "rewrite/binding.h"
#include "rewrite/chunk_source.h"

/* Keep one per worker and open column: it reuses its buffers from chunk to chunk. */
typedef struct sn_bound_reader sn_bound_reader;

/* `compressor` must outlive the reader, and may serve others on the same thread. */
sn_bound_reader *sn_bound_reader_new(sn_compressor *compressor, sn_budget *budget);
void sn_bound_reader_free(sn_bound_reader *reader);

/*
 * Starts on the layout's `leaf` in one row group. It reads the chunk of that leaf's `source`, and
 * for an unshredded one all chunks of the variant. What `file` and `source` point to must stay
 * valid. With SN_PQ_READ_INDICES, all indices until the next beginning refer to one dictionary.
 */
SN_MUST_USE sn_status sn_bound_reader_begin(sn_bound_reader *reader, const sn_bound_file *file,
                                            sn_chunk_source source, size_t row_group, size_t leaf,
                                            sn_pq_read_mode mode, sn_error *err);

/*
 * As sn_pq_reader_next: the next 1 to `max_rows` whole rows, valid until the next call, or an empty
 * batch at the end. Deleted rows are among them. Lineage columns come with inherited values filled
 * in. Errors name the column but not the file.
 */
SN_MUST_USE sn_status sn_bound_reader_next(sn_bound_reader *reader, size_t max_rows,
                                           sn_pq_batch *out, sn_error *err);

/* Passes over the next `row_count` rows, which the row group must have. */
SN_MUST_USE sn_status sn_bound_reader_skip(sn_bound_reader *reader, int64_t row_count,
                                           sn_error *err);

#endif
