/* parquet/rle.h: the RLE and bit-packing hybrid, for levels (bytes) and indices (32 bits). */
#ifndef SN_PARQUET_RLE_H
#define SN_PARQUET_RLE_H

#include "base/buffer.h"

/* The bits needed for values up to `max`. */
static inline unsigned sn_pq_bit_width(uint32_t max)
{
    return max ? 32 - (unsigned)__builtin_clz(max) : 0;
}

/* Initialise as `{.in = ..., .width = ...}`. The input, and every output, is in an sn_buffer. */
typedef struct sn_pq_rle {
    sn_cursor in;
    unsigned width;
    size_t run_left;
    uint32_t repeated;
    const uint8_t *packed; /* The current group, or NULL in a run of one repeated value. */
    size_t group_used;
} sn_pq_rle;

/* Starts on values that follow their size in four bytes, and moves `in` past them. */
SN_MUST_USE sn_status sn_pq_rle_init_sized(sn_pq_rle *rle, sn_cursor *in, unsigned width,
                                           sn_error *err);

/* These two fail with SN_CORRUPT if the values run out. Levels are at most 8 bits wide. */
SN_MUST_USE sn_status sn_pq_rle_read_levels(sn_pq_rle *rle, size_t count, uint8_t *out,
                                            sn_error *err);
SN_MUST_USE sn_status sn_pq_rle_read_indices(sn_pq_rle *rle, size_t count, uint32_t *out,
                                             sn_error *err);

/* Passes over the next `count` values if one run shows them all to be `value`. */
bool sn_pq_rle_skip_run(sn_pq_rle *rle, uint32_t value, size_t count);

/* These append to `out`. Values fit `width` bits. */
SN_MUST_USE sn_status sn_pq_rle_write_levels(const uint8_t *levels, size_t count, unsigned width,
                                             sn_buffer *out, sn_error *err);
SN_MUST_USE sn_status sn_pq_rle_write_indices(const uint32_t *indices, size_t count, unsigned width,
                                              sn_buffer *out, sn_error *err);
SN_MUST_USE sn_status sn_pq_rle_write_run(uint32_t value, size_t count, unsigned width,
                                          sn_buffer *out, sn_error *err);

/* Bare bit packing, as in PLAIN booleans: `count` values from `first` on, and a whole array. */
void sn_pq_unpack_booleans(const uint8_t *in, size_t first, size_t count, uint8_t *out);
SN_MUST_USE sn_status sn_pq_pack_booleans(const uint8_t *values, size_t count, sn_buffer *out,
                                          sn_error *err);

#endif
