#include "rewrite/conversion.h"

#include <math.h>

#define NANOS_PER_SECOND ((int64_t)1000000000)
#define NANOS_PER_DAY (86400 * NANOS_PER_SECOND)
#define JULIAN_DAY_OF_1970 2440588
#define BLOCK_VALUES 256

typedef unsigned __int128 uint128;

static bool is_integer(const sn_pq_node *node)
{
    return node->type == SN_PQ_INT32 || node->type == SN_PQ_INT64;
}

static bool is_bytes(const sn_pq_node *node)
{
    return node->type == SN_PQ_BYTE_ARRAY || node->type == SN_PQ_FIXED;
}

static bool same_physical_type(const sn_pq_node *a, const sn_pq_node *b)
{
    return a->type == b->type && (a->type != SN_PQ_FIXED || a->type_length == b->type_length);
}

static bool is_plain_integer(const sn_pq_node *node)
{
    return is_integer(node) &&
           (node->logical.kind == SN_PQ_NO_LOGICAL || node->logical.kind == SN_PQ_INTEGER);
}

static void plan_integer(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    /* Narrower unsigned values are stored as what they are: small and not negative. */
    out->is_unsigned = from->logical.kind == SN_PQ_INTEGER && !from->logical.is_signed &&
                       from->logical.bit_width >= 32;
    if (out->is_unsigned || !same_physical_type(from, to))
        out->kind = SN_CONVERT_INTEGER;
}

static int64_t nanos_per_tick(const sn_pq_node *node)
{
    if (node->logical.kind == SN_PQ_DATE)
        return NANOS_PER_DAY;
    if (node->type == SN_PQ_INT96 || node->logical.unit == SN_PQ_NANOS)
        return 1;
    return node->logical.unit == SN_PQ_MICROS ? 1000 : 1000000;
}

static bool plan_temporal(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    if (is_plain_integer(from) && from->type == to->type) {
        plan_integer(from, to, out);
        return true;
    }
    bool is_timestamp = to->logical.kind == SN_PQ_TIMESTAMP;
    bool promoted = is_timestamp && !to->logical.is_utc && from->logical.kind == SN_PQ_DATE;
    if (from->type == SN_PQ_INT96
            ? !is_timestamp
            : !is_integer(from) || !(promoted || from->logical.kind == to->logical.kind))
        return false;
    int64_t before = nanos_per_tick(from), after = nanos_per_tick(to);
    out->multiplier = SN_MAX(before / after, 1);
    out->divisor = SN_MAX(after / before, 1);
    if (before != after || from->type != to->type)
        out->kind = SN_CONVERT_INTEGER;
    return true;
}

static bool plan_decimal(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    if (from->logical.kind != SN_PQ_DECIMAL || from->logical.scale != to->logical.scale ||
        !(is_integer(from) || is_bytes(from)))
        return false;
    if (!same_physical_type(from, to) || from->logical.precision > to->logical.precision)
        out->kind = SN_CONVERT_INTEGER;
    return true;
}

static bool plan_float(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    if (from->type == to->type)
        return true;
    out->kind = SN_CONVERT_FLOAT;
    return from->type == SN_PQ_FLOAT || (from->type == SN_PQ_FIXED && from->type_length == 2 &&
                                         from->logical.kind == SN_PQ_FLOAT16);
}

static bool plan_bytes(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    /* These are numbers, whose bytes and bounds would mean something else. */
    if (!is_bytes(from) || from->logical.kind == SN_PQ_DECIMAL ||
        from->logical.kind == SN_PQ_FLOAT16)
        return false;
    if (from->type == to->type)
        return same_physical_type(from, to);
    out->kind = from->type == SN_PQ_FIXED ? SN_CONVERT_FIXED_TO_BYTES : SN_CONVERT_BYTES_TO_FIXED;
    /* Readers disagree on whether a uuid read as a string is its bytes or its text. */
    return from->logical.kind != SN_PQ_UUID || to->logical.kind != SN_PQ_STRING;
}

static bool plan(const sn_pq_node *from, const sn_pq_node *to, sn_conversion *out)
{
    if (to->logical.kind == SN_PQ_DECIMAL)
        return plan_decimal(from, to, out);
    if (is_plain_integer(to)) {
        plan_integer(from, to, out);
        return is_plain_integer(from);
    }
    if (is_integer(to))
        return plan_temporal(from, to, out);
    if (is_bytes(to))
        return plan_bytes(from, to, out);
    if (to->type == SN_PQ_BOOLEAN)
        return from->type == SN_PQ_BOOLEAN;
    return plan_float(from, to, out);
}

/* Mentions the annotations that can rule a conversion out. */
static void describe_stored(const sn_pq_node *node, sn_text *out)
{
    static const char *const names[] = {[SN_PQ_DATE] = "DATE",
                                        [SN_PQ_TIME] = "TIME",
                                        [SN_PQ_TIMESTAMP] = "TIMESTAMP",
                                        [SN_PQ_UUID] = "UUID",
                                        [SN_PQ_FLOAT16] = "FLOAT16"};
    const sn_pq_logical *logical = &node->logical;
    sn_text_puts(out, sn_pq_type_name(node->type));
    if (node->type == SN_PQ_FIXED)
        sn_text_printf(out, "(%d)", node->type_length);
    if (logical->kind == SN_PQ_DECIMAL)
        sn_text_printf(out, " DECIMAL(%d, %d)", logical->precision, logical->scale);
    else if (logical->kind < SN_COUNT_OF(names) && names[logical->kind])
        sn_text_printf(out, " %s", names[logical->kind]);
}

sn_status sn_conversion_plan(const sn_pq_node *from, const sn_type *type, const sn_pq_node *to,
                             sn_conversion *out, sn_error *err)
{
    *out = (sn_conversion){.multiplier = 1, .divisor = 1};
    if (plan(from, to, out))
        return SN_OK;
    sn_text text = {0};
    describe_stored(from, &text);
    sn_text_puts(&text, ", which cannot be read as ");
    sn_type_format(type, &text);
    sn_error_set(err, "it is stored as %s", sn_text_str(&text));
    sn_text_clear(&text);
    return SN_UNSUPPORTED;
}

bool sn_decimal_from_bytes(sn_slice bytes, sn_int128 *out)
{
    if (bytes.size == 0)
        return false;
    sn_int128 value = bytes.data[0] & 0x80 ? -1 : 0;
    for (size_t i = 0; i < bytes.size; i++) {
        sn_int128 shifted = (sn_int128)((uint128)value << 8 | bytes.data[i]);
        if (shifted >> 8 != value)
            return false;
        value = shifted;
    }
    *out = value;
    return true;
}

/* Nanoseconds since 1970, which for distant dates need more than 64 bits. */
static sn_int128 int96_nanos(const uint8_t *stored)
{
    const sn_int128 wrap_nanos = ((sn_int128)1 << 64) * 1000;
    int32_t day = (int32_t)sn_load_u32(stored + sizeof(int64_t));
    sn_int128 julian = (sn_int128)day * NANOS_PER_DAY + (int64_t)sn_load_u64(stored);
    sn_int128 nanos = julian - (sn_int128)JULIAN_DAY_OF_1970 * NANOS_PER_DAY;
    /* Spark moves to the Julian epoch in 64-bit microseconds, so its last 6,700 years wrap round.
     */
    bool wrapped = nanos < -wrap_nanos / 2 && julian >= -wrap_nanos / 2;
    return wrapped ? nanos + wrap_nanos : nanos;
}

static bool load_integers(const sn_pq_leaf *from, bool is_unsigned, const void *values,
                          size_t count, sn_int128 *out)
{
    if (from->type == SN_PQ_INT32) {
        for (size_t i = 0; i < count; i++)
            out[i] = is_unsigned ? (int64_t)((const uint32_t *)values)[i]
                                 : (int64_t)((const int32_t *)values)[i];
    } else if (from->type == SN_PQ_INT64) {
        for (size_t i = 0; i < count; i++)
            out[i] = is_unsigned ? (sn_int128)((const uint64_t *)values)[i]
                                 : (sn_int128)((const int64_t *)values)[i];
    } else if (from->type == SN_PQ_INT96) {
        for (size_t i = 0; i < count; i++)
            out[i] = int96_nanos((const uint8_t *)values + i * from->value_bytes);
    } else {
        sn_pq_batch batch = sn_pq_batch_of(values, count);
        for (size_t i = 0; i < count; i++)
            if (!sn_decimal_from_bytes(sn_pq_batch_value(from, &batch, i), &out[i]))
                return false;
    }
    return true;
}

/* Only values of 64 bits or fewer are multiplied, so this cannot overflow. */
static void rescale(const sn_conversion *conversion, sn_int128 *values, size_t count)
{
    if (conversion->multiplier > 1)
        for (size_t i = 0; i < count; i++)
            values[i] *= conversion->multiplier;
    if (conversion->divisor > 1)
        for (size_t i = 0; i < count; i++)
            values[i] =
                (values[i] - (values[i] < 0 ? conversion->divisor - 1 : 0)) / conversion->divisor;
}

static bool all_fit(const sn_pq_leaf *to, const sn_int128 *values, size_t count)
{
    sn_int128 max = to->type == SN_PQ_INT32 ? INT32_MAX : INT64_MAX, min = -max - 1;
    if (to->node->logical.kind == SN_PQ_DECIMAL) {
        max = 0;
        for (int32_t digit = 0; digit < to->node->logical.precision; digit++)
            max = max * 10 + 9;
        min = -max;
    }
    bool fit = true;
    for (size_t i = 0; i < count; i++)
        fit &= values[i] >= min && values[i] <= max;
    return fit;
}

static bool store_integers(const sn_pq_leaf *to, const sn_int128 *values, size_t count, void *out)
{
    if (to->type == SN_PQ_INT32) {
        for (size_t i = 0; i < count; i++)
            ((int32_t *)out)[i] = (int32_t)values[i];
    } else if (to->type == SN_PQ_INT64) {
        for (size_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = (int64_t)values[i];
    } else {
        uint8_t *at = out;
        for (size_t i = 0; i < count; i++)
            for (size_t byte = to->value_bytes; byte-- > 0;)
                *at++ = (uint8_t)(values[i] >> 8 * byte);
    }
    return all_fit(to, values, count);
}

static bool convert_integers(const sn_conversion *conversion, const sn_pq_leaf *from,
                             const sn_pq_leaf *to, const uint8_t *values, size_t count,
                             uint8_t *out)
{
    sn_int128 block[BLOCK_VALUES];
    for (size_t at = 0; at < count; at += BLOCK_VALUES) {
        size_t size = SN_MIN(count - at, BLOCK_VALUES);
        if (!load_integers(from, conversion->is_unsigned, values + at * from->value_bytes, size,
                           block))
            return false;
        rescale(conversion, block, size);
        if (!store_integers(to, block, size, out + at * to->value_bytes))
            return false;
    }
    return true;
}

static float half_to_float(const uint8_t *stored)
{
    int exponent = stored[1] >> 2 & 0x1f, fraction = (stored[1] & 3) << 8 | stored[0];
    float magnitude = fraction ? NAN : INFINITY;
    if (exponent < 0x1f)
        magnitude =
            ldexpf((float)(exponent ? fraction | 0x400 : fraction), SN_MAX(exponent, 1) - 25);
    return stored[1] & 0x80 ? -magnitude : magnitude;
}

static void convert_floats(const sn_pq_leaf *from, const sn_pq_leaf *to, const void *values,
                           size_t count, void *out)
{
    if (from->type == SN_PQ_FLOAT) {
        for (size_t i = 0; i < count; i++)
            ((double *)out)[i] = ((const float *)values)[i];
    } else if (to->type == SN_PQ_FLOAT) {
        for (size_t i = 0; i < count; i++)
            ((float *)out)[i] = half_to_float((const uint8_t *)values + 2 * i);
    } else {
        for (size_t i = 0; i < count; i++)
            ((double *)out)[i] = half_to_float((const uint8_t *)values + 2 * i);
    }
}

static bool copy_to_fixed(const sn_pq_leaf *to, const sn_slice *values, size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i].size != to->value_bytes)
            return false;
        memcpy(out + i * to->value_bytes, values[i].data, to->value_bytes);
    }
    return true;
}

static sn_status check_fit(bool fit, sn_error *err)
{
    return fit ? SN_OK : sn_fail(err, SN_UNSUPPORTED, "a value does not fit the column's type");
}

sn_status sn_conversion_apply(const sn_conversion *conversion, const sn_pq_leaf *from,
                              const sn_pq_leaf *to, const void *values, size_t count,
                              sn_buffer *out, sn_error *err)
{
    SN_TRY(sn_buffer_resize(out, count, to->value_bytes, err));
    switch (conversion->kind) {
    case SN_CONVERT_INTEGER:
        return check_fit(convert_integers(conversion, from, to, values, count, out->data), err);
    case SN_CONVERT_BYTES_TO_FIXED:
        return check_fit(copy_to_fixed(to, values, count, out->data), err);
    case SN_CONVERT_FLOAT:
        convert_floats(from, to, values, count, out->data);
        break;
    case SN_CONVERT_FIXED_TO_BYTES:
        for (size_t i = 0; i < count; i++)
            ((sn_slice *)out->data)[i] =
                sn_slice_of((const uint8_t *)values + i * from->value_bytes, from->value_bytes);
        break;
    case SN_CONVERT_NOTHING:
        sn_abort(__FILE__, __LINE__, "there is nothing to convert");
    }
    return SN_OK;
}

sn_status sn_conversion_store(const sn_value *value, const sn_pq_leaf *to, sn_buffer *out,
                              sn_error *err)
{
    SN_TRY(sn_buffer_resize(out, 1, to->value_bytes, err));
    if (to->type == SN_PQ_BOOLEAN) {
        out->data[0] = value->integer != 0;
    } else if (to->type == SN_PQ_FLOAT) {
        *(float *)out->data = (float)value->real;
    } else if (to->type == SN_PQ_DOUBLE) {
        *(double *)out->data = value->real;
    } else if (to->type == SN_PQ_BYTE_ARRAY) {
        *(sn_slice *)out->data = value->bytes;
    } else if (value->kind == SN_VALUE_BYTES) {
        return check_fit(copy_to_fixed(to, &value->bytes, 1, out->data), err);
    } else {
        sn_int128 number = value->kind == SN_VALUE_DECIMAL ? value->decimal : value->integer;
        return check_fit(store_integers(to, &number, 1, out->data), err);
    }
    return SN_OK;
}

/* Parquet's plain form is Iceberg's single-value form, except for decimals kept in integers. */
sn_status sn_leaf_value(const sn_pq_leaf *leaf, const sn_type *type, sn_slice stored, sn_value *out,
                        sn_error *err)
{
    if (type->kind == SN_TYPE_DECIMAL && leaf->type == SN_PQ_INT32)
        *out = sn_value_decimal((int32_t)sn_load_u32(stored.data));
    else if (type->kind == SN_TYPE_DECIMAL && leaf->type == SN_PQ_INT64)
        *out = sn_value_decimal((int64_t)sn_load_u64(stored.data));
    else
        return sn_value_decode(type, stored, out, err);
    return SN_OK;
}
