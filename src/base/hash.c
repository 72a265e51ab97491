#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t sn_hash(sn_slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

uint64_t sn_xxh64(sn_slice bytes)
{
    return XXH64(bytes.data, bytes.size, 0);
}
