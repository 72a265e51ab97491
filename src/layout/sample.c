#include "layout/sample.h"

#include "base/parallel.h"
#include "base/random.h"
#include "base/units.h"
#include "rewrite/metrics.h"

#include <math.h>

#define DEFAULT_ROWS 200000
#define MIN_ROWS 1000
#define MAX_ROWS 10000000
#define DEFAULT_READ_BYTES SN_GIB
#define MIN_FILES_READ 4
#define MAX_FILES_READ 2000
#define MAX_COLUMNS 48
#define MAX_OTHER_ROW_BYTES 1024.0 /* Larger values compress by themselves, in any order. */

/* For choosing a row count that fits in memory, with room to arrange the sample. */
#define MEMORY_SHARE 3
#define CELL_BYTES 24
#define KEY_BYTES 48
#define THREAD_ROW_BYTES 96
#define COMPRESSION_RATIO 5

/* A file that is read, for the files from `first` to the next donor's. */
typedef struct donor {
    size_t file;
    size_t first;
    size_t end;
} donor;

typedef struct pick {
    int64_t position; /* In the donor. */
    uint32_t row;     /* In the sample. */
} pick;

typedef struct worker {
    sn_sample *sample;
    sn_arena *arena;
    sn_projection_reader *reader;
    SN_VEC(pick) picks;
    size_t next_pick;
} worker;

typedef struct sampler {
    const sn_env *env;
    const sn_table *table;
    const sn_columns *columns;
    const sn_stock *stock;
    sn_sample *sample;
    double row_bytes;   /* Stored, of the sampled columns. */
    size_t *first_rows; /* Each file's first row in the sample, and the end of the last. */
    SN_VEC(donor) donors;
    worker *workers;
} sampler;

static sn_status choose_columns(sampler *self, sn_error *err)
{
    const sn_columns *columns = self->columns;
    const double *leaf_bytes = self->stock->leaf_bytes;
    double rows = (double)self->stock->row_count;
    const sn_field **fields =
        SN_ARENA_NEW(&self->sample->arena, const sn_field *, columns->leaf_count);
    bool *is_taken = SN_ARENA_NEW(&self->sample->arena, bool, columns->leaf_count);
    size_t count = 0;
    for (; count < SN_MAX(columns->key_count, MAX_COLUMNS); count++) {
        size_t best = SN_NO_COLUMN;
        for (size_t leaf = 0; leaf < columns->leaf_count; leaf++) {
            const sn_field *field = columns->leaves[leaf];
            if (!is_taken[leaf] && !field->repeated && field->type.kind < SN_TYPE_GEOMETRY &&
                field->type.kind != SN_TYPE_UNKNOWN &&
                leaf_bytes[leaf] <= MAX_OTHER_ROW_BYTES * rows &&
                (best == SN_NO_COLUMN || leaf_bytes[leaf] > leaf_bytes[best]))
                best = leaf;
        }
        if (count < columns->key_count)
            best = sn_columns_leaf(columns, columns->keys[count].field->id);
        if (best == SN_NO_COLUMN)
            break;
        is_taken[best] = true;
        fields[count] = columns->leaves[best];
        self->row_bytes += leaf_bytes[best] / rows;
    }
    self->sample->column_count = count;
    if (count == 0)
        return SN_OK;
    return sn_projection_init(&self->sample->projection, fields, count,
                              self->table->metadata->properties, self->env->budget, err);
}

static double stock_rows(const sn_stock *stock)
{
    double rows = 0;
    for (size_t i = 0; i < stock->files.count; i++)
        rows += (double)stock->files.items[i]->file.record_count;
    return rows;
}

static void spread_rows(sampler *self, int64_t wanted)
{
    sn_sample *sample = self->sample;
    const sn_stock *stock = self->stock;
    double memory_bytes =
        (double)(sample->column_count * CELL_BYTES + sample->key_count * KEY_BYTES +
                 self->env->threads * THREAD_ROW_BYTES) +
        self->row_bytes * COMPRESSION_RATIO;
    double affordable =
        (double)sn_budget_available(self->env->budget) / MEMORY_SHARE / memory_bytes;
    double total = stock_rows(stock), before = 0;
    double count = fmin(fmin((double)wanted, total), floor(fmax(affordable, MIN_ROWS)));
    self->first_rows = SN_ARENA_NEW(&sample->arena, size_t, stock->files.count + 1);
    for (size_t i = 0; i < stock->files.count; i++) {
        before += (double)stock->files.items[i]->file.record_count;
        self->first_rows[i + 1] = (size_t)round(before / total * count);
    }
    sample->row_count = self->first_rows[stock->files.count];
    sample->row_weight = (double)stock->row_count / (double)sample->row_count;
}

static bool is_readable(const sn_stock_file *file)
{
    return file->file.format == SN_FORMAT_PARQUET && !file->file.key_metadata.data;
}

/* Cuts the files into runs of about equal rows. The largest file of each run is read. */
static sn_status choose_donors(sampler *self, int64_t read_bytes, sn_error *err)
{
    const sn_stock *stock = self->stock;
    double total = stock_rows(stock), squares = 0;
    for (size_t i = 0; i < stock->files.count; i++)
        squares += pow((double)stock->files.items[i]->file.record_count, 2);
    double typical_bytes = squares / total * self->row_bytes;
    double count =
        fmin(fmax((double)read_bytes / (typical_bytes + 1), MIN_FILES_READ), MAX_FILES_READ);
    bool reads_all =
        total * self->row_bytes <= (double)read_bytes && stock->files.count <= MAX_FILES_READ;

    donor run = {.file = SIZE_MAX};
    double rows = 0;
    for (size_t i = 0; i < stock->files.count; i++) {
        const sn_stock_file *file = stock->files.items[i];
        if (is_readable(file) &&
            (run.file == SIZE_MAX ||
             file->file.record_count > stock->files.items[run.file]->file.record_count))
            run.file = i;
        rows += (double)file->file.record_count;
        bool is_full = reads_all || rows >= total / count || i + 1 == stock->files.count;
        if (is_full && run.file != SIZE_MAX) {
            run.end = i + 1;
            SN_VEC_PUSH(&self->donors, run);
            run = (donor){.file = SIZE_MAX, .first = i + 1};
            rows = 0;
        }
    }
    if (self->donors.count == 0)
        return sn_fail(err, SN_UNSUPPORTED, "it has no Parquet file to take a sample from");
    self->donors.items[self->donors.count - 1].end = stock->files.count;
    return SN_OK;
}

static int compare_picks(const void *a, const void *b)
{
    int64_t left = ((const pick *)a)->position, right = ((const pick *)b)->position;
    return SN_COMPARE(left, right);
}

/* One row at random from each of equal stretches, so that no period in the data can alias. */
static void make_picks(const sampler *self, const donor *source, worker *out)
{
    double rows = (double)self->stock->files.items[source->file]->file.record_count;
    sn_rng rng = {source->file};
    out->picks.count = out->next_pick = 0;
    for (size_t file = source->first; file < source->end; file++) {
        size_t first = self->first_rows[file], count = self->first_rows[file + 1] - first;
        for (size_t i = 0; i < count; i++) {
            uint64_t from = (uint64_t)((double)i * rows / (double)count);
            uint64_t to = (uint64_t)((double)(i + 1) * rows / (double)count);
            uint64_t position = from + sn_rng_next(&rng) % SN_MAX(to - from, 1);
            SN_VEC_PUSH(&out->picks, (pick){(int64_t)position, (uint32_t)(first + i)});
        }
    }
    if (source->end - source->first > 1)
        sn_sort(out->picks.items, out->picks.count, sizeof(pick), compare_picks);
}

static sn_status take_rows(void *context, int64_t first_row, const sn_pq_batch *batches,
                           sn_error *err)
{
    worker *self = context;
    sn_sample *sample = self->sample;
    size_t end = self->next_pick;
    while (end < self->picks.count &&
           self->picks.items[end].position < first_row + (int64_t)batches[0].row_count)
        end++;
    for (size_t column = 0; column < sample->column_count; column++) {
        const sn_pq_leaf *leaf = &sample->projection.layout.schema.leaves[column];
        const sn_pq_batch *batch = &batches[column];
        bool has_nulls = batch->def && batch->value_count < batch->entry_count;
        size_t row = 0, value = 0;
        for (size_t i = self->next_pick; i < end; i++) {
            size_t wanted = (size_t)(self->picks.items[i].position - first_row);
            for (; has_nulls && row < wanted; row++)
                value += batch->def[row] == leaf->max_def;
            if (has_nulls && batch->def[wanted] != leaf->max_def)
                continue;
            sn_slice cell = sn_pq_batch_value(leaf, batch, has_nulls ? value : wanted);
            SN_TRY(sn_arena_check(self->arena, cell.size, 1, err));
            sample->cells[column * sample->row_count + self->picks.items[i].row] =
                cell.size ? sn_arena_copy(self->arena, cell) : sn_slice_str("");
        }
    }
    self->next_pick = end;
    return SN_OK;
}

static sn_status read_donor(void *context, size_t item, size_t index, sn_error *err)
{
    const sampler *self = context;
    worker *hand = &self->workers[index];
    const sn_stock_file *file = self->stock->files.items[self->donors.items[item].file];
    make_picks(self, &self->donors.items[item], hand);
    if (hand->picks.count == 0)
        return SN_OK;
    if (!hand->reader)
        hand->reader =
            sn_projection_reader_new(self->env, self->table->storage, &self->sample->projection);
    sn_file_origin origin = {&file->file, file->spec, file->sequence_number};
    return sn_projection_scan(hand->reader, origin, take_rows, hand, err);
}

static sn_status read_donors(sampler *self, sn_error *err)
{
    sn_sample *sample = self->sample;
    size_t cell_count = sample->row_count * sample->column_count;
    SN_TRY(sn_arena_check(&sample->arena, cell_count, sizeof(sn_slice), err));
    sample->cells = SN_ARENA_NEW(&sample->arena, sn_slice, cell_count);
    /* A reader holds a page of every column. */
    size_t reader_memory =
        sn_budget_available(self->env->budget) / 2 / (sample->column_count / 2 + 1);
    size_t threads = sn_projection_threads(self->env, self->table->storage,
                                           self->stock->files.items[0]->file.path, reader_memory);
    sample->worker_count = SN_MAX(threads, self->env->threads);
    sample->worker_arenas = sn_calloc(sample->worker_count, sizeof(sn_arena));
    self->workers = sn_calloc(sample->worker_count, sizeof(worker));
    for (size_t i = 0; i < sample->worker_count; i++) {
        sample->worker_arenas[i].budget = self->env->budget;
        self->workers[i] = (worker){sample, .arena = &sample->worker_arenas[i]};
    }
    sn_status status =
        sn_parallel_for(self->env, threads, self->donors.count, read_donor, self, err);
    for (size_t i = 0; i < threads; i++) {
        sn_projection_reader_free(self->workers[i].reader);
        SN_VEC_CLEAR(&self->workers[i].picks);
    }
    free(self->workers);

    sample->files_read = self->donors.count;
    for (size_t i = 0; i < self->donors.count; i++) {
        const sn_stock_file *file = self->stock->files.items[self->donors.items[i].file];
        sample->bytes_read += (int64_t)((double)file->file.record_count * self->row_bytes);
    }
    return status;
}

static long double number_of(const sn_value *value)
{
    return value->kind == SN_VALUE_INTEGER ? (long double)value->integer
           : value->kind == SN_VALUE_REAL  ? (long double)value->real
                                           : (long double)value->decimal;
}

/* A value outside the bounds of the file that borrows it goes to the same place within them. */
static sn_value move_inside(sn_value value, const sn_extent *from, const sn_extent *to, size_t row)
{
    if (to->has_only_nulls)
        return (sn_value){0};
    if (to->low.kind == SN_VALUE_NULL || (value.kind == SN_VALUE_NULL && !to->has_no_nulls) ||
        (sn_value_compare(&value, &to->low) >= 0 && sn_value_compare(&value, &to->high) <= 0))
        return value;
    if (value.kind == SN_VALUE_BYTES || value.kind == SN_VALUE_NULL ||
        from->low.kind == SN_VALUE_NULL)
        return row % 2 ? to->high : to->low;
    long double low = number_of(&to->low), high = number_of(&to->high);
    long double span = number_of(&from->high) - number_of(&from->low);
    long double place = span > 0 ? (number_of(&value) - number_of(&from->low)) / span : row % 2;
    long double moved = low + place * (high - low);
    if (!(moved > low && moved < high))
        return place > 0.5L ? to->high : to->low;
    return value.kind == SN_VALUE_INTEGER ? sn_value_integer((int64_t)roundl(moved))
           : value.kind == SN_VALUE_REAL  ? sn_value_real((double)moved)
                                          : sn_value_decimal((sn_int128)moved);
}

typedef struct ranked {
    sn_value value;
    uint32_t row;
} ranked;

static sn_status gather_key(const sampler *self, size_t key, ranked *out, sn_error *err)
{
    const sn_sample *sample = self->sample;
    const sn_pq_leaf *leaf = &sample->projection.layout.schema.leaves[key];
    const sn_slice *cells = sample->cells + key * sample->row_count;
    for (size_t i = 0; i < self->donors.count; i++) {
        const donor *source = &self->donors.items[i];
        sn_extent from = sn_stock_file_extent(self->stock->files.items[source->file], key);
        for (size_t file = source->first; file < source->end; file++) {
            sn_extent to = sn_stock_file_extent(self->stock->files.items[file], key);
            for (size_t row = self->first_rows[file]; row < self->first_rows[file + 1]; row++) {
                out[row] = (ranked){.row = (uint32_t)row};
                if (cells[row].data)
                    SN_TRY(sn_leaf_value(leaf, &self->columns->keys[key].field->type, cells[row],
                                         &out[row].value, err));
                if (file != source->file)
                    out[row].value = move_inside(out[row].value, &from, &to, row);
            }
        }
    }
    return SN_OK;
}

static int compare_ranked(const void *a, const void *b)
{
    return sn_value_compare(&((const ranked *)a)->value, &((const ranked *)b)->value);
}

static sn_status assign_ranks(sn_sample *sample, size_t index, const ranked *rows, sn_arena *arena,
                              sn_error *err)
{
    uint32_t rank = 0;
    for (size_t i = 0; i < sample->row_count; i++) {
        rank +=
            i ? compare_ranked(&rows[i - 1], &rows[i]) != 0 : rows[0].value.kind != SN_VALUE_NULL;
        sample->ranks[rows[i].row * sample->key_count + index] = rank;
    }
    sn_sample_key *key = &sample->keys[index];
    key->rank_count = rank + 1;
    SN_TRY(sn_arena_check(arena, key->rank_count + 1, sizeof(sn_value) + sizeof(uint32_t), err));
    key->values = SN_ARENA_NEW(arena, sn_value, key->rank_count);
    key->starts = SN_ARENA_NEW(arena, uint32_t, key->rank_count + 1);
    for (size_t i = 0; i < sample->row_count; i++) {
        rank = sample->ranks[rows[i].row * sample->key_count + index];
        key->values[rank] = rows[i].value;
        key->starts[rank + 1] = (uint32_t)i + 1;
    }
    return SN_OK;
}

static sn_status rank_key(void *context, size_t key, size_t index, sn_error *err)
{
    const sampler *self = context;
    sn_sample *sample = self->sample;
    sn_arena scratch = {.budget = self->env->budget};
    SN_TRY(sn_arena_check(&scratch, sample->row_count, sizeof(ranked), err));
    ranked *rows = SN_ARENA_NEW(&scratch, ranked, sample->row_count);
    sn_status status;
    SN_CHECK(gather_key(self, key, rows, err));
    sn_sort(rows, sample->row_count, sizeof *rows, compare_ranked);
    status = assign_ranks(sample, key, rows, &sample->worker_arenas[index], err);
done:
    sn_arena_clear(&scratch);
    return status;
}

sn_status sn_sample_take(const sn_env *env, const sn_table *table, const sn_columns *columns,
                         const sn_stock *stock, sn_sample_limits limits, sn_sample *out,
                         sn_error *err)
{
    *out = (sn_sample){.key_count = columns->key_count, .arena.budget = env->budget};
    sampler self = {env, table, columns, stock, .sample = out};
    sn_status status;
    SN_CHECK(choose_columns(&self, err));
    spread_rows(&self, limits.rows ? SN_MIN(limits.rows, MAX_ROWS) : DEFAULT_ROWS);
    out->keys = SN_ARENA_NEW(&out->arena, sn_sample_key, out->key_count);
    SN_CHECK(sn_arena_check(&out->arena, out->row_count * out->key_count, sizeof(uint32_t), err));
    out->ranks = SN_ARENA_NEW(&out->arena, uint32_t, out->row_count * out->key_count);
    if (out->column_count == 0)
        goto done;
    SN_CHECK(choose_donors(&self, limits.read_bytes ? limits.read_bytes : DEFAULT_READ_BYTES, err));
    SN_CHECK(read_donors(&self, err));
    status = sn_parallel_for(env, env->threads, out->key_count, rank_key, &self, err);
done:
    SN_VEC_CLEAR(&self.donors);
    return sn_context(err, status, "sampling rows");
}

void sn_sample_clear(sn_sample *sample)
{
    for (size_t i = 0; i < sample->worker_count; i++)
        sn_arena_clear(&sample->worker_arenas[i]);
    free(sample->worker_arenas);
    sn_projection_clear(&sample->projection);
    sn_arena_clear(&sample->arena);
}

uint32_t sn_sample_rank_at(const sn_sample_key *key, size_t position)
{
    uint32_t low = 0, high = key->rank_count - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (key->starts[middle + 1] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
