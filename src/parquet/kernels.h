/* parquet/kernels.h: the inner loops, in a version for each instruction set. */
#ifndef SN_PARQUET_KERNELS_H
#define SN_PARQUET_KERNELS_H

#include "base/slice.h"

/* Bit packing and bloom filters both work on eight 32-bit words at a time. */
#define SN_PQ_GROUP_SIZE 8

/*
 * Maps a number's bits to a signed key in the same order: all are flipped by `always`, and those
 * with the top bit set by `if_negative` too. Neither changes a signed integer.
 */
typedef struct sn_pq_key_flips {
    uint64_t always;
    uint64_t if_negative;
} sn_pq_key_flips;

typedef struct sn_pq_key_range {
    int64_t min;
    int64_t max;
} sn_pq_key_range;

static inline int64_t sn_pq_key32(uint32_t bits, sn_pq_key_flips flips)
{
    return (int32_t)(bits ^ flips.always ^ (bits >> 31 ? flips.if_negative : 0));
}

static inline int64_t sn_pq_key64(uint64_t bits, sn_pq_key_flips flips)
{
    return (int64_t)(bits ^ flips.always ^ (bits >> 63 ? flips.if_negative : 0));
}

static inline sn_pq_key_range sn_pq_key_range_with(sn_pq_key_range range, int64_t min, int64_t max)
{
    return (sn_pq_key_range){SN_MIN(range.min, min), SN_MAX(range.max, max)};
}

/* "Padded" memory has SN_BUFFER_PADDING spare bytes after it, as in an sn_buffer. */
typedef struct sn_pq_kernels {
    const char *name;

    /* Groups of values of 0 to 32 bits, lowest bit first. The packed side is padded. */
    void (*unpack)(const uint8_t *in, unsigned width, size_t group_count, uint32_t *out);
    void (*pack)(const uint32_t *in, unsigned width, size_t group_count, uint8_t *out);

    /* `out[i] = table[indices[i]]`. Returns the bitwise OR of what it wrote. */
    uint32_t (*translate)(const uint32_t *table, size_t table_count, const uint32_t *indices,
                          size_t count, uint32_t *out);

    /* Copies the values whose byte in `keep` is 1, not 0, to padded memory. Returns how many. */
    size_t (*filter)(const uint32_t *in, const uint8_t *keep, size_t count, uint32_t *out);

    /* Counts the bytes that equal `wanted`, and raises `*max` to the greatest. */
    size_t (*tally)(const uint8_t *in, size_t count, uint8_t wanted, uint8_t *max);

    /* The least and greatest key of `count` values. The minimum is the greater if there are none.
     */
    sn_pq_key_range (*range32)(const void *values, size_t count, sn_pq_key_flips flips);
    sn_pq_key_range (*range64)(const void *values, size_t count, sn_pq_key_flips flips);

    /* Sets each hash's bits in a split-block bloom filter. */
    void (*bloom_insert)(uint32_t *blocks, size_t block_count, const uint64_t *hashes,
                         size_t count);
} sn_pq_kernels;

/* The fastest that this processor runs. */
const sn_pq_kernels *sn_pq_kernels_best(void);

/* The reference, which the others also use for what they leave over. */
extern const sn_pq_kernels sn_pq_kernels_scalar;

/* Each exists only on its architecture. */
extern const sn_pq_kernels sn_pq_kernels_avx2;
extern const sn_pq_kernels sn_pq_kernels_neon;

/* For each set of four lanes to keep, the byte shuffle that moves them to the front. */
extern const uint32_t sn_pq_lane_shuffles[16][4];

/* Four bytes, each 0 or 1, as four bits. */
static inline unsigned sn_pq_lane_mask(const uint8_t *keep)
{
    return (sn_load_u32(keep) * 0x01020408u) >> 24;
}

/* From BloomFilter.md. */
extern const uint32_t sn_pq_bloom_salts[SN_PQ_GROUP_SIZE];

static inline uint32_t sn_pq_bloom_bit(uint64_t hash, size_t word)
{
    return 1u << ((uint32_t)hash * sn_pq_bloom_salts[word] >> 27);
}

/* The first word of a hash's block. */
static inline size_t sn_pq_bloom_block(uint64_t hash, size_t block_count)
{
    return (((hash >> 32) * block_count) >> 32) * SN_PQ_GROUP_SIZE;
}

#endif
