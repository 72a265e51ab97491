#include "base/hash.h"
#include "parquet/decoder.h"
#include "parquet/kernels.h"
#include "parquet/page_index.h"
#include "parquet/wire.h"
#include "support/parquet_files.h"

#include <math.h>

#define BLOOM_BLOCK_BYTES (SN_PQ_GROUP_SIZE * sizeof(uint32_t))

typedef struct auditor {
    sn_slice file;
    sn_arena arena;
    sn_pq_decoder *decoder;
    const sn_pq_leaf *leaf;
    sn_slice bloom_filter;
} auditor;

/* The header has the size, then three unions that each have only one member so far. */
static sn_status parse_bloom(sn_slice stored, sn_slice *filter, sn_error *err)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(stored)};
    int32_t size_bytes = 0;
    bool is_known = true;
    SN_THRIFT_FIELDS (&reader, field) {
        if (field.key == SN_THRIFT_KEY(1, I32))
            size_bytes = sn_thrift_i32(&reader);
        else if (field.type == SN_THRIFT_STRUCT && field.id >= 2 && field.id <= 4)
            is_known &= sn_pq_read_choice(&reader) == 1;
        else
            sn_thrift_skip(&reader, &field);
    }
    if (reader.failed || size_bytes <= 0 || (size_t)size_bytes % BLOOM_BLOCK_BYTES != 0)
        return sn_fail(err, SN_CORRUPT, "the bloom filter's header is damaged");
    if (!is_known)
        return sn_fail(err, SN_UNSUPPORTED, "the bloom filter is of an unknown kind");
    return sn_cursor_read(&reader.in, (size_t)size_bytes, filter, err);
}

static bool bloom_may_contain(sn_slice filter, sn_slice value)
{
    uint64_t hash = sn_xxh64(value);
    size_t first = sn_pq_bloom_block(hash, filter.size / BLOOM_BLOCK_BYTES);
    for (size_t word = 0; word < SN_PQ_GROUP_SIZE; word++) {
        uint32_t bits = sn_load_u32(filter.data + (first + word) * sizeof bits);
        if (!(bits & sn_pq_bloom_bit(hash, word)))
            return false;
    }
    return true;
}

/* Compares claims with one value at a time, sharing no loop with the code that made them. */
typedef struct claim {
    sn_pq_stats stats;
    int64_t null_count;
    int64_t nan_count;
    bool saw_min;
    bool saw_max;
    bool saw_outlier;
} claim;

static bool is_nan(const sn_pq_leaf *leaf, sn_slice value)
{
    union {
        float narrow;
        double wide;
    } number;
    if (!sn_pq_is_float(leaf))
        return false;
    memcpy(&number, value.data, value.size);
    return leaf->type == SN_PQ_FLOAT ? isnan(number.narrow) : isnan(number.wide);
}

static void confront(claim *self, const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    self->null_count += (int64_t)(batch->entry_count - batch->value_count);
    for (size_t i = 0; i < batch->value_count; i++) {
        sn_slice value = sn_pq_batch_value(leaf, batch, i);
        if (is_nan(leaf, value)) {
            self->nan_count++;
        } else if (self->stats.has_bounds) {
            int to_min = sn_pq_compare(leaf, value, self->stats.min);
            int to_max = sn_pq_compare(leaf, value, self->stats.max);
            self->saw_min |= to_min == 0;
            self->saw_max |= to_max == 0;
            self->saw_outlier |= to_min < 0 || to_max > 0;
        }
    }
}

static sn_status judge(const claim *self, const char *source, sn_error *err)
{
    const sn_pq_stats *stats = &self->stats;
    if (self->saw_outlier)
        return sn_fail(err, SN_INVALID, "a value lies outside the bounds in the %s", source);
    if ((stats->min_is_exact && !self->saw_min) || (stats->max_is_exact && !self->saw_max))
        return sn_fail(err, SN_INVALID, "a bound in the %s is not exact", source);
    if ((stats->null_count >= 0 && stats->null_count != self->null_count) ||
        (stats->nan_count >= 0 && stats->nan_count != self->nan_count))
        return sn_fail(err, SN_INVALID, "a count in the %s is wrong", source);
    return SN_OK;
}

static sn_status audit_page(const auditor *self, const sn_pq_page *page, const sn_pq_batch *batch,
                            sn_pq_page_index *index, sn_error *err)
{
    claim header = {.stats = page->stats};
    confront(&header, self->leaf, batch);
    SN_TRY(judge(&header, "page header", err));
    for (size_t i = 0; i < batch->value_count && self->bloom_filter.size > 0; i++) {
        if (!bloom_may_contain(self->bloom_filter, sn_pq_batch_value(self->leaf, batch, i)))
            return sn_fail(err, SN_INVALID, "the bloom filter lacks a value");
    }
    if (!index->pages)
        return SN_OK;

    const sn_pq_page_entry *entry = index->pages;
    if (index->page_count == 0 || entry->offset != page->offset ||
        self->file.data + entry->offset + entry->size_bytes != page->body.data + page->body.size ||
        entry->row_count != (int64_t)batch->row_count || (batch->rep && batch->rep[0] != 0) ||
        (entry->is_all_null && batch->value_count > 0))
        return sn_fail(err, SN_INVALID, "the page index misdescribes a page");
    *index = (sn_pq_page_index){entry + 1, index->page_count - 1};
    claim indexed = {.stats = entry->stats};
    confront(&indexed, self->leaf, batch);
    return judge(&indexed, "column index", err);
}

static sn_status audit_chunk(auditor *self, const sn_pq_chunk_info *chunk, int64_t row_count,
                             sn_error *err)
{
    sn_pq_page_index index = {0};
    self->bloom_filter = (sn_slice){0};
    if (chunk->offset_index.size_bytes > 0)
        SN_TRY(sn_pq_page_index_parse(
            self->leaf, chunk, row_count, sn_pq_range_in(self->file, chunk->offset_index),
            sn_pq_range_in(self->file, chunk->column_index), &self->arena, &index, err));
    if (chunk->bloom_filter.size_bytes > 0)
        SN_TRY(
            parse_bloom(sn_pq_range_in(self->file, chunk->bloom_filter), &self->bloom_filter, err));

    claim footer = {.stats = chunk->stats};
    int32_t plain_pages = 0;
    sn_pq_pages pages =
        sn_pq_pages_in_memory(self->leaf, chunk, sn_pq_range_in(self->file, chunk->pages));
    sn_pq_decoder_begin(self->decoder, self->leaf, chunk->codec);
    while (!sn_pq_pages_done(&pages)) {
        sn_pq_page page;
        sn_pq_batch batch;
        SN_TRY(sn_pq_pages_next(&pages, &page, err));
        SN_TRY(sn_pq_decoder_load(self->decoder, &page, err));
        if (page.type == SN_PQ_DICTIONARY_PAGE)
            continue;
        SN_TRY(sn_pq_decoder_next(self->decoder, SIZE_MAX, &batch, err));
        SN_TRY(audit_page(self, &page, &batch, &index, err));
        confront(&footer, self->leaf, &batch);
        plain_pages += page.encoding == SN_PQ_PLAIN;
    }
    if (chunk->has_encoding_stats && chunk->plain_pages != plain_pages)
        return sn_fail(err, SN_INVALID, "the encoding statistics are wrong");
    return judge(&footer, "footer", err);
}

sn_status parquet_audit(sn_slice file, sn_budget *budget, sn_error *err)
{
    sn_compressor *compressor = sn_compressor_new();
    auditor self = {
        .file = file, .arena.budget = budget, .decoder = sn_pq_decoder_new(compressor, budget)};
    sn_pq_footer footer;
    sn_status status;

    SN_CHECK(sn_pq_footer_parse(file, &self.arena, &footer, err));
    for (size_t i = 0; i < footer.row_group_count; i++) {
        const sn_pq_row_group *group = &footer.row_groups[i];
        for (size_t column = 0; column < footer.schema.leaf_count; column++) {
            self.leaf = &footer.schema.leaves[column];
            status = audit_chunk(&self, &group->chunks[column], group->row_count, err);
            SN_CHECK(sn_context(err, status, "column %s", sn_pq_node_path(self.leaf->node).text));
        }
    }
done:
    sn_pq_decoder_free(self.decoder);
    sn_arena_clear(&self.arena);
    sn_compressor_free(compressor);
    return status;
}
