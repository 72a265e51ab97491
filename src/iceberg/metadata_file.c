/* Dates, names and writes new metadata files, a table's first among them. */
#include "iceberg/metadata_file.h"

#include "base/json_bulk.h"
#include "base/random.h"
#include "base/units.h"
#include "codec/compress.h"
#include "iceberg/location.h"

#include <inttypes.h>
#include <strings.h>

#define GZIP_SUFFIX ".gz.metadata.json"

static int64_t last_logged_ms(const sn_metadata *metadata, const char *log_key)
{
    const json_t *log = json_object_get(metadata->json, log_key);
    return sn_json_int(json_array_get(log, json_array_size(log) - 1), "timestamp-ms", 0);
}

sn_status sn_metadata_commit_time(const sn_metadata *metadata, int64_t now_ms, int64_t *out_ms,
                                  sn_error *err)
{
    int64_t last_ms = SN_MAX(metadata->last_updated_ms, last_logged_ms(metadata, "snapshot-log"));
    last_ms = SN_MAX(last_ms, last_logged_ms(metadata, "metadata-log"));
    *out_ms = SN_MAX(now_ms, last_ms);
    if (last_ms <= now_ms + SN_MAX_CLOCK_SKEW_MS)
        return SN_OK;
    return sn_fail(err, SN_INVALID,
                   "the table was last changed at %s, but this machine's clock says %s; correct "
                   "whichever clock is wrong, or wait",
                   sn_format_time(last_ms).text, sn_format_time(now_ms).text);
}

int64_t sn_metadata_new_snapshot_id(const sn_metadata *metadata)
{
    int64_t id;
    do {
        id = (int64_t)(sn_random_u64() >> 1);
    } while (id == 0 || sn_metadata_snapshot(metadata, id));
    return id;
}

/* From "00012-UUID.metadata.json", or from "v12.metadata.json" if the table was registered. */
static int64_t next_version(const char *location)
{
    const char *slash = location ? strrchr(location, '/') : NULL;
    if (!slash)
        return 0;
    const char *digits = slash + 1 + (slash[1] == 'v');
    char *end;
    long long version = strtoll(digits, &end, 10);
    bool valid =
        end > digits && (*end == '-' || *end == '.') && version >= 0 && version < INT32_MAX;
    return valid ? version + 1 : 0;
}

sn_status sn_next_metadata_seal(sn_next_metadata *next, const char *previous_location,
                                sn_error *err)
{
    sn_metadata *result;
    sn_status status = sn_metadata_from_json(next->json, NULL, NULL, &result, err);
    SN_TRY(sn_context(err, status == SN_CORRUPT ? SN_INVALID : status,
                      "the change would leave the table unreadable"));

    const char *key = "write.metadata.compression-codec";
    const char *codec = sn_json_string(result->properties, key, "none");
    bool gzip = strcasecmp(codec, "gzip") == 0;
    if (gzip || strcasecmp(codec, "none") == 0) {
        char *name = sn_strf("%05" PRId64 "-%s%s", next_version(previous_location),
                             sn_uuid_random().text, gzip ? GZIP_SUFFIX : ".metadata.json");
        next->location = sn_location_metadata_file(result->location, result->properties, name);
        free(name);
        json_object_update_missing(next->json, result->json);
    } else {
        status =
            sn_fail(err, SN_INVALID, "property %s: '%.100s' is neither none nor gzip", key, codec);
    }
    sn_metadata_free(result);
    return status;
}

static json_t *first_document(const sn_table_definition *definition, const sn_schema *schema,
                              int64_t now_ms)
{
    int version = definition->format_version;
    json_t *schema_json = json_copy((json_t *)definition->schema);
    sn_json_set_text(schema_json, "type", "struct");
    sn_json_set_int(schema_json, "schema-id", 0);
    json_t *fields = definition->spec ? json_deep_copy(json_object_get(definition->spec, "fields"))
                                      : json_array();
    for (size_t i = 0; i < json_array_size(fields); i++) {
        if (!json_object_get(json_array_get(fields, i), "field-id"))
            sn_json_set_int(json_array_get(fields, i), "field-id",
                            SN_FIRST_PARTITION_FIELD_ID + (int64_t)i);
    }

    json_t *json =
        json_pack("{s:i, s:s}", "format-version", version, "table-uuid", sn_uuid_random().text);
    json_object_set_new(json, "location", json_string(definition->location));
    if (version > 1)
        sn_json_set_int(json, "last-sequence-number", 0);
    sn_json_set_int(json, "last-updated-ms", now_ms);
    size_t count = schema->total_field_count;
    sn_json_set_int(json, "last-column-id", count ? schema->by_id[count - 1]->id : 0);
    if (version == 1) {
        json_object_set(json, "schema", schema_json);
        json_object_set(json, "partition-spec", fields);
    }
    sn_json_set_int(json, "current-schema-id", 0);
    json_object_set_new(json, "schemas", json_pack("[o]", schema_json));
    sn_json_set_int(json, "default-spec-id", 0);
    json_object_set_new(json, "partition-specs",
                        json_pack("[{s:i, s:o}]", "spec-id", 0, "fields", fields));

    json_t *properties = sn_json_ensure_object(json, "properties");
    sn_json_set_text(properties, "write.parquet.compression-codec", "zstd");
    json_object_update(properties, (json_t *)definition->properties);
    json_object_set_new(json, "current-snapshot-id",
                        version >= 3 ? json_null() : json_integer(SN_NO_SNAPSHOT));
    if (version >= 3)
        sn_json_set_int(json, "next-row-id", 0);
    sn_json_ensure_array(json, "snapshots");
    sn_json_ensure_array(json, "snapshot-log");
    sn_json_ensure_array(json, "metadata-log");
    return json;
}

sn_status sn_metadata_create(const sn_table_definition *definition, int64_t now_ms,
                             sn_next_metadata *out, sn_error *err)
{
    sn_arena arena = {0};
    const sn_schema *schema;
    sn_status status;
    *out = (sn_next_metadata){0};

    SN_CHECK(sn_schema_parse(&arena, definition->schema, &schema, err));
    out->json = first_document(definition, schema, now_ms);
    SN_CHECK(sn_next_metadata_seal(out, NULL, err));

done:
    if (status != SN_OK)
        sn_next_metadata_clear(out);
    sn_arena_clear(&arena);
    return status;
}

sn_status sn_next_metadata_write(const sn_next_metadata *next, sn_storage *storage,
                                 sn_budget *budget, sn_error *err)
{
    sn_buffer compressed = {.budget = budget};
    sn_compressor *compressor = NULL;
    sn_buffer text = {.budget = budget};
    sn_status status;

    SN_CHECK(sn_json_write_bulk(next->json, &text, err));
    sn_slice bytes = sn_buffer_slice(&text);
    if (sn_ends_with(next->location, GZIP_SUFFIX)) {
        compressor = sn_compressor_new();
        SN_CHECK(sn_compress(compressor, SN_CODEC_GZIP, SN_LEVEL_DEFAULT, bytes, &compressed, err));
        bytes = sn_buffer_slice(&compressed);
    }
    SN_CHECK(sn_storage_write_all(storage, next->location, bytes, err));

done:
    sn_compressor_free(compressor);
    sn_buffer_clear(&compressed);
    sn_buffer_clear(&text);
    return sn_context(err, status, "writing table metadata %s", next->location);
}

void sn_next_metadata_clear(sn_next_metadata *next)
{
    json_decref(next->json);
    free(next->location);
    *next = (sn_next_metadata){0};
}
