#include "rewrite/destination.h"

#include <inttypes.h>

static sn_status check_task(const sn_task *task, sn_error *err)
{
    if (task->min_file_bytes < 0 || task->target_file_bytes < SN_MAX(task->min_file_bytes, 1) ||
        task->max_file_bytes < task->target_file_bytes)
        return sn_fail(err, SN_INVALID,
                       "the target file size must lie between the least and the greatest size");
    const sn_partition_spec *spec = sn_task_spec(task, task->spec_id);
    if (!spec || (!task->repartition && task->partition_count != spec->field_count))
        return sn_fail(err, SN_INVALID, "the output partition does not fit partition spec %" PRId32,
                       task->spec_id);
    for (size_t i = 0; i < task->input_count; i++) {
        const sn_data_file *file = &task->inputs[i].file;
        if (file->format != SN_FORMAT_PARQUET)
            return sn_fail(err, SN_UNSUPPORTED, "%s is %s, and only Parquet can be rewritten",
                           file->path, sn_file_format_name(file->format));
        if (file->key_metadata.data)
            return sn_fail(err, SN_UNSUPPORTED, "%s is encrypted", file->path);
        if (file->record_count < 0 || file->size_bytes < 0)
            return sn_fail(err, SN_CORRUPT, "the manifest gives %s a negative size", file->path);
        if (!sn_task_spec(task, file->spec_id))
            return sn_fail(err, SN_CORRUPT, "%s has the unknown partition spec %" PRId32,
                           file->path, file->spec_id);
    }
    return sn_ordering_check(&task->ordering, task->schemas[0], err);
}

static sn_status plan_layout(sn_destination *self, sn_error *err)
{
    const sn_task *task = self->task;
    SN_TRY(sn_layout_of_table(&self->arena, task->schemas[0], task->format_version >= 3,
                              &self->layout, err));
    const sn_data_file **files =
        SN_ARENA_NEW(&self->arena, const sn_data_file *, task->input_count);
    for (size_t i = 0; i < task->input_count; i++)
        files[i] = &task->inputs[i].file;
    SN_TRY(sn_layout_keep_shredding(&self->layout, &self->arena, self->env, self->storage, files,
                                    task->input_count, err));
    if (self->layout.schema.leaf_count == 0)
        return sn_fail(err, SN_UNSUPPORTED, "the schema has no column to store");

    const sn_name_mapping *mapping;
    SN_TRY(sn_name_mapping_parse(&self->arena,
                                 sn_json_string(task->properties, SN_PROPERTY_NAME_MAPPING, NULL),
                                 &mapping, err));
    self->binder = sn_binder_new(&self->layout, mapping, task->last_column_id, self->env->budget);
    return SN_OK;
}

static sn_pq_write_options column_options(const sn_write_properties *table,
                                          const sn_column_properties *column)
{
    sn_optional level = table->compression_level;
    return (sn_pq_write_options){
        .codec = table->codec,
        .level = level.present ? (int)level.value : SN_LEVEL_DEFAULT,
        .page_bytes = (size_t)table->page_size_bytes,
        .page_rows = (size_t)table->page_row_limit,
        .dictionary_bytes = column->dictionary ? (size_t)table->dictionary_size_bytes : 0,
        .bloom_max_bytes = column->bloom_filter ? (size_t)table->bloom_filter_max_bytes : 0,
        .bloom_fpp = column->bloom_filter_fpp,
        .omit_bounds = !column->parquet_statistics,
    };
}

static sn_slice id_key(const int32_t *field_id)
{
    return sn_slice_of(field_id, sizeof *field_id);
}

static sn_status plan_columns(sn_destination *self, sn_error *err)
{
    const sn_task *task = self->task;
    sn_write_properties table;
    const sn_column_settings *settings;
    SN_TRY(sn_write_properties_parse(task->properties, SN_CONTENT_DATA, &table, err));
    SN_TRY(sn_column_settings_parse(&self->arena, task->properties, task->schemas[0],
                                    task->sort_order, &settings, err));
    int64_t groups_per_file = (task->target_file_bytes - 1) / table.row_group_size_bytes + 1;
    self->row_group_bytes = task->target_file_bytes / groups_per_file;

    size_t count = self->layout.schema.leaf_count;
    sn_destination_column *columns = SN_ARENA_NEW(&self->arena, sn_destination_column, count);
    self->columns = columns;
    for (size_t leaf = 0; leaf < count; leaf++) {
        const sn_field *field = sn_layout_leaf_field(&self->layout, leaf);
        sn_column_properties column = sn_column_settings_get(settings, field->id);
        columns[leaf] =
            (sn_destination_column){field, column_options(&table, &column), column.metrics};
        if (sn_type_is_primitive(&field->type))
            sn_map_put(&self->leaves_by_field_id, id_key(&field->id), NULL)->number = (int64_t)leaf;
    }
    return SN_OK;
}

/* Parquet has no transforms, and gives NaN no place. */
static void plan_sorting(sn_destination *self)
{
    const sn_ordering *ordering = &self->task->ordering;
    for (size_t i = 0; ordering->kind == SN_ORDERING_LINEAR && i < ordering->field_count; i++) {
        const sn_sort_field *field = &ordering->fields[i];
        size_t leaf = sn_destination_leaf(self, field->source_id);
        if (field->transform.kind != SN_TRANSFORM_IDENTITY || leaf == SN_NO_LEAF ||
            sn_pq_is_float(&self->layout.schema.leaves[leaf]))
            return;
        self->sorting[self->sorting_count++] =
            (sn_pq_sorting_column){leaf, field->descending, field->nulls_first};
    }
}

sn_status sn_destination_init(sn_destination *self, const sn_env *env, sn_storage *storage,
                              const sn_task *task, sn_error *err)
{
    *self = (sn_destination){
        .env = env,
        .storage = storage,
        .task = task,
        .spec = sn_task_spec(task, task->spec_id),
        .leaves_by_field_id.arena.budget = env->budget,
        .arena.budget = env->budget,
    };
    SN_TRY(check_task(task, err));
    self->schema_json = json_dumps(task->schemas[0]->json, JSON_COMPACT);
    SN_ASSERT(self->schema_json);
    SN_TRY(plan_layout(self, err));
    SN_TRY(plan_columns(self, err));
    plan_sorting(self);
    return SN_OK;
}

void sn_destination_clear(sn_destination *self)
{
    sn_binder_free(self->binder);
    free(self->schema_json);
    sn_map_clear(&self->leaves_by_field_id);
    sn_arena_clear(&self->arena);
}

void sn_destination_follow_codec(const sn_destination *self, const sn_pq_footer *first_input)
{
    if (json_object_get(self->task->properties, "write.parquet.compression-codec") ||
        first_input->row_group_count == 0 || first_input->schema.leaf_count == 0 ||
        first_input->row_groups[0].chunks[0].codec != SN_CODEC_ZSTD)
        return;
    for (size_t leaf = 0; leaf < self->layout.schema.leaf_count; leaf++)
        self->columns[leaf].options.codec = SN_CODEC_ZSTD;
}

size_t sn_destination_leaf(const sn_destination *self, int32_t field_id)
{
    const sn_map_entry *entry = sn_map_find(&self->leaves_by_field_id, id_key(&field_id));
    return entry ? (size_t)entry->number : SN_NO_LEAF;
}
