/*
 * Merges runs into row groups. The keys are merged first, into steps. Then each column follows the
 * steps on a thread of its own, while another merges the keys of the next row group and whichever
 * thread is free writes the chunks that are ready.
 */
#include "rewrite/sorter.h"

#include "base/parallel.h"
#include "rewrite/output.h"
#include "rewrite/sort_merge.h"
#include "rewrite/sort_plan.h"

#include <inttypes.h>

#define STEP_CELLS 2048
#define MAP_BLOCK_ROWS ((size_t)32 * 1024)

#define MIN_PART_ROWS 20000

/* Some rows of one column of a row group. */
typedef struct part {
    size_t leaf;
    size_t first_row;
    size_t row_count;
    bool ends_chunk;
    sn_pq_chunk *chunk; /* NULL until it is built, and once it is written. */
} part;

typedef struct builder {
    sn_run_reader reader;
    sn_pq_chunk_writer *writer;
    sn_pq_scratch scratch;
    int64_t *rows;
} builder;

typedef struct column {
    double share; /* Of the work. */
    bool had_dictionary;
} column;

/* A place in the merge. */
typedef struct mark {
    int64_t row;
    int64_t *run_rows;
} mark;

typedef struct merge {
    sn_sorter *sorter;
    size_t threads;
    size_t run_count;
    column *columns;
    sn_partition_output output;
    sn_block_pool pool;
    sn_merger merger;
    int64_t first_mapped_row;

    sn_sort_planner planner;
    mark file_start;
    mark next;
    sn_buffer steps; /* From `next` on. */
    size_t step_count;

    /* The row group being built. */
    size_t group_rows;
    size_t ahead_rows;
    SN_VEC(part) parts;
    pthread_mutex_t lock; /* Guards the parts' chunks, and the rest. */
    pthread_cond_t wake;
    builder *builders;
    SN_VEC(builder *) idle;
    size_t written_count;
    int64_t written_bytes;
    bool writing;
} merge;

static sn_merge_step *steps_of(const merge *self)
{
    return (sn_merge_step *)self->steps.data;
}

static size_t rows_left(const merge *self)
{
    return (size_t)(self->sorter->row_count - self->next.row);
}

static sn_status build_part(merge *self, builder *with, const part *rows, sn_pq_chunk **out,
                            sn_error *err)
{
    const sn_sorter *sorter = self->sorter;
    const sn_codes *codes = &sorter->codes[rows->leaf];
    sn_pq_batch dictionary = sn_pq_dictionary_batch(&codes->dictionary);
    sn_pq_write_options options = sorter->destination->columns[rows->leaf].options;
    options.pool = &self->pool;
    if (rows->first_row > 0)
        options.dictionary_bytes = 0;
    sn_pq_chunk_begin(with->writer, codes->leaf, &options);
    memcpy(with->rows, self->next.run_rows, self->run_count * sizeof(int64_t));
    sn_steps_advance(steps_of(self), rows->first_row, with->rows);
    sn_sorter_seek(sorter, &with->reader, rows->leaf, with->rows);

    int64_t null_count = 0;
    for (size_t done = 0, count; done < rows->row_count; done += count) {
        const uint8_t *cells[STEP_CELLS];
        sn_pq_batch batch;
        SN_TRY(sn_env_poll(sorter->env, err));
        SN_TRY(sn_run_reader_take(&with->reader, steps_of(self) + rows->first_row + done,
                                  SN_MIN(rows->row_count - done, STEP_CELLS), cells, &count, err));
        SN_TRY(sn_cells_decode(codes->leaf, codes->is_full ? NULL : &dictionary, cells, count,
                               &with->scratch, &batch, err));
        null_count += (int64_t)(batch.entry_count - batch.value_count);
        SN_TRY(sn_pq_chunk_write(with->writer, &batch, err));
    }
    SN_TRY(sn_pq_chunk_finish(with->writer, out, err));
    if (sn_pq_chunk_row_count(*out) != (int64_t)rows->row_count ||
        sn_pq_chunk_describe(*out)->stats.null_count != null_count)
        return sn_fail(err, SN_CORRUPT, "it did not come out with %zu rows and %" PRId64 " nulls",
                       rows->row_count, null_count);
    return SN_OK;
}

static sn_status map_rows(const merge *self, builder *with, sn_error *err)
{
    const sn_sorter *sorter = self->sorter;
    sn_sorter_seek(sorter, &with->reader, sn_origin_stream(sorter), self->next.run_rows);
    for (size_t first = 0; first < self->group_rows; first += MAP_BLOCK_ROWS) {
        size_t row_count = SN_MIN(self->group_rows - first, MAP_BLOCK_ROWS);
        SN_TRY(sn_buffer_resize(&with->scratch.values, row_count, sizeof(int64_t), err));
        int64_t *origins = (int64_t *)with->scratch.values.data;
        for (size_t done = 0, count; done < row_count; done += count) {
            const uint8_t *cells[STEP_CELLS];
            SN_TRY(sn_run_reader_take(&with->reader, steps_of(self) + first + done,
                                      SN_MIN(row_count - done, STEP_CELLS), cells, &count, err));
            for (size_t i = 0; i < count; i++)
                origins[done + i] = (int64_t)sn_load_u64(cells[i]);
        }
        SN_TRY(sn_row_map_add(sorter->job->map, origins, row_count, err));
    }
    return SN_OK;
}

/* Holds the lock, but for the writing itself. After a failure, `writing` stays set. */
static sn_status write_ready_parts(merge *self, sn_error *err)
{
    while (!self->writing && self->written_count < self->parts.count &&
           self->parts.items[self->written_count].chunk) {
        part *next = &self->parts.items[self->written_count];
        const sn_pq_chunk_info *info = sn_pq_chunk_describe(next->chunk);
        self->written_bytes += info->pages.size_bytes;
        if (next->first_row == 0)
            self->columns[next->leaf].had_dictionary = info->plain_pages == 0;
        self->writing = true;
        pthread_mutex_unlock(&self->lock);
        sn_status status = next->ends_chunk
                               ? sn_partition_output_add(&self->output, next->chunk, err)
                               : sn_partition_output_add_part(&self->output, next->chunk, err);
        sn_pq_chunk_free(next->chunk);
        pthread_mutex_lock(&self->lock);
        next->chunk = NULL;
        SN_TRY(status);
        self->writing = false;
        self->written_count++;
    }
    return SN_OK;
}

/* The items are merging ahead, the parts, and the origins. Each needs a builder, as it needs a
 * core. */
static sn_status run_item(void *context, size_t item, size_t thread, sn_error *err)
{
    (void)thread;
    merge *self = context;
    pthread_mutex_lock(&self->lock);
    while (self->idle.count == 0)
        pthread_cond_wait(&self->wake, &self->lock);
    builder *with = self->idle.items[--self->idle.count];
    pthread_mutex_unlock(&self->lock);

    part *rows = item > 0 && item <= self->parts.count ? &self->parts.items[item - 1] : NULL;
    sn_pq_chunk *chunk = NULL;
    sn_status status;
    if (item == 0)
        status =
            sn_merger_next(&self->merger, steps_of(self) + self->step_count, self->ahead_rows, err);
    else if (rows)
        status = sn_context(err, build_part(self, with, rows, &chunk, err), "column %s",
                            self->sorter->destination->columns[rows->leaf].field->path);
    else
        status = map_rows(self, with, err);
    if (status != SN_OK)
        sn_pq_chunk_free(chunk);

    pthread_mutex_lock(&self->lock);
    self->idle.items[self->idle.count++] = with;
    pthread_cond_signal(&self->wake);
    if (status == SN_OK && rows) {
        rows->chunk = chunk;
        status = write_ready_parts(self, err);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* A column that would keep the others waiting is divided, unless that costs it a dictionary. */
static size_t count_parts(const merge *self, size_t leaf)
{
    const sn_sorter *sorter = self->sorter;
    if (self->threads == 1 || sn_sorter_is_coded(sorter, leaf) ||
        self->columns[leaf].had_dictionary ||
        sorter->destination->columns[leaf].options.bloom_max_bytes > 0)
        return 1;
    /* Each part reads again the spilled blocks that it shares with its neighbours. */
    size_t parts_per_thread = sorter->store->spill ? 3 : 10;
    size_t wanted =
        (size_t)(self->columns[leaf].share * (double)(parts_per_thread * self->threads)) + 1;
    return SN_MIN(wanted, self->group_rows / MIN_PART_ROWS + 1);
}

static void copy_mark(const merge *self, mark *to, const mark *from)
{
    to->row = from->row;
    memcpy(to->run_rows, from->run_rows, self->run_count * sizeof(int64_t));
}

static sn_status build_group(merge *self, size_t next_rows, sn_error *err)
{
    const sn_sorter *sorter = self->sorter;
    for (size_t leaf = 0; leaf < sorter->leaf_count; leaf++) {
        size_t count = count_parts(self, leaf);
        for (size_t i = 0; i < count; i++) {
            size_t first = self->group_rows * i / count, end = self->group_rows * (i + 1) / count;
            SN_VEC_PUSH(&self->parts, (part){leaf, first, end - first, i + 1 == count, NULL});
        }
    }
    size_t step_count =
        self->group_rows +
        sn_sort_planner_lookahead(&self->planner, next_rows, rows_left(self) - self->group_rows);
    step_count = SN_MAX(step_count, self->step_count);
    self->ahead_rows = step_count - self->step_count;
    self->written_count = 0;
    self->written_bytes = 0;
    self->writing = false;

    /* Writing mostly waits, so it gets a thread of its own. */
    size_t threads = self->threads + (self->threads > 1);
    size_t item_count = 1 + self->parts.count + (sorter->job->map != NULL);
    sn_status status = sn_buffer_resize(&self->steps, step_count, sizeof(sn_merge_step), err);
    if (status == SN_OK)
        status = sn_parallel_for(sorter->env, threads, item_count, run_item, self, err);
    for (size_t i = 0; i < self->parts.count; i++)
        sn_pq_chunk_free(self->parts.items[i].chunk);
    self->parts.count = 0;
    SN_TRY(status);

    int64_t *first_rows =
        memcpy(self->builders->rows, self->next.run_rows, self->run_count * sizeof(int64_t));
    sn_steps_advance(steps_of(self), self->group_rows, self->next.run_rows);
    sn_sort_planner_learn(&self->planner, first_rows, self->next.run_rows, self->group_rows,
                          self->written_bytes);
    self->next.row += (int64_t)self->group_rows;
    self->step_count = step_count - self->group_rows;
    memmove(steps_of(self), steps_of(self) + self->group_rows,
            self->step_count * sizeof(sn_merge_step));
    return SN_OK;
}

static sn_status plan_group(merge *self, double group_bytes, sn_error *err)
{
    const sn_task *task = self->sorter->destination->task;
    int64_t file_bytes = sn_partition_output_size_bytes(&self->output);
    double room_bytes = (double)(task->target_file_bytes - file_bytes);
    size_t rows = sn_sort_planner_rows(&self->planner,
                                       SN_MIN(group_bytes, SN_MAX(room_bytes, group_bytes / 4)));
    size_t step_count = sn_sort_planner_lookahead(&self->planner, rows, rows_left(self));
    if (step_count > self->step_count) {
        SN_TRY(sn_buffer_resize(&self->steps, step_count, sizeof(sn_merge_step), err));
        SN_TRY(sn_merger_next(&self->merger, steps_of(self) + self->step_count,
                              step_count - self->step_count, err));
        self->step_count = step_count;
    }
    self->group_rows = sn_sort_planner_cut(&self->planner, self->next.run_rows, steps_of(self),
                                           rows, rows_left(self));
    return SN_OK;
}

/* Writes from the start of the first unfinished file to the end, or until a file is oversized. */
static sn_status write_files(merge *self, bool *oversized, sn_error *err)
{
    sn_sorter *sorter = self->sorter;
    copy_mark(self, &self->next, &self->file_start);
    if (sorter->job->map)
        sn_row_map_truncate(sorter->job->map, self->first_mapped_row + self->next.row);
    self->step_count = 0;
    SN_TRY(sn_merger_seek(&self->merger, self->next.run_rows, err));
    while (rows_left(self) > 0) {
        double group_bytes = (double)sn_partition_output_group_bytes(&self->output);
        size_t full_rows =
            SN_MIN(sn_sort_planner_rows(&self->planner, group_bytes), rows_left(self));
        if (sn_partition_output_is_full(
                &self->output, (int64_t)((double)full_rows * self->planner.row_bytes),
                (int64_t)((double)rows_left(self) * self->planner.row_bytes))) {
            SN_TRY(sn_partition_output_finish(&self->output, err));
            copy_mark(self, &self->file_start, &self->next);
            self->output.oversize_count = 0;
            continue;
        }
        SN_TRY(plan_group(self, group_bytes, err));
        SN_TRY(build_group(self, full_rows, err));

        *oversized = sn_partition_output_is_oversized(&self->output, (int64_t)self->group_rows);
        if (*oversized)
            return SN_OK;
        sn_sorter_report(sorter, 0.5 + (double)self->next.row / (double)sorter->row_count / 2);
    }
    return sn_partition_output_finish(&self->output, err);
}

static sn_status attempt(merge *self, bool *oversized, sn_error *err)
{
    const sn_run_store *store = self->sorter->store;
    sn_budget *budget = store->env->budget;
    sn_block_pool_init(&self->pool, budget);
    sn_merger_init(&self->merger, store, store->runs.items, self->run_count,
                   sn_key_stream(self->sorter));
    self->builders = sn_calloc(self->threads, sizeof *self->builders);
    for (builder *each = self->builders; each < self->builders + self->threads; each++) {
        sn_run_reader_init(&each->reader, store, store->runs.items, self->run_count);
        each->writer = sn_pq_chunk_writer_new(each->reader.compressor, budget);
        sn_pq_scratch_init(&each->scratch, budget);
        each->rows = sn_calloc(self->run_count, sizeof(int64_t));
        SN_VEC_PUSH(&self->idle, each);
    }
    sn_status status = write_files(self, oversized, err);

    sn_partition_output_discard(&self->output);
    for (builder *each = self->builders; each < self->builders + self->threads; each++) {
        free(each->rows);
        sn_pq_scratch_clear(&each->scratch);
        sn_pq_chunk_writer_free(each->writer);
        sn_run_reader_clear(&each->reader);
    }
    free(self->builders);
    SN_VEC_CLEAR(&self->idle);
    SN_VEC_CLEAR(&self->parts);
    sn_buffer_clear(&self->steps);
    sn_merger_clear(&self->merger);
    sn_block_pool_clear(&self->pool);
    return status;
}

static column *weigh_columns(const sn_sorter *sorter)
{
    column *columns = sn_calloc(sorter->leaf_count, sizeof *columns);
    double total = 0;
    for (size_t leaf = 0; leaf < sorter->leaf_count; leaf++) {
        columns[leaf].share = sn_sorter_cell_bytes(sorter, leaf);
        total += columns[leaf].share;
    }
    for (size_t leaf = 0; leaf < sorter->leaf_count; leaf++)
        columns[leaf].share /= total;
    return columns;
}

sn_status sn_sorter_write(sn_sorter *self, size_t threads, size_t group_memory_bytes, sn_error *err)
{
    const sn_sort_job *job = self->job;
    size_t run_count = self->store->runs.count;
    merge state = {
        .sorter = self,
        .threads = threads,
        .run_count = run_count,
        .columns = weigh_columns(self),
        .output = {.destination = self->destination,
                   .partition = job->partition,
                   .result = job->result,
                   .footer_bytes = job->memory_bytes / 4 + 1},
        .first_mapped_row = job->map ? sn_row_map_row_count(job->map) : 0,
        .planner = sn_sort_planner_make(self, group_memory_bytes),
        .file_start.run_rows = sn_calloc(run_count, sizeof(int64_t)),
        .next.run_rows = sn_calloc(run_count, sizeof(int64_t)),
        .steps.budget = self->env->budget,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
    };

    sn_status status;
    for (int shortage_count = 0;;) {
        bool oversized = false;
        status = attempt(&state, &oversized, err);
        if (oversized) {
            state.output.oversize_count++;
        } else if (status == SN_OVER_BUDGET && shortage_count++ < SN_MAX_RESTARTS) {
            sn_log(self->env, SN_LOG_DEBUG, "going on with less memory: %s", err->message);
            sn_sort_planner_shrink(&state.planner);
            state.threads = (state.threads + 1) / 2;
        } else {
            break;
        }
    }
    pthread_cond_destroy(&state.wake);
    pthread_mutex_destroy(&state.lock);
    free(state.next.run_rows);
    free(state.file_start.run_rows);
    free(state.columns);
    return status;
}
