/*
 * A row's hash chains every entry of every leaf in order, levels included, so a value that moves to
 * another row, column or place in a list changes it. Rows' hashes are then added up.
 *
 * Nothing here trusts a statistic, an index or a dictionary of the rewrite, and outputs are read as
 * they are, without a binding.
 */
#include "rewrite/row_checksum.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/units.h"
#include "rewrite/bound_reader.h"

#include <inttypes.h>

#define BATCH_ROWS 4096
#define WORKER_BYTES (32 * SN_MIB) /* No more threads are used than the budget has this for. */
#define MIN_WINDOW_ROWS ((size_t)1 << 16)
#define MAX_WINDOW_ROWS ((size_t)1 << 23)
#define SMALL_FILE_BYTES SN_MIB /* Fetched in one request. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15u

typedef struct checksum {
    uint64_t sum;
    int64_t row_count;
} checksum;

typedef struct column_reader {
    sn_bound_reader *input;
    sn_pq_reader *output;
} column_reader;

typedef struct worker {
    sn_compressor *compressor;
    SN_VEC(column_reader) readers;
    sn_buffer hashes;   /* One for each row in the window. */
    checksum totals[2]; /* Of inputs, then outputs. */
} worker;

typedef struct verifier {
    const sn_env *env;
    const sn_verify_job *job;
    worker *workers;
    size_t worker_count;
    size_t window_rows;
} verifier;

typedef struct open_file {
    verifier *verifier;
    const sn_verify_input *input; /* NULL for an output. */
    sn_pq_footer footer;
    sn_bound_file bound;
    sn_chunk_source source;
} open_file;

static uint64_t chain_value(uint64_t hash, const sn_pq_leaf *leaf, const void *values, size_t index)
{
    const uint8_t *at = (const uint8_t *)values + index * leaf->value_bytes;
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return sn_hash_mix(hash ^ sn_hash(((const sn_slice *)values)[index], 0));
    if (leaf->value_bytes == sizeof(uint64_t))
        return sn_hash_mix(hash ^ sn_load_u64(at));
    if (leaf->value_bytes == sizeof(uint32_t))
        return sn_hash_mix(hash ^ sn_load_u32(at));
    return sn_hash_mix(hash ^ sn_hash(sn_slice_of(at, leaf->value_bytes), 0));
}

static void chain_batch(const sn_pq_leaf *leaf, const sn_pq_batch *batch, uint64_t *hashes)
{
    for (size_t i = 0, row = 0, value = 0; i < batch->entry_count; i++) {
        uint64_t def = batch->def ? batch->def[i] : leaf->max_def;
        uint64_t rep = batch->rep ? batch->rep[i] : 0;
        row += i > 0 && rep == 0;
        uint64_t hash = sn_hash_mix(hashes[row] + (1 + (rep << 8 | def)) * GOLDEN_RATIO);
        hashes[row] = def == leaf->max_def ? chain_value(hash, leaf, batch->values, value++) : hash;
    }
}

static column_reader *reader_at(const verifier *v, worker *w, size_t index)
{
    while (w->readers.count <= index)
        SN_VEC_PUSH(&w->readers, (column_reader){sn_bound_reader_new(w->compressor, v->env->budget),
                                                 sn_pq_reader_new(w->compressor, v->env->budget)});
    return &w->readers.items[index];
}

static void free_readers(worker *w, size_t kept)
{
    for (; w->readers.count > kept; w->readers.count--) {
        sn_bound_reader_free(w->readers.items[w->readers.count - 1].input);
        sn_pq_reader_free(w->readers.items[w->readers.count - 1].output);
    }
}

static sn_status begin_column(const open_file *file, column_reader *reader, size_t row_group,
                              size_t leaf, sn_error *err)
{
    if (file->input)
        return sn_bound_reader_begin(reader->input, &file->bound, file->source, row_group, leaf,
                                     SN_PQ_READ_VALUES, err);
    sn_chunk_source_begin(&file->source, &file->footer, row_group, leaf, SN_PQ_READ_VALUES,
                          reader->output);
    return SN_OK;
}

static sn_status chain_column(const open_file *file, column_reader *reader, const sn_pq_leaf *leaf,
                              uint64_t *hashes, size_t row_count, sn_error *err)
{
    sn_pq_batch batch;
    for (size_t row = 0; row < row_count; row += batch.row_count) {
        size_t wanted = SN_MIN(row_count - row, BATCH_ROWS);
        SN_TRY(file->input ? sn_bound_reader_next(reader->input, wanted, &batch, err)
                           : sn_pq_reader_next(reader->output, wanted, &batch, err));
        if (batch.row_count == 0)
            return sn_fail(err, SN_CORRUPT, "a column ends before its row group does");
        chain_batch(leaf, &batch, hashes + row);
    }
    return sn_env_poll(file->verifier->env, err);
}

static void add_rows(const uint64_t *hashes, size_t count, const sn_roaring *deleted,
                     uint64_t first_position, checksum *total)
{
    uint64_t mask[BATCH_ROWS / 64];
    for (size_t start = 0; start < count; start += BATCH_ROWS) {
        size_t size = SN_MIN(count - start, BATCH_ROWS);
        size_t dropped = sn_roaring_to_mask(deleted, first_position + start, size, mask);
        total->row_count += (int64_t)(size - dropped);
        for (size_t i = 0; i < size; i++)
            total->sum += mask[i / 64] >> i % 64 & 1 ? 0 : hashes[start + i];
    }
}

/* One reader serves all columns in turn, unless the row group needs several windows. */
static sn_status sum_row_group(void *context, size_t row_group, size_t worker_index, sn_error *err)
{
    const open_file *file = context;
    const verifier *v = file->verifier;
    worker *w = &v->workers[worker_index];
    const sn_pq_schema *schema = &v->job->layout->schema;
    const sn_pq_row_group *group = &file->footer.row_groups[row_group];
    size_t row_count = (size_t)group->row_count;

    for (size_t first = 0; first < row_count; first += v->window_rows) {
        size_t count = SN_MIN(row_count - first, v->window_rows);
        SN_TRY(sn_buffer_resize(&w->hashes, count, sizeof(uint64_t), err));
        uint64_t *hashes = memset(w->hashes.data, 0, w->hashes.size);
        for (size_t leaf = 0; leaf < schema->leaf_count; leaf++) {
            column_reader *reader = reader_at(v, w, row_count > v->window_rows ? leaf : 0);
            if (first == 0)
                SN_TRY(begin_column(file, reader, row_group, leaf, err));
            SN_TRY(chain_column(file, reader, &schema->leaves[leaf], hashes, count, err));
        }
        add_rows(hashes, count, file->input ? file->input->deleted : NULL,
                 (uint64_t)group->first_row + first, &w->totals[!file->input]);
    }
    free_readers(w, 1);
    return SN_OK;
}

static sn_status open_source(open_file *file, const sn_data_file *data, sn_buffer *bytes,
                             sn_arena *arena, sn_error *err)
{
    const sn_verify_job *job = file->verifier->job;
    sn_buffer *whole = data->size_bytes <= SMALL_FILE_BYTES ? bytes : NULL;
    SN_TRY(
        sn_chunk_source_open(&file->source, job->storage, data, whole, arena, &file->footer, err));
    if (file->input)
        return sn_binder_bind(job->binder, &file->footer, file->input->origin, &file->bound, err);
    if (!sn_pq_schema_equal(&file->footer.schema, &job->layout->schema))
        return sn_fail(err, SN_CORRUPT, "its schema is not the one that was to be written");
    return SN_OK;
}

/* Items are the inputs, then the outputs. With SIZE_MAX as the worker, all workers take part. */
static sn_status sum_file(void *context, size_t item, size_t worker_index, sn_error *err)
{
    verifier *v = context;
    const sn_verify_job *job = v->job;
    open_file file = {v, .input = item < job->input_count ? &job->inputs[item] : NULL};
    const sn_data_file *data =
        file.input ? file.input->origin.file : &job->outputs[item - job->input_count];

    sn_status status;
    sn_buffer bytes = {.budget = v->env->budget};
    sn_arena arena = {.budget = v->env->budget};
    SN_CHECK(open_source(&file, data, &bytes, &arena, err));
    size_t count = file.footer.row_group_count;
    if (worker_index == SIZE_MAX) {
        status = sn_parallel_for(v->env, v->worker_count, count, sum_row_group, &file, err);
    } else {
        for (size_t i = 0; i < count; i++)
            SN_CHECK(sum_row_group(&file, i, worker_index, err));
    }
done:
    sn_input_close(file.source.input);
    sn_arena_clear(&arena);
    sn_buffer_clear(&bytes);
    return sn_context(err, status, "verifying %s", data->path);
}

/* Inputs are shared out by file. Outputs are few and large, so they are shared out by row group. */
static sn_status sum_files(verifier *v, sn_error *err)
{
    const sn_verify_job *job = v->job;
    size_t shared = job->input_count >= v->worker_count ? job->input_count : 0;
    SN_TRY(sn_parallel_for(v->env, v->worker_count, shared, sum_file, v, err));
    for (size_t item = shared; item < job->input_count + job->output_count; item++)
        SN_TRY(sum_file(v, item, SIZE_MAX, err));
    return SN_OK;
}

static sn_status compare(checksum before, checksum after, sn_error *err)
{
    if (before.row_count != after.row_count)
        return sn_fail(err, SN_CORRUPT,
                       "full verification found %" PRId64 " rows in the outputs but %" PRId64
                       " live rows in the inputs",
                       after.row_count, before.row_count);
    if (before.sum != after.sum)
        return sn_fail(err, SN_CORRUPT,
                       "full verification found that the outputs' rows differ from the inputs' "
                       "(checksum %016" PRIx64 ", not %016" PRIx64 ")",
                       after.sum, before.sum);
    return SN_OK;
}

sn_status sn_verify_rows(const sn_env *env, const sn_verify_job *job, sn_error *err)
{
    size_t available_bytes = sn_budget_available(env->budget);
    verifier v = {.env = env, .job = job};
    v.worker_count = SN_MAX(SN_MIN(env->threads, available_bytes / WORKER_BYTES), 1);
    v.window_rows = available_bytes / v.worker_count / 4 / sizeof(uint64_t);
    v.window_rows = SN_MAX(SN_MIN(v.window_rows, MAX_WINDOW_ROWS), MIN_WINDOW_ROWS);
    v.workers = sn_calloc(v.worker_count, sizeof *v.workers);
    for (size_t i = 0; i < v.worker_count; i++)
        v.workers[i] = (worker){.compressor = sn_compressor_new(), .hashes.budget = env->budget};

    sn_status status = sum_files(&v, err);

    checksum totals[2] = {0};
    for (worker *w = v.workers; w < v.workers + v.worker_count; w++) {
        for (size_t side = 0; side < SN_COUNT_OF(totals); side++) {
            totals[side].sum += w->totals[side].sum;
            totals[side].row_count += w->totals[side].row_count;
        }
        free_readers(w, 0);
        SN_VEC_CLEAR(&w->readers);
        sn_buffer_clear(&w->hashes);
        sn_compressor_free(w->compressor);
    }
    free(v.workers);
    return status == SN_OK ? compare(totals[0], totals[1], err) : status;
}
