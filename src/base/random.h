/* base/random.h: randomness from the kernel, and a seeded generator. */
#ifndef SN_BASE_RANDOM_H
#define SN_BASE_RANDOM_H

#include "base/hash.h"

void sn_random_bytes(void *out, size_t size_bytes);
uint64_t sn_random_u64(void);

typedef struct sn_uuid {
    char text[37];
} sn_uuid;

sn_uuid sn_uuid_format(const uint8_t bytes[16]);
sn_uuid sn_uuid_random(void);

/* Repeatable, and not for secrets. Any `state` is a valid seed. */
typedef struct sn_rng {
    uint64_t state;
} sn_rng;

static inline uint64_t sn_rng_next(sn_rng *rng)
{
    return sn_hash_mix(rng->state += 0x9e3779b97f4a7c15u);
}

#endif
