#include "parquet/kernels.h"

#define LANE(n) (0x03020100u + 0x04040404u * (n))

const uint32_t sn_pq_lane_shuffles[16][4] = {
    {0},
    {LANE(0)},
    {LANE(1)},
    {LANE(0), LANE(1)},
    {LANE(2)},
    {LANE(0), LANE(2)},
    {LANE(1), LANE(2)},
    {LANE(0), LANE(1), LANE(2)},
    {LANE(3)},
    {LANE(0), LANE(3)},
    {LANE(1), LANE(3)},
    {LANE(0), LANE(1), LANE(3)},
    {LANE(2), LANE(3)},
    {LANE(0), LANE(2), LANE(3)},
    {LANE(1), LANE(2), LANE(3)},
    {LANE(0), LANE(1), LANE(2), LANE(3)},
};

const uint32_t sn_pq_bloom_salts[SN_PQ_GROUP_SIZE] = {
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};

static void unpack(const uint8_t *in, unsigned width, size_t group_count, uint32_t *out)
{
    uint64_t mask = ((uint64_t)1 << width) - 1;
    for (size_t i = 0, bit = 0; i < group_count * SN_PQ_GROUP_SIZE; i++, bit += width)
        out[i] = (uint32_t)(sn_load_u64(in + bit / 8) >> (bit % 8) & mask);
}

static void pack(const uint32_t *in, unsigned width, size_t group_count, uint8_t *out)
{
    uint64_t pending = 0;
    unsigned pending_bits = 0;
    for (size_t i = 0; i < group_count * SN_PQ_GROUP_SIZE; i++) {
        pending |= (uint64_t)in[i] << pending_bits;
        pending_bits += width;
        sn_store_u64(out, pending);
        out += pending_bits / 8;
        pending >>= pending_bits & ~7u;
        pending_bits %= 8;
    }
}

static uint32_t translate(const uint32_t *table, size_t table_count, const uint32_t *indices,
                          size_t count, uint32_t *out)
{
    (void)table_count;
    uint32_t any = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t value = sn_load_u32(table + indices[i]);
        sn_store_u32(out + i, value);
        any |= value;
    }
    return any;
}

static size_t filter(const uint32_t *in, const uint8_t *keep, size_t count, uint32_t *out)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        sn_store_u32(out + kept, sn_load_u32(in + i));
        kept += keep[i];
    }
    return kept;
}

static size_t tally(const uint8_t *in, size_t count, uint8_t wanted, uint8_t *max)
{
    size_t found = 0;
    uint8_t greatest = *max;
    for (size_t i = 0; i < count; i++) {
        found += in[i] == wanted;
        greatest = SN_MAX(greatest, in[i]);
    }
    *max = greatest;
    return found;
}

static sn_pq_key_range range32(const void *values, size_t count, sn_pq_key_flips flips)
{
    sn_pq_key_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        int64_t key = sn_pq_key32(sn_load_u32((const uint8_t *)values + i * 4), flips);
        range = sn_pq_key_range_with(range, key, key);
    }
    return range;
}

static sn_pq_key_range range64(const void *values, size_t count, sn_pq_key_flips flips)
{
    sn_pq_key_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        int64_t key = sn_pq_key64(sn_load_u64((const uint8_t *)values + i * 8), flips);
        range = sn_pq_key_range_with(range, key, key);
    }
    return range;
}

static void bloom_insert(uint32_t *blocks, size_t block_count, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t *block = blocks + sn_pq_bloom_block(hashes[i], block_count);
        for (size_t word = 0; word < SN_PQ_GROUP_SIZE; word++)
            block[word] |= sn_pq_bloom_bit(hashes[i], word);
    }
}

const sn_pq_kernels sn_pq_kernels_scalar = {
    "scalar", unpack, pack, translate, filter, tally, range32, range64, bloom_insert,
};

const sn_pq_kernels *sn_pq_kernels_best(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") ? &sn_pq_kernels_avx2 : &sn_pq_kernels_scalar;
#elif defined(__aarch64__)
    return &sn_pq_kernels_neon;
#else
    return &sn_pq_kernels_scalar;
#endif
}
