/*
 * Each worker claims a stretch of the inputs' rows, sorts their keys, and then takes one column at
 * a time: it decodes the column into cells and writes those in the keys' order. So a run is limited
 * by its widest column, not by its rows' whole size.
 */
#include "rewrite/sorter.h"

#include "base/parallel.h"
#include "base/units.h"
#include "parquet/kernels.h"
#include "rewrite/sort_radix.h"
#include "rewrite/sort_scan.h"

#define MIB ((size_t)SN_MIB)
#define MIN_WORKER_BYTES (24 * MIB)

/* Short runs are sorted within the cache, and few are merged within it. */
#define PREFERRED_RUN_ROWS ((int64_t)128 * 1024)
#define PREFERRED_RUN_COUNT 64
#define MIN_SHARED_RUN_ROWS ((int64_t)8 * 1024)
#define MIN_OWN_RUN_ROWS 2048
#define MAX_RUN_ROWS ((int64_t)16 * 1024 * 1024)

/* A row's place in the order, and the offsets of its key and its cell. */
#define ROW_BOOKKEEPING_BYTES (3 * sizeof(uint32_t))
#define GUESSED_KEY_BYTES 16

#define FOOTER_BYTES_PER_LEAF 512
#define LOCAL_SMALL_CHUNK_BYTES ((size_t)8 * 1024)
#define REMOTE_WORKERS_PER_CORE 2

/* Rows, counted through all inputs. */
typedef struct stretch {
    int64_t first;
    int64_t end;
} stretch;

typedef struct maker {
    sn_sorter *sorter;
    int64_t *starts;         /* The first row of each input, and the end of the last. */
    size_t source_bytes;     /* For one worker's open inputs, */
    size_t row_memory_bytes; /* and for its keys and cells. */
    size_t whole_file_bytes;
    size_t loaders;
    int64_t preferred_rows;

    pthread_mutex_t lock; /* Guards the rest, and the result. */
    int64_t next_row;
    int64_t run_rows;
    int64_t done_rows;
    bool stopped;
} maker;

/* The rows of a run that are in one input. */
typedef struct piece {
    size_t input;
    int64_t position;
    size_t row_count;
    sn_source *source;
} piece;

typedef struct worker {
    maker *maker;
    sn_sorter *sorter;
    sn_sort_key_reader *key_reader;
    sn_leaf_scan scan;
    sn_run_writer writer;
    sn_keys keys;
    sn_buffer order; /* uint32_t: the rows that stay, numbered within the stretch. */
    sn_cells cells;
    sn_buffer translation; /* From the input chunk's dictionary to the sort's. */
    sn_buffer indices;

    SN_VEC(piece) pieces;
    size_t limit_bytes; /* For the cells. */
    size_t peak_bytes;
    sn_step_bytes steps;
} worker;

static const sn_data_file *input_file(const maker *self, size_t input)
{
    return &self->sorter->destination->task->inputs[input].file;
}

static size_t input_at(const maker *self, int64_t row)
{
    size_t low = 0;
    for (size_t high = self->sorter->destination->task->input_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (self->starts[middle + 1] > row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool is_read_whole(const maker *self, size_t input)
{
    return (size_t)input_file(self, input)->size_bytes <= self->whole_file_bytes;
}

/* Such runs need no sorting if the input is in order, but too many would slow the merge. */
static bool gets_own_runs(const maker *self, size_t input)
{
    int64_t row_count = input_file(self, input)->record_count;
    bool are_few = self->sorter->destination->task->input_count <= PREFERRED_RUN_COUNT;
    return row_count > self->run_rows / 2 || (are_few && row_count >= MIN_OWN_RUN_ROWS);
}
static stretch claim_rows(maker *self)
{
    stretch rows = {self->next_row, self->next_row};
    size_t source_bytes = 0;
    while (rows.end < self->sorter->input_rows) {
        size_t input = input_at(self, rows.end);
        int64_t left = self->starts[input + 1] - rows.end;
        bool is_large = gets_own_runs(self, input);
        source_bytes += FOOTER_BYTES_PER_LEAF * (self->sorter->leaf_count + 2);
        if (is_read_whole(self, input))
            source_bytes += (size_t)input_file(self, input)->size_bytes;
        if (rows.end > rows.first && (is_large || source_bytes > self->source_bytes ||
                                      rows.end - rows.first + left > self->run_rows))
            break;
        int64_t run_count = (left - 1) / self->run_rows + 1;
        rows.end += (left - 1) / run_count + 1;
        if (is_large)
            break;
    }
    self->next_row = rows.end;
    return rows;
}

static sn_status open_piece(void *context, size_t item, size_t thread, sn_error *err)
{
    (void)thread;
    const worker *self = context;
    piece *part = &self->pieces.items[item];
    bool whole = is_read_whole(self->maker, part->input) &&
                 (int64_t)part->row_count > input_file(self->maker, part->input)->record_count / 4;
    return sn_source_open(self->sorter->destination, part->input, whole, &part->source, err);
}

static sn_status open_pieces(worker *self, stretch rows, sn_error *err)
{
    const maker *owner = self->maker;
    for (int64_t row = rows.first, end; row < rows.end; row = end) {
        size_t input = input_at(owner, row);
        end = SN_MIN(owner->starts[input + 1], rows.end);
        SN_VEC_PUSH(&self->pieces,
                    (piece){input, row - owner->starts[input], (size_t)(end - row), NULL});
    }
    return sn_parallel_for(self->sorter->env, owner->loaders, self->pieces.count, open_piece, self,
                           err);
}

static sn_status read_keys(worker *self, const piece *part, sn_error *err)
{
    const sn_sorter *sorter = self->sorter;
    sn_sort_key_reader *reader = self->key_reader;
    SN_TRY(sn_sort_key_reader_begin(reader, part->source, part->position, err));
    for (size_t done = 0; done < part->row_count; done += SN_SCAN_ROWS) {
        size_t count = SN_MIN(part->row_count - done, SN_SCAN_ROWS);
        SN_TRY(sn_buffer_reserve(&self->order, count * sizeof(uint32_t), err));
        size_t kept = sn_scan_kept_rows(
            &sorter->job->dropped[part->input], part->position + (int64_t)done, count,
            (uint32_t)self->keys.count, (uint32_t *)(self->order.data + self->order.size));
        self->order.size += kept * sizeof(uint32_t);
        SN_TRY(sn_sort_key_reader_next(reader, count, err));
        SN_TRY(sorter->curve
                   ? sn_curve_add_keys(sorter->curve, reader->fields, &self->keys, err)
                   : sn_keys_add_joined(&self->keys, reader->fields, reader->field_count, err));
        if (self->keys.bytes.size > self->limit_bytes)
            return sn_fail(err, SN_OVER_BUDGET, "the sort keys are too long");
    }
    return SN_OK;
}

static const uint32_t *order_of(const worker *self)
{
    return (const uint32_t *)self->order.data;
}

static sn_status write_keys(worker *self, sn_run *run, sn_error *err)
{
    const uint32_t *order = order_of(self);
    run->shared_bytes = sn_key_common_bytes(sn_keys_at(&self->keys, order[0]),
                                            sn_keys_at(&self->keys, order[run->row_count - 1]));
    sn_run_writer_begin(&self->writer, run, sn_key_stream(self->sorter), false);
    /* Finding a step's keys before copying any lets their cache misses overlap. */
    enum {
        STEP_KEYS = 128
    };
    sn_slice keys[STEP_KEYS];
    for (size_t done = 0; done < (size_t)run->row_count; done += STEP_KEYS) {
        size_t count = SN_MIN((size_t)run->row_count - done, STEP_KEYS);
        for (size_t i = 0; i < count; i++) {
            keys[i] = sn_keys_at(&self->keys, order[done + i]);
            __builtin_prefetch(keys[i].data);
        }
        SN_TRY(sn_run_writer_add_keys(&self->writer, keys, count, err));
    }
    return sn_run_writer_flush(&self->writer, err);
}

static sn_status write_cells(worker *self, sn_run *run, size_t stream, bool is_coded, size_t width,
                             sn_error *err)
{
    enum {
        STEP_CELLS = 1024
    };
    const uint8_t *cells[STEP_CELLS];
    const uint32_t *order = order_of(self);
    const sn_cells all = self->cells;
    self->peak_bytes = SN_MAX(self->peak_bytes, all.bytes.size);
    sn_run_writer_begin(&self->writer, run, stream, is_coded);
    for (size_t done = 0; done < (size_t)run->row_count; done += STEP_CELLS) {
        size_t count = SN_MIN((size_t)run->row_count - done, STEP_CELLS);
        for (size_t i = 0; width > 0 && i < count; i++)
            cells[i] = sn_cells_at(&all, width, order[done + i]);
        for (size_t i = 0; width == 0 && i < count; i++)
            cells[i] = sn_cells_at(&all, 0, order[done + i]);
        SN_TRY(sn_run_writer_add(&self->writer, cells, count, width, err));
    }
    return sn_run_writer_flush(&self->writer, err);
}

static sn_status write_origins(worker *self, sn_run *run, sn_error *err)
{
    const sn_sort_job *job = self->sorter->job;
    SN_TRY(sn_buffer_resize(&self->cells.bytes, self->keys.count, sizeof(int64_t), err));
    int64_t *origins = (int64_t *)self->cells.bytes.data;
    for (const piece *part = self->pieces.items; part < self->pieces.items + self->pieces.count;
         origins += part++->row_count) {
        const sn_roaring *dropped = &job->dropped[part->input];
        int64_t origin = job->origins[part->input] + part->position -
                         (int64_t)sn_roaring_rank(dropped, (uint64_t)part->position);
        for (size_t done = 0; done < part->row_count; done += SN_SCAN_ROWS) {
            uint32_t rows[SN_SCAN_ROWS];
            size_t kept = sn_scan_kept_rows(dropped, part->position + (int64_t)done,
                                            SN_MIN(part->row_count - done, SN_SCAN_ROWS),
                                            (uint32_t)done, rows);
            for (size_t i = 0; i < kept; i++)
                origins[rows[i]] = origin++;
        }
    }
    return write_cells(self, run, sn_origin_stream(self->sorter), false, sizeof(int64_t), err);
}

/* An input's dictionary is looked up once, and its indices are then only translated. */
static sn_status add_codes(worker *self, sn_codes *codes, const sn_pq_batch *batch, bool *fits,
                           sn_error *err)
{
    if (batch->indices && batch->value_count > 0) {
        if (self->scan.has_new_dictionary)
            SN_TRY(sn_codes_encode(codes, batch->values, batch->dictionary_count,
                                   &self->translation, fits, err));
        self->scan.has_new_dictionary = false;
        SN_TRY(sn_buffer_resize(&self->indices, batch->value_count, sizeof(uint32_t), err));
        if (*fits)
            sn_pq_kernels_best()->translate((const uint32_t *)self->translation.data,
                                            batch->dictionary_count, batch->indices,
                                            batch->value_count, (uint32_t *)self->indices.data);
    } else if (batch->value_count > 0) {
        SN_TRY(
            sn_codes_encode(codes, batch->values, batch->value_count, &self->indices, fits, err));
    }
    return *fits ? sn_cells_add_codes(&self->cells, codes->leaf, batch,
                                      (const uint32_t *)self->indices.data, err)
                 : SN_OK;
}

/* With `*is_coded`, gives up and resets that if the dictionary is full. */
static sn_status read_cells(worker *self, size_t leaf, bool *is_coded, sn_error *err)
{
    sn_codes *codes = &self->sorter->codes[leaf];
    bool wants_codes = *is_coded;
    self->cells.bytes.size = self->cells.offsets.size = 0;
    for (size_t i = 0; i < self->pieces.count; i++) {
        const piece *part = &self->pieces.items[i];
        SN_TRY(sn_leaf_scan_begin(&self->scan, part->source, leaf, part->position, err));
        sn_pq_batch batch;
        for (size_t done = 0; done < part->row_count; done += batch.row_count) {
            SN_TRY(sn_leaf_scan_next(&self->scan, part->row_count - done, &batch, err));
            SN_TRY(wants_codes
                       ? add_codes(self, codes, &batch, is_coded, err)
                       : sn_cells_add(&self->cells, codes->leaf, &batch, self->limit_bytes, err));
            if (*is_coded != wants_codes)
                return SN_OK;
        }
    }
    return SN_OK;
}

static void count_steps(worker *self, size_t leaf, bool is_coded)
{
    for (size_t i = 0; i < self->pieces.count; i++) {
        const sn_source *source = self->pieces.items[i].source;
        const sn_leaf_binding *binding = &source->bound.leaves[leaf];
        double share = (double)self->pieces.items[i].row_count / (double)source->footer.row_count;
        for (size_t g = 0; binding->match != SN_LEAF_ABSENT && g < source->footer.row_group_count;
             g++) {
            const sn_pq_chunk_info *chunk = &source->footer.row_groups[g].chunks[binding->source];
            bool is_remapped = is_coded && sn_pq_chunk_has_dictionary(chunk);
            *(is_remapped ? &self->steps.remapped : &self->steps.recoded) +=
                (int64_t)(share * (double)chunk->pages.size_bytes);
        }
    }
}

static sn_status write_column(worker *self, sn_run *run, size_t leaf, sn_error *err)
{
    const sn_codes *codes = &self->sorter->codes[leaf];
    bool is_coded = !codes->is_full;
    if (is_coded)
        SN_TRY(read_cells(self, leaf, &is_coded, err));
    if (!is_coded)
        SN_TRY(read_cells(self, leaf, &is_coded, err));
    count_steps(self, leaf, is_coded);
    return write_cells(self, run, leaf, is_coded,
                       is_coded ? SN_CODE_BYTES : sn_cell_width(codes->leaf), err);
}

static sn_status fill_run(worker *self, sn_run *run, bool *was_in_order, sn_error *err)
{
    uint32_t *order = (uint32_t *)self->order.data;
    size_t count = (size_t)run->row_count;
    *was_in_order = sn_keys_are_sorted(&self->keys, order, count);
    if (!*was_in_order)
        SN_TRY(sn_keys_sort(&self->keys, order, count, &self->cells.bytes, err));
    self->peak_bytes = self->keys.count * SN_SORT_SCRATCH_ROW_BYTES;
    self->limit_bytes -= self->keys.bytes.size;
    SN_TRY(write_keys(self, run, err));
    if (self->sorter->job->map)
        SN_TRY(write_origins(self, run, err));
    for (size_t leaf = 0; leaf < self->sorter->leaf_count; leaf++)
        SN_TRY(write_column(self, run, leaf, err));
    return SN_OK;
}

/* Leaves a fifth of the memory for rows that are larger than these, and for buffers to grow. */
static int64_t affordable_rows(const maker *self, double row_bytes)
{
    double rows = 0.8 * (double)self->row_memory_bytes / (row_bytes + ROW_BOOKKEEPING_BYTES);
    return SN_MAX((int64_t)SN_MIN(rows, (double)self->preferred_rows), 1);
}

static void record_run(const worker *self, int64_t kept_count, bool was_in_order)
{
    maker *owner = self->maker;
    sn_task_result *result = self->sorter->job->result;
    double row_bytes =
        (double)(self->keys.bytes.size + self->peak_bytes) / (double)self->keys.count;
    pthread_mutex_lock(&owner->lock);
    owner->run_rows = SN_MIN(affordable_rows(owner, row_bytes), 2 * owner->run_rows);
    owner->done_rows += (int64_t)self->keys.count;
    *(was_in_order ? &result->sort.merged_rows : &result->sort.sorted_rows) += kept_count;
    result->step_bytes.remapped += self->steps.remapped;
    result->step_bytes.recoded += self->steps.recoded;
    sn_sorter_report(self->sorter, (double)owner->done_rows / (double)self->sorter->input_rows / 2);
    pthread_mutex_unlock(&owner->lock);
}

static sn_status make_run(worker *self, stretch rows, sn_error *err)
{
    sn_run_store *store = self->sorter->store;
    sn_keys_reset(&self->keys);
    self->order.size = self->peak_bytes = 0;
    self->steps = (sn_step_bytes){0};
    self->limit_bytes = rows.end - rows.first > 1 ? self->maker->row_memory_bytes : SIZE_MAX;

    sn_run *run = NULL;
    bool was_in_order = true;
    sn_status status;
    SN_CHECK(open_pieces(self, rows, err));
    for (size_t i = 0; i < self->pieces.count; i++)
        SN_CHECK(read_keys(self, &self->pieces.items[i], err));
    int64_t kept_count = (int64_t)(self->order.size / sizeof(uint32_t));
    if (kept_count > 0) {
        run = sn_run_new(store, rows.first, kept_count);
        SN_CHECK(fill_run(self, run, &was_in_order, err));
        sn_run_store_add(store, run);
        run = NULL;
    }
    record_run(self, kept_count, was_in_order);
done:
    sn_run_free(store, run);
    for (size_t i = 0; i < self->pieces.count; i++)
        sn_source_free(self->pieces.items[i].source);
    SN_VEC_CLEAR(&self->pieces);
    return status;
}

static void worker_init(worker *self, maker *owner)
{
    sn_sorter *sorter = owner->sorter;
    sn_buffer empty = {.budget = sorter->env->budget};
    *self = (worker){.maker = owner,
                     .sorter = sorter,
                     .key_reader = sn_sort_key_reader_new(sorter->destination),
                     .order = empty,
                     .cells = {empty, empty},
                     .translation = empty,
                     .indices = empty};
    sn_keys_init(&self->keys, empty.budget);
    sn_leaf_scan_init(&self->scan, self->key_reader->compressor, empty.budget);
    sn_run_writer_init(&self->writer, sorter->store, self->key_reader->compressor);
}

static void worker_clear(worker *self)
{
    sn_buffer_clear(&self->indices);
    sn_buffer_clear(&self->translation);
    sn_cells_clear(&self->cells);
    sn_buffer_clear(&self->order);
    sn_keys_clear(&self->keys);
    sn_run_writer_clear(&self->writer);
    sn_leaf_scan_clear(&self->scan);
    sn_sort_key_reader_free(self->key_reader);
}

/* Decoded sizes cannot be told from a footer, so rows that do not fit are tried in halves. */
static sn_status make_runs(worker *self, stretch rows, sn_error *err)
{
    sn_status status = make_run(self, rows, err);
    int64_t half = (rows.end - rows.first) / 2;
    if (status != SN_OVER_BUDGET || half == 0)
        return status;
    maker *owner = self->maker;
    pthread_mutex_lock(&owner->lock);
    owner->run_rows = SN_MIN(owner->run_rows, half);
    pthread_mutex_unlock(&owner->lock);
    worker_clear(self);
    worker_init(self, owner);
    SN_TRY(make_runs(self, (stretch){rows.first, rows.first + half}, err));
    return make_runs(self, (stretch){rows.first + half, rows.end}, err);
}

static sn_status work(void *context, size_t item, size_t thread, sn_error *err)
{
    (void)item;
    (void)thread;
    maker *owner = context;
    worker self;
    worker_init(&self, owner);
    for (sn_status status = SN_OK;;) {
        pthread_mutex_lock(&owner->lock);
        owner->stopped |= status != SN_OK;
        stretch rows = owner->stopped ? (stretch){0} : claim_rows(owner);
        pthread_mutex_unlock(&owner->lock);
        if (rows.first == rows.end) {
            worker_clear(&self);
            return status;
        }
        status = make_runs(&self, rows, err);
    }
}

sn_status sn_sorter_make_runs(sn_sorter *self, size_t memory_bytes, sn_error *err)
{
    const sn_task *task = self->destination->task;
    sn_storage *storage = self->destination->storage;
    size_t requests = storage->ops->concurrency(storage, task->inputs[0].file.path);
    size_t threads = self->env->threads * (requests > 1 ? REMOTE_WORKERS_PER_CORE : 1);
    threads = SN_MIN(threads, (size_t)(self->input_rows / MIN_SHARED_RUN_ROWS));
    threads = SN_MAX(SN_MIN(threads, memory_bytes / MIN_WORKER_BYTES), 1);
    size_t worker_bytes = memory_bytes / threads;

    /* What these two shares leave is for decoding pages. */
    maker owner = {
        .sorter = self,
        .starts = sn_calloc(task->input_count + 1, sizeof(int64_t)),
        .source_bytes = worker_bytes / (requests > 1 ? 3 : 8),
        .loaders = SN_MAX(requests / threads, 1),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    owner.row_memory_bytes = worker_bytes / 6 * 5 - owner.source_bytes;
    owner.whole_file_bytes = SN_MIN(
        owner.source_bytes, requests > 1 ? SIZE_MAX : LOCAL_SMALL_CHUNK_BYTES * self->leaf_count);
    int64_t rows = SN_MAX(self->input_rows / PREFERRED_RUN_COUNT, PREFERRED_RUN_ROWS);
    owner.preferred_rows =
        SN_MIN(SN_MIN(rows, MAX_RUN_ROWS), self->input_rows / (int64_t)threads + 1);
    owner.run_rows = affordable_rows(
        &owner, GUESSED_KEY_BYTES + SN_MAX(self->widest_cell_bytes, SN_SORT_SCRATCH_ROW_BYTES));
    for (size_t i = 0; i < task->input_count; i++)
        owner.starts[i + 1] = owner.starts[i] + task->inputs[i].file.record_count;

    sn_status status = sn_parallel_for(self->env, threads, threads, work, &owner, err);
    pthread_mutex_destroy(&owner.lock);
    free(owner.starts);
    return status;
}
