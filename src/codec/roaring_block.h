/* codec/roaring_block.h: how sn_roaring stores 65,536 neighbouring positions. Internal. */
#ifndef SN_CODEC_ROARING_BLOCK_H
#define SN_CODEC_ROARING_BLOCK_H

#include "codec/roaring.h"

#define SN_ROARING_BLOCK_SHIFT 16
#define SN_ROARING_BLOCK_BITS ((uint32_t)1 << SN_ROARING_BLOCK_SHIFT)
#define SN_ROARING_BLOCK_WORDS (SN_ROARING_BLOCK_BITS / 64)
#define SN_ROARING_BITSET_BYTES (SN_ROARING_BLOCK_BITS / 8)
#define SN_ROARING_ARRAY_MAX 4096

/* Up to SN_ROARING_ARRAY_MAX members are a sorted array, and more a bitset, as in the format. */
typedef struct sn_roaring_block {
    uint64_t key; /* position >> SN_ROARING_BLOCK_SHIFT */
    uint32_t count;
    uint32_t capacity_bytes;
    union {
        uint16_t *values;
        uint64_t *words;
    };
} sn_roaring_block;

static inline bool sn_roaring_block_is_bitset(const sn_roaring_block *block)
{
    return block->count > SN_ROARING_ARRAY_MAX;
}

/* Adds the members of `block`, which is not empty and stays the caller's. */
SN_MUST_USE sn_status sn_roaring_add_block(sn_roaring *set, const sn_roaring_block *block,
                                           sn_error *err);

/* The first run of members at or above `from`, as [*begin, *end). False if there is none. */
bool sn_roaring_block_next_run(const sn_roaring_block *block, uint32_t from, uint32_t *begin,
                               uint32_t *end);

#endif
