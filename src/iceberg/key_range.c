#include "iceberg/key_range.h"

#define SIGN_BIT ((uint64_t)1 << 63)

static const sn_key_point lowest = {0, 0};
static const sn_key_point highest = {UINT64_MAX, UINT64_MAX};

static bool is_below(sn_key_point a, sn_key_point b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

/*
 * Left out: dates, whose unit changes when they are promoted to timestamps; uuids, which writers
 * have ordered in two ways; and floats, which cannot be keys.
 */
static bool has_stable_order(const sn_type *type)
{
    switch (type->kind) {
    case SN_TYPE_INT:
    case SN_TYPE_LONG:
    case SN_TYPE_DECIMAL:
    case SN_TYPE_TIME:
    case SN_TYPE_TIMESTAMP:
    case SN_TYPE_TIMESTAMPTZ:
    case SN_TYPE_TIMESTAMP_NS:
    case SN_TYPE_TIMESTAMPTZ_NS:
    case SN_TYPE_STRING:
    case SN_TYPE_FIXED:
    case SN_TYPE_BINARY:
        return true;
    default:
        return false;
    }
}

/* Keeps order, though distinct values may share a point. */
static bool to_point(const sn_type *type, sn_slice bound, sn_key_point *out)
{
    sn_value value;
    sn_error ignored;
    if (!bound.data || sn_value_decode(type, bound, &value, &ignored) != SN_OK)
        return false;
    if (value.kind == SN_VALUE_BYTES) {
        uint8_t prefix[16] = {0};
        memcpy(prefix, bound.data, SN_MIN(bound.size, sizeof prefix));
        out->high = __builtin_bswap64(sn_load_u64(prefix));
        out->low = __builtin_bswap64(sn_load_u64(prefix + 8));
    } else {
        sn_int128 number = value.kind == SN_VALUE_DECIMAL ? value.decimal : value.integer;
        out->high = (uint64_t)(number >> 64) ^ SIGN_BIT;
        out->low = (uint64_t)number;
    }
    return true;
}

sn_key_range sn_key_range_all(int32_t field_id)
{
    return (sn_key_range){field_id, true, lowest, highest};
}

sn_key_range sn_key_range_of(const sn_field *field, const sn_data_file *file)
{
    sn_key_range range = sn_key_range_all(field->id);
    const sn_column_metrics *column = sn_data_file_column(file, field->id);
    if (!column)
        return range;

    /* Some writers do not count the nulls that a null parent struct implies. */
    if (column->null_count.present && !field->parent) {
        range.has_null = column->null_count.value != 0;
        if (column->null_count.value == file->record_count)
            return (sn_key_range){field->id, true, highest, lowest};
    }
    sn_key_point lower, upper;
    if (has_stable_order(&field->type) && to_point(&field->type, column->lower_bound, &lower) &&
        to_point(&field->type, column->upper_bound, &upper) && !is_below(upper, lower)) {
        range.lower = lower;
        range.upper = upper;
    }
    return range;
}

bool sn_key_range_overlaps(const sn_key_range *a, const sn_key_range *b)
{
    if (a->has_null && b->has_null)
        return true;
    sn_key_point lower = is_below(a->lower, b->lower) ? b->lower : a->lower;
    sn_key_point upper = is_below(a->upper, b->upper) ? a->upper : b->upper;
    return !is_below(upper, lower);
}

void sn_key_range_widen(sn_key_range *range, const sn_key_range *other)
{
    range->has_null |= other->has_null;
    if (is_below(other->lower, range->lower))
        range->lower = other->lower;
    if (is_below(range->upper, other->upper))
        range->upper = other->upper;
}
