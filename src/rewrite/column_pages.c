/* Walks the pages of an input chunk that needs no conversion, and decides what each one costs. */
#include "codec/prepend.h"
#include "parquet/page_index.h"
#include "rewrite/column_builder.h"

#include <inttypes.h>

/* A page may be this many times the table's page size and still be spliced. */
#define OVERSIZE_FACTOR 4

/* Writers cut the bounds in a column index to 64 bytes, which is at least this many characters. */
#define INDEX_BOUND_CHARACTERS 16

typedef struct walk {
    sn_column_builder *builder;
    const sn_segment *segment;
    const sn_pq_leaf *leaf; /* The input's. */
    const sn_pq_chunk_info *chunk;
    int64_t chunk_rows;
    int64_t end_row; /* Of the segment. */

    sn_pq_pages pages;
    int64_t row;              /* The first of the next page. */
    int64_t dictionary_bytes; /* Counted under the step of the first page that uses it. */
    bool spliced_last;
    bool skipped_any;

    bool tried_index;
    sn_pq_page_index index;
    size_t index_at;
} walk;

static sn_status read_range(walk *self, sn_pq_range range, sn_slice *out, sn_error *err)
{
    sn_column_builder *builder = self->builder;
    sn_input *input = builder->input.input;
    if (!input || range.size_bytes == 0) {
        *out = range.size_bytes ? sn_pq_range_in(builder->input.bytes, range) : (sn_slice){0};
        return SN_OK;
    }
    size_t size_bytes = (size_t)range.size_bytes;
    SN_TRY(sn_arena_check(&builder->arena, size_bytes, 1, err));
    void *bytes = sn_arena_alloc(&builder->arena, size_bytes, 1);
    *out = sn_slice_of(bytes, size_bytes);
    return input->read_at(input, range.offset, size_bytes, bytes, err);
}

static sn_status load_index(walk *self, sn_error *err)
{
    bool wanted = !self->tried_index && self->chunk->offset_index.size_bytes;
    self->tried_index = true;
    if (!wanted)
        return SN_OK;
    sn_slice offsets, bounds;
    SN_TRY(read_range(self, self->chunk->offset_index, &offsets, err));
    SN_TRY(read_range(self, self->chunk->column_index, &bounds, err));
    sn_status status = sn_pq_page_index_parse(self->leaf, self->chunk, self->chunk_rows, offsets,
                                              bounds, &self->builder->arena, &self->index, err);
    /* The pages say all that an index does, so a damaged one only costs time. */
    if (status == SN_CORRUPT)
        self->index = (sn_pq_page_index){0};
    return status == SN_CORRUPT ? SN_OK : status;
}

/* `*out` is NULL if no index lists the page as starting where we know that it does. */
static sn_status find_in_index(walk *self, const sn_pq_page *page, const sn_pq_page_entry **out,
                               sn_error *err)
{
    SN_TRY(load_index(self, err));
    const sn_pq_page_entry *entries = self->index.pages;
    while (self->index_at < self->index.page_count && entries[self->index_at].offset < page->offset)
        self->index_at++;
    bool found = self->index_at < self->index.page_count &&
                 entries[self->index_at].offset == page->offset &&
                 entries[self->index_at].first_row == self->row;
    *out = found ? &entries[self->index_at] : NULL;
    return SN_OK;
}

static bool is_only_page(const walk *self, const sn_pq_page *page)
{
    return (int64_t)page->entry_count == self->chunk->entry_count;
}

/*
 * 0 if unknown. Without an index, a repeated column's rows may run from one page into the next,
 * also in the version 2 pages of some writers.
 */
static sn_status count_rows(walk *self, const sn_pq_page *page, int64_t *out, sn_error *err)
{
    if (self->leaf->max_rep == 0) {
        *out = (int64_t)page->entry_count;
    } else if (is_only_page(self, page)) {
        *out = self->chunk_rows;
    } else {
        const sn_pq_page_entry *entry;
        SN_TRY(find_in_index(self, page, &entry, err));
        *out = entry ? entry->row_count : 0;
    }
    return SN_OK;
}

/* A repeated column's page comes whole, to give whole rows and to check its row count. */
static sn_status next_batch(const walk *self, int64_t page_rows, sn_pq_batch *out, sn_error *err)
{
    sn_pq_decoder *decoder = self->builder->decoder;
    if (self->leaf->max_rep == 0)
        return sn_pq_decoder_next(decoder, SN_COLUMN_BATCH_ENTRIES, out, err);
    SN_TRY(sn_pq_decoder_next(decoder, SIZE_MAX, out, err));
    if (out->rep[0] != 0 || (int64_t)out->row_count != page_rows)
        return sn_fail(err, SN_CORRUPT, "a page does not hold the %" PRId64 " rows that it should",
                       page_rows);
    return SN_OK;
}

static bool is_kept_whole(const walk *self, int64_t row_count)
{
    const sn_segment *segment = self->segment;
    return self->row >= segment->first_row && self->row + row_count <= self->end_row &&
           (segment->kept_count == segment->row_count ||
            sn_segment_count_dropped(segment, self->row, row_count) == 0);
}

/* Whether the page's codec and size would do for the output. */
static bool suits_output(const walk *self, const sn_pq_page *page, int64_t row_count)
{
    const sn_pq_write_options *options = &self->builder->column->options;
    /* Many writers overshoot the defaults, so the limits are tight only where a table lowers them.
     */
    sn_pq_write_options defaults = sn_pq_write_defaults();
    size_t most_bytes = options->page_bytes < defaults.page_bytes
                            ? options->page_bytes + options->page_bytes / 4
                            : OVERSIZE_FACTOR * options->page_bytes;
    bool too_many_rows =
        options->page_rows < defaults.page_rows && (size_t)row_count > options->page_rows;
    return self->chunk->codec == options->codec && !too_many_rows &&
           page->uncompressed_bytes <= most_bytes;
}

static bool is_tiny(const walk *self, const sn_pq_page *page, int64_t row_count)
{
    return sn_is_tiny_page(self->builder->destination, self->builder->leaf_index,
                           page->uncompressed_bytes, row_count);
}

static bool lacks_levels(const walk *self)
{
    return self->leaf->max_def < self->builder->leaf->max_def;
}

static bool should_splice(const walk *self, const sn_pq_page *page, int64_t row_count)
{
    const sn_column_builder *builder = self->builder;
    bool has_rle_levels = page->type == SN_PQ_DATA_PAGE_V2 ||
                          (page->def_encoding == SN_PQ_RLE && page->rep_encoding == SN_PQ_RLE);
    if (page->encoding != SN_PQ_PLAIN || !has_rle_levels || !suits_output(self, page, row_count) ||
        !is_kept_whole(self, row_count))
        return false;
    if (lacks_levels(self) && !sn_pq_chunk_can_copy_values(builder->writer, page))
        return false;
    if (builder->guards_dictionary && sn_pq_chunk_uses_dictionary(builder->writer))
        return false;
    /* A chunk's short last page would most likely come out as the same short page. */
    return !is_tiny(self, page, row_count) ||
           (self->spliced_last && sn_pq_pages_done(&self->pages));
}

/* Whether statistics that the input states for the page make decoding it needless. */
static bool accept_stats(const walk *self, const sn_pq_page *page, sn_pq_stats stated,
                         sn_pq_stats *out)
{
    const sn_column_builder *builder = self->builder;
    if (stated.nan_count == SN_PQ_UNKNOWN_COUNT &&
        self->segment->source->has_no_nan[builder->leaf_index])
        stated.nan_count = 0;
    if (!sn_pq_stats_complete(self->leaf, &stated, (int64_t)page->entry_count))
        return false;

    /* A string bound that may have been cut will do, if the manifest cuts it at least as short. */
    sn_metrics_mode mode = builder->column->metrics;
    bool is_cut = mode.level < SN_METRICS_TRUNCATE ||
                  (mode.level == SN_METRICS_TRUNCATE && mode.length <= INDEX_BOUND_CHARACTERS);
    bool is_exact = !stated.has_bounds || (stated.min_is_exact && stated.max_is_exact);
    *out = stated;
    return is_exact || (is_cut && self->leaf->type == SN_PQ_BYTE_ARRAY);
}

static sn_status find_stats(walk *self, const sn_pq_page *page, sn_pq_stats *out, bool *found,
                            sn_error *err)
{
    *found = (is_only_page(self, page) && accept_stats(self, page, self->chunk->stats, out)) ||
             accept_stats(self, page, page->stats, out);
    if (*found)
        return SN_OK;
    const sn_pq_page_entry *entry;
    SN_TRY(find_in_index(self, page, &entry, err));
    *found = entry && accept_stats(self, page, entry->stats, out);
    return SN_OK;
}

/* Decodes a page that is to be spliced, to check it and to learn what the input does not state. */
static sn_status inspect(walk *self, const sn_pq_page *page, int64_t row_count, bool need_stats,
                         sn_error *err)
{
    sn_column_builder *builder = self->builder;
    SN_TRY(sn_pq_decoder_load(builder->decoder, page, err));
    sn_pq_stats_sum_reset(&builder->page_stats);
    while (sn_pq_decoder_remaining(builder->decoder)) {
        sn_pq_batch batch;
        SN_TRY(next_batch(self, row_count, &batch, err));
        if (need_stats) {
            sn_pq_stats stats = sn_pq_batch_stats(builder->leaf, &batch);
            SN_TRY(sn_pq_stats_sum_add(&builder->page_stats, builder->leaf, &stats,
                                       (int64_t)batch.entry_count, err));
        }
        SN_TRY(sn_pq_chunk_note_copied(builder->writer, &batch, err));
    }
    return SN_OK;
}

/* A version 2 header, which the CRC does not cover, also says where the compressed values start. */
static bool is_crc_enough(const walk *self, const sn_pq_page *page)
{
    if (!page->has_crc || page->type != SN_PQ_DATA_PAGE_V2)
        return page->has_crc;
    size_t level_bytes = page->rep_bytes + page->def_bytes;
    sn_slice values = sn_slice_of(page->body.data + level_bytes, page->body.size - level_bytes);
    return page->is_compressed && self->chunk->codec != SN_CODEC_NONE &&
           sn_can_prepend(self->chunk->codec, values, page->uncompressed_bytes - level_bytes);
}

static void count_spliced(walk *self, const sn_pq_copy *copy, int64_t size_bytes)
{
    self->builder->nulls_read += copy->stats.null_count;
    self->builder->nulls_written += copy->stats.null_count;
    self->builder->steps.spliced += size_bytes;
}

static sn_status splice(walk *self, const sn_pq_page *page, int64_t row_count, sn_error *err)
{
    sn_column_builder *builder = self->builder;
    sn_pq_copy copy = {.row_count = row_count, .borrow = !builder->input.input};
    bool has_stats;
    SN_TRY(find_stats(self, page, &copy.stats, &has_stats, err));
    if (has_stats && is_crc_enough(self, page) && !builder->column->options.bloom_max_bytes)
        SN_TRY(sn_pq_page_check_crc(page, err));
    else
        SN_TRY(inspect(self, page, row_count, !has_stats, err));
    if (!has_stats)
        copy.stats = builder->page_stats.stats;
    count_spliced(self, &copy, (int64_t)page->body.size);
    if (!lacks_levels(self))
        return sn_pq_chunk_copy_page(builder->writer, page, &copy, err);
    sn_pq_batch all_present = sn_pq_batch_of(NULL, page->entry_count);
    return sn_pq_chunk_copy_values(builder->writer, page, &all_present, &copy, err);
}

static sn_status decode(walk *self, const sn_pq_page *page, int64_t row_count, sn_error *err)
{
    sn_column_builder *builder = self->builder;
    SN_TRY(sn_pq_decoder_load(builder->decoder, page, err));
    for (int64_t row = self->row; row < self->end_row && row < self->row + row_count;) {
        sn_pq_batch batch;
        SN_TRY(next_batch(self, row_count, &batch, err));
        SN_TRY(sn_column_write_rows(builder, row, batch, err));
        row += (int64_t)batch.row_count;
    }

    /* A page that two segments share is counted by the first. */
    if (self->row < self->segment->first_row)
        return SN_OK;
    int64_t size_bytes = (int64_t)page->body.size + self->dictionary_bytes;
    self->dictionary_bytes = 0;
    if (sn_pq_page_uses_dictionary(page) && sn_pq_chunk_uses_dictionary(builder->writer))
        builder->steps.remapped += size_bytes;
    else
        builder->steps.recoded += size_bytes;
    return SN_OK;
}

static sn_status copy_page(walk *self, const sn_pq_page *page, int64_t row_count, sn_error *err)
{
    const sn_segment *segment = self->segment;
    int64_t begin = SN_MAX(self->row, segment->first_row);
    int64_t count = SN_MIN(self->row + row_count, self->end_row) - begin;
    if (count <= 0 || (segment->kept_count < segment->row_count &&
                       sn_segment_count_dropped(segment, begin, count) == count)) {
        self->skipped_any = true;
        return SN_OK;
    }
    self->spliced_last = should_splice(self, page, row_count);
    return self->spliced_last ? splice(self, page, row_count, err)
                              : decode(self, page, row_count, err);
}

static sn_bookmark current_place(const walk *self)
{
    return (sn_bookmark){self->pages.offset, self->pages.entries_left, self->row,
                         self->pages.tally};
}

static void jump_to(walk *self, sn_bookmark place)
{
    sn_pq_pages *pages = &self->pages;
    size_t distance = (size_t)(place.offset - pages->offset);
    pages->ahead = distance < pages->ahead.size
                       ? sn_slice_of(pages->ahead.data + distance, pages->ahead.size - distance)
                       : (sn_slice){0};
    pages->offset = place.offset;
    pages->entries_left = place.entries_left;
    pages->tally = place.tally;
    self->row = place.row;
}

/* Passes over the pages that an earlier segment of this row group has finished with. */
static void resume(walk *self)
{
    sn_bookmarks *bookmarks = self->segment->bookmarks;
    if (!bookmarks)
        return;
    pthread_mutex_lock(&bookmarks->lock);
    sn_bookmark place = bookmarks->leaves[self->builder->leaf_index];
    pthread_mutex_unlock(&bookmarks->lock);
    if (place.row > self->row && place.row <= self->segment->first_row)
        jump_to(self, place);
}

static void leave_bookmark(const walk *self, sn_bookmark place)
{
    sn_bookmarks *bookmarks = self->segment->bookmarks;
    if (!bookmarks)
        return;
    pthread_mutex_lock(&bookmarks->lock);
    bookmarks->leaves[self->builder->leaf_index] = place;
    pthread_mutex_unlock(&bookmarks->lock);
}

static bool counts_up(const uint32_t *indices, size_t count, size_t first)
{
    uint32_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference |= indices[i] ^ (uint32_t)(first + i);
    return difference == 0;
}

/*
 * Reads on from `probe` while the indices run 0, 1, 2 and so on, gathering the levels. `*levels`
 * has fewer values than the dictionary unless that holds for whole pages up to its last value.
 */
static sn_status follow_indices(walk *self, sn_pq_pages *probe, size_t dictionary_count,
                                sn_pq_batch *levels, sn_error *err)
{
    sn_column_builder *builder = self->builder;
    size_t entry_count = 0, value_count = 0;
    builder->levels.size = 0;
    while (value_count < dictionary_count) {
        sn_pq_page page;
        if (sn_pq_pages_done(probe))
            return SN_OK;
        SN_TRY(sn_pq_pages_next(probe, &page, err));
        if (!sn_pq_page_uses_dictionary(&page) ||
            entry_count + page.entry_count > (size_t)self->end_row)
            return SN_OK;
        SN_TRY(sn_pq_decoder_load(builder->decoder, &page, err));
        while (sn_pq_decoder_remaining(builder->decoder)) {
            sn_pq_batch batch;
            SN_TRY(sn_pq_decoder_next(builder->decoder, SN_COLUMN_BATCH_ENTRIES, &batch, err));
            if (!counts_up(batch.indices, batch.value_count, value_count))
                return SN_OK;
            SN_TRY(sn_buffer_resize(&builder->levels, entry_count + batch.entry_count, 1, err));
            if (batch.def)
                memcpy(builder->levels.data + entry_count, batch.def, batch.entry_count);
            else
                memset(builder->levels.data + entry_count, self->leaf->max_def, batch.entry_count);
            entry_count += batch.entry_count;
            value_count += batch.value_count;
        }
    }
    *levels = (sn_pq_batch){.entry_count = entry_count,
                            .value_count = value_count,
                            .row_count = entry_count,
                            .def = value_count < entry_count ? builder->levels.data : NULL};
    return SN_OK;
}

static bool may_be_all_distinct(const walk *self, const sn_pq_page *dictionary)
{
    const sn_pq_chunk_info *chunk = self->chunk;
    int64_t count = (int64_t)dictionary->entry_count;
    if (self->leaf->max_rep || self->segment->first_row || count == 0 ||
        is_tiny(self, dictionary, count) || !suits_output(self, dictionary, count) ||
        !sn_pq_chunk_can_copy_values(self->builder->writer, dictionary))
        return false;
    bool is_all_indices = chunk->has_encoding_stats && chunk->plain_pages + chunk->other_pages == 0;
    return !is_all_indices || chunk->stats.null_count == SN_PQ_UNKNOWN_COUNT ||
           count == chunk->entry_count - chunk->stats.null_count;
}

/*
 * Some writers give every column a dictionary. Where no value repeats, the dictionary page already
 * holds the plain values in order, so it is spliced in place of the pages that index it.
 */
static sn_status splice_dictionary(walk *self, const sn_pq_page *dictionary, sn_error *err)
{
    sn_column_builder *builder = self->builder;
    sn_pq_pages probe = self->pages;
    probe.window = &builder->probe_window; /* `dictionary` points into the other one. */
    sn_pq_batch levels = {0};
    SN_TRY(follow_indices(self, &probe, dictionary->entry_count, &levels, err));
    int64_t row_count = (int64_t)levels.row_count;
    if (levels.value_count != dictionary->entry_count || !is_kept_whole(self, row_count))
        return SN_OK;

    sn_pq_batch values = sn_pq_decoder_dictionary(builder->decoder);
    sn_pq_copy copy = {.row_count = row_count, .borrow = !builder->input.input};
    sn_pq_page merged = {.entry_count = levels.entry_count};
    if (!is_only_page(self, &merged) ||
        !accept_stats(self, &merged, self->chunk->stats, &copy.stats))
        copy.stats = sn_pq_batch_stats(builder->leaf, &values);
    copy.stats.null_count = (int64_t)(levels.entry_count - levels.value_count);
    levels.values = values.values;
    SN_TRY(sn_pq_chunk_note_copied(builder->writer, &levels, err));
    SN_TRY(sn_pq_chunk_copy_values(builder->writer, dictionary, &levels, &copy, err));

    count_spliced(self, &copy, probe.offset - dictionary->offset);
    self->dictionary_bytes = 0;
    self->spliced_last = true;
    jump_to(self, (sn_bookmark){probe.offset, probe.entries_left, row_count, probe.tally});
    return SN_OK;
}

static sn_status load_dictionary(walk *self, const sn_pq_page *page, sn_error *err)
{
    SN_TRY(sn_pq_decoder_load(self->builder->decoder, page, err));
    if (self->segment->first_row == 0)
        self->dictionary_bytes = (int64_t)page->body.size;
    return may_be_all_distinct(self, page) ? splice_dictionary(self, page, err) : SN_OK;
}

static sn_status check_totals(const walk *self, sn_error *err)
{
    if (self->row < self->end_row || self->row > self->chunk_rows ||
        sn_pq_pages_done(&self->pages) != (self->row == self->chunk_rows))
        return sn_fail(err, SN_CORRUPT, "its pages do not hold the row group's %" PRId64 " rows",
                       self->chunk_rows);

    /* Writers agree on what counts as a null only outside structs and lists. */
    int64_t stated = self->chunk->stats.null_count, found = self->builder->nulls_read;
    bool saw_all = self->segment->row_count == self->chunk_rows && !self->skipped_any;
    if (saw_all && !self->builder->column->field->parent && self->leaf->max_def <= 1 &&
        self->leaf->max_rep == 0 && stated != SN_PQ_UNKNOWN_COUNT && stated != found)
        return sn_fail(err, SN_CORRUPT,
                       "its pages hold %" PRId64 " nulls, but the footer says %" PRId64, found,
                       stated);
    return SN_OK;
}

/* A page that was spliced on the strength of its CRC may still have had a damaged header. */
static sn_status decode_all(walk *self, sn_pq_pages pages, sn_error *err)
{
    sn_pq_decoder *decoder = self->builder->decoder;
    sn_pq_decoder_begin(decoder, self->leaf, self->chunk->codec);
    while (!sn_pq_pages_done(&pages)) {
        sn_pq_page page;
        SN_TRY(sn_pq_pages_next(&pages, &page, err));
        SN_TRY(sn_pq_decoder_load(decoder, &page, err));
        for (sn_pq_batch batch; sn_pq_decoder_remaining(decoder);)
            SN_TRY(sn_pq_decoder_next(decoder, SN_COLUMN_BATCH_ENTRIES, &batch, err));
    }
    return SN_OK;
}

static sn_status walk_pages(walk *self, bool *copied, sn_error *err)
{
    const sn_pq_pages start = self->pages;
    sn_bookmark place = {0};
    bool has_crcs = false;
    while (self->row < self->end_row && !sn_pq_pages_done(&self->pages)) {
        sn_pq_page page;
        bool is_first = self->pages.offset == self->chunk->pages.offset;
        place = current_place(self);
        SN_TRY(sn_env_poll(self->builder->destination->env, err));
        SN_TRY(sn_pq_pages_next(&self->pages, &page, err));
        has_crcs |= page.has_crc;
        if (page.type == SN_PQ_DICTIONARY_PAGE) {
            SN_TRY(load_dictionary(self, &page, err));
        } else {
            int64_t row_count;
            SN_TRY(count_rows(self, &page, &row_count, err));
            if (row_count == 0 && self->row == 0)
                return SN_OK;
            if (row_count == 0)
                return sn_fail(err, SN_CORRUPT, "its offset index does not match its pages");
            SN_TRY(copy_page(self, &page, row_count, err));
            self->row += row_count;
        }
        if (is_first)
            resume(self);
    }
    leave_bookmark(self, place);
    *copied = true;
    if (has_crcs && sn_pq_pages_done(&self->pages) && !sn_pq_pages_match_footer(&self->pages))
        SN_TRY(decode_all(self, start, err));
    return check_totals(self, err);
}

sn_status sn_column_copy_pages(sn_column_builder *self, size_t input_leaf, bool *copied,
                               sn_error *err)
{
    const sn_segment *segment = self->segment;
    const sn_pq_row_group *group = sn_segment_row_group(segment);
    const sn_pq_leaf *leaf = &segment->source->footer.schema.leaves[input_leaf];
    const sn_pq_chunk_info *chunk = &group->chunks[input_leaf];
    walk state = {
        .builder = self,
        .segment = segment,
        .leaf = leaf,
        .chunk = chunk,
        .chunk_rows = group->row_count,
        .end_row = segment->first_row + segment->row_count,
        .pages = self->input.input
                     ? sn_pq_pages_on_input(leaf, chunk, self->input.input, &self->window)
                     : sn_pq_pages_in_memory(leaf, chunk,
                                             sn_pq_range_in(self->input.bytes, chunk->pages)),
    };
    sn_pq_decoder_begin(self->decoder, leaf, chunk->codec);
    return walk_pages(&state, copied, err);
}
