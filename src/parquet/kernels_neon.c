#include "parquet/kernels.h"

#if defined(__aarch64__)

#include <arm_neon.h>

/* The widest value that lies within four bytes wherever in a byte it starts. */
#define MAX_SHUFFLED_WIDTH 25

static inline uint32x4_t shuffle_bytes(const void *from, uint32x4_t shuffle)
{
    return vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(from), vreinterpretq_u8_u32(shuffle)));
}

/* A register gets four values' bytes, which a shuffle deals out to their lanes. */
static void unpack(const uint8_t *in, unsigned width, size_t group_count, uint32_t *out)
{
    if (width > MAX_SHUFFLED_WIDTH) {
        sn_pq_kernels_scalar.unpack(in, width, group_count, out);
        return;
    }
    uint32x4_t shuffle[2], mask = vdupq_n_u32((1u << width) - 1);
    int32x4_t shifts[2];
    for (unsigned half = 0; half < 2; half++) {
        uint32x4_t bits = (uint32x4_t){0, 1, 2, 3} * width + half * (width * 4 % 8);
        shuffle[half] = (bits >> 3) * 0x01010101u + 0x03020100u;
        shifts[half] = -vreinterpretq_s32_u32(bits & 7);
    }
    for (size_t i = 0; i < group_count; i++, in += width, out += SN_PQ_GROUP_SIZE) {
        vst1q_u32(out, vshlq_u32(shuffle_bytes(in, shuffle[0]), shifts[0]) & mask);
        vst1q_u32(out + 4, vshlq_u32(shuffle_bytes(in + width / 2, shuffle[1]), shifts[1]) & mask);
    }
}

/* Joins neighbours into pairs, pairs into fours, and the two fours of a group into 128 bits. */
static void pack(const uint32_t *in, unsigned width, size_t group_count, uint8_t *out)
{
    if (width == 0 || width > 16) {
        sn_pq_kernels_scalar.pack(in, width, group_count, out);
        return;
    }
    int32x4_t pair_shift = vdupq_n_s32((int32_t)width);
    int64x2_t four_shift = vdupq_n_s64((int64_t)width * 2);
    for (size_t i = 0; i < group_count; i++, in += SN_PQ_GROUP_SIZE, out += width) {
        uint32x4x2_t values = vld2q_u32(in);
        uint64x2_t pairs =
            vreinterpretq_u64_u32(values.val[0] | vshlq_u32(values.val[1], pair_shift));
        uint64x2_t fours = (pairs & UINT32_MAX) | vshlq_u64(pairs >> 32, four_shift);
        sn_store_u64(out, fours[0] | fours[1] << (width * 4 - 1) << 1);
        sn_store_u64(out + 8, fours[1] >> (64 - width * 4));
    }
}

/* NEON has no gather, but it can look up in a table of four registers. */
static uint32_t translate(const uint32_t *table, size_t table_count, const uint32_t *indices,
                          size_t count, uint32_t *out)
{
    size_t i = 0;
    uint32x4_t seen = vdupq_n_u32(0);
    if (table_count <= 16 && count >= 4) {
        uint8_t bytes[64] = {0};
        memcpy(bytes, table, table_count * sizeof *table);
        uint8x16x4_t lanes = vld1q_u8_x4(bytes);
        for (; i + 4 <= count; i += 4) {
            uint32x4_t at = vld1q_u32(indices + i) * 0x04040404u + 0x03020100u;
            uint32x4_t values = vreinterpretq_u32_u8(vqtbl4q_u8(lanes, vreinterpretq_u8_u32(at)));
            vst1q_u32(out + i, values);
            seen |= values;
        }
    }
    return seen[0] | seen[1] | seen[2] | seen[3] |
           sn_pq_kernels_scalar.translate(table, table_count, indices + i, count - i, out + i);
}

static size_t filter(const uint32_t *in, const uint8_t *keep, size_t count, uint32_t *out)
{
    size_t i = 0, kept = 0;
    for (; i + 4 <= count; i += 4) {
        uint32x4_t shuffle = vld1q_u32(sn_pq_lane_shuffles[sn_pq_lane_mask(keep + i)]);
        vst1q_u32(out + kept, shuffle_bytes(in + i, shuffle));
        kept += (sn_load_u32(keep + i) * 0x01010101u) >> 24;
    }
    return kept + sn_pq_kernels_scalar.filter(in + i, keep + i, count - i, out + kept);
}

static size_t tally(const uint8_t *in, size_t count, uint8_t wanted, uint8_t *max)
{
    uint8x16_t greatest = vdupq_n_u8(*max);
    size_t i = 0, found = 0;
    for (; i + 16 <= count; i += 16) {
        uint8x16_t bytes = vld1q_u8(in + i);
        found += vaddvq_u8(vshrq_n_u8(vceqq_u8(bytes, vdupq_n_u8(wanted)), 7));
        greatest = vmaxq_u8(greatest, bytes);
    }
    *max = vmaxvq_u8(greatest);
    return found + sn_pq_kernels_scalar.tally(in + i, count - i, wanted, max);
}

static sn_pq_key_range range32(const void *values, size_t count, sn_pq_key_flips flips)
{
    const uint8_t *in = values;
    int32x4_t min = vdupq_n_s32(INT32_MAX), max = vdupq_n_s32(INT32_MIN);
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        int32x4_t bits = vreinterpretq_s32_u8(vld1q_u8(in + i * 4));
        int32x4_t keys = bits ^ (int32_t)flips.always ^ (bits >> 31 & (int32_t)flips.if_negative);
        min = vminq_s32(min, keys);
        max = vmaxq_s32(max, keys);
    }
    sn_pq_key_range range = sn_pq_kernels_scalar.range32(in + i * 4, count - i, flips);
    return i > 0 ? sn_pq_key_range_with(range, vminvq_s32(min), vmaxvq_s32(max)) : range;
}

static sn_pq_key_range range64(const void *values, size_t count, sn_pq_key_flips flips)
{
    const uint8_t *in = values;
    int64x2_t min = vdupq_n_s64(INT64_MAX), max = vdupq_n_s64(INT64_MIN);
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        int64x2_t bits = vreinterpretq_s64_u8(vld1q_u8(in + i * 8));
        int64x2_t keys = bits ^ (int64_t)flips.always ^ (bits >> 63 & (int64_t)flips.if_negative);
        min = vbslq_s64(vcltq_s64(keys, min), keys, min);
        max = vbslq_s64(vcgtq_s64(keys, max), keys, max);
    }
    sn_pq_key_range range = sn_pq_kernels_scalar.range64(in + i * 8, count - i, flips);
    return sn_pq_key_range_with(sn_pq_key_range_with(range, min[0], max[0]), min[1], max[1]);
}

static void bloom_insert(uint32_t *blocks, size_t block_count, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t *block = blocks + sn_pq_bloom_block(hashes[i], block_count);
        for (size_t word = 0; word < SN_PQ_GROUP_SIZE; word += 4) {
            uint32x4_t places = vld1q_u32(sn_pq_bloom_salts + word) * (uint32_t)hashes[i] >> 27;
            uint32x4_t bits = vshlq_u32(vdupq_n_u32(1), vreinterpretq_s32_u32(places));
            vst1q_u32(block + word, vld1q_u32(block + word) | bits);
        }
    }
}

const sn_pq_kernels sn_pq_kernels_neon = {
    "neon", unpack, pack, translate, filter, tally, range32, range64, bloom_insert,
};

#endif
