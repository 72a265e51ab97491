/*
 * D1. A path is deleted only if metadata loaded within this call does not use it.
 * D2. Any doubt stops the call before anything is deleted.
 * D3. Paths are compared as bytes.
 */
#include "ops/discard.h"

#include "iceberg/manifest.h"

typedef struct sweep {
    const sn_op *op;
    const sn_metadata *base;
    sn_table *fresh;
    sn_manifest_reader *reader;
    sn_map candidates; /* `number` is 1 once the path is found in use. */
    sn_map seen_manifests;
} sweep;

static void spare(sweep *self, const char *path)
{
    sn_map_entry *entry = path ? sn_map_find(&self->candidates, sn_slice_str(path)) : NULL;
    if (entry)
        entry->number = 1;
}

static void spare_metadata_files(sweep *self)
{
    const sn_metadata *metadata = self->fresh->metadata;
    spare(self, self->fresh->metadata_location);
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        spare(self, metadata->previous_files[i]);
    for (size_t i = 0; i < metadata->statistics_count; i++)
        spare(self, metadata->statistics[i].path);
    for (size_t i = 0; i < metadata->partition_statistics_count; i++)
        spare(self, metadata->partition_statistics[i].path);
}

static sn_status spare_entries(sweep *self, const sn_manifest_file *manifest, sn_error *err)
{
    SN_TRY(sn_manifest_reader_open(self->reader, self->fresh->metadata, manifest,
                                   SN_METRICS_SKIPPED, err));
    for (;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(self->reader, &entry, err));
        if (!entry)
            return SN_OK;
        spare(self, entry->file.path);
    }
}

static sn_status spare_snapshot(sweep *self, const sn_snapshot *snapshot, sn_error *err)
{
    sn_arena arena = {.budget = self->op->env->budget};
    sn_manifest_list list;
    spare(self, snapshot->manifest_list);
    sn_status status =
        sn_manifest_list_read(self->reader, self->fresh->metadata, snapshot, &arena, &list, err);
    for (size_t i = 0; status == SN_OK && i < list.count; i++) {
        const sn_manifest_file *manifest = &list.manifests[i];
        bool is_new;
        sn_map_put(&self->seen_manifests, sn_slice_str(manifest->path), &is_new);
        if (!is_new)
            continue;
        spare(self, manifest->path);
        /* What a snapshot of `base` wrote is older than every candidate. */
        if (!sn_metadata_snapshot(self->base, manifest->added_snapshot_id))
            status = spare_entries(self, manifest, err);
    }
    sn_arena_clear(&arena);
    return status;
}

static sn_status spare_later_snapshots(sweep *self, sn_error *err)
{
    const sn_metadata *metadata = self->fresh->metadata;
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        if (!sn_metadata_snapshot(self->base, metadata->snapshots[i].id))
            SN_TRY(spare_snapshot(self, &metadata->snapshots[i], err));
    return SN_OK;
}

static sn_status delete_the_rest(sweep *self, sn_discard_result *out, sn_error *err)
{
    SN_VEC(const char *) paths = {0};
    for (size_t i = 0; i < self->candidates.count; i++)
        if (!self->candidates.entries[i].number)
            SN_VEC_PUSH(&paths, (const char *)self->candidates.entries[i].key.data);
    out->spared_count = (int64_t)(self->candidates.count - paths.count);

    sn_storage *storage = self->fresh->storage;
    bool *removed = sn_calloc(paths.count, sizeof *removed);
    sn_status status = SN_OK;
    if (paths.count)
        status = storage->ops->remove(storage, paths.items, paths.count, removed, err);
    for (size_t i = 0; i < paths.count; i++)
        out->deleted_count += removed[i];
    free(removed);
    SN_VEC_CLEAR(&paths);
    return status;
}

sn_status sn_discard(const sn_op *op, const sn_metadata *base, sn_discard_kind kind,
                     const sn_strings *paths, sn_discard_result *out, sn_error *err)
{
    SN_ASSERT(!op->dry_run);
    *out = (sn_discard_result){0};
    if (paths->count == 0)
        return SN_OK;

    sweep self = {.op = op, .base = base};
    self.candidates.arena.budget = self.seen_manifests.arena.budget = op->env->budget;
    for (size_t i = 0; i < paths->count; i++)
        sn_map_put(&self.candidates, sn_slice_str(paths->items[i]), NULL);

    sn_status status;
    SN_CHECK(sn_catalog_load_table(op->catalog, op->table_id, &self.fresh, err));
    if (base->uuid && !sn_str_equal(base->uuid, self.fresh->metadata->uuid))
        SN_CHECK(sn_fail(err, SN_NOT_FOUND, "another table has taken the name"));
    self.reader = sn_manifest_reader_new(self.fresh->storage, op->env->budget);
    spare_metadata_files(&self);
    if (kind == SN_DISCARD_UNCOMMITTED)
        SN_CHECK(spare_later_snapshots(&self, err));
    status = delete_the_rest(&self, out, err);

done:
    sn_manifest_reader_free(self.reader);
    sn_table_free(self.fresh);
    sn_map_clear(&self.candidates);
    sn_map_clear(&self.seen_manifests);
    return status;
}
