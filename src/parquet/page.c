#include "parquet/page.h"

#include "codec/crc.h"
#include "parquet/wire.h"

#include <inttypes.h>

#define WINDOW_BYTES ((size_t)2 * 1024 * 1024)
#define MAX_HEADER_BYTES ((size_t)64 * 1024 * 1024) /* Statistics can make a header large. */

sn_status sn_pq_page_check_crc(const sn_pq_page *page, sn_error *err)
{
    if (page->has_crc && sn_crc32(0, page->body) != page->crc)
        return sn_fail(err, SN_CORRUPT, "the page at byte %" PRId64 " fails its CRC check",
                       page->offset);
    return SN_OK;
}

sn_pq_pages sn_pq_pages_in_memory(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                  sn_slice bytes)
{
    SN_ASSERT(bytes.size == (size_t)chunk->pages.size_bytes);
    sn_pq_pages pages = sn_pq_pages_on_input(leaf, chunk, NULL, NULL);
    pages.ahead = bytes;
    return pages;
}

sn_pq_pages sn_pq_pages_on_input(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                 sn_input *input, sn_buffer *window)
{
    return (sn_pq_pages){.leaf = leaf,
                         .chunk = chunk,
                         .input = input,
                         .window = window,
                         .offset = chunk->pages.offset,
                         .entries_left = chunk->entry_count};
}

static size_t bytes_left(const sn_pq_pages *self)
{
    return (size_t)(self->chunk->pages.offset + self->chunk->pages.size_bytes - self->offset);
}

/* Has at least `size_bytes` at hand, or all that the chunk has left. */
static sn_status fill(sn_pq_pages *self, size_t size_bytes, sn_error *err)
{
    size_t kept_bytes = self->ahead.size;
    if (kept_bytes >= SN_MIN(size_bytes, bytes_left(self)))
        return SN_OK;
    if (kept_bytes > 0)
        memmove(self->window->data, self->ahead.data, kept_bytes);
    self->ahead = (sn_slice){0};
    size_bytes = SN_MIN(SN_MAX(size_bytes, WINDOW_BYTES), bytes_left(self));
    SN_TRY(sn_buffer_resize(self->window, size_bytes, 1, err));
    SN_TRY(self->input->read_at(self->input, self->offset + (int64_t)kept_bytes,
                                size_bytes - kept_bytes, self->window->data + kept_bytes, err));
    self->ahead = sn_buffer_slice(self->window);
    return SN_OK;
}

/* The fields of PageHeader, and of the three structs that it may hold. */
enum {
    TYPE = 1,
    RAW_SIZE,
    SIZE,
    CRC,
    V1_HEADER,
    DICTIONARY_HEADER = 7,
    V2_HEADER
};
enum {
    ENTRIES = 1,
    ENCODING,
    DEF_ENCODING,
    REP_ENCODING,
    V1_STATS
};
enum {
    NULLS = 2,
    ROWS,
    V2_ENCODING,
    DEF_BYTES,
    REP_BYTES,
    IS_COMPRESSED,
    V2_STATS
};

static bool is_size(int64_t number)
{
    return number >= 0 && number <= INT32_MAX;
}

static void read_details(const sn_pq_pages *self, sn_thrift_reader *reader, bool is_v2,
                         sn_pq_page *page)
{
    int64_t number[REP_BYTES + 1] = {[ENTRIES] = -1};
    SN_THRIFT_FIELDS (reader, field) {
        if (sn_thrift_number(reader, &field, number, SN_COUNT_OF(number)))
            continue;
        if (field.key == SN_THRIFT_KEY(is_v2 ? V2_STATS : V1_STATS, STRUCT))
            page->stats = sn_pq_read_stats(reader, self->leaf, self->chunk->trust);
        else if (field.key == SN_THRIFT_KEY(IS_COMPRESSED, BOOL) && is_v2)
            page->is_compressed = field.flag;
        else
            sn_thrift_skip(reader, &field);
    }
    for (size_t i = ENTRIES; i < SN_COUNT_OF(number); i++) {
        if (!is_size(number[i]))
            sn_thrift_fail(reader);
    }
    page->entry_count = (size_t)number[ENTRIES];
    page->encoding = (sn_pq_encoding)number[is_v2 ? V2_ENCODING : ENCODING];
    page->def_encoding = page->rep_encoding = SN_PQ_RLE;
    if (is_v2) {
        page->null_count = (size_t)number[NULLS];
        page->row_count = (size_t)number[ROWS];
        page->def_bytes = (size_t)number[DEF_BYTES];
        page->rep_bytes = (size_t)number[REP_BYTES];
        return;
    }
    if (self->leaf->max_def > 0)
        page->def_encoding = (sn_pq_encoding)number[DEF_ENCODING];
    if (self->leaf->max_rep > 0)
        page->rep_encoding = (sn_pq_encoding)number[REP_ENCODING];
}

/* The field that a page of this type must have, or 0 for a type that readers pass over. */
static int details_field(int64_t type)
{
    if (type == SN_PQ_DATA_PAGE)
        return V1_HEADER;
    if (type == SN_PQ_DICTIONARY_PAGE)
        return DICTIONARY_HEADER;
    return type == SN_PQ_DATA_PAGE_V2 ? V2_HEADER : 0;
}

/* Returns the header's size, or 0 if the bytes at hand hold no sound one. Sets the body's size. */
static size_t parse_header(const sn_pq_pages *self, sn_pq_page *page)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(self->ahead)};
    int64_t number[CRC + 1] = {[TYPE] = -1, [RAW_SIZE] = -1, [SIZE] = -1, [CRC] = INT64_MAX};
    int details = 0;
    *page = (sn_pq_page){.offset = self->offset, .is_compressed = true, .stats = sn_pq_no_stats()};

    SN_THRIFT_FIELDS (&reader, field) {
        if (sn_thrift_number(&reader, &field, number, SN_COUNT_OF(number)))
            continue;
        if (field.type == SN_THRIFT_STRUCT && details == 0 &&
            (field.id == V1_HEADER || field.id == DICTIONARY_HEADER || field.id == V2_HEADER)) {
            details = field.id;
            read_details(self, &reader, details == V2_HEADER, page);
        } else {
            sn_thrift_skip(&reader, &field);
        }
    }
    if (reader.failed || !is_size(number[TYPE]) || details != details_field(number[TYPE]) ||
        !is_size(number[RAW_SIZE]) || !is_size(number[SIZE]) ||
        page->def_bytes + page->rep_bytes > (size_t)SN_MIN(number[RAW_SIZE], number[SIZE]))
        return 0;

    page->type = (sn_pq_page_type)number[TYPE];
    page->uncompressed_bytes = (size_t)number[RAW_SIZE];
    page->body.size = (size_t)number[SIZE];
    page->has_crc = number[CRC] != INT64_MAX;
    page->crc = (uint32_t)number[CRC];
    return self->ahead.size - sn_cursor_remaining(&reader.in);
}

static sn_status read_page(sn_pq_pages *self, sn_pq_page *page, sn_error *err)
{
    size_t header_bytes;
    while ((header_bytes = parse_header(self, page)) == 0) {
        if (self->ahead.size >= SN_MIN(bytes_left(self), MAX_HEADER_BYTES))
            return sn_fail(err, SN_CORRUPT, "the page header at byte %" PRId64 " is damaged",
                           self->offset);
        SN_TRY(fill(self, self->ahead.size * 2 + 1, err));
    }
    size_t size_bytes = header_bytes + page->body.size;
    if (size_bytes > bytes_left(self))
        return sn_fail(err, SN_CORRUPT, "the page at byte %" PRId64 " runs past its column's end",
                       self->offset);
    if (size_bytes > self->ahead.size) {
        /* The statistics point into the window, which moves. */
        SN_TRY(fill(self, size_bytes, err));
        SN_ASSERT(parse_header(self, page) == header_bytes);
    }
    page->body.data = self->ahead.data + header_bytes;
    self->ahead = sn_slice_of(self->ahead.data + size_bytes, self->ahead.size - size_bytes);
    self->offset += (int64_t)size_bytes;
    self->tally.saved_bytes += (int64_t)page->uncompressed_bytes - (int64_t)page->body.size;
    self->tally.plain_pages += page->type != SN_PQ_DICTIONARY_PAGE && page->encoding == SN_PQ_PLAIN;
    return SN_OK;
}

bool sn_pq_pages_match_footer(const sn_pq_pages *pages)
{
    const sn_pq_chunk_info *chunk = pages->chunk;
    return pages->offset - chunk->pages.offset + pages->tally.saved_bytes ==
               chunk->uncompressed_bytes &&
           (!chunk->has_encoding_stats || pages->tally.plain_pages == chunk->plain_pages);
}

sn_status sn_pq_pages_next(sn_pq_pages *pages, sn_pq_page *out, sn_error *err)
{
    SN_ASSERT(!sn_pq_pages_done(pages));
    do {
        if (bytes_left(pages) == 0)
            return sn_fail(err, SN_CORRUPT, "the pages end %" PRId64 " values early",
                           pages->entries_left);
        SN_TRY(read_page(pages, out, err));
    } while (out->entry_count == 0 && out->type != SN_PQ_DICTIONARY_PAGE);

    bool may_be_dictionary = !pages->past_dictionary;
    pages->past_dictionary = true;
    if (out->type == SN_PQ_DICTIONARY_PAGE) {
        if (!may_be_dictionary)
            return sn_fail(err, SN_CORRUPT,
                           "the dictionary at byte %" PRId64 " is not its column's first page",
                           out->offset);
        return SN_OK;
    }
    int64_t entry_count = (int64_t)out->entry_count;
    if (entry_count > pages->entries_left)
        return sn_fail(err, SN_CORRUPT, "the pages hold more values than the footer says");
    pages->entries_left -= entry_count;
    if (out->stats.null_count > entry_count || out->stats.nan_count > entry_count)
        out->stats = sn_pq_no_stats();
    sn_pq_vet_stats(pages->leaf, pages->chunk->trust, &out->stats);
    return SN_OK;
}

static void put_details(sn_thrift_writer *writer, const sn_pq_page *page)
{
    sn_thrift_begin_struct(writer, details_field(page->type));
    sn_thrift_put_i32(writer, ENTRIES, (int32_t)page->entry_count);
    if (page->type == SN_PQ_DATA_PAGE_V2) {
        sn_thrift_put_i32(writer, NULLS, (int32_t)page->null_count);
        sn_thrift_put_i32(writer, ROWS, (int32_t)page->row_count);
        sn_thrift_put_i32(writer, V2_ENCODING, (int32_t)page->encoding);
        sn_thrift_put_i32(writer, DEF_BYTES, (int32_t)page->def_bytes);
        sn_thrift_put_i32(writer, REP_BYTES, (int32_t)page->rep_bytes);
        sn_thrift_put_bool(writer, IS_COMPRESSED, page->is_compressed);
    } else {
        sn_thrift_put_i32(writer, ENCODING, (int32_t)page->encoding);
    }
    if (page->type == SN_PQ_DATA_PAGE) {
        sn_thrift_put_i32(writer, DEF_ENCODING, SN_PQ_RLE);
        sn_thrift_put_i32(writer, REP_ENCODING, SN_PQ_RLE);
    }
    sn_thrift_end_struct(writer);
}

sn_status sn_pq_put_page_header(const sn_pq_page *page, sn_buffer *out, sn_error *err)
{
    if (SN_MAX(page->uncompressed_bytes, page->body.size) > INT32_MAX ||
        page->entry_count > INT32_MAX)
        return sn_fail(err, SN_UNSUPPORTED, "a row is too large for a Parquet page");
    sn_thrift_writer writer = {.out = out, .err = err};
    sn_thrift_begin_struct(&writer, SN_THRIFT_BARE);
    sn_thrift_put_i32(&writer, TYPE, (int32_t)page->type);
    sn_thrift_put_i32(&writer, RAW_SIZE, (int32_t)page->uncompressed_bytes);
    sn_thrift_put_i32(&writer, SIZE, (int32_t)page->body.size);
    sn_thrift_put_i32(&writer, CRC, (int32_t)(page->has_crc ? page->crc : sn_crc32(0, page->body)));
    put_details(&writer, page);
    sn_thrift_end_struct(&writer);
    return writer.status;
}
