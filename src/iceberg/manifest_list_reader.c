#include "iceberg/manifest_format.h"

#include "base/units.h"

#include <inttypes.h>

/* Marks a number that the list leaves out. */
#define MISSING ((int64_t)-1)

static const sn_manifest_file unread_manifest = {
    .size_bytes = MISSING,
    .spec_id = MISSING,
    .added_snapshot_id = SN_NO_SNAPSHOT,
    .added_files = MISSING,
    .existing_files = MISSING,
    .deleted_files = MISSING,
    .added_rows = MISSING,
    .existing_rows = MISSING,
    .deleted_rows = MISSING,
};

static bool read_boolean(sn_avro_decoder *in, const sn_avro_type *type)
{
    if (type->kind != SN_AVRO_BOOLEAN)
        sn_avro_fail(in);
    sn_slice byte = sn_avro_read_fixed(in, 1);
    return byte.size > 0 && byte.data[0];
}

static int32_t read_int(sn_avro_decoder *in, const sn_avro_type *type)
{
    int64_t value = sn_manifest_read_long(in, type);
    if (value != (int32_t)value)
        sn_avro_fail(in);
    return (int32_t)value;
}

static void skip_unknown(sn_avro_decoder *in, const sn_avro_member *field, const sn_avro_type *type,
                         sn_arena *arena, sn_manifest_file *manifest)
{
    if (!manifest->unknown_field)
        manifest->unknown_field = sn_arena_strdup(arena, field->name);
    sn_avro_skip(in, type);
}

static sn_field_summary read_summary(sn_avro_decoder *in, const sn_avro_type *record,
                                     sn_arena *arena, sn_manifest_file *manifest)
{
    sn_field_summary summary = {.contains_null = true};
    for (size_t i = 0, count = sn_manifest_record_size(in, record); i < count; i++) {
        const sn_avro_member *field = &record->members[i];
        const sn_avro_type *type = sn_avro_read_branch(in, field->type);
        if (type->kind == SN_AVRO_NULL)
            continue;
        if (field->id == SN_ID_CONTAINS_NULL)
            summary.contains_null = read_boolean(in, type);
        else if (field->id == SN_ID_CONTAINS_NAN)
            summary.contains_nan = sn_some(read_boolean(in, type));
        else if (field->id == SN_ID_LOWER_BOUND)
            summary.lower_bound = sn_arena_copy(arena, sn_manifest_read_bytes(in, type));
        else if (field->id == SN_ID_UPPER_BOUND)
            summary.upper_bound = sn_arena_copy(arena, sn_manifest_read_bytes(in, type));
        else
            skip_unknown(in, field, type, arena, manifest);
    }
    return summary;
}

static sn_status move_to_arena(const sn_buffer *items, size_t item_bytes, sn_arena *arena,
                               void **out, size_t *count, sn_error *err)
{
    *count = items->size / item_bytes;
    SN_TRY(sn_arena_check(arena, *count, item_bytes, err));
    *out = sn_arena_alloc(arena, *count, item_bytes);
    if (*count > 0)
        memcpy(*out, items->data, items->size);
    return SN_OK;
}

static sn_status read_summaries(sn_manifest_reader *reader, const sn_avro_type *type,
                                sn_arena *arena, sn_manifest_file *manifest, sn_error *err)
{
    sn_avro_decoder *in = &reader->avro.decoder;
    reader->items.size = 0;
    for (size_t left; (left = sn_manifest_read_block(in, type)) > 0;) {
        for (; left > 0 && !in->failed; left--) {
            sn_field_summary summary =
                read_summary(in, sn_avro_read_branch(in, type->members[0].type), arena, manifest);
            SN_TRY(sn_buffer_append(&reader->items, &summary, sizeof summary, err));
        }
    }
    void *summaries;
    SN_TRY(move_to_arena(&reader->items, sizeof(sn_field_summary), arena, &summaries,
                         &manifest->partition_count, err));
    manifest->partitions = summaries;
    return SN_OK;
}

static int64_t *long_member(sn_manifest_file *manifest, int32_t id)
{
    switch (id) {
    case SN_ID_MANIFEST_LENGTH:
        return &manifest->size_bytes;
    case SN_ID_ADDED_SNAPSHOT_ID:
        return &manifest->added_snapshot_id;
    case SN_ID_ADDED_ROWS:
        return &manifest->added_rows;
    case SN_ID_EXISTING_ROWS:
        return &manifest->existing_rows;
    case SN_ID_DELETED_ROWS:
        return &manifest->deleted_rows;
    case SN_ID_MANIFEST_SEQUENCE_NUMBER:
        return &manifest->sequence_number;
    case SN_ID_MIN_SEQUENCE_NUMBER:
        return &manifest->min_sequence_number;
    default:
        return NULL;
    }
}

static sn_status read_field(sn_manifest_reader *reader, const sn_avro_member *field,
                            const sn_avro_type *type, sn_arena *arena, sn_manifest_file *manifest,
                            sn_error *err)
{
    sn_avro_decoder *in = &reader->avro.decoder;
    switch (field->id) {
    case SN_ID_MANIFEST_PATH:
        manifest->path = sn_manifest_read_path(in, type, arena);
        break;
    case SN_ID_MANIFEST_SPEC_ID:
        manifest->spec_id = read_int(in, type);
        break;
    case SN_ID_MANIFEST_CONTENT:
        manifest->content = (sn_manifest_content)read_int(in, type);
        if (manifest->content != SN_MANIFEST_DATA && manifest->content != SN_MANIFEST_DELETES)
            return sn_fail(err, SN_UNSUPPORTED, "a manifest holds neither data nor deletes");
        break;
    case SN_ID_ADDED_FILES:
        manifest->added_files = read_int(in, type);
        break;
    case SN_ID_EXISTING_FILES:
        manifest->existing_files = read_int(in, type);
        break;
    case SN_ID_DELETED_FILES:
        manifest->deleted_files = read_int(in, type);
        break;
    case SN_ID_PARTITIONS:
        return read_summaries(reader, type, arena, manifest, err);
    case SN_ID_MANIFEST_KEY_METADATA:
        if (sn_manifest_read_bytes(in, type).size > 0)
            return sn_fail(err, SN_UNSUPPORTED, "encrypted manifests are not supported");
        break;
    case SN_ID_MANIFEST_FIRST_ROW_ID:
        manifest->first_row_id = sn_some(sn_manifest_read_long(in, type));
        break;
    default:
        if (long_member(manifest, field->id))
            *long_member(manifest, field->id) = sn_manifest_read_long(in, type);
        else
            skip_unknown(in, field, type, arena, manifest);
    }
    return SN_OK;
}

static sn_status read_manifest_file(sn_manifest_reader *reader, sn_arena *arena,
                                    sn_manifest_file *manifest, sn_error *err)
{
    sn_avro_decoder *in = &reader->avro.decoder;
    const sn_avro_type *record = reader->avro.schema;
    for (size_t i = 0, count = sn_manifest_record_size(in, record); i < count; i++) {
        const sn_avro_type *type = sn_avro_read_branch(in, record->members[i].type);
        if (type->kind != SN_AVRO_NULL)
            SN_TRY(read_field(reader, &record->members[i], type, arena, manifest, err));
    }
    if (in->failed)
        return sn_fail(err, SN_CORRUPT, "an entry is truncated, or a field has the wrong type");
    if (!manifest->path || manifest->size_bytes < 0 || manifest->spec_id < 0 ||
        manifest->sequence_number < 0)
        return sn_fail(err, SN_CORRUPT,
                       "an entry lacks its path, length, spec id or sequence number");
    /* Some writers leave this unassigned. Too low a minimum is safe. */
    manifest->min_sequence_number = SN_MAX(manifest->min_sequence_number, 0);
    return sn_arena_check(arena, 1, sizeof *manifest, err);
}

static sn_status read_list_file(sn_manifest_reader *reader, const char *path, sn_arena *arena,
                                sn_buffer *manifests, sn_error *err)
{
    SN_TRY(sn_manifest_reader_fetch(reader, path, err));
    for (;;) {
        bool found;
        SN_TRY(sn_avro_reader_next(&reader->avro, &found, err));
        if (!found)
            return SN_OK;
        sn_manifest_file manifest = unread_manifest;
        SN_TRY(read_manifest_file(reader, arena, &manifest, err));
        SN_TRY(sn_buffer_append(manifests, &manifest, sizeof manifest, err));
    }
}

static sn_status read_inline_paths(const sn_snapshot *snapshot, sn_arena *arena,
                                   sn_buffer *manifests, sn_error *err)
{
    const json_t *paths = json_object_get(snapshot->json, "manifests");
    for (size_t i = 0; i < json_array_size(paths); i++) {
        sn_manifest_file manifest = unread_manifest;
        manifest.path = sn_arena_strdup(arena, json_string_value(json_array_get(paths, i)));
        if (!manifest.path)
            return sn_fail(err, SN_CORRUPT, "'manifests' holds something other than a path");
        SN_TRY(sn_buffer_append(manifests, &manifest, sizeof manifest, err));
    }
    return SN_OK;
}

static sn_status read_spec_id(const sn_manifest_reader *reader, int32_t *out, sn_error *err)
{
    sn_slice stored = sn_avro_reader_header(&reader->avro, "partition-spec-id");
    char *text = stored.data ? sn_strndup(stored.data, stored.size) : sn_strdup("0");
    int64_t id = -1;
    bool valid = sn_parse_int(text, &id, err) == SN_OK && id >= 0 && id <= INT32_MAX;
    free(text);
    *out = (int32_t)id;
    return valid ? SN_OK : sn_fail(err, SN_CORRUPT, "its 'partition-spec-id' is not an id");
}

static bool lacks_facts(const sn_manifest_file *manifest)
{
    return manifest->added_snapshot_id == SN_NO_SNAPSHOT || manifest->added_files < 0 ||
           manifest->existing_files < 0 || manifest->deleted_files < 0 ||
           manifest->added_rows < 0 || manifest->existing_rows < 0 || manifest->deleted_rows < 0;
}

/* Takes from the manifest itself what early v1 writers did not list. */
static sn_status supply_facts(sn_manifest_reader *reader, const sn_metadata *metadata,
                              int64_t snapshot_id, sn_manifest_file *manifest, sn_error *err)
{
    sn_status status = sn_manifest_reader_fetch(reader, manifest->path, err);
    if (status == SN_OK && manifest->spec_id < 0)
        status = read_spec_id(reader, &manifest->spec_id, err);
    SN_TRY(sn_context(err, status, "reading manifest %s", manifest->path));

    sn_manifest_file counted = *manifest;
    counted.size_bytes = (int64_t)reader->file.size;
    counted.added_files = counted.existing_files = counted.deleted_files = 0;
    counted.added_rows = counted.existing_rows = counted.deleted_rows = 0;
    SN_TRY(sn_manifest_reader_begin(reader, metadata, manifest, SN_METRICS_SKIPPED, err));
    for (;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            break;
        SN_TRY(sn_manifest_count_entry(&counted, entry->status, &entry->file, err));
        if (counted.added_snapshot_id == SN_NO_SNAPSHOT && entry->status != SN_ENTRY_EXISTING)
            counted.added_snapshot_id = entry->snapshot_id;
    }
    if (counted.added_snapshot_id == SN_NO_SNAPSHOT)
        counted.added_snapshot_id = snapshot_id;
    *manifest = counted;
    return SN_OK;
}

static sn_status read_list(sn_manifest_reader *reader, const sn_metadata *metadata,
                           const sn_snapshot *snapshot, sn_arena *arena, sn_manifest_list *out,
                           sn_error *err)
{
    sn_manifest_list list = {0};
    void *manifests;
    sn_status status;

    reader->listed.size = 0;
    if (snapshot->manifest_list)
        SN_CHECK(read_list_file(reader, snapshot->manifest_list, arena, &reader->listed, err));
    else
        SN_CHECK(read_inline_paths(snapshot, arena, &reader->listed, err));
    SN_CHECK(move_to_arena(&reader->listed, sizeof(sn_manifest_file), arena, &manifests,
                           &list.count, err));
    list.manifests = manifests;
    list.size_bytes = snapshot->manifest_list ? (int64_t)reader->file.size : 0;
    for (size_t i = 0; i < list.count; i++) {
        if (lacks_facts(&list.manifests[i]))
            SN_CHECK(supply_facts(reader, metadata, snapshot->id, &list.manifests[i], err));
    }
    *out = list;

done:
    reader->manifest = NULL;
    return status;
}

typedef struct file_counts {
    sn_int128 live;
    sn_int128 removed; /* By the list's own snapshot. */
} file_counts;

static file_counts count_files(const sn_manifest_list *list, sn_manifest_content content,
                               int64_t snapshot_id)
{
    file_counts counts = {0};
    for (size_t i = 0; i < list->count; i++) {
        const sn_manifest_file *manifest = &list->manifests[i];
        if (manifest->content != content)
            continue;
        counts.live += (sn_int128)manifest->added_files + manifest->existing_files;
        counts.removed += manifest->added_snapshot_id == snapshot_id ? manifest->deleted_files : 0;
    }
    return counts;
}

static const struct {
    const char *total, *added, *removed;
} summary_keys[] = {
    [SN_MANIFEST_DATA] = {"total-data-files", "added-data-files", "deleted-data-files"},
    [SN_MANIFEST_DELETES] = {"total-delete-files", "added-delete-files", "removed-delete-files"},
};

/*
 * A list cut between two blocks is still valid Avro. The summary's total reveals that, but writers
 * carry wrong totals forward for ever. So it is believed only if the parent's list and the
 * snapshot's own changes also add up to more or, where the parent is gone, the list is empty.
 */
static sn_status check_whole(sn_manifest_reader *reader, const sn_metadata *metadata,
                             const sn_snapshot *snapshot, const sn_manifest_list *list,
                             sn_manifest_content content, sn_error *err)
{
    file_counts own = count_files(list, content, snapshot->id);
    int64_t total = sn_snapshot_count(snapshot, summary_keys[content].total, 0);
    if (own.live >= total)
        return SN_OK;

    const sn_snapshot *parent = sn_metadata_snapshot(metadata, snapshot->parent_id);
    sn_arena arena = {.budget = reader->listed.budget};
    sn_manifest_list before = {0};
    sn_status status =
        parent ? read_list(reader, metadata, parent, &arena, &before, err) : SN_NOT_FOUND;
    sn_int128 expected =
        count_files(&before, content, SN_NO_SNAPSHOT).live +
        sn_snapshot_count(snapshot, summary_keys[content].added, 0) -
        SN_MAX(own.removed, sn_snapshot_count(snapshot, summary_keys[content].removed, 0));
    sn_arena_clear(&arena);
    if (status != SN_OK && status != SN_NOT_FOUND && status != SN_CORRUPT)
        return status;
    if (own.live >= expected && (status == SN_OK || list->count > 0))
        return SN_OK;
    return sn_fail(err, SN_CORRUPT,
                   "it has been cut short: the summary of snapshot %" PRId64 " has %s %" PRId64
                   ", but its manifests add up to %" PRId64
                   "; restore the file, or roll back to an earlier snapshot",
                   snapshot->id, summary_keys[content].total, total, (int64_t)own.live);
}

sn_status sn_manifest_list_read(sn_manifest_reader *reader, const sn_metadata *metadata,
                                const sn_snapshot *snapshot, sn_arena *arena, sn_manifest_list *out,
                                sn_error *err)
{
    sn_manifest_list list = {0};
    sn_status status;
    *out = list;
    SN_CHECK(read_list(reader, metadata, snapshot, arena, &list, err));
    SN_CHECK(check_whole(reader, metadata, snapshot, &list, SN_MANIFEST_DATA, err));
    SN_CHECK(check_whole(reader, metadata, snapshot, &list, SN_MANIFEST_DELETES, err));
    *out = list;
done:
    if (snapshot->manifest_list)
        return sn_context(err, status, "reading manifest list %s", snapshot->manifest_list);
    return sn_context(err, status, "reading the manifests of snapshot %" PRId64, snapshot->id);
}

sn_manifest_file sn_manifest_file_copy(sn_arena *arena, const sn_manifest_file *manifest)
{
    sn_manifest_file copy = *manifest;
    copy.path = sn_arena_strdup(arena, manifest->path);
    copy.unknown_field = sn_arena_strdup(arena, manifest->unknown_field);
    if (!manifest->partitions)
        return copy;
    sn_field_summary *summaries = SN_ARENA_NEW(arena, sn_field_summary, copy.partition_count);
    for (size_t i = 0; i < copy.partition_count; i++) {
        summaries[i] = manifest->partitions[i];
        summaries[i].lower_bound = sn_optional_bytes_copy(arena, summaries[i].lower_bound);
        summaries[i].upper_bound = sn_optional_bytes_copy(arena, summaries[i].upper_bound);
    }
    copy.partitions = summaries;
    return copy;
}
