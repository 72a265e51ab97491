#include "parquet/stats.h"

#include "parquet/kernels.h"

/* Numbers are ranged a block at a time, so only one block is searched for a bound's place. */
#define BLOCK_VALUES 512
#define MAX_MARKED_DICTIONARY ((size_t)64 * 1024)

static bool is_number(const sn_pq_leaf *leaf)
{
    return leaf->type == SN_PQ_INT32 || leaf->type == SN_PQ_INT64 || sn_pq_is_float(leaf);
}

static sn_pq_key_flips flips_of(const sn_pq_leaf *leaf)
{
    uint64_t sign = (uint64_t)1 << (leaf->value_bytes * 8 - 1);
    if (sn_pq_is_float(leaf))
        return (sn_pq_key_flips){.if_negative = sign - 1};
    return (sn_pq_key_flips){.always = leaf->order == SN_PQ_UNSIGNED ? sign : 0};
}

static int64_t key_of(sn_slice number, sn_pq_key_flips flips)
{
    return number.size == 4 ? sn_pq_key32(sn_load_u32(number.data), flips)
                            : sn_pq_key64(sn_load_u64(number.data), flips);
}

/* Most values differ from a bound within a word or two, sooner than memcmp can be called. */
static inline int compare_unsigned(sn_slice a, sn_slice b)
{
    size_t common = SN_MIN(a.size, b.size), at = 0;
    for (; at + 8 <= common; at += 8) {
        uint64_t x = sn_load_u64(a.data + at), y = sn_load_u64(b.data + at);
        if (x != y)
            return __builtin_bswap64(x) < __builtin_bswap64(y) ? -1 : 1;
    }
    for (; at < common; at++) {
        if (a.data[at] != b.data[at])
            return a.data[at] - b.data[at];
    }
    return SN_COMPARE(a.size, b.size);
}

/* Big-endian two's complement, of any lengths. */
static int compare_signed(sn_slice a, sn_slice b)
{
    int a_sign = a.size > 0 && a.data[0] >= 0x80 ? 0xff : 0;
    int b_sign = b.size > 0 && b.data[0] >= 0x80 ? 0xff : 0;
    if (a_sign != b_sign)
        return b_sign - a_sign;
    for (; a.size > b.size; a.data++, a.size--) {
        if (a.data[0] != a_sign)
            return a.data[0] - a_sign;
    }
    for (; b.size > a.size; b.data++, b.size--) {
        if (b.data[0] != b_sign)
            return b_sign - b.data[0];
    }
    return compare_unsigned(a, b);
}

int sn_pq_compare(const sn_pq_leaf *leaf, sn_slice a, sn_slice b)
{
    if (!is_number(leaf))
        return leaf->order == SN_PQ_SIGNED ? compare_signed(a, b) : compare_unsigned(a, b);
    int64_t x = key_of(a, flips_of(leaf)), y = key_of(b, flips_of(leaf));
    return SN_COMPARE(x, y);
}

/* Widens the bounds to hold two more values. */
static void include(const sn_pq_leaf *leaf, sn_pq_stats *stats, sn_slice min, sn_slice max)
{
    if (!stats->has_bounds || sn_pq_compare(leaf, min, stats->min) < 0)
        stats->min = min;
    if (!stats->has_bounds || sn_pq_compare(leaf, max, stats->max) > 0)
        stats->max = max;
    stats->has_bounds = true;
}

static inline __attribute__((always_inline)) void bound_bytes(const sn_pq_leaf *leaf,
                                                              const sn_pq_batch *batch,
                                                              int (*compare)(sn_slice, sn_slice),
                                                              sn_pq_stats *stats)
{
    sn_slice min = sn_pq_batch_value(leaf, batch, 0), max = min;
    for (size_t i = 1; i < batch->value_count; i++) {
        sn_slice value = sn_pq_batch_value(leaf, batch, i);
        if (compare(value, min) < 0)
            min = value;
        else if (compare(value, max) > 0)
            max = value;
    }
    include(leaf, stats, min, max);
}

/* Keys beyond those of the infinities are NaN. Integers have none. */
static sn_pq_key_range keys_of_numbers(const sn_pq_leaf *leaf)
{
    if (!sn_pq_is_float(leaf))
        return (sn_pq_key_range){INT64_MIN, INT64_MAX};
    int64_t infinity = leaf->type == SN_PQ_FLOAT ? 0x7f800000 : 0x7ff0000000000000;
    return (sn_pq_key_range){-infinity - 1, infinity};
}

/* The range of a block's keys. NaNs are counted and left out. */
static sn_pq_key_range range_block(const sn_pq_leaf *leaf, const sn_pq_batch *block,
                                   int64_t *nan_count)
{
    const sn_pq_kernels *kernels = sn_pq_kernels_best();
    sn_pq_key_flips flips = flips_of(leaf);
    uint64_t gathered[BLOCK_VALUES];
    if (block->indices)
        sn_pq_batch_copy_values(leaf, block, gathered);
    sn_pq_key_range range = (leaf->value_bytes == 4 ? kernels->range32 : kernels->range64)(
        block->indices ? gathered : block->values, block->value_count, flips);
    sn_pq_key_range numbers = keys_of_numbers(leaf);
    if (range.min >= numbers.min && range.max <= numbers.max)
        return range;

    range = (sn_pq_key_range){INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < block->value_count; i++) {
        int64_t key = key_of(sn_pq_batch_value(leaf, block, i), flips);
        if (key < numbers.min || key > numbers.max)
            ++*nan_count;
        else
            range = sn_pq_key_range_with(range, key, key);
    }
    return range;
}

/* The value with this key, which is at or after `from`. */
static sn_slice find_key(const sn_pq_leaf *leaf, const sn_pq_batch *batch, size_t from, int64_t key)
{
    sn_pq_key_flips flips = flips_of(leaf);
    while (key_of(sn_pq_batch_value(leaf, batch, from), flips) != key)
        from++;
    return sn_pq_batch_value(leaf, batch, from);
}

static void bound_numbers(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_pq_stats *stats)
{
    sn_pq_batch rest = sn_pq_batch_of(batch->values, batch->value_count);
    rest.indices = batch->indices;
    rest.dictionary_count = batch->dictionary_count;
    sn_pq_key_range best = {INT64_MAX, INT64_MIN};
    size_t min_from = 0, max_from = 0;
    for (size_t at = 0; at < batch->value_count; at += BLOCK_VALUES) {
        sn_pq_batch block = sn_pq_batch_take(leaf, &rest, BLOCK_VALUES);
        sn_pq_key_range range = range_block(leaf, &block, &stats->nan_count);
        min_from = range.min < best.min ? at : min_from;
        max_from = range.max > best.max ? at : max_from;
        best = sn_pq_key_range_with(best, range.min, range.max);
    }
    if (best.min <= best.max)
        include(leaf, stats, find_key(leaf, batch, min_from, best.min),
                find_key(leaf, batch, max_from, best.max));
}

static void bound_booleans(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_pq_stats *stats)
{
    sn_slice first = sn_pq_batch_value(leaf, batch, 0);
    const uint8_t *other = memchr(first.data, !first.data[0], batch->value_count);
    include(leaf, stats, first, first);
    if (other)
        include(leaf, stats, sn_slice_of(other, 1), sn_slice_of(other, 1));
}

static void bound_values(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_pq_stats *stats)
{
    if (batch->value_count == 0)
        return;
    if (is_number(leaf))
        bound_numbers(leaf, batch, stats);
    else if (leaf->type == SN_PQ_BOOLEAN && !batch->indices)
        bound_booleans(leaf, batch, stats);
    else if (leaf->order == SN_PQ_SIGNED)
        bound_bytes(leaf, batch, compare_signed, stats);
    else
        bound_bytes(leaf, batch, compare_unsigned, stats);
}

/* Looks once at each dictionary value in use, so a NaN is counted only once. */
static void bound_distinct(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_pq_stats *stats)
{
    uint8_t in_use[MAX_MARKED_DICTIONARY];
    memset(in_use, 0, batch->dictionary_count);
    /* A few values usually cover a small dictionary. */
    const uint8_t *unused = in_use, *end = in_use + batch->dictionary_count;
    for (size_t i = 0; i < batch->value_count && unused;) {
#pragma GCC unroll 4
        for (size_t stop = SN_MIN(i + BLOCK_VALUES, batch->value_count); i < stop; i++)
            in_use[batch->indices[i]] = 1;
        unused = memchr(unused, 0, (size_t)(end - unused));
    }

    uint32_t indices[BLOCK_VALUES];
    for (size_t next = 0; next < batch->dictionary_count;) {
        sn_pq_batch block = {.values = batch->values,
                             .indices = indices,
                             .dictionary_count = batch->dictionary_count};
        for (; next < batch->dictionary_count && block.value_count < BLOCK_VALUES; next++) {
            indices[block.value_count] = (uint32_t)next;
            block.value_count += in_use[next];
        }
        bound_values(leaf, &block, stats);
    }
}

sn_pq_stats sn_pq_batch_stats(const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    sn_pq_stats stats = {.null_count = (int64_t)(batch->entry_count - batch->value_count)};
    if (leaf->order == SN_PQ_UNORDERED) {
        stats.nan_count = sn_pq_is_float(leaf) ? SN_PQ_UNKNOWN_COUNT : 0;
        return stats;
    }
    /* Marking costs about as much as ranging a number, but far less than comparing bytes. */
    size_t worth_marking = is_number(leaf) ? batch->value_count / 8 : batch->value_count * 4;
    bool by_distinct =
        batch->indices && batch->dictionary_count <= SN_MIN(worth_marking, MAX_MARKED_DICTIONARY);
    if (by_distinct)
        bound_distinct(leaf, batch, &stats);
    if (!by_distinct || stats.nan_count > 0) {
        stats.nan_count = 0;
        bound_values(leaf, batch, &stats);
    }
    stats.min_is_exact = stats.max_is_exact = stats.has_bounds;
    return stats;
}

static bool has_nothing_to_bound(const sn_pq_stats *stats, int64_t entry_count)
{
    return SN_MAX(stats->null_count, 0) >= entry_count - SN_MAX(stats->nan_count, 0);
}

bool sn_pq_stats_complete(const sn_pq_leaf *leaf, const sn_pq_stats *stats, int64_t entry_count)
{
    if (stats->null_count == entry_count)
        return true;
    return stats->null_count >= 0 && stats->nan_count >= 0 &&
           (stats->has_bounds || leaf->order == SN_PQ_UNORDERED ||
            has_nothing_to_bound(stats, entry_count));
}

void sn_pq_stats_sum_init(sn_pq_stats_sum *sum, sn_budget *budget)
{
    *sum = (sn_pq_stats_sum){.min.budget = budget, .max.budget = budget};
}

void sn_pq_stats_sum_reset(sn_pq_stats_sum *sum)
{
    sum->stats = (sn_pq_stats){0};
    sum->lost_bounds = false;
}

void sn_pq_stats_sum_clear(sn_pq_stats_sum *sum)
{
    sn_buffer_clear(&sum->min);
    sn_buffer_clear(&sum->max);
    sn_pq_stats_sum_reset(sum);
}

static int64_t add_counts(int64_t a, int64_t b)
{
    int64_t total;
    return a < 0 || b < 0 || __builtin_add_overflow(a, b, &total) ? SN_PQ_UNKNOWN_COUNT : total;
}

/* `gain` is positive if `candidate` lies outside the bound, and 0 if it is the same. */
static sn_status move_bound(int gain, sn_slice candidate, bool candidate_is_exact, sn_buffer *store,
                            sn_slice *bound, bool *is_exact, sn_error *err)
{
    if (gain == 0)
        *is_exact |= candidate_is_exact;
    if (gain <= 0)
        return SN_OK;
    store->size = 0;
    SN_TRY(sn_buffer_append(store, candidate.data, candidate.size, err));
    *bound = sn_buffer_slice(store);
    *is_exact = candidate_is_exact;
    return SN_OK;
}

sn_status sn_pq_stats_sum_add(sn_pq_stats_sum *sum, const sn_pq_leaf *leaf,
                              const sn_pq_stats *stats, int64_t entry_count, sn_error *err)
{
    sn_pq_stats *total = &sum->stats;
    total->null_count = add_counts(total->null_count, stats->null_count);
    if (stats->null_count != entry_count)
        total->nan_count = add_counts(total->nan_count, stats->nan_count);
    if (sum->lost_bounds || has_nothing_to_bound(stats, entry_count))
        return SN_OK;
    if (!stats->has_bounds || SN_MAX(stats->min.size, stats->max.size) > SN_PQ_MAX_SUMMED_BYTES) {
        *total = (sn_pq_stats){.null_count = total->null_count, .nan_count = total->nan_count};
        sum->lost_bounds = true;
        return SN_OK;
    }
    int lower = total->has_bounds ? sn_pq_compare(leaf, total->min, stats->min) : 1;
    int higher = total->has_bounds ? sn_pq_compare(leaf, stats->max, total->max) : 1;
    SN_TRY(move_bound(lower, stats->min, stats->min_is_exact, &sum->min, &total->min,
                      &total->min_is_exact, err));
    SN_TRY(move_bound(higher, stats->max, stats->max_is_exact, &sum->max, &total->max,
                      &total->max_is_exact, err));
    total->has_bounds = true;
    return SN_OK;
}
