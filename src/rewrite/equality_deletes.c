/*
 * A row is deleted if an equality delete with a higher sequence number has its key, nulls being
 * equal. So each set of key columns needs just one map, from key to its newest delete.
 */
#include "rewrite/equality_deletes.h"

#include "base/map.h"
#include "rewrite/key_spill.h"

#include <pthread.h>

typedef struct memory_join {
    const sn_key_join *join;
    sn_key_table newest;
    pthread_mutex_t lock; /* Over `newest` and `overflowed`, while deletes are added. */
    bool overflowed;
    sn_buffer *scratch; /* One for each thread. */
} memory_join;

static sn_status add_deletes(void *context, size_t file, size_t worker, const sn_key_batch *keys,
                             sn_error *err)
{
    memory_join *self = context;
    sn_buffer *records = &self->scratch[worker];
    int64_t sequence_number = self->join->deletes.items[file].origin.sequence_number;
    records->size = 0;
    for (size_t row = 0; row < keys->row_count; row++)
        SN_TRY(sn_key_record_append(records, keys, row, sequence_number, err));

    pthread_mutex_lock(&self->lock);
    self->overflowed |=
        sn_key_table_peak_bytes(&self->newest) + records->size > self->join->memory_bytes;
    sn_status status = self->overflowed
                           ? sn_fail(err, SN_OVER_BUDGET, "the keys do not fit in memory")
                           : sn_key_table_add(&self->newest, sn_buffer_slice(records), err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static sn_status match_rows(void *context, size_t file, size_t worker, const sn_key_batch *keys,
                            sn_error *err)
{
    const memory_join *self = context;
    const sn_key_file *data = &self->join->data.items[file];
    sn_buffer *scratch = &self->scratch[worker];
    for (size_t row = 0; row < keys->row_count; row++) {
        if (!sn_key_table_may_have(&self->newest, keys->hashes[row]))
            continue;
        size_t offset = scratch->size = 0;
        SN_TRY(sn_key_record_append(scratch, keys, row, 0, err));
        sn_key_record record = sn_key_record_read(sn_buffer_slice(scratch), &offset);
        if (sn_key_table_get(&self->newest, &record) > data->origin.sequence_number)
            SN_TRY(sn_roaring_add(data->deleted, (uint64_t)keys->first_row + row, err));
    }
    return SN_OK;
}

static sn_status join_keys(const sn_key_join *join, sn_error *err)
{
    sn_budget *budget = join->env->budget;
    memory_join self = {.join = join,
                        .newest = {.records.budget = budget, .slots.budget = budget},
                        .scratch = sn_calloc(join->threads, sizeof(sn_buffer))};
    for (size_t i = 0; i < join->threads; i++)
        self.scratch[i].budget = budget;
    pthread_mutex_init(&self.lock, NULL);

    sn_status status = sn_key_scan(join, &join->deletes, add_deletes, &self, err);
    bool spill = status == SN_OVER_BUDGET;
    if (status == SN_OK)
        status = sn_key_scan(join, &join->data, match_rows, &self, err);

    pthread_mutex_destroy(&self.lock);
    sn_key_table_clear(&self.newest);
    for (size_t i = 0; i < join->threads; i++)
        sn_buffer_clear(&self.scratch[i]);
    free(self.scratch);
    return spill ? sn_key_join_spilling(join, err) : status;
}

/* `ids` are the key's field ids. A dropped column still counts, so every schema is searched. */
static sn_status project_key(sn_key_join *join, const sn_task *task, sn_slice ids, sn_error *err)
{
    sn_status status;
    size_t count = ids.size / sizeof(int32_t);
    const sn_field **fields = sn_calloc(count, sizeof(sn_field *));
    if (count == 0)
        SN_CHECK(sn_fail(err, SN_CORRUPT, "it names no key column"));
    for (size_t i = 0; i < count; i++) {
        int32_t id = (int32_t)sn_load_u32(ids.data + i * sizeof id);
        fields[i] = sn_schemas_field(task->schemas, task->schema_count, id);
        if (!fields[i])
            SN_CHECK(sn_fail(err, SN_UNSUPPORTED, "its key column %d is in no schema", id));
    }
    status = sn_projection_init(&join->projection, fields, count, task->properties,
                                join->env->budget, err);
done:
    free(fields);
    return sn_context(err, status, "equality delete file %s",
                      join->deletes.items[0].origin.file->path);
}

static sn_status resolve_key(sn_key_join *join, const sn_task *task, sn_slice ids,
                             sn_roaring *deleted, sn_error *err)
{
    int64_t newest = INT64_MIN;
    for (size_t i = 0; i < join->deletes.count; i++)
        newest = SN_MAX(newest, join->deletes.items[i].origin.sequence_number);
    for (size_t i = 0; i < task->input_count; i++)
        if (task->inputs[i].sequence_number < newest)
            SN_VEC_PUSH(&join->data, (sn_key_file){sn_input_origin(task, i), &deleted[i]});
    SN_TRY(project_key(join, task, ids, err));
    return join_keys(join, err);
}

static int compare_ids(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return SN_COMPARE(left, right);
}

/* The list of files with the same key columns as `file`, in whatever order they are named. */
static sn_key_files *files_like(sn_map *by_key, const sn_data_file *file)
{
    int32_t *ids = sn_calloc(file->equality_id_count, sizeof *ids);
    size_t count = 0;
    for (size_t i = 0; i < file->equality_id_count; i++)
        ids[i] = file->equality_ids[i];
    sn_sort(ids, file->equality_id_count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < file->equality_id_count; i++)
        if (count == 0 || ids[i] != ids[count - 1])
            ids[count++] = ids[i];
    sn_map_entry *entry = sn_map_put(by_key, sn_slice_of(ids, count * sizeof *ids), NULL);
    free(ids);
    if (!entry->value)
        entry->value = SN_ARENA_NEW(&by_key->arena, sn_key_files, 1);
    return entry->value;
}

sn_status sn_equality_deletes_resolve(const sn_env *env, sn_storage *storage, const sn_task *task,
                                      size_t memory_bytes, sn_roaring *deleted, sn_error *err)
{
    int64_t oldest_data = INT64_MAX;
    for (size_t i = 0; i < task->input_count; i++)
        oldest_data = SN_MIN(oldest_data, task->inputs[i].sequence_number);

    sn_map by_key = {0};
    for (size_t i = 0; i < task->delete_count; i++) {
        const sn_task_delete *entry = &task->deletes[i];
        if (entry->file.content != SN_CONTENT_EQUALITY_DELETES ||
            entry->sequence_number <= oldest_data)
            continue;
        sn_key_files *files = files_like(&by_key, &entry->file);
        SN_VEC_PUSH(files, (sn_key_file){.origin = {&entry->file, NULL, entry->sequence_number}});
    }

    sn_status status = SN_OK;
    for (size_t i = 0; i < by_key.count; i++) {
        /* A quarter of the memory is for the readers, and a quarter for the matches. */
        sn_key_join join = {
            .env = env,
            .storage = storage,
            .deletes = *(sn_key_files *)by_key.entries[i].value,
            .threads =
                sn_projection_threads(env, storage, task->inputs[0].file.path, memory_bytes / 4),
            .memory_bytes = memory_bytes / 2,
        };
        if (status == SN_OK)
            status = resolve_key(&join, task, by_key.entries[i].key, deleted, err);
        sn_projection_clear(&join.projection);
        SN_VEC_CLEAR(&join.deletes);
        SN_VEC_CLEAR(&join.data);
    }
    sn_map_clear(&by_key);
    return status;
}
