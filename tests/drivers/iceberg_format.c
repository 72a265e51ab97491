/*
 * Shows the Python tests what src/iceberg reads, and has it write. Prints JSON.
 *
 *   iceberg_format entries METADATA [PREDICATE]
 *   iceberg_format rewrite METADATA packed|columns
 *   iceberg_format copy-puffin FROM TO
 */
#include "iceberg/filter.h"
#include "iceberg/location.h"
#include "iceberg/puffin.h"
#include "iceberg/update.h"

#include "base/random.h"

#include <stdio.h>

typedef struct job {
    sn_storage *storage;
    sn_metadata *metadata;
    sn_manifest_reader *reader;
    sn_manifest_list list;
    sn_arena arena;
    json_t *result;
} job;

static sn_status load(job *run, const char *location, sn_error *err)
{
    SN_TRY(sn_metadata_read(run->storage, location, NULL, &run->metadata, err));
    run->reader = sn_manifest_reader_new(run->storage, NULL);
    return sn_manifest_list_read(run->reader, run->metadata, run->metadata->current_snapshot,
                                 &run->arena, &run->list, err);
}

static sn_status describe(job *run, const sn_manifest_entry *entry, sn_error *err)
{
    const sn_metadata *metadata = run->metadata;
    const sn_data_file *file = &entry->file;
    char *location;
    SN_TRY(sn_location_data_file(metadata->location, metadata->properties,
                                 sn_metadata_spec(metadata, file->spec_id), file->partition,
                                 strrchr(file->path, '/') + 1, &location, err));
    json_t *json = sn_data_file_to_json(file);
    sn_json_set_text(json, "location_we_would_choose", location);
    sn_json_set_int(json, "status", entry->status);
    sn_json_set_int(json, "snapshot_id", entry->snapshot_id);
    sn_json_set_int(json, "sequence_number", entry->sequence_number);
    sn_optional_to_json(json, "file_sequence_number", entry->file_sequence_number);
    json_array_append_new(run->result, json);
    free(location);
    return SN_OK;
}

static sn_status list_entries(job *run, const char *predicate, sn_error *err)
{
    sn_filter *filter = NULL;
    sn_status status = SN_OK;
    if (predicate)
        SN_CHECK(sn_filter_parse(run->metadata, predicate, &filter, err));
    for (size_t i = 0; i < run->list.count; i++) {
        const sn_manifest_file *manifest = &run->list.manifests[i];
        if (!sn_filter_matches_manifest(filter, manifest))
            continue;
        SN_CHECK(
            sn_manifest_reader_open(run->reader, run->metadata, manifest, SN_METRICS_DECODED, err));
        const sn_manifest_entry *entry;
        while ((status = sn_manifest_reader_next(run->reader, &entry, err)) == SN_OK && entry) {
            if (entry->status != SN_ENTRY_DELETED && sn_filter_matches_file(filter, &entry->file))
                SN_CHECK(describe(run, entry, err));
        }
        SN_CHECK(status);
    }

done:
    sn_filter_free(filter);
    return status;
}

static const char *new_path(job *run)
{
    char *path = sn_location_metadata_file(run->metadata->location, run->metadata->properties,
                                           sn_uuid_random().text);
    const char *kept = sn_arena_strf(&run->arena, "%s.avro", path);
    free(path);
    return kept;
}

/* Takes the file through its JSON form, and leaves only `columns` to write the metrics from. */
static sn_status keep_by_columns(job *run, sn_manifest_writer *writer, sn_manifest_entry entry,
                                 sn_error *err)
{
    entry.file.packed_metrics = (sn_slice){0};
    json_t *json = sn_data_file_to_json(&entry.file);
    sn_status status = sn_data_file_from_json(&run->arena, json, &entry.file, err);
    json_decref(json);
    return status == SN_OK ? sn_manifest_writer_keep(writer, &entry, err) : status;
}

static sn_status rewrite_manifest(job *run, int64_t snapshot_id, bool by_columns,
                                  sn_manifest_file *manifest, sn_error *err)
{
    sn_manifest_writer *writer;
    SN_TRY(sn_manifest_reader_open(run->reader, run->metadata, manifest,
                                   by_columns ? SN_METRICS_DECODED : SN_METRICS_PACKED, err));
    SN_TRY(sn_manifest_writer_new(run->metadata, manifest->spec_id, manifest->content, snapshot_id,
                                  NULL, &writer, err));
    const sn_manifest_entry *entry;
    sn_status status;
    while ((status = sn_manifest_reader_next(run->reader, &entry, err)) == SN_OK && entry) {
        if (entry->status != SN_ENTRY_DELETED)
            SN_CHECK(by_columns ? keep_by_columns(run, writer, *entry, err)
                                : sn_manifest_writer_keep(writer, entry, err));
    }
    SN_CHECK(status);
    SN_CHECK(
        sn_manifest_writer_finish(writer, run->storage, new_path(run), &run->arena, manifest, err));

done:
    sn_manifest_writer_free(writer);
    return status;
}

static sn_status rewrite(job *run, bool by_columns, sn_error *err)
{
    const sn_metadata *metadata = run->metadata;
    sn_snapshot snapshot = {
        .id = sn_metadata_new_snapshot_id(metadata),
        .parent_id = metadata->current_snapshot->id,
        .sequence_number = metadata->format_version > 1 ? metadata->last_sequence_number + 1 : 0,
        .timestamp_ms = sn_clock_now_ms(NULL),
        .manifest_list = new_path(run),
        .operation = "replace",
        .summary = metadata->current_snapshot->summary,
        .schema_id = sn_some(metadata->schema->id),
    };
    for (size_t i = 0; i < run->list.count; i++)
        SN_TRY(rewrite_manifest(run, snapshot.id, by_columns, &run->list.manifests[i], err));
    SN_TRY(sn_manifest_list_write(metadata, &snapshot, &run->list, run->storage, NULL, err));

    json_t *updates = json_pack(
        "[{s:s, s:o}, {s:s, s:s, s:s, s:I}]", "action", "add-snapshot", "snapshot",
        sn_snapshot_to_json(&snapshot, metadata->format_version), "action", "set-snapshot-ref",
        "ref-name", SN_MAIN_BRANCH, "type", "branch", "snapshot-id", (json_int_t)snapshot.id);
    sn_next_metadata next;
    sn_status status;
    SN_CHECK(sn_metadata_apply(metadata, updates, snapshot.timestamp_ms, &next, err));
    SN_CHECK(sn_next_metadata_write(&next, run->storage, NULL, err));
    json_array_append_new(run->result, json_string(next.location));

done:
    sn_next_metadata_clear(&next);
    json_decref(updates);
    return status;
}

static sn_status copy_puffin(job *run, const char *from, const char *to, sn_error *err)
{
    sn_file_info info;
    sn_input *input = NULL;
    sn_puffin_footer footer = {0};
    sn_puffin_writer *writer = NULL;
    sn_buffer bytes = {0};
    int64_t sizes[2];
    sn_status status;

    SN_CHECK(run->storage->ops->stat(run->storage, from, &info, err));
    SN_CHECK(run->storage->ops->open(run->storage, from, &input, err));
    SN_CHECK(sn_puffin_read_footer(input, info.size_bytes, NULL, &footer, err));
    SN_CHECK(sn_puffin_writer_open(run->storage, to, NULL, &writer, err));
    for (size_t i = 0; i < footer.blob_count; i++) {
        sn_puffin_blob blob = footer.blobs[i];
        SN_CHECK(sn_puffin_read_blob(input, &blob, &bytes, err));
        SN_CHECK(sn_puffin_writer_add(writer, &blob, sn_buffer_slice(&bytes), err));
    }
    SN_CHECK(sn_puffin_writer_finish(writer, &sizes[0], &sizes[1], err));
    for (size_t i = 0; i < SN_COUNT_OF(sizes); i++)
        json_array_append_new(run->result, json_integer(sizes[i]));

done:
    sn_buffer_clear(&bytes);
    sn_puffin_writer_close(writer);
    sn_puffin_footer_clear(&footer);
    sn_input_close(input);
    return status;
}

static sn_status dispatch(job *run, int argc, char **argv, sn_error *err)
{
    if (argc == 4 && strcmp(argv[1], "copy-puffin") == 0)
        return copy_puffin(run, argv[2], argv[3], err);
    if (argc < 3)
        return sn_fail(err, SN_INVALID, "expected a command and a metadata file");
    SN_TRY(load(run, argv[2], err));
    if (strcmp(argv[1], "rewrite") == 0)
        return rewrite(run, sn_str_equal(argv[3], "columns"), err);
    return list_entries(run, argv[3], err);
}

int main(int argc, char **argv)
{
    const sn_env env = {.threads = 1};
    job run = {.result = json_array()};
    sn_error err;
    sn_status status = sn_storage_open(&env, NULL, &run.storage, &err);
    if (status == SN_OK)
        status = dispatch(&run, argc, argv, &err);
    if (status == SN_OK)
        json_dumpf(run.result, stdout, JSON_COMPACT);
    else
        fprintf(stderr, "%s\n", err.message);

    json_decref(run.result);
    sn_manifest_reader_free(run.reader);
    sn_metadata_free(run.metadata);
    sn_arena_clear(&run.arena);
    sn_storage_close(run.storage);
    return status != SN_OK;
}
