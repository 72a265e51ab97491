#include "parquet/page_index.h"

#include "parquet/wire.h"

#define MIN_LOCATION_BYTES 7

enum {
    NULL_PAGES = 1,
    MINIMA,
    MAXIMA,
    BOUNDARY_ORDER,
    NULL_COUNTS,
    NAN_COUNTS = 8
};
enum {
    UNORDERED,
    ASCENDING,
    DESCENDING
};

static void read_location(sn_thrift_reader *reader, sn_pq_page_entry *page)
{
    int64_t number[4] = {-1, -1, -1, -1};
    SN_THRIFT_FIELDS (reader, field) {
        if (!sn_thrift_number(reader, &field, number, SN_COUNT_OF(number)))
            sn_thrift_skip(reader, &field);
    }
    *page = (sn_pq_page_entry){.offset = number[1],
                               .size_bytes = number[2],
                               .first_row = number[3],
                               .stats = sn_pq_no_stats()};
}

/* Sets the row counts. False unless the pages are in order, inside the chunk, and cover its rows.
 */
static bool check_locations(sn_pq_page_entry *pages, size_t count, sn_pq_range chunk,
                            int64_t row_count)
{
    int64_t end = chunk.offset + chunk.size_bytes;
    for (size_t i = count; i-- > 0;) {
        sn_pq_page_entry *page = &pages[i];
        if (page->offset < chunk.offset || page->size_bytes <= 0 ||
            page->size_bytes > end - page->offset || page->first_row < 0 ||
            page->first_row > row_count)
            return false;
        page->row_count = row_count - page->first_row;
        row_count = page->first_row;
        end = page->offset;
    }
    return row_count == 0;
}

static void read_column_list(sn_thrift_reader *reader, int id, sn_pq_page_entry *pages,
                             size_t count)
{
    sn_thrift_type type = id == NULL_PAGES ? SN_THRIFT_BOOL
                          : id <= MAXIMA   ? SN_THRIFT_BINARY
                                           : SN_THRIFT_I64;
    if (sn_thrift_list(reader, type) != count)
        sn_thrift_fail(reader);
    for (size_t i = 0; i < count; i++) {
        if (id == NULL_PAGES)
            pages[i].is_all_null = sn_thrift_bool(reader);
        else if (id == MINIMA)
            pages[i].stats.min = sn_thrift_binary(reader);
        else if (id == MAXIMA)
            pages[i].stats.max = sn_thrift_binary(reader);
        else if (id == NULL_COUNTS)
            pages[i].stats.null_count = sn_thrift_i64(reader);
        else
            pages[i].stats.nan_count = sn_thrift_i64(reader);
    }
}

static bool read_column_index(sn_slice bytes, sn_pq_page_entry *pages, size_t count)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(bytes)};
    SN_THRIFT_FIELDS (&reader, field) {
        if (field.type == SN_THRIFT_LIST && ((field.id >= NULL_PAGES && field.id <= MAXIMA) ||
                                             field.id == NULL_COUNTS || field.id == NAN_COUNTS))
            read_column_list(&reader, field.id, pages, count);
        else
            sn_thrift_skip(&reader, &field);
    }
    return !reader.failed;
}

static void vet_page(const sn_pq_leaf *leaf, sn_pq_trust trust, sn_pq_page_entry *page)
{
    sn_pq_stats *stats = &page->stats;
    stats->has_bounds = trust.bounds && !page->is_all_null && stats->min.data && stats->max.data;
    stats->min_is_exact = stats->max_is_exact = leaf->type != SN_PQ_BYTE_ARRAY;
    if (leaf->max_rep == 0 && SN_MAX(stats->null_count, stats->nan_count) > page->row_count)
        *stats = sn_pq_no_stats();
    sn_pq_vet_stats(leaf, trust, stats);
    /* With statistics switched off, some writers mark every page as null, with a count of -1. */
    page->is_all_null &= stats->null_count >= page->row_count;
}

sn_status sn_pq_page_index_parse(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                 int64_t row_count, sn_slice offset_index, sn_slice column_index,
                                 sn_arena *arena, sn_pq_page_index *out, sn_error *err)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(offset_index)};
    sn_pq_page_entry *pages = NULL;
    size_t count = 0;
    SN_THRIFT_FIELDS (&reader, field) {
        if (field.key != SN_THRIFT_KEY(1, LIST)) {
            sn_thrift_skip(&reader, &field);
            continue;
        }
        count = sn_thrift_list(&reader, SN_THRIFT_STRUCT);
        if (count > sn_cursor_remaining(&reader.in) / MIN_LOCATION_BYTES)
            count = sn_thrift_fail(&reader);
        SN_TRY(sn_arena_check(arena, count, sizeof *pages, err));
        pages = SN_ARENA_NEW(arena, sn_pq_page_entry, count);
        for (size_t i = 0; i < count; i++)
            read_location(&reader, &pages[i]);
    }
    if (reader.failed || !check_locations(pages, count, chunk->pages, row_count))
        return sn_fail(err, SN_CORRUPT, "the offset index is damaged");
    if (column_index.size > 0 && !read_column_index(column_index, pages, count))
        return sn_fail(err, SN_CORRUPT, "the column index is damaged");
    *out = (sn_pq_page_index){.pages = pages};
    for (size_t i = 0; i < count; i++) {
        vet_page(leaf, chunk->trust, &pages[i]);
        if (pages[i].row_count > 0)
            pages[out->page_count++] = pages[i];
    }
    return SN_OK;
}

sn_status sn_pq_offset_index_write(sn_pq_page_index index, int64_t base_offset, sn_buffer *out,
                                   sn_error *err)
{
    sn_thrift_writer writer = {.out = out, .err = err};
    sn_thrift_begin_struct(&writer, SN_THRIFT_BARE);
    sn_thrift_put_list(&writer, 1, SN_THRIFT_STRUCT, index.page_count);
    for (size_t i = 0; i < index.page_count; i++) {
        sn_thrift_begin_struct(&writer, SN_THRIFT_BARE);
        sn_thrift_put_i64(&writer, 1, base_offset + index.pages[i].offset);
        sn_thrift_put_i32(&writer, 2, (int32_t)index.pages[i].size_bytes);
        sn_thrift_put_i64(&writer, 3, index.pages[i].first_row);
        sn_thrift_end_struct(&writer);
    }
    sn_thrift_end_struct(&writer);
    return writer.status;
}

static int32_t boundary_order(const sn_pq_leaf *leaf, sn_pq_page_index index)
{
    bool rises = false, falls = false;
    const sn_pq_stats *last = NULL;
    for (size_t i = 0; i < index.page_count; i++) {
        const sn_pq_stats *stats = &index.pages[i].stats;
        if (index.pages[i].is_all_null)
            continue;
        if (last) {
            int by_min = sn_pq_compare(leaf, stats->min, last->min);
            int by_max = sn_pq_compare(leaf, stats->max, last->max);
            rises |= by_min > 0 || by_max > 0;
            falls |= by_min < 0 || by_max < 0;
        }
        last = stats;
    }
    if (!falls)
        return ASCENDING;
    return rises ? UNORDERED : DESCENDING;
}

static void put_bounds(sn_thrift_writer *writer, int id, sn_pq_page_index index)
{
    sn_thrift_put_list(writer, id, SN_THRIFT_BINARY, index.page_count);
    for (size_t i = 0; i < index.page_count; i++) {
        const sn_pq_page_entry *page = &index.pages[i];
        sn_slice bound = id == MINIMA ? page->stats.min : page->stats.max;
        sn_thrift_put_binary(writer, SN_THRIFT_BARE, page->is_all_null ? (sn_slice){0} : bound);
    }
}

sn_status sn_pq_column_index_write(const sn_pq_leaf *leaf, sn_pq_page_index index, sn_buffer *out,
                                   sn_error *err)
{
    if (leaf->order == SN_PQ_UNORDERED || index.page_count == 0)
        return SN_OK;
    for (size_t i = 0; i < index.page_count; i++) {
        const sn_pq_page_entry *page = &index.pages[i];
        if (page->stats.null_count < 0 ||
            (!page->is_all_null && (!page->stats.has_bounds || page->stats.nan_count != 0)))
            return SN_OK;
    }
    sn_thrift_writer writer = {.out = out, .err = err};
    sn_thrift_begin_struct(&writer, SN_THRIFT_BARE);
    sn_thrift_put_list(&writer, NULL_PAGES, SN_THRIFT_BOOL, index.page_count);
    for (size_t i = 0; i < index.page_count; i++)
        sn_thrift_put_bool(&writer, SN_THRIFT_BARE, index.pages[i].is_all_null);
    put_bounds(&writer, MINIMA, index);
    put_bounds(&writer, MAXIMA, index);
    sn_thrift_put_i32(&writer, BOUNDARY_ORDER, boundary_order(leaf, index));
    sn_thrift_put_list(&writer, NULL_COUNTS, SN_THRIFT_I64, index.page_count);
    for (size_t i = 0; i < index.page_count; i++)
        sn_thrift_put_i64(&writer, SN_THRIFT_BARE, index.pages[i].stats.null_count);
    if (sn_pq_is_float(leaf)) {
        sn_thrift_put_list(&writer, NAN_COUNTS, SN_THRIFT_I64, index.page_count);
        for (size_t i = 0; i < index.page_count; i++)
            sn_thrift_put_i64(&writer, SN_THRIFT_BARE, 0);
    }
    sn_thrift_end_struct(&writer);
    return writer.status;
}
