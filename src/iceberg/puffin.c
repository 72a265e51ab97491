#include "iceberg/puffin.h"

#include "base/text.h"
#include "base/version.h"
#include "codec/compress.h"

#include <inttypes.h>

#define MAGIC "PFA1"
#define MAGIC_BYTES 4
#define FOOTER_COMPRESSED_FLAG 1u
#define MAX_FOOTER_BYTES ((size_t)256 << 20)
#define MAX_BLOB_BYTES ((size_t)INT32_MAX)

/* What follows the footer's JSON. */
typedef struct trailer {
    uint32_t payload_size_bytes;
    uint32_t flags;
    char magic[MAGIC_BYTES];
} trailer;

static sn_status expand(sn_codec codec, sn_slice stored, size_t limit_bytes, sn_buffer *out,
                        sn_error *err)
{
    sn_compressor *compressor = sn_compressor_new();
    sn_status status = sn_decompress_bounded(compressor, codec, stored, limit_bytes, out, err);
    sn_compressor_free(compressor);
    return status;
}

static sn_status parse_blob(const json_t *json, int64_t footer_offset, sn_arena *arena,
                            sn_puffin_blob *blob, sn_error *err)
{
    SN_TRY(sn_json_need_string(json, "type", &blob->type, err));
    SN_TRY(sn_json_need_i64(json, "snapshot-id", &blob->snapshot_id, err));
    SN_TRY(sn_json_need_i64(json, "sequence-number", &blob->sequence_number, err));
    SN_TRY(sn_json_need_i64(json, "offset", &blob->offset, err));
    SN_TRY(sn_json_need_i64(json, "length", &blob->size_bytes, err));
    if (blob->offset < MAGIC_BYTES || blob->size_bytes < 0 ||
        blob->size_bytes > footer_offset - blob->offset)
        return sn_fail(err, SN_CORRUPT, "a blob lies outside the file's data");
    blob->codec = sn_json_string(json, "compression-codec", NULL);
    const json_t *properties = json_object_get(json, "properties");
    blob->properties = json_is_object(properties) ? properties : NULL;

    const json_t *list = json_object_get(json, "fields");
    blob->field_count = json_array_size(list);
    int32_t *ids = SN_ARENA_NEW(arena, int32_t, blob->field_count);
    blob->field_ids = ids;
    for (size_t i = 0; i < blob->field_count; i++) {
        const json_t *id = json_array_get(list, i);
        ids[i] = (int32_t)json_integer_value(id);
        if (!json_is_integer(id) || ids[i] != json_integer_value(id))
            return sn_fail(err, SN_CORRUPT, "a blob's 'fields' are not field ids");
    }
    return SN_OK;
}

static sn_status parse_footer(sn_slice text, int64_t footer_offset, sn_puffin_footer *footer,
                              sn_error *err)
{
    SN_TRY(sn_json_parse(text, &footer->json, err));
    const json_t *list = json_object_get(footer->json, "blobs");
    if (!json_is_array(list))
        return sn_fail(err, SN_CORRUPT, "'blobs' is missing or not a list");
    size_t count = json_array_size(list);
    SN_TRY(sn_arena_check(&footer->arena, count, sizeof(sn_puffin_blob), err));
    sn_puffin_blob *blobs = SN_ARENA_NEW(&footer->arena, sn_puffin_blob, count);
    for (size_t i = 0; i < count; i++)
        SN_TRY(parse_blob(json_array_get(list, i), footer_offset, &footer->arena, &blobs[i], err));
    footer->blobs = blobs;
    footer->blob_count = count;
    footer->properties = json_object_get(footer->json, "properties");
    return SN_OK;
}

static sn_status read_trailer(sn_input *input, int64_t file_size_bytes, trailer *out, sn_error *err)
{
    int64_t frame_bytes = (int64_t)(MAGIC_BYTES + MAGIC_BYTES + sizeof *out);
    if (file_size_bytes < frame_bytes)
        return sn_fail(err, SN_CORRUPT, "the file is too short to be Puffin");
    SN_TRY(input->read_at(input, file_size_bytes - (int64_t)sizeof *out, sizeof *out, out, err));
    if (memcmp(out->magic, MAGIC, MAGIC_BYTES) != 0)
        return sn_fail(err, SN_CORRUPT, "the file is truncated, or is not Puffin");
    if (out->flags & ~FOOTER_COMPRESSED_FLAG)
        return sn_fail(err, SN_UNSUPPORTED, "the flags 0x%" PRIx32 " are not known", out->flags);
    if (out->payload_size_bytes > file_size_bytes - frame_bytes)
        return sn_fail(err, SN_CORRUPT, "it claims %" PRIu32 " bytes", out->payload_size_bytes);
    if (out->payload_size_bytes > MAX_FOOTER_BYTES)
        return sn_fail(err, SN_CORRUPT, "it has over %zu MiB", MAX_FOOTER_BYTES >> 20);
    return SN_OK;
}

sn_status sn_puffin_read_footer(sn_input *input, int64_t file_size_bytes, sn_budget *budget,
                                sn_puffin_footer *out, sn_error *err)
{
    sn_buffer stored = {.budget = budget};
    sn_buffer expanded = {.budget = budget};
    trailer tail;
    sn_status status;
    *out = (sn_puffin_footer){.arena.budget = budget};

    SN_CHECK(read_trailer(input, file_size_bytes, &tail, err));
    SN_CHECK(sn_buffer_resize(&stored, MAGIC_BYTES + (size_t)tail.payload_size_bytes, 1, err));
    out->size_bytes = (int64_t)(stored.size + sizeof tail);
    int64_t offset = file_size_bytes - out->size_bytes;
    SN_CHECK(input->read_at(input, offset, stored.size, stored.data, err));
    if (memcmp(stored.data, MAGIC, MAGIC_BYTES) != 0)
        SN_CHECK(sn_fail(err, SN_CORRUPT, "it does not start where its length says"));

    sn_slice text = sn_slice_of(stored.data + MAGIC_BYTES, tail.payload_size_bytes);
    if (tail.flags & FOOTER_COMPRESSED_FLAG) {
        SN_CHECK(expand(SN_CODEC_LZ4_FRAME, text, MAX_FOOTER_BYTES, &expanded, err));
        text = sn_buffer_slice(&expanded);
    }
    SN_CHECK(parse_footer(text, offset, out, err));

done:
    sn_buffer_clear(&stored);
    sn_buffer_clear(&expanded);
    return sn_context(err, status, "Puffin footer");
}

void sn_puffin_footer_clear(sn_puffin_footer *footer)
{
    json_decref(footer->json);
    sn_arena_clear(&footer->arena);
    *footer = (sn_puffin_footer){0};
}

static sn_status parse_codec(const char *name, sn_codec *out, sn_error *err)
{
    *out = SN_CODEC_NONE;
    if (sn_str_equal(name, "zstd"))
        *out = SN_CODEC_ZSTD;
    else if (sn_str_equal(name, "lz4"))
        *out = SN_CODEC_LZ4_FRAME;
    else if (name)
        return sn_fail(err, SN_UNSUPPORTED, "the Puffin codec '%.40s' is not supported", name);
    return SN_OK;
}

sn_status sn_puffin_read_blob(sn_input *input, const sn_puffin_blob *blob, sn_buffer *out,
                              sn_error *err)
{
    sn_buffer compressed = {.budget = out->budget};
    sn_buffer *stored = blob->codec ? &compressed : out;
    sn_codec codec;
    sn_status status;
    out->size = 0;

    SN_CHECK(parse_codec(blob->codec, &codec, err));
    if ((size_t)blob->size_bytes > MAX_BLOB_BYTES)
        SN_CHECK(sn_fail(err, SN_CORRUPT, "it has over %zu bytes", MAX_BLOB_BYTES));
    SN_CHECK(sn_buffer_resize(stored, (size_t)blob->size_bytes, 1, err));
    SN_CHECK(input->read_at(input, blob->offset, stored->size, stored->data, err));
    if (blob->codec)
        SN_CHECK(expand(codec, sn_buffer_slice(stored), MAX_BLOB_BYTES, out, err));

done:
    sn_buffer_clear(&compressed);
    return sn_context(err, status, "Puffin blob at offset %" PRId64, blob->offset);
}

struct sn_puffin_writer {
    sn_output *output;
    int64_t size_bytes;
    json_t *blobs;
    sn_compressor *compressor;
    sn_buffer compressed;
};

static sn_status write_bytes(sn_puffin_writer *writer, sn_slice bytes, sn_error *err)
{
    writer->size_bytes += (int64_t)bytes.size;
    return writer->output->write(writer->output, bytes, err);
}

sn_status sn_puffin_writer_open(sn_storage *storage, const char *path, sn_budget *budget,
                                sn_puffin_writer **out, sn_error *err)
{
    sn_puffin_writer *writer = SN_NEW(sn_puffin_writer);
    writer->blobs = json_array();
    writer->compressor = sn_compressor_new();
    writer->compressed.budget = budget;
    sn_status status;
    *out = NULL;

    SN_CHECK(storage->ops->create(storage, path, &writer->output, err));
    SN_CHECK(write_bytes(writer, sn_slice_str(MAGIC), err));
    *out = writer;
    writer = NULL;

done:
    sn_puffin_writer_close(writer);
    return status;
}

json_t *sn_puffin_blob_identity(const sn_puffin_blob *blob)
{
    json_t *json = json_object();
    sn_json_set_text(json, "type", blob->type);
    json_t *fields = sn_json_ensure_array(json, "fields");
    for (size_t i = 0; i < blob->field_count; i++)
        json_array_append_new(fields, json_integer(blob->field_ids[i]));
    sn_json_set_int(json, "snapshot-id", blob->snapshot_id);
    sn_json_set_int(json, "sequence-number", blob->sequence_number);
    return json;
}

static json_t *blob_to_json(const sn_puffin_blob *blob)
{
    json_t *json = sn_puffin_blob_identity(blob);
    sn_json_set_int(json, "offset", blob->offset);
    sn_json_set_int(json, "length", blob->size_bytes);
    if (blob->codec)
        sn_json_set_text(json, "compression-codec", blob->codec);
    if (json_object_size(blob->properties) > 0)
        json_object_set_new(json, "properties", json_deep_copy(blob->properties));
    return json;
}

sn_status sn_puffin_writer_add(sn_puffin_writer *writer, sn_puffin_blob *blob, sn_slice bytes,
                               sn_error *err)
{
    sn_codec codec;
    SN_TRY(parse_codec(blob->codec, &codec, err));
    if (blob->codec) {
        writer->compressed.size = 0;
        SN_TRY(sn_compress(writer->compressor, codec, SN_LEVEL_DEFAULT, bytes, &writer->compressed,
                           err));
        bytes = sn_buffer_slice(&writer->compressed);
    }
    blob->offset = writer->size_bytes;
    blob->size_bytes = (int64_t)bytes.size;
    json_array_append_new(writer->blobs, blob_to_json(blob));
    return write_bytes(writer, bytes, err);
}

sn_status sn_puffin_writer_finish(sn_puffin_writer *writer, int64_t *file_size_bytes,
                                  int64_t *footer_size_bytes, sn_error *err)
{
    json_t *footer = json_pack("{s:O, s:{s:s}}", "blobs", writer->blobs, "properties", "created-by",
                               sn_version_line());
    char *text = json_dumps(footer, JSON_COMPACT);
    SN_ASSERT(text);
    trailer tail = {.payload_size_bytes = (uint32_t)strlen(text)};
    memcpy(tail.magic, MAGIC, MAGIC_BYTES);
    int64_t footer_offset = writer->size_bytes;
    sn_status status;

    SN_CHECK(write_bytes(writer, sn_slice_str(MAGIC), err));
    SN_CHECK(write_bytes(writer, sn_slice_str(text), err));
    SN_CHECK(write_bytes(writer, sn_slice_of(&tail, sizeof tail), err));
    SN_CHECK(writer->output->finish(writer->output, err));
    *file_size_bytes = writer->size_bytes;
    *footer_size_bytes = writer->size_bytes - footer_offset;

done:
    free(text);
    json_decref(footer);
    return status;
}

void sn_puffin_writer_close(sn_puffin_writer *writer)
{
    if (!writer)
        return;
    sn_output_close(writer->output);
    json_decref(writer->blobs);
    sn_compressor_free(writer->compressor);
    sn_buffer_clear(&writer->compressed);
    free(writer);
}
