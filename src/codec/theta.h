/*
 * codec/theta.h: Theta sketches, which count distinct values, as Apache DataSketches stores them.
 *
 * A sketch is the smallest SN_THETA_ENTRIES hashes of the values. It does not depend on their
 * order, so adding to a stored sketch gives the same bytes as starting afresh.
 */
#ifndef SN_CODEC_THETA_H
#define SN_CODEC_THETA_H

#include "base/buffer.h"

/* The library's defaults, which Iceberg prescribes. */
#define SN_THETA_ENTRIES 4096
#define SN_THETA_SEED 9001

/* The threshold of a sketch that has dropped nothing. */
#define SN_THETA_MAX ((uint64_t)INT64_MAX)

/* One thread at a time. */
typedef struct sn_theta {
    uint64_t threshold; /* Hashes at or above it make no difference. It never rises. */

    /* Private. */
    size_t count;
    sn_buffer slots;
} sn_theta;

/* Takes 64 KiB. Clear the sketch even after a failure. */
SN_MUST_USE sn_status sn_theta_init(sn_theta *sketch, sn_budget *budget, sn_error *err);
void sn_theta_clear(sn_theta *sketch);

/*
 * Writes those hashes of `count` values that are below `threshold`, and returns how many. `out` has
 * room for `count`. As in the library, an empty value has no hash.
 */
size_t sn_theta_hash_slices(const sn_slice *values, size_t count, uint64_t threshold,
                            uint64_t *out);

/* The same for values of one size, side by side. */
size_t sn_theta_hash_fixed(const void *values, size_t value_bytes, size_t count, uint64_t threshold,
                           uint64_t *out);

void sn_theta_add(sn_theta *sketch, const uint64_t *hashes, size_t count);

/* With its fraction cut off. `*is_exact` says that no hash was dropped; it may be NULL. */
int64_t sn_theta_estimate(sn_theta *sketch, bool *is_exact);

/* Replaces the contents of `out` with the compact, ordered form. */
SN_MUST_USE sn_status sn_theta_write(sn_theta *sketch, sn_buffer *out, sn_error *err);

/*
 * Adds a compact, ordered sketch of serial version 3, or fails and adds nothing. SN_UNSUPPORTED for
 * another form or seed.
 */
SN_MUST_USE sn_status sn_theta_merge(sn_theta *sketch, sn_slice stored, sn_error *err);

#endif
