/* parquet/footer.h: a file's metadata. Immutable once read, so threads may share it. */
#ifndef SN_PARQUET_FOOTER_H
#define SN_PARQUET_FOOTER_H

#include "codec/compress.h"
#include "parquet/stats.h"
#include "storage/storage.h"

#define SN_PQ_MAX_FOOTER_BYTES (512 * 1024 * 1024)

typedef enum sn_pq_encoding {
    SN_PQ_PLAIN = 0,
    SN_PQ_PLAIN_DICTIONARY = 2,
    SN_PQ_RLE = 3,
    SN_PQ_BIT_PACKED = 4,
    SN_PQ_DELTA_BINARY_PACKED = 5,
    SN_PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
    SN_PQ_DELTA_BYTE_ARRAY = 7,
    SN_PQ_RLE_DICTIONARY = 8,
    SN_PQ_BYTE_STREAM_SPLIT = 9,
} sn_pq_encoding;

/* A stretch of the file, checked to lie inside it. The size is 0 if there is none. */
typedef struct sn_pq_range {
    int64_t offset;
    int64_t size_bytes;
} sn_pq_range;

/* Which statistics a column's writer got right. */
typedef struct sn_pq_trust {
    bool bounds;        /* `min_value`, `max_value` and the column index. */
    bool legacy_bounds; /* `min` and `max`. */
    bool null_counts;
} sn_pq_trust;

typedef struct sn_pq_chunk_info {
    sn_pq_range pages;        /* The dictionary page, if any, and the data pages. */
    int64_t dictionary_bytes; /* Of the dictionary page and its header; 0 if none or not stated. */
    int64_t uncompressed_bytes;
    int64_t entry_count;
    sn_codec codec;
    uint32_t encodings; /* A bit for each sn_pq_encoding named, those of levels included. */

    /* Data pages by encoding. A guide for planning: only the page headers are the truth. */
    bool has_encoding_stats;
    int32_t dictionary_encoded_pages;
    int32_t plain_pages;
    int32_t other_pages;
    int32_t plain_v2_pages; /* Those of `plain_pages` that are of version 2. */

    sn_pq_trust trust;
    sn_pq_stats stats;
    sn_pq_range offset_index;
    sn_pq_range column_index;
    sn_pq_range bloom_filter; /* Empty too if an old writer gave no size. */
} sn_pq_chunk_info;

static inline bool sn_pq_chunk_has_dictionary(const sn_pq_chunk_info *chunk)
{
    return chunk->encodings & (1u << SN_PQ_PLAIN_DICTIONARY | 1u << SN_PQ_RLE_DICTIONARY);
}

typedef struct sn_pq_row_group {
    int64_t row_count;
    int64_t first_row;              /* Its position in the file. */
    sn_pq_range pages;              /* Spans the pages of all its chunks. */
    const sn_pq_chunk_info *chunks; /* One for each leaf. */
} sn_pq_row_group;

typedef struct sn_pq_key_value {
    const char *key;
    sn_slice value;
} sn_pq_key_value;

typedef struct sn_pq_sorting_column {
    size_t leaf;
    bool descending;
    bool nulls_first;
} sn_pq_sorting_column;

typedef struct sn_pq_footer {
    sn_pq_schema schema;
    int64_t row_count; /* The sum over the row groups. */
    const sn_pq_row_group *row_groups;
    size_t row_group_count;
    const sn_pq_key_value *key_values;
    size_t key_value_count;
    /* The order within every row group. Written, but never read: no claim of order is relied on. */
    const sn_pq_sorting_column *sorting;
    size_t sorting_count;
    const char *created_by; /* Never NULL. */
    int64_t file_size_bytes;
} sn_pq_footer;

/*
 * Both put everything in `arena` and borrow nothing. SN_CORRUPT for a damaged footer;
 * SN_UNSUPPORTED for encryption, LZO, and chunks kept in other files.
 */
SN_MUST_USE sn_status sn_pq_footer_parse(sn_slice whole_file, sn_arena *arena, sn_pq_footer *out,
                                         sn_error *err);

/* One read, or two if the footer is large. */
SN_MUST_USE sn_status sn_pq_footer_read(sn_input *input, int64_t file_size_bytes, sn_arena *arena,
                                        sn_pq_footer *out, sn_error *err);

/* The same for a file that is opened only for this. */
SN_MUST_USE sn_status sn_pq_footer_load(sn_storage *storage, const char *path,
                                        int64_t file_size_bytes, sn_arena *arena, sn_pq_footer *out,
                                        sn_error *err);

/* The bytes of a range from the footer of `whole_file`. */
static inline sn_slice sn_pq_range_in(sn_slice whole_file, sn_pq_range range)
{
    return sn_slice_of(whole_file.data + range.offset, (size_t)range.size_bytes);
}

#endif
