#include "parquet/bloom.h"

#include "base/hash.h"
#include "codec/thrift.h"
#include "parquet/kernels.h"

#define WORDS ((size_t)SN_PQ_GROUP_SIZE)
#define BLOCK_BYTES (WORDS * sizeof(uint32_t))
#define MAX_FILTER_BYTES ((size_t)128 * 1024 * 1024) /* Readers refuse more. */
#define HASHES_AT_ONCE 256

/* The header's fields. Each of the last three is a union with only one member so far. */
enum {
    SIZE = 1,
    ALGORITHM,
    HASH,
    COMPRESSION
};

sn_status sn_pq_bloom_begin(sn_buffer *filter, size_t max_bytes, sn_error *err)
{
    size_t size_bytes = BLOCK_BYTES;
    while (size_bytes * 2 <= SN_MIN(max_bytes, MAX_FILTER_BYTES))
        size_bytes *= 2;
    SN_TRY(sn_buffer_resize(filter, size_bytes, 1, err));
    memset(filter->data, 0, size_bytes);
    return SN_OK;
}

void sn_pq_bloom_add(sn_buffer *filter, const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    uint64_t hashes[HASHES_AT_ONCE];
    for (size_t first = 0; first < batch->value_count; first += HASHES_AT_ONCE) {
        size_t count = SN_MIN(batch->value_count - first, HASHES_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            hashes[i] = sn_xxh64(sn_pq_batch_value(leaf, batch, first + i));
        sn_pq_kernels_best()->bloom_insert((uint32_t *)filter->data, filter->size / BLOCK_BYTES,
                                           hashes, count);
    }
}

/* A hash's block is a fraction of the block count, so halving that joins neighbours. */
static uint32_t joined_word(const uint32_t *words, size_t block, size_t word)
{
    return words[block * 2 * WORDS + word] | words[(block * 2 + 1) * WORDS + word];
}

/* A stranger passes if, in each word of its block, it hits one of the bits that are set. */
static double fpp_if_halved(const uint32_t *words, size_t half_count)
{
    double sum = 0;
    for (size_t block = 0; block < half_count; block++) {
        double chance = 1;
        for (size_t word = 0; word < WORDS && chance > 0; word++)
            chance *= __builtin_popcount(joined_word(words, block, word)) / 32.0;
        sum += chance;
    }
    return sum / (double)half_count;
}

sn_status sn_pq_bloom_finish(sn_buffer *filter, double fpp, sn_buffer *out, sn_error *err)
{
    uint32_t *words = (uint32_t *)filter->data;
    for (size_t half = filter->size / BLOCK_BYTES / 2;
         half > 0 && fpp_if_halved(words, half) <= fpp; half /= 2) {
        for (size_t i = 0; i < half * WORDS; i++)
            words[i] = joined_word(words, i / WORDS, i % WORDS);
        filter->size /= 2;
    }
    sn_thrift_writer writer = {.out = out, .err = err};
    sn_thrift_begin_struct(&writer, SN_THRIFT_BARE);
    sn_thrift_put_i32(&writer, SIZE, (int32_t)filter->size);
    for (int id = ALGORITHM; id <= COMPRESSION; id++)
        sn_thrift_put_choice(&writer, id, 1);
    sn_thrift_end_struct(&writer);
    SN_TRY(writer.status);
    return sn_buffer_append(out, filter->data, filter->size, err);
}
