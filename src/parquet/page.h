/* parquet/page.h: the pages of a column chunk, still compressed. */
#ifndef SN_PARQUET_PAGE_H
#define SN_PARQUET_PAGE_H

#include "parquet/footer.h"

typedef enum sn_pq_page_type {
    SN_PQ_DATA_PAGE = 0,
    SN_PQ_DICTIONARY_PAGE = 2,
    SN_PQ_DATA_PAGE_V2 = 3,
} sn_pq_page_type;

typedef struct sn_pq_page {
    sn_pq_page_type type;
    sn_pq_encoding encoding;
    size_t entry_count; /* For a dictionary page, its values. */
    size_t uncompressed_bytes;
    sn_slice body;  /* As stored, after the header. */
    int64_t offset; /* Of the header in the file, as an offset index gives it. */
    bool has_crc;
    uint32_t crc;
    sn_pq_stats stats; /* From the header. Many writers put none there. */

    /* Version 1 only. RLE where the leaf has no such levels, whatever the header says. */
    sn_pq_encoding def_encoding;
    sn_pq_encoding rep_encoding;

    /* Version 2 only. The body starts with the levels, which are never compressed. */
    size_t row_count;
    size_t null_count;
    size_t rep_bytes;
    size_t def_bytes;
    bool is_compressed;
} sn_pq_page;

static inline bool sn_pq_page_uses_dictionary(const sn_pq_page *page)
{
    return page->type != SN_PQ_DICTIONARY_PAGE &&
           (page->encoding == SN_PQ_RLE_DICTIONARY || page->encoding == SN_PQ_PLAIN_DICTIONARY);
}

/* SN_CORRUPT if the page has a CRC and its body does not match. */
SN_MUST_USE sn_status sn_pq_page_check_crc(const sn_pq_page *page, sn_error *err);

/* What the headers of the pages so far add up to. */
typedef struct sn_pq_tally {
    int64_t saved_bytes; /* By compression. */
    int64_t plain_pages;
} sn_pq_tally;

/*
 * Walks a chunk's pages. It owns nothing; what it is given must outlive it. A copy is a bookmark:
 * on an input, empty its `ahead` before going on from it.
 */
typedef struct sn_pq_pages {
    const sn_pq_leaf *leaf;
    const sn_pq_chunk_info *chunk;
    sn_input *input;
    sn_buffer *window;
    sn_slice ahead; /* Bytes at hand, from `offset` on. */
    int64_t offset;
    int64_t entries_left;
    sn_pq_tally tally;
    bool past_dictionary;
} sn_pq_pages;

/* `bytes` are those of `chunk->pages`. Pages borrow from them. */
sn_pq_pages sn_pq_pages_in_memory(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                  sn_slice bytes);

/* Reads through `window`, a few MiB at a time. A page is valid until the next is asked for. */
sn_pq_pages sn_pq_pages_on_input(const sn_pq_leaf *leaf, const sn_pq_chunk_info *chunk,
                                 sn_input *input, sn_buffer *window);

/* Whether the pages so far hold all of the chunk's entries. */
static inline bool sn_pq_pages_done(const sn_pq_pages *pages)
{
    return pages->entries_left == 0;
}

/*
 * Once done, whether the headers agree with the footer. If not, either a header is damaged, which
 * no CRC shows, or the writer is careless with its totals.
 */
bool sn_pq_pages_match_footer(const sn_pq_pages *pages);

/*
 * The next page; call it only until done. Empty data pages and index pages are passed over. Only
 * the first page can be a dictionary. SN_CORRUPT unless the entries add up to the chunk's. The CRC
 * is not checked here.
 */
SN_MUST_USE sn_status sn_pq_pages_next(sn_pq_pages *pages, sn_pq_page *out, sn_error *err);

#endif
