#include "iceberg/partition.h"

#include "base/clock.h"

#include <inttypes.h>
#include <strings.h>

/* Reads what partition fields and sort fields share. */
static sn_status parse_source(const json_t *json, int32_t *source_id, sn_transform *transform,
                              sn_error *err)
{
    const char *text;
    SN_TRY(sn_json_need_string(json, "transform", &text, err));
    *transform = sn_transform_parse(text);

    const json_t *ids = json_object_get(json, "source-ids");
    if (json_array_size(ids) > 1) {
        *source_id = -1;
        transform->kind = SN_TRANSFORM_UNKNOWN;
        return SN_OK;
    }
    const json_t *only = json_array_get(ids, 0);
    if (json_integer_value(only) > 0 && json_integer_value(only) <= INT32_MAX) {
        *source_id = (int32_t)json_integer_value(only);
        return SN_OK;
    }
    return sn_json_need_i32(json, "source-id", source_id, err);
}

static sn_status need_fields(const json_t *json, const json_t **out, sn_error *err)
{
    *out = json_object_get(json, "fields");
    return json_is_array(*out) ? SN_OK : sn_fail(err, SN_CORRUPT, "'fields' is not a list");
}

sn_status sn_partition_spec_parse(sn_arena *arena, const json_t *json,
                                  const sn_schema *const *schemas, size_t schema_count,
                                  const sn_partition_spec **out, sn_error *err)
{
    sn_partition_spec *spec = SN_ARENA_NEW(arena, sn_partition_spec, 1);
    const json_t *list;
    sn_status status;
    *out = NULL;

    SN_CHECK(sn_json_need_i32(json, "spec-id", &spec->id, err));
    SN_CHECK(need_fields(json, &list, err));
    spec->json = json;
    spec->field_count = json_array_size(list);
    sn_partition_field *fields = SN_ARENA_NEW(arena, sn_partition_field, spec->field_count);
    spec->fields = fields;
    for (size_t i = 0; i < spec->field_count; i++) {
        const json_t *item = json_array_get(list, i);
        sn_partition_field *field = &fields[i];
        field->id = SN_FIRST_PARTITION_FIELD_ID + (int32_t)i; /* Implicit in early v1 tables. */
        if (json_object_get(item, "field-id"))
            SN_CHECK(sn_json_need_i32(item, "field-id", &field->id, err));
        SN_CHECK(sn_json_need_string(item, "name", &field->name, err));
        SN_CHECK(parse_source(item, &field->source_id, &field->transform, err));
        field->source = sn_schemas_field(schemas, schema_count, field->source_id);
        field->type = sn_transform_result_type(&field->transform,
                                               field->source ? &field->source->type : NULL);
    }
    *out = spec;

done:
    return sn_context(err, status, "partition spec %d", spec->id);
}

bool sn_partition_spec_is_unpartitioned(const sn_partition_spec *spec)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        if (spec->fields[i].transform.kind != SN_TRANSFORM_VOID)
            return false;
    }
    return true;
}

static void append_big_endian(sn_text *out, uint64_t word)
{
    word = __builtin_bswap64(word);
    sn_text_append(out, &word, sizeof word);
}

/* Zero bytes become 00 01 and the end is 00 00, so that a prefix sorts first. */
static void append_terminated(sn_text *out, sn_slice bytes)
{
    const uint8_t *zero;
    while (bytes.size && (zero = memchr(bytes.data, 0, bytes.size))) {
        size_t length = (size_t)(zero - bytes.data) + 1;
        sn_text_append(out, bytes.data, length);
        sn_text_putc(out, 1);
        bytes = sn_slice_of(bytes.data + length, bytes.size - length);
    }
    sn_text_append(out, bytes.data, bytes.size);
    sn_text_append(out, "\0", 2);
}

void sn_partition_key(int32_t spec_id, const sn_value *tuple, size_t count, sn_text *out)
{
    const uint64_t sign = (uint64_t)1 << 63;
    uint32_t spec = __builtin_bswap32((uint32_t)spec_id);
    sn_text_append(out, &spec, sizeof spec);
    for (size_t i = 0; i < count; i++) {
        const sn_value *value = &tuple[i];
        sn_text_putc(out, (char)value->kind);
        if (value->kind == SN_VALUE_INTEGER) {
            append_big_endian(out, (uint64_t)value->integer ^ sign);
        } else if (value->kind == SN_VALUE_REAL) {
            append_big_endian(out, sn_real_order_bits(value->real));
        } else if (value->kind == SN_VALUE_DECIMAL) {
            append_big_endian(out, (uint64_t)(value->decimal >> 64) ^ sign);
            append_big_endian(out, (uint64_t)value->decimal);
        } else if (value->kind == SN_VALUE_BYTES) {
            append_terminated(out, value->bytes);
        }
    }
}

static void format_partition_value(const sn_partition_field *field, const sn_value *value,
                                   sn_text *out)
{
    sn_transform_kind unit = field->transform.kind;
    sn_type_kind kind = field->type.kind;
    bool is_ordinal = value->kind == SN_VALUE_INTEGER && value->integer == (int32_t)value->integer;
    if (is_ordinal && unit == SN_TRANSFORM_YEAR) {
        sn_text_printf(out, "%04" PRId64, 1970 + value->integer);
    } else if (is_ordinal && unit == SN_TRANSFORM_MONTH) {
        int64_t years = sn_floor_div(value->integer, 12);
        sn_text_printf(out, "%04" PRId64 "-%02" PRId64, 1970 + years,
                       value->integer - years * 12 + 1);
    } else if (is_ordinal && unit == SN_TRANSFORM_HOUR) {
        sn_value day = sn_value_integer(sn_floor_div(value->integer, 24));
        sn_value_format(&(sn_type){.kind = SN_TYPE_DATE}, &day, out);
        sn_text_printf(out, "-%02" PRId64, value->integer - day.integer * 24);
    } else if (value->kind == SN_VALUE_BYTES && (kind == SN_TYPE_BINARY || kind == SN_TYPE_FIXED)) {
        sn_text_base64(out, value->bytes);
    } else {
        sn_value_format(&field->type, value, out);
    }
}

/* As java.net.URLEncoder does it. */
static void append_escaped(sn_text *out, sn_slice text)
{
    size_t start = out->size;
    sn_text_percent_encode(out, text, ".-*_ ");
    for (size_t i = start; i < out->size; i++) {
        if (out->data[i] == ' ')
            out->data[i] = '+';
    }
}

static void append_plain(sn_text *out, sn_slice text)
{
    sn_text_append(out, text.data, text.size);
}

static void format_tuple(const sn_partition_spec *spec, const sn_value *tuple,
                         void (*append)(sn_text *, sn_slice), sn_text *out)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        sn_text value = {0};
        format_partition_value(&spec->fields[i], &tuple[i], &value);
        if (i > 0)
            sn_text_putc(out, '/');
        append(out, sn_slice_str(spec->fields[i].name));
        sn_text_putc(out, '=');
        append(out, sn_slice_of(value.data, value.size));
        sn_text_clear(&value);
    }
}

void sn_partition_path(const sn_partition_spec *spec, const sn_value *tuple, sn_text *out)
{
    format_tuple(spec, tuple, append_escaped, out);
}

void sn_partition_format(const sn_partition_spec *spec, const sn_value *tuple, sn_text *out)
{
    format_tuple(spec, tuple, append_plain, out);
}

const sn_value *sn_partition_copy(sn_arena *arena, const sn_value *tuple, size_t count)
{
    sn_value *copy = SN_ARENA_NEW(arena, sn_value, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = sn_value_copy(arena, &tuple[i]);
    return copy;
}

/* In JSON, integers are themselves. Other values are {kind: binary single value, in hex}. */
static const struct {
    const char *key;
    sn_type type;
} tagged_kinds[] = {
    {"real", {.kind = SN_TYPE_DOUBLE}},
    {"decimal", {.kind = SN_TYPE_DECIMAL}},
    {"bytes", {.kind = SN_TYPE_BINARY}},
};

static const sn_type binary_type = {.kind = SN_TYPE_BINARY};

static json_t *tagged_to_json(const sn_value *value)
{
    for (size_t i = 0; i < SN_COUNT_OF(tagged_kinds); i++) {
        if (sn_value_kind_of(&tagged_kinds[i].type) != value->kind)
            continue;
        sn_value_scratch scratch;
        sn_value bytes = sn_value_bytes(sn_value_encode(&tagged_kinds[i].type, value, &scratch));
        return json_pack("{s:o}", tagged_kinds[i].key, sn_value_to_json(&binary_type, &bytes));
    }
    return value->kind == SN_VALUE_INTEGER ? json_integer(value->integer) : json_null();
}

static sn_status tagged_from_json(sn_arena *arena, const json_t *json, sn_value *out, sn_error *err)
{
    for (size_t i = 0; i < SN_COUNT_OF(tagged_kinds); i++) {
        sn_value bytes;
        SN_TRY(sn_value_from_json(arena, &binary_type, json_object_get(json, tagged_kinds[i].key),
                                  &bytes, err));
        if (bytes.kind == SN_VALUE_BYTES)
            return sn_value_decode(&tagged_kinds[i].type, bytes.bytes, out, err);
    }
    if (json_is_integer(json))
        *out = sn_value_integer(json_integer_value(json));
    else if (!json_is_null(json))
        return sn_fail(err, SN_CORRUPT, "a partition value has no known form");
    return SN_OK;
}

json_t *sn_partition_to_json(const sn_value *tuple, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tagged_to_json(&tuple[i]));
    return list;
}

sn_status sn_partition_from_json(sn_arena *arena, const json_t *json, const sn_value **tuple,
                                 size_t *count, sn_error *err)
{
    if (!json_is_array(json))
        return sn_fail(err, SN_CORRUPT, "a partition is not a list");
    sn_value *values = SN_ARENA_NEW(arena, sn_value, json_array_size(json));
    *tuple = values;
    *count = json_array_size(json);
    for (size_t i = 0; i < *count; i++)
        SN_TRY(tagged_from_json(arena, json_array_get(json, i), &values[i], err));
    return SN_OK;
}

sn_status sn_sort_order_parse(sn_arena *arena, const json_t *json, const sn_sort_order **out,
                              sn_error *err)
{
    sn_sort_order *order = SN_ARENA_NEW(arena, sn_sort_order, 1);
    const json_t *list;
    sn_status status;
    *out = NULL;

    SN_CHECK(sn_json_need_i32(json, "order-id", &order->id, err));
    SN_CHECK(need_fields(json, &list, err));
    order->json = json;
    order->field_count = json_array_size(list);
    sn_sort_field *fields = SN_ARENA_NEW(arena, sn_sort_field, order->field_count);
    order->fields = fields;
    for (size_t i = 0; i < order->field_count; i++) {
        const json_t *item = json_array_get(list, i);
        const char *direction;
        const char *nulls;
        SN_CHECK(parse_source(item, &fields[i].source_id, &fields[i].transform, err));
        SN_CHECK(sn_json_need_string(item, "direction", &direction, err));
        SN_CHECK(sn_json_need_string(item, "null-order", &nulls, err));
        fields[i].descending = strcasecmp(direction, "desc") == 0;
        fields[i].nulls_first = strcasecmp(nulls, "nulls-first") == 0;
    }
    *out = order;

done:
    return sn_context(err, status, "sort order %d", order->id);
}
