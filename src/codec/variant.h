/* codec/variant.h: the pieces of parquet-format's VariantEncoding.md needed to build values. */
#ifndef SN_CODEC_VARIANT_H
#define SN_CODEC_VARIANT_H

#include "base/buffer.h"

/* The numbers of the format. */
typedef enum sn_variant_type {
    SN_VARIANT_NULL,
    SN_VARIANT_TRUE,
    SN_VARIANT_FALSE,
    SN_VARIANT_INT8,
    SN_VARIANT_INT16,
    SN_VARIANT_INT32,
    SN_VARIANT_INT64,
    SN_VARIANT_DOUBLE,
    SN_VARIANT_DECIMAL4,
    SN_VARIANT_DECIMAL8,
    SN_VARIANT_DECIMAL16,
    SN_VARIANT_DATE,
    SN_VARIANT_TIMESTAMPTZ,
    SN_VARIANT_TIMESTAMP,
    SN_VARIANT_FLOAT,
    SN_VARIANT_BINARY,
    SN_VARIANT_STRING,
    SN_VARIANT_TIME,
    SN_VARIANT_TIMESTAMPTZ_NS,
    SN_VARIANT_TIMESTAMP_NS,
    SN_VARIANT_UUID,
} sn_variant_type;

/* Unsigned little-endian numbers of 1 to 4 bytes each. */
typedef struct sn_variant_numbers {
    const uint8_t *data;
    size_t width_bytes;
} sn_variant_numbers;

size_t sn_variant_number(sn_variant_numbers numbers, size_t index);

/* The dictionary of field names. It borrows from the bytes it was read from. */
typedef struct sn_variant_metadata {
    size_t count;
    sn_variant_numbers offsets;
    sn_slice names;
} sn_variant_metadata;

SN_MUST_USE sn_status sn_variant_metadata_read(sn_slice bytes, sn_variant_metadata *out,
                                               sn_error *err);

/* `id` is below the count. */
sn_slice sn_variant_name(const sn_variant_metadata *metadata, size_t id);

/* An object. Ids are checked against the metadata, and offsets against `values`. */
typedef struct sn_variant_object {
    size_t count;
    sn_variant_numbers ids;
    sn_variant_numbers offsets;
    sn_slice values;
} sn_variant_object;

SN_MUST_USE sn_status sn_variant_object_read(const sn_variant_metadata *metadata, sn_slice bytes,
                                             sn_variant_object *out, sn_error *err);

/* `payload` is as the format stores it, less the length of a string or binary. */
SN_MUST_USE sn_status sn_variant_append(sn_buffer *out, sn_variant_type type, sn_slice payload,
                                        sn_error *err);

/* A field or element whose value has been appended. */
typedef struct sn_variant_member {
    size_t offset; /* In the buffer. */
    size_t id;     /* Fields only. */
    sn_slice name; /* Fields only. */
} sn_variant_member;

/*
 * Each turns the values from `start` to the end of `out` into one, by putting a header before them.
 * Fields are sorted in place; SN_CORRUPT if two have the same name.
 */
SN_MUST_USE sn_status sn_variant_wrap_object(sn_buffer *out, size_t start,
                                             sn_variant_member *fields, size_t count,
                                             sn_error *err);
SN_MUST_USE sn_status sn_variant_wrap_array(sn_buffer *out, size_t start,
                                            const sn_variant_member *elements, size_t count,
                                            sn_error *err);

#endif
