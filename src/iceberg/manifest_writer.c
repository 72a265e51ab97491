#include "iceberg/manifest_format.h"
#include "iceberg/packed_metrics.h"

/* Format v1 requires a block size that nobody reads. This is Java's. */
#define V1_BLOCK_SIZE_BYTES ((int64_t)64 * 1024 * 1024)

/* A partition value that owns its bytes, as entries come from buffers that their reader reuses. */
typedef struct owned_value {
    sn_value value;
    sn_text bytes;
} owned_value;

typedef struct field_range {
    bool contains_null;
    bool contains_nan;
    owned_value min;
    owned_value max;
} field_range;

struct sn_manifest_writer {
    int format_version;
    const sn_partition_spec *spec;
    sn_avro_writer avro;
    sn_manifest_file facts;
    field_range *ranges;
};

/* Java binds the header's spec to the header's schema, so that must have every source column. */
static const sn_schema *schema_for_header(const sn_metadata *metadata,
                                          const sn_partition_spec *spec)
{
    for (size_t i = 0; i < metadata->schema_count; i++) {
        bool complete = true;
        for (size_t j = 0; j < spec->field_count && complete; j++)
            complete = sn_schema_field(metadata->schemas[i], spec->fields[j].source_id) != NULL;
        if (complete)
            return metadata->schemas[i];
    }
    return metadata->schema;
}

static sn_status begin_file(sn_manifest_writer *writer, const sn_metadata *metadata,
                            sn_budget *budget, sn_error *err)
{
    const sn_partition_spec *spec = writer->spec;
    const sn_schema *schema = schema_for_header(metadata, spec);
    sn_arena texts = {0};
    char *schema_json = json_dumps(schema->json, JSON_COMPACT);
    char *spec_json = json_dumps(json_object_get(spec->json, "fields"), JSON_COMPACT);
    const char *content = writer->facts.content == SN_MANIFEST_DATA ? "data" : "deletes";
    const sn_avro_header_entry header[] = {
        {"schema", schema_json},
        {"schema-id", sn_arena_strf(&texts, "%d", schema->id)},
        {"partition-spec", spec_json},
        {"partition-spec-id", sn_arena_strf(&texts, "%d", spec->id)},
        {"format-version", sn_arena_strf(&texts, "%d", writer->format_version)},
        {"content", writer->format_version > 1 ? content : NULL},
    };
    sn_text avro_schema = {0};
    sn_manifest_schema(writer->format_version, spec, &avro_schema);
    sn_status status = sn_manifest_file_begin(&writer->avro, metadata, sn_text_str(&avro_schema),
                                              header, SN_COUNT_OF(header), budget, err);
    sn_text_clear(&avro_schema);
    free(schema_json);
    free(spec_json);
    sn_arena_clear(&texts);
    return status;
}

sn_status sn_manifest_writer_new(const sn_metadata *metadata, int32_t spec_id,
                                 sn_manifest_content content, int64_t snapshot_id,
                                 sn_budget *budget, sn_manifest_writer **out, sn_error *err)
{
    *out = NULL;
    const sn_partition_spec *spec = sn_metadata_spec(metadata, spec_id);
    if (!spec)
        return sn_fail(err, SN_INVALID, "the table has no partition spec %d", spec_id);
    if (content == SN_MANIFEST_DELETES && metadata->format_version == 1)
        return sn_fail(err, SN_INVALID, "format v1 has no delete files");

    sn_manifest_writer *writer = SN_NEW(sn_manifest_writer);
    writer->format_version = metadata->format_version;
    writer->spec = spec;
    writer->ranges = sn_calloc(spec->field_count + 1, sizeof *writer->ranges);
    writer->facts = (sn_manifest_file){
        .spec_id = spec_id,
        .content = content,
        .sequence_number = SN_SEQUENCE_INHERIT,
        .min_sequence_number = SN_SEQUENCE_INHERIT,
        .added_snapshot_id = snapshot_id,
    };
    sn_status status = begin_file(writer, metadata, budget, err);
    if (status == SN_OK)
        *out = writer;
    else
        sn_manifest_writer_free(writer);
    return status;
}

void sn_manifest_writer_free(sn_manifest_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->spec->field_count; i++) {
        sn_text_clear(&writer->ranges[i].min.bytes);
        sn_text_clear(&writer->ranges[i].max.bytes);
    }
    free(writer->ranges);
    sn_avro_writer_clear(&writer->avro);
    free(writer);
}

static bool fits_type(const sn_type *type, const sn_value *value)
{
    sn_value_scratch scratch;
    if (value->kind != sn_value_kind_of(type))
        return value->kind == SN_VALUE_NULL;
    switch (type->kind) {
    case SN_TYPE_INT:
    case SN_TYPE_DATE:
        return value->integer == (int32_t)value->integer;
    case SN_TYPE_DECIMAL:
        return sn_decimal_encode(value->decimal, 1, &scratch).size <=
               (size_t)sn_decimal_size_bytes(type->precision);
    default:
        return !type->length || value->bytes.size == (size_t)type->length;
    }
}

static sn_status check_file(const sn_manifest_writer *writer, const sn_data_file *file,
                            sn_error *err)
{
    const sn_partition_spec *spec = writer->spec;
    if (file->spec_id != spec->id || file->partition_count != spec->field_count ||
        (file->content == SN_CONTENT_DATA) != (writer->facts.content == SN_MANIFEST_DATA))
        return sn_fail(err, SN_INVALID, "%s belongs in a manifest of another spec or content",
                       file->path);
    if (writer->format_version < 3 && (file->content_offset.present || file->first_row_id.present))
        return sn_fail(err, SN_UNSUPPORTED, "the entry for %s needs format v3", file->path);
    for (size_t i = 0; i < spec->field_count; i++) {
        const sn_partition_field *field = &spec->fields[i];
        if (!fits_type(&field->type, &file->partition[i]))
            return sn_fail(err, SN_UNSUPPORTED,
                           "cannot write partition field %s (%s) of %s: its type is unknown, or "
                           "the value does not fit it",
                           field->name, field->transform.text, file->path);
    }
    return SN_OK;
}

static void write_partition_value(sn_avro_encoder *out, const sn_type *type, const sn_value *value)
{
    sn_value_scratch scratch;
    if (!sn_avro_write_presence(out, value->kind != SN_VALUE_NULL))
        return;
    if (value->kind == SN_VALUE_INTEGER && type->kind != SN_TYPE_BOOLEAN)
        sn_avro_write_long(out, value->integer);
    else if (value->kind == SN_VALUE_DECIMAL)
        sn_avro_write_fixed(out, sn_decimal_encode(value->decimal,
                                                   (size_t)sn_decimal_size_bytes(type->precision),
                                                   &scratch));
    else if (value->kind == SN_VALUE_BYTES && !type->length)
        sn_avro_write_bytes(out, value->bytes);
    else
        sn_avro_write_fixed(out, sn_value_encode(type, value, &scratch));
}

static void write_lists(sn_avro_encoder *out, int format_version, const sn_data_file *file)
{
    if (sn_avro_write_presence(out, file->split_offsets != NULL)) {
        sn_avro_begin_array(out, file->split_offset_count);
        for (size_t i = 0; i < file->split_offset_count; i++)
            sn_avro_write_long(out, file->split_offsets[i]);
        sn_avro_end_array(out);
    }
    if (format_version > 1 && sn_avro_write_presence(out, file->equality_ids != NULL)) {
        sn_avro_begin_array(out, file->equality_id_count);
        for (size_t i = 0; i < file->equality_id_count; i++)
            sn_avro_write_long(out, file->equality_ids[i]);
        sn_avro_end_array(out);
    }
}

static void write_data_file(const sn_manifest_writer *writer, const sn_data_file *file,
                            sn_avro_encoder *out)
{
    int version = writer->format_version;
    if (version > 1)
        sn_avro_write_long(out, file->content);
    sn_avro_write_bytes(out, sn_slice_str(file->path));
    sn_avro_write_bytes(out, sn_slice_str(sn_file_format_name(file->format)));
    for (size_t i = 0; i < file->partition_count; i++)
        write_partition_value(out, &writer->spec->fields[i].type, &file->partition[i]);
    sn_avro_write_long(out, file->record_count);
    sn_avro_write_long(out, file->size_bytes);
    if (version == 1)
        sn_avro_write_long(out, V1_BLOCK_SIZE_BYTES);
    sn_metrics_write(out, file);
    sn_manifest_write_optional_bytes(out, file->key_metadata);
    write_lists(out, version, file);
    sn_manifest_write_optional(out, file->sort_order_id);
    if (version > 2)
        sn_manifest_write_optional(out, file->content == SN_CONTENT_DATA ? file->first_row_id
                                                                         : (sn_optional){0});
    if (version > 1 && sn_avro_write_presence(out, file->referenced_data_file != NULL))
        sn_avro_write_bytes(out, sn_slice_str(file->referenced_data_file));
    if (version > 2) {
        sn_manifest_write_optional(out, file->content_offset);
        sn_manifest_write_optional(out, file->content_size_bytes);
    }
}

static void own_value(owned_value *owned, const sn_value *value)
{
    owned->value = *value;
    if (value->kind == SN_VALUE_BYTES) {
        owned->bytes.size = 0;
        sn_text_append(&owned->bytes, value->bytes.data, value->bytes.size);
        owned->value.bytes.data = (const uint8_t *)owned->bytes.data;
    }
}

static void widen_range(field_range *range, const sn_value *value)
{
    if (value->kind == SN_VALUE_NULL) {
        range->contains_null = true;
    } else if (sn_value_is_nan(value)) {
        range->contains_nan = true;
    } else {
        bool is_first = range->min.value.kind == SN_VALUE_NULL;
        if (is_first || sn_value_compare(value, &range->min.value) < 0)
            own_value(&range->min, value);
        if (is_first || sn_value_compare(value, &range->max.value) > 0)
            own_value(&range->max, value);
    }
}

static sn_status encode_entry(const sn_manifest_writer *writer, const sn_manifest_entry *entry,
                              sn_avro_encoder *out, sn_error *err)
{
    const sn_data_file *file = &entry->file;
    bool is_live = entry->status != SN_ENTRY_DELETED;
    bool has_sequence_number = entry->sequence_number != SN_SEQUENCE_INHERIT;
    SN_TRY(check_file(writer, file, err));
    if (is_live)
        SN_TRY(sn_manifest_check_carried(file->path, entry->unknown_field, err));
    if (is_live && file->metrics_skipped)
        return sn_fail(err, SN_INVALID, "%s was read without its metrics", file->path);
    if (entry->status != SN_ENTRY_ADDED && !has_sequence_number)
        return sn_fail(err, SN_INVALID, "%s has not been committed yet", file->path);

    sn_avro_write_long(out, entry->status);
    sn_manifest_write_optional(out, sn_some(entry->snapshot_id));
    if (writer->format_version > 1) {
        sn_manifest_write_optional(out, (sn_optional){has_sequence_number, entry->sequence_number});
        sn_manifest_write_optional(out, entry->file_sequence_number);
    }
    write_data_file(writer, file, out);
    return sn_avro_encoder_status(out, err);
}

/* Adds the record just written to what the manifest list will say. */
static sn_status end_entry(sn_manifest_writer *writer, sn_entry_status status,
                           int64_t sequence_number, const sn_data_file *file, sn_error *err)
{
    sn_manifest_file *facts = &writer->facts;
    SN_TRY(sn_manifest_count_entry(facts, status, file, err));
    if (status != SN_ENTRY_DELETED && sequence_number != SN_SEQUENCE_INHERIT &&
        (facts->min_sequence_number == SN_SEQUENCE_INHERIT ||
         sequence_number < facts->min_sequence_number))
        facts->min_sequence_number = sequence_number;
    for (size_t i = 0; i < file->partition_count; i++)
        widen_range(&writer->ranges[i], &file->partition[i]);
    return sn_avro_writer_end_record(&writer->avro, err);
}

static sn_status write_entry(sn_manifest_writer *writer, const sn_manifest_entry *entry,
                             sn_error *err)
{
    SN_TRY(encode_entry(writer, entry, &writer->avro.record, err));
    return end_entry(writer, entry->status, entry->sequence_number, &entry->file, err);
}

sn_status sn_manifest_writer_add(sn_manifest_writer *writer, const sn_data_file *file,
                                 int64_t sequence_number, sn_error *err)
{
    sn_manifest_entry added = {
        .status = SN_ENTRY_ADDED,
        .snapshot_id = writer->facts.added_snapshot_id,
        .sequence_number = sequence_number,
        .file = *file,
    };
    return write_entry(writer, &added, err);
}

static sn_manifest_entry as_existing(const sn_manifest_entry *entry)
{
    SN_ASSERT(entry->status != SN_ENTRY_DELETED);
    sn_manifest_entry kept = *entry;
    kept.status = SN_ENTRY_EXISTING;
    return kept;
}

sn_status sn_manifest_writer_keep(sn_manifest_writer *writer, const sn_manifest_entry *entry,
                                  sn_error *err)
{
    sn_manifest_entry kept = as_existing(entry);
    return write_entry(writer, &kept, err);
}

sn_status sn_manifest_writer_encode_kept(const sn_manifest_writer *writer,
                                         const sn_manifest_entry *entry, sn_buffer *out,
                                         sn_error *err)
{
    sn_manifest_entry kept = as_existing(entry);
    sn_avro_encoder encoder = {.bytes = *out};
    sn_status status = encode_entry(writer, &kept, &encoder, err);
    *out = encoder.bytes;
    return status;
}

sn_status sn_manifest_writer_keep_encoded(sn_manifest_writer *writer, sn_slice record,
                                          const sn_data_file *file, int64_t sequence_number,
                                          sn_error *err)
{
    sn_avro_write_fixed(&writer->avro.record, record);
    return end_entry(writer, SN_ENTRY_EXISTING, sequence_number, file, err);
}

sn_status sn_manifest_writer_delete(sn_manifest_writer *writer, const sn_manifest_entry *entry,
                                    sn_error *err)
{
    sn_manifest_entry deleted = *entry;
    deleted.status = SN_ENTRY_DELETED;
    deleted.snapshot_id = writer->facts.added_snapshot_id;
    return write_entry(writer, &deleted, err);
}

int64_t sn_manifest_writer_size_bytes(const sn_manifest_writer *writer)
{
    return (int64_t)sn_avro_writer_size_bytes(&writer->avro);
}

sn_status sn_manifest_writer_measure(sn_manifest_writer *writer, int64_t *size_bytes, sn_error *err)
{
    sn_slice bytes;
    SN_TRY(sn_avro_writer_finish(&writer->avro, &bytes, err));
    *size_bytes = (int64_t)bytes.size;
    return SN_OK;
}

static sn_slice encode_bound(sn_arena *arena, const sn_type *type, const sn_value *value)
{
    sn_value_scratch scratch;
    if (value->kind == SN_VALUE_NULL)
        return (sn_slice){0};
    return sn_arena_copy(arena, sn_value_encode(type, value, &scratch));
}

sn_status sn_manifest_writer_finish(sn_manifest_writer *writer, sn_storage *storage,
                                    const char *path, sn_arena *arena, sn_manifest_file *out,
                                    sn_error *err)
{
    sn_slice bytes;
    sn_status status = sn_avro_writer_finish(&writer->avro, &bytes, err);
    if (status == SN_OK)
        status = sn_storage_write_all(storage, path, bytes, err);
    SN_TRY(sn_context(err, status, "writing manifest %s", path));

    const sn_partition_spec *spec = writer->spec;
    sn_field_summary *summaries = SN_ARENA_NEW(arena, sn_field_summary, spec->field_count);
    for (size_t i = 0; i < spec->field_count; i++) {
        const field_range *range = &writer->ranges[i];
        summaries[i] = (sn_field_summary){
            .contains_null = range->contains_null,
            .contains_nan = sn_some(range->contains_nan),
            .lower_bound = encode_bound(arena, &spec->fields[i].type, &range->min.value),
            .upper_bound = encode_bound(arena, &spec->fields[i].type, &range->max.value),
        };
    }
    *out = writer->facts;
    out->path = sn_arena_strdup(arena, path);
    out->size_bytes = (int64_t)bytes.size;
    out->partitions = summaries;
    out->partition_count = spec->field_count;
    return SN_OK;
}
