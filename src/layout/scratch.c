/*
 * S1. The scratch table reads the real table's files, and writes only below a folder with a new,
 *     random name. It inherits no metadata log and no path property, so no commit to it can write
 *     or delete elsewhere.
 * S2. Only files listed in that folder are deleted, by a sweep that keeps all the real table uses.
 * S3. The folder is noted in the state store before its first file, and locked while in use, so
 *     the next simulation removes what a killed one left.
 */
#include "layout/scratch.h"

#include "base/random.h"
#include "iceberg/update.h"
#include "layout/store.h"
#include "ops/discard.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCAL_SCHEME "file://"

static sn_status locate(sn_pointer_catalog *catalog, const sn_table_id *id, char **location,
                        sn_error *err)
{
    (void)id, (void)err;
    *location = sn_strdup(((sn_scratch *)catalog)->metadata_location);
    return SN_OK;
}

static sn_status swap(sn_pointer_catalog *catalog, const sn_table *base, const sn_metadata *next,
                      sn_error *err)
{
    sn_scratch *self = (sn_scratch *)catalog;
    SN_TRY(sn_pointer_check(base, self->metadata_location, err));
    free(self->metadata_location);
    self->metadata_location = sn_strdup(next->file_location);
    return SN_OK;
}

/* Operations neither list nor close their catalog. */
static const sn_catalog_ops scratch_ops = {.load_table = sn_pointer_load_table,
                                           .commit = sn_pointer_commit};

/* S1 */
static json_t *make_metadata(const sn_metadata *real, const char *location)
{
    static const char *const histories[] = {"metadata-log", "snapshot-log", "statistics",
                                            "partition-statistics"};
    static const char *const paths[] = {"write.data.path",
                                        "write.metadata.path",
                                        "write.folder-storage.path",
                                        "write.object-storage.path",
                                        "write.location-provider.impl",
                                        "write.metadata.delete-after-commit.enabled",
                                        "write.metadata.compression-codec"};
    json_t *json = json_copy(real->json);
    json_t *properties = real->properties ? json_deep_copy(real->properties) : json_object();
    for (size_t i = 0; i < SN_COUNT_OF(histories); i++)
        json_object_set_new(json, histories[i], json_array());
    for (size_t i = 0; i < SN_COUNT_OF(paths); i++)
        json_object_del(properties, paths[i]);
    json_object_set_new(json, "properties", properties);
    sn_json_set_text(json, "table-uuid", sn_uuid_random().text);
    sn_json_set_text(json, "location", location);
    json_object_set_new(json, "snapshots", json_pack("[O]", real->current_snapshot->json));
    json_object_set_new(json, "refs",
                        json_pack("{s{sI ss}}", SN_MAIN_BRANCH, "snapshot-id",
                                  (json_int_t)real->current_snapshot->id, "type", "branch"));
    return json;
}

static sn_status make_location(const sn_env *env, const char *parent, char **out, sn_error *err)
{
    if (!parent)
        parent = env->spill_dir ? env->spill_dir : getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *resolved = NULL;
    if (!strstr(parent, ":/") && !(resolved = realpath(parent, NULL)))
        return sn_fail(err, SN_INVALID, "there is no folder %s for the scratch table", parent);
    const char *folder = resolved ? resolved : parent;
    *out = sn_strf("%s%s%ssinter-scratch-%s", resolved ? LOCAL_SCHEME : "", folder,
                   sn_ends_with(folder, "/") ? "" : "/", sn_uuid_random().text);
    free(resolved);
    return SN_OK;
}

/* The rows may be secret, and a folder such as /tmp is open to every user. */
static void make_private(const char *location)
{
    /* If this fails, the first write either makes the parents too or reports the cause. */
    if (sn_starts_with(location, LOCAL_SCHEME "/"))
        (void)mkdir(location + strlen(LOCAL_SCHEME), S_IRWXU);
}

static sn_status add_candidate(void *context, const sn_file_info *file, sn_error *err)
{
    const sn_sweep *sweep = context;
    return sn_ledger_add(
        sweep->ledger,
        (sn_ledger_file){.path = file->path, .marks = SN_MARK_CANDIDATE | SN_MARK_LISTED}, err);
}

static sn_status approve(void *context, sn_verdict *verdict, sn_error *err)
{
    (void)context, (void)err;
    verdict->approved = true;
    return SN_OK;
}

/* Storage has no folders to delete. One that still holds anything stays. */
static void remove_empty_folders(int parent, const char *name)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_empty_folders(descriptor, entry->d_name);
    closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* S2 */
static void remove_scratch(const sn_scratch *self, const char *location)
{
    const sn_op *op = self->real;
    sn_storage *storage = self->table->storage;
    char *prefix = sn_strf("%s/", location);
    sn_sweep sweep;
    sn_error err;
    sn_status status;
    if (op->env->tidying)
        atomic_fetch_add(op->env->tidying, 1);
    sn_sweep_init(&sweep, op, self->table->metadata);
    SN_CHECK(storage->ops->list(storage, prefix, add_candidate, &sweep, &err));
    SN_CHECK(sn_sweep_delete(&sweep, &(sn_sweep_judge){.decide = approve}, &err));
    if (sn_starts_with(location, LOCAL_SCHEME "/"))
        remove_empty_folders(AT_FDCWD, location + strlen(LOCAL_SCHEME));
    status = sn_layout_forget_scratch(op->state, location, &err);
done:
    if (status != SN_OK)
        sn_receipt_warn(op->receipt, "the scratch table %s is left for the next simulation: %s",
                        location, err.message);
    sn_sweep_clear(&sweep);
    if (op->env->tidying)
        atomic_fetch_sub(op->env->tidying, 1);
    free(prefix);
}

/* S3 */
static sn_status remove_leftovers(const sn_scratch *self, const char *source, sn_error *err)
{
    const sn_op *op = self->real;
    sn_strings locations = {0};
    sn_status status;
    SN_CHECK(sn_layout_list_scratches(op->state, source, op->table_id->text, &locations, err));
    for (size_t i = 0; i < locations.count; i++) {
        sn_lock *lock;
        SN_CHECK(sn_lock_try(op->state, locations.items[i], &lock, err));
        if (lock)
            remove_scratch(self, locations.items[i]);
        sn_lock_release(lock);
    }
done:
    sn_strings_clear(&locations);
    return status;
}

sn_status sn_scratch_open(sn_scratch *scratch, const sn_op *op, const sn_table *table,
                          const char *parent, sn_error *err)
{
    *scratch = (sn_scratch){.real = op, .table = table, .op = *op};
    scratch->op.receipt = json_object();
    scratch->op.memo = NULL;
    scratch->op.catalog = &scratch->catalog.base;
    char *source = sn_catalog_source(op->catalog);
    sn_next_metadata first = {0};
    sn_status status;
    SN_CHECK(remove_leftovers(scratch, source, err));
    SN_CHECK(make_location(op->env, parent, &scratch->location, err));
    SN_CHECK(sn_lock_try(op->state, scratch->location, &scratch->lock, err));
    SN_CHECK(sn_layout_note_scratch(op->state, source, op->table_id->text, scratch->location, err));
    make_private(scratch->location);

    scratch->catalog =
        (sn_pointer_catalog){{&scratch_ops, "scratch", .endpoint = scratch->location},
                             op->env,
                             locate,
                             swap,
                             table->storage};
    first.json = make_metadata(table->metadata, scratch->location);
    first.location = sn_strf("%s/metadata/00000-scratch.metadata.json", scratch->location);
    scratch->metadata_location = sn_strdup(first.location);
    status = sn_next_metadata_write(&first, table->storage, op->env->budget, err);
done:
    sn_next_metadata_clear(&first);
    free(source);
    return sn_context(err, status, "making the scratch table");
}

void sn_scratch_close(sn_scratch *scratch)
{
    if (scratch->metadata_location)
        remove_scratch(scratch, scratch->location);
    sn_lock_release(scratch->lock);
    json_decref(scratch->op.receipt);
    free(scratch->metadata_location);
    free(scratch->location);
}
