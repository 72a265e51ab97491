/* rewrite/conversion.h: between a file's physical values, the layout's, and sn_value. */
#ifndef SN_REWRITE_CONVERSION_H
#define SN_REWRITE_CONVERSION_H

#include "iceberg/value.h"
#include "parquet/batch.h"

typedef enum sn_conversion_kind {
    SN_CONVERT_NOTHING,
    SN_CONVERT_INTEGER, /* Also decimals, dates, times and timestamps, in any physical form. */
    SN_CONVERT_FLOAT,
    SN_CONVERT_FIXED_TO_BYTES,
    SN_CONVERT_BYTES_TO_FIXED,
} sn_conversion_kind;

typedef struct sn_conversion {
    sn_conversion_kind kind;
    /* For integers: the result is `floor(value * multiplier / divisor)`. */
    bool is_unsigned;
    int64_t multiplier;
    int64_t divisor;
} sn_conversion;

/* `to` is a layout's node for `type`. SN_UNSUPPORTED if `from` cannot be read as that type. */
SN_MUST_USE sn_status sn_conversion_plan(const sn_pq_node *from, const sn_type *type,
                                         const sn_pq_node *to, sn_conversion *out, sn_error *err);

/*
 * Replaces the contents of `out` with `count` converted values, which may borrow from `values`.
 * SN_UNSUPPORTED if one does not fit.
 */
SN_MUST_USE sn_status sn_conversion_apply(const sn_conversion *conversion, const sn_pq_leaf *from,
                                          const sn_pq_leaf *to, const void *values, size_t count,
                                          sn_buffer *out, sn_error *err);

/* The same for one non-null value, which the result may borrow from. */
SN_MUST_USE sn_status sn_conversion_store(const sn_value *value, const sn_pq_leaf *to,
                                          sn_buffer *out, sn_error *err);

/* Reads a value or a bound of a layout's leaf, which stores `type`. `*out` borrows from it. */
SN_MUST_USE sn_status sn_leaf_value(const sn_pq_leaf *leaf, const sn_type *type, sn_slice stored,
                                    sn_value *out, sn_error *err);

/* Reads big-endian two's complement. False if it is empty or needs more than 128 bits. */
bool sn_decimal_from_bytes(sn_slice bytes, sn_int128 *out);

#endif
