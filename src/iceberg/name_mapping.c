#include "iceberg/name_mapping.h"

#include "iceberg/schema.h"

static sn_status parse_names(sn_arena *arena, const json_t *list, sn_name_mapping *node,
                             sn_error *err)
{
    node->name_count = json_array_size(list);
    const char **names = SN_ARENA_NEW(arena, const char *, node->name_count);
    for (size_t i = 0; i < node->name_count; i++) {
        names[i] = sn_arena_strdup(arena, json_string_value(json_array_get(list, i)));
        if (!names[i])
            return sn_fail(err, SN_CORRUPT, "a name is not a string");
    }
    node->names = names;
    return SN_OK;
}

static sn_status parse_children(sn_arena *arena, const json_t *list, int depth,
                                sn_name_mapping *parent, sn_error *err)
{
    if (!json_is_array(list))
        return sn_fail(err, SN_CORRUPT, "expected a list of fields");
    if (depth > SN_SCHEMA_MAX_DEPTH)
        return sn_fail(err, SN_UNSUPPORTED, "fields are nested more than %d deep",
                       SN_SCHEMA_MAX_DEPTH);
    sn_name_mapping *children = SN_ARENA_NEW(arena, sn_name_mapping, json_array_size(list));
    parent->fields = children;
    parent->field_count = json_array_size(list);
    for (size_t i = 0; i < parent->field_count; i++) {
        const json_t *item = json_array_get(list, i);
        const json_t *id = json_object_get(item, "field-id");
        const json_t *nested = json_object_get(item, "fields");
        if (!json_is_object(item))
            return sn_fail(err, SN_CORRUPT, "a field is not an object");
        children[i].has_id = id && !json_is_null(id);
        if (children[i].has_id)
            SN_TRY(sn_json_need_i32(item, "field-id", &children[i].id, err));
        SN_TRY(parse_names(arena, json_object_get(item, "names"), &children[i], err));
        if (nested && !json_is_null(nested))
            SN_TRY(parse_children(arena, nested, depth + 1, &children[i], err));
    }
    return SN_OK;
}

sn_status sn_name_mapping_parse(sn_arena *arena, const char *text, const sn_name_mapping **out,
                                sn_error *err)
{
    *out = NULL;
    if (!text)
        return SN_OK;
    sn_name_mapping *root = SN_ARENA_NEW(arena, sn_name_mapping, 1);
    json_t *json;
    sn_status status;
    SN_CHECK(sn_json_parse(sn_slice_str(text), &json, err));
    SN_CHECK(parse_children(arena, json, 0, root, err));
    *out = root;

done:
    json_decref(json);
    return sn_context(err, status, "property " SN_PROPERTY_NAME_MAPPING);
}

const sn_name_mapping *sn_name_mapping_find(const sn_name_mapping *parent, sn_slice name)
{
    for (size_t i = 0; parent && i < parent->field_count; i++) {
        const sn_name_mapping *child = &parent->fields[i];
        for (size_t j = 0; j < child->name_count; j++) {
            if (sn_slice_equal(sn_slice_str(child->names[j]), name))
                return child;
        }
    }
    return NULL;
}
