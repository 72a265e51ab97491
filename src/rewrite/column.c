#include "rewrite/column_builder.h"

#include <inttypes.h>

sn_column_builder *sn_column_builder_new(const sn_destination *destination, sn_block_pool *pool)
{
    sn_budget *budget = destination->env->budget;
    sn_column_builder *self = SN_NEW(sn_column_builder);
    self->destination = destination;
    self->pool = pool;
    self->compressor = sn_compressor_new();
    self->writer = sn_pq_chunk_writer_new(self->compressor, budget);
    self->decoder = sn_pq_decoder_new(self->compressor, budget);
    self->reader = sn_bound_reader_new(self->compressor, budget);
    sn_pq_scratch_init(&self->scratch, budget);
    sn_pq_stats_sum_init(&self->page_stats, budget);
    self->window = self->probe_window = self->levels = self->mask = self->keep =
        (sn_buffer){.budget = budget};
    self->arena.budget = budget;
    return self;
}

void sn_column_builder_free(sn_column_builder *self)
{
    if (!self)
        return;
    sn_arena_clear(&self->arena);
    sn_buffer_clear(&self->keep);
    sn_buffer_clear(&self->mask);
    sn_buffer_clear(&self->levels);
    sn_buffer_clear(&self->probe_window);
    sn_buffer_clear(&self->window);
    sn_pq_stats_sum_clear(&self->page_stats);
    sn_pq_scratch_clear(&self->scratch);
    sn_bound_reader_free(self->reader);
    sn_pq_decoder_free(self->decoder);
    sn_pq_chunk_writer_free(self->writer);
    sn_compressor_free(self->compressor);
    free(self);
}

static sn_status drop_rows(sn_column_builder *self, int64_t first_row, sn_pq_batch *batch,
                           sn_error *err)
{
    size_t count = batch->row_count, word_count = (count + 63) / 64;
    SN_TRY(sn_buffer_resize(&self->mask, word_count, sizeof(uint64_t), err));
    uint64_t *words = (uint64_t *)self->mask.data;
    uint64_t position = (uint64_t)(sn_segment_row_group(self->segment)->first_row + first_row);
    size_t dropped = sn_roaring_to_mask(self->segment->dropped, position, count, words);
    if (dropped == count)
        *batch = (sn_pq_batch){0};
    if (dropped == 0 || dropped == count)
        return SN_OK;

    SN_TRY(sn_buffer_resize(&self->keep, count, 1, err));
    uint8_t *keep = memset(self->keep.data, 1, count);
    for (size_t i = 0; i < word_count; i++)
        for (uint64_t bits = words[i]; bits; bits &= bits - 1)
            keep[i * 64 + (size_t)__builtin_ctzll(bits)] = 0;
    return sn_pq_batch_filter(self->leaf, batch, keep, &self->scratch, err);
}

sn_status sn_column_write_rows(sn_column_builder *self, int64_t first_row, sn_pq_batch batch,
                               sn_error *err)
{
    const sn_segment *segment = self->segment;
    int64_t batch_end = first_row + (int64_t)batch.row_count;
    int64_t begin = SN_MAX(first_row, segment->first_row);
    int64_t end = SN_MIN(batch_end, segment->first_row + segment->row_count);
    if (begin >= end)
        return SN_OK;
    if (begin > first_row)
        (void)sn_pq_batch_take(self->leaf, &batch, (size_t)(begin - first_row));
    if (end < batch_end)
        batch = sn_pq_batch_take(self->leaf, &batch, (size_t)(end - begin));

    self->nulls_read += (int64_t)(batch.entry_count - batch.value_count);
    if (segment->kept_count < segment->row_count)
        SN_TRY(drop_rows(self, begin, &batch, err));
    self->nulls_written += (int64_t)(batch.entry_count - batch.value_count);
    return batch.entry_count ? sn_pq_chunk_write(self->writer, &batch, err) : SN_OK;
}

/* The general way, which converts and fills in, and finds rows that span pages. */
static sn_status copy_rows(sn_column_builder *self, sn_error *err)
{
    const sn_segment *segment = self->segment;
    const sn_bound_file *file = &segment->source->bound;
    SN_TRY(sn_bound_reader_begin(self->reader, file, self->input, segment->row_group,
                                 self->leaf_index, SN_PQ_READ_INDICES, err));
    SN_TRY(sn_bound_reader_skip(self->reader, segment->first_row, err));

    int64_t end = segment->first_row + segment->row_count, remapped_rows = 0;
    for (int64_t row = segment->first_row; row < end;) {
        sn_pq_batch batch;
        size_t wanted = (size_t)SN_MIN(end - row, SN_COLUMN_BATCH_ENTRIES);
        SN_TRY(sn_env_poll(self->destination->env, err));
        SN_TRY(sn_bound_reader_next(self->reader, wanted, &batch, err));
        if (batch.row_count == 0)
            return sn_fail(err, SN_CORRUPT, "it has fewer rows than its row group");
        SN_TRY(sn_column_write_rows(self, row, batch, err));
        row += (int64_t)batch.row_count;
        if (batch.indices && sn_pq_chunk_uses_dictionary(self->writer))
            remapped_rows += (int64_t)batch.row_count;
    }

    const sn_leaf_binding *binding = &file->leaves[self->leaf_index];
    if (binding->match != SN_LEAF_ABSENT) {
        const sn_pq_row_group *group = sn_segment_row_group(segment);
        double row_bytes =
            (double)group->chunks[binding->source].pages.size_bytes / (double)group->row_count;
        self->steps.remapped += (int64_t)(row_bytes * (double)remapped_rows);
        self->steps.recoded += (int64_t)(row_bytes * (double)(segment->row_count - remapped_rows));
    }
    return SN_OK;
}

/*
 * The input's leaf whose values, and levels if it has any, are ours as they stand; else SN_NO_LEAF.
 * Spark stores an optional field as required whenever the query that wrote it could give no null.
 */
static size_t same_values_leaf(const sn_column_builder *self, const sn_segment *segment)
{
    const sn_bound_file *file = &segment->source->bound;
    const sn_leaf_binding *binding = &file->leaves[self->leaf_index];
    if (binding->match != SN_LEAF_CONVERTED)
        return sn_bound_identical_leaf(file, segment->row_group, self->leaf_index);
    const sn_pq_leaf *from = &file->footer->schema.leaves[binding->source], *to = self->leaf;
    bool is_always_present =
        from->max_def == 0 && to->max_rep == 0 && binding->def_map[0] == to->max_def;
    return is_always_present && binding->conversion.kind == SN_CONVERT_NOTHING &&
                   from->order == to->order
               ? binding->source
               : SN_NO_LEAF;
}

static sn_status copy_segment(sn_column_builder *self, const sn_segment *segment, sn_error *err)
{
    const sn_source *source = segment->source;
    self->segment = segment;
    self->nulls_read = 0;
    sn_arena_reset(&self->arena);
    sn_pq_chunk_new_source(self->writer);
    SN_TRY(sn_source_begin_reading(source, &self->input, err));

    sn_status status = SN_OK;
    bool copied = false;
    size_t leaf = same_values_leaf(self, segment);
    if (leaf != SN_NO_LEAF)
        status = sn_context(err, sn_column_copy_pages(self, leaf, &copied, err), "column %s",
                            self->column->field->path);
    if (status == SN_OK && !copied)
        status = copy_rows(self, err);
    sn_input_close(self->input.input);
    return status;
}

/* The likeliest cause, when memory runs out after all of the part has been read. */
static const sn_source *largest_source(const sn_column_part *part)
{
    const sn_segment *largest = part->segments;
    for (size_t i = 1; i < part->segment_count; i++)
        if (sn_segment_page_bytes(&part->segments[i], part->leaf) >
            sn_segment_page_bytes(largest, part->leaf))
            largest = &part->segments[i];
    return largest->source;
}

sn_status sn_column_build(sn_column_builder *self, const sn_column_part *part, sn_pq_chunk **out,
                          sn_step_bytes *steps, sn_error *err)
{
    *out = NULL;
    self->leaf_index = part->leaf;
    self->leaf = &self->destination->layout.schema.leaves[part->leaf];
    self->column = &self->destination->columns[part->leaf];
    self->guards_dictionary = part->guards_dictionary;
    self->nulls_written = 0;
    self->steps = (sn_step_bytes){0};

    sn_pq_write_options options = self->column->options;
    options.pool = self->pool;
    if (!part->starts_chunk)
        options.dictionary_bytes = 0;
    sn_pq_chunk_begin(self->writer, self->leaf, &options);
    int64_t kept_count = 0;
    for (size_t i = 0; i < part->segment_count; i++) {
        const sn_segment *segment = &part->segments[i];
        kept_count += segment->kept_count;
        SN_TRY(sn_source_blame(segment->source, copy_segment(self, segment, err), err));
    }
    sn_pq_chunk *chunk;
    sn_status status = sn_pq_chunk_finish(self->writer, &chunk, err);
    if (status != SN_OK)
        return sn_context(err, status, "data file %s: column %s", largest_source(part)->file->path,
                          self->column->field->path);

    int64_t rows = sn_pq_chunk_row_count(chunk);
    int64_t nulls = sn_pq_chunk_describe(chunk)->stats.null_count;
    if (rows != kept_count || nulls != self->nulls_written) {
        sn_pq_chunk_free(chunk);
        return sn_fail(err, SN_CORRUPT,
                       "column %s came out with %" PRId64 " rows and %" PRId64
                       " nulls, instead of %" PRId64 " and %" PRId64,
                       self->column->field->path, rows, nulls, kept_count, self->nulls_written);
    }
    *steps = self->steps;
    *out = chunk;
    return SN_OK;
}
