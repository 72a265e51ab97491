/*
 * iceberg/key_range.h: the values that a file may hold in a column that equality deletes match on,
 * in a form that compares without knowing the type. A range may be too wide, never too narrow.
 */
#ifndef SN_ICEBERG_KEY_RANGE_H
#define SN_ICEBERG_KEY_RANGE_H

#include "iceberg/data_file.h"

/* Ranges are kept for this many of a table's key columns. */
#define SN_MAX_KEY_RANGES 4

/* Ordered by `high`, then `low`. */
typedef struct sn_key_point {
    uint64_t high;
    uint64_t low;
} sn_key_point;

typedef struct sn_key_range {
    int32_t field_id;
    bool has_null;
    sn_key_point lower; /* Above `upper` if every value is null. */
    sn_key_point upper;
} sn_key_range;

/* Null and every value. */
sn_key_range sn_key_range_all(int32_t field_id);

/* What the file's decoded metrics promise about the column. */
sn_key_range sn_key_range_of(const sn_field *field, const sn_data_file *file);

/* Whether some value, or null, may be in both. */
bool sn_key_range_overlaps(const sn_key_range *a, const sn_key_range *b);

void sn_key_range_widen(sn_key_range *range, const sn_key_range *other);

#endif
