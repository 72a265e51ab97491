#include "ops/neighbours.h"

#include "base/parallel.h"
#include "catalog/select.h"
#include "iceberg/table_threads.h"
#include "iceberg/update.h"
#include "ops/cleanup.h"
#include "storage/spelling.h"

#include <pthread.h>
#include <strings.h>

#define MEMO_KEY "table folders"
#define LOADING_THREADS 8

/* Writers put the uuid near the start, so a long history costs little to check. */
#define HEAD_BYTES 512

/* How many of the newest files outside the log are read whole, to see where they come from. */
#define TRACED_FILES 4

typedef struct census {
    sn_catalog *catalog;
    sn_selection selection;
    json_t **entries; /* For each table: its folders, or why they are not known. */
} census;

static sn_status load_folders(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    census *self = context;
    sn_table *table;
    sn_status status =
        sn_catalog_load_table(self->catalog, &self->selection.tables.items[item], &table, err);
    if (status != SN_OK) {
        self->entries[item] = sn_json_text(err->message);
        return status == SN_CANCELLED || status == SN_OVER_BUDGET ? status : SN_OK;
    }
    sn_strings folders = {0};
    sn_table_folders(table->metadata, &folders);
    self->entries[item] = json_array();
    for (size_t i = 0; i < folders.count; i++)
        json_array_append_new(self->entries[item], sn_json_text(folders.items[i]));
    sn_strings_clear(&folders);
    sn_table_free(table);
    return SN_OK;
}

static sn_status take_census(const sn_op *op, json_t *out, sn_error *err)
{
    sn_status status;
    census self = {.catalog = op->catalog};
    SN_CHECK(sn_catalog_select(op->catalog, NULL, 0, &self.selection, err));
    size_t count = self.selection.tables.count;
    self.entries = sn_calloc(count, sizeof(json_t *));
    status = sn_parallel_for(op->env, LOADING_THREADS, count, load_folders, &self, err);
    if (status == SN_OVER_BUDGET) {
        for (size_t i = 0; i < count; i++)
            json_decref(self.entries[i]);
        memset(self.entries, 0, count * sizeof(json_t *));
        status = sn_parallel_for(op->env, 1, count, load_folders, &self, err);
    }
    for (size_t i = 0; i < count; i++)
        json_object_set_new_nocheck(out, self.selection.tables.items[i].text, self.entries[i]);
    for (size_t i = 0; i < self.selection.gaps.count; i++)
        json_object_set_new_nocheck(out, self.selection.gaps.items[i].scope,
                                    sn_json_text(self.selection.gaps.items[i].message));
done:
    free(self.entries);
    sn_selection_clear(&self.selection);
    return status;
}

static sn_status check_overlap(const char *name, const json_t *theirs, const sn_strings *ours,
                               sn_error *err)
{
    for (size_t i = 0; i < json_array_size(theirs); i++) {
        const char *folder = json_string_value(json_array_get(theirs, i));
        for (size_t j = 0; j < ours->count; j++)
            if (sn_path_is_within(folder, ours->items[j]) ||
                sn_path_is_within(ours->items[j], folder))
                return sn_fail(
                    err, SN_UNSUPPORTED,
                    "its location %s is shared with or nested with %s of table %s, whose files "
                    "would look like orphans; nothing was removed",
                    ours->items[j], folder, name);
    }
    return SN_OK;
}

/* Some catalogs fold case, so the name as typed may differ from the one listed. */
static bool is_own_name(const sn_op *op, const json_t *tables, const char *name)
{
    const char *typed = op->table_id->text;
    return json_object_get(tables, typed) ? strcmp(name, typed) == 0 : strcasecmp(name, typed) == 0;
}

sn_status sn_neighbours_check_catalog(const sn_op *op, const sn_strings *folders, sn_error *err)
{
    sn_status status = SN_OK;
    json_t *tables = json_incref(json_object_get(op->memo, MEMO_KEY)), *entry;
    const char *name;
    size_t unknown_count = 0;
    if (!tables) {
        tables = json_object();
        SN_CHECK(take_census(op, tables, err));
        json_object_set(op->memo, MEMO_KEY, tables);
    }
    json_object_foreach(tables, name, entry)
    {
        if (!is_own_name(op, tables, name))
            SN_CHECK(check_overlap(name, entry, folders, err));
        if (json_is_string(entry) && unknown_count++ == 0)
            sn_receipt_warn(op->receipt,
                            "could not check every table for a shared location, such as %s: %s",
                            name, json_string_value(entry));
    }
done:
    json_decref(tables);
    return status;
}

bool sn_is_table_metadata_name(const char *path)
{
    return sn_ends_with(path, ".metadata.json") || sn_ends_with(path, ".metadata.json.gz");
}

typedef struct file_check {
    const sn_env *env;
    const sn_table *table;
    sn_map logged;
    SN_VEC(const char *) unlogged; /* The newest first. */
    size_t traced_count;
    pthread_mutex_t parsing; /* A whole metadata file may take much of the memory. */
} file_check;

static bool starts_with_uuid(sn_storage *storage, const char *path, const char *uuid)
{
    char head[HEAD_BYTES + 1] = "";
    sn_input *input = NULL;
    sn_error ignored;
    bool read = uuid && storage->ops->open(storage, path, &input, &ignored) == SN_OK &&
                input->read_at(input, 0, HEAD_BYTES, head, &ignored) == SN_OK;
    sn_input_close(input);
    const char *at = read ? strstr(head, "\"table-uuid\"") : NULL;
    if (!at)
        return false;
    at += strlen("\"table-uuid\"");
    return sn_starts_with(at + strspn(at, " \t\r\n:\""), uuid);
}

static bool is_logged(const file_check *self, const char *path)
{
    return sn_map_find(&self->logged, sn_slice_str(sn_path_key(path))) != NULL;
}

/*
 * A commit that failed leaves a file one step off the table's history. A file further off builds on
 * a version that another catalog accepted. Some writers do not log the version that they replace,
 * so one unknown step proves nothing unless it follows the current version.
 */
static bool continues_elsewhere(const file_check *self, const sn_metadata *other)
{
    size_t shared = other->previous_file_count;
    while (shared > 0 && !is_logged(self, other->previous_files[shared - 1]))
        shared--;
    size_t unknown_steps = other->previous_file_count - shared;
    if (unknown_steps == 0)
        return false;
    if (shared == 0)
        return (sn_int128)other->last_updated_ms - self->table->metadata->last_updated_ms >
               SN_MAX_CLOCK_SKEW_MS;
    const char *current = self->table->metadata_location;
    return unknown_steps > 1 || (current && strcmp(sn_path_key(other->previous_files[shared - 1]),
                                                   sn_path_key(current)) == 0);
}

static sn_status check_version(const file_check *self, const char *path, const sn_metadata *other,
                               sn_error *err)
{
    const char *uuid = self->table->metadata->uuid;
    if (!uuid || !sn_str_equal(other->uuid, uuid))
        return sn_fail(
            err, SN_UNSUPPORTED,
            "its location is shared with or nested with another table, to which %s belongs; "
            "nothing was removed; if that table was dropped, move its metadata files away",
            path);
    if (continues_elsewhere(self, other))
        return sn_fail(err, SN_UNSUPPORTED,
                       "%s builds on commits that this catalog does not have, so the table seems "
                       "to be written through another catalog; nothing was removed; use that "
                       "catalog or, if those commits are abandoned, move their metadata files away",
                       path);
    return SN_OK;
}

static sn_status check_file(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    file_check *self = context;
    const char *path = self->unlogged.items[item];
    bool is_ours = starts_with_uuid(self->table->storage, path, self->table->metadata->uuid);
    if (is_ours && item >= self->traced_count)
        return SN_OK;

    sn_metadata *other;
    pthread_mutex_lock(&self->parsing);
    sn_status read = sn_metadata_read(self->table->storage, path, self->env->budget, &other, err);
    sn_status status = read == SN_OK ? check_version(self, path, other, err) : read;
    sn_metadata_free(other);
    pthread_mutex_unlock(&self->parsing);
    if (read == SN_OK)
        return status;
    if (read == SN_NOT_FOUND || (read == SN_CORRUPT && is_ours))
        return SN_OK;
    return sn_context(err, read,
                      "nothing was removed, because a metadata file that cannot be read "
                      "could be another table's; move it away if it is not");
}

static void note_logged(file_check *self, const char *path)
{
    if (path)
        sn_map_put(&self->logged, sn_slice_str(sn_path_key(path)), NULL);
}

static int compare_newest_first(const void *a, const void *b)
{
    const sn_file_info *left = a, *right = b;
    return (left->modified_ms < right->modified_ms) - (left->modified_ms > right->modified_ms);
}

/* Files older than all in the log have simply left it, and are not traced. */
static void find_unlogged(file_check *self, sn_file_info *files, size_t count)
{
    int64_t oldest_logged_ms = 0;
    sn_sort(files, count, sizeof *files, compare_newest_first);
    for (size_t i = 0; i < count; i++)
        if (is_logged(self, files[i].path))
            oldest_logged_ms = files[i].modified_ms;
    for (size_t i = 0; i < count; i++) {
        if (is_logged(self, files[i].path))
            continue;
        SN_VEC_PUSH(&self->unlogged, files[i].path);
        self->traced_count +=
            self->traced_count < TRACED_FILES && files[i].modified_ms >= oldest_logged_ms;
    }
}

sn_status sn_neighbours_check_files(const sn_env *env, const sn_table *table, sn_file_info *files,
                                    size_t count, sn_error *err)
{
    const sn_metadata *metadata = table->metadata;
    file_check self = {.env = env, .table = table};
    note_logged(&self, table->metadata_location);
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        note_logged(&self, metadata->previous_files[i]);
    find_unlogged(&self, files, count);
    size_t threads = sn_table_threads(env, metadata, table->storage, 0);
    pthread_mutex_init(&self.parsing, NULL);
    sn_status status = sn_parallel_for(env, threads, self.unlogged.count, check_file, &self, err);
    pthread_mutex_destroy(&self.parsing);
    SN_VEC_CLEAR(&self.unlogged);
    sn_map_clear(&self.logged);
    return status;
}
