#include "parquet/reader.h"

#include "parquet/decoder.h"

#include <inttypes.h>

/* Bounds what is decoded at once, however many entries a page packs into its runs. */
#define MAX_STEP_ENTRIES ((size_t)32 * 1024)

struct sn_pq_reader {
    sn_pq_decoder *decoder;
    sn_buffer window;
    sn_pq_scratch scratch;
    sn_pq_column split_row; /* A row whose entries were not all decoded in one step. */

    sn_pq_pages pages;
    sn_pq_read_mode mode;
    int64_t row_count;
    int64_t rows_read;
    sn_pq_batch decoded; /* Of a repeated leaf: what is yet to be returned. */
};

sn_pq_reader *sn_pq_reader_new(sn_compressor *compressor, sn_budget *budget)
{
    sn_pq_reader *self = SN_NEW(sn_pq_reader);
    self->decoder = sn_pq_decoder_new(compressor, budget);
    self->window.budget = budget;
    sn_pq_scratch_init(&self->scratch, budget);
    sn_pq_column_init(&self->split_row, NULL, budget);
    return self;
}

void sn_pq_reader_free(sn_pq_reader *reader)
{
    if (!reader)
        return;
    sn_pq_decoder_free(reader->decoder);
    sn_buffer_clear(&reader->window);
    sn_pq_scratch_clear(&reader->scratch);
    sn_pq_column_clear(&reader->split_row);
    free(reader);
}

void sn_pq_reader_begin(sn_pq_reader *reader, sn_pq_pages pages, int64_t row_count,
                        sn_pq_read_mode mode)
{
    sn_pq_decoder_begin(reader->decoder, pages.leaf, pages.chunk->codec);
    reader->pages = pages;
    reader->mode = mode;
    reader->row_count = row_count;
    reader->rows_read = 0;
    reader->decoded = (sn_pq_batch){0};
}

void sn_pq_reader_begin_input(sn_pq_reader *reader, sn_input *input, const sn_pq_footer *footer,
                              size_t row_group, size_t leaf, sn_pq_read_mode mode)
{
    const sn_pq_row_group *group = &footer->row_groups[row_group];
    sn_pq_pages pages = sn_pq_pages_on_input(&footer->schema.leaves[leaf], &group->chunks[leaf],
                                             input, &reader->window);
    sn_pq_reader_begin(reader, pages, group->row_count, mode);
}

static bool all_decoded(const sn_pq_reader *self)
{
    return sn_pq_pages_done(&self->pages) && sn_pq_decoder_remaining(self->decoder) == 0;
}

/* Only while some entries remain. */
static sn_status decode(sn_pq_reader *self, size_t max_entries, sn_pq_batch *out, sn_error *err)
{
    while (sn_pq_decoder_remaining(self->decoder) == 0) {
        sn_pq_page page;
        SN_TRY(sn_pq_pages_next(&self->pages, &page, err));
        SN_TRY(sn_pq_decoder_load(self->decoder, &page, err));
    }
    return sn_pq_decoder_next(self->decoder, SN_MIN(max_entries, MAX_STEP_ENTRIES), out, err);
}

/* Gathers the one row in `decoded` and its entries in the steps that follow. */
static sn_status join_row(sn_pq_reader *self, sn_pq_batch *out, sn_error *err)
{
    const sn_pq_leaf *leaf = self->pages.leaf;
    sn_pq_column_reset(&self->split_row, leaf);
    sn_pq_batch part = sn_pq_batch_take(leaf, &self->decoded, 1);
    SN_TRY(sn_pq_column_append(&self->split_row, &part, err));
    while (self->decoded.entry_count == 0 && !all_decoded(self)) {
        SN_TRY(decode(self, MAX_STEP_ENTRIES, &self->decoded, err));
        part = sn_pq_batch_take(leaf, &self->decoded, 0);
        SN_TRY(sn_pq_column_append(&self->split_row, &part, err));
    }
    *out = sn_pq_column_batch(&self->split_row);
    return SN_OK;
}

static sn_status next_repeated(sn_pq_reader *self, size_t max_rows, sn_pq_batch *out, sn_error *err)
{
    if (self->decoded.entry_count == 0) {
        SN_TRY(decode(self, MAX_STEP_ENTRIES, &self->decoded, err));
        if (self->decoded.rep[0] != 0)
            return sn_fail(err, SN_CORRUPT, "its first value does not start a row");
    }
    /* The last row decoded is known to be whole only once the next one starts. */
    size_t whole_rows = self->decoded.row_count - !all_decoded(self);
    if (whole_rows == 0)
        return join_row(self, out, err);
    *out = sn_pq_batch_take(self->pages.leaf, &self->decoded, SN_MIN(max_rows, whole_rows));
    return SN_OK;
}

static bool at_end(const sn_pq_reader *self)
{
    return all_decoded(self) && self->decoded.entry_count == 0;
}

static sn_status next(sn_pq_reader *self, size_t max_rows, sn_pq_batch *out, sn_error *err)
{
    const sn_pq_leaf *leaf = self->pages.leaf;
    *out = (sn_pq_batch){0};
    if (!at_end(self))
        SN_TRY(leaf->max_rep > 0 ? next_repeated(self, max_rows, out, err)
                                 : decode(self, max_rows, out, err));
    self->rows_read += (int64_t)out->row_count;
    if (self->rows_read > self->row_count || at_end(self) != (self->rows_read == self->row_count))
        return sn_fail(err, SN_CORRUPT, "its pages do not hold the row group's %" PRId64 " rows",
                       self->row_count);
    return SN_OK;
}

static sn_status in_column(const sn_pq_reader *self, sn_status status, sn_error *err)
{
    if (status == SN_OK)
        return SN_OK;
    return sn_context(err, status, "column %s", sn_pq_node_path(self->pages.leaf->node).text);
}

sn_status sn_pq_reader_next(sn_pq_reader *reader, size_t max_rows, sn_pq_batch *out, sn_error *err)
{
    SN_ASSERT(max_rows > 0);
    SN_TRY(in_column(reader, next(reader, max_rows, out, err), err));
    if (reader->mode == SN_PQ_READ_VALUES)
        return sn_pq_batch_materialise(reader->pages.leaf, out, &reader->scratch, err);
    return SN_OK;
}

static sn_status skip_to(sn_pq_reader *self, int64_t row, sn_error *err)
{
    while (self->rows_read < row) {
        size_t row_count = (size_t)(row - self->rows_read);
        if (self->pages.leaf->max_rep > 0 || sn_pq_decoder_remaining(self->decoder) > 0 ||
            sn_pq_pages_done(&self->pages)) {
            sn_pq_batch unused;
            SN_TRY(next(self, row_count, &unused, err));
            continue;
        }
        sn_pq_page page;
        SN_TRY(sn_pq_pages_next(&self->pages, &page, err));
        if (page.type == SN_PQ_DICTIONARY_PAGE || page.entry_count > row_count)
            SN_TRY(sn_pq_decoder_load(self->decoder, &page, err));
        else
            self->rows_read += (int64_t)page.entry_count;
    }
    return SN_OK;
}

sn_status sn_pq_reader_skip(sn_pq_reader *reader, int64_t row_count, sn_error *err)
{
    int64_t row = reader->rows_read + SN_MIN(row_count, reader->row_count - reader->rows_read);
    return in_column(reader, skip_to(reader, row, err), err);
}
