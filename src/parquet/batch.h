/* parquet/batch.h: a stretch of one physical column, decoded. */
#ifndef SN_PARQUET_BATCH_H
#define SN_PARQUET_BATCH_H

#include "base/buffer.h"
#include "parquet/schema.h"

/*
 * A view: it owns nothing. An entry is a pair of levels; it has a value if its definition level is
 * the leaf's `max_def`. Values are dense (nulls take no room) and aligned, `value_bytes` each:
 *
 *   BOOLEAN  uint8_t, 0 or 1      INT32, INT64, FLOAT, DOUBLE  the C type
 *   INT96    12 bytes             FIXED  `type_length` bytes   BYTE_ARRAY  sn_slice
 */
typedef struct sn_pq_batch {
    size_t entry_count;
    size_t value_count;
    size_t row_count;   /* Entries whose repetition level is 0. */
    const uint8_t *def; /* NULL means that every entry has a value. */
    const uint8_t *rep; /* NULL if and only if `max_rep` is 0. */
    const void *values;

    /* If not NULL, `values` is a dictionary and value `i` is `values[indices[i]]`. */
    const uint32_t *indices; /* Each is below `dictionary_count`. */
    size_t dictionary_count;
} sn_pq_batch;

/* A batch with no nulls and no repetition. */
static inline sn_pq_batch sn_pq_batch_of(const void *values, size_t count)
{
    return (sn_pq_batch){
        .entry_count = count, .value_count = count, .row_count = count, .values = values};
}

/* Value `index` as bytes: a BYTE_ARRAY's contents, else its `value_bytes`. */
static inline sn_slice sn_pq_batch_value(const sn_pq_leaf *leaf, const sn_pq_batch *batch,
                                         size_t index)
{
    size_t at = batch->indices ? batch->indices[index] : index;
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return ((const sn_slice *)batch->values)[at];
    return sn_slice_of((const uint8_t *)batch->values + at * leaf->value_bytes, leaf->value_bytes);
}

/*
 * Cuts the first `row_count` rows (or all, if there are fewer) off `batch` and returns them.
 * Entries before the first row's start go with them. Copies nothing.
 */
sn_pq_batch sn_pq_batch_take(const sn_pq_leaf *leaf, sn_pq_batch *batch, size_t row_count);

/* Writes the values, looked up if there are indices, to room for `value_count` of them. */
void sn_pq_batch_copy_values(const sn_pq_leaf *leaf, const sn_pq_batch *batch, void *out);

/* The size of the values in PLAIN encoding, but with a whole byte for a boolean. */
size_t sn_pq_batch_plain_bytes(const sn_pq_leaf *leaf, const sn_pq_batch *batch);

/* Room for the batches that the functions below make. Each use overwrites the last. */
typedef struct sn_pq_scratch {
    sn_buffer def;
    sn_buffer rep;
    sn_buffer values;
    sn_buffer indices;
    sn_buffer mask;
} sn_pq_scratch;

void sn_pq_scratch_init(sn_pq_scratch *scratch, sn_budget *budget);
void sn_pq_scratch_clear(sn_pq_scratch *scratch);

/*
 * Keeps the rows whose byte in `keep` is 1 and drops those where it is 0. `batch` starts with a
 * row. It keeps its dictionary, and byte arrays still point where they did.
 */
SN_MUST_USE sn_status sn_pq_batch_filter(const sn_pq_leaf *leaf, sn_pq_batch *batch,
                                         const uint8_t *keep, sn_pq_scratch *scratch,
                                         sn_error *err);

/* Replaces indices, if any, with their values. May follow a filter on the same scratch. */
SN_MUST_USE sn_status sn_pq_batch_materialise(const sn_pq_leaf *leaf, sn_pq_batch *batch,
                                              sn_pq_scratch *scratch, sn_error *err);

/* A growing batch that owns all its memory, byte arrays included, and has no dictionary. */
typedef struct sn_pq_column {
    const sn_pq_leaf *leaf;
    size_t entry_count;
    size_t value_count;
    size_t row_count;
    sn_buffer def;
    sn_buffer rep;
    sn_buffer values;
    sn_arena bytes;
} sn_pq_column;

void sn_pq_column_init(sn_pq_column *column, const sn_pq_leaf *leaf, sn_budget *budget);

/* Empties the column, keeping memory for reuse. */
void sn_pq_column_reset(sn_pq_column *column, const sn_pq_leaf *leaf);
void sn_pq_column_clear(sn_pq_column *column);

SN_MUST_USE sn_status sn_pq_column_append(sn_pq_column *column, const sn_pq_batch *batch,
                                          sn_error *err);

/* Appends only the levels and counts, for a caller that keeps the values in its own form. */
SN_MUST_USE sn_status sn_pq_column_append_levels(sn_pq_column *column, const sn_pq_batch *batch,
                                                 sn_error *err);

/* Valid until the column changes. */
sn_pq_batch sn_pq_column_batch(const sn_pq_column *column);

#endif
