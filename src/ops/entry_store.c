#include "ops/entry_store.h"

#include "base/units.h"
#include "iceberg/manifest_pool.h"

#include <pthread.h>

/* The page cache serves a spill file nearly as fast, so more memory would gain little. */
#define MAX_HELD_BYTES ((size_t)(192 * SN_MIB))
#define CHUNK_BYTES ((size_t)SN_MIB)

typedef struct filling {
    sn_entry_store *store;
    const sn_env *env;
    const sn_metadata *metadata;
    const sn_live_files *files;
    const sn_manifest_plan *plan;
    sn_manifest_writer **forms; /* For each input: its run's writer, which only encodes. */
    pthread_mutex_t lock;       /* Guards `room_bytes`, and the opening of the spill file. */
    size_t room_bytes;
} filling;

/* One manifest being read. The records of the entries from `pending` to `next` are in `chunk`. */
typedef struct intake {
    filling *filling;
    size_t input;
    sn_buffer chunk;
    sn_stored_entry *pending;
    sn_stored_entry *next;
} intake;

static sn_status find_room(filling *self, size_t size_bytes, bool *in_memory, sn_error *err)
{
    sn_status status = SN_OK;
    pthread_mutex_lock(&self->lock);
    *in_memory = size_bytes <= self->room_bytes;
    if (*in_memory)
        self->room_bytes -= size_bytes;
    else if (!self->store->spill)
        status = sn_spill_open(self->env, &self->store->spill, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static sn_status store_chunk(intake *self, sn_error *err)
{
    sn_entry_store *store = self->filling->store;
    sn_slice chunk = sn_buffer_slice(&self->chunk);
    const uint8_t *held = NULL;
    int64_t offset = 0;
    bool in_memory;
    SN_TRY(find_room(self->filling, chunk.size, &in_memory, err));
    if (in_memory)
        held = sn_arena_copy(&store->arenas[self->input], chunk).data;
    else
        SN_TRY(sn_spill_append(store->spill, chunk, &offset, err));
    for (; self->pending < self->next; self->pending++) {
        self->pending->held = held;
        self->pending->offset += offset;
    }
    self->chunk.size = 0;
    return SN_OK;
}

static sn_status take_entry(void *context, const sn_live_file *file, const sn_manifest_entry *entry,
                            sn_error *err)
{
    intake *self = context;
    size_t start = self->chunk.size;
    SN_TRY(sn_manifest_writer_encode_kept(self->filling->forms[self->input], entry, &self->chunk,
                                          err));
    *self->next++ = (sn_stored_entry){
        .file = file,
        .offset = (int64_t)start,
        .size_bytes = (uint32_t)(self->chunk.size - start),
        .rank = self->filling->plan->ranks[file->partition->index],
        .input = (uint32_t)self->input,
    };
    return self->chunk.size < CHUNK_BYTES ? SN_OK : store_chunk(self, err);
}

static sn_status read_input(void *context, size_t input, sn_manifest_reader *reader, sn_error *err)
{
    filling *from = context;
    sn_stored_entry *first = &from->store->entries[from->store->starts[input]];
    intake self = {from, input, {.budget = from->env->budget}, first, first};
    sn_status status = sn_live_files_reread(from->files, from->plan->inputs.items[input],
                                            from->metadata, reader, take_entry, &self, err);
    if (status == SN_OK && self.chunk.size)
        status = store_chunk(&self, err);
    sn_buffer_clear(&self.chunk);
    return status;
}

static int compare_entries(const void *a, const void *b)
{
    const sn_stored_entry *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    if (left->file->sequence_number != right->file->sequence_number)
        return left->file->sequence_number < right->file->sequence_number ? -1 : 1;
    if (left->input != right->input)
        return left->input < right->input ? -1 : 1;
    return SN_COMPARE(left->file, right->file);
}

static sn_status make_places(sn_entry_store *store, const sn_env *env, const sn_live_files *files,
                             const sn_manifest_plan *plan, sn_error *err)
{
    size_t count = plan->inputs.count;
    *store = (sn_entry_store){
        .starts = sn_calloc(count + 1, sizeof(size_t)),
        .memory.budget = env->budget,
        .arenas = sn_calloc(count, sizeof(sn_arena)),
        .arena_count = count,
    };
    for (size_t i = 0; i < count; i++) {
        store->starts[i + 1] =
            store->starts[i] + files->manifests[plan->inputs.items[i]]->file_count;
        store->arenas[i].budget = env->budget;
    }
    SN_TRY(sn_buffer_resize(&store->memory, store->starts[count], sizeof(sn_stored_entry), err));
    store->entries = (sn_stored_entry *)store->memory.data;
    return SN_OK;
}

sn_status sn_entry_store_fill(sn_entry_store *store, const sn_env *env, const sn_table *table,
                              const sn_live_files *files, const sn_manifest_plan *plan,
                              sn_error *err)
{
    SN_TRY(make_places(store, env, files, plan, err));
    filling self = {
        .store = store,
        .env = env,
        .metadata = table->metadata,
        .files = files,
        .plan = plan,
        .forms = (sn_manifest_writer **)sn_calloc(plan->inputs.count, sizeof(sn_manifest_writer *)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .room_bytes = SN_MIN(sn_budget_available(env->budget) / 4, MAX_HELD_BYTES),
    };
    sn_status status;
    for (size_t i = 0; i < plan->runs.count; i++) {
        sn_manifest_run run = plan->runs.items[i];
        const sn_manifest_file *listed = &files->list.manifests[plan->inputs.items[run.begin]];
        SN_CHECK(sn_manifest_writer_new(table->metadata, listed->spec_id, listed->content,
                                        SN_NO_SNAPSHOT, env->budget, &self.forms[run.begin], err));
        for (size_t input = run.begin + 1; input < run.end; input++)
            self.forms[input] = self.forms[run.begin];
    }
    SN_CHECK(sn_manifest_pool_run(env, table->metadata, table->storage, plan->inputs.count,
                                  read_input, &self, err));
    for (size_t i = 0; i < plan->runs.count; i++) {
        size_t begin = store->starts[plan->runs.items[i].begin];
        sn_sort(store->entries + begin, store->starts[plan->runs.items[i].end] - begin,
                sizeof(sn_stored_entry), compare_entries);
    }
done:
    for (size_t i = 0; i < plan->runs.count; i++)
        sn_manifest_writer_free(self.forms[plan->runs.items[i].begin]);
    free((void *)self.forms);
    return status;
}

sn_status sn_entry_store_write(const sn_entry_store *store, const sn_stored_entry *entry,
                               sn_manifest_writer *writer, sn_buffer *scratch, sn_error *err)
{
    if (!entry->held) {
        SN_TRY(sn_buffer_resize(scratch, entry->size_bytes, 1, err));
        SN_TRY(sn_spill_read(store->spill, entry->offset, entry->size_bytes, scratch->data, err));
    }
    sn_slice record =
        sn_slice_of(entry->held ? entry->held + entry->offset : scratch->data, entry->size_bytes);
    sn_data_file file = sn_live_file_describe(entry->file);
    return sn_manifest_writer_keep_encoded(writer, record, &file, entry->file->sequence_number,
                                           err);
}

void sn_entry_store_clear(sn_entry_store *store)
{
    for (size_t i = 0; i < store->arena_count; i++)
        sn_arena_clear(&store->arenas[i]);
    free(store->arenas);
    free(store->starts);
    sn_buffer_clear(&store->memory);
    sn_spill_close(store->spill);
    *store = (sn_entry_store){0};
}
