/* parquet/delta.h: decodes DELTA_BINARY_PACKED integers. */
#ifndef SN_PARQUET_DELTA_H
#define SN_PARQUET_DELTA_H

#include "base/slice.h"

typedef struct sn_pq_delta {
    sn_cursor in;
    size_t miniblock_count; /* In a block. */
    size_t miniblock_values;
    size_t values_left;
    bool at_start;
    uint64_t last;

    uint64_t min_delta;
    sn_slice widths; /* Of the block's miniblocks to come. */
    const uint8_t *packed;
    unsigned width;
    size_t packed_used;
    size_t packed_count;
} sn_pq_delta;

/* Moves `in`, which reads from an sn_buffer, past the whole sequence. */
SN_MUST_USE sn_status sn_pq_delta_init(sn_pq_delta *delta, sn_cursor *in, sn_error *err);

/* `item_bytes` is 4 or 8. Sums wrap around, as the format says. */
SN_MUST_USE sn_status sn_pq_delta_read(sn_pq_delta *delta, size_t count, size_t item_bytes,
                                       void *out, sn_error *err);

#endif
