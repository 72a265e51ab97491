#include "parquet/chunk.h"

#include "parquet/wire.h"

#define INDEX_BOUND_BYTES 64

sn_pq_chunk *sn_pq_chunk_new(const sn_pq_leaf *leaf, const sn_pq_write_options *options,
                             sn_budget *budget)
{
    sn_pq_chunk *self = SN_NEW(sn_pq_chunk);
    self->leaf = leaf;
    self->info = (sn_pq_chunk_info){
        .codec = options->codec,
        .encodings = 1u << SN_PQ_RLE,
        .has_encoding_stats = true,
        .trust = {.bounds = !options->omit_bounds, .null_counts = true},
    };
    self->arena.budget = self->pieces.budget = self->entries.budget = budget;
    self->bloom_filter.budget = budget;
    sn_pq_stats_sum_init(&self->sum, budget);
    return self;
}

void sn_pq_chunk_free(sn_pq_chunk *chunk)
{
    if (!chunk)
        return;
    sn_arena_clear(&chunk->arena);
    sn_buffer_clear(&chunk->pieces);
    sn_buffer_clear(&chunk->entries);
    sn_buffer_clear(&chunk->bloom_filter);
    sn_pq_stats_sum_clear(&chunk->sum);
    free(chunk);
}

int64_t sn_pq_chunk_row_count(const sn_pq_chunk *chunk)
{
    return chunk->row_count;
}

const sn_pq_chunk_info *sn_pq_chunk_describe(const sn_pq_chunk *chunk)
{
    return &chunk->info;
}

sn_pq_page_index sn_pq_chunk_page_index(const sn_pq_chunk *chunk)
{
    return (sn_pq_page_index){(const sn_pq_page_entry *)chunk->entries.data,
                              chunk->entries.size / sizeof(sn_pq_page_entry)};
}

static sn_status store_page(sn_pq_chunk *self, const sn_pq_page *page, bool borrow,
                            sn_buffer *scratch, sn_slice pieces[2], sn_error *err)
{
    scratch->size = 0;
    SN_TRY(sn_pq_put_page_header(page, scratch, err));
    SN_TRY(sn_arena_check(&self->arena, scratch->size + (borrow ? 0 : page->body.size), 1, err));
    pieces[0] = sn_arena_copy(&self->arena, sn_buffer_slice(scratch));
    pieces[1] = borrow ? page->body : sn_arena_copy(&self->arena, page->body);
    self->info.pages.size_bytes += (int64_t)(scratch->size + page->body.size);
    self->info.uncompressed_bytes += (int64_t)(scratch->size + page->uncompressed_bytes);
    self->info.encodings |= 1u << page->encoding;
    return SN_OK;
}

static sn_pq_stats stats_for_index(sn_pq_chunk *self, const sn_pq_stats *stats)
{
    uint8_t room[INDEX_BOUND_BYTES];
    sn_pq_stats stored = sn_pq_storable_stats(self->leaf, *stats, sizeof room, room);
    if (stored.has_bounds) {
        stored.min = sn_arena_copy(&self->arena, stored.min);
        stored.max = sn_arena_copy(&self->arena, stored.max);
    }
    return stored;
}

sn_status sn_pq_chunk_add_page(sn_pq_chunk *chunk, const sn_pq_page *page, const sn_pq_copy *copy,
                               sn_buffer *scratch, sn_error *err)
{
    sn_pq_chunk_info *info = &chunk->info;
    int64_t entry_count = (int64_t)page->entry_count;
    sn_pq_page_entry entry = {.offset = info->pages.size_bytes,
                              .first_row = chunk->row_count,
                              .row_count = copy->row_count,
                              .is_all_null = copy->stats.null_count == entry_count,
                              .stats = stats_for_index(chunk, &copy->stats)};
    sn_slice pieces[2];
    SN_TRY(store_page(chunk, page, copy->borrow, scratch, pieces, err));
    entry.size_bytes = info->pages.size_bytes - entry.offset;
    SN_TRY(sn_buffer_append(&chunk->pieces, pieces, sizeof pieces, err));
    SN_TRY(sn_buffer_append(&chunk->entries, &entry, sizeof entry, err));
    SN_TRY(sn_pq_stats_sum_add(&chunk->sum, chunk->leaf, &copy->stats, entry_count, err));

    info->stats = chunk->sum.stats;
    info->entry_count += entry_count;
    info->dictionary_encoded_pages += page->encoding != SN_PQ_PLAIN;
    info->plain_pages += page->encoding == SN_PQ_PLAIN;
    info->plain_v2_pages += page->type == SN_PQ_DATA_PAGE_V2;
    chunk->row_count += copy->row_count;
    return SN_OK;
}

sn_status sn_pq_chunk_add_dictionary(sn_pq_chunk *chunk, const sn_pq_page *page, sn_buffer *scratch,
                                     sn_error *err)
{
    SN_TRY(store_page(chunk, page, false, scratch, chunk->dictionary, err));
    chunk->info.dictionary_bytes = (int64_t)(chunk->dictionary[0].size + chunk->dictionary[1].size);
    return SN_OK;
}
