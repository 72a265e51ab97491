/* iceberg/value.h: single values of primitive types, such as bounds and partition values. */
#ifndef SN_ICEBERG_VALUE_H
#define SN_ICEBERG_VALUE_H

#include "iceberg/schema.h"

#define SN_SECONDS_PER_DAY 86400

typedef __int128 sn_int128;

/* Types that promote to one another share a kind, so values compare across a promotion. */
typedef enum sn_value_kind {
    SN_VALUE_NULL,
    SN_VALUE_INTEGER, /* boolean (0 or 1), int, long, date, time, timestamps */
    SN_VALUE_REAL,    /* float, double */
    SN_VALUE_DECIMAL, /* The unscaled value. */
    SN_VALUE_BYTES,   /* string, uuid, fixed, binary; borrowed */
} sn_value_kind;

/* `{0}` is null. */
typedef struct sn_value {
    sn_value_kind kind;
    union {
        int64_t integer;
        double real;
        sn_int128 decimal;
        sn_slice bytes;
    };
} sn_value;

static inline sn_value sn_value_integer(int64_t integer)
{
    return (sn_value){.kind = SN_VALUE_INTEGER, .integer = integer};
}

static inline sn_value sn_value_real(double real)
{
    return (sn_value){.kind = SN_VALUE_REAL, .real = real};
}

static inline sn_value sn_value_decimal(sn_int128 unscaled)
{
    return (sn_value){.kind = SN_VALUE_DECIMAL, .decimal = unscaled};
}

static inline sn_value sn_value_bytes(sn_slice bytes)
{
    return (sn_value){.kind = SN_VALUE_BYTES, .bytes = bytes};
}

/* The kind of this type's non-null values; SN_VALUE_NULL for unknown and nested types. */
sn_value_kind sn_value_kind_of(const sn_type *type);

bool sn_value_is_nan(const sn_value *value);

/* A total order: null first, -0.0 before 0.0, every NaN equal and last, bytes unsigned. */
int sn_value_compare(const sn_value *a, const sn_value *b);

/* Bits that order, as unsigned integers, the way sn_value_compare orders reals. */
uint64_t sn_real_order_bits(double real);

/* The same value, with its bytes in `arena`. */
sn_value sn_value_copy(sn_arena *arena, const sn_value *value);

/*
 * Reads the binary single-value form. The stored length decides the width, so bounds written before
 * a promotion (int, float, date) come out in `type`. `*out` borrows from `bytes`.
 */
SN_MUST_USE sn_status sn_value_decode(const sn_type *type, sn_slice bytes, sn_value *out,
                                      sn_error *err);

typedef struct sn_value_scratch {
    uint8_t bytes[16];
} sn_value_scratch;

/* The binary form of a non-null value, at the type's width. Borrows from `scratch` or `value`. */
sn_slice sn_value_encode(const sn_type *type, const sn_value *value, sn_value_scratch *scratch);

/* Big-endian two's complement, as short as can be but at least `min_size_bytes` (up to 16). */
sn_slice sn_decimal_encode(sn_int128 unscaled, size_t min_size_bytes, sn_value_scratch *scratch);

/*
 * Reads text as people and the JSON form write it: "12.50", "2024-01-31", "2024-01-31 12:00:00",
 * "2024-01-31T12:00:00.5+01:00", a uuid, hex for binary. SN_INVALID if it is no exact value of
 * `type`. A timestamp with no offset is in UTC. Bytes go in `arena`.
 */
SN_MUST_USE sn_status sn_value_parse(sn_arena *arena, const sn_type *type, sn_slice text,
                                     sn_value *out, sn_error *err);

/* Appends the text that sn_value_parse reads, or "null". */
void sn_value_format(const sn_type *type, const sn_value *value, sn_text *out);

/* Reads the JSON single-value form of a primitive. NULL reads as null. Bytes go in `arena`. */
SN_MUST_USE sn_status sn_value_from_json(sn_arena *arena, const sn_type *type, const json_t *json,
                                         sn_value *out, sn_error *err);

/* A new reference. NaN and the infinities become strings. */
json_t *sn_value_to_json(const sn_type *type, const sn_value *value);

#endif
