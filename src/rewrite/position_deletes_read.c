#include "rewrite/position_deletes.h"

#include "iceberg/deletion_vector.h"
#include "rewrite/projection.h"

struct sn_position_reader {
    const sn_env *env;
    sn_storage *storage;
    sn_projection projection;
    sn_projection_reader *rows; /* Made when the first Parquet file comes. */
    sn_buffer blob;
    sn_positions_fn visit;
    void *context;
    int64_t positions[SN_PROJECTION_MAX_ROWS];
};

sn_position_reader *sn_position_reader_new(const sn_env *env, sn_storage *storage)
{
    sn_position_reader *reader = SN_NEW(sn_position_reader);
    reader->env = env;
    reader->storage = storage;
    reader->blob.budget = env->budget;
    return reader;
}

void sn_position_reader_free(sn_position_reader *reader)
{
    if (!reader)
        return;
    sn_projection_reader_free(reader->rows);
    sn_projection_clear(&reader->projection);
    sn_buffer_clear(&reader->blob);
    free(reader);
}

static bool same_path(sn_slice a, sn_slice b)
{
    return (a.data == b.data && a.size == b.size) || sn_slice_equal(a, b);
}

/* Passes on each run of rows that name one data file. */
static sn_status visit_runs(void *context, int64_t first_row, const sn_pq_batch *columns,
                            sn_error *err)
{
    (void)first_row;
    sn_position_reader *reader = context;
    const sn_pq_leaf *leaves = reader->projection.layout.schema.leaves;
    size_t count = columns[0].row_count;
    if (columns[0].value_count != count || columns[1].value_count != count)
        return sn_fail(err, SN_CORRUPT, "a position delete has a null path or position");
    for (size_t i = 0; i < count; i++)
        memcpy(&reader->positions[i], sn_pq_batch_value(&leaves[1], &columns[1], i).data,
               sizeof(int64_t));

    for (size_t start = 0, end; start < count; start = end) {
        sn_slice path = sn_pq_batch_value(&leaves[0], &columns[0], start);
        end = start + 1;
        while (end < count && same_path(sn_pq_batch_value(&leaves[0], &columns[0], end), path))
            end++;
        SN_TRY(reader->visit(reader->context, path, reader->positions + start, end - start, err));
    }
    return SN_OK;
}

static sn_status scan_rows(sn_position_reader *reader, const sn_data_file *file, sn_error *err)
{
    if (!reader->rows) {
        const sn_field *fields[] = {sn_reserved_field(SN_FIELD_ID_DELETE_FILE_PATH),
                                    sn_reserved_field(SN_FIELD_ID_DELETE_POS)};
        sn_projection_clear(&reader->projection);
        SN_TRY(sn_projection_init(&reader->projection, fields, SN_COUNT_OF(fields), NULL,
                                  reader->env->budget, err));
        reader->rows = sn_projection_reader_new(reader->env, reader->storage, &reader->projection);
    }
    return sn_projection_scan(reader->rows, (sn_file_origin){.file = file}, visit_runs, reader,
                              err);
}

static sn_status check_vector_entry(const sn_data_file *file, sn_error *err)
{
    int64_t offset = file->content_offset.value, size_bytes = file->content_size_bytes.value;
    if (!file->referenced_data_file || !file->content_offset.present ||
        !file->content_size_bytes.present)
        return sn_fail(err, SN_CORRUPT, "its manifest entry lacks the data file, offset or size");
    if (offset < 0 || size_bytes < 0 || size_bytes > INT32_MAX || offset > INT64_MAX - size_bytes)
        return sn_fail(err, SN_CORRUPT, "its manifest entry has an impossible offset or size");
    return SN_OK;
}

static sn_status scan_vector(sn_position_reader *reader, const sn_data_file *file, sn_error *err)
{
    sn_status status;
    sn_input *input = NULL;
    sn_buffer *blob = &reader->blob;
    sn_roaring vector = {.budget = reader->env->budget};
    SN_CHECK(check_vector_entry(file, err));
    SN_CHECK(sn_buffer_resize(blob, (size_t)file->content_size_bytes.value, 1, err));
    SN_CHECK(reader->storage->ops->open(reader->storage, file->path, &input, err));
    SN_CHECK(input->read_at(input, file->content_offset.value, blob->size, blob->data, err));
    SN_CHECK(sn_deletion_vector_decode(sn_buffer_slice(blob), file->record_count, &vector, err));

    uint64_t *positions = (uint64_t *)reader->positions;
    size_t count;
    for (uint64_t from = 0;
         (count = sn_roaring_extract(&vector, from, positions, SN_PROJECTION_MAX_ROWS)) > 0;
         from = positions[count - 1] + 1)
        SN_CHECK(reader->visit(reader->context, sn_slice_str(file->referenced_data_file),
                               reader->positions, count, err));
done:
    sn_input_close(input);
    sn_roaring_clear(&vector);
    return sn_context(err, status, "reading a deletion vector in %s", file->path);
}

sn_status sn_position_reader_scan(sn_position_reader *reader, const sn_data_file *file,
                                  sn_positions_fn visit, void *context, sn_error *err)
{
    reader->visit = visit;
    reader->context = context;
    return sn_data_file_is_deletion_vector(file) ? scan_vector(reader, file, err)
                                                 : scan_rows(reader, file, err);
}

static sn_status count_rows(void *context, sn_slice data_path, const int64_t *positions,
                            size_t count, sn_error *err)
{
    (void)positions;
    sn_map *rows_by_path = context;
    sn_map_put(rows_by_path, data_path, NULL)->number += (int64_t)count;
    return sn_arena_check(&rows_by_path->arena, 0, 0, err);
}

sn_status sn_position_deletes_targets(const sn_env *env, sn_storage *storage,
                                      const sn_data_file *file, sn_map *rows_by_path, sn_error *err)
{
    sn_position_reader *reader = sn_position_reader_new(env, storage);
    sn_status status = sn_position_reader_scan(reader, file, count_rows, rows_by_path, err);
    sn_position_reader_free(reader);
    return status;
}
