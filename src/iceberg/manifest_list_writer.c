#include "iceberg/manifest_format.h"

#include <inttypes.h>

static void write_summaries(sn_avro_encoder *out, const sn_manifest_file *manifest)
{
    if (!sn_avro_write_presence(out, manifest->partitions != NULL))
        return;
    sn_avro_begin_array(out, manifest->partition_count);
    for (size_t i = 0; i < manifest->partition_count; i++) {
        const sn_field_summary *summary = &manifest->partitions[i];
        sn_avro_write_boolean(out, summary->contains_null);
        if (sn_avro_write_presence(out, summary->contains_nan.present))
            sn_avro_write_boolean(out, summary->contains_nan.value != 0);
        sn_manifest_write_optional_bytes(out, summary->lower_bound);
        sn_manifest_write_optional_bytes(out, summary->upper_bound);
    }
    sn_avro_end_array(out);
}

static void write_manifest_file(sn_avro_encoder *out, int version, const sn_manifest_file *manifest)
{
    sn_avro_write_bytes(out, sn_slice_str(manifest->path));
    sn_avro_write_long(out, manifest->size_bytes);
    sn_avro_write_long(out, manifest->spec_id);
    if (version > 1) {
        sn_avro_write_long(out, manifest->content);
        sn_avro_write_long(out, manifest->sequence_number);
        sn_avro_write_long(out, manifest->min_sequence_number);
    }
    sn_avro_write_long(out, manifest->added_snapshot_id);
    const int64_t counts[] = {manifest->added_files,   manifest->existing_files,
                              manifest->deleted_files, manifest->added_rows,
                              manifest->existing_rows, manifest->deleted_rows};
    for (size_t i = 0; i < SN_COUNT_OF(counts); i++) {
        if (version == 1)
            sn_avro_write_presence(out, true);
        sn_avro_write_long(out, counts[i]);
    }
    write_summaries(out, manifest);
    sn_avro_write_presence(out, false); /* key_metadata */
    if (version > 2)
        sn_manifest_write_optional(out, manifest->first_row_id);
}

/* Fills in what a manifest takes from the commit that first lists it. */
static sn_status assign(int version, const sn_snapshot *snapshot, sn_manifest_file *manifest,
                        int64_t *next_row_id, sn_error *err)
{
    if (manifest->sequence_number == SN_SEQUENCE_INHERIT) {
        if (manifest->added_snapshot_id != snapshot->id)
            return sn_fail(err, SN_INVALID, "manifest %s was written for another snapshot",
                           manifest->path);
        manifest->sequence_number = snapshot->sequence_number;
    }
    if (manifest->min_sequence_number == SN_SEQUENCE_INHERIT)
        manifest->min_sequence_number = manifest->sequence_number;

    if (version < 3 || manifest->content != SN_MANIFEST_DATA || manifest->first_row_id.present)
        return SN_OK;
    /* Existing entries count too: after an upgrade to v3 they have no ids yet. */
    manifest->first_row_id = sn_some(*next_row_id);
    if (__builtin_add_overflow(*next_row_id, manifest->added_rows, next_row_id) ||
        __builtin_add_overflow(*next_row_id, manifest->existing_rows, next_row_id))
        return sn_fail(err, SN_CORRUPT, "the row ids of manifest %s overflow", manifest->path);
    return SN_OK;
}

static sn_status begin_file(sn_avro_writer *writer, const sn_metadata *metadata,
                            const sn_snapshot *snapshot, sn_budget *budget, sn_error *err)
{
    int version = metadata->format_version;
    sn_arena texts = {0};
    const char *parent = sn_arena_strf(&texts, "%" PRId64, snapshot->parent_id);
    const sn_avro_header_entry header[] = {
        {"snapshot-id", sn_arena_strf(&texts, "%" PRId64, snapshot->id)},
        {"parent-snapshot-id", snapshot->parent_id == SN_NO_SNAPSHOT ? "null" : parent},
        {"sequence-number",
         version > 1 ? sn_arena_strf(&texts, "%" PRId64, snapshot->sequence_number) : NULL},
        {"first-row-id",
         version > 2 ? sn_arena_strf(&texts, "%" PRId64, metadata->next_row_id) : NULL},
        {"format-version", sn_arena_strf(&texts, "%d", version)},
    };
    sn_text schema = {0};
    sn_manifest_list_schema(version, &schema);
    sn_status status = sn_manifest_file_begin(writer, metadata, sn_text_str(&schema), header,
                                              SN_COUNT_OF(header), budget, err);
    sn_text_clear(&schema);
    sn_arena_clear(&texts);
    return status;
}

sn_status sn_manifest_list_write(const sn_metadata *metadata, sn_snapshot *snapshot,
                                 const sn_manifest_list *list, sn_storage *storage,
                                 sn_budget *budget, sn_error *err)
{
    int version = metadata->format_version;
    int64_t next_row_id = metadata->next_row_id;
    sn_avro_writer writer = {0};
    sn_slice bytes;
    sn_status status;

    SN_CHECK(begin_file(&writer, metadata, snapshot, budget, err));
    for (size_t i = 0; i < list->count; i++) {
        sn_manifest_file manifest = list->manifests[i];
        SN_CHECK(sn_manifest_check_carried(manifest.path, manifest.unknown_field, err));
        SN_CHECK(assign(version, snapshot, &manifest, &next_row_id, err));
        write_manifest_file(&writer.record, version, &manifest);
        SN_CHECK(sn_avro_writer_end_record(&writer, err));
    }
    SN_CHECK(sn_avro_writer_finish(&writer, &bytes, err));
    SN_CHECK(sn_storage_write_all(storage, snapshot->manifest_list, bytes, err));
    if (version > 2) {
        snapshot->first_row_id = sn_some(metadata->next_row_id);
        snapshot->added_rows = sn_some(next_row_id - metadata->next_row_id);
    }

done:
    sn_avro_writer_clear(&writer);
    return sn_context(err, status, "writing manifest list %s", snapshot->manifest_list);
}
