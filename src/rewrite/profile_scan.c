/*
 * Threads share one sketch for each column. They hash outside its lock, and bring to it only what
 * is below its threshold, which for a column of many values is soon next to nothing.
 */
#include "rewrite/profile_scan.h"

#include "base/parallel.h"
#include "base/units.h"
#include "rewrite/conversion.h"
#include "rewrite/projection.h"

#include <pthread.h>

/* What reading one column takes: its window on the file, a page and a dictionary. */
#define COLUMN_BYTES ((size_t)(4 * SN_MIB))
#define MAX_BAND_COLUMNS 64

/* A smaller file is not worth opening once for each of several threads. */
#define MIN_SHARED_FILE_BYTES (4 * SN_MIB)
#define BANDS_PER_THREAD 8

#define BATCH_ROWS SN_PROJECTION_MAX_ROWS

typedef struct shared_column {
    pthread_mutex_t lock;
    atomic_uint_least64_t threshold; /* The sketch's, or an older one. */
} shared_column;

/* Which entries of a column's dictionary have been hashed. */
typedef struct seen_entries {
    sn_buffer flags; /* Empty until the row group's first indices. */
    size_t count;
} seen_entries;

typedef struct worker {
    const struct job *job;
    size_t band;
    sn_projection_reader *reader; /* For `band`. */
    const sn_roaring *deleted;
    sn_pq_scratch scratch;
    seen_entries seen[MAX_BAND_COLUMNS];
    uint8_t keep[BATCH_ROWS];
    uint32_t unseen[BATCH_ROWS];
    uint64_t hashes[BATCH_ROWS];
    sn_slice decimals[BATCH_ROWS];
    uint8_t decimal_bytes[BATCH_ROWS][sizeof(uint64_t)];
} worker;

/* An item of work is one band of neighbouring columns in one file. */
typedef struct job {
    const sn_profile_scan *scan;
    const sn_profile_input *inputs;
    size_t input_count;
    size_t band_columns;
    size_t band_count;
    sn_projection *bands;
    shared_column *columns;
    worker **workers;
} job;

/* Leaves in the batch only the dictionary entries that no earlier row has used. */
static sn_status keep_unseen(worker *self, seen_entries *seen, sn_pq_batch *batch, sn_error *err)
{
    if (seen->flags.size == 0) {
        SN_TRY(sn_buffer_resize(&seen->flags, batch->dictionary_count, 1, err));
        memset(seen->flags.data, 0, seen->flags.size);
        seen->count = 0;
    }
    SN_ASSERT(seen->flags.size == batch->dictionary_count);
    uint8_t *flags = seen->flags.data;
    const uint32_t *indices = batch->indices;
    size_t count = 0, end = seen->count < batch->dictionary_count ? batch->value_count : 0;
    for (size_t i = 0; i < end; i++) {
        if (!flags[indices[i]]) {
            flags[indices[i]] = 1;
            self->unseen[count++] = indices[i];
        }
    }
    seen->count += count;
    batch->indices = self->unseen;
    batch->def = NULL;
    batch->entry_count = batch->value_count = batch->row_count = count;
    return SN_OK;
}

/* Drops the leading bytes of a big-endian number that only repeat its sign. */
static sn_slice shortest_form(const uint8_t *at, size_t size)
{
    for (; size > 1 && at[0] == (at[1] & 0x80 ? 0xff : 0); size--)
        at++;
    return sn_slice_of(at, size);
}

static void encode_decimals(worker *self, const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    const uint8_t *at = batch->values;
    for (size_t i = 0; i < batch->value_count; i++, at += leaf->value_bytes) {
        if (leaf->type == SN_PQ_FIXED) {
            self->decimals[i] = shortest_form(at, leaf->value_bytes);
            continue;
        }
        int64_t unscaled =
            leaf->type == SN_PQ_INT32 ? (int32_t)sn_load_u32(at) : (int64_t)sn_load_u64(at);
        size_t spare_bytes = (size_t)__builtin_clrsbll(unscaled) / 8;
        sn_store_u64(self->decimal_bytes[i],
                     __builtin_bswap64((uint64_t)unscaled << spare_bytes * 8));
        self->decimals[i] = sn_slice_of(self->decimal_bytes[i], sizeof unscaled - spare_bytes);
    }
}

/* Sketches take Iceberg's single-value form, which is Parquet's plain one but for decimals. */
static size_t hash_values(worker *self, const sn_type *type, const sn_pq_leaf *leaf,
                          const sn_pq_batch *batch, uint64_t threshold)
{
    size_t count = batch->value_count;
    if (type->kind == SN_TYPE_DECIMAL) {
        encode_decimals(self, leaf, batch);
        return sn_theta_hash_slices(self->decimals, count, threshold, self->hashes);
    }
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return sn_theta_hash_slices(batch->values, count, threshold, self->hashes);
    if (leaf->type == SN_PQ_BOOLEAN) {
        const uint8_t *values = batch->values;
        uint8_t present[] = {values[0], !values[0]};
        size_t distinct = memchr(values, present[1], count) ? 2 : 1;
        return sn_theta_hash_fixed(present, 1, distinct, threshold, self->hashes);
    }
    return sn_theta_hash_fixed(batch->values, leaf->value_bytes, count, threshold, self->hashes);
}

static sn_status add_column(worker *self, size_t place, sn_pq_batch batch, sn_error *err)
{
    const job *work = self->job;
    size_t column = self->band * work->band_columns + place;
    sn_profile *profile = work->scan->profiles[column];
    shared_column *shared = &work->columns[column];
    const sn_pq_leaf *leaf = &work->bands[self->band].layout.schema.leaves[place];
    const sn_type *type = &profile->field->type;
    size_t row_count = batch.row_count, null_count = row_count - batch.value_count, hash_count = 0;
    sn_pq_stats stats = {0};
    sn_value min, max;

    if (batch.indices && batch.value_count)
        SN_TRY(keep_unseen(self, &self->seen[place], &batch, err));
    if (batch.value_count) {
        SN_TRY(sn_pq_batch_materialise(leaf, &batch, &self->scratch, err));
        hash_count = hash_values(self, type, leaf, &batch, atomic_load(&shared->threshold));
        stats = sn_pq_batch_stats(leaf, &batch);
    }
    if (stats.has_bounds) {
        SN_TRY(sn_leaf_value(leaf, type, stats.min, &min, err));
        SN_TRY(sn_leaf_value(leaf, type, stats.max, &max, err));
    }

    pthread_mutex_lock(&shared->lock);
    profile->row_count += (int64_t)row_count;
    profile->null_count += (int64_t)null_count;
    if (stats.has_bounds) {
        sn_profile_widen(profile, &min);
        sn_profile_widen(profile, &max);
    }
    sn_theta_add(&profile->sketch, self->hashes, hash_count);
    atomic_store(&shared->threshold, profile->sketch.threshold);
    pthread_mutex_unlock(&shared->lock);
    return SN_OK;
}

/* Fills `keep`, unless none of these rows is deleted. */
static bool mark_kept(worker *self, int64_t first_row, size_t row_count)
{
    uint64_t words[BATCH_ROWS / 64];
    if (sn_roaring_to_mask(self->deleted, (uint64_t)first_row, row_count, words) == 0)
        return false;
    for (size_t row = 0; row < row_count; row++)
        self->keep[row] = !(words[row / 64] >> row % 64 & 1);
    return true;
}

static sn_status add_rows(void *context, int64_t first_row, const sn_pq_batch *columns,
                          sn_error *err)
{
    worker *self = context;
    const sn_pq_schema *schema = &self->job->bands[self->band].layout.schema;
    bool has_deletes = mark_kept(self, first_row, columns[0].row_count);
    bool has_new_dictionaries = sn_projection_starts_row_group(self->reader);
    for (size_t i = 0; i < schema->leaf_count; i++) {
        sn_pq_batch batch = columns[i];
        if (has_new_dictionaries)
            self->seen[i].flags.size = 0;
        if (has_deletes)
            SN_TRY(sn_pq_batch_filter(&schema->leaves[i], &batch, self->keep, &self->scratch, err));
        SN_TRY(add_column(self, i, batch, err));
    }
    return SN_OK;
}

static worker *new_worker(const job *work)
{
    worker *self = SN_NEW(worker);
    self->job = work;
    sn_pq_scratch_init(&self->scratch, work->scan->env->budget);
    for (size_t i = 0; i < MAX_BAND_COLUMNS; i++)
        self->seen[i].flags.budget = work->scan->env->budget;
    return self;
}

static void free_worker(worker *self)
{
    if (!self)
        return;
    sn_projection_reader_free(self->reader);
    sn_pq_scratch_clear(&self->scratch);
    for (size_t i = 0; i < MAX_BAND_COLUMNS; i++)
        sn_buffer_clear(&self->seen[i].flags);
    free(self);
}

static sn_status scan_item(void *context, size_t item, size_t thread, sn_error *err)
{
    const job *work = context;
    const sn_profile_scan *scan = work->scan;
    const sn_profile_input *input = &work->inputs[item % work->input_count];
    size_t band = item / work->input_count;
    if (!work->workers[thread])
        work->workers[thread] = new_worker(work);
    worker *self = work->workers[thread];
    if (!self->reader || self->band != band) {
        sn_projection_reader_free(self->reader);
        self->reader = sn_projection_reader_new(scan->env, scan->storage, &work->bands[band]);
        self->band = band;
    }
    self->deleted = input->deleted;
    sn_file_origin origin = {.file = &input->file,
                             .spec = sn_metadata_spec(scan->metadata, input->file.spec_id)};
    SN_TRY(sn_projection_scan(self->reader, origin, add_rows, self, err));

    int64_t size_bytes = input->file.size_bytes, bands = (int64_t)work->band_count;
    sn_progress(scan->env, size_bytes / bands + (band == 0 ? size_bytes % bands : 0), 0);
    return SN_OK;
}

/* As wide as memory allows, but narrow if one file would keep a thread busy after the rest. */
static size_t choose_band_columns(const job *work, size_t threads, size_t memory_bytes)
{
    double total_bytes = 0;
    int64_t largest_bytes = 0;
    for (size_t i = 0; i < work->input_count; i++) {
        total_bytes += (double)work->inputs[i].file.size_bytes;
        largest_bytes = SN_MAX(largest_bytes, work->inputs[i].file.size_bytes);
    }
    size_t cores = work->scan->env->threads;
    size_t columns = SN_MIN(memory_bytes / threads / COLUMN_BYTES, MAX_BAND_COLUMNS);
    if (cores > 1 && largest_bytes >= MIN_SHARED_FILE_BYTES &&
        (double)largest_bytes * 4 * (double)cores > total_bytes)
        columns = SN_MIN(columns, work->scan->profile_count / (cores * BANDS_PER_THREAD));
    return SN_MAX(columns, 1);
}

static sn_status project_bands(job *work, sn_error *err)
{
    const sn_profile_scan *scan = work->scan;
    for (size_t band = 0; band < work->band_count; band++) {
        const sn_field *fields[MAX_BAND_COLUMNS];
        size_t first = band * work->band_columns;
        size_t count = SN_MIN(work->band_columns, scan->profile_count - first);
        for (size_t i = 0; i < count; i++)
            fields[i] = scan->profiles[first + i]->field;
        SN_TRY(sn_projection_init(&work->bands[band], fields, count, scan->metadata->properties,
                                  scan->env->budget, err));
    }
    return SN_OK;
}

sn_status sn_profile_scan_run(const sn_profile_scan *scan, const sn_profile_input *inputs,
                              size_t input_count, sn_error *err)
{
    if (input_count == 0 || scan->profile_count == 0)
        return SN_OK;
    size_t memory_bytes = sn_budget_available(scan->env->budget) / 2;
    size_t threads =
        sn_projection_threads(scan->env, scan->storage, inputs[0].file.path, memory_bytes);
    job work = {.scan = scan, .inputs = inputs, .input_count = input_count};
    work.band_columns = choose_band_columns(&work, threads, memory_bytes);
    work.band_count = (scan->profile_count + work.band_columns - 1) / work.band_columns;
    work.bands = sn_calloc(work.band_count, sizeof *work.bands);
    work.columns = sn_calloc(scan->profile_count, sizeof *work.columns);
    work.workers = sn_calloc(threads, sizeof(worker *));
    for (size_t i = 0; i < scan->profile_count; i++) {
        pthread_mutex_init(&work.columns[i].lock, NULL);
        atomic_init(&work.columns[i].threshold, scan->profiles[i]->sketch.threshold);
    }

    sn_status status = project_bands(&work, err);
    if (status == SN_OK)
        status = sn_parallel_for(scan->env, threads, work.band_count * input_count, scan_item,
                                 &work, err);

    for (size_t i = 0; i < threads; i++)
        free_worker(work.workers[i]);
    for (size_t i = 0; i < scan->profile_count; i++)
        pthread_mutex_destroy(&work.columns[i].lock);
    for (size_t i = 0; i < work.band_count; i++)
        sn_projection_clear(&work.bands[i]);
    free(work.workers);
    free(work.columns);
    free(work.bands);
    return status;
}
