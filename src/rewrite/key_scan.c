#include "rewrite/key_scan.h"

#include "base/hash.h"
#include "base/parallel.h"

#include <math.h>

_Static_assert(SN_PROJECTION_MAX_ROWS <= SN_KEY_BATCH_ROWS, "a batch of rows must fit");

#define NULL_HASH 0x9e3779b97f4a7c15u

typedef struct key_reader {
    const struct key_scan *scan;
    sn_projection_reader *rows;
    sn_buffer cells;
    sn_buffer hashes;
    size_t file;
    size_t worker;
} key_reader;

typedef struct key_scan {
    const sn_key_join *join;
    const sn_key_files *files;
    sn_keys_fn visit;
    void *context;
    key_reader *readers;
} key_scan;

/* As in Java, every NaN equals every other, and the two zeros differ. */
static void unify_nans(const sn_pq_leaf *leaf, sn_slice *cells, size_t count)
{
    static const double one_nan = NAN;
    for (size_t i = 0; i < count; i++) {
        float narrow = 0;
        double wide = 0;
        if (cells[i].data)
            memcpy(leaf->type == SN_PQ_FLOAT ? (void *)&narrow : (void *)&wide, cells[i].data,
                   cells[i].size);
        if (isnan(narrow) || isnan(wide))
            cells[i] = sn_slice_of(&one_nan, sizeof one_nan);
    }
}

static void fill_cells(const sn_pq_leaf *leaf, const sn_pq_batch *column, sn_slice *cells)
{
    for (size_t row = 0, value = 0; row < column->row_count; row++) {
        if (column->def && column->def[row] != leaf->max_def) {
            cells[row] = (sn_slice){0};
            continue;
        }
        sn_slice cell = sn_pq_batch_value(leaf, column, value++);
        cells[row] = cell.data ? cell : sn_slice_str("");
    }
    if (leaf->type == SN_PQ_FLOAT || leaf->type == SN_PQ_DOUBLE)
        unify_nans(leaf, cells, column->row_count);
}

static uint64_t hash_cell(sn_slice cell, uint64_t seed)
{
    if (cell.size == sizeof(uint64_t))
        return sn_hash_mix(sn_load_u64(cell.data) + seed);
    if (cell.size == sizeof(uint32_t))
        return sn_hash_mix(sn_load_u32(cell.data) + seed);
    return sn_hash_mix((cell.data ? sn_hash(cell, 0) : NULL_HASH) + seed);
}

static sn_status visit_rows(void *context, int64_t first_row, const sn_pq_batch *columns,
                            sn_error *err)
{
    key_reader *reader = context;
    const sn_pq_schema *schema = &reader->scan->join->projection.layout.schema;
    sn_slice *cells = (sn_slice *)reader->cells.data;
    uint64_t *hashes = (uint64_t *)reader->hashes.data;
    sn_key_batch keys = {first_row, columns[0].row_count, schema->leaf_count, cells, hashes};
    for (size_t column = 0; column < schema->leaf_count; column++, cells += SN_KEY_BATCH_ROWS) {
        fill_cells(&schema->leaves[column], &columns[column], cells);
        for (size_t row = 0; row < keys.row_count; row++)
            hashes[row] = hash_cell(cells[row], column ? hashes[row] : 0);
    }
    return reader->scan->visit(reader->scan->context, reader->file, reader->worker, &keys, err);
}

static sn_status scan_file(void *context, size_t file, size_t worker, sn_error *err)
{
    const key_scan *scan = context;
    const sn_key_join *join = scan->join;
    key_reader *reader = &scan->readers[worker];
    if (!reader->rows) {
        *reader = (key_reader){
            .scan = scan,
            .rows = sn_projection_reader_new(join->env, join->storage, &join->projection),
            .cells.budget = join->env->budget,
            .hashes.budget = join->env->budget,
            .worker = worker,
        };
        SN_TRY(sn_buffer_resize(&reader->cells, join->projection.layout.schema.leaf_count,
                                SN_KEY_BATCH_ROWS * sizeof(sn_slice), err));
        SN_TRY(sn_buffer_resize(&reader->hashes, SN_KEY_BATCH_ROWS, sizeof(uint64_t), err));
    }
    reader->file = file;
    return sn_projection_scan(reader->rows, scan->files->items[file].origin, visit_rows, reader,
                              err);
}

sn_status sn_key_scan(const sn_key_join *join, const sn_key_files *files, sn_keys_fn visit,
                      void *context, sn_error *err)
{
    key_scan scan = {join, files, visit, context, sn_calloc(join->threads, sizeof(key_reader))};
    sn_status status =
        sn_parallel_for(join->env, join->threads, files->count, scan_file, &scan, err);
    for (size_t i = 0; i < join->threads; i++) {
        sn_projection_reader_free(scan.readers[i].rows);
        sn_buffer_clear(&scan.readers[i].cells);
        sn_buffer_clear(&scan.readers[i].hashes);
    }
    free(scan.readers);
    return status;
}
