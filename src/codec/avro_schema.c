#include "codec/avro.h"

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"

typedef struct schema_parser {
    sn_arena *arena;
    sn_map named; /* By unqualified name. A type enters once complete, so none is recursive. */
} schema_parser;

static const char *const kind_names[] = {
    [SN_AVRO_NULL] = "null",     [SN_AVRO_BOOLEAN] = "boolean", [SN_AVRO_INT] = "int",
    [SN_AVRO_LONG] = "long",     [SN_AVRO_FLOAT] = "float",     [SN_AVRO_DOUBLE] = "double",
    [SN_AVRO_BYTES] = "bytes",   [SN_AVRO_STRING] = "string",   [SN_AVRO_FIXED] = "fixed",
    [SN_AVRO_ENUM] = "enum",     [SN_AVRO_ARRAY] = "array",     [SN_AVRO_MAP] = "map",
    [SN_AVRO_RECORD] = "record",
};

static sn_status parse_type(schema_parser *parser, const json_t *json, int depth,
                            const sn_avro_type **out, sn_error *err);

static sn_slice unqualified(const char *name)
{
    const char *dot = strrchr(name, '.');
    return sn_slice_str(dot ? dot + 1 : name);
}

static sn_status parse_member(schema_parser *parser, const json_t *json, int depth,
                              sn_avro_type *owner, sn_avro_member *member, sn_error *err)
{
    member->id = SN_AVRO_NO_ID;
    if (owner->kind == SN_AVRO_RECORD) {
        SN_TRY(sn_json_need_string(json, "name", &member->name, err));
        member->name = sn_arena_strdup(parser->arena, member->name);
        if (json_object_get(json, "field-id"))
            SN_TRY(sn_json_need_i32(json, "field-id", &member->id, err));
        json = json_object_get(json, "type");
    }
    SN_TRY(parse_type(parser, json, depth + 1, &member->type, err));
    owner->takes_bytes |= member->type->takes_bytes;
    owner->expanded_count += member->type->expanded_count;
    owner->height = SN_MAX(owner->height, member->type->height + 1);

    if (owner->expanded_count > SN_AVRO_MAX_TYPES || owner->height > SN_AVRO_MAX_DEPTH)
        return sn_fail(err, SN_UNSUPPORTED, "it has more than %d types or %d levels",
                       SN_AVRO_MAX_TYPES, SN_AVRO_MAX_DEPTH);
    if (owner->kind == SN_AVRO_UNION && member->type->kind == SN_AVRO_UNION)
        return sn_fail(err, SN_CORRUPT, "a union holds a union");
    /* Otherwise a few bytes could claim any number of items. */
    if (owner->kind == SN_AVRO_ARRAY && !member->type->takes_bytes)
        return sn_fail(err, SN_UNSUPPORTED, "an array's items hold nothing");
    return SN_OK;
}

static sn_status parse_members(schema_parser *parser, const json_t *json, int depth,
                               sn_avro_type *type, sn_error *err)
{
    bool is_collection = type->kind == SN_AVRO_ARRAY || type->kind == SN_AVRO_MAP;
    const json_t *list = type->kind == SN_AVRO_UNION ? json : json_object_get(json, "fields");
    const json_t *item = json_object_get(json, type->kind == SN_AVRO_MAP ? "values" : "items");
    type->member_count = is_collection ? 1 : json_array_size(list);
    if (type->member_count == 0 && (type->kind == SN_AVRO_UNION || !json_is_array(list)))
        return sn_fail(err, SN_CORRUPT, "a record has no 'fields', or a union no branches");

    sn_avro_member *members = SN_ARENA_NEW(parser->arena, sn_avro_member, type->member_count);
    type->members = members;
    for (size_t i = 0; i < type->member_count; i++)
        SN_TRY(parse_member(parser, is_collection ? item : json_array_get(list, i), depth, type,
                            &members[i], err));
    return SN_OK;
}

static sn_status define_type(schema_parser *parser, const json_t *json, sn_avro_kind kind,
                             int depth, const sn_avro_type **out, sn_error *err)
{
    static const int64_t sizes[SN_AVRO_UNION + 1] = {
        [SN_AVRO_BOOLEAN] = 1, [SN_AVRO_FLOAT] = 4, [SN_AVRO_DOUBLE] = 8};
    int64_t size_bytes = kind == SN_AVRO_FIXED ? sn_json_int(json, "size", 0) : sizes[kind];
    if (kind == SN_AVRO_FIXED && size_bytes <= 0)
        return sn_fail(err, SN_CORRUPT, "a fixed has no positive 'size'");

    sn_avro_type *type = SN_ARENA_NEW(parser->arena, sn_avro_type, 1);
    *type = (sn_avro_type){
        .kind = kind,
        .is_decimal = sn_str_equal(sn_json_string(json, "logicalType", NULL), "decimal"),
        .size_bytes = (size_t)size_bytes,
        .takes_bytes = kind != SN_AVRO_NULL && kind != SN_AVRO_RECORD,
        .expanded_count = 1,
    };
    if (kind >= SN_AVRO_ARRAY)
        SN_TRY(parse_members(parser, json, depth, type, err));

    const char *name = sn_json_string(json, "name", NULL);
    if (name && (kind == SN_AVRO_FIXED || kind == SN_AVRO_ENUM || kind == SN_AVRO_RECORD))
        sn_map_put(&parser->named, unqualified(name), NULL)->value = type;
    *out = type;
    return SN_OK;
}

static sn_status parse_type(schema_parser *parser, const json_t *json, int depth,
                            const sn_avro_type **out, sn_error *err)
{
    if (depth > SN_AVRO_MAX_DEPTH)
        return sn_fail(err, SN_UNSUPPORTED, "it has more than %d levels", SN_AVRO_MAX_DEPTH);
    if (json_is_array(json))
        return define_type(parser, json, SN_AVRO_UNION, depth, out, err);

    const json_t *inner = json_is_object(json) ? json_object_get(json, "type") : json;
    if (json_is_object(inner) || json_is_array(inner))
        return parse_type(parser, inner, depth + 1, out, err);
    const char *name = json_string_value(inner);
    if (!name)
        return sn_fail(err, SN_CORRUPT, "a type is missing");
    for (sn_avro_kind kind = 0; kind < SN_COUNT_OF(kind_names); kind++) {
        if (strcmp(name, kind_names[kind]) == 0)
            return define_type(parser, json, kind, depth, out, err);
    }
    *out = sn_map_get(&parser->named, unqualified(name));
    if (!*out)
        return sn_fail(err, SN_UNSUPPORTED, "the type '%.100s' is unknown or recursive", name);
    return SN_OK;
}

sn_status sn_avro_schema_parse(sn_arena *arena, sn_slice json, const sn_avro_type **out,
                               sn_error *err)
{
    schema_parser parser = {.arena = arena};
    json_t *tree;
    sn_status status = sn_json_parse(json, &tree, err);
    if (status == SN_OK)
        status = parse_type(&parser, tree, 0, out, err);
    json_decref(tree);
    sn_map_clear(&parser.named);
    return sn_context(err, status, "Avro schema");
}
