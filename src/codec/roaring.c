#include "codec/roaring_block.h"

#include "base/alloc.h"

#include <inttypes.h>

#define LOW_MASK (SN_ROARING_BLOCK_BITS - 1)

/* The part of a range of positions that falls in one block. */
typedef struct block_range {
    uint32_t begin;
    uint32_t end;
} block_range;

static uint64_t first_position(uint64_t key)
{
    return key << SN_ROARING_BLOCK_SHIFT;
}

static block_range clip(uint64_t key, uint64_t begin, uint64_t end)
{
    uint64_t base = first_position(key);
    return (block_range){begin > base ? (uint32_t)(begin - base) : 0,
                         (uint32_t)SN_MIN(end - base, SN_ROARING_BLOCK_BITS)};
}

/* The bits of word `index` that lie in `range`, which must touch that word. */
static uint64_t range_bits(block_range range, uint32_t index)
{
    uint64_t bits = UINT64_MAX;
    if (index == range.begin / 64)
        bits &= UINT64_MAX << range.begin % 64;
    if (index == range.end / 64)
        bits &= ~(UINT64_MAX << range.end % 64);
    return bits;
}

/* The index of the first block whose key is at least `key`. */
static size_t find_block(const sn_roaring *set, uint64_t key)
{
    size_t low = 0, high = set->block_count;
    if (high && set->blocks[high - 1].key <= key)
        low = high - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->blocks[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The index of the first array member that is at least `value`. */
static uint32_t find_value(const sn_roaring_block *block, uint32_t value)
{
    uint32_t low = 0, high = block->count;
    if (high && block->values[high - 1] < value)
        return high;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (block->values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first index at or above `from` whose bit differs from the bits of `skipped`. */
static uint32_t find_bit(const uint64_t *words, uint32_t from, uint64_t skipped)
{
    for (uint32_t at = from; at < SN_ROARING_BLOCK_BITS; at = (at / 64 + 1) * 64) {
        uint64_t bits = (words[at / 64] ^ skipped) >> at % 64;
        if (bits)
            return at + (uint32_t)__builtin_ctzll(bits);
    }
    return SN_ROARING_BLOCK_BITS;
}

bool sn_roaring_block_next_run(const sn_roaring_block *block, uint32_t from, uint32_t *begin,
                               uint32_t *end)
{
    if (sn_roaring_block_is_bitset(block)) {
        *begin = find_bit(block->words, from, 0);
        *end = find_bit(block->words, *begin, UINT64_MAX);
        return *begin < *end;
    }
    uint32_t at = find_value(block, from);
    if (at == block->count)
        return false;
    *begin = *end = block->values[at];
    for (; at < block->count && block->values[at] == *end; at++)
        ++*end;
    return true;
}

static void *reallocate(sn_budget *budget, void *memory, size_t old_bytes, size_t new_bytes,
                        sn_error *err)
{
    if (sn_budget_charge(budget, new_bytes - old_bytes, err) != SN_OK)
        return NULL;
    void *grown = realloc(memory, new_bytes);
    if (!grown) {
        sn_budget_release(budget, new_bytes - old_bytes);
        sn_error_set(err, "out of memory for a set of row positions");
    }
    return grown;
}

/* Makes room for `count` members in either form: the longest array is the size of a bitset. */
static sn_status reserve(sn_budget *budget, sn_roaring_block *block, uint32_t count, sn_error *err)
{
    uint32_t needed_bytes = SN_MIN(count, SN_ROARING_ARRAY_MAX) * (uint32_t)sizeof(uint16_t);
    if (needed_bytes <= block->capacity_bytes)
        return SN_OK;
    uint32_t size_bytes = SN_MAX(needed_bytes, SN_MAX(2 * block->capacity_bytes, 32));
    size_bytes = SN_MIN(size_bytes, SN_ROARING_BITSET_BYTES);
    uint16_t *values = reallocate(budget, block->values, block->capacity_bytes, size_bytes, err);
    if (!values)
        return SN_OVER_BUDGET;
    block->values = values;
    block->capacity_bytes = size_bytes;
    return SN_OK;
}

/* Finds or creates a block with room for `extra` more members. The caller must add at least one. */
static sn_status open_block(sn_roaring *set, uint64_t key, uint32_t extra, sn_roaring_block **out,
                            sn_error *err)
{
    size_t at = find_block(set, key);
    if (at < set->block_count && set->blocks[at].key == key) {
        *out = &set->blocks[at];
        return reserve(set->budget, *out, (*out)->count + extra, err);
    }
    if (set->block_count == set->block_capacity) {
        size_t capacity = SN_MAX(2 * set->block_capacity, 2);
        sn_roaring_block *blocks =
            reallocate(set->budget, set->blocks, set->block_capacity * sizeof *blocks,
                       capacity * sizeof *blocks, err);
        if (!blocks)
            return SN_OVER_BUDGET;
        set->blocks = blocks;
        set->block_capacity = capacity;
    }
    sn_roaring_block block = {.key = key};
    SN_TRY(reserve(set->budget, &block, extra, err));
    *out = &set->blocks[at];
    memmove(*out + 1, *out, (set->block_count - at) * sizeof block);
    **out = block;
    set->block_count++;
    return SN_OK;
}

static void or_into(const sn_roaring_block *block, uint64_t *words)
{
    if (sn_roaring_block_is_bitset(block)) {
        for (uint32_t i = 0; i < SN_ROARING_BLOCK_WORDS; i++)
            words[i] |= block->words[i];
    } else {
        for (uint32_t i = 0; i < block->count; i++)
            words[block->values[i] / 64] |= (uint64_t)1 << block->values[i] % 64;
    }
}

/* Replaces the block's members, choosing the form by their number. It has room for them. */
static void assign(sn_roaring_block *block, const uint64_t *words)
{
    block->count = 0;
    for (uint32_t i = 0; i < SN_ROARING_BLOCK_WORDS; i++)
        block->count += (uint32_t)__builtin_popcountll(words[i]);
    if (sn_roaring_block_is_bitset(block)) {
        memcpy(block->words, words, SN_ROARING_BITSET_BYTES);
        return;
    }
    uint16_t *to = block->values;
    for (uint32_t i = 0; i < SN_ROARING_BLOCK_WORDS; i++)
        for (uint64_t bits = words[i]; bits; bits &= bits - 1)
            *to++ = (uint16_t)(i * 64 + (uint32_t)__builtin_ctzll(bits));
}

static uint32_t set_bits(uint64_t *words, block_range range)
{
    uint32_t added = 0;
    for (uint32_t i = range.begin / 64; i * 64 < range.end; i++) {
        uint64_t bits = range_bits(range, i) & ~words[i];
        added += (uint32_t)__builtin_popcountll(bits);
        words[i] |= bits;
    }
    return added;
}

static void insert_range(sn_roaring_block *block, block_range range)
{
    if (sn_roaring_block_is_bitset(block)) {
        block->count += set_bits(block->words, range);
        return;
    }
    uint32_t before = find_value(block, range.begin);
    uint32_t after = block->count - find_value(block, range.end);
    uint32_t length = range.end - range.begin;
    if (before + length + after > SN_ROARING_ARRAY_MAX) {
        uint64_t words[SN_ROARING_BLOCK_WORDS] = {0};
        or_into(block, words);
        set_bits(words, range);
        assign(block, words);
        return;
    }
    if (after)
        memmove(block->values + before + length, block->values + block->count - after,
                after * sizeof(uint16_t));
    for (uint32_t i = 0; i < length; i++)
        block->values[before + i] = (uint16_t)(range.begin + i);
    block->count = before + length + after;
}

void sn_roaring_clear(sn_roaring *set)
{
    size_t size_bytes = set->block_capacity * sizeof *set->blocks;
    for (size_t i = 0; i < set->block_count; i++) {
        size_bytes += set->blocks[i].capacity_bytes;
        free(set->blocks[i].values);
    }
    free(set->blocks);
    sn_budget_release(set->budget, size_bytes);
    *set = (sn_roaring){.budget = set->budget};
}

static sn_status too_large(uint64_t position, sn_error *err)
{
    return sn_fail(err, SN_CORRUPT, "%" PRId64 " is not a row position", (int64_t)position);
}

sn_status sn_roaring_add(sn_roaring *set, uint64_t position, sn_error *err)
{
    if (position >= SN_ROARING_LIMIT)
        return too_large(position, err);
    sn_roaring_block *block;
    SN_TRY(open_block(set, position >> SN_ROARING_BLOCK_SHIFT, 1, &block, err));
    uint32_t low = position & LOW_MASK;
    insert_range(block, (block_range){low, low + 1});
    return SN_OK;
}

sn_status sn_roaring_add_range(sn_roaring *set, uint64_t begin, uint64_t end, sn_error *err)
{
    if (begin >= end)
        return SN_OK;
    if (end > SN_ROARING_LIMIT)
        return too_large(end - 1, err);
    for (uint64_t key = begin >> SN_ROARING_BLOCK_SHIFT; first_position(key) < end; key++) {
        block_range range = clip(key, begin, end);
        sn_roaring_block *block;
        SN_TRY(open_block(set, key, range.end - range.begin, &block, err));
        insert_range(block, range);
    }
    return SN_OK;
}

static uint64_t block_end(const sn_roaring_block *block)
{
    uint64_t base = first_position(block->key);
    if (!sn_roaring_block_is_bitset(block))
        return base + block->values[block->count - 1] + 1;
    uint64_t used = SN_ROARING_BLOCK_WORDS;
    while (!block->words[used - 1])
        used--;
    return base + used * 64 - (uint64_t)__builtin_clzll(block->words[used - 1]);
}

sn_status sn_roaring_add_block(sn_roaring *set, const sn_roaring_block *block, sn_error *err)
{
    if (block_end(block) > SN_ROARING_LIMIT)
        return too_large(block_end(block) - 1, err);
    sn_roaring_block *target;
    SN_TRY(open_block(set, block->key, block->count, &target, err));
    if (target->count == 0) {
        target->count = block->count;
        memcpy(target->values, block->values,
               SN_MIN(block->count, SN_ROARING_ARRAY_MAX) * sizeof(uint16_t));
        return SN_OK;
    }
    uint64_t words[SN_ROARING_BLOCK_WORDS] = {0};
    or_into(target, words);
    or_into(block, words);
    assign(target, words);
    return SN_OK;
}

sn_status sn_roaring_union(sn_roaring *set, const sn_roaring *other, sn_error *err)
{
    for (size_t i = 0; other && other != set && i < other->block_count; i++)
        SN_TRY(sn_roaring_add_block(set, &other->blocks[i], err));
    return SN_OK;
}

bool sn_roaring_contains(const sn_roaring *set, uint64_t position)
{
    return position < SN_ROARING_LIMIT && sn_roaring_count_range(set, position, position + 1);
}

uint64_t sn_roaring_cardinality(const sn_roaring *set)
{
    return sn_roaring_count_range(set, 0, SN_ROARING_LIMIT);
}

static uint32_t count_in_block(const sn_roaring_block *block, block_range range)
{
    if (range.end - range.begin == SN_ROARING_BLOCK_BITS)
        return block->count;
    if (!sn_roaring_block_is_bitset(block))
        return find_value(block, range.end) - find_value(block, range.begin);
    uint32_t count = 0;
    for (uint32_t i = range.begin / 64; i * 64 < range.end; i++)
        count += (uint32_t)__builtin_popcountll(block->words[i] & range_bits(range, i));
    return count;
}

uint64_t sn_roaring_count_range(const sn_roaring *set, uint64_t begin, uint64_t end)
{
    if (!set || begin >= end)
        return 0;
    uint64_t count = 0;
    for (size_t i = find_block(set, begin >> SN_ROARING_BLOCK_SHIFT);
         i < set->block_count && first_position(set->blocks[i].key) < end; i++)
        count += count_in_block(&set->blocks[i], clip(set->blocks[i].key, begin, end));
    return count;
}

uint64_t sn_roaring_end(const sn_roaring *set)
{
    return set && set->block_count ? block_end(&set->blocks[set->block_count - 1]) : 0;
}

/* Sets the bits for the block's members in `range`, the first of which is bit `to` of `mask`. */
static void copy_to_mask(const sn_roaring_block *block, block_range range, uint64_t to,
                         uint64_t *mask)
{
    if (!sn_roaring_block_is_bitset(block)) {
        for (uint32_t i = find_value(block, range.begin);
             i < block->count && block->values[i] < range.end; i++) {
            uint64_t bit = to + block->values[i] - range.begin;
            mask[bit / 64] |= (uint64_t)1 << bit % 64;
        }
        return;
    }
    for (uint32_t at = range.begin; at < range.end; at = (at / 64 + 1) * 64) {
        uint64_t bits = (block->words[at / 64] & range_bits(range, at / 64)) >> at % 64;
        uint64_t bit = to + at - range.begin;
        mask[bit / 64] |= bits << bit % 64;
        uint64_t spilled = bit % 64 ? bits >> (64 - bit % 64) : 0;
        if (spilled)
            mask[bit / 64 + 1] |= spilled;
    }
}

size_t sn_roaring_to_mask(const sn_roaring *set, uint64_t begin, size_t count, uint64_t *words)
{
    if (count == 0)
        return 0;
    memset(words, 0, (count + 63) / 64 * sizeof *words);
    if (!set)
        return 0;
    uint64_t end = begin + count;
    for (size_t i = find_block(set, begin >> SN_ROARING_BLOCK_SHIFT);
         i < set->block_count && first_position(set->blocks[i].key) < end; i++) {
        const sn_roaring_block *block = &set->blocks[i];
        block_range range = clip(block->key, begin, end);
        copy_to_mask(block, range, first_position(block->key) + range.begin - begin, words);
    }
    return (size_t)sn_roaring_count_range(set, begin, end);
}

size_t sn_roaring_extract(const sn_roaring *set, uint64_t from, uint64_t *positions,
                          size_t capacity)
{
    if (!set)
        return 0;
    size_t count = 0;
    for (size_t i = find_block(set, from >> SN_ROARING_BLOCK_SHIFT);
         i < set->block_count && count < capacity; i++) {
        const sn_roaring_block *block = &set->blocks[i];
        uint64_t base = first_position(block->key);
        uint32_t low = clip(block->key, from, SN_ROARING_LIMIT).begin;
        if (sn_roaring_block_is_bitset(block)) {
            while (count < capacity &&
                   (low = find_bit(block->words, low, 0)) < SN_ROARING_BLOCK_BITS)
                positions[count++] = base + low++;
        } else {
            for (uint32_t at = find_value(block, low); at < block->count && count < capacity; at++)
                positions[count++] = base + block->values[at];
        }
    }
    return count;
}
