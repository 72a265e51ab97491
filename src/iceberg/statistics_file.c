#include "iceberg/statistics_file.h"

#include "base/random.h"
#include "iceberg/location.h"

#include <inttypes.h>

const sn_statistics_file *sn_statistics_find(const sn_statistics_file *entries, size_t count,
                                             int64_t snapshot_id)
{
    for (size_t i = 0; i < count; i++)
        if (entries[i].snapshot_id == snapshot_id)
            return &entries[i];
    return NULL;
}

bool sn_statistics_has_own_sketch(const sn_statistics_file *entry)
{
    const json_t *blobs = json_object_get(entry->json, "blob-metadata");
    for (size_t i = 0; i < json_array_size(blobs); i++) {
        const json_t *blob = json_array_get(blobs, i);
        if (sn_json_int(blob, "snapshot-id", SN_NO_SNAPSHOT) == entry->snapshot_id &&
            json_object_get(json_object_get(blob, "properties"), SN_BLOB_TYPE_PROPERTY))
            return true;
    }
    return false;
}

bool sn_blob_is_sketch(const sn_puffin_blob *blob)
{
    return blob->field_count == 1 && strcmp(blob->type, SN_THETA_BLOB) == 0;
}

static sn_status read_memory(sn_input *input, int64_t offset, size_t size_bytes, void *out,
                             sn_error *err)
{
    sn_cursor in = sn_cursor_of(sn_buffer_slice(&((sn_statistics_reader *)input)->bytes));
    sn_slice skipped;
    SN_TRY(sn_cursor_read(&in, (size_t)offset, &skipped, err));
    return sn_cursor_copy(&in, size_bytes, out, err);
}

sn_status sn_statistics_reader_open(sn_statistics_reader *reader, sn_storage *storage,
                                    const sn_statistics_file *entry, sn_budget *budget,
                                    sn_error *err)
{
    *reader = (sn_statistics_reader){.input.read_at = read_memory, .bytes.budget = budget};
    sn_status status = storage->ops->read_all(storage, entry->path, &reader->bytes, err);
    if (status == SN_OK)
        status = sn_puffin_read_footer(&reader->input, (int64_t)reader->bytes.size, budget,
                                       &reader->footer, err);
    if (status != SN_OK)
        sn_statistics_reader_close(reader);
    return sn_context(err, status, "reading statistics file %s", entry->path);
}

void sn_statistics_reader_close(sn_statistics_reader *reader)
{
    sn_puffin_footer_clear(&reader->footer);
    sn_buffer_clear(&reader->bytes);
    *reader = (sn_statistics_reader){0};
}

sn_status sn_statistics_writer_open(sn_statistics_writer *writer, const sn_metadata *metadata,
                                    int64_t snapshot_id, sn_storage *storage, sn_budget *budget,
                                    sn_error *err)
{
    char *name = sn_strf("%" PRId64 "-%s.stats", snapshot_id, sn_uuid_random().text);
    *writer = (sn_statistics_writer){
        .path = sn_location_metadata_file(metadata->location, metadata->properties, name),
        .entry = json_object(),
    };
    free(name);
    sn_json_set_int(writer->entry, "snapshot-id", snapshot_id);
    sn_json_set_text(writer->entry, "statistics-path", writer->path);
    sn_json_ensure_array(writer->entry, "blob-metadata");
    return sn_puffin_writer_open(storage, writer->path, budget, &writer->puffin, err);
}

static json_t *describe_blob(const sn_puffin_blob *blob)
{
    json_t *json = sn_puffin_blob_identity(blob);
    json_t *properties = json_deep_copy(blob->properties), *value;
    const char *key;
    json_object_foreach(properties, key, value)
    {
        if (!sn_starts_with(key, SN_BLOB_DETAIL_PREFIX) && json_is_string(value))
            json_object_set(sn_json_ensure_object(json, "properties"), key, value);
    }
    json_decref(properties);
    return json;
}

sn_status sn_statistics_writer_add(sn_statistics_writer *writer, sn_puffin_blob blob,
                                   sn_slice bytes, sn_error *err)
{
    blob.codec = blob.codec ? "zstd" : NULL;
    json_array_append_new(json_object_get(writer->entry, "blob-metadata"), describe_blob(&blob));
    return sn_puffin_writer_add(writer->puffin, &blob, bytes, err);
}

sn_status sn_statistics_writer_finish(sn_statistics_writer *writer, sn_error *err)
{
    int64_t size_bytes, footer_size_bytes;
    SN_TRY(sn_puffin_writer_finish(writer->puffin, &size_bytes, &footer_size_bytes, err));
    sn_json_set_int(writer->entry, "file-size-in-bytes", size_bytes);
    sn_json_set_int(writer->entry, "file-footer-size-in-bytes", footer_size_bytes);
    return SN_OK;
}

void sn_statistics_writer_close(sn_statistics_writer *writer)
{
    sn_puffin_writer_close(writer->puffin);
    json_decref(writer->entry);
    free(writer->path);
    *writer = (sn_statistics_writer){0};
}
