#include "iceberg/value.h"

#include <math.h>

sn_value_kind sn_value_kind_of(const sn_type *type)
{
    switch (type->kind) {
    case SN_TYPE_FLOAT:
    case SN_TYPE_DOUBLE:
        return SN_VALUE_REAL;
    case SN_TYPE_DECIMAL:
        return SN_VALUE_DECIMAL;
    case SN_TYPE_STRING:
    case SN_TYPE_UUID:
    case SN_TYPE_FIXED:
    case SN_TYPE_BINARY:
    case SN_TYPE_GEOMETRY:
    case SN_TYPE_GEOGRAPHY:
        return SN_VALUE_BYTES;
    default:
        return type->kind != SN_TYPE_UNKNOWN && sn_type_is_primitive(type) ? SN_VALUE_INTEGER
                                                                           : SN_VALUE_NULL;
    }
}

bool sn_value_is_nan(const sn_value *value)
{
    return value->kind == SN_VALUE_REAL && isnan(value->real);
}

uint64_t sn_real_order_bits(double real)
{
    if (isnan(real))
        return UINT64_MAX;
    uint64_t bits = sn_load_u64(&real);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

int sn_value_compare(const sn_value *a, const sn_value *b)
{
    if (a->kind != b->kind)
        return SN_COMPARE(a->kind, b->kind);
    switch (a->kind) {
    case SN_VALUE_INTEGER:
        return SN_COMPARE(a->integer, b->integer);
    case SN_VALUE_REAL:
        return SN_COMPARE(sn_real_order_bits(a->real), sn_real_order_bits(b->real));
    case SN_VALUE_DECIMAL:
        return SN_COMPARE(a->decimal, b->decimal);
    case SN_VALUE_BYTES:
        return sn_slice_compare(a->bytes, b->bytes);
    default:
        return 0;
    }
}

sn_value sn_value_copy(sn_arena *arena, const sn_value *value)
{
    return value->kind == SN_VALUE_BYTES ? sn_value_bytes(sn_arena_copy(arena, value->bytes))
                                         : *value;
}

static size_t integer_size_bytes(const sn_type *type)
{
    if (type->kind == SN_TYPE_BOOLEAN)
        return 1;
    return type->kind == SN_TYPE_INT || type->kind == SN_TYPE_DATE ? 4 : 8;
}

static bool decode_integer(const sn_type *type, sn_slice bytes, sn_value *out)
{
    if (type->kind == SN_TYPE_BOOLEAN) {
        *out = sn_value_integer(bytes.size == 1 && bytes.data[0]);
        return bytes.size == 1;
    }
    /* Some writers have given `int` bounds eight bytes. */
    if (bytes.size == 8) {
        *out = sn_value_integer((int64_t)sn_load_u64(bytes.data));
        return integer_size_bytes(type) == 8 || out->integer == (int32_t)out->integer;
    }
    if (bytes.size != 4 || type->kind == SN_TYPE_TIME)
        return false;
    *out = sn_value_integer((int32_t)sn_load_u32(bytes.data));
    int64_t ticks_per_day = sn_type_ticks_per_second(type) * SN_SECONDS_PER_DAY;
    return !ticks_per_day || !__builtin_mul_overflow(out->integer, ticks_per_day, &out->integer);
}

static bool decode_real(sn_slice bytes, sn_value *out)
{
    float narrow;
    *out = sn_value_real(0);
    if (bytes.size == sizeof narrow) {
        memcpy(&narrow, bytes.data, sizeof narrow);
        out->real = narrow;
    } else if (bytes.size == sizeof out->real) {
        memcpy(&out->real, bytes.data, sizeof out->real);
    }
    return bytes.size == sizeof narrow || bytes.size == sizeof out->real;
}

static bool decode_decimal(sn_slice bytes, sn_value *out)
{
    if (bytes.size == 0)
        return false;
    sn_int128 unscaled = bytes.data[0] - (bytes.data[0] >= 0x80 ? 256 : 0);
    for (size_t i = 1; i < bytes.size; i++) {
        if (__builtin_mul_overflow(unscaled, 256, &unscaled))
            return false;
        unscaled |= bytes.data[i];
    }
    *out = sn_value_decimal(unscaled);
    return true;
}

sn_status sn_value_decode(const sn_type *type, sn_slice bytes, sn_value *out, sn_error *err)
{
    bool valid = false;
    switch (sn_value_kind_of(type)) {
    case SN_VALUE_INTEGER:
        valid = decode_integer(type, bytes, out);
        break;
    case SN_VALUE_REAL:
        valid = decode_real(bytes, out);
        break;
    case SN_VALUE_DECIMAL:
        valid = decode_decimal(bytes, out);
        break;
    case SN_VALUE_BYTES:
        *out = sn_value_bytes(bytes);
        return SN_OK;
    case SN_VALUE_NULL:
        break;
    }
    if (valid)
        return SN_OK;
    sn_text name = {0};
    sn_type_format(type, &name);
    sn_error_set(err, "%zu stored bytes are not a value of type %s", bytes.size,
                 sn_text_str(&name));
    sn_text_clear(&name);
    return SN_CORRUPT;
}

sn_slice sn_decimal_encode(sn_int128 unscaled, size_t min_size_bytes, sn_value_scratch *scratch)
{
    uint8_t *end = scratch->bytes + sizeof scratch->bytes;
    uint8_t *at = end;
    bool more = true;
    while (more) {
        *--at = (uint8_t)unscaled;
        sn_int128 rest = unscaled >> 7;
        more = (rest != 0 && rest != -1) || (size_t)(end - at) < min_size_bytes;
        unscaled >>= 8;
    }
    return sn_slice_of(at, (size_t)(end - at));
}

sn_slice sn_value_encode(const sn_type *type, const sn_value *value, sn_value_scratch *scratch)
{
    switch (value->kind) {
    case SN_VALUE_INTEGER:
        sn_store_u64(scratch->bytes, (uint64_t)value->integer);
        return sn_slice_of(scratch->bytes, integer_size_bytes(type));
    case SN_VALUE_REAL:
        if (type->kind == SN_TYPE_FLOAT) {
            float narrow = (float)value->real;
            return sn_slice_of(memcpy(scratch->bytes, &narrow, sizeof narrow), sizeof narrow);
        }
        return sn_slice_of(memcpy(scratch->bytes, &value->real, sizeof(double)), sizeof(double));
    case SN_VALUE_DECIMAL:
        return sn_decimal_encode(value->decimal, 1, scratch);
    default:
        SN_ASSERT(value->kind == SN_VALUE_BYTES);
        return value->bytes.data ? value->bytes : sn_slice_of(scratch->bytes, 0);
    }
}
