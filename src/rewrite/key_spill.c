/*
 * A partitioned hash join. Both sides' keys are spilt into buckets by hash, and each bucket is then
 * joined in memory. The side with fewer rows goes first and fills a Bloom filter, which keeps most
 * of the other side's unmatched keys off the disk.
 */
#include "rewrite/key_spill.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/spill.h"
#include "base/units.h"

#include <pthread.h>

#define BUCKET_COUNT 256
#define MAX_BLOCK_BYTES ((size_t)1 << 20)
#define FILTER_KEYS_PER_WORD 4
#define PREFETCH_ROWS 16

enum {
    DELETES,
    DATA,
    SIDE_COUNT
};

typedef struct bucket {
    pthread_mutex_t lock;
    sn_buffer filling;
    SN_VEC(sn_spill_block) blocks[SIDE_COUNT];
} bucket;

typedef struct spilling_join {
    const sn_key_join *join;
    sn_spill *spill;
    size_t block_bytes;
    size_t threads; /* For joining buckets. */
    int side;       /* The one being spilt. */
    bool filter_is_complete;
    sn_buffer filter;
    int64_t *first_rows;  /* A data row's number is its position plus its file's entry here. */
    pthread_mutex_t lock; /* Over the data files' sets. */
    bucket buckets[BUCKET_COUNT];
} spilling_join;

/* Mixed again, so that neither buckets nor the filter correlate with a key table's slots. */
static uint64_t spread(uint64_t hash)
{
    return sn_hash_mix(~hash);
}

static _Atomic uint64_t *filter_word(const spilling_join *self, uint64_t hash)
{
    uint64_t word_count = self->filter.size / sizeof(uint64_t);
    return (_Atomic uint64_t *)self->filter.data + ((spread(hash) >> 32) * word_count >> 32);
}

/* Adds the key while the filter is being filled; afterwards, tests it. */
static bool passes_filter(spilling_join *self, uint64_t hash)
{
    uint64_t bits = spread(hash), mask = 0;
    for (int shift = 8; shift < 32; shift += 6)
        mask |= UINT64_C(1) << ((bits >> shift) & 63);
    _Atomic uint64_t *word = filter_word(self, hash);
    if (self->filter_is_complete)
        return (atomic_load_explicit(word, memory_order_relaxed) & mask) == mask;
    atomic_fetch_or_explicit(word, mask, memory_order_relaxed);
    return true;
}

static sn_status flush_bucket(spilling_join *self, bucket *into, sn_error *err)
{
    sn_spill_block written = {.size_bytes = into->filling.size};
    if (written.size_bytes == 0)
        return SN_OK;
    SN_TRY(sn_spill_append(self->spill, sn_buffer_slice(&into->filling), &written.offset, err));
    SN_VEC_PUSH(&into->blocks[self->side], written);
    into->filling.size = 0;
    return SN_OK;
}

static sn_status spill_keys(void *context, size_t file, size_t worker, const sn_key_batch *keys,
                            sn_error *err)
{
    (void)worker;
    spilling_join *self = context;
    sn_status status = SN_OK;
    for (size_t row = 0; row < keys->row_count && status == SN_OK; row++) {
        /* The filter is larger than the processor's cache. */
        if (row + PREFETCH_ROWS < keys->row_count)
            __builtin_prefetch((const void *)filter_word(self, keys->hashes[row + PREFETCH_ROWS]));
        if (!passes_filter(self, keys->hashes[row]))
            continue;
        int64_t number = self->side == DELETES
                             ? self->join->deletes.items[file].origin.sequence_number
                             : self->first_rows[file] + keys->first_row + (int64_t)row;
        bucket *into = &self->buckets[spread(keys->hashes[row]) % BUCKET_COUNT];
        pthread_mutex_lock(&into->lock);
        status = sn_key_record_append(&into->filling, keys, row, number, err);
        if (status == SN_OK && into->filling.size >= self->block_bytes)
            status = flush_bucket(self, into, err);
        pthread_mutex_unlock(&into->lock);
    }
    return status;
}

static sn_status spill_side(spilling_join *self, int side, sn_error *err)
{
    const sn_key_join *join = self->join;
    self->side = side;
    SN_TRY(
        sn_key_scan(join, side == DELETES ? &join->deletes : &join->data, spill_keys, self, err));
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        SN_TRY(flush_bucket(self, &self->buckets[i], err));
        sn_buffer_clear(&self->buckets[i].filling);
    }
    self->filter_is_complete = true;
    return SN_OK;
}

static sn_status load_block(spilling_join *self, sn_spill_block from, sn_buffer *out, sn_error *err)
{
    SN_TRY(sn_env_poll(self->join->env, err));
    return sn_spill_load(self->spill, from, out, err);
}

static size_t file_of_row(const spilling_join *self, int64_t row)
{
    size_t low = 0, high = self->join->data.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(self->first_rows[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

static sn_status match_block(spilling_join *self, const sn_key_table *newest, sn_slice records,
                             sn_error *err)
{
    sn_status status = SN_OK;
    for (size_t offset = 0; offset < records.size && status == SN_OK;) {
        sn_key_record row = sn_key_record_read(records, &offset);
        int64_t sequence_number = sn_key_table_get(newest, &row);
        if (sequence_number == INT64_MIN)
            continue;
        size_t file = file_of_row(self, row.number);
        const sn_key_file *data = &self->join->data.items[file];
        if (sequence_number <= data->origin.sequence_number)
            continue;
        pthread_mutex_lock(&self->lock);
        status =
            sn_roaring_add(data->deleted, (uint64_t)(row.number - self->first_rows[file]), err);
        pthread_mutex_unlock(&self->lock);
    }
    return status;
}

/* A bucket that is still too large takes several passes, each with a part of its deletes. */
static sn_status join_bucket(void *context, size_t index, size_t worker, sn_error *err)
{
    (void)worker;
    spilling_join *self = context;
    const bucket *from = &self->buckets[index];
    size_t limit_bytes = self->join->memory_bytes / self->threads;
    sn_budget *budget = self->join->env->budget;
    sn_key_table newest = {.records.budget = budget, .slots.budget = budget};
    sn_buffer records = {.budget = budget};
    sn_status status = SN_OK;
    for (size_t next = 0; next < from->blocks[DELETES].count && from->blocks[DATA].count > 0;) {
        do {
            SN_CHECK(load_block(self, from->blocks[DELETES].items[next++], &records, err));
            SN_CHECK(sn_key_table_add(&newest, sn_buffer_slice(&records), err));
        } while (next < from->blocks[DELETES].count &&
                 sn_key_table_peak_bytes(&newest) + 2 * self->block_bytes < limit_bytes);
        for (size_t i = 0; i < from->blocks[DATA].count; i++) {
            SN_CHECK(load_block(self, from->blocks[DATA].items[i], &records, err));
            SN_CHECK(match_block(self, &newest, sn_buffer_slice(&records), err));
        }
        sn_key_table_clear(&newest);
    }
done:
    sn_key_table_clear(&newest);
    sn_buffer_clear(&records);
    return status;
}

/* `first_rows` may be NULL. */
static sn_status count_rows(const sn_key_files *files, int64_t *first_rows, int64_t *total,
                            sn_error *err)
{
    *total = 0;
    for (size_t i = 0; i < files->count; i++) {
        const sn_data_file *file = files->items[i].origin.file;
        if (first_rows)
            first_rows[i] = *total;
        if (file->record_count < 0 || __builtin_add_overflow(*total, file->record_count, total))
            return sn_fail(err, SN_CORRUPT, "%s has an impossible record count", file->path);
    }
    return SN_OK;
}

static sn_status run(spilling_join *self, sn_error *err)
{
    const sn_key_join *join = self->join;
    int64_t rows[SIDE_COUNT];
    SN_TRY(count_rows(&join->deletes, NULL, &rows[DELETES], err));
    SN_TRY(count_rows(&join->data, self->first_rows, &rows[DATA], err));
    int smaller = rows[DATA] < rows[DELETES] ? DATA : DELETES;

    /* Half of the memory is for the filter. The buckets' buffers may grow to take the rest. */
    size_t word_count = SN_MIN((size_t)rows[smaller] / FILTER_KEYS_PER_WORD,
                               SN_MIN(join->memory_bytes / 2 / sizeof(uint64_t), UINT32_MAX - 1));
    self->block_bytes = SN_MIN(join->memory_bytes / 4 / BUCKET_COUNT, MAX_BLOCK_BYTES);
    SN_TRY(sn_buffer_resize(&self->filter, word_count + 1, sizeof(uint64_t), err));
    memset(self->filter.data, 0, self->filter.size);

    SN_TRY(sn_spill_open(join->env, &self->spill, err));
    SN_TRY(spill_side(self, smaller, err));
    SN_TRY(spill_side(self, smaller == DATA ? DELETES : DATA, err));
    sn_buffer_clear(&self->filter);
    sn_log(join->env, SN_LOG_DEBUG, "equality deletes: spilled %s of keys",
           sn_format_size(sn_spill_size_bytes(self->spill)).text);
    return sn_parallel_for(join->env, self->threads, BUCKET_COUNT, join_bucket, self, err);
}

sn_status sn_key_join_spilling(const sn_key_join *join, sn_error *err)
{
    spilling_join *self = SN_NEW(spilling_join);
    self->join = join;
    self->threads = SN_MIN(join->threads, join->env->threads);
    self->filter.budget = join->env->budget;
    self->first_rows = sn_calloc(join->data.count, sizeof(int64_t));
    pthread_mutex_init(&self->lock, NULL);
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        pthread_mutex_init(&self->buckets[i].lock, NULL);
        self->buckets[i].filling.budget = join->env->budget;
    }

    sn_status status = run(self, err);

    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        pthread_mutex_destroy(&self->buckets[i].lock);
        sn_buffer_clear(&self->buckets[i].filling);
        SN_VEC_CLEAR(&self->buckets[i].blocks[DELETES]);
        SN_VEC_CLEAR(&self->buckets[i].blocks[DATA]);
    }
    pthread_mutex_destroy(&self->lock);
    sn_buffer_clear(&self->filter);
    sn_spill_close(self->spill);
    free(self->first_rows);
    free(self);
    return status;
}
