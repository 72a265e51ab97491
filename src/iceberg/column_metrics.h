/* iceberg/column_metrics.h: what a manifest may record of a column, with truncated bounds. */
#ifndef SN_ICEBERG_COLUMN_METRICS_H
#define SN_ICEBERG_COLUMN_METRICS_H

#include "iceberg/write_properties.h"

/* All that a writer knows about one primitive column of a finished file. */
typedef struct sn_column_facts {
    int64_t size_bytes;
    int64_t value_count; /* Nulls and NaNs included. */
    sn_optional null_count;
    sn_optional nan_count;
    sn_value min; /* Over values that are neither null nor NaN; null if none, or not known. */
    sn_value max;
} sn_column_facts;

/*
 * Keeps of `facts` what `mode` allows: only the size inside lists and maps, and bounds cut to the
 * mode's length, with their bytes in `arena`. False if nothing at all is to be recorded.
 */
bool sn_column_metrics_make(sn_arena *arena, const sn_field *field, sn_metrics_mode mode,
                            const sn_column_facts *facts, sn_column_metrics *out);

/* A prefix of at most `length` code points (string) or bytes (binary). Borrows from `value`. */
sn_slice sn_truncate_lower_bound(const sn_type *type, sn_slice value, size_t length);

/* A value that short which is not below `value`, in `arena`. `data` is NULL if there is none. */
sn_slice sn_truncate_upper_bound(sn_arena *arena, const sn_type *type, sn_slice value,
                                 size_t length);

#endif
