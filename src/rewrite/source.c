#include "rewrite/source.h"

#include <inttypes.h>

static sn_status read_footer(sn_source *self, bool whole, sn_error *err)
{
    sn_storage *storage = self->destination->storage;
    const sn_data_file *file = self->file;
    if (whole) {
        SN_TRY(storage->ops->read_all(storage, file->path, &self->bytes, err));
        if ((int64_t)self->bytes.size != file->size_bytes)
            return sn_fail(err, SN_CORRUPT, "it has %zu bytes, but its manifest says %" PRId64,
                           self->bytes.size, file->size_bytes);
        return sn_pq_footer_parse(sn_buffer_slice(&self->bytes), &self->arena, &self->footer, err);
    }
    return sn_pq_footer_load(storage, file->path, file->size_bytes, &self->arena, &self->footer,
                             err);
}

static int64_t stored_null_count(const sn_pq_footer *footer, size_t leaf)
{
    int64_t total = 0;
    for (size_t group = 0; group < footer->row_group_count; group++) {
        int64_t count = footer->row_groups[group].chunks[leaf].stats.null_count;
        if (count == SN_PQ_UNKNOWN_COUNT || __builtin_add_overflow(total, count, &total))
            return SN_PQ_UNKNOWN_COUNT;
    }
    return total;
}

/*
 * A column that is matched wrongly leaves row counts right, so compare null counts too. Only for
 * top-level fields: writers disagree on whether a null struct counts towards its fields.
 */
static sn_status check_nulls(const sn_source *self, size_t leaf, const sn_column_metrics *metrics,
                             sn_error *err)
{
    const sn_field *field = self->destination->columns[leaf].field;
    const sn_leaf_binding *binding = &self->bound.leaves[leaf];
    if (field->parent || field->id > SN_FIELD_ID_MAX || !metrics->null_count.present)
        return SN_OK;

    int64_t expected = metrics->null_count.value, found;
    if (binding->match != SN_LEAF_ABSENT)
        found = stored_null_count(&self->footer, binding->source);
    else if (binding->partition_index < 0 && binding->fill.kind == SN_VALUE_NULL &&
             metrics->value_count.present && metrics->value_count.value > expected)
        found = self->footer.row_count;
    else
        return SN_OK;
    if (found != SN_PQ_UNKNOWN_COUNT && found != expected)
        return sn_fail(err, SN_CORRUPT,
                       "column %s has %" PRId64 " nulls, but the manifest says %" PRId64,
                       field->path, found, expected);
    return SN_OK;
}

static sn_status check_entry(sn_source *self, sn_error *err)
{
    if (self->footer.row_count != self->file->record_count)
        return sn_fail(err, SN_CORRUPT, "it has %" PRId64 " rows, but its manifest says %" PRId64,
                       self->footer.row_count, self->file->record_count);

    bool *has_no_nan = SN_ARENA_NEW(&self->arena, bool, self->bound.layout->schema.leaf_count);
    self->has_no_nan = has_no_nan;
    sn_status status = SN_OK;
    sn_arena arena = {.budget = self->arena.budget};
    sn_data_file file = *self->file;
    if (file.packed_metrics.size)
        SN_CHECK(sn_data_file_unpack_metrics(&arena, &file, err));
    for (size_t i = 0; i < file.column_count; i++) {
        const sn_column_metrics *metrics = &file.columns[i];
        size_t leaf = sn_destination_leaf(self->destination, metrics->field_id);
        if (leaf == SN_NO_LEAF)
            continue;
        has_no_nan[leaf] = metrics->nan_count.present && metrics->nan_count.value == 0;
        SN_CHECK(check_nulls(self, leaf, metrics, err));
    }
done:
    sn_arena_clear(&arena);
    return status;
}

sn_status sn_source_open(const sn_destination *destination, size_t input, bool whole,
                         sn_source **out, sn_error *err)
{
    sn_file_origin origin = sn_input_origin(destination->task, input);
    sn_source *self = SN_NEW(sn_source);
    self->destination = destination;
    self->file = origin.file;
    self->bytes.budget = self->arena.budget = destination->env->budget;
    *out = NULL;

    sn_status status;
    SN_CHECK(read_footer(self, whole, err));
    SN_CHECK(sn_binder_bind(destination->binder, &self->footer, origin, &self->bound, err));
    SN_CHECK(check_entry(self, err));
    *out = self;
    return SN_OK;
done:
    status = sn_source_blame(self, status, err);
    sn_source_free(self);
    return status;
}

void sn_source_free(sn_source *self)
{
    if (!self)
        return;
    sn_buffer_clear(&self->bytes);
    sn_arena_clear(&self->arena);
    free(self);
}

size_t sn_source_memory_bytes(const sn_source *self)
{
    return sizeof *self + self->bytes.capacity + self->arena.size_bytes;
}

sn_status sn_source_begin_reading(const sn_source *self, sn_chunk_source *out, sn_error *err)
{
    sn_storage *storage = self->destination->storage;
    *out = (sn_chunk_source){.bytes = sn_buffer_slice(&self->bytes)};
    return self->bytes.size ? SN_OK
                            : storage->ops->open(storage, self->file->path, &out->input, err);
}

sn_status sn_source_blame(const sn_source *self, sn_status status, sn_error *err)
{
    if (status == SN_OK || status == SN_CANCELLED)
        return status;
    if (status == SN_CORRUPT || status == SN_NOT_FOUND)
        sn_error_set(err,
                     "%s; restore the file or remove it from the table (`sinter verify --deep` "
                     "finds all damaged files)",
                     err->message);
    if (strstr(err->message, self->file->path))
        return status;
    return sn_context(err, status, "data file %s", self->file->path);
}
