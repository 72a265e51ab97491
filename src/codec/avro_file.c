#include "codec/avro_file.h"

#include "base/random.h"
#include "codec/crc.h"

#define MAGIC "Obj\x01"
#define BLOCK_TARGET_BYTES ((size_t)128 * 1024)
#define SCHEMA_CACHE_BYTES ((size_t)2 << 20)
#define SNAPPY_CHECKSUM_BYTES 4
#define ASSUMED_COMPRESSION_RATIO 4

static const char *const codec_names[] = {
    [SN_CODEC_NONE] = "null",
    [SN_CODEC_DEFLATE] = "deflate",
    [SN_CODEC_SNAPPY] = "snappy",
    [SN_CODEC_ZSTD] = "zstandard",
};

void sn_avro_reader_init(sn_avro_reader *reader, sn_budget *budget)
{
    *reader = (sn_avro_reader){
        .block.budget = budget, .schemas.arena.budget = budget, .compressor = sn_compressor_new()};
}

void sn_avro_reader_clear(sn_avro_reader *reader)
{
    sn_buffer_clear(&reader->block);
    sn_map_clear(&reader->schemas);
    sn_compressor_free(reader->compressor);
    *reader = (sn_avro_reader){0};
}

/* Reads through the whole header. */
static sn_slice find_in_header(sn_avro_decoder *header, const char *key)
{
    sn_slice found = {0};
    for (size_t count; (count = sn_avro_read_block(header)) > 0;) {
        for (size_t i = 0; i < count && !header->failed; i++) {
            bool matches = sn_slice_equal(sn_avro_read_bytes(header), sn_slice_str(key));
            sn_slice value = sn_avro_read_bytes(header);
            if (matches)
                found = value;
        }
    }
    return found;
}

sn_slice sn_avro_reader_header(const sn_avro_reader *reader, const char *key)
{
    return find_in_header(&(sn_avro_decoder){.in = reader->header}, key);
}

static sn_status choose_codec(sn_avro_reader *reader, sn_error *err)
{
    sn_slice name = sn_avro_reader_header(reader, "avro.codec");
    if (name.size == 0)
        name = sn_slice_str(codec_names[SN_CODEC_NONE]);
    for (sn_codec codec = 0; codec < SN_COUNT_OF(codec_names); codec++) {
        if (codec_names[codec] && sn_slice_equal(name, sn_slice_str(codec_names[codec]))) {
            reader->codec = codec;
            return SN_OK;
        }
    }
    return sn_fail(err, SN_UNSUPPORTED, "the Avro codec '%.*s' is not supported",
                   (int)SN_MIN(name.size, 40), (const char *)name.data);
}

static sn_status load_schema(sn_avro_reader *reader, sn_slice text, sn_error *err)
{
    if (text.size > SN_AVRO_MAX_SCHEMA_BYTES)
        return sn_fail(err, SN_UNSUPPORTED, "the Avro schema is longer than %zu bytes",
                       SN_AVRO_MAX_SCHEMA_BYTES);
    reader->schema = sn_map_get(&reader->schemas, text);
    if (reader->schema)
        return SN_OK;
    if (reader->schemas.arena.size_bytes > SCHEMA_CACHE_BYTES)
        sn_map_clear(&reader->schemas);
    SN_TRY(sn_avro_schema_parse(&reader->schemas.arena, text, &reader->schema, err));
    sn_map_put(&reader->schemas, text, NULL)->value = (void *)reader->schema;
    return SN_OK;
}

sn_status sn_avro_reader_open(sn_avro_reader *reader, sn_slice file, sn_error *err)
{
    reader->records_left = 0;
    reader->decoder = reader->file = (sn_avro_decoder){0};
    if (file.size < strlen(MAGIC) || memcmp(file.data, MAGIC, strlen(MAGIC)) != 0)
        return sn_fail(err, SN_CORRUPT, "not an Avro file");

    sn_avro_decoder in = {.in = {file.data + strlen(MAGIC), file.data + file.size}};
    reader->header = in.in;
    sn_slice schema = find_in_header(&in, "avro.schema");
    reader->sync = sn_avro_read_fixed(&in, SN_AVRO_SYNC_BYTES);
    if (in.failed)
        return sn_fail(err, SN_CORRUPT, "the Avro header is truncated or damaged");
    SN_TRY(choose_codec(reader, err));
    SN_TRY(load_schema(reader, schema, err));
    reader->file = in;
    return SN_OK;
}

static sn_status expand_block(sn_avro_reader *reader, sn_slice *block, sn_error *err)
{
    bool has_checksum = reader->codec == SN_CODEC_SNAPPY;
    sn_slice stored = *block;
    if (has_checksum && stored.size < SNAPPY_CHECKSUM_BYTES)
        return sn_fail(err, SN_CORRUPT, "an Avro block has no checksum");
    stored.size -= has_checksum ? SNAPPY_CHECKSUM_BYTES : 0;

    reader->block.size = 0;
    SN_TRY(sn_decompress_bounded(reader->compressor, reader->codec, stored, SN_AVRO_MAX_BLOCK_BYTES,
                                 &reader->block, err));
    *block = sn_buffer_slice(&reader->block);
    if (has_checksum &&
        __builtin_bswap32(sn_load_u32(stored.data + stored.size)) != sn_crc32(0, *block))
        return sn_fail(err, SN_CORRUPT, "an Avro block fails its checksum");
    return SN_OK;
}

static sn_status read_block(sn_avro_reader *reader, sn_error *err)
{
    int64_t count = sn_avro_read_long(&reader->file);
    sn_slice block = sn_avro_read_bytes(&reader->file);
    if (!sn_slice_equal(sn_avro_read_fixed(&reader->file, SN_AVRO_SYNC_BYTES), reader->sync))
        return sn_fail(err, SN_CORRUPT, "an Avro block is truncated or damaged");
    if (reader->codec != SN_CODEC_NONE)
        SN_TRY(expand_block(reader, &block, err));
    if ((uint64_t)count > block.size)
        return sn_fail(err, SN_CORRUPT, "an Avro block claims more records than it has bytes");
    reader->decoder.in = sn_cursor_of(block);
    reader->records_left = count;
    return SN_OK;
}

sn_status sn_avro_reader_next(sn_avro_reader *reader, bool *found, sn_error *err)
{
    *found = false;
    while (reader->records_left == 0) {
        if (sn_cursor_remaining(&reader->decoder.in) > 0)
            return sn_fail(err, SN_CORRUPT, "an Avro block has bytes after its last record");
        if (sn_cursor_remaining(&reader->file.in) == 0)
            return SN_OK;
        SN_TRY(read_block(reader, err));
    }
    reader->records_left--;
    *found = true;
    return SN_OK;
}

static void write_header_entry(sn_avro_encoder *file, const char *key, const char *value)
{
    sn_avro_write_bytes(file, sn_slice_str(key));
    sn_avro_write_bytes(file, sn_slice_str(value));
}

void sn_avro_writer_init(sn_avro_writer *writer, const char *schema, sn_codec codec, int level,
                         const sn_avro_header_entry *header, size_t header_count, sn_budget *budget)
{
    SN_ASSERT(codec < SN_COUNT_OF(codec_names) && codec_names[codec]);
    *writer = (sn_avro_writer){
        .record.bytes.budget = budget,
        .file.bytes.budget = budget,
        .compressed.budget = budget,
        .compressor = sn_compressor_new(),
        .codec = codec,
        .level = level,
    };
    sn_random_bytes(writer->sync, sizeof writer->sync);

    size_t given = 0;
    for (size_t i = 0; i < header_count; i++)
        given += header[i].value != NULL;
    sn_avro_encoder *file = &writer->file;
    sn_avro_write_fixed(file, sn_slice_str(MAGIC));
    sn_avro_begin_array(file, given + 2);
    write_header_entry(file, "avro.schema", schema);
    write_header_entry(file, "avro.codec", codec_names[codec]);
    for (size_t i = 0; i < header_count; i++) {
        if (header[i].value)
            write_header_entry(file, header[i].key, header[i].value);
    }
    sn_avro_end_array(file);
    sn_avro_write_fixed(file, sn_slice_of(writer->sync, sizeof writer->sync));
}

void sn_avro_writer_clear(sn_avro_writer *writer)
{
    sn_buffer_clear(&writer->record.bytes);
    sn_buffer_clear(&writer->file.bytes);
    sn_buffer_clear(&writer->compressed);
    sn_compressor_free(writer->compressor);
    writer->compressor = NULL;
}

static sn_status write_block(sn_avro_writer *writer, sn_error *err)
{
    sn_slice raw = sn_buffer_slice(&writer->record.bytes);
    writer->compressed.size = 0;
    SN_TRY(sn_compress(writer->compressor, writer->codec, writer->level, raw, &writer->compressed,
                       err));
    if (writer->codec == SN_CODEC_SNAPPY) {
        uint32_t checksum = __builtin_bswap32(sn_crc32(0, raw));
        SN_TRY(sn_buffer_append(&writer->compressed, &checksum, sizeof checksum, err));
    }
    sn_avro_write_long(&writer->file, writer->block_records);
    sn_avro_write_bytes(&writer->file, sn_buffer_slice(&writer->compressed));
    sn_avro_write_fixed(&writer->file, sn_slice_of(writer->sync, sizeof writer->sync));
    writer->raw_bytes += raw.size;
    writer->stored_bytes += writer->compressed.size;
    writer->record.bytes.size = 0;
    writer->block_records = 0;
    return sn_avro_encoder_status(&writer->file, err);
}

sn_status sn_avro_writer_end_record(sn_avro_writer *writer, sn_error *err)
{
    SN_TRY(sn_avro_encoder_status(&writer->record, err));
    writer->block_records++;
    return writer->record.bytes.size < BLOCK_TARGET_BYTES ? SN_OK : write_block(writer, err);
}

size_t sn_avro_writer_size_bytes(const sn_avro_writer *writer)
{
    size_t pending = writer->record.bytes.size;
    if (writer->raw_bytes > 0)
        pending = pending * writer->stored_bytes / writer->raw_bytes;
    else if (writer->codec != SN_CODEC_NONE)
        pending /= ASSUMED_COMPRESSION_RATIO;
    return writer->file.bytes.size + pending;
}

sn_status sn_avro_writer_finish(sn_avro_writer *writer, sn_slice *file, sn_error *err)
{
    SN_TRY(sn_avro_encoder_status(&writer->record, err));
    if (writer->block_records > 0)
        SN_TRY(write_block(writer, err));
    *file = sn_buffer_slice(&writer->file.bytes);
    return sn_avro_encoder_status(&writer->file, err);
}
