/* codec/roaring.h: a compressed set of row positions, and Roaring's portable serialisation. */
#ifndef SN_CODEC_ROARING_H
#define SN_CODEC_ROARING_H

#include "base/buffer.h"

/* Positions are below this. */
#define SN_ROARING_LIMIT ((uint64_t)INT64_MAX)

/*
 * Initialise as `{.budget = budget}`. Several threads may query while none changes the set. Every
 * query accepts NULL as the empty set. After a failed change the set is valid, and holds part of
 * what was to be added.
 */
typedef struct sn_roaring {
    sn_budget *budget;
    struct sn_roaring_block *blocks; /* Sorted; none is empty. */
    size_t block_count;
    size_t block_capacity;
} sn_roaring;

/* Frees the memory. The set stays usable, with the same budget. */
void sn_roaring_clear(sn_roaring *set);

/* Any order works; ascending is fastest. SN_CORRUPT at or above SN_ROARING_LIMIT. */
SN_MUST_USE sn_status sn_roaring_add(sn_roaring *set, uint64_t position, sn_error *err);

/* Adds [begin, end). */
SN_MUST_USE sn_status sn_roaring_add_range(sn_roaring *set, uint64_t begin, uint64_t end,
                                           sn_error *err);

/* Adds every member of `other`, which may be NULL. */
SN_MUST_USE sn_status sn_roaring_union(sn_roaring *set, const sn_roaring *other, sn_error *err);

bool sn_roaring_contains(const sn_roaring *set, uint64_t position);
uint64_t sn_roaring_cardinality(const sn_roaring *set);

/* How many members lie in [begin, end). */
uint64_t sn_roaring_count_range(const sn_roaring *set, uint64_t begin, uint64_t end);

/* How many members are below `position`, so a row that stays moves to `position - rank`. */
static inline uint64_t sn_roaring_rank(const sn_roaring *set, uint64_t position)
{
    return sn_roaring_count_range(set, 0, position);
}

/* One more than the largest member, or 0 for the empty set. */
uint64_t sn_roaring_end(const sn_roaring *set);

/*
 * Fills `(count + 63) / 64` words: bit `i % 64` of word `i / 64` says whether `begin + i` is a
 * member, and the bits past `count` are 0. Returns how many are set.
 */
size_t sn_roaring_to_mask(const sn_roaring *set, uint64_t begin, size_t count, uint64_t *words);

/*
 * Iterates. Writes the first members at or above `from`, ascending, and returns how many: fewer
 * than `capacity` only at the end. Go on from the last one plus 1.
 */
size_t sn_roaring_extract(const sn_roaring *set, uint64_t from, uint64_t *positions,
                          size_t capacity);

/*
 * The portable 64-bit format of https://github.com/RoaringBitmap/RoaringFormatSpec. Writing appends
 * the smallest form of each container. Reading adds to `set`, leaves the cursor after the bitmap,
 * and gives SN_CORRUPT for any inconsistency.
 */
SN_MUST_USE sn_status sn_roaring_write64(const sn_roaring *set, sn_buffer *out, sn_error *err);
SN_MUST_USE sn_status sn_roaring_read64(sn_roaring *set, sn_cursor *in, sn_error *err);

#endif
