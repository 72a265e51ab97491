#include "iceberg/column_metrics.h"

#define MAX_CODE_POINT 0x10ffff
#define FIRST_SURROGATE 0xd800
#define AFTER_SURROGATES 0xe000
#define MAX_UTF8_BYTES 4

sn_slice sn_truncate_lower_bound(const sn_type *type, sn_slice value, size_t length)
{
    if (type->kind == SN_TYPE_STRING)
        return sn_truncate_string(value, length);
    return sn_slice_of(value.data, SN_MIN(value.size, length));
}

static size_t encode_utf8(uint32_t code_point, uint8_t *out)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1u + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        out[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    out[0] = (uint8_t)(leads[size] | code_point);
    return size;
}

/* Raises the last code point that can be raised, and drops the rest. Returns the size, or 0. */
static size_t raise_string(uint8_t *text, size_t size)
{
    while (size > 0) {
        size_t start = size - 1;
        while (start > 0 && (text[start] & 0xc0) == 0x80)
            start--;
        uint32_t last;
        if (sn_utf8_decode(sn_slice_of(text + start, size - start), &last) && last < MAX_CODE_POINT)
            return start + encode_utf8(last + 1 == FIRST_SURROGATE ? AFTER_SURROGATES : last + 1,
                                       text + start);
        size = start;
    }
    return 0;
}

static size_t raise_binary(uint8_t *bytes, size_t size)
{
    while (size > 0 && bytes[size - 1] == 0xff)
        size--;
    if (size > 0)
        bytes[size - 1]++;
    return size;
}

sn_slice sn_truncate_upper_bound(sn_arena *arena, const sn_type *type, sn_slice value,
                                 size_t length)
{
    sn_slice prefix = sn_truncate_lower_bound(type, value, length);
    if (prefix.size == value.size)
        return sn_arena_copy(arena, value);
    uint8_t *bound = SN_ARENA_NEW(arena, uint8_t, prefix.size + MAX_UTF8_BYTES);
    memcpy(bound, prefix.data, prefix.size);
    size_t size = type->kind == SN_TYPE_STRING ? raise_string(bound, prefix.size)
                                               : raise_binary(bound, prefix.size);
    return sn_slice_of(size ? bound : NULL, size);
}

static bool is_utf8(sn_slice text)
{
    for (size_t at = 0, length; at < text.size; at += length) {
        uint32_t code_point;
        length = sn_utf8_decode(sn_slice_of(text.data + at, text.size - at), &code_point);
        if (!length)
            return false;
    }
    return true;
}

static sn_slice make_bound(sn_arena *arena, const sn_type *type, sn_metrics_mode mode,
                           const sn_value *value, bool upper)
{
    if (value->kind == SN_VALUE_NULL || sn_value_is_nan(value))
        return (sn_slice){0};
    sn_value_scratch scratch;
    sn_slice bytes = sn_value_encode(type, value, &scratch);
    bool truncates = mode.level == SN_METRICS_TRUNCATE &&
                     (type->kind == SN_TYPE_STRING || type->kind == SN_TYPE_BINARY);
    size_t length = truncates ? (size_t)mode.length : SIZE_MAX;
    sn_slice bound = upper ? sn_truncate_upper_bound(arena, type, bytes, length)
                           : sn_arena_copy(arena, sn_truncate_lower_bound(type, bytes, length));
    /* Java throws on a string bound that it cannot decode, which would fail every scan. */
    return type->kind == SN_TYPE_STRING && !is_utf8(bound) ? (sn_slice){0} : bound;
}

bool sn_column_metrics_make(sn_arena *arena, const sn_field *field, sn_metrics_mode mode,
                            const sn_column_facts *facts, sn_column_metrics *out)
{
    *out = (sn_column_metrics){.field_id = field->id};
    if (mode.level == SN_METRICS_NONE)
        return false;
    out->size_bytes = sn_some(facts->size_bytes);
    if (field->repeated)
        return true;
    out->value_count = sn_some(facts->value_count);
    out->null_count = facts->null_count;
    if (sn_value_kind_of(&field->type) == SN_VALUE_REAL)
        out->nan_count = facts->nan_count;

    /* Spatial and variant bounds have forms of their own, which are not minimum and maximum. */
    if (mode.level >= SN_METRICS_TRUNCATE && field->type.kind < SN_TYPE_GEOMETRY) {
        out->lower_bound = make_bound(arena, &field->type, mode, &facts->min, false);
        out->upper_bound = make_bound(arena, &field->type, mode, &facts->max, true);
    }
    return true;
}
