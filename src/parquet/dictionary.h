/* parquet/dictionary.h: numbers the distinct values of a column in order of first appearance. */
#ifndef SN_PARQUET_DICTIONARY_H
#define SN_PARQUET_DICTIONARY_H

#include "parquet/batch.h"

/* Values are the same if their bytes are, so -0 and +0 differ and a NaN keeps its payload. */
typedef struct sn_pq_dictionary {
    const sn_pq_leaf *leaf;
    size_t count;
    size_t plain_bytes;
    uint64_t seed;
    sn_buffer values;
    sn_arena bytes;
    sn_buffer slots;
    unsigned slot_bits;

    /* What each value of the source, the dictionary of incoming batches, has become. */
    sn_buffer translation;
} sn_pq_dictionary;

void sn_pq_dictionary_init(sn_pq_dictionary *dictionary, sn_budget *budget);
void sn_pq_dictionary_clear(sn_pq_dictionary *dictionary);

/* Empties the dictionary, keeping its memory. */
void sn_pq_dictionary_reset(sn_pq_dictionary *dictionary, const sn_pq_leaf *leaf);

/* Says that the indices of later batches refer to another source. */
void sn_pq_dictionary_new_source(sn_pq_dictionary *dictionary);

/* Writes the index of each of the batch's values to `out`, adding those that are new. */
SN_MUST_USE sn_status sn_pq_dictionary_encode(sn_pq_dictionary *dictionary,
                                              const sn_pq_batch *batch, uint32_t *out,
                                              sn_error *err);

/* Forgets all but the first `count` values. Nothing can be encoded until the next reset. */
void sn_pq_dictionary_truncate(sn_pq_dictionary *dictionary, size_t count);

/* The values, valid until more are added. */
sn_pq_batch sn_pq_dictionary_batch(const sn_pq_dictionary *dictionary);

#endif
