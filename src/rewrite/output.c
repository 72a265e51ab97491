#include "rewrite/output.h"

#include "base/random.h"
#include "base/units.h"
#include "iceberg/location.h"
#include "rewrite/metrics.h"

/* A file may grow to this multiple of the target, if that saves leaving a small one behind. */
#define FOLD_TAIL_FACTOR 1.25
/* Below this, a page's header and a file's footer would outweigh the rows. */
#define MIN_GROUP_BYTES SN_KIB

void sn_partition_output_discard(sn_partition_output *self)
{
    sn_pq_writer_free(self->writer);
    sn_output_close(self->file);
    free(self->path);
    self->writer = NULL;
    self->file = NULL;
    self->path = NULL;
}

int64_t sn_partition_output_size_bytes(const sn_partition_output *self)
{
    return self->writer ? sn_pq_writer_size_bytes(self->writer) : 0;
}

bool sn_partition_output_is_full(const sn_partition_output *self, int64_t next_bytes,
                                 int64_t remaining_bytes)
{
    const sn_task *task = self->destination->task;
    int64_t size_bytes = sn_partition_output_size_bytes(self);
    if (!self->writer)
        return false;
    if (self->footer_bytes && sn_pq_writer_footer_memory_bytes(self->writer) > self->footer_bytes)
        return true;
    if (size_bytes < task->min_file_bytes)
        return false;

    /* The estimates may be low, so keep clear of the greatest size. */
    double target = (double)task->target_file_bytes;
    double ceiling = (target + (double)task->max_file_bytes) / 2;
    if ((double)(size_bytes + remaining_bytes) <= SN_MIN(target * FOLD_TAIL_FACTOR, ceiling))
        return false;
    return size_bytes + next_bytes / 2 > task->target_file_bytes ||
           (double)(size_bytes + next_bytes) > ceiling;
}

int64_t sn_partition_output_group_bytes(const sn_partition_output *self)
{
    return SN_MAX(self->destination->row_group_bytes >> self->oversize_count, MIN_GROUP_BYTES);
}

bool sn_partition_output_is_oversized(const sn_partition_output *self, int64_t row_count)
{
    return sn_partition_output_size_bytes(self) > self->destination->task->max_file_bytes &&
           self->oversize_count < SN_MAX_RESTARTS && row_count > 1 &&
           sn_partition_output_group_bytes(self) > MIN_GROUP_BYTES;
}

static sn_status ensure_file(sn_partition_output *self, sn_error *err)
{
    if (self->path)
        return SN_OK;
    const sn_destination *to = self->destination;
    const char *tag = to->task->file_tag;
    char *name = sn_strf("%s%s%s.parquet", sn_uuid_random().text, tag ? "-" : "", tag ? tag : "");
    sn_status status = sn_location_data_file(to->task->table_location, to->task->properties,
                                             to->spec, self->partition, name, &self->path, err);
    free(name);
    SN_TRY(status);
    SN_TRY(to->storage->ops->create(to->storage, self->path, &self->file, err));
    self->writer = sn_pq_writer_new(self->file, &to->layout.schema, to->env->budget);
    sn_pq_writer_set_sorting(self->writer, to->sorting, to->sorting_count);
    sn_pq_writer_add_key_value(self->writer, "iceberg.schema", sn_slice_str(to->schema_json));
    return SN_OK;
}

sn_status sn_partition_output_add_part(sn_partition_output *self, const sn_pq_chunk *part,
                                       sn_error *err)
{
    SN_TRY(ensure_file(self, err));
    return sn_pq_writer_add_part(self->writer, part, err);
}

sn_status sn_partition_output_add(sn_partition_output *self, const sn_pq_chunk *chunk,
                                  sn_error *err)
{
    SN_TRY(ensure_file(self, err));
    return sn_pq_writer_add_chunk(self->writer, chunk, err);
}

static bool same_chunk(const sn_pq_chunk_info *stored, const sn_pq_chunk_info *written)
{
    return stored->pages.offset == written->pages.offset &&
           stored->pages.size_bytes == written->pages.size_bytes &&
           stored->entry_count == written->entry_count && stored->codec == written->codec &&
           (stored->stats.null_count == SN_PQ_UNKNOWN_COUNT ||
            stored->stats.null_count == written->stats.null_count);
}

static bool same_footer(const sn_pq_footer *stored, const sn_pq_footer *written)
{
    if (stored->row_group_count != written->row_group_count ||
        !sn_pq_schema_equal(&stored->schema, &written->schema))
        return false;
    for (size_t group = 0; group < stored->row_group_count; group++) {
        const sn_pq_row_group *a = &stored->row_groups[group], *b = &written->row_groups[group];
        if (a->row_count != b->row_count)
            return false;
        for (size_t leaf = 0; leaf < stored->schema.leaf_count; leaf++)
            if (!same_chunk(&a->chunks[leaf], &b->chunks[leaf]))
                return false;
    }
    return true;
}

static sn_status read_back(const sn_partition_output *self, const sn_pq_footer *written,
                           sn_error *err)
{
    sn_storage *storage = self->destination->storage;
    sn_arena arena = {.budget = self->destination->env->budget};
    sn_pq_footer stored;
    sn_status status =
        sn_pq_footer_load(storage, self->path, written->file_size_bytes, &arena, &stored, err);
    if (status == SN_OK && !same_footer(&stored, written))
        status = sn_fail(err, SN_CORRUPT, "its footer is not the one that was written");
    sn_arena_clear(&arena);
    return sn_context(err, status, "reading back the new file %s", self->path);
}

sn_status sn_partition_output_finish(sn_partition_output *self, sn_error *err)
{
    if (!self->path)
        return SN_OK;
    const sn_destination *to = self->destination;
    sn_task_result *result = self->result;
    const sn_pq_footer *footer;
    SN_TRY(sn_pq_writer_finish(self->writer, &footer, err));

    /* Noted first, since a store may keep the file although its reply is lost. */
    sn_strings_add(&result->created, self->path);
    SN_TRY(self->file->finish(self->file, err));
    SN_TRY(read_back(self, footer, err));

    sn_data_file file = {
        .content = SN_CONTENT_DATA,
        .format = SN_FORMAT_PARQUET,
        .path = sn_arena_strdup(&result->arena, self->path),
        .spec_id = to->spec->id,
        .partition = sn_partition_copy(&result->arena, self->partition, to->spec->field_count),
        .partition_count = to->spec->field_count,
        .sort_order_id = to->task->sort_order_id,
    };
    SN_TRY(sn_metrics_describe(footer, to->columns, &result->arena, &file, err));
    SN_VEC_PUSH(&result->outputs, file);
    sn_partition_output_discard(self);
    return SN_OK;
}
