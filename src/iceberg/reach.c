#include "iceberg/reach.h"

#include "iceberg/manifest_pool.h"
#include "storage/spelling.h"

#include <pthread.h>

typedef struct known_manifest {
    sn_manifest_file file;
    uint32_t wanted_marks;
    uint32_t given_marks;
} known_manifest;

struct sn_reach {
    const sn_env *env;
    sn_ledger *ledger;
    uint32_t dispensable_marks;
    const sn_metadata *base;
    pthread_mutex_t lock; /* Over the maps. */
    sn_map snapshots;     /* These three are from an id to marks. */
    sn_map specs;
    sn_map keys;
    sn_map manifests; /* From the path to a known_manifest. */

    /* The call in progress. */
    const sn_metadata *metadata;
    const uint32_t *marks;
    SN_VEC(size_t) new_snapshots;
    SN_VEC(known_manifest *) new_manifests;
};

sn_reach *sn_reach_new(const sn_env *env, sn_ledger *ledger, uint32_t dispensable_marks)
{
    sn_reach *reach = SN_NEW(sn_reach);
    reach->env = env;
    reach->ledger = ledger;
    reach->dispensable_marks = dispensable_marks;
    reach->snapshots.arena.budget = reach->manifests.arena.budget = env->budget;
    pthread_mutex_init(&reach->lock, NULL);
    return reach;
}

void sn_reach_free(sn_reach *reach)
{
    if (!reach)
        return;
    pthread_mutex_destroy(&reach->lock);
    sn_map_clear(&reach->snapshots);
    sn_map_clear(&reach->specs);
    sn_map_clear(&reach->keys);
    sn_map_clear(&reach->manifests);
    SN_VEC_CLEAR(&reach->new_snapshots);
    SN_VEC_CLEAR(&reach->new_manifests);
    free(reach);
}

void sn_reach_only_after(sn_reach *reach, const sn_metadata *base)
{
    reach->base = base;
}

static bool is_passed_over(const sn_reach *reach, int64_t snapshot_id)
{
    return reach->base && sn_metadata_snapshot(reach->base, snapshot_id);
}

static uint32_t marks_of(const sn_map *map, int64_t id)
{
    const sn_map_entry *entry = sn_map_find(map, sn_slice_of(&id, sizeof id));
    return entry ? (uint32_t)entry->number : 0;
}

static void add_marks(sn_map *map, int64_t id, uint32_t marks)
{
    sn_map_put(map, sn_slice_of(&id, sizeof id), NULL)->number |= marks;
}

uint32_t sn_reach_spec_marks(const sn_reach *reach, int32_t spec_id)
{
    return marks_of(&reach->specs, spec_id);
}

uint32_t sn_reach_key_marks(const sn_reach *reach, int32_t field_id)
{
    return marks_of(&reach->keys, field_id);
}

static sn_status mark(sn_reach *reach, const char *path, int64_t size_bytes, uint32_t marks,
                      sn_file_kind kind, sn_error *err)
{
    return path && marks
               ? sn_ledger_add(reach->ledger, (sn_ledger_file){path, size_bytes, marks, kind}, err)
               : SN_OK;
}

static sn_status excuse_if_dispensable(const sn_reach *reach, sn_status status, uint32_t marks,
                                       const sn_error *err)
{
    if ((status != SN_NOT_FOUND && status != SN_CORRUPT) || (marks & ~reach->dispensable_marks))
        return status;
    sn_log(reach->env, SN_LOG_WARNING, "%s; its files are left for remove-orphans", err->message);
    return SN_OK;
}

static sn_status want_manifests(sn_reach *reach, const sn_manifest_list *list, uint32_t marks,
                                sn_error *err)
{
    sn_arena *arena = &reach->manifests.arena;
    pthread_mutex_lock(&reach->lock);
    for (size_t i = 0; i < list->count; i++) {
        sn_map_entry *entry =
            sn_map_put(&reach->manifests, sn_slice_str(list->manifests[i].path), NULL);
        known_manifest *manifest = entry->value;
        if (!manifest) {
            entry->value = manifest = SN_ARENA_NEW(arena, known_manifest, 1);
            manifest->file = sn_manifest_file_copy(arena, &list->manifests[i]);
        }
        manifest->wanted_marks |= marks;
    }
    sn_status status = sn_arena_check(arena, 0, 0, err);
    pthread_mutex_unlock(&reach->lock);
    return status;
}

static sn_status read_list(void *context, size_t item, sn_manifest_reader *reader, sn_error *err)
{
    sn_reach *reach = context;
    size_t index = reach->new_snapshots.items[item];
    const sn_snapshot *snapshot = &reach->metadata->snapshots[index];
    uint32_t marks = reach->marks[index];
    sn_arena arena = {.budget = reach->env->budget};
    sn_manifest_list list;
    sn_status status;
    SN_CHECK(sn_manifest_list_read(reader, reach->metadata, snapshot, &arena, &list, err));
    SN_CHECK(want_manifests(reach, &list, marks, err));
    status =
        mark(reach, snapshot->manifest_list, list.size_bytes, marks, SN_FILE_MANIFEST_LIST, err);
done:
    sn_arena_clear(&arena);
    return excuse_if_dispensable(reach, status, marks, err);
}

static void note_keys(sn_reach *reach, const sn_data_file *file, uint32_t marks)
{
    pthread_mutex_lock(&reach->lock);
    for (size_t i = 0; i < file->equality_id_count; i++)
        add_marks(&reach->keys, file->equality_ids[i], marks);
    pthread_mutex_unlock(&reach->lock);
}

/* A DELETED entry proves nothing either way: another snapshot may hold the file, or none. */
static sn_status mark_entries(sn_reach *reach, const known_manifest *manifest,
                              sn_manifest_reader *reader, sn_error *err)
{
    SN_TRY(
        sn_manifest_reader_open(reader, reach->metadata, &manifest->file, SN_METRICS_SKIPPED, err));
    for (;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            return SN_OK;
        if (entry->status == SN_ENTRY_DELETED)
            continue;
        const sn_data_file *file = &entry->file;
        if (file->equality_id_count > 0)
            note_keys(reach, file, manifest->wanted_marks);
        SN_TRY(mark(reach, file->path, file->size_bytes, manifest->wanted_marks,
                    file->content == SN_CONTENT_DATA ? SN_FILE_DATA : SN_FILE_DELETES, err));
    }
}

static sn_status read_manifest(void *context, size_t item, sn_manifest_reader *reader,
                               sn_error *err)
{
    sn_reach *reach = context;
    const known_manifest *manifest = reach->new_manifests.items[item];
    uint32_t marks = manifest->wanted_marks;
    sn_status status = SN_OK;
    if (!is_passed_over(reach, manifest->file.added_snapshot_id))
        SN_CHECK(mark_entries(reach, manifest, reader, err));
    status =
        mark(reach, manifest->file.path, manifest->file.size_bytes, marks, SN_FILE_MANIFEST, err);
done:
    return excuse_if_dispensable(reach, status, marks, err);
}

/* Statistics take the marks of their snapshot, or `stray_marks` if that is gone. */
static sn_status mark_statistics(sn_reach *reach, const sn_metadata *metadata,
                                 const uint32_t *marks, uint32_t stray_marks, sn_error *err)
{
    size_t table_count = metadata->statistics_count;
    for (size_t i = 0; i < table_count + metadata->partition_statistics_count; i++) {
        const sn_statistics_file *file = i < table_count
                                             ? &metadata->statistics[i]
                                             : &metadata->partition_statistics[i - table_count];
        const sn_snapshot *snapshot = sn_metadata_snapshot(metadata, file->snapshot_id);
        uint32_t own_marks = snapshot && marks ? marks[snapshot - metadata->snapshots] : 0;
        SN_TRY(mark(reach, file->path, file->size_bytes, snapshot ? own_marks : stray_marks,
                    SN_FILE_STATISTICS, err));
    }
    return SN_OK;
}

sn_status sn_reach_snapshots(sn_reach *reach, const sn_metadata *metadata, sn_storage *storage,
                             const uint32_t *marks, sn_error *err)
{
    reach->metadata = metadata;
    reach->marks = marks;
    reach->new_snapshots.count = reach->new_manifests.count = 0;
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        int64_t id = metadata->snapshots[i].id;
        if ((marks[i] & ~marks_of(&reach->snapshots, id)) && !is_passed_over(reach, id))
            SN_VEC_PUSH(&reach->new_snapshots, i);
    }
    SN_TRY(sn_manifest_pool_run(reach->env, metadata, storage, reach->new_snapshots.count,
                                read_list, reach, err));

    for (size_t i = 0; i < reach->manifests.count; i++) {
        known_manifest *manifest = reach->manifests.entries[i].value;
        add_marks(&reach->specs, manifest->file.spec_id, manifest->wanted_marks);
        if (manifest->wanted_marks != manifest->given_marks)
            SN_VEC_PUSH(&reach->new_manifests, manifest);
    }
    SN_TRY(sn_manifest_pool_run(reach->env, metadata, storage, reach->new_manifests.count,
                                read_manifest, reach, err));

    for (size_t i = 0; i < reach->new_manifests.count; i++)
        reach->new_manifests.items[i]->given_marks = reach->new_manifests.items[i]->wanted_marks;
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        add_marks(&reach->snapshots, metadata->snapshots[i].id, marks[i]);
    return mark_statistics(reach, metadata, marks, 0, err);
}

sn_status sn_reach_metadata_files(sn_reach *reach, const sn_metadata *metadata, uint32_t marks,
                                  sn_error *err)
{
    SN_TRY(mark(reach, metadata->file_location, 0, marks, SN_FILE_TABLE_METADATA, err));
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        SN_TRY(mark(reach, metadata->previous_files[i], 0, marks, SN_FILE_TABLE_METADATA, err));
    SN_TRY(mark_statistics(reach, metadata, NULL, marks, err));

    char *prefix = sn_path_prefix(metadata->location);
    char *hint = sn_strf("%smetadata/version-hint.text", prefix);
    sn_status status = mark(reach, hint, 0, marks, SN_FILE_TABLE_METADATA, err);
    free(hint);
    free(prefix);
    return status;
}
