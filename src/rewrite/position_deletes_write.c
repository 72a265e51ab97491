#include "rewrite/position_deletes.h"

#include "base/random.h"
#include "iceberg/deletion_vector.h"
#include "iceberg/location.h"
#include "iceberg/puffin.h"
#include "iceberg/write_properties.h"
#include "parquet/writer.h"

#include <stdio.h>

#define ROW_GROUP_ROWS ((size_t)1 << 18)

enum {
    PATH_COLUMN,
    POS_COLUMN,
    COLUMN_COUNT
};

typedef struct target {
    const sn_data_file *file;
    const sn_roaring *positions;
    sn_slice partition_key;
} target;

typedef struct job {
    const sn_env *env;
    sn_storage *storage;
    const sn_task *task;
    sn_task_result *result;
    sn_arena arena;
    SN_VEC(target) targets; /* By partition, then by path. */
} job;

static int compare_targets(const void *left, const void *right)
{
    const target *a = left, *b = right;
    int order = sn_slice_compare(a->partition_key, b->partition_key);
    return order ? order : strcmp(a->file->path, b->file->path);
}

static void list_targets(job *self, const sn_deleted_rows *rows, size_t count)
{
    sn_text key = {0};
    for (size_t i = 0; i < count; i++) {
        const sn_data_file *file = rows[i].target;
        if (sn_roaring_end(rows[i].positions) == 0)
            continue;
        key.size = 0;
        sn_partition_key(file->spec_id, file->partition, file->partition_count, &key);
        SN_VEC_PUSH(&self->targets,
                    (target){file, rows[i].positions,
                             sn_arena_copy(&self->arena, sn_slice_of(key.data, key.size))});
    }
    sn_text_clear(&key);
    sn_sort(self->targets.items, self->targets.count, sizeof(target), compare_targets);
}

/* Names a file beside `neighbour`. It is noted before it exists, so that no failure hides it. */
static sn_status name_file(job *self, const sn_data_file *neighbour, const char *extension,
                           const char **out, sn_error *err)
{
    char name[64], *path;
    const sn_partition_spec *spec = sn_task_spec(self->task, neighbour->spec_id);
    if (!spec)
        return sn_fail(err, SN_CORRUPT, "%s has an unknown partition spec", neighbour->path);
    snprintf(name, sizeof name, "%s-deletes.%s", sn_uuid_random().text, extension);
    SN_TRY(sn_location_data_file(self->task->table_location, self->task->properties, spec,
                                 neighbour->partition, name, &path, err));
    SN_VEC_PUSH(&self->result->created, path);
    *out = path;
    return SN_OK;
}

static sn_data_file entry_beside(const sn_data_file *data, const char *path, sn_file_format format)
{
    return (sn_data_file){.content = SN_CONTENT_POSITION_DELETES,
                          .format = format,
                          .path = path,
                          .spec_id = data->spec_id,
                          .partition = data->partition,
                          .partition_count = data->partition_count};
}

static void add_output(job *self, const sn_data_file *entry)
{
    SN_VEC_PUSH(&self->result->outputs, sn_data_file_copy(&self->result->arena, entry));
}

static sn_status write_vector(sn_puffin_writer *writer, const target *rows, sn_buffer *scratch,
                              sn_data_file *entry, sn_error *err)
{
    static const int32_t field_ids[] = {SN_FIELD_ID_POS};
    scratch->size = 0;
    SN_TRY(sn_deletion_vector_encode(rows->positions, scratch, err));
    entry->record_count = (int64_t)sn_roaring_cardinality(rows->positions);
    entry->referenced_data_file = rows->file->path;

    json_t *properties = json_object();
    sn_json_set_text(properties, "referenced-data-file", rows->file->path);
    json_object_set_new(properties, "cardinality",
                        json_sprintf("%lld", (long long)entry->record_count));
    sn_puffin_blob blob = {.type = SN_DELETION_VECTOR_BLOB_TYPE,
                           .field_ids = field_ids,
                           .field_count = SN_COUNT_OF(field_ids),
                           .snapshot_id = -1,
                           .sequence_number = -1,
                           .properties = properties};
    sn_status status = sn_puffin_writer_add(writer, &blob, sn_buffer_slice(scratch), err);
    json_decref(properties);
    entry->content_offset = sn_some(blob.offset);
    entry->content_size_bytes = sn_some(blob.size_bytes);
    return status;
}

static sn_status write_vectors(job *self, sn_error *err)
{
    sn_status status;
    sn_puffin_writer *writer = NULL;
    sn_buffer scratch = {.budget = self->env->budget};
    const char *path;
    int64_t size_bytes, footer_bytes;
    size_t first_output = self->result->outputs.count;
    SN_CHECK(name_file(self, self->targets.items[0].file, "puffin", &path, err));
    SN_CHECK(sn_puffin_writer_open(self->storage, path, self->env->budget, &writer, err));
    for (size_t i = 0; i < self->targets.count; i++) {
        const target *rows = &self->targets.items[i];
        sn_data_file entry = entry_beside(rows->file, path, SN_FORMAT_PUFFIN);
        SN_CHECK(write_vector(writer, rows, &scratch, &entry, err));
        add_output(self, &entry);
    }
    SN_CHECK(sn_puffin_writer_finish(writer, &size_bytes, &footer_bytes, err));
    for (size_t i = first_output; i < self->result->outputs.count; i++)
        self->result->outputs.items[i].size_bytes = size_bytes;
done:
    sn_puffin_writer_close(writer);
    sn_buffer_clear(&scratch);
    return status;
}

/* Gathers the rows of Parquet delete files, a row group at a time. */
typedef struct row_writer {
    sn_pq_schema schema;
    sn_pq_write_options options;
    int64_t target_bytes;
    sn_pq_writer *file;
    SN_VEC(sn_slice) paths;
    sn_buffer path_indices;
    sn_buffer positions;
    size_t row_count;
} row_writer;

static sn_status prepare_rows(job *self, row_writer *writer, sn_error *err)
{
    sn_write_properties properties;
    SN_TRY(sn_write_properties_parse(self->task->properties, SN_CONTENT_POSITION_DELETES,
                                     &properties, err));
    writer->target_bytes = properties.target_file_size_bytes;
    writer->options = sn_pq_write_defaults();
    writer->options.codec = properties.codec;
    if (properties.compression_level.present)
        writer->options.level = (int)properties.compression_level.value;
    writer->options.page_bytes = (size_t)properties.page_size_bytes;
    writer->options.page_rows = (size_t)properties.page_row_limit;

    sn_pq_node *nodes = SN_ARENA_NEW(&self->arena, sn_pq_node, 1 + COLUMN_COUNT);
    nodes[0] = (sn_pq_node){.name = "table", .type = SN_PQ_GROUP, .child_count = COLUMN_COUNT};
    nodes[1] = (sn_pq_node){.name = "file_path",
                            .type = SN_PQ_BYTE_ARRAY,
                            .logical.kind = SN_PQ_STRING,
                            .has_field_id = true,
                            .field_id = SN_FIELD_ID_DELETE_FILE_PATH};
    nodes[2] = (sn_pq_node){.name = "pos",
                            .type = SN_PQ_INT64,
                            .has_field_id = true,
                            .field_id = SN_FIELD_ID_DELETE_POS};
    return sn_pq_schema_build(nodes, 1 + COLUMN_COUNT, &self->arena, &writer->schema, err);
}

static sn_status flush_rows(row_writer *writer, sn_error *err)
{
    if (writer->row_count == 0)
        return SN_OK;
    sn_pq_batch columns[] = {sn_pq_batch_of(writer->paths.items, writer->row_count),
                             sn_pq_batch_of(writer->positions.data, writer->row_count)};
    columns[PATH_COLUMN].indices = (const uint32_t *)writer->path_indices.data;
    columns[PATH_COLUMN].dictionary_count = writer->paths.count;
    writer->row_count = writer->paths.count = 0;
    return sn_pq_writer_add_row_group(writer->file, columns, &writer->options, err);
}

static sn_status add_rows(row_writer *writer, const target *rows, sn_error *err)
{
    uint64_t left = sn_roaring_cardinality(rows->positions);
    for (uint64_t from = 0; left > 0;) {
        if (writer->row_count == ROW_GROUP_ROWS)
            SN_TRY(flush_rows(writer, err));
        size_t start = writer->row_count, end = SN_MIN(start + left, ROW_GROUP_ROWS);
        SN_TRY(sn_buffer_resize(&writer->positions, end, sizeof(uint64_t), err));
        SN_TRY(sn_buffer_resize(&writer->path_indices, end, sizeof(uint32_t), err));
        uint64_t *positions = (uint64_t *)writer->positions.data;
        SN_ASSERT(sn_roaring_extract(rows->positions, from, positions + start, end - start) ==
                  end - start);
        for (size_t i = start; i < end; i++)
            ((uint32_t *)writer->path_indices.data)[i] = (uint32_t)writer->paths.count;
        SN_VEC_PUSH(&writer->paths, sn_slice_str(rows->file->path));
        writer->row_count = end;
        left -= end - start;
        from = positions[end - 1] + 1;
    }
    return SN_OK;
}

/* The path's bounds are never cut: readers that find them equal match the file by path. */
static void add_rows_output(job *self, const char *path, const sn_pq_footer *footer,
                            const target *first, const target *last)
{
    sn_column_metrics columns[COLUMN_COUNT] = {
        {.field_id = SN_FIELD_ID_DELETE_FILE_PATH,
         .lower_bound = sn_slice_str(first->file->path),
         .upper_bound = sn_slice_str(last->file->path)},
        {.field_id = SN_FIELD_ID_DELETE_POS},
    };
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (const target *rows = first; rows <= last; rows++) {
        uint64_t position;
        sn_roaring_extract(rows->positions, 0, &position, 1);
        lowest = SN_MIN(lowest, position);
        highest = SN_MAX(highest, sn_roaring_end(rows->positions) - 1);
    }
    columns[POS_COLUMN].lower_bound = sn_slice_of(&lowest, sizeof lowest);
    columns[POS_COLUMN].upper_bound = sn_slice_of(&highest, sizeof highest);

    int64_t *offsets = SN_ARENA_NEW(&self->arena, int64_t, footer->row_group_count);
    for (size_t i = 0; i < footer->row_group_count; i++) {
        const sn_pq_row_group *group = &footer->row_groups[i];
        offsets[i] = group->pages.offset;
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            columns[column].size_bytes =
                sn_some(columns[column].size_bytes.value + group->chunks[column].pages.size_bytes);
    }

    sn_data_file entry = entry_beside(first->file, path, SN_FORMAT_PARQUET);
    entry.record_count = footer->row_count;
    entry.size_bytes = footer->file_size_bytes;
    entry.columns = columns;
    entry.column_count = COLUMN_COUNT;
    entry.split_offsets = offsets;
    entry.split_offset_count = footer->row_group_count;
    entry.referenced_data_file = first == last ? first->file->path : NULL;
    add_output(self, &entry);
}

/* Writes one file from the targets at `*next`, and advances past those that went into it. */
static sn_status write_rows_file(job *self, row_writer *writer, bool file_scoped, size_t *next,
                                 sn_error *err)
{
    sn_status status;
    sn_output *output = NULL;
    const sn_pq_footer *footer;
    const char *path;
    const target *first = &self->targets.items[*next];
    SN_CHECK(sn_env_poll(self->env, err));
    SN_CHECK(name_file(self, first->file, "parquet", &path, err));
    SN_CHECK(self->storage->ops->create(self->storage, path, &output, err));
    writer->file = sn_pq_writer_new(output, &writer->schema, self->env->budget);
    sn_pq_writer_add_key_value(writer->file, "delete-type", sn_slice_str("position"));
    do
        SN_CHECK(add_rows(writer, &self->targets.items[(*next)++], err));
    while (!file_scoped && *next < self->targets.count &&
           sn_slice_equal(self->targets.items[*next].partition_key, first->partition_key) &&
           sn_pq_writer_size_bytes(writer->file) < writer->target_bytes);
    SN_CHECK(flush_rows(writer, err));
    SN_CHECK(sn_pq_writer_finish(writer->file, &footer, err));
    SN_CHECK(output->finish(output, err));
    add_rows_output(self, path, footer, first, &self->targets.items[*next - 1]);
done:
    sn_pq_writer_free(writer->file);
    writer->file = NULL;
    sn_output_close(output);
    return status;
}

static sn_status write_rows(job *self, bool file_scoped, sn_error *err)
{
    row_writer writer = {.path_indices.budget = self->env->budget,
                         .positions.budget = self->env->budget};
    sn_status status = prepare_rows(self, &writer, err);
    for (size_t next = 0; status == SN_OK && next < self->targets.count;)
        status = write_rows_file(self, &writer, file_scoped, &next, err);
    SN_VEC_CLEAR(&writer.paths);
    sn_buffer_clear(&writer.path_indices);
    sn_buffer_clear(&writer.positions);
    return status;
}

sn_status sn_position_deletes_write(const sn_env *env, sn_storage *storage, const sn_task *task,
                                    const sn_deleted_rows *rows, size_t count, bool file_scoped,
                                    sn_task_result *result, sn_error *err)
{
    job self = {.env = env,
                .storage = storage,
                .task = task,
                .result = result,
                .arena.budget = env->budget};
    sn_status status = SN_OK;
    list_targets(&self, rows, count);
    if (self.targets.count > 0)
        status = task->format_version >= 3 ? write_vectors(&self, err)
                                           : write_rows(&self, file_scoped, err);
    SN_VEC_CLEAR(&self.targets);
    sn_arena_clear(&self.arena);
    return sn_context(err, status, "writing position deletes");
}
