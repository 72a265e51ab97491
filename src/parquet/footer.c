#include "parquet/footer.h"

#include "parquet/wire.h"

#include <inttypes.h>

#define ENCRYPTED_MAGIC "PARE"
#define TRAILER_BYTES 8 /* The footer's length, then the magic. */
#define FIRST_READ_BYTES ((int64_t)64 * 1024)
#define MIN_CHUNK_BYTES 8
#define CODEC_LZO 3
/* Early parquet-mr left the dictionary page's header out of a chunk's size (PARQUET-816). */
#define EARLY_JAVA_SLACK_BYTES 100

/* Indexed by CompressionCodec. LZO's place is never used. */
static const sn_codec codecs[] = {SN_CODEC_NONE, SN_CODEC_SNAPPY, SN_CODEC_GZIP,
                                  SN_CODEC_NONE, SN_CODEC_BROTLI, SN_CODEC_LZ4_HADOOP,
                                  SN_CODEC_ZSTD, SN_CODEC_LZ4_RAW};

sn_status sn_pq_codec_from_wire(int32_t number, sn_codec *out, sn_error *err)
{
    if (number == CODEC_LZO)
        return sn_fail(err, SN_UNSUPPORTED, "LZO compression is not supported");
    if ((uint32_t)number >= SN_COUNT_OF(codecs))
        return sn_fail(err, SN_UNSUPPORTED, "compression codec %" PRId32 " is not known", number);
    *out = codecs[number];
    return SN_OK;
}

int32_t sn_pq_codec_to_wire(sn_codec codec)
{
    size_t number = 0;
    while (number < SN_COUNT_OF(codecs) && codecs[number] != codec)
        number++;
    SN_ASSERT(number < SN_COUNT_OF(codecs));
    return (int32_t)number;
}

typedef struct parser {
    sn_thrift_reader reader;
    sn_arena *arena;
    sn_pq_footer *footer;
    int64_t data_end; /* Where the footer starts. */
    sn_pq_origin origin;
    /* These come in any order but depend on one another, so they are noted and read last. */
    sn_thrift_reader row_groups;
    sn_thrift_reader column_orders;
    sn_pq_trust *trust; /* For each leaf. */
} parser;

static sn_status damaged(sn_error *err)
{
    return sn_fail(err, SN_CORRUPT, "the Parquet footer is damaged");
}

static sn_status encrypted(sn_error *err)
{
    return sn_fail(err, SN_UNSUPPORTED, "Parquet encryption is not supported");
}

static bool lies_inside(const parser *self, sn_pq_range range)
{
    return range.offset >= SN_PQ_MAGIC_BYTES && range.offset <= self->data_end &&
           range.size_bytes > 0 && range.size_bytes <= self->data_end - range.offset;
}

/* The file can be read without the parts that these ranges locate. */
static sn_pq_range optional_range(const parser *self, int64_t offset, int64_t size_bytes)
{
    sn_pq_range range = {offset, size_bytes};
    return lies_inside(self, range) ? range : (sn_pq_range){0};
}

static void read_encoding_stats(sn_thrift_reader *reader, sn_pq_chunk_info *chunk)
{
    enum {
        TYPE = 1,
        ENCODING,
        COUNT
    };
    for (size_t left = sn_thrift_list(reader, SN_THRIFT_STRUCT); left > 0; left--) {
        int64_t number[COUNT + 1] = {0};
        SN_THRIFT_FIELDS (reader, field) {
            if (!sn_thrift_number(reader, &field, number, SN_COUNT_OF(number)))
                sn_thrift_skip(reader, &field);
        }
        if (number[TYPE] != SN_PQ_DATA_PAGE && number[TYPE] != SN_PQ_DATA_PAGE_V2)
            continue;
        int32_t *pages = &chunk->other_pages;
        if (number[ENCODING] == SN_PQ_PLAIN)
            pages = &chunk->plain_pages;
        if (number[ENCODING] == SN_PQ_PLAIN_DICTIONARY || number[ENCODING] == SN_PQ_RLE_DICTIONARY)
            pages = &chunk->dictionary_encoded_pages;
        if (number[COUNT] < 0 || __builtin_add_overflow(*pages, number[COUNT], pages))
            sn_thrift_fail(reader);
        else if (number[TYPE] == SN_PQ_DATA_PAGE_V2 && number[ENCODING] == SN_PQ_PLAIN)
            chunk->plain_v2_pages = (int32_t)number[COUNT];
        chunk->has_encoding_stats = true;
    }
}

static uint32_t read_encodings(sn_thrift_reader *reader)
{
    uint32_t encodings = 0;
    for (size_t left = sn_thrift_list(reader, SN_THRIFT_I32); left > 0; left--) {
        uint32_t encoding = (uint32_t)sn_thrift_i32(reader);
        encodings |= 1u << SN_MIN(encoding, 31);
    }
    return encodings;
}

static sn_status locate_pages(const parser *self, int64_t dictionary_offset, int64_t data_offset,
                              int64_t size_bytes, sn_pq_chunk_info *chunk, sn_error *err)
{
    if (chunk->entry_count == 0)
        return SN_OK;
    /* Some writers give 0 for no dictionary, and some point the data offset at the dictionary. */
    bool has_offset = dictionary_offset >= SN_PQ_MAGIC_BYTES && dictionary_offset < data_offset;
    chunk->pages = (sn_pq_range){has_offset ? dictionary_offset : data_offset, size_bytes};
    if (!lies_inside(self, chunk->pages))
        return sn_fail(err, SN_CORRUPT, "the footer puts its pages outside the file");
    chunk->dictionary_bytes = SN_MIN(data_offset - chunk->pages.offset, size_bytes);
    if (self->origin == SN_PQ_FROM_EARLY_JAVA)
        chunk->pages.size_bytes =
            SN_MIN(size_bytes + EARLY_JAVA_SLACK_BYTES, self->data_end - chunk->pages.offset);
    return SN_OK;
}

static void keep_stats(parser *self, const sn_pq_leaf *leaf, sn_pq_chunk_info *chunk)
{
    sn_pq_stats *stats = &chunk->stats;
    if (stats->null_count > chunk->entry_count || stats->nan_count > chunk->entry_count)
        *stats = sn_pq_no_stats();
    sn_pq_vet_stats(leaf, chunk->trust, stats);
    if (stats->has_bounds) {
        stats->min = sn_arena_copy(self->arena, stats->min);
        stats->max = sn_arena_copy(self->arena, stats->max);
    }
}

static sn_status read_column_metadata(parser *self, const sn_pq_leaf *leaf, sn_pq_chunk_info *chunk,
                                      sn_error *err)
{
    enum {
        TYPE = 1,
        CODEC = 4,
        ENTRIES,
        RAW_SIZE,
        SIZE,
        DATA = 9,
        DICTIONARY = 11,
        BLOOM = 14,
        BLOOM_SIZE
    };
    int64_t number[BLOOM_SIZE + 1] = {[TYPE] = -1, [CODEC] = -1, [ENTRIES] = -1};
    sn_thrift_reader *reader = &self->reader;

    chunk->stats = sn_pq_no_stats();
    SN_THRIFT_FIELDS (reader, field) {
        if (sn_thrift_number(reader, &field, number, SN_COUNT_OF(number)))
            continue;
        if (field.key == SN_THRIFT_KEY(2, LIST))
            chunk->encodings = read_encodings(reader);
        else if (field.key == SN_THRIFT_KEY(12, STRUCT))
            chunk->stats = sn_pq_read_stats(reader, leaf, chunk->trust);
        else if (field.key == SN_THRIFT_KEY(13, LIST))
            read_encoding_stats(reader, chunk);
        else
            sn_thrift_skip(reader, &field);
    }
    if (reader->failed || number[TYPE] != leaf->type || number[ENTRIES] < 0 ||
        number[RAW_SIZE] < 0 || number[CODEC] < 0 || number[CODEC] > INT32_MAX)
        return damaged(err);

    chunk->entry_count = number[ENTRIES];
    chunk->uncompressed_bytes = number[RAW_SIZE];
    chunk->bloom_filter = optional_range(self, number[BLOOM], number[BLOOM_SIZE]);
    keep_stats(self, leaf, chunk);
    SN_TRY(sn_pq_codec_from_wire((int32_t)number[CODEC], &chunk->codec, err));
    return locate_pages(self, number[DICTIONARY], number[DATA], number[SIZE], chunk, err);
}

static sn_status read_chunk(parser *self, const sn_pq_leaf *leaf, sn_pq_chunk_info *chunk,
                            sn_error *err)
{
    enum {
        OFFSET_INDEX = 4,
        OFFSET_INDEX_SIZE,
        COLUMN_INDEX,
        COLUMN_INDEX_SIZE
    };
    int64_t number[COLUMN_INDEX_SIZE + 1] = {0};
    sn_thrift_reader *reader = &self->reader;
    bool has_metadata = false;

    SN_THRIFT_FIELDS (reader, field) {
        if (sn_thrift_number(reader, &field, number, SN_COUNT_OF(number)))
            continue;
        switch (field.key) {
        case SN_THRIFT_KEY(1, BINARY):
            if (sn_thrift_binary(reader).size > 0)
                return sn_fail(err, SN_UNSUPPORTED, "its pages are kept in another file");
            break;
        case SN_THRIFT_KEY(3, STRUCT):
            if (has_metadata)
                return damaged(err);
            SN_TRY(read_column_metadata(self, leaf, chunk, err));
            has_metadata = true;
            break;
        case SN_THRIFT_KEY(8, STRUCT):
            return encrypted(err);
        default:
            sn_thrift_skip(reader, &field);
        }
    }
    chunk->offset_index = optional_range(self, number[OFFSET_INDEX], number[OFFSET_INDEX_SIZE]);
    chunk->column_index = optional_range(self, number[COLUMN_INDEX], number[COLUMN_INDEX_SIZE]);
    return has_metadata ? SN_OK : damaged(err);
}

static sn_status read_chunks(parser *self, sn_pq_row_group *group, sn_error *err)
{
    const sn_pq_schema *schema = &self->footer->schema;
    size_t count = sn_thrift_list(&self->reader, SN_THRIFT_STRUCT);
    if (count != schema->leaf_count)
        return sn_fail(err, SN_CORRUPT, "a row group has %zu columns but the schema has %zu", count,
                       schema->leaf_count);
    SN_TRY(sn_arena_check(self->arena, count, sizeof(sn_pq_chunk_info), err));
    sn_pq_chunk_info *chunks = SN_ARENA_NEW(self->arena, sn_pq_chunk_info, count);
    group->chunks = chunks;

    for (size_t i = 0; i < count; i++) {
        chunks[i].trust = self->trust[i];
        sn_status status = read_chunk(self, &schema->leaves[i], &chunks[i], err);
        if (status != SN_OK)
            return sn_context(err, status, "column %s",
                              sn_pq_node_path(schema->leaves[i].node).text);
    }
    return SN_OK;
}

/* Checks the chunks against the row count, and finds the stretch of the file that they fill. */
static sn_status close_row_group(const sn_pq_schema *schema, sn_pq_row_group *group, sn_error *err)
{
    int64_t start = INT64_MAX, end = 0;
    for (size_t i = 0; i < schema->leaf_count; i++) {
        const sn_pq_chunk_info *chunk = &group->chunks[i];
        bool may_have_more = schema->leaves[i].max_rep > 0 && group->row_count > 0;
        if (chunk->entry_count < group->row_count ||
            (chunk->entry_count > group->row_count && !may_have_more))
            return sn_fail(err, SN_CORRUPT, "column %s has %" PRId64 " values for %" PRId64 " rows",
                           sn_pq_node_path(schema->leaves[i].node).text, chunk->entry_count,
                           group->row_count);
        if (chunk->pages.size_bytes > 0) {
            start = SN_MIN(start, chunk->pages.offset);
            end = SN_MAX(end, chunk->pages.offset + chunk->pages.size_bytes);
        }
    }
    if (end > 0)
        group->pages = (sn_pq_range){start, end - start};
    return SN_OK;
}

static sn_status read_row_group(parser *self, sn_pq_row_group *group, sn_error *err)
{
    group->row_count = -1;
    SN_THRIFT_FIELDS (&self->reader, field) {
        if (field.key == SN_THRIFT_KEY(1, LIST))
            SN_TRY(read_chunks(self, group, err));
        else if (field.key == SN_THRIFT_KEY(3, I64))
            group->row_count = sn_thrift_i64(&self->reader);
        else
            sn_thrift_skip(&self->reader, &field);
    }
    if (self->reader.failed || !group->chunks || group->row_count < 0)
        return damaged(err);
    return close_row_group(&self->footer->schema, group, err);
}

static sn_status read_row_groups(parser *self, sn_error *err)
{
    sn_pq_footer *footer = self->footer;
    self->reader = self->row_groups;
    size_t count = sn_thrift_list(&self->reader, SN_THRIFT_STRUCT);
    size_t least_bytes = 4 + footer->schema.leaf_count * MIN_CHUNK_BYTES;
    if (self->reader.failed || count > sn_cursor_remaining(&self->reader.in) / least_bytes)
        return damaged(err);
    SN_TRY(sn_arena_check(self->arena, count, sizeof(sn_pq_row_group), err));
    sn_pq_row_group *groups = SN_ARENA_NEW(self->arena, sn_pq_row_group, count);

    for (size_t i = 0; i < count; i++) {
        SN_TRY(read_row_group(self, &groups[i], err));
        groups[i].first_row = footer->row_count;
        if (__builtin_add_overflow(footer->row_count, groups[i].row_count, &footer->row_count))
            return damaged(err);
    }
    footer->row_groups = groups;
    footer->row_group_count = count;
    return SN_OK;
}

static sn_status read_key_values(parser *self, sn_error *err)
{
    sn_thrift_reader *reader = &self->reader;
    size_t count = sn_thrift_list(reader, SN_THRIFT_STRUCT);
    SN_TRY(sn_arena_check(self->arena, count, sizeof(sn_pq_key_value), err));
    sn_pq_key_value *pairs = SN_ARENA_NEW(self->arena, sn_pq_key_value, count);
    for (size_t i = 0; i < count; i++) {
        pairs[i].key = "";
        SN_THRIFT_FIELDS (reader, field) {
            if (field.key == SN_THRIFT_KEY(1, BINARY))
                pairs[i].key = sn_pq_read_text(reader, self->arena);
            else if (field.key == SN_THRIFT_KEY(2, BINARY))
                pairs[i].value = sn_arena_copy(self->arena, sn_thrift_binary(reader));
            else
                sn_thrift_skip(reader, &field);
        }
    }
    self->footer->key_values = pairs;
    self->footer->key_value_count = count;
    return SN_OK;
}

static void decide_trust(parser *self)
{
    const sn_pq_schema *schema = &self->footer->schema;
    bool has_orders = sn_thrift_list(&self->column_orders, SN_THRIFT_STRUCT) == schema->leaf_count;
    self->origin = sn_pq_origin_of(self->footer->created_by);
    self->trust = SN_ARENA_NEW(self->arena, sn_pq_trust, schema->leaf_count);
    for (size_t i = 0; i < schema->leaf_count; i++) {
        int order = has_orders ? sn_pq_read_choice(&self->column_orders) : 0;
        self->trust[i] = sn_pq_trust_of(&schema->leaves[i], self->origin, order);
    }
}

static sn_status parse_metadata(sn_slice bytes, int64_t file_size_bytes, sn_arena *arena,
                                sn_pq_footer *out, sn_error *err)
{
    *out = (sn_pq_footer){.created_by = "", .file_size_bytes = file_size_bytes};
    parser self = {.reader.in = sn_cursor_of(bytes),
                   .arena = arena,
                   .footer = out,
                   .data_end = file_size_bytes - TRAILER_BYTES - (int64_t)bytes.size};
    sn_thrift_reader *reader = &self.reader;

    SN_THRIFT_FIELDS (reader, field) {
        switch (field.key) {
        case SN_THRIFT_KEY(2, LIST):
            SN_TRY(sn_pq_read_schema(reader, arena, &out->schema, err));
            break;
        case SN_THRIFT_KEY(4, LIST):
            self.row_groups = *reader;
            sn_thrift_skip(reader, &field);
            break;
        case SN_THRIFT_KEY(5, LIST):
            SN_TRY(read_key_values(&self, err));
            break;
        case SN_THRIFT_KEY(6, BINARY):
            out->created_by = sn_pq_read_text(reader, arena);
            break;
        case SN_THRIFT_KEY(7, LIST):
            self.column_orders = *reader;
            sn_thrift_skip(reader, &field);
            break;
        case SN_THRIFT_KEY(8, STRUCT):
            return encrypted(err);
        default:
            sn_thrift_skip(reader, &field);
        }
    }
    if (reader->failed || !out->schema.nodes)
        return damaged(err);
    decide_trust(&self);
    return read_row_groups(&self, err);
}

/* `tail` is the end of the file. */
static sn_status read_trailer(sn_slice tail, int64_t file_size_bytes, size_t *metadata_bytes,
                              sn_error *err)
{
    if (file_size_bytes < SN_PQ_MAGIC_BYTES + TRAILER_BYTES)
        return sn_fail(err, SN_CORRUPT, "%" PRId64 " bytes are too few for a Parquet file",
                       file_size_bytes);
    const uint8_t *trailer = tail.data + tail.size - TRAILER_BYTES;
    if (memcmp(trailer + 4, ENCRYPTED_MAGIC, SN_PQ_MAGIC_BYTES) == 0)
        return encrypted(err);
    if (memcmp(trailer + 4, SN_PQ_MAGIC, SN_PQ_MAGIC_BYTES) != 0)
        return sn_fail(err, SN_CORRUPT,
                       "it does not end in a Parquet footer: it is truncated, or not Parquet");
    *metadata_bytes = sn_load_u32(trailer);
    if ((int64_t)*metadata_bytes > file_size_bytes - SN_PQ_MAGIC_BYTES - TRAILER_BYTES)
        return sn_fail(err, SN_CORRUPT, "the Parquet footer claims an impossible %zu bytes",
                       *metadata_bytes);
    if (*metadata_bytes > (size_t)SN_PQ_MAX_FOOTER_BYTES)
        return sn_fail(err, SN_CORRUPT, "the Parquet footer has over %d MiB",
                       SN_PQ_MAX_FOOTER_BYTES >> 20);
    return SN_OK;
}

static sn_slice metadata_in(sn_slice tail, size_t metadata_bytes)
{
    return sn_slice_of(tail.data + tail.size - TRAILER_BYTES - metadata_bytes, metadata_bytes);
}

sn_status sn_pq_footer_parse(sn_slice whole_file, sn_arena *arena, sn_pq_footer *out, sn_error *err)
{
    size_t metadata_bytes;
    int64_t size_bytes = (int64_t)whole_file.size;
    SN_TRY(read_trailer(whole_file, size_bytes, &metadata_bytes, err));
    return parse_metadata(metadata_in(whole_file, metadata_bytes), size_bytes, arena, out, err);
}

static sn_status read_tail(sn_input *input, int64_t file_size_bytes, size_t size_bytes,
                           sn_buffer *tail, sn_error *err)
{
    SN_TRY(sn_buffer_resize(tail, size_bytes, 1, err));
    if (size_bytes == 0)
        return SN_OK;
    return input->read_at(input, file_size_bytes - (int64_t)size_bytes, size_bytes, tail->data,
                          err);
}

sn_status sn_pq_footer_read(sn_input *input, int64_t file_size_bytes, sn_arena *arena,
                            sn_pq_footer *out, sn_error *err)
{
    sn_buffer tail = {.budget = arena->budget};
    size_t first_bytes = (size_t)SN_MIN(SN_MAX(file_size_bytes, 0), FIRST_READ_BYTES);
    size_t metadata_bytes;
    sn_status status;

    SN_CHECK(read_tail(input, file_size_bytes, first_bytes, &tail, err));
    SN_CHECK(read_trailer(sn_buffer_slice(&tail), file_size_bytes, &metadata_bytes, err));
    if (metadata_bytes + TRAILER_BYTES > tail.size)
        SN_CHECK(read_tail(input, file_size_bytes, metadata_bytes + TRAILER_BYTES, &tail, err));
    status = parse_metadata(metadata_in(sn_buffer_slice(&tail), metadata_bytes), file_size_bytes,
                            arena, out, err);
done:
    sn_buffer_clear(&tail);
    return status;
}

sn_status sn_pq_footer_load(sn_storage *storage, const char *path, int64_t file_size_bytes,
                            sn_arena *arena, sn_pq_footer *out, sn_error *err)
{
    sn_input *input;
    SN_TRY(storage->ops->open(storage, path, &input, err));
    sn_status status = sn_pq_footer_read(input, file_size_bytes, arena, out, err);
    sn_input_close(input);
    return status;
}
