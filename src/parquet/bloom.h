/* parquet/bloom.h: writes split-block bloom filters. Nothing needs to read one. */
#ifndef SN_PARQUET_BLOOM_H
#define SN_PARQUET_BLOOM_H

#include "parquet/batch.h"

/* Makes `filter` an empty one of the greatest power of two that `max_bytes` allows. */
SN_MUST_USE sn_status sn_pq_bloom_begin(sn_buffer *filter, size_t max_bytes, sn_error *err);

void sn_pq_bloom_add(sn_buffer *filter, const sn_pq_leaf *leaf, const sn_pq_batch *batch);

/*
 * Halves the filter for as long as its false-positive rate stays within `fpp`, so the number of
 * distinct values need not be known beforehand. Then appends it, after its header, to `out`.
 */
SN_MUST_USE sn_status sn_pq_bloom_finish(sn_buffer *filter, double fpp, sn_buffer *out,
                                         sn_error *err);

#endif
