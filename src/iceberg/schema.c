#include "iceberg/schema.h"

#include <strings.h>

static const char *const type_names[] = {
    [SN_TYPE_UNKNOWN] = "unknown",
    [SN_TYPE_BOOLEAN] = "boolean",
    [SN_TYPE_INT] = "int",
    [SN_TYPE_LONG] = "long",
    [SN_TYPE_FLOAT] = "float",
    [SN_TYPE_DOUBLE] = "double",
    [SN_TYPE_DECIMAL] = "decimal",
    [SN_TYPE_DATE] = "date",
    [SN_TYPE_TIME] = "time",
    [SN_TYPE_TIMESTAMP] = "timestamp",
    [SN_TYPE_TIMESTAMPTZ] = "timestamptz",
    [SN_TYPE_TIMESTAMP_NS] = "timestamp_ns",
    [SN_TYPE_TIMESTAMPTZ_NS] = "timestamptz_ns",
    [SN_TYPE_STRING] = "string",
    [SN_TYPE_UUID] = "uuid",
    [SN_TYPE_FIXED] = "fixed",
    [SN_TYPE_BINARY] = "binary",
    [SN_TYPE_GEOMETRY] = "geometry",
    [SN_TYPE_GEOGRAPHY] = "geography",
    [SN_TYPE_VARIANT] = "variant",
    [SN_TYPE_STRUCT] = "struct",
    [SN_TYPE_LIST] = "list",
    [SN_TYPE_MAP] = "map",
};

int64_t sn_type_ticks_per_second(const sn_type *type)
{
    switch (type->kind) {
    case SN_TYPE_TIME:
    case SN_TYPE_TIMESTAMP:
    case SN_TYPE_TIMESTAMPTZ:
        return 1000000;
    case SN_TYPE_TIMESTAMP_NS:
    case SN_TYPE_TIMESTAMPTZ_NS:
        return 1000000000;
    default:
        return 0;
    }
}

int32_t sn_decimal_size_bytes(int32_t precision)
{
    static const int32_t digits[] = {2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35};
    int32_t size = 0;
    while (size < (int32_t)SN_COUNT_OF(digits) && digits[size] < precision)
        size++;
    return size + 1;
}

void sn_type_format(const sn_type *type, sn_text *out)
{
    sn_text_puts(out, type_names[type->kind]);
    if (type->kind == SN_TYPE_DECIMAL)
        sn_text_printf(out, "(%d, %d)", type->precision, type->scale);
    else if (type->kind == SN_TYPE_FIXED)
        sn_text_printf(out, "[%d]", type->length);
    else if (type->crs && type->algorithm)
        sn_text_printf(out, "(%s, %s)", type->crs, type->algorithm);
    else if (type->crs)
        sn_text_printf(out, "(%s)", type->crs);
}

/* Reads a number and the punctuation that closes it, with spaces around either. */
static bool take_number(const char **at, char closer, int32_t *out)
{
    char *end;
    long long value = strtoll(*at, &end, 10);
    if (end == *at || value < INT32_MIN || value > INT32_MAX)
        return false;
    end += strspn(end, " ");
    *out = (int32_t)value;
    *at = end + (*end == closer);
    return *end == closer;
}

static const char *copy_trimmed(sn_arena *arena, const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return start < end ? sn_arena_strndup(arena, start, (size_t)(end - start)) : NULL;
}

static bool parse_spatial_parameters(sn_arena *arena, const char *text, sn_type *type)
{
    if (*text != '(' || !sn_ends_with(text, ")"))
        return *text == '\0';
    const char *end = text + strlen(text) - 1;
    const char *comma = type->kind == SN_TYPE_GEOGRAPHY ? strrchr(text, ',') : NULL;
    type->crs = copy_trimmed(arena, text + 1, comma ? comma : end);
    type->algorithm = comma ? copy_trimmed(arena, comma + 1, end) : NULL;
    return true;
}

static bool parse_parameters(sn_arena *arena, const char *text, sn_type *type)
{
    switch (type->kind) {
    case SN_TYPE_DECIMAL:
        return *text++ == '(' && take_number(&text, ',', &type->precision) &&
               take_number(&text, ')', &type->scale) && !*text && type->precision >= 1 &&
               type->precision <= SN_DECIMAL_MAX_PRECISION &&
               type->scale >= -SN_DECIMAL_MAX_PRECISION && type->scale <= SN_DECIMAL_MAX_PRECISION;
    case SN_TYPE_FIXED:
        return *text++ == '[' && take_number(&text, ']', &type->length) && !*text &&
               type->length > 0;
    case SN_TYPE_GEOMETRY:
    case SN_TYPE_GEOGRAPHY:
        return parse_spatial_parameters(arena, text, type);
    default:
        return !*text;
    }
}

sn_status sn_type_parse(sn_arena *arena, const char *name, sn_type *out, sn_error *err)
{
    size_t length = strcspn(name, " ([");
    const char *parameters = name + length + strspn(name + length, " ");
    for (sn_type_kind kind = 0; kind <= SN_TYPE_VARIANT; kind++) {
        if (strlen(type_names[kind]) != length || strncasecmp(name, type_names[kind], length) != 0)
            continue;
        *out = (sn_type){.kind = kind, .length = kind == SN_TYPE_UUID ? 16 : 0};
        if (parse_parameters(arena, parameters, out))
            return SN_OK;
    }
    return sn_fail(err, SN_UNSUPPORTED, "the type '%.100s' is not supported", name);
}

typedef struct schema_parser {
    sn_arena *arena;
    SN_VEC(const sn_field *) all;
} schema_parser;

static sn_status parse_type(schema_parser *parser, const json_t *json, const sn_field *owner,
                            int depth, sn_type *out, sn_error *err);

/* Completes a field that has its id, name and `required`. */
static sn_status parse_field(schema_parser *parser, const json_t *type, const sn_field *parent,
                             int depth, sn_field *field, sn_error *err)
{
    field->parent = parent;
    field->repeated = parent && (parent->repeated || parent->type.kind != SN_TYPE_STRUCT);
    field->path =
        parent ? sn_arena_strf(parser->arena, "%s.%s", parent->path, field->name) : field->name;
    SN_TRY(sn_arena_check(parser->arena, 1, sizeof *field, err));
    SN_VEC_PUSH(&parser->all, field);
    sn_status status = parse_type(parser, type, field, depth + 1, &field->type, err);
    return json_is_string(type) ? sn_context(err, status, "column %s", field->path) : status;
}

static const json_t *unless_null(const json_t *value)
{
    return json_is_null(value) ? NULL : value;
}

static sn_status parse_struct(schema_parser *parser, const json_t *json, const sn_field *owner,
                              int depth, sn_type *out, sn_error *err)
{
    const json_t *list = json_object_get(json, "fields");
    if (!json_is_array(list))
        return sn_fail(err, SN_CORRUPT, "a struct has no 'fields'");
    sn_field *fields = SN_ARENA_NEW(parser->arena, sn_field, json_array_size(list));
    *out =
        (sn_type){.kind = SN_TYPE_STRUCT, .fields = fields, .field_count = json_array_size(list)};
    for (size_t i = 0; i < out->field_count; i++) {
        const json_t *item = json_array_get(list, i);
        sn_field *field = &fields[i];
        SN_TRY(sn_json_need_i32(item, "id", &field->id, err));
        SN_TRY(sn_json_need_string(item, "name", &field->name, err));
        field->required = json_is_true(json_object_get(item, "required"));
        field->initial_default = unless_null(json_object_get(item, "initial-default"));
        SN_TRY(parse_field(parser, json_object_get(item, "type"), owner, depth, field, err));
    }
    return SN_OK;
}

static sn_status parse_collection(schema_parser *parser, const json_t *json, const sn_field *owner,
                                  int depth, sn_type *out, sn_error *err)
{
    static const struct {
        const char *name, *id, *required;
    } members[] = {
        {"element", "element-id", "element-required"},
        {"key", "key-id", NULL},
        {"value", "value-id", "value-required"},
    };
    size_t first = out->kind == SN_TYPE_MAP;
    out->field_count = first + 1;
    sn_field *fields = SN_ARENA_NEW(parser->arena, sn_field, out->field_count);
    out->fields = fields;
    for (size_t i = 0; i < out->field_count; i++) {
        sn_field *field = &fields[i];
        const char *required = members[first + i].required;
        field->name = members[first + i].name;
        field->required = !required || json_is_true(json_object_get(json, required));
        SN_TRY(sn_json_need_i32(json, members[first + i].id, &field->id, err));
        SN_TRY(parse_field(parser, json_object_get(json, field->name), owner, depth, field, err));
    }
    return SN_OK;
}

static sn_status parse_type(schema_parser *parser, const json_t *json, const sn_field *owner,
                            int depth, sn_type *out, sn_error *err)
{
    if (depth > SN_SCHEMA_MAX_DEPTH)
        return sn_fail(err, SN_UNSUPPORTED, "types are nested more than %d deep",
                       SN_SCHEMA_MAX_DEPTH);
    if (json_is_string(json))
        return sn_type_parse(parser->arena, json_string_value(json), out, err);

    const char *name;
    SN_TRY(
        sn_context(err, sn_json_need_string(json, "type", &name, err), "column %s", owner->path));
    if (strcmp(name, "struct") == 0)
        return parse_struct(parser, json, owner, depth, out, err);
    if (strcmp(name, "list") != 0 && strcmp(name, "map") != 0)
        return sn_fail(err, SN_UNSUPPORTED, "column %s: the type '%.100s' is not supported",
                       owner->path, name);
    out->kind = strcmp(name, "list") == 0 ? SN_TYPE_LIST : SN_TYPE_MAP;
    return parse_collection(parser, json, owner, depth, out, err);
}

static int compare_ids(const void *a, const void *b)
{
    int32_t left = (*(const sn_field *const *)a)->id;
    int32_t right = (*(const sn_field *const *)b)->id;
    return SN_COMPARE(left, right);
}

static sn_status index_fields(const schema_parser *parser, sn_schema *schema, sn_error *err)
{
    size_t count = parser->all.count;
    const sn_field **by_id = SN_ARENA_NEW(parser->arena, const sn_field *, count);
    for (size_t i = 0; i < count; i++)
        by_id[i] = parser->all.items[i];
    sn_sort((void *)by_id, count, sizeof(const sn_field *), compare_ids);
    for (size_t i = 1; i < count; i++) {
        if (by_id[i]->id == by_id[i - 1]->id)
            return sn_fail(err, SN_CORRUPT, "columns %s and %s share the id %d", by_id[i - 1]->path,
                           by_id[i]->path, by_id[i]->id);
    }
    schema->by_id = by_id;
    schema->total_field_count = count;
    return SN_OK;
}

sn_status sn_schema_parse(sn_arena *arena, const json_t *json, const sn_schema **out, sn_error *err)
{
    schema_parser parser = {.arena = arena};
    sn_schema *schema = SN_ARENA_NEW(arena, sn_schema, 1);
    sn_type root;
    sn_status status = SN_OK;
    *out = NULL;

    if (json_object_get(json, "schema-id"))
        SN_CHECK(sn_json_need_i32(json, "schema-id", &schema->id, err));
    SN_CHECK(parse_struct(&parser, json, NULL, 0, &root, err));
    SN_CHECK(index_fields(&parser, schema, err));
    schema->fields = root.fields;
    schema->field_count = root.field_count;
    schema->json = json;
    *out = schema;

done:
    SN_VEC_CLEAR(&parser.all);
    return sn_context(err, status, "schema %d", schema->id);
}

const sn_field *sn_schema_field(const sn_schema *schema, int32_t id)
{
    const sn_field *key = &(sn_field){.id = id};
    const sn_field *const *found = (const sn_field *const *)bsearch(
        (const void *)&key, (const void *)schema->by_id, schema->total_field_count,
        sizeof(const sn_field *), compare_ids);
    return found ? *found : NULL;
}

/* Whether this is the struct of a list's elements or a map's values, which short names skip. */
static bool is_skipped_in_short_names(const sn_field *field)
{
    const sn_type *holder = field->parent ? &field->parent->type : NULL;
    return holder && holder->kind != SN_TYPE_STRUCT && field->type.kind == SN_TYPE_STRUCT &&
           field == &holder->fields[holder->field_count - 1];
}

static bool has_short_name(const sn_field *field, const char *path)
{
    size_t left = strlen(path);
    for (;;) {
        size_t length = strlen(field->name);
        if (length > left || memcmp(path + left - length, field->name, length) != 0)
            return false;
        left -= length;
        field = field->parent;
        if (!field)
            return left == 0;
        if (is_skipped_in_short_names(field))
            field = field->parent;
        if (left == 0 || path[--left] != '.')
            return false;
    }
}

const sn_field *sn_schema_find(const sn_schema *schema, const char *path)
{
    const sn_field *by_short_name = NULL;
    for (size_t i = 0; i < schema->total_field_count; i++) {
        const sn_field *field = schema->by_id[i];
        if (strcmp(field->path, path) == 0)
            return field;
        if (field->repeated && has_short_name(field, path))
            by_short_name = field;
    }
    return by_short_name;
}

const sn_field *sn_schemas_field(const sn_schema *const *schemas, size_t count, int32_t id)
{
    const sn_field *field = NULL;
    for (size_t i = 0; i < count && !field; i++)
        field = sn_schema_field(schemas[i], id);
    return field;
}

#define RESERVED(field_id, field_name, type_kind, is_required)                                  \
    {                                                                                           \
        .id = (field_id), .name = (field_name), .path = (field_name), .type.kind = (type_kind), \
        .required = (is_required)                                                               \
    }

const sn_field *sn_reserved_field(int32_t id)
{
    static const sn_field fields[] = {
        RESERVED(SN_FIELD_ID_FILE, "_file", SN_TYPE_STRING, true),
        RESERVED(SN_FIELD_ID_POS, "_pos", SN_TYPE_LONG, true),
        RESERVED(SN_FIELD_ID_DELETE_FILE_PATH, "file_path", SN_TYPE_STRING, true),
        RESERVED(SN_FIELD_ID_DELETE_POS, "pos", SN_TYPE_LONG, true),
        RESERVED(SN_FIELD_ID_ROW_ID, "_row_id", SN_TYPE_LONG, false),
        RESERVED(SN_FIELD_ID_LAST_UPDATED_SEQUENCE_NUMBER, "_last_updated_sequence_number",
                 SN_TYPE_LONG, false),
    };
    for (size_t i = 0; i < SN_COUNT_OF(fields); i++) {
        if (fields[i].id == id)
            return &fields[i];
    }
    return NULL;
}
