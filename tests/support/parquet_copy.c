#include "parquet/decoder.h"
#include "parquet/reader.h"
#include "parquet/writer.h"
#include "support/memory_file.h"
#include "support/parquet_files.h"

typedef struct copier {
    sn_slice file;
    const parquet_copy_options *options;
    sn_pq_footer footer;
    sn_pq_reader *reader;
    sn_pq_decoder *decoder;
    sn_pq_chunk_writer *writer;
    sn_pq_scratch scratch;
    sn_buffer keep;
} copier;

static sn_status drop_rows(copier *self, const sn_pq_leaf *leaf, int64_t first_row,
                           sn_pq_batch *batch, sn_error *err)
{
    if (self->options->drop_every == 0)
        return SN_OK;
    SN_TRY(sn_buffer_resize(&self->keep, batch->row_count, 1, err));
    for (size_t i = 0; i < batch->row_count; i++)
        self->keep.data[i] = (first_row + (int64_t)i) % self->options->drop_every != 0;
    return sn_pq_batch_filter(leaf, batch, self->keep.data, &self->scratch, err);
}

static sn_status copy_rows(copier *self, size_t group, size_t column, sn_error *err)
{
    const parquet_copy_options *options = self->options;
    const sn_pq_leaf *leaf = &self->footer.schema.leaves[column];
    memory_input input = memory_input_of(self->file);
    sn_pq_chunk_begin(self->writer, leaf, &options->write);
    sn_pq_reader_begin_input(self->reader, &input.base, &self->footer, group, column,
                             options->route == PARQUET_BY_VALUES ? SN_PQ_READ_VALUES
                                                                 : SN_PQ_READ_INDICES);
    SN_TRY(sn_pq_reader_skip(self->reader, options->skip_rows, err));
    for (int64_t row = options->skip_rows;;) {
        sn_pq_batch batch;
        SN_TRY(sn_pq_reader_next(self->reader, options->batch_rows, &batch, err));
        if (batch.row_count == 0)
            return SN_OK;
        SN_ASSERT(batch.row_count <= options->batch_rows && (!batch.rep || batch.rep[0] == 0));
        row += (int64_t)batch.row_count;
        SN_TRY(drop_rows(self, leaf, row - (int64_t)batch.row_count, &batch, err));
        SN_TRY(sn_pq_chunk_write(self->writer, &batch, err));
    }
}

static bool counts_up(const sn_pq_batch *batch)
{
    if (!batch->indices || batch->value_count != batch->dictionary_count)
        return false;
    for (size_t i = 0; i < batch->value_count; i++) {
        if (batch->indices[i] != i)
            return false;
    }
    return true;
}

static sn_status copy_pages(copier *self, const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                            sn_error *err)
{
    sn_pq_write_options write = self->options->write;
    write.codec = chunk->codec;
    sn_pq_chunk_begin(self->writer, leaf, &write);
    sn_pq_decoder_begin(self->decoder, leaf, chunk->codec);
    sn_pq_pages pages =
        sn_pq_pages_in_memory(leaf, chunk, sn_pq_range_in(self->file, chunk->pages));
    sn_pq_page page, dictionary = {0};

    while (!sn_pq_pages_done(&pages)) {
        sn_pq_batch batch;
        SN_TRY(sn_pq_pages_next(&pages, &page, err));
        SN_TRY(sn_pq_decoder_load(self->decoder, &page, err));
        if (page.type == SN_PQ_DICTIONARY_PAGE) {
            dictionary = page;
            continue;
        }
        SN_TRY(sn_pq_decoder_next(self->decoder, SIZE_MAX, &batch, err));
        sn_pq_copy copy = {(int64_t)batch.row_count, sn_pq_batch_stats(leaf, &batch), true};
        if (counts_up(&batch) && sn_pq_chunk_can_copy_values(self->writer, &dictionary)) {
            SN_TRY(sn_pq_chunk_copy_values(self->writer, &dictionary, &batch, &copy, err));
        } else if (page.encoding == SN_PQ_PLAIN && page.def_encoding == SN_PQ_RLE) {
            SN_TRY(sn_pq_chunk_copy_page(self->writer, &page, &copy, err));
        } else {
            SN_TRY(sn_pq_chunk_write(self->writer, &batch, err));
            continue;
        }
        SN_TRY(sn_pq_chunk_note_copied(self->writer, &batch, err));
    }
    return SN_OK;
}

static sn_status copy_chunks(copier *self, sn_pq_writer *file, sn_error *err)
{
    const sn_pq_schema *schema = &self->footer.schema;
    for (size_t group = 0; group < self->footer.row_group_count; group++) {
        for (size_t column = 0; column < schema->leaf_count; column++) {
            const sn_pq_leaf *leaf = &schema->leaves[column];
            if (self->options->route == PARQUET_BY_PAGES && leaf->max_rep == 0)
                SN_TRY(copy_pages(self, leaf, &self->footer.row_groups[group].chunks[column], err));
            else
                SN_TRY(copy_rows(self, group, column, err));
            sn_pq_chunk *chunk;
            SN_TRY(sn_pq_chunk_finish(self->writer, &chunk, err));
            sn_status status = sn_pq_writer_add_chunk(file, chunk, err);
            sn_pq_chunk_free(chunk);
            SN_TRY(status);
        }
    }
    for (size_t i = 0; i < self->footer.key_value_count; i++)
        sn_pq_writer_add_key_value(file, self->footer.key_values[i].key,
                                   self->footer.key_values[i].value);
    const sn_pq_footer *written;
    return sn_pq_writer_finish(file, &written, err);
}

sn_status parquet_copy(sn_slice file, const parquet_copy_options *options, sn_budget *budget,
                       sn_buffer *out, sn_error *err)
{
    sn_compressor *compressor = sn_compressor_new();
    copier self = {.file = file,
                   .options = options,
                   .reader = sn_pq_reader_new(compressor, budget),
                   .decoder = sn_pq_decoder_new(compressor, budget),
                   .writer = sn_pq_chunk_writer_new(compressor, budget),
                   .keep.budget = budget};
    sn_pq_scratch_init(&self.scratch, budget);
    sn_arena arena = {.budget = budget};
    memory_input input = memory_input_of(file);
    memory_output output = memory_output_to(out);
    sn_pq_writer *writer = NULL;
    sn_status status;

    SN_CHECK(sn_pq_footer_read(&input.base, (int64_t)file.size, &arena, &self.footer, err));
    writer = sn_pq_writer_new(&output.base, &self.footer.schema, budget);
    status = copy_chunks(&self, writer, err);
done:
    sn_pq_writer_free(writer);
    sn_pq_reader_free(self.reader);
    sn_pq_decoder_free(self.decoder);
    sn_pq_chunk_writer_free(self.writer);
    sn_pq_scratch_clear(&self.scratch);
    sn_buffer_clear(&self.keep);
    sn_arena_clear(&arena);
    sn_compressor_free(compressor);
    return status;
}
