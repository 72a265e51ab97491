#include "iceberg/transform.h"

#include "base/clock.h"

#include <strings.h>

#define EPOCH_YEAR 1970
#define MICROS_PER_SECOND 1000000

static bool parse_parameter(const char *text, const char *prefix, int32_t *out)
{
    size_t length = strlen(prefix);
    if (strncasecmp(text, prefix, length) != 0)
        return false;
    char *end;
    long long value = strtoll(text + length, &end, 10);
    if (strcmp(end, "]") != 0 || value <= 0 || value > INT32_MAX)
        return false;
    *out = (int32_t)value;
    return true;
}

sn_transform sn_transform_parse(const char *text)
{
    static const char *const names[SN_TRANSFORM_UNKNOWN] = {
        [SN_TRANSFORM_IDENTITY] = "identity", [SN_TRANSFORM_YEAR] = "year",
        [SN_TRANSFORM_MONTH] = "month",       [SN_TRANSFORM_DAY] = "day",
        [SN_TRANSFORM_HOUR] = "hour",         [SN_TRANSFORM_VOID] = "void",
    };
    sn_transform transform = {.kind = SN_TRANSFORM_UNKNOWN, .text = text};
    for (sn_transform_kind kind = 0; kind < SN_TRANSFORM_UNKNOWN; kind++) {
        if (names[kind] && strcasecmp(text, names[kind]) == 0)
            transform.kind = kind;
    }
    if (parse_parameter(text, "bucket[", &transform.parameter))
        transform.kind = SN_TRANSFORM_BUCKET;
    else if (parse_parameter(text, "truncate[", &transform.parameter))
        transform.kind = SN_TRANSFORM_TRUNCATE;
    return transform;
}

bool sn_transform_accepts(const sn_transform *transform, const sn_type *source)
{
    sn_type_kind kind = source->kind;
    bool is_timestamp = kind != SN_TYPE_TIME && sn_type_ticks_per_second(source);
    bool is_comparable =
        sn_type_is_primitive(source) && kind != SN_TYPE_GEOMETRY && kind != SN_TYPE_GEOGRAPHY;
    switch (transform->kind) {
    case SN_TRANSFORM_IDENTITY:
        return is_comparable;
    case SN_TRANSFORM_BUCKET:
        return is_comparable && kind != SN_TYPE_UNKNOWN && kind != SN_TYPE_BOOLEAN &&
               sn_value_kind_of(source) != SN_VALUE_REAL;
    case SN_TRANSFORM_TRUNCATE:
        return kind == SN_TYPE_INT || kind == SN_TYPE_LONG || kind == SN_TYPE_DECIMAL ||
               kind == SN_TYPE_STRING || kind == SN_TYPE_BINARY;
    case SN_TRANSFORM_YEAR:
    case SN_TRANSFORM_MONTH:
    case SN_TRANSFORM_DAY:
        return is_timestamp || kind == SN_TYPE_DATE;
    case SN_TRANSFORM_HOUR:
        return is_timestamp;
    default:
        return transform->kind == SN_TRANSFORM_VOID;
    }
}

sn_type sn_transform_result_type(const sn_transform *transform, const sn_type *source)
{
    switch (transform->kind) {
    case SN_TRANSFORM_IDENTITY:
    case SN_TRANSFORM_TRUNCATE:
    case SN_TRANSFORM_VOID:
        return source && sn_type_is_primitive(source) ? *source : (sn_type){0};
    case SN_TRANSFORM_DAY:
        return (sn_type){.kind = SN_TYPE_DATE};
    case SN_TRANSFORM_UNKNOWN:
        return (sn_type){0};
    default:
        return (sn_type){.kind = SN_TYPE_INT};
    }
}

bool sn_transform_preserves_order(const sn_transform *transform)
{
    return transform->kind != SN_TRANSFORM_BUCKET && transform->kind != SN_TRANSFORM_VOID &&
           transform->kind != SN_TRANSFORM_UNKNOWN;
}

static uint32_t rotate_left(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t scramble(uint32_t word)
{
    return rotate_left(word * 0xcc9e2d51u, 15) * 0x1b873593u;
}

uint32_t sn_murmur3_32(sn_slice bytes)
{
    uint32_t hash = 0;
    size_t at = 0;
    for (; at + 4 <= bytes.size; at += 4)
        hash = rotate_left(hash ^ scramble(sn_load_u32(bytes.data + at)), 13) * 5 + 0xe6546b64u;
    uint32_t tail = 0;
    for (size_t i = bytes.size; i > at; i--)
        tail = tail << 8 | bytes.data[i - 1];
    hash ^= scramble(tail) ^ (uint32_t)bytes.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return hash ^ hash >> 16;
}

int32_t sn_bucket_hash(const sn_type *type, const sn_value *value)
{
    sn_value_scratch scratch;
    if (value->kind != SN_VALUE_INTEGER)
        return (int32_t)sn_murmur3_32(sn_value_encode(type, value, &scratch));

    /* Every integer hashes as a long, and every timestamp as microseconds. */
    int64_t ticks_per_micro = SN_MAX(sn_type_ticks_per_second(type) / MICROS_PER_SECOND, 1);
    int64_t integer = sn_floor_div(value->integer, ticks_per_micro);
    return (int32_t)sn_murmur3_32(sn_slice_of(&integer, sizeof integer));
}

sn_slice sn_truncate_string(sn_slice text, size_t count)
{
    for (size_t at = 0; at < text.size; at++) {
        if ((text.data[at] & 0xc0) != 0x80 && count-- == 0)
            return sn_slice_of(text.data, at);
    }
    return text;
}

static sn_value truncate_value(const sn_type *type, const sn_value *value, int32_t width)
{
    if (type->kind == SN_TYPE_STRING)
        return sn_value_bytes(sn_truncate_string(value->bytes, (size_t)width));
    if (type->kind == SN_TYPE_BINARY)
        return sn_value_bytes(
            sn_slice_of(value->bytes.data, SN_MIN(value->bytes.size, (size_t)width)));
    if (type->kind == SN_TYPE_DECIMAL)
        return sn_value_decimal(value->decimal - (value->decimal % width + width) % width);

    /* Near the type's minimum this wraps around, as it does in Java. */
    uint64_t low = (uint64_t)value->integer - (uint64_t)((value->integer % width + width) % width);
    return sn_value_integer(type->kind == SN_TYPE_INT ? (int32_t)low : (int64_t)low);
}

static int64_t time_ordinal(sn_transform_kind unit, const sn_type *type, int64_t value)
{
    int64_t ticks_per_second = sn_type_ticks_per_second(type);
    if (unit == SN_TRANSFORM_HOUR)
        return (int32_t)sn_floor_div(value, ticks_per_second * 3600);
    int64_t days =
        ticks_per_second ? sn_floor_div(value, ticks_per_second * SN_SECONDS_PER_DAY) : value;
    if (unit == SN_TRANSFORM_DAY)
        return days;
    sn_date date = sn_date_from_days(days);
    int64_t years = date.year - EPOCH_YEAR;
    return unit == SN_TRANSFORM_YEAR ? years : years * 12 + date.month - 1;
}

sn_value sn_transform_apply(const sn_transform *transform, const sn_type *source,
                            const sn_value *value)
{
    if (value->kind == SN_VALUE_NULL || transform->kind == SN_TRANSFORM_VOID)
        return (sn_value){0};
    switch (transform->kind) {
    case SN_TRANSFORM_IDENTITY:
        return *value;
    case SN_TRANSFORM_BUCKET:
        return sn_value_integer((sn_bucket_hash(source, value) & INT32_MAX) % transform->parameter);
    case SN_TRANSFORM_TRUNCATE:
        return truncate_value(source, value, transform->parameter);
    default:
        SN_ASSERT(transform->kind != SN_TRANSFORM_UNKNOWN);
        return sn_value_integer(time_ordinal(transform->kind, source, value->integer));
    }
}
