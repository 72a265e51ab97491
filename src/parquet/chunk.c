#include "parquet/chunk.h"

#include "parquet/wire.h"

#define INDEX_BOUND_BYTES 64

sn_pq_chunk *sn_pq_chunk_new(const sn_pq_leaf *leaf, const sn_pq_write_options *options,
                             sn_budget *budget)
{
    sn_pq_chunk *self = SN_NEW(sn_pq_chunk);
    self->leaf = leaf;
    self->pool = options->pool;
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
    sn_block_pool_give(chunk->pool, chunk->blocks);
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

static sn_status copy_to_arena(sn_pq_chunk *self, sn_slice bytes, sn_slice *out, sn_error *err)
{
    SN_TRY(sn_arena_check(&self->arena, bytes.size, 1, err));
    *out = sn_arena_copy(&self->arena, bytes);
    return SN_OK;
}

static sn_status add_piece(sn_pq_chunk *self, sn_slice piece, sn_error *err)
{
    return sn_buffer_append(&self->pieces, &piece, sizeof piece, err);
}

/* A small chunk takes no block, as it would leave most of it empty. */
static sn_status add_copy(sn_pq_chunk *self, sn_slice bytes, sn_error *err)
{
    if (!self->pool || (!self->blocks && self->arena.size_bytes + bytes.size < SN_BLOCK_BYTES)) {
        SN_TRY(copy_to_arena(self, bytes, &bytes, err));
        return add_piece(self, bytes, err);
    }
    for (size_t done = 0, step; done < bytes.size; done += step) {
        if (self->block_room_bytes == 0) {
            SN_TRY(sn_block_pool_take(self->pool, &self->blocks, err));
            self->block_room_bytes = SN_BLOCK_BYTES;
        }
        SN_ASSERT(self->blocks);
        step = SN_MIN(bytes.size - done, self->block_room_bytes);
        uint8_t *to = self->blocks->data + SN_BLOCK_BYTES - self->block_room_bytes;
        self->block_room_bytes -= step;
        SN_TRY(add_piece(self, sn_slice_of(memcpy(to, bytes.data + done, step), step), err));
    }
    return SN_OK;
}

/* Counts the page, and leaves its header in `header`. */
static sn_status begin_page(sn_pq_chunk *self, const sn_pq_page *page, sn_buffer *header,
                            sn_error *err)
{
    header->size = 0;
    SN_TRY(sn_pq_put_page_header(page, header, err));
    self->info.pages.size_bytes += (int64_t)(header->size + page->body.size);
    self->info.uncompressed_bytes += (int64_t)(header->size + page->uncompressed_bytes);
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
    SN_TRY(begin_page(chunk, page, scratch, err));
    SN_TRY(add_copy(chunk, sn_buffer_slice(scratch), err));
    SN_TRY(copy->borrow ? add_piece(chunk, page->body, err) : add_copy(chunk, page->body, err));
    entry.size_bytes = info->pages.size_bytes - entry.offset;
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
    SN_TRY(begin_page(chunk, page, scratch, err));
    SN_TRY(copy_to_arena(chunk, sn_buffer_slice(scratch), &chunk->dictionary[0], err));
    SN_TRY(copy_to_arena(chunk, page->body, &chunk->dictionary[1], err));
    chunk->info.dictionary_bytes = (int64_t)(chunk->dictionary[0].size + chunk->dictionary[1].size);
    return SN_OK;
}

sn_status sn_pq_chunk_add_part(sn_pq_chunk *whole, const sn_pq_chunk *part, sn_error *err)
{
    sn_pq_chunk_info *info = &whole->info;
    const sn_pq_chunk_info *more = &part->info;
    SN_ASSERT(info->codec == more->codec && part->bloom_filter.size == 0 &&
              (whole->row_count == 0 || more->dictionary_bytes == 0));
    sn_pq_page_index index = sn_pq_chunk_page_index(part);
    for (size_t i = 0; i < index.page_count; i++) {
        sn_pq_page_entry entry = index.pages[i];
        entry.offset += info->pages.size_bytes - info->dictionary_bytes;
        entry.first_row += whole->row_count;
        SN_TRY(copy_to_arena(whole, entry.stats.min, &entry.stats.min, err));
        SN_TRY(copy_to_arena(whole, entry.stats.max, &entry.stats.max, err));
        SN_TRY(sn_buffer_append(&whole->entries, &entry, sizeof entry, err));
    }
    SN_TRY(sn_pq_stats_sum_add(&whole->sum, whole->leaf, &more->stats, more->entry_count, err));

    info->stats = whole->sum.stats;
    info->pages.size_bytes += more->pages.size_bytes;
    info->dictionary_bytes += more->dictionary_bytes;
    info->uncompressed_bytes += more->uncompressed_bytes;
    info->entry_count += more->entry_count;
    info->encodings |= more->encodings;
    info->dictionary_encoded_pages += more->dictionary_encoded_pages;
    info->plain_pages += more->plain_pages;
    info->plain_v2_pages += more->plain_v2_pages;
    whole->row_count += part->row_count;
    return SN_OK;
}
