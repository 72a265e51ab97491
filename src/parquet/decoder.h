/* parquet/decoder.h: turns pages into batches. Keep one per worker: it reuses its buffers. */
#ifndef SN_PARQUET_DECODER_H
#define SN_PARQUET_DECODER_H

#include "parquet/page.h"

typedef struct sn_pq_decoder sn_pq_decoder;

/* `compressor` must outlive the decoder, and may serve others on the same thread. */
sn_pq_decoder *sn_pq_decoder_new(sn_compressor *compressor, sn_budget *budget);
void sn_pq_decoder_free(sn_pq_decoder *decoder);

/* Starts on a chunk, forgetting the last one's dictionary. */
void sn_pq_decoder_begin(sn_pq_decoder *decoder, const sn_pq_leaf *leaf, sn_codec codec);

/*
 * Checks the page's CRC, if it has one, and decompresses it. A dictionary page becomes the chunk's
 * dictionary; a data page is then ready for sn_pq_decoder_next. Neither borrows from the page.
 * Data pages may be skipped, or left half read.
 */
SN_MUST_USE sn_status sn_pq_decoder_load(sn_pq_decoder *decoder, const sn_pq_page *page,
                                         sn_error *err);

/* The dictionary's values, valid until the next chunk. Empty if there is none. */
sn_pq_batch sn_pq_decoder_dictionary(const sn_pq_decoder *decoder);

/* Entries of the loaded page that are yet to be decoded. */
size_t sn_pq_decoder_remaining(const sn_pq_decoder *decoder);

/*
 * Decodes the page's next `max_entries` entries, or all that remain (so SIZE_MAX gives the whole
 * page), with no regard for rows. A dictionary-encoded page gives indices. `*out` is valid until
 * the next call on the decoder. Levels and indices are checked to be in range.
 */
SN_MUST_USE sn_status sn_pq_decoder_next(sn_pq_decoder *decoder, size_t max_entries,
                                         sn_pq_batch *out, sn_error *err);

#endif
