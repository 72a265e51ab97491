#include "rewrite/projection.h"

#include "base/units.h"
#include "rewrite/bound_reader.h"

#include <inttypes.h>

/* Up to these sizes one read of the whole file beats reading its footer and then its columns. */
#define WHOLE_LOCAL_BYTES (64 * SN_KIB)
#define WHOLE_REMOTE_BYTES (2 * SN_MIB)

#define THREAD_BYTES ((size_t)(4 * SN_MIB))

sn_status sn_projection_init(sn_projection *projection, const sn_field *const *fields, size_t count,
                             const json_t *properties, sn_budget *budget, sn_error *err)
{
    const sn_name_mapping *mapping;
    *projection = (sn_projection){.arena.budget = budget};
    SN_TRY(sn_layout_of_fields(&projection->arena, fields, count, &projection->layout, err));
    SN_TRY(sn_name_mapping_parse(&projection->arena,
                                 sn_json_string(properties, SN_PROPERTY_NAME_MAPPING, NULL),
                                 &mapping, err));
    projection->binder = sn_binder_new(&projection->layout, mapping, INT32_MAX, budget);
    return SN_OK;
}

void sn_projection_clear(sn_projection *projection)
{
    sn_binder_free(projection->binder);
    sn_arena_clear(&projection->arena);
    projection->binder = NULL;
}

struct sn_projection_reader {
    const sn_env *env;
    sn_storage *storage;
    const sn_projection *projection;
    size_t column_count;
    sn_compressor *compressor;
    sn_bound_reader **columns;
    sn_pq_batch *pending; /* Read but not yet visited: columns' pages end at different rows. */
    sn_pq_batch *visited;
    bool starts_row_group;
    sn_buffer whole_file;
    sn_arena footer_arena;
};

sn_projection_reader *sn_projection_reader_new(const sn_env *env, sn_storage *storage,
                                               const sn_projection *projection)
{
    size_t count = projection->layout.schema.leaf_count;
    sn_projection_reader *reader = SN_NEW(sn_projection_reader);
    *reader = (sn_projection_reader){
        .env = env,
        .storage = storage,
        .projection = projection,
        .column_count = count,
        .compressor = sn_compressor_new(),
        .columns = sn_calloc(count, sizeof(sn_bound_reader *)),
        .pending = sn_calloc(count, sizeof(sn_pq_batch)),
        .visited = sn_calloc(count, sizeof(sn_pq_batch)),
        .whole_file.budget = env->budget,
        .footer_arena.budget = env->budget,
    };
    for (size_t i = 0; i < count; i++)
        reader->columns[i] = sn_bound_reader_new(reader->compressor, env->budget);
    return reader;
}

void sn_projection_reader_free(sn_projection_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->column_count; i++)
        sn_bound_reader_free(reader->columns[i]);
    sn_compressor_free(reader->compressor);
    sn_buffer_clear(&reader->whole_file);
    sn_arena_clear(&reader->footer_arena);
    free(reader->columns);
    free(reader->pending);
    free(reader->visited);
    free(reader);
}

/* Fills `visited` with as many rows as every column has ready. */
static sn_status next_rows(sn_projection_reader *reader, sn_error *err)
{
    size_t row_count = SN_PROJECTION_MAX_ROWS;
    for (size_t i = 0; i < reader->column_count; i++) {
        if (reader->pending[i].row_count == 0)
            SN_TRY(sn_bound_reader_next(reader->columns[i], SN_PROJECTION_MAX_ROWS,
                                        &reader->pending[i], err));
        row_count = SN_MIN(row_count, reader->pending[i].row_count);
    }
    if (row_count == 0)
        return sn_fail(err, SN_CORRUPT, "a column has fewer rows than its row group");
    for (size_t i = 0; i < reader->column_count; i++)
        reader->visited[i] = sn_pq_batch_take(&reader->projection->layout.schema.leaves[i],
                                              &reader->pending[i], row_count);
    return SN_OK;
}

static sn_status scan_row_group(sn_projection_reader *reader, const sn_bound_file *file,
                                sn_chunk_source source, size_t index, sn_rows_fn visit,
                                void *context, sn_error *err)
{
    const sn_pq_row_group *group = &file->footer->row_groups[index];
    for (size_t i = 0; i < reader->column_count; i++) {
        reader->pending[i] = (sn_pq_batch){0};
        SN_TRY(sn_bound_reader_begin(reader->columns[i], file, source, index, i, SN_PQ_READ_INDICES,
                                     err));
    }
    for (int64_t row = 0; row < group->row_count; row += (int64_t)reader->visited[0].row_count) {
        SN_TRY(sn_env_poll(reader->env, err));
        SN_TRY(next_rows(reader, err));
        reader->starts_row_group = row == 0;
        SN_TRY(visit(context, group->first_row + row, reader->visited, err));
    }
    return SN_OK;
}

static sn_status open_file(sn_projection_reader *reader, const sn_data_file *file,
                           sn_chunk_source *source, sn_pq_footer *footer, sn_error *err)
{
    sn_storage *storage = reader->storage;
    if (file->format != SN_FORMAT_PARQUET)
        return sn_fail(err, SN_UNSUPPORTED, "%s files are not supported",
                       sn_file_format_name(file->format));
    sn_arena_reset(&reader->footer_arena);
    bool remote = storage->ops->concurrency(storage, file->path) > 1;
    bool is_small = file->size_bytes <= (remote ? WHOLE_REMOTE_BYTES : WHOLE_LOCAL_BYTES);
    return sn_chunk_source_open(source, storage, file, is_small ? &reader->whole_file : NULL,
                                &reader->footer_arena, footer, err);
}

static sn_status check_file(const sn_projection_reader *reader, const sn_bound_file *file,
                            sn_error *err)
{
    const sn_data_file *entry = file->origin.file;
    if (file->footer->row_count != entry->record_count)
        return sn_fail(err, SN_CORRUPT, "it has %" PRId64 " rows but its manifest says %" PRId64,
                       file->footer->row_count, entry->record_count);
    for (size_t i = 0; i < reader->column_count && entry->content != SN_CONTENT_DATA; i++)
        if (file->leaves[i].match == SN_LEAF_ABSENT)
            return sn_fail(err, SN_CORRUPT, "it lacks the column %s",
                           sn_layout_leaf_field(file->layout, i)->path);
    return SN_OK;
}

sn_status sn_projection_scan(sn_projection_reader *reader, sn_file_origin origin, sn_rows_fn visit,
                             void *context, sn_error *err)
{
    sn_status status;
    sn_chunk_source source = {0};
    sn_pq_footer footer;
    sn_bound_file file;
    SN_CHECK(open_file(reader, origin.file, &source, &footer, err));
    SN_CHECK(sn_binder_bind(reader->projection->binder, &footer, origin, &file, err));
    SN_CHECK(check_file(reader, &file, err));
    for (size_t i = 0; i < footer.row_group_count; i++)
        SN_CHECK(scan_row_group(reader, &file, source, i, visit, context, err));
done:
    sn_input_close(source.input);
    return sn_context(err, status, "reading %s file %s",
                      origin.file->content == SN_CONTENT_DATA ? "data" : "delete",
                      origin.file->path);
}

bool sn_projection_starts_row_group(const sn_projection_reader *reader)
{
    return reader->starts_row_group;
}

size_t sn_projection_threads(const sn_env *env, sn_storage *storage, const char *path,
                             size_t memory_bytes)
{
    size_t useful = SN_MAX(env->threads, storage->ops->concurrency(storage, path));
    return SN_MIN(useful, SN_MAX(memory_bytes / THREAD_BYTES, 1));
}
