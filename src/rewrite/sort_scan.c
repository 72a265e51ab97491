#include "rewrite/sort_scan.h"

#include "base/parallel.h"
#include "base/units.h"

/* A read window, a page and a dictionary. */
#define FIELD_SCAN_BYTES (6 * (size_t)SN_MIB)

/* Up to this size, one request for a whole file beats one for the footer and each key. */
#define REMOTE_WHOLE_FILE_BYTES SN_MIB

void sn_leaf_scan_init(sn_leaf_scan *self, sn_compressor *compressor, sn_budget *budget)
{
    *self = (sn_leaf_scan){.reader = sn_bound_reader_new(compressor, budget)};
}

void sn_leaf_scan_clear(sn_leaf_scan *self)
{
    sn_bound_reader_free(self->reader);
    sn_input_close(self->input.input);
    *self = (sn_leaf_scan){0};
}

sn_status sn_leaf_scan_begin(sn_leaf_scan *self, const sn_source *source, size_t leaf,
                             int64_t first_row, sn_error *err)
{
    sn_input_close(self->input.input);
    *self =
        (sn_leaf_scan){.reader = self->reader, .source = source, .leaf = leaf, .row = first_row};
    return sn_source_blame(source, sn_source_begin_reading(source, &self->input, err), err);
}

static sn_status next_batch(sn_leaf_scan *self, size_t max_rows, sn_pq_batch *out, sn_error *err)
{
    const sn_source *source = self->source;
    if (self->row >= self->group_end) {
        const sn_pq_row_group *group;
        do {
            SN_ASSERT(self->next_group < source->footer.row_group_count);
            group = &source->footer.row_groups[self->next_group++];
            self->group_end = group->first_row + group->row_count;
        } while (self->row >= self->group_end);
        self->has_new_dictionary = true;
        SN_TRY(sn_bound_reader_begin(self->reader, &source->bound, self->input,
                                     self->next_group - 1, self->leaf, SN_PQ_READ_INDICES, err));
        SN_TRY(sn_bound_reader_skip(self->reader, self->row - group->first_row, err));
    }
    SN_TRY(sn_env_poll(source->destination->env, err));
    max_rows = SN_MIN(max_rows, (size_t)(self->group_end - self->row));
    SN_TRY(sn_bound_reader_next(self->reader, SN_MIN(max_rows, SN_SCAN_ROWS), out, err));
    if (out->row_count == 0)
        return sn_fail(err, SN_CORRUPT, "column %s has fewer rows than its row group",
                       source->destination->columns[self->leaf].field->path);
    self->row += (int64_t)out->row_count;
    return SN_OK;
}

sn_status sn_leaf_scan_next(sn_leaf_scan *self, size_t max_rows, sn_pq_batch *out, sn_error *err)
{
    return sn_source_blame(self->source, next_batch(self, max_rows, out, err), err);
}

sn_sort_key_reader *sn_sort_key_reader_new(const sn_destination *destination)
{
    sn_sort_key_reader *self = SN_NEW(sn_sort_key_reader);
    self->destination = destination;
    self->field_count = destination->task->ordering.field_count;
    self->compressor = sn_compressor_new();
    SN_ASSERT(self->field_count <= SN_MAX_SORT_FIELDS);
    for (size_t f = 0; f < self->field_count; f++) {
        sn_keys_init(&self->fields[f], destination->env->budget);
        sn_leaf_scan_init(&self->scans[f], self->compressor, destination->env->budget);
    }
    return self;
}

void sn_sort_key_reader_free(sn_sort_key_reader *self)
{
    if (!self)
        return;
    for (size_t f = 0; f < self->field_count; f++) {
        sn_keys_clear(&self->fields[f]);
        sn_leaf_scan_clear(&self->scans[f]);
    }
    sn_compressor_free(self->compressor);
    free(self);
}

/* SN_NO_LEAF if the field is null in every row. */
static size_t source_leaf(const sn_sort_key_reader *self, const sn_sort_field *field)
{
    return field->transform.kind == SN_TRANSFORM_VOID
               ? SN_NO_LEAF
               : sn_destination_leaf(self->destination, field->source_id);
}

sn_status sn_sort_key_reader_begin(sn_sort_key_reader *self, const sn_source *source,
                                   int64_t first_row, sn_error *err)
{
    for (size_t f = 0; f < self->field_count; f++) {
        size_t leaf = source_leaf(self, &self->destination->task->ordering.fields[f]);
        if (leaf != SN_NO_LEAF)
            SN_TRY(sn_leaf_scan_begin(&self->scans[f], source, leaf, first_row, err));
    }
    return SN_OK;
}

sn_status sn_sort_key_reader_next(sn_sort_key_reader *self, size_t row_count, sn_error *err)
{
    const sn_destination *to = self->destination;
    for (size_t f = 0; f < self->field_count; f++) {
        const sn_sort_field *field = &to->task->ordering.fields[f];
        sn_leaf_scan *scan = &self->scans[f];
        sn_keys *keys = &self->fields[f];
        sn_keys_reset(keys);
        while (!scan->source && keys->count < row_count)
            SN_TRY(sn_keys_add_value(keys, field, &(sn_type){0}, &(sn_value){0}, err));
        while (keys->count < row_count) {
            sn_pq_batch batch;
            SN_TRY(sn_leaf_scan_next(scan, row_count - keys->count, &batch, err));
            sn_status status =
                sn_keys_add_batch(keys, field, &to->columns[scan->leaf].field->type,
                                  &to->layout.schema.leaves[scan->leaf], &batch, err);
            SN_TRY(sn_source_blame(scan->source, status, err));
        }
    }
    return SN_OK;
}

size_t sn_scan_kept_rows(const sn_roaring *dropped, int64_t position, size_t count,
                         uint32_t first_number, uint32_t *out)
{
    uint64_t mask[SN_SCAN_ROWS / 64];
    if (sn_roaring_to_mask(dropped, (uint64_t)position, count, mask) == 0) {
        for (uint32_t i = 0; i < count; i++)
            out[i] = first_number + i;
        return count;
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        out[kept] = first_number + i;
        kept += ~mask[i / 64] >> i % 64 & 1;
    }
    return kept;
}

typedef struct key_scan {
    const sn_destination *destination;
    sn_sort_keys_fn visit;
    void *context;
    bool is_remote;
    sn_sort_key_reader **readers; /* By worker. */
} key_scan;

static sn_status scan_input(void *context, size_t input, size_t worker, sn_error *err)
{
    const key_scan *self = context;
    const sn_data_file *file = &self->destination->task->inputs[input].file;
    if (!self->readers[worker])
        self->readers[worker] = sn_sort_key_reader_new(self->destination);
    sn_sort_key_reader *reader = self->readers[worker];
    sn_source *source;
    bool whole = self->is_remote && file->size_bytes <= REMOTE_WHOLE_FILE_BYTES;
    SN_TRY(sn_source_open(self->destination, input, whole, &source, err));
    sn_status status;
    SN_CHECK(sn_sort_key_reader_begin(reader, source, 0, err));
    for (int64_t row = 0; row < file->record_count; row += (int64_t)SN_SCAN_ROWS) {
        size_t count = SN_MIN((size_t)(file->record_count - row), SN_SCAN_ROWS);
        SN_CHECK(sn_sort_key_reader_next(reader, count, err));
        SN_CHECK(self->visit(self->context, input, row, reader, err));
    }
done:
    sn_source_free(source);
    return status;
}

sn_status sn_scan_sort_keys(const sn_destination *destination, size_t memory_bytes,
                            sn_sort_keys_fn visit, void *context, sn_error *err)
{
    const sn_task *task = destination->task;
    sn_storage *storage = destination->storage;
    size_t requests = storage->ops->concurrency(storage, task->inputs[0].file.path);
    size_t affordable = memory_bytes / 2 / FIELD_SCAN_BYTES / task->ordering.field_count;
    size_t threads = SN_MAX(SN_MIN(SN_MAX(destination->env->threads, requests), affordable), 1);
    key_scan self = {destination, visit, context, requests > 1,
                     (sn_sort_key_reader **)sn_calloc(threads, sizeof(void *))};
    sn_status status =
        sn_parallel_for(destination->env, threads, task->input_count, scan_input, &self, err);
    for (size_t i = 0; i < threads; i++)
        sn_sort_key_reader_free(self.readers[i]);
    free((void *)self.readers);
    return status;
}
