/* The portable serialisation, as https://github.com/RoaringBitmap/RoaringFormatSpec defines it. */
#include "codec/roaring_block.h"

#include <inttypes.h>

#define COOKIE_WITHOUT_RUNS 12346u
#define COOKIE_WITH_RUNS 12347u
#define MAX_CONTAINERS 65536u
#define MIN_CONTAINERS_FOR_OFFSETS 4u /* Without runs, offsets are always stored. */
#define BUCKET_SHIFT 16               /* From a block's key to its positions' upper half. */

static sn_status append_pair(sn_buffer *out, uint32_t first, uint32_t second, sn_error *err)
{
    uint16_t pair[2] = {(uint16_t)first, (uint16_t)second};
    return sn_buffer_append(out, pair, sizeof pair, err);
}

static size_t plain_bytes(const sn_roaring_block *block)
{
    return SN_MIN(block->count, SN_ROARING_ARRAY_MAX) * sizeof(uint16_t);
}

/* The number of runs if they are the smallest form of the block, else 0. */
static uint16_t worthwhile_runs(const sn_roaring_block *block)
{
    uint16_t runs = 0;
    for (uint32_t begin, end = 0; sn_roaring_block_next_run(block, end, &begin, &end);)
        if (2 + 4 * (size_t)++runs >= plain_bytes(block))
            return 0;
    return runs;
}

static sn_status write_container(const sn_roaring_block *block, uint16_t runs, sn_buffer *out,
                                 sn_error *err)
{
    if (!runs)
        return sn_buffer_append(out, block->values, plain_bytes(block), err);
    SN_TRY(sn_buffer_append(out, &runs, sizeof runs, err));
    for (uint32_t begin, end = 0; sn_roaring_block_next_run(block, end, &begin, &end);)
        SN_TRY(append_pair(out, begin, end - begin - 1, err));
    return SN_OK;
}

static sn_status append_zeros(sn_buffer *out, size_t size_bytes, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(out, size_bytes, err));
    memset(out->data + out->size, 0, size_bytes);
    out->size += size_bytes;
    return SN_OK;
}

/* Writes the blocks [first, first + count), which share the upper half of their positions. */
static sn_status write_bucket(const sn_roaring *set, size_t first, uint32_t count, sn_buffer *out,
                              sn_error *err)
{
    bool has_runs = false;
    for (uint32_t i = 0; i < count && !has_runs; i++)
        has_runs = worthwhile_runs(&set->blocks[first + i]) > 0;

    size_t start = out->size;
    if (has_runs) {
        SN_TRY(append_pair(out, COOKIE_WITH_RUNS, count - 1, err));
        SN_TRY(append_zeros(out, (count + 7) / 8, err));
    } else {
        uint32_t header[2] = {COOKIE_WITHOUT_RUNS, count};
        SN_TRY(sn_buffer_append(out, header, sizeof header, err));
    }
    for (size_t i = first; i < first + count; i++)
        SN_TRY(append_pair(out, (uint16_t)set->blocks[i].key, set->blocks[i].count - 1, err));

    size_t offsets = out->size;
    bool has_offsets = !has_runs || count >= MIN_CONTAINERS_FOR_OFFSETS;
    SN_TRY(append_zeros(out, has_offsets ? count * sizeof(uint32_t) : 0, err));
    for (uint32_t i = 0; i < count; i++) {
        uint16_t runs = has_runs ? worthwhile_runs(&set->blocks[first + i]) : 0;
        if (runs)
            out->data[start + sizeof(uint32_t) + i / 8] |= (uint8_t)(1u << i % 8);
        if (has_offsets)
            sn_store_u32(out->data + offsets + i * sizeof(uint32_t), (uint32_t)(out->size - start));
        SN_TRY(write_container(&set->blocks[first + i], runs, out, err));
    }
    return SN_OK;
}

sn_status sn_roaring_write64(const sn_roaring *set, sn_buffer *out, sn_error *err)
{
    size_t start = out->size;
    uint64_t buckets = 0;
    SN_TRY(append_zeros(out, sizeof buckets, err));
    for (size_t first = 0, next = 0; set && first < set->block_count; first = next, buckets++) {
        uint32_t high = (uint32_t)(set->blocks[first].key >> BUCKET_SHIFT);
        while (next < set->block_count && set->blocks[next].key >> BUCKET_SHIFT == high)
            next++;
        SN_TRY(sn_buffer_append(out, &high, sizeof high, err));
        SN_TRY(write_bucket(set, first, (uint32_t)(next - first), out, err));
    }
    sn_store_u64(out->data + start, buckets);
    return SN_OK;
}

static sn_status miscounted(uint32_t claimed, uint32_t found, sn_error *err)
{
    return sn_fail(err, SN_CORRUPT, "a container claims %u members but holds %u", claimed, found);
}

static sn_status read_runs(sn_roaring *set, uint64_t key, uint32_t count, sn_cursor *in,
                           sn_error *err)
{
    uint16_t runs;
    SN_TRY(sn_cursor_copy(in, sizeof runs, &runs, err));
    uint64_t base = key << SN_ROARING_BLOCK_SHIFT;
    uint32_t found = 0, end = 0;
    for (uint32_t i = 0; i < runs; i++) {
        uint16_t run[2];
        SN_TRY(sn_cursor_copy(in, sizeof run, run, err));
        if (run[0] < end)
            return sn_fail(err, SN_CORRUPT, "runs overlap or are out of order");
        end = (uint32_t)run[0] + run[1] + 1;
        if (end > SN_ROARING_BLOCK_BITS)
            return sn_fail(err, SN_CORRUPT, "a run leaves its container");
        found += end - run[0];
        SN_TRY(sn_roaring_add_range(set, base + run[0], base + end, err));
    }
    return found == count ? SN_OK : miscounted(count, found, err);
}

static sn_status read_plain(sn_roaring *set, uint64_t key, uint32_t count, sn_cursor *in,
                            sn_error *err)
{
    union {
        uint16_t values[SN_ROARING_ARRAY_MAX];
        uint64_t words[SN_ROARING_BLOCK_WORDS];
    } stored;
    sn_roaring_block block = {.key = key, .count = count, .words = stored.words};
    SN_TRY(sn_cursor_copy(in, plain_bytes(&block), &stored, err));
    if (sn_roaring_block_is_bitset(&block)) {
        uint32_t found = 0;
        for (uint32_t i = 0; i < SN_ROARING_BLOCK_WORDS; i++)
            found += (uint32_t)__builtin_popcountll(stored.words[i]);
        if (found != count)
            return miscounted(count, found, err);
    } else {
        for (uint32_t i = 1; i < count; i++)
            if (stored.values[i] <= stored.values[i - 1])
                return sn_fail(err, SN_CORRUPT, "an array's members do not ascend");
    }
    return sn_roaring_add_block(set, &block, err);
}

typedef struct bucket_header {
    uint32_t count;
    sn_slice run_flags;    /* Empty if there are no runs. */
    sn_slice descriptions; /* For each container, its key and its member count less one. */
    sn_slice offsets;      /* May be empty. */
} bucket_header;

static sn_status read_header(sn_cursor *in, bucket_header *out, sn_error *err)
{
    uint32_t cookie;
    SN_TRY(sn_cursor_copy(in, sizeof cookie, &cookie, err));
    bool has_runs = (cookie & UINT16_MAX) == COOKIE_WITH_RUNS;
    if (has_runs) {
        out->count = (cookie >> 16) + 1;
        SN_TRY(sn_cursor_read(in, (out->count + 7) / 8, &out->run_flags, err));
    } else if (cookie == COOKIE_WITHOUT_RUNS) {
        SN_TRY(sn_cursor_copy(in, sizeof out->count, &out->count, err));
    } else {
        return sn_fail(err, SN_CORRUPT, "%" PRIu32 " is not a Roaring cookie", cookie);
    }
    if (out->count > MAX_CONTAINERS)
        return sn_fail(err, SN_CORRUPT, "a bitmap claims %" PRIu32 " containers", out->count);
    SN_TRY(sn_cursor_read(in, out->count * sizeof(uint32_t), &out->descriptions, err));
    if (has_runs && out->count < MIN_CONTAINERS_FOR_OFFSETS)
        return SN_OK;
    return sn_cursor_read(in, out->count * sizeof(uint32_t), &out->offsets, err);
}

static sn_status read_bucket(sn_roaring *set, uint64_t high, sn_cursor *in, sn_error *err)
{
    const uint8_t *start = in->at;
    bucket_header header = {0};
    SN_TRY(read_header(in, &header, err));
    uint32_t next_key = 0;
    for (size_t i = 0; i < header.count; i++) {
        uint32_t description = sn_load_u32(header.descriptions.data + i * sizeof(uint32_t));
        uint32_t low = description & UINT16_MAX, count = (description >> 16) + 1;
        if (low < next_key)
            return sn_fail(err, SN_CORRUPT, "container keys do not ascend");
        next_key = low + 1;
        if (header.offsets.size &&
            sn_load_u32(header.offsets.data + i * sizeof(uint32_t)) != (size_t)(in->at - start))
            return sn_fail(err, SN_CORRUPT, "container %zu is not at its offset", i);
        bool is_run = header.run_flags.size && (header.run_flags.data[i / 8] >> i % 8 & 1);
        SN_TRY((is_run ? read_runs : read_plain)(set, high << BUCKET_SHIFT | low, count, in, err));
    }
    return SN_OK;
}

sn_status sn_roaring_read64(sn_roaring *set, sn_cursor *in, sn_error *err)
{
    uint64_t buckets;
    SN_TRY(sn_cursor_copy(in, sizeof buckets, &buckets, err));
    uint32_t next_high = 0;
    for (uint64_t i = 0; i < buckets; i++) {
        uint32_t high;
        SN_TRY(sn_cursor_copy(in, sizeof high, &high, err));
        if (high < next_high || high > INT32_MAX)
            return sn_fail(err, SN_CORRUPT, "bitmap keys are negative or do not ascend");
        next_high = high + 1;
        SN_TRY(read_bucket(set, high, in, err));
    }
    return SN_OK;
}
