/* iceberg/profile.h: what the rows of one column come to, and its form as a Puffin blob. */
#ifndef SN_ICEBERG_PROFILE_H
#define SN_ICEBERG_PROFILE_H

#include "codec/theta.h"
#include "iceberg/statistics_file.h"

/* Of a longer string or binary, a range keeps only the start. */
#define SN_PROFILE_BOUND_BYTES 64

/* A binary single value. One byte more than the limit shows that it was cut. */
typedef struct sn_profile_bound {
    uint8_t bytes[SN_PROFILE_BOUND_BYTES + 1];
    size_t size;
} sn_profile_bound;

/* One thread at a time. */
typedef struct sn_profile {
    const sn_field *field;
    sn_theta sketch;
    int64_t row_count;
    int64_t null_count;
    bool has_range; /* Over values that are neither null nor NaN. */
    sn_profile_bound min;
    sn_profile_bound max;
} sn_profile;

/* Clear the profile even after a failure. */
SN_MUST_USE sn_status sn_profile_init(sn_profile *profile, const sn_field *field, sn_budget *budget,
                                      sn_error *err);
void sn_profile_clear(sn_profile *profile);

/* Widens the range to take in a value that is neither null nor NaN. */
void sn_profile_widen(sn_profile *profile, const sn_value *value);

/* `bound` is the profile's `min` or `max`, which the result borrows from. */
sn_value sn_profile_bound_value(const sn_profile *profile, const sn_profile_bound *bound);

/* Adds the profile to a statistics file, as the sketch of its column in `snapshot`. */
SN_MUST_USE sn_status sn_profile_store(sn_profile *profile, const sn_snapshot *snapshot,
                                       sn_statistics_writer *writer, sn_error *err);

/*
 * Fills an empty profile from a sketch of its column, or fails and leaves it empty. SN_NOT_FOUND if
 * the sketch is not ours, or is from before the column's type changed.
 */
SN_MUST_USE sn_status sn_profile_load(sn_profile *profile, sn_input *input,
                                      const sn_puffin_blob *blob, sn_error *err);

#endif
