#include "rewrite/partition_stats.h"

#include "iceberg/manifest_pool.h"
#include "parquet/writer.h"
#include "rewrite/conversion.h"
#include "rewrite/layout.h"

#include <pthread.h>

#define ROW_GROUP_ROWS 16384
#define PARTITION_FIELD_ID 1

/* The columns after the partition, in the order of their field ids, which follow its own. */
enum {
    SPEC_ID,
    DATA_RECORDS,
    DATA_FILES,
    DATA_BYTES,
    POSITION_RECORDS,
    POSITION_FILES,
    EQUALITY_RECORDS,
    EQUALITY_FILES,
    /* Always null: Java's incremental update would keep a stored value after it became wrong. */
    TOTAL_RECORDS,
    UPDATED_AT,
    UPDATED_BY,
    VECTORS,
    FIGURE_COUNT,
};

static const struct {
    const char *name;
    const char *type;
    int required_since; /* A format version, or 0 for never. */
} FIGURES[FIGURE_COUNT] = {
    [SPEC_ID] = {"spec_id", "int", 1},
    [DATA_RECORDS] = {"data_record_count", "long", 1},
    [DATA_FILES] = {"data_file_count", "int", 1},
    [DATA_BYTES] = {"total_data_file_size_in_bytes", "long", 1},
    [POSITION_RECORDS] = {"position_delete_record_count", "long", 3},
    [POSITION_FILES] = {"position_delete_file_count", "int", 3},
    [EQUALITY_RECORDS] = {"equality_delete_record_count", "long", 3},
    [EQUALITY_FILES] = {"equality_delete_file_count", "int", 3},
    [TOTAL_RECORDS] = {"total_record_count", "long", 0},
    [UPDATED_AT] = {"last_updated_at", "long", 0},
    [UPDATED_BY] = {"last_updated_snapshot_id", "long", 0},
    [VECTORS] = {"dv_count", "int", 3},
};

typedef struct partition_row {
    sn_value *tuple; /* With every field of every spec. */
    size_t tuple_count;
    int64_t figures[FIGURE_COUNT];
    const sn_snapshot *updated_by; /* NULL if every snapshot that touched it has expired. */
} partition_row;

typedef struct tally {
    const sn_metadata *metadata;
    const sn_manifest_list *list;
    SN_VEC(sn_partition_field) fields; /* Of all specs, by ascending id. */
    pthread_mutex_t lock;
    sn_map rows;
} tally;

bool sn_partition_stats_apply(const sn_metadata *metadata)
{
    for (size_t i = 0; i < metadata->spec_count; i++)
        if (!sn_partition_spec_is_unpartitioned(metadata->specs[i]))
            return true;
    return false;
}

static sn_partition_field *find_field(const tally *self, int32_t id)
{
    for (size_t i = 0; i < self->fields.count; i++)
        if (self->fields.items[i].id == id)
            return &self->fields.items[i];
    return NULL;
}

static int compare_fields(const void *a, const void *b)
{
    const sn_partition_field *left = a, *right = b;
    return SN_COMPARE(left->id, right->id);
}

/* A field has its last name, and the type that it had before format v1 dropped it as void. */
static sn_status unify_field(tally *self, const sn_partition_field *field, sn_error *err)
{
    if (field->transform.kind == SN_TRANSFORM_UNKNOWN)
        return sn_fail(err, SN_UNSUPPORTED, "the partition transform \"%s\" is unknown",
                       field->transform.text);
    if (field->transform.kind == SN_TRANSFORM_VOID || field->type.kind == SN_TYPE_UNKNOWN) {
        if (!find_field(self, field->id) && field->type.kind != SN_TYPE_UNKNOWN)
            SN_VEC_PUSH(&self->fields, *field);
        return SN_OK;
    }
    sn_partition_field *known = find_field(self, field->id);
    if (!known)
        SN_VEC_PUSH(&self->fields, *field);
    else if (known->transform.kind != SN_TRANSFORM_VOID &&
             (known->source_id != field->source_id ||
              known->transform.kind != field->transform.kind ||
              known->transform.parameter != field->transform.parameter))
        return sn_fail(err, SN_UNSUPPORTED, "partition fields \"%s\" and \"%s\" share an id",
                       known->name, field->name);
    else
        *known = *field;
    return SN_OK;
}

static sn_status unify_specs(tally *self, sn_error *err)
{
    for (size_t i = 0; i < self->metadata->spec_count; i++)
        for (size_t j = 0; j < self->metadata->specs[i]->field_count; j++)
            SN_TRY(unify_field(self, &self->metadata->specs[i]->fields[j], err));
    sn_sort(self->fields.items, self->fields.count, sizeof *self->fields.items, compare_fields);
    return SN_OK;
}

static partition_row *new_row(tally *self, const sn_data_file *file)
{
    sn_arena *arena = &self->rows.arena;
    const sn_partition_spec *spec = sn_metadata_spec(self->metadata, file->spec_id);
    partition_row *row = SN_ARENA_NEW(arena, partition_row, 1);
    row->tuple = SN_ARENA_NEW(arena, sn_value, self->fields.count);
    row->tuple_count = self->fields.count;
    row->figures[SPEC_ID] = file->spec_id;
    for (size_t i = 0; i < spec->field_count; i++) {
        const sn_partition_field *field = find_field(self, spec->fields[i].id);
        if (field && spec->fields[i].transform.kind != SN_TRANSFORM_VOID)
            row->tuple[field - self->fields.items] = sn_value_copy(arena, &file->partition[i]);
    }
    return row;
}

static bool add_file(int64_t *figures, const sn_data_file *file)
{
    int records = DATA_RECORDS, files = DATA_FILES;
    if (file->content == SN_CONTENT_EQUALITY_DELETES) {
        records = EQUALITY_RECORDS;
        files = EQUALITY_FILES;
    } else if (file->content == SN_CONTENT_POSITION_DELETES) {
        records = POSITION_RECORDS;
        files = sn_data_file_is_deletion_vector(file) ? VECTORS : POSITION_FILES;
    }
    int64_t size_bytes = files == DATA_FILES ? file->size_bytes : 0;
    figures[files]++;
    return !__builtin_add_overflow(figures[records], file->record_count, &figures[records]) &&
           !__builtin_add_overflow(figures[DATA_BYTES], size_bytes, &figures[DATA_BYTES]);
}

/* As in Java, a removal counts as an update, and gives an emptied partition a row of zeros. */
static sn_status add_entry(tally *self, const sn_manifest_entry *entry, sn_slice key, sn_error *err)
{
    sn_map_entry *place = sn_map_put(&self->rows, key, NULL);
    if (!place->value)
        place->value = new_row(self, &entry->file);
    partition_row *row = place->value;
    const sn_snapshot *snapshot = sn_metadata_snapshot(self->metadata, entry->snapshot_id);
    if (snapshot && (!row->updated_by || snapshot->timestamp_ms > row->updated_by->timestamp_ms))
        row->updated_by = snapshot;
    if (entry->status != SN_ENTRY_DELETED && !add_file(row->figures, &entry->file))
        return sn_fail(err, SN_CORRUPT, "%s has an impossible size", entry->file.path);
    return sn_arena_check(&self->rows.arena, 1, sizeof *row, err);
}

static sn_status add_manifest(void *context, size_t index, sn_manifest_reader *reader,
                              sn_error *err)
{
    tally *self = context;
    sn_text key = {0};
    const sn_manifest_entry *entry;
    sn_status status = sn_manifest_reader_open(
        reader, self->metadata, &self->list->manifests[index], SN_METRICS_SKIPPED, err);
    while (status == SN_OK && (status = sn_manifest_reader_next(reader, &entry, err)) == SN_OK &&
           entry) {
        key.size = 0;
        sn_partition_key(entry->file.spec_id, entry->file.partition, entry->file.partition_count,
                         &key);
        pthread_mutex_lock(&self->lock);
        status = add_entry(self, entry, sn_slice_of(key.data, key.size), err);
        pthread_mutex_unlock(&self->lock);
    }
    sn_text_clear(&key);
    return status;
}

static json_t *field_json(int32_t id, const char *name, bool required, json_t *type)
{
    return json_pack("{s:i, s:s, s:b, s:o}", "id", id, "name", name, "required", required, "type",
                     type);
}

/* Specs may give one name to different fields, which readers tell apart by id. */
static json_t *partition_type_json(const tally *self)
{
    json_t *fields = json_array();
    sn_map names = {0};
    for (size_t i = self->fields.count; i-- > 0;) {
        const sn_partition_field *field = &self->fields.items[i];
        sn_text type = {0}, name = {0};
        sn_type_format(&field->type, &type);
        sn_text_puts(&name, field->name);
        while (sn_map_find(&names, sn_slice_str(sn_text_str(&name))))
            sn_text_printf(&name, "_%d", field->id);
        sn_map_put(&names, sn_slice_str(sn_text_str(&name)), NULL);
        json_array_insert_new(
            fields, 0,
            field_json(field->id, sn_text_str(&name), false, json_string(sn_text_str(&type))));
        sn_text_clear(&type);
        sn_text_clear(&name);
    }
    sn_map_clear(&names);
    return json_pack("{s:s, s:o}", "type", "struct", "fields", fields);
}

static json_t *schema_json(const tally *self)
{
    int version = self->metadata->format_version;
    json_t *fields = json_pack(
        "[o]", field_json(PARTITION_FIELD_ID, "partition", true, partition_type_json(self)));
    for (int i = 0; i < (version < 3 ? VECTORS : FIGURE_COUNT); i++) {
        bool required = FIGURES[i].required_since && version >= FIGURES[i].required_since;
        json_array_append_new(fields, field_json(PARTITION_FIELD_ID + 1 + i, FIGURES[i].name,
                                                 required, json_string(FIGURES[i].type)));
    }
    return json_pack("{s:s, s:i, s:o}", "type", "struct", "schema-id", 0, "fields", fields);
}

static sn_value cell(const partition_row *row, size_t leaf)
{
    if (leaf < row->tuple_count)
        return row->tuple[leaf];
    size_t figure = leaf - row->tuple_count;
    if (figure == UPDATED_AT && row->updated_by)
        return sn_value_integer(row->updated_by->timestamp_ms);
    if (figure == UPDATED_BY && row->updated_by)
        return sn_value_integer(row->updated_by->id);
    return FIGURES[figure].required_since ? sn_value_integer(row->figures[figure]) : (sn_value){0};
}

/* By partition with nulls first, as the spec asks, and then by spec id. */
static int compare_rows(const void *a, const void *b)
{
    const partition_row *left = *(partition_row *const *)a, *right = *(partition_row *const *)b;
    int order = 0;
    for (size_t i = 0; order == 0 && i <= left->tuple_count + SPEC_ID; i++) {
        sn_value in_left = cell(left, i), in_right = cell(right, i);
        order = sn_value_compare(&in_left, &in_right);
    }
    return order;
}

static sn_status gather_column(sn_arena *arena, const sn_pq_schema *schema, size_t index,
                               partition_row *const *rows, size_t count, sn_pq_batch *out,
                               sn_error *err)
{
    const sn_pq_leaf *leaf = &schema->leaves[index];
    SN_TRY(sn_arena_check(arena, count, leaf->value_bytes + 1, err));
    uint8_t *def = sn_arena_alloc(arena, count, 1);
    uint8_t *values = sn_arena_alloc(arena, count, leaf->value_bytes);
    *out = (sn_pq_batch){.entry_count = count,
                         .row_count = count,
                         .def = leaf->max_def ? def : NULL,
                         .values = values};
    sn_status status = SN_OK;
    sn_buffer stored = {.budget = arena->budget};
    for (size_t i = 0; i < count; i++) {
        sn_value value = cell(rows[i], index);
        if (value.kind == SN_VALUE_NULL)
            continue;
        SN_CHECK(sn_conversion_store(&value, leaf, &stored, err));
        memcpy(values + out->value_count++ * leaf->value_bytes, stored.data, leaf->value_bytes);
        def[i] = leaf->max_def;
    }
done:
    sn_buffer_clear(&stored);
    return status;
}

static sn_status write_rows(sn_output *output, const sn_pq_schema *schema,
                            partition_row *const *rows, sn_budget *budget,
                            sn_partition_stats_file *file, sn_error *err)
{
    sn_status status;
    sn_arena arena = {.budget = budget};
    sn_pq_writer *writer = sn_pq_writer_new(output, schema, budget);
    sn_pq_write_options options = sn_pq_write_defaults();
    const sn_pq_footer *footer;
    for (size_t first = 0; first < (size_t)file->partition_count; first += ROW_GROUP_ROWS) {
        size_t count = SN_MIN((size_t)file->partition_count - first, ROW_GROUP_ROWS);
        sn_arena_reset(&arena);
        sn_pq_batch *columns = SN_ARENA_NEW(&arena, sn_pq_batch, schema->leaf_count);
        for (size_t i = 0; i < schema->leaf_count; i++)
            SN_CHECK(gather_column(&arena, schema, i, rows + first, count, &columns[i], err));
        SN_CHECK(sn_pq_writer_add_row_group(writer, columns, &options, err));
    }
    SN_CHECK(sn_pq_writer_finish(writer, &footer, err));
    file->size_bytes = footer->file_size_bytes;
    status = output->finish(output, err);
done:
    sn_pq_writer_free(writer);
    sn_arena_clear(&arena);
    return status;
}

static sn_status write_file(tally *self, sn_storage *storage, const char *path,
                            sn_partition_stats_file *out, sn_error *err)
{
    sn_arena *arena = &self->rows.arena;
    partition_row **rows = SN_ARENA_NEW(arena, partition_row *, self->rows.count);
    for (size_t i = 0; i < self->rows.count; i++)
        rows[i] = self->rows.entries[i].value;
    sn_sort((void *)rows, self->rows.count, sizeof(partition_row *), compare_rows);
    out->partition_count = (int64_t)self->rows.count;

    sn_status status;
    json_t *json = schema_json(self);
    sn_output *output = NULL;
    const sn_schema *schema;
    sn_layout layout;
    SN_CHECK(sn_schema_parse(arena, json, &schema, err));
    SN_CHECK(sn_layout_of_table(arena, schema, false, &layout, err));
    SN_CHECK(storage->ops->create(storage, path, &output, err));
    status = write_rows(output, &layout.schema, rows, arena->budget, out, err);
done:
    sn_output_close(output);
    json_decref(json);
    return sn_context(err, status, "writing %s", path);
}

sn_status sn_partition_stats_write(const sn_env *env, sn_storage *storage,
                                   const sn_metadata *metadata, const sn_manifest_list *list,
                                   const char *path, sn_partition_stats_file *out, sn_error *err)
{
    tally self = {.metadata = metadata,
                  .list = list,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .rows.arena.budget = env->budget};
    sn_status status;
    *out = (sn_partition_stats_file){0};
    SN_CHECK(unify_specs(&self, err));
    SN_CHECK(sn_manifest_pool_run(env, metadata, storage, list->count, add_manifest, &self, err));
    if (self.rows.count)
        status = write_file(&self, storage, path, out, err);
done:
    SN_VEC_CLEAR(&self.fields);
    sn_map_clear(&self.rows);
    return status;
}
