/* base/hash.h: general-purpose hashes. */
#ifndef SN_BASE_HASH_H
#define SN_BASE_HASH_H

#include "base/slice.h"

/* For tables and checksums in memory. The value may change between releases, so never store it. */
uint64_t sn_hash(sn_slice bytes, uint64_t seed);

/* XXH64 with seed 0, which Parquet's bloom filters prescribe. */
uint64_t sn_xxh64(sn_slice bytes);

/* A bijection that spreads every bit over the word (the SplitMix64 finaliser). */
static inline uint64_t sn_hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9u;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebu;
    return value ^ (value >> 31);
}

#endif
