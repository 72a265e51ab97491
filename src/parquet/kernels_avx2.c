#include "parquet/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

/* The widest value that lies within four bytes wherever in a byte it starts. */
#define MAX_SHUFFLED_WIDTH 25

AVX2 static inline __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

/* Each half of a register gets four values' bytes, which a shuffle deals out to their lanes. */
AVX2 static void unpack(const uint8_t *in, unsigned width, size_t group_count, uint32_t *out)
{
    if (width > MAX_SHUFFLED_WIDTH) {
        sn_pq_kernels_scalar.unpack(in, width, group_count, out);
        return;
    }
    int half_bit = (int)(width * 4 % 8);
    __m256i bits =
        _mm256_add_epi32(_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3),
                                            _mm256_set1_epi32((int)width)),
                         _mm256_setr_m128i(_mm_setzero_si128(), _mm_set1_epi32(half_bit)));
    __m256i shuffle = _mm256_add_epi32(
        _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101)),
        _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
    __m256i mask = _mm256_set1_epi32((1 << width) - 1);

    for (size_t i = 0; i < group_count; i++, in += width, out += SN_PQ_GROUP_SIZE) {
        __m256i bytes = _mm256_loadu2_m128i((const void *)(in + width / 2), (const void *)in);
        __m256i values = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts);
        _mm256_storeu_si256((void *)out, _mm256_and_si256(values, mask));
    }
}

/* Joins neighbours into pairs, pairs into fours, and the two fours of a group into 128 bits. */
AVX2 static void pack(const uint32_t *in, unsigned width, size_t group_count, uint8_t *out)
{
    if (width == 0 || width > 16) {
        sn_pq_kernels_scalar.pack(in, width, group_count, out);
        return;
    }
    __m256i pair_shift = _mm256_set1_epi64x(width);
    __m256i four_shift = _mm256_set1_epi64x((int64_t)width * 2);
    for (size_t i = 0; i < group_count; i++, in += SN_PQ_GROUP_SIZE, out += width) {
        __m256i values = load(in);
        __m256i pairs =
            _mm256_or_si256(_mm256_blend_epi32(values, _mm256_setzero_si256(), 0xaa),
                            _mm256_sllv_epi64(_mm256_srli_epi64(values, 32), pair_shift));
        __m256i fours =
            _mm256_or_si256(pairs, _mm256_sllv_epi64(_mm256_srli_si256(pairs, 8), four_shift));
        uint64_t low = (uint64_t)_mm256_extract_epi64(fours, 0);
        uint64_t high = (uint64_t)_mm256_extract_epi64(fours, 2);
        sn_store_u64(out, low | high << (width * 4 - 1) << 1);
        sn_store_u64(out + 8, high >> (64 - width * 4));
    }
}

/* Only a table that fits two registers gains: the gather instruction is slower than plain loads. */
AVX2 static uint32_t translate(const uint32_t *table, size_t table_count, const uint32_t *indices,
                               size_t count, uint32_t *out)
{
    size_t i = 0;
    uint32_t any = 0;
    if (table_count <= 16 && count >= 8) {
        uint32_t lanes[16] = {0};
        memcpy(lanes, table, table_count * sizeof *table);
        __m256i low = load(lanes), high = load(lanes + 8), seen = _mm256_setzero_si256();
        for (; i + 8 <= count; i += 8) {
            __m256i at = load(indices + i);
            __m256i values = _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(low, at),
                                                _mm256_permutevar8x32_epi32(high, at),
                                                _mm256_cmpgt_epi32(at, _mm256_set1_epi32(7)));
            _mm256_storeu_si256((void *)(out + i), values);
            seen |= values;
        }
        uint64_t pairs = (uint64_t)(seen[0] | seen[1] | seen[2] | seen[3]);
        any = (uint32_t)(pairs | pairs >> 32);
    }
    return any |
           sn_pq_kernels_scalar.translate(table, table_count, indices + i, count - i, out + i);
}

AVX2 static size_t filter(const uint32_t *in, const uint8_t *keep, size_t count, uint32_t *out)
{
    size_t i = 0, kept = 0;
    for (; i + 4 <= count; i += 4) {
        unsigned lanes = sn_pq_lane_mask(keep + i);
        __m128i shuffle = _mm_loadu_si128((const void *)sn_pq_lane_shuffles[lanes]);
        _mm_storeu_si128((void *)(out + kept),
                         _mm_shuffle_epi8(_mm_loadu_si128((const void *)(in + i)), shuffle));
        kept += (size_t)__builtin_popcount(lanes);
    }
    return kept + sn_pq_kernels_scalar.filter(in + i, keep + i, count - i, out + kept);
}

AVX2 static size_t tally(const uint8_t *in, size_t count, uint8_t wanted, uint8_t *max)
{
    __m256i greatest = _mm256_set1_epi8((char)*max);
    size_t i = 0, found = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i bytes = load(in + i);
        __m256i equal = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)wanted));
        found += (size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8(equal));
        greatest = _mm256_max_epu8(greatest, bytes);
    }
    __m128i half =
        _mm_max_epu8(_mm256_castsi256_si128(greatest), _mm256_extracti128_si256(greatest, 1));
    half = _mm_max_epu8(half, _mm_srli_si128(half, 8));
    half = _mm_max_epu8(half, _mm_srli_si128(half, 4));
    half = _mm_max_epu8(half, _mm_srli_si128(half, 2));
    *max = (uint8_t)_mm_cvtsi128_si32(_mm_max_epu8(half, _mm_srli_si128(half, 1)));
    return found + sn_pq_kernels_scalar.tally(in + i, count - i, wanted, max);
}

AVX2 static sn_pq_key_range range32(const void *values, size_t count, sn_pq_key_flips flips)
{
    const uint32_t *in = values;
    __m256i always = _mm256_set1_epi32((int)flips.always);
    __m256i if_negative = _mm256_set1_epi32((int)flips.if_negative);
    __m256i min = _mm256_set1_epi32(INT32_MAX), max = _mm256_set1_epi32(INT32_MIN);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i bits = load(in + i);
        __m256i keys = bits ^ always ^ (_mm256_srai_epi32(bits, 31) & if_negative);
        min = _mm256_min_epi32(min, keys);
        max = _mm256_max_epi32(max, keys);
    }
    int32_t lanes[2][8];
    _mm256_storeu_si256((void *)lanes[0], min);
    _mm256_storeu_si256((void *)lanes[1], max);
    sn_pq_key_range range = sn_pq_kernels_scalar.range32(in + i, count - i, flips);
    for (size_t lane = 0; lane < 8 && i > 0; lane++)
        range = sn_pq_key_range_with(range, lanes[0][lane], lanes[1][lane]);
    return range;
}

AVX2 static sn_pq_key_range range64(const void *values, size_t count, sn_pq_key_flips flips)
{
    const uint8_t *in = values;
    __m256i always = _mm256_set1_epi64x((int64_t)flips.always);
    __m256i if_negative = _mm256_set1_epi64x((int64_t)flips.if_negative);
    __m256i min = _mm256_set1_epi64x(INT64_MAX), max = _mm256_set1_epi64x(INT64_MIN);
    size_t i = 0;
    /* Two vectors are ordered first, which halves the chain that each step must wait for. */
    for (; i + 8 <= count; i += 8) {
        __m256i a = load(in + i * 8), b = load(in + i * 8 + 32);
        a ^= always ^ (_mm256_cmpgt_epi64(_mm256_setzero_si256(), a) & if_negative);
        b ^= always ^ (_mm256_cmpgt_epi64(_mm256_setzero_si256(), b) & if_negative);
        __m256i swap = _mm256_cmpgt_epi64(a, b) & (a ^ b);
        __m256i low = a ^ swap, high = b ^ swap;
        min = _mm256_blendv_epi8(min, low, _mm256_cmpgt_epi64(min, low));
        max = _mm256_blendv_epi8(max, high, _mm256_cmpgt_epi64(high, max));
    }
    sn_pq_key_range range = sn_pq_kernels_scalar.range64(in + i * 8, count - i, flips);
    for (int lane = 0; lane < 4; lane++)
        range = sn_pq_key_range_with(range, min[lane], max[lane]);
    return range;
}

AVX2 static void bloom_insert(uint32_t *blocks, size_t block_count, const uint64_t *hashes,
                              size_t count)
{
    __m256i salts = load(sn_pq_bloom_salts);
    for (size_t i = 0; i < count; i++) {
        uint32_t *block = blocks + sn_pq_bloom_block(hashes[i], block_count);
        __m256i salted = _mm256_mullo_epi32(_mm256_set1_epi32((int)hashes[i]), salts);
        __m256i bits = _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(salted, 27));
        _mm256_storeu_si256((void *)block, load(block) | bits);
    }
}

const sn_pq_kernels sn_pq_kernels_avx2 = {
    "avx2", unpack, pack, translate, filter, tally, range32, range64, bloom_insert,
};

#endif
