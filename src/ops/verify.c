/*
 * V1. A fault is something wrong with the table. Being unable to look, as for want of rights or
 *     memory, is a failure of the run instead.
 * V2. A fault does not stop the search for more.
 * V3. Faults count only if the snapshots checked are all still there afterwards: an expiry that
 *     runs meanwhile deletes files rightly.
 */
#include "ops/verify.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "iceberg/delete_index.h"
#include "iceberg/manifest_pool.h"
#include "iceberg/table_threads.h"
#include "ops/commit.h"
#include "ops/verify_file.h"

#include <inttypes.h>
#include <pthread.h>

#define MAX_LISTED_FAULTS 10000
#define MAX_PASSES 3
#define WAVE_FILES 20000
#define WAVE_FILE_BYTES ((size_t)(16 * SN_KIB)) /* An entry of a very wide table. */
#define THREAD_BYTES ((size_t)(32 * SN_MIB))

typedef struct pass {
    const sn_op *op;
    const sn_verify_options *options;
    const sn_table *table;
    SN_VEC(const sn_snapshot *) snapshots;
    sn_file_checker **checkers;
    size_t thread_count;
    size_t first_manifest; /* Of the wave. */

    pthread_mutex_t lock; /* Guards the rest, and the receipt. */
    json_t *findings;
    sn_map manifests; /* Path to sn_manifest_file. */
    sn_map seen;      /* Hashes of entries. */
    sn_arena wave_arena;
    SN_VEC(sn_data_file) wave;
} pass;

static void count(pass *self, const char *figure, int64_t amount)
{
    pthread_mutex_lock(&self->lock);
    sn_json_add_int(self->findings, figure, amount);
    pthread_mutex_unlock(&self->lock);
}

/* V1, V2 */
static sn_status judge(pass *self, sn_file_kind kind, const char *path, sn_status status,
                       sn_error *err)
{
    if (status != SN_NOT_FOUND && status != SN_CORRUPT)
        return status == SN_CANCELLED ? status : sn_context(err, status, "cannot check %s", path);
    pthread_mutex_lock(&self->lock);
    json_t *faults = json_object_get(self->findings, "faults");
    sn_json_add_int(self->findings, "fault_count", 1);
    if (json_array_size(faults) < MAX_LISTED_FAULTS)
        json_array_append_new(faults, json_pack("{so ss so}", "path", sn_json_text(path), "kind",
                                                sn_file_kind_name(kind), "problem",
                                                sn_json_text(err->message)));
    pthread_mutex_unlock(&self->lock);
    return SN_OK;
}

static bool is_ref_target(const sn_metadata *metadata, const sn_snapshot *snapshot)
{
    for (size_t i = 0; i < metadata->ref_count; i++)
        if (metadata->refs[i].snapshot_id == snapshot->id)
            return true;
    return false;
}

/* A wrong total loses nothing: writers carry totals forward, and some have got them wrong. */
static void check_summary(pass *self, const sn_snapshot *snapshot, const sn_manifest_list *list)
{
    uint64_t files[2] = {0}, rows = 0;
    for (size_t i = 0; i < list->count; i++) {
        const sn_manifest_file *manifest = &list->manifests[i];
        files[manifest->content] +=
            (uint64_t)manifest->added_files + (uint64_t)manifest->existing_files;
        if (manifest->content == SN_MANIFEST_DATA)
            rows += (uint64_t)manifest->added_rows + (uint64_t)manifest->existing_rows;
    }
    const struct {
        const char *key;
        int64_t listed;
    } totals[] = {{"total-data-files", (int64_t)files[SN_MANIFEST_DATA]},
                  {"total-delete-files", (int64_t)files[SN_MANIFEST_DELETES]},
                  {"total-records", (int64_t)rows}};
    for (size_t i = 0; i < SN_COUNT_OF(totals); i++) {
        int64_t stated = sn_snapshot_count(snapshot, totals[i].key, totals[i].listed);
        if (stated == totals[i].listed || !is_ref_target(self->table->metadata, snapshot))
            continue;
        pthread_mutex_lock(&self->lock);
        sn_receipt_warn(self->op->receipt,
                        "the summary of snapshot %" PRId64 " has %s %" PRId64
                        ", but its manifests add up to %" PRId64,
                        snapshot->id, totals[i].key, stated, totals[i].listed);
        pthread_mutex_unlock(&self->lock);
    }
}

static sn_status remember_manifests(pass *self, const sn_manifest_list *list, sn_error *err)
{
    pthread_mutex_lock(&self->lock);
    sn_arena *arena = &self->manifests.arena;
    for (size_t i = 0; i < list->count; i++) {
        sn_map_entry *entry =
            sn_map_put(&self->manifests, sn_slice_str(list->manifests[i].path), NULL);
        if (entry->value)
            continue;
        sn_manifest_file *copy = SN_ARENA_NEW(arena, sn_manifest_file, 1);
        *copy = sn_manifest_file_copy(arena, &list->manifests[i]);
        entry->value = copy;
    }
    sn_status status = sn_arena_check(arena, 0, 0, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static const char *list_name(const pass *self, const sn_snapshot *snapshot)
{
    return snapshot->manifest_list ? snapshot->manifest_list : self->op->table_id->text;
}

static sn_status check_list(void *context, size_t item, sn_manifest_reader *reader, sn_error *err)
{
    pass *self = context;
    const sn_snapshot *snapshot = self->snapshots.items[item];
    sn_arena arena = {.budget = self->op->env->budget};
    sn_manifest_list list;
    sn_status status;
    SN_CHECK(sn_manifest_list_read(reader, self->table->metadata, snapshot, &arena, &list, err));
    SN_CHECK(remember_manifests(self, &list, err));
    check_summary(self, snapshot, &list);
done:
    sn_arena_clear(&arena);
    return judge(self, SN_FILE_MANIFEST_LIST, list_name(self, snapshot), status, err);
}

/* An entry that moves from manifest to manifest is checked once, unless it changes on the way. */
static sn_status enqueue(pass *self, const sn_data_file *file, sn_error *err)
{
    int64_t numbers[] = {file->size_bytes, file->record_count, file->content_offset.value,
                         file->content_size_bytes.value};
    uint64_t hash = sn_hash(sn_slice_of(numbers, sizeof numbers), 0);
    hash = sn_hash(file->packed_metrics, sn_hash(sn_slice_str(file->path), hash));
    bool is_new;
    pthread_mutex_lock(&self->lock);
    sn_map_put(&self->seen, sn_slice_of(&hash, sizeof hash), &is_new);
    if (is_new)
        SN_VEC_PUSH(&self->wave, sn_data_file_copy(&self->wave_arena, file));
    sn_status status = sn_arena_check(&self->wave_arena, self->wave.count, sizeof *file, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* The name of a partition field whose summary in the list rules the file out, or NULL. */
static const char *find_hiding_field(const sn_partition_spec *spec, const sn_manifest_file *listed,
                                     const sn_data_file *file)
{
    for (size_t i = 0; i < SN_MIN(listed->partition_count, spec->field_count); i++) {
        const sn_field_summary *summary = &listed->partitions[i];
        const sn_type *type = &spec->fields[i].type;
        const sn_value *value = &file->partition[i];
        if ((value->kind == SN_VALUE_NULL && !summary->contains_null) ||
            sn_bound_excludes(type, summary->lower_bound, false, value) ||
            sn_bound_excludes(type, summary->upper_bound, true, value))
            return spec->fields[i].name;
    }
    return NULL;
}

static sn_status read_entries(pass *self, const sn_manifest_file *listed,
                              sn_manifest_reader *reader, sn_error *err)
{
    const sn_metadata *metadata = self->table->metadata;
    SN_TRY(sn_manifest_reader_open(reader, metadata, listed,
                                   self->options->deep ? SN_METRICS_PACKED : SN_METRICS_SKIPPED,
                                   err));
    const sn_partition_spec *spec = sn_metadata_spec(metadata, listed->spec_id);
    const char *hiding_field = NULL;
    uint64_t files = 0, rows = 0;
    int64_t min_sequence_number = INT64_MAX;
    for (;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            break;
        if (entry->status == SN_ENTRY_DELETED)
            continue;
        files++;
        rows += (uint64_t)entry->file.record_count;
        min_sequence_number = SN_MIN(min_sequence_number, entry->sequence_number);
        if (!hiding_field)
            hiding_field = find_hiding_field(spec, listed, &entry->file);
        SN_TRY(enqueue(self, &entry->file, err));
    }
    uint64_t listed_files = (uint64_t)listed->added_files + (uint64_t)listed->existing_files;
    uint64_t listed_rows = (uint64_t)listed->added_rows + (uint64_t)listed->existing_rows;
    if (files != listed_files || rows != listed_rows)
        return sn_fail(err, SN_CORRUPT,
                       "it has %" PRIu64 " live files of %" PRIu64
                       " rows, but the manifest list says %" PRIu64 " of %" PRIu64,
                       files, rows, listed_files, listed_rows);
    if (hiding_field)
        return sn_fail(err, SN_CORRUPT,
                       "the manifest list's range for partition field %s leaves out some of its "
                       "files, so queries can miss rows",
                       hiding_field);
    if (min_sequence_number < listed->min_sequence_number)
        return sn_fail(err, SN_CORRUPT,
                       "it has files older than the manifest list's least sequence number, so "
                       "writers can drop deletes that they need");
    return SN_OK;
}

static sn_status check_manifest(void *context, size_t item, sn_manifest_reader *reader,
                                sn_error *err)
{
    pass *self = context;
    const sn_manifest_file *listed = self->manifests.entries[self->first_manifest + item].value;
    sn_status status = read_entries(self, listed, reader, err);
    if (status == SN_OK || status == SN_NOT_FOUND)
        status = sn_check_stored_size(self->table->storage, listed->path, listed->size_bytes, err);
    return judge(self, SN_FILE_MANIFEST, listed->path, status, err);
}

static sn_status check_file(void *context, size_t item, size_t worker, sn_error *err)
{
    pass *self = context;
    const sn_data_file *file = &self->wave.items[item];
    if (!self->checkers[worker])
        SN_TRY(sn_file_checker_new(self->op->env, self->table, self->options->deep,
                                   &self->checkers[worker], err));
    sn_status status = sn_file_checker_run(self->checkers[worker], file, err);
    int64_t size_bytes = sn_data_file_is_deletion_vector(file) && status == SN_OK
                             ? file->content_size_bytes.value
                             : file->size_bytes;
    count(self, "checked_files", 1);
    count(self, "checked_bytes", status == SN_NOT_FOUND || status == SN_CORRUPT ? 0 : size_bytes);
    if (status != SN_UNSUPPORTED)
        return judge(self, file->content == SN_CONTENT_DATA ? SN_FILE_DATA : SN_FILE_DELETES,
                     file->path, status, err);
    pthread_mutex_lock(&self->lock);
    if (sn_json_int(self->findings, "unopened_files", 0) == 0)
        sn_receipt_warn(self->op->receipt,
                        "of some files only the size was checked, such as %s: %s", file->path,
                        err->message);
    sn_json_add_int(self->findings, "unopened_files", 1);
    pthread_mutex_unlock(&self->lock);
    return SN_OK;
}

/* A few manifests at a time, so that the entries in memory do not grow with the table. */
static sn_status check_wave(pass *self, sn_error *err)
{
    const sn_env *env = self->op->env;
    int64_t room =
        (int64_t)SN_MIN(sn_budget_available(env->budget) / WAVE_FILE_BYTES + 1, WAVE_FILES);
    size_t end = self->first_manifest;
    while (end < self->manifests.count && room > 0) {
        const sn_manifest_file *listed = self->manifests.entries[end++].value;
        room -=
            SN_MIN(listed->added_files, WAVE_FILES) + SN_MIN(listed->existing_files, WAVE_FILES);
    }
    self->wave.count = 0;
    sn_arena_reset(&self->wave_arena);
    SN_TRY(sn_manifest_pool_run(env, self->table->metadata, self->table->storage,
                                end - self->first_manifest, check_manifest, self, err));
    self->first_manifest = end;
    return sn_parallel_for(env, self->thread_count, self->wave.count, check_file, self, err);
}

static sn_status check_statistics(pass *self, const sn_statistics_file *files, size_t file_count,
                                  sn_error *err)
{
    const sn_metadata *metadata = self->table->metadata;
    for (size_t i = 0; i < file_count; i++) {
        const sn_snapshot *snapshot = sn_metadata_snapshot(metadata, files[i].snapshot_id);
        if (!snapshot || (self->options->current_only && !is_ref_target(metadata, snapshot)))
            continue;
        sn_status status =
            sn_check_stored_size(self->table->storage, files[i].path, files[i].size_bytes, err);
        SN_TRY(judge(self, SN_FILE_STATISTICS, files[i].path, status, err));
    }
    return SN_OK;
}

/* Files that are each sound, but that readers may disagree about when taken together. */
static sn_status check_live_files(pass *self, const sn_live_files *files, sn_error *err)
{
    sn_delete_index *index = sn_delete_index_new(files, NULL, self->op->env->budget);
    sn_status status = SN_OK;
    for (size_t i = 0; i < files->data.count && status == SN_OK; i++) {
        const sn_live_file *file = files->data.items[i];
        const char *doubt = sn_delete_index_doubt(index, file);
        bool is_new = false;
        if (doubt)
            sn_map_put(&self->seen, sn_slice_str(file->path), &is_new);
        if (is_new)
            status =
                judge(self, SN_FILE_DATA, file->path, sn_fail(err, SN_CORRUPT, "%s", doubt), err);
    }
    sn_delete_index_free(index);
    return status;
}

static sn_status check_refs(pass *self, sn_error *err)
{
    const sn_metadata *metadata = self->table->metadata;
    sn_live_cache *cache = sn_live_cache_new(self->op->env);
    sn_live_files *last = NULL;
    sn_status status = SN_OK;
    for (size_t i = 0; i < metadata->ref_count && status == SN_OK; i++) {
        const sn_snapshot *head = sn_metadata_snapshot(metadata, metadata->refs[i].snapshot_id);
        sn_live_files *files;
        status = sn_live_files_load(cache, metadata, self->table->storage, head, &files, err);
        sn_live_files_free(last);
        last = files;
        if (status == SN_OK)
            status = check_live_files(self, files, err);
        else if (sn_json_int(self->findings, "fault_count", 0) == 0)
            status = judge(self, SN_FILE_MANIFEST_LIST, list_name(self, head), status, err);
        else if (status == SN_CORRUPT || status == SN_NOT_FOUND)
            status = SN_OK; /* The manifest to blame has been named. */
    }
    sn_live_files_free(last);
    sn_live_cache_free(cache);
    return status;
}

static sn_status check_table(pass *self, sn_error *err)
{
    const sn_metadata *metadata = self->table->metadata;
    SN_TRY(sn_manifest_pool_run(self->op->env, metadata, self->table->storage,
                                self->snapshots.count, check_list, self, err));
    count(self, "checked_snapshots", (int64_t)self->snapshots.count);
    count(self, "checked_manifests", (int64_t)self->manifests.count);
    while (self->first_manifest < self->manifests.count)
        SN_TRY(check_wave(self, err));
    SN_TRY(check_statistics(self, metadata->statistics, metadata->statistics_count, err));
    SN_TRY(check_statistics(self, metadata->partition_statistics,
                            metadata->partition_statistics_count, err));
    return check_refs(self, err);
}

static void begin_pass(pass *self)
{
    const sn_env *env = self->op->env;
    const sn_metadata *metadata = self->table->metadata;
    self->manifests.arena.budget = self->seen.arena.budget = self->wave_arena.budget = env->budget;
    self->findings = json_pack("{si si si si s[]}", "checked_files", 0, "checked_bytes", 0,
                               "unopened_files", 0, "fault_count", 0, "faults");
    self->thread_count = sn_table_threads(env, metadata, self->table->storage, THREAD_BYTES);
    self->checkers = (sn_file_checker **)sn_calloc(self->thread_count, sizeof(sn_file_checker *));
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        if (!self->options->current_only || is_ref_target(metadata, &metadata->snapshots[i]))
            SN_VEC_PUSH(&self->snapshots, &metadata->snapshots[i]);
}

static void end_pass(pass *self)
{
    json_object_update(self->op->receipt, self->findings);
    json_decref(self->findings);
    for (size_t i = 0; i < self->thread_count; i++)
        sn_file_checker_free(self->checkers[i]);
    free((void *)self->checkers);
    SN_VEC_CLEAR(&self->snapshots);
    SN_VEC_CLEAR(&self->wave);
    sn_arena_clear(&self->wave_arena);
    sn_map_clear(&self->seen);
    sn_map_clear(&self->manifests);
}

/* V3 */
static sn_status check_undisturbed(const pass *self, sn_error *err)
{
    sn_table *fresh;
    SN_TRY(sn_catalog_load_if_changed(self->op->catalog, self->op->table_id,
                                      self->table->metadata_location, &fresh, err));
    sn_status status = SN_OK;
    for (size_t i = 0; fresh && i < self->snapshots.count && status == SN_OK; i++)
        if (!sn_metadata_snapshot(fresh->metadata, self->snapshots.items[i]->id))
            status = sn_fail(err, SN_CONFLICT,
                             "snapshots keep expiring during the check, so its faults may be "
                             "false; run it again, or with --current");
    sn_table_free(fresh);
    return status;
}

static sn_status run_pass(const sn_op *op, const sn_verify_options *options, sn_error *err)
{
    sn_table *table;
    SN_TRY(sn_catalog_load_table(op->catalog, op->table_id, &table, err));
    pass self = {.op = op, .options = options, .table = table, .lock = PTHREAD_MUTEX_INITIALIZER};
    begin_pass(&self);
    sn_status status = check_table(&self, err);
    if (status == SN_OK && sn_json_int(self.findings, "fault_count", 0) > 0)
        status = check_undisturbed(&self, err);
    end_pass(&self);
    sn_table_free(table);
    return status;
}

sn_status sn_verify(const sn_op *op, const sn_verify_options *options, sn_error *err)
{
    json_object_set_new(op->receipt, "deep", json_boolean(options->deep));
    sn_status status = SN_CONFLICT;
    for (int i = 0; i < MAX_PASSES && status == SN_CONFLICT; i++)
        status = run_pass(op, options, err);
    SN_TRY(status);

    int64_t fault_count = sn_json_int(op->receipt, "fault_count", 0);
    const json_t *first = json_array_get(json_object_get(op->receipt, "faults"), 0);
    if (fault_count > 0)
        return sn_fail(err, SN_CORRUPT, "%s %s %s: %s", sn_format_count(fault_count).text,
                       fault_count == 1 ? "fault, in" : "faults, the first in",
                       sn_json_string(first, "path", ""), sn_json_string(first, "problem", ""));
    sn_receipt_set_reason(op->receipt, "no fault was found");
    return SN_OK;
}
