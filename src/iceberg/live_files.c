#include "iceberg/live_files.h"

#include "base/hash.h"
#include "iceberg/manifest_pool.h"

#include <inttypes.h>
#include <pthread.h>

typedef struct cached_manifest {
    sn_live_manifest live;
    sn_arena arena;
    size_t owner_count;
    bool is_read;
} cached_manifest;

struct sn_live_cache {
    const sn_env *env;
    sn_map manifests;     /* Identity to cached_manifest; NULL once it has no owner. */
    pthread_mutex_t lock; /* Guards the rest, which loading threads add to. */
    sn_map partitions;
    int32_t key_fields[SN_MAX_KEY_RANGES];
    size_t key_field_count;
};

typedef struct loaded_files {
    sn_live_files files;
    sn_live_cache *cache;
    sn_arena arena;
    size_t owner_count;
    const sn_live_file **slots; /* Every file, open-addressed by its hash. */
    size_t slot_mask;
} loaded_files;

typedef struct load {
    loaded_files *into;
    const sn_metadata *metadata;
    SN_VEC(size_t) unread; /* Places in the list. */
} load;

/* The state of one manifest's reading. */
typedef struct manifest_load {
    sn_live_cache *cache;
    const sn_metadata *metadata;
    cached_manifest *manifest;
    const sn_live_partition *partition; /* The last entry's. */
    SN_VEC(sn_live_file) files;
} manifest_load;

sn_live_cache *sn_live_cache_new(const sn_env *env)
{
    sn_live_cache *cache = SN_NEW(sn_live_cache);
    cache->env = env;
    cache->manifests.arena.budget = env->budget;
    cache->partitions.arena.budget = env->budget;
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void sn_live_cache_free(sn_live_cache *cache)
{
    if (!cache)
        return;
    sn_map_clear(&cache->manifests);
    sn_map_clear(&cache->partitions);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

const sn_live_partition *
sn_live_cache_partition(sn_live_cache *cache, const sn_partition_spec *spec, const sn_value *tuple)
{
    sn_text key = {0};
    sn_partition_key(spec->id, tuple, spec->field_count, &key);

    pthread_mutex_lock(&cache->lock);
    sn_map_entry *entry = sn_map_put(&cache->partitions, sn_slice_of(key.data, key.size), NULL);
    if (!entry->value) {
        sn_arena *arena = &cache->partitions.arena;
        sn_live_partition *added = SN_ARENA_NEW(arena, sn_live_partition, 1);
        *added = (sn_live_partition){
            .index = cache->partitions.count - 1,
            .spec_id = spec->id,
            .unpartitioned = sn_partition_spec_is_unpartitioned(spec),
            .tuple = sn_partition_copy(arena, tuple, spec->field_count),
            .tuple_count = spec->field_count,
        };
        entry->value = added;
    }
    const sn_live_partition *partition = entry->value;
    pthread_mutex_unlock(&cache->lock);

    sn_text_clear(&key);
    return partition;
}

int sn_live_partition_compare(const sn_live_partition *a, const sn_live_partition *b)
{
    if (a->spec_id != b->spec_id)
        return a->spec_id < b->spec_id ? -1 : 1;
    for (size_t i = 0; i < a->tuple_count; i++) {
        int order = sn_value_compare(&a->tuple[i], &b->tuple[i]);
        if (order)
            return order;
    }
    return SN_COMPARE(a->index, b->index);
}

static uint32_t hash_file(const char *path, sn_optional content_offset)
{
    return (uint32_t)sn_hash(sn_slice_str(path), (uint64_t)content_offset.value);
}

static sn_optional offset_of(const sn_live_file *file)
{
    return file->delete ? file->delete->content_offset : (sn_optional){0};
}

static bool is_in_partition(const sn_data_file *file, const sn_live_partition *partition)
{
    for (size_t i = 0; i < partition->tuple_count; i++)
        if (file->partition[i].kind != partition->tuple[i].kind ||
            sn_value_compare(&file->partition[i], &partition->tuple[i]) != 0)
            return false;
    return true;
}

/* Of `ids`, keeps those whose ranges the cache tracks, and tracks more while there is room. */
static size_t track_key_fields(sn_live_cache *cache, const int32_t *ids, size_t count, int32_t *out)
{
    size_t kept = 0;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < count && kept < SN_MAX_KEY_RANGES; i++) {
        size_t at = 0;
        while (at < cache->key_field_count && cache->key_fields[at] != ids[i])
            at++;
        if (at == SN_MAX_KEY_RANGES)
            continue;
        if (at == cache->key_field_count)
            cache->key_fields[cache->key_field_count++] = ids[i];
        out[kept++] = ids[i];
    }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

static void keep_key_ranges(manifest_load *self, const sn_data_file *from, const int32_t *ids,
                            size_t count, sn_live_file *file)
{
    if (count == 0)
        return;
    sn_key_range *ranges = SN_ARENA_NEW(&self->manifest->arena, sn_key_range, count);
    for (size_t i = 0; i < count; i++) {
        const sn_field *field = sn_metadata_field(self->metadata, ids[i]);
        ranges[i] = field ? sn_key_range_of(field, from) : sn_key_range_all(ids[i]);
    }
    file->key_ranges = ranges;
    file->key_range_count = (uint8_t)count;
}

static sn_status keep_delete(manifest_load *self, const sn_data_file *from, sn_live_file *file,
                             sn_error *err)
{
    sn_arena *arena = &self->manifest->arena;
    sn_live_delete *details = SN_ARENA_NEW(arena, sn_live_delete, 1);
    file->delete = details;

    if (from->content == SN_CONTENT_EQUALITY_DELETES) {
        int32_t *ids = SN_ARENA_NEW(arena, int32_t, from->equality_id_count);
        for (size_t i = 0; i < from->equality_id_count; i++)
            ids[i] = from->equality_ids[i];
        details->equality_ids = ids;
        details->equality_id_count = from->equality_id_count;
        int32_t tracked[SN_MAX_KEY_RANGES];
        size_t count = track_key_fields(self->cache, ids, from->equality_id_count, tracked);
        keep_key_ranges(self, from, tracked, count, file);
        return SN_OK;
    }
    sn_slice target = sn_data_file_delete_target(from);
    details->target = target.data ? sn_arena_strndup(arena, target.data, target.size) : NULL;
    if (!sn_data_file_is_deletion_vector(from))
        return SN_OK;
    if (!details->target || !from->content_offset.present || !from->content_size_bytes.present)
        return sn_fail(err, SN_CORRUPT, "a deletion vector in %s has no data file, offset or size",
                       from->path);
    details->content_offset = from->content_offset;
    details->content_size_bytes = from->content_size_bytes;
    return SN_OK;
}

/* The reader has checked that the entry fits its spec and its manifest. */
static sn_status keep_entry(manifest_load *self, const sn_manifest_entry *entry, sn_error *err)
{
    const sn_data_file *from = &entry->file;
    const sn_partition_spec *spec = sn_metadata_spec(self->metadata, from->spec_id);
    SN_TRY(
        sn_arena_check(&self->manifest->arena, self->files.count + 1, sizeof(sn_live_file), err));
    if (!self->partition || !is_in_partition(from, self->partition))
        self->partition = sn_live_cache_partition(self->cache, spec, from->partition);

    sn_live_file file = {
        .path = sn_arena_strdup(&self->manifest->arena, from->path),
        .partition = self->partition,
        .manifest = &self->manifest->live,
        .size_bytes = from->size_bytes,
        .record_count = from->record_count,
        .sequence_number = entry->sequence_number,
        .first_row_id = from->first_row_id,
        .sort_order_id = (int32_t)from->sort_order_id.value,
        .content = (uint8_t)from->content,
        .format = (uint8_t)from->format,
        .encrypted = from->key_metadata.data != NULL,
    };
    if (from->content == SN_CONTENT_DATA)
        keep_key_ranges(self, from, self->cache->key_fields, self->cache->key_field_count, &file);
    else
        SN_TRY(keep_delete(self, from, &file, err));
    file.hash = hash_file(file.path, offset_of(&file));
    SN_VEC_PUSH(&self->files, file);
    return SN_OK;
}

static cached_manifest *cached_at(const loaded_files *loaded, size_t index)
{
    return (cached_manifest *)loaded->files.manifests[index];
}

static sn_status read_manifest(void *context, size_t item, sn_manifest_reader *reader,
                               sn_error *err)
{
    const load *from = context;
    size_t index = from->unread.items[item];
    const sn_manifest_file *listed = &from->into->files.list.manifests[index];
    cached_manifest *manifest = cached_at(from->into, index);
    manifest_load self = {from->into->cache, from->metadata, manifest, NULL, {0}};

    bool needs_metrics = listed->content == SN_MANIFEST_DELETES || self.cache->key_field_count;
    sn_status status =
        sn_manifest_reader_open(reader, from->metadata, listed,
                                needs_metrics ? SN_METRICS_DECODED : SN_METRICS_SKIPPED, err);
    while (status == SN_OK) {
        const sn_manifest_entry *entry;
        SN_CHECK(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            break;
        if (entry->status != SN_ENTRY_DELETED)
            status =
                sn_context(err, keep_entry(&self, entry, err), "reading manifest %s", listed->path);
    }
    manifest->live.files = SN_ARENA_NEW(&manifest->arena, sn_live_file, self.files.count);
    for (size_t i = 0; i < self.files.count; i++)
        manifest->live.files[i] = self.files.items[i];
    manifest->live.file_count = self.files.count;
    manifest->is_read = status == SN_OK;

done:
    SN_VEC_CLEAR(&self.files);
    return status;
}

static cached_manifest *acquire_manifest(sn_live_cache *cache, const sn_manifest_file *listed)
{
    char *identity = sn_strf("%" PRId64 " %" PRId64 " %d %s", listed->sequence_number,
                             listed->first_row_id.present ? listed->first_row_id.value : -1,
                             listed->spec_id, listed->path);
    sn_map_entry *entry = sn_map_put(&cache->manifests, sn_slice_str(identity), NULL);
    free(identity);
    if (!entry->value) {
        cached_manifest *added = SN_NEW(cached_manifest);
        added->arena.budget = cache->env->budget;
        added->live.identity = (const char *)entry->key.data;
        entry->value = added;
    }
    cached_manifest *manifest = entry->value;
    manifest->owner_count++;
    return manifest;
}

static void release_manifest(sn_live_cache *cache, cached_manifest *manifest)
{
    if (--manifest->owner_count > 0)
        return;
    sn_map_find(&cache->manifests, sn_slice_str(manifest->live.identity))->value = NULL;
    sn_arena_clear(&manifest->arena);
    free(manifest);
}

static sn_status read_manifests(loaded_files *loaded, const sn_metadata *metadata,
                                sn_storage *storage, sn_manifest_content content, sn_error *err)
{
    load self = {.into = loaded, .metadata = metadata};
    sn_status status = SN_OK;
    for (size_t i = 0; i < loaded->files.list.count; i++) {
        const sn_manifest_file *listed = &loaded->files.list.manifests[i];
        if (listed->content != content)
            continue;
        cached_manifest *manifest = acquire_manifest(loaded->cache, listed);
        loaded->files.manifests[i] = &manifest->live;
        if (!manifest->is_read && manifest->owner_count == 1)
            SN_VEC_PUSH(&self.unread, i);
    }
    status = sn_manifest_pool_run(loaded->cache->env, metadata, storage, self.unread.count,
                                  read_manifest, &self, err);
    SN_VEC_CLEAR(&self.unread);
    return status;
}

static sn_status gather_files(loaded_files *loaded, sn_error *err)
{
    sn_live_files *files = &loaded->files;
    size_t counts[2] = {0}, slot_count = 1;
    for (size_t i = 0; i < files->list.count; i++)
        counts[files->list.manifests[i].content] += files->manifests[i]->file_count;
    while (slot_count <= 2 * (counts[0] + counts[1]))
        slot_count *= 2;
    SN_TRY(sn_arena_check(&loaded->arena, slot_count + slot_count / 2, sizeof(void *), err));

    sn_live_file_list *lists[] = {
        [SN_MANIFEST_DATA] = &files->data, [SN_MANIFEST_DELETES] = &files->deletes};
    for (size_t i = 0; i < SN_COUNT_OF(lists); i++)
        lists[i]->items = SN_ARENA_NEW(&loaded->arena, const sn_live_file *, counts[i]);
    loaded->slots = SN_ARENA_NEW(&loaded->arena, const sn_live_file *, slot_count);
    loaded->slot_mask = slot_count - 1;

    for (size_t i = files->list.count; i-- > 0;) {
        sn_live_file_list *list = lists[files->list.manifests[i].content];
        for (size_t j = 0; j < files->manifests[i]->file_count; j++) {
            const sn_live_file *file = &files->manifests[i]->files[j];
            size_t at = file->hash;
            while (loaded->slots[at & loaded->slot_mask])
                at++;
            loaded->slots[at & loaded->slot_mask] = file;
            list->items[list->count++] = file;
        }
    }
    return SN_OK;
}

static sn_status read_list(loaded_files *loaded, const sn_metadata *metadata, sn_storage *storage,
                           const sn_snapshot *snapshot, sn_error *err)
{
    sn_manifest_list list;
    sn_manifest_reader *reader = sn_manifest_reader_new(storage, loaded->arena.budget);
    sn_status status =
        sn_manifest_list_read(reader, metadata, snapshot, &loaded->arena, &list, err);
    sn_manifest_reader_free(reader);
    SN_TRY(status);

    loaded->files.snapshot_id = snapshot->id;
    loaded->files.sequence_number = snapshot->sequence_number;
    loaded->files.list = list;
    loaded->files.manifests = SN_ARENA_NEW(&loaded->arena, const sn_live_manifest *, list.count);
    return SN_OK;
}

sn_status sn_live_files_load(sn_live_cache *cache, const sn_metadata *metadata, sn_storage *storage,
                             const sn_snapshot *snapshot, sn_live_files **out, sn_error *err)
{
    loaded_files *loaded = SN_NEW(loaded_files);
    loaded->files.snapshot_id = SN_NO_SNAPSHOT;
    loaded->cache = cache;
    loaded->arena.budget = cache->env->budget;
    loaded->owner_count = 1;

    sn_status status = SN_OK;
    if (snapshot)
        SN_CHECK(read_list(loaded, metadata, storage, snapshot, err));
    /* Deletes come first, because they say which columns of data files need ranges. */
    SN_CHECK(read_manifests(loaded, metadata, storage, SN_MANIFEST_DELETES, err));
    SN_CHECK(read_manifests(loaded, metadata, storage, SN_MANIFEST_DATA, err));
    SN_CHECK(gather_files(loaded, err));
    loaded->files.partition_count = cache->partitions.count;

done:
    *out = status == SN_OK ? &loaded->files : NULL;
    if (status != SN_OK)
        sn_live_files_free(&loaded->files);
    return status;
}

sn_status sn_live_files_reread(const sn_live_files *files, size_t index,
                               const sn_metadata *metadata, sn_manifest_reader *reader,
                               sn_live_entry_fn visit, void *context, sn_error *err)
{
    const sn_manifest_file *listed = &files->list.manifests[index];
    const sn_live_manifest *manifest = files->manifests[index];
    SN_TRY(sn_manifest_reader_open(reader, metadata, listed, SN_METRICS_PACKED, err));
    for (size_t at = 0;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry && at == manifest->file_count)
            return SN_OK;
        if (entry && entry->status == SN_ENTRY_DELETED)
            continue;
        if (!entry || at == manifest->file_count ||
            strcmp(entry->file.path, manifest->files[at].path) != 0)
            return sn_fail(err, SN_CORRUPT, "manifest %s changed between two readings",
                           listed->path);
        SN_TRY(visit(context, &manifest->files[at++], entry, err));
    }
}

sn_live_files *sn_live_files_share(sn_live_files *files)
{
    ((loaded_files *)files)->owner_count++;
    return files;
}

void sn_live_files_free(sn_live_files *files)
{
    loaded_files *loaded = (loaded_files *)files;
    if (!loaded || --loaded->owner_count > 0)
        return;
    for (size_t i = 0; i < files->list.count; i++)
        if (files->manifests[i])
            release_manifest(loaded->cache, cached_at(loaded, i));
    sn_arena_clear(&loaded->arena);
    free(loaded);
}

/* Goes on from slot `*at`, which starts as the hash. */
static const sn_live_file *next_match(const sn_live_files *files, const char *path,
                                      sn_optional offset, uint32_t hash, size_t *at)
{
    const loaded_files *loaded = (const loaded_files *)files;
    const sn_live_file *file;
    while ((file = loaded->slots[(*at)++ & loaded->slot_mask]))
        if (file->hash == hash && offset_of(file).value == offset.value &&
            (file->path == path || strcmp(file->path, path) == 0))
            break;
    return file;
}

size_t sn_live_files_find(const sn_live_files *files, const char *path, sn_optional content_offset,
                          const sn_live_file **out)
{
    uint32_t hash = hash_file(path, content_offset);
    size_t at = hash, count = 0;
    const sn_live_file *file = next_match(files, path, content_offset, hash, &at);
    if (out)
        *out = file;
    for (; file; count++)
        file = next_match(files, path, content_offset, hash, &at);
    return count;
}

const sn_live_file *sn_live_files_same(const sn_live_files *files, const sn_live_file *file)
{
    size_t at = file->hash;
    const sn_live_file *found;
    while ((found = next_match(files, file->path, offset_of(file), file->hash, &at)))
        if (found->sequence_number == file->sequence_number && found->content == file->content &&
            found->partition == file->partition && found->record_count == file->record_count)
            break;
    return found;
}

int64_t sn_live_file_content_bytes(const sn_live_file *file)
{
    return sn_live_file_is_vector(file) ? file->delete->content_size_bytes.value : file->size_bytes;
}

sn_data_file sn_live_file_describe(const sn_live_file *file)
{
    sn_data_file described = {
        .content = (sn_file_content)file->content,
        .format = (sn_file_format)file->format,
        .path = file->path,
        .spec_id = file->partition->spec_id,
        .partition = file->partition->tuple,
        .partition_count = file->partition->tuple_count,
        .record_count = file->record_count,
        .size_bytes = file->size_bytes,
        .metrics_skipped = true,
        .first_row_id = file->first_row_id,
    };
    if (file->delete) {
        described.equality_ids = file->delete->equality_ids;
        described.equality_id_count = file->delete->equality_id_count;
        described.referenced_data_file = file->delete->target;
        described.content_offset = file->delete->content_offset;
        described.content_size_bytes = file->delete->content_size_bytes;
    }
    return described;
}
