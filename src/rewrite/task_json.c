#include "rewrite/task_json.h"

static json_t *file_to_json(const sn_data_file *file, int64_t sequence_number)
{
    return json_pack("{s:o, s:I}", "file", sn_data_file_to_json(file), "sequence_number",
                     (json_int_t)sequence_number);
}

static json_t *input_to_json(const sn_task_input *input)
{
    json_t *json = file_to_json(&input->file, input->sequence_number);
    json_t *deletes = sn_json_ensure_array(json, "deletes");
    for (size_t i = 0; i < input->delete_count; i++)
        json_array_append_new(deletes, json_integer(input->deletes[i]));
    return json;
}

json_t *sn_task_to_json(const sn_task *task)
{
    json_t *json = json_object();
    sn_json_set_int(json, "format_version", task->format_version);
    json_object_set_new(json, "table_location", json_string(task->table_location));
    json_object_set_new(json, "properties",
                        task->properties ? json_deep_copy(task->properties) : json_object());
    json_t *schemas = sn_json_ensure_array(json, "schemas");
    for (size_t i = 0; i < task->schema_count; i++)
        json_array_append_new(schemas, json_deep_copy(task->schemas[i]->json));
    sn_json_set_int(json, "last_column_id", task->last_column_id);
    json_t *specs = sn_json_ensure_array(json, "specs");
    for (size_t i = 0; i < task->spec_count; i++)
        json_array_append_new(specs, json_deep_copy(task->specs[i]->json));
    if (task->sort_order && task->sort_order->json)
        json_object_set_new(json, "sort_order", json_deep_copy(task->sort_order->json));

    sn_json_set_int(json, "spec_id", task->spec_id);
    json_object_set_new(json, "partition",
                        sn_partition_to_json(task->partition, task->partition_count));
    json_object_set_new(json, "repartition", json_boolean(task->repartition));
    sn_json_set_int(json, "target_file_bytes", task->target_file_bytes);
    sn_json_set_int(json, "min_file_bytes", task->min_file_bytes);
    sn_json_set_int(json, "max_file_bytes", task->max_file_bytes);
    json_object_set_new(json, "ordering", sn_ordering_to_json(&task->ordering));
    sn_optional_to_json(json, "sort_order_id", task->sort_order_id);
    if (task->file_tag)
        sn_json_set_text(json, "file_tag", task->file_tag);
    json_object_set_new(json, "verify_full", json_boolean(task->verify_full));

    json_t *inputs = sn_json_ensure_array(json, "inputs");
    for (size_t i = 0; i < task->input_count; i++)
        json_array_append_new(inputs, input_to_json(&task->inputs[i]));
    json_t *deletes = sn_json_ensure_array(json, "deletes");
    for (size_t i = 0; i < task->delete_count; i++)
        json_array_append_new(
            deletes, file_to_json(&task->deletes[i].file, task->deletes[i].sequence_number));
    return json;
}

static sn_status parse_table(sn_arena *arena, const json_t *json, sn_task *out, sn_error *err)
{
    int32_t format_version;
    SN_TRY(sn_json_need_i32(json, "format_version", &format_version, err));
    out->format_version = format_version;
    SN_TRY(sn_json_need_string(json, "table_location", &out->table_location, err));
    SN_TRY(sn_json_need_i32(json, "last_column_id", &out->last_column_id, err));
    out->properties = json_object_get(json, "properties");

    const json_t *list = json_object_get(json, "schemas");
    out->schema_count = json_array_size(list);
    if (out->schema_count == 0)
        return sn_fail(err, SN_CORRUPT, "it has no schema");
    const sn_schema **schemas = SN_ARENA_NEW(arena, const sn_schema *, out->schema_count);
    out->schemas = schemas;
    for (size_t i = 0; i < out->schema_count; i++)
        SN_TRY(sn_schema_parse(arena, json_array_get(list, i), &schemas[i], err));

    list = json_object_get(json, "specs");
    out->spec_count = json_array_size(list);
    const sn_partition_spec **specs =
        SN_ARENA_NEW(arena, const sn_partition_spec *, out->spec_count);
    out->specs = specs;
    for (size_t i = 0; i < out->spec_count; i++)
        SN_TRY(sn_partition_spec_parse(arena, json_array_get(list, i), schemas, out->schema_count,
                                       &specs[i], err));

    const json_t *order = json_object_get(json, "sort_order");
    return order ? sn_sort_order_parse(arena, order, &out->sort_order, err) : SN_OK;
}

static sn_status parse_destination(sn_arena *arena, const json_t *json, sn_task *out, sn_error *err)
{
    out->repartition = json_is_true(json_object_get(json, "repartition"));
    out->verify_full = json_is_true(json_object_get(json, "verify_full"));
    out->sort_order_id = sn_optional_from_json(json, "sort_order_id");
    out->file_tag = sn_json_string(json, "file_tag", NULL);
    SN_TRY(sn_ordering_from_json(arena, json_object_get(json, "ordering"), &out->ordering, err));
    SN_TRY(sn_json_need_i32(json, "spec_id", &out->spec_id, err));
    SN_TRY(sn_json_need_i64(json, "target_file_bytes", &out->target_file_bytes, err));
    SN_TRY(sn_json_need_i64(json, "min_file_bytes", &out->min_file_bytes, err));
    SN_TRY(sn_json_need_i64(json, "max_file_bytes", &out->max_file_bytes, err));
    return sn_partition_from_json(arena, json_object_get(json, "partition"), &out->partition,
                                  &out->partition_count, err);
}

static sn_status parse_file(sn_arena *arena, const json_t *json, sn_data_file *file,
                            int64_t *sequence_number, sn_error *err)
{
    SN_TRY(sn_json_need_i64(json, "sequence_number", sequence_number, err));
    SN_TRY(sn_data_file_from_json(arena, json_object_get(json, "file"), file, err));
    return sn_arena_check(arena, 0, 0, err);
}

static sn_status parse_input(sn_arena *arena, const json_t *json, size_t task_delete_count,
                             sn_task_input *out, sn_error *err)
{
    const json_t *list = json_object_get(json, "deletes");
    out->delete_count = json_array_size(list);
    uint32_t *deletes = SN_ARENA_NEW(arena, uint32_t, out->delete_count);
    out->deletes = deletes;
    for (size_t i = 0; i < out->delete_count; i++) {
        const json_t *index = json_array_get(list, i);
        if (!json_is_integer(index) || (uint64_t)json_integer_value(index) >= task_delete_count)
            return sn_fail(err, SN_CORRUPT, "an input names a delete file that the task lacks");
        deletes[i] = (uint32_t)json_integer_value(index);
    }
    return parse_file(arena, json, &out->file, &out->sequence_number, err);
}

static sn_status parse_task(sn_arena *arena, const json_t *json, sn_task *out, sn_error *err)
{
    SN_TRY(parse_table(arena, json, out, err));
    SN_TRY(parse_destination(arena, json, out, err));

    const json_t *list = json_object_get(json, "deletes");
    out->delete_count = json_array_size(list);
    sn_task_delete *deletes = SN_ARENA_NEW(arena, sn_task_delete, out->delete_count);
    out->deletes = deletes;
    for (size_t i = 0; i < out->delete_count; i++)
        SN_TRY(parse_file(arena, json_array_get(list, i), &deletes[i].file,
                          &deletes[i].sequence_number, err));

    list = json_object_get(json, "inputs");
    out->input_count = json_array_size(list);
    sn_task_input *inputs = SN_ARENA_NEW(arena, sn_task_input, out->input_count);
    out->inputs = inputs;
    for (size_t i = 0; i < out->input_count; i++)
        SN_TRY(parse_input(arena, json_array_get(list, i), out->delete_count, &inputs[i], err));
    return SN_OK;
}

sn_status sn_task_from_json(sn_arena *arena, const json_t *json, sn_task *out, sn_error *err)
{
    *out = (sn_task){0};
    return sn_context(err, parse_task(arena, json, out, err), "reading a rewrite task");
}

/* The deleted positions are a portable 64-bit Roaring bitmap, in hexadecimal. */
static sn_status append_move(const sn_row_move *move, json_t *moves, sn_error *err)
{
    sn_buffer bitmap = {.budget = move->deleted.budget};
    sn_status status = sn_roaring_write64(&move->deleted, &bitmap, err);
    if (status == SN_OK) {
        sn_text hex = {0};
        sn_text_hex(&hex, sn_buffer_slice(&bitmap));
        json_array_append_new(moves,
                              json_pack("{s:I, s:s}", "row_count", (json_int_t)move->row_count,
                                        "deleted", sn_text_str(&hex)));
        sn_text_clear(&hex);
    }
    sn_buffer_clear(&bitmap);
    return status;
}

sn_status sn_task_result_to_json(const sn_task_result *result, json_t **out, sn_error *err)
{
    json_t *json = json_object();
    json_t *outputs = sn_json_ensure_array(json, "outputs");
    for (size_t i = 0; i < result->outputs.count; i++)
        json_array_append_new(outputs, sn_data_file_to_json(&result->outputs.items[i]));
    json_t *created = sn_json_ensure_array(json, "created");
    for (size_t i = 0; i < result->created.count; i++)
        json_array_append_new(created, json_string(result->created.items[i]));
    sn_json_set_int(json, "input_rows", result->input_rows);
    sn_json_set_int(json, "deleted_rows", result->deleted_rows);
    sn_json_set_int(json, "spliced_bytes", result->step_bytes.spliced);
    sn_json_set_int(json, "remapped_bytes", result->step_bytes.remapped);
    sn_json_set_int(json, "recoded_bytes", result->step_bytes.recoded);
    sn_json_set_int(json, "sorted_rows", result->sort.sorted_rows);
    sn_json_set_int(json, "merged_rows", result->sort.merged_rows);
    sn_json_set_int(json, "spliced_rows", result->sort.spliced_rows);
    sn_json_set_int(json, "spilled_bytes", result->sort.spilled_bytes);

    json_t *reordering = result->reordering ? sn_row_map_to_json(result->reordering) : NULL;
    if (reordering)
        json_object_set_new(json, "reordering", reordering);
    size_t move_count = result->reordering && !reordering ? 0 : result->move_count;
    json_t *moves = sn_json_ensure_array(json, "moves");
    sn_status status = SN_OK;
    for (size_t i = 0; status == SN_OK && i < move_count; i++)
        status = append_move(&result->moves[i], moves, err);
    *out = status == SN_OK ? json_incref(json) : NULL;
    json_decref(json);
    return status;
}

static sn_status parse_move(const json_t *json, sn_row_move *out, sn_error *err)
{
    const char *hex;
    SN_TRY(sn_json_need_i64(json, "row_count", &out->row_count, err));
    SN_TRY(sn_json_need_string(json, "deleted", &hex, err));

    sn_status status;
    sn_buffer bitmap = {.budget = out->deleted.budget};
    SN_CHECK(sn_buffer_resize(&bitmap, strlen(hex) / 2, 1, err));
    if (!sn_hex_decode(hex, bitmap.size, bitmap.data))
        SN_CHECK(sn_fail(err, SN_CORRUPT, "the deleted positions are not hexadecimal"));
    sn_cursor in = sn_cursor_of(sn_buffer_slice(&bitmap));
    SN_CHECK(sn_roaring_read64(&out->deleted, &in, err));
    if (out->row_count < 0 || sn_roaring_end(&out->deleted) > (uint64_t)out->row_count)
        status = sn_fail(err, SN_CORRUPT, "a deleted position lies past the end of its input");
done:
    sn_buffer_clear(&bitmap);
    return status;
}

static sn_status parse_moves(const json_t *list, sn_task_result *result, sn_error *err)
{
    result->move_count = json_array_size(list);
    result->moves = SN_ARENA_NEW(&result->arena, sn_row_move, result->move_count);
    int64_t row = 0;
    for (size_t i = 0; i < result->move_count; i++) {
        sn_row_move *move = &result->moves[i];
        *move = (sn_row_move){.first_row = row, .deleted.budget = result->arena.budget};
        SN_TRY(parse_move(json_array_get(list, i), move, err));
        int64_t kept = move->row_count - (int64_t)sn_roaring_cardinality(&move->deleted);
        if (__builtin_add_overflow(row, kept, &row))
            return sn_fail(err, SN_CORRUPT, "it has too many rows");
    }
    return SN_OK;
}

static sn_status parse_result(const json_t *json, sn_task_result *result, sn_error *err)
{
    const json_t *list = json_object_get(json, "created");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *path = json_string_value(json_array_get(list, i));
        if (!path)
            return sn_fail(err, SN_CORRUPT, "a created path is not a string");
        sn_strings_add(&result->created, path);
    }
    list = json_object_get(json, "outputs");
    for (size_t i = 0; i < json_array_size(list); i++) {
        sn_data_file file;
        SN_TRY(sn_data_file_from_json(&result->arena, json_array_get(list, i), &file, err));
        SN_VEC_PUSH(&result->outputs, file);
    }
    SN_TRY(sn_json_need_i64(json, "input_rows", &result->input_rows, err));
    SN_TRY(sn_json_need_i64(json, "deleted_rows", &result->deleted_rows, err));
    SN_TRY(sn_json_need_i64(json, "spliced_bytes", &result->step_bytes.spliced, err));
    SN_TRY(sn_json_need_i64(json, "remapped_bytes", &result->step_bytes.remapped, err));
    SN_TRY(sn_json_need_i64(json, "recoded_bytes", &result->step_bytes.recoded, err));
    SN_TRY(sn_json_need_i64(json, "sorted_rows", &result->sort.sorted_rows, err));
    SN_TRY(sn_json_need_i64(json, "merged_rows", &result->sort.merged_rows, err));
    SN_TRY(sn_json_need_i64(json, "spliced_rows", &result->sort.spliced_rows, err));
    SN_TRY(sn_json_need_i64(json, "spilled_bytes", &result->sort.spilled_bytes, err));
    list = json_object_get(json, "reordering");
    if (list)
        SN_TRY(sn_row_map_from_json(list, result->arena.budget, &result->reordering, err));
    return parse_moves(json_object_get(json, "moves"), result, err);
}

sn_status sn_task_result_from_json(const json_t *json, sn_task_result *result, sn_error *err)
{
    return sn_context(err, parse_result(json, result, err), "reading a rewrite's result");
}
