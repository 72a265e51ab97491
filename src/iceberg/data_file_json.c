/* The JSON form of a data file. Bytes are in hex, and so is a path that is not UTF-8. */
#include "iceberg/data_file.h"

static const sn_type binary_type = {.kind = SN_TYPE_BINARY};

static void set_bytes(json_t *object, const char *key, sn_slice bytes)
{
    sn_value value = sn_value_bytes(bytes);
    if (bytes.data)
        json_object_set_new(object, key, sn_value_to_json(&binary_type, &value));
}

static sn_status get_bytes(sn_arena *arena, const json_t *object, const char *key, sn_slice *out,
                           sn_error *err)
{
    sn_value value;
    SN_TRY(sn_value_from_json(arena, &binary_type, json_object_get(object, key), &value, err));
    *out = value.kind == SN_VALUE_BYTES ? value.bytes : (sn_slice){0};
    return SN_OK;
}

static void set_path(json_t *object, const char *key, const char *path)
{
    if (path && json_object_set_new(object, key, json_string(path)) != 0)
        set_bytes(sn_json_ensure_object(object, key), "bytes", sn_slice_str(path));
}

static sn_status get_path(sn_arena *arena, const json_t *object, const char *key, const char **out,
                          sn_error *err)
{
    sn_slice bytes;
    SN_TRY(get_bytes(arena, json_object_get(object, key), "bytes", &bytes, err));
    *out = bytes.data ? sn_arena_strndup(arena, bytes.data, bytes.size)
                      : sn_arena_strdup(arena, sn_json_string(object, key, NULL));
    return SN_OK;
}

static json_t *column_to_json(const sn_column_metrics *column)
{
    json_t *json = json_pack("{s:i}", "field_id", column->field_id);
    sn_optional_to_json(json, "size_bytes", column->size_bytes);
    sn_optional_to_json(json, "value_count", column->value_count);
    sn_optional_to_json(json, "null_count", column->null_count);
    sn_optional_to_json(json, "nan_count", column->nan_count);
    set_bytes(json, "lower_bound", column->lower_bound);
    set_bytes(json, "upper_bound", column->upper_bound);
    return json;
}

static sn_status column_from_json(sn_arena *arena, const json_t *json, sn_column_metrics *out,
                                  sn_error *err)
{
    SN_TRY(sn_json_need_i32(json, "field_id", &out->field_id, err));
    out->size_bytes = sn_optional_from_json(json, "size_bytes");
    out->value_count = sn_optional_from_json(json, "value_count");
    out->null_count = sn_optional_from_json(json, "null_count");
    out->nan_count = sn_optional_from_json(json, "nan_count");
    SN_TRY(get_bytes(arena, json, "lower_bound", &out->lower_bound, err));
    return get_bytes(arena, json, "upper_bound", &out->upper_bound, err);
}

json_t *sn_data_file_to_json(const sn_data_file *file)
{
    json_t *json = json_object();
    set_path(json, "path", file->path);
    sn_json_set_int(json, "content", file->content);
    sn_json_set_text(json, "format", sn_file_format_name(file->format));
    sn_json_set_int(json, "spec_id", file->spec_id);
    json_object_set_new(json, "partition",
                        sn_partition_to_json(file->partition, file->partition_count));
    sn_json_set_int(json, "record_count", file->record_count);
    sn_json_set_int(json, "size_bytes", file->size_bytes);

    for (size_t i = 0; i < file->column_count; i++)
        json_array_append_new(sn_json_ensure_array(json, "columns"),
                              column_to_json(&file->columns[i]));
    set_bytes(json, "packed_metrics", file->packed_metrics);
    if (file->metrics_skipped)
        json_object_set_new(json, "metrics_skipped", json_true());

    set_bytes(json, "key_metadata", file->key_metadata);
    for (size_t i = 0; i < file->split_offset_count; i++)
        json_array_append_new(sn_json_ensure_array(json, "split_offsets"),
                              json_integer(file->split_offsets[i]));
    for (size_t i = 0; i < file->equality_id_count; i++)
        json_array_append_new(sn_json_ensure_array(json, "equality_ids"),
                              json_integer(file->equality_ids[i]));
    sn_optional_to_json(json, "sort_order_id", file->sort_order_id);
    sn_optional_to_json(json, "first_row_id", file->first_row_id);
    set_path(json, "referenced_data_file", file->referenced_data_file);
    sn_optional_to_json(json, "content_offset", file->content_offset);
    sn_optional_to_json(json, "content_size_bytes", file->content_size_bytes);
    return json;
}

static sn_status lists_from_json(sn_arena *arena, const json_t *json, sn_data_file *file,
                                 sn_error *err)
{
    const json_t *list = json_object_get(json, "split_offsets");
    file->split_offset_count = json_array_size(list);
    int64_t *offsets = SN_ARENA_NEW(arena, int64_t, file->split_offset_count);
    for (size_t i = 0; i < file->split_offset_count; i++)
        offsets[i] = json_integer_value(json_array_get(list, i));
    file->split_offsets = list ? offsets : NULL;

    list = json_object_get(json, "equality_ids");
    file->equality_id_count = json_array_size(list);
    int32_t *ids = SN_ARENA_NEW(arena, int32_t, file->equality_id_count);
    for (size_t i = 0; i < file->equality_id_count; i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(list, i));
    file->equality_ids = list ? ids : NULL;

    list = json_object_get(json, "columns");
    file->column_count = json_array_size(list);
    sn_column_metrics *columns = SN_ARENA_NEW(arena, sn_column_metrics, file->column_count);
    for (size_t i = 0; i < file->column_count; i++)
        SN_TRY(column_from_json(arena, json_array_get(list, i), &columns[i], err));
    file->columns = columns;
    return sn_partition_from_json(arena, json_object_get(json, "partition"), &file->partition,
                                  &file->partition_count, err);
}

sn_status sn_data_file_from_json(sn_arena *arena, const json_t *json, sn_data_file *out,
                                 sn_error *err)
{
    int64_t content = sn_json_int(json, "content", -1);
    *out = (sn_data_file){
        .content = (sn_file_content)content,
        .metrics_skipped = json_is_true(json_object_get(json, "metrics_skipped")),
        .sort_order_id = sn_optional_from_json(json, "sort_order_id"),
        .first_row_id = sn_optional_from_json(json, "first_row_id"),
        .content_offset = sn_optional_from_json(json, "content_offset"),
        .content_size_bytes = sn_optional_from_json(json, "content_size_bytes"),
    };
    SN_TRY(get_path(arena, json, "path", &out->path, err));
    if (!out->path || content < SN_CONTENT_DATA || content > SN_CONTENT_EQUALITY_DELETES)
        return sn_fail(err, SN_CORRUPT, "a data file has no 'path' or no valid 'content'");
    SN_TRY(
        sn_file_format_parse(sn_slice_str(sn_json_string(json, "format", "")), &out->format, err));
    SN_TRY(sn_json_need_i32(json, "spec_id", &out->spec_id, err));
    SN_TRY(sn_json_need_i64(json, "record_count", &out->record_count, err));
    SN_TRY(sn_json_need_i64(json, "size_bytes", &out->size_bytes, err));
    SN_TRY(get_bytes(arena, json, "packed_metrics", &out->packed_metrics, err));
    SN_TRY(get_bytes(arena, json, "key_metadata", &out->key_metadata, err));
    SN_TRY(get_path(arena, json, "referenced_data_file", &out->referenced_data_file, err));
    return lists_from_json(arena, json, out, err);
}
