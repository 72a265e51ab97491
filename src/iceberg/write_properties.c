#include "iceberg/write_properties.h"

#include "base/units.h"

#include <stdio.h>
#include <strings.h>

#define DEFAULT_TRUNCATE_LENGTH 16
#define DEFAULT_INFERRED_COLUMNS 100
#define DEFAULT_BLOOM_FILTER_FPP 0.01

typedef struct property_name {
    char text[80];
} property_name;

/* "write.delete.SUFFIX" for a delete file where that is set, else "write.SUFFIX". */
static property_name choose_name(const json_t *properties, sn_file_content content,
                                 const char *suffix)
{
    property_name name;
    snprintf(name.text, sizeof name.text, "write.delete.%s", suffix);
    if (content == SN_CONTENT_DATA || !json_object_get(properties, name.text))
        snprintf(name.text, sizeof name.text, "write.%s", suffix);
    return name;
}

static sn_status parse_codec(const json_t *properties, const char *key, sn_codec *out,
                             sn_error *err)
{
    static const struct {
        const char *name;
        sn_codec codec;
    } codecs[] = {
        {"zstd", SN_CODEC_ZSTD},         {"gzip", SN_CODEC_GZIP},
        {"snappy", SN_CODEC_SNAPPY},     {"brotli", SN_CODEC_BROTLI},
        {"lz4", SN_CODEC_LZ4_HADOOP},    {"lz4_raw", SN_CODEC_LZ4_RAW},
        {"uncompressed", SN_CODEC_NONE}, {"none", SN_CODEC_NONE},
    };
    const char *name = sn_json_string(properties, key, "gzip");
    for (size_t i = 0; i < SN_COUNT_OF(codecs); i++) {
        if (strcasecmp(name, codecs[i].name) == 0) {
            *out = codecs[i].codec;
            return SN_OK;
        }
    }
    return sn_fail(err, SN_UNSUPPORTED,
                   "property %s: cannot write '%.100s'; choose zstd, gzip, snappy, lz4, brotli or "
                   "uncompressed",
                   key, name);
}

static sn_status parse_properties(const json_t *properties, sn_file_content content,
                                  sn_write_properties *out, sn_error *err)
{
    *out = (sn_write_properties){0};
    const struct {
        const char *suffix;
        int64_t fallback, max, *value;
    } sizes[] = {
        {"parquet.row-group-size-bytes", 128 * SN_MIB, INT64_MAX, &out->row_group_size_bytes},
        {"parquet.page-size-bytes", SN_MIB, INT32_MAX, &out->page_size_bytes},
        {"parquet.page-row-limit", 20000, INT32_MAX, &out->page_row_limit},
        {"parquet.dict-size-bytes", 2 * SN_MIB, INT32_MAX, &out->dictionary_size_bytes},
        {"parquet.bloom-filter-max-bytes", SN_MIB, INT32_MAX, &out->bloom_filter_max_bytes},
    };
    for (size_t i = 0; i < SN_COUNT_OF(sizes); i++)
        SN_TRY(sn_property_int(properties, choose_name(properties, content, sizes[i].suffix).text,
                               sizes[i].fallback, 1, sizes[i].max, sizes[i].value, err));

    bool is_data = content == SN_CONTENT_DATA;
    SN_TRY(sn_property_int(
        properties,
        is_data ? "write.target-file-size-bytes" : "write.delete.target-file-size-bytes",
        (is_data ? 512 : 64) * SN_MIB, 1, INT64_MAX, &out->target_file_size_bytes, err));
    SN_TRY(sn_property_int(properties, "commit.manifest.target-size-bytes", 8 * SN_MIB, 1,
                           INT64_MAX, &out->manifest_target_size_bytes, err));

    property_name level = choose_name(properties, content, "parquet.compression-level");
    out->compression_level.present = sn_json_string(properties, level.text, NULL) != NULL;
    SN_TRY(sn_property_int(properties, level.text, 0, -INT32_MAX, INT32_MAX,
                           &out->compression_level.value, err));
    return parse_codec(properties,
                       choose_name(properties, content, "parquet.compression-codec").text,
                       &out->codec, err);
}

sn_status sn_write_properties_parse(const json_t *properties, sn_file_content content,
                                    sn_write_properties *out, sn_error *err)
{
    sn_status status = parse_properties(properties, content, out, err);
    /* SN_INVALID would blame the user's options. */
    return status == SN_INVALID
               ? sn_fail(err, SN_CORRUPT, "%s; correct it on the table", err->message)
               : status;
}

typedef struct column_setting {
    int32_t field_id;
    sn_column_properties properties;
} column_setting;

struct sn_column_settings {
    sn_column_properties defaults;
    column_setting *columns; /* By ascending field id. */
    size_t count;
};

static int compare_with_setting(const void *id, const void *setting)
{
    int32_t left = *(const int32_t *)id;
    int32_t right = ((const column_setting *)setting)->field_id;
    return SN_COMPARE(left, right);
}

static sn_column_properties *find_column(const sn_column_settings *settings, int32_t field_id)
{
    column_setting *found = bsearch(&field_id, settings->columns, settings->count,
                                    sizeof *settings->columns, compare_with_setting);
    return found ? &found->properties : NULL;
}

static const sn_metrics_mode default_mode = {SN_METRICS_TRUNCATE, DEFAULT_TRUNCATE_LENGTH};

/* Like Java, passes over a mode that it cannot read. */
static sn_metrics_mode parse_mode(const char *text, sn_metrics_mode fallback)
{
    if (strcasecmp(text, "none") == 0)
        return (sn_metrics_mode){SN_METRICS_NONE, 0};
    if (strcasecmp(text, "counts") == 0)
        return (sn_metrics_mode){SN_METRICS_COUNTS, 0};
    if (strcasecmp(text, "full") == 0)
        return (sn_metrics_mode){SN_METRICS_FULL, 0};
    if (strncasecmp(text, "truncate(", strlen("truncate(")) != 0)
        return fallback;
    char *end;
    long long length = strtoll(text + strlen("truncate("), &end, 10);
    if (strcmp(end, ")") != 0 || length <= 0 || length > INT32_MAX)
        return fallback;
    return (sn_metrics_mode){SN_METRICS_TRUNCATE, (int32_t)length};
}

/* Gives the default mode to `*left` more columns: a struct's own before those nested in it. */
static void infer_modes(sn_column_settings *settings, const sn_field *fields, size_t count,
                        int64_t *left)
{
    for (size_t i = 0; *left > 0 && i < count; i++) {
        if (fields[i].type.kind <= SN_TYPE_VARIANT) {
            find_column(settings, fields[i].id)->metrics = default_mode;
            --*left;
        }
    }
    for (size_t i = 0; *left > 0 && i < count; i++)
        infer_modes(settings, fields[i].type.fields, fields[i].type.field_count, left);
}

static sn_status parse_fpp(const json_t *properties, const char *key, double *out, sn_error *err)
{
    const char *text = sn_json_string(properties, key, "");
    char *end;
    *out = strtod(text, &end);
    if (*end || !(*out > 0 && *out < 1))
        return sn_fail(err, SN_INVALID, "property %s: '%.100s' is not between 0 and 1", key, text);
    return SN_OK;
}

/* Applies a property of the form "write.SETTING.column.NAME". Others are passed over. */
static sn_status apply_override(sn_column_settings *settings, const sn_schema *schema,
                                const json_t *properties, const char *key, sn_error *err)
{
    const char *marker = sn_starts_with(key, "write.") ? strstr(key, ".column.") : NULL;
    const sn_field *field = marker ? sn_schema_find(schema, marker + strlen(".column.")) : NULL;
    if (!field)
        return SN_OK;
    sn_column_properties *column = find_column(settings, field->id);
    if (sn_starts_with(key, "write.metadata.metrics.column."))
        column->metrics =
            parse_mode(sn_json_string(properties, key, ""), settings->defaults.metrics);
    if (sn_starts_with(key, "write.parquet.dict-encoding-enabled.column."))
        return sn_property_bool(properties, key, true, &column->dictionary, err);
    if (sn_starts_with(key, "write.parquet.stats-enabled.column."))
        return sn_property_bool(properties, key, true, &column->parquet_statistics, err);
    if (sn_starts_with(key, "write.parquet.bloom-filter-enabled.column."))
        return sn_property_bool(properties, key, false, &column->bloom_filter, err);
    if (sn_starts_with(key, "write.parquet.bloom-filter-fpp.column."))
        return parse_fpp(properties, key, &column->bloom_filter_fpp, err);
    return SN_OK;
}

sn_status sn_column_settings_parse(sn_arena *arena, const json_t *properties,
                                   const sn_schema *schema, const sn_sort_order *order,
                                   const sn_column_settings **out, sn_error *err)
{
    sn_column_settings *settings = SN_ARENA_NEW(arena, sn_column_settings, 1);
    sn_column_properties *defaults = &settings->defaults;
    *defaults = (sn_column_properties){.parquet_statistics = true,
                                       .bloom_filter_fpp = DEFAULT_BLOOM_FILTER_FPP};
    *out = NULL;

    int64_t limit;
    SN_TRY(sn_property_int(properties, "write.metadata.metrics.max-inferred-column-defaults",
                           DEFAULT_INFERRED_COLUMNS, INT32_MIN, INT32_MAX, &limit, err));
    SN_TRY(sn_property_bool(properties, "parquet.enable.dictionary", true, &defaults->dictionary,
                            err));
    limit = limit < 0 ? DEFAULT_INFERRED_COLUMNS : limit;
    const char *configured = sn_json_string(properties, "write.metadata.metrics.default", NULL);
    bool too_wide = !configured && schema->total_field_count > (size_t)limit;
    if (!too_wide)
        defaults->metrics = configured ? parse_mode(configured, default_mode) : default_mode;

    settings->count = schema->total_field_count;
    settings->columns = SN_ARENA_NEW(arena, column_setting, settings->count);
    for (size_t i = 0; i < settings->count; i++)
        settings->columns[i] = (column_setting){schema->by_id[i]->id, *defaults};
    if (too_wide)
        infer_modes(settings, schema->fields, schema->field_count, &limit);

    for (size_t i = 0; order && i < order->field_count; i++) {
        sn_column_properties *column = find_column(settings, order->fields[i].source_id);
        if (column && column->metrics.level < SN_METRICS_TRUNCATE &&
            sn_transform_preserves_order(&order->fields[i].transform))
            column->metrics = default_mode;
    }

    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)properties, key, value)
        SN_TRY(apply_override(settings, schema, properties, key, err));
    *out = settings;
    return SN_OK;
}

sn_column_properties sn_column_settings_get(const sn_column_settings *settings, int32_t field_id)
{
    const sn_column_properties *found = find_column(settings, field_id);
    sn_column_properties column = found ? *found : settings->defaults;
    /* Readers find the target of a position delete file by its untruncated bounds. */
    if (field_id == SN_FIELD_ID_DELETE_FILE_PATH || field_id == SN_FIELD_ID_DELETE_POS)
        column.metrics = (sn_metrics_mode){SN_METRICS_FULL, 0};
    return column;
}
