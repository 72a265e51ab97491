#include "parquet/chunk_writer.h"

#include "codec/prepend.h"
#include "parquet/bloom.h"
#include "parquet/chunk.h"
#include "parquet/dictionary.h"
#include "parquet/rle.h"

/* Batches are taken in steps that stay in cache and overshoot a limit only a little. */
#define STEP_ROWS ((size_t)4096)

/* Evenly spread indices do not compress. After such a page, a few get a level that barely tries. */
#define TOKEN_ZSTD_LEVEL (-1000)
#define TOKEN_PAGES 7
#define WORTHWHILE_PERCENT 99
#define TELLING_PAGE_BYTES 4096

struct sn_pq_chunk_writer {
    sn_compressor *compressor;
    sn_budget *budget;
    const sn_pq_leaf *leaf;
    sn_pq_write_options options;
    sn_pq_chunk *chunk;

    bool uses_dictionary;
    sn_pq_dictionary dictionary;
    size_t token_pages_left;
    sn_buffer bloom_filter;
    int64_t unnoted_entries; /* In copied pages, but not yet in the bloom filter. */

    /* The page being filled. */
    sn_pq_column levels;
    sn_buffer indices;
    sn_buffer plain; /* With a byte for each boolean. */
    sn_pq_stats_sum plain_stats;

    sn_buffer encoded;
    sn_buffer compressed;
    sn_buffer header;
};

sn_pq_write_options sn_pq_write_defaults(void)
{
    return (sn_pq_write_options){.codec = SN_CODEC_ZSTD,
                                 .level = SN_LEVEL_DEFAULT,
                                 .page_bytes = (size_t)1024 * 1024,
                                 .page_rows = 20000,
                                 .dictionary_bytes = (size_t)2 * 1024 * 1024,
                                 .bloom_fpp = 0.01};
}

sn_pq_chunk_writer *sn_pq_chunk_writer_new(sn_compressor *compressor, sn_budget *budget)
{
    sn_pq_chunk_writer *self = SN_NEW(sn_pq_chunk_writer);
    self->compressor = compressor;
    self->budget = self->bloom_filter.budget = self->indices.budget = self->plain.budget = budget;
    self->encoded.budget = self->compressed.budget = self->header.budget = budget;
    sn_pq_dictionary_init(&self->dictionary, budget);
    sn_pq_column_init(&self->levels, NULL, budget);
    sn_pq_stats_sum_init(&self->plain_stats, budget);
    return self;
}

void sn_pq_chunk_writer_free(sn_pq_chunk_writer *writer)
{
    if (!writer)
        return;
    sn_pq_chunk_free(writer->chunk);
    sn_pq_dictionary_clear(&writer->dictionary);
    sn_buffer_clear(&writer->bloom_filter);
    sn_pq_column_clear(&writer->levels);
    sn_buffer_clear(&writer->indices);
    sn_buffer_clear(&writer->plain);
    sn_pq_stats_sum_clear(&writer->plain_stats);
    sn_buffer_clear(&writer->encoded);
    sn_buffer_clear(&writer->compressed);
    sn_buffer_clear(&writer->header);
    free(writer);
}

static void begin_page(sn_pq_chunk_writer *self)
{
    sn_pq_column_reset(&self->levels, self->leaf);
    self->indices.size = self->plain.size = 0;
    sn_pq_stats_sum_reset(&self->plain_stats);
}

void sn_pq_chunk_begin(sn_pq_chunk_writer *writer, const sn_pq_leaf *leaf,
                       const sn_pq_write_options *options)
{
    SN_ASSERT(options->page_bytes > 0 && options->page_rows > 0);
    sn_pq_chunk_free(writer->chunk);
    writer->chunk = sn_pq_chunk_new(leaf, options, writer->budget);
    writer->leaf = leaf;
    writer->options = *options;
    /* Readers support neither of these for booleans. */
    writer->uses_dictionary = options->dictionary_bytes > 0 && leaf->type != SN_PQ_BOOLEAN;
    if (leaf->type == SN_PQ_BOOLEAN)
        writer->options.bloom_max_bytes = 0;
    writer->bloom_filter.size = writer->token_pages_left = 0;
    writer->unnoted_entries = 0;
    sn_pq_dictionary_reset(&writer->dictionary, leaf);
    begin_page(writer);
}

void sn_pq_chunk_new_source(sn_pq_chunk_writer *writer)
{
    sn_pq_dictionary_new_source(&writer->dictionary);
}

bool sn_pq_chunk_uses_dictionary(const sn_pq_chunk_writer *writer)
{
    return writer->uses_dictionary;
}

static sn_status add_to_bloom(sn_pq_chunk_writer *self, const sn_pq_batch *batch, sn_error *err)
{
    if (self->options.bloom_max_bytes == 0)
        return SN_OK;
    if (self->bloom_filter.size == 0)
        SN_TRY(sn_pq_bloom_begin(&self->bloom_filter, self->options.bloom_max_bytes, err));
    sn_pq_bloom_add(&self->bloom_filter, self->leaf, batch);
    return SN_OK;
}

/* `size_bytes` is the batch's sn_pq_batch_plain_bytes. */
static sn_status encode_plain(const sn_pq_leaf *leaf, const sn_pq_batch *batch, size_t size_bytes,
                              sn_buffer *out, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(out, size_bytes, err));
    uint8_t *to = out->data + out->size;
    out->size += size_bytes;
    if (leaf->type != SN_PQ_BYTE_ARRAY) {
        sn_pq_batch_copy_values(leaf, batch, to);
        return SN_OK;
    }
    const sn_slice *values = batch->values;
    const uint32_t *indices = batch->indices;
    for (size_t i = 0, count = batch->value_count; i < count; i++) {
        sn_slice value = values[indices ? indices[i] : i];
        sn_store_u32(to, (uint32_t)value.size);
        if (value.size > 0)
            memcpy(to + sizeof(uint32_t), value.data, value.size);
        to += sizeof(uint32_t) + value.size;
    }
    return SN_OK;
}

static sn_status add_plain_values(sn_pq_chunk_writer *self, const sn_pq_batch *batch,
                                  size_t size_bytes, sn_error *err)
{
    SN_TRY(encode_plain(self->leaf, batch, size_bytes, &self->plain, err));
    SN_TRY(add_to_bloom(self, batch, err));
    sn_pq_stats stats = sn_pq_batch_stats(self->leaf, batch);
    return sn_pq_stats_sum_add(&self->plain_stats, self->leaf, &stats, (int64_t)batch->entry_count,
                               err);
}

/* The page being filled, while it is dictionary-encoded. */
static sn_pq_batch pending_indices(const sn_pq_chunk_writer *self)
{
    sn_pq_batch batch = sn_pq_column_batch(&self->levels);
    batch.values = self->dictionary.values.data;
    batch.indices = (const uint32_t *)self->indices.data;
    batch.dictionary_count = self->dictionary.count;
    return batch;
}

/* Not 0 even for a single value, which some readers mishandle. */
static unsigned index_width(const sn_pq_chunk_writer *self)
{
    return sn_pq_bit_width((uint32_t)SN_MAX(self->dictionary.count, 2) - 1);
}

/* Before the first page is written, turns it into a plain one unless the dictionary pays. */
static sn_status judge_dictionary(sn_pq_chunk_writer *self, sn_error *err)
{
    if (!self->uses_dictionary || self->chunk->row_count > 0)
        return SN_OK;
    sn_pq_batch page = pending_indices(self);
    size_t plain_bytes = sn_pq_batch_plain_bytes(self->leaf, &page);
    size_t encoded_bytes = self->dictionary.plain_bytes + page.value_count * index_width(self) / 8;
    if (self->options.keep_dictionary || encoded_bytes < plain_bytes || page.value_count == 0)
        return SN_OK;
    self->uses_dictionary = false;
    return add_plain_values(self, &page, plain_bytes, err);
}

/* NULL `levels` are all `max`. */
static sn_status encode_levels(const uint8_t *levels, size_t count, uint8_t max, sn_buffer *out,
                               sn_error *err)
{
    if (max == 0)
        return SN_OK;
    if (!levels)
        return sn_pq_rle_write_run(max, count, sn_pq_bit_width(max), out, err);
    return sn_pq_rle_write_levels(levels, count, sn_pq_bit_width(max), out, err);
}

static sn_status encode_v1_levels(const uint8_t *levels, size_t count, uint8_t max, sn_buffer *out,
                                  sn_error *err)
{
    if (max == 0)
        return SN_OK;
    size_t start = out->size + sizeof(uint32_t);
    SN_TRY(sn_buffer_resize(out, start, 1, err));
    SN_TRY(encode_levels(levels, count, max, out, err));
    sn_store_u32(out->data + start - sizeof(uint32_t), (uint32_t)(out->size - start));
    return SN_OK;
}

/* Starts `encoded` afresh. */
static sn_status encode_page_levels(sn_pq_chunk_writer *self, const sn_pq_batch *batch,
                                    sn_error *err)
{
    const sn_pq_leaf *leaf = self->leaf;
    self->encoded.size = 0;
    SN_TRY(encode_v1_levels(batch->rep, batch->entry_count, leaf->max_rep, &self->encoded, err));
    return encode_v1_levels(batch->def, batch->entry_count, leaf->max_def, &self->encoded, err);
}

static sn_status encode_values(sn_pq_chunk_writer *self, sn_buffer *out, sn_error *err)
{
    size_t count = self->levels.value_count;
    if (self->uses_dictionary) {
        uint8_t width = (uint8_t)index_width(self);
        SN_TRY(sn_buffer_append(out, &width, 1, err));
        return sn_pq_rle_write_indices((const uint32_t *)self->indices.data, count, width, out,
                                       err);
    }
    if (self->leaf->type == SN_PQ_BOOLEAN)
        return sn_pq_pack_booleans(self->plain.data, count, out, err);
    return sn_buffer_append(out, self->plain.data, self->plain.size, err);
}

/* Compresses `encoded` to be the page's body. */
static sn_status compress_body(sn_pq_chunk_writer *self, sn_pq_page *page, sn_error *err)
{
    const sn_pq_write_options *options = &self->options;
    bool may_skimp = sn_pq_page_uses_dictionary(page) && options->codec == SN_CODEC_ZSTD &&
                     options->level == SN_LEVEL_DEFAULT;
    bool skimps = may_skimp && self->token_pages_left > 0;
    self->compressed.size = 0;
    SN_TRY(sn_compress(self->compressor, options->codec, skimps ? TOKEN_ZSTD_LEVEL : options->level,
                       sn_buffer_slice(&self->encoded), &self->compressed, err));
    if (skimps)
        self->token_pages_left--;
    else if (may_skimp && self->encoded.size > TELLING_PAGE_BYTES &&
             self->compressed.size * 100 > self->encoded.size * WORTHWHILE_PERCENT)
        self->token_pages_left = TOKEN_PAGES;
    page->uncompressed_bytes = self->encoded.size;
    page->body = sn_buffer_slice(&self->compressed);
    return SN_OK;
}

static sn_status end_page(sn_pq_chunk_writer *self, sn_error *err)
{
    const sn_pq_leaf *leaf = self->leaf;
    if (self->levels.entry_count == 0)
        return SN_OK;
    SN_TRY(judge_dictionary(self, err));

    sn_pq_batch batch = pending_indices(self);
    SN_TRY(encode_page_levels(self, &batch, err));
    SN_TRY(encode_values(self, &self->encoded, err));

    sn_pq_page page = {.type = SN_PQ_DATA_PAGE,
                       .encoding = self->uses_dictionary ? SN_PQ_PLAIN_DICTIONARY : SN_PQ_PLAIN,
                       .entry_count = batch.entry_count};
    sn_pq_copy facts = {.row_count = (int64_t)batch.row_count,
                        .stats = self->uses_dictionary ? sn_pq_batch_stats(leaf, &batch)
                                                       : self->plain_stats.stats};
    SN_TRY(compress_body(self, &page, err));
    SN_TRY(sn_pq_chunk_add_page(self->chunk, &page, &facts, &self->header, err));
    begin_page(self);
    return SN_OK;
}

/* Only between rows. The page being filled goes on if it turns out plain. */
static sn_status close_dictionary(sn_pq_chunk_writer *self, sn_error *err)
{
    if (!self->uses_dictionary)
        return SN_OK;
    if (self->dictionary.count == 0 && self->chunk->row_count == 0) {
        self->uses_dictionary = false;
        sn_pq_batch nulls = pending_indices(self);
        return add_plain_values(self, &nulls, 0, err);
    }
    SN_TRY(judge_dictionary(self, err));
    if (self->uses_dictionary)
        SN_TRY(end_page(self, err));
    self->uses_dictionary = false;
    return SN_OK;
}

static bool starts_row(const sn_pq_batch *batch)
{
    return !batch->rep || batch->rep[0] == 0;
}

/* Takes rows off `rest`, or closes the dictionary and takes none. */
static sn_status write_indices(sn_pq_chunk_writer *self, sn_pq_batch *rest, size_t row_count,
                               sn_error *err)
{
    sn_pq_batch after = *rest;
    sn_pq_batch step = sn_pq_batch_take(self->leaf, &after, row_count);
    size_t size_bytes = step.value_count * sizeof(uint32_t);
    size_t known_count = self->dictionary.count;
    SN_TRY(sn_buffer_reserve(&self->indices, size_bytes, err));
    SN_TRY(sn_pq_dictionary_encode(&self->dictionary, &step,
                                   (uint32_t *)(self->indices.data + self->indices.size), err));
    if (self->dictionary.plain_bytes > self->options.dictionary_bytes && starts_row(&step)) {
        sn_pq_dictionary_truncate(&self->dictionary, known_count);
        return close_dictionary(self, err);
    }
    self->indices.size += size_bytes;
    *rest = after;
    return sn_pq_column_append_levels(&self->levels, &step, err);
}

/* Takes up to `row_count` rows off `rest`; fewer if they would overfill the page. */
static sn_status write_plain(sn_pq_chunk_writer *self, sn_pq_batch *rest, size_t row_count,
                             sn_error *err)
{
    size_t limit_bytes = self->options.page_bytes;
    size_t room_bytes = limit_bytes - SN_MIN(self->plain.size, limit_bytes) + limit_bytes / 16;
    for (;;) {
        sn_pq_batch after = *rest;
        sn_pq_batch step = sn_pq_batch_take(self->leaf, &after, row_count);
        size_t size_bytes = sn_pq_batch_plain_bytes(self->leaf, &step);
        if (size_bytes <= room_bytes || step.row_count <= 1) {
            *rest = after;
            SN_TRY(add_plain_values(self, &step, size_bytes, err));
            return sn_pq_column_append_levels(&self->levels, &step, err);
        }
        row_count = SN_MAX(step.row_count / (size_bytes / room_bytes + 1), 1);
    }
}

/* Before compression. A level counts as a bit, and a first page may yet absorb the dictionary. */
static size_t pending_bytes(const sn_pq_chunk_writer *self)
{
    size_t index_bits = self->uses_dictionary ? self->levels.value_count * index_width(self) : 0;
    bool is_undecided = self->uses_dictionary && self->chunk->row_count == 0;
    return (is_undecided ? self->dictionary.plain_bytes : self->plain.size) +
           (index_bits + self->levels.entry_count) / 8;
}

sn_status sn_pq_chunk_write(sn_pq_chunk_writer *writer, const sn_pq_batch *batch, sn_error *err)
{
    sn_pq_batch rest = *batch;
    SN_ASSERT(rest.entry_count == 0 || (rest.rep != NULL) == (writer->leaf->max_rep > 0));
    while (rest.entry_count > 0) {
        size_t row_count = 0; /* Just the rest of a row. */
        if (starts_row(&rest)) {
            if (writer->levels.row_count >= writer->options.page_rows ||
                pending_bytes(writer) >= writer->options.page_bytes)
                SN_TRY(end_page(writer, err));
            row_count = SN_MIN(writer->options.page_rows - writer->levels.row_count, STEP_ROWS);
        }
        if (row_count == 0 && writer->levels.row_count == 0)
            return sn_fail(err, SN_CORRUPT, "column %s has values that belong to no row",
                           sn_pq_node_path(writer->leaf->node).text);
        SN_TRY(writer->uses_dictionary ? write_indices(writer, &rest, row_count, err)
                                       : write_plain(writer, &rest, row_count, err));
    }
    return SN_OK;
}

static sn_status make_way_for_copy(sn_pq_chunk_writer *self, size_t entry_count,
                                   const sn_pq_copy *copy, sn_error *err)
{
    SN_ASSERT(copy->row_count > 0 && copy->row_count <= (int64_t)entry_count);
    self->unnoted_entries += (int64_t)entry_count;
    SN_TRY(close_dictionary(self, err));
    return end_page(self, err);
}

sn_status sn_pq_chunk_copy_page(sn_pq_chunk_writer *writer, const sn_pq_page *page,
                                const sn_pq_copy *copy, sn_error *err)
{
    SN_ASSERT(page->type != SN_PQ_DICTIONARY_PAGE && page->encoding == SN_PQ_PLAIN);
    SN_ASSERT(page->def_encoding == SN_PQ_RLE && page->rep_encoding == SN_PQ_RLE);
    SN_TRY(make_way_for_copy(writer, page->entry_count, copy, err));
    /* Some readers rely on the counts in a version 2 header, and nothing has checked those. */
    sn_pq_page counted = *page;
    counted.row_count = (size_t)copy->row_count;
    if (copy->stats.null_count != SN_PQ_UNKNOWN_COUNT)
        counted.null_count = (size_t)copy->stats.null_count;
    return sn_pq_chunk_add_page(writer->chunk, &counted, copy, &writer->header, err);
}

bool sn_pq_chunk_can_copy_values(const sn_pq_chunk_writer *writer, const sn_pq_page *page)
{
    sn_codec codec = writer->options.codec;
    if (page->type == SN_PQ_DATA_PAGE_V2 &&
        (page->rep_bytes + page->def_bytes > 0 || (!page->is_compressed && codec != SN_CODEC_NONE)))
        return false;
    return writer->leaf->max_def == 0 ||
           sn_can_prepend(codec, page->body, page->uncompressed_bytes);
}

sn_status sn_pq_chunk_copy_values(sn_pq_chunk_writer *writer, const sn_pq_page *values,
                                  const sn_pq_batch *levels, const sn_pq_copy *copy, sn_error *err)
{
    SN_ASSERT(values->entry_count == levels->value_count);
    SN_TRY(make_way_for_copy(writer, levels->entry_count, copy, err));
    SN_TRY(encode_page_levels(writer, levels, err));

    sn_pq_page page = *values;
    sn_pq_copy facts = *copy;
    page.type = SN_PQ_DATA_PAGE;
    page.encoding = SN_PQ_PLAIN;
    page.entry_count = levels->entry_count;
    if (writer->encoded.size > 0) {
        writer->compressed.size = 0;
        SN_TRY(sn_prepend(writer->options.codec, sn_buffer_slice(&writer->encoded), values->body,
                          values->uncompressed_bytes, &writer->compressed, err));
        page.body = sn_buffer_slice(&writer->compressed);
        page.uncompressed_bytes += writer->encoded.size;
        page.has_crc = facts.borrow = false;
    }
    return sn_pq_chunk_add_page(writer->chunk, &page, &facts, &writer->header, err);
}

sn_status sn_pq_chunk_note_copied(sn_pq_chunk_writer *writer, const sn_pq_batch *batch,
                                  sn_error *err)
{
    writer->unnoted_entries -= (int64_t)batch->entry_count;
    return add_to_bloom(writer, batch, err);
}

static sn_status write_dictionary(sn_pq_chunk_writer *self, sn_error *err)
{
    sn_pq_batch values = sn_pq_dictionary_batch(&self->dictionary);
    sn_pq_page page = {.type = SN_PQ_DICTIONARY_PAGE,
                       .encoding = SN_PQ_PLAIN_DICTIONARY,
                       .entry_count = values.value_count};
    self->encoded.size = 0;
    SN_TRY(encode_plain(self->leaf, &values, self->dictionary.plain_bytes, &self->encoded, err));
    SN_TRY(compress_body(self, &page, err));
    SN_TRY(add_to_bloom(self, &values, err));
    return sn_pq_chunk_add_dictionary(self->chunk, &page, &self->header, err);
}

sn_status sn_pq_chunk_finish(sn_pq_chunk_writer *writer, sn_pq_chunk **out, sn_error *err)
{
    *out = NULL;
    SN_TRY(close_dictionary(writer, err));
    SN_TRY(end_page(writer, err));
    if (writer->chunk->info.dictionary_encoded_pages > 0)
        SN_TRY(write_dictionary(writer, err));

    /* A filter that lacks a value makes readers skip the rows that hold it. */
    SN_ASSERT(writer->options.bloom_max_bytes == 0 || writer->unnoted_entries <= 0);
    if (writer->bloom_filter.size > 0)
        SN_TRY(sn_pq_bloom_finish(&writer->bloom_filter, writer->options.bloom_fpp,
                                  &writer->chunk->bloom_filter, err));
    *out = writer->chunk;
    writer->chunk = NULL;
    return SN_OK;
}
