/* iceberg/transform.h: the functions that partition specs and sort orders apply to columns. */
#ifndef SN_ICEBERG_TRANSFORM_H
#define SN_ICEBERG_TRANSFORM_H

#include "iceberg/value.h"

typedef enum sn_transform_kind {
    SN_TRANSFORM_IDENTITY,
    SN_TRANSFORM_BUCKET,
    SN_TRANSFORM_TRUNCATE,
    SN_TRANSFORM_YEAR,
    SN_TRANSFORM_MONTH,
    SN_TRANSFORM_DAY,
    SN_TRANSFORM_HOUR,
    SN_TRANSFORM_VOID,
    SN_TRANSFORM_UNKNOWN, /* Its results can be carried, but not computed. */
} sn_transform_kind;

typedef struct sn_transform {
    sn_transform_kind kind;
    int32_t parameter; /* The number of buckets, or the width. */
    const char *text;  /* As the metadata spells it. */
} sn_transform;

/* Borrows `text`. Whatever is not understood is SN_TRANSFORM_UNKNOWN. */
sn_transform sn_transform_parse(const char *text);

/* Whether sn_transform_apply can compute it for this type. */
bool sn_transform_accepts(const sn_transform *transform, const sn_type *source);

/* `source` may be NULL. SN_TYPE_UNKNOWN if the type cannot be told. */
sn_type sn_transform_result_type(const sn_transform *transform, const sn_type *source);

/* Whether a <= b implies transform(a) <= transform(b). */
bool sn_transform_preserves_order(const sn_transform *transform);

/* The transform must accept `source`. Null gives null. The result borrows from `value`. */
sn_value sn_transform_apply(const sn_transform *transform, const sn_type *source,
                            const sn_value *value);

/* The spec's 32-bit hash of a non-null value, which bucketing reduces. */
int32_t sn_bucket_hash(const sn_type *type, const sn_value *value);

/* MurmurHash3, the 32-bit x86 variant with seed 0. */
uint32_t sn_murmur3_32(sn_slice bytes);

/* The first `count` code points of UTF-8 text. */
sn_slice sn_truncate_string(sn_slice text, size_t count);

#endif
