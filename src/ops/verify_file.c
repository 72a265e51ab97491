#include "ops/verify_file.h"

#include "iceberg/name_mapping.h"
#include "parquet/reader.h"
#include "rewrite/metrics.h"
#include "rewrite/position_deletes.h"

#include <inttypes.h>

#define BATCH_ROWS 8192

struct sn_file_checker {
    const sn_env *env;
    const sn_table *table;
    bool deep;
    sn_arena arena;
    const sn_name_mapping *mapping;
    sn_compressor *compressor;
    sn_pq_reader *pages;
    sn_position_reader *positions;
    sn_arena file_arena;
    sn_pq_stats_sum chunk_sum;
    sn_pq_stats_sum column_sum;
};

sn_status sn_file_checker_new(const sn_env *env, const sn_table *table, bool deep,
                              sn_file_checker **out, sn_error *err)
{
    sn_file_checker *self = SN_NEW(sn_file_checker);
    *self = (sn_file_checker){
        .env = env,
        .table = table,
        .deep = deep,
        .arena.budget = env->budget,
        .compressor = sn_compressor_new(),
        .positions = sn_position_reader_new(env, table->storage),
        .file_arena.budget = env->budget,
    };
    self->pages = sn_pq_reader_new(self->compressor, env->budget);
    sn_pq_stats_sum_init(&self->chunk_sum, env->budget);
    sn_pq_stats_sum_init(&self->column_sum, env->budget);
    const char *mapping =
        sn_json_string(table->metadata->properties, SN_PROPERTY_NAME_MAPPING, NULL);
    sn_status status = sn_name_mapping_parse(&self->arena, mapping, &self->mapping, err);
    if (status != SN_OK)
        sn_file_checker_free(self);
    *out = status == SN_OK ? self : NULL;
    return status;
}

void sn_file_checker_free(sn_file_checker *checker)
{
    if (!checker)
        return;
    sn_pq_stats_sum_clear(&checker->column_sum);
    sn_pq_stats_sum_clear(&checker->chunk_sum);
    sn_position_reader_free(checker->positions);
    sn_pq_reader_free(checker->pages);
    sn_compressor_free(checker->compressor);
    sn_arena_clear(&checker->file_arena);
    sn_arena_clear(&checker->arena);
    free(checker);
}

sn_status sn_check_stored_size(sn_storage *storage, const char *path, int64_t size_bytes,
                               sn_error *err)
{
    sn_file_info info;
    sn_status status = storage->ops->stat(storage, path, &info, err);
    if (status == SN_NOT_FOUND)
        return sn_fail(err, SN_NOT_FOUND, "it is missing");
    SN_TRY(status);
    if (info.size_bytes != size_bytes)
        return sn_fail(err, SN_CORRUPT, "it has %" PRId64 " bytes, but is recorded with %" PRId64,
                       info.size_bytes, size_bytes);
    return SN_OK;
}

bool sn_bound_excludes(const sn_type *type, sn_slice bound, bool is_upper, const sn_value *value)
{
    /* Java orders uuids as signed numbers, and Parquet as bytes. Geometry has a box instead. */
    if (!bound.data || value->kind == SN_VALUE_NULL || type->kind == SN_TYPE_UUID ||
        type->kind == SN_TYPE_UNKNOWN || type->kind >= SN_TYPE_GEOMETRY)
        return false;
    sn_value limit = sn_value_bytes(bound);
    sn_error ignored;
    if (value->kind != SN_VALUE_BYTES && sn_value_decode(type, bound, &limit, &ignored) != SN_OK)
        return false;
    /* Compared as numbers: writers differ on the sign of zero, and a NaN bound says nothing. */
    if (value->kind == SN_VALUE_REAL)
        return is_upper ? value->real > limit.real : value->real < limit.real;
    int order = sn_value_compare(value, &limit);
    return is_upper ? order > 0 : order < 0;
}

static const sn_name_mapping *mapping_of(const sn_file_checker *self, const sn_pq_node *node)
{
    if (!node->parent)
        return self->mapping;
    return sn_name_mapping_find(mapping_of(self, node->parent), sn_slice_str(node->name));
}

/* The field that a leaf outside lists and maps stores, or NULL. */
static const sn_field *field_of(const sn_file_checker *self, const sn_pq_leaf *leaf)
{
    const sn_pq_node *node = leaf->node;
    const sn_name_mapping *mapped = node->has_field_id ? NULL : mapping_of(self, node);
    if (leaf->max_rep > 0 || (!node->has_field_id && !(mapped && mapped->has_id)))
        return NULL;
    int32_t id = mapped ? mapped->id : node->field_id;
    const sn_field *field =
        id > SN_FIELD_ID_MAX ? sn_reserved_field(id) : sn_metadata_field(self->table->metadata, id);
    return field && sn_type_is_primitive(&field->type) ? field : NULL;
}

/* False for imported forms, such as milliseconds, whose bounds writers record in different ways. */
static bool is_stored_natively(const sn_pq_leaf *leaf, const sn_type *type)
{
    static const int64_t ticks[] = {
        [SN_PQ_MILLIS] = 1000, [SN_PQ_MICROS] = 1000000, [SN_PQ_NANOS] = 1000000000};
    const sn_pq_logical *logical = &leaf->node->logical;
    if (logical->kind == SN_PQ_TIME || logical->kind == SN_PQ_TIMESTAMP)
        return logical->unit <= SN_PQ_NANOS &&
               ticks[logical->unit] == sn_type_ticks_per_second(type);
    return logical->kind != SN_PQ_FLOAT16 && (logical->kind != SN_PQ_INTEGER || logical->is_signed);
}

static sn_status check_bound(const sn_pq_leaf *leaf, const sn_field *field, sn_slice bound,
                             bool is_upper, sn_slice stored, sn_error *err)
{
    sn_value value;
    if (sn_leaf_value(leaf, &field->type, stored, &value, err) != SN_OK ||
        !sn_bound_excludes(&field->type, bound, is_upper, &value))
        return SN_OK;
    return sn_fail(err, SN_CORRUPT,
                   "column %s has a value %s bound in the manifest, so queries can miss rows",
                   field->path, is_upper ? "above its upper" : "below its lower");
}

static sn_status check_count(const sn_field *field, const char *what, sn_optional recorded,
                             int64_t found, sn_error *err)
{
    if (!recorded.present || recorded.value == found)
        return SN_OK;
    return sn_fail(err, SN_CORRUPT, "column %s has %" PRId64 " %s, but the manifest says %" PRId64,
                   field->path, found, what, recorded.value);
}

static sn_status check_metrics(const sn_file_checker *self, const sn_data_file *file,
                               const sn_pq_leaf *leaf, sn_error *err)
{
    const sn_pq_stats *found = &self->column_sum.stats;
    const sn_field *field = field_of(self, leaf);
    const sn_column_metrics *recorded = field ? sn_data_file_column(file, field->id) : NULL;
    if (!recorded)
        return SN_OK;
    /* Writers disagree on whether a null struct counts towards its fields. */
    if (!leaf->node->parent->parent) {
        SN_TRY(check_count(field, "values", recorded->value_count, file->record_count, err));
        SN_TRY(check_count(field, "nulls", recorded->null_count, found->null_count, err));
    }
    SN_TRY(check_count(field, "NaNs", recorded->nan_count, found->nan_count, err));
    if (!found->has_bounds || !is_stored_natively(leaf, &field->type))
        return SN_OK;
    SN_TRY(check_bound(leaf, field, recorded->lower_bound, false, found->min, err));
    return check_bound(leaf, field, recorded->upper_bound, true, found->max, err);
}

/* Readers skip row groups by the footer's statistics, as they skip files by the manifest's. */
static sn_status check_footer_stats(const sn_pq_leaf *leaf, const sn_pq_stats *recorded,
                                    const sn_pq_stats *found, size_t row_group, sn_error *err)
{
    bool bounds_hold = !recorded->has_bounds || !found->has_bounds ||
                       (sn_pq_compare(leaf, recorded->min, found->min) <= 0 &&
                        sn_pq_compare(leaf, recorded->max, found->max) >= 0);
    bool nulls_agree = leaf->node->parent->parent || recorded->null_count == SN_PQ_UNKNOWN_COUNT ||
                       recorded->null_count == found->null_count;
    if (bounds_hold && nulls_agree)
        return SN_OK;
    return sn_fail(err, SN_CORRUPT, "column %s of row group %zu contradicts its %s in the footer",
                   sn_pq_node_path(leaf->node).text, row_group,
                   bounds_hold ? "null count" : "bounds");
}

static sn_status decode_chunk(sn_file_checker *self, sn_input *input, const sn_pq_footer *footer,
                              size_t row_group, size_t column, sn_error *err)
{
    const sn_pq_leaf *leaf = &footer->schema.leaves[column];
    const sn_pq_chunk_info *chunk = &footer->row_groups[row_group].chunks[column];
    sn_pq_stats_sum_reset(&self->chunk_sum);
    sn_pq_reader_begin_input(self->pages, input, footer, row_group, column, SN_PQ_READ_INDICES);
    for (;;) {
        sn_pq_batch batch;
        SN_TRY(sn_env_poll(self->env, err));
        SN_TRY(sn_pq_reader_next(self->pages, BATCH_ROWS, &batch, err));
        if (batch.row_count == 0)
            break;
        sn_pq_stats stats = sn_pq_batch_stats(leaf, &batch);
        SN_TRY(
            sn_pq_stats_sum_add(&self->chunk_sum, leaf, &stats, (int64_t)batch.entry_count, err));
    }
    SN_TRY(check_footer_stats(leaf, &chunk->stats, &self->chunk_sum.stats, row_group, err));
    return sn_pq_stats_sum_add(&self->column_sum, leaf, &self->chunk_sum.stats, chunk->entry_count,
                               err);
}

static sn_status check_keys(const sn_data_file *file, const sn_pq_schema *schema, sn_error *err)
{
    for (size_t i = 0; i < file->equality_id_count; i++) {
        bool found = false;
        for (size_t j = 1; j < schema->node_count && !found; j++)
            found = !schema->nodes[j].has_field_id ||
                    schema->nodes[j].field_id == file->equality_ids[i];
        if (!found)
            return sn_fail(err, SN_CORRUPT, "it lacks its key column, field %d",
                           file->equality_ids[i]);
    }
    return SN_OK;
}

static sn_status check_parquet(sn_file_checker *self, sn_data_file file, sn_input *input,
                               sn_error *err)
{
    sn_pq_footer footer;
    sn_arena_reset(&self->file_arena);
    SN_TRY(sn_pq_footer_read(input, file.size_bytes, &self->file_arena, &footer, err));
    if (footer.row_count != file.record_count)
        return sn_fail(err, SN_CORRUPT, "it has %" PRId64 " rows, but the manifest says %" PRId64,
                       footer.row_count, file.record_count);
    SN_TRY(check_keys(&file, &footer.schema, err));
    if (!self->deep)
        return SN_OK;

    SN_TRY(sn_data_file_unpack_metrics(&self->file_arena, &file, err));
    for (size_t column = 0; column < footer.schema.leaf_count; column++) {
        sn_pq_stats_sum_reset(&self->column_sum);
        for (size_t group = 0; group < footer.row_group_count; group++)
            SN_TRY(decode_chunk(self, input, &footer, group, column, err));
        SN_TRY(check_metrics(self, &file, &footer.schema.leaves[column], err));
    }
    return SN_OK;
}

static sn_status check_positions(void *context, sn_slice data_path, const int64_t *positions,
                                 size_t count, sn_error *err)
{
    const char *target = ((const sn_data_file *)context)->referenced_data_file;
    if (target && !sn_slice_equal(data_path, sn_slice_str(target)))
        return sn_fail(err, SN_CORRUPT, "it deletes from another file than its entry names");
    for (size_t i = 0; i < count; i++)
        if (positions[i] < 0)
            return sn_fail(err, SN_CORRUPT, "it deletes a negative position");
    return SN_OK;
}

static sn_status check_contents(sn_file_checker *self, const sn_data_file *file, sn_error *err)
{
    if (sn_data_file_is_deletion_vector(file)) {
        int64_t offset = file->content_offset.value, size_bytes = file->content_size_bytes.value;
        if (offset <= 0 || size_bytes <= 0 || size_bytes > file->size_bytes - offset)
            return sn_fail(err, SN_CORRUPT, "a deletion vector lies outside it");
        return SN_OK;
    }
    if (file->format != SN_FORMAT_PARQUET)
        return sn_fail(err, SN_UNSUPPORTED, "its format is %s", sn_file_format_name(file->format));
    sn_storage *storage = self->table->storage;
    sn_input *input;
    SN_TRY(storage->ops->open(storage, file->path, &input, err));
    sn_status status = check_parquet(self, *file, input, err);
    sn_input_close(input);
    return status;
}

sn_status sn_file_checker_run(sn_file_checker *checker, const sn_data_file *file, sn_error *err)
{
    SN_TRY(sn_check_stored_size(checker->table->storage, file->path, file->size_bytes, err));
    if (file->key_metadata.data)
        return sn_fail(err, SN_UNSUPPORTED, "it is encrypted");
    SN_TRY(check_contents(checker, file, err));
    if (!checker->deep || file->content != SN_CONTENT_POSITION_DELETES)
        return SN_OK;
    return sn_position_reader_scan(checker->positions, file, check_positions, (void *)file, err);
}
