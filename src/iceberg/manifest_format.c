#include "iceberg/manifest_format.h"

#include "codec/avro_name.h"

#include <strings.h>

#define INT "\"int\""
#define LONG "\"long\""
#define STRING "\"string\""
#define BYTES "\"bytes\""
#define BOOLEAN "\"boolean\""
#define LIST(id, type) "{\"type\":\"array\",\"items\":" type ",\"element-id\":" #id "}"
#define MAP(key_id, value_id, type)                                                        \
    "{\"type\":\"array\",\"logicalType\":\"map\",\"items\":{\"type\":\"record\",\"name\":" \
    "\"k" #key_id "_v" #value_id                                                           \
    "\",\"fields\":[{\"name\":\"key\",\"type\":\"int\",\"field-id\":" #key_id              \
    "},{\"name\":\"value\",\"type\":" type ",\"field-id\":" #value_id "}]}}"

typedef struct field_definition {
    int32_t id;
    const char *name;
    const char *type;  /* NULL for the record's one nested record. */
    const char *usage; /* For v1, v2 and v3: 'r'equired, 'o'ptional or '-'. */
} field_definition;

/* The writers emit values in the order of these tables. */
static const field_definition entry_fields[] = {
    {SN_ID_STATUS, "status", INT, "rrr"},
    {SN_ID_SNAPSHOT_ID, "snapshot_id", LONG, "ooo"},
    {SN_ID_SEQUENCE_NUMBER, "sequence_number", LONG, "-oo"},
    {SN_ID_FILE_SEQUENCE_NUMBER, "file_sequence_number", LONG, "-oo"},
    {SN_ID_DATA_FILE, "data_file", NULL, "rrr"},
    {0},
};

static const field_definition data_file_fields[] = {
    {SN_ID_CONTENT, "content", INT, "-rr"},
    {SN_ID_FILE_PATH, "file_path", STRING, "rrr"},
    {SN_ID_FILE_FORMAT, "file_format", STRING, "rrr"},
    {SN_ID_PARTITION, "partition", NULL, "rrr"},
    {SN_ID_RECORD_COUNT, "record_count", LONG, "rrr"},
    {SN_ID_FILE_SIZE, "file_size_in_bytes", LONG, "rrr"},
    {SN_ID_BLOCK_SIZE, "block_size_in_bytes", LONG, "r--"},
    {SN_ID_COLUMN_SIZES, "column_sizes", MAP(117, 118, LONG), "ooo"},
    {SN_ID_VALUE_COUNTS, "value_counts", MAP(119, 120, LONG), "ooo"},
    {SN_ID_NULL_COUNTS, "null_value_counts", MAP(121, 122, LONG), "ooo"},
    {SN_ID_NAN_COUNTS, "nan_value_counts", MAP(138, 139, LONG), "ooo"},
    {SN_ID_LOWER_BOUNDS, "lower_bounds", MAP(126, 127, BYTES), "ooo"},
    {SN_ID_UPPER_BOUNDS, "upper_bounds", MAP(129, 130, BYTES), "ooo"},
    {SN_ID_KEY_METADATA, "key_metadata", BYTES, "ooo"},
    {SN_ID_SPLIT_OFFSETS, "split_offsets", LIST(133, LONG), "ooo"},
    {SN_ID_EQUALITY_IDS, "equality_ids", LIST(136, INT), "-oo"},
    {SN_ID_SORT_ORDER_ID, "sort_order_id", INT, "ooo"},
    {SN_ID_FIRST_ROW_ID, "first_row_id", LONG, "--o"},
    {SN_ID_REFERENCED_DATA_FILE, "referenced_data_file", STRING, "-oo"},
    {SN_ID_CONTENT_OFFSET, "content_offset", LONG, "--o"},
    {SN_ID_CONTENT_SIZE, "content_size_in_bytes", LONG, "--o"},
    {0},
};

static const field_definition manifest_file_fields[] = {
    {SN_ID_MANIFEST_PATH, "manifest_path", STRING, "rrr"},
    {SN_ID_MANIFEST_LENGTH, "manifest_length", LONG, "rrr"},
    {SN_ID_MANIFEST_SPEC_ID, "partition_spec_id", INT, "rrr"},
    {SN_ID_MANIFEST_CONTENT, "content", INT, "-rr"},
    {SN_ID_MANIFEST_SEQUENCE_NUMBER, "sequence_number", LONG, "-rr"},
    {SN_ID_MIN_SEQUENCE_NUMBER, "min_sequence_number", LONG, "-rr"},
    {SN_ID_ADDED_SNAPSHOT_ID, "added_snapshot_id", LONG, "rrr"},
    {SN_ID_ADDED_FILES, "added_files_count", INT, "orr"},
    {SN_ID_EXISTING_FILES, "existing_files_count", INT, "orr"},
    {SN_ID_DELETED_FILES, "deleted_files_count", INT, "orr"},
    {SN_ID_ADDED_ROWS, "added_rows_count", LONG, "orr"},
    {SN_ID_EXISTING_ROWS, "existing_rows_count", LONG, "orr"},
    {SN_ID_DELETED_ROWS, "deleted_rows_count", LONG, "orr"},
    {SN_ID_PARTITIONS, "partitions", NULL, "ooo"},
    {SN_ID_MANIFEST_KEY_METADATA, "key_metadata", BYTES, "ooo"},
    {SN_ID_MANIFEST_FIRST_ROW_ID, "first_row_id", LONG, "--o"},
    {0},
};

static const field_definition summary_fields[] = {
    {SN_ID_CONTAINS_NULL, "contains_null", BOOLEAN, "rrr"},
    {SN_ID_CONTAINS_NAN, "contains_nan", BOOLEAN, "ooo"},
    {SN_ID_LOWER_BOUND, "lower_bound", BYTES, "ooo"},
    {SN_ID_UPPER_BOUND, "upper_bound", BYTES, "ooo"},
    {0},
};

/* Leaves the field's object open. */
static void begin_field(sn_text *out, const char *name, int32_t id, const char *type, bool optional)
{
    if (out->data[out->size - 1] != '[')
        sn_text_putc(out, ',');
    sn_text_printf(out, "{\"name\":\"%s\",\"type\":%s%s%s,\"field-id\":%d", name,
                   optional ? "[\"null\"," : "", type, optional ? "],\"default\":null" : "", id);
}

static void begin_record(sn_text *out, const char *name)
{
    sn_text_printf(out, "{\"type\":\"record\",\"name\":\"%s\",\"fields\":[", name);
}

static void append_record(sn_text *out, const char *name, const field_definition *fields,
                          int format_version, const char *nested)
{
    begin_record(out, name);
    for (const field_definition *field = fields; field->name; field++) {
        char usage = field->usage[format_version - 1];
        if (usage == '-')
            continue;
        begin_field(out, field->name, field->id, field->type ? field->type : nested, usage == 'o');
        sn_text_putc(out, '}');
    }
    sn_text_puts(out, "]}");
}

/* Each fixed has a name of its own, as not every reader follows references to named types. */
static void append_fixed(sn_text *out, const sn_partition_field *field)
{
    const sn_type *type = &field->type;
    bool is_decimal = type->kind == SN_TYPE_DECIMAL;
    sn_text_printf(out, "{\"type\":\"fixed\",\"name\":\"fixed_for_%u\",\"size\":%d",
                   (unsigned)field->id,
                   is_decimal ? sn_decimal_size_bytes(type->precision) : type->length);
    if (is_decimal)
        sn_text_printf(out, ",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d",
                       type->precision, type->scale);
    if (type->kind == SN_TYPE_UUID)
        sn_text_puts(out, ",\"logicalType\":\"uuid\"");
    sn_text_putc(out, '}');
}

#define TIMESTAMP(unit, utc) \
    "{\"type\":\"long\",\"logicalType\":\"timestamp-" unit "\",\"adjust-to-utc\":" utc "}"

static void append_partition_type(sn_text *out, const sn_partition_field *field)
{
    static const char *const types[SN_TYPE_VARIANT] = {
        [SN_TYPE_UNKNOWN] = INT, /* Only ever null. */
        [SN_TYPE_BOOLEAN] = BOOLEAN,
        [SN_TYPE_INT] = INT,
        [SN_TYPE_LONG] = LONG,
        [SN_TYPE_FLOAT] = "\"float\"",
        [SN_TYPE_DOUBLE] = "\"double\"",
        [SN_TYPE_DATE] = "{\"type\":\"int\",\"logicalType\":\"date\"}",
        [SN_TYPE_TIME] = "{\"type\":\"long\",\"logicalType\":\"time-micros\"}",
        [SN_TYPE_TIMESTAMP] = TIMESTAMP("micros", "false"),
        [SN_TYPE_TIMESTAMPTZ] = TIMESTAMP("micros", "true"),
        [SN_TYPE_TIMESTAMP_NS] = TIMESTAMP("nanos", "false"),
        [SN_TYPE_TIMESTAMPTZ_NS] = TIMESTAMP("nanos", "true"),
        [SN_TYPE_STRING] = STRING,
        [SN_TYPE_BINARY] = BYTES,
        [SN_TYPE_GEOMETRY] = BYTES,
        [SN_TYPE_GEOGRAPHY] = BYTES,
    };
    if (types[field->type.kind])
        sn_text_puts(out, types[field->type.kind]);
    else
        append_fixed(out, field);
}

static void append_partition_record(sn_text *out, const sn_partition_spec *spec)
{
    sn_map names = {0};
    begin_record(out, "r102");
    for (size_t i = 0; i < spec->field_count; i++) {
        const sn_partition_field *field = &spec->fields[i];
        const char *name = sn_avro_name(&names.arena, field->name);
        while (sn_map_find(&names, sn_slice_str(name)))
            name = sn_arena_strf(&names.arena, "%s_", name);
        sn_map_put(&names, sn_slice_str(name), NULL);
        sn_text type = {0};
        append_partition_type(&type, field);

        begin_field(out, name, field->id, sn_text_str(&type), true);
        if (strcmp(name, field->name) != 0) {
            json_t *original = sn_json_text(field->name);
            char *quoted = json_dumps(original, JSON_ENCODE_ANY);
            sn_text_printf(out, ",\"iceberg-field-name\":%s", quoted);
            free(quoted);
            json_decref(original);
        }
        sn_text_putc(out, '}');
        sn_text_clear(&type);
    }
    sn_text_puts(out, "]}");
    sn_map_clear(&names);
}

void sn_manifest_schema(int format_version, const sn_partition_spec *spec, sn_text *out)
{
    sn_text partition = {0};
    sn_text data_file = {0};
    append_partition_record(&partition, spec);
    append_record(&data_file, "r2", data_file_fields, format_version, sn_text_str(&partition));
    append_record(out, "manifest_entry", entry_fields, format_version, sn_text_str(&data_file));
    sn_text_clear(&partition);
    sn_text_clear(&data_file);
}

void sn_manifest_list_schema(int format_version, sn_text *out)
{
    sn_text summaries = {0};
    sn_text_puts(&summaries, "{\"type\":\"array\",\"element-id\":508,\"items\":");
    append_record(&summaries, "r508", summary_fields, format_version, "");
    sn_text_putc(&summaries, '}');
    append_record(out, "manifest_file", manifest_file_fields, format_version,
                  sn_text_str(&summaries));
    sn_text_clear(&summaries);
}

sn_status sn_manifest_file_begin(sn_avro_writer *writer, const sn_metadata *metadata,
                                 const char *schema, const sn_avro_header_entry *header,
                                 size_t header_count, sn_budget *budget, sn_error *err)
{
    static const struct {
        const char *name;
        sn_codec codec;
    } codecs[] = {
        {"gzip", SN_CODEC_DEFLATE},
        {"zstd", SN_CODEC_ZSTD},
        {"snappy", SN_CODEC_SNAPPY},
        {"uncompressed", SN_CODEC_NONE},
    };
    const char *key = "write.manifest.compression-codec";
    const char *name = sn_json_string(metadata->properties, key, "gzip");
    int64_t level;
    SN_TRY(sn_property_int(metadata->properties, "write.manifest.compression-level",
                           SN_LEVEL_DEFAULT, -INT32_MAX, INT32_MAX, &level, err));
    for (size_t i = 0; i < SN_COUNT_OF(codecs); i++) {
        if (strcasecmp(name, codecs[i].name) == 0) {
            sn_avro_writer_init(writer, schema, codecs[i].codec, (int)level, header, header_count,
                                budget);
            return SN_OK;
        }
    }
    return sn_fail(err, SN_UNSUPPORTED,
                   "property %s: cannot write '%.100s'; choose gzip, zstd, snappy or uncompressed",
                   key, name);
}

void sn_manifest_write_optional(sn_avro_encoder *out, sn_optional number)
{
    if (sn_avro_write_presence(out, number.present))
        sn_avro_write_long(out, number.value);
}

void sn_manifest_write_optional_bytes(sn_avro_encoder *out, sn_slice bytes)
{
    if (sn_avro_write_presence(out, bytes.data != NULL))
        sn_avro_write_bytes(out, bytes);
}

sn_status sn_manifest_check_carried(const char *path, const char *unknown_field, sn_error *err)
{
    if (!unknown_field)
        return SN_OK;
    return sn_fail(err, SN_UNSUPPORTED,
                   "the entry for %s has a field '%.100s' that this version of Sinter would lose "
                   "by rewriting it",
                   path, unknown_field);
}

sn_status sn_manifest_count_entry(sn_manifest_file *manifest, sn_entry_status status,
                                  const sn_data_file *file, sn_error *err)
{
    int64_t *files[] = {&manifest->existing_files, &manifest->added_files,
                        &manifest->deleted_files};
    int64_t *rows[] = {&manifest->existing_rows, &manifest->added_rows, &manifest->deleted_rows};
    ++*files[status];
    if (__builtin_add_overflow(*rows[status], file->record_count, rows[status]))
        return sn_fail(err, SN_CORRUPT, "the record count of %s is impossibly large", file->path);
    return SN_OK;
}
