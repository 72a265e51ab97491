#include "iceberg/ledger.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/spill.h"
#include "storage/spelling.h"

#include <pthread.h>

#define BUCKET_COUNT 256
#define MIN_BUCKET_BYTES ((size_t)16 << 10)
#define MAP_BYTES_PER_ENTRY 64

typedef struct facts {
    int64_t size_bytes;
    uint32_t marks;
    uint8_t kind;
    uint8_t spelling;
    uint16_t unused; /* Named, so that no uninitialised padding is written to disk. */
} facts;

typedef struct bucket {
    pthread_mutex_t lock;
    sn_map files; /* From the unified path to facts. */
    sn_text scratch;
    SN_VEC(sn_spill_block) spilled; /* For each file its facts, then its terminated path. */
} bucket;

struct sn_ledger {
    const sn_env *env;
    size_t bucket_bytes;
    pthread_mutex_t spill_lock;
    sn_spill *spill;
    bucket buckets[BUCKET_COUNT];
};

const char *sn_file_kind_name(sn_file_kind kind)
{
    static const char *const names[SN_FILE_KIND_COUNT] = {
        "other", "data", "deletes", "manifest", "manifest_list", "statistics", "table_metadata"};
    return names[kind];
}

sn_ledger *sn_ledger_new(const sn_env *env)
{
    sn_ledger *ledger = SN_NEW(sn_ledger);
    ledger->env = env;
    ledger->bucket_bytes =
        SN_MAX(sn_budget_available(env->budget) / 3 / BUCKET_COUNT, MIN_BUCKET_BYTES);
    pthread_mutex_init(&ledger->spill_lock, NULL);
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        pthread_mutex_init(&ledger->buckets[i].lock, NULL);
        ledger->buckets[i].files.arena.budget = env->budget;
    }
    return ledger;
}

void sn_ledger_free(sn_ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        pthread_mutex_destroy(&ledger->buckets[i].lock);
        sn_map_clear(&ledger->buckets[i].files);
        sn_text_clear(&ledger->buckets[i].scratch);
        SN_VEC_CLEAR(&ledger->buckets[i].spilled);
    }
    pthread_mutex_destroy(&ledger->spill_lock);
    sn_spill_close(ledger->spill);
    free(ledger);
}

static bucket *bucket_of(sn_ledger *ledger, const char *path)
{
    sn_text scratch = {0};
    uint64_t hash = sn_hash(sn_path_loose_name(path, &scratch), 1);
    sn_text_clear(&scratch);
    return &ledger->buckets[hash % BUCKET_COUNT];
}

static void merge(sn_map *files, sn_slice unified, facts added)
{
    sn_map_entry *entry = sn_map_put(files, unified, NULL);
    if (!entry->value) {
        entry->value = SN_ARENA_NEW(&files->arena, facts, 1);
        ((facts *)entry->value)->spelling = added.spelling;
    }
    facts *known = entry->value;
    known->marks |= added.marks;
    known->size_bytes = known->size_bytes ? known->size_bytes : added.size_bytes;
    known->kind = known->kind != SN_FILE_OTHER ? known->kind : added.kind;
}

static sn_status spill_bucket(sn_ledger *ledger, bucket *from, sn_error *err)
{
    pthread_mutex_lock(&ledger->spill_lock);
    sn_status status = ledger->spill ? SN_OK : sn_spill_open(ledger->env, &ledger->spill, err);
    pthread_mutex_unlock(&ledger->spill_lock);
    SN_TRY(status);

    sn_buffer bytes = {.budget = ledger->env->budget};
    for (size_t i = 0; i < from->files.count; i++) {
        const sn_map_entry *entry = &from->files.entries[i];
        SN_CHECK(sn_buffer_append(&bytes, entry->value, sizeof(facts), err));
        SN_CHECK(sn_buffer_append(&bytes, entry->key.data, entry->key.size + 1, err));
    }
    sn_spill_block written = {.size_bytes = bytes.size};
    SN_CHECK(sn_spill_append(ledger->spill, sn_buffer_slice(&bytes), &written.offset, err));
    SN_VEC_PUSH(&from->spilled, written);
    sn_map_clear(&from->files);
done:
    sn_buffer_clear(&bytes);
    return status;
}

sn_status sn_ledger_add(sn_ledger *ledger, sn_ledger_file file, sn_error *err)
{
    bucket *into = bucket_of(ledger, file.path);
    sn_status status = SN_OK;
    pthread_mutex_lock(&into->lock);
    into->scratch.size = 0;
    uint8_t spelling = sn_path_unify(file.path, &into->scratch);
    merge(&into->files, sn_slice_of(into->scratch.data, into->scratch.size),
          (facts){SN_MAX(file.size_bytes, 0), file.marks, (uint8_t)file.kind, spelling, 0});
    if (into->files.arena.size_bytes + into->files.count * MAP_BYTES_PER_ENTRY >
        ledger->bucket_bytes)
        status = spill_bucket(ledger, into, err);
    pthread_mutex_unlock(&into->lock);
    return status;
}

/* Gathers a bucket's spilled parts and then its newest, in the order in which they were added. */
static sn_status reload_bucket(sn_ledger *ledger, const bucket *from, sn_map *out, sn_error *err)
{
    sn_status status = SN_OK;
    sn_buffer bytes = {.budget = ledger->env->budget};
    for (size_t i = 0; i < from->spilled.count; i++) {
        SN_CHECK(sn_spill_load(ledger->spill, from->spilled.items[i], &bytes, err));
        for (size_t at = 0; at < bytes.size;) {
            facts stored;
            memcpy(&stored, bytes.data + at, sizeof stored);
            sn_slice path = sn_slice_str((const char *)bytes.data + at + sizeof stored);
            merge(out, path, stored);
            at += sizeof stored + path.size + 1;
        }
        SN_CHECK(sn_arena_check(&out->arena, 0, 0, err));
    }
    for (size_t i = 0; i < from->files.count; i++)
        merge(out, from->files.entries[i].key, *(const facts *)from->files.entries[i].value);
done:
    sn_buffer_clear(&bytes);
    return status;
}

static sn_status visit_files(const sn_map *files, sn_ledger_fn visit, void *context, sn_error *err)
{
    sn_arena arena = {.budget = files->arena.budget};
    sn_text path = {0};
    sn_ledger_file *list = SN_ARENA_NEW(&arena, sn_ledger_file, files->count);
    for (size_t i = 0; i < files->count; i++) {
        const facts *known = files->entries[i].value;
        path.size = 0;
        sn_path_restore((const char *)files->entries[i].key.data, known->spelling, &path);
        list[i] = (sn_ledger_file){sn_arena_strndup(&arena, path.data, path.size),
                                   known->size_bytes, known->marks, (sn_file_kind)known->kind};
    }
    sn_status status = files->count ? visit(context, list, files->count, err) : SN_OK;
    sn_text_clear(&path);
    sn_arena_clear(&arena);
    return status;
}

sn_status sn_ledger_visit(sn_ledger *ledger, sn_ledger_fn visit, void *context, sn_error *err)
{
    sn_status status = SN_OK;
    sn_map whole = {.arena.budget = ledger->env->budget};
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        const bucket *from = &ledger->buckets[i];
        SN_CHECK(sn_env_poll(ledger->env, err));
        if (from->spilled.count > 0)
            SN_CHECK(reload_bucket(ledger, from, &whole, err));
        SN_CHECK(visit_files(from->spilled.count > 0 ? &whole : &from->files, visit, context, err));
        sn_map_clear(&whole);
    }
done:
    sn_map_clear(&whole);
    return status;
}
