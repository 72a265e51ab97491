/* parquet/values.h: decodes the values of one page, in any encoding, a stretch at a time. */
#ifndef SN_PARQUET_VALUES_H
#define SN_PARQUET_VALUES_H

#include "parquet/delta.h"
#include "parquet/footer.h"
#include "parquet/rle.h"

typedef struct sn_pq_values {
    const sn_pq_leaf *leaf;
    sn_pq_encoding encoding;
    sn_cursor in;
    size_t decoded_count;
    sn_pq_rle rle;
    sn_pq_delta numbers; /* The values themselves, or their lengths. */
    sn_pq_delta prefixes;
    sn_buffer items;
    sn_buffer lengths;
    sn_buffer bytes;
    sn_buffer last; /* The value whose prefix the next one shares. */
} sn_pq_values;

void sn_pq_values_init(sn_pq_values *values, sn_budget *budget);
void sn_pq_values_clear(sn_pq_values *values);

/* `bytes` lie in an sn_buffer and must stay valid. They are not looked at until values are read. */
void sn_pq_values_begin(sn_pq_values *values, const sn_pq_leaf *leaf, sn_pq_encoding encoding,
                        sn_slice bytes);

/*
 * `*out` is valid until the next call. It holds `count` values as in a batch or, for a dictionary
 * encoding, unchecked indices.
 */
SN_MUST_USE sn_status sn_pq_values_read(sn_pq_values *values, size_t count, const void **out,
                                        sn_error *err);

#endif
