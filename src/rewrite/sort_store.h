/*
 * rewrite/sort_store.h: where sorted runs wait to be merged. A run has a stream of cells for each
 * column. Streams are cut into blocks, which stay in memory while that lasts and are otherwise
 * compressed and spilled.
 */
#ifndef SN_REWRITE_SORT_STORE_H
#define SN_REWRITE_SORT_STORE_H

#include "base/alloc.h"
#include "base/spill.h"
#include "codec/compress.h"
#include "rewrite/sort_cells.h"

#include <pthread.h>

typedef struct sn_run_stream {
    sn_buffer blocks;
    int64_t row_count;
    int64_t size_bytes; /* Of its cells. */
    bool is_coded;
} sn_run_stream;

/* About the size of these rows' cells, without reading them. */
double sn_run_stream_bytes(const sn_run_stream *stream, int64_t first_row, int64_t end_row);

typedef struct sn_run {
    int64_t rank; /* Among equal keys, rows of the run with the lower rank come first. */
    int64_t row_count;
    size_t shared_bytes;  /* All its keys start with this many equal bytes. */
    size_t reading_bytes; /* The most that a cursor holds of it. */
    sn_run_stream streams[];
} sn_run;

/* Threads may write runs of their own at once, and read any that has been added. */
typedef struct sn_run_store {
    const sn_env *env;
    size_t stream_count;
    size_t block_bytes;
    size_t keep_bytes; /* How much may stay in memory. */

    pthread_mutex_t lock;
    SN_VEC(sn_run *) runs; /* By rank. */
    SN_VEC(uint8_t *) slabs;
    size_t kept_bytes; /* Of all slabs. */
    uint8_t *room;     /* What is left of the last. */
    size_t room_bytes;
    sn_spill *spill;
} sn_run_store;

void sn_run_store_init(sn_run_store *self, const sn_env *env, size_t stream_count,
                       size_t block_bytes, size_t keep_bytes);
void sn_run_store_clear(sn_run_store *self);

sn_run *sn_run_new(const sn_run_store *store, int64_t rank, int64_t row_count);
void sn_run_free(const sn_run_store *store, sn_run *run);

/* Takes over a run whose streams are complete. */
void sn_run_store_add(sn_run_store *self, sn_run *run);

/* Keep one per worker. */
typedef struct sn_run_writer {
    sn_run_store *store;
    sn_compressor *compressor;
    sn_run *run;
    sn_run_stream *stream;
    sn_buffer block;
    sn_buffer compressed;
    size_t untried_blocks;
} sn_run_writer;

void sn_run_writer_init(sn_run_writer *self, sn_run_store *store, sn_compressor *compressor);
void sn_run_writer_clear(sn_run_writer *self);

/* Goes on at the end of a stream. Flush before turning to another. */
void sn_run_writer_begin(sn_run_writer *self, sn_run *run, size_t stream, bool is_coded);

/* `width` is that of each cell, or 0 if they have heads. */
SN_MUST_USE sn_status sn_run_writer_add(sn_run_writer *self, const uint8_t *const *cells,
                                        size_t count, size_t width, sn_error *err);

/* Adds, for each key, a cell with a head. */
SN_MUST_USE sn_status sn_run_writer_add_keys(sn_run_writer *self, const sn_slice *keys,
                                             size_t count, sn_error *err);
SN_MUST_USE sn_status sn_run_writer_flush(sn_run_writer *self, sn_error *err);

/* A place in one run's stream. */
typedef struct sn_run_cursor {
    const uint8_t *at; /* Equals `end` when a block must be loaded. */
    const uint8_t *end;
    const sn_run_stream *stream;
    int64_t next_row; /* The one that follows `end`. */
    sn_buffer block;
} sn_run_cursor;

/* Reads one stream of several runs. Keep one per worker. */
typedef struct sn_run_reader {
    const sn_run_store *store;
    sn_run *const *runs;
    size_t run_count;
    sn_run_cursor *cursors;
    size_t width;
    const sn_cells *plain;
    sn_compressor *compressor;
    sn_buffer compressed;
} sn_run_reader;

void sn_run_reader_init(sn_run_reader *self, const sn_run_store *store, sn_run *const *runs,
                        size_t run_count);
void sn_run_reader_clear(sn_run_reader *self);

/*
 * Starts at `rows[r]` in each run. Cells are handed out with `width`: those of a coded stream are
 * looked up in `plain`, if that is not NULL.
 */
void sn_run_reader_seek(sn_run_reader *self, size_t stream, const int64_t *rows, size_t width,
                        const sn_cells *plain);

/* Moves a cursor that has come to `end`, and has rows left, on to them. */
SN_MUST_USE sn_status sn_run_reader_load(sn_run_reader *self, sn_run_cursor *cursor, sn_error *err);

/* A step of a merge. Its low bits are the next row's run; see also sn_step_common_bits. */
typedef uint16_t sn_merge_step;
#define SN_STEP_RUN_BITS 10
#define SN_MAX_MERGED_RUNS ((size_t)1 << SN_STEP_RUN_BITS)

static inline size_t sn_merge_step_run(sn_merge_step step)
{
    return step & (SN_MAX_MERGED_RUNS - 1);
}

/* Finds the cells of the first 1 to `count` steps. They are valid until the next call. */
SN_MUST_USE sn_status sn_run_reader_take(sn_run_reader *self, const sn_merge_step *steps,
                                         size_t count, const uint8_t **cells, size_t *taken,
                                         sn_error *err);

#endif
