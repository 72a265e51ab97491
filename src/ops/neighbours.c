#include "ops/neighbours.h"

#include "base/parallel.h"
#include "catalog/select.h"
#include "ops/cleanup.h"
#include "storage/spelling.h"

#include <pthread.h>
#include <strings.h>

#define MEMO_KEY "table folders"
#define LOADING_THREADS 8

/* Writers put the uuid near the start, so a long history costs little to check. */
#define HEAD_BYTES 512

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
    const sn_strings *paths;
    sn_map logged;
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

static sn_status check_file(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    file_check *self = context;
    const char *path = self->paths->items[item], *uuid = self->table->metadata->uuid;
    if (sn_map_find(&self->logged, sn_slice_str(sn_path_key(path))) ||
        starts_with_uuid(self->table->storage, path, uuid))
        return SN_OK;

    sn_metadata *other;
    pthread_mutex_lock(&self->parsing);
    sn_status status = sn_metadata_read(self->table->storage, path, self->env->budget, &other, err);
    bool is_ours = status == SN_OK && uuid && sn_str_equal(other->uuid, uuid);
    sn_metadata_free(other);
    pthread_mutex_unlock(&self->parsing);
    if (is_ours || status == SN_NOT_FOUND)
        return SN_OK;
    if (status != SN_OK)
        return sn_context(err, status,
                          "nothing was removed, because a metadata file that cannot be read "
                          "could be another table's; move it away if it is not");
    return sn_fail(err, SN_UNSUPPORTED,
                   "its location is shared with or nested with another table, to which %s belongs; "
                   "nothing was removed; if that table was dropped, move its metadata files away",
                   path);
}

static void note_logged(file_check *self, const char *path)
{
    if (path)
        sn_map_put(&self->logged, sn_slice_str(sn_path_key(path)), NULL);
}

sn_status sn_neighbours_check_files(const sn_env *env, const sn_table *table,
                                    const sn_strings *paths, sn_error *err)
{
    const sn_metadata *metadata = table->metadata;
    file_check self = {.env = env, .table = table, .paths = paths};
    note_logged(&self, table->metadata_location);
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        note_logged(&self, metadata->previous_files[i]);
    size_t threads =
        SN_MAX(env->threads, table->storage->ops->concurrency(table->storage, metadata->location));
    pthread_mutex_init(&self.parsing, NULL);
    sn_status status = sn_parallel_for(env, threads, paths->count, check_file, &self, err);
    pthread_mutex_destroy(&self.parsing);
    sn_map_clear(&self.logged);
    return status;
}
